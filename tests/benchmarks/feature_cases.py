"""The work that `features.py` times. Each case sets up a project, and takes a multiple of the usual size."""

import json
import random
from dataclasses import dataclass, field

from PIL import Image

from tests.benchmarks.checkpoints import make_project
from tests.benchmarks.engine import record
from tests.support.conversations import printing, prose
from tests.support.engine import plain_mcp_server
from tests.support.model_server import call, say

CASES = {}


@dataclass
class Case:
    replies: list = field(default_factory=list)
    prompt: str = "Go on."
    config: dict = field(default_factory=dict)
    flags: tuple = ()
    from_launch: bool = False  # the clock starts with the process, and not with the first of the replies
    command: tuple = ()  # a slash command to time after the turn, and a word that the screen then shows


def case(label):
    return lambda make: CASES.setdefault(label, make)


def module(lines):
    return "".join(f"value_{number} = compute({number})\n" for number in range(lines))


def write_modules(project, count, lines=100):
    for number in range(count):
        (project / f"m{number}.py").write_text(f"# {number}\n{module(lines)}")


@case("from launch: say hi")
def say_hi(project, scale):
    return Case(from_launch=True)


@case("from launch: resume 2,000 messages")
def resume(project, scale):
    record(project, 2_000 * scale, 150, summary_every=200)
    return Case(flags=("--continue",), from_launch=True)


@case("from launch: fork 2,000 messages")
def fork(project, scale):
    record(project, 2_000 * scale, 150, summary_every=200)
    return Case(flags=("--continue", "--fork"), from_launch=True)


@case("from launch: a first edit among 2,000 files")
def first_edit(project, scale):
    make_project(project, 2_000 * scale)
    return Case([call("WriteFile", file_path="new.py", content="x = 1\n")], from_launch=True)


@case("from launch: a prompt of 10 KB that mentions 5 files")
def mentions(project, scale):
    write_modules(project, 5 * scale)
    named = " ".join(f"@m{number}.py" for number in range(5 * scale))
    return Case(prompt=f"{named}\n{prose(2_000 * scale)}", from_launch=True)


@case("from launch: find and call one of 80 MCP tools")
def mcp_tools(project, scale):
    tools = [
        {"name": f"tool_{number}", "description": prose(100, number), "inputSchema": {"type": "object"}}
        for number in range(80 * scale)
    ]
    (project / "tools.json").write_text(json.dumps(tools))
    config = {
        "mcp_servers": {"shop": plain_mcp_server(tools_file=str(project / "tools.json"))},
        "permissions": [{"rule": "mcp__shop__*(*)", "effect": "allow"}],
    }
    replies = [call("CallTool", name="ToolSearch", arguments={"query": "tool_7"}), call("mcp__shop__tool_7")]
    return Case(replies, config=config, from_launch=True)


@case("stream 10 KB of reasoning and 10 KB of text")
def stream(project, scale):
    text = f"<think>{prose(2_000 * scale)}</think>{prose(2_000 * scale, 1)}"
    return Case([say(text, calls=[call("Glob", pattern="*")], chunk=4)])


@case("stream a WriteFile of 300 lines")
def write(project, scale):
    return Case([say(calls=[call("WriteFile", file_path="new.py", content=module(300 * scale))], chunk=8)])


@case("the same call, written as text")
def call_as_text(project, scale):
    written = {"name": "write_file", "arguments": {"path": "new.py", "content": module(300 * scale)}}
    return Case([say(f"<tool_call>{json.dumps(written)}</tool_call>", chunk=8)])


@case("10 edits in one call, in 200 lines")
def edits(project, scale):
    (project / "m.py").write_text(module(200 * scale))
    changes = [{"old_string": f"({n * 20})", "new_string": f"(-{n})"} for n in range(10 * scale)]
    return Case([call("ReadFile", file_path="m.py"), call("EditFile", file_path="m.py", edits=changes)])


@case("a patch of 5 files")
def patch(project, scale):
    write_modules(project, 5 * scale, lines=20)
    parts = "".join(f"*** Update File: m{n}.py\n@@\n-# {n}\n+# changed\n" for n in range(5 * scale))
    reads = [call("ReadFile", file_path=f"m{number}.py") for number in range(5 * scale)]
    return Case([say(calls=reads), call("apply_patch", input=f"*** Begin Patch\n{parts}*** End Patch")])


@case("20 rounds that each read and edit a file")
def edit_rounds(project, scale):
    write_modules(project, 20 * scale, lines=20)
    return Case(
        [
            say(
                calls=[
                    call("ReadFile", file_path=f"m{number}.py"),
                    call("EditFile", file_path=f"m{number}.py", old_string="(7)", new_string="(-7)"),
                ]
            )
            for number in range(20 * scale)
        ]
    )


@case("20 rounds that print 2,000 tokens, with snips")
def snips(project, scale):
    return Case([printing(project, 2_000, number) for number in range(20 * scale)])


@case("the same in a 16k window, with summaries")
def summaries(project, scale):
    replies = [printing(project, 2_000, number) for number in range(20 * scale)]
    return Case(replies, config={"context_window": 16_000, "compaction": {"snip": "never"}})


@case("10 sandboxed commands among 2,000 files")
def sandbox(project, scale):
    make_project(project, 2_000 * scale)
    return Case([call("Bash", command=f"echo {number} >> p0/d0/f0.py") for number in range(10)])


@case("a sandboxed build that writes 300 ignored files")
def build(project, scale):
    (project / ".gitignore").write_text("out/\n")
    return Case([call("Bash", command=f"mkdir out; for n in $(seq {300 * scale}); do echo > out/$n; done")])


@case("a formatter changes 30 files")
def formatter(project, scale):
    write_modules(project, 30 * scale)
    return Case([call("ReadFile", file_path="m0.py"), call("Bash", command="sed -i 's/(7/( 7/' *.py")])


@case("a command prints 300 KB in colour")
def colours(project, scale):
    (project / "log.txt").write_text("\x1b[32mok\x1b[0m 10%\r\x1b[32mok\x1b[0m 100%\n" * 10_000 * scale)
    return Case([call("Bash", command="cat log.txt")])


@case("5 edits with a hook after each, and verify")
def hooks(project, scale):
    replies = [call("WriteFile", file_path=f"n{number}.py", content="x = 1\n") for number in range(5 * scale)]
    return Case(replies, config={"hooks": {"after_tool": [{"command": "true"}]}, "verify": "true"})


@case("read and edit a notebook of 50 cells")
def notebook(project, scale):
    output = {"output_type": "display_data", "data": {"image/png": "A" * 20_000}, "metadata": {}}
    cells = [
        {"cell_type": "code", "source": [f"plot({number})\n"], "outputs": [output], "metadata": {}}
        for number in range(50 * scale)
    ]
    (project / "n.ipynb").write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=1))
    edit = call("EditFile", file_path="n.ipynb", old_string="plot(7)", new_string="draw(7)")
    return Case([call("ReadFile", file_path="n.ipynb"), edit])


@case("read a photograph of 1 megapixel")
def image(project, scale):
    side = int(1000 * scale**0.5)
    noise = Image.frombytes("RGB", (side // 4, side // 4), random.Random(0).randbytes(3 * (side // 4) ** 2))
    noise.resize((side, side)).save(project / "photo.jpg")
    return Case([call("ReadFile", file_path="photo.jpg")], config={"model": "openai/gpt-4o"})


@case("enter 10 folders with instructions")
def instructions(project, scale):
    for number in range(10 * scale):
        (folder := project / f"d{number}").mkdir()
        (folder / "AGENTS.md").write_text(prose(100, number))
        write_modules(folder, 1, lines=10)
    return Case([call("ReadFile", file_path=f"d{number}/m0.py") for number in range(10 * scale)])


@case("delegate a task of 10 rounds")
def delegation(project, scale):
    write_modules(project, 10 * scale, lines=20)
    reads = [call("ReadFile", file_path=f"m{number}.py") for number in range(10 * scale)]
    return Case([call("CallTool", name="Agent", arguments={"prompt": "Look."}), *reads, "Looked."])


@case("/diff of 30 files")
def diff(project, scale):
    return Case(formatter(project, scale).replies, command=("/diff", "esc"))


@case("/export of 2,000 messages")
def export(project, scale):
    return Case(flags=resume(project, scale).flags, command=("/export", "Exported"))


@case("/compact after 2,000 messages")
def compact(project, scale):
    return Case(flags=resume(project, scale).flags, command=("/compact", "compacted"))


@case("/btw after 2,000 messages")
def aside(project, scale):
    return Case(flags=resume(project, scale).flags, command=("/btw why?", "Ю"))


@case("/reload after 2,000 messages")
def reload(project, scale):
    return Case(flags=resume(project, scale).flags, command=("/reload", "Reloaded"))
