"""The conversations under ~/.swifty/sessions: starting, finding and reopening them."""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from swifty_tui.base.paths import Home, write_private
from swifty_tui.base.text import first_line, valid_unicode
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import FORMAT, Header, UserMessage
from swifty_tui.conversation.log import InUseError, Log, StorageError, decode_entry
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.protocol.values import ConversationRow

DATE_CHARS = len("2000-01-01-")


def start_conversation(project: Path, home: Home, inside: Conversation | None = None) -> Conversation:
    """Starts a conversation. That of a delegated task is kept `inside` its parent's saved outputs."""
    path = _new_path(home)
    outputs = Outputs((inside.outputs.folder if inside else home.outputs) / _id_of(path), home)
    conversation = Conversation(project, Log(outputs.folder / "log.jsonl" if inside else path, home), outputs)
    conversation.append(Header(FORMAT, _id_of(path), valid_unicode(str(project))))
    return conversation


def resume_conversation(project: Path, home: Home, conversation_id: str) -> Conversation:
    """Takes an id or the start of one. If another Swifty has it open, this goes on in a copy."""
    found = [path for path in _logs(home) if conversation_id and _id_of(path).startswith(conversation_id)]
    found = found or [path for path in _logs(home) if path.stem == conversation_id]
    if len(found) != 1:
        problem = "Several conversations have" if found else "No conversation has"
        raise StorageError(f"{problem} the id {conversation_id!r}. `swifty-tui --resume` lists them.")
    try:
        return _load(found[0], project, home)
    except InUseError:
        path = _new_path(home)
        write_private(path, found[0].read_bytes())
        copy = _load(path, project, home)
        copy.append(Header(FORMAT, _id_of(path), valid_unicode(str(project))))
        copy.just_copied = True
        return copy


def list_conversations(project: Path, home: Home) -> Iterator[ConversationRow]:
    """Lists this project's conversations, newest first."""
    for path, stat in sorted(
        ((path, path.stat()) for path in _logs(home)), key=lambda pair: -pair[1].st_mtime
    ):
        # A damaged file must not hide the others; resuming it by id says what is wrong with it.
        with suppress(OSError, ValueError):
            if (title := _title(path, valid_unicode(str(project)))) is not None:
                yield ConversationRow(_id_of(path), title, stat.st_mtime, stat.st_size)


def ids_used_since(moment: float, home: Home) -> set[str]:
    """Finds the conversations used since then, and those whose saved outputs they share."""
    ids = set()
    for path in _logs(home):
        if path.stat().st_mtime >= moment:
            ids.add(_id_of(path))
            with suppress(ValueError), path.open("rb") as lines:
                ids.update(
                    entry.conversation_id for entry in map(decode_entry, lines) if isinstance(entry, Header)
                )
    return ids


def _title(path: Path, project: str) -> str | None:
    with path.open("rb") as lines:
        for entry in map(decode_entry, lines):
            if isinstance(entry, Header) and entry.project != project:
                return None
            if isinstance(entry, UserMessage) and entry.origin != "note":
                return first_line(entry.shown or entry.text, 200)
    return None


def _load(path: Path, project: Path, home: Home) -> Conversation:
    conversation = Conversation(project, Log(path, home), Outputs(home.outputs / _id_of(path), home))
    try:
        conversation.load()
        if not conversation.ledger.headers:
            raise StorageError(f"{path.name} is empty.")
    except StorageError:
        conversation.log.close()
        raise
    return conversation


def _logs(home: Home) -> Iterator[Path]:
    return home.sessions.glob("*.jsonl")


def _new_path(home: Home) -> Path:
    return home.sessions / f"{time.strftime('%Y-%m-%d')}-{secrets.token_hex(4)}.jsonl"


def _id_of(path: Path) -> str:
    return path.stem[DATE_CHARS:]
