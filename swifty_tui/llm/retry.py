"""Tries a model call again after a passing fault."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from time import monotonic

from swifty_tui.llm.interface import Completion, Failure, ModelError
from swifty_tui.protocol.events import Retrying

FIRST_DELAY = 1.0
LONGEST_DELAY_FACTOR = 30
PATIENCE_SECONDS = 1_800.0
USUAL_ATTEMPTS = 8
ATTEMPTS_IN_PATIENCE = 72  # about as many as the delays fit into half an hour; shown, not enforced


async def with_retries(
    attempt: Callable[[], Awaitable[Completion]],
    announce: Callable[[Retrying], None],
    attempts: int | None = None,
) -> Completion:
    """Repeats `attempt` after each transient failure, for up to half an hour or `attempts` tries.

    Replies that break off cost money each time, so they get no more than the usual number of tries.
    """
    deadline, number, broken_replies = None, 0, 0
    while True:
        number += 1
        try:
            return await attempt()
        except ModelError as error:
            failure = error.failure
            broken_replies += failure.reply_began
            deadline = deadline or monotonic() + PATIENCE_SECONDS
            seconds = _delay(number, failure)
            out_of_tries = number == attempts or broken_replies == USUAL_ATTEMPTS
            if failure.kind != "transient" or out_of_tries or monotonic() + seconds > deadline:
                raise
        most = attempts or (USUAL_ATTEMPTS if failure.reply_began else ATTEMPTS_IN_PATIENCE)
        announce(Retrying(number + 1, max(most, number + 1), seconds, failure.message))
        await asyncio.sleep(seconds)


def _delay(number: int, failure: Failure) -> float:
    if failure.retry_after is None:
        return FIRST_DELAY * min(1 << (number - 1), LONGEST_DELAY_FACTOR) * random.uniform(0.8, 1)
    # A server that keeps answering "Retry-After: 0" must not be called in a tight loop.
    return max(failure.retry_after, FIRST_DELAY if number >= USUAL_ATTEMPTS else 0)
