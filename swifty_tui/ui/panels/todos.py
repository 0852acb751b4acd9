"""The model's to-do list."""

from textual.app import ComposeResult
from textual.content import Content

from swifty_tui.protocol.events import Event, TodosChanged
from swifty_tui.protocol.values import Todo
from swifty_tui.ui.link import listen
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.text import DONE, OFF, RUNNING, one_line
from swifty_tui.ui.widgets import Panel

STYLES = {
    "done": (DONE, "$success", "$text-disabled"),
    "in_progress": (RUNNING, "$primary", "bold"),
    "pending": (OFF, "$text-muted", "$text-muted"),
}


def _draw(todo: Todo, width: int) -> Content:
    glyph, glyph_style, style = STYLES[todo.status]
    return Content.assemble((f"{glyph} ", glyph_style), (one_line(todo.text), style))


class TodoPanel(Panel):
    DEFAULT_CSS = "TodoPanel { display: none; }"

    def __init__(self) -> None:
        super().__init__("To do")
        self._menu: Menu[Todo] = Menu(_draw, pointer=False, share=0.16)

    def compose(self) -> ComposeResult:
        yield from (self.heading, self._menu)

    def on_mount(self) -> None:
        listen(self, self._follow)

    def _follow(self, event: Event) -> None:
        if isinstance(event, TodosChanged):
            todos = event.todos
            unfinished = [index for index, todo in enumerate(todos) if todo.status != "done"]
            self._menu.set_rows(todos, unfinished[0] if unfinished else 0)
            self.heading.set_note(f"{len(todos) - len(unfinished)}/{len(todos)} done")
            self.display = bool(todos)
