"""The link between the widgets and the engine: they send commands and listen to events."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic, thread_time
from typing import Any, TypeVar, cast

from textual import events
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.message import Message
from textual.screen import Screen
from textual.signal import Signal
from textual.theme import Theme

from swifty_tui.base.paths import Home
from swifty_tui.protocol import Backend
from swifty_tui.protocol.commands import Command, ReadItem, Steer
from swifty_tui.protocol.events import Event
from swifty_tui.protocol.values import ChangedFile, ServerRow
from swifty_tui.ui.terminal import colourless
from swifty_tui.ui.textual_patches import PatchedApp

Result = TypeVar("Result")

# While events pour in, drawing gets about this share of the interpreter's time, and the engine the rest.
DRAWING_SHARE = 0.15
LONGEST_GAP_SECONDS = 0.2


@dataclass
class DialogRequested(Message):
    """Asks the app for the dialog of an item, a server, a changed file or a change to the context."""

    subject: ReadItem | Steer | ServerRow | ChangedFile


class EventsWaiting(Message):
    pass


class LinkedApp(PatchedApp):
    """An app that can host Swifty's widgets."""

    CSS = "* { scrollbar-size-vertical: 1; }"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, backend: Backend, theme: Theme, home: Home, environment: Mapping[str, str]) -> None:
        super().__init__()
        self.backend, self.home, self.environment = backend, home, environment
        self.engine_events: Signal[Event] = Signal(self, "engine-events")
        self.animation_level = "none"
        self.no_color = bool(environment.get("NO_COLOR"))
        self._inbox: deque[Event] = deque()
        self._inbox_announced = False
        self._delivered_at = self._cpu_at_delivery = 0.0
        self._screen_changed_at = 0.0
        # Assigning to `theme` would parse every stylesheet a second time.
        self.register_theme(theme)
        self.set_reactive(PatchedApp.theme, theme.name)
        self.stylesheet.set_variables(self.get_css_variables())

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [colourless(self.theme_variables["background"]) if self.no_color else self.truecolor_filter]

    def note_screen_change(self) -> None:
        self._screen_changed_at = monotonic()

    async def on_event(self, event: events.Event) -> None:
        """Drops an enter that was pressed for the screen before this one, so that two at once act once."""
        if not (
            isinstance(event, events.Key) and event.key == "enter" and event.time < self._screen_changed_at
        ):
            await super().on_event(event)

    def receive(self, event: Event) -> None:
        """Takes an event on any thread, without waiting. Those that pile up are delivered as one batch."""
        self._inbox.append(event)
        if not self._inbox_announced:
            self._inbox_announced = True
            with suppress(RuntimeError):  # the app's loop has closed
                self.post_message(EventsWaiting())

    def on_events_waiting(self) -> None:
        """Lets events pile up for longer the more it has cost to draw the last ones. Keys never wait."""
        gap = min((thread_time() - self._cpu_at_delivery) / DRAWING_SHARE, LONGEST_GAP_SECONDS)
        if (wait := self._delivered_at + gap - monotonic()) > 0 and not self.is_headless:
            asyncio.get_running_loop().call_later(wait, self.call_later, self._deliver_events)
        else:
            self._deliver_events()

    def _deliver_events(self) -> None:
        self._delivered_at, self._cpu_at_delivery = monotonic(), thread_time()
        self._inbox_announced = False
        for _ in range(len(self._inbox)):
            self.engine_events.publish(self._inbox.popleft())


def app_of(node: DOMNode) -> LinkedApp:
    return cast(LinkedApp, node.app)


def send(node: DOMNode, command: Command) -> None:
    app_of(node).backend.send(command)


def open_over(
    screen: Screen[Any], dialog: Screen[Result], then: Callable[[Result | None], None] | None = None
) -> None:
    """Opens a dialog over a screen, unless a doubled key has already opened one."""
    if screen.is_active:
        app_of(screen).note_screen_change()
        screen.app.push_screen(dialog, then)


def listen(node: DOMNode, handler: Callable[[Event], None]) -> None:
    """Gives the handler every event, in order, until the node is removed. Call it from `on_mount`."""
    app = app_of(node)

    def deliver(event: Event) -> None:
        try:
            handler(event)
        except Exception as error:  # a signal would swallow it, and leave the screen wrong
            app.crash_with(error)

    app.engine_events.subscribe(node, deliver, immediate=True)
