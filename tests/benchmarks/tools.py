"""The built-in tools on large inputs. Searches run in the given folder, else in site-packages."""

import asyncio
import os
import resource
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from unittest import mock

from swifty_tui.permissions import Permissions
from swifty_tui.project.diffs import unified_diff
from swifty_tui.tools.builtin.bash import Bash
from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.builtin.search import Glob, Grep
from tests.support.home import scratch_home
from tests.support.permissions import permissions
from tests.support.tools import run_tool, tool_context

SEARCHES = [
    ("Grep, a word", Grep, "get_running_loop_xyz", ["-n", "get_running_loop_xyz"]),
    ("Grep, a regular expression", Grep, r"def \w+_tokenizer\(", ["-n", r"def \w+_tokenizer\("]),
    ("Grep, ignoring case", Grep, r"(?i)fixme:\s+remove", ["-n", r"(?i)fixme:\s+remove"]),
    ("Glob", Glob, "*.toml", ["--files", "-g", "*.toml"]),
]


def cpu_seconds():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def cost(work, *arguments, times=3, **options):
    """The least CPU time of several runs, children included."""
    costs = []
    for _ in range(times):
        start = cpu_seconds()
        work(*arguments, **options)
        costs.append(cpu_seconds() - start)
    return min(costs)


def call(tool, context, **arguments):
    return asyncio.run(run_tool(tool, context, **arguments))


def searches(folder):
    context, figures = (
        tool_context(folder, may_read=Permissions(folder, scratch_home(), [], "default").may_read),
        {},
    )
    for label, tool, pattern, arguments in SEARCHES:
        figures[f"{label}: CPU s"] = ours = cost(call, tool(), context, pattern=pattern)
        if shutil.which("rg"):
            ripgrep = cost(
                subprocess.run, ["rg", "--hidden", *arguments, "."], cwd=folder, capture_output=True
            )
            figures[f"{label}: times ripgrep"] = ours / ripgrep
    return figures


async def judged_commands(context, count):
    judge = permissions(context.project, allow=["Bash(cat *)"])
    for number in range(count):
        (context.project / f"{number}.txt").write_text("line\n" * 1_000)
        action = await Bash().prepare({"command": f"cat {number}.txt"}, context)
        assert judge.judge(action).effect == "allow"
        await action.run()


def large_inputs(folder):
    context = tool_context(folder)
    commands = cost(lambda: asyncio.run(judged_commands(context, 100)))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.monotonic()
    saved = call(Bash(), context, command=f"yes 'a line of output' | head -c {1 << 30}").saved
    printing = time.monotonic() - start
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / before
    pages = [
        cost(call, ReadFile(), context, times=1, file_path=str(saved), offset=at) for at in (1, 50_000_000)
    ]
    old = b"".join(b"value_%d = old_%d\n" % (number, number % 200) for number in range(500_000))
    return {
        "A judged `cat`: CPU ms": commands * 10,
        "1 GB of output: s": printing,
        "1 GB of output: peak memory, times that before": growth,
        "ReadFile on 1 GB, first page: CPU s": pages[0],
        "ReadFile on 1 GB, a later page: CPU s": pages[1],
        "Diff of 500,000 lines with 2,500 changes: CPU s": cost(
            unified_diff, old, old.replace(b"old_7\n", b"new\n"), "a", times=1
        ),
    }


def run(folder: Path | None = None) -> dict[str, float | str]:
    with tempfile.TemporaryDirectory() as scratch, mock.patch.dict(os.environ, HOME=scratch):
        tree = (folder or Path(sysconfig.get_path("purelib"))).resolve()
        figures = large_inputs(Path(scratch).resolve()) | searches(tree)
    return {label: round(figure, 3) for label, figure in figures.items()}


if __name__ == "__main__":
    for label, figure in run(*map(Path, sys.argv[1:])).items():
        print(f"{label}: {figure}")
