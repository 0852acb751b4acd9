"""Editing a text in the user's own editor."""

import os
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from swifty_tui.base.errors import UserError


class EditorError(UserError):
    pass


def _call(command: str) -> int:
    """A ctrl+c meanwhile is meant for the editor."""
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call(command, shell=True)
    finally:
        signal.signal(signal.SIGINT, before)


def edit_externally(app: App[Any], text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="swifty-") as folder:
        file = Path(folder, "prompt.md")
        try:
            file.write_text(text, "utf-8")
            with app.suspend():
                # Through the shell, as git does: the variable may hold arguments.
                status = _call(f"{editor} {shlex.quote(str(file))}")
            if status:
                raise EditorError(f"{editor} exited with status {status}, so the draft is unchanged.")
            return file.read_text("utf-8-sig", "replace").rstrip("\n")
        except (OSError, SuspendNotSupported) as error:
            raise EditorError(f"Could not edit the draft in {editor}: {error}") from error
