import json
import os
import random
import signal
import subprocess
import sys
import time

import msgspec
import pytest

from swifty_tui.protocol import events
from tests.support.conversations import printing, prose
from tests.support.engine import SUMMARY, asks_for_summary, write_config
from tests.support.model_server import say

COMPLETE = ("message_added", "reply_finished", "tool_finished", "compacted")
RUNGS = {"spill", "snip", "summary"}


def run_and_kill(project, arguments, chance):
    """Returns what had been shown as complete."""
    command = [
        sys.executable,
        "-m",
        "swifty_tui",
        "-p",
        "Go on.",
        "--output-format",
        "stream-json",
        *arguments,
    ]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        lines, replies = [], chance.randint(1, 14)
        while replies:
            lines.append(process.stdout.readline())
            assert lines[-1], "it stopped by itself"
            replies -= b'"reply_finished"' in lines[-1][:30]
        time.sleep(chance.uniform(0, 0.04))
        os.kill(process.pid, signal.SIGKILL)
        lines += process.stdout.readlines()
    told = [json.loads(line) for line in lines if line.endswith(b"\n")]
    return [event for event in told if event["type"] in COMPLETE and event.get("committed", True)]


def rungs_reached(shown):
    methods = {event["method"] for event in shown if event["type"] == "compacted"}
    return methods | {"spill" for event in shown if event.get("spill")}


@pytest.mark.parametrize(
    "kills", [3, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(3_000)])]
)
def test_after_kill_9_a_resume_has_all_that_was_shown(start, server, project, kills):
    chance, model = random.Random(9), random.Random(10)
    server.window, server.keep = 12_000, 1

    def work(received):
        sizes = model.choices([700, 1_200, 20_000], k=model.randint(1, 3))
        calls = [printing(project, size, f"{server.count}-{number}") for number, size in enumerate(sizes)]
        return (
            SUMMARY
            if asks_for_summary(received)
            else say(prose(model.choice([9, 900]), server.count), calls=calls)
        )

    server.respond = work
    write_config(server.settings(), permission_mode="bypassPermissions")
    shown = []
    # How far a run gets before its kill varies, so go on until every rung has been reached.
    for number in range(kills + 12):
        if number >= kills and rungs_reached(shown) >= RUNGS:
            break
        shown += run_and_kill(project, ["-c"] * bool(number), chance)

    server.respond = lambda received: SUMMARY if asks_for_summary(received) else "Done."
    engine = start(continue_latest=True)
    history = iter(json.loads(msgspec.json.encode(engine.last(events.ConversationOpened).history)))
    assert all(event in history for event in shown)
    assert rungs_reached(shown) >= RUNGS
    engine.finish()
