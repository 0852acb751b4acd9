"""Where things are on disk, and how Swifty writes its own files."""

import hashlib
import importlib.util
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    """The user's home folder, with the places in it where Swifty keeps its files."""

    folder: Path

    @property
    def swifty(self) -> Path:
        return self.folder / ".swifty"

    @property
    def config(self) -> Path:
        return self.swifty / "config.yaml"

    @property
    def sessions(self) -> Path:
        return self.swifty / "sessions"

    @property
    def outputs(self) -> Path:
        return self.swifty / "tool_results"

    def project_state(self, project: Path) -> Path:
        """The folder for what is remembered about a project, out of that project's reach."""
        digest = hashlib.sha256(os.fsencode(project)).hexdigest()[:16]
        return self.swifty / "projects" / f"{project.name[:40]}-{digest}"

    def shorten(self, path: Path) -> str:
        """Writes a path below the home folder with a leading `~`."""
        return f"~/{path.relative_to(self.folder)}" if self.folder in path.parents else str(path)

    def expand(self, name: str) -> str:
        """Replaces a leading `~` or `~user`. The name of an unknown user stays as it is."""
        if name.partition("/")[0] == "~":
            return f"{self.folder}{name[1:]}"
        return os.path.expanduser(name)  # noqa: PTH111


def make_private_folder(folder: Path) -> None:
    """Like `mkdir -p`, but every new level is closed to other users."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def write_atomically(path: Path, data: bytes, mode: int) -> None:
    """Leaves either the old content or the new, whenever the process dies."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".swifty-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            os.fchmod(descriptor, mode)
        Path(draft).replace(path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


def write_private(path: Path, data: bytes) -> None:
    make_private_folder(path.parent)
    write_atomically(path, data, 0o600)


def repository_root(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if os.path.lexists(above / ".git")), None)


def git_folder(project: Path) -> Path | None:
    """Finds the repository's own files. Those of a linked worktree or a submodule are elsewhere."""
    if not (root := repository_root(project)):
        return None
    with suppress(OSError, ValueError):
        if (root / ".git").is_file():
            return (root / (root / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
    return root / ".git"


def main_checkout(project: Path) -> Path:
    """Returns the root of the repository that a subfolder or a worktree belongs to, or else the project."""
    root, git = repository_root(project), git_folder(project)
    if not (root and git):
        return project
    with suppress(OSError, ValueError):
        # The link must hold both ways, or any folder could claim another repository's grants.
        points_back = (git / (git / "gitdir").read_text().strip()).resolve() == (root / ".git").resolve()
        if points_back and git.parent.name == "worktrees" and git.parent.parent.name == ".git":
            return git.parents[2]
    return root


def current_branch(project: Path) -> str:
    """Reads the branch from the repository's files, which is quicker than git and runs nothing."""
    with suppress(OSError, ValueError):
        if (git := git_folder(project)) and (git / "HEAD").is_file():
            head = (git / "HEAD").read_text().strip()
            return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:8]
    return ""


def litellm_folder() -> Path:
    """Finds litellm's files without importing it, which takes seconds."""
    litellm = importlib.util.find_spec("litellm")
    assert litellm and litellm.origin
    return Path(litellm.origin).parent
