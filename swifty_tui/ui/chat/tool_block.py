"""The blocks for what has run: tool calls, the user's own commands, and background jobs."""

import json
import re
from time import monotonic

from rich.cells import cell_len

from swifty_tui.protocol.events import JobEnded, MessageAdded, ToolFinished, ToolStarted
from swifty_tui.ui.chat.blocks import FOLDED_MESSAGE_ROWS, OPENED_CHARS, USER_BAR, Block, more_row
from swifty_tui.ui.chat.calls import may_hide_failure, printed, tool_title
from swifty_tui.ui.chat.diff import Diff
from swifty_tui.ui.chat.lines import (
    Line,
    Span,
    Spans,
    Stack,
    at_both_ends,
    clip,
    indent,
    join_with_dots,
    text_lines,
    width_of,
    wrap_text,
)
from swifty_tui.ui.chat.markdown import Markdown
from swifty_tui.ui.text import DONE, FAILED, OFF, RAN, RUNNING, counted, format_seconds, one_line

PREVIEW_ROWS = 6
LAST_LINES = 3  # of a command that succeeded
PREVIEW_FILES = 5
PREVIEW_DIFF_LINES = 16
PREVIEW_STEPS = 4
HIGHLIGHTED_DIFF_LINES = 300

_RAIL = (Span("  │ ", "faint"),)
_NUMBERED_LINE = re.compile(r"(?m)^(?:([0-9]{1,9})\t)?(.*)")
_TODO_GLYPHS = {"done": DONE, "in_progress": RUNNING}


class ToolBlock(Block):
    """A tool call: one row, with a command's last lines, a failure or a diff below it."""

    folds = True

    def __init__(self, call: ToolStarted | ToolFinished) -> None:
        self.call = call
        self.result: ToolFinished | None = None
        self.tail = ""
        self.confined: bool | None = None
        self.steps: list[ToolBlock] = []
        self.parent: ToolBlock | None = None
        self.started: float | None = monotonic()  # None once it is no longer running
        self._diff: Diff | None = None

    def finish(self, result: ToolFinished) -> None:
        self.call = self.result = result
        self.item_id, self.spill = result.item_id, result.spill
        self.confined = result.confined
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
        diff, kind = self._parsed_diff(), self.call.label.kind
        if kind == "plan":
            rows += self._plan(width)
        if self.opened and (self.result.failed or self._is_command or not diff):
            rows += self._output(self.result, width)
        elif self.result.failed or kind in ("question", "plan"):
            rows += self._excerpt(self.result, width)
        elif self._is_command:
            rows += _last_lines(printed(self.result.output), width)
        return rows + self._changes(diff, width) if diff else rows

    @property
    def _is_command(self) -> bool:
        return self.call.label.kind == "execute"

    def _parsed_diff(self) -> Diff | None:
        if self._diff is None and self.result and self.result.diff:
            self._diff = Diff(self.result.diff, self.call.label.path, margin=4)
        return self._diff

    def _headline(self, width: int) -> Spans:
        if self.result and self.result.failed:
            glyph, role = FAILED, "error bold"
        elif self.result:
            glyph, role = (RAN, "muted") if may_hide_failure(self.call.label) else (DONE, "success")
        else:
            glyph, role = (OFF, "muted") if self.started is None else (RUNNING, "accent")
        left: Spans = (
            Span(f"{glyph} ", role, "toggle"),
            Span(tool_title(self.call.name), "bold", "toggle"),
            Span(f"  {one_line(self.call.label.subject)}", "soft", "toggle"),
        )
        right = join_with_dots(*self._outcome(), *self.marker())
        if diff := self._parsed_diff():
            counts = (Span(" "), *diff.counts())
            left = clip(left, max(width // 3, width - width_of(counts + right) - 2)) + counts
        return at_both_ends(left, right, width)

    def _outcome(self) -> Spans:
        result = self.result
        seconds = result.seconds if result else 0 if self.started is None else monotonic() - self.started
        is_shortened = result and self._is_command and not (result.failed or result.spill or self.opened)
        lines = _count_lines(printed(result.output)) if result and is_shortened else 0
        return (
            _exit_status(result.exit_status if result else None),
            Span({True: "sandboxed", False: "not sandboxed", None: ""}[self.confined], "faint"),
            Span(counted(lines, "line") if lines > LAST_LINES else "", "faint"),
            Span(counted(len(self.steps), "step") if self.steps else "", "faint"),
            Span(format_seconds(seconds) if seconds >= 2 and not self.marker() else "", "faint"),
        )

    def _arguments(self, width: int) -> list[Line]:
        """Draws the arguments that neither the headline nor the result shows whole."""
        label, rows = self.call.label, []
        if label.kind in ("edit", "todo", "plan") and self.result and not self.result.failed:
            return []
        for key, value in self.call.arguments.items():
            text = _shown_argument(value)[:OPENED_CHARS]
            is_subject = text == label.subject or (label.path and text.endswith(label.path))
            if not is_subject or "\n" in text or len(text) > width // 2:
                rows += wrap_text(f"{key}: {text}", width, "muted", indent(2), indent(4))
        return rows

    def _steps(self, width: int) -> list[Line]:
        steps = self.steps if self.opened else [] if self.result else self.steps[-PREVIEW_STEPS:]
        return [Line(step._headline(width - 4), _RAIL) for step in steps]

    def _excerpt(self, result: ToolFinished, width: int) -> list[Line]:
        """Draws the end of a failed command's output, or the start of another tool's."""
        from_end = self._is_command or result.exit_status is not None
        text = printed(result.output) if from_end else result.output
        rows = _preview(text, width, from_end)
        if len(rows) <= PREVIEW_ROWS + 1:
            return rows
        rest = more_row("more" if result.spill else _lines_in_all(text), "toggle", _RAIL)
        return [rest, *rows[-PREVIEW_ROWS:]] if from_end else [*rows[:PREVIEW_ROWS], rest]

    def _plan(self, width: int) -> list[Line]:
        rows = _markdown(_shown_argument(self.call.arguments.get("plan", "")), width)
        if self.opened or len(rows) <= PREVIEW_DIFF_LINES + 1:
            return rows
        return [*rows[:PREVIEW_DIFF_LINES], more_row("the rest of the plan", "toggle", _RAIL)]

    def _changes(self, diff: Diff, width: int) -> list[Line]:
        if len(diff.files) > 1 and len(diff) > PREVIEW_DIFF_LINES and not self.opened:
            rows = [Line(clip(file.heading(), width - 4), indent(4)) for file in diff.files[:PREVIEW_FILES]]
            return [*rows, more_row(f"changes to {counted(len(diff.files), 'file')}", "toggle", indent(4))]
        preview = PREVIEW_DIFF_LINES if diff.removed else PREVIEW_DIFF_LINES // 2
        count = len(diff) if self.opened or len(diff) <= preview + 1 else preview
        rows = []
        for index in range(count):
            drawn = diff.draw(
                index, width, index < HIGHLIGHTED_DIFF_LINES, None if self.opened else 5 * width
            )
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
            rows = _markdown(text, width)
        elif result.label.kind == "read" and not result.failed:
            rows = _file_lines(text, width)
        else:
            rows = wrap_text(text if text.strip() else "(no output)", width, "muted", _RAIL)
        if result.spill or len(result.output) > OPENED_CHARS:
            rows.append(more_row("there is more", "view" if self.item_id >= 0 else "", _RAIL))
        return rows


class ShellBlock(Block):
    """A command that the user ran with `!`, and its output."""

    def __init__(self, event: MessageAdded) -> None:
        self._event, self.item_id, self.spill = event, event.item_id, event.spill

    def source(self) -> str:
        return self._event.text[:OPENED_CHARS]

    def draw(self, width: int) -> list[Line]:
        event, rail = self._event, (Span("│ ", "faint"),)
        chars = OPENED_CHARS if self.opened else (FOLDED_MESSAGE_ROWS + 2) * width
        first, _, rest = printed(event.text).partition("\n")
        rows = wrap_text(rest[-chars:], width, "soft", rail) if rest else []
        is_cut = len(rest) > chars or (not self.opened and len(rows) > FOLDED_MESSAGE_ROWS + 1)
        self.folds = self.opened or is_cut
        if is_cut:
            action = "toggle" if not self.opened else "view" if self.item_id >= 0 else ""
            end = rows if self.opened else rows[-FOLDED_MESSAGE_ROWS:]
            rows = [more_row(_lines_in_all(rest), action, rail), *end]
        rows[:0] = wrap_text(first[:chars], width, "bold", USER_BAR)
        hidden = Span("hidden from the model" if self.item_id < 0 else "", "faint")
        if notes := join_with_dots(_exit_status(event.exit_status), hidden, *self.marker()):
            rows.append(Line(gutter=(*rail, *notes)))
        return rows


class JobBlock(Block):
    """The end of a background job, with its last lines."""

    def __init__(self, event: JobEnded) -> None:
        self._job, self._tail = event.job, event.tail

    def source(self) -> str:
        return f"{self._job.command}\n{self._tail}"

    def draw(self, width: int) -> list[Line]:
        job = self._job
        left = (
            Span(f"{FAILED} ", "error bold") if job.exit_status else Span(f"{DONE} ", "success"),
            Span(f"Job {job.job_id} {'failed' if job.exit_status else 'ended'}", "bold"),
            Span(f"  {one_line(job.command)}", "soft"),
        )
        tail = _last_lines(self._tail, width, PREVIEW_ROWS if job.exit_status else LAST_LINES)
        return [Line(at_both_ends(left, (_exit_status(job.exit_status),), width)), *tail]


def _exit_status(status: int | None) -> Span:
    return Span(f"exit {status}" if status else "", "error")


def _count_lines(text: str) -> int:
    return text.strip().count("\n") + 1


def _lines_in_all(text: str) -> str:
    return f"{counted(_count_lines(text), 'line')} in all"


def _markdown(text: str, width: int) -> list[Line]:
    return list(Stack(Markdown(text).rows(width - 4), gutter=_RAIL))


def _file_lines(text: str, width: int) -> list[Line]:
    """Draws a page of a file. The numbers that some lines have go in a margin, so the code stays aligned."""
    lines = _NUMBERED_LINE.findall(text)
    digits = max(len(number) for number, _ in lines)

    def margin(number: str) -> Spans:
        return (*_RAIL, Span(f"{number:>{digits}} " if digits else "", "faint"))

    return [
        row for number, line in lines for row in wrap_text(line, width, "muted", margin(number), margin(""))
    ]


def _shown_argument(value: object) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply to show)"


def _todo(todo: dict[str, object]) -> str:
    return f"{_TODO_GLYPHS.get(str(todo.get('status')), OFF)} {todo.get('text', '')}"


def _last_lines(text: str, width: int, count: int = LAST_LINES) -> list[Line]:
    """Draws the last lines that are not blank, each cut to one row."""
    lines = [line for line in text_lines(text[-OPENED_CHARS:]) if cell_len(line.strip())]
    return [Line(clip((Span(line, "muted"),), width - 4), _RAIL) for line in lines[-count:]]


def _preview(text: str, width: int, from_end: bool) -> list[Line]:
    """Wraps as much of the start or end of a text as a few rows can show, and leaves out blank rows."""
    chars = (PREVIEW_ROWS + 2) * width
    text = text.rstrip()[-chars:] if from_end else text.strip()[:chars]
    return [row for row in wrap_text(text, width, "muted", _RAIL) if row.text.strip()]
