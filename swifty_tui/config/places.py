"""Where Swifty's and other agents' files are, and the one reader that finds them and reports on each."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from swifty_tui.base.paths import Home, main_checkout, repository_root
from swifty_tui.base.record import Record
from swifty_tui.base.text import valid_unicode
from swifty_tui.config.schema import ConfigError
from swifty_tui.protocol.values import Source

T = TypeVar("T")
Kind = Literal["settings", "instructions", "command", "skill", "agent"]
Dialect = Literal[
    "own",  # as Swifty's manual describes it
    "servers",  # JSON with MCP servers
    "claude settings",
    "fallback",  # instructions that count only where the folder has no AGENTS.md
    "claude rules",  # a folder of instructions, which may each name the paths that they are for
    "unused",  # only listed, so that it is not ignored in silence
]


class Place(Record):
    kind: Kind
    dialect: Dialect
    in_project: str = ""  # paths separated by spaces; `.*` stands for any hidden folder
    at_home: str = ""


# Of two settings the later wins. Of two commands, skills or agents with one name, the earlier does.
PLACES = (
    Place("settings", "unused", ".codex/config.toml .gemini/settings.json", ".claude.json .cursor/mcp.json"),
    Place("settings", "unused", "opencode.json", ".codex/config.toml"),
    Place("settings", "claude settings", ".claude/settings.json", ".claude/settings.json"),
    Place("settings", "claude settings", ".claude/settings.local.json", ".claude/settings.local.json"),
    Place("settings", "servers", ".cursor/mcp.json .vscode/mcp.json .mcp.json"),
    Place("settings", "own", ".swifty.yaml", ".swifty/config.yaml"),
    Place("instructions", "own", "AGENTS.md SWIFTY.md", ".swifty/AGENTS.md .swifty/SWIFTY.md"),
    Place("instructions", "fallback", "CLAUDE.md .claude/CLAUDE.md"),
    Place("instructions", "own", "CLAUDE.local.md AGENTS.override.md", ".claude/CLAUDE.md .codex/AGENTS.md"),
    Place("instructions", "claude rules", ".claude/rules", ".claude/rules"),
    Place("instructions", "unused", "GEMINI.md .cursorrules .cursor/rules .github/copilot-instructions.md"),
    Place("command", "own", ".swifty/commands .claude/commands", ".swifty/commands .claude/commands"),
    Place("command", "own", ".cursor/commands .opencode/commands .opencode/command", ".codex/prompts"),
    Place("command", "unused", ".gemini/commands .github/prompts"),
    Place("skill", "own", ".swifty/skills .agents/skills", ".swifty/skills .agents/skills"),
    Place("skill", "own", ".claude/skills .*/skills .opencode/skill", ".claude/skills .codex/skills"),
    Place("skill", "own", "", ".cursor/skills .gemini/skills .copilot/skills .config/opencode/skills"),
    Place("skill", "unused", "skills"),
    Place("agent", "own", ".swifty/agents .claude/agents", ".swifty/agents .claude/agents"),
    Place("agent", "unused", ".github/agents .opencode/agents"),
)


class FoundFile(Record):
    """A file or a folder at one of the places."""

    path: Path
    place: Place
    folder: Path  # the folder of the project that it is for; for the user's own, the project
    base: Path  # the folder that it was found under: the same, or its twin in the main checkout, or home
    checkout: Path | None  # what its links must stay within; None for the user's own
    replaced: bool = False  # it is the main checkout's, and the worktree has its own


def links_outside(path: Path, folder: Path) -> bool:
    """Tells whether links take this path out of the folder."""
    return not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


class Finder:
    """Finds the files that apply in a project, and keeps what `/status` and the warnings say of them."""

    def __init__(self, project: Path, home: Home) -> None:
        self.project = project
        self.home = home
        self.root = repository_root(project) or project
        self.main = main_checkout(project)  # not the root if that is a linked worktree
        self.problems: dict[str, None] = {}  # dictionaries, to keep each text once and in order
        self._unused: dict[tuple[str, Path], dict[str, None]] = {}
        self._listings: dict[Path, list[Path]] = {}
        self._by_name: dict[Path, dict[str, list[Path]]] = {}

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(
            Source(kind, self.shown(path), valid_unicode("; ".join(unused)))
            for (kind, path), unused in self._unused.items()
        )

    def shown(self, path: Path) -> str:
        inside = path.is_relative_to(self.root) and self.root != self.home.folder
        return valid_unicode(os.path.relpath(path, self.project) if inside else self.home.shorten(path))

    def down_to(self, folder: Path) -> list[Path]:
        """Returns the folders from the repository's root down to this one."""
        return [each for each in (*reversed(folder.parents), folder) if each.is_relative_to(self.root)]

    def in_main_checkout(self, folder: Path) -> Path:
        return self.main / folder.relative_to(self.root)

    def at_home(self, *kinds: Kind) -> Iterator[FoundFile]:
        for place in (place for place in PLACES if place.kind in kinds):
            for path in self._existing(self.home.folder, place.at_home, place):
                yield FoundFile(path, place, self.project, self.home.folder, None)

    def in_folder(self, folder: Path, *kinds: Kind) -> Iterator[FoundFile]:
        """Yields what a folder of the project has. A worktree also gets the main checkout's files."""
        twin = self.in_main_checkout(folder)
        users = [each.path for each in self.at_home(*kinds)] if folder == self.home.folder else []
        for place in (place for place in PLACES if place.kind in kinds):
            own = self._existing(folder, place.in_project, place)
            for path in self._existing(twin, place.in_project, place) if twin != folder else ():
                replaced = folder / path.relative_to(twin) in own
                yield FoundFile(path, place, folder, twin, self.main, replaced)
            for path in own:
                if path not in users:
                    yield FoundFile(path, place, folder, folder, self.root)

    def entries(self, folder: Path) -> list[Path]:
        """Lists a folder. One that is missing or cannot be listed counts as empty."""
        if folder not in self._listings:
            self._listings[folder] = []
            with suppress(OSError, ValueError):
                self._listings[folder] = sorted(folder.iterdir())
        return self._listings[folder]

    def named(self, path: Path) -> list[Path]:
        """Returns the files that have this path, with their name in any letter case."""
        if (by_name := self._by_name.get(path.parent)) is None:
            by_name = self._by_name[path.parent] = {}
            for each in self.entries(path.parent):
                by_name.setdefault(each.name.lower(), []).append(each)
        return by_name.get(path.name.lower(), [])

    def may_enter(self, found: FoundFile) -> bool:
        """Tells whether a file or a folder may be read, and warns if not."""
        if found.checkout and links_outside(found.path, found.checkout):
            problem = "is a link out of the project, and was not read"
        elif os.path.exists(found.path) and not os.access(found.path, os.R_OK):  # noqa: PTH110
            problem = "cannot be read: Permission denied"
        else:
            return True
        self.warn(found, f"{self.home.shorten(found.path)}: {problem}")
        return False

    def read(self, found: FoundFile, read: Callable[[Path], T]) -> T | None:
        """Reads a file and lists it as a source. A broken one gives a problem and None."""
        self.note(found)
        try:
            return read(found.path) if self.may_enter(found) else None
        except ConfigError as error:
            self.warn(found, str(error))
            return None

    def note(self, found: FoundFile, *unused: str) -> None:
        """Lists a file as a source, with what of it is not used and why."""
        self._unused.setdefault((found.place.kind, found.path), {}).update(dict.fromkeys(unused))

    def warn(self, found: FoundFile, problem: str) -> None:
        """Like `note`, for a mistake of which the user is also told at the start."""
        self.note(found, problem.removeprefix(self.home.shorten(found.path)).lstrip(": "))
        self.problems[valid_unicode(problem)] = None

    def _existing(self, base: Path, names: str, place: Place) -> Sequence[Path]:
        paths: list[Path] = []
        for name in names.split():
            if name.startswith(".*/"):
                paths += [each / name[3:] for each in self.entries(base) if each.name.startswith(".")]
            elif place.kind == "instructions":
                paths += self.named(base / name)
            else:
                paths.append(base / name)
        return [path for path in dict.fromkeys(paths) if os.path.lexists(path)]
