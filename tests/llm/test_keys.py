"""Which key reaches which server, as seen on the wire."""

import asyncio
import os

import pytest

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.llm.process import ChildProcessModel
from swifty_tui.llm.route import route_for
from tests.support.model_calls import ask, both_apis, failure_of
from tests.support.model_server import KEY, fail

FROM_VARIABLE = "dummy-from-the-environment"
PROVIDERS = [
    "openai",
    "anthropic",
    "gemini",
    "groq",
    "mistral",
    "deepseek",
    "openrouter",
    "together_ai",
    "azure",
]


def on_the_wire(server):
    return str(
        [[sent.headers for sent in server.requests], [(path, dict(h)) for path, h, _ in server.visits]]
    )


def key_of(sent):
    return (sent.headers.get("x-api-key") or sent.headers["authorization"]).split()[-1]


@pytest.fixture(autouse=True)
def agreeable(server):
    server.respond = lambda received: "Fine."


@pytest.mark.parametrize("provider", [*PROVIDERS, "ollama_chat", "xai", "zai", "moonshot", "llamafile"])
async def test_no_providers_variable_goes_to_a_base_url(model, server, monkeypatch, provider):
    names = ["ANTHROPIC_AUTH_TOKEN", "AZURE_AD_TOKEN", "GOOGLE_API_KEY", "OLLAMA_API_KEY", "XAI_API_KEY"]
    for name in [
        *names,
        "ZAI_API_KEY",
        "MOONSHOT_API_KEY",
        *(f"{each.upper()}_API_KEY" for each in PROVIDERS),
    ]:
        monkeypatch.setenv(name, FROM_VARIABLE)
    server.respond = lambda received: fail(401, "Who are you?")
    settings = server.settings(model=f"{provider}/m", api_key=None)
    await model.list_models(settings)
    await failure_of(model, settings)
    assert server.requests or server.visits[-1][2]
    assert FROM_VARIABLE not in on_the_wire(server)


@both_apis
async def test_a_401_says_how_to_send_the_variable(model, server, api, monkeypatch):
    monkeypatch.setenv(f"{api.upper()}_API_KEY", FROM_VARIABLE)
    server.script(fail(401, "Who are you?"))
    failure = await failure_of(model, server.settings(api, api_key=None))
    assert f"api_key: ${{{api.upper()}_API_KEY}}" in failure.message


@both_apis
async def test_a_url_from_the_environment_gets_only_the_environments_key(model, server, api, monkeypatch):
    monkeypatch.setenv(f"{api.upper()}_BASE_URL", server.settings(api).base_url)
    settings = server.settings(api, base_url=None, headers={"X-Secret": KEY})
    server.script(fail(401, "Who are you?"))
    assert "not sent your api_key" in (await failure_of(model, settings)).message
    monkeypatch.setenv(f"{api.upper()}_API_KEY", FROM_VARIABLE)
    await ask(model, settings)
    assert KEY not in on_the_wire(server)
    await ask(model, server.settings(api))
    assert list(map(key_of, server.requests)) == ["no-key", FROM_VARIABLE, KEY]


@pytest.mark.parametrize(
    ("name", "url", "variable", "is_sent"),
    [
        ("openai/m", None, "OPENAI_API_KEY", True),
        ("openai/m", "https://eu.api.openai.com/v1", "OPENAI_API_KEY", True),
        ("openai/m", "http://api.openai.com/v1", "OPENAI_API_KEY", False),
        ("openai/m", "https://api.openai.com.example/v1", "OPENAI_API_KEY", False),
        ("openai/m", "https://api.openai.com@gateway.example/v1", "OPENAI_API_KEY", False),
        ("azure/m", "https://mine.openai.azure.com", "AZURE_API_KEY", True),
        ("hosted_vllm/m", "https://gpu.example/v1", "HOSTED_VLLM_API_KEY", True),
        ("ollama_chat/m", None, "OLLAMA_API_KEY", False),
        ("ollama_chat/m", "https://ollama.com", "OLLAMA_API_KEY", True),
    ],
)
def test_a_variable_goes_to_its_providers_own_servers(name, url, variable, is_sent):
    assert bool(route_for(ModelSettings(name, url), {variable: "k"}).key) == is_sent


async def test_the_model_process_gives_openais_key_and_url_to_no_other_provider(server):
    """litellm falls back on both by itself, for a provider that has none of its own."""
    variables = {"OPENAI_API_KEY": FROM_VARIABLE, "OPENAI_BASE_URL": f"{server.url}/v1"}
    proxy = dict.fromkeys(("https_proxy", "HTTPS_PROXY"), server.url) | {"no_proxy": "127.0.0.1"}
    model = ChildProcessModel(dict(os.environ) | variables | proxy)  # so that nothing leaves this machine
    try:
        await failure_of(model, ModelSettings("custom_openai/m"))
        assert not server.requests
        await ask(model, ModelSettings("openai/m"))
    finally:
        await model.close()
    assert list(map(key_of, server.requests)) == [FROM_VARIABLE]


@pytest.mark.parametrize(
    ("api", "name"), [("openai", "openai/m"), ("anthropic", "anthropic/m"), ("openai", "together_ai/m")]
)
async def test_headers_go_with_every_request(model, server, api, name):
    await ask(model, server.settings(api, model=name, headers={"X-Team": "blue"}))
    assert server.requests[0].headers["x-team"] == "blue"
    assert {headers["x-team"] for _, headers, _ in server.visits} == {"blue"}


@both_apis
async def test_a_header_can_carry_the_credentials(model, server, api):
    await ask(model, server.settings(api, api_key=None, headers={"authorization": "Basic abc"}))
    assert server.requests[0].headers["authorization"] == "Basic abc"
    assert "no-key" not in on_the_wire(server)


@pytest.mark.parametrize("headers", [{"X-A": "a\nX-B: b"}, {"X A": "a"}, {"X-A": "é"}])
async def test_a_header_that_http_forbids_is_named(model, server, headers):
    assert "under headers" in (await failure_of(model, server.settings(headers=headers))).message


async def test_the_key_command_runs_once_and_again_after_a_401(server, home):
    secrets = []
    model = LiteLLMModel(dict(os.environ), secrets.extend)
    command = 'echo x >> runs; echo "dummy-key-number-$(grep -c x runs)"; echo a second line'
    settings = server.settings(api_key=None, api_key_command=command)
    await asyncio.gather(ask(model, settings), ask(model, settings))
    server.script(fail(401, "Expired"))
    await ask(model, settings)
    server.script(fail(401, "Expired"), fail(401, "Wrong key dummy-key-number-3"))
    failure = await failure_of(model, settings)
    await model.close()
    assert [key_of(sent)[-1] for sent in server.requests] == list("111223")
    assert secrets == [f"dummy-key-number-{number}" for number in (1, 2, 3)]
    assert "Check api_key_command" in failure.message
    assert "dummy-key" not in failure.message
    assert (home / "runs").exists()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo dummy-secret; echo locked dummy-secret >&2; exit 3", "status 3. locked"),
        ("true", "printed no key"),
        ("no-such-program", "not found"),
    ],
)
async def test_a_key_command_that_fails_is_explained_without_its_output(model, server, command, words):
    failure = await failure_of(model, server.settings(api_key=None, api_key_command=command))
    assert (failure.kind, words in failure.message, "dummy-secret" in failure.message) == (
        "fatal",
        True,
        False,
    )
    assert not server.requests


async def test_an_aws_secret_is_never_sent_as_a_key(server):
    model = LiteLLMModel({"AWS_SECRET_ACCESS_KEY": FROM_VARIABLE, "BEDROCK_API_BASE": server.url})
    await model.describe(ModelSettings("bedrock/unheard-of"))
    assert server.visits
    assert FROM_VARIABLE not in on_the_wire(server)
