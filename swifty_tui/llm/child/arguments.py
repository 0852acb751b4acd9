"""Builds the arguments of a litellm call, in each provider's dialect."""

import hashlib

import msgspec

from swifty_tui.llm.child.patches import uses_responses_api
from swifty_tui.llm.child.wire import Json, WireMessages
from swifty_tui.llm.child.workarounds import Workarounds
from swifty_tui.llm.interface import ModelInfo, Request, ToolSpec
from swifty_tui.llm.route import CLAUDE_HOSTS, OLLAMA, Route

USUAL_OUTPUT_TOKENS = 20_000
OPENAI_SMALLEST_OUTPUT = 16
# Servers that take the OpenAI API as it is, with models that litellm's table cannot know.
SELF_HOSTED = {"hosted_vllm", "lm_studio", "llamafile", "openai"}
NO_KEY = "no-key"


class Call:
    """One attempt at a request: the arguments for litellm, and what is needed to read a refusal of them."""

    def __init__(self, request: Request, route: Route, info: ModelInfo, workarounds: Workarounds) -> None:
        self.request, self.route, self._info, self._workarounds = request, route, info, workarounds
        self._model = route.model
        if self._gpt_reasons and route.provider == "openai" and route.is_providers_own:
            # Only the Responses API shows a model's reasoning, and takes it back in the next request.
            self._model = f"openai/responses/{route.name.removeprefix('responses/')}"
        tools = [self._tool(spec) for spec in request.tools]
        self.uses_responses = uses_responses_api(self._model, route, tools, request.settings.reasoning_effort)
        self.transcript = WireMessages(request, route, info, workarounds, self.uses_responses)
        loaded = [tool.spec for tool in self.transcript.referenced_tools]
        self.tool_specs = [*request.tools, *loaded]
        self._tools = tools + [self._tool(spec) | {"defer_loading": True} for spec in loaded]
        self.output_limit = self._output_limit()

    def arguments(self) -> Json:
        route = self.route
        arguments: Json = {
            "model": self._model,
            "api_base": route.url,
            "api_key": self._key(),
            "messages": self.transcript.messages,
            "tools": self._tools or None,
            "max_tokens": self.output_limit,
            "extra_body": self._extra_body() or None,
            "stream": True,
            "stream_options": {"include_usage": True},
            "drop_params": True,
            "max_retries": 0,
            **self._reasoning(),
        }
        # Otherwise OpenAI keeps the conversation. With this, reasoning comes back encrypted.
        if self.uses_responses or (route.provider in ("azure", "openai") and route.is_providers_own):
            arguments["store"] = False
        if route.provider == OLLAMA:
            arguments["num_ctx"] = self.request.window
        return {name: value for name, value in arguments.items() if value is not None}

    def _key(self) -> str | None:
        """Returns the key to send. Given None, litellm looks for credentials in the environment itself."""
        if self.route.key_source is None:
            return None if self.route.is_providers_own else NO_KEY
        return self.route.api_key

    def _tool(self, spec: ToolSpec) -> Json:
        tool: Json = {"type": "function", "function": msgspec.to_builtins(spec)}
        if self.route.is_gpt:
            tool["function"]["strict"] = False  # or the Responses API makes every optional argument required
        if self._is_native_claude and self._workarounds.sends("eager_input_streaming"):
            tool["eager_input_streaming"] = True  # or a large argument arrives only once it is complete
        return tool

    @property
    def _gpt_reasons(self) -> bool:
        return self.route.is_gpt and bool(self._info.efforts) and "-chat" not in self.route.name

    @property
    def _is_native_claude(self) -> bool:
        return self.route.is_claude and self.route.provider in CLAUDE_HOSTS

    def _output_limit(self) -> int | None:
        """Returns the output limit to send, if one is needed: some servers count it against the window."""
        request, route = self.request, self.route
        if request.refresh_only:
            return 1 if route.is_claude else OPENAI_SMALLEST_OUTPUT
        wanted = request.max_output_tokens or request.settings.max_output_tokens
        # Claude requires a limit, and Groq's default is too small for writing a file.
        if not wanted and (route.is_claude or route.provider == "groq"):
            wanted = min(max(USUAL_OUTPUT_TOKENS, request.window // 16), request.window // 4)
        if wanted and route.is_claude and request.settings.reasoning_effort:
            wanted = max(wanted, USUAL_OUTPUT_TOKENS)  # it must be above the largest thinking budget
        if wanted:
            wanted = min(wanted, self._info.max_output_tokens or wanted)
        return self._workarounds.output_limit or wanted

    def _reasoning(self) -> Json:
        """Returns the arguments that set the effort. With none set, they ask to see the reasoning."""
        route = self.route
        if effort := self.request.settings.reasoning_effort:
            if self._info.efforts is None and route.provider in SELF_HOSTED:
                return {"reasoning_effort": effort, "allowed_openai_params": ["reasoning_effort"]}
            return {"reasoning_effort": effort}
        if self._info.thinks_by_default and self._workarounds.sends("reasoning_summary"):
            if self._is_native_claude:
                return {"thinking": {"type": "adaptive", "display": "summarized"}}
            if route.provider in ("gemini", "vertex_ai") and "gemini" in route.name:
                return {"thinking": {"type": "enabled"}}
        return {}

    def _extra_body(self) -> Json:
        """Returns the fields that litellm has no argument for."""
        route, effort = self.route, self.request.settings.reasoning_effort
        body: Json = {}
        if route.provider == OLLAMA:
            body["truncate"] = False  # an error, in place of quietly losing old messages
        if (route.is_gpt or route.provider == "mistral") and self._workarounds.sends("prompt_cache_key"):
            body["prompt_cache_key"] = _cache_key(self.request)
        if self.uses_responses and self._gpt_reasons:
            body["include"] = ["reasoning.encrypted_content"]
            if self._workarounds.sends("reasoning_summary"):
                body["reasoning"] = {"summary": "auto"} | ({"effort": effort} if effort else {})
        return body


def _cache_key(request: Request) -> str:
    start = request.conversation or request.system + "".join(first.text for first in request.messages[:1])
    return hashlib.sha256(start.encode()).hexdigest()[:32]
