"""`swifty-tui prune`: the only thing that ever deletes saved outputs."""

import argparse
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.base.text import format_bytes
from swifty_tui.conversation.archive import ids_used_since

DAY = 86_400


def main(argv: list[str], home: Home, environment: Mapping[str, str]) -> int:
    parser = argparse.ArgumentParser(
        prog="swifty-tui prune",
        description="Delete the saved outputs and rewind copies of idle conversations. Their logs stay.",
    )
    parser.add_argument("--older-than", type=float, default=30, metavar="DAYS", help="default: 30")
    parser.add_argument("--yes", action="store_true", help="delete them; without this they are only listed")
    options = parser.parse_args(argv)

    total, cutoff = 0, time.time() - options.older_than * DAY
    in_use = ids_used_since(cutoff, home)
    for folder in sorted(home.outputs.glob("*/")):
        if folder.stat().st_mtime < cutoff and folder.name not in in_use:
            total += (size := _size(folder))
            print(f"{format_bytes(size):>7}  {home.shorten(folder)}")
            if options.yes:
                shutil.rmtree(folder)
    print(
        f"Deleted {format_bytes(total)}."
        if options.yes
        else f"{format_bytes(total)} in all. Add --yes to delete."
    )
    return 0


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())
