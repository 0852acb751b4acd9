"""Exact replacement of text in a file's bytes, and what to say when the text is not there."""

import difflib
import io
import itertools
import re

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK
from swifty_tui.project.diffs import shared_ends
from swifty_tui.project.files import as_text

HINT_LINES = 12
HINT_LINE_CHARS = 200
COMPARED_LINES = 5_000


def replace_text(data: bytes, old: str, new: str, *, everywhere: bool) -> tuple[bytes, str]:
    """Returns the new bytes and a few words on what was done. A line break matches LF and CRLF alike."""
    old_bytes, new_bytes = (text.replace("\r\n", "\n").encode() for text in (old, new))
    if old_bytes == new_bytes:
        raise ToolError("old_string and new_string are the same.")
    if not old and data:
        raise ToolError("old_string is empty. Give the text to replace, or use WriteFile.")
    pattern = re.compile(rb"\r?\n".join(map(re.escape, old_bytes.split(b"\n"))))
    first = pattern.search(data)
    if not first:
        raise ToolError("old_string is not in the file. " + _hint(data, old))
    second_from = first.start() + 1 + first[0].startswith(b"\r\n")
    if data and not everywhere and pattern.search(data, second_from):
        lines = ", ".join(str(_line_of(data, at)) for at in itertools.islice(pattern.finditer(data), 10))
        raise ToolError(
            f"old_string occurs more than once (lines {lines}). Add text around it, or set replace_all."
        )
    after, count = pattern.subn(lambda match: _with_line_ends(match, old_bytes, new_bytes), data)
    return after, f"{count:,} replacements" if count > 1 else f"edited at line {_line_of(data, first)}"


def _line_of(data: bytes, match: re.Match[bytes]) -> int:
    return data.count(b"\n", 0, match.start()) + 1


def _with_line_ends(match: re.Match[bytes], old: bytes, new: bytes) -> bytes:
    """Returns `new` with LF or CRLF: unchanged lines keep their own, and new ones follow their neighbours."""
    if b"\n" not in new:
        return new
    data, found = match.string, io.BytesIO(match[0]).readlines()
    lines = io.BytesIO(new).readlines()
    head, tail = shared_ends(io.BytesIO(old).readlines(), lines)
    nearest = data.find(b"\n", match.start(), match.end() + 10_000)
    if nearest < 0:
        nearest = data.find(b"\n", 0, 10_000)
    middle = b"".join(lines[head : len(lines) - tail])
    if nearest > 0 and data[nearest - 1 : nearest] == b"\r":
        middle = middle.replace(b"\n", b"\r\n")
    return b"".join([*found[:head], middle, *found[len(found) - tail :]])


def _hint(data: bytes, old: str) -> str:
    if MASK in old or "\ufffd" in old:
        return f"It has a stand-in ({MASK} or \ufffd) for what cannot be shown: edit the text around that."
    wanted = old.split("\n")
    if all(re.match(r"\s*\d+\t", line) for line in wanted if line):
        return "Leave out the line numbers that ReadFile adds."
    lines = as_text(data).replace("\r\n", "\n").split("\n")
    start = _likeliest_start([_squeezed(line) for line in lines], [_squeezed(line) for line in wanted])
    if start is None:
        return "Nothing in it is similar; read the file again."
    found = lines[start : start + len(wanted)]
    differing = next(
        (at for at, pair in enumerate(zip(found, wanted, strict=False)) if len(set(pair)) > 1), 0
    )
    skipped = max(0, differing - HINT_LINES // 2)
    shown = enumerate(found[skipped : skipped + HINT_LINES], start + skipped + 1)
    same = _squeezed("".join(found)) == _squeezed(old)
    cause = "Only white space differs from this" if same else "The closest text is"
    # A cut through a long line could leave part of a key that masking no longer knows.
    rows = (
        f"{number}\t{line if len(line) <= HINT_LINE_CHARS else '[a long line]'}" for number, line in shown
    )
    return "\n".join([f"{cause}:", *rows])


def _squeezed(line: str) -> str:
    return "".join(line.split())


def _likeliest_start(lines: list[str], wanted: list[str]) -> int | None:
    """Finds where most of the wanted lines are, or else the line most similar to the longest of them."""
    places = {line: at for at, line in enumerate(wanted) if line}
    votes: dict[int, int] = {}
    for at, line in enumerate(lines):
        if line in places:
            start = max(0, at - places[line])
            votes[start] = votes.get(start, 0) + len(line)
    if votes:
        return max(votes, key=votes.__getitem__)
    longest = max(wanted, key=len)
    candidates = [line[:HINT_LINE_CHARS] for line in lines[:COMPARED_LINES]]
    close = difflib.get_close_matches(longest[:HINT_LINE_CHARS], candidates, n=1)
    return max(0, candidates.index(close[0]) - wanted.index(longest)) if close else None
