"""Goes back to an earlier prompt, in the conversation, in the files, or both."""

from pathlib import Path
from typing import NamedTuple

from swifty_tui.base.paths import Home
from swifty_tui.base.text import first_line
from swifty_tui.context.context import Context
from swifty_tui.context.kernel import RefusedError
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import FileChanged, UserMessage
from swifty_tui.conversation.item import Item
from swifty_tui.project.diffs import unified_diff
from swifty_tui.project.files import display_name, file_version, replace_file
from swifty_tui.protocol.events import RewindPointsListed, RewindPreviewed
from swifty_tui.protocol.values import FileRestore, RewindPoint
from swifty_tui.tools.interface import FileChange


class _Target(NamedTuple):
    path: Path
    first_change: FileChange
    current_version: str | None
    edited_by_user: bool

    def earlier_bytes(self) -> bytes | None:
        backup = self.first_change.backup
        if backup and not Path(backup).exists():
            raise RefusedError(f"The saved copy of {self.path} has been pruned, so no file was changed.")
        return Path(backup).read_bytes() if backup else None

    def current_bytes(self) -> bytes:
        return self.path.read_bytes() if self.current_version else b""


def list_points(conversation: Conversation) -> RewindPointsListed:
    changes, paths, points = list(conversation.ledger.file_changes), set(), []
    for item in reversed(list(conversation.view.items.values())):
        if item.is_prompt:
            while changes and changes[-1][0] > item.id:
                paths.add(changes.pop()[1].path)
            points.append(RewindPoint(item.id, first_line(_shown(item), 200), item.entry.at, len(paths)))
    return RewindPointsListed(tuple(reversed(points)))


def preview(conversation: Conversation, item_id: int, project: Path, home: Home) -> RewindPreviewed:
    files = []
    for target in _targets(conversation, item_id):
        name = display_name(target.path, project, home)
        earlier = target.earlier_bytes()
        diff = unified_diff(target.current_bytes(), earlier or b"", name)
        files.append(FileRestore(name, diff, earlier is None, target.edited_by_user))
    removed = sum(item.id >= item_id and item.speaker != "note" for item in conversation.view.items.values())
    return RewindPreviewed(item_id, removed, tuple(files))


def restore_files(
    context: Context, item_id: int, overwrite_user_edits: bool
) -> tuple[list[Path], list[Path]]:
    """Returns the files put back and those left alone. What is overwritten is saved first."""
    restored, left = [], []
    targets = _targets(context.conversation, item_id)
    for target, earlier in [(target, target.earlier_bytes()) for target in targets]:
        if target.edited_by_user and not overwrite_user_edits:
            left.append(target.path)
            continue
        backup = context.outputs.new_file("rewind", ".backup") if target.current_version else None
        if backup:
            backup.write_bytes(target.current_bytes())
        if earlier is None:
            target.path.unlink()
        else:
            target.path.parent.mkdir(parents=True, exist_ok=True)
            replace_file(target.path, earlier)
        version = target.first_change.previous_version or ""
        change = FileChange(
            str(target.path), version, target.current_version, str(backup) if backup else None, ""
        )
        context.conversation.append(FileChanged(change))
        restored.append(target.path)
    return restored, left


def typed_text(item: Item) -> str:
    entry = item.entry
    if item.spill and isinstance(entry, UserMessage) and not entry.shown and Path(item.spill.path).exists():
        return Path(item.spill.path).read_bytes().decode()
    return _shown(item)


def _shown(item: Item) -> str:
    return item.entry.shown if isinstance(item.entry, UserMessage) and item.entry.shown else item.entry.text


def _targets(conversation: Conversation, item_id: int) -> list[_Target]:
    by_path: dict[str, list[FileChange]] = {}
    for entry_id, change in conversation.ledger.file_changes:
        if entry_id > item_id:
            by_path.setdefault(change.path, []).append(change)
    targets = []
    for name, changes in by_path.items():
        path = Path(name)
        current = file_version(path)
        # Each change should start from the one before it. A gap is somebody else's edit.
        found = [*(change.previous_version for change in changes[1:]), current]
        edited = any(
            (change.version or None) != version for change, version in zip(changes, found, strict=True)
        )
        if current != changes[0].previous_version:
            targets.append(_Target(path, changes[0], current, edited or path.resolve() != path))
    return targets
