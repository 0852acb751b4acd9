import pytest

from swifty_tui.protocol import commands, events
from tests.support.conversations import play, printing, prose, saved_file, working_requests
from tests.support.engine import SUMMARY, asks_for_summary
from tests.support.model_server import call, fail, say
from tests.support.tools import png

PROMPT = "Keep these words: KESTREL."
slow = [pytest.mark.slow, pytest.mark.timeout(1_800)]


@pytest.mark.parametrize("summary", [SUMMARY, "No."], ids=["summarised", "summariser fails"])
@pytest.mark.parametrize("shape", ["many turns", "one turn", "prose"])
@pytest.mark.parametrize(
    "window", [8_000, 32_000, pytest.param(200_000, marks=slow), pytest.param(1_000_000, marks=slow)]
)
def test_a_window_survives_a_conversation_ten_times_its_size(start, server, project, window, shape, summary):
    server.window, server.keep = window, 2
    size = window // 9 if shape == "prose" else min(window // 9, 9_000)
    width = 1 if shape == "prose" else min(4, window // 9 // size)
    rounds = 10 * window // (size * width) + 1
    expected, unseen = [], []

    def replies():
        for number in range(rounds):
            seeds = [f"{number}-{each}" for each in range(width)]
            if shape != "prose":
                expected[:] = [f"part {seed}\n" for seed in seeds]
                yield say(calls=[printing(project, size, seed, document=number % 2) for seed in seeds])
            if shape != "one turn":
                yield prose(size, number) if shape == "prose" else "Read."

    def respond(received):
        if not asks_for_summary(received):
            recent = "".join(message.text for message in received.messages[-width - 1 :])
            unseen.extend(part for part in expected if part not in recent)
            unseen.extend([] if received.messages[0].text.startswith(PROMPT) else ["the prompt"])
            expected.clear()
        return scripted(received)

    play(server, replies(), summary)
    scripted, server.respond = server.respond, respond
    engine = start()
    engine.finish(PROMPT)
    for _ in range(0 if shape == "one turn" else rounds - 1):
        engine.finish()
    assert not unseen
    assert engine.last(events.StatusChanged).status.window == window, "a request was rejected"
    assert len(engine.all(events.ReplyFinished)) >= rounds


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_smaller_real_window_is_learned_for_good(start, server, project, api):
    server.window = 20_000
    play(server, [printing(project, 2_000, seed, document=True) for seed in range(30)])
    engine = start(api, config={"context_window": 128_000})
    engine.finish()
    assert sum(bool(request.rejected) for request in server.requests) == 1
    engine.close()
    resumed = start(api, config={"context_window": 128_000}, continue_latest=True)
    assert resumed.last(events.GaugeChanged).gauge.window == 20_000


def test_a_rejection_that_names_no_limit_is_recovered_from_too(start, server, project):
    play(server, [printing(project, 2_000, seed) for seed in range(20)])
    scripted = server.respond
    too_long = fail(400, "Your input exceeds the context window of this model.")
    server.respond = lambda received: too_long if received.tokens > 15_000 else scripted(received)
    engine = start()
    engine.finish()
    assert 11_000 < engine.last(events.GaugeChanged).gauge.window <= 15_000


def test_a_server_that_rejects_everything_ends_the_turn(start, server):
    server.respond = lambda _: fail(400, "Your input exceeds the context window of this model.")
    assert start().turn().outcome == "failed"
    assert len(server.requests) <= 3


@pytest.mark.parametrize(("summary", "method"), [(SUMMARY, "summary"), ("No.", "digest")])
def test_after_a_switch_to_a_small_model_it_fits_before_the_next_request(start, server, summary, method):
    server.window = 1_000_000
    play(server, [prose(40_000, seed) for seed in range(4)], summary)
    small = {"model": "openai/small", "base_url": f"{server.url}/v1", "context_window": 32_000}
    engine = start(config={"models": {"small": small}})
    for number in range(4):
        engine.finish(PROMPT if number == 0 else "More.")
    server.window = 32_000
    engine.send(commands.SwitchModel("small"))
    engine.finish()
    assert not any(request.rejected for request in server.requests)
    assert engine.compactions(method)[0].trigger == "overflow"
    assert PROMPT in server.requests[-1].text
    if method == "summary":
        chunks = [request for request in server.requests if asks_for_summary(request)]
        assert len(chunks) >= 10
        assert "Work goes on." in chunks[1].text


def test_the_last_resort_spills_even_the_first_message(start, server):
    server.window = 8_000
    play(server, [])
    first = prose(9_000)
    start(config={"context_window": 200_000}).finish(first)
    assert saved_file(server.requests[-1].messages[0].text).read_text() == first


def test_a_fixed_part_that_cannot_fit_is_reported_before_sending(start, server, project):
    server.window = 8_000
    (project / "AGENTS.md").write_text(prose(7_000))
    assert "Shorten the instruction files" in start().turn().reason
    assert not server.requests


def test_after_http_413_the_oldest_images_leave_first(start, server, project):
    server.max_bytes = 500_000
    for number in range(8):
        (project / f"{number}.png").write_bytes(png(163, number))
    play(server, [call("ReadFile", file_path=f"{number}.png") for number in range(8)])
    engine = start("anthropic", config={"model": "anthropic/claude-sonnet-5-5"})
    engine.finish()
    assert 1 <= sum(bool(request.rejected) for request in server.requests) <= 2
    messages = working_requests(server)[-1].messages
    left_out = ["left out" in message.text for message in messages if message.role == "tool"]
    assert left_out == sorted(left_out, reverse=True)
    assert 0 < sum(message.images for message in messages) == left_out.count(False)
    assert engine.last(events.GaugeChanged).gauge.window == server.window


def test_ollama_dropping_the_start_counts_as_overflow(start, server, project):
    server.pages["/api/version"] = {"version": "0.12.0"}
    server.pages["/api/ps"] = {"models": []}
    replies = iter([prose(9_000), "Done.", "Done."])
    server.respond = lambda received: (
        SUMMARY
        if asks_for_summary(received)
        else say(next(replies), prompt_tokens=min(received.tokens, 4_096))
    )
    engine = start()
    engine.finish()
    engine.finish()
    assert "OLLAMA_CONTEXT_LENGTH" in engine.all(events.Notice)[0].text
    assert server.requests[-1].tokens < 4_096


def test_what_was_learned_gives_way_when_the_user_raises_the_window(start, server):
    server.window = 500
    play(server, [])
    engine = start(config={"context_window": 8_000})
    assert "raise the window" in engine.turn().reason
    engine.close()
    server.window = 32_000
    start(continue_latest=True).finish()
