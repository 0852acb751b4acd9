"""What the user and the model are told about changed files."""

import json
import threading

import pytest

from swifty_tui.conversation.entries import Checkpoint
from swifty_tui.project.checkpoints import scanner
from swifty_tui.protocol import commands, events
from tests.support.conversations import logged_entries
from tests.support.model_server import call
from tests.support.trees import shell


def bash(command):
    return call("Bash", command=command)


def edit(path, old, new):
    return call("EditFile", file_path=path, old_string=old, new_string=new)


def rows(files):
    return [(file.path, file.status, file.added, file.removed) for file in files]


def diff(engine, scope):
    return {file.path: file.diff for file in engine.ask(commands.ShowDiff(scope), events.DiffShown).files}


def test_a_command_shows_its_diff_and_a_turn_its_files(start, server, project):
    shell(project, "echo one > a; echo gone > b; echo x > tool; echo build > .gitignore")
    line = r"sed -i s/one/two/ a; rm b; printf '\0' > c; chmod 755 tool"
    server.script(bash(f"{line}; mkdir __pycache__; touch build __pycache__/x"), bash("ls"), "Done.")
    engine = start()
    expected = [
        ("a", "modified", 1, 1),
        ("b", "deleted", 0, 1),
        ("c", "added", 0, 0),
        ("tool", "modified", 0, 0),
    ]
    assert rows(engine.finish().changed) == rows(engine.last(events.FilesChanged).files) == expected
    changing, looking = engine.all(events.ToolFinished)
    for part in ("--- a/a\n+++ b/a\n@@ -1,1 +1,1 @@\n-one\n+two\n", "-gone", "Binary", "644 becomes 755"):
        assert part in changing.diff
    assert not looking.diff
    assert "+two" not in server.requests[-1].text
    engine.close()

    resumed = start(continue_latest=True, wait=False)
    assert rows(resumed.wait(events.FilesChanged).files) == expected
    assert "+two" in diff(resumed, "turn")["a"]


def test_a_command_that_only_reads_takes_no_checkpoint(start, server):
    server.script(bash("ls | wc -l"), "Done.", bash("ls > listing"), "Done.")
    engine = start()
    for expected in (0, 2):
        engine.finish()
        assert sum(isinstance(entry, Checkpoint) for entry in logged_entries()) == expected


def test_diff_leaves_out_what_the_user_did(start, server, project):
    (project / "a").write_text("".join(f"line {n}\n" for n in range(30)))
    server.script(
        bash("sed -i 's/line 1$/first/' a"), "Done.", bash("sed -i 's/line 28/second/' a; touch b"), "Done."
    )
    engine = start()
    engine.finish()
    shell(project, "sed -i 's/line 15/mine/' a; touch my-file")
    engine.finish()
    engine.ask(commands.RunShell("echo hello > by-hand"), events.TurnFinished)
    assert "+hello" in engine.last(events.ToolFinished).diff

    turn, whole = diff(engine, "turn"), diff(engine, "conversation")
    assert turn.keys() == whole.keys() == {"a", "b"}
    assert ("+first" in turn["a"], "+second" in turn["a"]) == (False, True)
    assert ("+first" in whole["a"], "+second" in whole["a"], "mine" in whole["a"]) == (True, True, False)


def test_an_edit_made_while_a_question_is_open_is_the_users(start, server, project):
    server.script(bash("touch a"), "Done.")
    engine = start(config={"permission_mode": "default"})
    question = engine.ask(commands.Prompt("Go."), events.ApprovalRequested)
    (project / "mine").touch()
    end = engine.ask(commands.AnswerApproval(question.question_id, "once"), events.TurnFinished)
    assert [file.path for file in end.changed] == ["a"]


def test_an_interrupted_command_and_a_delegated_task_are_covered(start, server, project):
    server.script(
        call("Agent", prompt="Work."), bash("touch a"), "Did.", bash("touch b; echo ready; sleep 60")
    )
    engine = start()
    engine.ask(commands.Prompt("Go."), events.ToolProgressed, lambda event: "ready" in event.tail)
    assert [file.path for file in engine.ask(commands.Interrupt(), events.TurnFinished).changed] == ["a", "b"]


def test_edits_that_no_snapshot_covers_are_listed_too(start, server, project, tmp_path):
    (project / ".gitignore").write_text("local\n")
    outside = tmp_path / "outside"
    server.script(
        call("WriteFile", file_path="local", content="one\n"),
        edit("local", "one", "two"),
        call("WriteFile", file_path=str(outside), content="far\n"),
        "Done.",
    )
    engine = start()
    assert rows(engine.finish().changed) == [(str(outside), "added", 1, 0), ("local", "added", 1, 0)]
    outside.write_text("mine\n")
    shown = diff(engine, "turn")
    assert shown["local"].endswith("@@\n+two\n")
    assert shown[str(outside)].endswith("@@\n+far\n")


def test_diffs_hold_no_secret_and_no_denied_file(start, server, project, home):
    key = "sk-a-key-of-some-length"
    shell(project, "echo OLD-TOKEN > .env; echo OLD-PLAN > plans; echo x > notes")
    (project.parent / "script").write_text(
        f"echo NEW-TOKEN > .env; echo NEW-PLAN > plans; echo {key} >> notes"
    )
    server.script(call("ReadFile", file_path="notes"), bash("sh ../script"), "Done.")
    rules = [{"rule": "ReadFile(./plans)", "effect": "deny"}]
    engine = start(config={"permissions": rules, "models": {"other": {"model": "x/y", "api_key": key}}})
    assert [file.path for file in engine.finish().changed] == [".env", "notes", "plans"]
    diff(engine, "turn")
    point = engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).points[0]
    engine.ask(commands.PreviewRewind(point.item_id), events.RewindPreviewed)
    everything = (
        str(engine.events) + server.requests[-1].text + next(home.glob(".swifty/sessions/*")).read_text()
    )
    assert not [secret for secret in ("-TOKEN", "-PLAN", key) if secret in everything]


def test_a_huge_change_gives_a_bounded_diff(start, server, home):
    server.script(bash("for n in $(seq 300); do seq 200 > f$n; done; seq 1000000 > big"), "Done.")
    engine = start()
    assert len(engine.finish().changed) == 301
    shown = engine.last(events.ToolFinished).diff
    assert len(shown) < 61_000
    assert "Too large to show" in shown
    assert shown.count("\n+++ b/") == 300
    assert "1 more files" in shown.splitlines()[-1]


@pytest.mark.parametrize("formatter", ["command", "hook", "verify", "task"])
def test_the_model_goes_on_editing_after_its_own_formatter(start, server, project, formatter):
    (project / "a.py").write_text("x=1\ny=2\n")
    line, config = "sed -i 's/ *= */ = /' a.py", {}
    script = [call("ReadFile", file_path="a.py"), edit("a.py", "1", "3")]
    if formatter == "command":
        script.append(bash(line))
    elif formatter == "task":
        script += call("Agent", prompt="Format."), bash(line), "Formatted."
    elif formatter == "hook":
        config = {"hooks": {"after_tool": [{"tools": "EditFile", "command": line}]}}
    else:
        config = {"verify": f"{line}; grep -q 4 a.py"}
        script.append("Done?")
    server.script(*script, edit("a.py", "y = 2", "y = 4"), "Done.")
    end = start(config=config).finish()
    assert "-y=2\n+x = 3\n+y = 2" in server.requests[-2].text
    assert (project / "a.py").read_text() == "x = 3\ny = 4\n"
    assert rows(end.changed) == [("a.py", "modified", 2, 2)]


@pytest.mark.parametrize("cause", ["the user's edit", "a long diff"])
def test_the_model_must_read_again_after(start, server, project, cause):
    (project / "a").write_text("one\n")
    line = "echo two >> a" if cause == "the user's edit" else "seq 2000 >> a"
    server.script(call("ReadFile", file_path="a"), "Read.", bash(line), edit("a", "one", "1"), "Done.")
    engine = start()
    engine.finish()
    if cause == "the user's edit":
        (project / "a").write_text("one\nmine\n")
    engine.finish()
    assert "has changed since you read it" in engine.last(events.ToolFinished).output


def test_only_a_step_that_may_write_waits_for_the_first_snapshot(start, server, project, monkeypatch):
    (project / "a").write_text("one\n")
    release, snapshot = threading.Event(), scanner.Scanner.snapshot
    monkeypatch.setattr(scanner.Scanner, "snapshot", lambda *given: release.wait(60) and snapshot(*given))
    server.script(call("ReadFile", file_path="a"), "Hi.", bash("rm a"), bash("rm a"), "Done.")
    engine = start()
    try:
        engine.finish()
        assert engine.last(events.StatusChanged).status.checkpoints.state == "starting"
        engine.ask(commands.Prompt("Go."), events.ToolStarted)
        engine.ask(commands.Interrupt(), events.TurnFinished)
        assert (project / "a").exists()
    finally:
        release.set()
    assert rows(engine.finish().changed) == [("a", "deleted", 0, 1)]
    assert engine.last(events.StatusChanged).status.checkpoints.state == "on"


def test_a_project_that_outgrows_the_limit_says_so_and_recovers(start, server, project, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_FILES", 5)
    server.script(
        bash("mkdir deps; touch deps/{1..9}"),
        bash("echo deps > .gitignore"),
        "Done.",
        bash("touch a"),
        "Done.",
    )
    engine = start(config={"verify": "echo checked"})
    engine.finish()
    assert "more than 5 files" in engine.last(events.StatusChanged).status.checkpoints.detail
    assert sum("Checkpoints are off" in notice.text for notice in engine.all(events.Notice)) == 1
    assert "checked" in engine.last(events.ToolFinished).output
    assert rows(engine.finish().changed) == [("a", "added", 0, 0)]


def test_a_conversation_with_no_step_logs_no_checkpoint(start, server, home):
    server.script("Hi.")
    start().finish()
    lines = next(home.glob(".swifty/sessions/*")).read_text().splitlines()
    assert "checkpoint" not in [json.loads(line)["type"] for line in lines]
