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
            _patch(importlib.import_module("litellm"))
        finally:
            gc.freeze()
            if was_collecting:
                gc.enable()


def list_ollama_model(model: str) -> None:
    """Adds a model to litellm's table. Otherwise litellm asks Ollama about it, and blocks the event loop."""
    sys.modules["litellm"].model_cost.setdefault(model, {"litellm_provider": "ollama_chat", "mode": "chat"})


class _TokenizerOnDemand:
    """Stands in for the tokenizer that litellm loads for every call, though a streamed call never uses it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("litellm._lazy_imports").get_default_encoding(), name)


def _patch(litellm: Any) -> None:
    litellm.main.encoding = _TokenizerOnDemand()
    litellm.suppress_debug_info = True
    litellm.disable_streaming_logging = True
    litellm.disable_token_counter = True  # or it invents usage when the server sends none
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
    # litellm drops the HTTP client of a call that it passes on to the Responses API.
    bridge = importlib.import_module("litellm.completion_extras").responses_api_bridge.transformation_handler
    transform = bridge.transform_request
    bridge.transform_request = lambda **named: transform(**named | {"client": current_client.get()})
