"""Rewrites MCP server blocks from other clients' files with Swifty's own keys."""

from msgspec.structs import replace

from swifty_tui.config.yaml_nodes import Node

SECTIONS = ("mcp_servers", "mcpServers", "servers")
RENAMED = {"serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type"}
TRANSPORTS = {"streamable-http": "http", "streamable_http": "http", "streamableHttp": "http"}
# Labels, and approvals that belong to another client: here only permission rules approve a call.
IGNORED = ("alwaysAllow", "autoApprove", "trust", "description", "name", "gallery", "version", "$comment")
IGNORED_AT_TOP = ("$schema", "$comment", "inputs")


def normalise_servers(root: Node) -> Node:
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
        if key in entries:
            raise node.error(f"{name}.{key} is already set on line {entries[key].line}")
        if key == "type" and isinstance(node.value, str):
            node = replace(node, value=TRANSPORTS.get(node.value, node.value))
        if key not in IGNORED:
            entries[key] = node
    return replace(server, value=entries)
