"""Opens a connection, finding out which transport and which handshake the server speaks."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from typing import Any

from swifty_tui.mcp.connection import Connection
from swifty_tui.mcp.interface import ServerError, SignInNeeded
from swifty_tui.mcp.process import open_process
from swifty_tui.mcp.remote import open_http, open_sse
from swifty_tui.mcp.server import Server
from swifty_tui.mcp.wire import Wire

START_SECONDS = 60  # npx and uvx may have to download the server first
NO_SUCH_ENDPOINT = (400, 404, 405)

# The SDK logs tracebacks, which would be printed over the screen.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


@contextlib.asynccontextmanager
async def connect(server: Server) -> AsyncIterator[Connection]:
    """Must be left by the task that entered it."""
    wire = Wire()
    try:
        async with contextlib.AsyncExitStack() as stack:
            connection, wire = await _first_that_works(server, stack)
            yield connection
    except Exception as error:
        raise wire.explain(error) from None


async def _first_that_works(server: Server, stack: contextlib.AsyncExitStack) -> tuple[Connection, Wire]:
    seconds = min(server.settings.timeout, START_SECONDS)
    failures = []
    for kind, old_handshake in _attempts(server):
        wire = Wire()
        connection = Connection(server, wire, _transport(server, kind, wire), old_handshake)
        try:
            async with asyncio.timeout(seconds):
                await stack.enter_async_context(connection.client)
        except TimeoutError:
            raise ServerError(wire.with_last_words(f"no answer in {seconds:g} s")) from None
        except Exception as error:
            failures.append(wire.explain(error))
            if isinstance(failures[-1], SignInNeeded):
                raise failures[-1] from None
            if kind == "http" and wire.http_status not in NO_SUCH_ENDPOINT:
                break
        else:
            if kind == "stdio":
                server.around.choices.update(server.name, old_handshake=not connection.modern)
            return connection, wire
    raise failures[0]


def _attempts(server: Server) -> list[tuple[str, bool]]:
    """Pairs of a transport and whether to begin with the old handshake."""
    if not server.settings.url:
        # Some old servers exit when probed for the new revision, and others ignore the probe for 10 s.
        remembered = server.around.choices.of(server.name).old_handshake
        return [("stdio", remembered), ("stdio", not remembered)]
    return [
        attempt for attempt in (("http", False), ("sse", True)) if server.settings.type in (None, attempt[0])
    ]


def _transport(server: Server, kind: str, wire: Wire) -> Any:
    if kind == "stdio":
        return open_process(
            server.settings,
            server.around.project,
            server.around.home,
            server.around.environment,
            wire,
            server.log,
        )
    return (open_http if kind == "http" else open_sse)(server.settings, server.around.home, wire)
