"""The context inspector, which lists what the next request holds and lets the user change it."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, Static

from swifty_tui.base.text import format_tokens
from swifty_tui.protocol import events
from swifty_tui.protocol.commands import ListContext, ReadItem, Steer
from swifty_tui.protocol.values import ContextItem, SteerAction
from swifty_tui.ui.link import open_over
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.screens.steer import SummaryEditor, steer
from swifty_tui.ui.screens.viewer import Viewer
from swifty_tui.ui.text import DONE, DROPPED, PINNED, SNIPPED, SPILLED, counted, one_line
from swifty_tui.ui.widgets import Hint, TextRows, hint_line, spread

BAR_CELLS = 6
KIND_CELLS = 8
MARGIN_CELLS = 4
REASON_FROM = 110  # the width from which a row has a column for its reason

_GLYPHS = {"spilled": SPILLED, "snipped": SNIPPED, "dropped": DROPPED, "summarised": "≡"}
_SHORT_KINDS = {"instructions": "instr."}
_CHANGES = (
    events.ItemsMarked,
    events.Compacted,
    events.SummaryEdited,
    events.CompactionUndone,
    events.ConversationOpened,
    events.TurnFinished,
)
_BROWSING = (
    Hint("enter", "read", "screen.read"),
    Hint("space", "select", "screen.select"),
    Hint("a", "all", "screen.select_all"),
    Hint("slash", "filter", "screen.filter"),
    Hint("s", "sort", "screen.sort"),
    Hint("escape", "close", "screen.close"),
)
_STEERING = (
    Hint("p", "pin/unpin", "screen.pin"),
    Hint("d", "drop", "screen.steer('drop')"),
    Hint("r", "restore", "screen.steer('restore')"),
    Hint("x", "snip stale", "screen.steer_all('snip')"),
    Hint("e", "edit summary", "screen.edit"),
    Hint("u", "uncompact", "screen.steer_all('uncompact')"),
)


class Inspector(Dialog[None]):
    DEFAULT_CSS = """
    Inspector {
        #filter { display: none; }
        #reason { height: 3; padding-top: 1; }
        #frame > #hints { padding-top: 0; }
    }
    """
    AUTO_FOCUS = "Menu"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(hint.key, hint.action, show=False) for hint in (*_BROWSING, *_STEERING)),
        Binding("home", "edge(-1)", show=False),
        Binding("end", "edge(1)", show=False),
        Binding("f2", "dismiss", show=False),
    ]

    def __init__(self) -> None:
        super().__init__("Context", full=True, asks=ListContext())
        self._listing = events.ContextListed((), 0, 0)
        self._selected: set[int] = set()
        self._largest = 1
        self._by_size = False
        self._awaited_summary: int | None = None
        self._list: Menu[ContextItem] = Menu(self._draw, empty="Nothing to show.", share=None)
        self._visited: ContextItem | None = None
        self._head = TextRows()
        self._filter = Input(placeholder="Filter by title, kind, state or reason", id="filter")
        self._reason = Static(id="reason")
        self._steering = TextRows(hint_line(_STEERING), id="steering")
        self.set_hints(*_BROWSING)

    def compose_body(self) -> ComposeResult:
        yield from (self._head, self._list, self._filter, self._reason, self._steering)

    def follow(self, event: events.Event) -> None:
        if isinstance(event, _CHANGES):
            self.send(ListContext())
        elif isinstance(event, events.ContextListed):
            self._listing = event
            self._largest = max((item.tokens for item in event.items), default=0) or 1
            self._show_items(keep_cursor=True)
        elif isinstance(event, events.ItemRead) and event.item_id == self._awaited_summary:
            self._awaited_summary = None
            open_over(self, SummaryEditor(event.item_id, event.text))

    # Showing

    def _show_items(self, keep_cursor: bool = False) -> None:
        items = list(self._listing.items)
        for word in self._filter.value.casefold().split():
            items = [item for item in items if word in _searchable(item)]
        # Summarised items come last, since they are no longer in the request.
        items.sort(key=lambda item: -item.tokens if self._by_size else item.state == "summarised")
        ids, current = [item.item_id for item in items], self._list.current
        cursor = 0
        if keep_cursor and current:
            cursor = ids.index(current.item_id) if current.item_id in ids else self._list.index
        self._selected &= set(ids)  # an item that the filter hides is no longer selected
        self._list.set_rows(items, cursor)
        self._show_totals()
        self._show_reason()

    def _show_reason(self) -> None:
        """Says in full why the current item is kept or was taken out."""
        item = self._list.current
        why = Content()
        if item and item.reason:
            label = "Kept" if item.state == "live" else item.state.capitalize()
            why = Content.assemble((f"{label}: ", "$text-muted"), one_line(item.reason))
        self._reason.update(why, layout=False)

    def _show_totals(self) -> None:
        listing, shown = self._listing, self._list.rows
        title = f"Context · {_total(listing.items)}"
        if selected := [item for item in shown if item.item_id in self._selected]:
            title += f" · selected {_total(selected)}"
        elif len(shown) < len(listing.items):
            title += f" · showing {_total(shown)}"
        pins = (
            f"{PINNED} pinned {format_tokens(listing.pinned_tokens)} of {format_tokens(listing.pin_budget)}"
        )
        self.set_title(title)
        self.set_subtitle(pins)
        self._show_head()

    def _show_head(self) -> None:
        right = f"{'state':<12} {'age':>4} {'↓ tokens' if self._by_size else 'tokens':>8} {'':{BAR_CELLS}}"
        if cells := _reason_cells(self._list.size.width - 2):
            right = f"{'why':<{cells}} {right}"
        room = max(0, self._list.size.width - len(right))
        self._head.show(Content.styled(f"    {'kind':<{KIND_CELLS}}item".ljust(room) + right, "$text-muted"))

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_head)

    def _draw(self, item: ContextItem, width: int) -> Content:
        gone = item.state in ("snipped", "dropped", "summarised")
        left = Content.assemble(
            (f"{DONE} " if item.item_id in self._selected else "  ", "bold $primary"),
            (_SHORT_KINDS.get(item.kind, item.kind).ljust(KIND_CELLS), "$text-muted"),
            (one_line(item.title), "$text-muted" if gone else ""),
        )
        state = f"{PINNED} pinned" if item.pinned else f"{_GLYPHS.get(item.state, ' ')} {item.state}"
        quiet = item.state in ("live", "summarised")
        halves = round(2 * BAR_CELLS * item.tokens / self._largest)
        right = Content.assemble(
            (f"{state:<12}", "$primary" if item.pinned else "$text-muted" if quiet else ""),
            (f" {item.age_rounds if item.item_id >= 0 else '':>4}", "$text-muted"),
            f" {format_tokens(item.tokens):>8} ",
            (("━" * (halves // 2) + "╸" * (halves % 2)).ljust(BAR_CELLS), "$primary"),
        )
        if cells := _reason_cells(width):
            why = Content.styled(one_line(item.reason), "$text-muted")
            right = Content.assemble(why.truncate(cells, ellipsis=True, pad=True), " ", right)
        return spread(left, right, width)

    # Browsing

    def on_menu_moved(self, moved: Menu.Moved) -> None:
        self._visited = moved.row
        self._show_reason()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        """A click in the margin selects. Elsewhere one click points at a row, and a second reads it."""
        if chosen.clicked_at is not None and chosen.clicked_at < MARGIN_CELLS:
            self._toggle_current()
        elif chosen.clicked_at is None or chosen.row is self._visited:
            self.action_read()
        self._visited = chosen.row
        self._show_reason()

    def action_edge(self, direction: int) -> None:
        self._list.action_move(direction * len(self._list.rows))

    def action_read(self) -> None:
        if item := self._list.current:
            open_over(self, Viewer(item.item_id))

    def _toggle_current(self) -> None:
        if (item := self._list.current) and item.item_id >= 0:
            self._selected ^= {item.item_id}
            self._show_items(keep_cursor=True)

    def action_select(self) -> None:
        self._toggle_current()
        self._list.action_move(1)

    def action_select_all(self) -> None:
        everything = {item.item_id for item in self._list.rows if item.item_id >= 0}
        self._selected = set() if self._selected == everything else everything
        self._show_items(keep_cursor=True)

    def action_sort(self) -> None:
        self._by_size = not self._by_size
        self._show_items()

    def action_filter(self) -> None:
        self._filter.display = True
        self._filter.focus()

    def on_input_changed(self) -> None:
        self._show_items()

    def on_input_submitted(self) -> None:
        self._list.focus()

    def action_close(self) -> None:
        if self._filter.display:
            self._filter.value, self._filter.display = "", False
            self._list.focus()
        else:
            super().action_close()

    # Steering

    def _targets(self) -> list[ContextItem]:
        if self._selected:
            return [item for item in self._listing.items if item.item_id in self._selected]
        return [self._list.current] if self._list.current else []

    def action_pin(self) -> None:
        self.action_steer("unpin" if all(item.pinned for item in self._targets()) else "pin")

    def action_steer(self, action: SteerAction) -> None:
        ids = tuple(item.item_id for item in self._targets())
        if any(item_id < 0 for item_id in ids):
            self.notify("The system prompt, instructions and tools go with every request.")
        elif ids:
            steer(self, Steer(action, ids), then=self._clear_selection)

    def _clear_selection(self) -> None:
        self._selected = set()
        self._show_items(keep_cursor=True)

    def action_steer_all(self, action: SteerAction) -> None:
        steer(self, Steer(action))

    def action_edit(self) -> None:
        summaries = [
            item.item_id for item in self._listing.items if (item.kind, item.state) == ("summary", "live")
        ]
        if summaries:
            self._awaited_summary = summaries[-1]
            self.send(ReadItem(summaries[-1]))
        else:
            self.notify("There is no summary yet.")


def _reason_cells(width: int) -> int:
    return width // 4 if width >= REASON_FROM else 0


def _searchable(item: ContextItem) -> str:
    return f"{item.kind} {item.state} {'pinned' * item.pinned} {item.title} {item.reason}".casefold()


def _total(items: Sequence[ContextItem]) -> str:
    return f"{counted(len(items), 'item')}, {format_tokens(sum(item.tokens for item in items))} tokens"
