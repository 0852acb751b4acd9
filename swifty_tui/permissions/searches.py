"""Which files `grep -r`, `rg` and `diff` read in a folder."""

import fnmatch
import os
import re
from collections.abc import Collection, Iterator

from swifty_tui.execution.shell_syntax import Command
from swifty_tui.permissions.probe import output_of
from swifty_tui.permissions.reach import bounded
from swifty_tui.permissions.read_only import Options, Reading

MAX_FILES = 200_000
_RG_FLAGS = ("-u", "--hidden", "--no-ignore")
_RG_FILTERS = ("-g", "-t", "-T", "--glob", "--type", "--type-not")


def searches_folders(command: Command) -> bool:
    recursive = re.compile(r"-[a-zA-Z]*[rR]|--(?:dereference-)?recursive")
    if command.program in ("grep", "egrep", "fgrep"):
        return any(map(recursive.match, command.texts))
    return command.program == "diff" or (command.program == "rg" and "--files" not in command.texts)


def searched_files(program: str, reading: Reading | None, target: str, start: str) -> list[str]:
    """The real paths below `target`, for a command that runs in `start`. With unknown options, all."""
    options = reading.options if reading else ()
    if program == "rg" and reading:
        return _listed_by_ripgrep(options, target, start)
    skipped = {value for name, value in options if name == "--exclude-dir"}
    paths = bounded(_walk(os.path.realpath(target), skipped), MAX_FILES)
    # diff follows the links that it finds, and grep -r does not.
    return list(map(os.path.realpath, paths)) if program == "diff" else _chosen_by_grep(options, paths)


def _chosen_by_grep(options: Options, paths: list[str]) -> list[str]:
    """--include narrows the search only if it comes before any --exclude, and may undo one."""
    filters = [(name, value) for name, value in options if name in ("--include", "--exclude")]
    included = [value for name, value in filters if name == "--include"]
    if not included:
        return [path for path in paths if ("--exclude", path.rpartition("/")[2]) not in filters]
    if filters[0][0] == "--include" and all(re.fullmatch(r"[\w*.-]+", each) for each in included):
        return [path for pattern in included for path in fnmatch.filter(paths, f"*/{pattern}")]
    return paths


def _listed_by_ripgrep(options: Options, target: str, start: str) -> list[str]:
    """Only ripgrep knows how its ignore files, types and globs combine."""
    arguments = ["rg", "--files", "--null"]
    for name, value in options:
        arguments += [name, value] if name in _RG_FILTERS else [name] * (name in _RG_FLAGS)
    written, real = target.removeprefix(f"{start}/"), os.path.realpath(target)
    names = output_of([*arguments, "--", written], start).split("\0")[:-1]
    return bounded((f"{real}/{name.removeprefix(written).lstrip('/')}" for name in names), MAX_FILES)


def _walk(folder: str, skipped: Collection[str]) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and name not in skipped]
        yield from (f"{parent}/{name}" for name in names)
