"""When a turn stops although the model would go on, and when it goes on although the model has stopped."""

import copy
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Annotated, Literal

import msgspec

from swifty_tui.base.errors import UserError
from swifty_tui.base.record import Record
from swifty_tui.conversation.entries import UserMessage
from swifty_tui.conversation.ledger import Ledger
from swifty_tui.engine.options import EngineOptions
from swifty_tui.llm.interface import Completion

NUDGE_AT = 3
STOP_AT = 6
MOST_WAITS = 100
NUDGE = "The same call has given the same result {count} times. Change your approach, or say what blocks you."
MAX_TRUNCATIONS = 4
OPENING_CHARS = 200
GO_ON = "Your reply was cut off by the output limit. Go on exactly where it stopped, without repeating it."
SMALLER_CALLS = " None of its calls ran: make them again, in smaller pieces."


class StoppedError(UserError):
    """The engine has ended the turn. The message says why."""


class DeclinedError(StoppedError):
    """The provider has refused to answer."""


class CutOffError(StoppedError):
    """The output limit keeps cutting the reply off."""


class TurnLimits:
    """Counts one turn's rounds and cost against `--max-rounds` and `--max-cost`."""

    def __init__(self, options: EngineOptions, max_continuations: int, ledger: Ledger) -> None:
        self._max_rounds, self._max_cost = options.max_rounds, options.max_cost
        self._project = options.project
        self.max_continuations = max_continuations
        self._ledger = ledger
        self._cost_before = ledger.cost or 0.0
        self._unpriced = False
        self.rounds = 0

    @property
    def cost(self) -> float:
        return (self._ledger.cost or 0.0) - self._cost_before

    def for_task(self) -> "TurnLimits":
        """Returns the limits of a delegated task, which has rounds of its own and spends the same money."""
        delegated = copy.copy(self)
        delegated.rounds = 0
        return delegated

    def spend(self, cost: float | None) -> None:
        self.rounds += 1
        self._unpriced = cost is None

    def check(self) -> None:
        if not self._project.is_dir():
            raise StoppedError(
                f"Stopped: the project's folder, {self._project}, has been renamed or deleted. "
                "Start Swifty in its new place, with --continue."
            )
        if self._max_rounds is not None and self.rounds >= self._max_rounds:
            rounds = "1 round" if self.rounds == 1 else f"{self.rounds} rounds"
            raise StoppedError(f"Stopped after {rounds} (--max-rounds).")
        if self._max_cost is not None and self._unpriced:
            raise StoppedError("Stopped: this model's cost is not known, so --max-cost cannot be kept.")
        if self._max_cost is not None and self.cost >= self._max_cost:
            raise StoppedError(f"Stopped after spending ${self.cost:.4g} (--max-cost).")


class RepeatWatch:
    """Counts calls that bring nothing new. Any new call or result starts the count again."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._counts: Counter[int] = Counter()
        self._waits = 0

    def nudge(self, fingerprints: Iterable[int], waited: bool) -> str | None:
        """Takes one round's calls, each hashed with its result. Polling between waits is not a loop."""
        this_round = set(fingerprints)
        if not this_round <= self._seen:
            self._seen |= this_round
            self._counts.clear()
            self._waits = 0
        if waited:
            self._counts.clear()
            self._waits += 1
        if self._waits >= MOST_WAITS:
            raise StoppedError(f"Stopped: the model has waited {self._waits} times, and nothing has changed.")
        self._counts.update(this_round)
        count = max(self._counts[fingerprint] for fingerprint in this_round)
        if count >= STOP_AT:
            raise StoppedError(f"Stopped: the model made the same call {count} times with the same result.")
        return NUDGE.format(count=count) if count == NUDGE_AT else None


class Continuation(Record, forbid_unknown_fields=True):
    """A message with which the turn goes on. A stop hook prints one as JSON."""

    text: Annotated[str, msgspec.Meta(pattern=r"\S")]
    kind: Literal["generic", "verify", "truncation"] = "generic"  # hooks may send it; it has no effect
    visible: bool = True


# Takes the model's last reply and the number of continuations so far.
ContinuationSource = Callable[[str, int], Awaitable[Continuation | None]]


class Continuations:
    """Decides whether one turn goes on after a reply with no calls. The first source with a message wins."""

    def __init__(self, limit: int, sources: Sequence[ContinuationSource] = ()) -> None:
        self._limit = limit
        self._sources = sources
        self._count = 0
        self._cut_off: list[str] = []

    async def after(self, completion: Completion) -> UserMessage | None:
        if completion.finish == "refusal":
            raise DeclinedError("The provider declined to answer.")
        was_cut = completion.finish == "length"
        found = self._after_cut(completion) if was_cut else await self._ask(completion.text)
        if not found:
            return None
        if self._count >= self._limit:
            raise StoppedError(f"Stopped after {self._count} continuations (max_continuations).")
        self._count += 1
        return UserMessage(found.text, origin="continuation" if found.visible else "note")

    def _after_cut(self, completion: Completion) -> Continuation:
        """Asks the model to finish a reply that hit the output limit, unless it is getting nowhere."""
        opening = completion.text.strip()[:OPENING_CHARS]
        if opening and any(text.strip().startswith(opening) for text in self._cut_off):
            raise CutOffError("The reply was cut off by the output limit, and the model only began it again.")
        if len(self._cut_off) >= MAX_TRUNCATIONS:
            raise CutOffError("The reply keeps being cut off by the output limit. Raise max_output_tokens.")
        self._cut_off.append(completion.text)
        return Continuation(GO_ON + SMALLER_CALLS if completion.calls else GO_ON)

    async def _ask(self, last_reply: str) -> Continuation | None:
        for source in self._sources:
            if found := await source(last_reply, self._count):
                return found
        return None
