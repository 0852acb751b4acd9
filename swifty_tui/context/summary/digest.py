"""A stand-in for a summary, built with no model."""

from collections.abc import Sequence

from swifty_tui.base.text import first_line
from swifty_tui.conversation.entries import Reply, Summary
from swifty_tui.conversation.item import Item
from swifty_tui.llm.tokens import clip, count_tokens

HEADING = "No summary could be written. These were your latest steps:"


def digest(covered: Sequence[Item], limit: int) -> str:
    """The last real summary, if there was one, and as many of the latest steps as fit."""
    earlier = next((item.entry.summary for item in covered if isinstance(item.entry, Summary)), "")
    written, _, old_steps = earlier.partition(HEADING)
    written = clip(written.strip(), limit // 2)
    steps = old_steps.strip().splitlines()
    for item in covered:
        if isinstance(item.entry, Reply) and item.state != "dropped":
            said = [first_line(item.entry.text, 200)] if item.entry.text.strip() else []
            called = [first_line(f"{call.name} {call.arguments}", 160) for call in item.entry.calls]
            steps += [f"- {step}" for step in said + called]
    room = limit - count_tokens(written + HEADING)
    kept: list[str] = []
    for step in reversed(steps):
        room -= count_tokens(step) + 1
        if room < 0:
            break
        kept.append(step)
    return "\n".join([written, "", HEADING, *reversed(kept)]).strip()
