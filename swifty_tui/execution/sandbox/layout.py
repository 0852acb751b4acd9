"""Works out the policy for a session's next command from its folders, its rules and what is on disk."""

import math
import os
import stat
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home, git_folder, main_checkout, make_private_folder, repository_root
from swifty_tui.config.schema import SandboxSettings
from swifty_tui.execution.sandbox.policy import Access, PathRules, SandboxPolicy, is_inside
from swifty_tui.execution.sandbox.scan import SensitivePathScanner
from swifty_tui.execution.sandbox.toolchains import SYSTEM, find_toolchains

MAX_RESTRICTED = 1_500  # each is a mount, and bubblewrap takes 9,000 arguments
# How deep to look for secrets in the system's folders that commonly have some.
SYSTEM_DEPTHS = {"/etc": 3, "/opt": 2, "/usr/src": 2, "/usr/local/etc": 2}


class Layout:
    def __init__(
        self,
        project: Path,
        home: Home,
        environment: Mapping[str, str],
        settings: SandboxSettings,
        rules: PathRules,
        temporary: Path,
    ) -> None:
        self._project, self._home, self._environment = project.resolve(), home, environment
        self._network, self._rules = settings.network, rules
        self._real_home = os.path.realpath(home.folder)
        self._temporary = os.path.realpath(temporary)
        self.cache = Path(os.path.realpath(home.project_state(project) / "cache"))
        # Resolved once, so that a command cannot widen the sandbox by putting a link in a folder's place.
        self._extra_read = _real_paths(project / home.expand(name) for name in settings.read)
        self._extra_write = _real_paths(project / home.expand(name) for name in settings.write)
        self.work_folders = list(_real_paths([project, *rules.added_folders]))
        self._repository = _repository_folders(self._project, self._real_home)
        self._scanners = {
            "write": SensitivePathScanner(self._access),
            "read": SensitivePathScanner(self._access),
        }
        self._system_scanner = SensitivePathScanner(self._system_access)
        self._lock = threading.Lock()

    def make_folders(self) -> None:
        for folder in (Path(self._temporary), self.cache):
            make_private_folder(folder)

    def policy(self) -> SandboxPolicy:
        """Looks at the disk, so call it on a thread. Raises `ToolError` if there can be no sandbox here."""
        if is_inside(self._real_home, [self._project]):
            raise ToolError("the project holds your whole home folder; start Swifty in a project's folder")
        work = [*self.work_folders, *self._extra_write]
        tools = _real_paths(find_toolchains(self._project, self._home, self._environment, work))
        system = _real_paths([*SYSTEM, "/etc/resolv.conf"] if self._network else SYSTEM)
        own = _real_paths(path for path in self._rules.readable if not is_inside(str(path), work))
        given = [path for path in (*self._extra_read, *self._repository) if not is_inside(path, work)]
        visible = [*work, *given, *tools, *own, *system]

        with self._lock:
            restricted = self._restricted(work, given, [*tools, *own], visible)
        hidden = {path for path, access in restricted.items() if access == "none"}
        hidden |= {path for path in _listening_sockets() if is_inside(path, visible)}
        if not is_inside(self._real_home, [*work, *given]):
            hidden.add(self._real_home)
        else:
            hidden.add(os.path.realpath(self._home.swifty))
        read_only = [path for path in restricted if path not in hidden]
        if len(restricted) > MAX_RESTRICTED:
            raise ToolError(f"over {MAX_RESTRICTED:,} files here are secrets or under a rule of their own")

        may_write = self._rules.mode == "auto"
        writable = [path for path in work if may_write and path not in restricted]
        # A folder inside another needs no entry, which would also uncover what is restricted around it.
        shown = [*given, *tools, *own, *system, *([] if may_write else work)]
        readable = [path for path in shown if not _is_shown_by_parent(path, visible, hidden)]
        names = {
            **system,
            **tools,
            **self._extra_read,
            **self._extra_write,
            **_real_paths([self._home.folder]),
        }
        return SandboxPolicy(
            readable=(*dict.fromkeys([*readable, *read_only]),),
            writable=(*writable, str(self.cache), self._temporary),
            hidden=tuple(sorted(hidden)),
            temporary=self._temporary,
            network=self._network and may_write,
            links={name: real for real, written in names.items() for name in written if name != real},
            guarded=tuple(writable),
            access=self._access,
            protected_names=self._rules.protected_names,
        )

    def _restricted(
        self, work: list[str], given: list[str], installed: list[str], visible: list[str]
    ) -> dict[str, Access]:
        """Finds the existing paths that must be hidden or read-only."""
        found: dict[str, Access] = {}
        for folder, depth in SYSTEM_DEPTHS.items():
            found |= self._system_scanner.restricted(os.path.realpath(folder), "read", depth)
        ruled = [path for path in self._rules.restricted_folders() if is_inside(path, visible)]
        for root in dict.fromkeys([*installed, *ruled, *given, *work]):
            usual: Access = "write" if is_inside(root, work) else "read"
            access = self._access(root + "/" * os.path.isdir(root))  # noqa: PTH112 (Path raises if it is closed)
            if access not in (usual, "write"):
                found[root] = access
            is_scanned_with_work = usual == "write" and root not in work
            if access != "none" and not is_scanned_with_work:
                is_shallow = root not in (*work, *given, *ruled) or ".git" in Path(root).parts
                found |= self._scanners[usual].restricted(root, usual, 1 if is_shallow else math.inf)
        real: dict[str, Access] = {}
        for path, access in found.items():
            if access == "none" and self._is_opened(path):
                access = "read"
            target = os.path.realpath(path)  # a mount cannot cover a link, only what it leads to
            is_needed = is_inside(target, visible if access == "none" else work)
            if is_needed and os.path.lexists(target) and real.get(target) != "none":
                real[target] = access
        return real

    def _is_opened(self, path: str) -> bool:
        """Whether this is a secret that one of the user's allow rules names."""
        return self._access(path) == "none" and self._rules.may_read_outside(Path(path))

    def _access(self, path: str) -> Access:
        """Like the rules' own answer, except that `sandbox.write` can name a protected path to open it."""
        access = self._rules.access(path)
        opened = [folder for folder in self._extra_write if Path(folder).name in self._rules.protected_names]
        return "write" if access == "read" and is_inside(path, opened) else access

    def _system_access(self, path: str) -> Access:
        """Hides what only this user may read, such as /etc/shadow for root. Certificates are public."""
        with suppress(OSError):
            status = os.lstat(path)
            if not status.st_mode & stat.S_IROTH and status.st_size and os.access(path, os.R_OK):
                return "none"
        return "read" if path.endswith(".pem") else self._rules.access(path)


def _real_paths(paths: Iterable[str | Path]) -> dict[str, list[str]]:
    """Maps each real path that exists to the names under which it was given."""
    found: dict[str, list[str]] = {}
    for path in paths:
        if os.access(path, os.F_OK):
            found.setdefault(os.path.realpath(path), []).append(os.path.normpath(path))
    return found


def _is_shown_by_parent(path: str, visible: list[str], hidden: set[str]) -> bool:
    above = [folder for folder in (*visible, *hidden) if path.startswith(f"{folder}/")]
    return bool(above) and max(above, key=len) not in hidden


def _repository_folders(project: Path, home: str) -> list[str]:
    """Returns what git needs besides the project: the rest of its checkout, and a worktree's git folder."""
    root, git = repository_root(project), git_folder(project)
    if not root or not git or is_inside(home, [root]):
        return []
    if (main := main_checkout(project)) != root:
        return [str(root), str(main / ".git")]
    # A `.git` file can name any folder, so it counts only if that folder names this checkout in turn.
    with suppress(OSError, ValueError):
        if (git / "gitdir").is_file():  # a worktree of a bare repository
            if (git / (git / "gitdir").read_text().strip()).resolve() == root / ".git":
                return [str(root), str(git.parent.parent)]
        elif any(git.is_relative_to(above / ".git/modules") for above in root.parents):
            return [str(root), str(git)]
    return [str(root)]


def _listening_sockets() -> list[str]:
    """Returns the paths of the host's Unix sockets, to which even a read-only folder lets one connect."""
    table = Path("/proc/net/unix")
    rows = os.fsdecode(table.read_bytes()).splitlines() if table.exists() else []
    names = {row[row.index(" /") + 1 :] for row in rows if " /" in row}
    return [os.path.realpath(name) for name in names if os.access(name, os.W_OK) and Path(name).is_socket()]
