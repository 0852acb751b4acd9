"""The checkpoints of one project, which all its conversations share."""

import asyncio
import fcntl
import os
import stat
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from swifty_tui.base.errors import UserError
from swifty_tui.base.paths import Home
from swifty_tui.project.checkpoints.ignoring import IgnoreRules
from swifty_tui.project.checkpoints.scanner import MAX_FILE_BYTES, Scanner, TooLargeError
from swifty_tui.project.checkpoints.store import STORE_NAME, Store
from swifty_tui.project.files import real_path
from swifty_tui.protocol.values import Protection


class Checkpoints:
    """Does nothing until the first snapshot is asked for. A snapshot that fails turns them off."""

    def __init__(self, project: Path, home: Home, environment: Mapping[str, str]) -> None:
        self.project = real_path(project)
        self.store = Store(home.project_state(self.project) / STORE_NAME)
        self.protection = Protection()
        self._own_files = real_path(home.swifty)
        self._environment = environment
        self._scanner: Scanner | None = None
        self._scanning = threading.Lock()
        self._stop = threading.Event()
        self._has_worked = False
        self._may_retry = False
        if real_path(home.folder).is_relative_to(self.project) or self.project == self._own_files:
            self.protection = Protection("off", "the project holds your home folder; start in a smaller one")

    async def snapshot(self, retry: bool = False) -> str | None:
        """Returns the snapshot's id, or None if checkpoints are off. `retry` tries to turn them on again."""

        def take() -> str | None:
            with self._scanning:
                on = self.protection.state != "off" or (retry and self._may_retry)
                return self._scan() if on else None

        return await asyncio.to_thread(take)

    def covers(self, path: Path) -> bool:
        """Whether deleting or overwriting all that is at this path now could be undone.

        A link at the end of the path is not followed.
        """
        path = real_path(path) if path.name == ".." else real_path(path.parent) / path.name
        if self.protection.state != "on" or not path.is_relative_to(self.project):
            return False
        with self._scanning:
            # A file that is covered stays so. Looking again would take as long as its folder is large.
            if self._scanner and _can_be_saved(path) and self._scanner.covers(path):
                return True
            return bool(self._scanner and self._scan(only=path) and self._scanner.covers(path))

    def holds(self, path: Path) -> bool:
        """Like `covers`, but asks only the last snapshot. The folders of the path must not be links."""
        with self._scanning:
            return bool(self._scanner and path.is_relative_to(self.project) and self._scanner.covers(path))

    async def close(self) -> None:
        """Gives up a snapshot that is under way."""

        def release() -> None:
            with self._scanning:
                self.store.close()

        self._stop.set()
        await asyncio.to_thread(release)

    def _scan(self, only: Path | None = None) -> str | None:
        if self._stop.is_set():
            return None
        try:
            if not self._scanner:
                self.store.open()
                rules = IgnoreRules(self.project, self.store.folder, self._environment, self._stop)
                self._scanner = Scanner(self.project, self._own_files, self.store, rules, self._stop)
            snapshot = self._scanner.snapshot(only)
        except (UserError, OSError, subprocess.SubprocessError) as error:
            # A project that was too large from the start is not counted again at every turn.
            self._may_retry = self._has_worked or not isinstance(error, TooLargeError)
            reason = f"a snapshot failed: {error.strerror}" if isinstance(error, OSError) else str(error)
            self._scanner, self.protection = None, Protection("off", reason)
            return None
        self._has_worked, self.protection = True, Protection("on")
        return snapshot


def _can_be_saved(path: Path) -> bool:
    with suppress(OSError):
        status = path.lstat()
        return stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES and os.access(path, os.R_OK)
    return False


class WriterWatch:
    """Notices whether another conversation, in any process, is at work on the project at the same time.

    Each watch holds a shared lock on one file and sets its time, which also works on a full disk.
    """

    def __init__(self, store: Store) -> None:
        self._file = os.open(store.folder / "HEAD", os.O_RDONLY)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._began_alone = True
        except BlockingIOError:
            self._began_alone = False
        os.utime(self._file, ns=(0, time.time_ns()))
        self._mark = os.fstat(self._file).st_mtime_ns
        fcntl.flock(self._file, fcntl.LOCK_SH)

    @property
    def was_alone(self) -> bool:
        return self._began_alone and os.fstat(self._file).st_mtime_ns == self._mark

    def close(self) -> None:
        os.close(self._file)
