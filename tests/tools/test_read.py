import os
import random
import re
import tracemalloc

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK
from swifty_tui.llm.tokens import count_tokens, count_tool
from swifty_tui.project import files
from swifty_tui.tools.builtin import built_in_tools
from swifty_tui.tools.builtin.read import ReadFile
from tests.support.tools import KEY, new_file, run_tool, tool_context

PNG = b"\x89PNG\r\n\x1a\n" + bytes(50)


async def read(project, name="a.txt", context=None, **arguments):
    return await run_tool(ReadFile(), context or tool_context(project), file_path=name, **arguments)


def test_the_six_definitions_are_small():
    core = [tool for tool in built_in_tools() if tool.traits.always_loaded]
    assert {tool.spec.name for tool in core} == {"ReadFile", "WriteFile", "EditFile", "Bash", "Glob", "Grep"}
    assert sum(count_tool(tool.spec) for tool in core) <= 850


@pytest.mark.parametrize("data", [b"a\n\nb\n", b"a\n\nb", b"\xef\xbb\xbfa\r\n\r\nb\r\n"])
async def test_lines_are_the_same_however_the_file_was_saved(project, data):
    (project / "a.txt").write_bytes(data)
    output = await read(project)
    assert output.text == "a\n\nb"
    seen = output.facts.read
    assert (seen.first_line, seen.last_line, seen.whole, output.facts.document) == (1, 3, True, True)
    assert seen.version == files.file_version(project / "a.txt")


async def test_every_tenth_line_has_its_number(project):
    (project / "a.txt").write_text("x\n" * 21)
    assert (await read(project)).text == ("x\n" * 9 + "10\tx\n") + ("x\n" * 9 + "20\tx\n") + "21\tx"


async def test_a_page_says_what_is_unread(project):
    (project / "a.txt").write_text("a\nb\nc\nd\n")
    output = await read(project, offset=2, limit=2)
    assert output.text == "2\tb\nc\n[Lines 2-3 of 4; 1 unread. Next: offset=4]"
    assert not output.facts.read.whole
    assert (await read(project, offset=-1)).text.startswith("4\td\n")
    for offset in (5, 50, 10**15):
        with pytest.raises(ToolError, match="has 4 lines"):
            await read(project, offset=offset)


@pytest.mark.parametrize("seed", range(12))
async def test_paging_reaches_every_character_within_the_limits(project, monkeypatch, seed):
    monkeypatch.setattr(files, "BLOCK_BYTES", 512)
    chance = random.Random(seed)
    pieces = ["a", "word ", "汉字", "🙂", KEY, "\t"]
    lines = ["".join(chance.choices(pieces, k=chance.choice([0, 3, 30, 900]))) for _ in range(12)]
    (project / "a.txt").write_bytes(chance.choice(["\n", "\r\n"]).join([*lines, "end"]).encode())
    context = tool_context(
        project, max_chars=chance.choice([700, 3000]), max_tokens=chance.choice([300, 2000])
    )
    seen, offset = {}, 1
    while offset:
        text = (await read(project, context=context, offset=offset)).text
        assert len(text) <= context.max_chars and count_tokens(text) <= context.max_tokens
        rows = re.sub(r"\n\[Lines? \d.*]$", "", text).split("\n")
        for number, row in enumerate(rows, int(re.match(r"\d*", text)[0] or 1)):
            seen[number] = seen.get(number, "") + row.removeprefix(f"{number}\t").removesuffix("\r")
        offset = (more := re.search(r"offset=(\d+)]$", text)) and int(more[1])
    assert seen == dict(enumerate([line.replace(KEY, MASK) for line in lines] + ["end"], 1))


async def test_memory_stays_flat_on_a_huge_line(project):
    (project / "a.txt").write_bytes(b"word " * 8_000_000)
    count_tokens("loads the encoding")
    tracemalloc.start()
    output = await read(project)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "Line 1 goes on" in output.text and peak < 8 << 20


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("pipe", "not a regular file"),
        ("/dev/zero", "not a regular file"),
        (".", "is a folder"),
        ("a.bin", "binary"),
        ("a.bi", "Did you mean a.bin"),
        ("a.png", "cannot see images"),
        ("loop", "Cannot read loop"),
        ("a\0b", "NUL"),
        ("x" * 5000, "does not exist|too long"),
    ],
    ids=range(9),
)
async def test_what_is_not_text_gets_a_clear_answer(project, name, cause):
    os.mkfifo(project / "pipe")
    (project / "a.bin").write_bytes(b"\x7fELF\0\0")
    (project / "a.png").write_bytes(PNG)
    (project / "loop").symlink_to("loop")
    with pytest.raises(ToolError, match=cause):
        await read(project, name)


async def test_a_saved_output_is_read_by_its_tilde_path_even_if_binary(project, home):
    saved = new_file(".txt")
    saved.write_bytes(b"a\0\xffb")
    assert (await read(project, f"~/{saved.relative_to(home)}")).text == "a␀\ufffdb"


async def test_an_empty_file_says_so(project):
    (project / "a.txt").touch()
    assert (await read(project)).text == "[The file is empty.]"
