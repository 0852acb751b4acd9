"""Turns what a terminal sends into events, in its legacy, modifyOtherKeys and kitty encodings.

Textual's own parser types out any sequence that it does not know or that is long, loses alt on most
keys, and takes seconds over a large paste. Its tables of keys and its mouse decoding are still used.
"""

import re
import sys
from collections.abc import Iterator
from itertools import groupby

from textual import events

from swifty_tui.ui.textual_patches import SequenceTable

ESC = "\x1b"
PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"
# How long to wait for the rest of something, in seconds.
ESCAPE_WAIT, SEQUENCE_WAIT, PASTE_WAIT = 0.05, 0.5, 5.0
BURST_KEYS = 100  # more keys at once than anyone types
BURST_PIECE_CHARS = 1000  # a paste this short is not folded into a label

_UNFINISHED = re.compile(r"\x1b(?:\x1b?[\[O]?|\[(?:\[|M.{0,2}|[0-?]{0,65536}[ -/]{0,8}))", re.DOTALL)
_TOKEN = re.compile(
    r"""\x1b\x1b[\[O][A-D]                        # alt and an arrow, in rxvt and iTerm2
      | \x1b\[(?:\[[A-E]|M...)                    # a function key of the Linux console; an X10 mouse report
      | \x1b\[(?:[0-?]+[ -/]*[@-~]?|[ -/]*[@-~])  # a control sequence, also one that was cut off
      | \x1bO[A-Za-z]
      | \x1b[A-Za-z0-9\r\x08\x7f]                 # alt and a key
      | .""",
    re.VERBOSE | re.DOTALL,
)
_MOUSE = re.compile(r"\x1b\[<\d{1,5};\d{1,5};\d{1,5}[Mm]")
_MODIFY_OTHER_KEYS = re.compile(r"\x1b\[27;(\d{1,3});(\d{1,7})~")
# Asking for modifyOtherKeys must not take ctrl+h, ctrl+i and ctrl+m from those who use them.
_USUAL_CONTROL_CODES = {f"\x1b[27;5;{ord(letter)}~": chr(ord(letter) & 31) for letter in "him"}
_KEY = re.compile(
    r"""\x1b\[ (?P<code>\d{0,7}) (?: :(?P<shifted>\d{0,7}) (?: :(?P<latin>\d{0,7}) )? )?
        (?: ;(?P<modifiers>\d{0,3}) (?: :(?P<action>\d) )? (?: ;(?P<text>\d{1,7}(?::\d{1,7})*)? )? )?
        (?P<final>[u~ABCDFHPQRS])""",
    re.VERBOSE,
)
_RELEASED = "3"
_MODIFIER_BITS = {"shift": 1, "alt": 2, "ctrl": 4, "super": 8, "hyper": 16, "meta": 32}
_FUNCTIONAL_CODES = range(57344, 63744)
_MODIFIER_KEY_CODES = {57358, 57359, 57360, *range(57441, 57455)}
# For terminals that do not say which Latin letter is on a key.
_LATIN_OF_RUSSIAN = dict(zip("йцукенгшщзфывапролдячсмить", "qwertyuiopasdfghjklzxcvbnm", strict=True))
# Legacy terminals cannot tell these apart, so people use them as one.
_SAME_KEY = {
    "shift+backspace": "backspace",
    "ctrl+left_square_bracket": "escape",
    "ctrl+shift+minus": "ctrl+underscore",
    "ctrl+shift+underscore": "ctrl+underscore",
}


class InputParser:
    """Call `feed` with each piece of input, and `give_up` if nothing has come for `wait` seconds."""

    def __init__(self) -> None:
        self._table = SequenceTable()
        self._held = ""  # what may be the start of a sequence
        self._pasted: list[str] | None = None

    @property
    def wait(self) -> float | None:
        """None if the parser is not in the middle of anything."""
        if self._pasted is not None:
            return PASTE_WAIT
        if not self._held:
            return None
        return ESCAPE_WAIT if len(self._held.lstrip(ESC)) <= 1 else SEQUENCE_WAIT

    def feed(self, text: str) -> list[events.Event]:
        return list(self._parse(text, final=False))

    def give_up(self) -> list[events.Event]:
        """Takes what is held as complete, so that a lone ESC is the escape key."""
        return list(self._parse("" if self._pasted is None else PASTE_END, final=True))

    def _parse(self, text: str, final: bool) -> Iterator[events.Event]:
        text, self._held, at = self._held + text, "", 0
        while at < len(text):
            if self._pasted is not None:
                end = text.find(PASTE_END, at)
                if end < 0:
                    end = max(at, len(text) - len(PASTE_END))  # its end marker may have been cut in two
                    self._pasted.append(text[at:end])
                    self._held = text[end:]
                    return
                yield events.Paste("".join([*self._pasted, text[at:end]]).replace("\x00", ""))
                self._pasted, at = None, end + len(PASTE_END)
            elif not final and _UNFINISHED.fullmatch(text, at):
                self._held = text[at:]
                return
            elif token := _TOKEN.match(text, at):
                at = token.end()
                yield from self._decode(token[0])

    def _decode(self, token: str) -> Iterator[events.Event]:
        if len(token) == 1:
            yield from self._table.keys_for(token)
        elif token == PASTE_START:
            self._pasted = []
        elif token in ("\x1b[I", "\x1b[O"):
            yield events.AppFocus() if token.endswith("I") else events.AppBlur()
        elif len(token) == 2 or token[1] == ESC:
            for key in self._table.keys_for(token[1:]):
                yield _named_key(key.key.lower(), {"alt", "shift"} if key.key.isupper() else {"alt"})
        elif _MOUSE.fullmatch(token):
            if isinstance(mouse := self._table.parse_mouse_code(token), events.Event):
                yield mouse
        elif other := _MODIFY_OTHER_KEYS.fullmatch(token):
            yield from self._decode(_USUAL_CONTROL_CODES.get(token) or f"\x1b[{other[2]};{other[1]}u")
        elif report := _KEY.fullmatch(token):
            yield from self._reported_keys(report)
        elif token[1] == "O" or (len(token) <= 6 and ":" not in token):  # all others are dropped
            yield from self._table.keys_for(token)

    def _reported_keys(self, report: re.Match[str]) -> Iterator[events.Key]:
        """Decodes a key that comes as a number with modifiers: https://sw.kovidgoyal.net/kitty/keyboard-protocol"""
        code, bits = int(report["code"] or 1), max(int(report["modifiers"] or 1) - 1, 0)
        modifiers = {name for name, bit in _MODIFIER_BITS.items() if bits & bit}
        if report["action"] == _RELEASED or code in _MODIFIER_KEY_CODES:
            return
        text = "".join(_character(number) for number in (report["text"] or "").split(":"))
        letter = _character(str(code)) if report["final"] == "u" and code not in _FUNCTIONAL_CODES else ""
        if letter and not text and modifiers <= {"shift"}:
            text = (_character(report["shifted"]) or letter.upper()) if modifiers else letter
        if text and modifiers <= {"shift", "alt"}:
            for character in text:
                yield from self._table.keys_for(character)
            return
        if letter := letter.lower()[:1]:
            if not letter.isascii():  # a shortcut goes by the key's place on a Latin keyboard
                letter = _character(report["latin"]) or _LATIN_OF_RUSSIAN.get(letter, letter)
            keys = self._table.keys_for(letter)
        elif report["final"] == "u" and code < 128:
            keys = self._table.keys_for(chr(code))
        else:
            keys = self._table.keys_for(f"\x1b[{code}{report['final']}") if code <= 0xFFFF else []
        yield from (_named_key(key.key, modifiers) for key in keys if code)


def join_bursts(received: list[events.Event]) -> Iterator[events.Event]:
    """Turns a flood of letters, as from a terminal that does not mark pastes, into pastes for any field."""
    for are_letters, group in groupby(received, key=lambda event: bool(_letter_of(event))):
        run = list(group)
        if are_letters and len(run) > BURST_KEYS:
            for start in range(0, len(run), BURST_PIECE_CHARS):
                yield events.Paste("".join(map(_letter_of, run[start : start + BURST_PIECE_CHARS])))
        else:
            yield from run


def _letter_of(event: events.Event) -> str:
    return (event.character or "") if isinstance(event, events.Key) and event.is_printable else ""


def _character(number: str | None) -> str:
    """Returns the character with a decimal code point, or nothing for a control code or a bad number."""
    code = int(number or 0)
    is_text = 0x20 <= code < 0x7F or 0xA0 <= code < 0xD800 or 0xE000 <= code <= sys.maxunicode
    return chr(code) if is_text else ""


def _named_key(name: str, modifiers: set[str]) -> events.Key:
    key = "+".join([*sorted(modifiers), name])
    return events.Key(_SAME_KEY.get(key, key), None)
