"""The stdio transport. Unlike the SDK's, it limits messages, keeps a log and ends the process group."""

import asyncio
import contextlib
import json
import math
import re
import signal
from collections.abc import AsyncIterator
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from swifty_tui.execution.processes import signal_group, watchdog
from swifty_tui.mcp.interface import MAX_MESSAGE_BYTES, TOO_LARGE, ServerError
from swifty_tui.mcp.setup import ServerLog, ServerSetup
from swifty_tui.mcp.transport_state import TransportState

# Enough to run and to reach the network. Keys go only to a server whose `env` names them.
INHERITED = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|TERM|USER|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|(WAYLAND_)?DISPLAY"
    r"|(?i:(https?|all|no)_proxy)|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
)
GRACE_SECONDS = 1.0  # for each of: the end of its input, SIGTERM, SIGKILL
DRAIN_SECONDS = 0.25
EXIT_SECONDS = 1.0  # between closing a pipe and exiting, so that the status can be reported
MAX_JUNK_LINES = 10_000  # in a row


class Pipes(asyncio.SubprocessProtocol):
    """Turns the process's output into messages, and is the stream to which the SDK writes."""

    process: asyncio.SubprocessTransport

    def __init__(self, state: TransportState, log: ServerLog) -> None:
        self.exited = asyncio.Event()
        self._state = state
        self._log = log
        self.deliver, self.incoming = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        self._unfinished = bytearray()
        self._junk_lines = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self.process = transport

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            self._record_output(data.decode(errors="replace"))
        elif not self._state.lost.is_set():
            self._split(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd != 2:
            asyncio.get_running_loop().call_later(EXIT_SECONDS, self.end)

    def process_exited(self) -> None:
        self.exited.set()
        # Its last output may be unread, and a child that it left may hold the pipes open for ever.
        asyncio.get_running_loop().call_later(DRAIN_SECONDS, self.end)

    def connection_lost(self, exc: Exception | None) -> None:
        self.end()

    def end(self, reason: str = "") -> None:
        status = self.process.get_returncode()
        if status is None:
            cause = "it closed its input or output"
        else:
            cause = f"it exited with status {status}" if status >= 0 else f"it was ended by signal {-status}"
        self._state.lose(reason or self._state.with_last_output(cause))
        self.deliver.close()
        self._unfinished.clear()

    async def send(self, item: SessionMessage, /) -> None:
        stdin = self._stdin()
        if self._state.lost.is_set() or stdin.is_closing():
            await self._state.lost.wait()  # by then the exit status is known
            raise anyio.BrokenResourceError
        stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async def aclose(self) -> None:
        self._stdin().close()

    async def __aenter__(self) -> "Pipes":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _stdin(self) -> asyncio.WriteTransport:
        stdin = self.process.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        return stdin

    def _split(self, data: bytes) -> None:
        first, *others = data.split(b"\n")
        self._unfinished += first
        if len(self._unfinished) > MAX_MESSAGE_BYTES:
            return self.end(TOO_LARGE)
        for piece in others:
            line, self._unfinished = self._unfinished.decode("utf-8-sig", "replace"), bytearray(piece)
            self._receive(line)
            if self._junk_lines > MAX_JUNK_LINES:
                return self.end(self._state.with_last_output("its output is not MCP"))
        return None

    def _receive(self, line: str) -> None:
        try:
            # JavaScript servers that cut a string leave half a surrogate pair, which pydantic refuses.
            valid_unicode = json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
            message = types.jsonrpc_message_adapter.validate_json(valid_unicode, by_name=False)
        except (ValueError, RecursionError):
            self._junk_lines += 1
            self._record_output(line + "\n")
            return
        self._junk_lines = 0
        with contextlib.suppress(anyio.BrokenResourceError):
            self.deliver.send_nowait(SessionMessage(message))

    def _record_output(self, text: str) -> None:
        self._log.write(text)
        lines = text[-4000:].strip().splitlines()
        # Node ends a crash with its version, Python with the error itself.
        errors = [line for line in lines if re.match(r"\w*Error\b", line)]
        if lines:
            self._state.last_output = self._log.mask((errors or lines)[-1].strip())


@contextlib.asynccontextmanager
async def open_process(server: ServerSetup, state: TransportState) -> AsyncIterator[tuple[Any, Pipes]]:
    pipes = Pipes(state, server.log)
    with pipes.incoming, pipes.deliver:
        group = await _start(pipes, server)
        with contextlib.closing(pipes.process), contextlib.ExitStack() as stack:
            stack.enter_context(watchdog(group))
            stack.callback(signal_group, group, signal.SIGKILL)  # in case the orderly shutdown is cancelled
            try:
                yield pipes.incoming, pipes
            finally:
                await pipes.aclose()
                with anyio.move_on_after(GRACE_SECONDS, shield=True):
                    await pipes.exited.wait()
                await _signal_and_wait(group, signal.SIGTERM)
                await _signal_and_wait(group, signal.SIGKILL)


async def _start(pipes: Pipes, server: ServerSetup) -> int:
    """Starts the server, and returns its process group."""
    settings, home = server.settings, server.home
    command = home.expand(settings.command or "")
    inherited = {name: value for name, value in server.environment.items() if INHERITED.fullmatch(name)}
    starting = asyncio.create_task(
        asyncio.get_running_loop().subprocess_exec(
            lambda: pipes,
            command,
            *settings.args,
            cwd=server.project / home.expand(settings.cwd or "."),
            env=inherited | settings.env,
            start_new_session=True,
        )
    )
    try:
        await asyncio.shield(starting)
    except OSError as error:
        raise ServerError(f"cannot start: {error.strerror}: {error.filename or command}") from None
    except asyncio.CancelledError:  # asyncio by itself would kill the process but not its children
        with contextlib.suppress(OSError, ValueError):
            await starting
            signal_group(pipes.process.get_pid(), signal.SIGKILL)
            await pipes.exited.wait()
            pipes.process.close()
        raise
    return pipes.process.get_pid()


async def _signal_and_wait(group: int, number: int) -> None:
    with anyio.move_on_after(GRACE_SECONDS, shield=True):
        alive = signal_group(group, number)
        while alive:
            await asyncio.sleep(0.02)
            alive = signal_group(group, 0)
