import subprocess
import sys

import pytest

from swifty_tui.config.schema import ModelSettings
from tests.support.model_calls import closed_port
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
from swifty_tui.llm.child.client import LiteLLMModel, ModelSettings
from swifty_tui.llm.process import ChildProcessModel
for model in LiteLLMModel(), ChildProcessModel():
    assert asyncio.run(model.describe(ModelSettings("openai/gpt-4o"))).input_price
assert not {"litellm", "httpx", "aiohttp"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


async def test_a_long_prompt_has_its_own_price(model):
    info = await model.describe(ModelSettings("gemini/gemini-pro-latest"))
    assert info.dollars(1_000, prompt_size=300_000) == pytest.approx(
        2 * info.dollars(1_000, prompt_size=100_000)
    )
