"""Tells whether a whole command line can change no file, in which case it needs no checkpoint."""

from swifty_tui.execution.shell_syntax import SimpleCommand, parse
from swifty_tui.permissions.read_only import as_read_only

MAX_CHARS = 2_000  # a longer line takes longer to parse than most checkpoints take


def only_reads(line: str) -> bool:
    if len(line) > MAX_CHARS:
        return False
    script = parse(line.strip())
    return (
        script.understood
        and not any(redirect.writes for redirect in script.redirects)
        and all(map(_only_reads, script.commands))
    )


def _only_reads(command: SimpleCommand) -> bool:
    # A repository can make git run other programs, and a glob can expand to an option such as sort's -o.
    may_be_option = any(word.kind == "glob" and word.text[0] in "*?[" for word in command.words)
    return command.program != "git" and not may_be_option and as_read_only(command) is not None
