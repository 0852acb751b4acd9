"""Finds what a command line would delete or overwrite that no checkpoint could bring back."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from swifty_tui.execution.sandbox.policy import is_inside
from swifty_tui.execution.shell_syntax import Command, Script, Word, read_word
from swifty_tui.permissions.expansion import PathExpander, UnknownFilesError
from swifty_tui.permissions.policy import Policy
from swifty_tui.permissions.printed_files import git_may_run_programs, output_of
from swifty_tui.permissions.read_only import as_read_only

DELETERS = frozenset({"rm", "unlink", "shred", "rimraf"})
_COPIERS = frozenset({"cp", "mv", "install", "ln", "rsync"})
# What tools make again by themselves, with no network.
_CACHE = re.compile(
    r"""(?x) (?:^|/) (?: __pycache__ | \.(?:pytest|mypy|ruff)_cache | htmlcov | [^/]*\.egg-info | \.nyc_output
        | node_modules/\.(?:cache|vite) | \.turbo | \.parcel-cache | \.next ) (?:/|$)
    | (?: \.py[co] | \.o | \.class | \.tsbuildinfo | /\.coverage | /\.eslintcache | /\.DS_Store ) $"""
)
_LOG_ENDINGS = (".log", ".out", ".tmp")
_FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")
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

    def by_command(self, command: Command) -> str | None:
        """Returns a path that the command would destroy for good, if any."""
        try:
            doomed = [*self._deleted(command)]
        except UnknownFilesError:
            doomed = list(map(str, self._policy.work_folders))
        for word in _overwritten(command):
            # Only a deletion is feared blindly, or every `xargs sed -i` would be a question.
            with suppress(UnknownFilesError):
                doomed += filter(os.path.isfile, map(os.path.realpath, self._paths(word)))
        if command.program in _COPIERS:
            with suppress(UnknownFilesError):
                doomed += self._replaced(command)
        inside = (path for path in doomed if is_inside(path, self._policy.work_folders))
        return next(filter(None, map(self._first_uncovered, inside)), None)

    def _first_uncovered(self, path: str) -> str | None:
        policy, file = self._policy, Path(path)
        if not os.path.lexists(path) or path in policy.own_logs or is_inside(path, policy.scratch_folders):
            return None
        if _CACHE.search("/" + policy.relative(path)) or policy.covers(file):
            return None
        if file.is_symlink() or not file.is_dir():
            return path
        # The tag marks a folder as a cache, as cargo's target. uv also puts it in a virtual environment.
        if file.name == ".git" or ((file / "CACHEDIR.TAG").exists() and not (file / "pyvenv.cfg").exists()):
            return None
        try:
            return next(filter(None, (self._first_uncovered(str(each)) for each in file.iterdir())), None)
        except (OSError, RecursionError):
            return path

    def _deleted(self, command: Command) -> Iterator[str]:
        if command.program in DELETERS:
            for word in _operands(command):
                yield from self._piped_in() if word.text == "..." else map(_real_parent, self._paths(word))
        elif command.program == "find" and _find_destroys(command):
            yield from self._found(command)
        elif command.program == "git" and "clean" in command.texts[1:4]:
            yield from self._cleaned(command)

    def _piped_in(self) -> list[str]:
        """Returns what `xargs` is given, which can be told only if a `find` supplies it."""
        finds = [command for command in self._script.commands if command.program == "find"]
        if not finds:
            raise UnknownFilesError
        return [path for command in finds for path in self._found(command)]

    def _found(self, command: Command) -> Iterator[str]:
        """Runs a `find` with its actions replaced by printing."""
        kept, words = [], iter(command.words)
        for word in words:
            if word.text in _FIND_ACTIONS:
                next((later for later in words if later.text in (";", "+")), None)
            is_action = word.text in (*_FIND_ACTIONS, "-delete", "-print0")
            kept += [Word("-print")] if is_action else [] if word.text == "-depth" else [word]
        if any(word.kind != "plain" for word in kept) or not as_read_only(Command("", tuple(kept))):
            raise UnknownFilesError
        for folder in self._expander.known_folders():
            names = output_of([word.text for word in kept], folder).splitlines()
            yield from (_real_parent(str(Path(folder, name))) for name in names)

    def _cleaned(self, command: Command) -> Iterator[str]:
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

    def _replaced(self, command: Command) -> Iterator[str]:
        """Yields what a copy, a move or a link would take the place of."""
        operands = _operands(command)
        if len(operands) < 2 or any(
            re.fullmatch(r"-[a-z]*[ni][a-z]*|--no-clobber", text)
            for text in command.texts[:2]
            if command.program in ("cp", "mv")
        ):
            return
        *sources, last = reversed(operands) if "-t" in command.texts else operands
        for target in map(os.path.realpath, self._paths(last)):
            mirrors = any(text.startswith("--del") for text in command.texts)
            if mirrors or not os.path.isdir(target):  # noqa: PTH112 (Path raises for a long name)
                yield target
            for source in (path for word in sources for path in self._paths(word)):
                if command.program == "mv" and not is_inside(target, self._policy.work_folders):
                    yield _real_parent(source)
                merges = source.endswith("/.") or "-T" in command.texts
                merges |= command.program == "rsync" and source.endswith("/")
                yield from _collisions(Path(source), Path(target, "" if merges else Path(source).name))

    def _paths(self, word: Word) -> list[str]:
        """Like the expander, but it also knows the variables that the line itself sets."""
        used = {"".join(names) for names in _VARIABLE.findall(word.text)} if word.kind == "dynamic" else set()
        if len(used) != 1:
            return self._expander.paths(word)
        pieces = _VARIABLE.sub("\0", word.text.replace('"', "")).split("\0")
        words = [read_word(value.join(pieces)) for value in self._values(used.pop())]
        return [path for each in words for path in self._expander.paths(each)]

    def _values(self, variable: str) -> list[str]:
        values = ["/tmp"] if variable == "TMPDIR" else []
        for statement in self._script.commands:
            if re.fullmatch(rf"""{variable}="?\$\(mktemp(?: -d)?\)"?""", statement.source):
                values.append("/tmp/new")
            elif match := re.match(rf"{variable}=(.*)|for {variable} in ([^;\n]*)", statement.source):
                values += [match[1]] if match[2] is None else match[2].split()
        if not values:
            raise UnknownFilesError
        return values


def _operands(command: Command) -> list[Word]:
    end = command.texts.index("--") if "--" in command.texts else len(command.words)
    return [word for word in command.words[1:end] if not word.text.startswith("-")] + [
        *command.words[end + 1 :]
    ]


def _overwritten(command: Command) -> list[Word]:
    """Returns the words that may name files which the command rewrites."""
    program, texts = command.program, command.texts
    in_place = program in ("sed", "perl") and any(
        re.match(r"-[nprEsz0l]*i|--in-place", text) for text in texts
    )
    if in_place or program == "truncate" or (program == "tee" and not {"-a", "--append"} & set(texts)):
        return _operands(command)
    if program == "dd":
        return [Word(text.removeprefix("of=")) for text in texts if text.startswith("of=")]
    if program in ("sort", "curl", "wget"):
        pairs = zip(texts, command.words[1:], strict=False)
        return [word for option, word in pairs if option in ("-o", "-O", "--output")]
    return []


def _find_destroys(command: Command) -> bool:
    texts = command.texts
    started = [Command("", command.words[at + 1 :]) for at, text in enumerate(texts) if text in _FIND_ACTIONS]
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
