"""What a confined command may reach, said in a way that any back end can enforce."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from swifty_tui.execution.processes import Spawn
from swifty_tui.execution.sandbox.own_files import OwnFiles, Writes
from swifty_tui.protocol.values import PermissionMode

Access = Literal["none", "read", "write"]


class PathRules(Protocol):
    """What the sandbox needs to know of a session's permissions."""

    mode: PermissionMode
    added_folders: tuple[Path, ...]
    readable: tuple[Path, ...]  # such as saved outputs and skills
    protected_names: tuple[str, ...]
    own_files: OwnFiles
    history_lines: set[str]

    def access(self, path: str) -> Access:
        """What secrets, protected names and deny or ask rules leave of a path. A folder ends in a slash."""

    def may_read_outside(self, path: Path) -> bool:
        """Whether a path is free to read, as a secret is once an allow rule names it."""

    def restricted_folders(self) -> list[str]:
        """The paths at which the deny and ask rules start."""


@dataclass(frozen=True)
class SandboxPolicy:
    """Nothing is visible unless it is listed. All paths are real, and the longest one that applies wins."""

    readable: tuple[str, ...]
    writable: tuple[str, ...]
    hidden: tuple[str, ...]
    temporary: str  # writable, and the command's temporary folder
    network: bool = False
    links: Mapping[str, str] = field(default_factory=dict)  # other names for listed paths
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # what to show in place of a path
    # What must not be made in the project, although it does not exist yet and so cannot be listed. A back end
    # uses `access` if it can ask while the command runs, and otherwise the names.
    guarded: tuple[str, ...] = ()  # the folders in which that holds
    access: Callable[[str], Access] = lambda _: "write"
    protected_names: tuple[str, ...] = ()
    writes: Writes | None = None  # is told what the command writes in the guarded folders


class SandboxBackend(Protocol):
    name: str

    def prefix(self, policy: SandboxPolicy, cwd: Path) -> list[str]:
        """Returns the arguments to put before a program's own."""

    def spawner(self, policy: SandboxPolicy) -> AbstractContextManager[Spawn]:
        """Gives the function that must start those arguments. The program must end within the block."""

    def read_only_prefix(self, folders: Sequence[str]) -> list[str]:
        """Like `prefix`, for a program that may do anything but change these folders."""


def is_inside(path: str, folders: Iterable[str | Path]) -> bool:
    """Whether the path is one of the folders, or below one."""
    return f"{path}/".startswith(tuple(f"{str(folder).rstrip('/')}/" for folder in folders))
