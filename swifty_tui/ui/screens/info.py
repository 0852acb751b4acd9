"""Dialogs that only show text: help and status."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from swifty_tui import __version__
from swifty_tui.base.paths import Home
from swifty_tui.base.text import format_tokens
from swifty_tui.protocol.values import Gauge, Protection, SlashCommand, Source, Status
from swifty_tui.ui.actions import BY_NAME, OWN_PREFIX, Keymap
from swifty_tui.ui.chat.lines import Span, indent, wrap
from swifty_tui.ui.chat.viewport import Blocks
from swifty_tui.ui.document import GAP, Document, FittedView, Passage, labelled, prose
from swifty_tui.ui.engine_state import EngineState
from swifty_tui.ui.panels.gauge import dollars, is_kept_warm
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import one_line
from swifty_tui.ui.widgets import key_label

FRAME_ROWS = 4  # the borders and the hints
PROMPT_HELP = {
    "enter": "Send. During a turn, the message joins it at the next round",
    "↑ ↓": "Earlier prompts; ↑ takes back a queued message",
    "@path": "Attach a file, an image or an MCP resource",
    "!command": "Run it yourself; the model sees the output",
    "!!command": "Run it yourself; the model sees nothing",
    "tab": "Complete, or move between the chat and the panels",
    "drag": "Select and copy",
}


class TextDialog(Dialog[None]):
    DEFAULT_CSS = "TextDialog > #frame { padding: 0; & > #hints { margin: 0 1; } }"
    AUTO_FOCUS = "FittedView"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "page", "scroll", key_display="↑↓")]

    def __init__(self, title: str, text: Blocks) -> None:
        super().__init__(title)
        self.view = FittedView(text, lambda height: height - FRAME_ROWS)

    def compose_body(self) -> ComposeResult:
        yield self.view

    def action_page(self) -> None:
        self.view.page(1)


def _help_row(key: str, usage: str, description: str) -> Passage:
    gutter = (Span(f"{key:<10} ", "accent"), Span(usage and f"{one_line(usage, 40):<16} "))
    hang = indent(sum(len(span.text) for span in gutter))
    return Passage(lambda width: wrap((Span(one_line(description), "muted"),), width, gutter, hang))


class HelpScreen(TextDialog):
    def __init__(self, keymap: Keymap, commands: Sequence[SlashCommand]) -> None:
        rows = [*(_help_row(key, "", text) for key, text in PROMPT_HELP.items()), GAP]
        for command in commands:
            action = BY_NAME.get(command.name)
            if action and action.name != command.name:
                continue
            alias = f"/{action.alias}" if action and action.alias else ""
            key = "".join(map(key_label, keymap.keys_of(command.name)[:1]))
            rows.append(
                _help_row(key, f"/{command.name} {command.argument_hint or alias}", command.description)
            )
        super().__init__("Keys and commands", Document(*rows))


def _protection(protection: Protection) -> str:
    return f"{protection.state}: {protection.detail}" if protection.detail else protection.state


def _session_facts(status: Status, home: Home) -> dict[str, str]:
    source = f" ({status.window_source})" if status.window_source else ""
    confined = "commands run in the sandbox" if status.confined else "commands are not sandboxed"
    return {
        "Model": status.model + " (scripted)" * status.scripted,
        "Effort": status.effort or "",
        "Server": status.base_url or "",
        "Window": f"{status.window:,} tokens{source}",
        "Mode": f"{status.mode}; {confined}",
        "Sandbox": _protection(status.sandbox),
        "Checkpoints": _protection(status.checkpoints),
        "Project": home.shorten(Path(status.project)),
        "Also": ", ".join(home.shorten(Path(folder)) for folder in status.added_folders),
        "Branch": status.branch,
        "Conversation": f"{status.name} ({status.conversation_id})"
        if status.name
        else status.conversation_id,
        "Log": home.shorten(Path(status.log_path)),
    }


def _snipping(saved: float | None) -> str:
    if not saved:
        return ""
    return f"has {'saved' if saved > 0 else 'cost'} about {dollars(abs(saved))} (an estimate)"


def _keeping_warm(gauge: Gauge) -> str:
    facts = []
    if is_kept_warm(gauge):
        facts.append(f"until {time.strftime('%H:%M', time.localtime(gauge.keeps_warm_until))}")
    if gauge.refresh_cost:
        facts.append(f"refreshes have cost {dollars(gauge.refresh_cost)}")
    return "; ".join(facts)


def _context_facts(gauge: Gauge) -> dict[str, str]:
    lines = {"snip": gauge.snip_line, "summary": gauge.summary_line, "force": gauge.force_line}
    return {
        "Cost": "no price is known for this model" if gauge.cost is None else dollars(gauge.cost),
        "Snipping": _snipping(gauge.saved_by_snips),
        "Context": f"{gauge.pressure:,} tokens" + " (estimated)" * gauge.estimated,
        "Lines": ", ".join(f"{name} at {format_tokens(tokens)}" for name, tokens in lines.items()),
        "Cache hits": "not known" if gauge.cache_hit_rate is None else f"{gauge.cache_hit_rate:.0%}",
        "Last miss": gauge.last_cache_miss,
        "Kept warm": _keeping_warm(gauge),
    }


def _facts(facts: dict[str, str]) -> Iterator[Passage]:
    return (labelled(name, fact) for name, fact in facts.items() if fact)


def _sources(status: Status, home: Home) -> Iterator[Passage]:
    def place(path: str) -> str:
        return one_line(home.shorten(Path(path.removeprefix(f"{status.project}/"))))

    sources = status.sources or [Source("instructions", path) for path in status.instruction_files]
    loaded: dict[str, list[str]] = {}
    for source in sources:
        if not source.unused:
            loaded.setdefault(one_line(source.kind), []).append(place(source.path))
    if loaded:
        yield from (GAP, prose("Loaded", "bold"))
        yield from (labelled(kind, ", ".join(paths)) for kind, paths in loaded.items())
    if unused := [source for source in sources if source.unused]:
        yield from (GAP, prose("Seen, but not used", "bold"))
        yield from (labelled(one_line(one.kind), f"{place(one.path)}: {one.unused}") for one in unused)


class StatusScreen(TextDialog):
    def __init__(self, state: EngineState, home: Home) -> None:
        status, gauge = state.status, state.gauge
        facts = _session_facts(status, home) if status else {"Engine": "starting"}
        ready = sum(server.state == "ready" for server in state.servers)
        facts["MCP servers"] = f"{ready} of {len(state.servers)} ready" if state.servers else "none"
        renamed = [command.name for command in state.slash_commands if command.name in BY_NAME]
        facts["Renamed"] = ", ".join(f"your /{name} is /{OWN_PREFIX}{name}" for name in renamed)
        parts = [*_facts(facts)]
        if gauge:
            parts += [GAP, *_facts(_context_facts(gauge))]
        if status:
            parts += _sources(status, home)
        super().__init__(f"Swifty {__version__}", Document(*parts))
