"""One configured server over time: off, connecting, ready, lost and back again."""

import asyncio
import importlib
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home
from swifty_tui.config.schema import ServerSettings
from swifty_tui.mcp.choices import Choices
from swifty_tui.mcp.interface import ConnectionLost, Host, Listing, ServerError, SignInNeeded
from swifty_tui.mcp.log import ServerLog
from swifty_tui.mcp.tool import McpTool, make_tools
from swifty_tui.protocol.values import ServerState

if TYPE_CHECKING:
    from swifty_tui.mcp.connection import Connection

T = TypeVar("T")

RETRY_SECONDS = (0.1, 1, 2, 4, 8)
STABLE_SECONDS = 10  # a connection that lasted this long earns a fresh round of retries
GOODBYE_SECONDS = 3
SIGN_INS = 2  # a server may ask for one scope to connect and another to list its tools


@dataclass
class SharedByServers:
    """What all the servers of a hub share."""

    project: Path
    home: Home
    environment: Mapping[str, str]
    host: Host
    choices: Choices
    _importing: asyncio.Future[Any] | None = None

    async def import_sdk(self) -> None:
        """The import takes over a second, so one thread does it for all servers."""
        if self._importing is None:
            load = asyncio.to_thread(importlib.import_module, "swifty_tui.mcp.connect")
            self._importing = asyncio.ensure_future(load)
        await asyncio.shield(self._importing)


class Server:
    def __init__(self, name: str, slug: str, settings: ServerSettings, around: SharedByServers) -> None:
        self.name = name
        self.slug = slug
        self.settings = settings
        self.around = around
        self.log = ServerLog(settings, around.host.changed)
        self.state: ServerState = "off"
        self.reason = ""
        self.listing = Listing()
        self.tools: tuple[McpTool, ...] = ()  # the last known ones, whatever the state
        self.offered: tuple[McpTool, ...] = ()
        self.usable = False  # stays true while reconnecting, so that the model's tools do not come and go
        self.settled = asyncio.Event()
        self.settled.set()
        self._connection: Connection | None = None
        self._refused_call: SignInNeeded | None = None
        self._requests: dict[asyncio.Future[Any], str] = {}
        # The SDK must be entered and left by one task. A new owner waits until the last has let go.
        self._owner: asyncio.Task[None] | None = None
        self._owners: set[asyncio.Task[None]] = set()
        self._ownership = asyncio.Lock()

    @property
    def enabled(self) -> bool:
        chosen = self.around.choices.of(self.name).enabled
        return not self.settings.disabled if chosen is None else chosen

    @property
    def tools_off(self) -> frozenset[str]:
        return self.around.choices.of(self.name).tools_off

    def start(self) -> None:
        self._restart(None, sign_ins=0)

    def reconnect(self) -> None:
        """At the user's wish, so a browser may open."""
        self._restart(self._refused_call, SIGN_INS)

    def sign_in(self) -> None:
        self._restart(SignInNeeded(), SIGN_INS)

    def stop(self) -> None:
        self._dismiss_owner()
        self._become("off")

    async def close(self) -> None:
        self.stop()
        if self._owners:
            await asyncio.wait(self._owners)

    def switch_tool(self, tool: str, enabled: bool) -> None:
        tools_off = self.tools_off - {tool} if enabled else self.tools_off | {tool}
        self.around.choices.update(self.name, tools_off=tools_off)
        self._refresh()

    def refusal(self, tool: str = "") -> str | None:
        if self.state == "off":
            return f"The user has switched off the MCP server {self.name}."
        if tool in self.tools_off:
            return f"The user has switched off {tool}."
        if self.usable:
            return None
        if self.state == "connecting":
            return f"The MCP server {self.name} is still connecting."
        if self.state == "sign-in needed":
            return f"The MCP server {self.name} needs the user to sign in, by reconnecting it in /mcp."
        return f"The MCP server {self.name} failed: {self.reason}"

    async def request(self, send: Callable[["Connection"], Awaitable[T]], tool: str = "") -> T:
        """Sends again after a reconnection only if the first attempt cannot have run."""
        try:
            try:
                return await self._attempt(send, tool)
            except ConnectionLost as lost:
                if lost.may_have_run:
                    raise
                return await self._attempt(send, tool)
        except ServerError as error:
            doubtful = isinstance(error, ConnectionLost) and error.may_have_run
            warning = "\nThe request may have run, so it was not sent again." if doubtful else ""
            raise ToolError(self.log.mask(f"MCP server {self.name}: {error}{warning}")) from error

    async def _attempt(self, send: Callable[["Connection"], Awaitable[T]], tool: str) -> T:
        while not self.settled.is_set():
            await self.settled.wait()
        connection = self._connection
        if (refusal := self.refusal(tool)) or connection is None:
            raise ToolError(refusal)
        running: asyncio.Future[T] = asyncio.ensure_future(send(connection))
        self._requests[running] = tool
        try:
            return await running
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            cause = self.refusal(tool) or f"The MCP server {self.name} was reconnected."
            raise ToolError(f"{cause} The request was cancelled and may have run in part.") from None
        except SignInNeeded as needed:
            self._refused_call = needed
            self._dismiss_owner()
            self._become("sign-in needed")
            raise ToolError(self.refusal()) from None
        except ConnectionLost as lost:
            if connection is self._connection:
                self._become("connecting", str(lost))
                connection.abandon(str(lost))
            raise
        finally:
            del self._requests[running]

    def _restart(self, needed: SignInNeeded | None, sign_ins: int) -> None:
        self._dismiss_owner()
        self._refused_call = None
        self._become("connecting")
        self._owner = asyncio.create_task(self._own(needed, sign_ins), name=f"mcp {self.name}")
        self._owners.add(self._owner)
        self._owner.add_done_callback(self._owners.discard)

    def _dismiss_owner(self) -> None:
        for running in self._requests:
            running.cancel()
        if owner := self._owner:
            self._owner = None
            owner.cancel()
            # The second cancellation cuts short a farewell that the server does not answer.
            asyncio.get_running_loop().call_later(GOODBYE_SECONDS, owner.cancel)

    async def _own(self, needed: SignInNeeded | None, sign_ins: int) -> None:
        async with self._ownership:
            try:
                await self.around.import_sdk()
                await self._sign_in_and_serve(needed, sign_ins)
            except SignInNeeded:
                self._report("sign-in needed")
            except Exception as error:  # whatever one server does, the others and the app go on
                self._report("failed", str(error) or type(error).__name__)

    async def _sign_in_and_serve(self, needed: SignInNeeded | None, sign_ins: int) -> None:
        from swifty_tui.mcp.oauth import sign_in

        while True:
            if needed:
                sign_ins -= 1
                self._report("connecting", "waiting for the sign-in in the browser")
                await sign_in(self.name, self.settings, needed, self.around.host, self.around.home)
            try:
                await self._serve_with_retries()
            except SignInNeeded as error:
                if not sign_ins or self._refused_call:
                    raise
                needed = error

    async def _serve_with_retries(self) -> None:
        from swifty_tui.mcp.connect import connect

        pauses: list[float] = []  # a server that has never worked is not retried
        worked = False
        while True:
            ready_at = None
            try:
                async with connect(self) as connection:
                    self.list_anew(await connection.list_everything())
                    self._connection, ready_at = connection, time.monotonic()
                    self._report("ready")
                    reason = await connection.follow(self.list_anew)
                    self._report("connecting", reason)
                raise ConnectionLost(reason)
            except SignInNeeded as needed:
                self._refused_call = needed if worked or ready_at else None
                raise
            except ServerError as error:
                if ready_at and (not worked or time.monotonic() - ready_at > STABLE_SECONDS):
                    worked, pauses = True, list(RETRY_SECONDS)
                if not pauses:
                    raise
                self._report("connecting", str(error))
            await asyncio.sleep(pauses.pop(0))

    def list_anew(self, listing: Listing) -> None:
        if listing.tools != self.listing.tools:
            self.tools = make_tools(self, listing.tools)
        self.listing = listing
        self._refresh()

    def _report(self, state: ServerState, reason: str = "") -> None:
        """For the owner. An error while it cleans up can hide its cancellation, which is renewed here."""
        if asyncio.current_task() is not self._owner:
            raise asyncio.CancelledError
        self._become(state, reason)

    def _become(self, state: ServerState, reason: str = "") -> None:
        reason = self.log.mask(reason)
        if reason and reason != self.reason:
            self.log.line(f"[{state}] {reason}")
        self.state, self.reason = state, reason
        if state != "ready":
            self._connection = None
        if state == "connecting":
            self.settled.clear()
        else:
            self.usable = state == "ready"
            self.settled.set()
        self._refresh()

    def _refresh(self) -> None:
        tools_off = self.tools_off
        self.offered = tuple(tool for tool in self.tools if self.usable and tool.spec.name not in tools_off)
        for running, tool in self._requests.items():
            if tool in tools_off:
                running.cancel()
        self.around.host.changed()
