"""Works out which files the words of a command line stand for."""

import glob
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.execution.shell_syntax import Word

MAX_PATHS = 5_000
MAX_FOLDERS = 16
MAX_PATH_CHARS = 4_096  # the system opens nothing by a longer name


class UnknownFilesError(Exception):
    """The files cannot be told in advance, or are too many to check."""


class PathExpander:
    """Turns words into paths. Since a `cd` may fail, it looks in every folder that the line visits."""

    def __init__(self, project: Path, home: Home) -> None:
        self._home = home
        self.folders = [str(project)]
        self._folder_unknown = False

    def enter(self, operands: list[Word], *, for_good: bool) -> None:
        """Notes a `cd`. With `for_good`, its target replaces the earlier folders if it can be entered."""
        targets = [word for word in operands if not word.text.startswith("-")]
        if len(targets) != 1 or targets[0].kind != "plain" or len(self.folders) > MAX_FOLDERS:
            self._folder_unknown = True
        else:
            # bash takes `link/..` to be where the link is; the system, where it leads.
            paths = [self._joined(folder, targets[0].text) for folder in self.folders]
            forms = [form(path) for path in paths for form in (os.path.normpath, os.path.realpath)]
            arrives = for_good and all(os.access(f"{form}/.", os.X_OK) for form in forms)
            self.folders = list(dict.fromkeys(forms if arrives else [*self.folders, *forms]))

    def inside(self, folders: list[str]) -> "PathExpander":
        """Returns an expander for a command that is known to run in one of these folders."""
        expander = PathExpander(Path(), self._home)
        expander.folders = list(map(os.path.realpath, folders))
        return expander

    def existing_folders(self) -> list[str]:
        return list(filter(os.path.isdir, self.folders))

    def known_folders(self) -> list[str]:
        """Like `existing_folders`, but raises if the line also goes somewhere that cannot be told."""
        if self._folder_unknown:
            raise UnknownFilesError
        return self.existing_folders()

    def paths(self, word: Word) -> list[str]:
        if word.kind == "dynamic" or (self._folder_unknown and not word.text.startswith(("/", "~"))):
            raise UnknownFilesError
        written = [self._joined(folder, word.text) for folder in self.folders]
        if word.kind == "plain":
            return written if len(word.text) <= MAX_PATH_CHARS else []
        # Python reads these classes differently, and bash before 5.2 lets `.*` match `..`.
        if "[:" in word.pattern or "[^" in word.pattern or "/.*/" in f"/{word.pattern}":
            raise UnknownFilesError
        patterns = (self._joined(glob.escape(folder), word.pattern) for folder in self.folders)
        return bounded(itertools.chain.from_iterable(map(glob.iglob, patterns)), MAX_PATHS) or written

    def _joined(self, folder: str, name: str) -> str:
        name = self._home.expand(name.replace("\0", ""))
        return os.path.join(folder, name)  # noqa: PTH118 (Path would drop `./`)


def bounded(paths: Iterator[str], most: int) -> list[str]:
    found = list(itertools.islice(paths, most + 1))
    if len(found) > most:
        raise UnknownFilesError
    return found
