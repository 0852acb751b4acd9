"""The layout of the main screen, and where its focus goes."""

from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.geometry import clamp
from textual.screen import Screen
from textual.widget import Widget

from swifty_tui.ui.actions import ACTIONS, Action, Keymap
from swifty_tui.ui.bars import Footer, Header
from swifty_tui.ui.chat.transcript import Transcript
from swifty_tui.ui.link import app_of
from swifty_tui.ui.panels.activity import ActivityPanel
from swifty_tui.ui.panels.changes import ChangesPanel
from swifty_tui.ui.panels.gauge import GaugeLine, GaugePanel
from swifty_tui.ui.panels.servers import ServerPanel
from swifty_tui.ui.panels.todos import TodoPanel
from swifty_tui.ui.prompt.box import InputHandler, PromptBox
from swifty_tui.ui.prompt.history import PromptHistory
from swifty_tui.ui.questions.area import PromptArea
from swifty_tui.ui.typing_guard import TypingGuard
from swifty_tui.ui.widgets import Hint

NARROW_BELOW = 100
ROOMY_FROM = 30  # the height from which a blank row parts the panels
CHAT_WIDTH = 100  # fits a diff of 88-column code with its line numbers; the panels grow only beyond it
PANEL_WIDTHS = (26, 44)  # the least leaves room for 88-column code at 120 columns
OVERLAY_WIDTH = 34  # in a narrow terminal, where the panels are open only for a look


def _footer_hint(action: Action, keymap: Keymap) -> Hint:
    keys = keymap.keys_of(action.name)
    return Hint(keys[0] if keys else f"/{action.name}", action.footer, f"screen.run('{action.name}')")


class MainScreen(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = """
    MainScreen {
        layout: horizontal;
        overflow: hidden hidden;
        Transcript { height: 1fr; }
        #panels { padding: 0 1; background: $foreground 3%; }
        #panels.-roomy > Panel { margin-bottom: 1; }
        #panels.-roomy > ServerPanel { margin-bottom: 0; }
    }
    """
    AUTO_FOCUS = "Editor"

    def __init__(self, handler: InputHandler, keymap: Keymap, project: Path, guard: TypingGuard) -> None:
        super().__init__()
        home = app_of(self).home
        self._handler = handler
        self.transcript = Transcript()
        self.prompt = PromptBox(handler, PromptHistory(home.project_state(project)))
        self.prompt_area = PromptArea(self.prompt, guard)
        self.activity = ActivityPanel()
        self.servers = ServerPanel(lambda text: self.transcript.add_notice(text, "warning"))
        self.footer = Footer()
        self.show_keys(keymap)
        self._header = Header(project, home)
        self._gauge_line = GaugeLine()
        self._panels = Vertical(id="panels")
        self._panels_wanted: bool | None = None  # None leaves it to the terminal's width

    def compose(self) -> ComposeResult:
        self._arrange_panels()
        yield Vertical(self._header, self.transcript, self._gauge_line, self.prompt_area)
        yield self._panels
        yield self.footer

    def show_keys(self, keymap: Keymap) -> None:
        self.footer.show_hints([_footer_hint(action, keymap) for action in ACTIONS if action.footer])

    async def mount_panels(self) -> None:
        """Adds the side panels. It is called after the first paint, as they are empty until then."""
        await self._panels.mount(GaugePanel(), ChangesPanel(), TodoPanel(), self.activity, self.servers)

    def on_resize(self) -> None:
        self._arrange_panels()

    def _arrange_panels(self, visiting: bool = False) -> None:
        width, height = self.app.size
        wanted = width >= NARROW_BELOW if self._panels_wanted is None else self._panels_wanted
        shown = wanted or visiting or self._is_in_panels()
        self._panels.display, self._gauge_line.display = shown, not shown
        self._panels.styles.width = (
            clamp(width - CHAT_WIDTH, *PANEL_WIDTHS) if width >= NARROW_BELOW else OVERLAY_WIDTH
        )
        self._panels.set_class(height >= ROOMY_FROM, "-roomy")
        self._header.shows_changes = not shown

    def _is_in_panels(self) -> bool:
        return self.focused is not None and self._panels in self.focused.ancestors

    def toggle_panels(self) -> None:
        self._panels_wanted = not self._panels.display
        self.leave_panel()
        self._arrange_panels()

    def visit_panel(self, panel: Widget) -> None:
        """Moves the focus to a panel, or back if it is there. Folded panels stay open meanwhile."""
        if self.focused is panel:
            self.leave_panel()
        elif panel.is_mounted:
            self._arrange_panels(visiting=True)
            self.set_focus(panel)

    def leave_panel(self) -> bool:
        """Returns to the prompt, and says whether the focus was elsewhere."""
        elsewhere = self.focused is not None and self.prompt_area not in self.focused.ancestors
        if elsewhere:
            self.prompt_area.take_focus()
        return elsewhere

    def on_descendant_focus(self) -> None:
        self._arrange_panels()

    def on_screen_resume(self) -> None:
        if self.prompt_area.question:
            self.prompt_area.take_focus()

    def action_run(self, name: str) -> None:
        self._handler.run(name)

    def on_key(self, event: events.Key) -> None:
        """Takes the keys that the focused widget has no use for. Letters always end up in the prompt."""
        if event.key in self.active_bindings:
            return
        event.stop()
        if event.key == "tab":
            self.focus_previous()
        elif not self._handler.run_key(event.key) and event.is_printable:
            self._redirect_to_prompt(events.Key(event.key, event.character))

    def on_paste(self, event: events.Paste) -> None:
        self._redirect_to_prompt(events.Paste(event.text))

    def take_typing(self, event: events.Key | events.Paste) -> bool:
        """Gives a letter to the question that has the keyboard, or starts a draft with it. Says if it did.

        Either may move the focus, and the keys that arrived with this one must follow it.
        """
        question = self.prompt_area.question
        if not (self.is_active and question and self.focused is question.menu):
            return False
        if isinstance(event, events.Key) and (not event.is_printable or event.key == "space"):
            return False
        if not (isinstance(event, events.Key) and question.choose_by_key(event.key)):
            self._redirect_to_prompt(event)
        return True

    def _redirect_to_prompt(self, event: events.Key | events.Paste) -> None:
        self.prompt.frame.display = True
        self.set_focus(self.prompt.editor)
        self.prompt.editor.post_message(event)
