"""Finds and reads the Markdown files below one of the places."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from swifty_tui.base.paths import Home
from swifty_tui.config.places import Finder, FoundFile
from swifty_tui.config.schema import ConfigError

T = TypeVar("T")

MAX_FOLDER_DEPTH = 4
# A project's link may lead to prose, but not to something like the .env file beside it.
PROSE_ENDINGS = (".md", ".mdc", ".markdown", ".txt", "rules")


def markdown_below(
    folder: FoundFile, finder: Finder, only: str = "", above: tuple[str, ...] = ()
) -> Iterator[FoundFile]:
    """Yields the Markdown files in a folder and its subfolders.

    With `only`, it yields the files of that name in any letter case, and looks no deeper beside one.
    """
    real = os.path.realpath(folder.path)
    if real in above or not finder.may_enter(folder):
        return
    entries = [replace(folder, path=path) for path in finder.entries(folder.path) if path.name[0] != "."]
    wanted = [each for each in entries if each.path.name.lower() == only]
    yield from wanted
    for found in () if wanted and above else (each for each in entries if each not in wanted):
        if not os.path.isdir(found.path):  # noqa: PTH112 (Path's raises if the folder may not be entered)
            if not only and found.path.suffix.lower() == ".md":
                yield found
            elif found.path.name.lower() != "readme.md" and not (only and above):
                finder.note(
                    found, f"only files named {only.upper().replace('.MD', '.md') or '*.md'} are read"
                )
        elif len(above) < MAX_FOLDER_DEPTH:
            files = list(markdown_below(found, finder, only, (*above, real)))
            if only and not files and not above:
                finder.note(found, "it has no SKILL.md")
            yield from files
        else:
            finder.note(found, f"it is more than {MAX_FOLDER_DEPTH} folders deep")


def read_prose(found: FoundFile, finder: Finder, read: Callable[[Path, Home], T]) -> T | None:
    """Reads a file as `Finder.read` does, unless it is a project's link to something other than prose."""

    def checked(path: Path) -> T:
        if found.checkout and not os.path.realpath(path).lower().endswith(PROSE_ENDINGS):
            raise ConfigError(
                f"{finder.home.shorten(path)}: links to a file that is not Markdown, and was not read"
            )
        return read(path, finder.home)

    return finder.read(found, checked)
