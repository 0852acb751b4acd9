import pytest

from swifty_tui.protocol import commands, events
from tests.support.engine import write_config
from tests.support.model_server import KEY, ModelServer, call, fail


@pytest.fixture
def other():
    with ModelServer() as running:
        running.respond = lambda _: "From the other."
        yield running


def named(server):
    return {"model": "openai/other", "base_url": f"{server.url}/v1", "api_key": KEY}


def notices(engine):
    return "\n".join(notice.text for notice in engine.all(events.Notice))


def test_the_fallback_finishes_a_turn_and_the_next_goes_back(start, server, other):
    server.script(*[fail(503, "Overloaded.")] * 8, "From the own.")
    engine = start(config={"models": {"spare": named(other)}, "fallback_model": "spare"})
    assert engine.finish().text == "From the other."
    assert "Overloaded" in notices(engine) and "openai/other" in notices(engine)
    assert engine.last(events.StatusChanged).status.model == "openai/scripted"
    assert engine.finish().text == "From the own."


def test_with_no_fallback_a_long_outage_is_waited_out(start, server):
    server.script(*[fail(503, "Overloaded.", retry_after=0)] * 12, "Back.")
    engine = start()
    assert engine.finish().text == "Back."
    assert len(engine.all(events.Retrying)) == 12


def test_an_empty_reply_is_asked_for_once_more_and_both_are_billed(start, server):
    server.script(call("Glob", pattern="*"), "", "", "Later.")
    engine = start(config={"model": "openai/gpt-4o"})
    end = engine.finish()
    assert (server.count, end.rounds) == (3, 3)
    assert end.cost > sum(request.tokens - request.cached / 2 for request in server.requests) * 2.5e-6
    assert engine.finish().text == "Later."


def test_a_model_that_never_says_anything_is_no_success(start, server):
    server.script("", "")
    assert start().turn().outcome == "stopped"


def test_effort_is_checked_sent_and_kept_on_a_resume(start, server):
    server.respond = lambda _: "Done."
    engine = start()
    assert "takes the efforts" in engine.ask(commands.SetEffort("hihg"), events.Notice).text
    engine.send(commands.SetEffort("high"))
    engine.finish()
    engine.close()
    start(continue_latest=True).finish()
    assert [request.body["reasoning_effort"] for request in server.requests] == ["high", "high"]


def test_a_conversation_keeps_the_server_of_its_flags(start, server, other):
    engine = start(flags={"model": "llamafile/x", "base_url": f"{other.url}/v1"})
    engine.finish("A private matter.")
    engine.close()
    for _ in range(2):
        engine = start(continue_latest=True)
        assert engine.finish().text == "From the other."
        engine.close()
    assert not server.requests
    assert KEY not in str(other.requests[-1].headers)


def test_a_changed_configuration_is_named_before_anything_is_sent(start, server, other):
    server.script("Done.")
    engine = start()
    engine.finish()
    engine.close()
    engine = start(config=named(other), continue_latest=True)
    engine.listing()
    assert server.url in notices(engine) and other.url in notices(engine)


@pytest.mark.parametrize(
    ("held", "flags", "resumed"),
    [
        ("plan", {}, "plan"),
        ("bypassPermissions", {}, "acceptEdits"),
        ("plan", {"permission_mode": "default"}, "default"),
    ],
)
def test_a_conversation_keeps_a_stricter_mode(start, server, held, flags, resumed):
    server.script("Done.")
    engine = start(config={"permission_mode": "default"})
    engine.finish()
    engine.ask(
        commands.SetPermissionMode(held), events.StatusChanged, lambda event: event.status.mode == held
    )
    engine.close()
    engine = start(config={"permission_mode": "acceptEdits"}, continue_latest=True, flags=flags)
    assert engine.last(events.StatusChanged).status.mode == resumed


def test_reload_takes_new_settings_and_a_broken_file_changes_nothing(start, server, other, project, home):
    server.respond = lambda _: "From the own."
    engine = start()
    engine.finish("Before.")
    (home / ".swifty/config.yaml").write_text("model: [")
    assert "config.yaml:1" in engine.ask(commands.Reload(), events.Notice).text
    assert engine.finish().text == "From the own."

    write_config(other.settings())
    (project / "AGENTS.md").write_text("Always rhyme.")
    engine.send(commands.Reload())
    assert engine.finish().text == "From the other."
    assert "Before." in other.requests[0].text and "Always rhyme." in str(other.requests[0].body)


def test_an_effort_flag_that_the_model_does_not_take_stops_the_start(start):
    stopped = start(wait=False, flags={"reasoning_effort": "hihg"}).wait(events.EngineStopped)
    assert "takes the efforts" in stopped.message
