"""Makes a git worktree, in which a second task can go on beside the first."""

import itertools
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from swifty_tui.base.errors import UserError
from swifty_tui.base.paths import main_checkout, repository_root

NAME = re.compile(r"\w[\w./-]{0,80}")


def open_worktree(project: Path, name: str, environment: Mapping[str, str]) -> Path:
    """Returns the project's place in the worktree `REPOSITORY-NAME`. A new one gets the branch NAME."""
    if not (root := repository_root(project)):
        raise UserError("--worktree needs a git repository, and this folder is not in one.")
    if name and not NAME.fullmatch(name):
        raise UserError(
            f"{name[:80]!r} cannot name a worktree: use letters, digits and dashes. "
            "A first message goes before --worktree."
        )
    main = main_checkout(project)

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["git", *arguments],
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def folder_for(name: str) -> Path:
        return main.with_name(f"{main.name}-{name.replace('/', '-')}")

    def has_branch(name: str) -> bool:
        return git("show-ref", "--verify", "--quiet", f"refs/heads/{name}").returncode == 0

    numbered = (f"task-{number}" for number in itertools.count(1))
    name = name or next(free for free in numbered if not folder_for(free).exists() and not has_branch(free))
    folder = folder_for(name)
    if not folder.exists():
        git("worktree", "remove", str(folder))  # git still lists one whose folder was deleted by hand
        place = [str(folder), name] if has_branch(name) else ["-b", name, str(folder), "HEAD"]
        if (made := git("worktree", "add", "--quiet", *place)).returncode:
            raise UserError(f"git could not make the worktree: {made.stderr.strip().removeprefix('fatal: ')}")
    elif main_checkout(folder) != main or repository_root(folder) != folder:
        raise UserError(f"{folder} exists and is not a worktree of this repository. Choose another name.")
    inside = folder / project.relative_to(root)
    return inside if inside.is_dir() else folder
