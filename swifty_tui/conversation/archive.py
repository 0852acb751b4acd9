"""The conversations under ~/.swifty/sessions: starting, finding, reopening and copying them."""

import json
import mmap
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from swifty_tui.base.paths import Home, main_checkout, write_private
from swifty_tui.base.text import first_line, valid_unicode
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import FORMAT, Entry, Header, Named, UserMessage
from swifty_tui.conversation.log import DamagedError, InUseError, Log, StorageError, is_blank
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.conversation.repair import read_line, repair
from swifty_tui.conversation.search import excerpt_in_log
from swifty_tui.protocol.values import ConversationRow

DATE_CHARS = len("2000-01-01-")
FORK_SUFFIX = re.compile(r" \(fork(?: (\d{1,9}))?\)$")


def start_conversation(project: Path, home: Home, inside: Conversation | None = None) -> Conversation:
    """Starts a conversation. That of a delegated task is kept `inside` its parent's saved outputs."""
    path = _new_path(home)
    outputs = Outputs((inside.outputs.folder if inside else home.outputs) / id_of(path), home)
    conversation = Conversation(project, Log(outputs.folder / "log.jsonl" if inside else path, home), outputs)
    conversation.append(_header(id_of(path), project))
    return conversation


def resolve_id(project: Path, home: Home, wanted: str) -> str:
    """Returns the id of the conversation that has this id, start of an id, or name. It opens nothing."""
    return id_of(_find_log(project, home, wanted))


def resume_conversation(project: Path, home: Home, wanted: str) -> Conversation:
    """Opens what `resolve_id` finds. If that is damaged, or open in another Swifty, it opens a copy."""
    path = _find_log(project, home, wanted)
    try:
        return _load(path, project, home)
    except InUseError:
        try:
            copy = _open_copy(path.read_bytes(), project, home)
        except DamagedError:
            copy = _open_repaired(path, project, home)
        copy.just_copied = True
        return copy
    except DamagedError:
        return _open_repaired(path, project, home)


def _open_repaired(path: Path, project: Path, home: Home) -> Conversation:
    data, lost = repair(path.read_bytes(), _header(id_of(path), project), _unloaded(path, project, home))
    copy = _open_copy(data, project, home)
    lines = ", ".join(map(str, lost[:10])) + (f" and {len(lost) - 10} more" if len(lost) > 10 else "")
    left_out = f"Left out: line{'s' * (len(lost) > 1)} {lines}." if lost else "No entry was lost."
    copy.damage = f"{home.shorten(path)} is damaged, so you are in a copy of what is intact. {left_out}"
    return copy


def fork_conversation(conversation: Conversation, before_item: int | None = None) -> Conversation:
    """Opens a copy, as it is now or as it was before one of its messages. They share saved outputs."""
    data = b"".join(conversation.log.read().splitlines(keepends=True)[:before_item])
    fork = _open_copy(data, conversation.project, conversation.outputs.home)
    if name := conversation.ledger.name:
        fork.append(Named(_name_of_fork(name)))
    return fork


def _name_of_fork(name: str) -> str:
    if earlier := FORK_SUFFIX.search(name):
        return f"{name[: earlier.start()]} (fork {int(earlier[1] or 1) + 1})"
    return f"{name} (fork)"


def list_conversations(project: Path | None, home: Home, query: str = "") -> Iterator[ConversationRow]:
    """Lists the conversations of the project's repository, or all of them, newest first."""
    here = _header("", project) if project else None
    for path in sorted(all_logs(home), key=_modified, reverse=True):
        # A damaged file must not hide the others.
        with suppress(OSError, ValueError), path.open("rb") as file:
            header = _first_header(path, file, here)
            if not header or (here and not _same_repository(header, here)):
                continue
            if not (row := _row(path, file, header)):
                continue
            if here and row.project == here.project:
                row = replace(row, project="")
            if query.casefold() in f"{row.name}\n{row.title}\n{row.conversation_id}".casefold():
                yield row
            elif excerpt := excerpt_in_log(path, query):
                yield replace(row, excerpt=excerpt)


def all_logs(home: Home) -> Iterator[Path]:
    return home.sessions.glob("*.jsonl")


def id_of(log: Path) -> str:
    return log.stem[DATE_CHARS:]


def _modified(path: Path) -> float:
    with suppress(OSError):  # a dangling link, or a log that has just been deleted
        return path.stat().st_mtime
    return 0.0


def _find_log(project: Path, home: Home, wanted: str) -> Path:
    logs = {id_of(path): path for path in all_logs(home)} if wanted else {}
    found = [path for log_id, path in logs.items() if wanted in (log_id, path.stem)]
    if wanted and not found:
        # Copies share a name, and the newest is meant.
        named = (row for row in list_conversations(project, home) if row.name.casefold() == wanted.casefold())
        found = [logs[row.conversation_id] for row in named][:1]
    found = found or [path for log_id, path in logs.items() if log_id.startswith(wanted)]
    if len(found) != 1:
        problem = "Several conversations have" if found else "No conversation has"
        raise StorageError(f"{problem} the id or name {wanted!r}. `swifty-tui --resume` lists them.")
    return found[0]


def _header(conversation_id: str, project: Path) -> Header:
    root, fingerprint = main_checkout(project), ""
    # A rename keeps both. The time tells a new repository from a deleted one whose inode it has taken over.
    with suppress(OSError):
        fingerprint = str(root.stat().st_ino)
        fingerprint += f":{(root / '.git/description').stat().st_mtime_ns}"
    return Header(FORMAT, conversation_id, valid_unicode(str(project)), valid_unicode(str(root)), fingerprint)


def _first_header(path: Path, file: BinaryIO, here: Header | None) -> Header | None:
    """Reads a log's header. Without one, a log belongs here if its start still names this project."""
    lines = (line for line in file if not is_blank(line))
    if isinstance(header := read_line(first := next(lines, b"")), Header):
        return header
    start = (first + next(lines, b"")).decode(errors="replace")  # the system prompt names it too
    file.seek(0)
    return replace(here, conversation_id=id_of(path)) if here and _names(start, here.project) else None


def _names(text: str, project: str) -> bool:
    """Whether the whole path stands in JSON text, as it does in a header or a system prompt."""
    written = json.dumps(project, ensure_ascii=False)[1:-1]
    return any(f"{before}{written}{after}" in text for before, after in (('"', '"'), (" ", " (")))


def _same_repository(header: Header, here: Header) -> bool:
    repository = header.repository or str(main_checkout(Path(header.project)))
    if header.project == here.project or repository == here.repository:
        return True
    return (
        bool(header.fingerprint) and header.fingerprint == here.fingerprint and not Path(repository).exists()
    )


def _row(path: Path, file: BinaryIO, header: Header) -> ConversationRow | None:
    """Describes a log, unless nothing was said in it. `file` stands after the first line."""
    said = (entry for entry in map(read_line, file) if isinstance(entry, UserMessage))
    if not (first := next((entry for entry in said if entry.origin != "note"), None)):
        return None
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = [entry.name for entry in _later_entries(data, "named") if isinstance(entry, Named)]
        headers = [header, *(entry for entry in _later_entries(data, "header") if isinstance(entry, Header))]
    stat = path.stat()
    return ConversationRow(
        id_of(path),
        first_line(first.shown or first.text, 200),
        stat.st_mtime,
        stat.st_size,
        name=names[-1] if names else "",
        forked_from=headers[-2].conversation_id if len(headers) > 1 else "",
        project=headers[-1].project,
    )


def _later_entries(data: mmap.mmap, tag: str) -> Iterator[Entry | None]:
    """Finds the entries of one kind after the first line, without decoding the others."""
    start = 0
    while start := data.find(f'\n{{"type":"{tag}"'.encode(), start) + 1:
        data.seek(start)
        yield read_line(data.readline())


def _open_copy(data: bytes, project: Path, home: Home) -> Conversation:
    path = _new_path(home)
    try:
        write_private(path, data)
    except OSError as error:
        raise StorageError(f"Cannot write a copy to {home.shorten(path)}: {error.strerror}.") from error
    try:
        copy = _load(path, project, home)
    except StorageError:
        path.unlink()
        raise
    copy.append(_header(id_of(path), project))
    return copy


def _unloaded(path: Path, project: Path, home: Home) -> Conversation:
    return Conversation(project, Log(path, home), Outputs(home.outputs / id_of(path), home))


def _load(path: Path, project: Path, home: Home) -> Conversation:
    conversation = _unloaded(path, project, home)
    try:
        conversation.load()
        if not conversation.ledger.headers:
            raise StorageError(f"{path.name} is empty.")
        if not conversation.view.pairs_are_whole:
            raise DamagedError(f"{path.name} lacks the result of a call.")
    except StorageError:
        conversation.log.close()
        raise
    return conversation


def _new_path(home: Home) -> Path:
    return home.sessions / f"{time.strftime('%Y-%m-%d')}-{secrets.token_hex(4)}.jsonl"
