"""Naming, identifying and replacing files."""

import codecs
import contextlib
import errno
import functools
import hashlib
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.base.text import valid_unicode

BLOCK_BYTES = 1 << 20
# Smaller files are hashed every time, since two quick writes can leave the same time stamps.
REMEMBER_ABOVE_BYTES = 16 << 20
MAX_PATH_CHARS = 4_096
# Why a new file cannot take an old one's place: its owner, its attributes, its folder, or a mount over it.
NO_TWIN_ERRORS = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP, errno.EBUSY, errno.EROFS)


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
    with path.open("rb") as file:
        return scan_stream(file)


def scan_stream(file: BinaryIO) -> FileScan:
    digest, newlines, unfinished = hashlib.sha256(), [0], False
    while block := file.read(BLOCK_BYTES):
        digest.update(block)
        newlines.append(newlines[-1] + block.count(b"\n"))
        unfinished = not block.endswith(b"\n")
    return FileScan(digest.hexdigest(), file.tell(), newlines[-1] + unfinished, tuple(newlines))


def file_version(path: Path) -> str | None:
    """Returns a hash of a file's content, or None if there is no such file."""
    return scan(path).version if path.is_file() else None


def replace_file(path: Path, data: bytes) -> None:
    """Writes through links, makes missing folders, and changes nothing of a file but its content.

    The write is atomic if a new file can be made just like the old one. That is not so for a file with hard
    links or another owner, nor where Python cannot copy extended attributes, as on macOS.
    """
    target = real_path(path)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        _rename_into_place(target, data, None)
        return
    status = target.stat()
    if status.st_nlink == 1 and hasattr(os, "listxattr"):
        try:
            _rename_into_place(target, data, status)
            return
        except OSError as error:
            if error.errno not in NO_TWIN_ERRORS:
                raise
    _write_in_place(target, data, status)


def _rename_into_place(target: Path, data: bytes, old: os.stat_result | None) -> None:
    draft = target.with_name(f".swifty-{secrets.token_hex(8)}")
    # A new file gets its mode from the umask or the folder's ACL. Another stays private until it has its own.
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        if old:
            _copy_attributes(target, draft, old)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _copy_attributes(source: Path, copy: Path, status: os.stat_result) -> None:
    """Copies the owner, the extended attributes, among them the ACL, and last the mode, which they change."""
    os.chown(copy, status.st_uid, status.st_gid)
    names = os.listxattr(source)
    for inherited in set(os.listxattr(copy)) - set(names):
        os.removexattr(copy, inherited)
    for name in names:
        os.setxattr(copy, name, os.getxattr(source, name))
    copy.chmod(stat.S_IMODE(status.st_mode))


def _write_in_place(target: Path, data: bytes, old: os.stat_result) -> None:
    """Overwrites a file. It grows first, so that a full disk is met while the old content is still whole."""
    try:
        with target.open("ab") as file:
            file.write(data[old.st_size :])
    except OSError:
        os.truncate(target, old.st_size)
        raise
    with target.open("r+b") as file:
        file.write(data)
        file.truncate()
    with contextlib.suppress(PermissionError):  # writing clears setuid, and only the owner can set it again
        if target.stat().st_mode != old.st_mode:
            target.chmod(stat.S_IMODE(old.st_mode))


def in_style_of(before: bytes, content: bytes) -> bytes:
    """Gives `content` the byte order mark and line ends of the old file, since ReadFile shows neither."""
    if b"\r\n" not in content and 0 < before.count(b"\r\n") == before.count(b"\n"):
        content = content.replace(b"\n", b"\r\n")
    if before.startswith(codecs.BOM_UTF8):
        content = codecs.BOM_UTF8 + content.removeprefix(codecs.BOM_UTF8)
    return content


def is_read_only(path: Path) -> bool:
    """Says whether a file may not be written. Its mode counts also for root, who could ignore it."""
    return not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def is_utf16(start: bytes) -> bool:
    return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def require_project(project: Path) -> None:
    if not project.is_dir():
        raise ToolError(f"The project's folder, {valid_unicode(str(project))}, has been renamed or deleted.")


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
    if len(name) > MAX_PATH_CHARS:
        raise ToolError(f"The path is too long: the limit is {MAX_PATH_CHARS:,} characters.")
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
