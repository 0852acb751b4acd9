"""Answers a server's own requests: for roots, forms and sampling."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from mcp import types

from swifty_tui.llm.interface import Message
from swifty_tui.mcp.content import from_block
from swifty_tui.mcp.interface import ServerReply
from swifty_tui.mcp.results import to_text
from swifty_tui.mcp.setup import ServerSetup

USER_REFUSED = -1  # the specification's code


class TimeLimits:
    """The time limits of a connection's requests. They pause while the server waits for the user."""

    def __init__(self) -> None:
        self._limits: dict[asyncio.Timeout, float] = {}
        self._open_questions = 0

    @contextlib.asynccontextmanager
    async def limit(self, seconds: float) -> AsyncIterator[Callable[[], None]]:
        """Raises `TimeoutError` when the time is up. Yields a function that restarts the clock."""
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


class ClientCallbacks:
    def __init__(self, server: ServerSetup, time_limits: TimeLimits) -> None:
        self._server = server
        self._time_limits = time_limits

    async def roots(self, context: object) -> types.ListRootsResult:
        project = self._server.project
        root = types.Root.model_validate({"uri": project.as_uri(), "name": project.name})
        return types.ListRootsResult(roots=[root])

    async def elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        if isinstance(params, types.ElicitRequestURLParams):
            schema, url = {}, params.url
        else:
            schema, url = params.requested_schema, ""
        with self._time_limits.asking_the_user():
            answer = await self._server.host.ask_form(self._server.name, params.message, schema, url)
        if url or answer.action != "accept":
            return types.ElicitResult(action=answer.action)
        return types.ElicitResult(action="accept", content=_defaults(schema) | (answer.values or {}))

    async def sample(
        self, context: object, params: types.CreateMessageRequestParams
    ) -> types.CreateMessageResult | types.ErrorData:
        messages = tuple(
            Message(message.role, to_text(ServerReply(tuple(map(from_block, message.content_as_list)))))
            for message in params.messages
        )
        with self._time_limits.asking_the_user():
            sampled = await self._server.host.sample(
                self._server.name, params.system_prompt or "", messages, params.max_tokens
            )
        if sampled is None:
            return types.ErrorData(code=USER_REFUSED, message="The user refused the sampling request.")
        text, model = sampled
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text=text), model=model)

    async def log(self, params: types.LoggingMessageNotificationParams) -> None:
        self._server.log.line(f"[{params.level}] {params.data}")


def _defaults(schema: dict[str, Any]) -> dict[str, Any]:
    fields = schema.get("properties", {})
    return {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
