"""Finds the instructions, skills and commands that apply in a project."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from swifty_tui.base.paths import Home, repository_root
from swifty_tui.base.record import Record
from swifty_tui.base.text import valid_unicode
from swifty_tui.config.load import links_outside
from swifty_tui.config.schema import ConfigError
from swifty_tui.extensions.prompts import CustomCommand, Skill, read_command, read_skill, read_text
from swifty_tui.protocol.values import SlashCommand

T = TypeVar("T")

INSTRUCTION_FILES = ("AGENTS.md", "SWIFTY.md")
COMMAND_FOLDER = ".swifty/commands"
SKILL_FOLDERS = (".swifty/skills", ".agents/skills", ".claude/skills")
# A project's link may lead to prose, but not to something like the .env file beside it.
PROSE_ENDINGS = (".md", ".mdc", ".markdown", ".txt", "rules")


class Instructions(Record):
    path: str  # for display
    text: str


class Extensions(Record):
    """All that was found. A skill and a command never share a name."""

    instructions: tuple[Instructions, ...]
    skills: Mapping[str, Skill]
    commands: Mapping[str, CustomCommand]
    problems: tuple[str, ...]
    project_contents: tuple[str, ...]

    def slash_commands(self) -> tuple[SlashCommand, ...]:
        prompts: dict[str, Skill | CustomCommand] = {**self.skills, **self.commands}
        return tuple(
            SlashCommand(name, prompts[name].description, prompts[name].argument_hint)
            for name in sorted(prompts)
        )


def load_extensions(project: Path, home: Home) -> Extensions:
    """Reads the user's and the project's files. A broken one is listed under `problems`."""
    finder = _Finder(project, home)
    finder.add_instructions(home.swifty, own=True)
    for folder in _from_repository_root(project):
        finder.add_instructions(folder, own=False)
    finder.add_prompts(home.folder, own=True)
    if project.resolve() != home.folder.resolve():
        finder.add_prompts(project, own=False)
    return Extensions(
        instructions=tuple(finder.instructions),
        skills={name: each for name, each in finder.prompts.items() if isinstance(each, Skill)},
        commands={name: each for name, each in finder.prompts.items() if isinstance(each, CustomCommand)},
        problems=tuple(map(valid_unicode, finder.problems)),
        project_contents=tuple(map(valid_unicode, finder.project_contents)),
    )


def _from_repository_root(project: Path) -> list[Path]:
    folders = [project, *project.parents]
    return folders[folders.index(repository_root(project) or project) :: -1]


class _Finder:
    def __init__(self, project: Path, home: Home) -> None:
        self.home = home
        self.project = project
        self.instructions: list[Instructions] = []
        self.prompts: dict[str, Skill | CustomCommand] = {}
        self.problems: list[str] = []
        self.project_contents: list[str] = []
        self.seen: set[str] = set()

    def add_instructions(self, folder: Path, own: bool) -> None:
        for path in (folder / name for name in INSTRUCTION_FILES):
            if text := (self._read(path, read_text, None if own else folder) or "").strip():
                shown = self.home.shorten(path) if own else os.path.relpath(path, self.project)
                self.instructions.append(Instructions(valid_unicode(shown), text))
                if not own:
                    self.project_contents.append(f"instructions {shown}")

    def add_prompts(self, base: Path, own: bool) -> None:
        """Adds the commands and skills below a folder. Of two with the same name, the first wins."""
        within = None if own else base
        files: list[tuple[Path, Callable[[Path, Home], Skill | CustomCommand]]] = [
            (path, read_command) for path in self._list(base / COMMAND_FOLDER, within) if path.suffix == ".md"
        ]
        for folder in SKILL_FOLDERS:
            files += [(path / "SKILL.md", read_skill) for path in self._list(base / folder, within)]
        for path, read in files:
            if (prompt := self._read(path, read, within)) and prompt.name not in self.prompts:
                self.prompts[prompt.name] = prompt
                if not own:
                    kind = "skill " if isinstance(prompt, Skill) else "command /"
                    self.project_contents.append(f"{kind}{prompt.name} ({path.relative_to(base)})")

    def _list(self, folder: Path, within: Path | None) -> list[Path]:
        try:
            if not folder.is_dir():
                return []
            self._check_link(folder, within)
            return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        except OSError as error:
            self.problems.append(f"{self.home.shorten(folder)}: cannot be read: {error.strerror}")
        except ConfigError as error:
            self.problems.append(str(error))
        return []

    def _read(self, path: Path, read: Callable[[Path, Home], T], within: Path | None) -> T | None:
        target = os.path.realpath(path)
        if not os.path.lexists(path) or target in self.seen:
            return None
        try:
            self._check_link(path, within)
            if within and not target.lower().endswith(PROSE_ENDINGS):
                raise ConfigError(
                    f"{self.home.shorten(path)}: links to a file that is not Markdown, and was not read"
                )
            self.seen.add(target)
            return read(path, self.home)
        except ConfigError as error:
            self.problems.append(str(error))
            return None

    def _check_link(self, path: Path, within: Path | None) -> None:
        if within and links_outside(path, within):
            raise ConfigError(f"{self.home.shorten(path)}: is a link out of the project, and was not read")
