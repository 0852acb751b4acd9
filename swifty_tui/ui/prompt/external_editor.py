"""Editing a text in the user's own editor."""

import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from textual.app import SuspendNotSupported

from swifty_tui.base.errors import UserError
from swifty_tui.ui.link import LinkedApp


class EditorError(UserError):
    pass


def _run_in_terminal(app: LinkedApp, command: str) -> int:
    """Hands the terminal, and ctrl+c, to a shell command. Returns its exit status."""
    with app.suspend():
        before = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            return subprocess.call(command, shell=True, env=app.environment)
        except OSError as error:  # raised from inside `suspend`, it would leave the app suspended
            failure = error
        finally:
            signal.signal(signal.SIGINT, before)
    raise failure


def edit_externally(app: LinkedApp, text: str) -> str:
    editor = app.environment.get("VISUAL") or app.environment.get("EDITOR") or "vi"
    try:
        with tempfile.TemporaryDirectory(prefix="swifty-", ignore_cleanup_errors=True) as folder:
            file = Path(folder, "prompt.md")
            file.write_text(text, "utf-8")
            # Through the shell, as git does: the variable may hold arguments.
            if status := _run_in_terminal(app, f"{editor} {shlex.quote(str(file))}"):
                raise EditorError(f"{editor} exited with status {status}, so the draft is unchanged.")
            return file.read_text("utf-8-sig", "replace").rstrip("\n")
    except (OSError, SuspendNotSupported) as error:
        raise EditorError(f"Could not edit the draft in {editor}, so it is unchanged: {error}") from error
