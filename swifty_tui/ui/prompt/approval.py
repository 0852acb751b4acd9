"""The question whether a tool call may run."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, Static

from swifty_tui.protocol.commands import AnswerApproval
from swifty_tui.protocol.events import ApprovalRequested
from swifty_tui.ui.chat.diff import DiffView
from swifty_tui.ui.menu import Menu
from swifty_tui.ui.text import counted, one_line, visible
from swifty_tui.ui.widgets import CappedScroll, Hint, hint_line

Choice = Literal["once", "always", "no"]
# A choice keeps its number when another is not offered, so that a key always means the same.
CHOICES: dict[Choice, tuple[str, str]] = {
    "once": ("1", "Yes, once"),
    "always": ("2", "Yes, and always in this project"),
    "no": ("3", "No, and say why"),
}


def _draw_choice(choice: Choice, width: int) -> Content:
    number, label = CHOICES[choice]
    return Content.assemble((f"{number} ", "$primary"), label)


class Approval(VerticalGroup):
    DEFAULT_CSS = """
    Approval {
        padding: 0 1;
        border: round $border-blurred;
        border-title-color: $warning;
        border-title-style: bold;
        &:focus-within { border: round $warning; }
        .muted { color: $text-muted; }
        & > Menu { margin-top: 1; }
        & > Input, & > Input:focus { display: none; height: 1; margin-top: 1; border: none; padding: 0 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    @dataclass
    class Answered(Message):
        answer: AnswerApproval

    def __init__(self, request: ApprovalRequested) -> None:
        super().__init__()
        self.request = request
        choices = [choice for choice in CHOICES if choice != "always" or request.always_rules]
        self._menu: Menu[Choice] = Menu(_draw_choice, choices)
        self._details = CappedScroll(share=0.45)
        self._reason = Input(placeholder="What should it do instead? (optional)")
        self._reason.cursor_blink = False

    def compose(self) -> ComposeResult:
        request = self.request
        with self._details:
            yield Static(Content.styled(visible(request.subject), "bold"))
            if request.diff:
                yield DiffView(request.diff, request.subject)
        if request.reason:
            yield Static(Content(one_line(request.reason)), classes="muted")
        if request.always_rules:
            rules = visible(", ".join(request.always_rules))
            yield Static(Content.assemble("Always means ", (rules, "$foreground")), classes="muted")
        yield from (self._menu, self._reason)

    def on_mount(self) -> None:
        for change in ("virtual_size", "scroll_y"):
            self.watch(self._details, change, self._hint_when_drawn)

    def _hint_when_drawn(self) -> None:
        self.call_after_refresh(self._hint)

    def show_count(self, waiting: int) -> None:
        more = f" · {waiting - 1} more waiting" if waiting > 1 else ""
        self.border_title = Content(f"Allow {one_line(self.request.tool)}?{more}")

    def take_focus(self) -> None:
        self.screen.set_focus(self._reason if self._reason.display else self._menu)

    def _hint(self) -> None:
        if not self.has_focus_within:
            hints = [Hint("tab", "to answer")]
        elif self._reason.display:
            hints = [Hint("enter", "refuses"), Hint("escape", "back")]
        else:
            hints = [Hint("enter", "chooses"), Hint("escape", "interrupts")]
        if hidden := self._details.max_scroll_y - self._details.scroll_offset.y:
            hints.insert(0, Hint("pgdn", counted(hidden, "more line")))
        self.border_subtitle = hint_line(hints)

    def on_descendant_focus(self) -> None:
        self._hint()

    def on_descendant_blur(self) -> None:
        self._hint()

    def action_page(self, direction: int) -> None:
        self._details.page(direction)

    def on_key(self, event: events.Key) -> None:
        by_key: dict[str, Choice] = {"y": "once", "n": "no"}
        by_key |= {CHOICES[choice][0]: choice for choice in self._menu.rows}
        if self._reason.display and event.key == "escape":
            self._ask_why(False)
        elif self._reason.display and event.is_printable:  # typed before the field had the focus
            self._reason.insert_text_at_cursor(event.character or "")
        elif event.key in by_key:
            self._choose(by_key[event.key])
        else:
            return
        event.stop()

    def on_menu_chosen(self, chosen: Menu.Chosen) -> None:
        chosen.stop()
        self._choose(chosen.row)

    def _choose(self, choice: Choice) -> None:
        if self._reason.display:  # enter came before the reason's field had the focus
            self.on_input_submitted()
        elif choice == "no":
            self._ask_why(True)
        else:
            self.post_message(self.Answered(AnswerApproval(self.request.question_id, choice)))

    def _ask_why(self, asking: bool) -> None:
        self._reason.display = asking
        self._reason.select_on_focus = False
        self._menu.display = not asking
        self.take_focus()

    def on_input_submitted(self) -> None:
        answer = AnswerApproval(self.request.question_id, "no", self._reason.value.strip())
        self.post_message(self.Answered(answer))
