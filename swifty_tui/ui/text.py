"""Outside text made safe for a terminal, and the glyphs that the whole screen shares."""

import re

from swifty_tui.base.terminal_codes import CONTROLS, without_codes

DONE = "✓"
RAN = "•"  # for a command whose exit status says nothing
FAILED = "×"
WARNING = "!"
SPINNER = "◐◓◑◒"
RUNNING = SPINNER[0]
ON = "●"
OFF = "○"
SPILLED = "⤓"
SNIPPED = "✂"
DROPPED = "⊘"
PINNED = "◆"
FOLDED = "▸"
UNFOLDED = "▾"
BAR = "▌"
POINTER = "›"

_UNSEEN = re.compile(rf"[{CONTROLS}\xad\u061c\u200b\u200e\u200f\u2060-\u2064\ufeff\U000e0000-\U000e007f]")


plain = without_codes


def visible(text: str) -> str:
    """Shows control codes and invisible characters as symbols, for text that is to be approved."""
    return _UNSEEN.sub(lambda match: _symbol(ord(match[0])), text)


def _symbol(code: int) -> str:
    return chr(0x2400 + code) if code < 0x20 else f"<U+{code:04X}>"


def one_line(text: str, limit: int = 400) -> str:
    """Returns the start of a text as one plain line."""
    return " ".join(plain(text[:limit]).split()) + ("…" if len(text) > limit else "")


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_seconds(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"
