import os
import shutil
import subprocess

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.permissions import Permissions
from swifty_tui.tools.builtin.search import NO_FILES, WITHOUT_PERL, Glob, Grep
from tests.support.home import scratch_home
from tests.support.tools import KEY, new_file, run_tool, tool_context

FILES = ["a.py", "src/b.py", "src/deep/c.ts", "src/skip.log", "build/d.py", "[x] 汉/e.py", "nested/f.py"]


@pytest.fixture(params=["repository", "plain folder"])
def tree(project, request):
    for name in FILES:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("hay\nneedle\n")
    (project / ".gitignore").write_text("build/\n*.log\n")
    subprocess.run(["git", "init", "-q", project / "nested"], check=True)
    if request.param == "plain folder":
        shutil.rmtree(project / ".git")
    return project


async def rows(tool, project, **arguments):
    permissions = Permissions(project, scratch_home(), [], "default")
    context = tool_context(
        project, may_read=permissions.may_read, may_read_outside=permissions.may_read_outside
    )
    return (await run_tool(tool, context, **arguments)).text.split("\n")


async def test_glob_honours_gitignore(tree):
    for arguments, expected in [
        ({"pattern": "*.py"}, ["[x] 汉/e.py", "a.py", "nested/f.py", "src/b.py"]),
        ({"pattern": "src/**/*.{ts,log}"}, ["src/deep/c.ts"]),
        ({"pattern": "src/*"}, ["src/b.py"]),
        ({"pattern": "./[a-c].p?"}, ["a.py"]),
        ({"pattern": "*", "path": "[x] 汉"}, ["[x] 汉/e.py"]),
        ({"pattern": f"{tree}/build/*.py"}, ["build/d.py"]),
        ({"pattern": "*.rs"}, [NO_FILES]),
    ]:
        assert await rows(Glob(), tree, **arguments) == expected


async def test_grep_honours_gitignore_except_for_a_named_path(tree):
    for arguments, expected in [
        ({}, ["[x] 汉/e.py", "a.py", "nested/f.py", "src/b.py", "src/deep/c.ts"]),
        ({"path": "src"}, ["src/b.py", "src/deep/c.ts"]),
        ({"path": "[x] 汉"}, ["[x] 汉/e.py"]),
        ({"include": "*.{ts,rs}"}, ["src/deep/c.ts"]),
        ({"include": "a.py, *.ts"}, ["a.py", "src/deep/c.ts"]),
        ({"path": "src", "include": "!*.{ts,rs}"}, ["src/b.py"]),
        ({"path": "src/skip.log"}, ["src/skip.log"]),
        ({"path": "build"}, ["build/d.py"]),
    ]:
        assert await rows(Grep(), tree, pattern="ne+dle", **arguments) == [f"{n}:2:needle" for n in expected]


async def test_a_pattern_that_leaves_the_project_is_what_gets_judged(project):
    action = await Glob().prepare({"pattern": "../*/x"}, tool_context(project))
    assert action.subject == str(project.parent)


async def test_a_saved_output_is_searched_around_the_match(project, home):
    saved = new_file(".txt")
    saved.write_bytes(b"\0" + b"x" * 500_000 + KEY.encode() + b"y" * 90 + b"needle" + b"z" * 500_000)
    [row] = await rows(Grep(), project, pattern="needle", path=f"~/{saved.relative_to(home)}")
    assert "needle" in row and len(row) < 400 and KEY[-6:] not in row


async def test_a_large_file_is_searched_in_pieces_with_the_same_result(project, monkeypatch):
    (project / "log").write_text("".join(f"line {number}\n" for number in range(1, 100)) + "last 7")
    whole = await rows(Grep(), project, pattern="^l.*7$", path="log")
    monkeypatch.setattr("swifty_tui.tools.builtin.search.PIECE_BYTES", 100)
    assert await rows(Grep(), project, pattern="^l.*7$", path="log") == whole
    assert whole[-2:] == ["log:97:line 97", "log:100:last 7"]


@pytest.mark.parametrize("pattern", ["^汉.$", "(?i)^汉É$"])
async def test_a_byte_order_mark_and_crlf_match_like_a_clean_file(project, pattern):
    (project / "a.txt").write_bytes("\ufeff汉é\r\nb\r\n".encode())
    assert await rows(Grep(), project, pattern=pattern) == ["a.txt:1:汉é"]
    assert await rows(Grep(), project, pattern="^b$") == ["a.txt:2:b"]


async def test_secrets_are_skipped_and_the_note_does_not_betray_their_content(project):
    (project / ".env").write_text("TOKEN=abc\n")
    (project / ".env.example").write_text("TOKEN=\n")
    grep, note = Grep(), "[Skipped, since reading them needs permission: .env]"
    assert await rows(grep, project, pattern="TOKEN") == [".env.example:1:TOKEN=", note]
    assert await rows(grep, project, pattern="TOKEN=a") == await rows(grep, project, pattern="TOKEN=b")
    assert await rows(Glob(), project, pattern=".env*") == [".env.example", note]


async def test_an_approved_folder_outside_is_searched_but_for_its_secrets(project, home):
    for name in ("notes.txt", ".env"):
        (home / name).write_text("needle\n")
    found = await rows(Grep(), project, pattern="needle", path="~")
    assert found == ["~/notes.txt:1:needle", "[Skipped, since reading them needs permission: ~/.env]"]


async def test_the_projects_git_settings_run_nothing(project):
    (project / "a.txt").write_text("needle\n")
    (project / ".gitattributes").write_text("* diff=x filter=x\n")
    subprocess.run(["git", "add", "."], cwd=project, check=True)
    for key in ("core.fsmonitor", "core.pager", "diff.x.textconv", "filter.x.clean"):
        subprocess.run(["git", "config", key, f"touch {project}/ran"], cwd=project, check=True)
    assert await rows(Grep(), project, pattern="needle") == ["a.txt:1:needle"]
    assert await rows(Glob(), project, pattern="*.txt") == ["a.txt"]
    assert not (project / "ran").exists()


async def test_too_many_results_are_said_to_be_cut(project):
    for number in range(310):
        (project / f"{number}.txt").write_text("needle\n")
    assert "Stopped at 300 matches" in (await rows(Grep(), project, pattern="needle"))[300]
    assert "first 300 of 310" in (await rows(Glob(), project, pattern="*"))[300]


async def test_odd_files_do_not_disturb_a_search(project):
    os.mkfifo(project / "pipe")
    (project / "loop").symlink_to(".")
    (project / "a\nb").write_text("--needle\n")
    assert await rows(Grep(), project, pattern="--needle") == ["a", "b:1:--needle"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"pattern": "a("}, "search failed"),
        ({"pattern": "a", "path": "missing"}, "does not exist. Call again without path"),
        ({"pattern": "a", "path": "/dev/zero"}, "not a regular file"),
        ({"pattern": "a", "include": "../*"}, "below the folder"),
        ({"pattern": "a", "include": "{a,b}" * 20}, "alternatives"),
    ],
)
async def test_bad_input_names_the_cause(project, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await rows(Grep(), project, **arguments)


async def test_grep_searches_text_that_gitattributes_calls_binary(project):
    (project / ".gitattributes").write_text("*.lock -diff\n*.svg binary\n")
    for name in ("a.lock", "b.svg"):
        (project / name).write_text("needle\n")
    assert await rows(Grep(), project, pattern="needle") == ["a.lock:1:needle", "b.svg:1:needle"]


async def test_grep_names_the_utf16_files_that_it_skips(tree):
    for name in ("wide.txt", "nested/wide.py", "build/wide.py"):
        (tree / name).write_text("needle", encoding="utf-16")
    note = "[Skipped, since they are UTF-16 (convert them with iconv in Bash): {}]".format
    assert (await rows(Grep(), tree, pattern="needle"))[-1] == note("nested/wide.py, wide.txt")
    assert (await rows(Grep(), tree, pattern="needle", include="*.py"))[-1] == note("nested/wide.py")
    assert await rows(Grep(), tree, pattern="needle", path="wide.txt") == ["No matches.", note("wide.txt")]


async def test_a_glob_with_many_stars_ends(project):
    (project / ("0" * 64)).touch()
    assert await rows(Glob(), project, pattern="**/*0*0*0*0*0*0*0*0*0*0*.json") == [NO_FILES]
    with pytest.raises(ToolError, match="at most 1,000"):
        await rows(Glob(), project, pattern="{" * 100_000)


async def test_grep_says_when_git_has_no_perl_expressions(project, tmp_path, monkeypatch):
    (project / "a.txt").write_text("needle\n")
    git = tmp_path / "bin/git"
    git.parent.mkdir()
    refusal = "echo 'fatal: not compiled with USE_LIBPCRE' >&2; exit 128"
    git.write_text(f'#!/bin/sh\ncase " $* " in *" -P "*) {refusal};; esac\nexec {shutil.which("git")} "$@"\n')
    git.chmod(0o755)
    monkeypatch.setenv("PATH", str(git.parent), prepend=":")
    assert await rows(Grep(), project, pattern="ne+dle") == ["a.txt:1:needle", WITHOUT_PERL]
