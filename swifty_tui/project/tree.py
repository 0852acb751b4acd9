"""Lists and searches a folder with git, which is fast and knows .gitignore, in a repository or not."""

import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import repository_root
from swifty_tui.execution.processes import Listener, run_program
from swifty_tui.project.files import as_text, explained
from swifty_tui.project.globs import escape_glob, expand_braces

TIMEOUT_SECONDS = 60
# Git reads the whole of a file to find that it is binary, unless it is told. And a project's own
# attributes, such as -diff on a lock file, must not hide text from a search.
BINARY_SUFFIXES = (".pyc", ".so", ".dylib", ".o", ".class", ".jar", ".wasm", ".png", ".jpg", ".gz", ".zip")
ATTRIBUTES = "* !diff\n" + "".join(f"*{suffix} -diff\n" for suffix in BINARY_SUFFIXES)


@dataclass(frozen=True)
class Tree:
    """A folder, seen from the root whose ignore files govern it."""

    root: Path
    folder: Path
    environment: Mapping[str, str]

    def pathspecs(self, patterns: str) -> list[str]:
        """Turns Grep's `include` into git's pathspecs."""
        prefix = "".join(escape_glob(part) + "/" for part in self.folder.relative_to(self.root).parts)
        wanted, excluded = split_includes(patterns)
        return [f":(glob){prefix}{one}" for one in wanted] + [
            f":(glob,exclude){prefix}{one}" for one in excluded
        ]

    async def git(self, arguments: Sequence[str], on_output: Listener, **variables: str) -> int:
        errors = bytearray()
        with explained("run git, which searches need"):
            status = await run_program(
                ["git", *arguments],
                cwd=self.root,
                environment={**self.environment, "GIT_WORK_TREE": str(self.root), "LC_ALL": "C", **variables},
                timeout=TIMEOUT_SECONDS,
                on_output=on_output,
                on_errors=errors.extend,
            )
        if status is None:
            raise ToolError(f"The search took more than {TIMEOUT_SECONDS}s. Narrow the path or the pattern.")
        if status > 1:
            raise ToolError("The search failed: " + as_text(errors[-500:]).removeprefix("fatal: ").strip())
        return status

    async def files(self) -> bytes:
        """Lists the paths below the folder, each between two NULs. Nested repositories are included."""
        output = bytearray(b"\0")
        inside = self.folder.relative_to(self.root)
        command = ["--literal-pathspecs", "ls-files", "-z", "--others", "--exclude-standard"]
        await self.git([*command, "--", str(inside)], output.extend)
        listing = bytes(output)
        if inside.parts:
            listing = listing.replace(b"\0" + os.fsencode(inside) + b"/", b"\0")
        # Git names a nested repository, with a final slash, and does not enter it.
        pieces = listing.split(b"/\0")
        for at, piece in enumerate(pieces[:-1]):
            before, separator, name = piece.rpartition(b"\0")
            nested = self.folder / os.fsdecode(name)
            paths = (await Tree(nested, nested, self.environment).files()).split(b"\0")[1:-1]
            pieces[at] = before + separator + b"".join(b"%s/%s\0" % (name, path) for path in paths)
        return b"".join(pieces)


@contextlib.asynccontextmanager
async def open_tree(folder: Path, project: Path, environment: Mapping[str, str]) -> AsyncIterator[Tree]:
    """Opens a folder with a blank repository, since the project's own could name programs to run."""
    fallback = project if folder.is_relative_to(project) else folder
    root = repository_root(folder) or fallback
    with explained("search"), tempfile.TemporaryDirectory(prefix="swifty-") as name:
        blank = Path(name)
        for part in ("objects", "refs", "info"):
            (blank / part).mkdir()
        (blank / "HEAD").write_text("ref: refs/heads/main\n")
        (blank / "info/attributes").write_text(ATTRIBUTES)
        if (excludes := root / ".git/info/exclude").is_file():
            (blank / "info/exclude").symlink_to(excludes)
        inherited = {key: value for key, value in environment.items() if not key.startswith("GIT_")}
        tree = Tree(root, folder, {**inherited, "GIT_DIR": name})
        # A folder that is asked for by name is searched even if it is ignored.
        if folder != root and (
            ".git" in folder.relative_to(root).parts
            or await tree.git(["check-ignore", "-q", "--", str(folder)], lambda _: None) == 0
        ):
            tree = Tree(folder, folder, tree.environment)
        yield tree


def split_includes(include: str) -> tuple[list[str], list[str]]:
    """Returns the wanted and the excluded patterns of Grep's `include`, such as `*.{c,h},!test_*`."""

    def anchored(pattern: str) -> str:
        return pattern.removeprefix("./") if "/" in pattern else f"**/{pattern}"

    given = [one.strip() for choice in expand_braces(include) for one in choice.split(",")]
    wanted = [one for one in given if one and not one.startswith("!")] or ["*"]
    return [anchored(one) for one in wanted], [anchored(one[1:]) for one in given if one.startswith("!")]
