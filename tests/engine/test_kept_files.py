"""What a confined script does to files that no snapshot holds can be undone too."""

import sqlite3
import sys
from contextlib import closing

import pytest

from swifty_tui.cli import prune
from swifty_tui.execution.sandbox import own_files
from swifty_tui.project.checkpoints import keeper
from swifty_tui.protocol import commands, events
from tests.support.conversations import logged_entries
from tests.support.engine import kill_once_it_prints, write_config
from tests.support.home import scratch_home
from tests.support.model_server import call
from tests.support.sandbox import require_sandbox
from tests.support.trees import read_tree, shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap tells what a command writes")
AUTO = {"permission_mode": "auto"}
SCRIPTS = {
    "deleted": "rm -r app.db link.db data",
    "overwritten": "echo new > app.db; : > link.db; truncate -s1 data/deep/rows",
    "replaced": "sed -i s/mine/new/ app.db; echo new > x.db; mv x.db data/deep/rows",
    "changed in place": "printf M 1<> app.db; ls >> data/deep/rows",
    "moved first": "mv app.db b.db; mv data other; mv src lib; rm -r b.db other lib",
    "through a hard link": "ln app.db b.db; echo new > b.db; rm b.db",
    "packed": "gzip app.db; rm app.db.gz",
}


@pytest.fixture(autouse=True)
def ignored_files(project):
    require_sandbox()
    shell(project, r"printf '*.db\ndata/\nnode_modules/\ntarget/\n' > .gitignore; mkdir -p src data/deep")
    shell(project, "echo mine | tee app.db data/deep/rows > src/a; chmod 640 app.db; ln -s app.db link.db")


def script(project, text):
    """A call whose line does not show what it does."""
    (project / "clean.sh").write_text(text)
    return call("Bash", command="bash clean.sh")


def listed(engine):
    return engine.ask(commands.ListRewindPoints(), events.RewindPointsListed)


def rewind(engine, overwrite=False):
    engine.send(commands.Rewind(listed(engine).points[0].item_id, False, True, overwrite))
    return listed(engine).past


def notices(engine):
    return " ".join(notice.text for notice in engine.all(events.Notice))


@pytest.mark.parametrize("text", SCRIPTS.values(), ids=SCRIPTS)
def test_a_rewind_brings_back_the_ignored_files_that_a_script_destroyed(start, server, project, text):
    server.script(script(project, text), "Done.")
    engine, before = start(config=AUTO), read_tree(project)
    engine.finish()
    assert read_tree(project) != before and "app.db" in notices(engine)
    engine.close()
    engine, after = start(config=AUTO, continue_latest=True), read_tree(project)
    [past] = rewind(engine)
    assert read_tree(project) == before
    engine.send(commands.UndoRewind(past.rewind_id))
    listed(engine)
    assert {name: state for name, state in read_tree(project).items() if state[1] is not None} == {
        name: state for name, state in after.items() if state[1] is not None
    }


def test_a_database_comes_back_without_the_journal_that_a_crash_left(start, server, project):
    (project / ".gitignore").write_text("shop.db*\n")
    with closing(sqlite3.connect(project / "shop.db")) as database:
        database.executescript("pragma journal_mode=wal; create table t(a); insert into t values (1), (2)")
    code = "import os, sqlite3; d = sqlite3.connect('shop.db'); d.executescript('delete from t'); os._exit(0)"
    server.script(script(project, f'{sys.executable} -c "{code}"'), "Done.")
    with_python = AUTO | {"sandbox": {"read": [sys.prefix, sys.base_prefix]}}
    engine, before = start(config=with_python), read_tree(project)
    engine.finish()
    assert (project / "shop.db-wal").exists()
    rewind(engine)
    assert read_tree(project) == before


def test_prune_spares_the_copies(start, server, project):
    server.script(script(project, "rm app.db"), "Done.")
    engine = start(config=AUTO)
    engine.finish()
    engine.close()
    prune.main(["--yes"], scratch_home(), {})
    rewind(start(continue_latest=True))
    assert (project / "app.db").read_text() == "mine\n"


def test_an_added_folder_is_covered_too_and_a_later_edit_is_spared(start, server, project, home):
    shell(home, "mkdir library; echo mine > library/a")
    server.script(script(project, "rm ~/library/a; echo new > app.db"), "Done.")
    engine = start(config=AUTO, added_folders=(home / "library",))
    assert engine.finish().changed == ()
    (project / "app.db").write_text("mine again")
    rewind(engine)
    assert (home / "library/a").read_text() == "mine\n" and (project / "app.db").read_text() == "mine again"


def test_caches_packages_and_files_that_stay_the_same_are_not_mentioned(start, server, project):
    shell(
        project, "mkdir -p node_modules/a target/debug; touch node_modules/a/x target/{CACHEDIR.TAG,debug/x}"
    )
    text = "rm target/CACHEDIR.TAG; rm -r node_modules target; touch app.db; echo 1 > new.db; rm new.db"
    server.script(script(project, text), "Done.")
    engine = start(config=AUTO)
    engine.finish()
    assert not notices(engine)


def test_past_the_limit_it_says_so_and_asks_before_a_copy_goes(start, server, project, monkeypatch):
    monkeypatch.setattr(keeper, "MAX_FILE_BYTES", 2)
    server.script(script(project, "cp app.db b.db; rm app.db"), call("Bash", command="rm b.db"), "Done.")
    engine = start(config=AUTO)
    assert "b.db" in engine.ask(commands.Prompt("Go."), events.ApprovalRequested).reason
    assert "app.db, of which no copy" in notices(engine)


def test_a_huge_folder_does_not_use_up_the_room_of_other_files(start, server, project, monkeypatch):
    monkeypatch.setattr(keeper, "MAX_FILES", 3)
    shell(project, "touch data/{1..9}")
    server.script(script(project, "rm -r data app.db"), "Done.")
    engine = start(config=AUTO)
    engine.finish()
    assert "and 2 more, of which no copy" in notices(engine)
    rewind(engine)
    assert (project / "app.db").read_text() == "mine\n"


def test_a_rebuild_saves_little_of_what_a_command_wrote_but_all_of_the_users(
    start, server, project, monkeypatch
):
    monkeypatch.setattr(keeper, "MAX_GENERATED_FILES", 2)
    monkeypatch.setattr(own_files, "TICK_NS", 10**10)  # however busy the machine is
    shell(project, "touch data/{1..9}")
    build, engine = script(project, "for f in app.db data/{1..9}; do date +%N > $f; done"), start(config=AUTO)
    for _ in range(2):
        server.script(build, "Done.")
        engine.finish()
        (project / "data/9").write_text("mine")
    kept = [entry.kept for entry in logged_entries() if getattr(entry, "kept", ())]
    assert len(kept[0]) == 10 and "no copy" not in notices(engine)
    assert [file.path.rpartition(b"/")[2] for file in kept[1]] == [b"app.db", b"1", b"2", b"9"]


def test_a_kill_during_the_script_loses_nothing(start, server, project):
    server.script(script(project, "rm -r app.db data; echo $((6 * 7))-gone; sleep 60"))
    before = read_tree(project)
    write_config(server.settings(), **AUTO)
    kill_once_it_prints(project, b"42-gone")
    rewind(start(continue_latest=True), overwrite=True)
    assert read_tree(project) == before


@pytest.mark.parametrize(
    "line",
    ["echo mine > made.db", "mv app.db made.db", "mv made.db x.db; mv x.db made.db", "chmod 600 made.db"],
)
def test_a_file_of_this_turn_is_the_users_once_they_have_touched_it(start, server, project, line):
    def touch_and_delete(_):
        shell(project, f"sleep 0.02; {line}")
        return call("Bash", command="rm made.db")

    server.script(call("Bash", command="echo 1 > made.db"))
    server.respond = touch_and_delete
    assert "made.db" in start(config=AUTO).ask(commands.Prompt("Go."), events.ApprovalRequested).reason


def test_what_the_user_saves_over_a_running_commands_file_is_kept(start, server, project):
    line = "echo 1 > made.db; sleep 0.1; echo waiting; until grep -q mine made.db; do sleep 0.01; done"
    server.script(call("Bash", command=line), call("Bash", command="rm made.db"), "Done.")
    engine = start(config=AUTO)
    engine.ask(commands.Prompt("Go."), events.ToolProgressed)
    (project / "made.db").write_text("mine")
    engine.wait(events.TurnFinished)
    rewind(engine)
    assert (project / "made.db").read_text() == "mine"
