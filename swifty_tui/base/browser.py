"""Opens a page for the user."""

import subprocess
import sys
from functools import partial
from threading import Thread


def open_in_browser(url: str) -> None:
    """In a process of its own, where a browser can neither block Swifty nor print over its screen."""
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-I", "-m", "webbrowser", url]
    run = partial(subprocess.run, command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    Thread(target=run, daemon=True).start()
