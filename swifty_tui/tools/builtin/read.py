"""ReadFile: numbered pages that always fit the context."""

import asyncio
import bisect
import codecs
import difflib
import io
import itertools
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home
from swifty_tui.base.text import format_bytes, valid_unicode
from swifty_tui.llm.interface import Image
from swifty_tui.llm.tokens import count_tokens
from swifty_tui.project import files
from swifty_tui.tools.images import MAX_IMAGE_BYTES, image_kind
from swifty_tui.tools.interface import (
    Action,
    FileRead,
    ResultFacts,
    ToolContext,
    ToolOutput,
    Traits,
    field,
    tool_spec,
)

DEFAULT_LINES = 2_000
# An offset above this is a byte position. It lets a page start inside a line that is longer than a page.
BYTE_OFFSETS = 10**12
SNIFF_BYTES = 8_000


def _file_and_offset(arguments: Mapping[str, Any]) -> object:
    path, offset = arguments.get("file_path"), arguments.get("offset")
    return path if offset in (None, 0, 1) else f"{path}:{offset}"


class ReadFile:
    traits = Traits("read", read_only=True, always_loaded=True, subject=_file_and_offset, path="file_path")
    spec = tool_spec(
        "ReadFile",
        "Read a text file, with line numbers, or an image. A long file comes in pages.",
        {"file_path": field("string")},
        {"offset": field("integer", "First line, from 1"), "limit": field("integer", "Number of lines")},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        path = context.locate(arguments["file_path"])
        offset, limit = int(arguments.get("offset") or 1), int(arguments.get("limit") or DEFAULT_LINES)
        if limit < 0:
            raise ToolError("limit must be a positive number of lines.")
        target = files.recordable_path(path)

        async def run() -> ToolOutput:
            return await asyncio.to_thread(_read, target, offset, limit, context)

        return Action(self.spec.name, "read", str(path), run)


def _read(path: Path, offset: int, limit: int, context: ToolContext) -> ToolOutput:
    name = context.display_name(path)
    with files.explained(f"read {name}"):
        if not os.path.lexists(path):
            raise ToolError(f"{name} does not exist.{_suggestion(path)}")
        files.require_regular_file(path, name)
        with path.open("rb") as file:
            start = file.read(SNIFF_BYTES)
            if kind := image_kind(start):
                return _image(path, name, kind, context)
            if b"\0" in start and not _is_saved_output(path, context.home):
                size = format_bytes(path.stat().st_size)
                raise ToolError(f"{name} is binary or UTF-16 ({size}). Inspect or convert it with Bash.")
            return _page(file, path, offset, limit, context)


def _is_saved_output(path: Path, home: Home) -> bool:
    """Says whether Swifty saved this file. Such a file can be read even if a command printed binary."""
    return path.is_relative_to(files.real_path(home.outputs))


def _suggestion(path: Path) -> str:
    siblings = [sibling.name for sibling in itertools.islice(path.parent.glob("*"), 1_000)]
    close = difflib.get_close_matches(path.name, siblings, n=1, cutoff=0.75)
    return f" Did you mean {valid_unicode(close[0])}?" if close else ""


def _image(path: Path, name: str, kind: str, context: ToolContext) -> ToolOutput:
    size = path.stat().st_size
    if not context.sees_images:
        raise ToolError(f"{name} is an image, and this model cannot see images.")
    if size > MAX_IMAGE_BYTES:
        raise ToolError(f"{name} is larger than {format_bytes(MAX_IMAGE_BYTES)}. Read a scaled-down copy.")
    # Later requests must send the same bytes, whatever happens to the original.
    copy = shutil.copyfile(path, context.new_file(f".{kind}"))
    image = Image(str(copy), f"image/{kind}", size)
    return ToolOutput(
        f"Image {name} ({format_bytes(size)})", facts=ResultFacts(document=True), images=(image,)
    )


def _page(file: BinaryIO, path: Path, offset: int, limit: int, context: ToolContext) -> ToolOutput:
    scan = files.scan(path)
    first = _seek(file, scan, offset)
    start = file.tell()
    if start >= scan.size > 0:
        raise ToolError(f"offset {offset} is past the end: the file has {scan.lines:,} lines.")
    data = file.read(context.max_chars * 4)
    room = len(data)
    while True:
        lines = _take(data, room, limit, start + len(data) >= scan.size, context)
        end = start + sum(map(len, lines))
        text = context.mask(_numbered(lines, first) + _footer(lines, first, start, end, scan))
        excess = len(text) / context.max_chars
        if excess <= 1 and len(text.encode()) > context.max_tokens:
            excess = count_tokens(text) / context.max_tokens
        if excess <= 1 or room <= 4:
            break
        room = max(4, int(min(room, end - start) / excess * 0.97))
    whole = start == 0 and end >= scan.size
    # A part of a line is recorded as no lines, so that reading another part does not make it stale.
    partial = offset > BYTE_OFFSETS or _ends_inside_line(lines, end, scan)
    span = (0, 0) if partial else (first, first + len(lines) - 1)
    return ToolOutput(
        text, facts=ResultFacts(read=FileRead(str(path), scan.version, *span, whole), document=True)
    )


def _seek(file: BinaryIO, scan: files.FileScan, offset: int) -> int:
    """Moves to where the page starts, and returns that line's number. A negative offset counts back."""
    if offset > BYTE_OFFSETS:
        block, rest = divmod(min(offset - BYTE_OFFSETS, scan.size), files.BLOCK_BYTES)
        file.seek(block * files.BLOCK_BYTES)
        return scan.newlines_before[block] + file.read(rest).count(b"\n") + 1
    line = offset if offset > 0 else max(1, scan.lines + offset + 1)
    block = max(0, bisect.bisect_left(scan.newlines_before, line - 1) - 1)
    file.seek(block * files.BLOCK_BYTES)
    rest_of_block = file.read(files.BLOCK_BYTES).split(b"\n", line - 1 - scan.newlines_before[block])[-1]
    file.seek(-len(rest_of_block), os.SEEK_CUR)
    return line


def _take(data: bytes, room: int, limit: int, reaches_end: bool, context: ToolContext) -> list[bytes]:
    """Returns the whole lines that fit in `room` bytes, or the start of the first if none does."""
    lines = list(itertools.islice(io.BytesIO(data[:room]), limit))
    if not lines or lines[-1].endswith(b"\n") or (reaches_end and room >= len(data)):
        return lines
    if len(lines) > 1:
        return lines[:-1]
    cut = len(lines[0])
    while cut > max(1, room - 3) and data[cut : cut + 1] >= b"\x80" and data[cut] < 0xC0:
        cut -= 1  # not inside a character
    for key in map(str.encode, context.mask.keys):
        straddling = data.find(key, max(1, cut - len(key) + 1), cut + len(key) - 1)
        cut = straddling if straddling > 0 else cut
    return [data[:cut]]


def _numbered(lines: list[bytes], first: int) -> str:
    rows = (
        b"%d\t%s" % (number, line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\r\n").removesuffix(b"\n"))
        for number, line in enumerate(lines, first)
    )
    return files.as_text(b"\n".join(rows))


def _ends_inside_line(lines: list[bytes], end: int, scan: files.FileScan) -> bool:
    return bool(lines) and end < scan.size and not lines[-1].endswith(b"\n")


def _footer(lines: list[bytes], first: int, start: int, end: int, scan: files.FileScan) -> str:
    if not lines:
        return "[The file is empty.]"
    last = first + len(lines) - 1
    shown = f"Lines {first}-{last} of {scan.lines}"
    if _ends_inside_line(lines, end, scan):
        unread = format_bytes(scan.size - end)
        return f"\n[Line {last} goes on; {unread} of the file unread. Next: offset={BYTE_OFFSETS + end}]"
    if end < scan.size:
        return f"\n[{shown}; {scan.lines - last} unread. Next: offset={last + 1}]"
    return f"\n[{shown}; end of file.]" if start else ""
