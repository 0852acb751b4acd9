"""The conversation: it follows the engine's events, and lets the person act on any block."""

import asyncio
from typing import ClassVar, cast

from textual.binding import Binding, BindingType

from swifty_tui.protocol import events
from swifty_tui.protocol.commands import ReadItem, Steer
from swifty_tui.protocol.values import SteerAction
from swifty_tui.ui.chat.block_list import BlockList
from swifty_tui.ui.chat.blocks import Block, NoticeBlock, SummaryBlock
from swifty_tui.ui.chat.lines import Line, Span, at_both_ends, clip
from swifty_tui.ui.chat.progress import TICK
from swifty_tui.ui.chat.view import WHEEL_ROWS, BlockView
from swifty_tui.ui.chat.viewport import Position, Selection
from swifty_tui.ui.link import DialogRequested, listen
from swifty_tui.ui.text import plain

# The least time between two frames of a stream. Text that comes in large pieces scrolls by faster than
# anyone reads, and each of its frames costs far more.
FRAME, FAST_STREAM_FRAME = 1 / 20, 1 / 7
LARGE_PIECE_CHARS = 40

_STREAMS = (
    events.TextStreamed,
    events.ReasoningStreamed,
    events.CallStreamed,
    events.ToolProgressed,
    events.AsideStreamed,
)


class Transcript(BlockView):
    # A click leaves the keyboard with the prompt; the footer offers the same actions to the mouse.
    FOCUS_ON_CLICK = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,space", "block_key('enter')", show=False),
        *(Binding(key, f"block_key('{key}')", show=False) for key in "vpdreu"),
    ]

    def __init__(self) -> None:
        self._has_opened = False
        self.blocks = BlockList()
        super().__init__(self.blocks, follows=True)
        self._frame: asyncio.TimerHandle | None = None
        self._last_frame = 0.0

    def on_mount(self) -> None:
        listen(self, self._follow)

    def on_unmount(self) -> None:
        self._cancel_frame()

    def toggle_output(self) -> None:
        self.blocks.toggle_output()
        self.redraw_soon()

    def last_reply(self) -> str:
        return plain(self.blocks.last_reply())

    def add_notice(self, text: str, level: str = "info") -> None:
        self.blocks.add(NoticeBlock(text, level))
        self.redraw_soon()

    def add_aside(self, question: str) -> None:
        """Shows a /btw question while its answer is awaited."""
        self.blocks.open_aside(question)
        self.redraw_soon()

    def show_latest(self) -> None:
        self.viewport.go_to_end()
        self.redraw_soon()

    def show_item(self, item_id: int, query: str = "") -> bool:
        """Scrolls to an item, and selects the first match of a query in it, opening the block if need be.

        Returns False if the item or the match is not here, as in the part of an output that was spilled.
        """
        if (index := self.blocks.index_of(item_id)) is None:
            return False
        block, viewport = self.blocks[index], self.viewport
        match = Selection.of_match(query, viewport, index)
        if query and not match and block.folds and not block.opened:
            block.opened = True
            block.changed()
            match = Selection.of_match(query, viewport, index)
        self.cursor, self.selected = index, match
        start = Position(index, 0)
        viewport.go(
            max(start, viewport.above(match.anchor.position, viewport.height // 2)) if match else start
        )
        self.redraw_soon()
        return bool(match) or not query

    def _follow(self, event: events.Event) -> None:
        match event:
            case events.ConversationOpened():
                self._open(event)
            case events.MessageAdded(origin="user" | "shell") if not self.has_focus:
                self.cursor = self.selected = None
            case events.TurnStarted() if not self.has_focus:
                self.viewport.go_to_end()
        self.blocks.apply(event)
        if isinstance(event, events.TextStreamed) and len(event.text) >= LARGE_PIECE_CHARS:
            self._draw_within(FAST_STREAM_FRAME)
        elif isinstance(event, _STREAMS):
            self._draw_within(FRAME)
        else:
            self.redraw_soon()

    def _open(self, event: events.ConversationOpened) -> None:
        # Notices from start-up are kept, or they would vanish before they had been read.
        notices = [block for block in self.blocks if isinstance(block, NoticeBlock) and not self._has_opened]
        self._has_opened = True
        self.blocks = BlockList(self.blocks.output_opened)
        for past in event.history:
            self.blocks.apply(past)
        for notice in notices:
            self.blocks.add(notice)
        self.cursor = None
        self.show_blocks(self.blocks)
        self.viewport.go_to_end()

    # One timer serves both the stream and the spinner, and none is set while nothing moves.

    def redraw(self) -> None:
        self._cancel_frame()
        self._last_frame = asyncio.get_running_loop().time()
        self.blocks.tick()
        super().redraw()
        if self.blocks.busy and self.is_running:
            self._draw_within(TICK)

    def _draw_within(self, seconds: float) -> None:
        due = self._last_frame + seconds
        if self._frame is None or due < self._frame.when():
            self._cancel_frame()
            self._frame = asyncio.get_running_loop().call_at(due, self.redraw_soon)

    def _cancel_frame(self) -> None:
        if self._frame:
            self._frame.cancel()
        self._frame = None

    # The cursor

    def _current(self) -> Block | None:
        return None if self.cursor is None else self.blocks[self.cursor]

    def _can_hold_cursor(self, index: int) -> bool:
        return 0 < index < len(self.blocks) - 1 and bool(self.viewport.rows(index))

    def _keep_cursor_in_view(self, from_top: bool = False) -> None:
        shown = [position.block for position, _ in self.shown if self._can_hold_cursor(position.block)]
        if self.cursor not in shown:
            self.cursor = shown[0 if from_top else -1] if shown else None
        self.redraw()

    def on_focus(self) -> None:
        self._keep_cursor_in_view()

    def on_blur(self) -> None:
        if self.screen.focused is not self and self.screen.is_active:
            self.cursor = None
        self.redraw_soon()

    def action_step(self, direction: int) -> None:
        """Moves the cursor to the next block, after scrolling through the rest of a tall one."""
        shown = [position for position, _ in self.shown]
        if self.cursor is None or all(position.block != self.cursor for position in shown):
            self._keep_cursor_in_view(from_top=direction > 0)
            return
        if (
            Position(self.cursor, 0 if direction < 0 else len(self.viewport.rows(self.cursor)) - 1)
            not in shown
        ):
            self.scroll_rows(direction * WHEEL_ROWS)
            return
        onward = range(self.cursor + direction, 0 if direction < 0 else len(self.blocks), direction)
        if (index := next(filter(self._can_hold_cursor, onward), None)) is None:
            self.action_edge(direction)
            return
        self.cursor = index
        if len(self.viewport.rows(index)) < self.viewport.height:
            self.viewport.reveal(index)
        else:
            self.viewport.scroll(direction * WHEEL_ROWS)
        self.redraw()

    def action_page(self, direction: int) -> None:
        self.page(direction)
        self._keep_cursor_in_view(from_top=direction > 0)

    def action_edge(self, direction: int) -> None:
        super().action_edge(direction)
        self.cursor = None
        self._keep_cursor_in_view(from_top=direction < 0)

    # Acting on a block

    def footer(self) -> Line | None:
        block = self._current()
        actions: list[Span] = []
        for key, action, label in block.actions() if block else ():
            if self.has_focus:
                actions += [Span(f" {key} ", "accent", action), Span(f"{label} ", "muted", action)]
            else:
                actions.append(Span(f" {label} ", "accent", action))
        latest = () if self.viewport.at_end else (Span("↓ latest ", "accent", "latest"),)
        if not actions and not latest:
            return None
        width = self.viewport.width
        return Line(gutter=at_both_ends(clip(tuple(actions), width), latest, width), fill="panel")

    def action_block_key(self, key: str) -> None:
        if block := self._current():
            actions = {action.key: action.name for action in block.actions()}
            self._act(block, actions.get(key) or (actions.get("v", "") if key == "enter" else ""))

    def clicked(self, index: int | None, action: str) -> None:
        if action == "latest":
            self.viewport.go_to_end()
        elif action and (block := self._current() if index is None else self.blocks[index]):
            self.cursor = self.cursor if index is None else index
            self._act(block, action)
        else:
            selects = index is not None and index != self.cursor and self._can_hold_cursor(index)
            self.cursor = index if selects else None
        self.redraw()

    def _act(self, block: Block, action: str) -> None:
        if action == "toggle":
            self._toggle(block)
        elif action == "diff":
            self.call_later(self.run_action, "screen.run('diff')")
        elif action == "view":
            self.post_message(DialogRequested(ReadItem(block.item_id)))
        elif action == "edit" and isinstance(block, SummaryBlock):
            self.post_message(DialogRequested(Steer("edit_summary", (block.item_id,), block.text)))
        elif action:
            self.post_message(DialogRequested(Steer(cast(SteerAction, action), (block.item_id,))))

    def _toggle(self, block: Block) -> None:
        block.opened = not block.opened
        block.changed()
        if self.cursor is not None:
            # The view stops following the end, and moves only as far as it takes to show the block.
            self.viewport.go(min(self.viewport.top, Position(self.cursor, 0)))
            self.viewport.reveal(self.cursor)
        self.redraw()
