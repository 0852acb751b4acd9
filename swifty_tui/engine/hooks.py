"""The user's own commands, run at four points of a turn with the facts as JSON on stdin."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from swifty_tui.base.text import first_line, format_bytes, last_line
from swifty_tui.config.schema import Hook, HookSettings
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.engine.limits import Continuation
from swifty_tui.execution.processes import SHELL, run_program
from swifty_tui.execution.runner import CommandRunner
from swifty_tui.permissions import Permissions

MAX_OUTPUT_BYTES = 16 << 10


@dataclass(frozen=True)
class _HookResult:
    output: str
    errors: str
    failure: str  # empty if it exited with 0

    @property
    def report(self) -> str:
        return "\n".join(filter(None, (self.failure, self.output, self.errors)))


class Hooks:
    def __init__(
        self,
        settings: HookSettings,
        conversation: Conversation,
        commands: CommandRunner,
        permissions: Permissions,
        step: Callable[[], AbstractAsyncContextManager[None]],
        warn: Callable[[str], None],
    ) -> None:
        self.settings = settings
        self.commands = commands
        self.permissions = permissions
        self.step = step  # surrounds each hook with checkpoints
        self.warn = warn
        self.conversation = conversation

    async def before_tool(self, name: str, arguments: Mapping[str, Any]) -> str | None:
        """Returns why a hook refuses the call, if one does. One that crashes or times out refuses too."""
        for hook in _for_tool(self.settings.before_tool, name):
            answer = await self._run(hook, "before_tool", tool=name, arguments=arguments)
            if answer.failure:
                return f"The call was refused. {answer.report}"
        return None

    async def after_tool(self, name: str, arguments: Mapping[str, Any], output: str, failed: bool) -> str:
        """Returns what the hooks printed, to add to the result. That includes a hook's failure."""
        notes = []
        for hook in _for_tool(self.settings.after_tool, name):
            answer = await self._run(
                hook, "after_tool", tool=name, arguments=arguments, output=output, failed=failed
            )
            # In plan mode a formatter fails on the read-only project, which is no news.
            reports = answer.failure and self.permissions.mode != "plan"
            if note := answer.report if reports else answer.output:
                notes.append(f"<hook-output>\n{note}\n</hook-output>")
        return "\n".join(notes)

    async def before_compaction(self, trigger: str) -> str:
        """Returns what the hooks want the summary to dwell on."""
        hooks = self.settings.before_compaction
        outputs = [await self._ask(hook, "before_compaction", trigger=trigger) for hook in hooks]
        return "\n".join(filter(None, outputs))

    async def on_stop(self, last_reply: str, continuations: int) -> Continuation | None:
        """Returns a hook's message for the model. It must be JSON, so that stray output costs no money."""
        for hook in self.settings.stop:
            output = await self._ask(hook, "stop", last_reply=last_reply, continuations=continuations)
            if output.startswith("{"):
                try:
                    return msgspec.json.decode(output, type=Continuation)
                except msgspec.DecodeError as error:
                    self.warn(f"{_label(hook, 'stop')} printed an offer that is not valid: {error}")
        return None

    async def _ask(self, hook: Hook, event: str, **facts: Any) -> str:
        answer = await self._run(hook, event, **facts)
        if answer.failure:
            self.warn(f"{answer.failure} {last_line(answer.errors or answer.output, 200)}".strip())
            return ""
        return answer.output

    async def _run(self, hook: Hook, event: str, **facts: Any) -> _HookResult:
        project, mode, prefix = self.conversation.project, self.permissions.mode, []
        if mode == "plan" and (read_only := await self.commands.read_only_prefix()):
            prefix = read_only
        elif mode == "plan" and event in ("after_tool", "stop"):
            return _HookResult("", "", "")  # with no sandbox, nothing would keep it from changing files
        where = {
            "project": str(project),
            "conversation_id": self.conversation.id,
            "log_path": str(self.conversation.log.path),
            "permission_mode": mode,
        }
        output, errors = _OutputStart(), _OutputStart()
        try:
            async with self.step():
                status = await run_program(
                    [*prefix, SHELL, "-c", hook.command],
                    cwd=project,
                    environment=self.commands.environment,
                    timeout=hook.timeout,
                    on_output=output.add,
                    on_errors=errors.add,
                    stdin=json.dumps({"event": event, **where, **facts}).encode() + b"\n",
                )
        except (OSError, ValueError) as error:
            return _HookResult("", "", f"{_label(hook, event)} could not start: {error}.")
        ending = f"timed out after {hook.timeout:g} s" if status is None else f"exited with status {status}"
        return _HookResult(
            output.text(), errors.text(), "" if status == 0 else f"{_label(hook, event)} {ending}."
        )


class _OutputStart:
    """Keeps the first bytes of an output of any length."""

    def __init__(self) -> None:
        self.kept = b""
        self.dropped = 0

    def add(self, data: bytes) -> None:
        room = MAX_OUTPUT_BYTES - len(self.kept)
        self.kept += data[:room]
        self.dropped += max(0, len(data) - room)

    def text(self) -> str:
        text = self.kept.decode(errors="replace").strip()
        return f"{text}\n[{format_bytes(self.dropped)} more left out]" if self.dropped else text


def _for_tool(hooks: tuple[Hook, ...], name: str) -> Iterator[Hook]:
    for hook in hooks:
        if any(fnmatchcase(name, pattern.strip()) for pattern in (hook.tools or "*").split("|")):
            yield hook


def _label(hook: Hook, event: str) -> str:
    return f"The {event} hook `{first_line(hook.command, 60)}`"
