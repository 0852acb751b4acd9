"""Tells the model how commands, hooks and `verify` have changed the files that it has read."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.context.budget import SPILL_CHARS
from swifty_tui.context.context import Context
from swifty_tui.conversation.reads import known_version
from swifty_tui.conversation.view import View
from swifty_tui.engine.changes import Changes
from swifty_tui.engine.file_history import Change
from swifty_tui.engine.limits import Continuation
from swifty_tui.engine.prompt_builder import reminder
from swifty_tui.llm.tokens import exceeds
from swifty_tui.project.checkpoints.store import MissingCopyError
from swifty_tui.tools.interface import FileChange, FileUpdate, ResultFacts, ToolOutput

Check = Callable[[str, int], Awaitable[Continuation | None]]

MAX_UPDATE_CHARS = 3_000  # of one file's diff for the model; reading the file again is better than more
MAX_ALL_UPDATES_CHARS = 8_000
UPDATED = "[Files that you have read were changed as follows. You can edit them without reading them again.]"


class FileUpdates:
    def __init__(self, changes: Changes) -> None:
        self._changes, self._history = changes, changes.history

    async def with_updates(self, mark: int, output: ToolOutput, context: Context) -> ToolOutput:
        """Adds to a result what the call and its hooks have changed in files that the model has read."""
        edit = output.facts.changed
        diffs, updated = await self._updates(await self._changes.since(mark, edit), context.view, edit)
        text = f"{output.text}\n\n{diffs}"
        # Of a spilled result the model would not see them. `note_updates` makes up for that.
        if (
            not updated
            or output.saved
            or len(text) > SPILL_CHARS
            or exceeds(text, context.budget.spill_tokens)
        ):
            return output
        return dataclasses.replace(output, text=text, facts=replace(output.facts, updated=updated))

    async def note_updates(self, mark: int, context: Context) -> None:
        """Like `with_updates`, in a message of its own, for the changes that no result has shown."""
        diffs, updated = await self._updates(await self._changes.since(mark), context.view)
        if updated and not exceeds(diffs, context.budget.spill_tokens):
            context.add_message(replace(reminder(diffs), facts=ResultFacts(updated=updated)))

    def reported(self, check: Check, context: Context) -> Check:
        """Wraps `verify` or the stop hooks, so that the model learns what they do to files it has read."""

        async def run(last_reply: str, continuations: int) -> Continuation | None:
            mark = self._changes.mark()
            outcome = await check(last_reply, continuations)
            await self.note_updates(mark, context)
            return outcome

        return run

    async def _updates(
        self, changes: dict[Path, list[Change]], view: View, own_edit: FileChange | None = None
    ) -> tuple[str, tuple[FileUpdate, ...]]:
        """Returns the small diffs that bring the model's knowledge of files up to date."""
        if not changes:
            return "", ()
        in_context = {
            fact.path for item in view.live for fact in (item.facts.read, item.facts.changed) if fact
        }
        known = {path: known_version(view, str(path)) for path in changes if str(path) in in_context}
        if own_edit:
            known[Path(own_edit.path)] = own_edit.version

        def collect() -> tuple[str, tuple[FileUpdate, ...]]:
            text, updates = "", []
            for path, version in sorted(known.items()):
                if version and (found := self._update_for(changes.get(path, []), version)):
                    diff, update = found
                    if len(diff) <= min(MAX_UPDATE_CHARS, MAX_ALL_UPDATES_CHARS - len(text)):
                        text += diff
                        updates.append(update)
            return text and f"{UPDATED}\n{text}".rstrip("\n"), tuple(updates)

        return await asyncio.to_thread(collect) if known else ("", ())

    def _update_for(self, changes: list[Change], known: str) -> tuple[str, FileUpdate] | None:
        """Returns the diff from the version that the model knows to the last, if only steps lie between."""
        run = self._history.runs(changes)[-1] if changes else []
        before = next((each.before for each in run if self._history.version(each.before) == known), None)
        if not before:
            return None
        path, version = run[-1].path, self._history.version(run[-1].after)
        if not version or version == known:
            return None
        try:
            diff = self._changes.diffs.diff(path, before, run[-1].after)
        except MissingCopyError:
            return None
        # A diff with no hunk is a binary, a secret or too large.
        return (diff, FileUpdate(str(path), version, known)) if "\n@@ " in diff else None
