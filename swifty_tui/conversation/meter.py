"""Turns a tiktoken estimate into the provider's own count."""

from msgspec.structs import replace

from swifty_tui.base.record import Record

# Growth says more than totals do, since totals include the provider's fixed overhead.
# The ratio of the totals stands in until about this many tokens of growth have been seen.
PRIOR_TOKENS = 100
MEMORY = 0.9
# No tokenizer counts so much less. Some servers leave out the part that they had cached.
CREDIBLE_SHARE = 0.2
# A count is a surprise if it is off by this factor, and by more than SLACK_TOKENS.
SURPRISE, FIRST_SURPRISE = 1.5, 3.0
SLACK_TOKENS = 1_000


class Meter(Record):
    reported: int = 0
    estimate: int = 0
    reported_growth: float = 0.0
    estimated_growth: float = 0.0
    doubted_ratio: float = 0.0  # of the last count, if that was a surprise

    @property
    def ratio(self) -> float:
        return self.reported / self.estimate if self.estimate else 1.0

    @property
    def scale(self) -> float:
        prior = self.ratio * PRIOR_TOKENS
        return (self.reported_growth + prior) / (self.estimated_growth + PRIOR_TOKENS)

    def read(self, estimate: int) -> int:
        if estimate < self.estimate:
            return round(estimate * self.ratio)
        return self.reported + round((estimate - self.estimate) * self.scale)

    def corrected(self, reported: int, estimate: int, window: int) -> "Meter":
        """Takes in a count. A surprise is believed only when it repeats, and leaves room in the window."""
        if not estimate or reported < estimate * CREDIBLE_SHARE:
            return self
        expected, ratio = self.read(estimate), reported / estimate
        fills_window = window // 2 < reported <= window  # believing it would start a compaction
        factor = SURPRISE if self.estimate or fills_window else FIRST_SURPRISE
        if abs(reported - expected) > SLACK_TOKENS and not expected / factor <= reported <= expected * factor:
            repeats = self.doubted_ratio / SURPRISE <= ratio <= self.doubted_ratio * SURPRISE
            if repeats and (ratio <= FIRST_SURPRISE or reported <= window // 2):
                return Meter(reported, estimate)
            return replace(self, doubted_ratio=ratio)
        if not self.estimate or estimate <= self.estimate or reported <= self.reported:
            return Meter(reported, estimate, self.reported_growth, self.estimated_growth)
        return Meter(
            reported,
            estimate,
            self.reported_growth * MEMORY + reported - self.reported,
            self.estimated_growth * MEMORY + estimate - self.estimate,
        )
