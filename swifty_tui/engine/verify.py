"""Runs the `verify` command at the end of a turn that changed files."""

import secrets

from swifty_tui.context.spill import spill_if_large
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.changes import Changes
from swifty_tui.engine.limits import Continuation, StoppedError
from swifty_tui.permissions import Permissions

FAILED = (
    "The project's check failed. Fix the cause, or explain why it cannot be fixed.\n$ {command}\n{output}"
)


class Verifier:
    def __init__(self, command: str | None, agent: Agent, changes: Changes, permissions: Permissions) -> None:
        self._command = command
        self._context, self._calls = agent.context, agent.calls
        self._changes = changes
        self._permissions = permissions
        self._checked = 0
        self._failing = False

    async def start(self) -> None:
        if self._command:
            self._checked = await self._changes.revision()

    async def check(self, last_reply: str, continuations: int) -> Continuation | None:
        """Runs the command if files have changed, and returns its failure for the model."""
        if not self._command or self._permissions.mode == "plan":
            return None
        if await self._changes.revision() == self._checked:
            return None
        context, name = self._context, f"verify_{secrets.token_hex(4)}"
        output = await self._calls.run_for_user(name, self._command, by="agent")
        # Taken afterwards, since the check may write files of its own.
        self._checked, self._failing = await self._changes.revision(), output.failed
        if not output.failed:
            return None
        text, _ = spill_if_large(output.text, name, context.outputs, context.budget, output.saved)
        return Continuation(FAILED.format(command=self._command, output=text))

    def raise_if_failing(self) -> None:
        if self._failing:
            raise StoppedError(f"`{self._command}` still fails, and the model changed nothing more.")
