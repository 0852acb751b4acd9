"""Turns a tiktoken estimate into the provider's own count."""

from swifty_tui.base.record import Record

# Growth says more than totals do, since totals include the provider's fixed overhead.
# The ratio of the totals stands in until about this many tokens of growth have been seen.
PRIOR_TOKENS = 100
MEMORY = 0.9
# No tokenizer counts so much less. Some servers leave out the part that they had cached.
CREDIBLE_SHARE = 0.2


class Meter(Record):
    reported: int = 0
    estimate: int = 0
    reported_growth: float = 0.0
    estimated_growth: float = 0.0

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

    def corrected(self, reported: int, estimate: int) -> "Meter":
        if reported < estimate * CREDIBLE_SHARE:
            return self
        if not self.estimate or estimate <= self.estimate or reported <= self.reported:
            return Meter(reported, estimate, self.reported_growth, self.estimated_growth)
        return Meter(
            reported,
            estimate,
            self.reported_growth * MEMORY + reported - self.reported,
            self.estimated_growth * MEMORY + estimate - self.estimate,
        )
