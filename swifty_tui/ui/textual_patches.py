"""Every use of Textual's private names. Each has a test that fails if an upgrade changes it."""

import os
import signal
import sys
from encodings import utf_8
from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.binding import BindingsMap
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.screen import Screen

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class PatchedApp(App[None]):
    @property
    def crash(self) -> Exception | None:
        """The error that ended the app. If nothing asked it to exit, its input thread has died."""
        return self._exception or (None if self._exit else OSError("The terminal's input could not be read."))

    def crash_with(self, error: Exception) -> None:
        self._handle_exception(error)

    @property
    def truecolor_filter(self) -> LineFilter:
        """Textual's first line filter. Its second turns all to grey, even if NO_COLOR is empty."""
        return self._filters[0]

    def _print_error_renderables(self) -> None:
        """Drops Textual's crash report, whose local variables may hold an API key."""
        self._exit_renderables.clear()


def bindings_of(node: DOMNode) -> BindingsMap:
    return node._bindings


def paint_now(screen: Screen[Any]) -> None:
    """Paints what has changed without waiting for the screen's next frame."""
    screen._on_timer_update()


class _InputDecoder(utf_8.IncrementalDecoder):
    """Replaces bytes that are not UTF-8, and hangs up at the end of the input."""

    def __init__(self) -> None:
        super().__init__(errors="replace")

    def decode(self, input: "ReadableBuffer", final: bool = False) -> str:
        if not input:  # after `disown`, a terminal can close without sending the signal
            os.kill(os.getpid(), signal.SIGHUP)
            raise EOFError
        return super().decode(input, final)


def patch_driver() -> None:
    """Makes Textual draw on stdout, survive any input, and stop reading a terminal that has closed."""
    from textual.drivers import linux_driver

    vars(sys)["__stderr__"] = sys.stdout
    vars(linux_driver)["getincrementaldecoder"] = lambda encoding: _InputDecoder
