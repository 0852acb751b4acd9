"""Goes back to an earlier message: the conversation, the files, or both."""

from bisect import bisect_right
from datetime import datetime
from itertools import accumulate
from typing import ClassVar

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from swifty_tui.protocol.commands import ListRewindPoints, PreviewRewind, Rewind
from swifty_tui.protocol.events import Event, Notice, RewindPointsListed, RewindPreviewed
from swifty_tui.protocol.values import FileRestore, RewindPoint
from swifty_tui.ui.chat.diff import Diff
from swifty_tui.ui.chat.lines import BLANK, Line, Span, Spans, clip, indent, wrap
from swifty_tui.ui.chat.view import BlockView
from swifty_tui.ui.link import send
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.screens.dialog import Dialog
from swifty_tui.ui.text import BAR, WARNING, counted, one_line, plain, visible
from swifty_tui.ui.widgets import Hint, spread

NAMED_FILES = 8

_CONVERSATION_ONLY = Hint("c", "conversation only", "screen.rewind(True, False)")
_BACK = Hint("escape", "back", "screen.close")


class RewindScreen(Dialog[None]):
    AUTO_FOCUS = "Menu"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "choose", "see what would change")]

    def __init__(self) -> None:
        super().__init__("Rewind to just before…", full=True, asks=ListRewindPoints())
        self._list: Menu[RewindPoint] = Menu(_draw_point, empty="No message to go back to.", share=None)

    def compose_body(self) -> ComposeResult:
        yield self._list

    def follow(self, event: Event) -> None:
        if isinstance(event, RewindPointsListed):
            self._list.set_rows(event.points, len(event.points) - 1)

    def on_menu_chosen(self) -> None:
        self.action_choose()

    def action_choose(self) -> None:
        if point := self._list.current:
            self.app.push_screen(RewindPreview(point), self._decided)

    def _decided(self, command: Rewind | None) -> None:
        if command:
            send(self, command)
            self.dismiss()


def _draw_point(point: RewindPoint, width: int) -> Content:
    when = f"{datetime.fromtimestamp(point.at):%b %d %H:%M}  "
    changed = (
        f"{counted(point.files_changed_since, 'file')} changed since" if point.files_changed_since else ""
    )
    left = Content.assemble((when, "$text-muted"), one_line(point.text))
    return spread(left, Content.styled(changed, "$text-muted"), width)


class RewindBlocks:
    """What a rewind would do, as blocks: an outline, then each file's heading and the lines of its diff."""

    def __init__(self, point: RewindPoint, preview: RewindPreviewed) -> None:
        self._point, self._preview = point, preview
        self._diffs = [Diff(file.diff, file.path) for file in preview.files]
        self._starts = list(accumulate((len(diff) + 1 for diff in self._diffs), initial=1))

    def __len__(self) -> int:
        return self._starts[-1]

    def rows(self, index: int, width: int) -> list[Line]:
        if index == 0:
            return self._outline(width)
        file = bisect_right(self._starts, index) - 1
        if line := index - self._starts[file]:
            return self._diffs[file].rows(line - 1, width)
        return [BLANK, *wrap(_file_heading(self._preview.files[file], self._diffs[file]), width)]

    def _outline(self, width: int) -> list[Line]:
        preview = self._preview
        files = f"restores {counted(len(preview.files), 'file')}" if preview.files else "nothing to restore"
        if edited := sum(file.edited_by_user for file in preview.files):
            files += f", {edited} of them edited by you since"
        messages = counted(preview.messages_removed, "message")
        facts = {
            "Conversation": f"goes back {messages}; this one returns to the prompt",
            "Files": f"{files}. What commands changed is not undone.",
        }
        rows = [
            Line(clip((Span(one_line(self._point.text), "bold"),), width - 2), (Span(f"{BAR} ", "accent"),)),
            BLANK,
        ]
        for name, fact in facts.items():
            rows += wrap((Span(fact),), width, (Span(f"{name:<14}", "muted"),), indent(14))
        return rows


def _path(file: FileRestore) -> str:
    return " ".join(visible(file.path).split())


def _file_heading(file: FileRestore, diff: Diff) -> Spans:
    return (
        Span(_path(file), "bold"),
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

    def __init__(self, point: RewindPoint) -> None:
        super().__init__("Rewind", full=True, asks=PreviewRewind(point.item_id))
        self._point = point
        self._preview: RewindPreviewed | None = None
        self._view = BlockView(Diff("", ""))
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
        self._view.show_blocks(RewindBlocks(self._point, event))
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
            self.app.push_screen(OverwriteDialog(edited), answered)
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
        names = [f"  {_path(file)}" for file in self._files[:NAMED_FILES]]
        if rest := len(self._files) - len(names):
            names.append(f"  and {rest:,} more")
        yield Static(Content("\n".join(["", "Changed since Swifty last wrote to them:", *names])))
