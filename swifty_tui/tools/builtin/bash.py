"""Bash: one command line, with live output and a time-out."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from swifty_tui.base.errors import ToolError
from swifty_tui.execution import shell_syntax
from swifty_tui.llm.interface import ToolSpec
from swifty_tui.project.files import require_project
from swifty_tui.tools.capture import Capture
from swifty_tui.tools.interface import (
    Action,
    ResultFacts,
    ToolContext,
    ToolOutput,
    Traits,
    argument,
    field,
    tool_spec,
)

DEFAULT_SECONDS = 120
MAX_SECONDS = 3_600
MAX_COMMAND_BYTES = 128_000  # Linux refuses a longer argument
PROGRESS_SECONDS = 0.1
OUTSIDE_SANDBOX = field("boolean", "Only if the sandbox is in the way")
PRINTERS = frozenset({"cat", "head", "tail", "nl", "sed"})


class Bash:
    traits = Traits("execute", always_loaded=True, subject=argument("command"), written="command")
    spec = tool_spec(
        "Bash",
        "Run a program, tests or git, or rename, move or delete files, in a new shell in the project folder.",
        {"command": field("string")},
        {"timeout": field("number", f"Seconds, default {DEFAULT_SECONDS}")},
    )

    def __init__(self, own_shell: bool = False) -> None:
        """With `own_shell`, a command runs in the user's interactive shell, which knows their aliases."""
        self._own_shell = own_shell

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        timeout = min(arguments.get("timeout") or DEFAULT_SECONDS, MAX_SECONDS)
        if timeout < 0:
            raise ToolError("timeout must be a positive number of seconds.")
        return command_action(
            arguments, lambda command, confined: _run(command, timeout, confined, self._own_shell, context)
        )


def command_action(arguments: dict[str, Any], run: Callable[[str, bool], Awaitable[ToolOutput]]) -> Action:
    """Prepares a command line. `run` takes it, and whether the permissions have chosen the sandbox for it."""
    command = _checked_command(arguments["command"])
    confined = None if arguments.get("outside_sandbox") else partial(run, command, True)
    return Action(Bash.spec.name, "shell", command, partial(run, command, False), run_confined=confined)


def with_sandbox_argument(spec: ToolSpec) -> ToolSpec:
    properties = spec.parameters["properties"] | {"outside_sandbox": OUTSIDE_SANDBOX}
    return ToolSpec(spec.name, spec.description, spec.parameters | {"properties": properties})


def _checked_command(command: str) -> str:
    if not command.strip():
        raise ToolError("The command is empty.")
    if "\0" in command:
        raise ToolError("A command cannot contain a NUL character.")
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"A command can have at most {MAX_COMMAND_BYTES:,} bytes. Put long text in a file.")
    return command


async def _run(
    command: str, timeout: float, confined: bool, own_shell: bool, context: ToolContext
) -> ToolOutput:
    require_project(context.project)
    capture = Capture(context)
    update: asyncio.TimerHandle | None = None

    def show() -> None:
        nonlocal update
        update = None
        context.progress(capture.latest_lines())

    def on_output(chunk: bytes) -> None:
        nonlocal update
        capture.add(chunk)
        update = update or asyncio.get_running_loop().call_later(PROGRESS_SECONDS, show)

    try:
        status = await context.commands.run(
            command, timeout=timeout, on_output=on_output, confined=confined, own_shell=own_shell
        )
    except BaseException:
        capture.finish()
        raise
    finally:
        if update:
            update.cancel()
    if status is None:
        advice = "Raise the timeout, or use StartJob for a command that keeps running."
        return capture.finish(f"[Timed out after {timeout:g}s and ended. {advice}]", failed=True)
    facts = ResultFacts(exit_status=status, document=status == 0 and only_prints_files(command))
    note = context.commands.failure_note(status, capture.tail()) if confined else ""
    last_lines = f"{note}\n[Exit status {status}]".lstrip() if status else note
    output = capture.finish(last_lines, failed=status != 0, facts=facts)
    return dataclasses.replace(output, waited=waits(command))


def waits(command: str) -> bool:
    """Says whether a command line pauses on purpose, as one that polls a server or CI does."""
    parts = shell_syntax.parse(command).commands
    return any(part.program in ("sleep", "wait") or {"watch", "--watch"} & set(part.texts) for part in parts)


def only_prints_files(command: str) -> bool:
    script = shell_syntax.parse(command)
    # `cd` and `echo` often frame the printing, and add nothing to it.
    parts = [part for part in script.commands if part.program not in ("cd", "echo")]
    return (
        script.understood
        and bool(parts)
        and not any(redirect.writes for redirect in script.redirects)
        and all(part.program in PRINTERS for part in parts)
        and all("-n" in part.texts for part in parts if part.program == "sed")
    )
