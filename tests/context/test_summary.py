import threading

import pytest

from swifty_tui.context.budget import Budget
from swifty_tui.protocol import commands, events
from tests.support.conversations import offering, play, printing, prose, saved_file, working_requests
from tests.support.engine import SUMMARY, asks_for_summary
from tests.support.model_server import call, fail, say


def talk(rounds, tokens, **options):
    """Rounds of prose, which no snip can shrink."""
    return [
        say(prose(tokens, n), calls=[call("Bash", command=f"echo {n}")], **options) for n in range(rounds)
    ]


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_the_request_is_the_last_one_plus_its_reply_and_an_instruction(start, server, api):
    play(server, talk(12, 3_000, reasoning="Hmm."))
    engine = start(api)
    engine.finish("The first prompt.")
    done = engine.compact("the tax rules")
    last, asked = server.requests[-2:]
    assert asked.extends(last) and len(asked.messages) == len(last.messages) + 2
    assert asked.messages[-2].text == "Done."
    assert asked.cached >= last.tokens
    assert "the tax rules" in asked.messages[-1].text
    assert (done.trigger, done.summary) == ("manual", "Work goes on.")
    assert done.tokens_after < done.tokens_before / 2

    assert len(server.requests) == 14, "a summary after the work has ended starts no more work"
    engine.finish()
    after = server.requests[-1]
    assert after.system == last.system
    assert after.messages[0].text.startswith("The first prompt.")
    assert "A draft." not in after.text
    assert prose(3_000, 11) in after.text
    assert prose(3_000, 0) not in after.text
    assert prose(3_000, 0) in saved_file(after.messages[0].text).read_text()
    assert not any(message.thinking for message in after.messages)


def test_the_restoring_message_has_what_code_knows(start, server, project):
    (project / "cart.py").write_text("total = 'the old text'\n")
    steps = [call("ReadFile", file_path="cart.py"), call("WriteFile", file_path="new.py", content="x")]
    play(server, [*steps, call("Bash", command="exit 3"), *talk(12, 3_000)])
    engine = start()
    engine.finish()
    engine.compact()
    engine.finish()
    record, _, refreshers = server.requests[-1].messages[0].text.partition("\n---\n")
    assert "new.py" in record and "exit 3 (exit status 3)" in record
    assert "the old text" in refreshers and "CallTool" in refreshers


def test_what_the_user_said_many_times_is_restored_once(start, server):
    play(server, [prose(3_000, seed) for seed in range(12)])
    engine = start()
    for _ in range(12):
        engine.finish("Carry on.")
    engine.compact()
    engine.finish()
    assert server.requests[-1].text.count("<user>\nCarry on.") == 1


def test_the_agent_works_on_while_a_summary_is_written(start, server):
    """Rounds of 500 tokens; the summary is held back for eight of them, twice what 20 seconds would allow."""
    server.window = 128_000
    gate, since = threading.Event(), []
    replies = iter([*talk(10, 9_500), *talk(24, 500), "Done."])

    def respond(received):
        if asks_for_summary(received):
            return say(SUMMARY, gate=gate)
        if engine.all(events.CompactionStarted):
            since.append(received)
        if len(since) == 8:
            gate.set()
        return next(replies)

    server.respond = respond
    engine = start()
    engine.finish()
    if not engine.compactions("summary"):
        engine.wait(events.Compacted)
    assert since[7].extends(since[0])
    assert engine.compactions("summary")[0].trigger == "auto"
    server.respond = lambda _: "Later."
    engine.finish()
    assert all(request.messages[-2].text in server.requests[-1].text for request in since)


def test_a_rule_from_message_seven_outlives_many_summaries(start, server):
    server.window = 16_000
    play(server, [prose(1_200, seed) for seed in range(45)])
    engine = start()
    for number in range(45):
        engine.finish("Never touch migrations/." if number == 6 else prose(400, f"user{number}"))
    assert len(engine.compactions("summary")) >= 3
    assert all("Never touch migrations/." in request.text for request in working_requests(server)[6:])
    budget, fixed = Budget(16_000), server.requests[0].tokens
    assert all(
        done.tokens_after <= fixed + budget.restore_tokens(fixed) for done in engine.compactions("summary")
    )


@pytest.mark.parametrize(
    "answer",
    [
        say("<summary> </summary>"),
        say("<summary>It was going", finish="length"),
        say("I cannot help with that."),
        say(SUMMARY, calls=[call("Bash", command="touch ran")]),
        fail(400, "No."),
    ],
)
def test_a_bad_summary_changes_nothing(start, server, project, answer):
    play(server, talk(8, 3_000), summary=answer)
    engine = start()
    engine.finish()
    assert isinstance(engine.compact(), events.CompactionFailed)
    engine.finish()
    assert server.requests[-1].extends(server.requests[-3])
    assert not (project / "ran").exists()


def test_three_failures_open_the_breaker_until_the_force_line(start, server):
    server.window = 64_000
    play(server, [prose(47_500), *(prose(400, seed) for seed in range(20))], summary=say("No."))
    engine = start()
    while not engine.compactions("digest"):
        engine.finish()
        while len(engine.all(events.CompactionStarted)) > len(engine.all(events.CompactionFailed)):
            engine.wait(events.CompactionFailed)
    assert [event.breaker_open for event in engine.all(events.CompactionFailed)] == [False, False, True, True]
    assert engine.compactions("digest")[0].tokens_before >= Budget(64_000).force_line


def test_across_continuations_a_useless_summary_is_tried_once(start, server):
    server.window = 64_000
    play(server, [prose(49_000)], summary=say("No."))
    engine = start(config={"hooks": {"stop": [offering("more")]}, "max_continuations": 6})
    engine.turn()
    assert len(engine.all(events.CompactionStarted)) <= 1


def test_f4_in_a_batch_of_calls_waits_and_twice_running_keeps_pairs_whole(start, server, project):
    batch = [
        printing(project, 3_000, 1),
        call("Bash", command="until [ -e go ]; do echo .; sleep 0.02; done"),
    ]
    play(server, [*talk(8, 3_000), say(calls=batch)])
    engine = start("anthropic")
    engine.ask(commands.Prompt("Go."), events.ToolProgressed, lambda event: "." in event.tail)
    engine.ask(commands.Compact(), events.Notice)
    assert not engine.all(events.CompactionStarted)
    (project / "go").touch()
    engine.wait(events.TurnFinished)
    if not engine.compactions("summary"):
        engine.wait(events.Compacted)
    engine.compact()
    engine.finish()
    assert "part 1" in working_requests(server)[9].text


def test_esc_cancels_a_summary_and_a_refusal_says_why(start, server):
    play(server, [], summary=say(SUMMARY, gate=threading.Event()))
    engine = start()
    assert "nothing to summarise" in engine.compact().reason
    engine.finish()
    engine.finish()
    engine.ask(commands.Compact(), events.CompactionStarted)
    engine.ask(commands.Interrupt(), events.CompactionFailed)
    play(server, [])
    assert "smaller" in engine.compact().reason
