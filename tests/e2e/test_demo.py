import os
import shutil

import pytest

from swifty_tui.demo.script import ASIDE, PROMPT
from swifty_tui.demo.stage import staged
from swifty_tui.protocol import commands, events
from tests.support.engine import Driver


@pytest.fixture(params=["as installed", "without a sandbox"])
def environment(request, tmp_path):
    if request.param == "as installed":
        return dict(os.environ)
    (tmp_path / "bwrap").symlink_to(shutil.which("false"))
    return dict(os.environ, PATH=f"{tmp_path}:{os.environ['PATH']}")


def test_the_demo_spills_snips_summarises_fixes_the_bug_and_plans(home, environment):
    with staged(environment, pace=0, prompt="") as (options, thread):
        engine = Driver(options.project, thread)
        engine.wait(events.ServersChanged, lambda event: [row.state for row in event.servers] == ["ready"])
        end = engine.ask(commands.Prompt(PROMPT), events.TurnFinished | events.Question)
        assert {file.path for file in end.changed} == {"cart.py", "CHANGES.md"}
        assert any(event.spill for event in engine.all(events.ToolFinished))
        assert engine.compactions("snip")
        assert engine.compactions("summary")
        assert engine.last(events.StatusChanged).status.scripted
        assert engine.ask(commands.Find("order 12345"), events.Found).matches
        assert engine.ask(commands.AskAside("Why?"), events.AsideAnswered).text == ASIDE

        choice = engine.ask(commands.Prompt("Go on."), events.ChoiceRequested)
        plan = engine.ask(commands.AnswerChoice(choice.question_id, choice.options[:1]), events.PlanProposed)
        end = engine.ask(commands.AnswerPlan(plan.question_id, plan.modes[0]), events.TurnFinished)
        assert [file.path for file in end.changed] == ["discount.py"]
        failed = [event.name for event in engine.all(events.ToolFinished) if event.failed]
        assert failed == ["Bash"], "only the first test run fails"

        assert engine.compact().committed
        engine.ask(commands.ToggleServer("tracker", False), events.ServersChanged)
        engine.finish()
        engine.close()
    assert not options.project.exists()
    assert not list(home.iterdir())
