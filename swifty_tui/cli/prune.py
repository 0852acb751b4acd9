"""`swifty-tui prune`: the only thing that ever deletes saved outputs."""

import argparse
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.base.text import format_bytes
from swifty_tui.conversation.archive import all_logs, id_of
from swifty_tui.conversation.entries import Checkpoint, Header, RestoredFile, RewindStarted, UserMessage
from swifty_tui.conversation.log import is_open
from swifty_tui.conversation.repair import read_line
from swifty_tui.project.checkpoints import prune_checkpoints

DAY = 86_400


def main(argv: list[str], home: Home, environment: Mapping[str, str]) -> int:
    parser = argparse.ArgumentParser(
        prog="swifty-tui prune",
        description="Delete the saved outputs and checkpoints of idle conversations. "
        "Logs stay, as does all that you wrote or attached.",
    )
    parser.add_argument("--older-than", type=float, default=30, metavar="DAYS", help="default: 30")
    parser.add_argument("--yes", action="store_true", help="delete them; without this they are only listed")
    options = parser.parse_args(argv)

    total, cutoff = 0, time.time() - options.older_than * DAY
    in_use, kept, snapshots = _what_stays(cutoff, home)
    for folder in sorted(home.outputs.glob("*/")):
        if folder.is_symlink() or folder.stat().st_mtime >= cutoff or folder.name in in_use:
            continue
        doomed = list(_deletable(folder, kept))
        if size := sum(map(_size, doomed)):
            total += size
            print(f"{format_bytes(size):>7}  {home.shorten(folder)}")
        for path in doomed if options.yes else ():
            _delete(path)
    for store, size in prune_checkpoints(home, snapshots, options.yes):
        total += size
        print(f"{format_bytes(size):>7}  {home.shorten(store)}")
    print(
        f"Deleted {format_bytes(total)}."
        if options.yes
        else f"{format_bytes(total)} in all. Add --yes to delete."
    )
    return 0


def _what_stays(cutoff: float, home: Home) -> tuple[set[str], set[Path], set[str]]:
    """Returns the conversations in use, the paths to keep among the others' outputs, and the checkpoints."""
    in_use: set[str] = set()
    snapshots: set[str] = set()
    files = [log for log in home.outputs.glob("*/*/log.jsonl") if log.parent.name != "tmp"]  # of tasks
    for log in [*all_logs(home), *files]:
        ids, own_snapshots = {id_of(log)}, set()
        with log.open("rb") as lines:
            for entry in map(read_line, lines):
                if isinstance(entry, Header):  # a copy shares the outputs of its original
                    ids.add(entry.conversation_id)
                elif isinstance(entry, UserMessage):
                    files += [Path(image.path) for image in entry.images]
                    files += [Path(entry.spill.path)] if entry.spill and entry.origin != "shell" else []
                elif isinstance(entry, Checkpoint):
                    own_snapshots |= {entry.snapshot, *_contents(entry.kept)}
                elif isinstance(entry, RewindStarted):
                    own_snapshots |= _contents(entry.files)
        if log.stat().st_mtime >= cutoff or is_open(log):
            in_use |= ids
            snapshots |= own_snapshots
    files += home.outputs.glob("*/rewind*.backup")  # the user's own edits, which a rewind overwrote
    return in_use, {path for file in map(Path.resolve, files) for path in (file, *file.parents)}, snapshots


def _contents(files: Iterable[RestoredFile]) -> set[str]:
    """Returns the ids under which these files are in the store of checkpoints."""
    return {state[1] for file in files for state in (file.before, file.after) if state}


def _deletable(path: Path, kept: set[Path]) -> Iterator[Path]:
    if path.is_symlink() or path.resolve() not in kept:
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            yield from _deletable(child, kept)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _size(path: Path) -> int:
    files = [inner for inner in path.rglob("*") if not _is_folder(inner)] if _is_folder(path) else [path]
    return sum(file.lstat().st_size for file in files)


def _delete(path: Path) -> None:
    try:
        if _is_folder(path):
            shutil.rmtree(path)
        else:
            path.unlink()
    except OSError as error:  # a command may have left a read-only folder in its /tmp
        print(f"Could not delete {error.filename}: {error.strerror}.")
