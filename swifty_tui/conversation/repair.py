"""Saves what is intact of a damaged log."""

import re
from typing import NamedTuple

import msgspec

from swifty_tui.conversation import entries
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.log import decode_entry, is_blank

LOST_RESULT = "This call's result was lost from the log. The call may or may not have run."
LOST_PROMPT = "[The first message was lost from the log.]"
LOST_LINE_END = re.compile(rb'(?<=})(?=\{"type":"\w)')


class Repaired(NamedTuple):
    data: bytes
    lost_lines: list[int]  # from 1


def read_line(line: bytes) -> entries.Entry | None:
    """Decodes a line of a log that may be damaged. A crash can leave NULs before an intact entry."""
    try:
        return decode_entry(line.rstrip(b"\0").rpartition(b"\0")[2].decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None


def repair(data: bytes, header: entries.Header, scratch: Conversation) -> Repaired:
    """Returns a log that loads, in which every call has its result. `scratch` is an empty conversation.

    A lost line leaves a stand-in, since entries name each other by line. `header` replaces a lost one.
    """
    lines = [
        (number, read_line(part))
        for number, line in enumerate(data.split(b"\n"), 1)
        for part in LOST_LINE_END.split(line)
        if not is_blank(part)
    ]
    answered = {entry.call_id for _, entry in lines if isinstance(entry, entries.Result)}
    kept: list[entries.Entry] = []
    lost = []

    def keep(entry: entries.Entry) -> None:
        scratch.apply(entry)
        kept.append(entry)

    if not lines or not isinstance(lines[0][1], entries.Header):
        keep(header)
        lost.append(1)
        lines = lines if lines and lines[0][1] else lines[1:]
    said = (at for at, line in enumerate(lines) if isinstance(line[1], entries.UserMessage | entries.Reply))
    if (at := next(said, None)) is not None and isinstance(lines[at][1], entries.Reply):
        # Providers refuse a conversation that the user has not begun.
        start = at - 1 if at and lines[at - 1][1] is None else at
        lost += [number for number, _ in lines[start:at]]
        lines[start:at] = [(0, entries.UserMessage(LOST_PROMPT))]
    for number, entry in lines:
        stand_ins = [
            entries.Result(call.id, call.name, LOST_RESULT, True) for call in scratch.view.open_calls
        ]
        if isinstance(entry, entries.UserMessage | entries.Reply):
            for result in stand_ins:
                keep(result)
        if entry and _is_sound(entry, scratch):
            keep(entry)
        else:
            lost.append(number)
            keep(next((result for result in stand_ins if result.call_id not in answered), entries.Damaged()))
    return Repaired(msgspec.json.Encoder().encode_lines(kept), sorted(lost))


def _is_sound(entry: entries.Entry, conversation: Conversation) -> bool:
    """Whether an entry fits. After lost lines, a plan may name other items than it meant."""
    if not conversation.fits(entry):
        return False
    if isinstance(entry, entries.Rewind):
        item = conversation.view.items.get(entry.to)
        return bool(item and item.is_prompt)
    return not isinstance(entry, entries.Plan) or conversation.view_after(entry).pairs_are_whole
