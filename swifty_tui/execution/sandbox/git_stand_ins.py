"""Where the sandbox hides some of a repository's files, keeps git working and stops it from printing them.

Git would take such a file for changed, and `git diff` would stop at it. So the sandbox shows a copy of the
index in which those files are marked to be skipped. Git also holds their content, so the sandbox adds a
replacement for each version of them (see git-replace(1)). The repository itself is never written.
"""

import asyncio
import dataclasses
from collections.abc import Mapping
from pathlib import Path

from swifty_tui.base.paths import git_folder, main_checkout, make_private_folder, repository_root
from swifty_tui.execution.processes import SHELL
from swifty_tui.execution.sandbox.policy import SandboxBackend, SandboxPolicy, is_inside
from swifty_tui.execution.sandbox.probe import run_confined

TIMEOUT_SECONDS = 10
MAX_COMMITS = 2_000
REPLACEMENT = "[Hidden by the sandbox.]"
# The arguments are the index, the folder for the stand-ins, and the hidden paths.
PREPARE = f"""index=$1 own=$2; shift 2
export GIT_LITERAL_PATHSPECS=1
rm -f "$own"/index* "$own"/refs/replace/*
git ls-files -z -- "$@" > "$own/names" && [ -s "$own/names" ] && cp -p "$index" "$own/index" &&
  GIT_INDEX_FILE=$own/index git update-index --skip-worktree -z --stdin < "$own/names"

mkdir -p "$own/objects" "$own/info" "$own/refs/replace"
{{ echo "$own/objects"; cat "$(git rev-parse --git-path objects/info/alternates)"; }} > "$own/info/alternates"
replacement=$(echo '{REPLACEMENT}' | GIT_OBJECT_DIRECTORY=$own/objects git hash-object -w --stdin) || exit
git ls-files -s -- "$@" > "$own/hidden"
# A replacement holds for every file with that content, so what can be read anyway must get none.
{{ git hash-object --stdin < /dev/null
  git ls-files -s | grep -vxFf "$own/hidden" | cut -d' ' -f2
}} > "$own/public"
{{ cut -d' ' -f2 "$own/hidden"
  git rev-list --all -n {MAX_COMMITS} |
    git diff-tree --stdin --root -m -r --no-commit-id -- "$@" | cut -d' ' -f3,4 | tr ' ' '\\n'
}} | grep -vxFf "$own/public" | while read -r blob; do
  [[ $blob =~ ^0+$ ]] || echo "$replacement" > "$own/refs/replace/$blob"
done
"""


class GitStandIns:
    def __init__(self, project: Path, folder: Path) -> None:
        """`folder` is where the stand-ins are kept."""
        self._root, self._git = repository_root(project), git_folder(project)
        is_worktree = self._root != main_checkout(project)
        self._shared = main_checkout(project) / ".git" if is_worktree else self._git
        self._folder = folder.resolve()
        self._made_for: object = None
        self._lock = asyncio.Lock()

    async def added_to(
        self,
        policy: SandboxPolicy,
        backend: SandboxBackend,
        environment: Mapping[str, str],
        hides_history: bool,
    ) -> SandboxPolicy:
        if not self._root or not self._git or {str(self._git), str(self._shared)} & set(policy.writable):
            return policy
        index, copy = self._git / "index", self._folder / "index"
        hidden = [path for path in policy.hidden if is_inside(path, [self._root])]
        if not hidden or not index.is_file() or not is_inside(str(index), policy.readable):
            return policy
        async with self._lock:
            if (state := (index.stat().st_ctime_ns, hidden)) != self._made_for:
                make_private_folder(self._folder)
                # Git may run programs that the repository names, so this too runs in the sandbox.
                await run_confined(
                    backend,
                    dataclasses.replace(policy, writable=(*policy.writable, str(self._folder))),
                    [SHELL, "-c", PREPARE, "prepare", str(index), str(self._folder), *hidden],
                    cwd=self._root,
                    environment=environment,
                    timeout=TIMEOUT_SECONDS,
                    on_output=lambda _: None,
                )
                self._made_for = state
        stand_ins = {str(index): str(copy)} if copy.is_file() else {}
        stand_ins |= self._replacements() if hides_history else {}
        # A program that the repository names could have made a stand-in a link to a hidden file.
        is_sound = all(Path(path).resolve() == Path(path) for path in stand_ins.values())
        readable = (*policy.readable, str(self._folder))
        return dataclasses.replace(policy, stand_ins=stand_ins, readable=readable) if is_sound else policy

    def _replacements(self) -> dict[str, str]:
        assert self._shared
        refs, info = self._shared / "refs", self._shared / "objects/info"
        own_refs, own_info = self._folder / "refs", self._folder / "info"
        can_be_covered = all(path.is_dir() and path.resolve() == path for path in (refs, info, own_refs))
        if not can_be_covered or not any(own_refs.glob("replace/*")):
            return {}
        # A mount needs something to cover, so each of the real refs' folders and files gets an empty twin.
        real = [path for path in refs.iterdir() if path.name != "replace" and not path.is_symlink()]
        for twin in own_refs.iterdir():
            if twin.is_symlink() or (twin.is_file() and not (refs / twin.name).exists()):
                twin.unlink()
        for path in real:
            if path.is_dir():
                (own_refs / path.name).mkdir(exist_ok=True)
            else:
                (own_refs / path.name).touch()
        return {str(refs): str(own_refs), str(info): str(own_info)} | {str(path): str(path) for path in real}
