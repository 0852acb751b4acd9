"""Merges the user's file, the project's files and the flags, in that order."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.base.text import valid_unicode
from swifty_tui.config.models import MODEL_KEYS, override
from swifty_tui.config.schema import Config, ConfigError, ModelSettings
from swifty_tui.config.settings import Setting, VariableError, split_settings
from swifty_tui.config.trust import describe, digest_of, needing_trust, stored_answer
from swifty_tui.config.yaml_nodes import Node, read_nodes

# Other clients read this one too, and may take what Swifty does not. A mistake in it is only a warning.
SHARED_FILE = ".mcp.json"
PROJECT_FILES = (SHARED_FILE, ".swifty.yaml")


class LoadedConfig(Record):
    config: Config
    withheld: tuple[str, ...] = ()  # a line for each project setting that waits for trust
    undecided: bool = False  # the user has not been asked about these
    digest: str = ""
    warnings: tuple[str, ...] = ()  # what else was left out, to be shown to the user


def current_project() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise ConfigError("The current folder has been deleted. Change to one that exists.") from None


def links_outside(path: Path, folder: Path) -> bool:
    """Tells whether links take this path out of the folder."""
    return not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def load_config(
    project: Path,
    home: Home,
    environment: Mapping[str, str],
    flags: dict[str, Any] | None = None,
    trust_project: bool = False,
) -> LoadedConfig:
    """Reads and merges all layers. A flag that is None was not given. Raises `ConfigError`."""
    layers = _Layers(environment)
    layers.add(_read(home.config, home))

    offered = _project_settings(project, home, layers.warnings)
    risky = needing_trust(offered, layers.values.get("permission_mode", "default"))
    digest = digest_of(risky)
    trusted = trust_project or not risky or stored_answer(project, home, digest)
    withheld = [] if trusted else risky
    left_out = set(map(id, withheld))
    layers.add(setting for setting in offered if id(setting) not in left_out)

    layers.add(_flag_settings(flags or {}))
    lines = tuple(map(describe, withheld))
    return LoadedConfig(layers.config(), lines, trusted is None, digest, tuple(layers.warnings))


def _read(path: Path, home: Home) -> list[Setting]:
    return split_settings(read_nodes(path, home)) if os.path.lexists(path) else []


def _project_settings(project: Path, home: Home, warnings: list[str]) -> list[Setting]:
    settings = []
    for path in (project / name for name in PROJECT_FILES):
        if links_outside(path, project):
            warnings.append(f"{home.shorten(path)}: is a link out of the project, and was not read")
        else:
            settings += _read_shared(path, home, warnings) if path.name == SHARED_FILE else _read(path, home)
    return settings


def _read_shared(path: Path, home: Home, warnings: list[str]) -> list[Setting]:
    try:
        settings = _read(path, home)
    except ConfigError as error:
        warnings.append(f"{error}. The file was left out.")
        return []
    # Those with variables can be checked only after trust.
    return [each for each in settings if each.has_variables or _value(each, {}, warnings) is not None]


def _value(setting: Setting, environment: Mapping[str, str], warnings: list[str]) -> Any:
    """Returns a setting's value. A server that lacks a variable gives a warning and None, not an error."""
    try:
        return setting.value(environment)
    except ConfigError as error:
        is_excused = isinstance(error, VariableError) or Path(setting.node.file).name == SHARED_FILE
        if setting.keys[0] != "mcp_servers" or not is_excused:
            raise
        warnings.append(f"{error}. The MCP server {setting.keys[1]!r} was left out.")
        return None


def _flag_settings(flags: dict[str, Any]) -> list[Setting]:
    """Turns flags into settings, which pass the same checks as a file's but hold no variables."""
    given = {
        key: Node(valid_unicode(str(value)).replace("${", "$${"), "command line", None)
        for key, value in flags.items()
        if value is not None
    }
    return split_settings(Node(given, "command line", None))


class _Layers:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self.environment = environment
        self.values: dict[str, Any] = {}
        self.models = [ModelSettings()]  # after each layer, latest first
        self.warnings: list[str] = []

    def add(self, settings: Iterable[Setting]) -> None:
        for setting in settings:
            if (value := _value(setting, self.environment, self.warnings)) is not None:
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
        if setting.in_list:
            section.setdefault(key, []).append(value)
        else:
            section[key] = value

    def config(self) -> Config:
        model = msgspec.structs.asdict(self.models[0])
        return msgspec.convert({**self.values, **model, "overridden_models": self.models[1:-1]}, Config)
