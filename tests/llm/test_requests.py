import json
import random
from itertools import pairwise

import pytest
from msgspec.structs import replace

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.child.arguments import Call
from swifty_tui.llm.child.patches import load_litellm
from swifty_tui.llm.child.workarounds import Workarounds
from swifty_tui.llm.interface import Image, LoadedTool, Message, ModelInfo, ToolCall, ToolSpec
from swifty_tui.llm.route import route_for
from tests.support.model_calls import READ, ask, assistant, both_apis, request, result, user
from tests.support.model_replies import chat_stream
from tests.support.model_server import call, say

SEEING = {"openai": "openai/gpt-4o", "anthropic": "anthropic/claude-sonnet-4-6"}


@pytest.fixture(autouse=True)
def agreeable(server):
    server.respond = lambda received: "Fine."


@pytest.fixture
def picture(tmp_path):
    path = tmp_path / "chart.png"
    path.write_bytes(b"\x89PNG\r\n\x1a\n")
    return Image(str(path), "image/png", 8)


def calling(*ids):
    return Message("assistant", "", calls=tuple(ToolCall(id, "ReadFile", "{}") for id in ids))


@both_apis
async def test_any_history_is_valid_and_extends_the_one_before(model, server, api, picture):
    rng = random.Random(7)
    settings = server.settings(api, model=SEEING[api])
    texts = ["", " \n", "plain", "trailing \n"]
    history = []
    for step in range(25):
        if history and rng.random() < 0.7:
            arguments = ["", '{"path": "cut', "[1]", '{"a": NaN}', '{"path": "a"}']
            calls = tuple(
                ToolCall(f"c{step}_{n}", rng.choice(["ReadFile", "no such.tool", ""]), rng.choice(arguments))
                for n in range(rng.randrange(3))
            )
            history.append(Message("assistant", rng.choice(texts), calls=calls))
            history += [result(c.id, rng.choice(texts), images=(picture,) * rng.randrange(2)) for c in calls]
        if not history or history[-1].role != "tool" or rng.random() < 0.5:
            history.append(user(rng.choice(texts), images=(picture,) * (rng.random() < 0.2)))
        await ask(model, settings, *history, breakpoints=tuple(rng.choices(range(len(history)), k=4)))
    assert all(later.extends(earlier) for earlier, later in pairwise(server.requests))


@both_apis
async def test_consecutive_user_messages_are_merged_and_stay_cached(model, server, api):
    await ask(model, server.settings(api), user("One"), breakpoints=(0,))
    await ask(model, server.settings(api), user("One"), user("Two"), breakpoints=(1,))
    assert [message.text for message in server.requests[1].messages] == ["One\n\nTwo"]
    assert server.requests[1].cached == server.requests[0].tokens


@pytest.mark.parametrize("index", range(5))
async def test_a_breakpoint_can_sit_on_any_kind_of_message(model, server, index):
    history = [user("Go"), calling("a"), result("a"), Message("assistant", "Done"), user("More")]
    await ask(model, server.settings("anthropic"), *history, breakpoints=(index,))
    marked = [number for number, block in enumerate(server.requests[0].blocks) if block.marked]
    assert marked == [2, 3 + index]  # after the tool: the system prompt, then the messages


async def test_thinking_goes_back_to_its_own_model_and_to_no_other(model, server):
    claude = server.settings("anthropic", model="anthropic/claude-sonnet-4-6", reasoning_effort="high")
    server.script(say("Looking.", "I should read it.", [call("ReadFile", path="a")], chunk=4))
    first = await ask(model, claude, user("Go"))
    history = [user("Go"), assistant(first), result(first.calls[0].id)]
    for settings in (claude, server.settings("openai"), server.settings("anthropic")):
        await ask(model, settings, *history)
    assert [sent.messages[1].thinking for sent in server.requests[1:]] == [("I should read it.",), (), ()]
    assert "thinking" in server.requests[1].body


async def test_thinking_that_is_refused_is_left_out_of_a_second_try(model, server):
    server.script(say("Hi", "Hm."))
    first = await ask(model, server.settings("anthropic"), user("Go"))
    second = await ask(model, server.settings("anthropic"), user("Changed"), assistant(first), user("And"))
    assert "signature" in server.requests[1].rejected
    assert (second.text, server.requests[2].messages[1].thinking) == ("Fine.", ())
    server.invalid.clear()


async def test_thinking_cut_off_before_its_signature_is_not_kept(model, server):
    stream = [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Hm"}},
        {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {"output_tokens": 1}},
    ]
    data = "".join(f"data: {json.dumps(event)}\n\n" for event in stream)
    server.pages["/v1/messages"] = ("text/event-stream", data.encode())
    completion = await ask(model, server.settings("anthropic"))
    assert (completion.reasoning, completion.thinking, completion.finish) == ("Hm", (), "length")


@both_apis
async def test_images_reach_a_model_that_sees(model, server, api, picture):
    history = [user("See", images=(picture,)), calling("a", "b"), result("a", images=(picture,)), result("b")]
    await ask(model, server.settings(api, model=SEEING[api]), *history)
    assert [message.images for message in server.requests[0].messages] == [1, 0, 0, 0, 1]


async def test_an_image_that_cannot_be_sent_leaves_a_note(model, server, picture):
    await ask(model, server.settings(), user("See"), calling("a"), result("a", images=(picture,)))
    gone = replace(picture, path=picture.path + ".gone")
    await ask(model, server.settings(model=SEEING["openai"]), user("See", images=(gone,)))
    assert "does not take images" in server.requests[0].messages[-1].text
    assert "No such file" in server.requests[1].text


async def test_mistral_models_get_an_assistant_turn_between_a_result_and_the_user(model, server):
    await ask(
        model, server.settings(model="Devstral-Small"), user("Go"), calling("a"), result("a"), user("Stop")
    )
    assert [message.role for message in server.requests[0].messages][-3:] == ["tool", "assistant", "user"]


async def test_an_output_limit_is_sent_only_where_it_is_needed_or_wanted(model, server):
    await ask(model, server.settings("openai"))
    await ask(model, server.settings("anthropic"))
    await ask(model, server.settings("openai", max_output_tokens=900))
    await ask(model, server.settings("openai", max_output_tokens=900), max_output_tokens=5_000)
    assert [sent.body.get("max_tokens") for sent in server.requests] == [None, 20_000, 900, 900]


def test_only_openai_itself_is_asked_to_store_nothing():
    def store(settings):
        made = Call(request(settings), route_for(settings, {}), ModelInfo(), Workarounds())
        return made.arguments().get("store")

    load_litellm()
    assert store(ModelSettings("openai/gpt-6.2-sol")) is False
    assert store(ModelSettings("azure/gpt-5.5", "https://mine.openai.azure.com")) is False
    assert store(ModelSettings("openai/gpt-6.2-sol", "http://models.invalid/v1")) is None


async def test_a_thinking_budget_fits_a_small_output_limit(model, server):
    settings = server.settings("anthropic", model="anthropic/claude-haiku-4-5", reasoning_effort="high")
    assert (await ask(model, settings, max_output_tokens=64)).text == "Fine."
    assert (await ask(model, settings, max_output_tokens=2_000)).text == "Fine."


async def test_reasoning_effort_reaches_a_model_that_litellm_does_not_know(model, server):
    await ask(model, server.settings(reasoning_effort="low"))
    assert server.requests[0].body["reasoning_effort"] == "low"


@both_apis
async def test_a_history_with_calls_can_be_sent_without_tools(model, server, api):
    assert (await ask(model, server.settings(api), user("Go"), calling("a"), result("a"), tools=())).text


@pytest.mark.parametrize("name", ["small", "Qwen/Qwen3-8B"])
async def test_a_served_model_needs_no_provider_prefix(model, server, name):
    await ask(model, server.settings(model=name))
    assert server.requests[0].body["model"] == name


@pytest.mark.parametrize(
    ("api", "name"),
    [("openai", "mistral/mistral-large-latest"), ("anthropic", "anthropic/m"), ("openai", "gpt-4o")],
)
async def test_calls_that_another_provider_made_get_ids_that_this_one_takes(model, server, api, name):
    ids = ["functions.ReadFile:0", "functions.ReadFile.0", "call_" + "x" * 80, "abcDEF123"]
    for _ in range(2):
        await ask(model, server.settings(api, model=name), user("Go"), calling(*ids), *map(result, ids))
    assert server.requests[1].extends(server.requests[0])
    assert server.requests[0].messages[1].calls[-1].id == "abcDEF123"


@pytest.mark.parametrize("provider", ["openai", "vercel_ai_gateway", "openrouter", "litellm_proxy"])
async def test_claude_behind_a_gateway_gets_cache_marks(model, server, provider):
    server.pages["/v1/chat/completions"] = chat_stream({"content": "Hi"})
    settings = server.settings(model=f"{provider}/anthropic/claude-sonnet-5-5")
    await ask(model, settings, user("Go"), calling("a"), result("a"), breakpoints=(0, 2))
    sent = server.visits[-1][2]["messages"]
    marked = [each["role"] for each in sent if "cache_control" in str(each.get("content"))]
    assert marked == ["system", "user", "tool"]


async def test_an_hours_cache_is_asked_for_and_priced(model, server):
    settings = server.settings("anthropic", model="anthropic/claude-sonnet-4-6")
    server.script("One")
    reply = await ask(model, settings, user("word " * 2000), breakpoints=(0,), cache_seconds=3_600)
    assert server.requests[0].cache_lifetimes == ["1h", "1h"]
    assert reply.cost == pytest.approx(reply.usage.prompt_tokens * 6e-6 + 15e-6)


@pytest.mark.parametrize(
    ("api", "name", "limit"), [("anthropic", "claude-sonnet-5-5", 1), ("openai", "gpt-4o", 16)]
)
async def test_a_refresh_differs_only_in_its_output_limit(model, server, api, name, limit):
    settings = server.settings(api, model=f"{api}/{name}", reasoning_effort="high")
    assert (await model.describe(settings)).cache_refreshable
    await ask(model, settings, breakpoints=(0,))
    refreshed = await ask(model, settings, breakpoints=(0,), refresh_only=True)
    first, second = (sent.body for sent in server.requests)
    assert second == first | {"max_tokens": limit}
    assert refreshed.usage.cached_tokens == server.requests[0].tokens


async def test_claude_loads_a_tool_without_losing_its_cache(model, server):
    loaded = (LoadedTool("a", ToolSpec("mcp__a__b", "Deferred.", {"type": "object"})), LoadedTool("a", READ))
    claude = server.settings("anthropic", model="anthropic/claude-sonnet-5-5")
    history = [user("Go"), calling("a", "b"), result("a", "Loaded it."), result("b")]
    await ask(model, claude, user("Go"), breakpoints=(0,))
    await ask(model, claude, *history, breakpoints=(2,), loaded_tools=loaded)
    await ask(model, server.settings(), *history, loaded_tools=loaded)
    before, after, elsewhere = server.requests
    assert (after.deferred, after.messages[2].references) == (["mcp__a__b"], ("mcp__a__b",))
    assert after.cached == before.tokens
    assert "Loaded it." in after.text
    assert (elsewhere.tools, elsewhere.messages[2].text) == (["ReadFile"], "Loaded it.")


@pytest.mark.parametrize(
    ("name", "effort", "thinking"),
    [
        ("claude-sonnet-5-5", None, {"type": "adaptive", "display": "summarized"}),
        ("claude-sonnet-5-6", None, {"type": "adaptive", "display": "summarized"}),
        ("claude-sonnet-5-6", "low", {"type": "adaptive", "display": "summarized"}),
        ("claude-sonnet-4-6", None, None),  # it does not think unless it is told to
    ],
)
async def test_claude_is_asked_to_show_its_thinking_and_stream_its_calls(
    model, server, name, effort, thinking
):
    reply = await ask(model, server.settings("anthropic", model=name, reasoning_effort=effort))
    body = server.requests[0].body
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (thinking, effort)
    assert body["tools"][0]["eager_input_streaming"] is True
    assert reply.cost


@pytest.mark.parametrize("name", ["openai/gpt-4o", "mistral/mistral-large-latest"])
async def test_a_conversation_keeps_one_cache_key(model, server, name):
    for conversation, text in (("one", "A"), ("one", "B"), ("two", "A")):
        await ask(model, server.settings(model=name), user(text), conversation=conversation)
    first, second, other = (sent.body["prompt_cache_key"] for sent in server.requests)
    assert first == second != other
