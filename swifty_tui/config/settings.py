"""A configuration file as a list of settings, each of which can be checked, shown or withheld alone."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_origin
from urllib.parse import urlsplit

from swifty_tui.base.record import Record
from swifty_tui.config.other_clients import with_own_words
from swifty_tui.config.rules import parse_rule
from swifty_tui.config.schema import (
    CompactionSettings,
    FileSettings,
    Hook,
    HookSettings,
    ModelSettings,
    PermissionRule,
    ServerSettings,
)
from swifty_tui.config.variables import expand, has_variables
from swifty_tui.config.yaml_files import convert, record_fields
from swifty_tui.config.yaml_nodes import Node

GROUPS = (FileSettings, CompactionSettings, HookSettings)
# The shell expands these itself when they run, with proper quoting.
SHELL_LINES = ("hooks", "verify")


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
        return self.keys[0] not in SHELL_LINES and has_variables(self.node)

    def value(self, environment: Mapping[str, str]) -> Any:
        node = expand(self.node, environment) if self.has_variables else self.node
        value = convert(node, self.kind, self.name)
        if fault := _fault(self.name, value):
            raise self.node.error(f"{self.name}: {fault}")
        return value


def split_settings(root: Node) -> list[Setting]:
    return list(_split(with_own_words(root), FileSettings, ()))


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
    """What is wrong with a value that has the right type."""
    match value:
        case PermissionRule():
            return _rule_fault(value.rule)
        case ServerSettings():
            return _server_fault(value)
        case Hook() if not value.command.strip():
            return "the command is empty"
        case ModelSettings():
            return _url_fault(value.base_url) if value.model else "model is missing"
    return _url_fault(value) if name == "base_url" else None


def _rule_fault(rule: str) -> str | None:
    try:
        parse_rule(rule)
    except ValueError as error:
        return str(error)
    return None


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
