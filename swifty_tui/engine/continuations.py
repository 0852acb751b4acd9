"""Whether the engine itself carries a turn on when the model has stopped."""

from collections.abc import Awaitable, Callable, Sequence

from swifty_tui.conversation.entries import UserMessage
from swifty_tui.engine.hooks import Offer
from swifty_tui.engine.limits import StoppedError
from swifty_tui.llm.interface import Completion

MAX_TRUNCATIONS = 4
OPENING_CHARS = 200
GO_ON = "Your reply was cut off by the output limit. Go on exactly where it stopped, without repeating it."
SMALLER_CALLS = " None of its calls ran: make them again, in smaller pieces."

# Takes the model's last words and the number of continuations so far.
Offerer = Callable[[str, int], Awaitable[Offer | None]]


class Continuations:
    """For one turn. Offerers are asked in order, and the first offer wins."""

    def __init__(self, limit: int, offerers: Sequence[Offerer] = ()) -> None:
        self._limit = limit
        self._offerers = offerers
        self._count = 0
        self._cut_off: list[str] = []

    async def after(self, completion: Completion) -> UserMessage | None:
        if completion.finish == "refusal":
            raise StoppedError("The provider declined to answer.")
        offer = (
            self._after_cut(completion) if completion.finish == "length" else await self._ask(completion.text)
        )
        if not offer:
            return None
        if self._count >= self._limit:
            raise StoppedError(f"Stopped after {self._count} continuations (max_continuations).")
        self._count += 1
        return UserMessage(offer.text, origin="continuation" if offer.visible else "note")

    def _after_cut(self, completion: Completion) -> Offer:
        opening = completion.text.strip()[:OPENING_CHARS]
        if opening and any(text.strip().startswith(opening) for text in self._cut_off):
            raise StoppedError(
                "The reply was cut off by the output limit, and the model only began it again."
            )
        if len(self._cut_off) >= MAX_TRUNCATIONS:
            raise StoppedError("The reply keeps being cut off by the output limit. Raise max_output_tokens.")
        self._cut_off.append(completion.text)
        return Offer(GO_ON + SMALLER_CALLS * bool(completion.calls), "truncation")

    async def _ask(self, last_reply: str) -> Offer | None:
        for offerer in self._offerers:
            if offer := await offerer(last_reply, self._count):
                return offer
        return None
