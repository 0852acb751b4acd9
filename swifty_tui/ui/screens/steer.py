"""Dialogs that change the context. Each change first shows what it would free and cost."""

from collections.abc import Callable
from typing import Any, ClassVar

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from swifty_tui.base.text import format_tokens
from swifty_tui.protocol.commands import Steer
from swifty_tui.protocol.events import Event, SteerPreviewed
from swifty_tui.ui.link import open_over, send
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.screens.text_editor import TextEditor
from swifty_tui.ui.text import FAILED, counted, plain
from swifty_tui.ui.widgets import Hint

# A title, the verb that confirms, and what follows from it.
_WORDS = {
    "pin": ("Pin {}", "pin", "What is pinned stays word for word through every snip and summary."),
    "unpin": ("Unpin {}", "unpin", "What is not pinned can be snipped or summarised."),
    "drop": (
        "Drop {}",
        "drop",
        "The model gets a marker instead. The original is kept, and can be restored.",
    ),
    "restore": (
        "Restore {}",
        "restore",
        "The original goes back into the context, pinned, even if a summary covers it.",
    ),
    "snip": (
        "Snip what is stale",
        "snip",
        "Markers replace {}. The originals are kept, and can be restored.",
    ),
    "edit_summary": ("Replace the summary", "replace", "The model gets your text from the next request on."),
    "uncompact": (
        "Undo the compaction",
        "undo",
        "Automatic summaries then wait until the context is nearly full.",
    ),
}


def steer(screen: Screen[Any], command: Steer, then: Callable[[], object] | None = None) -> None:
    """Previews a change to the context. If the user agrees, sends it and calls `then`."""

    def answered(agreed: bool | None) -> None:
        if agreed:
            send(screen, replace(command, preview=False))
            if then:
                then()

    open_over(screen, SteerDialog(command), answered)


def _effects(preview: SteerPreviewed) -> list[tuple[str, str]]:
    freed = preview.tokens_freed
    size = f"{'frees' if freed > 0 else 'adds'} {format_tokens(abs(freed))} tokens" if freed else "no change"
    cache = "nothing is billed again"
    if preview.tokens_rebilled:
        cache = f"{format_tokens(preview.tokens_rebilled)} cached tokens are billed again"
        if preview.cost is not None:
            cache += f", about ${preview.cost:.2f}" if preview.cost >= 0.005 else ", under $0.01"
    return [("Context", size), ("Cache", cache)]


class SteerDialog(Dialog[bool]):
    DEFAULT_CSS = "SteerDialog > #frame { width: 64; } SteerDialog #effects { padding-top: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,y", "agree", show=False),
        Binding("n", "close", show=False),
    ]

    def __init__(self, command: Steer) -> None:
        self._question = replace(command, preview=True)
        self._heading, self._verb, self._meaning = _WORDS[command.action]
        super().__init__(self._heading.format(counted(len(command.item_ids), "item")), asks=self._question)
        self._body = Static("Working it out…", id="effects")
        self._preview: SteerPreviewed | None = None

    def compose_body(self) -> ComposeResult:
        yield self._body

    def follow(self, event: Event) -> None:
        if not isinstance(event, SteerPreviewed) or event.steer != self._question:
            return
        self._preview = event
        if event.refusal:
            self._body.update(Content.assemble((f"{FAILED} ", "$error"), plain(event.refusal)))
            return
        rows = [Content.assemble((f"{name:<9}", "$text-muted"), text, "\n") for name, text in _effects(event)]
        meaning = self._meaning.format(counted(event.items, "item"))
        self._body.update(Content.assemble(*rows, "\n", (meaning, "$text-muted")))
        self.set_hints(Hint("enter", self._verb, "screen.agree"), Hint("escape", "cancel", "screen.close"))

    def action_agree(self) -> None:
        if self._preview:
            self.dismiss(not self._preview.refusal)


class SummaryEditor(TextEditor):
    """An editor that stays open until the change is confirmed, so that a refusal loses no typing."""

    def __init__(self, item_id: int, summary: str) -> None:
        super().__init__("Edit the summary", summary)
        self._item_id = item_id

    def save(self, text: str) -> None:
        steer(self, Steer("edit_summary", (self._item_id,), text), then=self.withdraw)
