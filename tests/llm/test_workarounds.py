"""What the model layer learns from a server's refusal."""

from itertools import pairwise

import pytest

from swifty_tui.llm.interface import LoadedTool, Message, ToolCall, ToolSpec
from tests.support.model_calls import ask, assistant, failure_of, result, user
from tests.support.model_replies import responses_stream
from tests.support.model_server import fail, say

CALLING = Message("assistant", "", calls=(ToolCall("call_1", "ReadFile", "{}"),))
INTERRUPTED = [user("Go"), CALLING, result("call_1"), user("Stop")]


def refusing(is_wrong, message, status=400):
    return lambda received: fail(status, message) if is_wrong(received) else say("Fine.", "Hm.")


def refusals(server):
    return [bool(sent.rejected) for sent in server.requests]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "Unexpected role 'user' after role 'tool'"),
        (400, "Conversation roles must alternate user/assistant/user/assistant/..."),
        (500, "While executing CallExpression " + "{% x %} " * 80 + "conversation roles must alternate"),
    ],
)
async def test_a_template_that_wants_alternating_roles_is_learned_once(model, server, status, message):
    def user_follows_result(received):
        return ("tool", "user") in pairwise(each.role for each in received.messages)

    server.respond = refusing(user_follows_result, message, status)
    for _ in range(2):
        assert (await ask(model, server.settings(), *INTERRUPTED)).text == "Fine."
    assert refusals(server) == [True, False, False]


async def test_short_call_ids_are_learned(model, server):
    message = "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9."
    server.respond = refusing(lambda received: len(received.messages[2].call_id) != 9, message)
    assert (await ask(model, server.settings(), *INTERRUPTED)).text == "Fine."


async def test_deepseek_under_another_name_gets_its_field(model, server):
    server.script("Hi")
    await ask(model, server.settings(model="openai/deepseek-v4-pro"), *INTERRUPTED)
    assert refusals(server) == [True, False]
    server.invalid.clear()


@pytest.mark.parametrize(
    ("api", "name", "field", "message"),
    [
        ("anthropic", "m", "eager_input_streaming", "tools.0.custom.eager_input_streaming: Extra inputs"),
        ("anthropic", "m", "'ttl'", "system.0.cache_control.ephemeral.ttl: Extra inputs are not permitted"),
        ("anthropic", "claude-sonnet-5-5", "display", "thinking.adaptive.display: Extra inputs"),
        ("anthropic", "claude-sonnet-5-5", "defer_loading", "tools.1.custom.defer_loading: Extra inputs"),
        ("openai", "claude-x", "cache_control", "Unknown parameter: 'messages[0].content[0].cache_control'"),
        ("openai", "gpt-4o", "prompt_cache_key", "Unrecognized request argument: prompt_cache_key"),
        ("openai", "m", "reasoning_content", "messages.2: property 'reasoning_content' is unsupported"),
    ],
)
async def test_an_optional_field_that_is_refused_is_left_out(model, server, api, name, field, message):
    settings = server.settings(api, model=f"{api}/{name}")
    thinking = ({"model": "openai/m", "field": "reasoning_content", "thinking": "Hm."},)
    history = [user("Go"), Message("assistant", "", calls=CALLING.calls, thinking=thinking), result("call_1")]
    loaded = (LoadedTool("call_1", ToolSpec("Late", "Deferred.", {"type": "object"})),)
    server.respond = refusing(lambda received: field in str(received.body), message)
    for _ in range(2):
        await ask(model, settings, *history, cache_seconds=3_600, loaded_tools=loaded)
    assert refusals(server) == [True, False, False]
    assert api == "openai" or server.requests[-1].cache_lifetimes


async def test_an_account_that_may_not_see_summaries_goes_without(model, server):
    refusal = (400, "application/json", b'{"error":{"message":"Verify to generate reasoning summaries."}}')
    server.pages["/v1/responses"] = lambda body: (
        refusal if "summary" in body["reasoning"] else responses_stream(final_answer="Hi")
    )
    assert (await ask(model, server.settings(model="gpt-6.2-sol", reasoning_effort="low"))).text == "Hi"
    assert server.visits[-1][2]["reasoning"] == {"effort": "low"}


@pytest.mark.parametrize(
    ("name", "status", "message", "limit"),
    [
        ("groq/m", 413, "Request too large for model `m` (TPM): Limit 8000, Requested 21000", 7_000),
        ("groq/m", 400, "`max_tokens` must be less than or equal to `8192`", 8_192),
        ("openai/m", 402, "You requested up to 64000 tokens, but can only afford 5123.", 5_123),
    ],
)
async def test_an_output_limit_that_cannot_be_had_is_lowered_for_one_request(
    model, server, name, status, message, limit
):
    server.script(fail(status, message), "Hi", "Again")
    await ask(model, server.settings(model=name))
    await ask(model, server.settings(model=name))
    usual, lowered, later = (sent.body.get("max_tokens") for sent in server.requests)
    assert (lowered, later) == (limit, usual)


async def test_refused_reasoning_stays_out_and_new_reasoning_is_sent(model, server):
    settings = server.settings("anthropic")
    server.respond = lambda received: say("Fine.", f"Thought {server.count}.")
    history = [user("Changed"), assistant(await ask(model, settings, user("Go"))), user("And")]
    history += [assistant(await ask(model, settings, *history)), user("More")]
    await ask(model, settings, *history)
    assert refusals(server) == [False, True, False, False]
    assert [each.thinking for each in server.requests[-1].messages[1::2]] == [(), ("Thought 3.",)]
    server.invalid.clear()


async def test_a_workaround_that_does_not_help_is_tried_once(model, server):
    server.respond = lambda received: fail(400, "roles must alternate")
    assert (await failure_of(model, server.settings(), *INTERRUPTED)).kind == "rejected"
    assert len(server.requests) == 2


async def test_a_passing_fault_that_names_a_field_teaches_nothing(model, server):
    server.script(fail(503, "The store for cache_control is busy."))
    assert (await failure_of(model, server.settings("anthropic"))).kind == "transient"
    assert len(server.requests) == 1
