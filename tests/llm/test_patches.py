"""A test for each change that Swifty makes to litellm. After an upgrade, these say which no longer hold.

What the changes to its parsers do on the wire is tested in test_providers.py and test_requests.py.
"""

import ast
import importlib.util
import inspect
import sys
from pathlib import Path

import pydantic
import pytest

from swifty_tui.base.paths import litellm_folder
from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.child import patches
from swifty_tui.llm.price_table import PriceTable
from swifty_tui.llm.route import route_for
from tests.support.model_calls import ask, failure_of


@pytest.fixture
def litellm():
    patches.load_litellm()
    return sys.modules["litellm"]


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("LITELLM_OFFLINE_MODE", "litellm_core_utils/offline_mode.py"),
        ("LITELLM_LOCAL_MODEL_COST_MAP", "litellm_core_utils/get_model_cost_map.py"),
        ("LITELLM_MODE", "__init__.py"),
        ("EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER", "main.py"),
        ("MODEL_COST_MAP_MAX_SHRINK_RATIO", "litellm_core_utils/get_model_cost_map.py"),
        ("MODEL_COST_MAP_MIN_MODEL_COUNT", "litellm_core_utils/get_model_cost_map.py"),
        ("suppress_debug_info", "litellm_core_utils/exception_mapping_utils.py"),
        ("disable_streaming_logging", "litellm_core_utils/streaming_handler.py"),
        ("disable_token_counter", "utils.py"),
        ("REPEATED_STREAMING_CHUNK_LIMIT", "litellm_core_utils/streaming_handler.py"),
    ],
)
def test_litellm_still_reads_each_switch(name, reader):
    assert name in (litellm_folder() / reader).read_text()


async def test_a_call_gets_the_stand_in_tokenizer_which_still_works(litellm, model, server):
    server.script("Hi")
    await ask(model, server.settings())
    assert litellm.main._get_encoding() is litellm.main.encoding
    assert isinstance(litellm.main.encoding, patches._TokenizerOnDemand)
    assert len(litellm.main.encoding.encode("Two words")) == 2


@pytest.mark.parametrize(("name", "path"), [("m", "chat/completions"), ("responses/m", "responses")])
async def test_calls_to_both_of_openais_apis_use_our_transport(model, server, name, path):
    server.pages[f"/v1/{path}"] = ("text/html", b"<html>")  # only our transport recognises a web page
    failure = await failure_of(model, server.settings(model=f"openai/{name}"))
    assert "web page" in failure.message


async def test_litellm_does_not_ask_ollama_about_a_listed_model(model, server):
    await failure_of(model, server.settings(model="ollama_chat/unheard-of"))
    assert [path for path, _, _ in server.visits].count("/api/show") == 1  # our own question


@pytest.mark.parametrize(
    ("module", "owner", "name"),
    [
        (
            ".llms.openai.chat.gpt_transformation",
            "OpenAIChatCompletionStreamingHandler",
            "_map_reasoning_to_reasoning_content",
        ),
        (
            ".llms.openai.chat.gpt_transformation",
            "OpenAIGPTConfig",
            "_should_preserve_cache_control_for_endpoint",
        ),
        (".litellm_core_utils.litellm_logging", "Logging", "response_cost_calculator"),
        (".llms.groq.chat.transformation", "GroqChatCompletionStreamingHandler", "chunk_parser"),
        (".llms.ollama.chat.transformation", "OllamaChatCompletionResponseIterator", "chunk_parser"),
    ],
)
def test_litellm_still_has_each_method_that_is_replaced(litellm, module, owner, name):
    assert f"def {name}(" in inspect.getsource(getattr(patches._module(module), owner))


@pytest.mark.parametrize("reason", ["error", "network_error", "insufficient_system_resource"])
def test_a_failed_finish_reason_is_kept(litellm, reason):
    assert patches._module(".types.utils").StreamingChoices(finish_reason=reason).finish_reason == reason


@pytest.mark.parametrize(
    ("name", "effort", "expected"),
    [("gpt-6.2-sol", "low", True), ("gpt-5.3-codex", None, True), ("gpt-4o", None, False)],
)
def test_litellm_still_says_which_calls_go_to_the_responses_api(litellm, name, effort, expected):
    route = route_for(ModelSettings(name), {})
    tools = [{"type": "function", "function": {"name": "Read"}}]
    assert patches.uses_responses_api(route.model, route, tools, effort) == expected


def test_the_tokenizer_and_the_unused_apis_were_left_out(litellm):
    assert litellm.utils.claude_json_str == "{}"
    assert not {"litellm.rag.main", "litellm.skills.main", "openai.types.eval_create_params"} & set(
        sys.modules
    )
    source = (litellm_folder() / "__init__.py").read_text()
    assert [
        name for name in patches.UNUSED_APIS if f".{name}" not in source and f"import {name}" not in source
    ] == []


@pytest.mark.parametrize("package", sorted(patches.LAZY_PACKAGES))
def test_a_lazy_package_does_nothing_but_re_export(package):
    library, *folders = package.split(".")
    path = Path(importlib.util.find_spec(library).origin).parent.joinpath(*folders, "__init__.py")
    for statement in ast.parse(path.read_text()).body:
        is_import = isinstance(statement, ast.ImportFrom) and statement.names[0].name != "*"
        assert is_import or ast.unparse(statement).startswith(("__all__ =", "'", '"'))


def test_a_lazy_package_still_gives_the_real_thing(litellm):
    assert isinstance(sys.modules["openai.types"].Model, type)


def test_the_table_gets_a_providers_models_when_one_is_first_called(litellm):
    name = next(name for name in PriceTable().entries if name.startswith("novita/"))
    assert name not in litellm.model_cost
    patches.list_model(route_for(ModelSettings(name), {}), None)
    assert name in litellm.model_cost


def test_litellm_finds_the_provider_of_a_bare_name_in_the_first_call(litellm):
    patches._module(".litellm_core_utils.get_model_cost_map").install_model_cost_map(
        patches.PLACEHOLDER_TABLE
    )
    patches._listed_prefixes.clear()
    route = route_for(ModelSettings("command-a-03-2025"), {})
    patches.list_model(route, None)
    assert not route.provider and litellm.get_llm_provider(route.model)[1] == "cohere_chat"


def test_a_new_model_is_listed_like_its_relative(litellm):
    patches.list_model(route_for(ModelSettings("claude-sonnet-9-1"), {}), "claude-sonnet-5-5")
    assert litellm.get_model_info("anthropic/claude-sonnet-9-1")["max_input_tokens"] == 1_000_000


def test_every_validator_that_was_put_off_can_be_built(litellm):
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(("litellm", "openai"))]
    values = [value for module in modules for value in list(vars(module).values())]
    put_off = [each for each in values if type(each) is pydantic.TypeAdapter and not each.pydantic_complete]
    assert put_off or sys.version_info >= (3, 15)
    assert [each for each in put_off if each.rebuild(raise_errors=False) is False] == []
