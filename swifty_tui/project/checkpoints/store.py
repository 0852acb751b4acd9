"""A project's checkpoint store: a private git directory of loose objects.

Swifty writes the objects itself, because git's index keeps only the executable bit of a mode, knows no
empty folders and has one lock for all writers. Git can still read every snapshot.
"""

import fcntl
import hashlib
import os
import secrets
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from swifty_tui.base.errors import UserError
from swifty_tui.base.paths import Home, make_private_folder, write_atomically

STORE_NAME = "checkpoints.git"


class FileState(NamedTuple):
    """What is at a path: a file, a link or a folder."""

    mode: int  # as in `st_mode`
    id: str  # of the content, the link's target or the folder's tree

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


# Something that is there but has no copy, such as an ignored file. Were it left out of its tree, it would
# look new once it stops being ignored, and a rewind would delete it. Git takes it for a submodule.
UNSAVED = FileState(0o160000, "1" * 40)


class Difference(NamedTuple):
    path: Path
    before: FileState | None
    after: FileState | None


class MissingCopyError(UserError):
    def __init__(self) -> None:
        super().__init__("The saved copies have been pruned or damaged, so no file was changed.")


class Store:
    """Objects never change and are written atomically, so any number of processes can share a store."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stamps_file = folder / "stamps"
        self._lock: int | None = None

    def open(self) -> None:
        """Makes the store if need be, and keeps `prune` away from it until it is closed."""
        for part in ("objects", "refs"):
            make_private_folder(self.folder / part)
        if not (self.folder / "HEAD").exists():
            write_atomically(self.folder / "HEAD", b"ref: refs/heads/main\n", 0o600)
        if self._lock is None:
            self._lock = os.open(self.folder, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_SH)

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def save(self, content: bytes, kind: bytes = b"blob") -> str:
        """Returns the id under which the content can be read."""
        data = b"%s %d\0%s" % (kind, len(content), content)
        object_id = hashlib.sha1(data, usedforsecurity=False).hexdigest()
        path = self._path(object_id)
        with suppress(FileNotFoundError):
            if os.lstat(path).st_size:  # a power cut can leave an empty file
                return object_id
        _write_object(path, zlib.compress(data, 1))
        return object_id

    def read(self, object_id: str, limit: int = 0) -> bytes:
        """Returns an object's content. With a limit, it stops soon after that many bytes."""
        try:
            packed = Path(self._path(object_id)).read_bytes()
            data = zlib.decompressobj().decompress(packed, limit + 64) if limit else zlib.decompress(packed)
        except (FileNotFoundError, zlib.error) as error:
            raise MissingCopyError from error
        return data.partition(b"\0")[2]

    def save_tree(self, entries: Mapping[bytes, FileState]) -> str:
        in_git_order = sorted(entries, key=lambda name: name + b"/" if entries[name].is_folder else name)
        rows = (b"%o %s\0%s" % (entries[n].mode, n, bytes.fromhex(entries[n].id)) for n in in_git_order)
        return self.save(b"".join(rows), b"tree")

    def read_tree(self, tree_id: str) -> dict[bytes, FileState]:
        data, entries, start = self.read(tree_id), {}, 0
        while start < len(data):
            name_end = data.index(b"\0", start)
            mode, name = data[start:name_end].split(b" ", 1)
            start = name_end + 21
            entries[name] = FileState(int(mode, 8), data[name_end + 1 : start].hex())
        return entries

    def compare(self, old_tree: str, new_tree: str, root: Path) -> Iterator[Difference]:
        """Yields what differs between two snapshots. A folder is given by its mode, with an empty id."""
        waiting = [(root, old_tree, new_tree)]
        while waiting:
            folder, old_tree, new_tree = waiting.pop()
            if old_tree == new_tree:
                continue
            old, new = (self.read_tree(tree) if tree else {} for tree in (old_tree, new_tree))
            for name in {name for name, _ in old.items() ^ new.items()}:
                path = folder / os.fsdecode(name)
                (before, old_tree), (after, new_tree) = _split(old.get(name)), _split(new.get(name))
                if before != after:
                    yield Difference(path, before, after)
                if before != UNSAVED:
                    waiting.append((path, old_tree, new_tree))

    def unreachable(self, keep: set[str]) -> list[Path]:
        """Returns the files of all objects that are neither in `keep` nor in a snapshot that is."""
        files = {path.parent.name + path.name: path for path in self.folder.glob("objects/*/*")}
        waiting = list(keep)
        while waiting:
            if (path := files.pop(object_id := waiting.pop(), None)) and _is_tree(path):
                with suppress(MissingCopyError):
                    waiting += (state.id for state in self.read_tree(object_id).values())
        return list(files.values())

    def _path(self, object_id: str) -> str:
        return f"{self.folder}/objects/{object_id[:2]}/{object_id[2:]}"


def prune_checkpoints(home: Home, keep: set[str], delete: bool) -> Iterator[tuple[Path, int]]:
    """Yields each store with the bytes in it that `keep` does not need. One that is open is skipped."""
    for folder in sorted(home.swifty.glob(f"projects/*/{STORE_NAME}")):
        store, lock = Store(folder), os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            unused = store.unreachable(keep)
            size = sum(path.stat().st_size for path in unused)
            if delete and unused:
                # The stamps go first, since they say which contents need not be saved again.
                for path in (store.stamps_file, *unused):
                    path.unlink(missing_ok=True)
        except BlockingIOError:
            continue
        finally:
            os.close(lock)
        if unused:
            yield folder, size


def _write_object(path: str, data: bytes) -> None:
    """Writes atomically. It uses no `Path`, which would double the time of a first snapshot."""
    with suppress(FileExistsError):
        os.mkdir(path.rpartition("/")[0], 0o700)  # noqa: PTH102
    draft = f"{path}.{secrets.token_hex(4)}"
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
        os.replace(draft, path)  # noqa: PTH105
    except OSError:
        Path(draft).unlink(missing_ok=True)
        raise


def _split(state: FileState | None) -> tuple[FileState | None, str]:
    """Parts a folder's own state from the id of its tree."""
    return (FileState(state.mode, ""), state.id) if state and state.is_folder else (state, "")


def _is_tree(path: Path) -> bool:
    with suppress(zlib.error), path.open("rb") as file:
        return zlib.decompressobj().decompress(file.read(1024), 5) == b"tree "
    return False
