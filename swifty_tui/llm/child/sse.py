"""Joins neighbouring deltas of an event stream, since litellm spends its CPU time per event."""

import re
from itertools import groupby

SEPARATOR = b"\n\n"
TEXT = re.compile(
    rb'"(?:content|text|reasoning_content|reasoning|thinking|arguments|partial_json|delta)": ?'
    rb'"((?:[^"\\]|\\.)[^"\\]*(?:\\.[^"\\]*)*)"'
)
# OpenAI varies these from one event to the next, and nothing reads them.
NOISE = re.compile(rb'"(?:obfuscation": ?"\w*"|sequence_number": ?\d+)')
IS_DELTA = re.compile(rb'"delta": ?\{|\.delta"')
OPENS_A_CALL = re.compile(rb'"name": ?"[^"]')


def join_deltas(data: bytes) -> bytes:
    """Joins each run of events that differ only in their text. `data` may start or end inside an event."""
    *events, unfinished = data.split(SEPARATOR)
    joined: list[bytes] = []
    for envelope, run in groupby(
        ((event, _only_text(event)) for event in events), key=lambda pair: _envelope(pair[1])
    ):
        pairs = list(run)
        first, text = pairs[0]
        if envelope is None or text is None:
            joined += (event for event, _ in pairs)
        else:
            pieces = b"".join(match[1] for _, match in pairs if match)
            joined.append(first[: text.start(1)] + pieces + first[text.end(1) :])
    return SEPARATOR.join([*joined, unfinished])


def _only_text(event: bytes) -> re.Match[bytes] | None:
    text = TEXT.search(event)
    if (
        text is None
        or not IS_DELTA.search(event)
        or TEXT.search(event, text.end())
        or OPENS_A_CALL.search(event)
    ):
        return None
    return text


def _envelope(text: re.Match[bytes] | None) -> bytes | None:
    """Returns the event without its text, for comparing it with its neighbours."""
    return text and NOISE.sub(b"", text.string[: text.start(1)] + b"\0" + text.string[text.end(1) :])
