"""Providers with a dialect of their own, each against a canned stream."""

import json
from itertools import product

import msgspec
import pytest

from swifty_tui.engine.first_run import USUAL_MODELS
from swifty_tui.llm.interface import Completion, Message, Usage
from tests.support.model_calls import ask, assistant, failure_of, result, user
from tests.support.model_replies import chat_stream, event_stream, responses_stream

CALL = {
    "index": 0,
    "id": "c1",
    "type": "function",
    "function": {"name": "ReadFile", "arguments": '{"path":"a"}'},
}


async def round_trip(model, server, settings):
    """Returns the first completion, and the body of the request that answers its call."""
    first = await ask(model, settings, user("Go"))
    assert [(call.name, json.loads(call.arguments)) for call in first.calls] == [("ReadFile", {"path": "a"})]
    assert first.usage.prompt_tokens == 50
    await ask(model, settings, user("Go"), assistant(first), result(first.calls[0].id))
    return first, [body for _, _, body in server.visits if body and len(body) > 1][-1]


@pytest.mark.parametrize(
    "name",
    [
        *(name for name in USUAL_MODELS if not name.startswith(("anthropic", "openai", "gemini"))),
        *(f"{provider}/some/model" for provider in ("together_ai", "deepinfra", "cerebras", "litellm_proxy")),
    ],
)
async def test_chat_providers_call_tools(model, server, name):
    server.pages["/v1/chat/completions"] = chat_stream({"tool_calls": [CALL]})
    first, body = await round_trip(model, server, server.settings(model=name))
    assert [tool["function"]["name"] for tool in body["tools"]] == ["ReadFile"]
    assert first.cost or name not in USUAL_MODELS


async def test_deepseek_gets_its_reasoning_back(model, server):
    server.pages["/v1/chat/completions"] = chat_stream({"reasoning_content": "Hm."}, {"tool_calls": [CALL]})
    _, body = await round_trip(model, server, server.settings(model="deepseek/deepseek-v4-pro"))
    assert body["messages"][2]["reasoning_content"] == "Hm."


@pytest.mark.parametrize("name", ["deepseek/deepseek-v4-pro", "moonshot/kimi-k3"])
async def test_a_call_that_has_lost_its_reasoning_still_has_the_field(model, server, name):
    server.pages["/v1/chat/completions"] = chat_stream({"tool_calls": [CALL]})
    _, body = await round_trip(model, server, server.settings(model=name))
    assert body["messages"][2]["reasoning_content"]


def claude_stream(blocks):
    events = [{"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 50}}}]
    for index, block in enumerate(blocks):
        texts = {key: block[key] for key in ("text", "thinking", "signature") if key in block}
        deltas = [{"type": f"{key}_delta", key: text} for key, text in texts.items() if text]
        start = block | dict.fromkeys(texts, "")
        events += [
            {"type": "content_block_start", "index": index, "content_block": start},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    ending = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 5}}
    return event_stream(*events, ending, {"type": "message_stop"})


async def test_claude_gets_its_reply_back_in_the_order_that_it_wrote(model, server):
    written = [
        {"type": "thinking", "thinking": "", "signature": "omitted"},
        {"type": "redacted_thinking", "data": "sealed"},
        {"type": "text", "text": "Looking."},
        {"type": "thinking", "thinking": "First a.", "signature": "one"},
        {"type": "tool_use", "id": "a", "name": "ReadFile", "input": {}},
        {"type": "thinking", "thinking": "Then b.", "signature": "two"},
        {"type": "tool_use", "id": "b", "name": "ReadFile", "input": {}},
    ]
    server.pages["/v1/messages"] = claude_stream(written)
    settings = server.settings("anthropic", model="anthropic/claude-sonnet-5-5")
    first = await ask(model, settings, user("Go"))
    await ask(model, settings, user("Go"), assistant(first), result("a"), result("b"))
    assert server.visits[-1][2]["messages"][1]["content"] == written


async def test_usage_on_every_chunk_does_not_end_the_reply(model, server):
    deltas = [
        {"delta": {"content": "a"}},
        {"delta": {"content": "b"}},
        {"delta": {}, "finish_reason": "stop"},
    ]
    server.pages["/v1/chat/completions"] = event_stream(
        *(
            {"choices": [{"index": 0, **choice}], "usage": {"prompt_tokens": 50, "completion_tokens": count}}
            for count, choice in enumerate(deltas, 1)
        )
    )
    completion = await ask(model, server.settings())
    assert (completion.text, completion.usage.completion_tokens) == ("ab", 3)


async def test_a_call_that_gemini_botched_is_worth_another_try(model, server):
    server.pages["/v1/models/gemini-pro-latest:streamGenerateContent"] = event_stream(
        {"candidates": [{"content": {"role": "model", "parts": [{"text": "I will read it."}]}}]},
        {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]},
    )
    failure = await failure_of(model, server.settings(model="gemini/gemini-pro-latest"))
    assert (failure.kind, "MALFORMED" in failure.message) == ("transient", True)


async def test_openrouter_gets_its_reasoning_details_back_and_names_the_cost(model, server):
    pieces = [{"text": "H"}, {"text": "m."}, {"signature": "signed"}]
    deltas = [{"reasoning_details": [{"type": "reasoning.text", "index": 0, **piece}]} for piece in pieces]
    server.pages["/v1/chat/completions"] = chat_stream(*deltas, {"tool_calls": [CALL]}, cost=0.25)
    first, body = await round_trip(model, server, server.settings(model="openrouter/anthropic/claude-new"))
    whole = {"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "signed"}
    assert body["messages"][2]["reasoning_details"] == [whole]
    assert "cache_control" in body["messages"][0]["content"][0]
    assert first.cost == 0.25


async def test_gemini_gets_its_signature_back_without_it_showing_in_the_id(model, server):
    part = {"functionCall": {"name": "ReadFile", "args": {"path": "a"}}, "thoughtSignature": "c2lnbmVk"}
    usage = {"promptTokenCount": 50, "candidatesTokenCount": 5, "totalTokenCount": 55}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    stream = event_stream({"candidates": [candidate], "usageMetadata": usage})
    server.pages["/v1/models/gemini-pro-latest:streamGenerateContent"] = stream
    first, body = await round_trip(model, server, server.settings(model="gemini/gemini-pro-latest"))
    assert "c2lnbmVk" not in first.calls[0].id
    assert [part.get("thoughtSignature") for part in body["contents"][1]["parts"]] == ["c2lnbmVk"]


async def test_the_responses_api_gets_its_reasoning_items_back(model, server):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    made = {"type": "function_call", "id": "fc_1", "call_id": "c1", **CALL["function"], "status": "completed"}
    usage = {"input_tokens": 50, "output_tokens": 5, "total_tokens": 55}
    response = {
        "id": "r",
        "created_at": 1,
        "object": "response",
        "model": "gpt-6.2-sol",
        "status": "completed",
    }
    server.pages["/v1/responses"] = event_stream(
        {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}},
        {"type": "response.output_item.done", "output_index": 0, "item": thought},
        {"type": "response.output_item.added", "output_index": 1, "item": {**made, "arguments": ""}},
        *(
            {
                "type": "response.function_call_arguments.delta",
                "item_id": "fc_1",
                "output_index": 1,
                "delta": c,
            }
            for c in made["arguments"]
        ),
        {"type": "response.output_item.done", "output_index": 1, "item": made},
        {"type": "response.completed", "response": {**response, "output": [thought, made], "usage": usage}},
    )
    first, body = await round_trip(model, server, server.settings(model="openai/responses/gpt-6.2-sol"))
    assert [item["encrypted_content"] for item in body["input"] if item.get("type") == "reasoning"] == [
        "sealed"
    ]
    assert first.cost
    assert body["tools"][0]["strict"] is False


@pytest.mark.parametrize("provider", ["ollama", "ollama_chat"])
async def test_ollama_is_asked_for_the_window(model, server, provider):
    made = {"function": {"name": "ReadFile", "arguments": {"path": "a"}}}
    lines = [
        {"model": "q", "message": {"role": "assistant", "content": "", "tool_calls": [made]}, "done": False},
        {"model": "q", "message": {"content": ""}, "done": True, "prompt_eval_count": 50, "eval_count": 5},
    ]
    server.pages["/api/chat"] = (
        "application/x-ndjson",
        "".join(json.dumps(x) + "\n" for x in lines).encode(),
    )
    settings = server.settings(model=f"{provider}/q", context_window=16_000, api_key=None)
    _, body = await round_trip(model, server, settings)
    assert body["options"]["num_ctx"] == 16_000
    assert body["tools"]
    assert body["truncate"] is False
    assert [path for path, _, _ in server.visits].count("/api/show") == 1  # ours, and none of litellm's


async def test_an_error_in_ollamas_stream_is_worth_another_try(model, server):
    server.pages["/api/chat"] = ("application/x-ndjson", b'{"error": "error parsing tool call"}\n')
    failure = await failure_of(model, server.settings(model="ollama_chat/q"))
    assert (failure.kind, failure.message) == ("transient", "Ollama broke off: error parsing tool call")


@pytest.mark.parametrize(
    ("provider", "field"),
    [
        *product(["openai", "hosted_vllm", "lm_studio", "llamafile"], ["reasoning", "reasoning_content"]),
        ("groq", "reasoning"),
    ],
)
async def test_plain_reasoning_goes_back_in_the_field_that_it_came_in(model, server, provider, field):
    unused = {"reasoning": None, "reasoning_content": None}
    server.pages["/v1/chat/completions"] = chat_stream(unused | {field: "Hm."}, {"tool_calls": [CALL]})
    first, body = await round_trip(model, server, server.settings(model=f"{provider}/some-model"))
    assert first.reasoning == "Hm."
    assert {name: text for name, text in body["messages"][2].items() if "reasoning" in name} == {field: "Hm."}


def ollama_stream(*messages):
    lines = [{"model": "q", "message": message, "done": False} for message in messages]
    lines.append({"model": "q", "message": {}, "done": True, "prompt_eval_count": 50, "eval_count": 5})
    return "application/x-ndjson", "".join(json.dumps(line) + "\n" for line in lines).encode()


async def test_ollama_gets_its_thinking_back_and_its_cache_count_is_unknown(model, server):
    made = {"function": {"name": "ReadFile", "arguments": {"path": "a"}}}
    server.pages["/api/chat"] = ollama_stream({"thinking": "Hm."}, {"tool_calls": [made]})
    first, body = await round_trip(model, server, server.settings(model="ollama_chat/q"))
    assert body["messages"][2]["thinking"] == "Hm."
    assert first.usage.cached_tokens is None


async def test_think_tags_in_ollamas_text_are_reasoning(model, server):
    pieces = ["<think>", "Let me", " see.", "</think>", "\n\nWrite ", "<think>", " first."]
    server.pages["/api/chat"] = ollama_stream(*({"content": piece} for piece in pieces))
    reply = await ask(model, server.settings(model="ollama_chat/q"))
    assert (reply.reasoning, reply.text) == ("Let me see.", "Write <think> first.")


async def test_deepseek_gets_the_field_on_every_reply(model, server):
    server.script("Fine.")
    history = [user("Go"), Message("assistant", "Written by another model."), user("More")]
    assert (await ask(model, server.settings(model="deepseek/deepseek-v4-pro"), *history)).text == "Fine."


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        ("mistral", "error"),
        ("openrouter", "error"),
        ("zai", "network_error"),
        ("deepseek", "insufficient_system_resource"),
        ("openai", "insufficient_system_resource"),
    ],
)
async def test_a_reply_that_ends_in_an_error_is_not_taken_for_a_whole_one(model, server, provider, reason):
    server.pages["/v1/chat/completions"] = chat_stream({"content": "Half a"}, finish=reason)
    failure = await failure_of(model, server.settings(model=f"{provider}/m"))
    assert (failure.kind, failure.reply_began, reason in failure.message) == ("transient", True, True)


@pytest.mark.parametrize("in_stream", [True, False])
async def test_a_call_that_groq_refuses_is_worth_another_try(model, server, in_stream):
    message = "Tool call validation failed: parameters for tool ReadFile did not match schema"
    error = {"error": {"message": message, "code": "tool_use_failed"}}
    page = event_stream(error) if in_stream else (400, "application/json", json.dumps(error).encode())
    server.pages["/v1/chat/completions"] = page
    failure = await failure_of(model, server.settings(model="groq/openai/gpt-oss-120b"))
    assert (failure.kind, failure.reply_began, message in failure.message) == ("transient", True, True)
    assert server.visits[-1][2]["max_tokens"] == 20_000


async def test_openrouters_error_after_the_output_limit_is_a_reply_that_is_too_long(model, server):
    head = {"id": "1", "created": 1, "model": "m"}
    server.pages["/v1/chat/completions"] = event_stream(
        head | {"choices": [{"index": 0, "delta": {"content": "Half"}}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "length"}]},
        head | {"error": {"code": 400, "message": "Token limit reached"}},
    )
    reply = await ask(model, server.settings(model="openrouter/a/b"))
    assert (reply.text, reply.finish) == ("Half", "length")


@pytest.mark.parametrize(("own_key", "cost"), [(True, 1.05), (False, 0.05)])
async def test_with_your_own_key_openrouters_fee_is_added_to_the_providers_bill(model, server, own_key, cost):
    usage = {"cost": 0.05, "is_byok": own_key, "cost_details": {"upstream_inference_cost": 1.0}}
    server.pages["/v1/chat/completions"] = chat_stream({"content": "Hi"}, **usage)
    assert (await ask(model, server.settings(model="openrouter/a/b"))).cost == pytest.approx(cost)


@pytest.mark.parametrize("name", ["gemini-pro-latest", "gemini-9-pro-preview"])
async def test_gemini_shows_its_thoughts_and_gets_the_signature_of_its_text_back(model, server, name):
    def parts(*parts, **rest):
        return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **rest}]}

    server.pages[f"/v1/models/{name}:streamGenerateContent"] = event_stream(
        parts({"text": "Hm.", "thought": True}),
        parts({"text": "Three."}),
        parts({"text": "", "thoughtSignature": "c2lnbmVk"}, finishReason="STOP"),
    )
    settings = server.settings(model=f"gemini/{name}")
    first = await ask(model, settings)
    await ask(model, settings, user("Go"), assistant(first), user("More"))
    body = server.visits[-1][2]
    assert (first.reasoning, first.text) == ("Hm.", "Three.")
    assert body["generationConfig"]["thinkingConfig"] == {"includeThoughts": True}
    assert body["contents"][1]["parts"] == [{"text": "Three.", "thoughtSignature": "c2lnbmVk"}]


@pytest.mark.parametrize(
    ("name", "path"),
    [("openai/gpt-6.2-sol", "/v1/responses"), ("azure/gpt-6.2-sol", "/v1/openai/v1/responses")],
)
async def test_gpt_keeps_commentary_apart_from_its_answer(model, server, name, path):
    server.pages[path] = responses_stream(commentary="Looking.", final_answer="Found it.")
    settings = server.settings(model=name, reasoning_effort="high")
    first = await ask(model, settings)
    compacted = Message("assistant", "An older answer.")
    await ask(model, settings, user("Go"), compacted, user("More"), assistant(first), user("More"))
    body = server.visits[-1][2]
    replies = [(item["phase"], item["content"][0]["text"]) for item in body["input"] if "phase" in item]
    assert first.text == "Looking.\n\nFound it."
    assert replies == [
        ("final_answer", "An older answer."),
        ("commentary", "Looking."),
        ("final_answer", "Found it."),
    ]
    assert (body["store"], body["reasoning"]) == (False, {"effort": "high", "summary": "auto"})
    assert body["prompt_cache_key"]


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": -5_000},
        {"prompt_tokens": 10**30, "completion_tokens": -1},
        {"prompt_tokens_details": {"cached_tokens": 10**9}},
        {"prompt_tokens_details": {"cached_tokens": -3}, "cost": -2},
        {"cost": float("inf")},
    ],
)
async def test_absurd_counts_do_not_spoil_a_reply(model, server, usage):
    server.pages["/v1/chat/completions"] = chat_stream({"content": "Hi"}, **usage)
    reply = await ask(model, server.settings(model="openai/gpt-4o"))
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(reply), type=Completion).text == "Hi"
    assert reply.cost is None or 0 < reply.cost < 1_000
    assert reply.usage is None or 0 <= (reply.usage.cached_tokens or 0) <= reply.usage.prompt_tokens


def test_a_stored_count_below_zero_is_read_as_zero():
    stored = b'{"prompt_tokens":-5000,"completion_tokens":3,"cached_tokens":0,"cache_write_tokens":0}'
    assert msgspec.json.decode(stored, type=Usage) == Usage(0, 3, 0, 0)


@pytest.mark.parametrize("name", ["gpt-5.2", "o3", "gpt-6.9-sol"])
async def test_openais_reasoning_models_use_the_responses_api_with_no_effort_set(
    model, server, monkeypatch, name
):
    monkeypatch.setattr("swifty_tui.llm.route.belongs_to", lambda provider, url: True)
    server.pages["/v1/responses"] = responses_stream(final_answer="Hi")
    assert (await ask(model, server.settings(model=name))).cost
    body = server.visits[-1][2]
    assert (body["model"], body["reasoning"], body["store"]) == (name, {"summary": "auto"}, False)
