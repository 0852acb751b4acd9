import errno
import os
import shutil
import sys

import pytest

from swifty_tui.project.checkpoints import restore, scanner, store
from swifty_tui.protocol import commands, events
from tests.support.model_server import call
from tests.support.sandbox import require_sandbox
from tests.support.trees import read_tree, shell


@pytest.fixture
def engine(start, server, project):
    """Two turns: the first makes `a` say two, the second makes it say three and creates `b`."""
    (project / "a").write_text("one\n")
    server.script(
        call("ReadFile", file_path="a"),
        call("EditFile", file_path="a", old_string="one", new_string="two"),
        "First done.",
        call("EditFile", file_path="a", old_string="two", new_string="three"),
        call("WriteFile", file_path="b", content="new\n"),
        "Second done.",
    )
    server.respond = lambda _: "Later."
    engine = start()
    engine.finish("First.")
    engine.finish("Second.")
    return engine


def points(engine):
    return engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).points


def test_rewind_shows_what_will_change_and_takes_both_back(engine, start, server, project):
    first, second = points(engine)
    assert (first.text, second.files_changed_since) == ("First.", 2)
    preview = engine.ask(commands.PreviewRewind(second.item_id), events.RewindPreviewed)
    assert [(file.path, file.deletes) for file in preview.files] == [("a", False), ("b", True)]

    assert engine.ask(commands.Rewind(second.item_id, True, True), events.PromptReturned).text == "Second."
    assert (project / "a").read_text() == "two\n"
    assert not (project / "b").exists()
    engine.close()
    start(continue_latest=True).finish("Instead.")
    assert server.requests[-1].extends(server.requests[2])
    assert "Second" not in server.requests[-1].text


def test_the_users_own_edits_are_overwritten_only_when_asked_and_then_kept(engine, project, home):
    (project / "a").write_text("mine\n")
    first = points(engine)[0].item_id
    assert engine.ask(commands.PreviewRewind(first), events.RewindPreviewed).files[0].edited_by_user
    engine.ask(commands.Rewind(first, False, True), events.Notice, lambda notice: notice.level == "warning")
    assert (project / "a").read_text() == "mine\n"

    engine.ask(commands.Rewind(first, False, True, overwrite_user_edits=True), events.Notice)
    assert (project / "a").read_text() == "one\n"
    assert "mine\n" in [path.read_text() for path in home.glob(".swifty/tool_results/*/rewind*")]


def test_after_a_rewind_of_files_alone_the_model_is_told(engine, server):
    engine.ask(commands.Rewind(points(engine)[1].item_id, False, True), events.Notice)
    engine.finish()
    assert "undid your changes" in server.requests[-1].messages[-1].text
    assert "Second done." in server.requests[-1].text


def run_commands(engine, server, *lines):
    server.script(*(call("Bash", command=line) for line in lines), "Done.")
    return engine.finish()


def rewind(engine, turn=-1, conversation=True, overwrite=False):
    """Returns what the user is told."""
    point = points(engine)[turn].item_id
    engine.forget()
    engine.send(commands.Rewind(point, conversation, True, overwrite))
    points(engine)
    return "\n".join(notice.text for notice in engine.all(events.Notice))


def undo(engine):
    latest = engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).past[0]
    engine.send(commands.UndoRewind(latest.rewind_id))
    points(engine)
    return latest


def test_a_rewind_can_be_undone_and_so_can_that(engine, start, server, project):
    before = read_tree(project)
    rewind(engine)
    assert [file.path for file in engine.last(events.FilesChanged).files] == ["a"]
    run_commands(engine, server, "echo other > c")
    other_branch = read_tree(project)
    engine.close()

    engine = start(continue_latest=True)
    undone = undo(engine)
    assert (undone.text, undone.files, read_tree(project)) == ("Second.", 2, before)
    assert [point.text for point in points(engine)] == ["First.", "Second."]
    undo(engine)
    assert read_tree(project) == other_branch
    assert [point.text for point in points(engine)] == ["First.", "Go on."]


def test_undoing_a_rewind_of_files_keeps_what_came_after(engine, server, project):
    rewind(engine, conversation=False)
    run_commands(engine, server, "echo later > a")
    undo(engine)
    assert [(project / name).read_text() for name in "ab"] == ["later\n", "new\n"]
    assert len(points(engine)) == 3


def test_what_stops_being_ignored_is_not_deleted(start, server, project):
    shell(project, "echo '.env\ndata' > .gitignore; mkdir data; echo secret > .env; echo rows > data/db")
    engine, before = start(), read_tree(project)
    run_commands(engine, server, "rm .gitignore", "echo more >> data/db")
    rewind(engine)
    assert read_tree(project) == before


def test_a_file_that_becomes_ignored_or_too_large_comes_back(start, server, project, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_FILE_BYTES", 100)
    shell(project, "echo one > a; echo two > b")
    engine, before = start(), read_tree(project)
    run_commands(engine, server, "echo a > .gitignore; echo changed > a; seq 1000 > b")
    assert "Left alone, because you may have edited them since: b." in rewind(engine, conversation=False)
    rewind(engine, overwrite=True)
    assert read_tree(project) == before


def test_a_rewind_says_what_it_cannot_bring_back(start, server, project):
    shell(project, "echo build > .gitignore; mkdir build; touch build/out a")
    engine = start()
    run_commands(engine, server, "rm -r a build")
    assert rewind(engine) == "Put back a.\nNo checkpoint covered these, so they stay deleted or moved: build."


def test_the_users_command_is_undone_only_when_asked(engine, project):
    engine.ask(commands.RunShell("echo mine > c"), events.TurnFinished)
    assert "Left alone" in rewind(engine, conversation=False)
    assert (project / "c").exists()
    rewind(engine, overwrite=True)
    assert not (project / "c").exists()


def test_what_changes_while_a_job_runs_may_be_the_users(start, server, project):
    server.script(call("CallTool", name="StartJob", arguments={"command": "env sleep 60"}), "Started.")
    engine = start()
    engine.finish()
    (project / "mine").touch()
    assert [file.path for file in run_commands(engine, server, "touch a").changed] == ["a"]
    assert "mine" not in engine.last(events.ToolFinished).diff
    assert rewind(engine, 0) == "Put back a.\nLeft alone, because you may have edited them since: mine."


def test_a_rewind_leaves_the_work_of_another_swifty_alone(start, server, project):
    one, other = start(), start()
    server.script(call("Bash", command="echo ready; until [ -e b ]; do env sleep 0.01; done"))
    one.ask(commands.Prompt("Wait."), events.ToolProgressed)
    server.script(call("Bash", command="touch b"), "Done.", "Done.")
    other.finish()
    one.wait(events.TurnFinished)
    run_commands(one, server, "touch a")
    assert rewind(one, 0) == "Put back a.\nLeft alone, because you may have edited them since: b."


def test_edits_are_rewound_where_checkpoints_are_off(start, server, project, tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_FILES", 0)
    shell(project, "echo one > a; chmod 750 a")
    before, outside = read_tree(project), tmp_path / "outside"
    edit = call("EditFile", file_path="a", old_string="one", new_string="two")
    write = call("WriteFile", file_path=str(outside), content="far")
    server.script(call("ReadFile", file_path="a"), edit, write, "Done.")
    engine = start()
    engine.finish()
    assert "what commands changed may still be there" in rewind(engine)
    assert (read_tree(project), outside.exists()) == (before, False)
    undo(engine)
    assert ((project / "a").read_text(), outside.read_text()) == ("two\n", "far")


def test_rewinding_an_edit_keeps_its_hard_links(start, server, project, tmp_path):
    shell(project, "echo one > a; ln a ../outside")
    edit = call("EditFile", file_path="a", old_string="one", new_string="two")
    server.script(call("ReadFile", file_path="a"), edit, "Done.")
    engine = start()
    engine.finish()
    rewind(engine)
    assert (project / "a").samefile(tmp_path / "outside")
    assert (project / "a").read_text() == "one\n"


def test_without_its_copies_a_rewind_changes_no_file(engine, start, project, home):
    engine.close()
    shutil.rmtree(home / ".swifty/projects")
    engine, before = start(continue_latest=True), read_tree(project)
    assert "pruned" in rewind(engine)
    assert (read_tree(project), len(points(engine))) == (before, 2)


def fill_disk(monkeypatch, module, after_writes):
    name = "_write_object" if module is store else "write_atomically"
    write, room = getattr(module, name), iter(range(after_writes))

    def write_if_room(*arguments):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(*arguments)

    monkeypatch.setattr(module, name, write_if_room)


def test_a_command_does_not_run_if_a_full_disk_has_just_cost_it_its_checkpoint(start, server, project):
    server.script(call("Bash", command="rm mine"), "Done.")
    engine = start(config={"permission_mode": "default"})
    question = engine.ask(commands.Prompt("Go."), events.ApprovalRequested)
    (project / "mine").write_text("only copy")
    with pytest.MonkeyPatch.context() as disk:
        fill_disk(disk, store, 0)
        engine.ask(commands.AnswerApproval(question.question_id, "once"), events.TurnFinished)
    engine.send(commands.SetPermissionMode("bypassPermissions"))
    assert "No space left" in engine.last(events.ToolFinished).output
    run_commands(engine, server, "rm mine")
    rewind(engine)
    assert (project / "mine").read_text() == "only copy"


def test_a_command_whose_second_checkpoint_failed_is_undone_once_there_is_room(start, server, project):
    (project / "a").write_text("one")
    server.script(call("Bash", command="echo two > a; echo ready; sleep 60"))
    engine = start()
    engine.ask(commands.Prompt("Go."), events.ToolProgressed)
    with pytest.MonkeyPatch.context() as disk:
        fill_disk(disk, store, 0)
        engine.ask(commands.Interrupt(), events.TurnFinished)
    assert engine.last(events.StatusChanged).status.checkpoints.state == "off"
    rewind(engine, overwrite=True)
    assert (project / "a").read_text() == "one"


@pytest.mark.parametrize(("module", "writes"), [(store, 0), (restore, 0), (restore, 2)])
def test_a_rewind_on_a_full_disk_can_be_finished_later(start, server, project, module, writes):
    shell(project, "for n in 1 2 3 4; do echo old $n > $n; done")
    engine, before = start(), read_tree(project)
    run_commands(engine, server, "sed -i s/old/new/ *")
    (project / "4").write_text("mine")
    changed = read_tree(project)
    with pytest.MonkeyPatch.context() as disk:
        fill_disk(disk, module, writes)
        assert "No space left" in rewind(engine, overwrite=True)
    assert all(state in (before[name], changed[name]) for name, state in read_tree(project).items())
    assert len(points(engine)) == 1
    rewind(engine, overwrite=True)
    assert read_tree(project) == before


def test_export_writes_markdown_and_overwrites_nothing(engine, project):
    engine.ask(commands.Export("talk.md"), events.Notice)
    assert "+three" in (project / "talk.md").read_text()
    for name in ("a", "~no-such-user/talk.md"):
        assert engine.ask(commands.Export(name), events.Notice).text.startswith("Cannot export")
    assert (project / "a").read_text() == "three\n"


def test_an_ignored_file_that_a_command_moved_is_not_removed_as_new(start, server, project):
    shell(project, "echo data/ > .gitignore; mkdir data; echo rows > data/a; echo 1 > old")
    shell(project, "touch -t 200001010000 data/a old")
    engine = start()
    run_commands(engine, server, "mv data moved; mv old new; echo 2 > made")
    assert "Left alone" in rewind(engine)
    assert sorted(path.name for path in project.glob("[!.]*")) == ["moved", "old"]
    assert (project / "moved/a").read_text() == "rows\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap tells what a command writes")
def test_what_the_user_saves_during_a_confined_command_stays_theirs(start, server, project):
    require_sandbox()
    shell(project, "mkdir src lib; echo 1 | tee src/mine src/theirs lib/a mode gone")
    before = read_tree(project)
    work = 'mkdir -p "$PWD/src/new"; sed -i s/1/2/ src/theirs; mv lib other; chmod +x mode; mv gone /tmp'
    server.script(
        call("Bash", command=f"{work}; echo waiting; until grep -q 2 src/mine; do sleep 0.01; done"), "Done."
    )
    engine = start(config={"permission_mode": "auto"})
    engine.ask(commands.Prompt("Go."), events.ToolProgressed)
    (project / "src/mine").write_text("2\n")
    assert "src/mine" not in [file.path for file in engine.wait(events.TurnFinished).changed]
    assert rewind(engine).endswith("you may have edited them since: src/mine.")
    assert (project / "src/mine").read_text() == "2\n"
    (project / "src/mine").write_text("1\n")
    assert read_tree(project) == before


def test_an_ignored_folder_that_came_and_went_is_not_reported_as_lost(start, server, project):
    shell(project, "echo dist/ > .gitignore")
    engine = start()
    run_commands(engine, server, "mkdir dist; touch dist/a b", "rm -r dist")
    assert rewind(engine) == "Put back b."
