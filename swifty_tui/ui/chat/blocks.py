"""The blocks of a transcript, other than tool calls and the progress rows."""

from collections.abc import Sequence
from typing import NamedTuple

from swifty_tui.base.text import format_tokens
from swifty_tui.protocol.events import AsideAnswered, Compacted, MessageAdded
from swifty_tui.protocol.values import ChangedFile, ItemMark, Spill
from swifty_tui.ui.chat.calls import marker
from swifty_tui.ui.chat.diff import counts
from swifty_tui.ui.chat.lines import (
    BLANK,
    DOT,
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
    wrap,
    wrap_text,
)
from swifty_tui.ui.chat.markdown import Markdown, StreamedText
from swifty_tui.ui.text import BAR, FAILED, FOLDED, SNIPPED, UNFOLDED, WARNING, counted, one_line

FOLDED_MESSAGE_ROWS = 12
OPENED_CHARS = 40_000  # past this, the viewer takes over
LOST = "Lost: this reply is not in the log, so the model will not see it."

USER_BAR = (Span(f"{BAR} ", "accent"),)
_RAIL = (Span("│ ", "faint"),)


class BlockAction(NamedTuple):
    """Something that can be done with the block under the cursor."""

    key: str
    name: str
    label: str


class Block:
    """One part of the transcript. It is drawn when first seen, and again if it or the width changes."""

    item_id = -1
    mark: ItemMark | None = None
    spill: Spill | None = None
    opened = False
    spaced = True  # has a blank row above
    folds = False
    _cached: tuple[int, Sequence[Line]] | None = None

    def draw(self, width: int) -> Sequence[Line]:
        raise NotImplementedError

    def source(self) -> str:
        """The block's content with no formatting."""
        return ""

    def rows(self, width: int) -> Sequence[Line]:
        if self._cached is None or self._cached[0] != width:
            try:
                rows = self.draw(width)
            except Exception as error:  # a crash here would come back at every resume of the conversation
                rows = _plain_rows(f"{self.source()}\n(shown as plain text: {type(error).__name__})", width)
            self._cached = width, Stack([BLANK], rows) if rows and self.spaced else rows
        return self._cached[1]

    def changed(self) -> None:
        self._cached = None

    def actions(self) -> list[BlockAction]:
        actions = [BlockAction("enter", "toggle", "fold" if self.opened else "open")] if self.folds else []
        if self.item_id < 0:
            return actions
        actions.append(BlockAction("v", "view", "view"))
        if self.mark and self.mark.state == "summarised" and not self.mark.pinned:
            return actions
        if self.mark and self.mark.state in ("snipped", "dropped"):
            return [*actions, BlockAction("r", "restore", "restore")]
        pin = "unpin" if self.mark and self.mark.pinned else "pin"
        return [*actions, BlockAction("p", pin, pin), BlockAction("d", "drop", "drop")]

    def marker(self) -> Spans:
        text = marker(self.spill, self.mark)
        return (Span(text, "accent" if self.mark and self.mark.pinned else "name", "view"),) if text else ()

    def marker_rows(self, width: int) -> list[Line]:
        return [Line(gutter=at_both_ends((), spans, width))] if (spans := self.marker()) else []


def _plain_rows(text: str, width: int) -> list[Line]:
    """Cuts text into rows without measuring it, since measuring may be what failed."""
    rows = []
    for line in text_lines(text):
        step = max(1, width if line.isascii() else width // 2)
        rows += [Line((Span(line[start : start + step]),)) for start in range(0, len(line) or 1, step)]
    return rows


def more_row(text: str, action: str, gutter: Spans) -> Line:
    """Returns a row that stands for text which is not shown, with a link to it."""
    label = "open" if action == "toggle" else action
    link = (DOT, Span(label, "muted underline", action)) if action else ()
    return Line(gutter=(*gutter, Span(f"… {text}", "faint", action), *link))


class WelcomeBlock(Block):
    HINTS = (
        ("/", "commands"),
        ("@", "mention a file"),
        ("!", "run a command yourself"),
        ("/context", "see what the model sees, and steer it"),
    )
    wanted = True

    def draw(self, width: int) -> list[Line]:
        if not self.wanted:
            return []
        rows = [*wrap((Span("Ask for a change, a fix or an explanation.", "soft"),), width, indent(2)), BLANK]
        for key, meaning in self.HINTS:
            rows += wrap((Span(meaning, "muted"),), width, (Span(f"  {key:<10}", "accent"),), indent(12))
        return rows


class MessageBlock(Block):
    """A prompt, or a message that the engine sent to the model."""

    def __init__(self, event: MessageAdded) -> None:
        self.event, self.item_id, self.spill = event, event.item_id, event.spill

    def source(self) -> str:
        return self.event.text[:OPENED_CHARS]

    def draw(self, width: int) -> list[Line]:
        text, limit = self.event.text, FOLDED_MESSAGE_ROWS
        hang: Spans | None
        if self.event.origin == "user":
            role, gutter, hang = "bold", USER_BAR, None
        else:
            role, gutter, hang, limit = "muted italic", (Span("↻ ", "muted"),), indent(2), 2
        chars = OPENED_CHARS if self.opened else (limit + 2) * width
        rows = wrap_text(text[:chars], width, role, gutter, hang)
        self.folds = self.opened or len(rows) > limit + 1 or len(text) > chars
        size = f"{counted(text.count(chr(10)) + 1, 'line')}, {counted(len(text), 'char')} in all"
        if self.folds and not self.opened:
            rows[limit:] = [more_row(size, "toggle", hang or gutter)]
        elif len(text) > chars:
            rows.append(more_row(size, "view", hang or gutter))
        for attachment in self.event.attachments:
            rows.append(Line(clip((Span(f"+ {one_line(attachment)}", "muted"),), width - 2), hang or gutter))
        if len(rows) == 1 and width_of((*gutter, *rows[0].spans, *self.marker())) + 2 <= width:
            return [Line(at_both_ends(rows[0].spans, self.marker(), width - 2), gutter)]
        return rows + self.marker_rows(width)


class ReplyBlock(Block):
    """The model's text, under its folded reasoning."""

    def __init__(self) -> None:
        self.text, self.reasoning = StreamedText(), StreamedText()
        self.interrupted = self.lost = False

    def stream(self, text: str = "", reasoning: str = "") -> None:
        self.text.add(text)
        self.reasoning.add(reasoning)
        self.folds |= bool(reasoning.strip())
        self.changed()

    def finish(self, item_id: int, text: str, reasoning: str) -> None:
        self.text.finish(text)
        self.reasoning.finish(reasoning)
        self.item_id, self.folds = item_id, bool(reasoning.strip())
        self.changed()

    def leave_unlogged(self, lost: bool = False) -> None:
        self.lost = lost
        self.finish(-1, str(self.text), str(self.reasoning))

    def source(self) -> str:
        return str(self.text)

    def draw(self, width: int) -> Sequence[Line]:
        said = Stack(self._draw_reasoning(width) if self.folds else [], self.text.rows(width))
        notes = []
        if self.lost and said:
            notes = wrap_text(LOST, width, "error", (Span(f"{FAILED} ", "error bold"),), indent(2))
        elif self.interrupted and self.text:
            notes = [more_row("cut short", "", ())]
        return Stack(said, notes, self.marker_rows(width))

    def _draw_reasoning(self, width: int) -> Sequence[Line]:
        thinking = not self.reasoning.finished and not self.text
        title = f"{UNFOLDED if self.opened else FOLDED} {'thinking' if thinking else 'thought'}  "
        head = (Span(title, "muted", "toggle"),)
        if self.opened:
            rows = Stack(self.reasoning.rows(width - 2), gutter=_RAIL, fill="muted")
            return Stack([Line(gutter=head)], rows)
        room = max(1, width - len(title))
        excerpt = one_line(self.reasoning.ending(room) if thinking else str(self.reasoning))
        return [Line(clip((Span(excerpt, "faint italic", "toggle"),), room), head)]


class AsideBlock(Block):
    """A /btw question and its answer, neither of which is in the conversation."""

    def __init__(self, question: str = "") -> None:
        self.question, self.answer, self.failed = question, StreamedText(), False

    def finish(self, event: AsideAnswered) -> None:
        self.question, self.failed = event.question, event.failed
        self.answer.finish(event.text)
        self.changed()

    def source(self) -> str:
        return f"{self.question}\n{self.answer}"

    def draw(self, width: int) -> Sequence[Line]:
        rail = (Span("┆ ", "faint"),)
        rows = wrap((Span("btw  ", "accent"), Span(one_line(self.question), "bold")), width, rail)
        if self.failed:
            return rows + wrap_text(f"{FAILED} {self.answer}", width, "error", rail)
        note = "not added to the conversation" if self.answer.finished else "answering… · esc interrupts"
        answer = Stack(self.answer.rows(width - 2), [Line(gutter=(Span(note, "faint"),))], gutter=rail)
        return Stack(rows, answer)


class ChangesBlock(Block):
    """One line for the files that a turn has changed."""

    def __init__(self, files: tuple[ChangedFile, ...]) -> None:
        self._files = files

    def actions(self) -> list[BlockAction]:
        return [BlockAction("enter", "diff", "diff")]

    def draw(self, width: int) -> list[Line]:
        files = self._files
        total = counts(sum(file.added for file in files), sum(file.removed for file in files))
        marks = {"added": " (new)", "deleted": " (deleted)", "modified": ""}
        names = ", ".join(file.path + marks[file.status] for file in files[:width])
        left = (
            Span(f"± {counted(len(files), 'file')} changed", "soft"),
            *total,
            Span(f"  {one_line(names)}", "muted"),
        )
        return [Line(at_both_ends(left, (Span("/diff", "accent", "diff"),), width))]


class NoticeBlock(Block):
    """A notice, a warning or an error."""

    def __init__(self, text: str, level: str = "info", glyph: str = "") -> None:
        self._text = text
        self._role = level if level in ("warning", "error") else "muted"
        self._glyph = glyph or {"warning": WARNING, "error": FAILED}.get(level, "·")

    def source(self) -> str:
        return self._text[:OPENED_CHARS]

    def draw(self, width: int) -> list[Line]:
        gutter = (Span(f"{self._glyph} ", f"{self._role} bold"),)
        return wrap_text(self._text[:OPENED_CHARS], width, self._role, gutter, indent(2))


def _sizes(event: Compacted) -> str:
    return f"{format_tokens(event.tokens_before)} → {format_tokens(event.tokens_after)}"


def compaction_notice(event: Compacted) -> NoticeBlock:
    """Describes a snip, a spill or a refused compaction. A summary gets a `SummaryBlock`."""
    if not event.committed:
        verb = "snipped" if event.method == "snip" else "compacted"
        return NoticeBlock(f"Not {verb}: {event.reason or 'there was nothing to gain.'}")
    what = "snipped old output" if event.method == "snip" else "spilled what no longer fits"
    return NoticeBlock(f"{what} · {_sizes(event)}", glyph=SNIPPED)


class SummaryBlock(Block):
    """The divider at which a summary replaced the earlier messages."""

    folds = True

    def __init__(self, event: Compacted) -> None:
        self.event, self.text = event, event.summary
        self.item_id = -1 if event.item_id is None else event.item_id
        self.edited = self.undone = False
        self.current = True  # only the summary in force can be edited or undone

    def source(self) -> str:
        return self.text

    def actions(self) -> list[BlockAction]:
        actions = [BlockAction("enter", "toggle", "hide" if self.opened else "show")]
        if self.current and self.item_id >= 0:
            actions += [BlockAction("e", "edit", "edit"), BlockAction("u", "uncompact", "undo")]
        return actions

    def draw(self, width: int) -> list[Line]:
        event = self.event
        facts = (
            Span(f"compacted {_sizes(event)}", "muted strike" if self.undone else "soft"),
            Span(counted(event.messages_removed, "message"), "muted"),
            Span("without the model" if event.method == "digest" else "", "warning"),
            Span("undone" if self.undone else "edited" if self.edited else "", "muted"),
        )
        links = join_with_dots(*(Span(action.label, "accent", action.name) for action in self.actions()))
        rows = wrap((*join_with_dots(*facts), DOT, *links), width, (Span("── ", "faint"),), indent(3))
        rest = width - 4 - width_of(rows[-1].spans)
        rows[-1] = rows[-1]._replace(spans=(*rows[-1].spans, Span(" " + "─" * rest, "faint")))
        if self.opened:
            rows += Stack(Markdown(self.text).rows(width - 2), gutter=_RAIL)
        return rows
