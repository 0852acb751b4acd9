"""Naming, identifying and replacing files."""

import contextlib
import functools
import hashlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home, write_atomically
from swifty_tui.base.record import Record
from swifty_tui.base.text import valid_unicode

BLOCK_BYTES = 1 << 20
# Smaller files are hashed every time, since two quick writes can leave the same time stamps.
REMEMBER_ABOVE_BYTES = 16 << 20
# The mask can be read only by setting it.
UMASK = os.umask(0o077)
os.umask(UMASK)


class FileScan(Record):
    """A file's hash and size, and an index by which a line can be found without reading up to it."""

    version: str
    size: int
    lines: int
    newlines_before: tuple[int, ...]  # for each block of BLOCK_BYTES


def version_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def scan(path: Path) -> FileScan:
    status = path.stat()
    if status.st_size <= REMEMBER_ABOVE_BYTES:
        return _scan(path)
    return _remembered_scan(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@functools.lru_cache(maxsize=16)
def _remembered_scan(path: Path, stamp: tuple[int, ...]) -> FileScan:
    return _scan(path)


def _scan(path: Path) -> FileScan:
    digest, newlines, unfinished = hashlib.sha256(), [0], False
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            digest.update(block)
            newlines.append(newlines[-1] + block.count(b"\n"))
            unfinished = not block.endswith(b"\n")
        return FileScan(digest.hexdigest(), file.tell(), newlines[-1] + unfinished, tuple(newlines))


def file_version(path: Path) -> str | None:
    """Returns a hash of a file's content, or None if there is no such file."""
    return scan(path).version if path.is_file() else None


def replace_file(path: Path, data: bytes) -> None:
    """Writes atomically, through links, keeping the mode and making missing folders."""
    target = real_path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o666 & ~UMASK
    write_atomically(target, data, mode)


def real_path(path: Path) -> Path:
    """Resolves links. Unlike `Path.resolve`, it leaves a loop for the next system call to report."""
    return Path(os.path.realpath(path))


def recordable_path(path: Path) -> Path:
    """Returns the real path of a file to read or write, and refuses one that the log could not store."""
    target = real_path(path)
    if (shown := valid_unicode(str(target))) != str(target):
        raise ToolError(f"The file's real path, {shown}, is not UTF-8. Use Bash for it.")
    return target


def locate(name: str, project: Path, home: Home) -> Path:
    """Returns the absolute path that the model means. Links stay in it, so that rules see both names."""
    if "\0" in name:
        raise ToolError("A path cannot contain a NUL character.")
    path = project / home.expand(name)
    return real_path(path) if ".." in path.parts else path


def display_name(path: Path, project: Path, home: Home) -> str:
    name = str(path.relative_to(project)) if path.is_relative_to(project) else home.shorten(path)
    return os.fsencode(name).decode(errors="replace")


def require_regular_file(path: Path, name: str) -> None:
    """Refuses a folder, and a pipe or device, whose opening could block for ever."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise ToolError(f"{name} is a folder. Glob lists its files.")
    if not stat.S_ISREG(mode):
        raise ToolError(f"{name} is a pipe, socket or device, not a regular file.")


@contextlib.contextmanager
def explained(attempt: str) -> Iterator[None]:
    """Turns a failure of the system into a message for the model."""
    try:
        yield
    except OSError as error:
        raise ToolError(f"Cannot {attempt}: {error.strerror or error}.") from error


def as_text(data: bytes | bytearray) -> str:
    """Decodes bytes for the model. NUL becomes its symbol, since some servers reject it."""
    return data.decode(errors="replace").replace("\0", "␀")
