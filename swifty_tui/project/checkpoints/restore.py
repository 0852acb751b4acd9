"""Reads the present state of single paths, and puts earlier states back."""

import os
import secrets
import stat
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from swifty_tui.base.paths import write_atomically
from swifty_tui.project.checkpoints.scanner import save_file
from swifty_tui.project.checkpoints.store import UNSAVED, Difference, FileState, Store
from swifty_tui.project.files import real_path, replace_file

# More than a snapshot takes, since a rewind keeps a copy of all that it overwrites.
MAX_REPLACED_BYTES = 256 << 20


def present_state(store: Store, path: Path) -> FileState | None:
    """Saves what is at a path, covered by snapshots or not. Nothing counts that lies behind a link."""
    try:
        if real_path(path.parent) != path.parent:
            return None
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        return UNSAVED
    if stat.S_ISDIR(status.st_mode):
        return FileState(status.st_mode, "")
    return save_file(store, bytes(path), status, MAX_REPLACED_BYTES)


def restore(store: Store, changes: Sequence[Difference], edited: Container[Path] = ()) -> dict[Path, OSError]:
    """Takes each path from `before` to `after`, and returns those for which that failed.

    A file is replaced in one step, so a crash leaves it in one of the two states. A folder is removed only
    if it is empty, and stays without complaint if it holds something that is not among the changes.
    Files in `edited` are written back as an edit writes, which keeps their hard links and attributes.
    """
    failed: dict[Path, OSError] = {}
    downwards = sorted(changes, key=lambda change: change.path.parts)
    upwards = downwards[::-1]
    put = partial(_put, edited=edited)
    for action, order in ((_open_up, downwards), (_clear, upwards), (put, downwards), (_set_mode, upwards)):
        for change in order:
            if change.path not in failed:
                try:
                    action(store, change)
                except OSError as error:
                    failed[change.path] = error
    return failed


def _open_up(store: Store, change: Difference) -> None:
    """Makes a folder writable for as long as its content is restored."""
    if change.before and change.before.is_folder and ~change.before.mode & stat.S_IRWXU:
        change.path.chmod(stat.S_IMODE(change.before.mode) | stat.S_IRWXU)


def _clear(store: Store, change: Difference) -> None:
    """Removes what must go, or cannot be replaced in one step."""
    path, before, after = change
    if not before or (after and after.is_folder == before.is_folder):
        return
    if not before.is_folder:
        _require(store, path, before)
        path.unlink()
    elif after or not any(path.iterdir()):
        path.rmdir()


def _put(store: Store, change: Difference, edited: Container[Path]) -> None:
    path, before, after = change
    if not after:
        return
    if real_path(path.parent) != path.parent:
        raise OSError("a link has taken the place of its folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    if after.is_folder:
        if not (before and before.is_folder):
            path.mkdir(stat.S_IMODE(after.mode) | stat.S_IRWXU)
        return
    _require(store, path, None if before and before.is_folder else before)
    if stat.S_ISLNK(after.mode):
        draft = path.with_name(f".swifty-{secrets.token_hex(4)}")
        draft.symlink_to(os.fsdecode(store.read(after.id)))
        draft.replace(path)
    elif path in edited and before and before.mode == after.mode:
        replace_file(path, store.read(after.id))
    else:
        _write(path, store.read(after.id), stat.S_IMODE(after.mode))


def _write(path: Path, content: bytes, mode: int) -> None:
    """Writes a new file, never into the old one, which may have other names by now."""
    owner = (path if os.path.lexists(path) else path.parent).lstat()
    write_atomically(path, content, mode & ~(stat.S_ISUID | stat.S_ISGID))
    with suppress(PermissionError):
        os.chown(path, owner.st_uid, owner.st_gid)
        path.chmod(mode)


def _set_mode(store: Store, change: Difference) -> None:
    if change.after and change.after.is_folder:
        change.path.chmod(stat.S_IMODE(change.after.mode))


def _require(store: Store, path: Path, expected: FileState | None) -> None:
    if present_state(store, path) not in (expected, None):
        raise OSError("it changed during the rewind")
