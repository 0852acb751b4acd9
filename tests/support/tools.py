"""Runs tools as the engine does, without an engine."""

import asyncio
import io
import os
import random
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import make_private_folder
from swifty_tui.tools.interface import ToolContext
from tests.support.home import scratch_home
from tests.support.sandbox import runner

KEY = "sk-dummy-0123456789abcdef"


def new_file(suffix):
    folder = scratch_home().outputs / "test"
    make_private_folder(folder)
    descriptor, name = tempfile.mkstemp(suffix, dir=folder)
    os.close(descriptor)
    return Path(name)


def png(side=2, seed=0):
    """A real image of noise, of about three bytes a pixel."""
    picture = Image.frombytes("RGB", (side, side), random.Random(seed).randbytes(side * side * 3))
    picture.save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def tool_context(project, **changes):
    """A real context; any field can be given by name."""
    fields = {
        "call_id": "call_1",
        "project": project,
        "home": scratch_home(),
        "commands": runner(project),
        "jobs": None,
        "skills": {},
        "delegate": None,
        "environment": dict(os.environ),
        "mask": Masker([KEY]),
        "max_chars": 50_000,
        "max_tokens": 16_000,
        "sees_images": False,
        "known_version": lambda path: None,
        "may_read": lambda path: True,
        "may_read_outside": lambda path: False,
        "new_file": new_file,
        "progress": lambda tail: None,
    }
    return ToolContext(**fields | changes)


async def run_tool(tool, context, **arguments):
    action = await tool.prepare(arguments, context)
    return await action.run()


class Workbench:
    """Calls tools in turn, and remembers which versions of files they have shown or written."""

    def __init__(self, project, **changes):
        self.versions = {}
        self.context = tool_context(project, known_version=self.versions.get, **changes)

    async def call(self, tool, **arguments):
        output = await run_tool(tool, self.context, **arguments)
        if seen := output.facts.read or output.facts.changed:
            self.versions[Path(seen.path)] = seen.version
        return output


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def is_running(pid):
    """A zombie does not count: in a container nothing may be there to collect it."""
    if Path("/proc/self").exists():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
        except OSError:
            return False
    return subprocess.run(["ps", "-p", str(pid)], capture_output=True).returncode == 0
