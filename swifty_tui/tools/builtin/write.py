"""WriteFile and EditFile: changes to files that the model has seen as they are now."""

import asyncio
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK
from swifty_tui.base.text import format_bytes
from swifty_tui.project import files
from swifty_tui.project.diffs import unified_diff
from swifty_tui.tools import notebooks
from swifty_tui.tools.builtin.read import (
    DEFAULT_LINES,
    NUMBER_EVERY,
    ReadFile,
    missing_file,
    read_page,
    unsaved_content,
)
from swifty_tui.tools.edits import Edit, apply_edits, copied_line_numbers, find_once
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
# A refused edit shows this many lines. In a longer file, they start a little above the text to replace.
SHOWN_LINES = 200
LINES_ABOVE = 40
KEEP_THE_REST = "To keep that text, call WriteFile again with all of it and your change, or call EditFile."
TEXTS = {"old_string": field("string"), "new_string": field("string")}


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
        "Create a file that does not exist yet, or overwrite all of one. To add to a file, use ReadFile and "
        "EditFile.",
        {"file_path": field("string"), "content": field("string")},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        file = await _File.open(arguments["file_path"], context)
        return await asyncio.to_thread(self._prepare, file, arguments["content"].encode())

    def _prepare(self, file: "_File", content: bytes) -> Action:
        size = f"{len(content.splitlines()):,} lines"
        if file.content is None:
            return file.write(self.spec.name, content, f"created, {size}")
        if why := file.why_unknown():
            return file.show(why, KEEP_THE_REST, DEFAULT_LINES)
        if file.content and not file.context.has_seen_all(file.target, files.version_of(file.content)):
            raise ToolError(
                f"Nothing was changed: you have seen only part of {file.name}, and WriteFile would replace "
                "all of it. Change it with EditFile, or read the rest first."
            )
        # A text that numbers every line may be meant so. One that numbers only every tenth is not.
        numbers = copied_line_numbers(content.decode(), file.content)
        if any(number % NUMBER_EVERY == 0 and number - 1 not in numbers for number in numbers):
            raise ToolError("Nothing was changed. Leave out the line numbers that ReadFile adds.")
        return file.write(self.spec.name, files.in_style_of(file.content, content), f"rewritten, {size}")


class EditFile:
    traits = Traits(
        "edit", always_loaded=True, subject=argument("file_path"), path="file_path", written="new_string"
    )
    spec = tool_spec(
        "EditFile",
        "Replace old_string with new_string in a file after ReadFile has shown it. Copy old_string exactly; "
        "it must occur once.",
        {"file_path": field("string")},
        {
            **TEXTS,
            "replace_all": field("boolean"),
            "edits": field(
                "array", "Rarely: several changes, all or none", items=field("object", properties=TEXTS)
            ),
        },
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        file = await _File.open(arguments["file_path"], context)
        return await asyncio.to_thread(self._prepare, file, arguments)

    def _prepare(self, file: "_File", arguments: dict[str, Any]) -> Action:
        if file.content is None:
            raise ToolError(f"{missing_file(file.target, file.name)} WriteFile creates files.")
        written = _written_edits(arguments)
        olds = [str(edit.get("old_string", "")) for edit in written] or [""]
        if (why := file.why_unknown()) and not all(map(file.was_seen, olds)):
            next_step = "Now call EditFile again, with an old_string copied from this text."
            return file.show(why, next_step, SHOWN_LINES, near=olds[0])
        edits = [Edit.parse(edit) for edit in written or [{}]]
        edit = notebooks.edit_cells if file.target.suffix == notebooks.SUFFIX else apply_edits
        return file.write(self.spec.name, *edit(file.content, edits))


def _written_edits(arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns a call's edits, whether it gives one, a list, or both."""
    listed = arguments.get("edits", [])
    single = {key: arguments[key] for key in TEXTS if key in arguments}
    # Some models fill in every argument: they repeat an edit of the list, or leave the texts empty.
    edits = listed if listed and (single in listed or not any(single.values())) else [single, *listed]
    return [{"replace_all": arguments.get("replace_all", False)} | edit for edit in edits if edit]


@dataclass(frozen=True)
class _File:
    """A file that a call means to change, as it was when the call was prepared."""

    path: Path  # as the model named it
    target: Path  # with links resolved
    name: str
    on_disk: bytes | None  # None if it does not exist
    unsaved: bytes | None  # what the user's editor holds, if that differs
    context: ToolContext

    @classmethod
    async def open(cls, file_path: str, context: ToolContext) -> "_File":
        path = context.locate(file_path)
        target, name = files.recordable_path(path), context.display_name(path)
        on_disk = await asyncio.to_thread(_writable_content, target, name)
        return cls(path, target, name, on_disk, await unsaved_content(target, context), context)

    @property
    def content(self) -> bytes | None:
        return self.on_disk if self.unsaved is None else self.unsaved

    def why_unknown(self) -> str | None:
        """Says why the model does not know the file as it is now, or returns None if it does."""
        known = self.context.known_version(self.target)
        if known is None:
            return f"you had not read {self.name}" if self.content else None
        changed = known != files.version_of(self.content or b"")
        return f"{self.name} has changed since you read it" if changed else None

    def was_seen(self, text: str) -> bool:
        """Says whether `text` occurs exactly once, and the model has seen it other than through ReadFile."""
        seen = text.strip() and self.context.has_seen_text(self.target, text.strip("\n"))
        # Otherwise edits could be used to guess at a file that the model may not read.
        return bool(seen and self.context.may_read(self.path) and find_once(self.content or b"", text))

    def show(self, why: str, next_step: str, lines: int, near: str = "") -> Action:
        """Refuses the change, and reads the file in its place. Rules and hooks judge that as a ReadFile."""
        content, context = self.content or b"", self.context
        if not context.may_read(self.path):
            raise ToolError(f"Nothing was changed, because {why}. Read it with ReadFile first.")
        line = 1
        if content.count(b"\n") > lines and (place := find_once(content, near)):
            line = max(1, content.count(b"\n", 0, place.start) - LINES_ABOVE)
        # Half the usual room, so that the page and the words around it are never spilled.
        smaller = replace(context, max_chars=context.max_chars // 2, max_tokens=context.max_tokens // 2)

        async def run() -> ToolOutput:
            try:
                page = await read_page(self.target, line, lines, smaller)
            except ToolError as error:
                raise ToolError(f"Nothing was changed, because {why}. {error}") from error
            heading = f"Nothing was changed, because {why}. Here it is, so do not read it again:"
            return replace(page, text=f"{heading}\n{page.text}\n{next_step}", failed=True)

        return Action(ReadFile.spec.name, "read", str(self.path), run)

    def write(self, tool: str, after: bytes, done: str) -> Action:
        before, context, name = self.content, self.context, self.name
        _refuse_placeholders(before or b"", after, context)
        diff = context.mask(unified_diff(before or b"", after, name))

        async def run() -> ToolOutput:
            unsaved = await unsaved_content(self.target, context)
            # No await from here: an interrupt must not fall between the write and the record of it.
            files.require_project(context.project)
            now = files.real_path(self.path), _writable_content(self.target, name), unsaved
            if now != (self.target, self.on_disk, self.unsaved):
                raise ToolError(f"{name} changed while this call was waiting. Read it again.")
            if after == self.on_disk:
                return ToolOutput(f"{name} already has this content.")
            text = f"{name}: {done}."
            with files.explained(f"write {name}"):
                backup = None if before is None else str(_back_up(before, context))
                if unsaved is not None and self.on_disk is not None:
                    kept = context.home.shorten(_back_up(self.on_disk, context))
                    text += f" The editor's unsaved changes were saved with it; the old file is in {kept}."
                files.replace_file(self.target, after)
            previous = None if before is None else files.version_of(before)
            changed = FileChange(str(self.target), files.version_of(after), previous, backup, diff)
            return ToolOutput(text, facts=ResultFacts(changed=changed))

        return Action(tool, "write", str(self.path), run, diff)


def _writable_content(path: Path, name: str) -> bytes | None:
    with files.explained(f"write {name}"):
        if not os.path.lexists(path):
            return None
        files.require_regular_file(path, name)
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"{name} is larger than {format_bytes(MAX_FILE_BYTES)}. Change it with Bash.")
        if files.is_read_only(path):
            raise ToolError(f"{name} is read-only. Ask the user before you change that.")
        return path.read_bytes()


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


def _back_up(content: bytes, context: ToolContext) -> Path:
    backup = context.new_file(".before")
    backup.write_bytes(content)
    return backup
