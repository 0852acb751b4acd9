"""What was switched on or off in a project, kept apart from the user's YAML."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from swifty_tui.base.paths import Home, write_private
from swifty_tui.base.record import Record


class Choice(Record, omit_defaults=True):
    enabled: bool | None = None  # None leaves it to the configuration
    tools_off: frozenset[str] = frozenset()
    old_handshake: bool = False  # the server speaks a revision before 2026, so probing it only costs time


class Choices:
    def __init__(self, project: Path, home: Home, complain: Callable[[str], None]) -> None:
        self._path = home.project_state(project) / "mcp.json"
        self._home = home
        self._complain = complain
        self._choices = self._read()

    def of(self, server: str) -> Choice:
        return self._choices.get(server, Choice())

    def update(self, server: str, **changes: object) -> None:
        choice = msgspec.structs.replace(self.of(server), **changes)
        if choice == self.of(server):
            return
        self._choices[server] = choice
        try:
            # Read again, since another copy of Swifty may have saved choices about other servers.
            write_private(self._path, msgspec.json.encode(self._read() | {server: choice}))
        except OSError as error:
            self._complain(f"Could not save {self._home.shorten(self._path)}: {error.strerror}.")

    def _read(self) -> dict[str, Choice]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=dict[str, Choice])
        except FileNotFoundError:
            return {}
        except (OSError, msgspec.DecodeError) as error:
            self._complain(f"Ignoring the MCP choices in {self._home.shorten(self._path)}: {error}.")
            return {}
