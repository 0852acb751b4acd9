"""Needs SWIFTY_LIVE_URL and SWIFTY_LIVE_MODEL: a server that tells its window, such as llama.cpp."""

import os
from contextlib import closing

import pytest

from swifty_tui.config.schema import ModelSettings
from swifty_tui.protocol import commands, events
from tests.support.conversations import prose
from tests.support.engine import Driver, write_config

pytestmark = [
    pytest.mark.live,
    pytest.mark.timeout(900),
    pytest.mark.skipif("SWIFTY_LIVE_URL" not in os.environ, reason="SWIFTY_LIVE_URL is not set"),
]
# A very small model calls a tool for some wordings only.
WORDINGS = (
    "Call the ReadFile tool on calc.py",
    "Call ReadFile with file_path calc.py",
    "Read the file calc.py",
)


@pytest.fixture(autouse=True)
def real_model(monkeypatch):
    monkeypatch.setattr("tests.support.engine.PATIENCE_SECONDS", 300)
    write_config(
        ModelSettings(os.environ["SWIFTY_LIVE_MODEL"], os.environ["SWIFTY_LIVE_URL"], max_output_tokens=80)
    )


def test_it_shows_the_servers_window_and_count_and_reads_a_file(project):
    (project / "calc.py").write_text("def add(a, b):\n    return a + b\n")
    with closing(Driver(project, max_rounds=2, interactive=False)) as engine:
        for wording in WORDINGS:
            engine.send(commands.NewConversation())
            rounds = engine.turn(wording).rounds
            if was_read := any("return a + b" in event.output for event in engine.all(events.ToolFinished)):
                break
    assert (was_read, rounds) == (True, 2)
    assert engine.last(events.StatusChanged).status.window_source != "default"
    assert any(not event.gauge.estimated for event in engine.all(events.GaugeChanged))


def test_it_recovers_from_a_real_overflow(project):
    with closing(Driver(project)) as engine:
        window = engine.wait(events.GaugeChanged).gauge.window
    if window > 8_192:
        pytest.skip("one message cannot overflow this window")
    with closing(
        Driver(project, flags={"context_window": 1_000_000}, max_rounds=1, interactive=False)
    ) as engine:
        assert engine.turn(f"{prose(10_000)}\nWhat is this?").rounds == 1
    assert engine.last(events.GaugeChanged).gauge.window == window
