"""Whatever a provider refuses or misreports, the next plain message is answered."""

import random

import pytest

from swifty_tui.protocol import events
from tests.support.conversations import play, printing, prose, saved_file
from tests.support.engine import SUMMARY, asks_for_summary
from tests.support.model_server import call, fail, say
from tests.support.tools import png

POISON = "KESTREL"
REJECTED = fail(400, "Something in the content is invalid.")
TOO_LONG = fail(500, "Context size has been exceeded.")


def is_probe(received):
    return "[Left out]" in received.text


def rejecting(server, replies, is_bad=lambda received: POISON in received.text, error=REJECTED):
    play(server, replies)
    scripted = server.respond
    server.respond = lambda received: (
        error if is_bad(received) else "." if is_probe(received) else scripted(received)
    )


def notices(engine):
    return " ".join(notice.text for notice in engine.all(events.Notice))


def test_a_rejected_result_leaves_and_the_turn_goes_on_with_its_neighbours(start, server):
    calls = [call("Bash", command=f"printf %s {word}") for word in ("one", "KEST REL", "three")]
    rejecting(server, [say(calls=calls)])
    engine = start()
    engine.finish()
    one, marker, three = (message.text for message in server.requests[-1].messages[-3:])
    assert (one, three) == ("one", "three") and POISON in saved_file(marker).read_text()
    assert "a result of Bash has left the context" in notices(engine)


def test_a_rejected_first_message_ends_its_turn_and_no_other(start, server):
    rejecting(server, [])
    engine = start()
    assert engine.turn(POISON).outcome == "failed"
    engine.finish()


def test_an_old_item_is_found_among_many(start, server):
    rejecting(server, [], lambda received: len(server.requests) > 9 and POISON in received.text)
    engine = start()
    for number in range(11):
        engine.finish(POISON if number == 3 else f"Message {number}.")
    assert all(f"Message {number}." in server.requests[-1].text for number in range(11) if number != 3)


@pytest.mark.parametrize("failures", [1, 100])
def test_a_rejection_that_no_item_causes_takes_nothing_out(start, server, failures):
    rejecting(server, [], lambda received: 1 < len(server.requests) <= 1 + failures)
    engine = start()
    engine.finish("One.")
    assert engine.turn("Two.").outcome == ("finished" if failures == 1 else "failed")
    assert not engine.all(events.ItemsMarked) and len(server.requests) <= 4


def test_a_refused_turn_does_not_stay(start, server):
    server.respond = lambda received: say("No.", finish="refusal") if POISON in received.text else "Yes."
    engine = start("anthropic")
    engine.finish("A fair question.")
    engine.turn(POISON)
    assert engine.turn("Something else.").text == "Yes."
    assert "A fair question." in server.requests[-1].text


def test_a_guessed_window_needs_evidence_has_a_floor_and_grows_back(start, server):
    engine = start()
    window = engine.last(events.GaugeChanged).gauge.window
    server.script(TOO_LONG, "Fine.")
    engine.finish()
    assert engine.last(events.GaugeChanged).gauge.window == window
    server.script(TOO_LONG, TOO_LONG, "Fine.")
    engine.turn()
    assert engine.last(events.GaugeChanged).gauge.window == 4_000
    engine.finish()
    assert engine.last(events.GaugeChanged).gauge.window == window


def test_a_delegated_task_knows_the_learned_window(start, server, project):
    server.window = 12_000
    reads = [[printing(project, 1_400, f"{part}{seed}", document=True) for seed in range(9)] for part in "ab"]
    task = call("CallTool", name="Agent", arguments={"description": "Read", "prompt": "Read."})
    play(server, [*reads[0], task, *reads[1]])
    engine = start(config={"context_window": 128_000})
    engine.finish()
    assert any(event.parent_call_id for event in engine.all(events.ToolFinished))
    assert sum(bool(request.rejected) for request in server.requests) == 1


@pytest.mark.parametrize("count", [250_000, 25_000, -5_000])
def test_an_implausible_count_is_not_believed_also_on_resume(start, server, count):
    server.script("One.", say("Two.", prompt_tokens=count))
    engine = start()
    engine.finish(), engine.finish()
    engine.close()
    assert (
        start(continue_latest=True).last(events.GaugeChanged).gauge.pressure < 2 * server.requests[-1].tokens
    )


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 30))]
)
def test_after_any_faults_the_next_plain_message_is_answered(start, server, project, seed):
    chance, faults = random.Random(seed), []
    server.window = 24_000
    (project / "picture.png").write_bytes(png())
    choices = [
        REJECTED,
        TOO_LONG,
        fail(413, "Request too large."),
        fail(400, "prompt is too long: 250000 tokens > 900 maximum"),
        say("No.", finish="refusal"),
        say(POISON),
        call("Bash", command="printf %s KEST REL"),
        call("Bash", command=f"echo {POISON}"),
        call("ReadFile", file_path="picture.png"),
        *(say("Counted.", prompt_tokens=count) for count in (250_000, 20_000, 1, -5_000)),
        prose(5_000),
    ]

    def respond(received):
        if any(message.images for message in received.messages):
            return fail(400, "Could not process image")
        if POISON in received.text:
            return REJECTED
        if asks_for_summary(received):
            return SUMMARY
        return faults.pop() if faults and not is_probe(received) else "Answered."

    server.respond, config = respond, {"vision": True}
    engine = start(api := chance.choice(["openai", "anthropic"]), config)
    for _ in range(8):
        faults[:] = chance.choice([chance.choices(choices, k=3), [chance.choice(choices)] * 3])
        for _ in range(2):
            engine.turn(chance.choice(["Go on.", "Go on.", POISON, "Look at picture.png"]))
        faults.clear()
        if chance.random() < 0.2:
            engine.close()
            engine = start(api, config, continue_latest=True)
        finished = engine.turn("A plain message.")
        assert (finished.text, finished.reason) == ("Answered.", "")
        assert "A plain message." in server.requests[-1].text
