"""Finds what must be hidden or kept read-only below a folder, quickly enough to run before each command."""

import math
import os
import time
from collections.abc import Callable

from swifty_tui.base.errors import ToolError
from swifty_tui.base.record import Record
from swifty_tui.execution.sandbox.policy import Access

MAX_ENTRIES = 1_000_000
# A change within one tick of the file system's clock leaves a folder's time as it was.
FINE_TICK_NS, COARSE_TICK_NS = 50_000_000, 2_000_000_000


class _Listing(Record):
    changed_ns: int
    size: int
    restricted: dict[str, Access]  # the entries that allow less than the folder itself
    folders: list[tuple[str, Access]]


class SensitivePathScanner:
    """Remembers each folder's listing, and reads it again only once the folder has changed."""

    def __init__(self, access: Callable[[str], Access]) -> None:
        self._access = access
        self._listings: dict[str, _Listing] = {}

    def restricted(self, root: str, access: Access, depth: float = math.inf) -> dict[str, Access]:
        """Returns the paths below `root` that allow less than `access`. Raises `ToolError` past the limit."""
        found: dict[str, Access] = {}
        level, entries = [(root, access)], 0
        while level and depth > 0:
            below = []
            for folder, inherited in level:
                if listing := self._listing(folder, inherited):
                    found |= listing.restricted
                    below += listing.folders
                    entries += listing.size
                if entries > MAX_ENTRIES:
                    raise ToolError(f"{root} has over {MAX_ENTRIES:,} files, too many to look for secrets in")
            level, depth = below, depth - 1
        return found

    def _listing(self, folder: str, inherited: Access) -> _Listing | None:
        try:
            changed_ns, now = os.lstat(folder).st_ctime_ns, time.time_ns()
            if (known := self._listings.get(folder)) and known.changed_ns == changed_ns:
                return known
            with os.scandir(folder) as opened:
                entries = list(opened)
        except PermissionError:  # the command could make it readable, so it stays closed
            return _Listing(0, 0, {folder: "none"}, [])
        except OSError:
            return None
        listing = _Listing(changed_ns, len(entries), {}, [])
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            is_special = not (is_folder or entry.is_file(follow_symlinks=False) or entry.is_symlink())
            # A socket or a pipe leads to a program outside.
            access = "none" if is_special else self._access(entry.path + "/" * is_folder)
            if access not in (inherited, "write"):
                listing.restricted[entry.path] = access
            if is_folder and access != "none" and entry.name != ".git":
                listing.folders.append((entry.path, inherited if access == "write" else access))
        if now - changed_ns > (FINE_TICK_NS if changed_ns % 1_000_000_000 else COARSE_TICK_NS):
            self._listings[folder] = listing
        return listing
