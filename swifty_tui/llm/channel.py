"""What passes between Swifty and its model process: records in frames that start with their length."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import msgspec

from swifty_tui.base.record import Record, Tagged
from swifty_tui.llm.interface import Completion, Delta, Failure, ModelInfo, Request

LENGTH_BYTES = 4


class Complete(Tagged):
    id: int
    request: Request
    info: ModelInfo


class Cancel(Tagged):
    id: int


class ChildMessage(Record):
    id: int
    content: Delta | Completion | Failure


def frame(record: Complete | Cancel | ChildMessage) -> bytes:
    data = msgspec.msgpack.encode(record)
    return len(data).to_bytes(LENGTH_BYTES) + data


async def read_frames(reader: asyncio.StreamReader, shape: object) -> AsyncIterator[Any]:
    """Yields each record that arrives, until the other side closes."""
    decoder = msgspec.msgpack.Decoder(shape)
    try:
        while True:
            length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
            yield decoder.decode(await reader.readexactly(length))
    except (asyncio.IncompleteReadError, ConnectionError):
        return
