"""All that is needed to connect to one server."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import Home, write_private
from swifty_tui.base.record import Record
from swifty_tui.config.schema import ServerSettings
from swifty_tui.config.secrets import secrets_in
from swifty_tui.mcp.inputs import Inputs
from swifty_tui.mcp.interface import Host

KEPT_CHARS = 20_000


class Preference(Record, omit_defaults=True):
    enabled: bool | None = None  # None leaves it to the configuration
    tools_off: frozenset[str] = frozenset()
    old_handshake: bool = False  # the server speaks a revision before 2026, so probing it only costs time


class Preferences:
    """What Swifty remembers about a project's servers, such as which tools are switched off."""

    def __init__(self, project: Path, home: Home, warn: Callable[[str], None]) -> None:
        self._path = home.project_state(project) / "mcp.json"
        self._home = home
        self._warn = warn
        self._by_server = self._read()

    def of(self, server: str) -> Preference:
        return self._by_server.get(server, Preference())

    def update(self, server: str, **changes: object) -> None:
        changed = msgspec.structs.replace(self.of(server), **changes)
        if changed == self.of(server):
            return
        self._by_server[server] = changed
        try:
            # Read again, since another copy of Swifty may have saved preferences about other servers.
            write_private(self._path, msgspec.json.encode(self._read() | {server: changed}))
        except OSError as error:
            self._warn(f"Could not save {self._home.shorten(self._path)}: {error.strerror}.")

    def _read(self) -> dict[str, Preference]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, Preference])
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.DecodeError) as error:
            self._warn(f"Ignoring the MCP choices in {self._home.shorten(self._path)}: {error}.")
            return {}


class ServerLog:
    """The end of what a server has printed or logged."""

    def __init__(self, settings: ServerSettings, changed: Callable[[], None]) -> None:
        self.mask = Masker(secrets_in(msgspec.json.encode(settings).decode()))
        self._changed = changed
        self._text = ""

    def write(self, text: str) -> None:
        self._text = (self._text + text)[-KEPT_CHARS:]
        self._changed()

    def line(self, text: str) -> None:
        self.write(text + "\n")

    def __str__(self) -> str:
        return self.mask(self._text)


@dataclass
class ServerSetup:
    name: str
    settings: ServerSettings
    log: ServerLog
    project: Path
    home: Home
    environment: Mapping[str, str]
    host: Host
    preferences: Preferences
    inputs: Inputs
