"""Textual's driver for Linux and macOS, with Swifty's own input loop and job control."""

import asyncio
import codecs
import os
import select
import signal
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.events import Event
from textual.message import Message

from swifty_tui.ui.terminal_input import InputParser, join_bursts

POLL_SECONDS = 0.05
# Kitty's flags 1 and 4 report a shortcut with its Latin key, and leave typed text as it is. The reset
# after xterm's modifyOtherKeys is for terminals that take it for a style.
KEY_MODES = "\x1b[=5;1u\x1b[>4;2m\x1b[0m"
KEY_MODES_OFF = "\x1b[>4m\x1b[0m"
# What a shell may switch while the app is stopped: the screen, the cursor, wrapping, pastes and the mouse.
SCREEN_MODES = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h\x1b[?1000h\x1b[?1003h\x1b[?1006h"


class TerminalDriver(LinuxDriver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self.app, self.loop = app, asyncio.get_running_loop()
        self._raw_mode: list[Any] | None = None  # the terminal's settings while the app has it

    def start_application_mode(self) -> None:
        termios.tcdrain(self.fileno)  # in the background, this stops the process until `fg`
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self.write(KEY_MODES)
        self._raw_mode = termios.tcgetattr(self.fileno)
        signal.signal(signal.SIGTSTP, lambda *_: self._call_soon(self._suspend))
        signal.signal(signal.SIGCONT, lambda *_: self._call_soon(self._take_terminal_back))

    def stop_application_mode(self) -> None:
        self._raw_mode = None
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        signal.signal(signal.SIGCONT, signal.SIG_DFL)
        self.write(KEY_MODES_OFF)
        super().stop_application_mode()

    def _call_soon(self, handler: Callable[[], None]) -> None:
        """Leaves a signal's work to the app's loop, since a signal can arrive in the middle of a frame."""
        self.loop.call_soon_threadsafe(self.app.call_later, handler)

    def _suspend(self) -> None:
        """Stops the whole job, as ctrl+z does. With no shell to return to, the kernel ignores that."""
        if self._raw_mode:
            with self.app.suspend():
                os.killpg(0, signal.SIGTSTP)

    def _take_terminal_back(self) -> None:
        """Restores the terminal's modes after a SIGSTOP, which gives no chance to hand it over."""
        if self._raw_mode:
            with suppress(termios.error):  # a terminal that closes also sends SIGCONT
                termios.tcsetattr(self.fileno, termios.TCSANOW, self._raw_mode)
            self.write(SCREEN_MODES + KEY_MODES)
            signal.raise_signal(signal.SIGWINCH)
            self.app.refresh()

    def send_message(self, message: Message) -> None:
        self.app.post_message(message)  # Textual would start a task for each key

    def _deliver(self, received: list[Event]) -> None:
        for event in join_bursts(received):
            self.process_message(event)

    def run_input_thread(self) -> None:
        parser, decoder = InputParser(), codecs.getincrementaldecoder("utf-8")("replace")
        last_read = time.monotonic()
        while not self.exit_event.is_set():
            if select.select([self.fileno], [], [], POLL_SECONDS)[0]:
                if not (data := self._read()):  # after `disown`, a terminal closes without the signal
                    os.kill(os.getpid(), signal.SIGHUP)
                    return
                received, last_read = parser.feed(decoder.decode(data)), time.monotonic()
            elif parser.wait and time.monotonic() - last_read >= parser.wait:
                received = parser.give_up()
            else:
                continue
            if received:  # together, so that a burst is one edit
                self.loop.call_soon_threadsafe(self._deliver, received)

    def _read(self) -> bytes:
        try:
            return os.read(self.fileno, 1 << 16)
        except OSError:
            return b""
