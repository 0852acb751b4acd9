"""Finds the files that git, `grep -r`, `rg` and `diff` would print without naming them."""

import fnmatch
import os
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from swifty_tui.base.paths import repository_root
from swifty_tui.execution.processes import find_program
from swifty_tui.execution.shell_syntax import SimpleCommand
from swifty_tui.permissions.expansion import UnknownFilesError, bounded
from swifty_tui.permissions.read_only import Options, ReadOnlyCommand

QUERY_SECONDS = 2
MAX_FILES = 200_000
_RECURSIVE = re.compile(r"-[a-zA-Z]*[rR]|--(?:dereference-)?recursive")
_RG_FLAGS = ("-u", "--hidden", "--no-ignore")
_RG_FILTERS = ("-g", "-t", "-T", "--glob", "--type", "--type-not")
# A repository that arrives in an archive, or is nested in a clone, brings its own settings.
_RUNS_PROGRAMS = re.compile(
    r"""(?x) core\.fsmonitor\n(?!(?:true|false)\Z) | filter\..*\n(?!(?:git-lfs\ [\w%\ -]+|true)\Z)
    | (?: core\.worktree | diff\.external | diff\..*\.(?:command|textconv) | gpg\.(?:.*\.)?program
        | remote\..*\.promisor | extensions\.partialclone ) (?:\n|\Z)"""
)
_DUMPS = frozenset(
    {"blame", "annotate", "archive", "format-patch", "diff-tree", "whatchanged", "fast-export"}
)
_DELETED_FILES = "log --all --diff-filter=D --no-renames --relative --name-only --format= -z"
_SUMMARIES = frozenset({"--stat", "--shortstat", "--numstat", "--name-only", "--name-status", "--no-patch"})


def git_may_run_programs(folder: str) -> bool:
    listing = output_of(["git", "config", "--list", "--show-scope", "-z"], folder)
    hook = output_of(["git", "rev-parse", "--git-path", "hooks/post-index-change"], folder)
    if hook and os.path.lexists(Path(folder, hook.strip())):
        return True
    fields = listing.split("\0")
    return any(
        scope in ("local", "worktree") and _RUNS_PROGRAMS.match(setting)
        for scope, setting in zip(fields[::2], fields[1::2], strict=False)
    )


def printed_by_git(arguments: list[str], folder: str) -> list[str]:
    """The files whose content a read-only git command would print."""
    subcommand, *rest = arguments
    if subcommand in ("diff", "show", "cat-file") and _has_object("blob", rest, folder):
        raise UnknownFilesError  # a hash does not say which file it is
    wants_patch = any(re.match(r"-(?!-)\w*[puU]|--(?:patch|unified|word-diff|check)", word) for word in rest)
    by_default = subcommand in ("diff", "show") and not _SUMMARIES & set(rest)
    if subcommand not in ("diff", "show", "log") or not (wants_patch or by_default):
        return []
    # These would garble the list of names, or cannot be combined with it.
    clashing = re.compile(
        r"-s$|-M|--(?:find-renames|graph|oneline|format|pretty|check|name-status|no-patch|quiet)"
    )
    quiet = [] if subcommand == "diff" else ["--format="]
    kept = [word for word in rest if not clashing.match(word)]
    # With no renames, a secret that has been renamed is also listed under its old name.
    names = output_of(["git", subcommand, "--name-only", "--no-renames", "-z", *quiet, *kept], folder)
    top = output_of(["git", "rev-parse", "--show-toplevel"], folder)
    # `git show REVISION:PATH` prints content even now, but its path is judged as a word of the command.
    return [f"{top.strip() or folder}/{name.strip()}" for name in set(names.split("\0")[:-1])]


def dumped_by_git(arguments: list[str], folder: str) -> list[str]:
    """Returns the files that a git command besides diff, show and log may print from history."""
    subcommand, *rest = arguments
    operands = [word for word in rest if not word.startswith("-")]
    paths = [word for word in operands if os.path.lexists(Path(folder, word))]
    if subcommand == "grep":  # its first operand is the pattern, and any other that is no path is a revision
        dumps = "--cached" in rest or _has_object("commit", operands[1:], folder)
    elif subcommand == "clone":
        dumps = bool(paths)
    else:
        dumps = subcommand in _DUMPS or (subcommand == "stash" and operands[:1] == ["show"] and "-p" in rest)
    if not dumps:
        return []
    if git_may_run_programs(folder):
        raise UnknownFilesError
    names = output_of(["git", "ls-files", "-z", "--", *paths], folder)
    # Past the time limit in a huge history, the files that are still tracked must do.
    with suppress(UnknownFilesError):
        names += output_of(["git", *_DELETED_FILES.split(), "--", *paths], folder)
    return [f"{folder}/{name.strip()}" for name in names.split("\0")[:-1]]


def _has_object(kind: str, arguments: list[str], folder: str) -> bool:
    """Whether one of the arguments names a git object of this kind."""
    names = "".join(f"{word}^{{}}\n" for word in arguments if not word.startswith("-") and ":" not in word)
    return bool(names) and kind in output_of(
        ["git", "cat-file", "--batch-check=%(objecttype)"], folder, names
    ).split("\n")


def searches_folders(command: SimpleCommand) -> bool:
    if command.program in ("grep", "egrep", "fgrep"):
        return any(map(_RECURSIVE.match, command.texts))
    return command.program == "diff" or (command.program == "rg" and "--files" not in command.texts)


def searched_files(program: str, reading: ReadOnlyCommand | None, target: str, start: str) -> list[str]:
    """Returns the real paths that a search run in `start` reads below `target`, erring towards more."""
    options = reading.options if reading else ()
    if program == "rg" and reading:
        return _listed_by_ripgrep(options, target, start)
    skipped = {value for name, value in options if name == "--exclude-dir"}
    paths = bounded(_walk(os.path.realpath(target), skipped), MAX_FILES)
    # diff follows the links that it finds, and grep -r does not.
    return list(map(os.path.realpath, paths)) if program == "diff" else _chosen_by_grep(options, paths)


def _chosen_by_grep(options: Options, paths: list[str]) -> list[str]:
    """Applies grep's filters. An --include narrows the search only if no --exclude comes before it."""
    filters = [(name, value) for name, value in options if name in ("--include", "--exclude")]
    included = [value for name, value in filters if name == "--include"]
    if not included:
        return [path for path in paths if ("--exclude", path.rpartition("/")[2]) not in filters]
    if filters[0][0] == "--include" and all(re.fullmatch(r"[\w*.-]+", each) for each in included):
        return [path for pattern in included for path in fnmatch.filter(paths, f"*/{pattern}")]
    return paths


def _listed_by_ripgrep(options: Options, target: str, start: str) -> list[str]:
    """Asks ripgrep for the files, since only it knows how its ignore files, types and globs combine."""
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


def output_of(arguments: list[str], folder: str, stdin: str = "") -> str:
    """Runs a program and returns its output. A program that is not installed prints nothing."""
    try:
        done = subprocess.run(
            arguments,
            cwd=folder,
            executable=find_program(arguments[0], os.environ, repository_root(Path(folder)) or Path(folder)),
            env={**os.environ, "LANGUAGE": "en"},
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=QUERY_SECONDS,
            start_new_session=True,
        )
    except FileNotFoundError:
        return ""
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise UnknownFilesError from error
    return os.fsdecode(done.stdout)
