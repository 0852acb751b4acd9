"""Saves a file that no snapshot holds, such as an ignored one, just before a confined command changes it."""

import errno
import os
import stat
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from swifty_tui.base.errors import UserError
from swifty_tui.base.paths import make_private_folder, write_private
from swifty_tui.project.checkpoints.caches import is_cache, is_tagged_as_cache
from swifty_tui.project.checkpoints.checkpoints import Checkpoints
from swifty_tui.project.checkpoints.restore import present_state
from swifty_tui.project.checkpoints.scanner import MAX_FILE_BYTES, save_file
from swifty_tui.project.checkpoints.store import UNSAVED, Difference, FileState

# The command waits while a file is copied. These hold for each top folder, so that a huge build folder
# cannot use up the room of a database beside it.
MAX_FILES = 5_000
MAX_BYTES = 500 << 20
# Files that a command was the last to write get room enough for a database, but not for every build's output.
MAX_GENERATED_FILES = 100
MAX_GENERATED_BYTES = 20 << 20
SQLITE_JOURNALS = ("-wal", "-shm", "-journal")
SKIPPED = frozenset({"node_modules", "site-packages", ".git"})


class Keeper:
    """The copies go into the store. Until a checkpoint has logged them, a journal names them."""

    def __init__(self, checkpoints: Checkpoints, journal: Path) -> None:
        self._checkpoints, self._journal = checkpoints, journal
        self._lock = threading.Lock()
        self._kept: dict[bytes, FileState | None] = {}
        self._missed: list[Path] = []
        self._files, self._bytes = Counter[Path](), Counter[Path]()
        self._replaceable: dict[Path, bool] = {}
        with suppress(OSError):
            for line in journal.read_bytes().split():
                with suppress(msgspec.DecodeError):  # a kill or a full disk has cut it short
                    self._kept.setdefault(*msgspec.json.decode(line, type=tuple[bytes, FileState | None]))

    def keep(self, name: str, is_generated: bool) -> bool:
        """Saves a file, or those in a folder. Returns False past a limit. Raises `OSError`."""
        waiting, is_whole = [Path(name)], True
        with self._lock:
            if is_generated and not self._has_room_for_generated(waiting[0]):
                return True
            while waiting:
                path = waiting.pop()
                if bytes(path) in self._kept or self._is_replaceable(path) or self._checkpoints.holds(path):
                    continue
                top = top_folder(path, self._checkpoints.project)
                if self._files[top] >= MAX_FILES or self._bytes[top] >= MAX_BYTES:
                    self._missed.append(path)
                    return False
                with suppress(FileNotFoundError):
                    if stat.S_ISDIR((status := path.lstat()).st_mode):
                        waiting += path.iterdir() if os.access(path, os.R_OK | os.X_OK) else ()
                    elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                        is_whole &= self._save(path, status)
        return is_whole

    def note_new(self, name: str) -> None:
        """Has a rewind remove a database's new journal, which SQLite would replay over the old database."""
        if name.endswith(SQLITE_JOURNALS):
            database = Path(name.rpartition("-")[0])
            with self._lock:
                comes_back = self._kept.get(bytes(database)) or (
                    database.exists() and self._checkpoints.holds(database)
                )
                if comes_back and os.fsencode(name) not in self._kept:
                    self._note(Path(name), None)

    @property
    def has_news(self) -> bool:
        return bool(self._kept or self._missed)

    def changes(self) -> list[Difference]:
        """Returns the saved files that are no longer as they were."""
        with self._lock:
            kept = {Path(os.fsdecode(name)): state for name, state in self._kept.items()}
        found = []
        for path, before in kept.items():
            after: FileState | None = UNSAVED
            with suppress(OSError, UserError):  # the old version matters more than the new
                after = present_state(self._checkpoints.store, path)
            if after != before:
                found.append(Difference(path, before, after))
        return found

    def settle(self, logged: list[Difference], is_running: bool) -> list[Path]:
        """Forgets the logged files, and the others too unless a command is still running.

        Returns the paths of which no copy could be kept.
        """
        with self._lock:
            for change in logged:
                self._kept.pop(bytes(change.path), None)
            if not is_running:
                self._kept.clear()
            missed, self._missed = self._missed, []
            for tally in (self._files, self._bytes, self._replaceable):
                tally.clear()
            with suppress(OSError):
                if self._kept:
                    write_private(self._journal, msgspec.json.Encoder().encode_lines(self._kept.items()))
                else:
                    self._journal.unlink()
            return missed

    def _has_room_for_generated(self, path: Path) -> bool:
        top = top_folder(path, self._checkpoints.project)
        return self._files[top] < MAX_GENERATED_FILES and self._bytes[top] < MAX_GENERATED_BYTES

    def _save(self, path: Path, status: os.stat_result) -> bool:
        try:
            state = save_file(self._checkpoints.store, bytes(path), status, MAX_FILE_BYTES)
        except UserError as error:
            raise OSError(errno.EIO, str(error)) from error
        if state == UNSAVED:
            self._missed.append(path)
            return False
        self._note(path, state)
        self._files[top := top_folder(path, self._checkpoints.project)] += 1
        self._bytes[top] += status.st_size
        return True

    def _note(self, path: Path, state: FileState | None) -> None:
        make_private_folder(self._journal.parent)
        with self._journal.open("ab") as journal:
            journal.write(b"\n" + msgspec.json.encode((bytes(path), state)))
        self._kept[bytes(path)] = state

    def _is_replaceable(self, path: Path) -> bool:
        """Whether this is in a cache, an installed package or git's own folder."""
        if self._checkpoints.project.is_relative_to(path):
            return False
        # The answer for a folder is remembered, since its tag may be the first file to go.
        if path.parent not in self._replaceable:
            self._replaceable[path.parent] = self._is_replaceable(path.parent)
        if self._replaceable[path.parent] or self._replaceable.get(path):
            return True
        return path.name in SKIPPED or is_cache(path.name) or is_tagged_as_cache(path)


def top_folder(path: Path, project: Path) -> Path:
    """Returns the highest folder above a path that does not hold the project, or else its parent."""
    return next((above for above in reversed(path.parents) if not project.is_relative_to(above)), path.parent)
