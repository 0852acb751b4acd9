"""Separates reasoning that a model writes into its answer between `<think>` tags."""

from collections.abc import Iterator
from typing import Literal

from swifty_tui.llm.interface import Delta

OPENING, CLOSING = "<think>", "</think>"
# Other models' tags count only as a pair.
CLOSING_OF = {OPENING: CLOSING, "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
# The characters on both sides of a closing tag that the answer only talks about.
MENTION_SURROUNDINGS = ('""', "''", "()", "  ", " .", " ,", " :")


class ThinkTagSplitter:
    """Turns streamed content into text and reasoning deltas, wherever the pieces cut the tags.

    Reasoning counts only at the start of a reply. Some chat templates put the opening tag in the prompt, so
    that the reply has only the closing one. The text before it is then retracted and sent as reasoning.
    """

    def __init__(self) -> None:
        # "unsure" is text that a lone closing tag would still turn into reasoning.
        self._state: Literal["start", "thinking", "unsure", "thought", "answer"] = "start"
        self._held = ""  # not yet sent, because it may be the start of a tag
        self._closing = CLOSING
        self._unsure: list[str] = []
        self._has_other_reasoning = False

    def note_other_reasoning(self) -> None:
        """Records that the server sends reasoning in a field of its own, so that the text is all answer."""
        self._has_other_reasoning = True

    def add(self, piece: str, is_last: bool = False) -> Iterator[Delta]:
        self._held += piece
        if self._state == "start":
            self._read_start(is_last)
        if self._state == "thinking":
            yield from self._read_thinking(is_last)
        if self._state == "unsure":
            yield from self._read_unsure(is_last)
        if self._state == "thought":
            self._held = self._held.lstrip()
            self._state = "answer" if self._held else "thought"
        if self._state == "answer" and self._held:
            yield Delta("text", self._take(len(self._held)))

    def _read_start(self, is_last: bool) -> None:
        start = self._held.lstrip()
        if opening := next(filter(start.startswith, CLOSING_OF), None):
            self._state, self._held = "thinking", start.removeprefix(opening)
            self._closing = CLOSING_OF[opening]
        elif start.startswith(CLOSING):
            self._state, self._held = "thought", start.removeprefix(CLOSING)
        elif is_last or not any(tag.startswith(start) for tag in (*CLOSING_OF, CLOSING)):
            self._state = "answer" if self._has_other_reasoning else "unsure"

    def _read_thinking(self, is_last: bool) -> Iterator[Delta]:
        reasoning, tag, rest = self._held.partition(self._closing)
        if tag:
            self._state, self._held = "thought", rest
        else:
            reasoning = self._take_all_but_tag(is_last)
        if reasoning:
            yield Delta("reasoning", reasoning)

    def _read_unsure(self, is_last: bool) -> Iterator[Delta]:
        before, tag, after = self._held.partition(CLOSING)
        if not tag or not (after or is_last):  # the character after a tag is needed to judge it
            if text := self._take_all_but_tag(is_last):
                self._unsure.append(text)
                yield Delta("text", text)
        elif _only_mentions_tag(reasoning := "".join(self._unsure) + before, after):
            self._state = "answer"
        else:
            self._state, self._held = "thought", after
            if self._unsure:
                yield Delta("retract", "")
            yield Delta("reasoning", reasoning)

    def _take_all_but_tag(self, is_last: bool) -> str:
        """Takes what is held, except a closing tag or the start of one at its end."""
        start = self._held.rfind(self._closing[0], -len(self._closing))
        may_be_tag = not is_last and start >= 0 and self._closing.startswith(self._held[start:])
        return self._take(start if may_be_tag else len(self._held))

    def _take(self, length: int) -> str:
        taken, self._held = self._held[:length], self._held[length:]
        return taken


def _only_mentions_tag(before: str, after: str) -> bool:
    in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
    return bool(in_code or OPENING in before or before[-1:] + after[:1] in MENTION_SURROUNDINGS)
