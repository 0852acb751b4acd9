"""Glob and Grep."""

import asyncio
import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from swifty_tui.base.errors import ToolError
from swifty_tui.project import files
from swifty_tui.project.globs import compile_globs, expand_braces
from swifty_tui.project.tree import BINARY_SUFFIXES, Tree, open_tree, split_includes
from swifty_tui.tools.interface import Action, ToolContext, ToolOutput, Traits, field, tool_spec

MAX_FILES = 300
MAX_MATCHES = 300
MAX_GLOB_CHARS = 1_000
SHOWN_LINE_CHARS = 300
KEPT_LINE_BYTES = 16 << 20
PIECE_BYTES = 32 << 20
WITHOUT_PERL = "[This git lacks Perl-style expressions, so the pattern was read as POSIX extended.]"
NO_FILES = "No files match. Glob sees only names, and skips ignored folders unless path names one."
WITHOUT_PATH = "Call again without path to search the whole project."
NOT_PERMITTED = "reading them needs permission"
NOT_UTF8 = "they are UTF-16 (convert them with iconv in Bash)"
UTF8_LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"


def _pattern_and_place(arguments: Mapping[str, Any]) -> object:
    places = [
        str(place) for key in ("path", "include") if (place := arguments.get(key)) not in (None, "", ".")
    ]
    return f"{arguments.get('pattern')} in {' '.join(places)}" if places else arguments.get("pattern")


SEARCH_TRAITS = Traits("search", read_only=True, always_loaded=True, subject=_pattern_and_place, path="path")


class Glob:
    traits = SEARCH_TRAITS
    spec = tool_spec(
        "Glob",
        "List files by their names, such as src/**/*.{ts,tsx}. It does not look inside them.",
        {"pattern": field("string")},
        {"path": field("string", "Default .")},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        base, pattern = _split_pattern(_checked_glob(arguments["pattern"]))
        start = context.locate(arguments.get("path") or ".")
        path = files.locate(base, start, context.home)
        folder = files.real_path(path)
        return Action(self.spec.name, "read", str(path), lambda: _glob(folder, pattern, context))


def _checked_glob(pattern: str) -> str:
    if len(pattern) > MAX_GLOB_CHARS:
        raise ToolError(f"A glob can have at most {MAX_GLOB_CHARS:,} characters.")
    return pattern


def _split_pattern(pattern: str) -> tuple[str, str]:
    """Splits a pattern into its fixed folders, which the permissions must see, and the rest."""
    if "/" not in pattern:
        return ".", f"**/{pattern}"
    base, _, _ = re.split(r"[*?\[{\\]", pattern)[0].rpartition("/")
    if not base and not pattern.startswith("/"):
        return ".", pattern
    return base or "/", pattern[len(base) + 1 :] or "**"


async def _glob(folder: Path, pattern: str, context: ToolContext) -> ToolOutput:
    if not os.path.isdir(folder):  # noqa: PTH112 (Path's raises on a name that is too long)
        raise ToolError(f"{context.display_name(folder)} is not a folder. {WITHOUT_PATH}")
    matcher = compile_globs(expand_braces(pattern))
    async with open_tree(folder, context.project, context.environment) as tree:
        listing = await tree.files()
    return await asyncio.to_thread(_list_matches, matcher, listing, folder, context)


def _names(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[1:-1]


def _list_matches(matcher: re.Pattern[str], listing: bytes, folder: Path, context: ToolContext) -> ToolOutput:
    # A Python loop, unlike `filter`, lets go of the GIL between names.
    names = [name for name in _names(listing) if matcher.fullmatch(name)]
    readable = _readable_below(folder, context)
    verdicts = {path: readable(path) for path in (folder / name for name in names[:MAX_FILES])}
    rows = [context.display_name(path) for path, allowed in verdicts.items() if allowed]
    if len(names) > MAX_FILES:
        rows.append(f"[The first {MAX_FILES} of {len(names):,} files. Narrow the pattern or the path.]")
    rows += _skip_note([path for path, allowed in verdicts.items() if not allowed], NOT_PERMITTED, context)
    return ToolOutput("\n".join(rows) or NO_FILES)


def _readable_below(start: Path, context: ToolContext) -> Callable[[Path], bool]:
    """Returns the test for a search's files. Secrets and rules hold outside the project too."""
    return context.may_read if context.may_read(start) else context.may_read_outside


def _skip_note(paths: Iterable[Path], why: str, context: ToolContext) -> list[str]:
    names = sorted(context.display_name(path) for path in paths)
    listed = ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
    return [f"[Skipped, since {why}: {listed}]"] if names else []


class Grep:
    traits = SEARCH_TRAITS
    spec = tool_spec(
        "Grep",
        "Search inside all files for some text, such as a function or a message, to learn where it is. "
        "Gives path:line:text. Honours .gitignore.",
        {"pattern": field("string", "Perl-style regular expression")},
        {"path": field("string", "Default ."), "include": field("string", "Glob, default *")},
    )

    def __init__(self) -> None:
        # Naming a protected file only when it matches would let a series of searches spell out its content.
        self._skipped: set[Path] = set()

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        pattern, include = arguments["pattern"], _checked_glob(arguments.get("include") or "*")
        if "\0" in pattern + include or "\n" in pattern:
            raise ToolError("Grep matches within one line: a pattern cannot contain a line break or a NUL.")
        if ".." in include or include.startswith("/"):
            raise ToolError("include is a pattern below the folder. Give the folder as path.")
        path = context.locate(arguments.get("path") or ".")
        target = files.real_path(path)
        return Action(self.spec.name, "read", str(path), lambda: self._run(target, pattern, include, context))

    async def _run(self, target: Path, pattern: str, include: str, context: ToolContext) -> ToolOutput:
        name = context.display_name(target)
        with files.explained(f"search {name}"):
            if not target.exists():
                raise ToolError(f"{name} does not exist. {WITHOUT_PATH}")
            if not (is_folder := target.is_dir()):
                files.require_regular_file(target, name)
        readable = _readable_below(target, context) if is_folder else lambda _: True
        matches, utf16 = _Matches(readable, context), []
        with contextlib.suppress(_TooManyMatches), files.explained(f"search {name}"):
            folder = target if is_folder else target.parent
            async with open_tree(folder, context.project, context.environment) as tree:
                if is_folder:
                    scope = ["-I", "--exclude-standard", "--", *tree.pathspecs(include)]
                    await _git_grep(tree, pattern, scope, matches, tree.root)
                    utf16 = await asyncio.to_thread(_utf16_files, target, await tree.files(), include)
                elif _starts_as_utf16(target):
                    utf16 = [target]
                else:
                    await _grep_file(target, tree.environment, pattern, matches)
        self._skipped |= matches.skipped
        skipped = [path for path in self._skipped if path.is_relative_to(target) and not readable(path)]
        notes = _skip_note(skipped, NOT_PERMITTED, context) + _skip_note(
            filter(readable, utf16), NOT_UTF8, context
        )
        return ToolOutput("\n".join([*(matches.rows or ["No matches."]), *matches.notes, *notes]))


def _utf16_files(folder: Path, listing: bytes, include: str) -> list[Path]:
    """Finds the UTF-16 files of a search, which git passes over in silence as binary."""
    wanted, excluded = (compile_globs(patterns) for patterns in split_includes(include))
    texts = (name for name in _names(listing) if not name.endswith(BINARY_SUFFIXES))
    names = (name for name in texts if wanted.fullmatch(name) and not excluded.fullmatch(name))
    return [folder / name for name in names if _starts_as_utf16(f"{folder}/{name}")]


def _starts_as_utf16(path: Path | str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            return files.is_utf16(os.read(descriptor, 2))
        finally:
            os.close(descriptor)
    except OSError:  # a link, or a file that git could not search either
        return False


async def _grep_file(path: Path, environment: Mapping[str, str], pattern: str, matches: "_Matches") -> None:
    """Searches one file. Git holds a whole file in memory, so it is given a large one in pieces."""
    scope = ["--text", "--", f":(literal){path.name}"]
    if path.stat().st_size <= PIECE_BYTES:
        tree = Tree(path.parent, path.parent, environment)
        await _git_grep(tree, pattern, scope, matches, path.parent)
        return
    with path.open("rb") as file, tempfile.TemporaryDirectory(prefix="swifty-") as name:
        tree, lines_before = Tree(Path(name), Path(name), environment), 0
        while (lines := await asyncio.to_thread(_copy_piece, file, tree.root / path.name)) is not None:
            await _git_grep(tree, pattern, scope, matches, path.parent, lines_before)
            lines_before += lines


def _copy_piece(file: BinaryIO, copy: Path) -> int | None:
    """Copies the next piece of a file, and returns how many lines it has, or None at the end."""
    piece = file.read(PIECE_BYTES) + file.readline(PIECE_BYTES)
    copy.write_bytes(piece)
    return piece.count(b"\n") if piece else None


async def _git_grep(
    tree: Tree, pattern: str, scope: list[str], matches: "_Matches", root: Path, lines_before: int = 0
) -> None:
    on_output = partial(matches.add, root, lines_before)
    command = ["grep", "--no-index", "--no-color", "--no-full-name", "-z", "-n", "--column"]
    # Files with CRLF or a byte order mark must match as clean ones do.
    perl = re.sub(r"^(\(\?\w+\))?\^", lambda start: start[0] + "(?:\ufeff)?", pattern)
    perl = f"(*ANYCRLF){perl}" if "$" in pattern else perl
    locale = "C" if pattern.isascii() else UTF8_LOCALE
    try:
        await tree.git([*command, "-P", "-e", perl, *scope], on_output, LC_ALL=locale)
    except ToolError as error:
        if "USE_LIBPCRE" not in str(error):
            raise
        matches.notes = [WITHOUT_PERL]
        await tree.git([*command, "-E", "-e", pattern, *scope], on_output, LC_ALL=locale)


class _TooManyMatches(Exception):
    """Ends a search that has found more than will be shown."""


class _Matches:
    """Turns git's stream of `path NUL line NUL column NUL text` into rows."""

    def __init__(self, readable: Callable[[Path], bool], context: ToolContext) -> None:
        self._readable, self._context = readable, context
        self._pending = bytearray()
        self._names: dict[bytes, str | None] = {}
        self.rows: list[str] = []
        self.notes: list[str] = []
        self.skipped: set[Path] = set()

    def add(self, root: Path, lines_before: int, chunk: bytes) -> None:
        *finished, rest = chunk.split(b"\n")
        for piece in finished:
            self._pending += piece
            if self._pending.count(0) < 3:
                self._pending += b"\n"  # part of a file's name
            else:
                name, line, column, text = bytes(self._pending).split(b"\0", 3)
                self._add_match(root, name, lines_before + int(line), int(column), text)
                self._pending.clear()
        if len(self._pending) < KEPT_LINE_BYTES:
            self._pending += rest

    def _add_match(self, root: Path, name: bytes, line: int, column: int, text: bytes) -> None:
        if name not in self._names:
            path = root / os.fsdecode(name)
            self._names[name] = self._context.display_name(path)
            if not self._readable(path):
                self._names[name] = None
                self.skipped.add(path)
        if shown := self._names[name]:
            if len(self.rows) == MAX_MATCHES:
                self.rows.append(f"[Stopped at {MAX_MATCHES} matches. Narrow the pattern, path or include.]")
                raise _TooManyMatches
            self.rows.append(f"{shown}:{line}:{self._excerpt(text, column)}")

    def _excerpt(self, line: bytes, column: int) -> str:
        """Cuts a long line around its match. Keys are masked first, since half a key is not recognised."""
        mask = self._context.mask
        text = mask(files.as_text(line)).removeprefix("\ufeff").removesuffix("\r")
        if len(text) <= SHOWN_LINE_CHARS:
            return text
        start = max(0, len(mask(files.as_text(line[:column]))) - SHOWN_LINE_CHARS // 3)
        end = start + SHOWN_LINE_CHARS
        return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
