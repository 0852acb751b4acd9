"""A conversation's saved outputs: whatever is too large for the context, or has left it."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from swifty_tui.base.paths import Home, make_private_folder, write_private
from swifty_tui.conversation.item import Item


def safe_name(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id[:40])


def as_transcript(items: Iterable[Item]) -> str:
    return "".join(f"## {item.speaker} ({item.id})\n{item.original}\n\n" for item in items)


class Outputs:
    def __init__(self, folder: Path, home: Home) -> None:
        self.folder = folder
        self.home = home

    def new_file(self, call_id: str, suffix: str) -> Path:
        make_private_folder(self.folder)
        descriptor, path = tempfile.mkstemp(dir=self.folder, prefix=f"{safe_name(call_id)}.", suffix=suffix)
        os.close(descriptor)
        return Path(path)

    def save(self, call_id: str, text: str) -> Path:
        path = self.new_file(call_id, ".txt")
        path.write_bytes(text.encode())
        return path

    def original_path(self, item: Item) -> Path:
        """Where the whole of an item is, once it has left the context."""
        # A short name, since its marker is paid for in every request.
        return Path(item.spill.path) if item.spill else self.folder / str(item.id)

    def shown_path(self, item: Item) -> str:
        """The original's path as a marker gives it."""
        return self.home.shorten(self.original_path(item))

    def keep_original(self, item: Item) -> None:
        if not item.spill:
            write_private(self.original_path(item), item.original.encode())

    def fold_path(self, first_id: int, last_id: int) -> Path:
        return self.folder / f"{first_id}-{last_id}"

    def transcript_path(self, summary_id: int) -> Path:
        return self.folder / f"transcript.{summary_id}.md"

    def keep_transcript(self, path: Path, items: Iterable[Item]) -> None:
        write_private(path, as_transcript(items).encode())
