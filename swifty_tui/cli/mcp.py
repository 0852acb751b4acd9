"""`swifty-tui mcp add|list|remove|login`."""

import argparse
import asyncio
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from swifty_tui.base.paths import Home
from swifty_tui.config.edit import add_server, remove_server
from swifty_tui.config.load import current_project, load_config
from swifty_tui.config.schema import ConfigError, ServerSettings
from swifty_tui.llm.interface import Message
from swifty_tui.mcp.hub import McpHub
from swifty_tui.mcp.server import Server
from swifty_tui.protocol.commands import AnswerForm

LIST_SECONDS = 30
EXAMPLES = """examples:
  swifty-tui mcp add files -e 'TOKEN=${MY_TOKEN}' -- npx -y some-server
  swifty-tui mcp add tracker https://example.com/mcp -H 'Authorization: Bearer ${API_TOKEN}'
"""


class Terminal:
    """A host with no model and no forms."""

    def changed(self) -> None:
        pass

    def notify(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    async def ask_form(self, server: str, message: str, schema: dict[str, Any], url: str = "") -> AnswerForm:
        return AnswerForm(question_id=0, action="cancel")

    async def sample(self, server: str, system: str, messages: tuple[Message, ...], max_tokens: int) -> None:
        return None


def main(argv: list[str], home: Home, environment: Mapping[str, str]) -> int:
    cut = argv.index("--") if "--" in argv else len(argv)
    options, unknown = (parser := _parser()).parse_known_args(argv[:cut])
    flags = [word for word in unknown if word.startswith("-") or options.action != "add"]
    if flags:
        parser.error(f"unrecognized arguments: {' '.join(flags)} (a server's own options go after --)")
    try:
        if options.action == "add":
            settings = _settings(options, options.target + unknown + argv[cut + 1 :])
            if not options.name.strip():
                raise ConfigError("Give the server a name.")
            add_server(options.name, settings, home, environment)
            print(f"Added {options.name}. Try it with: swifty-tui mcp list")
        elif options.action == "remove":
            remove_server(options.name, home)
            print(f"Removed {options.name}.")
        else:
            servers = _configured(home, environment, options.trust_project)
            hub = McpHub(servers, Path.cwd(), home, environment, Terminal())
            return asyncio.run(_list(hub) if options.action == "list" else _login(options.name, hub))
    except ConfigError as error:
        print(f"swifty-tui: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="swifty-tui mcp", description="Manage MCP servers.")
    actions = parser.add_subparsers(dest="action", required=True)
    add = actions.add_parser(
        "add",
        help="add a server to ~/.swifty/config.yaml",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add.add_argument("name")
    add.add_argument("target", nargs="*", default=[], metavar="URL | -- COMMAND")
    add.add_argument("-e", "--env", action="append", default=[], metavar="NAME=VALUE")
    add.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'")
    add.add_argument("-t", "--transport", choices=["stdio", "http", "sse"], help="found out if left out")
    add.add_argument("--cwd", help="where the command runs; the project by default")
    listing = actions.add_parser("list", help="connect to each server and show its state")
    actions.add_parser("remove", help="remove a server from ~/.swifty/config.yaml").add_argument("name")
    login = actions.add_parser("login", help="sign in to a server in the browser")
    login.add_argument("name")
    for action in (listing, login):
        action.add_argument("--trust-project", action="store_true", help="include this project's servers")
    return parser


def _settings(options: argparse.Namespace, target: list[str]) -> ServerSettings:
    if not target:
        raise ConfigError("Give the server's URL, or its command after --.")
    if re.match("https?://", target[0]):
        if target[1:] or options.env or options.cwd or options.transport == "stdio":
            raise ConfigError("A URL takes no arguments, --env, --cwd or --transport stdio.")
        return ServerSettings(url=target[0], headers=_pairs(options.header, ":"), type=options.transport)
    if options.header or options.transport in ("http", "sse"):
        raise ConfigError("--header and the http and sse transports need a URL that starts with http(s)://.")
    return ServerSettings(
        command=target[0], args=tuple(target[1:]), env=_pairs(options.env, "="), cwd=options.cwd
    )


def _pairs(written: list[str], separator: str) -> dict[str, str]:
    pairs = [text.partition(separator) for text in written]
    if not all(name.strip() and found for name, found, _ in pairs):
        raise ConfigError(
            f"Write each --env as NAME=VALUE and each --header as 'NAME: VALUE': a {separator} is missing."
        )
    return {name.strip(): value.strip() for name, _, value in pairs}


def _configured(
    home: Home, environment: Mapping[str, str], trust_project: bool
) -> Mapping[str, ServerSettings]:
    loaded = load_config(current_project(), home, environment, trust_project=trust_project)
    for warning in loaded.warnings:
        print(warning, file=sys.stderr)
    if any(line.startswith("mcp_servers.") for line in loaded.withheld):
        print("This project is not trusted, so its servers are left out (--trust-project).", file=sys.stderr)
    return loaded.config.mcp_servers


async def _list(hub: McpHub) -> int:
    if not hub.servers:
        print("No MCP servers. Add one with: swifty-tui mcp add NAME URL, or NAME -- COMMAND")
    try:
        hub.start()
        await hub.wait_ready(LIST_SECONDS)
        for server in hub.servers.values():
            print(_row(server, max(map(len, hub.servers))))
        return int(any(server.state not in ("ready", "off") for server in hub.servers.values()))
    finally:
        await hub.close()


async def _login(name: str, hub: McpHub) -> int:
    if not (server := hub.servers.get(name)):
        raise ConfigError(
            f"There is no MCP server named {name}. Configured: {', '.join(hub.servers) or 'none'}."
        )
    if not server.setup.settings.url:
        raise ConfigError(
            f"{name} runs as a local command, which takes its keys from `env`, not from a sign-in."
        )
    try:
        server.start()
        await server.settled.wait()
        if server.state == "ready":  # it may still want a sign-in for calls, or the user another account
            server.sign_in()
        elif server.state == "sign-in needed":
            server.reconnect()
        await server.settled.wait()
        print(_row(server, 0))
        return int(server.state != "ready")
    finally:
        await hub.close()


def _row(server: Server, width: int) -> str:
    detail = {
        "ready": f"{len(server.tools)} tools",
        "sign-in needed": f"run: swifty-tui mcp login {server.name}",
    }.get(server.state, server.reason)
    row = f"{server.name:<{width}}  {server.state:<14}  {detail}".rstrip()
    return "".join(character if character.isprintable() else " " for character in row)
