"""What common programs do with their arguments, and how widely "always" may allow each."""

import itertools
import re
from pathlib import PurePath

from swifty_tui.execution.shell_syntax import SimpleCommand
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
    r"git|gh|glab|hg|svn|jj|npm|pnpm|yarn|bun|cargo|go|pip3?|uv|poetry|conda|dotnet|brew|apt(?:-get)?"
    r"|make|just|rake|mvn|gradlew?|docker(?:-compose)?|podman|kubectl|helm|terraform|tofu|pulumi|systemctl"
    r"|alembic|prisma"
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
    | aws | gcloud | az | psql | mysql | sqlite3 | mongosh | redis-cli | tar | unzip | patch | gzip
    | shred | unlink | kill | killall | pkill | chown | crontab
    | git\ (?:config|branch|tag|stash|remote|submodule|bisect) | gh\ api
    | (?:docker(?:\ compose)?|kubectl|uv|poetry|npm|pnpm|yarn|bun)\ (?:run|exec|dlx|x)"""
)
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|ruby|perl|php|(?:ba|z|da)?sh|psql|mysql|sqlite3")
# Options and verbs with which almost any program destroys more, or skips a safeguard.
_HARMFUL_OPTION = re.compile(
    r"--(?:force|hard|delete|prune|purge|remove|volumes|global|system|admin|amend|no-verify|unsafe|auto-approve"
    r"|overwrite|abort|discard|skip$|break-system|basetemp|accept-data-loss|renew-anon|yes$)"
    r"|-(?:auto-approve|destroy|delete|[yg])$|-[a-z]?f[a-z]?$"
)
_HARMFUL_VERB = re.compile(
    r"(?:^|[:_-])(?:rm|rmi|rb|remove|delete|destroy|drop|prune|purge|clean|clear|reset|flush|wipe|uninstall|down"
    r"|downgrade|rollback|kill|apply|deploy|publish|unpublish)(?:$|[:_-])"
)
_NAMES_SECRETS = re.compile(r"(?:^|,)secrets?(?:$|[,/])")  # as in `kubectl get pods,secrets`
# With one of these a command only says what it would do, so allowing it must not allow the deed.
_REHEARSES = re.compile(r"--(?:dry-?run|check|noop|simulate|what-?if|preview|sql|help)(?:=|$)")
_LOOKS = frozenset({"ls", "list", "show", "status", "get", "describe", "view", "info", "logs", "plan"})
# The git commands that can lose work, each with the arguments with which it cannot.
_NAME = r"[\w@][\w./@~^-]*"
_SAFE_GIT = {
    "push": rf"-[uqvn]|--(?:set-upstream|dry-run|quiet|verbose)|{_NAME}",
    "fetch": rf"-[qv]|--(?:all|tags|quiet|verbose|depth=\d+)|{_NAME}",
    "reset": rf"-q|--(?:soft|mixed|quiet)?|\.|{_NAME}",
    "worktree": r"-[bdq]|--(?:detach|porcelain)|(?!(?:remove|prune|move)$)[\w./@][\w./@~^-]*",
    "switch": rf"-[cq]?|--(?:create|detach)|{_NAME}",
    # No argument makes these safe: in `git checkout x`, x may be a file whose changes are then gone.
    **dict.fromkeys(("checkout", "restore", "clean", "rm", "rebase", "gc", "prune", "reflog"), "(?!)"),
    **dict.fromkeys(("update-ref", "filter-branch", "filter-repo", "read-tree", "checkout-index"), "(?!)"),
}


def may_do_harm(command: SimpleCommand) -> bool:
    """Whether the arguments make this worse than its task usually is. No grant with a `*` covers that."""
    program, arguments = PurePath(command.program).name, command.texts[1:]
    is_unknown = any(word.kind == "dynamic" for word in command.words)
    if program == "git" and arguments and arguments[0] in _SAFE_GIT:
        subcommand, *rest = arguments
        if subcommand == "clean" and rest and re.fullmatch(r"-[dxX]*n[dxX]*|--dry-run", rest[0]):
            return is_unknown or any(text.startswith("--no") for text in rest)
        if subcommand == "checkout" and rest[:1] == ["-b"]:
            subcommand, rest = "switch", rest[1:]
        return not all(re.fullmatch(_SAFE_GIT[subcommand], text) for text in rest)
    is_commit = command.texts[:2] == ["git", "commit"]
    skips_hooks = is_commit and any(re.match(r"-[aqsv]*n", text) for text in arguments)
    # A message, a path or a test's name, as in `pytest -k delete`, may hold any word.
    pairs = itertools.pairwise(command.texts)
    verbs = [text for before, text in pairs if not re.fullmatch(r"-a?m|-[kt]|-run", before)]
    has_verb = any(_HARMFUL_VERB.search(verb) for verb in verbs if not re.search(r"^-|[/. ]", verb))
    shows_secrets = any(map(_NAMES_SECRETS.search, verbs))
    return has_verb or shows_secrets or skips_hooks or any(map(_HARMFUL_OPTION.match, arguments))


def runs_its_input(command: SimpleCommand) -> bool:
    """Whether this is an interpreter whose words do not say what it will run."""
    operands = [text for text in command.texts[1:] if text == "-" or not text.startswith("-")]
    is_query = {"--version", "-V", "--help"} & set(command.texts)
    return (
        bool(_INTERPRETER.fullmatch(PurePath(command.program).name))
        and operands[:1] in ([], ["-"])
        and not is_query
    )


def launching_options(command: SimpleCommand) -> list[str]:
    texts, pattern = command.texts, _LAUNCHING.get(command.program)
    found = [match[0] for text in texts if pattern and (match := pattern.match(text))]
    configures_git = command.program == "git" and "-c" in texts and texts[1].startswith("-")
    return found + ["-c"] * configures_git


def task_length(command: SimpleCommand) -> int:
    """How many words name the task, as `git commit` does; 0 if a wildcard after them would allow too much."""
    words = [PurePath(command.program).name, *command.texts[1:8]]
    line = " ".join(word if re.fullmatch(r"[\w.:@/-]+", word) else "?" for word in words)
    runner = match[0] if (match := _RUNNER.match(line)) else ""
    line = line.removeprefix(runner)
    task = match[0] if (match := _TASK.match(line)) else line.partition(" ")[0]
    is_too_wide = _OPEN_ENDED.fullmatch(task) or _HAS_SUBCOMMANDS.fullmatch(task)
    if is_too_wide or task in WRAPPERS or task in CHANGE_FILES or (task in USAGES and " " not in task):
        return 0
    if _is_rehearsal(command):
        return 0
    # In `rclone ls` or `terraform state list`, the verb belongs to the task.
    length = len(f"{runner}{task}".split())
    return length + (length < len(words) and words[length] in _LOOKS)


def _is_rehearsal(command: SimpleCommand) -> bool:
    texts = command.texts
    is_short = "-n" in texts and (texts[0] == "make" or texts[:2] == ["git", "push"])
    return texts[:2] != ["git", "clean"] and (is_short or any(map(_REHEARSES.match, texts)))
