"""Imports litellm so that it downloads nothing, prints nothing and retries nothing."""

import gc
import importlib
import logging
import os
import sys
import threading
import warnings
from typing import Any

SWITCHES = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it loads any .env above its install folder
    # Goes round the OpenAI SDK, which walks every message of every request, and takes our transport.
    "EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER": "true",
}
LOGGERS = ("LiteLLM", "LiteLLM Proxy", "LiteLLM Router")
GATEWAY = "swifty_tui.llm.child.gateway"

_lock = threading.Lock()


def load_litellm() -> None:
    """Takes seconds the first time, so call it off the event loop."""
    with _lock:
        os.environ.update(SWITCHES)
        if GATEWAY in sys.modules:
            return
        for name in LOGGERS:
            logging.getLogger(name).disabled = True
        warnings.filterwarnings("ignore", module="litellm|pydantic")
        was_collecting = gc.isenabled()
        gc.disable()  # the import makes millions of objects and next to no garbage
        try:
            _configure(importlib.import_module("litellm"))
            importlib.import_module(GATEWAY)
        finally:
            gc.freeze()
            if was_collecting:
                gc.enable()


class _TokenizerOnDemand:
    """litellm loads a tokenizer for every call, and a streamed call never uses it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("litellm._lazy_imports").get_default_encoding(), name)


def _configure(litellm: Any) -> None:
    litellm.main.encoding = _TokenizerOnDemand()
    litellm.suppress_debug_info = True
    litellm.disable_streaming_logging = True
    litellm.disable_token_counter = True  # or it invents usage when the server sends none
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
