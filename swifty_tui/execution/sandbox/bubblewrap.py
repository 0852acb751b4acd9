"""The back end for Linux. Bubblewrap builds a file system from the policy's paths, in new namespaces."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from swifty_tui.execution.processes import Spawn
from swifty_tui.execution.sandbox.policy import SandboxPolicy, is_inside
from swifty_tui.execution.sandbox.write_guard import guard_writes


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, program: str) -> None:
        self._program = program

    def prefix(self, policy: SandboxPolicy, cwd: Path) -> list[str]:
        visible = (*policy.readable, *policy.writable)
        # Without these, a write next to a project in /tmp would seem to work, in the private /tmp.
        in_tmp = {"/".join(path.split("/")[:3]) for path in visible if path.startswith("/tmp/")}
        closed = [*filter(os.path.isdir, policy.hidden), *sorted(in_tmp - {*visible, *policy.hidden})]
        if "/tmp" in visible:
            closed = [folder for folder in closed if folder in policy.hidden]

        mounts = {"/dev": ["--dev"], "/proc": ["--proc"], "/tmp": ["--bind", policy.temporary]}
        mounts |= {path: ["--ro-bind-try", path] for path in policy.readable}
        mounts |= {path: ["--bind-try", path] for path in policy.writable}
        mounts |= {path: ["--ro-bind", other] for path, other in policy.stand_ins.items()}
        # A device cannot be opened on such a mount, and programs that look for a file pass over it.
        mounts |= {path: ["--ro-bind", "/dev/null"] for path in policy.hidden}
        mounts |= {path: ["--tmpfs"] for path in closed}
        for link, target in policy.links.items():
            nearest = max((path for path in mounts if is_inside(link, [path])), key=len, default=None)
            if nearest is None or nearest in closed:  # otherwise the link itself is visible
                mounts[link] = ["--symlink", target]

        arguments = [self._program, "--unshare-all", "--cap-drop", "ALL", "--die-with-parent"]
        if policy.network:
            arguments.append("--share-net")
        for path in sorted(mounts, key=len):
            arguments += [*mounts[path], path]
        for folder in closed:
            # Tools that walk the project stop at a folder that they cannot list, so it is shown as empty.
            is_passage = any(path.startswith(f"{folder}/") for path in visible)
            arguments += ["--chmod", "0111" if is_passage else "0555", folder, "--remount-ro", folder]
        # Root can change the kernel's settings through /proc, even with no capabilities.
        arguments += ["--remount-ro", "/proc", "--remount-ro", "/"]
        return [*arguments, "--setenv", "TMPDIR", "/tmp", "--chdir", str(cwd), "--"]

    def spawner(self, policy: SandboxPolicy) -> AbstractContextManager[Spawn]:
        return guard_writes(policy)

    def read_only_prefix(self, folders: Sequence[str]) -> list[str]:
        mounts = [word for folder in folders for word in ("--ro-bind-try", folder, folder)]
        return [self._program, "--dev-bind", "/", "/", *mounts, "--cap-drop", "ALL", "--"]
