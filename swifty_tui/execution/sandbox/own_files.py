"""Knows what confined commands write.

That has three uses. A file can be saved just before a command destroys it. Deleting a file that a command has
made needs no question. And a file that the user saves during a command is not taken for the command's work.
"""

import os
import stat
import time
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

# The file system's clock may lag behind the system's by a tick.
TICK_NS = 50_000_000
MAX_UNSURE_BYTES = 50 << 20  # a copy is kept of one that is deleted, as of any other file


class OwnFiles:
    """The files that this turn's commands have made, and that nobody has changed or moved since."""

    def __init__(self) -> None:
        self._stamps: dict[str, tuple[int, int, int] | None] = {}
        self._unsure: set[str] = set()
        self._generated: dict[str, tuple[int, int, int] | None] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._stamps and self._stamps[path] == _stamp(path)

    def is_sure(self, path: str) -> bool:
        return path in self and path not in self._unsure

    def is_generated(self, path: str) -> bool:
        """Whether a command of any turn was the last to write it, as with a build's output."""
        return path in self._generated and self._generated[path] == _stamp(path)

    def add_generated(self, path: str, opened_ns: int) -> None:
        if (stamp := _stamp(path)) and abs(stamp[1] - opened_ns) <= TICK_NS:
            self._generated[path] = stamp
        else:
            self._generated.pop(path, None)

    def add(self, path: str, started_ns: int, opened_ns: int) -> None:
        """Takes the times at which the command started, and at which it last opened or moved the file."""
        try:
            status = os.lstat(path)
        except OSError:
            return
        # What is older than the command was only brought here, as `gzip` does, and may be the last copy.
        if status.st_mtime_ns < started_ns or stat.S_ISDIR(status.st_mode):
            return
        # A later write may be the command's, or the user may have saved the file while the command ran.
        if status.st_mtime_ns <= opened_ns + TICK_NS:
            self._unsure.discard(path)
        elif status.st_size <= MAX_UNSURE_BYTES:
            self._unsure.add(path)
        else:
            return
        self._stamps[path] = _stamp(path)

    def clear(self) -> None:
        """Ends a turn. What is generated stays so."""
        self._stamps.clear()
        self._unsure.clear()


@dataclass
class Step:
    """What a step between two checkpoints wants to know of the commands that it runs."""

    # Saves what is about to change, given whether it is generated, and says whether it could.
    keep: Callable[[str, bool], bool] = lambda *_: True
    note_new: Callable[[str], None] = lambda _: None
    finished: list["Writes"] = field(default_factory=list)


STEP: ContextVar[Step] = ContextVar("step")


class Writes:
    """What one command writes, as a back end sees it. A back end that cannot see it tells nothing."""

    def __init__(self, own_files: OwnFiles) -> None:
        self.is_watched = False
        self.refused = ""  # the last path that it was not allowed to write
        self._own_files = own_files
        self._step = STEP.get(Step())
        self._started_ns = time.time_ns() - TICK_NS
        self._made: set[str] = set()
        self._touched: dict[str, int] = {}  # with the last time
        self._has_missed = False

    def note(self, paths: Sequence[str], allowed: bool) -> None:
        """Called just before a path is written, or before the first of two is moved or linked to the second.

        Raises `OSError` if what is there could not be saved.
        """
        if not allowed:
            self.refused = paths[-1]
            return
        # `mkdir -p` and `mv` first try to make or replace a folder that is there, which changes nothing.
        if os.path.lexists(paths[-1]) and not _stamp(paths[-1]):
            return
        others = [path for path in paths if path not in self._made and os.path.lexists(path)]
        for path in others:
            if not self.touched(Path(path)) and not self._own_files.is_sure(path):
                self._has_missed |= not self._step.keep(path, self._own_files.is_generated(path))
        if paths[-1] not in self._touched and paths[-1] not in others:
            self._step.note_new(paths[-1])
        self._touched |= dict.fromkeys(paths, time.time_ns())
        if all(path in self._own_files for path in others):
            self._made.add(paths[-1])
        else:
            self._made.discard(paths[-1])

    def touched(self, path: Path) -> bool:
        """Whether it wrote or moved this path, or a folder above it."""
        return not self._touched.keys().isdisjoint(map(str, (path, *path.parents)))

    def finish(self) -> None:
        if self._has_missed:  # any of them may now be the last copy of what was not saved
            self._own_files.clear()
        for path, opened_ns in () if self._has_missed else self._touched.copy().items():
            self._own_files.add_generated(path, opened_ns)
            if path in self._made:
                self._own_files.add(path, self._started_ns, opened_ns)
        if self.is_watched:
            self._step.finished.append(self)


def _stamp(path: str) -> tuple[int, int, int] | None:
    """A folder has none."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return None if stat.S_ISDIR(status.st_mode) else (status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
