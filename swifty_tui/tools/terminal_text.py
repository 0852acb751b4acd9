"""Reduces what a command printed to what a terminal would be left showing."""

import re

ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][0-B]|[78=>])")
LINE_START = re.compile(r"\x1b\[[01]?G")
LINES_UP = re.compile(r"\x1b\[(\d{0,3})[AF]")
BACKSPACES = re.compile("(\b+)")


def final_text(printed: str) -> str:
    """Returns `printed` without colour codes, and with only the last frame of each progress bar."""
    if not any(code in printed for code in "\x1b\r\b"):
        return printed
    lines: list[str] = []
    for line in printed.split("\n"):
        *overdrawn, last = LINES_UP.split(line)
        if up := sum(int(count or 1) for count in overdrawn[1::2]):
            del lines[-up:]
        frames = ESCAPE.sub("", LINE_START.sub("\r", last.removesuffix("\r"))).split("\r")
        shown = next((frame for frame in reversed(frames) if frame.strip()), frames[0])
        lines.append(_without_backspaces(shown) + ("\r" if line.endswith("\r") else ""))
    return "\n".join(lines)


def _without_backspaces(line: str) -> str:
    if "\b" not in line:
        return line
    kept: list[str] = []
    for piece in BACKSPACES.split(line):
        if piece.startswith("\b"):
            del kept[-len(piece) :]
        else:
            kept += piece
    return "".join(kept)
