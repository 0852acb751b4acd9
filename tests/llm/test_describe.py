import subprocess
import sys

import pytest

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.route import PROVIDER_URLS
from tests.support.model_calls import ask, closed_port
from tests.support.model_server import KEY

LLAMA = {"/props": {"default_generation_settings": {"n_ctx": 8192}, "modalities": {"vision": True}}}
OLLAMA_SHOW = {
    "capabilities": ["tools", "vision"],
    "model_info": {"general.architecture": "qwen", "qwen.context_length": 131072},
}


def listing(**fields):
    return {"data": [{"id": "other", "max_model_len": 1}, {"id": "scripted", **fields}]}


@pytest.mark.parametrize(
    ("pages", "sees_images"),
    [
        (LLAMA, True),
        ({"/v1/models": listing(meta={"n_ctx": 8192, "n_ctx_train": 99999})}, False),
        ({"/v1/models": listing(max_model_len=8192)}, False),
        ({"/api/v0/models": listing(type="vlm", loaded_context_length=8192, max_context_length=99999)}, True),
    ],
)
async def test_a_local_server_gives_its_loaded_window(model, server, pages, sees_images):
    server.pages = pages
    info = await model.describe(server.settings(context_window=None))
    assert (info.window, info.window_source, info.sees_images) == (8192, "server", sees_images)
    assert {headers["authorization"] for _, headers, _ in server.visits} == {f"Bearer {KEY}"}


async def test_the_window_comes_from_configuration_then_server_then_table_then_default(model, server):
    async def window(**overrides):
        info = await model.describe(server.settings(**{"context_window": None} | overrides))
        return info.window, info.window_source

    assert await window() == (128_000, "default")
    assert await window(model="openai/gpt-5.5") == (1_050_000, "litellm's table")
    server.pages = LLAMA
    assert await window(model="openai/gpt-5.5") == (8192, "server")
    assert await window(context_window=5000) == (5000, "configuration")


@pytest.mark.parametrize("name", ["claude-sonnet-4-6", "anthropic/claude-sonnet-4-6"])
async def test_the_table_gives_prices_and_sight(model, name):
    info = await model.describe(ModelSettings(name))
    assert (info.input_price, info.cache_read_price, info.cache_write_price) == pytest.approx(
        (3e-6, 0.1, 1.25)
    )
    assert info.sees_images


@pytest.mark.parametrize(
    ("name", "minutes"),
    [
        ("anthropic/claude-sonnet-5-5", 5),
        ("openai/gpt-4o", 5),
        ("openai/gpt-6.2-sol", 30),
        ("openrouter/openai/gpt-6.2-sol", 30),
        ("deepseek/deepseek-v4-pro", 120),
    ],
)
async def test_a_cache_lasts_as_long_as_its_provider_says(model, name, minutes):
    assert (await model.describe(ModelSettings(name))).cache_seconds == minutes * 60


async def test_a_local_servers_cache_outlasts_a_pause(model, server):
    server.pages = LLAMA
    assert (await model.describe(server.settings())).cache_seconds == 24 * 3_600


async def test_openrouters_spelling_of_a_version_is_known(model):
    assert (await model.describe(ModelSettings("openrouter/anthropic/claude-sonnet-5.5"))).window == 1_000_000


async def test_an_alias_is_followed(model):
    assert (await model.describe(ModelSettings("bedrock/claude-opus-latest"))).input_price


async def test_a_model_that_runs_here_has_no_price(model, server):
    server.pages = LLAMA
    assert (await model.describe(server.settings(model="openai/gpt-4o"))).input_price is None


@pytest.mark.parametrize(
    ("shown", "loaded", "window"),
    [
        ({}, 4096, 32768),
        ({}, 65536, 65536),
        ({"parameters": "top_k 20\nnum_ctx   12000"}, None, 12000),
        ({"model_info": {"general.architecture": "phi", "phi.context_length": 2048}}, None, 2048),
    ],
)
async def test_ollama_is_given_a_window_that_its_model_can_hold(model, server, shown, loaded, window):
    running = {"models": [{"name": "q:latest", "context_length": loaded}]}
    server.pages = {"/api/show": OLLAMA_SHOW | shown, "/api/ps": running}
    info = await model.describe(server.settings(model="ollama/q", context_window=None))
    assert (info.window, info.truncates_silently, info.sees_images) == (window, True, True)


async def test_ollama_is_recognised_behind_its_openai_endpoint(model, server):
    server.pages = {"/api/ps": {"models": []}}
    info = await model.describe(server.settings(context_window=None))
    assert (info.window, info.truncates_silently) == (4096, True)


async def test_an_absent_or_odd_server_leaves_the_default(model, server):
    server.pages = {"/props": ("text/html", b"<p>\xff"), "/v1/models": {"data": 3}, "/api/ps": [1]}
    holder, url = closed_port()
    with holder:
        for address in (url, server.url, "http://[", "nonsense", "http://127.0.0.1:port"):
            assert (await model.describe(ModelSettings("openai/m", address))).window_source == "default"


def test_describing_does_not_import_litellm():
    script = """
import asyncio, sys
from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.llm.process import ChildProcessModel
for model in LiteLLMModel({}), ChildProcessModel({}):
    assert asyncio.run(model.describe(ModelSettings("openai/gpt-4o"))).input_price
assert not {"litellm", "httpx", "aiohttp"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


async def test_a_long_prompt_has_its_own_price(model):
    info = await model.describe(ModelSettings("gemini/gemini-pro-latest"))
    assert info.dollars(1_000, prompt_size=300_000) == pytest.approx(
        2 * info.dollars(1_000, prompt_size=100_000)
    )


@pytest.mark.parametrize(
    ("name", "relative"),
    [
        ("anthropic/claude-sonnet-5-6", "claude-sonnet-5-5"),
        ("claude-haiku-7-20280101", "claude-haiku-5-5"),
        ("openrouter/anthropic/claude-opus-6.1", "opus-5"),
        ("openai/gpt-6.9-sol", "gpt-6.2-sol"),
        ("openai/gpt-7-mini", "gpt-5.4-mini"),
        ("zai/glm-6", "glm-5.4"),
    ],
)
async def test_a_model_newer_than_the_table_is_taken_to_be_like_its_family(model, name, relative):
    info = await model.describe(ModelSettings(name))
    assert relative in info.relative
    assert relative in info.window_source
    assert info.window > 128_000
    assert info.input_price


PRICING = {"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0.0000005"}


@pytest.mark.parametrize(
    ("name", "page", "header"),
    [
        (
            "anthropic/new",
            {"data": [{"id": "new", "max_input_tokens": 777_000, "max_tokens": 9_000}]},
            "x-api-key",
        ),
        ("gemini/new", {"models": [{"name": "models/new", "inputTokenLimit": 777_000}]}, "x-goog-api-key"),
        ("groq/new", {"data": [{"id": "new", "context_window": 777_000}]}, "authorization"),
        (
            "mistral/new",
            {"data": [{"id": "new", "type": "base", "max_context_length": 777_000}]},
            "authorization",
        ),
        ("openrouter/a/new", {"data": [{"id": "a/new", "context_length": 777_000}]}, "authorization"),
    ],
)
async def test_a_provider_is_asked_about_a_model_that_the_table_lacks(
    model, server, monkeypatch, name, page, header
):
    monkeypatch.setitem(PROVIDER_URLS, name.partition("/")[0], f"{server.url}/v1")
    server.pages["/v1/models"] = page
    info = await model.describe(ModelSettings(name, api_key=KEY))
    assert (info.window, info.window_source) == (777_000, "server")
    assert await model.list_models(ModelSettings(name, api_key=KEY)) == (name,)
    assert all(KEY in headers[header] for _, headers, _ in server.visits)


async def test_a_providers_own_prices_are_used(model, server):
    entry = {"id": "scripted", "context_length": 9_000, "pricing": PRICING}
    server.pages["/v1/models"] = {"data": [entry | {"architecture": {"input_modalities": ["text", "image"]}}]}
    server.script("Hi")
    info, reply = await model.describe(server.settings()), await ask(model, server.settings())
    assert (info.output_price, info.cache_read_price, info.sees_images) == (pytest.approx(5), 0.25, True)
    assert reply.cost == pytest.approx(reply.usage.prompt_tokens * 2e-6 + 1e-5)


async def test_the_list_of_models_has_only_chat_models(model, server):
    server.pages["/v1/models"] = {"data": [{"id": "b"}, {"id": "text-embedding-3"}, {"id": "Qwen/a"}]}
    assert await model.list_models(server.settings()) == ("openai/Qwen/a", "openai/b")


async def test_the_table_lists_the_models_of_a_provider_that_cannot_be_asked(model, server):
    assert "anthropic/claude-sonnet-5-5" in await model.list_models(ModelSettings("claude-haiku-4-5"))
    assert "chatgpt/gpt-6.2-sol" in await model.list_models(ModelSettings("chatgpt/gpt-5.5"))
    assert await model.list_models(server.settings()) == ()


@pytest.mark.parametrize(
    ("name", "efforts"),
    [
        ("anthropic/claude-sonnet-5-5", ("low", "medium", "high", "xhigh", "max")),
        ("moonshot/kimi-k3", ("low", "high", "max")),
        ("openai/gpt-4o", ()),
        ("openai/unheard-of", None),
    ],
)
async def test_the_table_says_which_efforts_a_model_takes(model, name, efforts):
    assert (await model.describe(ModelSettings(name))).efforts == efforts
