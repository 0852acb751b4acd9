"""Takes snapshots of a folder, reading only what has changed since the last one."""

import itertools
import os
import shutil
import stat
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

import msgspec

from swifty_tui.base.errors import UserError
from swifty_tui.base.paths import repository_root, write_atomically
from swifty_tui.base.text import format_bytes
from swifty_tui.project.checkpoints.ignoring import IgnoreRules, rule_files
from swifty_tui.project.checkpoints.store import UNSAVED, FileState, Store

MAX_FILES = 100_000
MAX_BYTES = 2 << 30
MAX_FILE_BYTES = 50 << 20
FOLDERS_PER_BATCH = 1000  # git is asked once a batch, and the limits are checked as often
SAVE_STAMPS_AFTER_READS = 200

_STAMP_FIELDS = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")
_GONE = (FileNotFoundError, NotADirectoryError)

# For each path, the stamp that it had when it was last read, and what it held.
Stamps = dict[bytes, tuple[int, FileState]]


class TooLargeError(UserError):
    """The project is past a limit."""


class ScanStoppedError(UserError):
    """Swifty is closing."""


@dataclass(eq=False)
class _Folder:
    """What the last scan found in one folder."""

    path: bytes
    parent: "_Folder | None" = None
    mode: int = 0
    stamp: int | None = None  # of the folder and its files; None makes the next scan list it again
    tree: str = ""  # empty while it is out of date
    size: int = 0
    files: dict[bytes, FileState] = field(default_factory=dict)
    folders: dict[bytes, "_Folder"] = field(default_factory=dict)
    ignored: set[bytes] = field(default_factory=set)
    is_repository: bool = False
    readable: bool = True

    def child(self, name: bytes) -> bytes:
        return self.path + b"/" + name

    def lineage(self) -> Iterator["_Folder"]:
        folder: _Folder | None = self
        while folder:
            yield folder
            folder = folder.parent

    def with_all_below(self) -> Iterator["_Folder"]:
        """Yields each folder before those in it."""
        waiting = [self]
        while waiting:
            yield (folder := waiting.pop())
            waiting += folder.folders.values()


class Scanner:
    """Once a file is covered it stays covered, as in git, even if a new rule ignores it.

    A scan that raises leaves the scanner half updated, so it must not be used again.
    """

    def __init__(
        self, project: Path, excluded: Path, store: Store, rules: IgnoreRules, stop: threading.Event
    ) -> None:
        self._root = _Folder(bytes(project))
        self._excluded = bytes(excluded)
        self._store = store
        self._rules = rules
        self._stop = stop
        self._stamps: Stamps = {}
        self._rule_stamps: dict[bytes, int | None] = {}
        self._started = 0
        self._reads = 0
        # Rules from above hold unless they ignore the whole project, as a repository of dotfiles may.
        self._rules_root = bytes(repository_root(project) or project)
        if self._rules_root != self._root.path and rules.ignored(self._rules_root, [self._root.path]):
            self._rules_root = self._root.path
        self._watch(rule_files(self._rules_root))
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._stamps = msgspec.msgpack.decode(store.stamps_file.read_bytes(), type=Stamps)

    def snapshot(self, only: Path | None = None) -> str:
        """Returns the id of the project's tree. With `only`, the rest is taken to be unchanged."""
        self._started = time.time_ns()
        os.lstat(self._root.path)  # a project that has been moved away is not an empty one
        self._apply_changed_rules()
        unread = self._find_changes(bytes(only) + b"/" if only else b"")
        if sum(size for _, _, size in unread) > shutil.disk_usage(self._store.folder).free // 2:
            raise UserError("the disk has too little room for a copy of the project")
        for folder, name, _ in unread:
            self._raise_if_stopped()
            if state := self._read(folder.child(name)):
                folder.files[name] = state
            else:
                del folder.files[name]
        self._save_trees()
        if self._reads >= SAVE_STAMPS_AFTER_READS:
            self._save_stamps()
        return self._root.tree

    def covers(self, path: Path) -> bool:
        """Whether the last snapshot holds all that is at this path in the project."""
        folder = self._root
        for name in bytes(path)[len(folder.path) :].split(b"/")[1:]:
            if name not in folder.folders:
                return folder.files.get(name, UNSAVED) != UNSAVED or not os.path.lexists(path)
            folder = folder.folders[name]
        return all(
            each.readable and not (each.ignored or each.is_repository or UNSAVED in each.files.values())
            for each in folder.with_all_below()
        )

    def _read(self, path: bytes) -> FileState | None:
        try:
            status = os.lstat(path)
            state = save_file(self._store, path, status, MAX_FILE_BYTES)
        except _GONE:
            return None
        self._reads += 1
        if state != UNSAVED and not self._is_recent(status):
            self._stamps[path] = _stamp(status), state
        return state

    def _find_changes(self, scope: bytes) -> list[tuple[_Folder, bytes, int]]:
        """Brings the folders up to date, and returns the files that must be read, with their sizes."""
        waiting, unread, count, size = deque([self._root]), [], 0, 0
        while waiting:
            self._raise_if_stopped()
            batch = [waiting.popleft() for _ in range(min(len(waiting), FOLDERS_PER_BATCH))]
            listings = {folder: self._list(folder) for folder in batch if not _is_unchanged(folder)}
            self._mark_ignored({folder: _new_names(folder, found) for folder, found in listings.items()})
            for folder, found in listings.items():
                unread += self._update(folder, found)
            for folder in batch:
                count += len(folder.files) + len(folder.folders)
                size += folder.size
                waiting += (
                    each
                    for each in folder.folders.values()
                    if not (scope and each.tree) or _overlap(each.path, scope)
                )
            if count > MAX_FILES:
                raise TooLargeError(f"the project has more than {MAX_FILES:,} files that are not ignored")
            if size > MAX_BYTES:
                raise TooLargeError(
                    f"the project has more than {format_bytes(MAX_BYTES)} that is not ignored"
                )
        return unread

    def _list(self, folder: _Folder) -> dict[bytes, bool]:
        """Returns the names in a folder, each with whether it is a folder too."""
        self._raise_if_stopped()
        found, folder.stamp, folder.readable = {}, None, True
        try:
            status = os.lstat(folder.path)
            if stat.S_ISDIR(status.st_mode):
                folder.mode = status.st_mode
                folder.stamp = None if self._is_recent(status) else _stamp(status)
                os.lstat(folder.child(b"."))  # names are of no use if the folder cannot be entered
                with os.scandir(folder.path) as entries:
                    for entry in itertools.islice(entries, MAX_FILES + 1):
                        found[entry.name] = entry.is_dir(follow_symlinks=False)
        except _GONE:
            pass  # it went during this scan
        except OSError:
            folder.stamp, folder.readable = None, False
        if len(found) > MAX_FILES:
            raise TooLargeError(f"a folder of the project has more than {MAX_FILES:,} files")
        folder.is_repository = found.pop(b".git", None) is not None
        if folder.is_repository:
            self._watch(rule_files(folder.path))
        if b".gitignore" in found:
            self._watch([folder.child(b".gitignore")])
        folder.ignored &= found.keys()
        return found

    def _mark_ignored(self, names: dict[_Folder, Iterable[bytes]]) -> None:
        """Asks about each name the repository that it is in, and updates the folders' ignored names."""
        by_root: dict[bytes, dict[bytes, tuple[_Folder, bytes]]] = defaultdict(dict)
        for folder, in_folder in names.items():
            root = next((each.path for each in folder.lineage() if each.is_repository), self._rules_root)
            for name in in_folder:
                by_root[root][folder.child(name)] = folder, name
        for root, paths in by_root.items():
            self._raise_if_stopped()
            ignored = self._rules.ignored(root, list(paths)) if os.path.lexists(root) else set()
            for path, (folder, name) in paths.items():
                if path in ignored or path == self._excluded:
                    folder.ignored.add(name)
                elif name in folder.ignored:
                    folder.ignored.remove(name)
                    folder.stamp = None

    def _update(self, folder: _Folder, found: dict[bytes, bool]) -> list[tuple[_Folder, bytes, int]]:
        earlier, stamps, unread = folder.folders, [], []
        folder.files, folder.folders, folder.size = {}, {}, 0
        for name, is_folder in found.items():
            path = folder.child(name)
            if name in folder.ignored:
                continue
            if is_folder:
                folder.folders[name] = earlier.get(name) or _Folder(path, folder, stat.S_IFDIR | 0o755)
                continue
            try:
                status = os.lstat(path)
            except _GONE:
                continue
            except OSError:  # such as a path that is too long
                folder.ignored.add(name)
                continue
            stamps.append(_STAMP_FIELDS(status))
            if self._is_recent(status):
                folder.stamp = None
            known = self._known(path, status)
            folder.files[name] = known or UNSAVED
            if status.st_size <= MAX_FILE_BYTES:
                folder.size += status.st_size
                if not known:
                    unread.append((folder, name, status.st_size))
        if folder.stamp is not None:
            folder.stamp = hash((folder.stamp, *stamps))
        for each in folder.lineage():
            each.tree = ""
        return unread

    def _save_trees(self) -> None:
        outdated = [self._root]  # saving it every time shows whether the store is still there
        for folder in outdated:
            outdated += [each for each in folder.folders.values() if not each.tree]
        for folder in reversed(outdated):
            self._raise_if_stopped()
            entries = dict.fromkeys(folder.ignored, UNSAVED) | folder.files
            for name, each in folder.folders.items():
                entries[name] = FileState(each.mode, each.tree) if each.readable else UNSAVED
            folder.tree = self._store.save_tree(entries)

    def _save_stamps(self) -> None:
        """Spares the next start from reading every file."""
        paths = (folder.child(name) for folder in self._root.with_all_below() for name in folder.files)
        self._stamps = {path: self._stamps[path] for path in paths if path in self._stamps}
        write_atomically(self._store.stamps_file, msgspec.msgpack.encode(self._stamps), 0o600)
        self._reads = 0

    def _watch(self, paths: Iterable[bytes]) -> None:
        for path in paths:
            self._rule_stamps.setdefault(path, None)

    def _apply_changed_rules(self) -> None:
        """Asks again about all that was ignored, if an ignore file or an index has changed."""
        earlier, self._rule_stamps = self._rule_stamps, dict.fromkeys(self._rule_stamps, 0)
        for path in earlier:
            with suppress(OSError):
                status = os.lstat(path)
                self._rule_stamps[path] = None if self._is_recent(status) else _stamp(status)
        if self._rule_stamps != earlier or None in earlier.values():
            self._rules.forget()
            # Git refuses a path that leads through a link, and a folder may have become one.
            folders = (each for each in self._root.with_all_below() if each.ignored)
            self._mark_ignored(
                {each: list(each.ignored) for each in folders if os.path.realpath(each.path) == each.path}
            )

    def _known(self, path: bytes, status: os.stat_result) -> FileState | None:
        known = self._stamps.get(path)
        return known[1] if known and known[0] == _stamp(status) else None

    def _is_recent(self, status: os.stat_result) -> bool:
        """Whether a file could change again and keep its stamp, as the file system's clock is coarse."""
        counts_seconds = status.st_ctime_ns % 10_000_000 == 0
        return status.st_ctime_ns > self._started - (2_000_000_000 if counts_seconds else 20_000_000)

    def _raise_if_stopped(self) -> None:
        if self._stop.is_set():
            raise ScanStoppedError("Swifty is closing")


def save_file(store: Store, path: bytes, status: os.stat_result, limit: int) -> FileState:
    """Saves a regular file or a link. Anything else, and what cannot be read, is `UNSAVED`."""
    try:
        if stat.S_ISLNK(status.st_mode):
            mode, content = stat.S_IFLNK, os.readlink(path)  # noqa: PTH115
        elif stat.S_ISREG(status.st_mode) and status.st_size <= limit:
            # It may have become a link or a pipe since its status was read.
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                mode, content = status.st_mode, file.read()
        else:
            return UNSAVED
    except _GONE:
        raise
    except OSError:
        return UNSAVED
    try:
        return FileState(mode, store.save(content))
    except _GONE as error:  # the caller would take this for a deleted file
        raise UserError("their store has been deleted") from error


def _stamp(status: os.stat_result) -> int:
    return hash(_STAMP_FIELDS(status))


def _is_unchanged(folder: _Folder) -> bool:
    """Nearly all the time of a snapshot is spent here."""
    if folder.stamp is None:
        return False
    try:
        descriptor = os.open(folder.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            stamps = [_STAMP_FIELDS(os.lstat(name, dir_fd=descriptor)) for name in folder.files]
            return folder.stamp == hash((_stamp(os.fstat(descriptor)), *stamps))
        finally:
            os.close(descriptor)
    except OSError:
        return False


def _new_names(folder: _Folder, found: dict[bytes, bool]) -> list[bytes]:
    return [
        name
        for name, is_folder in found.items()
        if name not in (folder.folders if is_folder else folder.files) and name not in folder.ignored
    ]


def _overlap(folder: bytes, scope: bytes) -> bool:
    return folder.startswith(scope) or scope.startswith(folder + b"/")
