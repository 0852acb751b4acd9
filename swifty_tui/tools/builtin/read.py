"""ReadFile: numbered pages that always fit the context."""

import asyncio
import bisect
import codecs
import difflib
import io
import itertools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home
from swifty_tui.base.text import format_bytes, valid_unicode
from swifty_tui.llm.tokens import count_tokens
from swifty_tui.project import files
from swifty_tui.tools import notebooks
from swifty_tui.tools.images import MAX_SOURCE_BYTES, attach_image, image_kind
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
NUMBER_EVERY = 10
SNIFF_BYTES = 8_000


def _file_and_offset(arguments: Mapping[str, Any]) -> object:
    path, offset = arguments.get("file_path"), arguments.get("offset")
    return path if offset in (None, 0, 1) else f"{path}:{offset}"


class ReadFile:
    traits = Traits("read", read_only=True, always_loaded=True, subject=_file_and_offset, path="file_path")
    spec = tool_spec(
        "ReadFile",
        "Open a file to fix, change, add to or answer about it. Always the first step when the user names a "
        "file. Numbers every tenth line. Shows images too.",
        {"file_path": field("string")},
        {
            "offset": field("integer", "Only for a file too long to read at once"),
            "limit": field("integer", f"Default {DEFAULT_LINES} lines"),
        },
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        path = context.locate(arguments["file_path"])
        offset, limit = int(arguments.get("offset") or 1), int(arguments.get("limit") or DEFAULT_LINES)
        if limit < 0:
            raise ToolError("limit must be a positive number of lines.")
        target = files.recordable_path(path)
        return Action(self.spec.name, "read", str(path), lambda: read_page(target, offset, limit, context))


async def read_page(path: Path, offset: int, limit: int, context: ToolContext) -> ToolOutput:
    unsaved = await unsaved_content(path, context)
    return await asyncio.to_thread(_read, path, unsaved, offset, limit, context)


async def unsaved_content(path: Path, context: ToolContext) -> bytes | None:
    """Returns what the user's editor holds for a file, or None unless that differs from the disk."""
    if (text := await context.unsaved_text(path)) is None:
        return None
    with files.explained(f"read {context.display_name(path)}"):
        on_disk = await asyncio.to_thread(path.read_bytes) if path.is_file() else b""
    # An editor hides the byte order mark and CRLF, and cannot show bytes that are not UTF-8.
    if text.replace("\r\n", "\n") == on_disk.decode("utf-8-sig", errors="replace").replace("\r\n", "\n"):
        return None
    return files.in_style_of(on_disk, text.encode(errors="replace"))


def missing_file(path: Path, name: str) -> str:
    siblings = [sibling.name for sibling in itertools.islice(path.parent.glob("*"), 1_000)]
    close = difflib.get_close_matches(path.name, siblings, n=1, cutoff=0.75)
    advice = f"Did you mean {valid_unicode(close[0])}?" if close else "Find the right file with Grep or Glob."
    return f"{name} does not exist. {advice}"


def _read(path: Path, unsaved: bytes | None, offset: int, limit: int, context: ToolContext) -> ToolOutput:
    name = context.display_name(path)
    if unsaved is not None:
        return _page_of_bytes(unsaved, path, offset, limit, context)
    with files.explained(f"read {name}"):
        if not os.path.lexists(path):
            raise ToolError(missing_file(path, name))
        files.require_regular_file(path, name)
        with path.open("rb") as file:
            start, size = file.read(SNIFF_BYTES), path.stat().st_size
            if image_kind(start):
                image = attach_image(start + file.read(MAX_SOURCE_BYTES), context, name)
                text = f"Image {name} ({format_bytes(size)})"
                return ToolOutput(text, facts=ResultFacts(document=True), images=(image,))
            if b"\0" in start and not _is_saved_output(path, context.home):
                kind = "UTF-16" if files.is_utf16(start) else "binary"
                raise ToolError(f"{name} is {kind} ({format_bytes(size)}). Inspect or convert it with Bash.")
            if path.suffix == notebooks.SUFFIX and size <= notebooks.MAX_BYTES:
                return _page_of_bytes(start + file.read(), path, offset, limit, context)
            return _page(file, files.scan(path), path, offset, limit, context)


def _page_of_bytes(data: bytes, path: Path, offset: int, limit: int, context: ToolContext) -> ToolOutput:
    cells = notebooks.read_cells(data) if path.suffix == notebooks.SUFFIX else []
    file = io.BytesIO(notebooks.show_cells(cells).encode() if cells else data)
    scan = replace(files.scan_stream(file), version=files.version_of(data))
    return _page(file, scan, path, offset, limit, context)


def _is_saved_output(path: Path, home: Home) -> bool:
    """Says whether Swifty saved this file. Such a file can be read even if a command printed binary."""
    return path.is_relative_to(files.real_path(home.outputs))


def _page(
    file: BinaryIO, scan: files.FileScan, path: Path, offset: int, limit: int, context: ToolContext
) -> ToolOutput:
    first = _seek(file, scan, offset)
    start = file.tell()
    if start >= scan.size > 0:
        raise ToolError(f"offset {offset} is past the end: the file has {scan.lines:,} lines.")
    data = file.read(context.max_chars * 4)
    room = len(data)
    while True:
        lines = _take(data, room, limit, start + len(data) >= scan.size, context)
        end = start + sum(map(len, lines))
        text = context.mask(numbered(lines, first) + _footer(lines, first, start, end, scan))
        text = text or "[The file has one empty line.]"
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
    read = FileRead(str(path), scan.version, *span, whole, last_page=end >= scan.size and not whole)
    return ToolOutput(text, facts=ResultFacts(read=read, document=True))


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


def numbered(lines: list[bytes], first: int) -> str:
    """Joins lines. Numbers cost tokens, so only every tenth line has one, and the ends of a long page."""
    rows = []
    for number, line in enumerate(lines, first):
        line = line.removeprefix(codecs.BOM_UTF8).removesuffix(b"\r\n").removesuffix(b"\n")
        is_last = number == first + len(lines) - 1
        marked = number % NUMBER_EVERY == 0 or number == first > 1 or (is_last and number > NUMBER_EVERY)
        rows.append(b"%d\t%s" % (number, line) if marked else line)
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
