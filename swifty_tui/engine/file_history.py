"""What happened to each file in a conversation, worked out from its checkpoints, edits and rewinds."""

import os
import stat
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from swifty_tui.conversation.entries import Checkpoint, RestoredFile, RewindStarted
from swifty_tui.conversation.ledger import Ledger
from swifty_tui.project.checkpoints import Checkpoints
from swifty_tui.project.checkpoints.store import UNSAVED, Difference, FileState, MissingCopyError
from swifty_tui.project.files import file_version, version_of
from swifty_tui.tools.interface import FileChange


class EditedFile(NamedTuple):
    """A file as an edit recorded it. It stands in where no snapshot has the file."""

    version: str
    copy: str | None  # a file with its content


State = FileState | EditedFile | None


class Change(NamedTuple):
    entry_id: int
    path: Path
    before: State
    after: State
    by: Literal["agent", "shared", "user", "rewind"]  # see `Checkpoint.by`
    edit: FileChange | None = None  # set if WriteFile or EditFile made it
    was_kept: bool = False  # no snapshot holds it, but the sandbox saved it


class _Loss(NamedTuple):
    """A step in which something vanished that had no copy."""

    began: float
    copies: set[str]  # the contents that it removed from covered paths


class FileHistory:
    """Reads the store, so its methods belong on a worker thread."""

    def __init__(self, ledger: Ledger, checkpoints: Checkpoints) -> None:
        self._records = ledger.file_history
        self._project = checkpoints.project
        self._store = checkpoints.store
        self._changes: dict[Path, list[Change]] = defaultdict(list)
        self._versions: dict[str, str] = {}
        self._last: Checkpoint | None = None
        self._records_read = 0
        self._reading = threading.Lock()
        self._losses: dict[int, _Loss] = {}
        self.appeared: dict[Path, int] = {}  # the entry with which each path that has no copy was first made
        self.pruned_until = -1  # the last entry whose snapshots are gone

    def since(self, entry_id: int) -> dict[Path, list[Change]]:
        """Returns each path's changes from this entry on, including those on branches that were left."""
        with self._reading:
            for record in self._records[self._records_read :]:
                self._read(*record)
                self._records_read += 1
            return {
                path: [change for change in changes if change.entry_id >= entry_id]
                for path, changes in self._changes.items()
                if changes[-1].entry_id >= entry_id
            }

    def runs(self, changes: Sequence[Change]) -> list[list[Change]]:
        """Splits a path's changes wherever somebody else changed it between two of them."""
        runs: list[list[Change]] = []
        for change in changes:
            if not (runs and self.leads_to(runs[-1][-1], change.before)):
                runs.append([])
            runs[-1].append(change)
        return runs

    def leads_to(self, change: Change, state: State) -> bool:
        """A rewind is logged before it begins, so it may have left a file as it was."""
        return self.same(change.after, state) or (change.by == "rewind" and self.same(change.before, state))

    def may_be_last_copy(self, changes: Sequence[Change]) -> bool:
        """Whether a file may be one that no snapshot held until a command moved it to this path."""
        first, loss = changes[0], self._losses.get(changes[0].entry_id)
        if (
            not loss
            or not isinstance(first.after, FileState)
            or first.after.is_folder
            or first.after.id in loss.copies
        ):
            return False
        # A move keeps a file's time, but a later change does not.
        with suppress(OSError):
            return len(changes) > 1 or first.path.lstat().st_mtime < loss.began
        return False

    def same(self, one: State, other: State) -> bool:
        if isinstance(one, EditedFile) or isinstance(other, EditedFile):
            return self.version(one) == self.version(other)
        return one == other != UNSAVED

    def version(self, state: State) -> str | None:
        """Returns the hash by which reads and edits know a file's content. Other things have none."""
        if not isinstance(state, FileState):
            return state and state.version
        if not stat.S_ISREG(state.mode):
            return ""
        if state.id not in self._versions:
            self._versions[state.id] = version_of(self._store.read(state.id))
        return self._versions[state.id]

    def content(self, path: Path, state: State, limit: int = 0) -> bytes:
        """Returns a file's bytes or a link's target. With a limit, it may stop after that many."""
        if not isinstance(state, EditedFile):
            return self._store.read(state.id, limit) if state and state.id and state != UNSAVED else b""
        source = Path(state.copy or path)
        if not source.is_file() or (not state.copy and file_version(path) != state.version):
            raise MissingCopyError
        with source.open("rb") as file:
            return file.read(limit or -1)

    def _read(self, entry_id: int, record: FileChange | Checkpoint | RewindStarted) -> None:
        try:
            match record:
                case FileChange():
                    self._read_edit(entry_id, record)
                case Checkpoint() if record.folder == checkpoint_folder(self._project):
                    self._read_checkpoint(entry_id, record)
                case RewindStarted():
                    for path, before, after in map(_difference, record.files):
                        self._changes[path].append(Change(entry_id, path, before, after, "rewind"))
        except MissingCopyError:
            self.pruned_until = entry_id

    def _read_checkpoint(self, entry_id: int, checkpoint: Checkpoint) -> None:
        earlier, self._last = self._last, checkpoint
        if not earlier or not checkpoint.by:
            return
        differences = list(self._store.compare(earlier.snapshot, checkpoint.snapshot, self._project))
        by_user = set(checkpoint.by_user)
        kept = {each.path: each for each in map(_difference, checkpoint.kept)}
        for each in kept.values():
            self._changes[each.path].append(Change(entry_id, *each, checkpoint.by, was_kept=True))
        for each in (each for each in differences if each.path not in kept):
            # What had no copy may merely have stopped being ignored.
            if each.after is None or (each.before or each.after) != UNSAVED:
                by = "user" if bytes(each.path) in by_user else checkpoint.by
                self._changes[each.path].append(Change(entry_id, *each, by))
            elif not each.before and each.path not in self._changes:
                self.appeared[each.path] = entry_id
        if any(
            (before, after) == (UNSAVED, None) and not is_byproduct(path)
            for path, before, after in differences
        ):
            self._losses[entry_id] = _Loss(
                earlier.at, {each.before.id for each in differences if each.before}
            )

    def _read_edit(self, entry_id: int, edit: FileChange) -> None:
        path = Path(edit.path)
        before = EditedFile(edit.previous_version, edit.backup) if edit.previous_version else None
        after = EditedFile(edit.version, None) if edit.version else None
        changes = self._changes.get(path, [])
        # The snapshots around the edit may have seen it already. A hook's change can lie in between.
        for index in reversed(range(len(changes))):
            seen = changes[index]
            if seen.edit or seen.by == "rewind":
                break
            if self.same(seen.before, before) and self.same(seen.after, after):
                changes[index] = seen._replace(by="agent", edit=edit)
                return
        self._changes[path].append(Change(entry_id, path, before, after, "agent", edit))


def _difference(file: RestoredFile) -> Difference:
    before, after = (FileState(*state) if state else None for state in (file.before, file.after))
    return Difference(Path(os.fsdecode(file.path)), before, after)


def checkpoint_folder(project: Path) -> str:
    """Returns the project's path as a `Checkpoint` holds it."""
    return bytes(project).decode(errors="replace")


def is_folder(state: State) -> bool:
    return isinstance(state, FileState) and state.is_folder


def is_byproduct(path: Path) -> bool:
    """Running Python leaves these behind, also where no .gitignore says so."""
    return not {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}.isdisjoint(path.parts)
