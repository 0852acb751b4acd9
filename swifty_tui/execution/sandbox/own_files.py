"""Knows which files the confined commands of a turn have made, so that deleting them needs no question."""

import os
import stat
import time
from collections.abc import Sequence

# The file system's clock may lag behind the system's by a tick.
TICK_NS = 50_000_000


class OwnFiles:
    """A file is known by its inode and its time, so it may be moved, but not changed by anyone else."""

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
        self.refused = ""  # the last path that it was not allowed to write
        self._own_files = own_files
        self._started_ns = time.time_ns() - TICK_NS
        self._made: set[str] = set()

    def note(self, paths: Sequence[str], allowed: bool) -> None:
        """Called just before a path is written, or before the first of two paths is moved to the second."""
        if not allowed:
            self.refused = paths[-1]
        elif all(
            path in self._made or path in self._own_files or not os.path.lexists(path) for path in paths
        ):
            self._made.add(paths[-1])
        else:
            self._made.discard(paths[-1])

    def finish(self) -> None:
        # What is older than the command was only brought here, as `gzip` does, and may be the last copy.
        for path in self._made.copy():
            self._own_files.add(path, self._started_ns)


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return None if stat.S_ISDIR(status.st_mode) else (status.st_dev, status.st_ino, status.st_mtime_ns)
