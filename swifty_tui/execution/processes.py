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

SHELL = shutil.which("bash") or "/bin/sh"
CHUNK_BYTES = 1 << 20
GRACE_SECONDS = 0.1  # for output that trails an exit, and for cleaning up after SIGTERM
GUARD_AFTER_SECONDS = 0.1  # most commands are over before a guard is worth its start

Listener = Callable[[bytes], None]


async def run_command(
    command: str,
    *,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    on_output: Listener,
    on_errors: Listener | None = None,
    stdin: bytes = b"",
) -> int | None:
    """Like `run_program`, for a line of shell."""
    return await run_program(
        [SHELL, "-c", command],
        cwd=cwd,
        environment=environment,
        timeout=timeout,
        on_output=on_output,
        on_errors=on_errors,
        stdin=stdin,
    )


async def run_program(
    arguments: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    timeout: float,
    on_output: Listener,
    on_errors: Listener | None = None,
    stdin: bytes = b"",
) -> int | None:
    """Returns the exit status, or None after a time-out. Raises `OSError` if it cannot start.

    Errors join the output unless `on_errors` is given. A time-out, a cancellation or an exception from a
    listener ends everything that the program started. Otherwise its children may run until Swifty exits.
    """
    with _input_file(stdin) as source:
        process = subprocess.Popen(
            arguments,
            cwd=cwd,
            env=environment,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if on_errors else subprocess.STDOUT,
            start_new_session=True,
        )
    session = _Session(process)
    pipes = _Pipes({process.stdout: on_output, process.stderr: on_errors})
    guarding = asyncio.get_running_loop().call_later(GUARD_AFTER_SECONDS, session.guard)
    try:
        endings: list[asyncio.Future[Any]] = [session.exited, pipes.failed]
        await asyncio.wait(endings, timeout=timeout, return_when="FIRST_COMPLETED")
        if not session.exited.done():
            await session.end()
            pipes.drain()
            return None
        if pipes.open:
            await asyncio.wait([pipes.closed], timeout=GRACE_SECONDS)
        pipes.drain()
        return process.returncode if process.returncode >= 0 else 128 - process.returncode
    except BaseException:
        await session.end()
        raise
    finally:
        guarding.cancel()
        session.release(pipes.detach())


@contextlib.contextmanager
def _input_file(data: bytes) -> Iterator[IO[bytes] | int]:
    """A file, unlike a pipe, cannot block on a program that never reads it."""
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


class _Session:
    """A program and everything it starts."""

    def __init__(self, leader: subprocess.Popen[bytes]) -> None:
        self._leader = leader
        self._guard: subprocess.Popen[bytes] | None = None
        self._ended = False
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[None] = self._loop.create_future()
        threading.Thread(target=self._await_exit, name="process", daemon=True).start()

    def _await_exit(self) -> None:
        self._leader.wait()
        with contextlib.suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self.exited.set_result, None)

    def guard(self) -> None:
        """The guard's input ends when Swifty does, even by SIGKILL, and it then ends the group."""
        self._guard = self._guard or subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -s KILL -- -{self._leader.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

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
        """`timeout` and shells with job control make groups of their own. Linux lets us find them."""
        groups = {self._leader.pid}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.getsid(int(entry.name)) == self._leader.pid:
                    groups.add(os.getpgid(int(entry.name)))
        return groups

    def _is_alive(self) -> bool:
        return not self._ended and signal_group(self._leader.pid, 0)

    def release(self, pipes: list[IO[bytes]]) -> None:
        if self._is_alive():
            self.guard()
            threading.Thread(target=self._outlast, args=[pipes], name="process", daemon=True).start()
        else:
            self._close(pipes)

    def _outlast(self, pipes: list[IO[bytes]]) -> None:
        """Discards what leftover children print, since a closed or full pipe would stop them."""
        with selectors.DefaultSelector() as selector:
            for pipe in pipes:
                selector.register(pipe, selectors.EVENT_READ)
            while self._is_alive():
                for key, _ in selector.select(timeout=1):
                    if not os.read(key.fd, CHUNK_BYTES):
                        selector.unregister(key.fileobj)
                time.sleep(0.01)
        self._close(pipes)

    def _close(self, pipes: list[IO[bytes]]) -> None:
        for pipe in pipes:
            pipe.close()
        if self._guard:
            with self._guard:
                self._guard.kill()


def signal_group(group: int, number: int) -> bool:
    """Returns whether the group was there."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies
        return False
    return True
