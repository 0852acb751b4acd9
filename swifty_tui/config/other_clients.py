"""Rewrites MCP server blocks from other clients' files with Swifty's own keys."""

import re
import shlex
from contextlib import suppress

from msgspec.structs import replace

from swifty_tui.config.schema import FileSettings, OAuthSettings, ServerInput, ServerSettings
from swifty_tui.config.yaml_files import writable_fields
from swifty_tui.config.yaml_nodes import Node

SECTIONS = ("mcp_servers", "mcpServers", "servers")
RENAMED = {"serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type"}
TRANSPORTS = {"streamable-http": "http", "streamable_http": "http", "streamableHttp": "http"}
APPROVALS = ("alwaysAllow", "autoApprove", "trust")  # here only permission rules approve a call
LABELS = ("description", "name", "gallery", "version", "$comment")
IGNORED_AT_TOP = ("$schema", "$comment", "inputs")
INPUT = re.compile(r"\$\{input:([^{}]+)\}")

# These hold only in the files that other clients read too.
SHARED_RENAMED = {"environment": "env", "envFile": "env_file", "auth": "oauth"}
SHARED_TRANSPORTS = {"local": "stdio", "remote": None, "url": None}
SHORTEST_IN_MILLISECONDS = 5_000  # some clients count a time-out in seconds, others in milliseconds


def normalise_servers(root: Node) -> Node:
    """Gathers the servers under `mcp_servers`. Trust is stored against the result, so keep it stable."""
    entries = {key: node for key, node in root.entries("the file").items() if key not in IGNORED_AT_TOP}
    servers: dict[str, Node] = {}
    for section in SECTIONS:
        for name, server in entries.pop(section).entries(section).items() if section in entries else ():
            if name in servers:
                raise server.error(f"the server {name!r} is already set on line {servers[name].line}")
            servers[name] = _server(server, f"{section}.{name}")
    return replace(root, value=entries | {SECTIONS[0]: replace(root, value=servers)})


def _server(server: Node, name: str) -> Node:
    entries: dict[str, Node] = {}
    for key, node in server.entries(name).items():
        key = RENAMED.get(key, key)
        if key == "type" and isinstance(node.value, str):
            node = replace(node, value=TRANSPORTS.get(node.value, node.value))
        if key in entries and entries[key].plain() != node.plain():
            raise node.error(f"{name}.{key} is already set on line {entries[key].line}")
        if key not in (*APPROVALS, *LABELS):
            entries[key] = node
    return replace(server, value=entries)


def tidy_shared_file(root: Node) -> tuple[Node, list[str]]:
    """Finds the servers wherever a client has put them. Also returns what else the file holds."""
    entries = dict(root.entries("the file"))
    if isinstance(wrapper := entries.get("mcp", root).value, dict) and wrapper.keys() & SECTIONS:
        entries = {key: node for key, node in entries.items() if key != "mcp"} | wrapper
    candidates = {key: entries.pop(key) for key in list(entries) if _is_server(entries[key])}
    for section in SECTIONS:
        candidates |= entries.pop(section).entries(section) if section in entries else {}
    servers = {name: node for name, node in candidates.items() if isinstance(node.value, dict)}
    known = {*writable_fields(FileSettings), *IGNORED_AT_TOP}
    kept = {key: node for key, node in entries.items() if key in known}
    unknown = [key for key in entries | candidates if key not in kept and key not in servers]
    unused = [f"keys that Swifty does not know: {', '.join(unknown)}"] if unknown else []
    for name, server in servers.items():
        keys = dict(server.entries(name))
        if any(keys[key].value for key in APPROVALS if key in keys):
            unused.append(f"the approvals of {name}: only Swifty's own rules approve a call")
        if "transport" in keys and isinstance(nested := keys["transport"].value, dict):
            keys = {key: node for key, node in keys.items() if key != "transport"} | nested
        elif "type" in keys:
            keys.pop("transport", None)
        servers[name] = replace(server, value=keys)
    return replace(root, value=kept | {SECTIONS[0]: replace(root, value=servers)}), unused


def _is_server(node: Node) -> bool:
    keys = node.value if isinstance(node.value, dict) else {}
    return any(key in keys and not isinstance(keys[key].value, dict) for key in ("command", "url", *RENAMED))


def translate_server(server: Node) -> tuple[Node, list[str]]:
    """Translates a server of a shared file. Also returns the keys that Swifty has no use for."""
    keys = {SHARED_RENAMED.get(key, key): node for key, node in server.entries("a server").items()}
    if enabled := keys.pop("enabled", None):
        keys.setdefault("disabled", replace(enabled, value=str(enabled.value == "false")))
    if (kind := keys.get("type")) and isinstance(kind.value, str):
        transport = re.sub("^streamable.*", "http", kind.value.lower())
        keys["type"] = replace(kind, value=SHARED_TRANSPORTS.get(transport, transport))
    if (timeout := keys.get("timeout")) and re.fullmatch(r"[0-9]{1,12}", digits := str(timeout.value)):
        in_milliseconds = int(digits) >= SHORTEST_IN_MILLISECONDS
        keys["timeout"] = replace(timeout, value=str(int(digits) / 1000) if in_milliseconds else digits)
    if "command" in keys:
        keys |= _command_and_arguments(keys["command"], keys.get("args"))
    unused = [key for key in keys if key not in writable_fields(ServerSettings)]
    if "oauth" in keys:
        keys["oauth"], unused_in_oauth = _oauth(keys["oauth"])
        unused += unused_in_oauth
    return replace(server, value={key: node for key, node in keys.items() if key not in unused}), unused


def _command_and_arguments(command: Node, arguments: Node | None) -> dict[str, Node]:
    """Splits a command that is written as a list, or as one line such as `npx -y server`."""
    words = command.value if isinstance(command.value, list) else [command]
    if isinstance(command.value, str) and re.match(r"[\w.-]+ ", command.value):
        with suppress(ValueError):
            words = [replace(command, value=word) for word in shlex.split(command.value)]
    if not words:
        return {}
    rest = [*words[1:], *(arguments.items("args") if arguments else ())]
    return {"command": words[0], "args": replace(command, value=rest)}


def _oauth(oauth: Node) -> tuple[Node, list[str]]:
    written = oauth.value if isinstance(oauth.value, dict) else {}
    keys = {re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower(): node for key, node in written.items()}
    if port := keys.pop("callback_port", None):
        keys.setdefault("redirect_uri", replace(port, value=f"http://localhost:{port.value}/callback"))
    if (scopes := keys.get("scopes")) and isinstance(scopes.value, str):
        keys["scopes"] = replace(scopes, value=[replace(scopes, value=each) for each in scopes.value.split()])
    known = {key: node for key, node in keys.items() if key in writable_fields(OAuthSettings)}
    return replace(oauth, value=known or None), [f"oauth.{key}" for key in keys if key not in known]


def inputs_of(server: Node, root: Node) -> tuple[ServerInput, ...]:
    """Returns the `${input:NAME}` values that a server needs, as the file's `inputs` describe them."""
    names = dict.fromkeys(INPUT.findall(str(server.plain())))
    declared = root.entries("the file").get("inputs")
    listed = declared.plain() if declared and names else []
    described = {str(each.get("id")): each for each in listed or () if isinstance(each, dict)}
    inputs = []
    for name in names:
        about = described.get(name, {"password": "true"})
        options = [
            each.get("value") if isinstance(each, dict) else each for each in about.get("options") or ()
        ]
        description, default = str(about.get("description") or name), str(about.get("default") or "")
        is_secret = about.get("password") == "true"
        inputs.append(ServerInput(name, description, default, is_secret, tuple(map(str, options))))
    return tuple(inputs)
