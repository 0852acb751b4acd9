import asyncio
import json
import threading

import pytest

from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.llm.interface import Delta
from tests.support.model_calls import ask, assistant, both_apis, failure_of, until, user
from tests.support.model_server import call, raw_call, say


def events(*deltas, finish="stop"):
    choices = [{"index": 0, "delta": delta} for delta in deltas]
    choices += [{"index": 0, "delta": {}, "finish_reason": finish}] if finish else []
    return "text/event-stream", "".join(f"data: {json.dumps({'choices': [c]})}\n\n" for c in choices).encode()


@both_apis
async def test_text_reasoning_and_parallel_calls_arrive_whole(model, server, api):
    text = 'He said "你好" \\ 🙂\n\ndata: x\n\n' * 20
    calls = [call("ReadFile", path="a.py"), call("ReadFile", path="b é.py")]
    server.script(say(text, "Let me look.", calls, chunk=3))
    deltas = []
    completion = await ask(model, server.settings(api), on_delta=deltas.append)
    assert (completion.text, completion.reasoning, completion.finish) == (text, "Let me look.", "stop")
    assert [json.loads(made.arguments)["path"] for made in completion.calls] == ["a.py", "b é.py"]
    assert "".join(delta.text for delta in deltas if delta.kind == "text") == text
    assert "".join(delta.text for delta in deltas if delta.kind == "reasoning") == "Let me look."
    assert {delta.tool for delta in deltas if delta.kind == "call"} == {"ReadFile"}
    assert completion.usage.prompt_tokens == server.requests[0].tokens


@both_apis
async def test_a_slow_stream_loses_nothing_to_batching(model, server, api):
    text = "".join(f"{number} " for number in range(150))
    server.script(say(text, chunk=2, pause=0.001), say("again"))
    assert (await ask(model, server.settings(api))).text == text
    assert (await ask(model, server.settings(api))).text == "again"


@both_apis
async def test_text_is_shown_before_the_stream_ends_and_cancel_hangs_up(model, server, api):
    server.script(say("First", hold=threading.Event()))
    deltas = []
    task = asyncio.create_task(ask(model, server.settings(api), on_delta=deltas.append))
    await until(lambda: deltas)
    task.cancel()
    await until(server.requests[0].abandoned.is_set)
    assert deltas == [Delta("text", "First")]
    assert task.cancelled()


@both_apis
async def test_cancel_before_the_answer_hangs_up(model, server, api):
    server.script(say("Late", gate=threading.Event()))
    task = asyncio.create_task(ask(model, server.settings(api)))
    await until(lambda: server.requests)
    task.cancel()
    await until(server.requests[0].abandoned.is_set)


@both_apis
@pytest.mark.parametrize("finish", ["length", "refusal"])
async def test_an_early_finish_is_reported_even_in_the_middle_of_a_call(model, server, api, finish):
    server.script(say(calls=[raw_call("ReadFile", '{"path": "a')], finish=finish), say(finish=finish))
    assert (await ask(model, server.settings(api))).finish == finish
    assert (await ask(model, server.settings(api))).finish == finish


@both_apis
@pytest.mark.parametrize("reply", [say(""), say(" \n", "Only thought.")])
async def test_an_empty_reply_comes_with_its_usage_and_cost(model, server, api, reply):
    server.script(reply)
    name = {"openai": "gpt-4o", "anthropic": "claude-sonnet-4-6"}[api]
    completion = await ask(model, server.settings(api, model=name))
    assert (completion.text.strip(), completion.usage.prompt_tokens) == ("", server.requests[0].tokens)
    assert completion.cost


@both_apis
async def test_a_cut_reply_is_transient(model, server, api):
    server.script(say("Half", cut=True))
    assert (await failure_of(model, server.settings(api))).kind == "transient"
    assert len(server.requests) == 1


@both_apis
async def test_a_stream_that_closes_cleanly_without_finishing_is_transient(model, server, api):
    delta = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Half"}}
    server.pages["/v1/messages"] = ("text/event-stream", f"data: {json.dumps(delta)}\n\n".encode())
    server.pages["/v1/chat/completions"] = events({"content": "Half"}, finish=None)
    assert (await failure_of(model, server.settings(api))).kind == "transient"


@both_apis
@pytest.mark.parametrize("moment", ["gate", "hold"])
async def test_silence_times_out(server, api, moment):
    model = LiteLLMModel({}, silence=0.1)
    server.script(say("Half", **{moment: threading.Event()}))
    failure = await failure_of(model, server.settings(api))
    await model.close()
    assert failure.kind == "transient"
    assert "Timed out" in failure.message


@both_apis
async def test_missing_usage_is_not_invented(model, server, api):
    server.script(say("Hi", usage=False))
    completion = await ask(model, server.settings(api))
    assert (completion.usage, completion.cost) == (None, None)


async def test_hundreds_of_identical_deltas_are_a_valid_reply(model, server):
    content_type, data = events(*[{"content": "====="}] * 150)
    server.pages["/v1/chat/completions"] = (content_type, data.replace(b"\n", b"\r\n"))
    assert (await ask(model, server.settings())).text == "=" * 750


async def test_calls_that_share_an_index_and_have_no_id_stay_apart(model, server):
    calls = [{"index": 0, "function": {"name": "ReadFile", "arguments": f'{{"n":{n}}}'}} for n in range(2)]
    server.pages["/v1/chat/completions"] = events(*[{"tool_calls": [made]} for made in calls])
    assert [made.arguments for made in (await ask(model, server.settings())).calls] == ['{"n":0}', '{"n":1}']


async def test_half_a_surrogate_pair_never_leaves_the_layer(model, server):
    pieces = [{"role": "assistant", "content": "a\ud83d"}, {"content": "\ude42 \ud83d"}]
    server.pages["/v1/chat/completions"] = events(*pieces)
    deltas = []
    assert (await ask(model, server.settings(), on_delta=deltas.append)).text == "a🙂 \ufffd"
    assert "".join(delta.text for delta in deltas) == "a🙂 "


async def test_cost_uses_the_cache_prices(model, server):
    settings = server.settings("anthropic", model="anthropic/claude-sonnet-4-6")
    server.script("One", "Two")
    first = await ask(model, settings, user("word " * 2000), breakpoints=(0,))
    second = await ask(
        model, settings, user("word " * 2000), assistant(first), user("More"), breakpoints=(0,)
    )
    assert first.usage.cache_write_tokens == second.usage.cached_tokens == server.requests[0].tokens
    fresh = second.usage.prompt_tokens - second.usage.cached_tokens
    assert first.cost == pytest.approx(first.usage.prompt_tokens * 3.75e-6 + 15e-6)
    assert second.cost == pytest.approx(second.usage.cached_tokens * 0.3e-6 + fresh * 3e-6 + 15e-6)


@both_apis
async def test_an_unknown_model_has_no_cost(model, server, api):
    server.script("Hi")
    assert (await ask(model, server.settings(api))).cost is None


async def test_warming_up_contacts_nothing_and_prints_nothing(model, server, capfd):
    await model.warm_up()
    assert not server.visits
    await failure_of(model, server.settings())
    assert capfd.readouterr() == ("", "")
