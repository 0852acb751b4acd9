"""Turns in which time passes, or things happen outside them."""

import asyncio
import os
import shutil
import threading

import pytest

from swifty_tui.project.checkpoints import Checkpoints
from swifty_tui.protocol import commands, events
from tests.support.engine import PATIENCE_SECONDS
from tests.support.model_server import call, say
from tests.support.tools import is_running, until


@pytest.mark.parametrize(
    "poll",
    [
        [call("Bash", command="sleep 0.01; echo pending")],
        [call("Bash", command="sleep 0.01"), call("Glob", pattern="*")],
    ],
)
def test_polling_between_waits_is_not_a_loop(start, server, poll):
    server.script(*poll * 8, "Done.")
    start().finish()


def test_waiting_on_a_quiet_job_is_not_a_loop(start, server):
    server.script(call("StartJob", command="sleep 100"), *[call("ReadJob", job_id=1, wait=0.01)] * 8, "Done.")
    start().finish()


def test_a_changing_screenshot_is_not_a_loop(start, server, project):
    from PIL import Image

    def respond(request):
        Image.new("L", (1, 1), server.count).save(project / "shot.png")
        return call("ReadFile", file_path="shot.png") if server.count < 9 else "Done."

    server.respond = respond
    start(config={"vision": True}).finish()


def test_the_user_and_the_model_hear_of_a_jobs_end(start, server, project):
    job = "until [ -e go ]; do sleep 0.01; done; echo port in use; exit 3"
    server.script(call("StartJob", command=job), "Started.", "I see.")
    engine = start()
    engine.finish()
    (project / "go").touch()
    ended = engine.wait(events.JobEnded)
    assert (ended.job.exit_status, ended.tail.strip()) == (3, "port in use")
    engine.finish("And now?")
    last = server.requests[-1].messages[-1].text
    assert "status 3" in last and "port in use" in last and last.endswith("And now?")


def test_an_interrupt_does_not_wait_for_a_slow_git(start, server, tmp_path):
    (tmp_path / "git").write_text(
        "#!/bin/sh\ncase $* in *--literal-pathspecs*ls-files*) sleep 100;; esac\nexit 128\n"
    )
    (tmp_path / "git").chmod(0o755)
    server.script(say("Thinking.", hold=threading.Event()))
    engine = start(environment=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    engine.ask(commands.Prompt("Go on."), events.TextStreamed)
    engine.send(commands.CompleteMention("a"))
    assert engine.ask(commands.Interrupt(), events.TurnFinished).outcome == "interrupted"
    assert not engine.all(events.MentionsCompleted)


def test_an_interrupt_does_not_wait_for_a_checkpoint_which_is_still_taken(
    start, server, project, tmp_path, monkeypatch
):
    monkeypatch.setattr("swifty_tui.engine.changes.INTERRUPT_SECONDS", 0.01)
    hold = tmp_path / "hold"
    waiting = f'while [ -e {hold} ]; do sleep 0.01; done; exec {shutil.which("git")} "$@"'
    (tmp_path / "git").write_text(f"#!/bin/sh\n{waiting}\n")
    (tmp_path / "git").chmod(0o755)
    server.script(call("Bash", command=f"touch new {hold}; echo made; sleep 100"), "Done.")
    engine = start(environment=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    engine.ask(commands.Prompt("Go on."), events.ToolProgressed)
    assert engine.ask(commands.Interrupt(), events.TurnFinished).outcome == "interrupted"
    hold.unlink()
    assert [file.path for file in engine.wait(events.FilesChanged).files] == ["new"]
    assert not engine.finish().changed
    first = engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).points[0]
    engine.ask(commands.Rewind(first.item_id, False, True), events.Notice)
    assert not (project / "new").exists()


def test_a_turn_does_not_claim_the_files_of_the_interrupted_one_before_it(start, server, monkeypatch):
    monkeypatch.setattr("swifty_tui.engine.changes.INTERRUPT_SECONDS", 0.01)
    snapshot, permits = Checkpoints.snapshot, threading.Semaphore(0)

    async def slow_snapshot(*arguments):
        await asyncio.to_thread(permits.acquire, timeout=PATIENCE_SECONDS)
        return await snapshot(*arguments)

    server.script(call("Bash", command="touch new; echo made; sleep 100"), "Done.")
    engine = start()
    engine.ask(commands.Prompt("Go on."), events.ToolProgressed)
    monkeypatch.setattr(Checkpoints, "snapshot", slow_snapshot)
    engine.ask(commands.Interrupt(), events.TurnFinished)
    engine.ask(commands.Prompt("Go on."), events.TurnStarted)
    permits.release()
    engine.wait(events.FilesChanged)
    permits.release(10)
    assert not engine.wait(events.TurnFinished).changed


def test_an_interrupted_headless_run_reports_all_changes(start, server, monkeypatch):
    monkeypatch.setattr("swifty_tui.engine.changes.INTERRUPT_SECONDS", 0)
    server.script(call("Bash", command="touch new; echo made; sleep 100"))
    engine = start(interactive=False)
    engine.ask(commands.Prompt("Go on."), events.ToolProgressed)
    assert [file.path for file in engine.ask(commands.Interrupt(), events.TurnFinished).changed] == ["new"]


def test_quitting_does_not_wait_for_the_git_of_the_first_snapshot(start, project, tmp_path):
    (project / "a").touch()
    (tmp_path / "git").write_text(
        f"#!/bin/sh\ncase $* in *check-ignore*) echo $$ > {tmp_path}/pid; exec sleep 100;; esac\nexit 128\n"
    )
    (tmp_path / "git").chmod(0o755)
    (tmp_path / "pid").touch()
    engine = start(environment=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    asyncio.run(until((tmp_path / "pid").read_text))
    engine.close()
    assert not is_running(int((tmp_path / "pid").read_text()))


def test_a_renamed_project_stops_the_turn_and_is_not_made_again(start, server, project):
    def respond(request):
        project.rename(project.with_name("moved"))
        return call("WriteFile", file_path="src/new.py", content="x")

    server.respond = respond
    end = start().turn()
    assert end.outcome == "stopped" and "renamed" in end.reason
    assert not project.exists()
