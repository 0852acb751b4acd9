"""The two HTTP transports: the SDK's, over a client that watches the responses."""

import contextlib
import functools
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from swifty_tui.mcp.interface import MAX_MESSAGE_BYTES, TOO_LARGE
from swifty_tui.mcp.oauth import authorizer, tls_context
from swifty_tui.mcp.setup import ServerSetup
from swifty_tui.mcp.transport_state import TransportState

# No limit on reading: a stream may rest for hours, and each request has its own deadline.
TIMEOUT = httpx2.Timeout(30, read=None)


class WatchedBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, state: TransportState) -> None:
        self._body = body
        self._state = state

    async def aclose(self) -> None:
        await self._body.aclose()


class LimitedBody(WatchedBody):
    """A response body with a size limit. The SDK limits only the events of a stream."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            size += len(chunk)
            if size > MAX_MESSAGE_BYTES:
                self._state.lose(TOO_LARGE)
                raise httpx2.ReadError(TOO_LARGE)
            yield chunk


class SessionStream(WatchedBody):
    """The old SSE transport's only stream. When it ends, the connection is lost."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with contextlib.suppress(httpx2.TransportError):
            async for chunk in self._body:
                yield chunk
        self._state.lose("it closed the connection")


@contextlib.asynccontextmanager
async def open_http(server: ServerSetup, state: TransportState) -> AsyncIterator[Any]:
    async with (
        await _client(server, state, old_transport=False) as client,
        streamable_http_client(
            server.settings.url or "",
            http_client=client,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


@contextlib.asynccontextmanager
async def open_sse(server: ServerSetup, state: TransportState) -> AsyncIterator[Any]:
    client = await _client(server, state, old_transport=True)
    async with sse_client(
        server.settings.url or "",
        httpx_client_factory=lambda headers=None, timeout=None, auth=None: client,
        max_sse_event_size=MAX_MESSAGE_BYTES,
    ) as streams:
        yield streams


async def _client(server: ServerSetup, state: TransportState, old_transport: bool) -> httpx2.AsyncClient:
    settings = server.settings
    has_key = (
        any(name.lower() == "authorization" for name in settings.headers)
        or httpx2.URL(settings.url or "").userinfo
    )
    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"} | settings.headers,  # so that the limit counts real bytes
        auth=None if has_key else await authorizer(settings, server.home),
        timeout=TIMEOUT,
        verify=tls_context(),
        event_hooks={"response": [functools.partial(_watch, state, old_transport)]},
    )


async def _watch(state: TransportState, old_transport: bool, response: httpx2.Response) -> None:
    request = response.request
    if request.method == "POST" or old_transport:
        state.http_status = response.status_code
    # Many servers answer 400 for a session from before their restart, where the specification says 404.
    if response.status_code == 400 and request.method == "POST" and MCP_SESSION_ID in request.headers:
        response.status_code = 404
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        response.stream = LimitedBody(response.stream, state)
    elif old_transport:
        response.stream = SessionStream(response.stream, state)
