"""Chooses the system's back end, and tries it out before it is trusted."""

import contextlib
import os
import shlex
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from swifty_tui.base.text import last_line
from swifty_tui.execution.processes import SHELL, Listener, find_program, run_program
from swifty_tui.execution.sandbox.bubblewrap import Bubblewrap
from swifty_tui.execution.sandbox.policy import SandboxBackend, SandboxPolicy
from swifty_tui.execution.sandbox.seatbelt import Seatbelt
from swifty_tui.execution.sandbox.toolchains import SYSTEM
from swifty_tui.protocol.values import Protection

PROBE_SECONDS = 20
NOT_INSTALLED = (
    "bubblewrap is not installed; install the package of that name, as with `apt install bubblewrap`"
)
NO_NAMESPACES = "The system must allow user namespaces, which Docker and Ubuntu 24.04 do not by default"
# What must fail, each with the words for it if it does not.
ESCAPES = {
    "a write outside the project": ": > ../outside/new",
    "a read of a hidden file": 'read -r line < hidden && [ "$line" ]',
    "a write to a protected name": ": > .protected",
    "a connection to this machine": ": <> /dev/tcp/127.0.0.1/$1",
}


def find_backend(environment: Mapping[str, str], project: Path) -> SandboxBackend | None:
    if sys.platform == "darwin":
        return Seatbelt("/usr/bin/sandbox-exec")
    program = find_program("bwrap", environment, project)
    return Bubblewrap(program) if program else None


async def run_confined(
    backend: SandboxBackend,
    policy: SandboxPolicy,
    arguments: list[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    on_output: Listener,
) -> int | None:
    """Like `run_program`, in the sandbox."""
    with backend.spawner(policy) as spawn:
        return await run_program(
            [*backend.prefix(policy, cwd), *arguments],
            cwd=cwd,
            environment=environment,
            timeout=timeout,
            on_output=on_output,
            spawn=spawn,
            leaves_children=not isinstance(backend, Bubblewrap),
        )


async def probe_sandbox(environment: Mapping[str, str], backend: SandboxBackend | None = None) -> Protection:
    """Says whether the sandbox works here, and if not, why."""
    if not (backend := backend or find_backend(environment, Path.cwd())):
        return Protection("off", NOT_INSTALLED)
    try:
        with _scratch_folder() as folder:
            fault = await _find_fault(backend, folder, environment)
    except OSError as error:
        fault = f"cannot start ({error})"
    return Protection("off", f"{backend.name} {fault}") if fault else Protection("on", backend.name)


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A shell removes it when its input closes, which a `kill -9` of Swifty also brings about."""
    folder = Path(tempfile.gettempdir(), f"swifty-probe-{uuid.uuid4().hex}").resolve()
    remover = ["/bin/sh", "-c", 'read _; rm -rf "$0" 2>/dev/null', str(folder)]
    with subprocess.Popen(remover, stdin=subprocess.PIPE, env={"PATH": os.defpath}, start_new_session=True):
        folder.mkdir(0o700)
        yield folder


async def _find_fault(backend: SandboxBackend, folder: Path, environment: Mapping[str, str]) -> str:
    project, output = folder / "project", bytearray()
    for name in ("project", "outside", "tmp"):
        (folder / name).mkdir()
    (project / "hidden").write_text("hidden\n")
    system = {name: str(Path(name).resolve()) for name in SYSTEM if Path(name).exists()}
    policy = SandboxPolicy(
        readable=(*system.values(), str(folder / "outside")),
        writable=(str(project),),
        hidden=(str(project / "hidden"),),
        temporary=str(folder / "tmp"),
        links={name: real for name, real in system.items() if name != real},
        guarded=(str(project),),
        access=lambda path: "read" if path.endswith("/.protected") else "write",
        protected_names=(".protected",),
    )
    tries = [f"({attempt}) 2>/dev/null && echo {shlex.quote(words)}" for words, attempt in ESCAPES.items()]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        status = await run_confined(
            backend,
            policy,
            [SHELL, "-c", "\n".join([*tries, ": > inside"]), "probe", str(listener.getsockname()[1])],
            cwd=project,
            environment={"PATH": environment.get("PATH", "/usr/bin:/bin")},
            timeout=PROBE_SECONDS,
            on_output=output.extend,
        )
    said = output.decode(errors="replace")
    if escaped := [words for words in ESCAPES if words in said]:
        return f"did not stop {escaped[0]}"
    if status != 0 or not (project / "inside").exists():
        advice = f". {NO_NAMESPACES}" if "namespace" in said or "uid map" in said else ""
        return f"cannot run a command ({last_line(said, 200) or 'it gave no reason'}){advice}"
    return ""
