"""The help and status dialogs."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from swifty_tui import __version__
from swifty_tui.base.paths import Home
from swifty_tui.base.text import format_tokens
from swifty_tui.protocol.values import Gauge, SlashCommand, Status
from swifty_tui.ui.actions import BY_NAME, Keymap
from swifty_tui.ui.engine_state import EngineState
from swifty_tui.ui.panels.gauge import dollars
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import one_line
from swifty_tui.ui.widgets import CappedScroll, Hint, key_label

PROMPT_HELP = {
    "enter": "Send. During a turn, the message joins it at the next round",
    "↑ ↓": "Earlier prompts; ↑ takes back a queued message",
    "@path": "Attach a file, an image or an MCP resource",
    "!command": "Run it yourself; the model sees the output",
    "tab": "Complete, or move between the chat and the panels",
    "drag": "Select and copy",
}


class InfoDialog(Dialog[None]):
    def __init__(self, title: str, lines: Iterable[Content]) -> None:
        super().__init__(title)
        self._text = Content("\n").join(lines)
        self.set_hints(Hint("↑↓", "scroll"), Hint("escape", "close", "screen.close"))

    def compose_body(self) -> ComposeResult:
        yield CappedScroll(Static(self._text), share=0.8, can_focus=True)


class HelpScreen(InfoDialog):
    DEFAULT_CSS = "HelpScreen Static { text-wrap: nowrap; text-overflow: ellipsis; }"

    def __init__(self, keymap: Keymap, commands: Sequence[SlashCommand]) -> None:
        lines = [
            Content.assemble((f"{key:<11}", "$primary"), (text, "$text-muted"))
            for key, text in PROMPT_HELP.items()
        ]
        lines.append(Content(""))
        for command in commands:
            action = BY_NAME.get(command.name)
            if action and action.name != command.name:
                continue
            alias = f"/{action.alias}" if action and action.alias else ""
            usage = f"/{command.name} {command.argument_hint or alias}"
            key = "".join(map(key_label, keymap.keys_of(command.name)[:1]))
            description = (one_line(command.description), "$text-muted")
            lines.append(
                Content.assemble((f"{key:<10} ", "$primary"), f"{one_line(usage):<16} ", description)
            )
        super().__init__("Keys and commands", lines)


def _session_facts(status: Status, home: Home) -> dict[str, str]:
    source = f" ({status.window_source})" if status.window_source else ""
    return {
        "Model": status.model + " (scripted)" * status.scripted,
        "Server": status.base_url or "",
        "Window": f"{status.window:,} tokens{source}",
        "Mode": status.mode,
        "Project": home.shorten(Path(status.project)),
        "Branch": status.branch,
        "Instructions": ", ".join(status.instruction_files) or "none",
        "Conversation": status.conversation_id,
        "Log": home.shorten(Path(status.log_path)),
    }


def _context_facts(gauge: Gauge) -> dict[str, str]:
    lines = {"snip": gauge.snip_line, "summary": gauge.summary_line, "force": gauge.force_line}
    return {
        "Context": f"{gauge.pressure:,} tokens" + " (estimated)" * gauge.estimated,
        "Lines": ", ".join(f"{name} at {format_tokens(tokens)}" for name, tokens in lines.items()),
        "Cache hits": "" if gauge.cache_hit_rate is None else f"{gauge.cache_hit_rate:.0%}",
        "Last miss": gauge.last_cache_miss,
        "Cost": "no price is known for this model" if gauge.cost is None else dollars(gauge.cost),
    }


class StatusScreen(InfoDialog):
    def __init__(self, state: EngineState, home: Home) -> None:
        facts = _session_facts(state.status, home) if state.status else {"Engine": "starting"}
        facts |= _context_facts(state.gauge) if state.gauge else {}
        ready = sum(server.state == "ready" for server in state.servers)
        facts["MCP servers"] = f"{ready} of {len(state.servers)} ready" if state.servers else "none"
        super().__init__(
            f"Swifty {__version__}",
            (
                Content.assemble((f"{name:<14}", "$text-muted"), one_line(fact))
                for name, fact in facts.items()
                if fact
            ),
        )
