"""Takes a checkpoint around every step that may write, and says what the steps changed."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

from swifty_tui.base.errors import ToolError
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import Checkpoint, RestoredFile
from swifty_tui.conversation.log import StorageError
from swifty_tui.engine.file_diffs import FileDiffs
from swifty_tui.engine.file_history import Change, FileHistory, checkpoint_folder, is_byproduct
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.kept_files import KeptFileNotices
from swifty_tui.execution.sandbox.own_files import STEP, Step, Writes
from swifty_tui.project.checkpoints import Checkpoints
from swifty_tui.project.checkpoints.checkpoints import WriterWatch
from swifty_tui.project.checkpoints.keeper import Keeper
from swifty_tui.project.checkpoints.store import MissingCopyError
from swifty_tui.protocol.events import DiffShown, FilesChanged
from swifty_tui.protocol.values import ChangedFile, Protection
from swifty_tui.tools.interface import Action, FileChange, ToolOutput

T = TypeVar("T")
Writer = Literal["agent", "user"]

WRITING = ("write", "shell", "external")
INTERRUPT_SECONDS = 0.25  # how long an interrupt waits to learn what has changed


class Changes:
    """One conversation's checkpoints. Its delegated tasks use the same object.

    Each checkpoint in the log ends a stretch of time, and names who could write in it. So steps may overlap.
    """

    def __init__(
        self,
        checkpoints: Checkpoints,
        conversation: Conversation,
        front_end: FrontEnd,
        may_read: Callable[[Path], bool],
        jobs_running: Callable[[], int],
        on_protection: Callable[[], None],
    ) -> None:
        """`on_protection` is called when checkpoints have gone on or off."""
        self.checkpoints = checkpoints
        self.history = FileHistory(conversation.ledger, checkpoints)
        self.diffs = FileDiffs(self.history, checkpoints.project, may_read, front_end)
        self.turn_files: tuple[ChangedFile, ...] = ()
        self._conversation = conversation
        self._front_end = front_end
        self._jobs_running = jobs_running
        self._on_protection = on_protection
        self._keeper = Keeper(checkpoints, conversation.outputs.folder / "sandbox/kept.jsonl")
        self._kept_notices = KeptFileNotices(checkpoints.project, self.diffs, front_end)
        self._steps: list[Writer | None] = []
        self._writer: Writer | None = "user" if self._was_cut_off() else None  # since the last checkpoint
        self._last: Checkpoint | None = None
        self._has_stepped = False
        self._watch: WriterWatch | None = None
        self._lock = asyncio.Lock()
        self._background: set[asyncio.Task[None]] = set()
        self._turn_start = conversation.next_id
        self._unseen_steps = 0  # the model's commands that ran while checkpoints were off
        self._conversation_files: tuple[ChangedFile, ...] = ()
        self._records_published = 0
        self._protection = Protection()
        self._warned = ""

    def open(self) -> None:
        """Starts the first snapshot, for which only a step that may write ever waits."""
        self._in_background(self.publish)
        self._in_background(self._checkpoint)

    async def close(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)
        if self._writer and self.checkpoints.protection.state == "on":
            with suppress(StorageError):
                await self._checkpoint(closing=True)
        self._stop_watching()

    async def start_turn(self) -> None:
        """Takes a snapshot while the model thinks. That also turns checkpoints on again, if it can."""
        self.turn_files = ()
        await self.catch_up(retry=False)
        if not self._background:
            self._in_background(lambda: self._checkpoint(retry=True))
        # An interrupted turn may have published its files only just now.
        self._turn_start, self.turn_files = self.mark(), ()

    async def end_turn(self) -> None:
        async def publish_when_recorded() -> None:
            if self._writer:  # an interrupted step's checkpoint may still be under way
                async with self._lock:
                    pass
            await self.publish()

        await self._see_through(publish_when_recorded)

    async def catch_up(self, retry: bool = True) -> None:
        """Records what a job, or a step that was cut off, has changed so far."""
        if self._writer and not self._steps:
            with suppress(StorageError):  # whatever must write to the log next will say so
                await self._checkpoint(retry)

    async def ready_for(self, action: Action) -> None:
        """Waits until it is known whether checkpoints work, since the permissions depend on that."""
        if action.kind in WRITING and self._background:
            await asyncio.wait(self._background)

    def around(self, action: Action) -> AbstractAsyncContextManager[None]:
        """Makes a call a step if it may write. An edit keeps a copy of its own, so it needs no checkpoint."""
        return self.step(needs_checkpoint=action.kind != "write") if action.kind in WRITING else nullcontext()

    @asynccontextmanager
    async def step(self, by: Writer | None = "agent", needs_checkpoint: bool = False) -> AsyncIterator[None]:
        """Surrounds something that may write. With `by=None`, its changes are recorded by other means.

        With `needs_checkpoint` it is refused if checkpoints fail just now, since it was allowed under them.
        """
        was_on = self.checkpoints.protection.state == "on"
        self._steps.append(by)
        self._has_stepped = True
        try:
            await self._checkpoint()
            if self.checkpoints.protection.state == "off":
                self._warn_once()
                self._unseen_steps += needs_checkpoint
                if was_on and needs_checkpoint:
                    detail = self.checkpoints.protection.detail
                    raise ToolError(f"It was not run, because checkpoints have just gone off: {detail}.")
        except BaseException:
            self._steps.remove(by)
            raise
        step = Step(self._keeper.keep, self._keeper.note_new)
        collecting, first = STEP.set(step), self._last if self._steps == [by] else None
        try:
            yield
        finally:
            STEP.reset(collecting)
            self._steps.remove(by)
            is_alone = first is self._last and not self._steps
            writes = step.finished if is_alone else ()
            await self._see_through(lambda: uninterrupted(self._checkpoint(writes=writes)))

    def mark(self) -> int:
        """Returns a mark for the present moment, from which changes can be asked for."""
        return self._conversation.next_id

    async def since(
        self, mark: int, own_edit: FileChange | None = None, by: Writer = "agent"
    ) -> dict[Path, list[Change]]:
        """Returns one writer's changes since a mark, without the edit that has a diff of its own."""
        records = self._conversation.ledger.file_history
        if not records or records[-1][0] < mark:
            return {}
        changes = await asyncio.to_thread(self._agents_changes if by == "agent" else self.history.since, mark)
        if own_edit and (of_path := changes.get(Path(own_edit.path))):
            del of_path[0]
        return {path: of_path for path, of_path in changes.items() if of_path}

    async def diff_since(self, mark: int, output: ToolOutput, by: Writer = "agent") -> str:
        """Returns the diff of a call and its hooks, without that of an edit, which has its own."""
        if not (changes := await self.since(mark, output.facts.changed, by)):
            return ""
        return await asyncio.to_thread(self.diffs.joined, changes)

    async def revision(self) -> int:
        """Returns a number that grows whenever the agent has, or may have, changed a file."""
        changes = await self.since(self._turn_start)
        return self._unseen_steps + sum(len(each) for path, each in changes.items() if not is_byproduct(path))

    async def publish(self) -> None:
        """Brings `turn_files` and the front end's list of changed files up to date."""

        def count(mark: int) -> tuple[ChangedFile, ...]:
            return self.diffs.line_counts(self._agents_changes(mark))

        records, turn_start = len(self._conversation.ledger.file_history), self._turn_start
        if records <= self._records_published:
            return
        turn_files, files = await asyncio.to_thread(lambda: (count(turn_start), count(0)))
        # After an interrupt, a later turn may have begun or published meanwhile.
        if records > self._records_published:
            self._records_published = records
            self.turn_files = turn_files if turn_start == self._turn_start else ()
            if files != self._conversation_files:
                self._conversation_files = files
                self._front_end.emit(FilesChanged(files))

    async def show_diff(self, scope: Literal["turn", "conversation"]) -> DiffShown:
        """A turn in which the user only ran a command does not hide the one before it."""
        prompts = (
            item.id for item in reversed(list(self._conversation.view.items.values())) if item.is_prompt
        )
        mark = min(self._turn_start, next(prompts, self._turn_start)) if scope == "turn" else 0
        files = await asyncio.to_thread(lambda: self.diffs.changed_files(self._agents_changes(mark)))
        return DiffShown(scope, files)

    async def _checkpoint(
        self, retry: bool = False, closing: bool = False, writes: Sequence[Writes] = ()
    ) -> None:
        """`writes` are all that the agent has written since the last checkpoint, if that is known."""
        async with self._lock:
            by: Literal["agent", "shared", "user"] | None = self._writer
            next_writer = None if closing else self._next_writer()
            # Should this checkpoint fail, the next one cannot tell the agent's changes from the user's.
            self._writer = self._writer and "user"
            snapshot = await self.checkpoints.snapshot(retry)
            if by == "agent" and self._watch and not self._watch.was_alone:
                by = "shared"
            if not self._steps:
                self._stop_watching()
            self._show_protection()
            if snapshot and (by or next_writer):
                folder = checkpoint_folder(self.checkpoints.project)
                by_user = await asyncio.to_thread(self._not_written, snapshot, writes) if writes else ()
                has_news = by and self._keeper.has_news
                changed = await asyncio.to_thread(self._keeper.changes) if has_news else []
                kept = tuple(RestoredFile(bytes(path), before, after) for path, before, after in changed)
                self._last = Checkpoint(folder, snapshot, by, bool(next_writer), by_user, kept)
                self._conversation.append(self._last)
                self._writer = next_writer
                if has_news:
                    missed = await asyncio.to_thread(self._keeper.settle, changed, bool(next_writer))
                    self._kept_notices.give([change.path for change in changed], missed)
            if snapshot and self._steps and not self._watch:
                self._watch = WriterWatch(self.checkpoints.store)

    def _not_written(self, snapshot: str, writes: Sequence[Writes]) -> tuple[bytes, ...]:
        """Returns the files whose content has changed since the last checkpoint, but not by these writes."""
        assert self._last
        with suppress(MissingCopyError):
            changed = self.checkpoints.store.compare(self._last.snapshot, snapshot, self.checkpoints.project)
            return tuple(
                bytes(path)
                for path, before, after in changed
                if (before.id if before else "") != (after.id if after else "")
                and not any(each.touched(path) for each in writes)
            )
        return ()

    def _next_writer(self) -> Writer | None:
        if self._steps:
            return "agent" if "agent" in self._steps else self._steps[0]
        # While a job runs, its changes and the user's own look alike.
        return "user" if self._jobs_running() and self._has_stepped else None

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.close()
            self._watch = None

    def _was_cut_off(self) -> bool:
        """Whether Swifty was killed in the middle of a step."""
        folder = checkpoint_folder(self.checkpoints.project)
        records = (record for _, record in reversed(self._conversation.ledger.file_history))
        return next((r.running for r in records if isinstance(r, Checkpoint) and r.folder == folder), False)

    def _show_protection(self) -> None:
        if self._protection != self.checkpoints.protection:
            self._protection = self.checkpoints.protection
            self._on_protection()
            if self._protection.state == "off" and self._front_end.interactive:
                self._warn_once()

    def _warn_once(self) -> None:
        if self._warned != (detail := self.checkpoints.protection.detail):
            self._warned = detail
            self._front_end.warn(f"Checkpoints are off: {detail}. /rewind can undo edits, but not commands.")

    async def _see_through(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Waits for the work. After an interrupt it waits only a moment, and the work goes on by itself."""
        task, waiter = self._in_background(work), asyncio.current_task()
        try:
            if not (waiter and waiter.cancelling()):
                await asyncio.shield(task)
        finally:
            if not task.done():
                # A headless run has to wait for it before it exits anyway, and must report all changes.
                await asyncio.wait([task], timeout=INTERRUPT_SECONDS if self._front_end.interactive else None)

    def _in_background(self, work: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
        async def run() -> None:
            with suppress(StorageError):  # the next turn says that the log cannot be written
                await work()

        self._background.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._background.discard)
        return task

    def _agents_changes(self, mark: int) -> dict[Path, list[Change]]:
        """Returns the agent's changes since a mark, with the rewinds that took them back."""
        changes = {}
        for path, of_path in self.history.since(mark).items():
            own = [change for change in of_path if change.by != "user" and not change.was_kept]
            while own and own[0].by == "rewind":
                del own[0]
            if own:
                changes[path] = own
        return changes


async def uninterrupted(work: Coroutine[Any, Any, T]) -> T:
    """Lets the work finish before a cancellation takes effect."""
    task = asyncio.create_task(work)
    try:
        return await asyncio.shield(task)
    finally:
        if not task.done():
            await asyncio.wait([task])
