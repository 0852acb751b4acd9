"""Lines of up to 127 KB: the work is bounded, and the rules still hold."""

import os

import pytest

from swifty_tui.execution.shell_syntax import parse
from swifty_tui.project.checkpoints import Checkpoints
from swifty_tui.project.checkpoints.scanner import Scanner
from tests.benchmarks.judging import SHAPES, SIZE, command
from tests.support.home import scratch_home
from tests.support.permissions import effect, permissions, verdict, write_files

NAMES = " ".join(f"f{number}" for number in range(5_000))
FILLERS = [f"touch {NAMES}; ", "true; " * 3_000, "true; " * 20_000, "true && " * 300, "true && " * 15_000]


@pytest.mark.parametrize("filler", FILLERS, ids=range(len(FILLERS)))
def test_a_denied_command_is_found_at_either_end(project, filler):
    for mode in ("default", "auto", "bypassPermissions"):
        judge = permissions(project, mode, deny=["Bash(git push *)"])
        for line in (f"{filler}git push", f"git push && {filler}true"):
            assert effect(judge, line, sandbox=mode == "auto") == "deny"


@pytest.mark.parametrize("filler", FILLERS, ids=range(len(FILLERS)))
def test_a_loss_or_a_denied_file_does_not_slip_through(project, filler):
    write_files(project, "app.db")
    assert effect(permissions(project, "auto"), f"rm app.db && {filler}true", sandbox=True) == "ask"
    ruled = permissions(project, "bypassPermissions", deny=["ReadFile(app.db)"])
    assert effect(ruled, f"{filler}cat app.db") != "allow"


def test_length_alone_is_no_question_where_nothing_needs_checking(project):
    assert effect(permissions(project, "auto"), f"touch {NAMES}", sandbox=True) == "allow"
    assert effect(permissions(project, "bypassPermissions"), "rm a; " * 20_000) == "allow"
    assert effect(permissions(project), f"echo {NAMES}") == "allow"
    assert parse("cat > a <<'EOF'\nline\nEOF\n" * 100).understood


def test_many_commands_are_granted_as_one_line(project):
    line = "; ".join(f"rm f{number}" for number in range(100))
    assert verdict(permissions(project), line).always_rules == (f"Bash({line})",)
    asked = verdict(permissions(project), f"rm {NAMES}")
    assert "too long" in asked.reason
    assert effect(permissions(project, allow=asked.always_rules), f"rm {NAMES}") == "allow"


@pytest.mark.slow
def test_no_shape_of_line_has_its_files_looked_at_one_by_one(project, monkeypatch):
    judge, looks, lstat = permissions(project, deny=["ReadFile(customers/**)"]), [], os.lstat
    monkeypatch.setattr(os, "lstat", lambda *given, **more: looks.append(1) or lstat(*given, **more))
    for shape in SHAPES:
        looks.clear()
        verdict(judge, command(shape, SIZE))
        assert len(looks) < 2_000, shape


async def test_a_folder_is_not_scanned_again_for_each_file_that_goes(project, monkeypatch):
    write_files(project, *(f"src/{number}" for number in range(50)))
    checkpoints, scans, scan = Checkpoints(project, scratch_home(), os.environ), [], Scanner.snapshot
    await checkpoints.snapshot()
    write_files(project, "src/new")
    monkeypatch.setattr(Scanner, "snapshot", lambda *given: scans.append(1) or scan(*given))
    assert (
        effect(permissions(project, "auto", covers=checkpoints.covers), "rm src/*", sandbox=True) == "allow"
    )
    assert len(scans) == 1
    await checkpoints.close()
