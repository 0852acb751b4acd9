"""The HTTP transport handed to litellm. It reads a long stream in batches, to spare the CPU."""

import asyncio
import contextlib
import functools
import ssl
import time
import urllib.request
from collections.abc import AsyncIterator, Callable, Iterator

import aiohttp
import httpx

from swifty_tui.llm.child.failures import WebPageError
from swifty_tui.llm.child.sse import join_deltas
from swifty_tui.llm.route import is_local

CONNECT_SECONDS = 15
LONGEST_PAUSE = 0.05
SHORTEST_PAUSE = 0.002
# A pause is this share of the stream's age, so the first token and a short reply never wait.
PAUSE_SHARE = 0.05
# litellm stops at a reply's last event. The connection is kept if the response ends this soon after.
LINGER_SECONDS = 0.1
# aiohttp has already undone the encodings that these describe.
SPENT_HEADERS = (b"content-encoding", b"content-length", b"transfer-encoding")


class BatchingTransport(httpx.AsyncBaseTransport):
    def __init__(self, tls: Callable[[], ssl.SSLContext | bool]) -> None:
        self._tls = functools.cache(tls)
        self._session = aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar())

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        silence = request.extensions.get("timeout", {}).get("read")
        with _as_httpx_errors():
            response = await self._session.request(
                request.method,
                str(request.url),
                headers={name: value for name, value in request.headers.items() if name != "accept-encoding"},
                data=await request.aread(),
                allow_redirects=False,
                proxy=_proxy_for(request.url),
                ssl=self._tls() if request.url.scheme == "https" else True,
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=silence),
            )
        headers = [pair for pair in response.raw_headers if pair[0].lower() not in SPENT_HEADERS]
        return httpx.Response(response.status, headers=headers, stream=_Batches(response))

    async def aclose(self) -> None:
        await self._session.close()


class _Batches(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_events = self._response.content_type == "text/event-stream"
        started = None
        with _as_httpx_errors(), contextlib.closing(self):
            async for data in self._response.content.iter_any():
                if started is None and self._response.ok and data.lstrip().startswith(b"<"):
                    raise WebPageError
                started = started or time.monotonic()
                pause = min((time.monotonic() - started) * PAUSE_SHARE, LONGEST_PAUSE)
                yield join_deltas(data) if is_events else data
                if pause >= SHORTEST_PAUSE:
                    await self._pause_reading(pause)

    async def _pause_reading(self, seconds: float) -> None:
        """Stops reading the socket for a while. A plain sleep would still wake up for each packet."""
        connection = self._response.connection
        if connection and (socket := connection.transport) and socket.is_reading():
            socket.pause_reading()
            await asyncio.sleep(seconds)
            socket.resume_reading()

    def close(self) -> None:
        task = asyncio.current_task()
        if self._response.connection is None or (task and task.cancelling()):
            self._response.close()
        else:
            asyncio.get_running_loop().call_later(LINGER_SECONDS, self._response.close)

    async def aclose(self) -> None:
        self.close()


def _proxy_for(url: httpx.URL) -> str | None:
    if is_local(str(url)) or urllib.request.proxy_bypass(url.host):
        return None
    proxies = urllib.request.getproxies()
    return proxies.get(url.scheme) or proxies.get("all")


@contextlib.contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise httpx.ReadTimeout(str(error)) from error
    except aiohttp.ClientPayloadError as error:
        raise httpx.ReadError("the reply stopped before its end") from error
    except aiohttp.ClientError as error:
        raise httpx.ReadError(str(error)) from error
