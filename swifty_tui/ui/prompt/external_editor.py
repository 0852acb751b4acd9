"""Editing a text in the user's own editor."""

import shlex
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from textual.app import SuspendNotSupported

from swifty_tui.base.errors import UserError
from swifty_tui.ui.link import LinkedApp


class EditorError(UserError):
    pass


def _call(command: str, environment: Mapping[str, str]) -> int:
    """Runs a shell command, and leaves ctrl+c to it."""
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call(command, shell=True, env=environment)
    finally:
        signal.signal(signal.SIGINT, before)


def edit_externally(app: LinkedApp, text: str) -> str:
    editor = app.environment.get("VISUAL") or app.environment.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="swifty-") as folder:
        file = Path(folder, "prompt.md")
        try:
            file.write_text(text, "utf-8")
            with app.suspend():
                # Through the shell, as git does: the variable may hold arguments.
                status = _call(f"{editor} {shlex.quote(str(file))}", app.environment)
            if status:
                raise EditorError(f"{editor} exited with status {status}, so the draft is unchanged.")
            return file.read_text("utf-8-sig", "replace").rstrip("\n")
        except (OSError, SuspendNotSupported) as error:
            raise EditorError(f"Could not edit the draft in {editor}: {error}") from error
