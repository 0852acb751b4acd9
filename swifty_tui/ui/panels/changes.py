"""The files that the conversation has changed."""

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.content import Content

from swifty_tui.protocol.events import ConversationOpened, Event, FilesChanged
from swifty_tui.protocol.values import ChangedFile
from swifty_tui.ui.link import DialogRequested, listen
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.text import counted, visible
from swifty_tui.ui.widgets import Panel, spread

LETTERS = {"added": ("A", "$success"), "modified": ("M", "$text-muted"), "deleted": ("D", "$error")}


def file_name(path: str) -> str:
    return " ".join(visible(path).split())


def line_counts(files: Sequence[ChangedFile]) -> Content:
    counts = (
        ("+", sum(file.added for file in files), "$success"),
        ("−", sum(file.removed for file in files), "$error"),
    )
    return Content(" ").join(Content.styled(f"{sign}{n:,}", style) for sign, n, style in counts if n)


def totals(files: Sequence[ChangedFile]) -> Content:
    return Content.assemble((f"{counted(len(files), 'file')} ", "$text-muted"), line_counts(files))


def draw_file(file: ChangedFile, width: int) -> Content:
    """Draws a file's row. A path that does not fit loses its start, since the name says most."""
    counts, path = line_counts([file]), file_name(file.path)
    room = max(width - counts.cell_length - 3, 2)
    folder, slash, name = path.rpartition("/")
    if len(path) > room:
        folder, slash = ("…", "/") if folder and len(name) + 2 <= room else ("", "")
    left = Content.assemble(LETTERS[file.status], (f" {folder}{slash}", "$text-muted"), name)
    return spread(left, counts, width)


def follow_changes(show: Callable[[Sequence[ChangedFile]], None]) -> Callable[[Event], None]:
    """Returns a listener that shows the changed files. They start afresh with another conversation."""
    open_id = ""

    def follow(event: Event) -> None:
        nonlocal open_id
        if isinstance(event, FilesChanged):
            show(event.files)
        elif isinstance(event, ConversationOpened) and event.conversation_id != open_id:
            open_id = event.conversation_id
            show(())

    return follow


class FileMenu(Menu[ChangedFile]):
    FOCUS_ON_CLICK = False  # when its diff is closed, the keyboard is still with the prompt


class ChangesPanel(Panel):
    DEFAULT_CSS = "ChangesPanel { display: none; height: 2fr; min-height: 2; }"

    def __init__(self) -> None:
        super().__init__("Changed files")
        self.menu = FileMenu(draw_file, pointer=False, share=None)

    def compose(self) -> ComposeResult:
        yield from (self.heading, self.menu)

    def on_mount(self) -> None:
        listen(self, follow_changes(self._show))

    def _show(self, files: Sequence[ChangedFile]) -> None:
        self.menu.set_rows(files)
        self.heading.set_note(str(len(files)))
        self.styles.max_height = len(files) + 1
        self.display = bool(files)

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        self.post_message(DialogRequested(chosen.row))
