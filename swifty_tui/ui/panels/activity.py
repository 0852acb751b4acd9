"""What the tools are doing: background jobs, running calls, and totals. With the focus, every result."""

from dataclasses import dataclass, field
from itertools import islice
from time import monotonic
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.content import Content
from textual.events import DescendantBlur, DescendantFocus

from swifty_tui.protocol import events
from swifty_tui.protocol.commands import ReadItem, StopJob
from swifty_tui.protocol.values import ItemMark, Job, Spill
from swifty_tui.ui.chat.calls import marker, may_hide_failure, tool_title
from swifty_tui.ui.link import DialogRequested, listen, send
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.text import DONE, FAILED, ON, RAN, RUNNING, format_seconds, one_line
from swifty_tui.ui.widgets import Panel, spread

KEPT_CALLS = 200
SHOWN_STEPS = 4
SHOWN_MARKERS = 3
STOP = "[stop]"


@dataclass(eq=False)
class ActivityRow:
    title: str
    subject: str
    started: float = field(default_factory=monotonic)
    progress: str = ""
    seconds: float | None = None  # None while it runs
    failed: bool = False
    may_hide_failure: bool = False
    item_id: int = -1
    spill: Spill | None = None
    mark: ItemMark | None = None
    steps: list["ActivityRow"] = field(default_factory=list)


class CallRow(NamedTuple):
    call: ActivityRow
    indent: int = 0
    is_note: bool = False  # the line under a call, for its progress or its marker


@dataclass
class ToolTotal:
    """All of a conversation's calls of one tool."""

    title: str
    calls: int = 0
    failures: int = 0
    seconds: float = 0.0


Row = CallRow | ToolTotal | Job


def _duration(seconds: float) -> str:
    if seconds < 1:  # the room is better spent on the subject
        return ""
    return f"{seconds:.1f}s" if seconds < 10 else format_seconds(seconds)


def _outcome(call: ActivityRow) -> tuple[str, str]:
    if call.failed:
        return FAILED, "$error"
    return (RAN, "$text-muted") if call.may_hide_failure else (DONE, "$success")


def _draw(row: Row, width: int) -> Content:
    if isinstance(row, ToolTotal):
        left = Content.assemble(f"{row.calls:>3} ", (row.title, "$text-muted"))
        facts = [(f"{FAILED}{row.failures}", "$error")] if row.failures else []
        facts += [(took, "$text-disabled")] if (took := _duration(row.seconds)) else []
        return spread(left, Content(" ").join(Content.styled(*fact) for fact in facts), width)
    if isinstance(row, Job):
        left = Content.assemble((f"{ON} ", "$success"), "job ", (one_line(row.command), "$text-muted"))
        return spread(left, Content.styled(STOP, "$primary"), width)
    call, margin = row.call, " " * row.indent
    if row.is_note:
        note = (
            (call.progress, "$text-disabled")
            if call.progress
            else (marker(call.spill, call.mark), "$secondary")
        )
        return Content.assemble(margin[: max(width - len(note[0]), 0)] or " ", note)
    if call.seconds is None:
        glyph, took = (RUNNING, "$primary"), format_seconds(monotonic() - call.started)
    else:
        glyph, took = _outcome(call), _duration(call.seconds)
    left = Content.assemble(margin, glyph, f" {call.title} ", (call.subject, "$text-muted"))
    return spread(left, Content.styled(took, "$text-disabled"), width)


def _has_marker(call: ActivityRow) -> bool:
    return bool(marker(call.spill, call.mark))


def _rows(call: ActivityRow) -> list[CallRow]:
    rows = [CallRow(call)]
    if call.progress or _has_marker(call):
        rows.append(CallRow(call, 2, is_note=True))
    return rows + [CallRow(step, 2) for step in call.steps]


class ActivityMenu(Menu[Row]):
    FOCUS_ON_CLICK = False  # the focus changes the rows, and the click would land on another


class ActivityPanel(Panel):
    DEFAULT_CSS = "ActivityPanel { height: 1fr; min-height: 2; }"

    def __init__(self) -> None:
        super().__init__("Tool activity")
        self._jobs: list[Job] = []
        self._running_calls: dict[
            tuple[str | None, str], ActivityRow
        ] = {}  # by the ids of the parent and the call
        self._finished: list[ActivityRow] = []
        self._totals: dict[str, ToolTotal] = {}
        self._stale = False
        self.menu = ActivityMenu(_draw, empty="Nothing has run yet.", pointer=False, share=None)

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.menu)

    def on_mount(self) -> None:
        self._clock = self.set_interval(1, self.menu.refresh, pause=True)
        listen(self, self._follow)

    def _follow(self, event: events.Event) -> None:
        if self._apply(event) and not self._stale:
            self._stale = True
            self.call_next(self._redraw)

    def _apply(self, event: events.Event) -> bool:
        match event:
            case events.ToolStarted():
                self._running_calls[event.parent_call_id, event.call_id] = self._open(event)
            case events.ToolProgressed(call_id, tail) if call := self._running_calls.get((None, call_id)):
                call.progress = one_line(tail.rstrip().rpartition("\n")[2].rpartition("\r")[2])
            case events.ToolFinished():
                self._finish(event)
                self._count(event)
            case events.ItemsMarked(marks):
                by_item = {mark.item_id: mark for mark in marks}
                for call in self._finished:
                    call.mark = by_item.get(call.item_id, call.mark)
            case events.JobsChanged(jobs):
                self._jobs = [job for job in jobs if job.exit_status is None]
            case events.TurnFinished():
                self._running_calls.clear()
            case events.ConversationOpened(_, history):
                self._running_calls, self._finished, self._totals = {}, [], {}
                for past in history[: -KEPT_CALLS * 3]:
                    if isinstance(past, events.ToolFinished):
                        self._count(past)
                for past in history[-KEPT_CALLS * 3 :]:
                    self._apply(past)
            case _:
                return False
        return True

    def _open(self, event: events.ToolStarted | events.ToolFinished) -> ActivityRow:
        call = ActivityRow(tool_title(event.name), one_line(event.label.subject))
        if parent := self._running_calls.get((None, event.parent_call_id or "")):
            parent.steps = [call, *parent.steps[: SHOWN_STEPS - 1]]
        return call

    def _finish(self, event: events.ToolFinished) -> None:
        call = self._running_calls.pop((event.parent_call_id, event.call_id), None) or self._open(event)
        call.seconds, call.failed, call.progress = event.seconds, event.failed, ""
        call.item_id, call.spill = event.item_id, event.spill
        call.may_hide_failure = may_hide_failure(event.label)
        if event.parent_call_id is None:
            self._finished = [call, *self._finished[: KEPT_CALLS - 1]]

    def _count(self, event: events.ToolFinished) -> None:
        if event.item_id >= 0 and event.parent_call_id is None:  # those that a resume would count too
            total = self._totals.setdefault(event.name, ToolTotal(tool_title(event.name)))
            total.calls += 1
            total.failures += event.failed
            total.seconds += event.seconds

    @on(DescendantFocus)
    @on(DescendantBlur)
    def _redraw(self) -> None:
        """The chat lists every call, so the panel does only when it is asked to."""
        self._stale = False
        lists_all = self.screen.focused is self.menu
        running = [call for (parent, _), call in self._running_calls.items() if parent is None]
        finished = self._finished if lists_all else islice(filter(_has_marker, self._finished), SHOWN_MARKERS)
        rows: list[Row] = [
            *self._jobs,
            *(row for call in running for row in _rows(call)),
            *(() if lists_all else sorted(self._totals.values(), key=lambda total: -total.calls)),
            *(row for call in finished for row in _rows(call)),
        ]
        current = self.menu.current
        self.menu.set_rows(rows, rows.index(current) if lists_all and current in rows else 0)
        calls = sum(total.calls for total in self._totals.values())
        self.heading.set_note(f"{calls:,}" if calls else "")
        if running:
            self._clock.resume()
        else:
            self._clock.pause()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        row, column = chosen.row, chosen.clicked_at
        if isinstance(row, Job):
            if column is None or column >= self.menu.size.width - len(STOP):
                send(self, StopJob(row.job_id))
        elif isinstance(row, ToolTotal):
            self.menu.focus()
        elif row.call.item_id >= 0:
            self.post_message(DialogRequested(ReadItem(row.call.item_id)))
