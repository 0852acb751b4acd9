"""Merges the user's files, the project's files and the flags, in that order."""

import io
import os
import shlex
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from swifty_tui.base.masking import secret_values
from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.base.text import valid_unicode
from swifty_tui.config.claude_settings import parse_settings, translate_settings
from swifty_tui.config.models import MODEL_KEYS, override
from swifty_tui.config.other_clients import tidy_shared_file
from swifty_tui.config.places import Finder, FoundFile, links_outside
from swifty_tui.config.rules import PATH_TOOLS, parse_rule
from swifty_tui.config.schema import Config, ConfigError, Hook, ModelSettings, PermissionRule, ServerSettings
from swifty_tui.config.secrets import secrets_in
from swifty_tui.config.settings import Setting, VariableError, split_settings
from swifty_tui.config.trust import describe, digest_of, earlier_questions, needing_trust, stored_answer
from swifty_tui.config.yaml_nodes import Node, parse_json, parse_nodes, read_small_file, read_text
from swifty_tui.protocol.values import Source


class LoadedConfig(Record):
    config: Config
    withheld: tuple[str, ...] = ()  # a line for each project setting that waits for trust
    undecided: bool = False  # the user has not been asked about these
    digest: str = ""
    warnings: tuple[str, ...] = ()  # what else was left out, to be shown to the user
    sources: tuple[Source, ...] = ()
    secrets: tuple[str, ...] = ()  # to be masked: the tokens in every file, whether it is used or not


class _File(Record):
    found: FoundFile
    settings: list[Setting]


def current_project() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise ConfigError("The current folder has been deleted. Change to one that exists.") from None


def load_config(
    project: Path,
    home: Home,
    environment: Mapping[str, str],
    flags: dict[str, Any] | None = None,
    trust_project: bool = False,
    own_files_only: bool = False,
    added_folders: Iterable[Path] = (),
) -> LoadedConfig:
    """Reads and merges all layers. A flag that is None was not given. Raises `ConfigError`.

    `own_files_only` skips other agents' files, which hold nothing that the first paint needs.
    Of the settings in `added_folders`, only the deny and ask rules on paths are taken.
    """
    finder = Finder(project, home)
    layers = _Layers(finder, environment)

    def wanted(found: FoundFile) -> bool:
        return found.place.dialect == "own" or not own_files_only

    for found in filter(wanted, finder.at_home("settings")):
        layers.add_file(layers.read(found))

    places = [each for folder in finder.down_to(project) for each in finder.in_folder(folder, "settings")]
    files = [layers.read(found) for found in filter(wanted, places)]
    risky = needing_trust([setting for file in files for setting in file.settings], layers.config())
    answers = dict.fromkeys(map(id, risky), True) if trust_project else _answers(risky, files, finder)
    held_back = {id(setting) for setting in risky if not answers.get(id(setting))}
    withheld = []
    for found, settings in ((file.found, file.settings) for file in files):
        if waiting := [setting for setting in settings if id(setting) in held_back]:
            withheld += [describe(setting, finder.shown(found.path)) for setting in waiting]
            finder.note(found, f"not trusted: {', '.join(dict.fromkeys(each.name for each in waiting))}")
        layers.add_file(_File(found, [setting for setting in settings if id(setting) not in held_back]))

    for folder in added_folders:
        layers.add_guards_of(folder)
    layers.add((setting, setting.value({})) for setting in _flag_settings(flags or {}))
    return LoadedConfig(
        config=layers.config(),
        withheld=tuple(withheld),
        undecided=len(answers) < len(risky),
        digest=digest_of(risky),
        warnings=tuple(finder.problems),
        sources=finder.sources,
        secrets=tuple(dict.fromkeys(layers.secrets)),
    )


def _answers(risky: list[Setting], files: list[_File], finder: Finder) -> dict[int, bool]:
    """Returns the user's answer for each setting that has one, by the setting's id.

    An answer that was given in a folder also holds below it, and in the repository's worktrees.
    """
    risky_ids, questions = set(map(id, risky)), [(finder.project, risky)]
    for folder in finder.down_to(finder.project):
        settings = [setting for file in files if file.found.folder == folder for setting in file.settings]
        for asked in earlier_questions([setting for setting in settings if id(setting) in risky_ids]):
            questions += [(folder, asked), (finder.in_main_checkout(folder), asked)]
    answers: dict[int, bool] = {}
    for folder, asked in questions:
        if asked and (answer := stored_answer(folder, finder.home, digest_of(asked))) is not None:
            # A no to a set with more in it does not take back a yes to a part of it.
            answers |= {id(setting): answer or answers.get(id(setting), False) for setting in asked}
    return answers


def _flag_settings(flags: dict[str, Any]) -> list[Setting]:
    """Turns flags into settings, which pass the same checks as a file's but hold no variables."""
    given = {
        key: Node(valid_unicode(str(value)).replace("${", "$${"), "command line", None)
        for key, value in flags.items()
        if value is not None
    }
    return split_settings(Node(given, "command line", None))


class _Layers:
    def __init__(self, finder: Finder, environment: Mapping[str, str]) -> None:
        self.finder = finder
        self.home = finder.home
        self.environment = environment
        self.values: dict[str, Any] = {}
        self.models = [ModelSettings()]  # after each layer, latest first
        self.secrets: list[str] = []
        self.listed: set[object] = set()  # a worktree and its main checkout often have the same rules
        self.server_files: dict[str, FoundFile] = {}

    def read(self, found: FoundFile) -> _File:
        if found.place.dialect == "unused":
            self.finder.note(found, "Swifty does not read this file")
            return _File(found, [])
        if _is_strict(found):
            self.finder.note(found)
            settings = self._parse(found)
        else:
            settings = self.finder.read(found, lambda _: self._parse(found)) or []
        # Those with variables can be checked only after trust.
        settings = [each for each in settings if each.has_variables or self._value(each, found) is not None]
        if found.replaced:
            self.finder.note(found, "all but its deny and ask rules: the worktree has its own copy")
            settings = _guards(settings)
        return _File(found, settings)

    def add_guards_of(self, added: Path) -> None:
        """Takes the rules with which another project keeps its own files from a model."""
        theirs = Finder(added, self.home)
        read_already = self.finder.down_to(self.finder.project)
        for folder in (each for each in theirs.down_to(added) if each not in read_already):
            for found in theirs.in_folder(folder, "settings"):
                if found.place.dialect in ("own", "claude settings"):
                    self._add_guards(found)

    def _add_guards(self, found: FoundFile) -> None:
        self.finder.note(found, "all but its deny and ask rules on paths: it is an added folder's")
        guards = self.finder.read(found, lambda _: _guards(self._parse(found))) or []
        self.add_file(_File(found, [each for each in guards if _is_on_paths(each.value({}))]))

    def _parse(self, found: FoundFile) -> list[Setting]:
        data, file = read_small_file(found.path, self.home), self.home.shorten(found.path)
        self.secrets += secrets_in(data.decode(errors="replace"))
        if found.place.dialect == "own":
            return split_settings(parse_nodes(data, file))
        note, warn = partial(self.finder.note, found), partial(self.finder.warn, found)
        if found.place.dialect == "claude settings":
            root = parse_settings(data, file, warn)
            root = translate_settings(root, "." if found.checkout else "~/.claude", note, warn)
            return split_settings(root, literal=True)
        root, unused = tidy_shared_file(parse_json(data, file, warn))
        note(*unused)
        return split_settings(root, shared=True)

    def add_file(self, file: _File) -> None:
        found, values = file.found, []
        for setting in file.settings:
            if (value := self._value(setting, found, trusted=True)) is None:
                continue
            if setting.has_variables:
                self.secrets += secrets_in(msgspec.json.encode({setting.keys[-1]: value}).decode())
            if isinstance(value, ServerSettings):
                self._note_server(setting, found)
            values += [(setting, each) for each in _anchored(setting, value, found, self.finder.project)]
        self.add(values)

    def _value(self, setting: Setting, found: FoundFile, trusted: bool = False) -> Any:
        """Returns a setting's value, or warns and returns None if the start can do without it."""
        variables = {**_editor_variables(found.folder, self.home), **self.environment}
        try:
            value = setting.value(variables)
            return (
                self._with_env_file(value, found) if trusted and setting.keys[0] == "mcp_servers" else value
            )
        except ConfigError as error:
            is_server = setting.keys[0] == "mcp_servers"
            if _is_strict(found) and not (is_server and isinstance(error, VariableError)):
                raise
            what = f"The MCP server {setting.keys[1]!r}" if is_server else "The setting"
            self.finder.warn(found, f"{error}. {what} was left out.")
            return None

    def _with_env_file(self, server: ServerSettings, found: FoundFile) -> ServerSettings:
        if not server.env_file:
            return server
        from dotenv import dotenv_values

        try:
            text = read_text(found.folder / self.home.expand(server.env_file), self.home)
        except ConfigError as error:
            raise VariableError(*error.args) from error
        given = dotenv_values(stream=io.StringIO(text), interpolate=False)
        variables = {name: value or "" for name, value in given.items()}
        self.secrets += secret_values(variables)
        return replace(server, env=variables | server.env)

    def _note_server(self, setting: Setting, found: FoundFile) -> None:
        name = setting.keys[1]
        if earlier := self.server_files.get(name):
            self.finder.note(earlier, f"the server {name}: {self.finder.shown(found.path)} has one too")
        self.server_files[name] = found
        if keys := setting.unused_keys:
            self.finder.note(found, f"of the server {name}: {', '.join(keys)}")

    def add(self, values: Iterable[tuple[Setting, Any]]) -> None:
        for setting, value in values:
            self._set(setting, value)
        changes = {
            key: value for key in MODEL_KEYS if (value := self.values.pop(key, None)) not in (None, "")
        }
        if changes:
            self.models.insert(0, override(self.models, changes, self.values.get("models", {})))

    def _set(self, setting: Setting, value: Any) -> None:
        section = self.values
        *groups, key = setting.keys
        for group in groups:
            section = section.setdefault(group, {})
        if groups == ["models"] and key in section:
            self.values.setdefault("replaced_models", []).append(section[key])
        if not setting.in_list:
            section[key] = value
        elif (setting.keys, value) not in self.listed:
            self.listed.add((setting.keys, value))
            section.setdefault(key, []).append(value)

    def config(self) -> Config:
        model = msgspec.structs.asdict(self.models[0])
        return msgspec.convert({**self.values, **model, "overridden_models": self.models[1:-1]}, Config)


def _guards(settings: list[Setting]) -> list[Setting]:
    """Returns the deny and ask rules, which need no trust."""
    rules = [each for each in settings if each.name == "permissions" and not each.has_variables]
    return [each for each in rules if each.value({}).effect != "allow"]


def _is_on_paths(permission: PermissionRule) -> bool:
    rule = parse_rule(permission.rule)
    return rule.tool in PATH_TOOLS and rule.pattern != "*"


def _is_strict(found: FoundFile) -> bool:
    """Tells whether a mistake in this file stops the start. Other agents may allow more in theirs."""
    is_link_out = found.checkout and links_outside(found.path, found.checkout)
    return found.place.dialect == "own" and not found.replaced and not is_link_out


def _editor_variables(folder: Path, home: Home) -> dict[str, str]:
    """Returns the variables that VS Code, Cursor and Claude Code define for their files."""
    names = ("workspaceFolder", "workspaceRoot", "cwd", "CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT")
    others = {"workspaceFolderBasename": folder.name, "userHome": str(home.folder), "pathSeparator": "/"}
    return dict.fromkeys(names, str(folder)) | others


def _anchored(setting: Setting, value: Any, found: FoundFile, project: Path) -> list[Any]:
    """Ties a value's relative paths to the folder that it was written for, if that is not the project."""
    if isinstance(value, PermissionRule):
        rule = replace(value, translated=found.place.dialect == "claude settings")
        tool = parse_rule(rule.rule).tool
        if not found.checkout or not (tool in PATH_TOOLS or "*" in tool):
            return [rule]
        roots = dict.fromkeys([found.folder] if rule.effect == "allow" else [found.folder, found.base])
        return [replace(rule, root="" if root == project else str(root)) for root in roots]
    if found.folder == project:
        return [value]
    change_folder = f"cd {shlex.quote(os.path.relpath(found.folder, project))} && "
    if isinstance(value, Hook):
        return [replace(value, command=change_folder + value.command)]
    if isinstance(value, ServerSettings) and value.command:
        return [replace(value, cwd=_below(found.folder, value.cwd or "."))]
    if setting.name in ("sandbox.read", "sandbox.write"):
        return [_below(found.folder, value)]
    return [change_folder + value if setting.name in ("verify", "api_key_command") and value else value]


def _below(folder: Path, path: str) -> str:
    return path if path.startswith("~") else os.path.normpath(folder / path)
