import asyncio

import pytest

from swifty_tui.llm.interface import Completion, Failure, ModelError
from swifty_tui.llm.retry import USUAL_ATTEMPTS, with_retries

BUSY = Failure("transient", "Busy")


class Outage:
    """A model that fails for so many seconds, on a clock that only sleeping moves."""

    def __init__(self, monkeypatch):
        self.now, self.tries, self.announced = 0, 0, []
        monkeypatch.setattr("swifty_tui.llm.retry.monotonic", lambda: self.now)
        monkeypatch.setattr(asyncio, "sleep", self._sleep)

    async def _sleep(self, seconds):
        self.now += seconds

    async def run(self, failure, seconds=1e9, attempts=None):
        async def attempt():
            self.tries += 1
            if self.now < seconds:
                raise ModelError(failure)
            return Completion("Back")

        return await with_retries(attempt, self.announced.append, attempts)


@pytest.fixture
def outage(monkeypatch):
    return Outage(monkeypatch)


@pytest.mark.parametrize("retry_after", [None, 0, 1, 600])
async def test_an_outage_of_twenty_minutes_is_waited_out_visibly(outage, retry_after):
    assert (await outage.run(Failure("transient", "Busy", retry_after), seconds=1_200)).text == "Back"
    assert sum(event.seconds for event in outage.announced) == pytest.approx(outage.now)
    assert all(event.attempt <= event.max_attempts for event in outage.announced)


async def test_it_gives_up_after_half_an_hour(outage):
    with pytest.raises(ModelError):
        await outage.run(BUSY)
    assert 1_770 <= outage.now <= 1_800


@pytest.mark.parametrize(
    ("failure", "attempts", "tries"),
    [
        (BUSY, USUAL_ATTEMPTS, 8),
        (Failure("transient", "Broke off", reply_began=True), None, 8),
        (Failure("transient", "Come back tomorrow", retry_after=86_400), None, 1),
        (Failure("rejected", "No"), None, 1),
    ],
)
async def test_some_failures_get_fewer_tries(outage, failure, attempts, tries):
    with pytest.raises(ModelError):
        await outage.run(failure, attempts=attempts)
    assert outage.tries == tries
