"""Carries out the calls of a reply, and gives each its result whatever happens."""

import asyncio
import dataclasses
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.context.budget import SPILL_CHARS
from swifty_tui.context.context import Context
from swifty_tui.context.snip.markers import WRITING_TOOLS, quotes_stub
from swifty_tui.conversation.entries import Result
from swifty_tui.conversation.narration import as_object, tool_finished
from swifty_tui.conversation.reads import known_version
from swifty_tui.engine.approval import UserRefusedError, authorise
from swifty_tui.engine.workspace import Workspace
from swifty_tui.llm.interface import ToolCall
from swifty_tui.protocol import Emit
from swifty_tui.protocol.events import ToolProgressed, ToolStarted
from swifty_tui.tools.builtin.bash import MAX_SECONDS
from swifty_tui.tools.interface import Action, Tool, ToolContext, ToolOutput
from swifty_tui.tools.registry import ToolRegistry

STUB_REFUSAL = "This holds a marker for a snipped argument, not the real text. Write out the text itself."
NOT_RUN = "Interrupted by the user before it ran."


@dataclass
class _Run:
    call: ToolCall
    name: str
    tool: Tool | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    started: float | None = None
    seconds: float = 0.0
    tail: str = ""
    output: ToolOutput | None = None
    from_user: bool = False

    @property
    def read_only(self) -> bool:
        return not self.tool or self.tool.read_only


class CallRunner:
    def __init__(self, workspace: Workspace, context: Context, registry: ToolRegistry, emit: Emit) -> None:
        self._workspace = workspace
        self._context = context
        self._registry = registry
        self._emit = emit

    async def run_all(self, calls: Sequence[ToolCall]) -> list[int]:
        """Returns a fingerprint of each call with its result."""
        runs = [self._resolve(call) for call in calls]
        try:
            for read_only, neighbours in itertools.groupby(runs, key=lambda run: run.read_only):
                for batch in [list(neighbours)] if read_only else [[run] for run in neighbours]:
                    await self._run_batch(batch)
        except asyncio.CancelledError:
            unrecorded = {call.id for call in self._context.view.open_calls}
            for run in runs:
                if run.call.id in unrecorded:
                    self._record(run)
            raise
        return [hash((run.name, run.call.arguments, run.output and run.output.text)) for run in runs]

    async def read_for_user(self, name: str, arguments: dict[str, Any]) -> ToolOutput:
        """Pasted or piped text may mention anything, so this is judged like the model's own reads."""
        action = await self._prepare_own("mention", name, arguments)
        await authorise(self._workspace, action)
        return self._cleaned(await action.run())

    async def run_for_user(self, call_id: str, command: str) -> ToolOutput:
        """A command that the user typed or configured. It is shown as a call, and is not in the log."""
        shown, started = {"command": command}, time.monotonic()
        action = await self._prepare_own(call_id, "Bash", {**shown, "timeout": MAX_SECONDS})
        output = ToolOutput("Interrupted by the user.", failed=True)
        self._emit(ToolStarted(call_id, "Bash", shown))
        try:
            output = self._cleaned(await action.run())
            return output
        finally:
            seconds = time.monotonic() - started
            result = Result(call_id, "Bash", output.text, output.failed, seconds, facts=output.facts)
            self._emit(tool_finished(-1, result, shown))

    async def _prepare_own(self, call_id: str, name: str, arguments: dict[str, Any]) -> Action:
        run = self._resolve(ToolCall(call_id, name, msgspec.json.encode(arguments).decode()))
        assert run.tool
        return await run.tool.prepare(run.arguments, self._tool_context(run))

    def _resolve(self, call: ToolCall) -> _Run:
        try:
            tool, arguments = self._registry.resolve(call.name, call.arguments)
        except ToolError as error:
            name = as_object(call.arguments).get("name") if call.name == "CallTool" else None
            return _Run(call, str(name or call.name), output=ToolOutput(str(error), failed=True))
        return _Run(call, tool.spec.name, tool, arguments)

    async def _run_batch(self, batch: list[_Run]) -> None:
        tasks = [asyncio.create_task(self._run(run)) for run in batch]
        try:
            for run, task in zip(batch, tasks, strict=True):
                # Not `await task`, which would let a tool that fails as it stops swallow the cancellation.
                await asyncio.wait([task])
                self._record(run)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _run(self, run: _Run) -> None:
        if not run.tool:
            return
        self._emit(ToolStarted(run.call.id, run.name, run.arguments))
        try:
            await self._carry_out(run, run.tool)
        except Exception as error:
            run.output = run.output or ToolOutput(self._workspace.explain(error), failed=True)
            run.from_user = isinstance(error, UserRefusedError)
        finally:
            run.seconds = time.monotonic() - run.started if run.started else 0.0

    async def _carry_out(self, run: _Run, tool: Tool) -> None:
        hooks = self._workspace.hooks
        written = run.arguments[WRITING_TOOLS[run.name]] if run.name in WRITING_TOOLS else ""
        if quotes_stub(written, self._context.conversation.output_folders):
            raise ToolError(STUB_REFUSAL)
        action = await tool.prepare(run.arguments, self._tool_context(run))
        if refusal := await hooks.before_tool(action.tool, run.arguments):
            raise ToolError(refusal)
        await authorise(self._workspace, action)
        run.started = time.monotonic()
        run.output = output = self._cleaned(await action.run())
        if remark := await hooks.after_tool(action.tool, run.arguments, output.text, output.failed):
            run.output = dataclasses.replace(output, text=f"{output.text}\n\n{remark}")

    def _record(self, run: _Run) -> None:
        so_far = f"{run.tail}\nInterrupted by the user.".lstrip() if run.started else NOT_RUN
        output = run.output or ToolOutput(so_far, failed=True)
        result = Result(
            call_id=run.call.id,
            name=run.name,
            text=self._workspace.clean(output.text),
            failed=output.failed,
            seconds=round(run.seconds, 3),
            images=output.images,
            facts=output.facts,
            from_user=run.from_user,
        )
        self._context.add_result(result, output.saved)

    def _cleaned(self, output: ToolOutput) -> ToolOutput:
        facts, clean = output.facts, self._workspace.clean
        if facts.changed:
            facts = replace(facts, changed=replace(facts.changed, diff=clean(facts.changed.diff)))
        return dataclasses.replace(output, text=clean(output.text), facts=facts)

    def _tool_context(self, run: _Run) -> ToolContext:
        workspace, context = self._workspace, self._context

        def progress(tail: str) -> None:
            run.tail = workspace.clean(tail)
            self._emit(ToolProgressed(run.call.id, run.tail))

        return ToolContext(
            call_id=run.call.id,
            project=workspace.project,
            environment=workspace.launch.environment,
            mask=workspace.mask,
            max_chars=SPILL_CHARS,
            max_tokens=context.budget.spill_tokens,
            sees_images=context.model.info.sees_images,
            known_version=lambda path: known_version(context.view, str(path)),
            may_read=workspace.permissions.may_read,
            may_read_outside=workspace.permissions.may_read_outside,
            new_file=lambda suffix: context.outputs.new_file(run.call.id, suffix),
            progress=progress,
        )
