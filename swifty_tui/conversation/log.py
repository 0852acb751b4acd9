"""The append-only JSON Lines file of a conversation."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

import msgspec

from swifty_tui.base.errors import UserError
from swifty_tui.base.paths import Home, make_private_folder
from swifty_tui.base.record import Record
from swifty_tui.conversation.entries import FORMAT, Entry, Header, Settings, Setup

decode_entry = msgspec.json.Decoder[Entry](Entry).decode


class StorageError(UserError):
    """A conversation cannot be read or written. The message names the file and the cause."""


class InUseError(StorageError):
    pass


class DamagedError(StorageError):
    """A line of a log cannot be read, or does not fit the lines before it."""


class _Versioned(Record):
    format: int


class Log:
    """A conversation's file. It is locked while open, so that only one Swifty appends to it."""

    def __init__(self, path: Path, home: Home) -> None:
        self.path = path
        self.shown_path = home.shorten(path)
        self._file: FileIO | None = None
        self._size = 0
        self._held_back = b""
        self._format = FORMAT

    def load(self) -> Iterator[Entry]:
        """Takes over an existing file. What a crash has left after the last whole entry is cut off."""
        try:
            self._file = self._open()
            with self.path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    if not line.endswith(b"\n"):
                        if not _is_json(line := line.rstrip(b"\0")):
                            break
                        self._held_back = b"\n"  # the entry is whole, and an editor may have cut this off
                    elif is_blank(line) and is_blank(lines.read()):
                        break
                    yield self._decode(number, line)
                    self._size += len(line)
            if self._size < self.path.stat().st_size:
                self._file.truncate(self._size)
        except OSError as error:
            raise StorageError(f"Cannot open {self.shown_path}: {error.strerror}.") from error

    def append(self, entry: Entry, sync: bool = False) -> None:
        """Writes the whole line or none of it."""
        try:
            decode_entry(line := msgspec.json.encode(entry))
        except (ValueError, TypeError, RecursionError) as error:
            raise StorageError(
                f"Cannot write {self.shown_path}: the entry would not load: {error}"
            ) from error
        data = self._held_back + line + b"\n"
        # A conversation in which nothing is ever said leaves no file.
        if not self._size and isinstance(entry, Header | Setup | Settings):
            self._held_back = data
            return
        try:
            self._write(data, sync)
        except OSError as error:
            if self._file:
                with suppress(OSError):
                    self._file.truncate(self._size)
            raise StorageError(f"Cannot write {self.shown_path}: {error.strerror}.") from error
        self._size += len(data)
        self._held_back = b""

    def read(self) -> bytes:
        """Returns all that has been appended."""
        return (self.path.read_bytes()[: self._size] if self._size else b"") + self._held_back

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _write(self, data: bytes, sync: bool) -> None:
        self._file = self._file or self._open()
        if self._format < FORMAT:
            self._raise_format()
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        if sync:
            os.fsync(self._file.fileno())

    def _raise_format(self) -> None:
        """Changes one digit of the first line, so that an older Swifty asks for an upgrade."""
        with self.path.open("r+b") as file:
            if found := re.search(rb'"format": *(\d)', file.readline()):
                file.seek(found.start(1))
                file.write(b"%d" % FORMAT)
        self._format = FORMAT

    def _open(self) -> FileIO:
        make_private_folder(self.path.parent)
        file = FileIO(os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "a")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise InUseError(f"{self.shown_path} is open in another Swifty.") from None
        return file

    def _decode(self, number: int, line: bytes) -> Entry:
        try:
            if number == 1:
                self._format = msgspec.json.decode(line, type=_Versioned).format
            if self._format > FORMAT:
                raise StorageError(f"{self.shown_path} has format {self._format}: upgrade Swifty to open it.")
            return decode_entry(line)
        except (ValueError, RecursionError) as error:
            raise DamagedError(f"{self.shown_path}, line {number}, is damaged: {error}") from error


def is_open(path: Path) -> bool:
    """Whether some Swifty has this log open."""
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _is_json(line: bytes) -> bool:
    try:
        msgspec.json.decode(line.lstrip(b"\0"), type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def is_blank(data: bytes) -> bool:
    return not data.strip(b"\0 \t\r\n")
