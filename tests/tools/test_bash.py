import asyncio
import errno
import random
import tracemalloc

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK
from swifty_tui.protocol.values import Todo
from swifty_tui.tools import capture
from swifty_tui.tools.builtin.bash import Bash, only_prints_files
from swifty_tui.tools.builtin.jobs import BackgroundJobs, ReadJob, StartJob, StopJob
from swifty_tui.tools.builtin.todo import TodoWrite
from tests.support.sandbox import require_sandbox
from tests.support.tools import KEY, is_running, run_tool, tool_context, until


async def bash(project, command, timeout=60, **changes):
    return await run_tool(Bash(), tool_context(project, **changes), command=command, timeout=timeout)


async def test_a_failure_ends_with_its_status(project):
    output = await bash(project, "pwd; printf oops >&2; exit 2")
    assert (output.text, output.failed) == (f"{project}\noops\n[Exit status 2]", True)
    assert output.facts.exit_status == 2
    assert (await bash(project, "true")).text == "[No output]"


async def test_a_time_out_is_a_failure_that_says_so(project):
    output = await bash(project, "sleep 100", timeout=0.1)
    assert output.failed and "Timed out after 0.1s" in output.text


async def test_output_is_shown_while_the_command_runs(project):
    shown = []
    command = "printf '10%%\\r90%%\\n'; while [ ! -e go ]; do sleep 0.02; done"
    task = asyncio.create_task(bash(project, command, progress=shown.append))
    await until(lambda: shown)
    (project / "go").touch()
    await task
    assert shown == ["90%"]


async def test_huge_binary_output_is_saved_whole_in_flat_memory(project):
    tracemalloc.start()
    output = await bash(project, "echo start; head -c 60000000 /dev/zero; printf '\\377end'")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output.saved.stat().st_size == 60_000_010 and peak < 8 << 20
    assert (
        output.text.startswith("start\n␀") and output.text.endswith("\ufffdend") and len(output.text) < 9000
    )
    output.saved.unlink()


async def test_output_past_the_limit_is_said_to_be_cut(project, monkeypatch):
    monkeypatch.setattr(capture, "MAX_SAVED_BYTES", 2 << 20)
    output = await bash(project, "head -c 5000000 /dev/zero; echo end")
    assert output.saved.stat().st_size == 2 << 20
    assert output.text.endswith("end\n[Only the first 2MB of the output were saved.]")


async def test_a_full_disk_is_survived(project):
    def full(suffix):
        raise OSError(errno.ENOSPC, "No space left on device")

    output = await bash(project, "seq 100000", new_file=full)
    assert output.saved is None and len(output.text) < 9000
    assert output.text.endswith("100000\n[The full output could not be saved: No space left on device.]")


@pytest.mark.parametrize("seed", range(20))
def test_keys_are_masked_wherever_the_chunks_break(project, seed):
    chance = random.Random(seed)
    text = "".join(chance.choices([KEY, KEY[:7], "s", "汉 "], k=200))
    collected, data = capture.Capture(tool_context(project, max_chars=100)), text.encode()
    while data:
        size = chance.randint(1, 40)
        collected.add(data[:size])
        data = data[size:]
    assert collected.finish().saved.read_text() == text.replace(KEY, MASK)


@pytest.mark.parametrize(
    ("command", "is_document"),
    [
        ("cat a b", True),
        ("cd docs && sed -n 1,80p a | head -40", True),
        ("pytest | tail -5", False),
        ("cat a > b", False),
        ("sed -i s/a/b/ a", False),
        ("echo hi", False),
    ],
)
def test_only_printing_files_makes_a_document(command, is_document):
    assert only_prints_files(command) == is_document


@pytest.mark.parametrize("command", [" ", "a\0b", "x" * 200_000], ids=["empty", "nul", "huge"])
async def test_an_impossible_command_is_refused(project, command):
    with pytest.raises(ToolError, match="command"):
        await bash(project, command)


async def test_a_job_is_started_read_and_stopped(project):
    changes = []
    jobs = BackgroundJobs(changes.append)
    context = tool_context(project, jobs=jobs)
    start, read, stop = StartJob(), ReadJob(), StopJob()
    action = await start.prepare({"command": "echo ready; echo $$ > p; mv p pid; sleep 100"}, context)
    assert (action.tool, action.kind) == ("Bash", "shell")
    first = await action.run()
    await until((project / "pid").exists)
    second = await run_tool(read, context, job_id=1, wait=0.05)
    last = await run_tool(stop, context, job_id=1)
    assert (first.text + second.text + last.text).count("ready") == 1
    assert second.text.endswith("[Job 1 is running]") and last.text.endswith("[Job 1 was stopped]")
    assert [rows[0].exit_status for rows in changes] == [None, 143]
    await until(lambda: not is_running(int((project / "pid").read_text())))
    with pytest.raises(ToolError, match="no job 7"):
        await run_tool(read, context, job_id=7)


async def test_jobs_report_their_end_and_do_not_outlive_closing(project):
    changes = []
    jobs = BackgroundJobs(changes.append)
    context = tool_context(project, jobs=jobs)
    start, read = StartJob(), ReadJob()
    await run_tool(start, context, command="exit 4")
    assert (await run_tool(read, context, job_id=1, wait=60)).facts.exit_status == 4
    await run_tool(start, context, command="sleep 100")
    await jobs.close()
    assert [job.exit_status for job in changes[-1]] == [4, 143]


async def test_the_to_do_list_becomes_data(project):
    todos = [{"text": "a", "status": "done"}, {"text": "b"}]
    output = await run_tool(TodoWrite(), tool_context(project), todos=todos)
    assert output.facts.todos == (Todo("a", "done"), Todo("b", "pending"))


async def test_only_an_end_that_no_call_saw_is_reported(project):
    ends = []
    jobs = BackgroundJobs(
        lambda rows: None, lambda job, lines: ends.append((job.job_id, job.exit_status, lines))
    )
    context = tool_context(project, jobs=jobs)
    await run_tool(StartJob(), context, command="sleep 100")
    await run_tool(StartJob(), context, command="until [ -e go ]; do sleep 0.05; done; echo broken; exit 3")
    assert (await run_tool(ReadJob(), context, job_id=1, wait=0.01)).waited
    assert not (await run_tool(ReadJob(), context, job_id=1)).waited
    await run_tool(StopJob(), context, job_id=1)
    (project / "go").touch()
    await until(lambda: ends)
    assert ends == [(2, 3, "broken")]


async def test_a_command_that_sleeps_has_waited(project):
    assert (await bash(project, "sleep 0.01; echo pending")).waited
    assert not (await bash(project, "echo sleep")).waited


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (b"\x1b[1;31mfailed\x1b[0m \x1b]8;;http://a\x1b\\link\x1b]8;;\x07\n", "failed link\n"),
        (
            b"start\n" + b"".join(b"\r%d of 20000" % n for n in range(20_001)) + b"\n",
            "start\n20000 of 20000\n",
        ),
        (b"a 1\nb 1\n\x1b[2A\x1b[2Ka 2\nb 2\n", "a 2\nb 2\n"),
        (b"wait -\b/\bdone\n", "wait done\n"),
        (KEY[:9].encode() + b"\x1b[m" + KEY[9:].encode() + b"\n", f"{MASK}\n"),
    ],
    ids=["colour", "progress bar", "redrawn lines", "spinner", "key"],
)
async def test_output_is_shown_as_a_terminal_would_leave_it(project, home, printed, shown):
    (project / "out").write_bytes(printed)
    output = await bash(project, "cat out")
    text, _, original = output.text.partition("[Terminal codes left out. Original: ~/")
    assert (text, output.saved) == (shown, None)
    assert (home / original.removesuffix("]")).read_bytes() == printed


async def test_crlf_is_not_a_progress_bar(project):
    assert (await bash(project, r"printf 'a\r\nb\r\n'")).text == "a\r\nb\r\n"


@pytest.mark.parametrize("tool", [Bash, StartJob])
async def test_a_failure_in_the_sandbox_says_so_and_the_way_out_is_not_confined(project, tool):
    require_sandbox()
    context = tool_context(project, jobs=BackgroundJobs(lambda rows: None))
    output = await (await tool().prepare({"command": "touch .git/planted"}, context)).run_confined()
    if output.facts.exit_status is None:
        output = await run_tool(ReadJob(), context, job_id=1, wait=60)
    assert output.failed and "The sandbox may be the cause" in output.text
    assert (await tool().prepare({"command": "true", "outside_sandbox": True}, context)).run_confined is None
