"""`kill -9` at random moments of auto mode's work, and of rewinds."""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import pytest

from swifty_tui.protocol import commands, events
from tests.support.auto_player import USERS_FILES, fill_project, random_change
from tests.support.conversations import printing, prose
from tests.support.engine import SUMMARY, asks_for_summary, write_config
from tests.support.leftovers import descendants, survivors, working_in
from tests.support.model_server import say
from tests.support.sandbox import require_sandbox
from tests.support.trees import read_tree

COMPLETE = ("message_added", "reply_finished", "tool_finished", "compacted")
RUNGS = {"spill", "snip", "summary"}
# Rewinds the files and undoes that, over and over.
REWINDER = """
import pathlib, sys
from swifty_tui.protocol import commands, events
from tests.support.engine import Driver

engine = Driver(pathlib.Path(sys.argv[1]), continue_latest=True)
listed = lambda: engine.ask(commands.ListRewindPoints(), events.RewindPointsListed)
while True:
    engine.send(commands.Rewind(listed().points[-3:][0].item_id, False, True))
    print(flush=True)
    for past in listed().past[:1]:
        engine.send(commands.UndoRewind(past.rewind_id))
"""


def kill_soon(process, project, chance):
    started = descendants(process.pid)
    time.sleep(chance.uniform(0, 0.1))
    process.kill()
    assert not survivors(started | working_in(project))


def run_and_kill(project, arguments, chance):
    """Returns what had been shown as complete."""
    command = [sys.executable, "-m", "swifty_tui", "-p", "Go on.", "--output-format", "stream-json"]
    with subprocess.Popen(
        [*command, *arguments], cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ) as process:
        lines, replies = [], chance.randint(1, 14)
        while replies:
            lines.append(process.stdout.readline())
            assert lines[-1], "it stopped by itself"
            replies -= b'"reply_finished"' in lines[-1][:30]
        kill_soon(process, project, chance)
        lines += process.stdout.readlines()
    told = [json.loads(line) for line in lines if line.endswith(b"\n")]
    return [event for event in told if event["type"] in COMPLETE and event.get("committed", True)]


def rewind_and_kill(project, chance):
    command = [sys.executable, "-c", REWINDER, project]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        kill_soon(process, project, chance)


def rungs_reached(shown):
    methods = {event["method"] for event in shown if event["type"] == "compacted"}
    return methods | {"spill" for event in shown if event.get("spill")}


def work_files(project):
    """A killed write leaves its draft behind."""
    return {name: state for name, state in read_tree(project / "work").items() if ".swifty-" not in name}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "kills", [3, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(6_000)])]
)
def test_after_kill_9_a_resume_has_all_that_was_shown_and_every_file(
    start, server, project, tmp_path, monkeypatch, kills
):
    require_sandbox()
    chance, model = random.Random(9), random.Random(10)
    server.window, server.keep = 12_000, 1
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    fill_project(project)
    first, saved = work_files(project), dict.fromkeys(USERS_FILES, "w\n")

    def work(received):
        if asks_for_summary(received):
            return SUMMARY
        sizes = model.choices([700, 1_200, 20_000], k=model.randint(1, 2))
        calls = [printing(project, size, f"{server.count % 50}-{at}") for at, size in enumerate(sizes)]
        calls.insert(model.randint(0, 1), random_change(model, server.count))
        return say(prose(model.choice([9, 900]), server.count), calls=calls)

    server.respond = work
    write_config(server.settings(), permission_mode="auto")
    shown = []
    # How far a run gets before its kill varies, so go on until every rung has been reached.
    for number in range(kills + 12):
        if number >= kills and rungs_reached(shown) >= RUNGS:
            break
        shown += run_and_kill(project, ["-c"] * bool(number) + ["--fork"] * (number % 20 == 2), chance)
        if number % 5 == 1:
            rewind_and_kill(project, chance)
        assert {name: (project / name).read_text() for name in USERS_FILES} == saved
        saved[name := chance.choice(USERS_FILES)] = f"mine {number}\n"
        (project / name).write_text(saved[name])

    server.respond = lambda received: SUMMARY if asks_for_summary(received) else "Done."
    engine = start(continue_latest=True)
    history = iter(json.loads(msgspec.json.encode(engine.last(events.ConversationOpened).history)))
    assert all(event in history for event in shown)
    assert rungs_reached(shown) >= RUNGS
    assert any(event.get("confined") and event.get("diff") for event in shown)

    def go_back(command):
        engine.send(command)
        return engine.ask(commands.ListRewindPoints(), events.RewindPointsListed)

    last, listed = read_tree(project), go_back(commands.ListContext())
    listed = go_back(commands.Rewind(listed.points[0].item_id, False, True, overwrite_user_edits=True))
    assert work_files(project) == first
    go_back(commands.UndoRewind(listed.past[0].rewind_id))
    assert read_tree(project) == last
    assert not list(temporary.iterdir())
    print(f"{len(shown)} events shown, {server.count} requests, {len(listed.past)} rewinds")
    engine.finish()
