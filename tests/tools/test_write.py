import errno
import random
import subprocess
from pathlib import Path

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK
from swifty_tui.project.diffs import unified_diff
from swifty_tui.project.files import UMASK, file_version
from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.builtin.write import EditFile, WriteFile
from tests.support.tools import KEY, Workbench


async def after_reading(project, data, name="a.txt", **changes):
    (project / name).write_bytes(data)
    bench = Workbench(project, **changes)
    await bench.call(ReadFile(), file_path=name)
    return bench


async def edit(bench, old, new, name="a.txt", **more):
    return await bench.call(EditFile(), file_path=name, old_string=old, new_string=new, **more)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nb\nc\ne", b"a\r\nb\nc\r\ne\n"),
        (b"\xef\xbb\xbfa\n", "a", "b", b"\xef\xbb\xbfb\n"),
        ("# 汉字\nx = 1".encode("gbk"), "x = 1", "x = 2", "# 汉字\nx = 2".encode("gbk")),
        (b"a.*\n", ".*", r"\1\g<0>", b"a\\1\\g<0>\n"),
        (b"", "", "a", b"a"),
    ],
)
async def test_only_the_edited_bytes_change(project, before, old, new, after):
    changed = (await edit(await after_reading(project, before), old, new)).facts.changed
    assert (project / "a.txt").read_bytes() == after
    assert Path(changed.backup).read_bytes() == before
    assert changed.version == file_version(project / "a.txt") != changed.previous_version


async def test_an_edit_keeps_the_link_and_the_mode(project):
    (project / "link").symlink_to("a.txt")
    bench = await after_reading(project, b"one\n", "link")
    (project / "a.txt").chmod(0o751)
    await edit(bench, "one", "two", "link")
    await edit(bench, "two", "three")
    assert (project / "link").is_symlink() and (project / "link").read_text() == "three\n"
    assert (project / "a.txt").stat().st_mode & 0o777 == 0o751


async def test_a_new_file_gets_folders_and_the_usual_mode(project):
    output = await Workbench(project).call(WriteFile(), file_path="x/y/a.txt", content="a\n")
    assert (project / "x/y/a.txt").stat().st_mode & 0o777 == 0o666 & ~UMASK
    assert output.facts.changed.backup is None and output.facts.changed.diff.endswith("@@ -0,0 +1,1 @@\n+a\n")


async def test_a_rewrite_keeps_the_byte_order_mark_and_line_ends(project):
    bench = await after_reading(project, b"\xef\xbb\xbfa\r\n")
    await bench.call(WriteFile(), file_path="a.txt", content="b\nc\n")
    assert (project / "a.txt").read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"


async def test_a_write_needs_a_fresh_read(project):
    bench = await after_reading(project, b"one\n")
    with pytest.raises(ToolError, match="with ReadFile first"):
        await Workbench(project).call(WriteFile(), file_path="a.txt", content="x")
    (project / "a.txt").write_text("one\nmine\n")
    with pytest.raises(ToolError, match="changed since you read it"):
        await edit(bench, "one", "two")
    await bench.call(ReadFile(), file_path="a.txt")
    await edit(bench, "one", "two")
    assert (project / "a.txt").read_text() == "two\nmine\n"


@pytest.mark.parametrize("name", ["a.txt", "new.txt"])
async def test_a_change_while_approval_is_pending_is_kept(project, name):
    bench = await after_reading(project, b"one\n")
    action = await WriteFile().prepare({"file_path": name, "content": "two\n"}, bench.context)
    assert "+two" in action.diff
    (project / name).write_text("mine\n")
    with pytest.raises(ToolError, match="Read"):
        await action.run()
    assert (project / name).read_text() == "mine\n"


async def test_a_full_disk_leaves_the_file_as_it_was(project):
    def full(suffix):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(ToolError, match="No space left"):
        await edit(await after_reading(project, b"one\n", new_file=full), "one", "two")
    assert (project / "a.txt").read_text() == "one\n"


@pytest.mark.parametrize(
    ("old", "hint"),
    [
        ("def total():\n  return 1", "Only white space differs from this:\n2\tdef total"),
        ("def totals(x):", "The closest text is:\n2\tdef total"),
        ("2\tdef total():", "line numbers"),
        ("return", r"more than once \(lines 3, 4\)"),
        ("zzzzzz", "Nothing in it is similar"),
        ("", "empty"),
    ],
)
async def test_a_miss_says_why(project, old, hint):
    bench = await after_reading(project, b"import os\ndef total():\n    return 1\n    return 2\n")
    with pytest.raises(ToolError, match=hint):
        await edit(bench, old, "x")


async def test_replace_all_counts(project):
    output = await edit(await after_reading(project, b"a a a"), "a", "b", replace_all=True)
    assert "3 replacements" in output.text and (project / "a.txt").read_text() == "b b b"


@pytest.mark.parametrize(("real", "shown"), [(KEY.encode(), MASK), (b"\xba\xba", "\ufffd\ufffd")])
async def test_a_stand_in_is_never_written_over_what_it_stands_for(project, real, shown):
    bench = await after_reading(project, b"k=" + real + b"\nx=1\n")
    with pytest.raises(ToolError, match="stands for"):
        await bench.call(WriteFile(), file_path="a.txt", content=f"k={shown}\nx=2\n")
    assert KEY not in (await edit(bench, "x=1", "x=2")).facts.changed.diff
    assert (project / "a.txt").read_bytes() == b"k=" + real + b"\nx=2\n"


@pytest.mark.parametrize("seed", range(16))
def test_git_can_apply_every_diff(project, seed):
    chance = random.Random(seed)
    old = [chance.choice(["}", "", f"line number {n}"]) for n in range(chance.choice([1, 30, 2000]))]
    new = list(old)
    for _ in range(chance.choice([1, 20])):
        at = chance.randrange(len(new) + 1)
        new[at : at + chance.randrange(4)] = [f"new {chance.random()}"] * chance.randrange(1, 4)
    before, after = (("\n".join(lines) + chance.choice(["", "\n"])).encode() for lines in (old, new))
    (project / "a.txt").write_bytes(before)
    diff = unified_diff(before, after, "a.txt")
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=project, check=True, capture_output=True)
    assert (project / "a.txt").read_bytes() == after
    assert diff.count("\n") < 500
