"""What an `@` in the prompt can complete to."""

import asyncio
import math
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.project.path_matching import Block, best_paths, index_paths
from swifty_tui.project.tree import open_tree

# A listing this quick is simply made for every key. A slower one is renewed in the background.
QUICK_SECONDS = 0.04
FRESH_SECONDS = 2
REST_FACTOR = 4  # how many times longer than a listing took it is left alone
SLICE_BYTES = 1 << 16


class FileIndex:
    """The project's paths, which are listed only when a completion is asked for."""

    def __init__(self, project: Path, environment: Mapping[str, str]) -> None:
        self.project = project
        self.environment = environment
        self._listing: bytes | None = None
        self._blocks: list[Block] = []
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
