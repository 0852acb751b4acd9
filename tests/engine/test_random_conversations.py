"""Random conversations through the whole engine, with the context's invariants checked on every request."""

import gc
import os
import random
import shutil
import tempfile
import threading
from pathlib import Path

import pytest

from swifty_tui.context.compactor import Compactor
from swifty_tui.conversation.item import Item
from swifty_tui.protocol import commands, events
from tests.support.conversations import hostile_plan
from tests.support.engine import plain_mcp_server
from tests.support.home import scratch_home
from tests.support.player import Player, use_plain_names


@pytest.fixture
def tmp_path(monkeypatch):
    """A folder whose path has the same tokens in every run, since the model is told it."""
    use_plain_names(monkeypatch)
    with tempfile.TemporaryDirectory(prefix=f"swifty-{os.getpid():09}-") as name:
        yield Path(name).resolve()


@pytest.fixture
def play(start, server, project, monkeypatch):
    """Plays a conversation in which the snipping strategy is sometimes hostile, or broken."""
    honest = Compactor._automatic_snip

    def play(seed, rounds):
        chance = random.Random(seed)

        def sometimes_hostile(compactor):
            if chance.random() < 0.02:
                raise OSError("A strategy that fails.")
            hostile = chance.random() < 0.3 and len(compactor._context.view.live) > 3
            return hostile_plan(compactor._context, chance) if hostile else honest(compactor)

        monkeypatch.setattr(Compactor, "_automatic_snip", sometimes_hostile)
        server.forget_cache()
        player = Player(start, server, project, seed)
        player.play(rounds, player.restart, player.rewind)
        return player

    return play


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 60))]
)
def test_every_request_keeps_the_invariants(play, seed):
    assert play(seed, 100).auditor.requests >= 100


def test_a_seed_gives_the_same_conversation_again(play, home, project):
    first = play(7, 40)
    first.engine.close()
    shutil.rmtree(home / ".swifty")
    for path in project.glob("[!.]*"):
        path.unlink()
    assert play(7, 40).trace == first.trace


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
