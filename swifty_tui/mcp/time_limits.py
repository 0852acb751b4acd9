"""Time limits that measure the server, not the person whom it is waiting for."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator


class TimeLimits:
    def __init__(self) -> None:
        self._limits: dict[asyncio.Timeout, float] = {}
        self._open_questions = 0

    @contextlib.asynccontextmanager
    async def limit(self, seconds: float) -> AsyncIterator[Callable[[], None]]:
        """Raises `TimeoutError`. Yields a function that starts the time again, for signs of life."""
        async with asyncio.timeout(None) as timeout:
            self._limits[timeout] = seconds
            try:
                self._renew(timeout)
                yield lambda: self._renew(timeout)
            finally:
                del self._limits[timeout]

    @contextlib.contextmanager
    def asking_the_user(self) -> Iterator[None]:
        self._count_questions(+1)
        try:
            yield
        finally:
            self._count_questions(-1)

    def _count_questions(self, change: int) -> None:
        self._open_questions += change
        for timeout in self._limits:
            self._renew(timeout)

    def _renew(self, timeout: asyncio.Timeout) -> None:
        if timeout in self._limits and not timeout.expired():
            deadline = asyncio.get_running_loop().time() + self._limits[timeout]
            timeout.reschedule(None if self._open_questions else deadline)
