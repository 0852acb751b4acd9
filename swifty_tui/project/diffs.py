"""Unified diffs, in time proportional to the files."""

import difflib
import io
import itertools
import string
from collections.abc import Iterable, Iterator, Sequence

MAX_DIFF_LINES = 20_000
# difflib finds the neater diff, but its time grows with the square of the lines or worse.
NEAT_BELOW_LINES = 400
LONG_LINE_BYTES = 2_000  # of a longer line, only the change and AROUND_BYTES on each side are shown
AROUND_BYTES = 200
MAX_CHANGE_BYTES = 50_000
SHARED_RUN_BYTES = 1_000
ELISION = "[…]".encode()
WORD_BYTES = (string.ascii_letters + string.digits + "_-+/=.").encode()

Lines = Sequence[bytes]


def unified_diff(before: bytes, after: bytes, name: str) -> str:
    if before == after:
        return ""
    header = f"--- a/{name}\n+++ b/{name}\n"
    if b"\0" in before or b"\0" in after:
        return header + "Binary files differ\n"
    rows = _hunks(io.BytesIO(before).readlines(), io.BytesIO(after).readlines())
    shown = b"".join(itertools.islice(rows, MAX_DIFF_LINES)).decode(errors="replace").replace("\r\n", "\n")
    more = f"\\ The diff goes on after these {MAX_DIFF_LINES:,} lines\n" if next(rows, None) else ""
    return header + shown + more


def _hunks(old: Lines, new: Lines) -> Iterator[bytes]:
    for group in _KnownMatches(old, new).get_grouped_opcodes():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        yield f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@\n".encode()
        for tag, old_start, old_end, new_start, new_end in group:
            removed, added = old[old_start:old_end], new[new_start:new_end]
            if tag == "equal":
                yield from _marked(b" ", (_clipped(line, LONG_LINE_BYTES) for line in removed))
            else:
                yield from _marked(b"-", _changed_parts(removed, added))
                yield from _marked(b"+", _changed_parts(added, removed))


def _changed_parts(lines: Lines, others: Lines) -> Iterator[bytes]:
    """Yields the lines, each long one without the ends that it shares with its counterpart."""
    for line, other in itertools.zip_longest(lines, others[: len(lines)], fillvalue=b""):
        if len(line) <= LONG_LINE_BYTES:
            yield line
        else:
            head = _shared_start(line, other)
            tail = _shared_start(line[head:][::-1], other[head:][::-1])
            middle = _without_shared_runs(line[head : len(line) - tail], other[head : len(other) - tail])
            yield _end_of(line[:head]) + middle + _clipped(line[len(line) - tail :], AROUND_BYTES)


def _without_shared_runs(text: bytes, other: bytes) -> bytes:
    """Leaves out the long stretches between changes."""
    shown, done, at, other_at = b"", 0, 0, 0
    while at + SHARED_RUN_BYTES <= len(text) and len(shown) + at - done < MAX_CHANGE_BYTES:
        found = other.find(text[at : at + SHARED_RUN_BYTES], other_at, other_at + MAX_CHANGE_BYTES)
        if found < 0:
            at += SHARED_RUN_BYTES // 2
            continue
        run = text[at : at + _shared_start(text, other, at, found)]
        shown += text[done:at] + run[:AROUND_BYTES].rstrip(WORD_BYTES) + _end_of(run)
        done = at = at + len(run)
        other_at = found + len(run)
    return _clipped(shown + text[done:], MAX_CHANGE_BYTES)


def _end_of(text: bytes) -> bytes:
    return _clipped(text[::-1], AROUND_BYTES, ELISION[::-1])[::-1]


def _shared_start(one: bytes, other: bytes, at: int = 0, other_at: int = 0) -> int:
    """Counts the bytes that are the same from these offsets on. It copies little of what follows them."""
    length, step = 0, 4096
    while step:
        piece = one[at + length : at + length + step]
        if len(piece) == step and other.startswith(piece, other_at + length):
            length += step
        else:
            step //= 2
    return length


def _clipped(text: bytes, limit: int, elision: bytes = ELISION) -> bytes:
    """Cuts a text short between two words, since half of a key would not be masked."""
    if len(text) <= limit:
        return text
    return text[:limit].rstrip(WORD_BYTES) + elision + (b"\n" if text.endswith(b"\n") else b"")


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(sign: bytes, lines: Iterable[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield sign + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


class _KnownMatches(difflib.SequenceMatcher[bytes]):
    """Lets difflib group into hunks the matches that were found without it."""

    def __init__(self, old: Lines, new: Lines) -> None:
        super().__init__(None, (), ())
        self._matches = [*_matches(old, new), difflib.Match(len(old), len(new), 0)]

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._matches


def shared_ends(old: Lines, new: Lines) -> tuple[int, int]:
    """Returns how many lines are the same at the start, and how many more at the end."""
    head = _run_length(old, new, 0, 0)
    return head, _run_length(old[head:][::-1], new[head:][::-1], 0, 0)


def _matches(old: Lines, new: Lines) -> Iterator[difflib.Match]:
    head, tail = shared_ends(old, new)
    old_middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old_middle), len(new_middle)) < NEAT_BELOW_LINES:
        middle = difflib.SequenceMatcher(None, old_middle, new_middle).get_matching_blocks()[:-1]
    else:
        middle = list(_greedy_matches(old_middle, new_middle))
    yield difflib.Match(0, 0, head)
    yield from (difflib.Match(head + match.a, head + match.b, match.size) for match in middle)
    yield difflib.Match(len(old) - tail, len(new) - tail, tail)


def _run_length(old: Lines, new: Lines, at_old: int, at_new: int) -> int:
    most = min(len(old) - at_old, len(new) - at_new)
    return next((step for step in range(most) if old[at_old + step] != new[at_new + step]), most)


def _greedy_matches(old: Lines, new: Lines) -> Iterator[difflib.Match]:
    at_old = at_new = 0
    while found := _nearest_shared_line(old, new, at_old, at_new):
        length = _run_length(old, new, *found)
        yield difflib.Match(*found, length)
        at_old, at_new = found[0] + length, found[1] + length


def _nearest_shared_line(old: Lines, new: Lines, at_old: int, at_new: int) -> tuple[int, int] | None:
    """Finds the next line that both sides have. A short line counts only with the two after it."""
    seen: tuple[dict[bytes, int], dict[bytes, int]] = {}, {}
    for step in range(max(len(old) - at_old, len(new) - at_new)):
        for lines, at, mine in ((old, at_old + step, seen[0]), (new, at_new + step, seen[1])):
            if at < len(lines):
                key = lines[at] if len(lines[at].strip()) > 4 else b"".join(lines[at : at + 3])
                mine.setdefault(key, at)
                if key in seen[0] and key in seen[1]:
                    return seen[0][key], seen[1][key]
    return None
