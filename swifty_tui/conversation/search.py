"""Finds a text, in any letter case, in all that a conversation has held."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from swifty_tui.base.text import first_line
from swifty_tui.conversation import entries
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.item import as_text, message_of, speaker_of, spill_of
from swifty_tui.conversation.narration import title_of
from swifty_tui.conversation.repair import read_line
from swifty_tui.protocol.events import Found
from swifty_tui.protocol.values import Match

MAX_MATCHES = 200
MARGIN_CHARS = 60
BLOCK_CHARS = 1 << 20


def find(conversation: Conversation, query: str) -> Found:
    """Finds the first match in each message and saved output, also in the branches that rewinds left."""
    left = dict(line for branch in conversation.left_branches() for line in branch.entries)
    everything = dict(conversation.timeline) | left
    replies = (entry for entry in everything.values() if isinstance(entry, entries.Reply))
    calls = {call.id: call for reply in replies for call in reply.calls}
    matches: list[Match] = []
    for entry_id in sorted(everything, reverse=True) if query.strip() else ():
        entry = everything[entry_id]
        if isinstance(entry, entries.Content) and (place := _place_in_entry(entry, query)):
            if len(matches) == MAX_MATCHES:
                return Found(query, tuple(matches), more=True)
            named = isinstance(entry, entries.Result)
            title = title_of(entry, calls, conversation.project) if named else speaker_of(entry)
            title += " (rewound)" if entry_id in left else ""
            matches.append(Match(entry_id, title, place[1], place[0]))
    return Found(query, tuple(matches))


def excerpt_in_log(path: Path, query: str) -> str:
    """Returns the text around the first match in a stored conversation, or "" if there is none."""
    encoded = msgspec.json.encode(query).decode()[1:-1].lower()
    with path.open("rb") as lines:
        for line in lines:
            entry = read_line(line) if encoded in line.decode(errors="replace").lower() else None
            is_note = isinstance(entry, entries.UserMessage) and entry.announced
            if (
                isinstance(entry, entries.Content)
                and not is_note
                and (place := _place(_text_of(entry), query))
            ):
                return place[1]
    return ""


def _text_of(entry: entries.Content) -> str:
    match entry:
        case entries.Summary():
            return entry.summary
        case entries.Reply():
            return f"{as_text(message_of(entry))}\n{entry.reasoning}"
        case entries.Result():
            return f"{entry.text}\n{entry.diff}" if entry.diff else entry.text
    return entry.text


def _place_in_entry(entry: entries.Content, query: str) -> tuple[int, str] | None:
    if spill := spill_of(entry):
        with suppress(FileNotFoundError):  # pruned, so the preview is all there is
            for lines_before, block in _blocks(Path(spill.path), len(query)):
                if place := _place(block, query):
                    return lines_before + place[0], place[1]
            return None
    return _place(_text_of(entry), query)


def _blocks(path: Path, overlap: int) -> Iterator[tuple[int, str]]:
    """Reads a file of any size in overlapping blocks, each with the number of lines before it."""
    lines, rest = 0, ""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        while block := file.read(BLOCK_CHARS):
            yield lines, (block := rest + block)
            lines, rest = lines + block[:-overlap].count("\n"), block[-overlap:]


def _place(text: str, query: str) -> tuple[int, str] | None:
    """Returns the line of the first match, from 1, and the text around it."""
    lowered = text.lower()
    if (at := lowered.find(query.lower())) < 0:
        return None
    start = max(at - MARGIN_CHARS, lowered.rfind("\n", 0, at) + 1)
    shown = text if len(lowered) == len(text) else lowered  # a few letters have a longer lower case
    excerpt = shown[start : at + len(query) + MARGIN_CHARS]
    return lowered.count("\n", 0, at) + 1, first_line(excerpt, len(excerpt))
