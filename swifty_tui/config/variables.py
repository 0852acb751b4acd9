"""`${NAME}` and `${NAME:-default}` in configuration values."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from swifty_tui.base.text import valid_unicode
from swifty_tui.config.schema import ConfigError
from swifty_tui.config.yaml_nodes import Node

# "env:" is how Cursor and VS Code spell it.
VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\})?")


class VariableError(ConfigError):
    """A variable that has no value here."""


def has_variables(node: Node) -> bool:
    return "${" in str(node.plain())


def expand(node: Node, environment: Mapping[str, str]) -> Node:
    """Works on parsed values, so that what a variable holds is never read as YAML."""
    if isinstance(node.value, dict):
        return replace(node, value={key: expand(entry, environment) for key, entry in node.value.items()})
    if isinstance(node.value, list):
        return replace(node, value=[expand(item, environment) for item in node.value])
    return replace(
        node, value=node.value and VARIABLE.sub(lambda match: _value(match, node, environment), node.value)
    )


def _value(match: re.Match[str], node: Node, environment: Mapping[str, str]) -> str:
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
