"""What stands in the context for something that was snipped or dropped."""

import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from swifty_tui.base.paths import Home
from swifty_tui.base.text import first_line, last_line
from swifty_tui.context.budget import MARKER_WORTH_CHARS
from swifty_tui.conversation.entries import Replacement, Reply
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.llm.interface import ToolCall
from swifty_tui.tools.arguments import as_object
from swifty_tui.tools.builtin import traits_of

STUB_WORTH_CHARS = 120
STUB = re.compile(r"\[Snipped: \d+ chars, (.+?)/\d+\]")


def snipped(item: Item, outputs: Outputs) -> Replacement:
    path = outputs.shown_path(item)
    if isinstance(item.entry, Reply):
        calls = [
            stub_calls([call], path)[0] if traits_of(call.name).written else call for call in item.entry.calls
        ]
        return Replacement(item.id, "snipped", replace(item.message, calls=tuple(calls), thinking=()))
    lines = [f"[Stale output snipped: {item.original_chars} chars]", path]
    if item.facts.exit_status is not None:
        last = "" if item.spill else last_line(item.entry.text, 80)
        lines.append(f"Exit {item.facts.exit_status}: {last}")
    return Replacement(item.id, "snipped", replace(item.message, text="\n".join(lines), images=()))


def dropped(item: Item, outputs: Outputs) -> Replacement:
    path = outputs.shown_path(item)
    text = f"[Dropped by the user: {item.original_chars} chars]\n{path}"
    calls = stub_calls(item.message.calls, path)
    return Replacement(
        item.id, "dropped", replace(item.message, text=text, images=(), calls=calls, thinking=())
    )


def stub_calls(calls: Iterable[ToolCall], path: str) -> tuple[ToolCall, ...]:
    return tuple(replace(call, arguments=_stub_arguments(call.arguments, path)) for call in calls)


def quotes_stub(text: str, folders: Iterable[Path], home: Home) -> bool:
    """Whether the text holds the stub of a snipped argument, which a model may copy from its calls."""
    issued = {home.shorten(folder) for folder in folders}
    return any(match[1] in issued for match in STUB.finditer(text))


def _stub_arguments(arguments: str, path: str) -> str:
    if len(arguments) < MARKER_WORTH_CHARS:
        return arguments
    values = as_object(arguments) or {"arguments": arguments}
    bulky = [
        name for name, value in values.items() if len(str(value)) >= STUB_WORTH_CHARS and name != "file_path"
    ]
    if not bulky:
        return arguments
    stubs = {name: f"[Snipped: {len(str(values[name]))} chars, {path}]" for name in bulky}
    # One path is enough, and an imitation of this stub can only fail to match.
    if "old_string" in stubs and "new_string" in stubs:
        stubs["old_string"] = "[Snipped]"
    if "command" in stubs:
        stubs["command"] = f"{first_line(str(values['command']), 60)} {stubs['command']}"
    return msgspec.json.encode(values | stubs).decode()
