import os
import threading

import pytest

from swifty_tui.protocol import commands, events
from tests.support.model_server import KEY, call, fail, raw_call, say

APIS = pytest.mark.parametrize("api", ["openai", "anthropic"])


@APIS
def test_a_bug_is_fixed_from_read_to_test_run(start, server, project, api):
    (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    server.script(
        say(
            "Looking.",
            "I should read it.",
            [call("ReadFile", file_path="calc.py"), call("Glob", pattern="*.py")],
        ),
        call("EditFile", file_path="calc.py", old_string="a - b", new_string="a + b"),
        call("Bash", command="grep -c 'a + b' calc.py"),
        say("Fixed."),
    )
    engine = start(api)
    end = engine.finish("Fix add.")

    assert (end.text, end.rounds) == ("Fixed.", 4)
    assert "a + b" in (project / "calc.py").read_text()
    assert [event.failed for event in engine.all(events.ToolFinished)] == [False] * 4
    assert all(
        later.extends(earlier) for earlier, later in zip(server.requests, server.requests[1:], strict=False)
    )
    assert server.requests[-1].cached >= server.requests[-2].tokens
    assert server.requests[-1].messages[1].thinking


def test_the_first_request_is_small(start, server):
    server.script("Hi.")
    start().finish("say hi")
    assert server.requests[0].tokens <= 2_000


def test_instruction_files_are_in_the_system_prompt(start, server, project):
    (project / "AGENTS.md").write_text("Indent with {tabs}.")
    (project / "SWIFTY.md").write_text("Answer in Welsh.")
    server.script("Iawn.")
    start().finish()
    assert "Indent with {tabs}." in server.requests[0].system
    assert "Answer in Welsh." in server.requests[0].system


def test_read_only_calls_start_together_and_a_write_waits_for_them(start, server, project):
    reads = [call("Grep", pattern="a"), call("Glob", pattern="*")]
    server.script(say(calls=[*reads, call("WriteFile", file_path="new", content="a")]), "Done.")
    engine = start()
    engine.finish()
    order = [type(event) for event in engine.all(events.ToolStarted | events.ToolFinished)]
    started, finished = events.ToolStarted, events.ToolFinished
    assert order == [started, started, finished, finished, started, finished]


@APIS
def test_esc_in_a_stream_keeps_what_was_said(start, server, api):
    server.script(say("I was going to", "Hmm.", hold=threading.Event()), "Again.")
    engine = start(api)
    engine.ask(commands.Prompt("Talk."), events.TextStreamed)
    assert engine.ask(commands.Interrupt(), events.TurnFinished).outcome == "interrupted"
    assert server.requests[0].abandoned.wait(30)
    engine.finish()
    assert server.requests[1].messages[1].text == "I was going to"


def test_esc_ends_a_command_and_answers_every_call(start, server, project):
    calls = [
        call("Bash", command="echo $$; exec sleep 600"),
        call("WriteFile", file_path="never", content=""),
    ]
    server.script(say(calls=calls), "Stopped.")
    engine = start()
    pid = int(engine.ask(commands.Prompt("Wait."), events.ToolProgressed).tail)
    engine.ask(commands.Interrupt(), events.TurnFinished)
    engine.finish()
    assert [message.role for message in server.requests[1].messages[-3:]] == ["tool", "tool", "user"]
    assert not (project / "never").exists()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_passing_faults_are_retried_in_view_without_doubled_text(start, server):
    server.script(
        fail(429, "Slow down.", retry_after=0.25), fail(503, "Busy."), say("Hel", cut=True), say(""), "Hello."
    )
    engine = start()
    assert engine.finish().text == "Hello."
    retries = engine.all(events.Retrying)
    assert [event.attempt for event in retries] == [2, 3, 4]
    assert retries[0].seconds == 0.25
    assert len(engine.all(events.ReplyDiscarded)) == 4


def test_a_retry_can_be_cancelled(start, server):
    server.script(fail(429, "Slow down.", retry_after=600))
    engine = start()
    engine.ask(commands.Prompt("Hi."), events.Retrying)
    assert engine.ask(commands.Interrupt(), events.TurnFinished).outcome == "interrupted"


def test_after_a_wrong_key_the_prompt_is_kept_and_can_be_retried(start, server):
    server.script(fail(401, f"Incorrect API key provided: {KEY}"), "Hello.")
    engine = start()
    end = engine.turn("My long prompt.")
    assert end.outcome == "failed"
    assert "key" in end.reason and KEY not in end.reason and "\n" not in end.reason
    assert engine.ask(commands.Retry(), events.TurnFinished).text == "Hello."
    assert server.requests[1].text.count("My long prompt.") == 1


def test_the_key_is_masked_in_output_and_on_disk(start, server, home):
    server.script(
        call("Bash", command="cat ~/.swifty/config.yaml; seq 30000; cat ~/.swifty/config.yaml"), "Done."
    )
    engine = start()
    engine.finish(f"My key is {KEY}.")
    assert KEY not in server.requests[1].text + str(engine.events)
    stored = [path for path in (home / ".swifty").rglob("*") if path.is_file() and path.name != "config.yaml"]
    assert len([path for path in stored if "checkpoints.git" not in path.parts]) == 2
    assert not [path for path in stored if KEY.encode() in path.read_bytes() or path.stat().st_mode & 0o077]


@APIS
def test_broken_calls_get_errors_and_later_requests_are_valid(start, server, api):
    broken = [
        raw_call("ReadFile", '{"file_path": "a'),
        call("Nonesuch"),
        call("ReadFile", path=3),
        call("no such/tool"),
    ]
    server.script(say(calls=broken), "Sorry.")
    engine = start(api)
    engine.finish()
    assert [event.failed for event in engine.all(events.ToolFinished)] == [True] * 4


def test_outputs_of_repeated_missing_and_unsafe_ids_are_saved_apart(start, server, home):
    ids = ["same", "same", "", "../../out"]
    calls = [raw_call("Bash", f'{{"command": "seq {n} 30000"}}', id=name) for n, name in enumerate(ids)]
    server.script(say(calls=calls), raw_call("Bash", '{"command": "seq 4 30000"}', id="same"), "Done.")
    engine = start()
    engine.finish()
    folder = home / ".swifty/tool_results" / engine.last(events.ConversationOpened).conversation_id
    assert sorted(path.read_text()[0] for path in folder.iterdir() if path.is_file()) == list("01234")


def test_a_repeated_call_is_nudged_at_three_and_stopped_at_six(start, server):
    server.respond = lambda _: call("Bash", command="echo same")
    end = start().turn()
    assert (end.outcome, end.rounds) == ("stopped", 6)
    assert ["same result" in request.text for request in server.requests] == [False] * 3 + [True] * 3


def test_the_same_test_run_between_different_edits_is_no_repeat(start, server):
    for number in range(7):
        server.script(call("Bash", command="false"), call("Bash", command=f"echo {number} > file"))
    server.script("Done.")
    start().finish()
    assert "same result" not in server.requests[-1].text


def test_max_rounds_stops_with_every_call_answered(start, server):
    server.script(*(call("Bash", command=f"echo {number}") for number in range(2)), "Done.")
    engine = start(max_rounds=2)
    assert (engine.turn().outcome, len(server.requests)) == ("stopped", 2)
    engine.finish()


@pytest.mark.parametrize(
    ("model", "reason"), [("openai/gpt-4o", "spending"), ("openai/scripted", "not known")]
)
def test_max_cost_stops_a_turn(start, server, model, reason):
    server.respond = lambda received: call("Bash", command=f"echo {len(received.messages)}")
    end = start(config={"model": model}, max_cost=0.000001).turn()
    assert (end.outcome, end.rounds) == ("stopped", 1)
    assert reason in end.reason


def test_switching_models_in_a_turn_waits_for_the_round(start, server):
    gate = threading.Event()
    server.script(say(reasoning="Hmm.", calls=[call("Bash", command="true")], gate=gate), "Done.")
    engine = start("anthropic")
    engine.ask(commands.Prompt("Go."), events.ReplyStarted)
    engine.ask(commands.SwitchModel("anthropic/other"), events.Notice)
    gate.set()
    assert engine.wait(events.TurnFinished).outcome == "finished"
    assert [request.body["model"] for request in server.requests] == ["scripted", "other"]
    assert not server.requests[1].messages[1].thinking
