"""The few words that name a tool and say what has become of an item, for the chat and the panels."""

import re

from swifty_tui.base.text import format_bytes
from swifty_tui.protocol.values import CallLabel, ItemMark, Spill
from swifty_tui.ui.text import DROPPED, PINNED, SNIPPED, SPILLED, counted, one_line

# The last lines of a command's result that are meant for the model. The headline tells the person as much.
_NOTES_FOR_THE_MODEL = re.compile(
    r"\[No output\]|\[Exit status \d+\]|\[Terminal codes left out\..*\]|</persisted-output>"
)


def tool_title(name: str) -> str:
    """`mcp__github__get_issue` reads as `github:get_issue`."""
    if name.startswith("mcp__"):
        name = name.removeprefix("mcp__").replace("__", ":", 1)
    return one_line(name)


def may_hide_failure(label: CallLabel) -> bool:
    """Says whether a command that exits with 0 may still have failed, as `pytest | tail` can."""
    return label.kind == "execute" and "|" in label.subject


def printed(output: str) -> str:
    """Returns a command's result without the notes that Swifty ends it with."""
    lines = output.rstrip().rsplit("\n", 3)
    while lines and _NOTES_FOR_THE_MODEL.fullmatch(lines[-1]):
        lines.pop()
    return "\n".join(lines)


def marker(spill: Spill | None = None, mark: ItemMark | None = None) -> str:
    """Says whether an item was spilled, snipped, dropped or pinned. Empty if it is in the context whole."""
    parts = []
    if mark and mark.state == "snipped":
        parts.append(f"{SNIPPED} snipped {counted(mark.chars, 'char')}")
    elif mark and mark.state == "dropped":
        parts.append(f"{DROPPED} dropped {counted(mark.chars, 'char')}")
    elif spill:
        parts.append(
            f"{SPILLED} spilled {format_bytes(spill.original_bytes)} → {format_bytes(spill.kept_bytes)}"
        )
    if mark and mark.pinned:
        parts.append(f"{PINNED} pinned")
    return "  ".join(parts)
