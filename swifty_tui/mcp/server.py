"""One configured server over time: off, connecting, ready, lost and back again."""

import asyncio
import functools
import json
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import ToolSpec
from swifty_tui.llm.tokens import count_tool
from swifty_tui.mcp.interface import ConnectionLost, ListedTool, ServerContents, ServerError, SignInNeeded
from swifty_tui.mcp.names import full_name, short_names
from swifty_tui.mcp.results import to_output
from swifty_tui.mcp.setup import ServerSetup
from swifty_tui.protocol.values import ServerState
from swifty_tui.tools.interface import Action, ToolContext, ToolOutput, Traits

if TYPE_CHECKING:
    from swifty_tui.mcp.connection import Connection

T = TypeVar("T")

RETRY_SECONDS = (0.1, 1, 2, 4, 8)
STABLE_SECONDS = 10  # a connection that lasted this long earns a fresh round of retries
SHUTDOWN_SECONDS = 3
SIGN_INS = 2  # a server may ask for one scope to connect and another to list its tools


class Server:
    def __init__(self, setup: ServerSetup, slug: str, import_sdk: Callable[[], Awaitable[object]]) -> None:
        self.name, self.log = setup.name, setup.log
        self.slug = slug
        self.setup = setup
        self.configured = setup.settings  # before its inputs are filled in
        self._import_sdk = import_sdk
        self.state: ServerState = "off"
        self.reason = ""
        self.contents = ServerContents()
        self.tools: tuple[McpTool, ...] = ()  # the last known ones, whatever the state
        self.offered: tuple[McpTool, ...] = ()
        self.usable = False  # stays true while reconnecting, so that the model's tools do not come and go
        self.settled = asyncio.Event()
        self.settled.set()
        self._connection: Connection | None = None
        self._refused_call: SignInNeeded | None = None
        self._requests: dict[asyncio.Future[Any], str] = {}
        # The SDK must be entered and left by one task. A new task waits until the old one has ended.
        self._task: asyncio.Task[None] | None = None
        self._unfinished_tasks: set[asyncio.Task[None]] = set()
        self._one_task_at_a_time = asyncio.Lock()

    @property
    def enabled(self) -> bool:
        chosen = self.setup.preferences.of(self.name).enabled
        return not self.setup.settings.disabled if chosen is None else chosen

    @property
    def tools_off(self) -> frozenset[str]:
        return self.setup.preferences.of(self.name).tools_off

    def start(self) -> None:
        self._restart(None, sign_ins=0)

    def reconnect(self) -> None:
        """Connects again at the user's request. Unlike `start`, it may open a browser to sign in."""
        if self.state == "failed":  # perhaps because of a mistyped input
            self.setup.inputs.forget(self.configured)
        self._restart(self._refused_call, SIGN_INS)

    def sign_in(self) -> None:
        self._restart(SignInNeeded(), SIGN_INS)

    def stop(self) -> None:
        self._cancel_task()
        self._set_state("off")

    async def close(self) -> None:
        self.stop()
        if self._unfinished_tasks:
            await asyncio.wait(self._unfinished_tasks)

    def switch_tool(self, tool: str, enabled: bool) -> None:
        tools_off = self.tools_off - {tool} if enabled else self.tools_off | {tool}
        self.setup.preferences.update(self.name, tools_off=tools_off)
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
        """Sends a request. After a lost connection it is sent again only if it cannot have run."""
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
            self._cancel_task()
            self._set_state("sign-in needed")
            raise ToolError(self.refusal()) from None
        except ConnectionLost as lost:
            if connection is self._connection:
                self._set_state("connecting", str(lost))
                connection.abandon(str(lost))
            raise
        finally:
            del self._requests[running]

    def _restart(self, needed: SignInNeeded | None, sign_ins: int) -> None:
        self._cancel_task()
        self._refused_call = None
        self._set_state("connecting")
        self._task = asyncio.create_task(self._run(needed, sign_ins), name=f"mcp {self.name}")
        self._unfinished_tasks.add(self._task)
        self._task.add_done_callback(self._unfinished_tasks.discard)

    def _cancel_task(self) -> None:
        for running in self._requests:
            running.cancel()
        if task := self._task:
            self._task = None
            task.cancel()
            # The second cancellation cuts short a shutdown that the server does not answer.
            asyncio.get_running_loop().call_later(SHUTDOWN_SECONDS, task.cancel)

    async def _run(self, needed: SignInNeeded | None, sign_ins: int) -> None:
        async with self._one_task_at_a_time:
            try:
                if self.configured.inputs:
                    self.setup.settings = await self.setup.inputs.fill(self.name, self.configured)
                    self.log.mask.add(self.setup.inputs.secrets(self.configured))
                await self._import_sdk()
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
                await sign_in(self.setup, needed)
            try:
                await self._serve_with_retries()
            except SignInNeeded as error:
                if not sign_ins or self._refused_call:
                    raise
                needed = error

    async def _serve_with_retries(self) -> None:
        from swifty_tui.mcp.connection import connect

        pauses: list[float] = []  # a server that has never worked is not retried
        worked = False
        while True:
            ready_at = None
            try:
                async with connect(self.setup) as connection:
                    self._set_contents(await connection.list_everything())
                    self._connection, ready_at = connection, time.monotonic()
                    self._report("ready")
                    reason = await connection.follow(self._set_contents)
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

    def _set_contents(self, contents: ServerContents) -> None:
        if contents.tools != self.contents.tools:
            by_name = {tool.name: tool for tool in contents.tools}
            names = short_names(self.slug, by_name)
            self.tools = tuple(McpTool(self, by_name[name], short) for name, short in names.items())
        self.contents = contents
        self._refresh()

    def _report(self, state: ServerState, reason: str = "") -> None:
        """Sets the state from the connection's task, or ends that task if it was cancelled."""
        if asyncio.current_task() is not self._task:  # an error during clean-up can hide the cancellation
            raise asyncio.CancelledError
        self._set_state(state, reason)

    def _set_state(self, state: ServerState, reason: str = "") -> None:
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
        self.setup.host.changed()


class McpTool:
    """A server's tool as one of Swifty's."""

    def __init__(self, server: Server, listed: ListedTool, name: str) -> None:
        self._server = server
        self._listed = listed
        self.spec = ToolSpec(name, listed.description, listed.schema)
        self.traits = Traits(read_only=listed.read_only)

    @functools.cached_property
    def tokens(self) -> int:
        return count_tool(self.spec)

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        if refusal := self._server.refusal(self.spec.name):
            raise ToolError(refusal)

        async def run() -> ToolOutput:
            reply = await self._server.request(
                lambda connection: connection.call_tool(self._listed.name, arguments, context.progress),
                tool=self.spec.name,
            )
            return await to_output(reply, context)

        return external_action(self._server, self._listed.name, arguments, run)


def external_action(
    server: Server, name: str, arguments: dict[str, Any], run: Callable[[], Awaitable[ToolOutput]]
) -> Action:
    return Action(full_name(server.slug, name), "external", json.dumps(arguments, ensure_ascii=False), run)
