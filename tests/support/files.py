"""Writes the files that users bring, also in the other ways in which editors save them."""

import json
import subprocess

SAVES = {
    "plain": str,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: f"\n\n{text}\n\n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
}


def write(path, content):
    if isinstance(content, dict):
        content = json.dumps(content, indent=2)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def add_worktree(project, name="second"):
    """Commits all that is there, and checks it out again beside the project."""
    git = ["git", "-C", project, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (
        ["add", "-A"],
        ["commit", "--allow-empty", "-qm", "All"],
        ["worktree", "add", "-q", f"../{name}"],
    ):
        subprocess.run([*git, *arguments], check=True)
    return project.parent / name


def unused(loaded):
    """What `/status` says is not used, by file."""
    return {source.path: source.unused for source in loaded.sources}
