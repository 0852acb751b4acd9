import os

from swifty_tui.demo.stage import staged
from swifty_tui.protocol import commands, events
from tests.support.engine import Driver


def test_the_demo_spills_snips_summarises_and_fixes_the_bug(home):
    with staged(os.environ, interactive=False, pace=0) as (launch, thread):
        engine = Driver(launch.project, thread)
        engine.finish()
        results = engine.all(events.ToolFinished)
        assert [event.name for event in results if event.failed] == ["Bash"], "only the first test run fails"
        assert any(event.spill for event in results)
        assert engine.compactions("snip")
        assert engine.compactions("summary")
        assert engine.last(events.StatusChanged).status.scripted
        assert engine.compact().committed
        engine.ask(commands.ToggleServer("tracker", False), events.ServersChanged)
        engine.finish()
        engine.close()
    assert not launch.project.exists()
    assert not list(home.iterdir())
