"""The rules that say which items are stale, and why the others stay."""

from collections.abc import Iterable
from math import ceil

from swifty_tui.context.budget import MARKER_WORTH_CHARS, RECENT_TOKENS, Budget
from swifty_tui.context.snip.usage import Step, UseTracker
from swifty_tui.conversation.entries import Result
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.reads import is_whole_write
from swifty_tui.tools.builtin import traits_of

# By use, a step is stale once sending it unused has cost this share of the round that would fetch it again.
WORK_SHARE = 1 / 3  # edits, and the files of the running turn: models often go back to those
OTHER_SHARE = 1 / 50
COLD_SHARE = 1 / 3  # on a cold cache all that stays must be paid for in full, so less stays
LEAST_FILE_ROUNDS = 8
# The last rounds and tokens, which always stay.
RECENT_BY_USE = (3, 2_000)
RECENT_BY_AGE = (10, RECENT_TOKENS)
OLD_TURNS = 10
OLD_CHARS = 2_000
LEFT_ALONE_ROUNDS = 30
PROSE = "Given to work from, so it goes only to make room"


class Verdicts:
    """What may leave the context now. `snip: auto` judges by use, and the other settings by age."""

    def __init__(self, usage: UseTracker, budget: Budget, by_use: bool, cache_is_cold: bool = False) -> None:
        self.stale: dict[int, float] = {}  # by item: for how many rounds it has been stale
        self.stale_rounds: dict[int, float] = {}  # the same by reply, if its whole round can be folded
        self.spare: list[int] = []  # not stale, but may go to make room; oldest first
        self.reasons: dict[int, str] = {}
        self._usage, self._view, self._by_use = usage, usage.view, by_use
        self._round_tokens = sum(usage.view.tally) * (COLD_SHARE if cache_is_cold else 1)
        self._recent_rounds, recent_tokens = RECENT_BY_USE if by_use else RECENT_BY_AGE
        self._recent_from = self._first_recent_id(recent_tokens, budget.protected_tokens)
        for item in usage.view.live:
            if item.message.calls:
                self._judge_round(item, usage.steps[item.id])
            elif item.message.role == "user" and item.facts.document and not self._is_protected(item):
                self.reasons[item.id] = PROSE
                self.spare += [item.id] if _is_worth_a_marker(item) else []
        self.spare.sort()

    def _judge_round(self, reply: Item, steps: list[Step]) -> None:
        overdue = {step.result_id: self._judge_step(step) for step in steps}
        if not steps or self._is_protected(reply):
            return
        if self._by_use and (rounds := _least(overdue.values())) is not None:
            self.stale_rounds[reply.id] = rounds
        bulky = [step.result_id for step in steps if _has_bulky_argument(step)]
        if bulky and not reply.is_marker:
            self.reasons[reply.id] = self.reasons[bulky[0]]
            self._sort(reply, _least(overdue[result_id] for result_id in bulky))

    def _judge_step(self, step: Step) -> float | None:
        """Returns for how many rounds a step has been stale, or None if it is not."""
        item = self._view.items[step.result_id]
        if self._is_protected(item):
            return None
        idle = self._view.rounds - step.used
        allowed, self.reasons[item.id] = self._allowed_rounds(step, item, idle)
        overdue = (
            None if allowed is None or idle < allowed else max(idle - max(allowed, self._recent_rounds), 0)
        )
        if _is_worth_a_marker(item):
            self._sort(item, overdue)
        return overdue

    def _allowed_rounds(self, step: Step, item: Item, idle: int) -> tuple[float | None, str]:
        """Returns how long a step may go unused, or None for no limit, and the reason in words."""
        if step.replaced or item.is_marker:
            return 0, "A later call replaces it"
        if not self._by_use and self._view.turns - step.turn > OLD_TURNS and _is_large(step, item):
            return 0, f"More than {OLD_TURNS} turns old"
        if step.kind == "prose":
            return None, PROSE
        if step.failed and (step is self._usage.latest_failure or not self._by_use):
            return None, "The latest failure of a command"
        if self._by_use:
            allowed = self._rounds_by_use(step, item)
        elif step.kind == "output" or is_whole_write(item):
            allowed = 0 if step.kind == "output" else self._recent_rounds
        elif step.edited:
            allowed = LEFT_ALONE_ROUNDS
        else:
            return None, "A file that was read, so it goes only to make room"
        return allowed, f"Last used {idle} rounds ago, and kept for {ceil(allowed)}"

    def _rounds_by_use(self, step: Step, item: Item) -> float:
        in_hand = step.kind == "edit" or (step.kind == "file" and step.turn == self._view.turns)
        rounds = (
            (WORK_SHARE if in_hand else OTHER_SHARE) * self._round_tokens / (item.tokens + step.call_tokens)
        )
        return max(rounds, self._recent_rounds if step.kind == "output" else LEAST_FILE_ROUNDS)

    def _sort(self, item: Item, overdue: float | None) -> None:
        if overdue is None:
            self.spare.append(item.id)
        else:
            self.stale[item.id] = overdue

    def _is_protected(self, item: Item) -> bool:
        if item.pinned or item.facts.skill or (isinstance(item.entry, Result) and item.entry.from_user):
            self.reasons[item.id] = "Pins, skills and your own words are never snipped"
        elif item.id >= self._recent_from:
            self.reasons[item.id] = "Recent"
        else:
            return False
        return True

    def _first_recent_id(self, tokens: int, most_tokens: int) -> int:
        view, behind = self._view, 0
        for item in reversed(view.live):
            is_old = view.rounds - item.round >= self._recent_rounds and behind > tokens
            behind += item.tokens
            too_many = behind * view.meter.ratio > most_tokens
            if (is_old or too_many) and not view.is_unanswered(item) and item is not view.summary:
                return item.id + 1
        return 0


def _least(overdue: Iterable[float | None]) -> float | None:
    """Returns for how long several steps have all been stale, or None if one is not."""
    rounds = list(overdue)
    return None if None in rounds else min(each for each in rounds if each is not None)


def _has_bulky_argument(step: Step) -> bool:
    return len(step.call.arguments) >= MARKER_WORTH_CHARS and bool(traits_of(step.call.name).written)


def _is_large(step: Step, item: Item) -> bool:
    return len(item.message.text) > OLD_CHARS or _has_bulky_argument(step)


def _is_worth_a_marker(item: Item) -> bool:
    return not item.is_marker and (len(item.message.text) >= MARKER_WORTH_CHARS or bool(item.message.images))
