"""Opens and uses a connection to a server. Every failure is raised as a `ServerError`."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import mcp
from mcp import types
from mcp.shared.exceptions import MCPError, UrlElicitationRequiredError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from swifty_tui import __version__
from swifty_tui.mcp import content
from swifty_tui.mcp.callbacks import ClientCallbacks, TimeLimits
from swifty_tui.mcp.interface import ConnectionLost, ServerContents, ServerError, ServerReply, SignInNeeded
from swifty_tui.mcp.process import open_process
from swifty_tui.mcp.remote import open_http, open_sse
from swifty_tui.mcp.setup import ServerSetup
from swifty_tui.mcp.transport_state import TransportState
from swifty_tui.protocol.values import Named

MAX_PAGES = 1_000
MAX_ITEMS = 10_000
EXTRAS_SECONDS = 10  # for prompts and resources, which must not hold up the tools
RELIST_PAUSE = 0.2
RELISTEN_PAUSE = 2
LIST_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)
START_SECONDS = 60  # npx and uvx may have to download the server first
NO_SUCH_ENDPOINT = (400, 404, 405)
TRANSPORTS = {"stdio": open_process, "http": open_http, "sse": open_sse}

# The SDK logs tracebacks, which would be printed over the screen.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())
    logging.getLogger(_name).propagate = False


class Connection:
    def __init__(
        self, server: ServerSetup, state: TransportState, transport: Any, old_handshake: bool
    ) -> None:
        self._server = server
        self._state = state
        self._time_limits = TimeLimits()
        self._callbacks = ClientCallbacks(server, self._time_limits)
        self._stale = asyncio.Event()
        self.client = mcp.Client(
            transport,
            mode="legacy" if old_handshake else "auto",
            client_info=types.Implementation(name="swifty", version=__version__),
            list_roots_callback=self._callbacks.roots,
            elicitation_callback=self._callbacks.elicit,
            sampling_callback=self._callbacks.sample,
            logging_callback=self._callbacks.log,
            log_level="info",
            message_handler=self._notice,
            middleware=[content.mend_tool_list],
            validate_tool_results=False,  # by then the call has run, and the model can read any result
            cache=None,
        )

    @property
    def modern(self) -> bool:
        return self.client.protocol_version in MODERN_PROTOCOL_VERSIONS

    async def call_tool(
        self, name: str, arguments: dict[str, Any], show: Callable[[str], None]
    ) -> ServerReply:
        async with self._request() as renew:

            async def on_progress(progress: float, total: float | None, message: str | None) -> None:
                renew()
                amount = f"{progress:g}/{total:g}" if total else f"{progress:g}"
                show(f"{amount} {message or ''}".rstrip())

            try:
                result = await self.client.call_tool(name, arguments, progress_callback=on_progress)
            except MCPError as error:
                if error.code != types.URL_ELICITATION_REQUIRED:
                    raise
                return await self._visit_pages(error)
            return content.from_tool_result(result)

    async def read_resource(self, uri: str) -> ServerReply:
        async with self._request():
            return ServerReply(
                tuple(map(content.from_resource, (await self.client.read_resource(uri)).contents))
            )

    async def get_prompt(self, name: str, arguments: dict[str, str]) -> ServerReply:
        async with self._request():
            return content.from_prompt_result(await self.client.get_prompt(name, arguments))

    async def list_everything(self) -> ServerContents:
        client, offers = self.client, self.client.server_capabilities
        # Some servers have tools but declare nothing.
        has_tools = offers.tools or not (offers.prompts or offers.resources)
        tools, prompts, resources, templates = await asyncio.gather(
            self._list(has_tools, client.list_tools, "tools", essential=bool(offers.tools)),
            self._list(offers.prompts, client.list_prompts, "prompts"),
            self._list(offers.resources, client.list_resources, "resources"),
            self._list(offers.resources, client.list_resource_templates, "resource_templates"),
        )
        return ServerContents(
            tools=tuple(map(content.from_tool, tools)),
            prompts=tuple(map(content.from_prompt, prompts)),
            resources=tuple(Named(str(item.uri), item.description or item.name) for item in resources),
            templates=tuple(Named(item.uri_template, item.description or item.name) for item in templates),
            instructions=client.instructions or "",
        )

    async def follow(self, on_change: Callable[[ServerContents], None]) -> str:
        """Keeps the lists current until the connection is lost, and returns why it was."""
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self._relist(on_change)), group.create_task(self._listen())]
            await self._state.lost.wait()
            for helper in helpers:
                helper.cancel()
        return self._state.reason

    def abandon(self, reason: str) -> None:
        self._state.lose(reason)

    @contextlib.asynccontextmanager
    async def _request(self, seconds: float | None = None) -> AsyncIterator[Callable[[], None]]:
        if self._state.lost.is_set():
            raise ConnectionLost(self._state.reason, may_have_run=False)
        seconds = seconds or self._server.settings.timeout
        try:
            async with self._time_limits.limit(seconds) as renew:
                yield renew
        except TimeoutError:
            raise ServerError(f"no answer in {seconds:g} s, so the request was cancelled") from None
        except Exception as error:
            raise self._state.explain(error) from None

    async def _list(
        self, offered: object, fetch: Callable[..., Awaitable[Any]], field: str, essential: bool = False
    ) -> list[Any]:
        """Fetches a list page by page. It stops early if the pages repeat or never end."""
        items: list[Any] = []
        if not offered:
            return items
        cursors: list[str | None] = [None]
        try:
            async with self._request(None if field == "tools" else EXTRAS_SECONDS):
                while len(cursors) <= MAX_PAGES and len(items) < MAX_ITEMS:
                    page = await fetch(cursor=cursors[-1])
                    items += getattr(page, field)
                    if not page.next_cursor or page.next_cursor in cursors:
                        return items[:MAX_ITEMS]
                    cursors.append(page.next_cursor)
            self._server.log.line(
                f"Its {field} go on past the limit of {MAX_PAGES} pages or {MAX_ITEMS} items."
            )
        except ServerError as error:
            if (essential and not items) or isinstance(error, ConnectionLost | SignInNeeded):
                raise
            self._server.log.line(f"Could not list all its {field}: {error}")
        return items[:MAX_ITEMS]

    async def _notice(self, message: object) -> None:
        if isinstance(message, LIST_CHANGES):
            self._stale.set()
        elif isinstance(message, Exception):
            self._server.log.line(str(self._state.explain(message)))

    async def _relist(self, on_change: Callable[[ServerContents], None]) -> None:
        while await self._stale.wait():
            self._stale.clear()
            try:
                on_change(await self.list_everything())
            except (ConnectionLost, SignInNeeded) as error:
                self.abandon(str(error))
            except ServerError as error:
                self._server.log.line(f"Could not list its tools again: {error}")
            await asyncio.sleep(RELIST_PAUSE)

    async def _listen(self) -> None:
        """Subscribes to changes of the lists, as the protocol requires from its 2026 revision on."""
        offers = self.client.server_capabilities
        kinds = (offers.tools, offers.prompts, offers.resources)
        while self.modern and any(kind and kind.list_changed for kind in kinds):
            try:
                async with self.client.listen(
                    tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
                ) as changes:
                    self._stale.set()  # for what changed before the subscription began
                    async for _ in changes:
                        self._stale.set()
            except Exception as error:
                if isinstance(error, MCPError) and error.code != types.CONNECTION_CLOSED:
                    return self._server.log.line(f"It refused to report changes: {error.message}")
                self._stale.set()  # listing again shows whether the server is still there
            await asyncio.sleep(RELISTEN_PAUSE)
        return None

    async def _visit_pages(self, error: MCPError) -> ServerReply:
        for page in UrlElicitationRequiredError.from_error(error.error).elicitations:
            if (await self._callbacks.elicit(None, page)).action != "accept":
                return ServerReply(
                    (f"The user chose not to open the page that the tool needs: {page.message}",), True
                )
        return ServerReply(
            ("The user has been sent to a page that the tool needs. Call it again afterwards.",), True
        )


@contextlib.asynccontextmanager
async def connect(server: ServerSetup) -> AsyncIterator[Connection]:
    """Connects with the first transport and handshake that work. One task must both enter and leave."""
    state = TransportState()
    try:
        async with contextlib.AsyncExitStack() as stack:
            connection, state = await _first_that_works(server, stack)
            yield connection
    except Exception as error:
        raise state.explain(error) from None


async def _first_that_works(
    server: ServerSetup, stack: contextlib.AsyncExitStack
) -> tuple[Connection, TransportState]:
    seconds = min(server.settings.timeout, START_SECONDS)
    failures = []
    for kind, old_handshake in _attempts(server):
        state = TransportState()
        connection = Connection(server, state, TRANSPORTS[kind](server, state), old_handshake)
        try:
            async with asyncio.timeout(seconds):
                await stack.enter_async_context(connection.client)
        except TimeoutError:
            raise ServerError(state.with_last_output(f"no answer in {seconds:g} s")) from None
        except Exception as error:
            failures.append(state.explain(error))
            if isinstance(failures[-1], SignInNeeded):
                raise failures[-1] from None
            if kind == "http" and state.http_status not in NO_SUCH_ENDPOINT:
                break
        else:
            if kind == "stdio":
                server.preferences.update(server.name, old_handshake=not connection.modern)
            return connection, state
    raise failures[0]


def _attempts(server: ServerSetup) -> list[tuple[str, bool]]:
    """Lists what to try: each a transport, and whether to begin with the old handshake."""
    if not server.settings.url:
        # Some old servers exit when probed for the new revision, and others ignore the probe for 10 s.
        remembered = server.preferences.of(server.name).old_handshake
        return [("stdio", remembered), ("stdio", not remembered)]
    return [
        attempt for attempt in (("http", False), ("sse", True)) if server.settings.type in (None, attempt[0])
    ]
