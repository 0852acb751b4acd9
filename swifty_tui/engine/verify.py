"""Runs the `verify` command at the end of a turn that changed files."""

import asyncio
import os
import secrets
from contextlib import suppress
from pathlib import Path

from swifty_tui.context.spill import spill_if_large
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.limits import Continuation, StoppedError
from swifty_tui.engine.runtime import Runtime
from swifty_tui.permissions import Permissions
from swifty_tui.project.tree import open_tree

FAILED = (
    "The project's check failed. Fix the cause, or explain why it cannot be fixed.\n$ {command}\n{output}"
)


class Verifier:
    def __init__(self, runtime: Runtime, agent: Agent, permissions: Permissions) -> None:
        self._project, self._environment = runtime.project, runtime.environment
        self._command = runtime.config.verify
        self._context, self._calls = agent.context, agent.calls
        self._permissions = permissions
        self._checked: tuple[int, int] | None = None
        self._failing = False

    async def start(self) -> None:
        self._checked = await self._state()

    async def check(self, last_reply: str, continuations: int) -> Continuation | None:
        """Runs the command if files have changed, and returns its failure for the model."""
        if not self._command or self._permissions.mode == "plan" or await self._state() == self._checked:
            return None
        context, name = self._context, f"verify_{secrets.token_hex(4)}"
        output = await self._calls.run_for_user(name, self._command)
        # Taken afterwards, since the check may write files of its own.
        self._checked, self._failing = await self._state(), output.failed
        if not output.failed:
            return None
        text, _ = spill_if_large(output.text, name, context.outputs, context.budget, output.saved)
        return Continuation(FAILED.format(command=self._command, output=text))

    def raise_if_failing(self) -> None:
        if self._failing:
            raise StoppedError(f"`{self._command}` still fails, and the model changed nothing more.")

    async def _state(self) -> tuple[int, int] | None:
        """Returns a fingerprint of the project's files, which also covers what commands have changed."""
        if not self._command:
            return None
        async with open_tree(self._project, self._project, self._environment) as tree:
            names = (await tree.files()).split(b"\0")
        changes = self._context.conversation.ledger.file_changes
        return len(changes), await asyncio.to_thread(_fingerprint, self._project, names)


def _fingerprint(project: Path, names: list[bytes]) -> int:
    stamps = []
    for name in filter(None, names):
        # Running Python leaves these behind, also where no .gitignore says so.
        if b"__pycache__" not in name and b".pytest_cache" not in name:
            with suppress(OSError):
                stamps.append((name, os.lstat(os.fsencode(project) + b"/" + name).st_mtime_ns))
    return hash(tuple(stamps))
