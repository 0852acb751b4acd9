"""Asks git which paths it would ignore."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from subprocess import PIPE

from swifty_tui.base.errors import UserError
from swifty_tui.base.paths import git_folder
from swifty_tui.execution.processes import find_program, signal_group

TIMEOUT_SECONDS = 60
POLL_SECONDS = 0.05


class IgnoreRules:
    """Runs only `check-ignore` and `ls-files`, which write nothing and start no filter or hook."""

    def __init__(
        self, project: Path, blank_repository: Path, environment: Mapping[str, str], stop: threading.Event
    ) -> None:
        if not (program := find_program("git", environment, project)):
            raise UserError("git is not installed")
        self._program = program
        self._stop = stop
        self._blank_repository = blank_repository
        inherited = {name: value for name, value in environment.items() if not name.startswith("GIT_")}
        # With no protocol allowed, a partial clone cannot fetch.
        self._environment = {**inherited, "GIT_ALLOW_PROTOCOL": "", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        self._tracked: dict[bytes, set[bytes]] = {}

    def ignored(self, root: bytes, paths: Sequence[bytes]) -> set[bytes]:
        """Picks the ignored ones from absolute paths below `root`, which need not be a repository."""
        # The leading dot keeps git from reading a name that starts with a colon as a pattern.
        names = b"".join(b".%s\0" % path[len(root) :] for path in paths)
        matching = self._git(root, ["check-ignore", "--no-index", "--stdin", "-z"], names)
        return {root + name[1:] for name in matching} - self._tracked_anyway(root) if matching else set()

    def forget(self) -> None:
        """Makes the next question read each repository's index again."""
        self._tracked.clear()

    def _tracked_anyway(self, root: bytes) -> set[bytes]:
        """Returns the files that are tracked though a rule matches them, and the folders above them."""
        if root not in self._tracked:
            paths = set()
            for name in self._git(root, ["ls-files", "--cached", "--ignored", "--exclude-standard", "-z"]):
                while name:
                    paths.add(root + b"/" + name)
                    name = name.rpartition(b"/")[0]
            self._tracked[root] = paths
        return self._tracked[root]

    def _git(self, root: bytes, arguments: list[str], stdin: bytes = b"") -> list[bytes]:
        # Where `.git` is missing or broken, the .gitignore files still hold.
        for repository in (".git", self._blank_repository):
            options = [f"--git-dir={repository}", "--work-tree=.", "-c", "core.fsmonitor="]
            done = self._run([self._program, *options, *arguments], root, stdin)
            if done.returncode in (0, 1):
                return done.stdout.split(b"\0")[:-1]
        raise subprocess.SubprocessError(f"git said: {done.stderr.decode(errors='replace').strip()[-200:]}")

    def _run(self, command: list[str], folder: bytes, stdin: bytes) -> subprocess.CompletedProcess[bytes]:
        """Like `subprocess.run`, but it gives up as soon as Swifty closes."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with (
            subprocess.Popen(
                command,
                cwd=folder,
                env=self._environment,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                start_new_session=True,
            ) as process,
            ThreadPoolExecutor(1) as pool,
        ):
            talk = pool.submit(process.communicate, stdin)
            while wait([talk], POLL_SECONDS).not_done:
                if self._stop.is_set() or time.monotonic() > deadline:
                    signal_group(process.pid, signal.SIGKILL)
                    raise subprocess.SubprocessError("git did not answer in time")
            return subprocess.CompletedProcess(command, process.returncode, *talk.result())


def rule_files(root: bytes) -> list[bytes]:
    """Returns the files inside a repository's git folder that decide what is ignored."""
    git = git_folder(Path(os.fsdecode(root)))
    return [bytes(git / name) for name in ("index", "info/exclude")] if git else []
