import threading

import pytest

from swifty_tui.protocol import commands, events
from tests.support.conversations import play, printing, prose, saved_file
from tests.support.engine import SUMMARY
from tests.support.model_server import say

CONFIG = {"model": "anthropic/claude-sonnet-5-5", "compaction": {"snip": "pressure"}}


@pytest.fixture
def engine(start, server, project):
    """Sixteen results of 2,000 tokens, in a window of 64,000."""
    server.window = 64_000
    play(server, [printing(project, 2_000, seed) for seed in range(16)])
    engine = start("anthropic", CONFIG)
    engine.finish("The first prompt.")
    engine.results = [event.item_id for event in engine.all(events.ToolFinished)]
    return engine


@pytest.fixture
def next_request(engine, start, server):
    """Restarts first, so that whatever is checked has survived a resume."""

    def send():
        engine.close()
        start("anthropic", CONFIG, continue_latest=True).finish()
        return server.requests[-1].text

    return send


def test_the_inspector_adds_up_to_the_gauge_and_reads_any_item(engine):
    items = engine.listing()
    pressure = engine.last(events.GaugeChanged).gauge.pressure
    assert sum(item.tokens for item in items) == pytest.approx(pressure, abs=len(items))
    assert [item.kind for item in items[:5]] == ["system", "tools", "user", "reply", "result"]
    assert "You are Swifty" in engine.ask(commands.ReadItem(items[0].item_id), events.ItemRead).text
    engine.steer("snip")
    assert prose(2_000, 0) in engine.ask(commands.ReadItem(engine.results[0]), events.ItemRead).text


def test_a_pin_outlives_a_snip_and_two_summaries(engine, next_request, server):
    assert engine.steer("pin", engine.results[1]).tokens_rebilled == 0
    assert engine.steer("snip").items == 8
    assert engine.compact().committed
    play(server, [prose(4_000, f"more{seed}") for seed in range(5)])
    for _ in range(5):
        engine.finish()
    assert engine.compact().committed
    sent = next_request()
    assert prose(2_000, 1) in sent
    assert prose(2_000, 2) not in sent


def test_pins_have_a_budget(engine):
    assert "budget is 8k" in engine.steer("pin", *engine.results[:5]).refusal


def test_a_drop_shows_its_price_first_and_leaves_a_path(engine, next_request, server):
    preview = engine.steer("drop", *engine.results[-2:])
    assert preview.tokens_freed == pytest.approx(4_000, rel=0.1)
    assert preview.cost > 0
    assert prose(2_000, 15) not in next_request()
    last = server.requests[-1]
    assert last.tokens - last.cached == pytest.approx(preview.tokens_rebilled, abs=100)
    assert prose(2_000, 15) in saved_file(last.messages[-3].text).read_text()


def test_the_first_message_cannot_be_dropped(engine):
    assert "always stays" in engine.steer("drop", engine.last(events.MessageAdded).item_id).refusal


def test_a_restored_item_is_pinned(engine, next_request):
    engine.steer("snip")
    assert engine.steer("restore", engine.results[0]).tokens_freed < -1_500
    assert engine.steer("snip").refusal == "Nothing is stale now."
    assert prose(2_000, 0) in next_request()


@pytest.mark.parametrize("action", ["restore", "pin"])
def test_one_item_comes_back_from_a_summary_and_an_undo_does_not_double_it(engine, server, action):
    engine.compact()
    assert not engine.steer(action, engine.results[1]).refusal
    (row,) = (item for item in engine.listing() if item.item_id == engine.results[1])
    assert (row.state, row.pinned, row.reason) == ("live", True, "Pinned")
    engine.finish()
    assert prose(2_000, 1) in server.requests[-1].text and prose(2_000, 2) not in server.requests[-1].text
    assert not engine.steer("uncompact").refusal
    engine.finish()
    assert server.requests[-1].text.count(prose(2_000, 1)) == 1


def test_a_summary_can_be_edited(engine, next_request):
    engine.compact()
    engine.steer("edit_summary", text="The user knows better.")
    sent = next_request()
    assert "The user knows better." in sent
    assert "Work goes on." not in sent


def test_an_undo_brings_all_back(engine, server):
    before = server.requests[-1]
    engine.compact()
    assert not engine.steer("uncompact").refusal
    engine.finish()
    assert server.requests[-1].extends(before)


def test_after_an_undo_no_summary_starts_below_the_force_line(start, server):
    server.window = 64_000
    play(server, [prose(25_000, 1), prose(24_000, 2)])
    engine = start()
    engine.finish()
    engine.finish()
    assert engine.compact().committed
    engine.steer("uncompact")
    engine.finish()
    gauge = engine.last(events.GaugeChanged).gauge
    assert gauge.summary_line < gauge.pressure < gauge.force_line
    assert len(engine.all(events.CompactionStarted)) == 1


def test_an_undo_that_cannot_fit_is_refused(engine, server):
    engine.compact()
    play(server, [prose(25_000)])
    engine.finish()
    assert "only 54k fit" in engine.steer("uncompact").refusal


def test_a_drop_cancels_a_running_summary(engine, server):
    play(server, [], summary=say(SUMMARY, gate=threading.Event()))
    engine.ask(commands.Compact(), events.CompactionStarted)
    engine.steer("drop", engine.results[0])
    assert engine.all(events.CompactionFailed)


def test_the_inspector_shows_what_was_restored_beside_a_summary(engine):
    engine.compact()
    items = engine.listing()
    summary, restored = items[3:5]
    assert engine.ask(commands.ReadItem(summary.item_id), events.ItemRead).text == "Work goes on."
    assert "Tools at hand" in engine.ask(commands.ReadItem(restored.item_id), events.ItemRead).text
    pressure = engine.last(events.GaugeChanged).gauge.pressure
    assert sum(item.tokens for item in items) == pytest.approx(pressure, abs=len(items))
