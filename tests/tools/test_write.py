import contextlib
import errno
import os
import random
import struct
import subprocess
from pathlib import Path

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK
from swifty_tui.project.diffs import unified_diff
from swifty_tui.project.files import file_version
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
    (project / "plain").touch()
    output = await Workbench(project).call(WriteFile(), file_path="x/y/a.txt", content="a\n")
    assert (project / "x/y/a.txt").stat().st_mode & 0o777 == (project / "plain").stat().st_mode & 0o777
    assert output.facts.changed.backup is None and output.facts.changed.diff.endswith("@@ -0,0 +1,1 @@\n+a\n")


async def test_a_rewrite_keeps_the_byte_order_mark_and_line_ends(project):
    bench = await after_reading(project, b"\xef\xbb\xbfa\r\n")
    await bench.call(WriteFile(), file_path="a.txt", content="b\nc\n")
    assert (project / "a.txt").read_bytes() == b"\xef\xbb\xbfb\r\nc\r\n"


async def test_a_refused_write_shows_the_file_and_counts_as_a_read(project):
    (project / "a.txt").write_text("one\n")
    bench = Workbench(project)
    refusal = await bench.call(WriteFile(), file_path="a.txt", content="x")
    assert (
        refusal.failed
        and "you had not read a.txt. Here it is, so do not read it again:\none\n" in refusal.text
    )
    (project / "a.txt").write_text("one\nmine\n")
    refusal = await edit(bench, "one", "two")
    assert (
        refusal.failed
        and "changed since you read it. Here it is, so do not read it again:\none\nmine\n" in refusal.text
    )
    await edit(bench, "one", "two")
    assert (project / "a.txt").read_text() == "two\nmine\n"


async def test_a_refusal_shows_a_long_file_around_the_text(project):
    (project / "a.txt").write_text("".join(f"row {number}.\n" for number in range(5_000)))
    refusal = await edit(Workbench(project), "row 3000.", "x")
    assert "row 3000." in refusal.text and refusal.text.count("\n") < 210


async def test_a_refusal_shows_only_what_may_be_read(project):
    (project / "a.txt").write_text("secret\n")
    arguments = {"file_path": "a.txt", "old_string": "secret", "new_string": "x"}
    action = await EditFile().prepare(arguments, Workbench(project).context)
    assert (action.tool, action.kind) == ("ReadFile", "read")
    bench = Workbench(project, may_read=lambda path: False, has_seen_text=lambda path, text: True)
    with pytest.raises(ToolError, match=r"^[^\n]*with ReadFile first\.$"):
        await bench.call(EditFile(), **arguments)


async def test_text_seen_through_a_command_can_be_edited_if_it_is_unique(project):
    (project / "a.txt").write_text("one\ntwo\ntwo\n")
    assert (await edit(Workbench(project, has_seen_text=lambda path, text: True), "two", "2")).failed
    assert not (await edit(Workbench(project, has_seen_text=lambda path, text: True), "one", "1")).failed
    assert (project / "a.txt").read_text() == "1\ntwo\ntwo\n"


async def test_line_numbers_that_were_copied_never_reach_the_file(project):
    bench = await after_reading(project, "".join(f"row {n}\n" for n in range(1, 13)).encode())
    page = (await bench.call(ReadFile(), file_path="a.txt")).text
    with pytest.raises(ToolError, match="Leave out the line numbers"):
        await bench.call(WriteFile(), file_path="a.txt", content=f"{page}\nrow 13\n")
    await edit(bench, "row 9\n10\trow 10", "row 9\n10\tten")
    assert "row 9\nten\nrow 11" in (project / "a.txt").read_text()


async def test_several_edits_apply_all_or_none(project):
    bench = await after_reading(project, b"a b b\n")
    first = {"old_string": "a", "new_string": "x"}
    for second, cause in [
        ({"old_string": "b", "new_string": "y"}, "edit 2 of 2 failed: old_string occurs more than once"),
        ({"old_string": "b"}, "missing required field `new_string`"),
        ({"old_string": "b b", "new_string": "y", "line": 1}, "unknown field `line`"),
    ]:
        with pytest.raises(ToolError, match=cause):
            await bench.call(EditFile(), file_path="a.txt", edits=[first, second])
        assert (project / "a.txt").read_text() == "a b b\n"
    second = {"old_string": "b", "new_string": "y", "replace_all": True}
    await bench.call(EditFile(), file_path="a.txt", edits=[second], **first)
    assert (project / "a.txt").read_text() == "x y y\n"


@pytest.mark.skipif(not hasattr(os, "listxattr"), reason="Python has extended attributes only on Linux")
@pytest.mark.parametrize("linked", [False, True])
async def test_an_edit_changes_nothing_but_the_content(project, linked):
    bench, file = await after_reading(project, b"one\n"), project / "a.txt"
    if linked:
        (project / "twin").hardlink_to(file)
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    # The owner, user 4321, the group, the mask and others.
    entries = [(1, 6, -1), (2, 4, 4321), (4, 4, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    with contextlib.suppress(OSError):  # not every file system has them
        os.setxattr(file, "user.origin", b"kept")
        os.setxattr(file, "system.posix_acl_access", acl)
    file.chmod(0o4750)

    def attributes():
        status = file.stat()
        extended = {name: os.getxattr(file, name) for name in os.listxattr(file)}
        return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, extended

    before = attributes()
    for old, new in [("one", "much longer"), ("much longer", "2")]:
        await edit(bench, old, new)
        assert attributes() == before
        assert (project / ("twin" if linked else "a.txt")).read_text() == f"{new}\n"


async def test_a_read_only_file_is_refused_even_for_root(project):
    bench = await after_reading(project, b"one\n")
    (project / "a.txt").chmod(0o444)
    with pytest.raises(ToolError, match="read-only"):
        await edit(bench, "one", "two")


async def test_a_renamed_project_is_not_made_again(project):
    action = await WriteFile().prepare({"file_path": "x/a.txt", "content": "a"}, Workbench(project).context)
    project.rename(project.with_name("renamed"))
    with pytest.raises(ToolError, match="renamed or deleted"):
        await action.run()
    assert not project.exists()


async def test_a_small_change_in_a_huge_line_has_a_small_diff(project):
    half = b"word " * 500_000
    bench = await after_reading(project, half + KEY.encode() + b" " * 185 + b"needle " + half)
    diff = (await edit(bench, "needle", "thread")).facts.changed.diff
    assert len(diff) < 2_000 and " needle word" in diff and " thread word" in diff
    assert KEY[-8:] not in diff


async def test_an_editors_unsaved_text_is_read_and_edited_and_nothing_is_lost(project):
    async def unsaved_text(path):
        return "one\ntyped\n"

    bench = await after_reading(project, b"one\r\nsaved\r\n", unsaved_text=unsaved_text)
    assert (await bench.call(ReadFile(), file_path="a.txt")).text == "one\ntyped"
    backup = Path((await edit(bench, "one", "two")).facts.changed.backup)
    assert (project / "a.txt").read_bytes() == b"two\r\ntyped\r\n"
    assert {copy.read_bytes() for copy in backup.parent.iterdir()} == {
        b"one\r\nsaved\r\n",
        b"one\r\ntyped\r\n",
    }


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
        ("def total():\n  return 1", "Only white space differs from this, from line 2:\ndef total"),
        ("def totals(x):", "The closest text is this, from line 2:\ndef total"),
        ("7\tdef total():", "line numbers"),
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
