"""Exact replacement of text in a file's bytes, and what to say when the text is not there."""

import bisect
import codecs
import difflib
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK
from swifty_tui.base.record import Record
from swifty_tui.project.diffs import shared_ends
from swifty_tui.project.files import as_text

LINE_NUMBER = re.compile(rb"(?m)^(\d{1,9})\t(.*)")
HINT_LINES = 12
HINT_LINE_CHARS = 200
COMPARED_LINES = 5_000


class Edit(Record, forbid_unknown_fields=True):
    old_string: str
    new_string: str
    replace_all: bool = False
    # Only a patch's hunk has this: the text of its `@@` lines. It then matches whole lines, below those.
    below: tuple[str, ...] | None = None

    @classmethod
    def parse(cls, written: dict[str, Any]) -> "Edit":
        try:
            return msgspec.convert(written, cls, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(
                f"Nothing was changed. An edit is an old_string and a new_string: {error}."
            ) from error


def apply_edits(data: bytes, edits: Sequence[Edit]) -> tuple[bytes, str]:
    """Applies each edit to the result of the one before. Returns the new bytes and a few words on each."""
    done, hunk_end = [], 0
    any_change = any(edit.old_string != edit.new_string for edit in edits)
    for number, edit in enumerate(edits, 1):
        if any_change and edit.old_string == edit.new_string:
            continue
        try:
            if edit.below is None:
                data, words = _replace(data, _without_line_numbers(edit, data))
            else:
                data, words, hunk_end = _replace_lines(data, edit, hunk_end)
        except ToolError as error:
            if len(edits) == 1:
                raise
            raise ToolError(
                f"Nothing was changed, because edit {number} of {len(edits)} failed: {error}"
            ) from None
        done.append(words)
    return data, ", ".join(done)


def find_once(data: bytes, text: str) -> slice | None:
    """Returns the place of `text` if it has exactly one."""
    places = list(itertools.islice(_places(data, text), 2))
    return places[0] if len(places) == 1 else None


def copied_line_numbers(text: str, data: bytes) -> set[int]:
    """Finds the numbers that ReadFile put in front of lines of `data`, and that `text` has copied."""
    candidates = LINE_NUMBER.findall(_encoded(text))
    lines = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").split(b"\n") if candidates else []
    return {int(number) for number, rest in candidates if lines[int(number) - 1 : int(number)] == [rest]}


def _without_line_numbers(edit: Edit, data: bytes) -> Edit:
    numbers = copied_line_numbers(edit.old_string, data)
    if not numbers or any(_places(data, edit.old_string)):
        return edit

    def cleaned(text: str) -> str:
        return re.sub(rf"(?m)^(?:{'|'.join(map(str, numbers))})\t", "", text)

    return Edit(cleaned(edit.old_string), cleaned(edit.new_string), edit.replace_all)


def _encoded(text: str) -> bytes:
    return text.replace("\r\n", "\n").encode()


def _places(
    data: bytes, text: str, start: int = 0, whole_lines: bool = False, overlapping: bool = True
) -> Iterator[slice]:
    """Finds `text`, whose line breaks match LF and CRLF alike. A regular expression would not be linear."""
    pieces = data.split(b"\r\n")
    shortened = list(itertools.accumulate(len(piece) + 1 for piece in pieces[:-1]))  # where each CRLF ends
    lead, wanted = b"\n" * whole_lines, _encoded(text)
    searched, needle = lead + b"\n".join(pieces), lead + wanted
    at = start - data.count(b"\r\n", 0, start)
    while (at := searched.find(needle, at)) >= 0:
        yield slice(*(edge + bisect.bisect_right(shortened, edge) for edge in (at, at + len(wanted))))
        at += 1 if overlapping else len(wanted) or 1


def _replace(data: bytes, edit: Edit) -> tuple[bytes, str]:
    old, new = _encoded(edit.old_string), _encoded(edit.new_string)
    if old == new:
        raise ToolError("old_string and new_string are the same. new_string is the text as it should become.")
    if not old and data:
        raise ToolError(
            "old_string is empty. To add text, give a line of the file as old_string, and that "
            "line with the added text as new_string."
        )
    places = _places(data, edit.old_string, overlapping=not edit.replace_all)
    first = _first(places, data, edit, "" if edit.replace_all else "Add text around it, or set replace_all.")
    pieces, done = [], 0
    for place in itertools.chain([first], places):
        pieces += [data[done : place.start], _with_line_ends(data, place, old, new)]
        done = place.stop
    count = len(pieces) // 2
    words = f"{count:,} replacements" if count > 1 else f"edited at line {_line_of(data, first)}"
    return b"".join([*pieces, data[done:]]), words


def _replace_lines(data: bytes, hunk: Edit, start: int) -> tuple[bytes, str, int]:
    """Applies a patch's hunk from `start` on, and also returns where it ends."""
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    data = data.removeprefix(mark)
    # A hunk ends each of its lines, so the file's last line is given an end for the while.
    added_end = b"" if data[-1:] in b"\n" else b"\r\n" if b"\r\n" in data else b"\n"
    data += added_end
    for header in hunk.below or ():
        if not (line := re.compile(rb"(?m)^[ \t]*+%b.*\n" % re.escape(header.encode())).search(data, start)):
            raise ToolError(f"No line starts with {header!r} below the earlier changes.")
        start = line.start() if hunk.old_string.lstrip().startswith(header) else line.end()
    if hunk.old_string or hunk.below:
        places = _places(data, hunk.old_string, start, whole_lines=True)
        place = _first(places, data, hunk, "" if hunk.below else "Add lines around it.")
    else:
        place = slice(len(data), len(data))
    head = data[: place.start] + _with_line_ends(
        data, place, _encoded(hunk.old_string), _encoded(hunk.new_string)
    )
    after = (head + data[place.stop :]).removesuffix(added_end)
    return mark + after, f"edited at line {_line_of(data, place)}", len(head)


def _first(places: Iterator[slice], data: bytes, edit: Edit, advice: str) -> slice:
    """Takes the first place. If there is `advice` on how to single one out, it must be the only one."""
    if not (first := next(places, None)):
        raise ToolError("old_string is not in the file. " + _hint(data, edit.old_string))
    if advice and (others := list(itertools.islice(places, 9))):
        lines = ", ".join(str(_line_of(data, place)) for place in (first, *others))
        raise ToolError(f"old_string occurs more than once (lines {lines}). {advice}")
    return first


def _line_of(data: bytes, place: slice) -> int:
    return data.count(b"\n", 0, place.start) + 1


def _with_line_ends(data: bytes, place: slice, old: bytes, new: bytes) -> bytes:
    """Returns `new` with LF or CRLF: unchanged lines keep their own, and new ones follow their neighbours."""
    if b"\n" not in new:
        return new
    found = io.BytesIO(data[place]).readlines()
    lines = io.BytesIO(new).readlines()
    head, tail = shared_ends(io.BytesIO(old).readlines(), lines)
    nearest = data.find(b"\n", place.start, place.stop + 10_000)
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
    numbered = (line.lstrip().partition("\t") for line in wanted)
    if any(
        tab and number.isdigit() and _encoded(f"{number}\t{rest}") not in data
        for number, tab, rest in numbered
    ):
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
    shown = found[skipped : skipped + HINT_LINES]
    same = _squeezed("".join(found)) == _squeezed(old)
    cause = "Only white space differs from this" if same else "The closest text is this"
    # A cut through a long line could leave part of a key that masking no longer knows.
    rows = (line if len(line) <= HINT_LINE_CHARS else "[a long line]" for line in shown)
    return "\n".join([f"{cause}, from line {start + skipped + 1}:", *rows])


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
