import asyncio
import os
import signal
import subprocess
import sys

import pytest

from swifty_tui.execution.processes import run_command
from tests.support.tools import is_running, until


async def run(command, cwd, output, timeout=60, **options):
    return await run_command(
        command, cwd=cwd, environment=os.environ, timeout=timeout, on_output=output.extend, **options
    )


async def test_errors_join_the_output_unless_asked_for_apart(tmp_path):
    joined, output, errors = bytearray(), bytearray(), bytearray()
    assert await run("echo a; echo b >&2; exit 3", tmp_path, joined) == 3
    await run("echo a; echo b >&2", tmp_path, output, on_errors=errors.extend)
    assert (joined, output, errors) == (b"a\nb\n", b"a\n", b"b\n")


async def test_input_arrives_whole_and_need_not_be_read(tmp_path):
    output, data = bytearray(), b"x" * 3_000_000
    assert await run("cat", tmp_path, output, stdin=data) == 0
    assert output == data
    assert await run("true", tmp_path, output, stdin=data) == 0


async def test_reading_stdin_or_the_terminal_does_not_hang(tmp_path):
    assert await run("cat; read answer < /dev/tty", tmp_path, bytearray()) == 1


async def test_a_signal_is_reported_as_a_shell_would(tmp_path):
    assert await run("kill -9 $$", tmp_path, bytearray()) == 137


async def test_a_time_out_ends_a_command_that_ignores_sigterm(tmp_path):
    output = bytearray()
    assert await run("trap '' TERM; sleep 100 & echo $!; wait", tmp_path, output, timeout=0.5) is None
    await until(lambda: not output or not is_running(int(output)))


@pytest.mark.parametrize("own_group", ["", "set -m;"] if sys.platform == "linux" else [""])
async def test_cancelling_ends_the_children(tmp_path, own_group):
    output = bytearray()
    task = asyncio.create_task(run(f"{own_group} sleep 100 & echo $!; wait", tmp_path, output))
    await until(lambda: output)
    child = int(output)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await until(lambda: not is_running(child))


async def test_a_child_left_running_neither_hangs_the_call_nor_blocks_on_its_output(tmp_path):
    command = "(while [ ! -e go ]; do sleep 0.02; done; head -c 300000 /dev/zero && touch printed) &"
    assert await run(command, tmp_path, bytearray()) == 0
    (tmp_path / "go").touch()
    await until((tmp_path / "printed").exists)


async def test_a_child_left_running_ends_even_if_swifty_is_killed(tmp_path):
    program = """
import asyncio, os, sys
from swifty_tui.execution.processes import run_command
output = bytearray()
asyncio.run(run_command("sleep 100 & echo $!", cwd=".", environment=os.environ, timeout=60,
                        on_output=output.extend))
print(int(output), flush=True)
sys.stdin.read()
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as app:
        child = int(app.stdout.readline())
        assert is_running(child)
        app.send_signal(signal.SIGKILL)
    await until(lambda: not is_running(child))


async def test_no_descriptor_is_left_open(tmp_path):
    await run("true", tmp_path, bytearray())
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    for _ in range(10):
        await run("echo a", tmp_path, bytearray(), on_errors=print)
    await run("sleep 100", tmp_path, bytearray(), timeout=0.2)
    assert len(os.listdir("/dev/fd")) <= before  # noqa: PTH208
