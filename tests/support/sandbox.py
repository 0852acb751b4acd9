"""Runs commands in the real sandbox, or skips the test where that cannot work."""

import asyncio
import functools
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from swifty_tui.base.masking import Masker
from swifty_tui.config.schema import Config
from swifty_tui.execution.runner import CommandRunner
from swifty_tui.execution.sandbox.probe import probe_sandbox
from tests.support.home import scratch_home
from tests.support.permissions import permissions


@functools.cache
def _probed():
    with ThreadPoolExecutor(1) as pool:  # the caller may have a running loop
        return pool.submit(asyncio.run, probe_sandbox(os.environ)).result()


def require_sandbox():
    if _probed().state != "on":
        pytest.skip(f"the sandbox does not work here: {_probed().detail}")


def runner(project, judge=None, config=None, variables=None, mask=None, **options):
    home = scratch_home()
    return CommandRunner(
        project,
        home,
        {**os.environ, **(variables or {})},
        config or Config(),
        rules=judge or permissions(project, "auto"),
        mask=mask or Masker(),
        temporary=home.outputs / "conversation/tmp",
        **options,
    )


async def run(commands, line, confined=True, **options):
    """Returns the exit status and the output."""
    output = bytearray()
    status = await commands.run(line, confined=confined, timeout=60, on_output=output.extend, **options)
    return status, output.decode()
