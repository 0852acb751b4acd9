"""Turns the engine's events into the blocks of a transcript."""

from collections.abc import Iterator, Sequence

from swifty_tui.protocol import events
from swifty_tui.ui.chat.blocks import (
    AsideBlock,
    Block,
    ChangesBlock,
    MessageBlock,
    NoticeBlock,
    ReplyBlock,
    SummaryBlock,
    WelcomeBlock,
    compaction_notice,
)
from swifty_tui.ui.chat.lines import Line
from swifty_tui.ui.chat.progress import ProgressBlock
from swifty_tui.ui.chat.tool_block import JobBlock, ShellBlock, ToolBlock

_ENDINGS = {
    "interrupted": ("Interrupted.", "info"),
    "stopped": ("Stopped.", "warning"),
    "failed": ("The turn failed.", "error"),
}
_PAUSED = "\nAutomatic summaries are paused until the context is nearly full. /compact tries again."


class BlockList:
    """The blocks of a transcript, in order. Each is parsed and wrapped only when it is first shown."""

    def __init__(self, output_opened: bool = False) -> None:
        self.progress = ProgressBlock()
        self._welcome = WelcomeBlock()
        self._blocks: list[Block] = [self._welcome, self.progress]
        self.output_opened = output_opened
        self._items: dict[int, Block] = {}
        self._running_calls: dict[tuple[str | None, str], ToolBlock] = {}
        self._reply: ReplyBlock | None = None  # the one being streamed
        self._aside: AsideBlock | None = None  # the same for /btw
        self._summaries: list[SummaryBlock] = []  # those not undone
        self._unlogged_call: ToolBlock | None = None  # the last call of this turn that has no log entry

    def __len__(self) -> int:
        return len(self._blocks)

    def __iter__(self) -> Iterator[Block]:
        return iter(self._blocks)

    def __getitem__(self, index: int) -> Block:
        return self._blocks[index]

    def rows(self, index: int, width: int) -> Sequence[Line]:
        return self._blocks[index].rows(width)

    @property
    def busy(self) -> bool:
        return self.progress.is_animated or bool(self._running_calls)

    def tick(self) -> None:
        for block in self._running_calls.values():
            block.changed()

    def index_of(self, item_id: int) -> int | None:
        return self._blocks.index(self._items[item_id]) if item_id in self._items else None

    def last_reply(self) -> str:
        replies = (str(block.text) for block in reversed(self._blocks) if isinstance(block, ReplyBlock))
        return next((text for text in replies if text.strip()), "")

    def toggle_output(self) -> None:
        self.output_opened = not self.output_opened
        for block in self._blocks:
            if isinstance(block, ToolBlock):
                block.opened = self.output_opened
                block.changed()

    def add(self, block: Block) -> None:
        if self._welcome.wanted and not isinstance(block, NoticeBlock):
            self._welcome.wanted = False
            self._welcome.changed()
        self._blocks.insert(-1, block)
        self._index(block)

    def _index(self, block: Block) -> None:
        if block.item_id >= 0:
            self._items[block.item_id] = block

    def apply(self, event: events.Event) -> None:
        self.progress.follow(event)
        match event:
            case events.MessageAdded():
                self._message_added(event)
            case events.TextStreamed(text):
                self._open_reply().stream(text=text)
            case events.ReasoningStreamed(text):
                self._open_reply().stream(reasoning=text)
            case events.ReplyDiscarded() if self._reply:
                self._reply.finish(-1, "", "")
                self._reply = None
            case events.ReplyFinished() if self._reply or event.text.strip() or event.reasoning:
                self._reply_finished(event)
            case events.ReplyLost() if self._reply:
                self._reply.leave_unlogged(lost=True)
                self._reply = None
            case events.AsideStreamed(text):
                self.open_aside().answer.add(text)
                self.open_aside().changed()
            case events.AsideAnswered():
                self.open_aside().finish(event)
                self._aside = None
            case events.TurnFinished():
                self._turn_finished(event)
            case events.Notice(text, level):
                self.add(NoticeBlock(text, level))
            case _:
                self._apply_to_tools(event)
                self._apply_to_context(event)

    # Messages and replies

    def _message_added(self, event: events.MessageAdded) -> None:
        if event.origin == "shell" and self._unlogged_call:
            self._blocks.remove(self._unlogged_call)  # it showed the user's command while it ran
        self._unlogged_call = None
        self.add(ShellBlock(event) if event.origin == "shell" else MessageBlock(event))

    def _open_reply(self) -> ReplyBlock:
        if self._reply is None:
            self._reply = ReplyBlock()
            self.add(self._reply)
        return self._reply

    def open_aside(self, question: str = "") -> AsideBlock:
        if self._aside is None:
            self._aside = AsideBlock(question)
            self.add(self._aside)
        return self._aside

    def _reply_finished(self, event: events.ReplyFinished) -> None:
        reply, self._reply = self._open_reply(), None
        reply.finish(event.item_id, event.text, event.reasoning)
        reply.interrupted = event.interrupted
        self._index(reply)

    def _turn_finished(self, event: events.TurnFinished) -> None:
        if self._reply:
            self._reply.leave_unlogged(lost=event.outcome == "failed" and bool(self._reply.text))
        for block in self._running_calls.values():
            block.abandon()
        self._reply, self._running_calls, self._unlogged_call = None, {}, None
        if event.changed:
            self.add(ChangesBlock(event.changed))
        if event.outcome != "finished":
            default, level = _ENDINGS[event.outcome]
            advice = " · /retry tries again" if event.outcome == "failed" else ""
            self.add(NoticeBlock((event.reason or default) + advice, level))

    # Tools

    def _apply_to_tools(self, event: events.Event) -> None:
        match event:
            case events.ToolStarted():
                self._running_calls[event.parent_call_id, event.call_id] = self._open_call(event)
            case events.ToolProgressed(call_id, tail) if block := self._find(call_id):
                block.tail = tail
                block.changed()
            case events.ToolFinished():
                self._tool_finished(event)
            case events.CommandStarted(call_id, confined) if block := self._find(call_id):
                block.confined = confined
                block.changed()
            case events.JobEnded():
                self.add(JobBlock(event))

    def _find(self, call_id: str | None) -> ToolBlock | None:
        return next((block for (_, known), block in self._running_calls.items() if known == call_id), None)

    def _open_call(self, event: events.ToolStarted | events.ToolFinished) -> ToolBlock:
        block = ToolBlock(event)
        if parent := self._find(event.parent_call_id):
            block.parent = parent
            parent.steps.append(block)
            parent.changed()
        else:
            block.opened = self.output_opened
            block.spaced = not isinstance(self._blocks[-2], ToolBlock)
            self.add(block)
        return block

    def _tool_finished(self, event: events.ToolFinished) -> None:
        block = self._running_calls.pop((event.parent_call_id, event.call_id), None) or self._open_call(event)
        block.finish(event)
        if event.item_id < 0 and block.parent is None:
            self._unlogged_call = block
        self._index(block)

    # The context

    def _apply_to_context(self, event: events.Event) -> None:
        match event:
            case events.ItemsMarked(marks):
                for mark in marks:
                    if block := self._items.get(mark.item_id):
                        block.mark = mark
                        block.changed()
            case events.Compacted(committed=True, method="summary" | "digest"):
                self._set_current_summary(False)
                self._summaries.append(SummaryBlock(event))
                self.add(self._summaries[-1])
            case events.Compacted():
                self.add(compaction_notice(event))
            case events.CompactionFailed(reason, breaker_open):
                self.add(NoticeBlock(f"Not compacted: {reason}{_PAUSED if breaker_open else ''}", "warning"))
            case events.SummaryEdited(item_id, text) if summary := self._find_summary(item_id):
                summary.text, summary.edited = text, True
                summary.changed()
            case events.CompactionUndone(item_id) if summary := self._find_summary(item_id):
                summary.undone, summary.current = True, False
                summary.changed()
                self._summaries.remove(summary)
                self._set_current_summary(True)

    def _find_summary(self, item_id: int) -> SummaryBlock | None:
        return next((summary for summary in self._summaries if summary.item_id == item_id), None)

    def _set_current_summary(self, current: bool) -> None:
        for summary in self._summaries[-1:]:
            summary.current = current
            summary.changed()
