"""Git's reading commands are harmless only if the repository's settings and the files they print are."""

import os
import re
from pathlib import Path

from swifty_tui.permissions.probe import output_of

# A repository that arrives in an archive, or is nested in a clone, brings its own settings.
_RUNS_PROGRAMS = re.compile(
    r"""(?x) core\.fsmonitor\n(?!(?:true|false)\Z) | filter\..*\n(?!(?:git-lfs\ [\w%\ -]+|true)\Z)
    | (?: core\.worktree | diff\.external | diff\..*\.(?:command|textconv) | gpg\.(?:.*\.)?program
        | remote\..*\.promisor | extensions\.partialclone ) (?:\n|\Z)"""
)
_SUMMARIES = frozenset({"--stat", "--shortstat", "--numstat", "--name-only", "--name-status", "--no-patch"})


def may_run_programs(folder: str) -> bool:
    listing = output_of(["git", "config", "--list", "--show-scope", "-z"], folder)
    hook = output_of(["git", "rev-parse", "--git-path", "hooks/post-index-change"], folder)
    if hook and os.path.lexists(Path(folder, hook.strip())):
        return True
    fields = listing.split("\0")
    return any(
        scope in ("local", "worktree") and _RUNS_PROGRAMS.match(setting)
        for scope, setting in zip(fields[::2], fields[1::2], strict=False)
    )


def printed_files(arguments: list[str], folder: str) -> list[str]:
    """The files whose content a read-only git command would print."""
    subcommand, *rest = arguments
    wants_patch = any(re.match(r"-(?!-)\w*[puU]|--(?:patch|unified|word-diff|check)", word) for word in rest)
    by_default = subcommand in ("diff", "show") and not _SUMMARIES & set(rest)
    if subcommand not in ("diff", "show", "log") or not (wants_patch or by_default):
        return []
    # These would garble the list of names, or cannot be combined with it.
    clashing = re.compile(r"-s$|--(?:graph|oneline|format|pretty|check|name-status|no-patch|quiet)")
    quiet = [] if subcommand == "diff" else ["--format="]
    kept = [word for word in rest if not clashing.match(word)]
    names = output_of(["git", subcommand, "--name-only", "-z", *quiet, *kept], folder)
    top = output_of(["git", "rev-parse", "--show-toplevel"], folder)
    # `git show REVISION:PATH` prints content even now, but its path is judged as a word of the command.
    return [f"{top.strip() or folder}/{name.strip()}" for name in set(names.split("\0")[:-1])]
