"""Describes tool calls to the editor: their kind, their locations, their output and their diffs."""

import re
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from acp import schema

from swifty_tui.base.paths import Home
from swifty_tui.base.text import fenced
from swifty_tui.protocol import events

KINDS: dict[str, schema.ToolKind] = {
    "read": "read",
    "edit": "edit",
    "search": "search",
    "execute": "execute",
    "fetch": "fetch",
    "task": "think",
    "todo": "think",
    "skill": "read",
    "plan": "switch_mode",
}
FILE_HEADER = re.compile(r"^--- a/.*\n\+\+\+ b/(.*)\n(?=@@ |Binary)", re.MULTILINE)
HUNK_HEADER = re.compile(r"^@@ -(\d+),\d+ \+(\d+),\d+ @@\n", re.MULTILINE)


def new_id() -> str:
    return uuid.uuid4().hex


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def markdown(text: str) -> Any:
    return schema.ContentToolCallContent(content=text_block(text))


def verbatim(text: str) -> Any:
    """Puts outside text in a code block that it cannot close, since editors render Markdown."""
    return markdown(fenced(text))


class Calls:
    def __init__(self, project: Path, home: Home, spelling: Callable[[Path], str]) -> None:
        self._project = project
        self._home = home
        self._spelling = spelling
        # By the model's ids, which it may use twice. So the editor gets others.
        self._running: dict[str, schema.ToolCallStart] = {}

    def running(self, call_id: str) -> schema.ToolCallStart | None:
        """Returns the latest running call with this id. A delegated task's ids start with its parent's."""
        newest_first = reversed(self._running.items())
        return next((call for own, call in newest_first if f"/{own}".endswith(f"/{call_id}")), None)

    def start(self, call: events.ToolStarted | events.ToolFinished) -> schema.ToolCallStart:
        label, arguments = call.label, call.arguments
        line = offset if type(offset := arguments.get("offset")) is int and 0 < offset < 1 << 31 else None
        self._running[call.call_id] = schema.ToolCallStart(
            tool_call_id=new_id(),
            title=f"{'Task: ' if call.parent_call_id else ''}{call.name} {label.subject}".strip(),
            name=call.name,
            kind=KINDS.get(label.kind, "other"),
            status="pending" if label.kind in ("edit", "execute") else "in_progress",
            locations=[schema.ToolCallLocation(path=self._absolute(label.path), line=line)]
            if label.path
            else None,
            raw_input=arguments,
        )
        return self._running[call.call_id]

    def progress(self, call_id: str, tail: str = "") -> list[schema.ToolCallProgress]:
        if not (call := self.running(call_id)):
            return []
        content = [verbatim(tail)] if tail else None
        return [
            schema.ToolCallProgress(tool_call_id=call.tool_call_id, status="in_progress", content=content)
        ]

    def finish(self, call: events.ToolFinished) -> list[Any]:
        start = [] if call.call_id in self._running else [self.start(call)]
        diffs, locations = self.diffs(call.diff)
        says_more = call.output and not (diffs and call.label.kind == "edit" and not call.failed)
        end = schema.ToolCallProgress(
            tool_call_id=self._running.pop(call.call_id).tool_call_id,
            status="failed" if call.failed or call.exit_status else "completed",
            content=[verbatim(call.output), *diffs] if says_more else diffs,
            locations=locations or None,
        )
        return [*start, end]

    def abandon(self) -> list[schema.ToolCallProgress]:
        """Fails the calls that a turn has left without a result, as when the disk is full."""
        left, self._running = self._running.values(), {}
        return [schema.ToolCallProgress(tool_call_id=call.tool_call_id, status="failed") for call in left]

    def diffs(self, unified: str) -> tuple[list[Any], list[schema.ToolCallLocation]]:
        """Returns each hunk of a unified diff as its old and its new text, and where each file's first is."""
        diffs, locations, files = [], [], FILE_HEADER.split(unified)
        for name, body in zip(files[1::2], files[2::2], strict=True):
            path, hunks = self._absolute(name), HUNK_HEADER.split(body)
            locations.append(
                schema.ToolCallLocation(path=path, line=int(hunks[2]) or None if hunks[1:] else None)
            )
            for old_line, hunk in zip(hunks[1::3], hunks[3::3], strict=True):
                old = None if old_line == "0" else _side(hunk, "-")
                diffs.append(
                    schema.FileEditToolCallContent(path=path, old_text=old, new_text=_side(hunk, "+"))
                )
        return diffs, locations

    def _absolute(self, name: str) -> str:
        return self._spelling(self._project / (self._home.expand(name) if name.startswith("~/") else name))


def _side(hunk: str, sign: str) -> str:
    """Returns the text that a hunk had before ("-") or has after ("+")."""
    lines = re.findall(rf"(?m)^[ {sign}](.*)\n(\\ No newline)?", hunk)
    return "".join(line if is_last else f"{line}\n" for line, is_last in lines)
