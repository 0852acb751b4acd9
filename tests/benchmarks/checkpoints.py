"""What checkpoints and the sandbox add to a command, beside the same command run bare. Linux only."""

import asyncio
import os
import resource
import statistics
import tempfile
import time
from pathlib import Path

from swifty_tui.base.masking import Masker
from swifty_tui.conversation.archive import start_conversation
from swifty_tui.engine.changes import Changes
from swifty_tui.engine.front_end import FrontEnd, Questions
from swifty_tui.execution.runner import CommandRunner
from swifty_tui.permissions import Permissions
from swifty_tui.project.checkpoints import Checkpoints
from swifty_tui.tools.interface import ToolOutput
from tests.support.home import load_config, scratch_home
from tests.support.trees import git

RUNS = 11
FILES_PER_FOLDER = 20
COMMAND = "echo changed >> p0/d0/f0.py"


def make_project(project, files):
    for number in range(files // FILES_PER_FOLDER):
        (folder := project / f"p{number // 50}/d{number}").mkdir(parents=True)
        for name in range(FILES_PER_FOLDER):
            (folder / f"f{name}.py").write_text(f"value = {number}, {name}\n" * 100)
    (project / ".gitignore").write_text("*.log\n")
    git(project, "init")
    git(project, "add", ".")


def clocks():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return time.perf_counter(), sum(usage.ru_utime + usage.ru_stime for usage in usages)


async def timed(work):
    """Milliseconds on the clock and of CPU, children included."""
    before = clocks()
    await work()
    return [(end - start) * 1000 for start, end in zip(before, clocks(), strict=True)]


async def measure(project, files):
    home, mask, events = scratch_home(), Masker(), []
    checkpoints = Checkpoints(project, home, os.environ)
    conversation = start_conversation(project, home)
    permissions = Permissions(project, home, (), "auto")
    front_end = FrontEnd(events.append, Questions(events.append), False, mask, home)
    changes = Changes(checkpoints, conversation, front_end, permissions.may_read, lambda: 0, lambda: None)
    temporary = conversation.outputs.folder / "tmp"
    runner = CommandRunner(
        project,
        home,
        os.environ,
        load_config(project).config,
        rules=permissions,
        mask=mask,
        temporary=temporary,
    )
    assert await runner.ready(), runner.protection.detail

    async def bare(confined=False):
        assert await runner.run(COMMAND, timeout=60, on_output=print, confined=confined) == 0

    async def with_checkpoints(confined=False):
        mark = changes.mark()
        async with changes.step():
            await bare(confined)
        assert "+changed" in await changes.diff_since(mark, ToolOutput(""))
        await changes.publish()

    figures = {"the first snapshot": await timed(checkpoints.snapshot)}
    figures["the first snapshot of a later start"] = await timed(
        Checkpoints(project, home, os.environ).snapshot
    )
    ways = {
        "the command alone": bare,
        "added by checkpoints": with_checkpoints,
        "added by checkpoints and sandbox": lambda: with_checkpoints(confined=True),
    }
    baseline = [0, 0]
    for label, way in ways.items():
        medians = map(statistics.median, zip(*[await timed(way) for _ in range(RUNS)], strict=True))
        figures[label] = [median - base for median, base in zip(medians, baseline, strict=True)]
        baseline = figures["the command alone"]
    return {
        f"{files:,} files: {label}": "{:.0f} ms ({:.0f} of CPU)".format(*ms) for label, ms in figures.items()
    }


def run():
    figures = {}
    for files in (1_000, 50_000):
        with tempfile.TemporaryDirectory() as folder:
            make_project(Path(folder).resolve(), files)
            figures |= asyncio.run(measure(Path(folder).resolve(), files))
    return figures
