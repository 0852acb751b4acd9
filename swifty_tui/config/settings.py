"""A configuration file as a list of settings, each of which can be checked, shown or withheld alone."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_origin
from urllib.parse import urlsplit

from msgspec.structs import replace

from swifty_tui.base.record import Record
from swifty_tui.base.text import valid_unicode
from swifty_tui.config.other_clients import normalise_servers
from swifty_tui.config.rules import parse_rule
from swifty_tui.config.schema import (
    CompactionSettings,
    ConfigError,
    FileSettings,
    Hook,
    HookSettings,
    ModelSettings,
    PermissionRule,
    ServerSettings,
)
from swifty_tui.config.yaml_files import convert, record_fields
from swifty_tui.config.yaml_nodes import Node

GROUPS = (FileSettings, CompactionSettings, HookSettings)
# The shell expands these itself when they run, with proper quoting.
SHELL_LINES = ("hooks", "verify")
# "env:" is how Cursor and VS Code spell it.
VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\})?")


class VariableError(ConfigError):
    """A variable that has no value here."""


def expand(node: Node, environment: Mapping[str, str]) -> Node:
    """Replaces `${NAME}` in a parsed tree, so that a variable's value is never read as YAML."""
    if isinstance(node.value, dict):
        return replace(node, value={key: expand(entry, environment) for key, entry in node.value.items()})
    if isinstance(node.value, list):
        return replace(node, value=[expand(item, environment) for item in node.value])
    return replace(
        node,
        value=node.value
        and VARIABLE.sub(lambda match: _variable_value(match, node, environment), node.value),
    )


def _variable_value(match: re.Match[str], node: Node, environment: Mapping[str, str]) -> str:
    name, default = match["name"], match["default"]
    if match[0] == "$${":
        return "${"
    if name is None:
        cause = "a variable is written ${NAME} or ${NAME:-default}; for a plain '${' write '$${'"
    elif valid_unicode(value := environment.get(name, "")) != value:
        cause = f"the variable {name} is not UTF-8 text"
    elif default is not None:
        return value or default
    elif name in environment:
        return value
    else:
        cause = f"the variable {name} is not set; set it, or give a default with ${{{name}:-...}}"
    raise VariableError(*node.error(cause).args)


class Setting(Record):
    keys: tuple[str, ...]
    node: Node
    kind: Any
    in_list: bool = False  # it is added to what lower layers have, and replaces nothing

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    @property
    def has_variables(self) -> bool:
        return self.keys[0] not in SHELL_LINES and "${" in str(self.node.plain())

    def value(self, environment: Mapping[str, str]) -> Any:
        node = expand(self.node, environment) if self.has_variables else self.node
        value = convert(node, self.kind, self.name)
        if fault := _fault(self.name, value):
            raise self.node.error(f"{self.name}: {fault}")
        return value


def split_settings(root: Node) -> list[Setting]:
    return list(_split(normalise_servers(root), FileSettings, ()))


def _split(node: Node, kind: Any, keys: tuple[str, ...]) -> Iterator[Setting]:
    name = ".".join(keys)
    if kind in GROUPS:
        for key, entry, field_type in record_fields(node, kind, name):
            yield from _split(entry, field_type, (*keys, key))
    elif get_origin(kind) is dict:
        for key, entry in node.entries(name).items():
            yield Setting((*keys, key), entry, get_args(kind)[1])
    elif get_origin(kind) is tuple:
        for item in node.items(name):
            yield Setting(keys, item, get_args(kind)[0], in_list=True)
    else:
        yield Setting(keys, node, kind)


def _fault(name: str, value: Any) -> str | None:
    """Says what is wrong with a value that has the right type, or returns None."""
    match value:
        case PermissionRule():
            try:
                parse_rule(value.rule)
            except ValueError as error:
                return str(error)
        case ServerSettings():
            return _server_fault(value)
        case Hook() if not value.command.strip():
            return "the command is empty"
        case ModelSettings():
            return _url_fault(value.base_url) if value.model else "model is missing"
    return _url_fault(value) if name == "base_url" else None


def _server_fault(server: ServerSettings) -> str | None:
    if bool(server.command) == bool(server.url):
        return "a server needs either a command or a url"
    if server.type and (server.type == "stdio") != bool(server.command):
        return f"a server of type {server.type} needs a {'url' if server.command else 'command'}"
    return _url_fault(server.url)


def _url_fault(url: str | None) -> str | None:
    if url and not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
        return "the URL must start with http:// or https:// and a host"
    try:
        _ = urlsplit(url or "").port
    except ValueError:
        return "the URL's host or port is not valid"
    return None
