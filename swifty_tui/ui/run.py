"""Runs the front end, and leaves the terminal and the engine in order however it ends."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from swifty_tui.base.paths import Home
from swifty_tui.config.schema import Config
from swifty_tui.protocol import Backend
from swifty_tui.ui.text import plain

if TYPE_CHECKING:
    from swifty_tui.ui.app import SwiftyApp

# How long the engine's thread may hold on to the interpreter. Echoing a key waits for it a dozen times.
SWITCH_SECONDS = 0.0002
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
# How long a signal waits for the app to exit. It may be stuck on a dead terminal, or in $EDITOR.
GRACE_SECONDS = 5


def run_tui(
    backend: Backend,
    config: Config,
    project: Path,
    home: Home,
    environment: Mapping[str, str],
    pick_conversation: bool = False,
    first_message: str = "",
    read_config: Callable[[], Config] | None = None,
) -> int:
    """Returns the exit status. A bug is raised once the terminal has been restored."""
    gc.disable()  # the app turns it on again after its first paint
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        from swifty_tui.ui.textual_patches import draw_on_stdout  # before Textual itself is imported

        # isort: split
        from swifty_tui.ui.app import SwiftyApp
        from swifty_tui.ui.terminal_driver import TerminalDriver

        draw_on_stdout()
        app = SwiftyApp(
            backend, config, project, home, environment, pick_conversation, first_message, read_config
        )
        app.driver_class = TerminalDriver
        ended_by = _run(app)
    finally:
        gc.enable()
        backend.close()
    if ended_by:
        return 128 + ended_by
    if app.crash:
        raise app.crash
    state = app.state
    with suppress(OSError):  # the terminal may be gone
        if state.stopped:
            print(plain(state.stopped.message), file=sys.stderr)
        elif state.status and state.has_messages and not state.status.scripted:
            print(f"To resume this conversation: swifty-tui --resume {state.status.conversation_id}")
    return state.stopped.exit_status if state.stopped else 0


def _run(app: "SwiftyApp") -> int | None:
    """Returns the signal that ended the app, if one did."""
    import asyncio

    received: list[int] = []
    loop = asyncio.new_event_loop()

    def give_up() -> None:
        app.backend.close()
        os._exit(128 + received[0])

    forced_exit = threading.Timer(GRACE_SECONDS, give_up)

    def end(number: int, frame: object) -> None:
        # This handler is never removed, so that a second signal cannot cut the engine's clean-up short.
        received.append(number)
        if not os.isatty(1):  # the terminal is gone, and every write to it would fail
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        if len(received) == 1 and not loop.is_closed():
            loop.call_soon_threadsafe(app.exit)
            forced_exit.start()

    for number in ENDING_SIGNALS:
        signal.signal(number, end)
    try:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(app.run_async())
    finally:
        forced_exit.cancel()
    return received[0] if received else None
