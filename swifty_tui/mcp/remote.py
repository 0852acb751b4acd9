"""The two HTTP transports: the SDK's, over a client that watches the responses."""

import contextlib
import functools
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client

from swifty_tui.base.paths import Home
from swifty_tui.config.schema import ServerSettings
from swifty_tui.mcp.interface import MAX_MESSAGE_BYTES, TOO_LARGE
from swifty_tui.mcp.oauth import authorizer, tls_context
from swifty_tui.mcp.wire import Wire

# No limit on reading: a stream may rest for hours, and each request has its own deadline.
TIMEOUT = httpx2.Timeout(30, read=None)


class LimitedBody(httpx2.AsyncByteStream):
    """The SDK limits the events of a stream, but would read a plain body of any size."""

    def __init__(self, body: httpx2.AsyncByteStream, wire: Wire) -> None:
        self._body = body
        self._wire = wire

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            size += len(chunk)
            if size > MAX_MESSAGE_BYTES:
                self._wire.lose(TOO_LARGE)
                raise httpx2.ReadError(TOO_LARGE)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


class Lifeline(httpx2.AsyncByteStream):
    """The one stream of the old SSE transport, with which its session ends."""

    def __init__(self, body: httpx2.AsyncByteStream, wire: Wire) -> None:
        self._body = body
        self._wire = wire

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with contextlib.suppress(httpx2.TransportError):
            async for chunk in self._body:
                yield chunk
        self._wire.lose("it closed the connection")

    async def aclose(self) -> None:
        await self._body.aclose()


@contextlib.asynccontextmanager
async def open_http(settings: ServerSettings, home: Home, wire: Wire) -> AsyncIterator[Any]:
    async with (
        await _client(settings, home, wire, old_transport=False) as client,
        streamable_http_client(
            settings.url or "",
            http_client=client,
            max_sse_event_size=MAX_MESSAGE_BYTES,
            keep_open_on_network_error=True,
        ) as streams,
    ):
        yield streams


@contextlib.asynccontextmanager
async def open_sse(settings: ServerSettings, home: Home, wire: Wire) -> AsyncIterator[Any]:
    client = await _client(settings, home, wire, old_transport=True)
    async with sse_client(
        settings.url or "",
        httpx_client_factory=lambda headers=None, timeout=None, auth=None: client,
        max_sse_event_size=MAX_MESSAGE_BYTES,
    ) as streams:
        yield streams


async def _client(
    settings: ServerSettings, home: Home, wire: Wire, old_transport: bool
) -> httpx2.AsyncClient:
    has_key = (
        any(name.lower() == "authorization" for name in settings.headers)
        or httpx2.URL(settings.url or "").userinfo
    )
    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"} | settings.headers,  # so that the limit counts real bytes
        auth=None if has_key else await authorizer(settings, home),
        timeout=TIMEOUT,
        verify=tls_context(),
        event_hooks={"response": [functools.partial(_watch, wire, old_transport)]},
    )


async def _watch(wire: Wire, old_transport: bool, response: httpx2.Response) -> None:
    request = response.request
    if request.method == "POST" or old_transport:
        wire.http_status = response.status_code
    # Many servers answer 400 for a session from before their restart, where the specification says 404.
    if response.status_code == 400 and request.method == "POST" and MCP_SESSION_ID in request.headers:
        response.status_code = 404
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        response.stream = LimitedBody(response.stream, wire)
    elif old_transport:
        response.stream = Lifeline(response.stream, wire)
