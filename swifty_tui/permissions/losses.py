"""Finds what a command line would delete or overwrite that no checkpoint could bring back."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from swifty_tui.execution.sandbox.policy import is_inside
from swifty_tui.execution.shell_syntax import Script, SimpleCommand, Word, parse, read_word
from swifty_tui.permissions.expansion import PathExpander, UnknownFilesError
from swifty_tui.permissions.policy import Policy
from swifty_tui.permissions.printed_files import git_may_run_programs, output_of
from swifty_tui.permissions.read_only import as_read_only
from swifty_tui.project.checkpoints.caches import is_cache, is_tagged_as_cache

DELETERS = frozenset({"rm", "unlink", "shred", "rimraf"})
_COPIERS = frozenset({"cp", "mv", "install", "ln", "rsync"})
# These only drop lines from a list of files, or change their order.
_FILTER = re.compile(r"(?:sort|head|tail|grep -[vEiF]+)\b")
_LOG_ENDINGS = (".log", ".out", ".tmp")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
_HERE = re.compile(r'^("?)\$(?:PWD\b|\(pwd\))')
_NEW_TEMPORARY = re.compile(r"\$\(mktemp(?: -d)?\)")
_SETTING = re.compile(r"\w+=(.*)|for \w+ in ([^;\n]*)")
_VARIABLE = re.compile(r"\$\{(\w+)}|\$(\w+)")


class Losses:
    def __init__(self, script: Script, expander: PathExpander, policy: Policy) -> None:
        self._script, self._expander, self._policy = script, expander, policy

    def by_redirect(self, target: Word) -> str | None:
        """Returns the file that `> target` would empty for good, if any."""
        with suppress(UnknownFilesError):
            for path in map(os.path.realpath, self._paths(target)):
                if not os.path.lexists(path) and path.endswith(_LOG_ENDINGS):
                    self._policy.own_logs.add(path)
                elif os.path.lexists(path) and Path(path).is_file() and self._first_uncovered(path):
                    return path
        return None

    def by_command(self, at: int) -> str | None:
        """Returns a path that the line's command at this place would destroy for good, if any."""
        if not may_destroy(self._script.commands[at]):
            return None
        doomed = Losses(self._script, self._expanders[at], self._policy)._doomed(at)
        inside = (path for path in doomed if is_inside(path, self._policy.work_folders))
        return next(filter(None, map(self._first_uncovered, inside)), None)

    @functools.cached_property
    def _expanders(self) -> list[PathExpander]:
        """One for each command. After each `cd` of a chain, only one folder is left to look in."""
        here, found = self._expander.inside([str(self._policy.project)]), []
        with suppress(UnknownFilesError):
            for command in self._script.commands if self._script.is_chain else ():
                found.append(here)
                if command.program in ("cd", "pushd"):
                    if len(command.words) != 2 or re.search(r"^-|\.\.", command.texts[1]):
                        break
                    here = here.inside(Losses(self._script, here, self._policy)._paths(command.words[1]))
        return found + [self._expander] * (len(self._script.commands) - len(found))

    def _doomed(self, at: int) -> list[str]:
        command = self._script.commands[at]
        try:
            doomed = [*self._deleted(at)]
        except UnknownFilesError:
            doomed = list(map(str, self._policy.work_folders))
        for word in _overwritten(command):
            # Only a deletion is feared blindly, or every `xargs sed -i` would be a question.
            with suppress(UnknownFilesError):
                doomed += filter(os.path.isfile, map(os.path.realpath, self._paths(word)))
        if command.program in _COPIERS:
            with suppress(UnknownFilesError):
                doomed += self._replaced(command, self._script.commands[at + 1 :])
        return doomed

    def _first_uncovered(self, path: str) -> str | None:
        policy, file = self._policy, Path(path)
        if not os.path.lexists(path) or path in policy.own_logs or is_inside(path, policy.scratch_folders):
            return None
        if path in policy.own_files or is_cache(policy.relative(path)) or policy.covers(file):
            return None
        if file.is_symlink() or not file.is_dir():
            return path if file.is_symlink() or file.is_file() else None  # a pipe or a socket holds nothing
        if file.name == ".git" or is_tagged_as_cache(file):
            return None
        try:
            return next(filter(None, (self._first_uncovered(str(each)) for each in file.iterdir())), None)
        except (OSError, RecursionError):
            return path

    def _deleted(self, at: int) -> Iterator[str]:
        command = self._script.commands[at]
        if command.program in DELETERS:
            for word in _operands(command):
                supplier = self._supplier(word, self._script.commands[:at])
                yield from self._listed(supplier) if supplier else map(_real_parent, self._paths(word))
        elif command.program == "find" and _find_destroys(command):
            yield from self._found(command)
        elif _is_git_clean(command):
            yield from self._cleaned(command)

    def _supplier(self, word: Word, earlier: Sequence[SimpleCommand]) -> SimpleCommand | None:
        """Returns the command whose output the word is, by way of `$(...)`, `xargs` or `while read`."""
        if word.kind != "dynamic" or not all(each.writes for each in self._script.redirects):
            return None
        text = word.text.strip('"')
        if text.startswith("$(") and text.endswith(")"):
            pipeline = parse(text[2:-1]).commands
        else:
            readers = [
                at
                for at, each in enumerate(earlier)
                if (each.program, text) in (("xargs", "..."), ("read", f"${''.join(each.texts[-1:])}"))
            ]
            pipeline = tuple(earlier[: max(readers, default=0)])
        return next((each for each in reversed(pipeline) if not _FILTER.match(each.source)), None)

    def _listed(self, command: SimpleCommand) -> Iterator[str]:
        """Yields the paths that a `find`, an `ls` or a `git ls-files` prints."""
        if command.program == "find":
            yield from self._found(command)
        elif command.program == "ls":
            words = _operands(command) or [Word(".")]
            yield from (_real_parent(path) for word in words for path in self._paths(word))
        elif command.texts[:2] == ["git", "ls-files"]:
            if any(map(git_may_run_programs, self._expander.known_folders())):
                raise UnknownFilesError
            yield from self._printed([word for word in command.words if word.text != "-z"])
        else:
            raise UnknownFilesError

    def _found(self, command: SimpleCommand) -> Iterator[str]:
        """Runs a `find` with its actions replaced by printing."""
        kept, words = [], iter(command.words)
        for word in words:
            if word.text in _FIND_ACTIONS:
                next((later for later in words if later.text in (";", "+")), None)
            is_action = word.text in (*_FIND_ACTIONS, "-delete", "-print0")
            kept += [Word("-print")] if is_action else [] if word.text == "-depth" else [word]
        return self._printed(kept)

    def _printed(self, words: list[Word]) -> Iterator[str]:
        """Runs a read-only command that prints a path on each line."""
        if any(word.kind != "plain" for word in words) or not as_read_only(SimpleCommand("", tuple(words))):
            raise UnknownFilesError
        for folder in self._expander.known_folders():
            names = output_of([word.text for word in words], folder).splitlines()
            if any(name.startswith('"') for name in names):  # git has quoted it
                raise UnknownFilesError
            yield from (_real_parent(str(Path(folder, name))) for name in names)

    def _cleaned(self, command: SimpleCommand) -> Iterator[str]:
        """Asks `git clean` what it would remove."""
        if any(re.fullmatch(r"-[dfxXq]*n[dfxXq]*|--dry-run", text) for text in command.texts):
            return
        if command.texts[1] != "clean" or any(word.kind == "dynamic" for word in command.words):
            raise UnknownFilesError
        arguments = [re.sub("q", "f", text) if text.startswith("-") else text for text in command.texts[2:]]
        if not all(re.fullmatch(r"-[dfxX]+|--force|--|[^-].*", text) for text in arguments):
            raise UnknownFilesError
        for folder in self._expander.known_folders():
            if git_may_run_programs(folder):
                raise UnknownFilesError
            for line in output_of(
                ["git", "-c", "core.quotePath=off", "clean", "-n", *arguments], folder
            ).splitlines():
                if (name := line.removeprefix("Would remove ")).startswith('"'):
                    raise UnknownFilesError
                yield _real_parent(str(Path(folder, name)))

    def _replaced(self, command: SimpleCommand, later: Sequence[SimpleCommand]) -> Iterator[str]:
        """Yields what a copy, a move or a link would take the place of, and what a move puts at risk."""
        operands = _operands(command)
        if len(operands) < 2:
            return
        spares = command.program in ("cp", "mv") and re.fullmatch(
            r"-[a-z]*[ni][a-z]*|--no-clobber", command.texts[1]
        )
        *sources, last = reversed(operands) if "-t" in command.texts else operands
        for target in map(os.path.realpath, self._paths(last)):
            mirrors = any(text.startswith("--del") for text in command.texts)
            if not spares and (mirrors or not os.path.isdir(target)):  # noqa: PTH112 (Path raises for a long name)
                yield target
            is_at_risk = command.program == "mv" and self._is_at_risk(target, later)
            copies_contents = "-T" in command.texts
            for source in (path for word in sources for path in self._paths(word)):
                if is_at_risk:
                    yield _real_parent(source)
                merges = source.endswith("/.") or copies_contents
                merges |= command.program == "rsync" and source.endswith("/")
                if not spares:
                    yield from _collisions(Path(source), Path(target, "" if merges else Path(source).name))

    def _is_at_risk(self, target: str, later: Sequence[SimpleCommand]) -> bool:
        """Whether what is moved here leaves the project, or the rest of the line could destroy it."""
        replaced = (
            path for each in self._script.redirects if each.replaces for path in self._paths(each.target)
        )
        return (
            not is_inside(target, self._policy.work_folders)
            or any(map(may_destroy, later))
            or any(is_inside(os.path.realpath(path), [target]) for path in replaced)
        )

    def _paths(self, word: Word) -> list[str]:
        """Like the expander, but it also knows the variables that the line itself sets."""
        if word.kind == "dynamic":
            word = read_word(_NEW_TEMPORARY.sub("/tmp/new", _HERE.sub(r"\1.", word.text)))
        used = {"".join(names) for names in _VARIABLE.findall(word.text)} if word.kind == "dynamic" else set()
        if len(used) != 1:
            return self._expander.paths(word)
        pieces = _VARIABLE.sub("\0", word.text.replace('"', "")).split("\0")
        words = [read_word(value.join(pieces)) for value in self._values(used.pop())]
        return [path for each in words for path in self._expander.paths(each)]

    def _values(self, variable: str) -> list[str]:
        values, starts = ["/tmp"] if variable == "TMPDIR" else [], (f"{variable}=", f"for {variable} in ")
        for statement in self._script.commands:
            if statement.source.startswith(starts) and (match := _SETTING.match(statement.source)):
                values += [_NEW_TEMPORARY.sub("/tmp/new", match[1])] if match[2] is None else match[2].split()
        if not values:
            raise UnknownFilesError
        return values


def _operands(command: SimpleCommand) -> list[Word]:
    end = command.texts.index("--") if "--" in command.texts else len(command.words)
    return [word for word in command.words[1:end] if not word.text.startswith("-")] + [
        *command.words[end + 1 :]
    ]


def _overwritten(command: SimpleCommand) -> list[Word]:
    """Returns the words that may name files which the command rewrites."""
    program, texts = command.program, command.texts
    in_place = program in ("sed", "perl") and any(
        re.match(r"-[nprEsz0l]*i|--in-place", text) for text in texts
    )
    if in_place or program == "truncate" or (program == "tee" and not {"-a", "--append"} & set(texts)):
        return _operands(command)
    if program == "dd":
        return [Word(text.removeprefix("of=")) for text in texts if text.startswith("of=")]
    if program == "tar" and len(texts) > 2 and re.fullmatch(r"-?(?=[a-z]*c)[a-zA-Z]*f", texts[1]):
        return [command.words[2]]
    if program in ("sort", "curl", "wget"):
        pairs = zip(texts, command.words[1:], strict=False)
        return [word for option, word in pairs if option in ("-o", "-O", "--output")]
    return []


def may_destroy(command: SimpleCommand) -> bool:
    program = command.program
    deletes = program in DELETERS or _is_git_clean(command) or (program == "find" and _find_destroys(command))
    return deletes or program in _COPIERS or bool(_overwritten(command))


def _is_git_clean(command: SimpleCommand) -> bool:
    return command.program == "git" and "clean" in command.texts[1:4]


def _find_destroys(command: SimpleCommand) -> bool:
    texts = command.texts
    started = [
        SimpleCommand("", command.words[at + 1 :]) for at, text in enumerate(texts) if text in _FIND_ACTIONS
    ]
    return "-delete" in texts or any(each.program in DELETERS or _overwritten(each) for each in started)


def _collisions(source: Path, target: Path) -> Iterator[str]:
    """Yields the files that copying `source` to `target` would overwrite."""
    if all(map(os.path.isdir, (source, target))) and not source.is_symlink():
        with suppress(OSError):
            for child in source.iterdir():
                yield from _collisions(child, target / child.name)
    elif os.path.lexists(target):
        yield os.path.realpath(target)


def _real_parent(path: str) -> str:
    """Resolves all links but a final one, which is what `rm` removes."""
    folder, name = os.path.split(path)
    return os.path.normpath(Path(os.path.realpath(folder), name))
