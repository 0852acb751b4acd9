"""Knows what confined commands write.

So deleting a file that they have made needs no question, and what the user saves meanwhile stays the user's.
"""

import os
import stat
import time
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path

# The file system's clock may lag behind the system's by a tick.
TICK_NS = 50_000_000


class OwnFiles:
    """The files that this turn's commands have made. One may be moved, but not changed by anyone else."""

    def __init__(self) -> None:
        self._stamps: set[tuple[int, int, int]] = set()

    def __contains__(self, path: str) -> bool:
        return _stamp(path) in self._stamps

    def add(self, path: str, written_since_ns: int) -> None:
        if (stamp := _stamp(path)) and stamp[-1] >= written_since_ns:
            self._stamps.add(stamp)

    def clear(self) -> None:
        self._stamps.clear()


class Writes:
    """What one command writes, as a back end sees it. A back end that cannot see it tells nothing."""

    def __init__(self, own_files: OwnFiles) -> None:
        self.is_watched = False
        self.refused = ""  # the last path that it was not allowed to write
        self._own_files = own_files
        self._started_ns = time.time_ns() - TICK_NS
        self._made: set[str] = set()
        self._touched: set[str] = set()

    def note(self, paths: Sequence[str], allowed: bool) -> None:
        """Called just before a path is written, or before the first of two paths is moved to the second."""
        if not allowed:
            self.refused = paths[-1]
            return
        # `mkdir -p` and `mv` first try to make or replace a folder that is there, which changes nothing.
        if os.path.lexists(paths[-1]) and not _stamp(paths[-1]):
            return
        self._touched.update(paths)
        if all(path in self._made or path in self._own_files or not os.path.lexists(path) for path in paths):
            self._made.add(paths[-1])
        else:
            self._made.discard(paths[-1])

    def touched(self, path: Path) -> bool:
        """Whether it wrote or moved this path, or a folder above it."""
        return not self._touched.isdisjoint(map(str, (path, *path.parents)))

    def finish(self) -> None:
        # What is older than the command was only brought here, as `gzip` does, and may be the last copy.
        for path in self._made.copy():
            self._own_files.add(path, self._started_ns)
        if self.is_watched and (collected := FINISHED_WRITES.get(None)) is not None:
            collected.append(self)


# Whoever sets this to a list is given the writes of each command that it goes on to run.
FINISHED_WRITES: ContextVar[list[Writes]] = ContextVar("finished_writes")


def _stamp(path: str) -> tuple[int, int, int] | None:
    """A folder has none."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return None if stat.S_ISDIR(status.st_mode) else (status.st_dev, status.st_ino, status.st_mtime_ns)
