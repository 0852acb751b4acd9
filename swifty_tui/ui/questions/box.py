"""The frame that approvals, choices and plans share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, Static

from swifty_tui.protocol.commands import Answer
from swifty_tui.protocol.values import Status
from swifty_tui.ui.bars import mode_line
from swifty_tui.ui.chat.viewport import Blocks
from swifty_tui.ui.document import FittedView
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.text import counted
from swifty_tui.ui.widgets import WORD_KEYS, Hint, hint_line

# The rows of the screen that are neither the question's text nor its options: bars, borders, some chat.
RESERVED_ROWS = 9
LABEL_CELLS = 28


class Option(NamedTuple):
    name: str
    keys: str  # each character chooses it, and the first is shown
    label: str
    remark: str = ""


def _draw(option: Option, width: int) -> Content:
    label = f"{option.label:<{LABEL_CELLS}}  " if option.remark else option.label
    return Content.assemble((f"{option.keys[:1]:1} ", "$primary"), label, (option.remark, "$text-muted"))


class QuestionBox(VerticalGroup):
    """A text that scrolls, notes that stay in view, and options. An option may open a field to type in."""

    DEFAULT_CSS = """
    QuestionBox {
        border: round $border-blurred;
        border-title-color: $primary;
        border-title-style: bold;
        border-subtitle-align: left;
        &:focus-within { border: round $primary; }
        & > Static { padding: 0 1; max-height: 2; color: $text-muted; }
        & > Menu { margin: 1 1 0 1; }
        & > Input, & > Input:focus { height: 1; margin: 1 1 0 1; border: none; padding: 0 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        *WORD_KEYS,
    ]
    TEXT_SHARE = 0.5  # of the terminal's height
    PLACEHOLDER = ""
    ESCAPE = Hint("escape", "interrupts")

    @dataclass
    class Answered(Message):
        answer: Answer

    def __init__(
        self, question_id: int, title: str, text: Blocks, options: Sequence[Option], *notes: Content
    ) -> None:
        super().__init__()
        self.set_reactive(VerticalGroup.auto_links, False)
        self.question_id = question_id
        self.title = title
        self.text = FittedView(text, self._text_rows)
        self.text.can_focus = False
        self.menu: Menu[Option] = Menu(_draw, options, share=0.4)
        self._notes = notes
        self._field = Input(placeholder=self.PLACEHOLDER, select_on_focus=False)
        self._field.cursor_blink = self._field.display = False
        self._waiting = 1
        self._mode = Content()

    def chosen(self, option: Option) -> None:
        raise NotImplementedError

    def typed(self, text: str) -> None:
        raise NotImplementedError

    def takes_escape(self) -> bool:
        """Acts on esc. Unless it returns True, the key goes on to interrupt the turn."""
        return False

    def choose_by_key(self, key: str) -> bool:
        """Chooses the option that has this key, and says whether there is one."""
        option = {each: row for row in self.menu.rows for each in row.keys}.get(key)
        if option:
            self.chosen(option)
        return option is not None

    def describe_mode(self, status: Status) -> Content:
        return mode_line(status.mode, status)

    def answer(self, answer: Answer) -> None:
        self.post_message(self.Answered(answer))

    def compose(self) -> ComposeResult:
        yield self.text
        yield from map(Static, self._notes)
        yield from (self.menu, self._field)

    def _text_rows(self, height: int) -> int:
        room = height - RESERVED_ROWS - len(self._notes) - len(self.menu.rows)
        return max(min(room, int(height * self.TEXT_SHARE)), 3)

    def show_state(self, waiting: int, status: Status | None) -> None:
        """Shows how many questions wait, and the mode, which the hidden prompt would have shown."""
        self._waiting = waiting
        self._mode = self.describe_mode(status) if status else Content()
        self.draw_border()

    @on(events.DescendantFocus)
    @on(events.DescendantBlur)
    @on(FittedView.Redrawn)
    def draw_border(self) -> None:
        if not self.has_focus_within:
            hints = [Hint("tab", "to answer")]
        elif self._field.display:
            hints = [Hint("enter", "sends"), Hint("escape", "back")]
        else:
            hints = [Hint("enter", "chooses"), self.ESCAPE]
        if below := self.text.lines_below:
            hints = [Hint("pgdn", counted(below, "more line")), hints[-1]]
        more = f" · {self._waiting - 1} more waiting" if self._waiting > 1 else ""
        self.border_title = Content(self.title + more)
        self.border_subtitle = Content("   ").join(filter(None, [self._mode, hint_line(hints)]))

    def take_focus(self) -> None:
        self.screen.set_focus(self._field if self._field.display else self.menu)

    def show_field(self, shown: bool = True) -> None:
        self._field.display, self.menu.display = shown, not shown
        if self.is_mounted:
            self.take_focus()

    def action_page(self, direction: int) -> None:
        self.text.page(direction)

    def on_key(self, event: events.Key) -> None:
        if self._field.display and event.key == "escape":
            self.show_field(False)
        elif self._field.display and event.is_printable:  # typed before the field had the focus
            self._field.insert_text_at_cursor(event.character or "")
        elif not (event.key == "escape" and self.takes_escape()):
            return
        event.stop()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        chosen.stop()
        if not self._field.display:
            self.chosen(chosen.row)
        elif self._field.value:  # enter came before the field had the focus
            self.on_input_submitted()

    def on_input_submitted(self) -> None:
        self.typed(self._field.value.strip())
