"""Imports litellm, and holds every change that Swifty makes to it. Each has a test in test_patches.py."""

import builtins
import gc
import importlib
import json
import logging
import os
import sys
import threading
import warnings
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import msgspec

from swifty_tui.llm.price_table import PriceTable
from swifty_tui.llm.route import OLLAMA, Route

SWITCHES = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it loads any .env above its install folder
    "MODEL_COST_MAP_MAX_SHRINK_RATIO": "0",  # or it refuses a table much smaller than its own
    "MODEL_COST_MAP_MIN_MODEL_COUNT": "0",
}
# litellm is imported with this table. The first call then says which provider's models are needed.
PLACEHOLDER_TABLE = b'{"placeholder": {"litellm_provider": "openai", "mode": "chat"}}'
BYPASS_SWITCH = "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER"
# litellm imports these only to re-export their functions.
UNUSED_APIS = {
    *("assistants", "batch_completion", "batches", "budget_manager", "compression", "containers"),
    *("decisions", "embeddings", "evals", "extraction", "google_genai", "images", "interactions", "ocr"),
    *("passthrough", "rag", "rerank_api", "sandbox", "search", "skills", "systemone", "tool_loop"),
    *("vector_store_files", "videos"),
}
# These packages do nothing but re-export names from their modules.
LAZY_PACKAGES = {
    *("openai.lib", "openai.types.audio", "openai.types.fine_tuning", "openai.types.graders"),
    *("litellm.integrations.custom_logger_v2", "litellm.llms.anthropic.batches", "litellm.llms.bedrock.chat"),
    *("openai.types", "openai.types.chat", "openai.types.responses", "openai.types.shared"),
    *("openai.types.shared_params", "litellm.models", "litellm.repositories", "litellm.integrations.otel"),
    *("litellm.llms.base_llm", "litellm.caching", "litellm.types.interactions", "litellm.vector_stores"),
}
LAZY_LIBRARIES = ("httpx", "litellm", "openai")  # where Python itself can import lazily
LOGGERS = ("LiteLLM", "LiteLLM Proxy", "LiteLLM Router")

# The HTTP client of the call that this task is making.
current_client: ContextVar[Any] = ContextVar("current_client", default=None)
_lock = threading.Lock()
_listed_prefixes: set[str] = set()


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
            _patch(_import_lean())
        finally:
            gc.freeze()
            if was_collecting:
                gc.enable()


def _import_lean() -> Any:
    """Imports litellm without the parts that a chat does not use, and with a small table of models."""
    real_import, real_load = builtins.__import__, json.load

    def lean_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        importer = globals.get("__name__") if globals else None
        if importer == "litellm" and level and (name or fromlist[0]).partition(".")[0] in UNUSED_APIS:
            return _LaterImport(f"litellm.{name}".rstrip("."))
        if (
            importer in LAZY_PACKAGES
            and name
            and fromlist
            and (level == 1 or name.startswith(f"{importer}."))
        ):
            sys.modules[importer].__class__ = _LazyPackage
            return _LaterImport(f"{importer}.{name}" if level else name)
        module: Any = real_import(name, globals, locals, fromlist, level)
        if importer == "litellm" and "load_model_cost_map_for_import" in (fromlist or ()):
            installed = module.model_cost_inputs.install(PLACEHOLDER_TABLE)
            module.load_model_cost_map_for_import = lambda _: module._rows_with_rules_set(installed)
        return module

    def lean_load(file: Any, **options: Any) -> Any:
        is_tokenizer = str(getattr(file, "name", "")).endswith("anthropic_tokenizer.json")
        return {} if is_tokenizer else real_load(file, **options)

    if sys.version_info >= (3, 15):
        sys.set_lazy_imports_filter(lambda importer, *_: importer.partition(".")[0] in LAZY_LIBRARIES)
        sys.set_lazy_imports("all")
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx's command line
    # litellm makes hundreds of pydantic validators, of which a chat uses a few. Each is built on first use.
    adapter = importlib.import_module("pydantic").TypeAdapter
    real_defer_build, adapter._defer_build = adapter._defer_build, True
    builtins.__import__, json.load = lean_import, lean_load  # type: ignore[assignment]
    try:
        _module(".utils")  # which reads the tokenizer, and which Python 3.15 would put off
        return _module("")
    finally:
        builtins.__import__, json.load = real_import, real_load
        adapter._defer_build = real_defer_build


class _LaterImport:
    """Stands in for a module, or for a name in it, that has not been imported."""

    __all__ = ()

    def __init__(self, module: str, name: str = "") -> None:
        self._module, self._name = module, name

    def __getattr__(self, name: str) -> "_LaterImport":
        return _LaterImport(self._module, name)


class _LazyPackage(ModuleType):
    """A package that imports each name that it re-exports when the name is first asked for."""

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if type(value) is _LaterImport:
            value = getattr(importlib.import_module(value._module), value._name)
            setattr(self, name, value)
        return value


def _table_for(prefixes: set[str]) -> bytes:
    """Returns litellm's table with only the models that have no prefix, or one of these."""
    entries = PriceTable().entries.items()
    kept = {name: entry for name, entry in entries if "/" not in name or name.partition("/")[0] in prefixes}
    return msgspec.json.encode(kept)


def hide_openai_variables() -> None:
    """Unsets OpenAI's key and URL, which litellm would use for any provider that lacks its own."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_API_BASE"):
        os.environ.pop(name, None)


def list_model(route: Route, relative: str | None) -> None:
    """Makes sure that litellm's table has all that decides how this model is called."""
    # The empty prefix is that of a bare name, from which litellm works out the provider with its table.
    if prefixes := {"", *route.model.split("/")[:-1], *(relative or "").split("/")[:-1]} - _listed_prefixes:
        _listed_prefixes.update(prefixes)
        _module(".litellm_core_utils.get_model_cost_map").install_model_cost_map(_table_for(_listed_prefixes))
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
    # litellm prices each reply three times for its own logs. Swifty asks for the price once.
    _module(".litellm_core_utils.litellm_logging").Logging.response_cost_calculator = lambda *_, **__: None
    _bypass_openai_sdk_with_our_client(litellm)
    _pass_client_to_responses_api()
    _keep_failed_finish_reasons()
    _keep_name_of_reasoning_field()
    _read_groq_like_any_stream()
    _leave_think_tags_to_swifty()
    _keep_cache_marks_for_vercel()


def _bypass_openai_sdk_with_our_client(litellm: Any) -> None:
    """The SDK walks every message of every request, and cannot take our transport.

    litellm's switch for this is global, and breaks providers such as Copilot. So it is set for each call.
    """
    read = litellm.main.get_secret_bool

    def read_switch(name: str, *rest: Any, **named: Any) -> Any:
        return current_client.get() is not None if name == BYPASS_SWITCH else read(name, *rest, **named)

    litellm.main.get_secret_bool = read_switch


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
