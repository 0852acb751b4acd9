"""What an `@` in the prompt can complete to: a fuzzy search in the project's paths.

The paths are kept as blocks of text, so that the scanning runs in C and holds the GIL only for one block.
"""

import asyncio
import math
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.record import Record
from swifty_tui.project.tree import open_tree

# A listing this quick is simply made for every key. A slower one is renewed in the background.
QUICK_SECONDS = 0.04
FRESH_SECONDS = 2
REST_FACTOR = 4  # how many times longer than a listing took it is left alone
SLICE_BYTES = 1 << 16
BLOCK_PATHS = 1_000
MAX_QUERY_CHARS = 500


class PathBlock(Record):
    """Some paths, and the same as searchable texts with a newline before and after every entry."""

    paths: Sequence[str]
    names_text: str
    paths_text: str


class FileIndex:
    """The project's paths, which are listed only when a completion is asked for."""

    def __init__(self, project: Path, environment: Mapping[str, str]) -> None:
        self.project = project
        self.environment = environment
        self._listing: bytes | None = None
        self._blocks: list[PathBlock] = []
        self._listed_at = -math.inf
        self._listing_seconds = 0.0
        self._renewal: asyncio.Task[None] | None = None

    async def complete(self, query: str, extra: Sequence[str] = (), limit: int = 20) -> tuple[str, ...]:
        """Returns matching paths relative to the project, best first. A folder gets a trailing slash."""
        quick = self._listing_seconds < QUICK_SECONDS
        stale = time.monotonic() - self._listed_at > max(FRESH_SECONDS, REST_FACTOR * self._listing_seconds)
        if self._renewal is None and (quick or stale):
            self._renewal = asyncio.create_task(self._renew())
        if self._renewal and quick:
            await asyncio.shield(self._renewal)
        return await asyncio.to_thread(self._search, query, extra, limit)

    def _search(self, query: str, extra: Sequence[str], limit: int) -> tuple[str, ...]:
        # Files come first while nothing is typed, and the extras after that, so that neither is crowded out.
        extras = index_paths(filter(str.isprintable, extra))
        return best_paths(extras + self._blocks if query else self._blocks + extras, query, limit)

    async def _renew(self) -> None:
        started = time.monotonic()
        try:
            async with open_tree(self.project, self.project, self.environment) as tree:
                listing = await tree.files()
            if listing != self._listing:
                self._blocks = await asyncio.to_thread(index_paths, _files_and_folders(listing))
                self._listing = listing
        except ToolError:
            pass  # completion is a convenience: the last list serves, and a path can be typed in full
        finally:
            self._listed_at = time.monotonic()
            self._listing_seconds = self._listed_at - started
            self._renewal = None


def _files_and_folders(listing: bytes) -> Iterator[str]:
    folders = {""}
    for path in _paths(listing):
        yield path
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
            yield path + "/"


def _paths(listing: bytes) -> Iterator[str]:
    """Yields the paths that can be typed in a prompt. It works in slices, so as not to hold the GIL."""
    start = 0
    while start < len(listing):
        end = listing.find(b"\0", start + SLICE_BYTES) + 1 or len(listing)
        yield from (
            path for path in os.fsdecode(listing[start:end]).split("\0") if path and path.isprintable()
        )
        start = end


def index_paths(paths: Iterable[str]) -> list[PathBlock]:
    """Sorts paths into blocks, shallow and short ones first, so that a search can stop early."""
    by_size: dict[tuple[int, int], list[str]] = defaultdict(list)
    for path in paths:
        by_size[path.count("/", 0, -1), len(path)].append(path)
    ordered = (path for size in sorted(by_size) for path in by_size[size])
    blocks = []
    while part := list(islice(ordered, BLOCK_PATHS)):
        names = [path[path.rfind("/", 0, -1) + 1 :] for path in part]
        blocks.append(PathBlock(part, _searchable(names), _searchable(part)))
    return blocks


def best_paths(blocks: Sequence[PathBlock], query: str, limit: int) -> tuple[str, ...]:
    """Returns the best matches: whole names, then prefixes, then substrings, then scattered letters."""
    query = query.casefold().removeprefix("./")
    found: dict[str, None] = {}
    if len(query) <= MAX_QUERY_CHARS and "\n" not in query:
        for path in _matches(blocks, query):
            if len(found) == limit:
                break
            found[path] = None
    return tuple(found)


def _matches(blocks: Sequence[PathBlock], query: str) -> Iterator[str]:
    literal = re.escape(query)
    # Possessive, so that a line is read only once.
    steps = "".join(f"[^\n{char}]*+{char}" for char in map(re.escape, query))
    holders = [block for block in blocks if query in block.paths_text]
    searches = [
        (holders, False, f"\n{literal}(?=\n)"),
        (holders, True, f"\n{literal}(?=[./\n])"),
        (holders, True, f"\n{literal}"),
        (holders, False, f"\n{literal}"),
        (holders, True, literal),
        (holders, False, literal),
        (blocks, True, f"\n{steps}"),
        (blocks, False, f"\n{steps}"),
    ]
    for within, by_name, pattern in searches if query else [(blocks, False, "\n(?=.)")]:
        if not (by_name and "/" in query[:-1]):
            yield from _search(within, re.compile(pattern), by_name)


def _search(blocks: Sequence[PathBlock], pattern: re.Pattern[str], by_name: bool) -> Iterator[str]:
    for block in blocks:
        text = block.names_text if by_name else block.paths_text
        for match in pattern.finditer(text):
            yield block.paths[text.count("\n", 0, match.end()) - 1]


def _searchable(entries: Sequence[str]) -> str:
    return "\n".join(["", *entries, ""]).casefold()
