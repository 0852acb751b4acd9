"""A configuration file as a list of settings, each of which can be checked, shown or withheld alone."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args, get_origin
from urllib.parse import urlsplit

from msgspec.structs import replace

from swifty_tui.base.record import Record
from swifty_tui.base.text import valid_unicode
from swifty_tui.config.other_clients import INPUT, inputs_of, normalise_servers, translate_server
from swifty_tui.config.rules import parse_rule
from swifty_tui.config.schema import (
    CompactionSettings,
    ConfigError,
    FileSettings,
    Hook,
    HookSettings,
    ModelSettings,
    PermissionRule,
    SandboxSettings,
    ServerInput,
    ServerSettings,
)
from swifty_tui.config.yaml_files import convert, record_fields
from swifty_tui.config.yaml_nodes import NO_BREAK_SPACE, Node

GROUPS = (FileSettings, CompactionSettings, HookSettings, SandboxSettings)
# The shell expands these itself when they run, with proper quoting.
SHELL_LINES = ("hooks", "verify", "api_key_command")
# "env:" is how Cursor and VS Code spell it.
VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\})?")
NAMED_WORKSPACE = re.compile(r"\$\{workspaceFolder:\w[^{}]*\}")


class VariableError(ConfigError):
    """A variable that has no value here."""


def expand(node: Node, environment: Mapping[str, str], keep_inputs: bool = False) -> Node:
    """Replaces `${NAME}` in a parsed tree, so that a variable's value is never read as YAML."""
    if isinstance(node.value, dict):
        entries = {key: entry for key, entry in node.value.items() if key != "api_key_command"}
        expanded = {key: expand(entry, environment, keep_inputs) for key, entry in entries.items()}
        return replace(node, value=node.value | expanded)
    if isinstance(node.value, list):
        return replace(node, value=[expand(item, environment, keep_inputs) for item in node.value])
    if not node.value:
        return node
    text = NAMED_WORKSPACE.sub("${workspaceFolder}", node.value).replace("${/}", "/")
    if keep_inputs:
        text = INPUT.sub(r"$\g<0>", text)
    return replace(node, value=VARIABLE.sub(lambda match: _variable_value(match, node, environment), text))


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
    shared: bool = False  # from a file that other clients read too
    literal: bool = False  # `${` in it is plain text
    inputs: tuple[ServerInput, ...] = ()

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    @property
    def has_variables(self) -> bool:
        return not self.literal and self.keys[0] not in SHELL_LINES and "${" in str(self.node.plain())

    @property
    def unused_keys(self) -> list[str]:
        """The keys of a shared file's server that only other clients know."""
        return translate_server(self.node)[1] if self.shared and self.kind is ServerSettings else []

    @property
    def is_in_own_words(self) -> bool:
        """Whether it would be valid in Swifty's own files too."""
        try:
            replace(self, shared=False).value({})
        except ConfigError:
            return False
        return True

    def value(self, environment: Mapping[str, str]) -> Any:
        is_server = self.kind is ServerSettings
        node = translate_server(self.node)[0] if self.shared and is_server else self.node
        if self.has_variables:
            node = expand(node, environment, keep_inputs=is_server)
        value = convert(node, self.kind, self.name)
        if fault := _fault(self.name, value):
            raise self.node.error(f"{self.name}: {fault}")
        return replace(value, inputs=self.inputs) if self.inputs else value


def split_settings(root: Node, shared: bool = False, literal: bool = False) -> list[Setting]:
    settings = []
    for setting in _split(normalise_servers(root), FileSettings, ()):
        inputs = inputs_of(setting.node, root) if setting.kind is ServerSettings else ()
        settings.append(replace(setting, shared=shared, literal=literal, inputs=inputs))
    return settings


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
        case PermissionRule() if value.rule.startswith("Bash") and "\xa0" in value.rule:
            return NO_BREAK_SPACE  # it would match no command, and so a deny rule would protect nothing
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
    return None if INPUT.search(server.url or "") else _url_fault(server.url)


def _url_fault(url: str | None) -> str | None:
    if url and not re.match(r"https?://[^/\s]", url, re.IGNORECASE):
        return "the URL must start with http:// or https:// and a host"
    try:
        _ = urlsplit(url or "").port
    except ValueError:
        return "the URL's host or port is not valid"
    return None
