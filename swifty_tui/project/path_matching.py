"""Fuzzy search in many paths.

The paths are kept as blocks of text, so that the scanning runs in C, and no one step of it holds the GIL
for longer than a block takes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from swifty_tui.base.record import Record

BLOCK_PATHS = 1_000
MAX_QUERY_CHARS = 500


class Block(Record):
    """Some paths, and the same as searchable texts with a newline before and after every entry."""

    paths: Sequence[str]
    names_text: str
    paths_text: str


def index_paths(paths: Iterable[str]) -> list[Block]:
    """Sorts paths into blocks, shallow and short ones first, so that a search can stop early."""
    by_size: dict[tuple[int, int], list[str]] = defaultdict(list)
    for path in paths:
        by_size[path.count("/", 0, -1), len(path)].append(path)
    ordered = (path for size in sorted(by_size) for path in by_size[size])
    blocks = []
    while part := list(islice(ordered, BLOCK_PATHS)):
        names = [path[path.rfind("/", 0, -1) + 1 :] for path in part]
        blocks.append(Block(part, _as_text(names), _as_text(part)))
    return blocks


def best_paths(blocks: Sequence[Block], query: str, limit: int) -> tuple[str, ...]:
    """Returns the best matches: whole names, then prefixes, then substrings, then scattered letters."""
    query = query.casefold().removeprefix("./")
    found: dict[str, None] = {}
    if len(query) <= MAX_QUERY_CHARS and "\n" not in query:
        for path in _matches(blocks, query):
            if len(found) == limit:
                break
            found[path] = None
    return tuple(found)


def _matches(blocks: Sequence[Block], query: str) -> Iterator[str]:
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


def _search(blocks: Sequence[Block], pattern: re.Pattern[str], by_name: bool) -> Iterator[str]:
    for block in blocks:
        text = block.names_text if by_name else block.paths_text
        for match in pattern.finditer(text):
            yield block.paths[text.count("\n", 0, match.end()) - 1]


def _as_text(entries: Sequence[str]) -> str:
    return "\n".join(["", *entries, ""]).casefold()
