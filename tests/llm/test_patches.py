"""One test for each change that Swifty makes to litellm. After an upgrade, these say which no longer hold."""

import sys

import pytest

from swifty_tui.base.paths import litellm_folder
from swifty_tui.llm.child import patches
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


async def test_a_call_to_the_responses_api_uses_our_transport(model, server):
    server.pages["/v1/responses"] = ("text/html", b"<html>")  # only our transport recognises a web page
    failure = await failure_of(model, server.settings(model="openai/responses/gpt-6.2-sol"))
    assert "web page" in failure.message


async def test_litellm_does_not_ask_ollama_about_a_listed_model(model, server):
    await failure_of(model, server.settings(model="ollama_chat/unheard-of"))
    assert [path for path, _, _ in server.visits].count("/api/show") == 1  # our own question
