"""Keeps a command under bubblewrap from making a protected file that does not exist yet.

A mount can only cover a path that is there, and a placeholder would show up in the user's project. So the
kernel is told to pause every system call that writes to a path (see seccomp_unotify(2)), and a thread of
Swifty's lets it go on or makes it fail. If Swifty dies, they all fail.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import struct
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from swifty_tui.base.record import Record
from swifty_tui.execution.processes import Spawn
from swifty_tui.execution.sandbox.policy import SandboxPolicy, is_inside


class _Call(Record):
    """A system call that changes a path, and which of its arguments say what."""

    x86_64: int
    aarch64: int | None
    # Each path's argument, after that of the folder from which it counts. A rename or a link has two.
    paths: tuple[tuple[int | None, int], ...]
    flags: int | None = None  # those of open(), which is paused only if it writes
    follows_link: bool = False


_CALLS = {
    "open": _Call(2, None, ((None, 0),), flags=1, follows_link=True),
    "openat": _Call(257, 56, ((0, 1),), flags=2, follows_link=True),
    "openat2": _Call(437, 437, ((0, 1),), follows_link=True),
    "creat": _Call(85, None, ((None, 0),), follows_link=True),
    "truncate": _Call(76, 45, ((None, 0),), follows_link=True),
    "mkdir": _Call(83, None, ((None, 0),)),
    "mkdirat": _Call(258, 34, ((0, 1),)),
    "mknod": _Call(133, None, ((None, 0),)),
    "mknodat": _Call(259, 33, ((0, 1),)),
    "link": _Call(86, None, ((None, 0), (None, 1))),
    "linkat": _Call(265, 37, ((0, 1), (2, 3))),
    "symlink": _Call(88, None, ((None, 1),)),
    "symlinkat": _Call(266, 36, ((1, 2),)),
    "unlink": _Call(87, None, ((None, 0),)),
    "unlinkat": _Call(263, 35, ((0, 1),)),
    "rename": _Call(82, None, ((None, 0), (None, 1))),
    "renameat": _Call(264, 38, ((0, 1), (2, 3))),
    "renameat2": _Call(316, 276, ((0, 1), (2, 3))),
}


class _Processor(Record):
    audit_arch: int
    seccomp: int
    # io_uring_setup would open files unseen. add_key, request_key and keyctl reach the user's keyrings.
    missing: tuple[int, ...]


_PROCESSORS = {
    "x86_64": _Processor(0xC000003E, 317, (425, 248, 249, 250)),
    "aarch64": _Processor(0xC00000B7, 277, (425, 217, 218, 219)),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_MAX_LINKS = 40
# From linux/filter.h, linux/seccomp.h, linux/prctl.h and linux/fcntl.h.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _PAUSE, _NO_SUCH_CALL = 0x7FFF0000, 0x7FC00000, 0x00050000 | errno.ENOSYS
_NUMBER_AT, _ARCH_AT, _ARGUMENTS_AT, _FIRST_X32_CALL = 0, 4, 16, 0x40000000
_NO_NEW_PRIVS, _SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE, _CONTINUE = 38, 1, 8, 32, 1
_RECEIVE, _SEND, _AT_FDCWD = 0xC0502100, 0xC0182101, -100
_REQUEST, _RESPONSE = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")


@contextlib.contextmanager
def guard_writes(policy: SandboxPolicy) -> Iterator[Spawn]:
    """Gives a `Popen` whose programs are guarded. Raises `OSError` if the kernel cannot do that."""
    machine = os.uname().machine
    if machine not in _PROCESSORS:
        raise OSError(f"{machine} processors are not supported")
    calls = {number: call for call in _CALLS.values() if (number := getattr(call, machine)) is not None}
    with contextlib.ExitStack() as stack:
        # A filter stays with the thread that sets it and passes to its children, so it gets its own thread.
        parent = stack.enter_context(ThreadPoolExecutor(1, "sandbox"))
        listener = parent.submit(_set_filter, _PROCESSORS[machine], calls).result()
        if policy.writes:
            policy.writes.is_watched = True
        stopped, stop = os.pipe()
        stack.callback(os.close, stop)
        serving = [listener, stopped, calls, policy]
        threading.Thread(target=_serve, args=serving, name="write guard", daemon=True).start()

        def spawn(*arguments: Any, **options: Any) -> subprocess.Popen[bytes]:
            popen: Spawn = subprocess.Popen
            return parent.submit(popen, *arguments, **options).result()

        yield spawn


def _filter_program(processor: _Processor, calls: dict[int, _Call]) -> bytes:
    """Assembles the BPF filter. An instruction has a code, how far to jump if true and if false, a value."""
    no_such_call, pause, allow = ((_RETURN, 0, 0, action) for action in (_NO_SUCH_CALL, _PAUSE, _ALLOW))
    # A 32-bit program numbers its calls differently, so it gets none.
    program = [(_LOAD, 0, 0, _ARCH_AT), (_IF_EQUAL, 1, 0, processor.audit_arch), no_such_call]
    program += [(_LOAD, 0, 0, _NUMBER_AT), (_IF_AT_LEAST, 0, 1, _FIRST_X32_CALL), no_such_call]
    for number in processor.missing:
        program += [(_IF_EQUAL, 0, 1, number), no_such_call]
    for number, call in calls.items():
        body = [pause]
        if call.flags is not None:
            body = [
                (_LOAD, 0, 0, _ARGUMENTS_AT + 8 * call.flags),
                (_IF_ANY_BIT, 0, 1, _WRITING),
                pause,
                allow,
            ]
        program += [(_IF_EQUAL, 0, len(body), number), *body]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, allow])


def _set_filter(processor: _Processor, calls: dict[int, _Call]) -> int:
    """Filters the calling thread, and returns the descriptor on which paused calls arrive."""
    libc, program = ctypes.CDLL(None, use_errno=True), _filter_program(processor, calls)
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    libc.prctl(*map(ctypes.c_ulong, (_NO_NEW_PRIVS, 1, 0, 0, 0)))
    # Linux before 5.19 lacks the second flag, which keeps a signal from interrupting a paused call.
    for flags in (_NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER):
        listener: int = libc.syscall(*map(ctypes.c_long, (processor.seccomp, _SET_FILTER, flags)), header)
        if listener >= 0:
            return listener
    raise OSError(f"seccomp: {os.strerror(ctypes.get_errno())}")


def _serve(listener: int, stopped: int, calls: dict[int, _Call], policy: SandboxPolicy) -> None:
    """Answers paused calls until the other end of `stopped` is closed."""
    poll = select.poll()
    poll.register(listener, select.POLLIN)
    poll.register(stopped, select.POLLIN)
    try:
        while poll.poll() == [(listener, select.POLLIN)]:
            with contextlib.suppress(FileNotFoundError, InterruptedError):  # a signal came first
                request = fcntl.ioctl(listener, _RECEIVE, bytes(_REQUEST.size))
                request_id, pid, _, number, _, _, *arguments = _REQUEST.unpack(request)
                refusal = errno.EACCES
                try:
                    paths = _changed_paths(pid, calls[number], arguments)
                    allowed = _allows(policy, paths)
                    guarded = [path for path in paths if is_inside(path, policy.guarded)]
                    if policy.writes and guarded:
                        policy.writes.note(guarded, allowed)
                except (OSError, OverflowError, struct.error) as failure:
                    allowed = False
                    if getattr(failure, "errno", None) in (errno.ENOSPC, errno.EDQUOT):  # for the copy
                        refusal = errno.ENOSPC
                error, flags = (0, _CONTINUE) if allowed else (-refusal, 0)
                fcntl.ioctl(listener, _SEND, _RESPONSE.pack(request_id, 0, error, flags))
    finally:
        os.close(listener)
        os.close(stopped)


def _allows(policy: SandboxPolicy, paths: list[str]) -> bool:
    if any(is_inside(path, policy.guarded) and policy.access(path) != "write" for path in paths):
        return False
    if len(paths) == 1:
        return True
    # Renaming a folder must not take what is in it out from under a rule. Two folders may also be swapped.
    return all(
        policy.access(new + path.removeprefix(old) + slash) == policy.access(path + slash)
        for old, new in zip(paths, reversed(paths), strict=True)
        for path in (*policy.hidden, *policy.readable)
        if path.startswith(f"{old}/")
        for slash in ("", "/")
    )


def _changed_paths(pid: int, call: _Call, arguments: list[int]) -> list[str]:
    """Reads a paused call's paths out of its process, and resolves them as that process would."""
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        # openat2 keeps its flags in memory, where the filter cannot see them.
        if (
            call is _CALLS["openat2"]
            and not struct.unpack("Q", os.pread(memory, 8, arguments[2]))[0] & _WRITING
        ):
            return []
        names = [os.pread(memory, 4096, arguments[at]).partition(b"\0")[0] for _, at in call.paths]
    finally:
        os.close(memory)
    paths = []
    for (folder_at, _), name in zip(call.paths, map(os.fsdecode, names), strict=True):
        descriptor = _AT_FDCWD if folder_at is None else ctypes.c_int(arguments[folder_at]).value
        start = "cwd" if descriptor == _AT_FDCWD else f"fd/{descriptor}"
        folder = "" if name.startswith("/") else os.readlink(f"/proc/{pid}/{start}")  # noqa: PTH115
        paths.append(_resolve(pid, folder, name, call.follows_link))
    return paths


def _resolve(pid: int, folder: str, name: str, follows_link: bool) -> str:
    """Like `os.path.realpath`, in the file system that the process sees."""
    resolved, links = folder.rstrip("/"), 0
    waiting = name.rstrip("/").split("/")[::-1]
    while waiting:
        part = waiting.pop()
        if part == "..":
            resolved = resolved.rpartition("/")[0]
        elif part not in ("", "."):
            target = _link_target(pid, f"{resolved}/{part}") if waiting or follows_link else None
            if target is None:
                resolved += f"/{part}"
                continue
            if (links := links + 1) > _MAX_LINKS:
                raise OSError(errno.ELOOP, "too many links")
            resolved = "" if target.startswith("/") else resolved
            waiting += reversed(target.split("/"))
    return resolved


def _link_target(pid: int, path: str) -> str | None:
    is_own = path.startswith(("/proc/self/", "/proc/thread-self/"))
    seen_from_here = f"/proc/{pid}/{path.split('/', 3)[3]}" if is_own else f"/proc/{pid}/root{path}"
    try:
        return None if path == "/proc/self" else os.readlink(seen_from_here)  # noqa: PTH115
    except OSError:
        return None
