"""Sees through programs that run other programs."""

import re
import shlex
from collections.abc import Iterator, Sequence

from swifty_tui.execution.shell_syntax import Script, SimpleCommand, Word, parse

MAX_NESTING = 5
MAX_WRAPPED_WORDS = 200
MAX_LEADING_WORDS = 20
SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish", "source", "."})
# These take a line of shell as an argument.
EVALUATORS = SHELLS | {"eval", "trap", "watch", "su", "script", "ssh", "flock", "parallel", "alias"}
APPENDERS = frozenset({"xargs", "parallel"})
WRAPPERS = (
    EVALUATORS
    | APPENDERS
    | {"env", "sudo", "doas", "time", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "chroot"}
    | {"command", "builtin", "exec", "coproc", "busybox", "strace", "taskset", "caffeinate", "find"}
    | {"npx", "uv", "uvx", "poetry", "pipenv", "bundle"}
)
_TRANSPARENT = re.compile(r"(?:time(?: -p)?|nohup|nice(?: -n \d+)?|timeout [\d.]+[smh]?) (?!-)")
_UNKNOWN = Word("...", "dynamic")


def rule_text(words: Sequence[Word]) -> str:
    """The words as rules see them: unquoted, unless that would blur where one ends."""
    return " ".join(
        shlex.quote(word.text) if word.kind != "dynamic" and word.text.split() != [word.text] else word.text
        for word in words
    )


def unwrapped(command: SimpleCommand) -> SimpleCommand:
    """The command without leading wrappers that change only how it is timed or scheduled."""
    words = command.words
    for _ in range(MAX_NESTING):
        if not (match := _TRANSPARENT.match(rule_text(words[:5]))):
            break
        words = words[match[0].count(" ") :]
    return command if words is command.words else SimpleCommand(rule_text(words), words, command.assignments)


def with_nested_commands(script: Script, depth: int = 0) -> Script:
    """Adds the commands that wrappers and nested shells might run, for deny and ask rules to see.

    The result is marked as not understood if a command is put together at run time.
    """
    commands, redirects, understood = [], list(script.redirects), script.understood and depth < MAX_NESTING
    is_whole = script.is_whole
    for count, outer in enumerate(script.commands if depth < MAX_NESTING else ()):
        understood &= not _hides_program(outer)
        for command in _wrapped(outer):
            commands.append(command)
            understood &= not _hides_script(command, is_outer=command.source == outer.source)
            lines = _evaluated(command)
            is_whole &= not lines or len(command.words) <= MAX_WRAPPED_WORDS
            for line in lines if is_whole else ():
                inner = with_nested_commands(parse(line), depth + 1)
                commands += inner.commands
                redirects += inner.redirects
                understood &= inner.understood
                is_whole &= inner.is_whole
            if len(commands) - count > MAX_WRAPPED_WORDS * MAX_NESTING:
                return Script((*commands, *script.commands), tuple(redirects), False, is_whole=False)
    is_chain = script.is_chain and not any(command.program in EVALUATORS for command in commands)
    return Script(tuple(commands), tuple(redirects), understood, script.leading_cds, is_chain, is_whole)


def _name(word: Word) -> str:
    return word.text.rstrip("/").rpartition("/")[2] or word.text


def _wrapped(command: SimpleCommand) -> Iterator[SimpleCommand]:
    """Yields the command without its program's folder. For a wrapper, also one from each later word."""
    words = command.words
    if not words:
        yield command
        return
    yield SimpleCommand(command.source, (Word(_name(words[0]), words[0].kind, words[0].pattern), *words[1:]))
    if _name(words[0]) in WRAPPERS and len(words) <= MAX_WRAPPED_WORDS:
        more = (_UNKNOWN,) if any(_name(word) in APPENDERS for word in words) else ()
        for at, word in enumerate(words[1:], 1):
            may_start = _name(words[0]) != "find" or words[at - 1].text.startswith(("-exec", "-ok"))
            if may_start and word.kind == "plain" and not word.text.startswith("-"):
                yield SimpleCommand("", (Word(_name(word)), *words[at + 1 :], *more))


def _hides_program(command: SimpleCommand) -> bool:
    if not command.words:
        return False
    first, *rest = command.words
    if _name(first) in WRAPPERS and len(command.words) > MAX_WRAPPED_WORDS:
        return True
    if _name(first) not in WRAPPERS or _name(first) == "find":
        return first.kind != "plain"
    # The program is among the words before the first that is plainly neither an option nor a value.
    for before, word in zip(command.words, rest, strict=False):
        is_setting = re.match(r"\w+=", word.text)
        if word.kind != "plain" and not is_setting:
            return True
        is_option = re.match(r"-|\d", word.text) or before.text.startswith("-")
        if not (is_setting or is_option or _name(word) in WRAPPERS):
            break
    return False


def _hides_script(command: SimpleCommand, *, is_outer: bool) -> bool:
    """Whether this is a shell that reads its input, or evaluates a line that has a variable in it."""
    if command.program not in EVALUATORS or (command.program == "." and not is_outer):
        return False
    operands = [word for word in command.words[1:] if not word.text.startswith("-")]
    if command.program in SHELLS:
        reads_input = "-s" in command.texts or not operands or operands[0].text.startswith("/dev/")
        return reads_input or operands[0].kind != "plain"
    return any(word.kind != "plain" for word in operands)


def _evaluated(command: SimpleCommand) -> list[str]:
    if command.program not in EVALUATORS and command.program not in ("env", "git"):
        return []
    arguments = command.texts[1:]
    if command.program == "eval":
        return [" ".join(arguments)]
    if command.program in ("alias", "env", "git"):
        # alias name=line, env -S line and git -c key=line
        takes_lines = command.program != "git" or arguments[:1] == ["-c"]
        return [re.sub(r"^(?:-S|[\w.-]+=!?)", "", text) for text in arguments if " " in text and takes_lines]
    if command.program in SHELLS and not any(re.fullmatch(r"-\w*c\w*", text) for text in arguments):
        return []
    return [text for text in arguments if not text.startswith("-")]


def without_leading_options(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """The words, and the same without leading options: `git -C shop push` is also `git push`."""
    yield words
    for at in range(2, len(words)):
        if not (words[at - 1].text.startswith("-") or (at > 2 and words[at - 2].text.startswith("-"))):
            break
        yield (words[0], *words[at:])
