"""WriteFile and EditFile: changes to files that the model has seen as they are now."""

import asyncio
import codecs
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK
from swifty_tui.base.text import format_bytes
from swifty_tui.project import files
from swifty_tui.project.diffs import unified_diff
from swifty_tui.tools.builtin.replacement import replace_text
from swifty_tui.tools.interface import (
    Action,
    FileChange,
    ResultFacts,
    ToolContext,
    ToolOutput,
    Traits,
    argument,
    field,
    tool_spec,
)

MAX_FILE_BYTES = 100 << 20

# From the file's bytes, or None if it is new, to its next bytes and a few words on what was done.
Change = Callable[[bytes | None], tuple[bytes, str]]


class WriteFile:
    traits = Traits(
        "edit",
        always_loaded=True,
        subject=argument("file_path"),
        path="file_path",
        written="content",
        replaces_file=True,
    )
    spec = tool_spec(
        "WriteFile",
        "Create a file, or replace one that you have read. Makes missing folders.",
        {"file_path": field("string"), "content": field("string")},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        def change(before: bytes | None) -> tuple[bytes, str]:
            content = arguments["content"].encode()
            size = f"{len(content.splitlines()):,} lines"
            if before is None:
                return content, f"created, {size}"
            return _in_style_of(before, content), f"rewritten, {size}"

        return await asyncio.to_thread(_prepare, self.spec.name, arguments["file_path"], change, context)


class EditFile:
    traits = Traits(
        "edit", always_loaded=True, subject=argument("file_path"), path="file_path", written="new_string"
    )
    spec = tool_spec(
        "EditFile",
        "Replace exact text in a file that you have read. old_string must occur once, unless replace_all is "
        "set. Leave out the line numbers.",
        {"file_path": field("string"), "old_string": field("string"), "new_string": field("string")},
        {"replace_all": field("boolean")},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        def change(before: bytes | None) -> tuple[bytes, str]:
            if before is None:
                raise ToolError(f"{arguments['file_path']} does not exist. WriteFile creates files.")
            old, new = arguments["old_string"], arguments["new_string"]
            return replace_text(before, old, new, everywhere=bool(arguments.get("replace_all")))

        return await asyncio.to_thread(_prepare, self.spec.name, arguments["file_path"], change, context)


def _in_style_of(before: bytes, content: bytes) -> bytes:
    """Gives `content` the byte order mark and line ends of the old file, since ReadFile shows neither."""
    if b"\r\n" not in content and 0 < before.count(b"\r\n") == before.count(b"\n"):
        content = content.replace(b"\n", b"\r\n")
    if before.startswith(codecs.BOM_UTF8):
        content = codecs.BOM_UTF8 + content.removeprefix(codecs.BOM_UTF8)
    return content


def _prepare(tool: str, file_path: str, change: Change, context: ToolContext) -> Action:
    path = context.locate(file_path)
    target, name = files.recordable_path(path), context.display_name(path)
    with files.explained(f"write {name}"):
        before = _fresh_content(target, name, context)
    after, done = change(before)
    _refuse_placeholders(before or b"", after, context)
    diff = context.mask(unified_diff(before or b"", after, name))

    async def run() -> ToolOutput:
        # No await: an interrupt must not fall between the write and the record of it.
        with files.explained(f"write {name}"):
            if files.real_path(path) != target or _fresh_content(target, name, context) != before:
                raise ToolError(f"{name} changed while this call was waiting. Read it again.")
            if after == before:
                return ToolOutput(f"{name} already has this content.")
            backup = None if before is None else _back_up(before, context)
            files.replace_file(target, after)
        previous = None if before is None else files.version_of(before)
        changed = FileChange(str(target), files.version_of(after), previous, backup, diff)
        return ToolOutput(f"{name}: {done}.", facts=ResultFacts(changed=changed))

    return Action(tool, "write", str(path), run, diff)


def _fresh_content(path: Path, name: str, context: ToolContext) -> bytes | None:
    if not os.path.lexists(path):
        return None
    files.require_regular_file(path, name)
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise ToolError(f"{name} is larger than {format_bytes(MAX_FILE_BYTES)}. Change it with Bash.")
    if not os.access(path, os.W_OK):
        raise ToolError(f"{name} is read-only.")
    known = context.known_version(path)
    if known is None and size:
        raise ToolError(f"Read {name} with ReadFile first: its content is not in your context.")
    content = path.read_bytes()
    if known is not None and known != files.version_of(content):
        raise ToolError(f"{name} has changed since you read it. Read it again.")
    return content


def _refuse_placeholders(before: bytes, after: bytes, context: ToolContext) -> None:
    """Refuses to overwrite a key, or bytes that are not UTF-8, with the placeholder that the model saw."""
    if after.count(MASK.encode()) > before.count(MASK.encode()) and any(
        key.encode() in before for key in context.mask.keys
    ):
        raise ToolError(f"{MASK} stands for a real key in this file. Use EditFile on the text around it.")
    unknown = "\ufffd"
    written = before.count(unknown.encode())
    if after.count(unknown.encode()) > written and before.decode(errors="replace").count(unknown) > written:
        raise ToolError(
            f"{unknown} stands for bytes that are not UTF-8. Use EditFile on the text around them."
        )


def _back_up(content: bytes, context: ToolContext) -> str:
    backup = context.new_file(".before")
    backup.write_bytes(content)
    return str(backup)
