"""Errors and counts that do not say what they mean, and calls that a reply only quotes."""

import random

import pytest

from swifty_tui.protocol import events
from tests.support.model_server import call, fail, raw_call, say

CALL = '{"name": "Bash", "arguments": {"command": "touch ran"}}'


@pytest.mark.parametrize(
    "error",
    [
        fail(500, "Failed to apply the template."),
        fail(403, "Blocked by the firewall."),
        fail(400, "Unsupported value in messages."),
        fail(400, "An input of Bash does not match its schema."),
    ],
    ids=lambda error: error.message,
)
def test_an_item_leaves_whatever_error_it_causes(start, server, project, error):
    (project / "notes.txt").write_text("KESTREL")
    server.script(call("ReadFile", file_path="notes.txt"))
    server.respond = lambda received: error if "KESTREL" in received.text else "Answered."
    assert start().finish("Read the notes.").text == "Answered."
    assert "Read the notes." in server.requests[-1].text


def test_a_server_that_fails_at_random_gets_no_item_blamed(start, server):
    chance, broken = random.Random(1), fail(500, "Internal error.", retry_after=0)
    server.respond = lambda _: chance.choice([broken, "Answered."])
    engine = start()
    for _ in range(4):
        server.script(*[broken] * 5, "The probe.")
        engine.finish()
    assert not engine.all(events.ItemsMarked)


def test_a_setting_that_only_probes_avoid_gets_no_item_blamed(start, server):
    server.respond = lambda received: "." if received.body.get("max_tokens") == 16 else fail(400, "No.")
    engine = start()
    assert engine.turn().outcome == "failed" and not engine.all(events.ItemsMarked)


def test_a_call_id_that_is_too_long_is_shortened(start, server):
    refusal = fail(400, "Invalid 'messages[2].tool_calls[0].id': string too long.")
    server.script(raw_call("Glob", '{"pattern": "*"}', id="x" * 90))
    server.respond = lambda received: refusal if "x" * 90 in str(received.body) else "Answered."
    start().finish()


@pytest.mark.parametrize("times", [1, 2])
def test_a_count_that_leaves_no_room_does_not_stop_requests(start, server, project, times):
    (project / "AGENTS.md").write_text("Rule number one is important.\n" * 1_500)
    server.window, server.respond = 32_000, lambda _: "Answered."
    server.script(*[say("Counted.", prompt_tokens=29_000)] * times)
    engine = start()
    for _ in range(times):
        engine.finish()
    engine.close()
    assert start(continue_latest=True).finish().text == "Answered."


@pytest.mark.parametrize("times", [1, 2])
def test_a_named_window_below_an_answered_request_does_not_last(start, server, times):
    server.script("One.", *[fail(400, "This model's maximum context length is 4097 tokens.")] * times)
    server.respond = lambda _: "Answered."
    engine = start()
    engine.finish("word " * 8_000), engine.finish(), engine.finish()
    assert engine.last(events.GaugeChanged).gauge.window == server.window
    assert bool(engine.all(events.Compacted)) == (times == 2)


def test_the_fallback_takes_over_after_a_400_that_no_item_causes(start, server):
    spent = fail(400, "You have reached your specified API usage limits.")
    server.respond = lambda received: "Spare." if received.body["model"] == "spare" else spent
    assert start(config={"fallback_model": "openai/spare"}).finish().text == "Spare."


def test_a_call_that_is_alone_in_a_reply_does_not_run_if_it_is_a_quotation(start, server, project):
    (project / "example.json").write_text("\n" * 8 + CALL.replace(", ", ",\n  "))
    engine, fenced = start(), f"```json\n{CALL}\n```"
    server.script(say("An example:\n", finish="length"), CALL, "That was an example.")
    engine.finish()
    server.script(call("ReadFile", file_path="example.json"), fenced, fenced)
    assert engine.finish("Show me example.json.").text == fenced
    assert not (project / "ran").exists()
    server.script(CALL.replace("ran", "meant"), "Done.")
    engine.finish()
    assert (project / "meant").exists()
