"""Random conversations through the whole engine, with the context's invariants checked on every request."""

import gc
import os
import random
import threading
from pathlib import Path

import pytest

from swifty_tui.context.compactor import Compactor
from swifty_tui.conversation.item import Item
from swifty_tui.protocol import commands, events
from tests.support.auditor import Auditor
from tests.support.conversations import hostile_plan, printing, prose
from tests.support.engine import SUMMARY, asks_for_summary, plain_mcp_server
from tests.support.home import scratch_home
from tests.support.model_server import KEY, call, fail, say

PROMPT = "Keep these words: KESTREL."
WINDOWS = {"small": 12_000, "large": 40_000}


class Player:
    def __init__(self, start, server, project, seed, servers=None):
        self.server, self.project = server, project
        self.user, self.model = random.Random(seed), random.Random(-seed - 1)
        self.auditor, self.rounds, self.engine = Auditor(PROMPT), 0, None
        urls = {"small": ("openai", f"{server.url}/v1"), "large": ("anthropic", server.url)}
        models = {
            name: {"model": f"{api}/{name}", "base_url": url, "api_key": KEY, "context_window": WINDOWS[name]}
            for name, (api, url) in urls.items()
        }
        config = {"models": models, "context_window": 24_000, "mcp_servers": servers or {}}
        self.start = lambda **launch: start(config=config, make_model=self.auditor.model, **launch)
        server.keep, server.respond = 1, self.respond

    def respond(self, request):
        chance = self.model
        assert request.tokens <= WINDOWS.get(request.body["model"], 24_000)
        if asks_for_summary(request):
            return chance.choice(
                [SUMMARY, SUMMARY, SUMMARY, "No.", fail(500, "Oops."), call("Glob", pattern="*")]
            )
        self.rounds += 1
        sizes = chance.choices([20, 600, 1_400, 20_000], [3, 4, 4, 1], k=chance.choice([1, 1, 2, 6]))
        calls = [printing(self.project, size, chance.randrange(50), chance.random() < 0.5) for size in sizes]
        text = prose(chance.choice([10, 10, 900]), self.rounds)
        replies = {
            say(text, "Hmm.", calls): 10,
            say(text, "Hmm."): 3,
            call("WriteFile", file_path=f"written{self.rounds % 20}", content=text): 2,
            call("ToolSearch", query="echo"): 1,
            call("mcp__notes__echo", round=self.rounds): 1,
            say(text, calls=calls, finish="length"): 1,
            say(text, cut=True): 1,
            fail(chance.choice([429, 500, 529]), "Try later."): 1,
        }
        return chance.choices(list(replies), list(replies.values()))[0]

    def play(self, rounds, *actions):
        if not self.engine:
            self.engine = self.start()
            self.turn(PROMPT)
        while self.rounds < rounds:
            self.user.choice(
                [self.turn, self.turn, self.cancel, self.switch, self.compact, self.steer, *actions]
            )()
            self.engine.forget()

    def turn(self, text="Go on."):
        end = self.engine.turn(text)
        assert end.outcome != "failed", end.reason

    def cancel(self):
        moment = self.user.choice([events.TextStreamed, events.ToolStarted, events.ToolFinished])
        end = self.engine.ask(commands.Prompt("Go on."), moment | events.TurnFinished)
        if not isinstance(end, events.TurnFinished):
            self.engine.send(
                self.user.choice([commands.Compact(), commands.SwitchModel("small"), commands.TakeBack()])
            )
            self.engine.send(commands.Interrupt())
            end = self.engine.wait(events.TurnFinished)
        assert end.outcome != "failed", end.reason

    def switch(self):
        self.engine.send(commands.SwitchModel(self.user.choice(list(WINDOWS))))

    def compact(self):
        self.engine.send(commands.Compact())

    def steer(self):
        action = self.user.choice(["pin", "unpin", "drop", "restore", "snip", "uncompact", "edit_summary"])
        items = [item.item_id for item in self.user.sample(self.engine.listing(), 1)]
        self.engine.steer(action, *([] if action in ("uncompact", "edit_summary") else items), text="Edited.")

    def rewind(self):
        points = self.engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).points[1:]
        if points:
            self.engine.send(commands.Rewind(self.user.choice(points[-3:]).item_id, True, True))

    def restart(self):
        self.engine.close()
        self.engine = self.start(continue_latest=True)

    def toggle(self):
        self.engine.send(commands.ToggleServer("notes", self.user.random() < 0.6))


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 60))]
)
def test_every_request_keeps_the_invariants(start, server, project, monkeypatch, seed):
    chance, honest = random.Random(seed), Compactor._automatic_snip

    def sometimes_hostile(compactor):
        if chance.random() < 0.02:
            raise OSError("A strategy that fails.")
        hostile = chance.random() < 0.3 and len(compactor._context.view.live) > 3
        return hostile_plan(compactor._context, chance) if hostile else honest(compactor)

    monkeypatch.setattr(Compactor, "_automatic_snip", sometimes_hostile)
    player = Player(start, server, project, seed)
    player.play(100, player.restart, player.rewind)
    assert player.auditor.requests >= 100


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads /proc")
@pytest.mark.parametrize(
    "rounds", [120, pytest.param(5_000, marks=[pytest.mark.slow, pytest.mark.timeout(3_000)])]
)
def test_a_soak_leaves_nothing_behind(start, server, project, rounds):
    def children():
        tasks = Path("/proc/self/task").glob("*/children")
        return {pid for task in tasks for pid in task.read_text().split()}

    def items_in_memory():
        gc.collect()
        return sum(type(each) is Item for each in gc.get_objects())

    def footprint():
        gc.collect()
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return resident, len(list(Path("/proc/self/fd").iterdir())), threading.active_count()

    player = Player(start, server, project, seed=1, servers={"notes": plain_mcp_server()})
    children_before, items_before = children(), items_in_memory()
    player.play(rounds // 5, player.toggle)
    early = footprint()
    player.play(rounds, player.toggle)
    tasks = len(player.engine.tasks())
    late = footprint()
    player.engine.ask(commands.NewConversation(), events.GaugeChanged)
    player.engine.listing()
    assert items_in_memory() <= items_before, "what grew was the conversation, and it goes with it"
    player.engine.close()
    (log,) = scratch_home().sessions.iterdir()
    print(f"early {early}, late {late}, {tasks} tasks, a log of {log.stat().st_size} bytes")
    assert late[0] - early[0] < (40 << 20) + 2 * log.stat().st_size
    assert late[1] - early[1] < 15
    assert tasks < 20
    assert not [
        pid
        for pid in children() - children_before
        if b"mcp_plain" in Path(f"/proc/{pid}/cmdline").read_bytes()
    ]
