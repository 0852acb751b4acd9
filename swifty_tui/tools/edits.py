"""Exact replacement of text in a file's bytes, and what to say when the text is not there."""

import codecs
import difflib
import io
import itertools
import re
from collections.abc import Sequence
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


def find_once(data: bytes, text: str) -> re.Match[bytes] | None:
    """Returns the match of `text` if there is exactly one."""
    pattern = re.compile(_any_line_ends(text, data))
    first = pattern.search(data)
    return first if first and not _occurs_again(first) else None


def copied_line_numbers(text: str, data: bytes) -> set[int]:
    """Finds the numbers that ReadFile put in front of lines of `data`, and that `text` has copied."""
    candidates = LINE_NUMBER.findall(_encoded(text))
    lines = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").split(b"\n") if candidates else []
    return {int(number) for number, rest in candidates if lines[int(number) - 1 : int(number)] == [rest]}


def _without_line_numbers(edit: Edit, data: bytes) -> Edit:
    numbers = copied_line_numbers(edit.old_string, data)
    if not numbers or re.search(_any_line_ends(edit.old_string, data), data):
        return edit

    def cleaned(text: str) -> str:
        return re.sub(rf"(?m)^(?:{'|'.join(map(str, numbers))})\t", "", text)

    return Edit(cleaned(edit.old_string), cleaned(edit.new_string), edit.replace_all)


def _encoded(text: str) -> bytes:
    return text.replace("\r\n", "\n").encode()


def _any_line_ends(text: str, data: bytes) -> bytes:
    """Returns an expression for `text` in which a line break matches the LF and CRLF of `data` alike."""
    # Plain text is found in linear time, so only a file with both kinds gets a real expression.
    crlf = data.count(b"\r\n")
    line_end = b"\n" if not crlf else b"\r\n" if crlf == data.count(b"\n") else rb"\r?\n"
    return line_end.join(map(re.escape, _encoded(text).split(b"\n")))


def _occurs_again(match: re.Match[bytes]) -> bool:
    return bool(
        match.string and match.re.search(match.string, match.start() + 1 + match[0].startswith(b"\r\n"))
    )


def _replace(data: bytes, edit: Edit) -> tuple[bytes, str]:
    old, new = _encoded(edit.old_string), _encoded(edit.new_string)
    if old == new:
        raise ToolError("old_string and new_string are the same. new_string is the text as it should become.")
    if not old and data:
        raise ToolError(
            "old_string is empty. To add text, give a line of the file as old_string, and that "
            "line with the added text as new_string."
        )
    pattern = re.compile(_any_line_ends(edit.old_string, data))
    first = _search(pattern, data, 0, edit)
    if not edit.replace_all and _occurs_again(first):
        raise _ambiguous(first, "Add text around it, or set replace_all.")
    after, count = pattern.subn(lambda match: _with_line_ends(match, old, new), data)
    return after, f"{count:,} replacements" if count > 1 else f"edited at line {_line_of(data, first)}"


def _replace_lines(data: bytes, hunk: Edit, start: int) -> tuple[bytes, str, int]:
    """Applies a patch's hunk from `start` on, and also returns where it ends."""
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    data = data.removeprefix(mark)
    # A hunk ends each of its lines, so the file's last line is given an end for the while.
    added_end = b"" if data[-1:] in b"\n" else b"\r\n" if b"\r\n" in data else b"\n"
    data += added_end
    for header in hunk.below or ():
        if not (
            line := re.compile(rb"(?m)^[ \t]*+" + _any_line_ends(header, data) + rb".*\n").search(data, start)
        ):
            raise ToolError(f"No line starts with {header!r} below the earlier changes.")
        start = line.start() if hunk.old_string.lstrip().startswith(header) else line.end()
    anywhere = hunk.old_string or hunk.below
    pattern = re.compile(rb"(?m)^" + _any_line_ends(hunk.old_string, data) if anywhere else rb"\Z")
    match = _search(pattern, data, start, hunk)
    if hunk.old_string and not hunk.below and _occurs_again(match):
        raise _ambiguous(match, "Add lines around it.")
    head = data[: match.start()] + _with_line_ends(
        match, _encoded(hunk.old_string), _encoded(hunk.new_string)
    )
    after = (head + data[match.end() :]).removesuffix(added_end)
    return mark + after, f"edited at line {_line_of(data, match)}", len(head)


def _search(pattern: re.Pattern[bytes], data: bytes, start: int, edit: Edit) -> re.Match[bytes]:
    if match := pattern.search(data, start):
        return match
    raise ToolError("old_string is not in the file. " + _hint(data, edit.old_string))


def _ambiguous(first: re.Match[bytes], advice: str) -> ToolError:
    matches = itertools.islice(first.re.finditer(first.string, first.start()), 10)
    lines = ", ".join(str(_line_of(first.string, match)) for match in matches)
    return ToolError(f"old_string occurs more than once (lines {lines}). {advice}")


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
