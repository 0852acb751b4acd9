"""Keeps git working in a sandbox that hides some of the files that it tracks.

Git would take such a file for changed, and `git diff` would stop at it. So the sandbox shows a copy of the
index in which those files are marked to be skipped.
"""

import asyncio
import dataclasses
from collections.abc import Mapping
from pathlib import Path

from swifty_tui.base.paths import git_folder, make_private_folder, repository_root
from swifty_tui.execution.processes import SHELL
from swifty_tui.execution.sandbox.policy import SandboxBackend, SandboxPolicy, is_inside
from swifty_tui.execution.sandbox.probe import run_confined

TIMEOUT_SECONDS = 10
# The arguments are the index, its copy and the hidden paths. It fails if none of them is tracked.
MARK_SKIPPED = """index=$1 copy=$2; shift 2
git --literal-pathspecs ls-files -z -- "$@" > "$copy.names" && [ -s "$copy.names" ] &&
cp -p "$index" "$copy" &&
GIT_INDEX_FILE=$copy git update-index --skip-worktree -z --stdin < "$copy.names"
"""


class IndexStandIn:
    def __init__(self, project: Path, folder: Path) -> None:
        """`folder` is where the copy is kept."""
        self._root, self._git = repository_root(project), git_folder(project)
        self._made_for: object = None
        self._folder = folder.resolve()
        self._stand_ins: dict[str, str] = {}
        self._lock = asyncio.Lock()

    async def added_to(
        self, policy: SandboxPolicy, backend: SandboxBackend, environment: Mapping[str, str]
    ) -> SandboxPolicy:
        if not self._root or not self._git or str(self._git) in policy.writable:
            return policy
        index = self._git / "index"
        hidden = [path for path in policy.hidden if is_inside(path, [self._root])]
        if not hidden or not index.is_file() or not is_inside(str(index), policy.readable):
            return policy
        async with self._lock:
            if (state := (index.stat().st_ctime_ns, hidden)) != self._made_for:
                copy = self._new_copy()
                # Git may run programs that the repository names, so this too runs in the sandbox.
                status = await run_confined(
                    backend,
                    dataclasses.replace(policy, writable=(*policy.writable, str(self._folder))),
                    [SHELL, "-c", MARK_SKIPPED, "mark", str(index), str(copy), *hidden],
                    cwd=self._root,
                    environment=environment,
                    timeout=TIMEOUT_SECONDS,
                    on_output=lambda _: None,
                )
                self._stand_ins = {str(index): str(copy)} if status == 0 and not copy.is_symlink() else {}
                self._made_for = state
        return dataclasses.replace(policy, stand_ins=self._stand_ins)

    def _new_copy(self) -> Path:
        """Returns a free path for the copy. A running job keeps the one that it has."""
        make_private_folder(self._folder)
        copy = self._folder / "index"
        for stale in (copy, copy.with_suffix(".lock")):  # a kill leaves git's lock
            stale.unlink(missing_ok=True)
        return copy
