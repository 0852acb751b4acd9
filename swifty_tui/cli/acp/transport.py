"""JSON-RPC lines on stdio. Unlike the SDK's transport, it limits a line and answers every malformed one."""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from acp import RequestError, stdio_streams

from swifty_tui.base.text import format_bytes

MAX_LINE_BYTES = 64 << 20
LAST_ANSWERS_SECONDS = 2

Message = dict[str, Any]


class StdioTransport:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.on_result: Callable[[Any], None] = lambda result: None  # called once a result has been written
        self._reader = reader
        self._writer = writer
        self._unanswered: set[str | int | None] = set()
        self._all_answered = asyncio.Event()

    @classmethod
    async def open(cls) -> "StdioTransport":
        """Takes stdin and stdout for itself. Whatever else prints from now on goes to stderr."""
        transport = cls(*await stdio_streams(MAX_LINE_BYTES))
        transport._writer.transport.set_write_buffer_limits(0)  # so that nothing is left unsent at the exit
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), sys.stdin.fileno())
        return transport

    async def receive(self) -> Message | None:
        while True:
            try:
                if not (line := await self._read_line()):
                    return None
                if line.strip() and (message := await self._checked(_decode(line))):
                    return message
            except RequestError as error:
                await self.send({"jsonrpc": "2.0", "id": None, "error": error.to_error_obj()})

    async def send(self, message: Message) -> None:
        # If the editor has gone, the end of stdin says so.
        with suppress(ConnectionError):
            if not self._writer.is_closing():
                self._writer.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
                self.on_result(message.get("result"))
                await self._writer.drain()
        if "method" not in message:
            self._unanswered.discard(message["id"])
            if not self._unanswered:
                self._all_answered.set()

    async def finish(self) -> None:
        """Waits a moment for the last requests to be answered."""
        with suppress(TimeoutError):
            if self._unanswered:
                await asyncio.wait_for(self._all_answered.wait(), LAST_ANSWERS_SECONDS)

    async def close(self) -> None:
        self._writer.close()

    async def _read_line(self) -> bytes:
        too_long = False
        while True:
            try:
                line = await self._reader.readuntil(b"\n")
            except asyncio.IncompleteReadError as end:
                line = end.partial
            except asyncio.LimitOverrunError as overrun:
                too_long = bool(await self._reader.readexactly(overrun.consumed))
                continue
            if too_long:
                raise RequestError(-32600, f"A message may have up to {format_bytes(MAX_LINE_BYTES)}.")
            return line

    async def _checked(self, message: Any) -> Message | None:
        """Returns a well-formed message. Any other is answered with an error, under its id if it has one."""
        if not isinstance(message, dict) or type(message.get("id")) not in (str, int, type(None)):
            raise RequestError.invalid_request()
        is_call = isinstance(message.get("method"), str)
        is_answer = (
            "id" in message and "method" not in message and ("result" in message or "error" in message)
        )
        if is_answer and not isinstance(message.get("error", {}), dict):
            return {"id": message["id"], "error": {}}
        if not is_answer and not (is_call and message.get("jsonrpc") == "2.0"):
            error = RequestError.invalid_request().to_error_obj()
            await self.send({"jsonrpc": "2.0", "id": message.get("id"), "error": error})
            return None
        if is_call and "id" in message:
            self._unanswered.add(message["id"])
            self._all_answered.clear()
        return message


def _decode(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise RequestError.parse_error() from error
