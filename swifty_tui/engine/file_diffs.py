"""Describes changes to files as diffs that are bounded, masked and free of secret files."""

import stat
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from swifty_tui.engine.file_history import Change, FileHistory, State, is_byproduct, is_folder
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.permissions.sensitive import is_secret
from swifty_tui.project.checkpoints.store import UNSAVED, FileState, MissingCopyError
from swifty_tui.project.diffs import unified_diff
from swifty_tui.project.files import display_name
from swifty_tui.protocol.values import ChangedFile

MAX_DIFFED_BYTES = 2 << 20  # of one file
MAX_DIFFED_FILES = 1000
MAX_TOTAL_CHARS = 8 << 20
# A step's diff is stored in the log.
MAX_STEP_CHARS = 40_000
MAX_STEP_FILES = 300
TOO_MUCH = "Too much changed to show it here"


class FileDiffs:
    """Reads the store, so its methods belong on a worker thread."""

    def __init__(
        self, history: FileHistory, project: Path, may_read: Callable[[Path], bool], front_end: FrontEnd
    ) -> None:
        self._history = history
        self._project = project
        self._may_read = may_read
        self._front_end = front_end
        self._counted: dict[tuple[Path, int, int], ChangedFile | None] = {}

    def name(self, path: Path) -> str:
        """Returns the path as it is shown, on one line."""
        name = display_name(path, self._project, self._front_end.home)
        return self._front_end.clean(name.replace("\n", "␊").replace("\r", "␍"))

    def names(self, paths: Collection[Path], most: int) -> str:
        """Names the first paths, and counts the rest."""
        named, more = ", ".join(map(self.name, list(paths)[:most])), len(paths) - most
        return f"{named} and {more:,} more" if more > 0 else named

    def may_show(self, path: Path) -> bool:
        return not is_secret(self.name(path)) and self._may_read(path)

    def changed_files(
        self, changes: Mapping[Path, Sequence[Change]], max_chars: int = MAX_TOTAL_CHARS
    ) -> tuple[ChangedFile, ...]:
        """Returns what the changes come to for each file. Once `max_chars` are used, diffs are left out."""
        files: list[ChangedFile] = []
        for path in sorted(changes):
            if file := self._sum_up(changes[path], with_diff=max_chars > 0 and len(files) < MAX_DIFFED_FILES):
                files.append(file)
                max_chars -= len(file.diff)
        return tuple(files)

    def joined(self, changes: Mapping[Path, Sequence[Change]]) -> str:
        """Returns one diff for a step. A file whose lines do not fit is only named."""
        files, parts, room = self.changed_files(changes, MAX_STEP_CHARS), [], MAX_STEP_CHARS
        for file in files[:MAX_STEP_FILES]:
            fits = len(file.diff) <= room
            parts.append(file.diff if fits else f"{_header(file.path)}\\ {TOO_MUCH}\n")
            room -= len(parts[-1])
        more = len(files) - MAX_STEP_FILES
        return "".join(parts) + (f"\\ {more:,} more files changed\n" if more > 0 else "")

    def line_counts(self, changes: Mapping[Path, Sequence[Change]]) -> tuple[ChangedFile, ...]:
        """Like `changed_files` without the diffs, and quick when it is asked again."""
        files: list[ChangedFile] = []
        for path, of_path in sorted(changes.items()):
            if (key := (path, of_path[0].entry_id, of_path[-1].entry_id)) not in self._counted:
                file = self._sum_up(of_path, with_diff=len(files) < MAX_DIFFED_FILES)
                self._counted[key] = file and replace(file, diff="")
            if file := self._counted[key]:
                files.append(file)
        return tuple(files)

    def diff(self, path: Path, before: State, after: State) -> str:
        return _header(self.name(path)) + self._hunks(path, before, after)

    def remark(self, path: Path, text: str) -> str:
        """Returns a diff that only says why it has no lines."""
        return f"{_header(self.name(path))}\\ {text}\n"

    def _sum_up(self, changes: Sequence[Change], with_diff: bool) -> ChangedFile | None:
        path = changes[0].path
        before, after = _as_file(changes[0].before), _as_file(changes[-1].after)
        try:
            if is_byproduct(path) or before == UNSAVED or self._history.same(before, after):
                return None
            status: Literal["added", "modified", "deleted"] = "modified"
            if not (before and after):
                status = "added" if after else "deleted"
            if not with_diff:
                return ChangedFile(self.name(path), status, diff=self.remark(path, TOO_MUCH))
            hunks = "".join(map(self._hunks_of_run, self._history.runs(changes)))
        except MissingCopyError:
            return ChangedFile(self.name(path), "modified", diff=self.remark(path, "Its copies were pruned"))
        added, removed = hunks.count("\n+"), hunks.count("\n-")
        return ChangedFile(self.name(path), status, added, removed, _header(self.name(path)) + hunks)

    def _hunks_of_run(self, run: Sequence[Change]) -> str:
        try:
            return self._hunks(run[0].path, run[0].before, run[-1].after)
        except MissingCopyError:
            # What an edit wrote outside the snapshots has no copy, but its diff is in the log.
            return "".join(_without_header(change.edit.diff) for change in run if change.edit)

    def _hunks(self, path: Path, before: State, after: State) -> str:
        if not self.may_show(path):
            return "\\ Not shown, since it may hold secrets or a rule restricts it\n"
        old, new = (self._history.content(path, state, MAX_DIFFED_BYTES + 1) for state in (before, after))
        if UNSAVED in (before, after) or max(len(old), len(new)) > MAX_DIFFED_BYTES:
            return "\\ Too large to show\n"
        # Masked before they are compared: a hunk may hold only some lines of a secret.
        masked = (self._front_end.mask(each.decode(errors="replace")).encode() for each in (old, new))
        hunks = _without_header(unified_diff(next(masked), next(masked), ""))
        if old != new and not hunks:
            hunks = "\\ Changed in a way that cannot be shown\n"
        return _mode_remark(before, after) + hunks


def _header(name: str) -> str:
    return f"--- a/{name}\n+++ b/{name}\n"


def _as_file(state: State) -> State:
    return None if is_folder(state) else state


def _without_header(diff: str) -> str:
    return diff.split("\n", 2)[-1]


def _mode_remark(before: State, after: State) -> str:
    old, new = (state.mode if isinstance(state, FileState) else 0 for state in (before, after))
    if stat.S_ISLNK(old) or stat.S_ISLNK(new):
        return "\\ A symbolic link\n" if stat.S_ISLNK(new) else "\\ It was a symbolic link\n"
    if old != new and stat.S_IFMT(old) == stat.S_IFMT(new):
        return f"\\ Mode {stat.S_IMODE(old):o} becomes {stat.S_IMODE(new):o}\n"
    return ""
