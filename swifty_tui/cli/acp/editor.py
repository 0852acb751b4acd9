"""The editor as one session sees it: updates go out in their order, and requests wait behind them."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import acp
from acp import RequestError, schema
from pydantic import ValidationError

# An editor may refuse a request, go away, or answer with nonsense.
NO_ANSWER = (RequestError, ConnectionError, ValidationError)


class Editor:
    def __init__(
        self,
        client: acp.Client,
        capabilities: schema.ClientCapabilities,
        session_id: str,
        folders: Mapping[Path, str],
    ) -> None:
        """`folders` has the editor's name for the real path of each of the session's folders."""
        self._folders = folders
        self.client = client
        self.capabilities = capabilities
        self.session_id = session_id  # empty until a new conversation has one
        self._waiting: deque[Any] = deque()
        self._has_updates, self._all_sent = asyncio.Event(), asyncio.Event()
        self._sending: asyncio.Task[None] | None = None

    def open(self, first: Iterable[Any] = ()) -> None:
        """Starts to send updates: these, and then those that have been held back so far."""
        if not self._sending:
            self._sending = asyncio.create_task(self._send_all(first))
            self._sending.add_done_callback(lambda _: self._all_sent.set())

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()

    def post(self, updates: Iterable[Any]) -> None:
        self._waiting.extend(updates)
        if self._waiting and not (self._sending and self._sending.done()):
            self._all_sent.clear()
            self._has_updates.set()

    async def flush(self) -> None:
        await self._all_sent.wait()

    def spelling(self, path: Path) -> str:
        """Returns a real path as the editor knows it, which may be through a symbolic link."""
        for real, named in self._folders.items():
            if path.is_relative_to(real):
                return str(named / path.relative_to(real))
        return str(path)

    async def text_of(self, path: Path) -> str | None:
        """Returns a file's text with its unsaved changes, or None if the editor does not offer it."""
        if not (self.capabilities.fs and self.capabilities.fs.read_text_file):
            return None
        try:
            response = await self.client.read_text_file(session_id=self.session_id, path=self.spelling(path))
        except NO_ANSWER:
            return None
        return response.content

    async def _send_all(self, first: Iterable[Any]) -> None:
        with suppress(ConnectionError):  # the editor has gone, and the conversation's log has it all
            for update in first:
                await self._send(update)
            while True:
                while self._waiting:
                    await self._send(self._waiting.popleft())
                self._has_updates.clear()
                self._all_sent.set()
                await self._has_updates.wait()

    async def _send(self, update: Any) -> None:
        try:
            await self.client.session_update(session_id=self.session_id, update=update)
        except ValueError:  # one update that JSON cannot hold must not keep back the rest
            logging.exception("Could not send an update")
