"""Runs a session's commands, in the sandbox or outside it, with an environment that leaks no secret."""

import asyncio
import dataclasses
import glob
import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import Masker, embedded_secrets, is_secret_variable, secret_values
from swifty_tui.base.paths import Home, git_folder, main_checkout
from swifty_tui.config.schema import Config
from swifty_tui.execution.processes import SHELL, Listener, run_program
from swifty_tui.execution.sandbox.git_stand_ins import GitStandIns
from swifty_tui.execution.sandbox.layout import Layout
from swifty_tui.execution.sandbox.own_files import Writes
from swifty_tui.execution.sandbox.policy import PathRules, SandboxPolicy, is_inside
from swifty_tui.execution.sandbox.probe import NOT_INSTALLED, find_backend, probe_sandbox, run_confined
from swifty_tui.protocol.values import Protection

# Nobody is there to page or to answer, and `cd` must go where the permissions expect.
UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "CDPATH": "",
}
# The variables that send a tool to the sandbox's cache folder, each with its part of it.
CACHES = {
    "XDG_CACHE_HOME": "",
    "GOCACHE": "go-build",
    "npm_config_cache": "npm",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv",
    "CCACHE_DIR": "ccache",
}
# Tools that install into the user's cache, and would no longer find it there.
INSTALLED_IN_CACHE = {
    "POETRY_VIRTUALENVS_PATH": ".cache/pypoetry/virtualenvs",
    "COREPACK_HOME": ".cache/node/corepack",
    "PLAYWRIGHT_BROWSERS_PATH": ".cache/ms-playwright",
}
# `grep -r` fails at a file that it cannot open, so this function has it pass over the hidden secrets.
GREP_FUNCTION = """() { local word options=0 skip=()
  for word; do
    [[ $word == -- ]] && break
    [[ $word =~ ^(-[a-zA-Z]*[rR]|--(dereference-)?recursive) ]] && skip=(%s)
    options=$((options + 1))
  done
  # A secret that the command names must still fail, and BusyBox's grep has no --exclude.
  for word in ${skip[@]+"${skip[@]}"}; do [[ "$* " == *[\\ /]"${word#*=} "* ]] && skip=(); done
  [[ ${skip-} ]] && ! command grep -qs --exclude=x x <<< x 2>/dev/null && skip=()
  command grep "${@:1:options}" ${skip[@]+"${skip[@]}"} "${@:options+1}"
}"""
REFUSED_ACCESS = re.compile(
    r"(?i)read-only file system|permission denied|operation not permitted|resource busy"
    r"|\bE(?:ROFS|ACCES|PERM)\b"
)
NO_NETWORK = re.compile(
    r"(?i)network is unreachable|connection refused"
    r"|(?:could not|couldn't|failed to|cannot) (?:resolve|connect)"
    r"|name resolution|name or service not known|dial tcp|\bE(?:AI_AGAIN|NOTFOUND|NETUNREACH|CONNREFUSED)\b"
)
NOT_FOUND = re.compile(
    r"(?i)no such (?:file|process)|command not found|not a git repository|\bENOENT\b|^bwrap:"
)


class CommandRunner:
    def __init__(
        self,
        project: Path,
        home: Home,
        environment: Mapping[str, str],
        config: Config,
        *,
        rules: PathRules,
        mask: Masker,
        temporary: Path,
        model_keys: Callable[[], Iterable[str | None]] = tuple,
    ) -> None:
        """`temporary` is the conversation's own temporary folder, which is made when it is first needed."""
        self._project, self._home, self._launch_environment = project, home, environment
        self._config, self._rules, self._mask, self._model_keys = config, rules, mask, model_keys
        self._layout = Layout(project, home, environment, config.sandbox, rules, temporary)
        self._git = GitStandIns(project, temporary.with_name("sandbox") / "git")
        self._backend = find_backend(environment, project)
        self._probing: asyncio.Task[None] | None = None
        self._backend_works = False
        self.protection = Protection() if self._backend else Protection("off", NOT_INSTALLED)
        mask.add(secret_values(environment))
        self._mask_git_tokens()

    @property
    def environment(self) -> dict[str, str]:
        """The environment as it was at launch, without the model's keys."""
        keys = set(filter(None, self._model_keys()))
        is_key = Masker(keys)
        return {
            name: value
            for name, value in self._launch_environment.items()
            if name in self._config.pass_env or (value.strip() not in keys and is_key(value) == value)
        }

    async def ready(self) -> bool:
        """Returns whether the sandbox works. The first call finds that out."""
        if self.protection.state == "starting":
            self._probing = self._probing or asyncio.create_task(self._probe())
            await asyncio.shield(self._probing)
        return self.protection.state == "on"

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        on_output: Listener,
        confined: bool = False,
        own_shell: bool = False,
    ) -> int | None:
        """Runs a line in the project. Returns its exit status, or None after a time-out.

        With `own_shell` it runs in the user's interactive shell, which knows their aliases.
        """
        self._mask_git_tokens()
        try:
            if confined:
                return await self._run_confined(command, timeout, on_output)
            arguments = self._in_own_shell(command) if own_shell else [SHELL, "-c", command]
            return await run_program(
                arguments,
                cwd=self._project,
                environment=self.environment | UNATTENDED,
                timeout=timeout,
                on_output=on_output,
            )
        except OSError as error:
            cause = ": ".join(str(part) for part in (error.strerror or error, error.filename) if part)
            raise ToolError(f"Could not start the command: {cause}.") from error

    def failure_note(self, status: int | None, output_tail: str) -> str:
        """Returns a remark for the model if the sandbox may be why a confined command failed."""
        planning = self._rules.mode == "plan"
        # A pipe to `tail` hides the exit status, so the plainest signs count even after a success.
        if REFUSED_ACCESS.search(output_tail) and (status != 0 or _ends_with(REFUSED_ACCESS, output_tail)):
            writable = (
                "in plan mode only /tmp is writable" if planning else "only the project and /tmp are writable"
            )
            cause = f"{writable}, .git and settings are read-only, and secrets are hidden"
        elif NO_NETWORK.search(output_tail) and (status != 0 or _ends_with(NO_NETWORK, output_tail)):
            if self._config.sandbox.network and not planning:
                return ""
            cause = "it has no network, and cannot reach a server that another command started"
        elif status != 0 and NOT_FOUND.search(output_tail):
            cause = "it hides other processes and most files outside the project, and has its own /tmp"
        elif status != 0 and (withheld := [name for name in self._withheld() if name in output_tail]):
            cause = f"it does not pass on {withheld[0]}"
        else:
            return ""
        remedy = "" if planning else " If so, call again with outside_sandbox, and the user will be asked."
        return f"[The sandbox may be the cause: {cause}.{remedy}]"

    async def read_only_prefix(self) -> list[str] | None:
        """Returns the arguments that run a program as usual, except that it cannot change the project."""
        await self.ready()
        if not (self._backend and self._backend_works):
            return None
        return self._backend.read_only_prefix(self._layout.work_folders)

    async def _probe(self) -> None:
        protection = await probe_sandbox(self._launch_environment, self._backend)
        self._backend_works = protection.state == "on"
        try:
            if self._backend_works:
                await asyncio.to_thread(self._layout.policy)
        except (ToolError, OSError) as error:
            protection = Protection("off", str(error))
        self.protection = protection

    async def _run_confined(self, command: str, timeout: float, on_output: Listener) -> int | None:
        try:
            if not await self.ready() or not self._backend:
                raise ToolError(self.protection.detail)
            self._layout.make_folders()
            policy = await asyncio.to_thread(self._layout.policy)
        except ToolError as error:
            self.protection = Protection("off", str(error))
            raise ToolError(f"The command did not run, since there is no sandbox: {error}.") from error
        environment = self._confined_environment()
        hides_history = command.strip() not in self._rules.history_lines
        policy = await self._git.added_to(policy, self._backend, environment, hides_history)
        writes, is_silent = Writes(self._rules.own_files), True

        def pass_on(output: bytes) -> None:
            nonlocal is_silent
            is_silent = is_silent and not output
            on_output(output)

        status = await run_confined(
            self._backend,
            dataclasses.replace(policy, writes=writes),
            [SHELL, "-c", command],
            cwd=self._project.resolve(),
            environment=environment | self._grep_function(policy),
            timeout=timeout,
            on_output=pass_on,
        )
        await asyncio.to_thread(writes.finish)
        if status and is_silent and writes.refused:  # as `git stash` is
            on_output(os.fsencode(f"{writes.refused}: Permission denied\n"))
        return status

    def _grep_function(self, policy: SandboxPolicy) -> dict[str, str]:
        """Returns the variable that defines it. Grep skips by name, so the name must be hidden everywhere."""
        names = {Path(path).name for path in policy.hidden if is_inside(path, self._layout.work_folders)}
        skipped = [name for name in sorted(names) if self._rules.access(f"/{name}") == "none"]
        options = shlex.join(f"--exclude={glob.escape(name)}" for name in skipped)
        return {"BASH_FUNC_grep%%": GREP_FUNCTION % options} if skipped else {}

    def _withheld(self) -> set[str]:
        """The variables that a confined command does not get."""
        secret = {name for name, value in self._launch_environment.items() if is_secret_variable(name, value)}
        return secret - set(self._config.pass_env)

    def _confined_environment(self) -> dict[str, str]:
        withheld = self._withheld()
        kept = {name: value for name, value in self.environment.items() if name not in withheld}
        installed = {name: self._home.folder / folder for name, folder in INSTALLED_IN_CACHE.items()}
        found = {name: str(folder) for name, folder in installed.items() if folder.is_dir()}
        caches = {name: str(self._layout.cache / part) for name, part in CACHES.items()}
        return found | kept | caches | UNATTENDED | {"GIT_OPTIONAL_LOCKS": "0"}

    def _in_own_shell(self, command: str) -> list[str]:
        shell = self._launch_environment.get("SHELL") or SHELL
        if Path(shell).name not in ("bash", "sh", "dash"):
            return [shell, "-i", "-c", command]
        # With no terminal these complain about job control as they start, so only the command's errors show.
        return ["/bin/sh", "-c", 'exec "$0" -i -c \'eval "$0" 2>&1\' "$1" 2>/dev/null', shell, command]

    def _mask_git_tokens(self) -> None:
        """Learns the tokens in the addresses of git's remotes, which many of its commands print."""
        folders = {git_folder(self._project), main_checkout(self._project) / ".git"}
        files = [folder / "config" for folder in folders if folder]
        for file in (*files, self._home.folder / ".gitconfig", self._home.folder / ".config/git/config"):
            with suppress(OSError):
                if file.is_file():
                    self._mask.add(embedded_secrets(file.read_text(errors="replace")))


def _ends_with(sign: re.Pattern[str], output: str) -> bool:
    return bool(sign.search("\n".join(output.splitlines()[-3:])))
