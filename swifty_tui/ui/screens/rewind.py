"""Goes back to an earlier message: the conversation, the files, or both."""

from datetime import datetime
from functools import partial
from typing import ClassVar

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from swifty_tui.protocol.commands import Command, ListRewindPoints, PreviewRewind, Rewind, UndoRewind
from swifty_tui.protocol.events import Event, Notice, RewindPointsListed, RewindPreviewed
from swifty_tui.protocol.values import FileRestore, PastRewind, Protection, RewindPoint
from swifty_tui.ui.chat.diff import Diff
from swifty_tui.ui.chat.lines import BLANK, Line, Span, Spans, clip, wrap
from swifty_tui.ui.chat.view import BlockView
from swifty_tui.ui.chat.viewport import Blocks
from swifty_tui.ui.document import GAP, Document, Passage, labelled
from swifty_tui.ui.link import open_over
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.panels.changes import file_name
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import BAR, WARNING, counted, one_line, plain
from swifty_tui.ui.widgets import Hint, spread

NAMED_FILES = 8
COVERED = "That covers commands too, within the project, but in ignored files only in the Linux sandbox."
EDITS_ONLY = "Checkpoints are off, so what commands changed is not undone."

_CONVERSATION_ONLY = Hint("c", "conversation only", "screen.rewind(True, False)")
_BACK = Hint("escape", "back", "screen.close")


class RewindScreen(Dialog[None]):
    """Lists the user's messages, and after them the rewinds that can be undone."""

    AUTO_FOCUS = "Menu"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "choose", "see what would change")]

    def __init__(self, checkpoints: Protection) -> None:
        super().__init__("Rewind to just before…", full=True, asks=ListRewindPoints())
        self._coverage = EDITS_ONLY if checkpoints.state == "off" else COVERED
        self._list: Menu[RewindPoint | PastRewind] = Menu(
            _draw, empty="No message to go back to.", share=None
        )

    def compose_body(self) -> ComposeResult:
        yield self._list

    def follow(self, event: Event) -> None:
        if isinstance(event, RewindPointsListed):
            self._list.set_rows([*event.points, *event.past], len(event.points) - 1)

    def on_menu_chosen(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if isinstance(row := self._list.current, PastRewind):
            open_over(self, UndoDialog(row), self._decided)
        elif row:
            open_over(self, RewindPreview(row, self._coverage), self._decided)

    def _decided(self, command: Command | None) -> None:
        if command:
            self.send(command)
            self.withdraw()


def _set_aside(rewind: PastRewind) -> str:
    return f"{counted(rewind.messages, 'message')}, {counted(rewind.files, 'file')}"


def _draw(row: RewindPoint | PastRewind, width: int) -> Content:
    when = Content.styled(f"{datetime.fromtimestamp(row.at):%b %d %H:%M}  ", "$text-muted")
    if isinstance(row, PastRewind):
        left = Content.assemble(when, ("↶ Undo the rewind: ", "$primary"), one_line(row.text))
        right = _set_aside(row)
    else:
        left = when + Content(one_line(row.text))
        right = f"{counted(row.files_changed_since, 'file')} changed since" if row.files_changed_since else ""
    return spread(left, Content.styled(right, "$text-muted"), width)


class UndoDialog(Dialog[UndoRewind]):
    DEFAULT_CSS = "UndoDialog > #frame { width: 70; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "undo", "undo it")]

    def __init__(self, rewind: PastRewind) -> None:
        super().__init__("Undo this rewind?")
        self._rewind = rewind

    def compose_body(self) -> ComposeResult:
        yield Static(Content.styled(one_line(self._rewind.text, 200), "bold"))
        yield Static(f"\nWhat it took away comes back: {_set_aside(self._rewind)}.")
        if self._rewind.messages:
            yield Static("Any work since is set aside, and /rewind can bring it back.", classes="muted")

    def action_undo(self) -> None:
        self.dismiss(UndoRewind(self._rewind.rewind_id))


def _describe(point: RewindPoint, preview: RewindPreviewed, coverage: str) -> Document:
    """Lays out what a rewind would do: an outline, then each file with its diff."""
    files = f"restores {counted(len(preview.files), 'file')}" if preview.files else "nothing to restore"
    if edited := sum(file.edited_by_user for file in preview.files):
        files += f", {edited} of them edited by you since"
    messages = counted(preview.messages_removed, "message")
    text, bar = (Span(one_line(point.text), "bold"),), (Span(f"{BAR} ", "accent"),)
    parts: list[Blocks] = [
        Passage(lambda width: [Line(clip(text, width - 2), bar), BLANK]),
        labelled("Conversation", f"goes back {messages}; this one returns to the prompt"),
        labelled("Files", files),
        labelled("", coverage, "muted"),
    ]
    for file in preview.files:
        diff = Diff(file.diff, file.path)
        parts += [GAP, Passage(partial(wrap, _file_heading(file, diff))), diff]
    return Document(*parts)


def _file_heading(file: FileRestore, diff: Diff) -> Spans:
    return (
        Span(file_name(file.path), "bold"),
        *diff.counts(),
        Span("  will be deleted" if file.deletes else "", "error"),
        Span(f"  {WARNING} edited by you" if file.edited_by_user else "", "warning"),
    )


class RewindPreview(Dialog[Rewind]):
    AUTO_FOCUS = "BlockView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,b", "rewind(True, True)", show=False),
        Binding("c", "rewind(True, False)", show=False),
        Binding("f", "rewind(False, True)", show=False),
    ]

    def __init__(self, point: RewindPoint, coverage: str) -> None:
        super().__init__("Rewind", full=True, asks=PreviewRewind(point.item_id))
        self._point, self._coverage = point, coverage
        self._preview: RewindPreviewed | None = None
        self._view = BlockView(Document())
        self._message = Static("Working it out…")

    def compose_body(self) -> ComposeResult:
        yield self._message
        yield self._view

    def follow(self, event: Event) -> None:
        if isinstance(event, RewindPreviewed) and event.item_id == self._point.item_id:
            self._show(event)
        elif isinstance(event, Notice) and self._preview is None:  # the engine says why it has none
            self._message.update(Content.styled(plain(event.text), "$warning"))
            self.set_hints(_CONVERSATION_ONLY, _BACK)

    def _show(self, event: RewindPreviewed) -> None:
        self._message.display = False
        self._preview = event
        self._view.show_blocks(_describe(self._point, event, self._coverage))
        hints = [Hint("enter", "rewind both" if event.files else "rewind", "screen.rewind(True, True)")]
        if event.files:
            hints += [_CONVERSATION_ONLY, Hint("f", "files only", "screen.rewind(False, True)")]
        self.set_hints(*hints, _BACK)

    def action_rewind(self, conversation: bool, files: bool) -> None:
        if files and self._preview is None:
            return
        restores = self._preview.files if self._preview and files else ()
        command = Rewind(self._point.item_id, conversation, bool(restores))
        edited = [file for file in restores if file.edited_by_user]

        def answered(overwrite: bool | None) -> None:
            if overwrite is not None:
                self.dismiss(replace(command, overwrite_user_edits=overwrite))

        if edited:
            open_over(self, OverwriteDialog(edited), answered)
        elif command.conversation or command.files:
            self.dismiss(command)


class OverwriteDialog(Dialog[bool]):
    """Asks whether to overwrite the user's edits. Enter does nothing, so a doubled press loses no work."""

    DEFAULT_CSS = "OverwriteDialog > #frame { width: 70; border: round $warning; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "dismiss(False)", "keep these, rewind the rest"),
        Binding("o", "dismiss(True)", "overwrite my edits"),
    ]

    def __init__(self, files: list[FileRestore]) -> None:
        super().__init__("Overwrite your own edits?")
        self._files = files

    def compose_body(self) -> ComposeResult:
        names = [f"  {file_name(file.path)}" for file in self._files[:NAMED_FILES]]
        if rest := len(self._files) - len(names):
            names.append(f"  and {rest:,} more")
        yield Static(Content("\n".join(["", "Changed since Swifty last wrote to them:", *names])))
