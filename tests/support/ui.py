"""Runs widgets, or the whole app, against a backend that only records."""

import asyncio
import os
from contextlib import asynccontextmanager
from pathlib import Path

from textual.events import Key
from textual.keys import Keys, _character_to_key

from swifty_tui.base.paths import Home
from swifty_tui.config.schema import Config
from swifty_tui.ui.dialogs import open_dialog
from swifty_tui.ui.engine_state import EngineState
from swifty_tui.ui.link import LinkedApp
from swifty_tui.ui.themes import DEFAULT_THEME, load_theme

KEY_NAMES = {key.value for key in Keys} | {"shift+enter", "alt+enter"}


class RecordingBackend:
    """`respond` maps a command to the events that answer it, if any."""

    def __init__(self, *opening, respond=None):
        self.opening = opening
        self.respond = respond or (lambda command: ())
        self.commands = []
        self.emit = None
        self.closed = False

    def start(self, emit):
        self.emit = emit
        for event in self.opening:
            emit(event)

    def send(self, command):
        self.commands.append(command)
        for event in self.respond(command) or ():
            self.emit(event)

    def close(self):
        self.closed = True

    def sent(self, kind):
        return [command for command in self.commands if isinstance(command, kind)]


class Host(LinkedApp):
    """An app that holds only the given widgets."""

    def __init__(self, *widgets, backend=None, theme=DEFAULT_THEME):
        home = Home(Path.home())
        super().__init__(backend or RecordingBackend(), load_theme(theme, home), home, os.environ)
        self.widgets = widgets

    def compose(self):
        yield from self.widgets

    def on_dialog_requested(self, request):
        open_dialog(self.screen_stack[0], request, EngineState())

    def on_ready(self):
        self.backend.start(self.receive)


class Driver:
    """A running app, as a test sees it."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.backend = pilot.app.backend

    async def emit(self, *events):
        for event in events:
            self.backend.emit(event)
        await self.pilot.pause()

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()

    async def type(self, *parts):
        self.burst(*parts)
        await self.pilot.pause()
        await self.pilot.pause()

    def burst(self, *parts):
        """All at once, as over a slow link. A part is a key's name, or else text."""
        for part in parts:
            if part in KEY_NAMES:
                self.app.post_message(Key(part, None))
            else:
                for letter in part:
                    self.app.post_message(Key(_character_to_key(letter), letter))

    @property
    def draft(self):
        return self.app.main.prompt.editor.draft

    async def read(self, text):
        """Sees a question, and takes as long over it as a person would."""
        await self.see(text)
        await self.until(lambda: not self.app.guard.is_up)

    async def until(self, condition, seconds=60):
        try:
            async with asyncio.timeout(seconds):
                while not condition():
                    await self.pilot.pause(0.01)
        except TimeoutError:
            raise AssertionError(f"Still waiting, with this on the screen:\n{self.text()}") from None

    async def see(self, text):
        await self.until(lambda: text in self.text())

    async def click_on(self, text):
        await self.see(text)
        y, line = next((y, line) for y, line in enumerate(self.text().splitlines()) if text in line)
        await self.pilot.click(offset=(line.index(text), y))
        await self.pilot.pause()

    def line_with(self, text):
        return next(line for line in self.text().splitlines() if text in line)

    def text(self):
        """What the top screen shows."""
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())


@asynccontextmanager
async def drive(app, size=(120, 36)):
    async with app.run_test(size=size) as pilot:
        driver = Driver(pilot)
        await driver.until(lambda: app.backend.emit)
        await pilot.pause()
        yield driver


def whole_app(*opening, respond=None, project=Path("/shop"), read_config=None, **settings):
    from swifty_tui.ui.app import SwiftyApp

    return SwiftyApp(
        RecordingBackend(*opening, respond=respond),
        Config(**settings),
        project,
        Home(Path.home()),
        os.environ,
        read_config=read_config,
    )
