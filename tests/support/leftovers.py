"""Finds the processes that a test's engine has started, in Linux's /proc."""

import os
import time
from contextlib import suppress
from pathlib import Path

PATIENCE_SECONDS = 60


def descendants(pid):
    found = set()
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found.update(map(int, (task / "children").read_text().split()))
    return found.union(*map(descendants, found))


def working_in(folder):
    """This also finds those that have lost their parent."""
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            if Path(f"/proc/{pid}/cwd").readlink() == folder:
                found.add(int(pid))
    return found


def dwindled(measure):
    """Waits for `measure()` to come to nothing, and returns what is left of it if it does not."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (left := measure()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return left


def survivors(pids):
    """Waits for the processes to end, and returns the command lines of those that do not."""

    def command_line(pid):
        with suppress(OSError):
            return Path(f"/proc/{pid}/cmdline").read_bytes()

    return dwindled(lambda: list(filter(None, map(command_line, pids))))
