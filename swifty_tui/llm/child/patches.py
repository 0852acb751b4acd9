"""Imports litellm, and holds every change that Swifty makes to it. Each has a test in test_patches.py."""

import gc
import importlib
import logging
import os
import sys
import threading
import warnings
from contextvars import ContextVar
from typing import Any

from swifty_tui.llm.route import OLLAMA, Route

SWITCHES = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it loads any .env above its install folder
    # Bypasses the OpenAI SDK, which walks every message of every request and cannot take our transport.
    "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER": "true",
}
LOGGERS = ("LiteLLM", "LiteLLM Proxy", "LiteLLM Router")

# The HTTP client of the call that this task is making.
current_client: ContextVar[Any] = ContextVar("current_client", default=None)
_lock = threading.Lock()


def load_litellm() -> None:
    """Imports litellm so that it downloads, prints and retries nothing. The first call takes seconds."""
    with _lock:
        os.environ.update(SWITCHES)
        if "litellm" in sys.modules:
            return
        for name in LOGGERS:
            logging.getLogger(name).disabled = True
        warnings.filterwarnings("ignore", module="litellm|pydantic")
        was_collecting = gc.isenabled()
        gc.disable()  # the import makes millions of objects and next to no garbage
        try:
            _patch(_module(""))
        finally:
            gc.freeze()
            if was_collecting:
                gc.enable()


def hide_openai_variables() -> None:
    """Unsets OpenAI's key and URL, which litellm would use for any provider that lacks its own."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE"):
        os.environ.pop(name, None)


def list_model(route: Route, relative: str | None) -> None:
    """Adds a model to litellm's table, where that changes how litellm calls it."""
    table = _module("").model_cost
    if route.provider == OLLAMA:  # otherwise litellm asks Ollama about it, and blocks the event loop
        table.setdefault(route.model, {"litellm_provider": OLLAMA, "mode": "chat"})
    elif relative and route.model not in table:  # so that it gets the relative's kind of thinking and prices
        entry = table[relative] | {"litellm_provider": route.provider}
        _module("").register_model({route.model: entry})


def uses_responses_api(model: str, route: Route, tools: list[dict[str, Any]], effort: str | None) -> bool:
    """Returns whether litellm will send this call to OpenAI's Responses API."""
    if route.provider not in ("azure", "chatgpt", "github_copilot", "openai"):
        return False
    details, _ = _module(".responses.bridge_check").responses_api_bridge_check(
        model.partition("/")[2], route.provider, tools=tools, reasoning_effort=effort, api_base=route.url
    )
    return bool(details.get("mode") == "responses")


def _module(name: str) -> Any:
    return importlib.import_module(f"litellm{name}")


class _TokenizerOnDemand:
    """Stands in for the tokenizer that litellm loads for every call, though a streamed call never uses it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_module("._lazy_imports").get_default_encoding(), name)


def _patch(litellm: Any) -> None:
    litellm.main.encoding = _TokenizerOnDemand()
    litellm.suppress_debug_info = True
    litellm.disable_streaming_logging = True
    litellm.disable_token_counter = True  # or it invents usage when the server sends none
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
    _pass_client_to_responses_api()
    _keep_failed_finish_reasons()
    _keep_name_of_reasoning_field()
    _read_groq_like_any_stream()
    _leave_think_tags_to_swifty()
    _keep_cache_marks_for_vercel()


def _pass_client_to_responses_api() -> None:
    """litellm drops the HTTP client of a call that it passes on to the Responses API."""
    bridge = _module(".completion_extras").responses_api_bridge.transformation_handler
    transform = bridge.transform_request
    bridge.transform_request = lambda **named: transform(**named | {"client": current_client.get()})


def _keep_failed_finish_reasons() -> None:
    """litellm reports these as an ordinary stop, so half a reply would pass for a whole one."""
    reasons = ("error", "network_error", "insufficient_system_resource")
    _module(".litellm_core_utils.core_helpers")._FINISH_REASON_MAP.update({each: each for each in reasons})


def _keep_name_of_reasoning_field() -> None:
    """litellm renames a delta's `reasoning` to `reasoning_content`. Swifty needs to know which came."""

    def copy_reasoning(_: object, choices: list[Any]) -> list[Any]:
        for choice in choices:
            if reasoning := (choice.get("delta") or {}).get("reasoning"):
                choice["delta"]["reasoning_content"] = reasoning
        return choices

    handler = _module(".llms.openai.chat.gpt_transformation").OpenAIChatCompletionStreamingHandler
    handler._map_reasoning_to_reasoning_content = copy_reasoning


def _read_groq_like_any_stream() -> None:
    """litellm's parser for Groq takes an error's code for a number, and fails on "tool_use_failed"."""
    del _module(".llms.groq.chat.transformation").GroqChatCompletionStreamingHandler.chunk_parser


def _leave_think_tags_to_swifty() -> None:
    """litellm deletes the `<think>` tags in Ollama's text, and takes what is between them for the answer."""
    iterator = _module(".llms.ollama.chat.transformation").OllamaChatCompletionResponseIterator
    parse = iterator.chunk_parser

    def parse_around_text(self: object, chunk: dict[str, Any]) -> Any:
        text = chunk.get("message", {}).pop("content", None)
        parsed = parse(self, chunk)
        parsed.choices[0].delta.content = text or None
        return parsed

    iterator.chunk_parser = parse_around_text


def _keep_cache_marks_for_vercel() -> None:
    """litellm removes them, though Vercel's gateway passes them on to Claude."""
    config = _module(".llms.vercel_ai_gateway.chat.transformation").VercelAIGatewayConfig
    config._should_preserve_cache_control_for_endpoint = lambda *_: True
