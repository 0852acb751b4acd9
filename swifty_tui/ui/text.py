"""Outside text made safe for a terminal, and the glyphs that the whole screen shares."""

import re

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

# Controls other than tab and newline, lone surrogates, and the marks that reorder or break a line.
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
    rf"|[{_CONTROLS}]"
)
_UNSEEN = re.compile(rf"[{_CONTROLS}\xad\u061c\u200b\u200e\u200f\u2060-\u2064\ufeff\U000e0000-\U000e007f]")


def plain(text: str) -> str:
    """Strips escape sequences and control codes. Tabs and line ends stay."""
    return _CODES.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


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
