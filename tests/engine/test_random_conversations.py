"""Random conversations through the whole engine, with the context's invariants checked on every request."""

import ctypes
import gc
import os
import random
import shutil
import tempfile
import threading
import time
from pathlib import Path

import pytest

from swifty_tui.context.compactor import Compactor
from swifty_tui.conversation.item import Item
from swifty_tui.protocol import commands, events
from tests.support.auto_player import AutoPlayer
from tests.support.conversations import hostile_plan
from tests.support.engine import plain_mcp_server
from tests.support.home import scratch_home
from tests.support.leftovers import descendants, dwindled, survivors, working_in
from tests.support.player import Player, use_plain_names
from tests.support.sandbox import require_sandbox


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
    "rounds", [60, pytest.param(5_000, marks=[pytest.mark.slow, pytest.mark.timeout(6_000)])]
)
def test_a_soak_leaves_nothing_behind(start, server, project, tmp_path, monkeypatch, rounds):
    def items_in_memory():
        gc.unfreeze()  # here litellm is imported in this process, which freezes what exists by then
        gc.collect()
        return sum(type(each) is Item for each in gc.get_objects())

    def footprint():
        assert not dwindled(lambda: any(thread.name == "process" for thread in threading.enumerate()))
        server.forget_cache()
        gc.collect()
        # A fork holds two conversations and a copy of the log for a moment, and glibc keeps that memory.
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        return resident, len(list(Path("/proc/self/fd").iterdir())), threading.active_count()

    require_sandbox()
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    player = AutoPlayer(start, server, project, seed=1, servers={"notes": plain_mcp_server()})
    actions = player.toggle, player.save, player.work_and_rewind, player.fork_earlier
    children_before, items_before, footprints = descendants(os.getpid()), items_in_memory(), []
    for fifth in range(1, 6):
        began = time.process_time()
        player.play(rounds * fifth // 5, *actions)
        footprints.append(footprint())
        print(f"{player.rounds} rounds: {time.process_time() - began:.0f} s of CPU, {footprints[-1]}")
    tasks = len(player.engine.tasks())
    player.engine.ask(commands.NewConversation(), events.GaugeChanged)
    player.engine.listing()
    assert not dwindled(lambda: items_in_memory() > items_before), "what grew goes with the conversation"
    player.engine.close()

    log_bytes = max(log.stat().st_size for log in scratch_home().sessions.iterdir())
    print(f"{dict(player.counts)}, {tasks} tasks, a log of {log_bytes} bytes")
    assert all(player.counts[kind] for kind in ("commands", "diffs", "rewinds", "earlier forks"))
    memory, descriptors, threads = (late - early for early, *_, late in zip(*footprints, strict=True))
    assert memory < (40 << 20) + 4 * log_bytes
    assert descriptors < 15 and threads < 10 and tasks < 20
    assert not survivors(descendants(os.getpid()) - children_before | working_in(project))
    assert not list(temporary.iterdir())
