"""What stands in the context for something that was snipped or dropped."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from swifty_tui.base.paths import Home
from swifty_tui.base.text import first_line
from swifty_tui.context.budget import MARKER_WORTH_CHARS
from swifty_tui.context.snip.outline import definitions_in, files_in, names_in
from swifty_tui.context.snip.usage import Step, UseTracker
from swifty_tui.conversation.entries import Fold, Replacement, Result
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.llm.interface import ToolCall
from swifty_tui.tools.arguments import as_object, shown_call
from swifty_tui.tools.builtin import label_call, traits_of

STUB_WORTH_CHARS = 120
SAID_CHARS = 200
SUBJECT_CHARS = 80
DEFINITIONS, FILES, NAMES = 20, 8, 20  # the most that one marker lists
STUB = re.compile(r"\[Snipped: \d+ chars, (.+?)/\d+\]")


class MarkerWriter:
    """Writes the markers of one snip. Each says what was there, so that the model knows where to look."""

    def __init__(self, usage: UseTracker, outputs: Outputs, project: Path, leaving: set[int]) -> None:
        self._usage = usage
        self._outputs = outputs
        self._project = project
        self._leaving = leaving
        self._listed: set[str] = set()

    def snipped(self, item: Item, reason: str) -> Replacement:
        path = self._outputs.shown_path(item)
        if item.message.calls:
            calls = [
                stub_calls([call], path)[0] if traits_of(call.name).written else call
                for call in item.message.calls
            ]
            return Replacement(
                item.id, "snipped", replace(item.message, calls=tuple(calls), thinking=()), reason
            )
        lines = [f"[Stale output snipped: {item.original_chars} chars]", path]
        if item.facts.exit_status is not None:
            lines.append(f"Exit {item.facts.exit_status}: {_ending(item)}")
        lines += self._contents(item, item.entry.text)
        return Replacement(
            item.id, "snipped", replace(item.message, text="\n".join(lines), images=()), reason
        )

    def fold(self, items: Sequence[Item]) -> Fold:
        """Tells whole rounds as the start of what the model said, and one line for each call."""
        path = self._outputs.home.shorten(self._outputs.fold_path(items[0].id, items[-1].id))
        lines = [f"[Your earlier steps, in full at {path}]"]
        last_call = ""
        for reply in (item for item in items if item.message.calls):
            if said := reply.message.text.strip():
                lines.append(first_line(said, SAID_CHARS))
            for step in self._usage.steps[reply.id]:
                call, details = self._describe(reply, step)
                if call != last_call or details:  # the edits of one file need only one line
                    lines.append("; ".join([call, *details]))
                last_call = call
        return Fold(tuple(item.id for item in items), "\n".join(lines))

    def _describe(self, reply: Item, step: Step) -> tuple[str, list[str]]:
        item = self._usage.view.items[step.result_id]
        name, arguments = shown_call(step.call)
        if "dropped" in (item.state, reply.state):
            return f"- {name}, which was dropped", []
        subject = label_call(name, arguments, self._project).subject.replace(f"{self._project}/", "")
        call = f"- {name} {first_line(subject, SUBJECT_CHARS)}"
        self._listed.update(names_in(call))
        failure = [f"failed: {_ending(item)}"] if isinstance(item.entry, Result) and item.entry.failed else []
        texts = [str(value) for key, value in arguments.items() if key != traits_of(name).path]
        return call, failure + self._contents(item, "\n".join([*texts, item.entry.text]))

    def _contents(self, item: Item, text: str) -> list[str]:
        """Lists what a text defines, the files that it names, and the other names that matter most."""
        usage, counts = self._usage, names_in(text)
        is_listing = not (item.facts.read or item.facts.changed or item.facts.document)
        ranked = sorted(
            counts, key=lambda name: (name not in usage.written, -usage.mentions[name], -counts[name])
        )
        parts = [
            self._list("defines", definitions_in(text), DEFINITIONS),
            self._list("files", files_in(item.entry.text) if is_listing else [], FILES),
            self._list("mentions", ranked, NAMES),
        ]
        return list(filter(None, parts))

    def _list(self, label: str, names: Iterable[str], limit: int) -> str:
        """Lists those of the names that nothing else in the context will hold."""
        holders = self._usage.holders
        lost = [
            name for name in names if name not in self._listed and holders.get(name, set()) <= self._leaving
        ]
        self._listed.update(lost[:limit], names_in(" ".join(lost[:limit])))
        more = "…" if len(lost) > limit else ""
        return f"{label} {' '.join(lost[:limit])}{more}" if lost else ""


def _ending(item: Item) -> str:
    """Returns how an output ends. A failure gets two lines, since its last may give only a status."""
    count = 2 if isinstance(item.entry, Result) and item.entry.failed else 1
    lines = [] if item.spill else item.entry.text[-1_000:].strip().splitlines()
    return " ".join(first_line(line, SUBJECT_CHARS) for line in lines[-count:])


def dropped(item: Item, outputs: Outputs) -> Replacement:
    path = outputs.shown_path(item)
    text = f"[Dropped by the user: {item.original_chars} chars]\n{path}"
    calls = stub_calls(item.message.calls, path)
    return Replacement(
        item.id,
        "dropped",
        replace(item.message, text=text, images=(), calls=calls, thinking=()),
        "You dropped it",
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
