"""Asks a program what a command would touch, before that command is let through."""

import os
import subprocess

from swifty_tui.permissions.reach import Unknowable

PROBE_SECONDS = 2


def output_of(arguments: list[str], folder: str) -> str:
    """Empty if there is no such program, since the command will not find it either."""
    try:
        done = subprocess.run(
            arguments,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PROBE_SECONDS,
            start_new_session=True,
        )
    except FileNotFoundError:
        return ""
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise Unknowable from error
    return os.fsdecode(done.stdout)
