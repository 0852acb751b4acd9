"""Reads a provider's error: what kind it is, and what the user can change."""

import ast
import contextlib
import email.utils
import json
import math
import re
import socket
import ssl
import time
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from swifty_tui.base.masking import Masker
from swifty_tui.base.text import valid_unicode
from swifty_tui.llm.child.arguments import Call
from swifty_tui.llm.child.workarounds import OVER_MINUTE_LIMIT, any_of
from swifty_tui.llm.interface import Failure, ToolSpec
from swifty_tui.llm.keys import key_variables
from swifty_tui.llm.route import SUBSCRIPTIONS, Route, server_name

LONGEST_DETAIL = 400
LONGEST_ERROR = 20_000
# What a firewall, a content filter or a chat template that crashes may answer to one message.
CONTENT_STATUSES = (400, 403, 406, 415, 422, 451, 500, 502)

OVERFLOW = any_of(
    r"(prompt|input|conversation) (is )?too long",
    r"context[ _](length|window|size)[ _](has been |was )?exceed",
    r"exceed\w*[ _].{0,40}context[ _](window|size|length|limit)",
    r"maximum (context|prompt|model) length",
    r"(greater|longer) than .{0,20}context length",
    r"context length of only",
    r"token count .{0,30}exceeds",
    r"exceeded model token limit",
    r"prompt exceeds max length|range of input length should be",
    r"reduce the length of the messages",
    r"ContextWindowExceeded",
)
# Each finds one number, in whichever of its groups matched.
LIMIT = any_of(
    r"maximum (?:context|prompt|model) length (?:is|of) (\d+)",
    r"> (\d+)",
    r"context (?:size|length|window) (?:\(|of (?:only )?|is (?:only )?)(\d+)",
    r"tokens allowed \(?(\d+)",
    r"(?:limit of|token limit:|limit is) (\d+)",
    r"should be \[1, (\d+)\]",
    r"n_ctx\W{1,4}(\d+)",
    r"(\d+) maximum context length",
)
COUNTED = any_of(
    r"(\d+) (?:tokens >|\+ \d+ >|input tokens|of text input|in (?:the messages|your prompt))",
    r"(?:resulted in|request contains|prompt contains|token count of|requested:|length is only) (\d+)",
    r"(?:request|input|token count|length) \((?:length )?(\d+)",
    r"prompt \(length (\d+)",
    r"n_prompt_tokens\W{1,4}(\d+)",
    r"you requested (?:about )?(\d+) tokens(?! \(\d+ (?:in|of) )",
)
RESERVED = any_of(
    r"\d \+ (\d+) >", r"(\d+) (?:in|for) the (?:completion|output)", r"requested (\d+) output tokens"
)
TOO_LARGE = any_of(r"request_too_large|(entity|payload) too large|image.{0,40}exceeds|too many images")
SCHEMA = any_of(r"schema|tools[.\[]\d|function_declarations|grammar")
TOOL_INDEX = any_of(r"function_declarations\[(\d+)\]", r"tools[.\[](\d+)(?!\]\.function_decl)")
NO_CREDIT = any_of(r"insufficient[_ ](quota|balance|credits)|credit balance|exceeded your current quota, pl")
NO_KEY = any_of(
    r"api[ _-]?key (is )?(not valid|invalid|missing)|(missing|invalid|incorrect) .{0,20}api[ _-]?key"
)
LITELLM_ADVICE = any_of(r"device-code login|no key is set either")  # its own, which does not fit Swifty
# Gemini words all its 429s like OpenAI's "out of credit". Their details say which quota it was.
GEMINI_QUOTA = any_of(r"RESOURCE_EXHAUSTED|ai\.google\.dev")
NO_QUOTA = any_of(r"limit: 0\b", r"quotaValue\W{1,6}0\b")
DAILY_QUOTA = any_of(r"PerDay|per_day")
RETRY_DELAY = any_of(r"(?:retryDelay\W{1,6}|(?:retry|try again) in )(\d{1,9}(?:\.\d+)?)s")
# Groq checks a call against its schema, and fails the request if the model wrote it badly.
BAD_CALL = any_of(r"tool_use_failed|output_parse_failed|tool call validation failed|failed_generation")
BAD_SETTING = any_of(
    r"(unsupported|unknown|unrecognized) (parameter|request argument|field|value)",
    r"reasoning.effort|\beffort\b|max_(completion_|output_)?tokens|budget_tokens|stream_options",
    r"(invalid|unknown|unsupported|not a valid) model",
    r"model.{0,60}(not found|not exist|not supported|decommissioned)",
    r"not support (tool|function|think)|tool.choice|--jinja|not support parameters",
)
ABOUT_IMAGE = any_of(r"image|multimodal|\bpng\b|\bjpeg\b")
NAMED_MESSAGE = any_of(r"\b(?:messages|contents)[.\[](\d+)")
LITELLM_PREFIX = re.compile(r"^(?:litellm\.\w+: |\w+(?:Exception|Error)\w*(?::| -) ?)+")
# An error in the middle of Ollama's stream, such as a call that it could not parse.
OLLAMA_BROKE_OFF = re.compile(r"unexpected response from Ollama: \{'error': .(.*).\}")
BYTES_LITERAL = re.compile(r"\bb'(?:[^'\\]|\\.)*'")  # how litellm quotes some bodies
JSON_MESSAGE = re.compile(r'"(?:message|error|detail)":\s*("(?:[^"\\]|\\.)+")')


class WebPageError(Exception):
    """The server sent HTML where an event stream was expected."""


class CallError(Exception):
    """An exception from litellm, with its text masked and its HTTP status found."""

    def __init__(self, error: BaseException, secrets: Iterable[str | None]) -> None:
        mask = Masker(secrets)
        self.causes = list(_causes(error))
        self.text = mask(str(getattr(error, "message", None) or error))[:LONGEST_ERROR]
        self.detail = mask(_detail(self.text))[:LONGEST_DETAIL] or type(error).__name__
        self.status = _status(self.causes)
        self.is_unreachable = self.caused_by(ConnectionRefusedError, socket.gaierror)

    def caused_by(self, *kinds: type[BaseException]) -> bool:
        return any(isinstance(cause, kinds) for cause in self.causes)


def classify(error: CallError, call: Call, reply_began: bool) -> Failure:
    if not (failure := _connection_failure(error, call.route) or _size_failure(error)):
        failure = _other_failure(error, call)
        may_be_content = error.status in CONTENT_STATUSES and not (reply_began or failure.reply_began)
        failure = replace(failure, may_be_content=may_be_content)
    if reply_began and failure.kind == "rejected":  # the request itself was accepted
        return Failure("transient", f"The model's reply broke off: {error.detail}", reply_began=True)
    return replace(failure, reply_began=failure.reply_began or reply_began)


def key_advice(route: Route) -> str:
    """Says what to change when a server refuses the key, or wants one."""
    server, variable = server_name(route), key_variables(route.provider or "provider")[0]
    if route.provider in SUBSCRIPTIONS:
        return f"{server} refused your sign-in. Run `swifty-tui login {route.provider}`."
    if route.withheld in ("api_key", "api_key_command"):
        return (
            f"{server} comes from {route.url_variable}, so it was not sent your {route.withheld}. "
            f"Write `base_url: {server}` beside {route.withheld}, or unset {route.url_variable}."
        )
    if route.key_source:
        return f"{server} refused the key. Check {route.key_source}."
    if route.withheld:
        return (
            f"{server} needs a key. {route.withheld} goes only to its own provider; to send it here, "
            f"write `api_key: ${{{route.withheld}}}` beside base_url in the configuration."
        )
    if route.is_providers_own or route.url_variable:
        return f"{server} needs a key. Set {variable}, or api_key in the configuration."
    return f"{server} needs a key. Write `api_key: ${{YOUR_VARIABLE}}` beside base_url in the configuration."


def _connection_failure(error: CallError, route: Route) -> Failure | None:
    server = server_name(route)
    if error.is_unreachable:
        setting = route.url_variable or "base_url"
        remedy = f"Start the server, or correct {setting}." if route.url else "Check your network."
        return Failure("fatal", f"Cannot reach {server}. {remedy}")
    if error.caused_by(ssl.SSLCertVerificationError):
        return Failure(
            "fatal", f"The certificate of {server} is not trusted. Check base_url, or set SSL_CERT_FILE."
        )
    if error.caused_by(WebPageError):
        return Failure("fatal", f"{server} answers with a web page. Check base_url, which often ends in /v1.")
    if error.caused_by(TimeoutError):
        return Failure("transient", f"Timed out waiting for {server}.")
    if route.provider == "vertex_ai" and error.caused_by(ImportError):
        return Failure("fatal", "Vertex AI needs Google's sign-in library. Install swifty-tui[vertex].")
    return None


def _size_failure(error: CallError) -> Failure | None:
    # A request above the account's limit for a minute can never pass, so that limit acts as the window.
    if over := OVER_MINUTE_LIMIT.search(error.text):
        return Failure("overflow", error.detail, limit=int(over[1]))
    if error.status != 429 and OVERFLOW.search(text := f"{error.detail} {error.text}"):
        return _overflow(text, error.detail)
    if error.status == 413 or TOO_LARGE.search(error.text):
        return Failure("too_large", f"The request is too large: {error.detail}")
    return None


def _other_failure(error: CallError, call: Call) -> Failure:
    status, text, detail, server = error.status, error.text, error.detail, server_name(call.route)
    if broke_off := OLLAMA_BROKE_OFF.search(text):
        detail = _detail(broke_off[1])[:LONGEST_DETAIL]
        return Failure("transient", f"Ollama broke off: {detail}", reply_began=True)
    if BAD_CALL.search(text):
        return Failure(
            "transient", f"The model wrote a call that {server} refused: {detail}", reply_began=True
        )
    if status in (400, 422, 500) and (tool := _rejected_tool(text, call.tool_specs)):
        return Failure("bad_tool", f"The provider rejected the schema of {tool}: {detail}", tool=tool)
    # Local servers refuse an image with a 500, and OpenRouter with a 404.
    has_images = any(message.images for message in call.request.messages)
    if status in (400, 404, 415, 422, 500) and has_images and ABOUT_IMAGE.search(detail):
        return _rejection(error, call)
    if advice := _advice(error, call):
        return Failure("fatal", f"{advice} ({detail})")
    is_flagged = status == 403 and "flagged" in text  # OpenRouter's moderation
    if (status in (401, 403) and not is_flagged) or NO_KEY.search(text):
        reason = "" if LITELLM_ADVICE.search(text) else f" ({detail})"
        return Failure("fatal", key_advice(call.route) + reason, key_refused=True)
    if status in (408, 409, 425, 429) or status >= 500:
        return Failure("transient", f"{_trouble(error, server)}: {detail}", _retry_after(error))
    if is_flagged or (status in (400, 422) and not BAD_SETTING.search(detail)):
        return _rejection(error, call)
    return Failure("fatal", f"The request to {server} failed: {detail}")


def _rejection(error: CallError, call: Call) -> Failure:
    about_image = bool(ABOUT_IMAGE.search(error.detail))
    named = None if call.uses_responses else _number(NAMED_MESSAGE, error.text)
    index = None if named is None else call.transcript.origin_of(named, about_image)
    message = f"{server_name(call.route)} refused the request: {error.detail}"
    return Failure("rejected", message, message_index=index, about_image=about_image)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    while error is not None and not any(error is earlier for earlier in seen):
        yield error
        seen.append(error)
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__


def _status(causes: list[BaseException]) -> int:
    """Returns the HTTP status that the server sent, else the one that litellm guessed, else zero."""
    answered = (getattr(getattr(cause, "response", None), "status_code", 0) for cause in reversed(causes))
    guessed = (getattr(cause, "status_code", 0) for cause in causes)
    return next((s for s in (*answered, *guessed) if isinstance(s, int) and s >= 300), 0)


def _detail(text: str) -> str:
    """Extracts the provider's own message from litellm's error text, as one line."""
    with contextlib.suppress(ValueError, SyntaxError):
        if body := BYTES_LITERAL.search(text):
            text = ast.literal_eval(body[0]).decode(errors="replace")
        if found := JSON_MESSAGE.search(text):
            text = json.loads(found[1], strict=False)
    return valid_unicode(" ".join(LITELLM_PREFIX.sub("", text).partition("Traceback (most")[0].split()))


def _number(pattern: re.Pattern[str], text: str) -> int | None:
    found = pattern.search(re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))
    return int(found[found.lastindex or 0]) if found else None


def _overflow(text: str, detail: str) -> Failure:
    limit, reserved = _number(LIMIT, text), _number(RESERVED, text) or 0
    if limit and reserved >= limit:
        return Failure(
            "fatal", f"The output limit leaves no room for input. Lower max_output_tokens. ({detail})"
        )
    # Where the output limit counts against the window, only the rest is open to input.
    return Failure("overflow", detail, limit=limit and limit - reserved, counted=_number(COUNTED, text))


def _rejected_tool(text: str, tools: list[ToolSpec]) -> str | None:
    if not SCHEMA.search(text):
        return None
    index = _number(TOOL_INDEX, text)
    if index is not None and index < len(tools):
        return tools[index].name
    words = set(re.findall(r"[\w-]+", text))
    return next((tool.name for tool in tools if tool.name in words), None)


def _advice(error: CallError, call: Call) -> str | None:
    model, server, text = call.request.settings.model, server_name(call.route), error.text
    if "Provider NOT provided" in text:
        return f"The model {model!r} has no known provider. Name it as provider/model, such as openai/NAME."
    if error.status == 429 and GEMINI_QUOTA.search(text):
        if NO_QUOTA.search(text):
            return f"Your plan has no quota for {model}. Choose a Flash model, or turn on billing."
        return f"Today's quota for {model} is used up." if DAILY_QUOTA.search(text) else None
    if error.status == 402 or NO_CREDIT.search(text):
        return f"The account at {server} is out of credit."
    if error.status in (404, 405) or 300 <= error.status < 400:
        if call.route.url and "model" not in error.detail.lower():
            return f"No model API answers at {server}. Check base_url, which often ends in /v1."
        return f"{server} does not have the model {model!r}. Check its name."
    return None


def _trouble(error: CallError, server: str) -> str:
    if any(type(cause).__module__.startswith("aiohttp") for cause in error.causes):
        return f"The connection to {server} broke"
    return "Rate limited" if error.status == 429 else f"Error {error.status} from {server}"


def _retry_after(error: CallError) -> float | None:
    for cause in error.causes:
        headers = getattr(cause, "litellm_response_headers", None) or getattr(cause, "headers", None) or {}
        if value := headers.get("retry-after"):
            return _seconds_from_now(value)
    in_text = RETRY_DELAY.search(error.text)
    return float(in_text[1]) if in_text else None


def _seconds_from_now(value: str) -> float | None:
    date = email.utils.parsedate_tz(value)
    try:
        seconds = email.utils.mktime_tz(date) - time.time() if date else float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
