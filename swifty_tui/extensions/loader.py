"""Loads the instructions, skills, commands and agents that apply in a project."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.base.paths import Home
from swifty_tui.config.places import Finder, FoundFile
from swifty_tui.config.schema import Config
from swifty_tui.extensions.agents import AgentKind, make_agent
from swifty_tui.extensions.documents import read_document
from swifty_tui.extensions.files import markdown_below, read_prose
from swifty_tui.extensions.instructions import InstructionReader, Instructions
from swifty_tui.extensions.prompts import (
    COMMAND_FIELDS,
    SKILL_FIELDS,
    CustomCommand,
    Skill,
    make_command,
    make_skill,
)
from swifty_tui.protocol.values import SlashCommand, Source

Definition = Skill | CustomCommand | AgentKind
OTHER_PEOPLES_CODE = {"node_modules", "site-packages", ".git"}


def load_extensions(
    project: Path, home: Home, config: Config | None = None, may_read: Callable[[Path], bool] | None = None
) -> "Extensions":
    """Reads the user's and the project's files. A broken one is listed under `problems`.

    `may_read` says which files instructions may import. Without it, only Markdown and text are.
    """
    return Extensions(Finder(project, home), config, may_read)


class Extensions:
    """All that was found. A skill and a command never share a name."""

    def __init__(
        self, finder: Finder, config: Config | None, may_read: Callable[[Path], bool] | None
    ) -> None:
        self._finder = finder
        self._config = config
        self._may_read = may_read
        self._folders = finder.down_to(finder.project)

        reader = InstructionReader(finder, may_read)
        reader.add_folder(finder.at_home("instructions"))
        for folder in self._folders:
            reader.add_folder(finder.in_folder(folder, "instructions"))
        self.instructions = tuple(reader.instructions)
        self._rules_for_some_paths = reader.for_some_paths

        definitions = list(self._definitions())
        self.skills = {each.name: each for _, each in definitions if isinstance(each, Skill)}
        self.commands = {each.name: each for _, each in definitions if isinstance(each, CustomCommand)}
        self.agents = {each.name: each for _, each in definitions if isinstance(each, AgentKind)}
        self._add_short_names()
        # What the trust question shows of the project.
        self.project_contents = (
            *reader.of_the_project,
            *(
                f"{found.place.kind} {'/' * isinstance(each, CustomCommand)}{each.name} "
                f"({finder.shown(found.path)})"
                for found, each in definitions
                if found.checkout
            ),
        )

    @property
    def problems(self) -> tuple[str, ...]:
        return tuple(self._finder.problems)

    @property
    def sources(self) -> tuple[Source, ...]:
        """Every file that was seen. Nested instructions join the list when work enters their folder."""
        return self._finder.sources

    def slash_commands(self) -> tuple[SlashCommand, ...]:
        skills = (skill for skill in self.skills.values() if not skill.model_only)
        prompts: list[Skill | CustomCommand] = [*skills, *self.commands.values()]
        prompts.sort(key=lambda each: each.name)
        return tuple(SlashCommand(each.name, each.description, each.argument_hint) for each in prompts)

    def instructions_for(self, path: Path) -> tuple[Instructions, ...]:
        """Returns the further instructions that apply to a file or a folder, the outermost first."""
        path = Path(os.path.normpath(self._finder.project / path))
        reader = InstructionReader(self._finder, self._may_read, known=self.instructions)
        for folder in self._finder.down_to(path):
            if folder.name in OTHER_PEOPLES_CODE and folder not in self._folders:
                break
            if folder not in self._folders:
                reader.add_folder(self._finder.in_folder(folder, "instructions"))
        if path.is_relative_to(self._finder.root):
            reader.add_rules_for(path, [*self._rules_for_some_paths, *reader.for_some_paths])
        return tuple(reader.instructions)

    def _definitions(self) -> Iterator[tuple[FoundFile, Definition]]:
        """Yields the first of each name: the user's own, then the project's from the inside out."""
        finder = self._finder
        places = list(finder.at_home("command", "skill", "agent"))
        for folder in reversed(self._folders):
            found = finder.in_folder(folder, "command", "skill", "agent")
            places += sorted(found, key=lambda each: each.base != each.folder)  # a worktree's own go first
        owners: dict[tuple[bool, str], FoundFile] = {}
        for place, file in self._files(places):
            if not (definition := read_prose(file, finder, partial(self._define, place, file))):
                continue
            owner = owners.setdefault((isinstance(definition, AgentKind), definition.name), file)
            if owner is file:
                yield file, definition
            else:
                finder.note(file, f"{finder.shown(owner.path)} has the name {definition.name} too")

    def _files(self, places: list[FoundFile]) -> Iterator[tuple[FoundFile, FoundFile]]:
        """Yields each file once, with the place that it is in."""
        seen: set[str] = set()
        for place in places:
            if place.place.dialect == "unused":
                self._finder.note(
                    place, f"Swifty reads no {place.place.kind}s here; link or move them to .swifty/"
                )
                continue
            for file in markdown_below(
                place, self._finder, "skill.md" if place.place.kind == "skill" else ""
            ):
                in_worktree = place.replaced and os.path.lexists(
                    file.folder / file.path.relative_to(file.base)
                )
                if not in_worktree and (real := os.path.realpath(file.path)) not in seen:
                    seen.add(real)
                    yield place, file

    def _define(self, place: FoundFile, file: FoundFile, path: Path, home: Home) -> Definition | None:
        document = read_document(path, home)
        match place.place.kind:
            case "skill":
                self._finder.note(file, *document.unused(SKILL_FIELDS))
                return make_skill(document, path.parent, file.folder)
            case "command":
                self._finder.note(file, *document.unused(COMMAND_FIELDS))
                name = ":".join(path.relative_to(place.path).with_suffix("").parts)
                return make_command(document, name, file.folder)
        if not document.fields and path.stem.lower() in ("readme", "agents", "claude"):
            self._finder.note(file, "it is not an agent")
            return None
        agent, unused = make_agent(document, path.stem, self._config)
        self._finder.note(file, *unused)
        return agent

    def _add_short_names(self) -> None:
        """Lets `/git:commit` also be called as `/commit`, if nothing else has that name."""
        short = {name: name.rpartition(":")[2] for name in self.commands}
        uses = Counter([*short.values(), *self.skills])
        for name in (name for name in short if short[name] and uses[short[name]] == 1):
            self.commands[short[name]] = replace(self.commands[name], name=short[name])
