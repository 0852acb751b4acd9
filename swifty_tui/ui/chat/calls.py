"""How a tool call is put into a few words."""

import json
from typing import Any

from swifty_tui.base.text import format_bytes
from swifty_tui.protocol.values import ItemMark, Spill
from swifty_tui.ui.text import DROPPED, PINNED, SNIPPED, SPILLED, counted, one_line

# The argument that says what a call is about.
SUBJECTS = {
    "ReadFile": "file_path",
    "WriteFile": "file_path",
    "EditFile": "file_path",
    "Bash": "command",
    "StartJob": "command",
    "Glob": "pattern",
    "Grep": "pattern",
    "ToolSearch": "query",
    "WebFetch": "url",
    "Agent": "description",
    "LoadSkill": "name",
}


def tool_title(name: str) -> str:
    """`mcp__github__get_issue` reads as `github:get_issue`."""
    if name.startswith("mcp__"):
        name = name.removeprefix("mcp__").replace("__", ":", 1)
    return one_line(name)


def describe_call(name: str, arguments: dict[str, Any], project: str) -> str:
    """The subject of a call, as one line of plain text. The arguments may be any JSON at all."""
    if name == "TodoWrite" and isinstance(todos := arguments.get("todos"), list):
        done = sum(isinstance(todo, dict) and todo.get("status") == "done" for todo in todos)
        return f"{done} of {len(todos)} done"
    if name in ("ReadJob", "StopJob") and "job_id" in arguments:
        return one_line(f"job {arguments['job_id']}")
    subject = arguments.get(SUBJECTS[name]) if name in SUBJECTS else None
    if not isinstance(subject, str):
        return one_line(", ".join(f"{key}: {as_text(value)}" for key, value in arguments.items()))
    if SUBJECTS[name] == "file_path":
        subject = _within(project, subject)
    if name == "ReadFile" and arguments.get("offset") not in (None, 0, 1):
        subject += f":{arguments['offset']}"
    if name in ("Glob", "Grep"):
        places = [_within(project, str(arguments.get(key) or ".")) for key in ("path", "include")]
        if where := " ".join(place for place in places if place != "."):
            subject += f" in {where}"
    return one_line(subject)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _within(project: str, path: str) -> str:
    if not project:
        return path
    return "." if path == project else path.removeprefix(project + "/")


def marker(spill: Spill | None = None, mark: ItemMark | None = None) -> str:
    """Says whether an item was spilled, snipped, dropped or pinned. Empty if it is in the context whole."""
    parts = []
    if mark and mark.state == "snipped":
        parts.append(f"{SNIPPED} snipped {counted(mark.chars, 'char')}")
    elif mark and mark.state == "dropped":
        parts.append(f"{DROPPED} dropped {counted(mark.chars, 'char')}")
    elif spill:
        parts.append(
            f"{SPILLED} spilled {format_bytes(spill.original_bytes)} → {format_bytes(spill.kept_bytes)}"
        )
    if mark and mark.pinned:
        parts.append(f"{PINNED} pinned")
    return "  ".join(parts)
