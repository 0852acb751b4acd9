"""A conversation as Markdown, with all that the person has seen."""

import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from swifty_tui.base.paths import Home, write_private
from swifty_tui.base.text import format_tokens
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.log import StorageError
from swifty_tui.conversation.narration import Narrator
from swifty_tui.protocol.events import Compacted, Event, MessageAdded, ReplyFinished, ToolFinished

SPEAKERS = {"continuation": "Swifty, to the model", "shell": "You, in the shell"}


def export(conversation: Conversation, project: Path, home: Home, name: str) -> Path:
    """Writes the conversation to a new file, by default under ~/.swifty/exports, and returns its path."""
    sections = [f"# Conversation {conversation.id}"]
    sections += [section for event in Narrator(project).history(conversation) for section in _sections(event)]
    data = ("\n\n".join(sections) + "\n").encode()
    if not name:
        path = home.swifty / "exports" / f"{conversation.log.path.stem}.md"
        write_private(path, data)
        return path
    path = project / home.expand(name)
    if path.is_dir():
        path /= f"{conversation.log.path.stem}.md"
    try:
        with path.open("xb") as file:
            file.write(data)
    except OSError as error:
        raise StorageError(f"Cannot export to {home.shorten(path)}: {error.strerror}.") from error
    return path


def _sections(event: Event) -> Iterator[str]:
    match event:
        case MessageAdded():
            yield f"## {SPEAKERS.get(event.origin, 'You')}"
            yield event.text if event.origin in ("user", "synthetic") else _fenced(event.text)
        case ReplyFinished() if event.text.strip():
            yield f"## Swifty\n\n{event.text}"
        case ToolFinished():
            yield f"### {event.name}{' (failed)' * event.failed}"
            if not event.diff:
                yield _fenced(msgspec.json.encode(event.arguments).decode(), "json")
            yield _fenced(event.diff, "diff") if event.diff else _fenced(event.output)
        case Compacted() if event.summary:
            before, after = format_tokens(event.tokens_before), format_tokens(event.tokens_after)
            yield f"## Compacted from {before} to {after} tokens"
            yield _fenced(event.summary, "markdown")


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
