"""Small helpers for tests of the model layer."""

import asyncio
import socket

import pytest

from swifty_tui.llm.interface import Message, ModelError, Request, ToolSpec

READ = ToolSpec("ReadFile", "Reads a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
both_apis = pytest.mark.parametrize("api", ["openai", "anthropic"])


def user(text, **fields):
    return Message("user", text, **fields)


def assistant(completion):
    return Message("assistant", completion.text, calls=completion.calls, thinking=completion.thinking)


def result(call_id, text="done", **fields):
    return Message("tool", text, call_id=call_id, **fields)


def request(settings, *messages, tools=(READ,), **fields):
    window = settings.context_window or 128_000
    return Request(settings, window, "Be brief.", tools, messages or (user("Hello"),), **fields)


async def ask(model, settings, *messages, on_delta=lambda delta: None, **fields):
    return await model.complete(request(settings, *messages, **fields), on_delta)


async def failure_of(model, settings, *messages, **fields):
    with pytest.raises(ModelError) as raised:
        await ask(model, settings, *messages, **fields)
    assert "\n" not in raised.value.failure.message
    return raised.value.failure


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.005)


def closed_port():
    """A socket that is bound and not listening, so that no other program can be on its port."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder, f"http://127.0.0.1:{holder.getsockname()[1]}"


def shown(deltas):
    """Returns the reasoning and the text that a front end shows after these deltas."""
    texts = {"reasoning": "", "text": "", "call": ""}
    for delta in deltas:
        if delta.kind == "retract":
            texts = dict.fromkeys(texts, "")
        else:
            texts[delta.kind] += delta.text
    return texts["reasoning"], texts["text"]
