"""A tool call in the transcript: one row, until it fails, changes a file or is opened."""

import json
from time import monotonic

from swifty_tui.protocol.events import ToolFinished, ToolStarted
from swifty_tui.ui.chat.blocks import OPENED_CHARS, Block, more_row
from swifty_tui.ui.chat.calls import tool_title
from swifty_tui.ui.chat.diff import Diff
from swifty_tui.ui.chat.lines import (
    Line,
    Span,
    Spans,
    clip,
    indent,
    join_with_dots,
    spread,
    text_lines,
    width_of,
    wrap_text,
)
from swifty_tui.ui.chat.markdown import Markdown
from swifty_tui.ui.text import DONE, FAILED, OFF, RUNNING, counted, format_seconds, one_line

PREVIEW_ROWS = 6
PREVIEW_DIFF_LINES = 16
PREVIEW_STEPS = 4
HIGHLIGHTED_DIFF_LINES = 300

_RAIL = (Span("  │ ", "faint"),)
_TODO_GLYPHS = {"done": DONE, "in_progress": RUNNING}


class ToolBlock(Block):
    folds = True

    def __init__(self, call: ToolStarted | ToolFinished) -> None:
        self.call = call
        self.result: ToolFinished | None = None
        self.tail = ""
        self.steps: list[ToolBlock] = []
        self.parent: ToolBlock | None = None
        self.started: float | None = monotonic()  # None once it is no longer running
        self._diff: Diff | None = None

    def finish(self, result: ToolFinished) -> None:
        self.result, self.item_id, self.spill = result, result.item_id, result.spill
        self.abandon()

    def abandon(self) -> None:
        self.started, self.tail = None, ""
        self.changed()

    def changed(self) -> None:
        super().changed()
        if self.parent:
            self.parent.changed()

    def source(self) -> str:
        body = (self.result.diff or self.result.output) if self.result else self.tail
        return f"{self.call.name}\n{body[:OPENED_CHARS]}"

    def draw(self, width: int) -> list[Line]:
        rows = [Line(self._headline(width))]
        if self.opened:
            rows += self._arguments(width)
        rows += self._steps(width)
        if self.result is None:
            return rows + _preview(self.tail, width, from_end=True)[-PREVIEW_ROWS:]
        if self.result.failed and not self.opened:
            return rows + self._failure(self.result, width)
        if diff := self._parsed_diff():
            return rows + self._changes(diff, width)
        return rows + self._output(self.result, width) if self.opened else rows

    def _parsed_diff(self) -> Diff | None:
        if self._diff is None and self.result and self.result.diff:
            self._diff = Diff(self.result.diff, self.call.label.path, margin=4)
        return self._diff

    def _headline(self, width: int) -> Spans:
        if self.result:
            glyph, role = (FAILED, "error bold") if self.result.failed else (DONE, "success")
        else:
            glyph, role = (OFF, "muted") if self.started is None else (RUNNING, "accent")
        left: Spans = (
            Span(f"{glyph} ", role, "toggle"),
            Span(tool_title(self.call.name), "bold", "toggle"),
            Span(f"  {one_line(self.call.label.subject)}", "soft", "toggle"),
        )
        right = self.marker() or self._outcome()
        if diff := self._parsed_diff():
            counts = (Span(" "), *diff.counts())
            left = clip(left, max(width // 3, width - width_of(counts + right) - 2)) + counts
        return spread(left, right, width)

    def _outcome(self) -> Spans:
        result = self.result
        seconds = result.seconds if result else 0 if self.started is None else monotonic() - self.started
        return join_with_dots(
            Span(f"exit {result.exit_status}" if result and result.exit_status else "", "error"),
            Span(counted(len(self.steps), "step") if self.steps else "", "faint"),
            Span(format_seconds(seconds) if seconds >= 2 else "", "faint"),
        )

    def _arguments(self, width: int) -> list[Line]:
        """Draws the arguments that neither the headline nor the result shows whole."""
        label, rows = self.call.label, []
        if label.kind in ("edit", "todo") and self.result and not self.result.failed:
            return []
        for key, value in self.call.arguments.items():
            text = (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))[:OPENED_CHARS]
            is_subject = text == label.subject or (label.path and text.endswith(label.path))
            if not is_subject or "\n" in text or len(text) > width // 2:
                rows += wrap_text(f"{key}: {text}", width, "muted", indent(2), indent(4))
        return rows

    def _steps(self, width: int) -> list[Line]:
        steps = self.steps if self.opened else [] if self.result else self.steps[-PREVIEW_STEPS:]
        return [Line(step._headline(width - 4), _RAIL) for step in steps]

    def _failure(self, result: ToolFinished, width: int) -> list[Line]:
        # A command's errors come last; a tool's own message starts with the cause.
        from_end = result.exit_status is not None or self.call.label.kind == "execute"
        rows = _preview(result.output, width, from_end)
        if len(rows) <= PREVIEW_ROWS + 1:
            return rows
        rest = more_row(f"{counted(len(text_lines(result.output)), 'line')} in all", "toggle", _RAIL)
        return [rest, *rows[-PREVIEW_ROWS:]] if from_end else [*rows[:PREVIEW_ROWS], rest]

    def _changes(self, diff: Diff, width: int) -> list[Line]:
        preview = PREVIEW_DIFF_LINES if diff.removed else PREVIEW_DIFF_LINES // 2
        count = len(diff) if self.opened or len(diff) <= preview + 1 else preview
        rows = []
        for index in range(count):
            drawn = diff.draw(index, width, highlighted=index < HIGHLIGHTED_DIFF_LINES)
            cut = not self.opened and len(drawn) > 4
            rows += [*drawn[:3], more_row("a long line", "toggle", indent(4))] if cut else drawn
        if count < len(diff):
            rows.append(more_row(counted(len(diff) - count, "more line"), "toggle", indent(4)))
        return rows

    def _output(self, result: ToolFinished, width: int) -> list[Line]:
        text, todos = result.output[:OPENED_CHARS], result.arguments.get("todos")
        if result.label.kind == "todo" and isinstance(todos, list) and not result.failed:
            text = "\n".join(_todo(todo) for todo in todos if isinstance(todo, dict))
        if result.label.kind in ("task", "fetch", "skill") and not result.failed:
            rows = [row._replace(gutter=_RAIL + row.gutter) for row in Markdown(text).rows(width - 4)]
        else:
            rows = wrap_text(text if text.strip() else "(no output)", width, "muted", _RAIL)
        if result.spill or len(result.output) > OPENED_CHARS:
            rows.append(more_row("there is more", "view" if self.item_id >= 0 else "", _RAIL))
        return rows


def _todo(todo: dict[str, object]) -> str:
    return f"{_TODO_GLYPHS.get(str(todo.get('status')), OFF)} {todo.get('text', '')}"


def _preview(text: str, width: int, from_end: bool) -> list[Line]:
    """Wraps only as much of the start or end of a text as a few rows can show."""
    chars = (PREVIEW_ROWS + 2) * width
    text = text.rstrip()[-chars:] if from_end else text.strip()[:chars]
    return wrap_text(text, width, "muted", _RAIL) if text else []
