"""Reasons for the engine to stop a turn that the model would carry on."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable

from swifty_tui.conversation.entries import Reply
from swifty_tui.engine.options import EngineOptions

NUDGE_AT = 3
STOP_AT = 6
NUDGE = "The same call has given the same result {count} times. Change your approach, or say what blocks you."


class StoppedError(Exception):
    pass


class TurnLimits:
    """One turn's `--max-rounds` and `--max-cost`. `total_cost` includes delegated tasks."""

    def __init__(self, launch: EngineOptions, total_cost: Callable[[], float]) -> None:
        self._launch = launch
        self._total_cost = total_cost
        self._cost_before = total_cost()
        self._unpriced = False
        self.rounds = 0

    @property
    def cost(self) -> float:
        return self._total_cost() - self._cost_before

    def for_delegate(self) -> "TurnLimits":
        """A delegated task has rounds of its own, and spends the same money."""
        delegated = copy.copy(self)
        delegated.rounds = 0
        return delegated

    def spend(self, reply: Reply) -> None:
        self.rounds += 1
        self._unpriced = reply.cost is None

    def check(self) -> None:
        max_rounds, max_cost = self._launch.max_rounds, self._launch.max_cost
        if max_rounds is not None and self.rounds >= max_rounds:
            raise StoppedError(f"Stopped after {self.rounds} rounds (--max-rounds).")
        if max_cost is not None and self._unpriced:
            raise StoppedError("Stopped: this model's cost is not known, so --max-cost cannot be kept.")
        if max_cost is not None and self.cost >= max_cost:
            raise StoppedError(f"Stopped after spending ${self.cost:.4g} (--max-cost).")


class RepeatWatch:
    """Counts calls that bring nothing new. Any new call or result starts the count again."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._counts: Counter[int] = Counter()

    def nudge(self, fingerprints: Iterable[int]) -> str | None:
        """Takes one round's calls, each hashed with its result."""
        this_round = set(fingerprints)
        if not this_round <= self._seen:
            self._seen |= this_round
            self._counts.clear()
        self._counts.update(this_round)
        count = max(self._counts[fingerprint] for fingerprint in this_round)
        if count >= STOP_AT:
            raise StoppedError(f"Stopped: the model made the same call {count} times with the same result.")
        return NUDGE.format(count=count) if count == NUDGE_AT else None
