"""The last rows of the transcript, which say what is going on now."""

from math import ceil
from time import monotonic

from swifty_tui.base.text import format_bytes, format_tokens
from swifty_tui.protocol import events
from swifty_tui.ui.chat.blocks import Block
from swifty_tui.ui.chat.calls import tool_title
from swifty_tui.ui.chat.lines import BLANK, Line, Span, indent, join_with_dots, wrap
from swifty_tui.ui.text import SPINNER, format_seconds, one_line

TICK = 0.25


class ProgressBlock(Block):
    def __init__(self) -> None:
        self._turn_started: float | None = None
        self._summary_started: float | None = None
        self._summary_tokens = 0
        self._activity = ""
        self._questions: set[int] = set()
        self._retry: tuple[events.Retrying, float] | None = None

    @property
    def is_animated(self) -> bool:
        return self._summary_started is not None or (self._turn_started is not None and not self._questions)

    def follow(self, event: events.Event) -> None:
        self._follow_summary(event)
        match event:
            case events.TurnStarted():
                self._turn_started = monotonic()
                self._set_activity("starting")
            case events.TurnFinished():
                self._turn_started = None
            case events.ReplyStarted():
                self._set_activity("waiting for the model")
            case events.ReasoningStreamed():
                self._set_activity("thinking")
            case events.TextStreamed():
                self._set_activity("writing")
            case events.CallStreamed():
                self._set_activity(
                    f"writing a {tool_title(event.name) or 'tool'} call · {format_bytes(event.chars)}"
                )
            case (
                events.ReplyFinished()
                | events.ToolStarted()
                | events.ToolProgressed()
                | events.ToolFinished()
            ):
                self._set_activity("working")
            case (
                events.ApprovalRequested()
                | events.FormRequested()
                | events.ChoiceRequested()
                | events.PlanProposed()
            ):
                self._questions.add(event.question_id)
            case events.QuestionAnswered() | events.QuestionWithdrawn():
                self._questions.discard(event.question_id)
            case events.Retrying():
                self._retry = event, monotonic() + event.seconds

    def _follow_summary(self, event: events.Event) -> None:
        match event:
            case events.CompactionStarted():
                self._summary_started, self._summary_tokens = monotonic(), 0
            case events.CompactionProgressed():
                self._summary_tokens = event.tokens
            case events.CompactionFailed() | events.Compacted(method="summary" | "digest" | "spill"):
                self._summary_started = None

    def _set_activity(self, activity: str) -> None:
        self._activity, self._retry = activity, None

    def rows(self, width: int) -> list[Line]:
        """Draws the rows afresh each time. The last is blank, so that the footer can cover it."""
        now = monotonic()
        rows = []
        if self._summary_started is not None:
            tokens = f"{format_tokens(self._summary_tokens)} tokens · " if self._summary_tokens else ""
            text = f"compacting… {tokens}{format_seconds(now - self._summary_started)}"
            rows += _row(text, "soft", "esc cancels", now - self._summary_started, width)
        if self._turn_started is not None:
            elapsed = now - self._turn_started
            text, role = f"{self._activity} · {format_seconds(elapsed)}", "muted"
            if self._questions:
                text, elapsed = "waiting for your answer", 0
            elif self._retry:
                retry, due = self._retry
                when = f"in {format_seconds(ceil(due - now))}" if due > now else "now"
                text = f"{one_line(retry.reason)} · retry {retry.attempt} of {retry.max_attempts} {when}"
                role = "warning"
            rows += _row(text, role, "esc interrupts", elapsed, width)
        return [BLANK, *rows, BLANK] if rows else [BLANK]


def _row(text: str, role: str, hint: str, elapsed: float, width: int) -> list[Line]:
    spinner = Span(f"{SPINNER[int(elapsed / TICK) % len(SPINNER)]} ", "accent")
    return wrap(join_with_dots(Span(text, role), Span(hint, "faint")), width, (spinner,), indent(2))
