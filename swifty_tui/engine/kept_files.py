"""Tells the user when a command has changed files that no diff shows, such as ignored ones."""

from pathlib import Path

from swifty_tui.engine.file_diffs import FileDiffs
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.project.checkpoints.keeper import top_folder

MAX_NAMED = 5


class KeptFileNotices:
    """Changes in a folder are news only once, or every build would be."""

    def __init__(self, project: Path, diffs: FileDiffs, front_end: FrontEnd) -> None:
        self._project, self._diffs, self._front_end = project, diffs, front_end
        self._told: set[Path] = set()
        self._warned: set[Path] = set()

    def give(self, kept: list[Path], missed: list[Path]) -> None:
        if new := [path for path in kept if self._group(path) not in self._told]:
            self._told.update(map(self._group, new))
            self._front_end.tell(
                f"A command changed or deleted {self._names(new)}, which /diff leaves out. "
                "/rewind can undo that too."
            )
        if new := [path for path in dict.fromkeys(missed) if path not in self._warned]:
            self._warned.update(new[:MAX_NAMED])
            self._front_end.warn(
                f"A command wrote to or deleted {self._names(new)}, of which no copy could be kept."
            )

    def _group(self, path: Path) -> Path:
        return path if (top := top_folder(path, self._project)) == self._project else top

    def _names(self, paths: list[Path]) -> str:
        return self._diffs.names(sorted(paths, key=lambda path: (len(path.parts), path)), MAX_NAMED)
