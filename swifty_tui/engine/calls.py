"""Carries out the calls of a reply, and gives each its result whatever happens."""

import asyncio
import dataclasses
import itertools
import shlex
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError, UserError
from swifty_tui.context.budget import SPILL_CHARS
from swifty_tui.context.context import Context
from swifty_tui.context.snip.markers import quotes_stub
from swifty_tui.conversation.entries import Result
from swifty_tui.conversation.narration import tool_finished
from swifty_tui.conversation.reads import has_seen_all, has_seen_text, known_version
from swifty_tui.engine.approval import Approver, UserRefusedError
from swifty_tui.engine.changes import Changes, Writer
from swifty_tui.engine.file_updates import FileUpdates
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.hooks import Hooks
from swifty_tui.llm.interface import Image, ToolCall
from swifty_tui.permissions import Permissions
from swifty_tui.permissions.only_reads import only_reads
from swifty_tui.protocol.events import CommandStarted, ToolProgressed, ToolStarted
from swifty_tui.tools.arguments import shown_call
from swifty_tui.tools.builtin import label_call
from swifty_tui.tools.builtin.bash import MAX_SECONDS, Bash
from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.images import attach_image
from swifty_tui.tools.interface import Action, Tool, ToolContext, ToolOutput
from swifty_tui.tools.mending.replies import LATER_PART
from swifty_tui.tools.registry import ToolRegistry

STUB_REFUSAL = "This holds a marker for a snipped argument, not the real text. Write out the text itself."
NOT_RUN = "Interrupted by the user before it ran."
HELD_BACK = "This part of the patch was not applied, as another part failed. Send it again with that one."


@dataclass
class _Run:
    """One call on its way to a result. With no `tool` it could not be resolved, and `output` says why."""

    call: ToolCall
    name: str
    tool: Tool | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    started: float | None = None
    ended: float | None = None
    tail: str = ""  # the latest output, which stands in for the result after an interrupt
    output: ToolOutput | None = None
    diff: str = ""
    confined: bool | None = None
    from_user: bool = False  # the result is the user's refusal
    patch: list["_Run"] = field(default_factory=list)  # all the calls that were made of its patch
    fits: bool = True  # its file is as the patch expects

    @property
    def read_only(self) -> bool:
        return not self.tool or self.tool.traits.read_only


class CallRunner:
    """Runs the model's calls, and the commands and reads that the user's input asks for."""

    def __init__(
        self,
        context: Context,
        registry: ToolRegistry,
        hooks: Hooks,
        permissions: Permissions,
        approver: Approver,
        changes: Changes,
        front_end: FrontEnd,
        session_part: Callable[[str], partial[ToolContext]],
    ) -> None:
        """`session_part` takes a call's id, and fills in the session's part of its `ToolContext`."""
        self._hooks = hooks
        self._permissions = permissions
        self._approver = approver
        self._changes = changes
        self._updates = FileUpdates(changes)
        self._front_end = front_end
        self._session_part = session_part
        self._project = context.conversation.project
        self._context = context
        self._registry = registry
        self._emit = front_end.emit

    async def run_all(self, calls: Sequence[ToolCall]) -> list[ToolOutput]:
        """Runs the calls, read-only neighbours side by side, and records their results."""
        runs = [self._resolve(call) for call in calls]
        for earlier, run in itertools.pairwise(runs):
            if run.call.id.startswith(LATER_PART):
                earlier.patch = earlier.patch or [earlier]
                run.patch = earlier.patch
                run.patch.append(run)
        mark = self._changes.mark()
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
        await self._updates.note_updates(mark, self._context)
        await self._changes.publish()
        return [run.output for run in runs if run.output]

    async def read_for_user(self, tool: Tool, arguments: dict[str, Any]) -> ToolOutput:
        """Reads what a prompt mentions. Pasted text may mention anything, so it is judged like any read."""
        action = await self._prepare_own("mention", tool, arguments)
        await self._approver.authorise(action)
        return self._cleaned(await action.run())

    async def authorise_read(self, path: str) -> None:
        """Raises `ToolError` unless the model may see a file whose content the user's editor has sent."""
        await self._approver.authorise(await self._prepare_own("mention", ReadFile(), {"file_path": path}))

    async def attach_image(self, name: str, data: bytes) -> Image:
        run = _Run(ToolCall("image", "", ""), "")
        return await asyncio.to_thread(attach_image, data, self._tool_context(run), name)

    async def run_for_user(self, call_id: str, command: str, by: Writer = "user") -> ToolOutput:
        """Runs the user's `!command`, or their `verify` on the agent's behalf. Neither is judged."""

        async def carry_out(run: _Run) -> None:
            bash = Bash(own_shell=by == "user")
            action = await self._prepare_own(call_id, bash, {**run.arguments, "timeout": MAX_SECONDS})
            await self._changes.ready_for(action)
            mark = self._changes.mark()
            confined = by == "agent" and await self._approver.confines_verify()
            async with self._changes.step(by):
                output = await self._start(run, action, confined)
            run.diff = await self._changes.diff_since(mark, output, by)

        return await self._show_command(call_id, command, carry_out)

    async def run_judged(self, call_id: str, command: str) -> ToolOutput:
        """Runs a command from a skill or a custom command, under the same hooks and rules as the model's."""
        return await self._show_command(call_id, command, lambda run: self._carry_out(run, Bash()))

    async def _show_command(
        self, call_id: str, command: str, carry_out: Callable[[_Run], Awaitable[None]]
    ) -> ToolOutput:
        """Shows a command as a call, though it is not logged as one."""
        run = _Run(ToolCall(call_id, Bash.spec.name, ""), Bash.spec.name, arguments={"command": command})
        self._announce(run)
        try:
            await carry_out(run)
        except UserError as error:
            run.output = ToolOutput(str(error), failed=True)
            raise
        finally:
            self._emit(tool_finished(-1, self._result(run), run.arguments, self._project))
        assert run.output
        return run.output

    async def _prepare_own(self, call_id: str, tool: Tool, arguments: dict[str, Any]) -> Action:
        run = _Run(ToolCall(call_id, tool.spec.name, ""), tool.spec.name)
        return await tool.prepare(arguments, self._tool_context(run))

    def _resolve(self, call: ToolCall) -> _Run:
        try:
            tool, arguments = self._registry.resolve(call.name, call.arguments)
        except ToolError as error:
            return _Run(call, shown_call(call)[0], output=ToolOutput(str(error), failed=True))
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
        self._announce(run)
        try:
            await self._check_patch(run)
            await self._carry_out(run, run.tool)
        except Exception as error:
            run.output = run.output or ToolOutput(self._front_end.explain(error), failed=True)
            run.from_user = isinstance(error, UserRefusedError)
        finally:
            run.ended = time.monotonic()

    async def _check_patch(self, run: _Run) -> None:
        """Holds back a part of a patch if another part does not fit its file, or has failed."""
        if run.patch and run is run.patch[0]:
            await self._try_out(run.patch)
        # A part that does not fit goes on, so that its own error tells the model why.
        if run.fits and any(not part.fits or (part.output and part.output.failed) for part in run.patch):
            raise ToolError(HELD_BACK)

    async def _try_out(self, patch: list[_Run]) -> None:
        """Finds out which parts fit their files, and changes nothing."""
        touched: set[str] = set()  # a part for one of these cannot be tried before the earlier part has run
        for part in patch:
            if (path := part.arguments.get("file_path")) and part.tool and path not in touched:
                try:
                    action = await part.tool.prepare(part.arguments, self._tool_context(part))
                    part.fits = action.kind == "write"
                except ToolError:
                    part.fits = False
            touched.update([path] if path else shlex.split(part.arguments.get("command", "")))

    def _announce(self, run: _Run) -> None:
        label = label_call(run.name, run.arguments, self._project)
        self._emit(ToolStarted(run.call.id, run.name, run.arguments, label=label))

    async def _carry_out(self, run: _Run, tool: Tool) -> None:
        hooks = self._hooks
        written = run.call.arguments if tool.traits.written else ""
        if quotes_stub(written, self._context.conversation.output_folders, self._front_end.home):
            raise ToolError(STUB_REFUSAL)
        action = await tool.prepare(run.arguments, self._tool_context(run))
        needs_no_checkpoint = action.kind == "shell" and only_reads(action.subject)
        # Auto mode confines even a command that only reads, and does so only where checkpoints work.
        if not needs_no_checkpoint or self._permissions.mode == "auto":
            await self._changes.ready_for(action)
        mark = self._changes.mark()
        if refusal := await hooks.before_tool(action.tool, run.arguments):
            raise ToolError(refusal)
        verdict = await self._approver.authorise(action, run.call.id)
        async with nullcontext() if needs_no_checkpoint else self._changes.around(action):
            output = await self._start(run, action, verdict.confined)
        if remark := await hooks.after_tool(action.tool, run.arguments, output.text, output.failed):
            run.output = dataclasses.replace(output, text=f"{output.text}\n\n{remark}")
        run.diff = await self._changes.diff_since(mark, output)
        run.output = await self._updates.with_updates(mark, run.output or output, self._context)

    async def _start(self, run: _Run, action: Action, confined: bool) -> ToolOutput:
        start = action.run_confined if confined else action.run
        assert start
        if action.kind == "shell":
            run.confined = confined
            self._emit(CommandStarted(run.call.id, confined))
        run.started = time.monotonic()
        run.output = self._cleaned(await start())
        return run.output

    def _record(self, run: _Run) -> None:
        self._context.add_result(self._result(run), run.output.saved if run.output else None)

    def _result(self, run: _Run) -> Result:
        so_far = f"{run.tail}\nInterrupted by the user.".lstrip() if run.started else NOT_RUN
        output = run.output or ToolOutput(so_far, failed=True)
        seconds = (run.ended or time.monotonic()) - run.started if run.started else 0.0
        return Result(
            call_id=run.call.id,
            name=run.name,
            text=self._front_end.clean(output.text),
            failed=output.failed,
            seconds=round(seconds, 3),
            images=output.images,
            facts=output.facts,
            from_user=run.from_user,
            diff=run.diff,
            confined=run.confined,
        )

    def _cleaned(self, output: ToolOutput) -> ToolOutput:
        facts, clean = output.facts, self._front_end.clean
        if facts.changed:
            facts = replace(facts, changed=replace(facts.changed, diff=clean(facts.changed.diff)))
        return dataclasses.replace(output, text=clean(output.text), facts=facts)

    def _tool_context(self, run: _Run) -> ToolContext:
        context = self._context

        def progress(tail: str) -> None:
            run.tail = self._front_end.clean(tail)
            self._emit(ToolProgressed(run.call.id, run.tail))

        return self._session_part(run.call.id)(
            max_chars=SPILL_CHARS,
            max_tokens=context.budget.spill_tokens,
            sees_images=context.model.info.sees_images,
            known_version=lambda path: known_version(context.view, str(path)),
            has_seen_text=lambda path, text: has_seen_text(context.view, str(path), text),
            has_seen_all=lambda path, version: has_seen_all(context.view, str(path), version),
            new_file=lambda suffix: context.outputs.new_file(run.call.id, suffix),
            progress=progress,
        )
