"""Runs the `verify` command at the end of a turn that changed files."""

import asyncio
import os
import secrets
from contextlib import suppress
from pathlib import Path

from swifty_tui.context.spill import spill_if_large
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.hooks import Offer
from swifty_tui.engine.limits import StoppedError
from swifty_tui.engine.workspace import Workspace
from swifty_tui.project.tree import open_tree

FAILED = (
    "The project's check failed. Fix the cause, or explain why it cannot be fixed.\n$ {command}\n{output}"
)


class Verifier:
    def __init__(self, workspace: Workspace, agent: Agent) -> None:
        self._workspace = workspace
        self._agent = agent
        self._command = workspace.config.verify
        self._checked: tuple[int, int] | None = None
        self._failing = False

    @classmethod
    async def start(cls, workspace: Workspace, agent: Agent) -> "Verifier":
        verifier = cls(workspace, agent)
        verifier._checked = await verifier._state()
        return verifier

    async def offer(self, last_reply: str, continuations: int) -> Offer | None:
        if (
            not self._command
            or self._workspace.permissions.mode == "plan"
            or await self._state() == self._checked
        ):
            return None
        context, name = self._agent.context, f"verify_{secrets.token_hex(4)}"
        output = await self._agent.calls.run_for_user(name, self._command)
        # Taken afterwards, since the check may write files of its own.
        self._checked, self._failing = await self._state(), output.failed
        if not output.failed:
            return None
        text, _ = spill_if_large(output.text, name, context.outputs, context.budget, output.saved)
        return Offer(FAILED.format(command=self._command, output=text), "verify")

    def raise_if_failing(self) -> None:
        if self._failing:
            raise StoppedError(f"`{self._command}` still fails, and the model changed nothing more.")

    async def _state(self) -> tuple[int, int] | None:
        """Commands change files too, so the tree itself is looked at."""
        if not self._command:
            return None
        launch = self._workspace.launch
        async with open_tree(launch.project, launch.project, launch.environment) as tree:
            names = (await tree.files()).split(b"\0")
        changes = self._agent.context.conversation.ledger.file_changes
        return len(changes), await asyncio.to_thread(_fingerprint, launch.project, names)


def _fingerprint(project: Path, names: list[bytes]) -> int:
    stamps = []
    for name in filter(None, names):
        # Running Python leaves these behind, also where no .gitignore says so.
        if b"__pycache__" not in name and b".pytest_cache" not in name:
            with suppress(OSError):
                stamps.append((name, os.lstat(os.fsencode(project) + b"/" + name).st_mtime_ns))
    return hash(tuple(stamps))
