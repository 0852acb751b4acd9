"""The commands that plainly only read, and the options with which they do."""

import re
from collections.abc import Iterator

from swifty_tui.base.record import Record
from swifty_tui.execution.shell_syntax import SimpleCommand, read_word

MAX_GIT_WORDS = 100
Options = tuple[tuple[str, str], ...]  # each with its dashes, and its value


class AllowedOptions(Record):
    """The options that are known to change nothing and to start nothing. Any other makes it a question."""

    letters: str = ""
    valued: str = ""  # letters that take a value
    long: str = ""  # with a final = if they take a value
    most_operands: int | None = None
    script: str = ""  # if the first operand is not a file, what it must match; -e stands in for it


class ReadOnlyCommand(Record):
    """A read-only command, taken apart."""

    files: frozenset[str] = frozenset()  # the words that may name files
    options: Options = ()


_ANY = r"(?s).*"
# BSD's sed lets a slash hide in brackets, and GNU's does not.
_SED_ADDRESS = r"(?:\d+|\$|/(?:[^/\\\[\n]|\\.|\[[^/\\\[\]^\n][^/\\\[\]\n]*\])+/)"
_SED_PRINT = rf"(?:{_SED_ADDRESS}(?:,(?:\+\d+|{_SED_ADDRESS}))?[pq];? *)+"
_SEARCH = (
    "ignore-case line-number count fixed-strings word-regexp invert-match only-matching files-with-matches "
    "files-without-match no-filename with-filename quiet max-count= context= after-context= before-context="
)
_DIFF = (
    "stat shortstat numstat name-only name-status patch no-patch color no-color word-diff unified "
    "diff-filter ignore-all-space no-ext-diff summary check find-renames"
)
_HISTORY = "all reverse merges no-merges first-parent max-count= since= until= after= before= author= grep="
_LOG = f"{_DIFF} {_HISTORY} oneline graph decorate no-decorate follow abbrev-commit format pretty date skip="
USAGES = {
    "pwd": AllowedOptions("LP"),
    "true": AllowedOptions(),
    "false": AllowedOptions(),
    "whoami": AllowedOptions(),
    "date": AllowedOptions("u", most_operands=0),
    "uname": AllowedOptions("amrs"),
    "which": AllowedOptions("a"),
    "basename": AllowedOptions(),
    "dirname": AllowedOptions(),
    "sleep": AllowedOptions(),
    "printf": AllowedOptions(script=r"(?:[^%]|%[sd%])*"),  # %n would set a variable
    "tr": AllowedOptions("cds"),
    "cd": AllowedOptions(most_operands=1),
    "test": AllowedOptions("defsx", most_operands=1),
    "ls": AllowedOptions(
        "1aAdFhilnprRsStuc", long="all almost-all color human-readable group-directories-first"
    ),
    "stat": AllowedOptions(valued="cf"),
    "du": AllowedOptions("achkms", "d", "max-depth="),
    "realpath": AllowedOptions(),
    "readlink": AllowedOptions("f"),
    "file": AllowedOptions("b"),
    "cat": AllowedOptions("AbEnsTv"),
    "nl": AllowedOptions(valued="bw"),
    "head": AllowedOptions("0123456789qv", "nc", "lines= bytes="),
    "tail": AllowedOptions("0123456789qv", "nc", "lines= bytes="),
    "wc": AllowedOptions("clmwL"),
    "cut": AllowedOptions("s", "bcdf"),
    "sort": AllowedOptions("bfghnruV", "kt"),
    "uniq": AllowedOptions("cdiu", most_operands=1),  # a second would be written to
    "diff": AllowedOptions("bBiqsuwy", "U"),
    "sed": AllowedOptions("nE", script=_SED_PRINT),
    "grep": AllowedOptions(
        "0123456789abcEFGhHiIlLnoPqrsvwx",
        "ABCem",
        f"{_SEARCH} color recursive extended-regexp include= exclude= exclude-dir=",
        script=_ANY,
    ),
    "rg": AllowedOptions(
        "cFHiIlnNoPqsSuUvwx",
        "ABCegmMtT",
        f"{_SEARCH} color= smart-case multiline files heading no-heading sort= max-columns= hidden no-ignore "
        "glob= type= type-not=",
        script=_ANY,
    ),
    # -uall and -uno pass as runs of letters.
    "git status": AllowedOptions("bsualnoz", long="short branch porcelain untracked-files ignored"),
    "git diff": AllowedOptions("bMpuw", "U", f"{_DIFF} cached staged quiet exit-code"),
    "git show": AllowedOptions("Mpsw", "U", _LOG),
    "git log": AllowedOptions("0123456789Mpi", "GnS", _LOG),
    "git shortlog": AllowedOptions("ens", long=_HISTORY),
    "git rev-list": AllowedOptions(valued="n", long=f"{_HISTORY} count left-right"),
    "git blame": AllowedOptions("esw", "L"),
    "git branch": AllowedOptions(
        "arv", long="all remotes list show-current contains= sort=", most_operands=0
    ),
    "git tag": AllowedOptions("l", long="list sort=", most_operands=0),
    "git remote": AllowedOptions("v", most_operands=0),
    "git stash list": AllowedOptions(most_operands=0),
    "git describe": AllowedOptions(long="tags always abbrev"),
    "git merge-base": AllowedOptions(long="is-ancestor"),
    "git rev-parse": AllowedOptions(long="abbrev-ref short show-toplevel git-dir verify is-inside-work-tree"),
    "git ls-files": AllowedOptions("cdmo", long="cached modified others exclude-standard"),
    "git cat-file": AllowedOptions("ptse"),
    "git ls-tree": AllowedOptions("dr", long="name-only"),
}
TAKE_NO_FILES = frozenset({"echo", "printf", "basename", "dirname", "which", "sleep", "tr", "true", "false"})

_FIND_FLAGS = frozenset({"-print", "-print0", "-prune", "-empty", "-not", "-o", "-a", "-or", "!", "(", ")"})
_FIND_TESTS = re.compile(r"-(?:i?name|i?path|i?regex|type|maxdepth|mindepth|size|mtime|mmin|newer|printf)")
# On macOS these take every word after their first file for another file.
_OPTIONS_FIRST = frozenset({"head", "tail", "nl", "cut"})


class _UnknownOptionError(Exception):
    pass


def without_no_pager(texts: list[str]) -> list[str]:
    return ["git", *texts[2:]] if texts[:2] == ["git", "--no-pager"] else texts


def as_read_only(command: SimpleCommand) -> ReadOnlyCommand | None:
    """Takes the command apart, or returns None unless it plainly only reads."""
    if command.program == "echo" and not command.assignments:
        # A variable may hold a secret, but the last exit status does not.
        expanding = (word.text.replace("$?", "") for word in command.words if word.kind != "plain")
        return ReadOnlyCommand() if all(read_word(text).kind == "plain" for text in expanding) else None
    if command.assignments or any(word.kind == "dynamic" for word in command.words):
        return None
    texts = without_no_pager(command.texts)
    reading = _read_find(texts[1:]) if command.program == "find" else _read_listed(texts)
    # Anywhere else than among the files, what a glob expands to would shift the meaning of later words.
    globs = {
        word.text for word in command.words if word.kind == "glob" and not re.match(r"--[\w-]+=", word.text)
    }
    if reading is None or not globs <= reading.files:
        return None
    if globs and command.program in ("uniq", "cd", "test", "printf"):
        return None
    return ReadOnlyCommand() if command.program in TAKE_NO_FILES else reading


def known_part_of_git(command: SimpleCommand) -> SimpleCommand | None:
    """Returns a git command that shows files, without the words that would make it more than reading."""
    words = [word for word in command.words if word.kind != "dynamic"]
    if len(words) < 2 or words[1].text not in ("diff", "show", "log", "cat-file"):
        return None
    known = SimpleCommand("", tuple(words[:2]))
    for word in words[2:MAX_GIT_WORDS]:
        longer = SimpleCommand("", (*known.words, word))
        known = longer if as_read_only(longer) else known
    return known


def _read_listed(texts: list[str]) -> ReadOnlyCommand | None:
    length = next((count for count in (1, 2, 3) if " ".join(texts[:count]) in USAGES), 0)
    if not length or any(" " in text for text in texts[:length]):
        return None
    program, usage = texts[0], USAGES[" ".join(texts[:length])]
    try:
        arguments = list(_arguments(program, texts[length:], usage))
    except _UnknownOptionError:
        return None
    options = tuple((name, value) for name, value in arguments if name)
    operands = [value for name, value in arguments if not name]
    if usage.most_operands is not None and len(operands) > usage.most_operands:
        return None
    takes_script = usage.script and not {"-e", "--files"} & dict(options).keys()
    if takes_script and not (operands and re.fullmatch(usage.script, operands.pop(0))):
        return None
    return ReadOnlyCommand(frozenset(operands), options)


def _arguments(program: str, texts: list[str], usage: AllowedOptions) -> Iterator[tuple[str, str]]:
    """Each option with its value, and each operand under an empty name."""
    words, long = iter(texts), usage.long.split()
    for word in words:
        if word == "--":
            yield from (("", operand) for operand in words)
        elif word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            if name not in long and f"{name}=" not in long:
                raise _UnknownOptionError
            yield f"--{name}", value if equals or name in long else next(words, "")
        elif word.startswith("-") and word != "-":
            rest = word[1:].lstrip(usage.letters)
            yield from ((f"-{letter}", "") for letter in word[1 : len(word) - len(rest)])
            if rest and rest[0] not in usage.valued:
                raise _UnknownOptionError
            if rest:
                # Git's -U has its value attached or not at all.
                yield f"-{rest[0]}", rest[1:] or ("" if (program, rest) == ("git", "U") else next(words, ""))
        else:
            yield "", word
            if program in _OPTIONS_FIRST:
                later = list(words)
                yield from _arguments("", later, usage)
                yield from (("", operand) for operand in later)


def _read_find(arguments: list[str]) -> ReadOnlyCommand | None:
    operands = set()
    words = iter(arguments)
    for word in words:
        if _FIND_TESTS.fullmatch(word):
            next(words, None)
        elif word.startswith("-") and word not in _FIND_FLAGS:
            return None
        elif word not in _FIND_FLAGS:
            operands.add(word)
    return ReadOnlyCommand(frozenset(operands))
