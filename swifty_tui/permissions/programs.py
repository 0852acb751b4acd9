"""What common programs do with their arguments, and how widely "always" may allow each."""

import re
from pathlib import PurePath

from swifty_tui.execution.shell_syntax import Command
from swifty_tui.permissions.read_only import USAGES
from swifty_tui.permissions.wrappers import WRAPPERS

SHOW_NO_CONTENT = frozenset({"ls", "stat", "du", "find", "cd", "test", "realpath", "readlink"})
CHANGE_FILES = frozenset(
    {"rm", "mv", "cp", "ln", "tee", "touch", "truncate", "chmod", "dd", "install", "sed"}
)
# With one of these a familiar program starts another or destroys files, so `Bash(find *)` does not cover it.
_LAUNCHING = {
    "find": re.compile(r"-(?:exec|execdir|ok|okdir|delete|fprint0?|fprintf|fls)$"),
    "git": re.compile(
        r"--(?:config-env|exec-path|exec|upload-pack|receive-pack|output|open-files-in-pager)\b"
    ),
    "rg": re.compile(r"--(?:pre|hostname-bin)(?=$|=)"),
    "sort": re.compile(r"--compress-program"),
}
_HAS_SUBCOMMANDS = re.compile(
    r"git|gh|npm|pnpm|yarn|bun|cargo|go|pip3?|uv|poetry|docker|kubectl|make|brew|apt(?:-get)?|dotnet"
)
# The words that say what a command does: the program, and the subcommand or the tool that it is to run.
_RUNNER = re.compile(r"(?:(?:uv|poetry) run|(?:npm|pnpm|yarn|bundle) exec|npx|uvx) (?=\w)")
_TASK = re.compile(
    rf"""(?x) python[\d.]*\ -m\ [\w.]+
    | (?: (?:npm|pnpm|yarn|bun)\ run | gh\ (?!api\b)[a-z]+ | docker\ compose | git\ (?:stash|remote|worktree)
        | {_HAS_SUBCOMMANDS.pattern} ) \ [a-z][\w:-]*"""
)
# With any arguments these could do anything.
_OPEN_ENDED = re.compile(
    r"""(?x) python[\d.]* | node | deno | ruby | perl | php | awk | curl | wget | rsync | scp | echo
    | kill | pkill | chown | git\ (?:config|branch|tag|stash|remote|submodule|bisect) | gh\ api
    | (?:docker(?:\ compose)?|kubectl|uv|poetry|npm|pnpm|yarn|bun)\ (?:run|exec|dlx|x)"""
)


def launching_options(command: Command) -> list[str]:
    texts, pattern = command.texts, _LAUNCHING.get(command.program)
    found = [match[0] for text in texts if pattern and (match := pattern.match(text))]
    configures_git = command.program == "git" and "-c" in texts and texts[1].startswith("-")
    return found + ["-c"] * configures_git


def task_length(command: Command) -> int:
    """How many words name the task, as `git commit` does; 0 if a wildcard after them would allow too much."""
    words = [PurePath(command.program).name, *command.texts[1:8]]
    line = " ".join(word if re.fullmatch(r"[\w.:@/-]+", word) else "?" for word in words)
    runner = match[0] if (match := _RUNNER.match(line)) else ""
    line = line.removeprefix(runner)
    task = match[0] if (match := _TASK.match(line)) else line.partition(" ")[0]
    is_too_wide = _OPEN_ENDED.fullmatch(task) or _HAS_SUBCOMMANDS.fullmatch(task)
    if is_too_wide or task in WRAPPERS or task in CHANGE_FILES or (task in USAGES and " " not in task):
        return 0
    return len(f"{runner}{task}".split())
