"""A message or result as it now stands in the model's context."""

from dataclasses import dataclass
from functools import cached_property

from swifty_tui.conversation.entries import NO_FACTS, Content, Reply, Result, Summary, UserMessage
from swifty_tui.llm.interface import Message
from swifty_tui.llm.tokens import FRAME_TOKENS, count_message
from swifty_tui.protocol.values import ItemState, Spill
from swifty_tui.tools.interface import ResultFacts


@dataclass(frozen=True)
class Item:
    id: int
    entry: Content
    message: Message
    round: int
    turn: int
    state: ItemState = "live"
    pinned: bool = False
    reason: str = ""  # why it was taken out
    fold: int | None = None  # the id of the item whose message stands for this one and its neighbours

    @cached_property
    def tokens(self) -> int:
        return count_message(self.message)

    @cached_property
    def reasoning_tokens(self) -> int:
        if not self.message.thinking:
            return 0
        return count_message(Message("assistant", "", thinking=self.message.thinking)) - FRAME_TOKENS

    @cached_property
    def facts(self) -> ResultFacts:
        return self.entry.facts if isinstance(self.entry, UserMessage | Result) else NO_FACTS

    @property
    def spill(self) -> Spill | None:
        return spill_of(self.entry)

    @property
    def is_prompt(self) -> bool:
        return is_prompt(self.entry)

    @property
    def is_announcement(self) -> bool:
        return isinstance(self.entry, UserMessage) and self.entry.announced is not None

    @property
    def is_marker(self) -> bool:
        return self.state in ("snipped", "dropped")

    @property
    def original(self) -> str:
        return as_text(message_of(self.entry))

    @property
    def original_chars(self) -> int:
        return self.spill.original_bytes if self.spill else len(self.original)

    @property
    def speaker(self) -> str:
        return speaker_of(self.entry)


def speaker_of(entry: Content) -> str:
    match entry:
        case Result(name=name):
            return f"result of {name}"
        case UserMessage(origin=origin):
            return "user" if is_prompt(entry) else origin
        case Summary():
            return "summary"
    return "assistant"


def is_prompt(entry: object) -> bool:
    return isinstance(entry, UserMessage) and entry.origin in ("user", "synthetic")


def spill_of(entry: Content) -> Spill | None:
    return entry.spill if isinstance(entry, UserMessage | Result) else None


def first_state(entry: Content) -> ItemState:
    return "spilled" if spill_of(entry) else "live"


def message_of(entry: Content) -> Message:
    """The entry as it was first sent."""
    match entry:
        case Result():
            return Message("tool", entry.text, entry.images, call_id=entry.call_id)
        case Reply():
            return Message("assistant", entry.text, calls=entry.calls, thinking=entry.thinking)
        case UserMessage():
            return Message("user", entry.text, entry.images)
    return Message("user", entry.text)


def as_text(message: Message) -> str:
    calls = [f"{call.name}({call.arguments})" for call in message.calls]
    images = [f"[Image: {image.path}]" for image in message.images]
    return "\n".join(filter(None, [message.text, *calls, *images]))
