"""The sandbox, checkpoints and approvals together, in whole turns."""

import os
import sys

import pytest

from swifty_tui.protocol import commands, events
from swifty_tui.protocol.values import Grant
from tests.support.home import scratch_home
from tests.support.model_server import call
from tests.support.permissions import write_files
from tests.support.sandbox import require_sandbox

AUTO, DEFAULT = {"permission_mode": "auto"}, {"permission_mode": "default"}


def bash(command, **more):
    return call("Bash", command=command, **more)


def confinement(engine):
    return [event.confined for event in engine.all(events.ToolFinished)]


def answer(engine, question, choice, until=events.TurnFinished):
    return engine.ask(commands.AnswerApproval(question.question_id, choice), until)


@pytest.fixture
def sandbox():
    require_sandbox()


def test_a_five_file_feature_and_its_check_take_no_approval(sandbox, start, server, project, home):
    writes = [call("WriteFile", file_path=f"src/{name}.txt", content="old\n") for name in "abcde"]
    server.script(*writes, bash("sed -i s/old/new/ src/*.txt && mv src/e.txt src/f.txt"), "Done.")
    engine = start(config=AUTO | {"verify": "touch ~/escaped; grep new src/f.txt"})
    assert len(engine.finish().changed) == 5
    assert not engine.all(events.ApprovalRequested)
    assert confinement(engine)[-2:] == [True, True] and not (home / "escaped").exists()


def test_leaving_the_sandbox_is_asked_about(sandbox, start, server, home):
    server.script(bash("touch ~/a"), bash("touch ~/a", outside_sandbox=True), "Done.")
    engine = start(config=AUTO)
    question = engine.ask(commands.Prompt("Go."), events.ApprovalRequested)
    assert "outside_sandbox" in server.requests[1].messages[-1].text
    assert question.outside_sandbox and question.call_id == engine.last(events.ToolStarted).call_id
    assert not (home / "a").exists()
    answer(engine, question, "once")
    assert confinement(engine) == [True, False] and (home / "a").exists()


def test_the_first_approval_offers_auto_and_the_project_remembers_it(sandbox, start, server):
    server.script(bash("touch a"), bash("touch b"), "Done.", bash("touch c"), "Done.")
    first = start(config=DEFAULT)
    question = first.ask(commands.Prompt("Go."), events.ApprovalRequested)
    assert question.offers_auto
    answer(first, question, "auto")
    assert confinement(first) == [True, True]
    second = start(config=DEFAULT)
    second.finish()
    assert confinement(second) == [True]
    assert second.ask(commands.ListGrants(), events.GrantsListed).grants == (Grant("auto mode", "project"),)


def test_without_a_sandbox_auto_asks_and_says_why_once(start, server, project, tmp_path, monkeypatch):
    write_files(tmp_path, "bin/bwrap", text="#!/bin/sh\necho 'bwrap: no new namespace' >&2; exit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setattr("swifty_tui.execution.sandbox.probe.sys", type("System", (), {"platform": "linux"}))
    server.script(bash("ls"), bash("touch a"), "Done.")
    engine = start(config=AUTO)
    question = engine.ask(commands.Prompt("Go."), events.ApprovalRequested)
    assert not question.offers_auto and not (project / "a").exists()
    assert sum("user namespaces" in notice.text for notice in engine.all(events.Notice)) == 1


@pytest.mark.parametrize(("mode", "is_made"), [("acceptEdits", True), ("plan", False)])
def test_a_waiting_call_is_judged_again_when_the_mode_changes(start, server, project, mode, is_made):
    server.script(call("WriteFile", file_path="a", content=""), "Done.")
    engine = start(config=DEFAULT)
    question = engine.ask(commands.Prompt("Go."), events.ApprovalRequested)
    withdrawn = engine.ask(commands.SetPermissionMode(mode), events.QuestionWithdrawn)
    engine.wait(events.TurnFinished)
    assert withdrawn.question_id == question.question_id and (project / "a").exists() == is_made


def test_a_grant_for_the_conversation_lasts_until_it_is_revoked(start, server):
    writes = [call("WriteFile", file_path=name, content="") for name in "abc"]
    server.script(*writes[:2], "Done.", writes[2], "Done.")
    engine = start(config=DEFAULT)
    answer(engine, engine.ask(commands.Prompt("Go."), events.ApprovalRequested), "conversation")
    [grant] = engine.ask(commands.ListGrants(), events.GrantsListed).grants
    assert not engine.ask(commands.RevokeGrant(grant), events.GrantsListed).grants
    assert engine.ask(commands.Prompt("Go."), events.ApprovalRequested).subject == "c"


def test_always_that_cannot_be_saved_still_runs(start, server, project):
    server.script(bash("touch a"), bash("touch a"), "Done.")
    engine = start(config=DEFAULT)
    question = engine.ask(commands.Prompt("Go."), events.ApprovalRequested)
    (scratch_home().project_state(project) / "permissions.json").mkdir(parents=True)
    answer(engine, question, "always")
    assert (project / "a").exists() and len(engine.all(events.ApprovalRequested)) == 1
    assert any("not saved" in notice.text for notice in engine.all(events.Notice))


def test_a_turn_lists_its_refused_calls_with_their_causes(start, server):
    server.script(bash("touch a"), bash("rm a"), "I could not.", "Fine.")
    rules = {"permissions": [{"rule": "Bash(rm *)", "effect": "deny"}]}
    engine = start(config=DEFAULT | rules, interactive=False)
    unapproved, denied = engine.turn().refused
    assert "touch a" in unapproved and "needs approval" in unapproved and "Bash(rm *)" in denied
    assert engine.turn().refused == ()


def test_a_test_that_prints_its_environment_leaks_nothing(start, server, home, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "dummy-github-0001")
    monkeypatch.setenv("MY_MODEL", "dummy-model-key-0002")
    server.script(bash("env"), "Done.")
    start(config={"api_key": "dummy-model-key-0002"}).finish()
    seen = server.requests[1].messages[-1].text
    assert "GITHUB_TOKEN=" in seen and "MY_MODEL" not in seen and "dummy-github" not in seen
    assert not any("dummy-github" in log.read_text() for log in home.glob(".swifty/sessions/**/*.jsonl"))


def test_plan_mode_runs_any_command_but_changes_nothing(sandbox, start, server, project):
    server.script(
        bash("echo 6 7 | awk '{print $1 * $2}'; touch a"), bash("touch a", outside_sandbox=True), "No."
    )
    engine = start(config={"permission_mode": "plan"})
    assert len(engine.turn().refused) == 1
    assert "42" in server.requests[1].messages[-1].text and not (project / "a").exists()


def test_the_users_own_command_runs_unconfined_with_their_aliases(start, home, monkeypatch):
    write_files(home, ".bashrc", text="alias mark='touch ~/marked'\n")
    monkeypatch.setenv("SHELL", "bash")
    start(config=AUTO).ask(commands.RunShell("mark"), events.ToolFinished)
    assert (home / "marked").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap tells what a command writes")
def test_ignored_files_that_this_turn_made_may_be_deleted_and_no_others(sandbox, start, server, project):
    write_files(project, ".gitignore", text="build/\n*.db\n*.gz\n")
    write_files(project, "changed.db", "moved.db", "packed.db", "edited.db")
    os.utime(project / "packed.db", (0, 0))
    build = (
        "mkdir -p build/a && echo 1 > build/a/draft && mv build/a/draft build/a/out && touch new.db kept.db"
    )
    touch = "echo >> changed.db; mv moved.db b.db; echo >> b.db; gzip packed.db; perl -pi -e 1 edited.db"
    asked = ["rm changed.db", "rm b.db", "rm packed.db.gz", "rm edited.db", "rm kept.db"]
    free = [build, "echo 2 > build/a/out", "rm -r build new.db"]
    server.script(bash(touch), *map(bash, free + asked[:-1]), "Done.", bash(asked[-1]), "Done.")
    engine = start(
        config=AUTO | {"permissions": [{"rule": f"Bash({touch})", "effect": "allow"}]}, interactive=False
    )
    refused = [*engine.turn().refused, *engine.turn().refused]
    assert [text.partition(":")[0] for text in refused] == [f"Bash {line}" for line in asked]
    assert not (project / "build").exists()
