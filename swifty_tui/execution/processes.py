"""Runs programs so that none can hang Swifty, reach its terminal or outlive it."""

import asyncio
import contextlib
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

SHELL = "bash"
CHUNK_BYTES = 1 << 20
GRACE_SECONDS = 0.1  # for output that trails an exit, and for cleaning up after SIGTERM
# Its input is a pipe that only Swifty holds, so `read` returns when Swifty dies, even by SIGKILL.
WATCHDOG = 'read _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"'

Listener = Callable[[bytes], None]
Spawn = Callable[..., subprocess.Popen[bytes]]


async def run_command(command: str, **options: Any) -> int | None:
    """Runs a line of shell. The options and the result are those of `run_program`."""
    return await run_program([SHELL, "-c", command], **options)


async def run_program(
    arguments: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    on_output: Listener,
    on_errors: Listener | None = None,
    stdin: bytes = b"",
    spawn: Spawn = subprocess.Popen,
    leaves_children: bool = True,
) -> int | None:
    """Returns the exit status, or None after a time-out. Raises `OSError` if it cannot start.

    Errors join the output unless `on_errors` is given. A time-out, a cancellation or an exception from a
    listener ends everything that the program started. Otherwise its children may run until Swifty exits.
    Turn `leaves_children` off if no child can outlive the program, so that no thread waits for its zombies.
    """
    with _input_file(stdin) as source:
        process = spawn(
            arguments,
            executable=find_program(arguments[0], environment, cwd),
            cwd=cwd,
            env=environment,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if on_errors else subprocess.STDOUT,
            start_new_session=True,
        )
    group = _ProcessGroup(process)
    pipes = _Pipes({process.stdout: on_output, process.stderr: on_errors})
    try:
        endings: list[asyncio.Future[Any]] = [group.exited, pipes.failed]
        await asyncio.wait(endings, timeout=timeout, return_when="FIRST_COMPLETED")
        if not group.exited.done():
            await group.end()
            pipes.drain()
            return None
        if pipes.open:
            await asyncio.wait([pipes.closed], timeout=GRACE_SECONDS)
        pipes.drain()
        return process.returncode if process.returncode >= 0 else 128 - process.returncode
    except BaseException:
        await group.end()
        raise
    finally:
        group.release(pipes.detach(), leaves_children)


def find_program(name: str, environment: Mapping[str, str], project: Path) -> str | None:
    """Looks a program up on the PATH, preferring one outside the project, where a command could plant it."""
    if "/" in name:
        return name
    folders = [folder for folder in os.get_exec_path(environment) if folder.startswith("/")]
    outside_first = sorted(folders, key=lambda folder: folder.startswith(f"{project}/"))
    return shutil.which(name, path=":".join(outside_first))


@contextlib.contextmanager
def _input_file(data: bytes) -> Iterator[IO[bytes] | int]:
    """Puts a program's input in a file. Writing to a pipe would block if the program never read it."""
    if not data:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file


class _Pipes:
    """Hands what a program prints to its listeners, on the event loop."""

    def __init__(self, listeners: Mapping[IO[bytes] | None, Listener | None]) -> None:
        self._loop = asyncio.get_running_loop()
        self.open = {pipe: listener for pipe, listener in listeners.items() if pipe and listener}
        self.closed: asyncio.Future[None] = self._loop.create_future()
        self.failed: asyncio.Future[Exception] = self._loop.create_future()
        for pipe in self.open:
            os.set_blocking(pipe.fileno(), False)
            self._loop.add_reader(pipe, self._read, pipe)

    def _read(self, pipe: IO[bytes]) -> None:
        try:
            if chunk := os.read(pipe.fileno(), CHUNK_BYTES):
                if not self.failed.done():
                    self.open[pipe](chunk)
                return
        except BlockingIOError:
            return
        except Exception as error:
            self.failed.set_result(error)
            return
        self._loop.remove_reader(pipe)
        pipe.close()
        del self.open[pipe]
        if not self.open:
            self.closed.set_result(None)

    def drain(self) -> None:
        """Takes what is still buffered, and raises what a listener raised."""
        for pipe in list(self.open):
            self._read(pipe)
        if self.failed.done():
            raise self.failed.result()

    def detach(self) -> list[IO[bytes]]:
        for pipe in self.open:
            self._loop.remove_reader(pipe)
        return list(self.open)


class _ProcessGroup:
    """A program and everything it starts."""

    def __init__(self, leader: subprocess.Popen[bytes]) -> None:
        self._leader = leader
        self._cleanup = contextlib.ExitStack()
        self._cleanup.enter_context(watchdog(leader.pid))
        self._ended = False
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = self._loop.create_future()
        threading.Thread(target=self._await_exit, name="process", daemon=True).start()

    def _await_exit(self) -> None:
        self._leader.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.exited.set_result, None)

    async def end(self) -> None:
        if self._ended:
            return
        self._ended = True
        groups = self._groups()
        for group in groups:
            signal_group(group, signal.SIGTERM)  # lets git remove its lock files
        try:
            await asyncio.wait([self.exited], timeout=GRACE_SECONDS)
        finally:
            for group in groups:
                signal_group(group, signal.SIGKILL)

    def _groups(self) -> set[int]:
        """Finds the group and, on Linux, those that `timeout` or a shell with job control made below it."""
        groups = {self._leader.pid}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.getsid(int(entry.name)) == self._leader.pid:
                    groups.add(os.getpgid(int(entry.name)))
        return groups

    def _is_alive(self) -> bool:
        return not self._ended and signal_group(self._leader.pid, 0)

    def release(self, pipes: list[IO[bytes]], leaves_children: bool) -> None:
        """Closes the pipes and the watchdog, once no child is left."""
        for pipe in pipes:
            self._cleanup.enter_context(pipe)
        if leaves_children and self._is_alive():
            threading.Thread(target=self._discard_output, args=[pipes], name="process", daemon=True).start()
        else:
            self._cleanup.close()

    def _discard_output(self, pipes: list[IO[bytes]]) -> None:
        """Discards what leftover children print, since a closed or full pipe would stop them."""
        with self._cleanup, selectors.DefaultSelector() as selector:
            for pipe in pipes:
                selector.register(pipe, selectors.EVENT_READ)
            while self._is_alive():
                for key, _ in selector.select(timeout=1):
                    if not os.read(key.fd, CHUNK_BYTES):
                        selector.unregister(key.fileobj)
                time.sleep(0.01)


@contextlib.contextmanager
def watchdog(group: int) -> Iterator[None]:
    """Ends the process group if Swifty dies within the block, even by SIGKILL."""
    with subprocess.Popen(
        ["/bin/sh", "-c", WATCHDOG, "swifty-watchdog", str(group)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    ) as process:
        try:
            yield
        finally:
            process.kill()


def signal_group(group: int, number: int) -> bool:
    """Signals a process group, and returns whether it was there."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
        return False
    return True
