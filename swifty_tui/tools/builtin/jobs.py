"""Commands that keep running while the conversation goes on."""

import asyncio
import dataclasses
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.protocol.values import Job
from swifty_tui.tools.builtin.bash import command_action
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

MAX_RUNNING = 16
MAX_WAIT_SECONDS = 600
FIRST_LOOK_SECONDS = 0.5  # long enough to see a command fail at once
STOPPED = 143  # as a shell reports SIGTERM
NOT_STARTED = 126


def _job_number(arguments: Mapping[str, Any]) -> str:
    return f"job {arguments.get('job_id')}"


class StartJob:
    traits = Traits("execute", subject=argument("command"), usage="StartJob(command) for the background")
    spec = tool_spec(
        "StartJob",
        "Start a shell command in the background, such as a dev server or a watcher, and return its job id. "
        "Do not end it with &. It runs until StopJob or until Swifty exits.",
        {"command": field("string")},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        return command_action(
            arguments, lambda command, confined: context.jobs.start(command, confined, context)
        )


class ReadJob:
    traits = Traits(subject=_job_number, usage="ReadJob(job_id, wait)")
    spec = tool_spec(
        "ReadJob",
        "Read what a background job has printed since the last look, and whether it still runs.",
        {"job_id": field("integer")},
        {"wait": field("number", "Seconds to wait first, unless the job ends sooner", minimum=0)},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        job_id, wait = arguments["job_id"], min(arguments.get("wait") or 0, MAX_WAIT_SECONDS)
        command = context.jobs.command_of(job_id)
        return Action(self.spec.name, "none", command, lambda: context.jobs.read(job_id, wait, context))


class StopJob:
    traits = Traits(subject=_job_number, usage="StopJob(job_id)")
    spec = tool_spec(
        "StopJob", "Stop a background job and all that it started.", {"job_id": field("integer")}
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        job_id = arguments["job_id"]

        async def run() -> ToolOutput:
            await context.jobs.stop(job_id)
            return await context.jobs.read(job_id, 0, context)

        return Action(self.spec.name, "none", context.jobs.command_of(job_id), run)


class _Running:
    def __init__(
        self,
        row: Job,
        command: str,
        confined: bool,
        context: ToolContext,
        on_end: Callable[["_Running"], None],
    ) -> None:
        self.row = row
        self.watched = True  # a call is waiting for it, and will report its end
        self.unread = Capture(context)
        self._on_end = on_end
        self.task = asyncio.create_task(self._run(command, confined, context))
        self.task.add_done_callback(self._ended)

    async def _run(self, command: str, confined: bool, context: ToolContext) -> int | None:
        try:
            status = await context.commands.run(
                command, timeout=math.inf, on_output=self._on_output, confined=confined
            )
        except ToolError as error:
            self._on_output(str(error).encode())
            return NOT_STARTED
        if confined and (note := context.commands.failure_note(status, self.unread.tail())):
            self._on_output(f"\n{note}".encode())
        return status

    def _on_output(self, chunk: bytes) -> None:
        self.unread.add(chunk)

    def _ended(self, task: asyncio.Task[int | None]) -> None:
        self.row = replace(self.row, exit_status=STOPPED if task.cancelled() else task.result())
        self._on_end(self)

    async def look(self, wait: float, context: ToolContext) -> ToolOutput:
        self.watched = True
        try:
            await asyncio.wait([self.task], timeout=wait)
        finally:
            self.watched = False
        seen, status = self.unread, self.row.exit_status
        self.unread = seen.continued(context) if status is None else Capture(context)
        if status is None:
            output = seen.finish(f"[Job {self.row.job_id} is running]")
            return dataclasses.replace(output, waited=wait > 0)
        if self.task.cancelled():
            return seen.finish(f"[Job {self.row.job_id} was stopped]")
        last_line = f"[Job {self.row.job_id} ended with exit status {status}]"
        return seen.finish(last_line, failed=status != 0, facts=ResultFacts(exit_status=status))


class BackgroundJobs:
    """A session's background commands.

    `on_end` gets a job that has ended by itself while no call was waiting for it, and its last lines.
    """

    def __init__(
        self,
        on_change: Callable[[tuple[Job, ...]], None],
        on_end: Callable[[Job, str], None] = lambda job, lines: None,
    ) -> None:
        self._on_change = on_change
        self._on_end = on_end
        self._jobs: dict[int, _Running] = {}

    @property
    def running(self) -> int:
        return sum(not job.task.done() for job in self._jobs.values())

    async def start(self, command: str, confined: bool, context: ToolContext) -> ToolOutput:
        if self.running >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} jobs are running already. Stop one first.")
        row = Job(len(self._jobs) + 1, context.mask(command), time.time())
        job = self._jobs[row.job_id] = _Running(row, command, confined, context, self._ended)
        self._announce()
        return await job.look(FIRST_LOOK_SECONDS, context)

    async def read(self, job_id: int, wait: float, context: ToolContext) -> ToolOutput:
        return await self._jobs[job_id].look(wait, context)

    async def stop(self, job_id: int) -> None:
        if job := self._jobs.get(job_id):
            job.task.cancel()
            await asyncio.wait([job.task])

    async def close(self) -> None:
        await asyncio.gather(*map(self.stop, self._jobs))
        for job in self._jobs.values():
            job.unread.finish()

    def _ended(self, job: _Running) -> None:
        self._announce()
        if not (job.watched or job.task.cancelled()):
            self._on_end(job.row, job.unread.latest_lines())

    def _announce(self) -> None:
        self._on_change(tuple(job.row for job in self._jobs.values()))

    def command_of(self, job_id: int) -> str:
        if job_id not in self._jobs:
            known = ", ".join(map(str, self._jobs)) or "none"
            raise ToolError(f"There is no job {job_id} (known: {known}). Jobs end when Swifty exits.")
        return self._jobs[job_id].row.command
