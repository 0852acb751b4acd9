"""Goes back to an earlier prompt, in the conversation, in the files or both, and undoes that again."""

import asyncio
import errno
import itertools
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from swifty_tui.base.text import first_line
from swifty_tui.context.context import Context
from swifty_tui.context.kernel import RefusedError
from swifty_tui.conversation import entries
from swifty_tui.conversation.entries import RestoredFile, RewindStarted, UserMessage
from swifty_tui.conversation.item import Item
from swifty_tui.engine.changes import Changes, uninterrupted
from swifty_tui.engine.file_diffs import MAX_DIFFED_FILES, TOO_MUCH
from swifty_tui.engine.file_history import Change, EditedFile, is_byproduct, is_folder
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.prompt_builder import reminder
from swifty_tui.project.checkpoints.restore import present_state, restore
from swifty_tui.project.checkpoints.store import UNSAVED, Difference, FileState, MissingCopyError
from swifty_tui.protocol import commands
from swifty_tui.protocol.events import PromptReturned, RewindPointsListed, RewindPreviewed
from swifty_tui.protocol.values import FileRestore, PastRewind, RewindPoint

MAX_NAMED_FILES = 12


class _Target(NamedTuple):
    """A path that is no longer as it was."""

    path: Path
    present: FileState | None
    earlier: FileState | None
    edited_by_user: bool  # or possibly so
    only_edited: bool  # no command has touched it


class _Plan(NamedTuple):
    targets: list[_Target]
    lost: list[Path]  # deleted by a command, with no copy in any snapshot


class _Past(NamedTuple):
    start: RewindStarted
    branch_id: int | None  # of the entry with which it changed the conversation, if it did


class Rewinder:
    """The caller ends the running turn before it calls `rewind` or `undo`."""

    def __init__(
        self, context: Context, changes: Changes, front_end: FrontEnd, show_all: Callable[[], None]
    ) -> None:
        """`show_all` is called when the conversation has changed, to show it afresh."""
        self._context = context
        self._conversation = context.conversation
        self._changes = changes
        self._history = changes.history
        self._store = changes.checkpoints.store
        self._front_end = front_end
        self._show_all = show_all

    async def list_points(self) -> RewindPointsListed:
        await self._changes.catch_up()
        changes = await asyncio.to_thread(self._history.since, 0)
        last_changed = [
            of_path[-1].entry_id
            for path, of_path in changes.items()
            if not (is_byproduct(path) or is_folder(of_path[0].before or of_path[0].after))
        ]
        points = tuple(
            RewindPoint(item.id, _title(item), item.entry.at, sum(at > item.id for at in last_changed))
            for item in self._context.view.items.values()
            if item.is_prompt
        )
        past = tuple(
            PastRewind(entry_id, start.text, start.at, start.messages if branch else 0, _count_files(start))
            for entry_id, (start, branch) in reversed(self._past_rewinds().items())
        )
        return RewindPointsListed(points, past)

    async def preview(self, item_id: int) -> RewindPreviewed:
        def describe() -> tuple[FileRestore, ...]:
            targets = {target.path: target for target in self._plan(item_id).targets}
            shown = enumerate(_worth_naming(targets))
            return tuple(self._describe(targets[path], index < MAX_DIFFED_FILES) for index, path in shown)

        await self._changes.catch_up()
        return RewindPreviewed(item_id, self._messages_from(item_id), await asyncio.to_thread(describe))

    async def rewind(self, command: commands.Rewind) -> None:
        item = self._context.view.items.get(command.item_id)
        if not item:
            raise RefusedError("That message is no longer part of the conversation.")
        going_back = entries.Rewind(item.id) if command.conversation else None
        record = RewindStarted(
            _title(item), bool(going_back), self._messages_from(item.id) if going_back else 0
        )
        plan = (lambda: self._plan(item.id)) if command.files else lambda: _Plan([], [])
        restored = await self._carry_out(record, going_back, plan, command.overwrite_user_edits)
        if command.files and self._changes.checkpoints.protection.state == "off":
            self._front_end.warn("Checkpoints are off, so what commands changed may still be there.")
        if going_back:
            self._front_end.emit(PromptReturned(typed_text(item)))
        elif restored:
            self._tell_model("The user undid your changes to", restored)

    async def undo(self, rewind_id: int) -> None:
        """Puts back what was there just before a rewind. That is a rewind too, and can be undone in turn."""
        past = self._past_rewinds().get(rewind_id)
        if not past:
            raise RefusedError("This conversation has no such rewind.")
        text = f"Undo of: {past.start.text.removeprefix('Undo of: ')}"
        if past.branch_id is not None:
            record = RewindStarted(text, True, self._messages_from(rewind_id))
            await self._carry_out(record, entries.RewindUndo(past.branch_id), lambda: self._plan(rewind_id))
            return
        # The conversation went on, so the files that it has changed since stay as they are.
        record = RewindStarted(text, False, 0)
        if restored := await self._carry_out(record, None, lambda: self._plan(rewind_id, only_that=True)):
            self._tell_model("The user put back your changes to", restored)

    async def _carry_out(
        self,
        record: RewindStarted,
        going_back: entries.Rewind | entries.RewindUndo | None,
        make_plan: Callable[[], _Plan],
        overwrite_user_edits: bool = False,
    ) -> list[Path]:
        """Returns the paths that were put back. All that it replaces is saved, and logged, beforehand."""
        if going_back:
            self._context.kernel.preview(going_back, self._context.budget)
        await self._changes.catch_up()
        try:
            targets, lost = await asyncio.to_thread(make_plan)
            chosen = [
                t for t in targets if t.present != UNSAVED and (overwrite_user_edits or not t.edited_by_user)
            ]
            chosen += await asyncio.to_thread(_missing_folders, chosen)
            copies = await asyncio.to_thread(self._copy_out, [each for each in chosen if each.edited_by_user])
        except OSError as error:
            cause = error.strerror or error
            raise RefusedError(
                f"Nothing was rewound, since it could not save what it replaces: {cause}."
            ) from error
        files = tuple(RestoredFile(bytes(each.path), each.present, each.earlier) for each in chosen)
        if files or going_back:
            self._conversation.append(
                RewindStarted(record.text, record.conversation, record.messages, files), True
            )
        failed = await self._restore(chosen) if chosen else {}
        restored = _worth_naming({each.path for each in chosen} - failed.keys())
        await self._changes.publish()
        if any(error.errno in (errno.ENOSPC, errno.EDQUOT) for error in failed.values()):
            raise RefusedError(
                f"No space left on the disk, so these were not put back: {self._names(failed)}. "
                "Nothing is lost: make room and rewind again."
            )
        if going_back:
            self._context.commit(going_back)
            self._show_all()
        left = _worth_naming({each.path for each in targets} - {each.path for each in chosen})
        self._report(restored, left, lost, failed, copies)
        return restored

    async def _restore(self, targets: Sequence[_Target]) -> dict[Path, OSError]:
        differences = [Difference(each.path, each.present, each.earlier) for each in targets]
        edited = {each.path for each in targets if each.only_edited}
        async with self._changes.step(by=None):
            return await uninterrupted(asyncio.to_thread(restore, self._store, differences, edited))

    def _plan(self, entry_id: int, only_that: bool = False) -> _Plan:
        """Finds what differs from the time just before an entry, or among the paths of that one entry."""
        changes, plan = self._history.since(entry_id), _Plan([], [])
        if self._history.pruned_until >= entry_id:
            raise MissingCopyError
        if changes:
            self._store.open()
        spellings = defaultdict(list)
        for path in changes:
            spellings[str(path).casefold()].append(path)
        for path, of_path in sorted(changes.items()):
            if only_that and not (of_path := [each for each in of_path if each.entry_id == entry_id]):
                continue
            if of_path[0].before == UNSAVED:
                if self._history.appeared.get(path, -1) < entry_id:
                    plan.lost.append(path)
            elif target := self._target(of_path, spellings):
                plan.targets.append(target)
        return plan

    def _target(self, changes: Sequence[Change], spellings: Mapping[str, list[Path]]) -> _Target | None:
        path, history = changes[0].path, self._history
        present = present_state(self._store, path)
        if present and not changes[-1].after and _is_other_spelling(path, spellings[str(path).casefold()]):
            present = None
        if history.same(present, changes[0].before):
            return None
        edited = (
            any(change.by in ("user", "shared") for change in changes)
            or len(history.runs(changes)) > 1
            or not history.leads_to(changes[-1], present)
            or history.may_be_last_copy(changes)
        )
        only_edited = not edited and all(change.edit for change in changes)
        return _Target(path, present, self._earlier_state(changes, present), edited, only_edited)

    def _earlier_state(self, changes: Sequence[Change], present: FileState | None) -> FileState | None:
        """Makes sure that the store has the earlier content, so that a rewind never stops halfway for it."""
        earlier = changes[0].before
        content = self._history.content(changes[0].path, earlier)
        if not isinstance(earlier, EditedFile):
            return earlier
        # An edit does not record the mode, since it keeps it.
        states = (*(change.before for change in changes), present)
        modes = (each.mode for each in states if isinstance(each, FileState) and stat.S_ISREG(each.mode))
        return FileState(next(modes, stat.S_IFREG | 0o600), self._store.save(content))

    def _copy_out(self, targets: Iterable[_Target]) -> list[Path]:
        """Writes the user's edits that are about to be overwritten to plain files, for them to find."""
        copies = []
        for path, present, *_ in targets:
            if present and not present.is_folder:
                copies.append(self._conversation.outputs.new_file(f"rewind_{path.name}", ".backup"))
                copies[-1].write_bytes(self._store.read(present.id))
        return copies

    def _describe(self, target: _Target, with_diff: bool) -> FileRestore:
        diffs, (path, present, earlier, edited_by_user, _) = self._changes.diffs, target
        diff = diffs.diff(path, present, earlier) if with_diff else diffs.remark(path, TOO_MUCH)
        name = diffs.name(path) + ("/" if is_folder(earlier or present) else "")
        return FileRestore(name, diff, earlier is None, edited_by_user)

    def _report(
        self,
        restored: list[Path],
        left: list[Path],
        lost: list[Path],
        failed: dict[Path, OSError],
        copies: list[Path],
    ) -> None:
        front_end = self._front_end
        if restored:
            saved = f" Your edits are saved in {front_end.home.shorten(copies[0].parent)}." if copies else ""
            front_end.tell(f"Put back {self._names(restored)}.{saved}")
        if left:
            front_end.warn(f"Left alone, because you may have edited them since: {self._names(left)}.")
        if lost := [path for path in lost if not is_byproduct(path) and not os.path.lexists(path)]:
            front_end.warn(
                f"No checkpoint covered these, so they stay deleted or moved: {self._names(lost)}."
            )
        for path, error in list(failed.items())[:MAX_NAMED_FILES]:
            front_end.warn(f"Could not put back {self._changes.diffs.name(path)}: {error.strerror or error}.")

    def _names(self, paths: Collection[Path]) -> str:
        return self._changes.diffs.names(paths, MAX_NAMED_FILES)

    def _tell_model(self, news: str, paths: list[Path]) -> None:
        names = self._names([path for path in paths if self._changes.diffs.may_show(path)])
        self._context.add_message(reminder(f"{news}: {names or 'some files'}"))

    def _messages_from(self, item_id: int) -> int:
        return sum(
            item.id >= item_id and item.speaker != "note" for item in self._context.view.items.values()
        )

    def _past_rewinds(self) -> dict[int, _Past]:
        """Returns the rewinds that changed something, by the id of their `RewindStarted`."""
        past, lines = {}, self._conversation.ledger.rewinds
        for (entry_id, entry), following in itertools.zip_longest(lines, lines[1:]):
            if isinstance(entry, RewindStarted):
                finished = entry.conversation and following and not isinstance(following[1], RewindStarted)
                if finished or entry.files:
                    past[entry_id] = _Past(entry, following[0] if finished else None)
        return past


def typed_text(item: Item) -> str:
    """Returns a prompt as the user typed it, also if it was too long to be sent whole."""
    entry = item.entry
    if item.spill and isinstance(entry, UserMessage) and not entry.shown and Path(item.spill.path).exists():
        return Path(item.spill.path).read_bytes().decode()
    return _shown(item)


def _shown(item: Item) -> str:
    return item.entry.shown if isinstance(item.entry, UserMessage) and item.entry.shown else item.entry.text


def _title(item: Item) -> str:
    return first_line(_shown(item), 200)


def _missing_folders(targets: Sequence[_Target]) -> list[_Target]:
    """Returns the other folders that must be made for these paths, so that an undo removes them too."""
    missing: set[Path] = set()
    for folder in {target.path.parent for target in targets if target.earlier}:
        absent = list(itertools.takewhile(lambda path: not os.path.lexists(path), (folder, *folder.parents)))
        if absent and absent[-1].parent.is_dir():
            missing.update(absent)
    missing -= {target.path for target in targets}
    return [
        _Target(path, None, FileState(stat.S_IFDIR | 0o755, ""), False, False) for path in sorted(missing)
    ]


def _count_files(rewind: RewindStarted) -> int:
    return len(_worth_naming({Path(os.fsdecode(file.path)) for file in rewind.files}))


def _worth_naming(paths: Collection[Path]) -> list[Path]:
    """Leaves out byproducts, and the folders that go or come with what is in them."""
    folders = {path.parent for path in paths}
    return sorted(path for path in paths if path not in folders and not is_byproduct(path))


def _is_other_spelling(path: Path, spellings: list[Path]) -> bool:
    """Whether a path only seems to exist, since the disk ignores case and a command changed the name's."""
    twins = (twin for twin in spellings if twin != path and os.path.lexists(twin))
    return any(os.path.samestat(twin.lstat(), path.lstat()) for twin in twins)
