"""A conversation as Markdown, with all that the person has seen."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from swifty_tui.base.masking import mask_likely_secrets
from swifty_tui.base.paths import Home, write_private
from swifty_tui.base.terminal_codes import without_codes
from swifty_tui.base.text import fenced, format_tokens
from swifty_tui.conversation.conversation import Conversation, Timeline
from swifty_tui.conversation.log import StorageError
from swifty_tui.conversation.narration import Narrator
from swifty_tui.protocol.events import Compacted, Event, MessageAdded, ReplyFinished, ToolFinished

SPEAKERS = {"continuation": "Swifty, to the model", "shell": "You, in the shell"}


def export(
    conversation: Conversation, project: Path, home: Home, name: str, mask: Callable[[str], str]
) -> Path:
    """Writes the conversation to a new private file, by default under ~/.swifty/exports."""
    narrator = Narrator(project)

    def told(timeline: Timeline) -> list[str]:
        return [part for line in timeline for event in narrator.tell(*line) for part in _sections(event)]

    sections = [f"# Conversation {conversation.ledger.name or conversation.id}", *told(conversation.timeline)]
    for branch in reversed(conversation.left_branches()):
        sections += ["# Set aside by a rewind", *told(branch.entries)]
    data = mask_likely_secrets(mask(without_codes("\n\n".join(sections) + "\n"))).encode()
    path = project / home.expand(name) if name else home.swifty / "exports"
    if not name or os.path.isdir(path):  # noqa: PTH112 (it may be too long)
        path /= f"{conversation.log.path.stem}.md"
    try:
        (_write_new if name else write_private)(path, data)
    except OSError as error:
        raise StorageError(f"Cannot export to {home.shorten(path)}: {error.strerror}.") from error
    return path


def _write_new(path: Path, data: bytes) -> None:
    """Overwrites nothing, and leaves no half of a file in the way of the next try."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
    except OSError:
        path.unlink()
        raise


def _sections(event: Event) -> Iterator[str]:
    match event:
        case MessageAdded():
            yield f"## {SPEAKERS.get(event.origin, 'You')}"
            yield event.text if event.origin in ("user", "synthetic") else _fenced(event.text)
        case ReplyFinished() if event.text.strip():
            yield f"## Swifty\n\n{event.text}"
        case ToolFinished():
            yield f"### {event.name}{' (failed)' * event.failed}"
            if not event.diff or event.exit_status is not None:
                yield _fenced(msgspec.json.encode(event.arguments).decode(), "json")
                yield _fenced(event.output)
            if event.diff:
                yield _fenced(event.diff, "diff")
        case Compacted() if event.summary:
            before, after = format_tokens(event.tokens_before), format_tokens(event.tokens_after)
            yield f"## Compacted from {before} to {after} tokens"
            yield _fenced(event.summary, "markdown")


def _fenced(text: str, language: str = "") -> str:
    # The codes go first, since backticks on both sides of one could end the fence.
    return fenced(without_codes(text), language)
