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
from collections.abc import Iterator

from swifty_tui.base.masking import Masker
from swifty_tui.base.text import valid_unicode
from swifty_tui.llm.interface import Failure, Request
from swifty_tui.llm.keys import key_variables
from swifty_tui.llm.route import Route

LONGEST_DETAIL = 400
LONGEST_ERROR = 20_000


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


OVERFLOW = _any_of(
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
LIMIT = _any_of(
    r"maximum (?:context|prompt|model) length (?:is|of) (\d+)",
    r"> (\d+)",
    r"context (?:size|length|window) (?:\(|of (?:only )?|is (?:only )?)(\d+)",
    r"tokens allowed \(?(\d+)",
    r"(?:limit of|token limit:|limit is) (\d+)",
    r"should be \[1, (\d+)\]",
    r"n_ctx\W{1,4}(\d+)",
    r"(\d+) maximum context length",
)
COUNTED = _any_of(
    r"(\d+) (?:tokens >|\+ \d+ >|input tokens|of text input|in (?:the messages|your prompt))",
    r"(?:resulted in|request contains|prompt contains|token count of|requested:|length is only) (\d+)",
    r"(?:request|input|token count|length) \((?:length )?(\d+)",
    r"prompt \(length (\d+)",
    r"n_prompt_tokens\W{1,4}(\d+)",
    r"you requested (?:about )?(\d+) tokens(?! \(\d+ (?:in|of) )",
)
RESERVED = _any_of(
    r"\d \+ (\d+) >", r"(\d+) (?:in|for) the (?:completion|output)", r"requested (\d+) output tokens"
)
TOO_LARGE = _any_of(r"request_too_large|(entity|payload) too large|image.{0,40}exceeds|too many images")
SCHEMA = _any_of(r"schema|tools[.\[]\d|function_declarations|grammar")
TOOL_INDEX = _any_of(r"function_declarations\[(\d+)\]", r"tools[.\[](\d+)(?!\]\.function_decl)")
NO_CREDIT = _any_of(r"insufficient[_ ](quota|balance|credits)|credit balance|exceeded your current quota, pl")
NO_KEY = _any_of(
    r"api[ _-]?key (is )?(not valid|invalid|missing)|(missing|invalid|incorrect) .{0,20}api[ _-]?key"
)
STALE_REASONING = _any_of(
    r"signature.{0,10} in .?thinking|thinking.{0,40}cannot be modified|invalid .data. in .redacted_thinking",
    r"thought.signature|encrypted.content|item (with id )?'rs_",
)
LITELLM_PREFIX = re.compile(r"^(?:litellm\.\w+: |\w+(?:Exception|Error)\w*(?::| -) ?)+")
# An error in the middle of Ollama's stream, such as a call that it could not parse.
OLLAMA_BROKE_OFF = re.compile(r"unexpected response from Ollama: \{'error': .(.*).\}")
BYTES_LITERAL = re.compile(r"\bb'(?:[^'\\]|\\.)*'")  # how litellm quotes some bodies
JSON_MESSAGE = re.compile(r'"(?:message|error|detail)":\s*("(?:[^"\\]|\\.)+")')


class WebPageError(Exception):
    """The server sent HTML where an event stream was expected."""


def classify(error: BaseException, request: Request, route: Route, secrets: list[str]) -> Failure:
    mask = Masker([route.key, *secrets])
    text = mask(str(getattr(error, "message", None) or error))[:LONGEST_ERROR]
    detail = mask(_detail(text))[:LONGEST_DETAIL] or type(error).__name__
    status = _status(error)
    server = _server(route)
    if is_unreachable(error):
        remedy = "Start the server, or correct base_url." if route.url else "Check your network."
        return Failure("fatal", f"Cannot reach {server}. {remedy}")
    if _caused_by(error, ssl.SSLCertVerificationError):
        return Failure(
            "fatal", f"The certificate of {server} is not trusted. Check base_url, or set SSL_CERT_FILE."
        )
    if _caused_by(error, WebPageError):
        return Failure("fatal", f"{server} answers with a web page. Check base_url, which often ends in /v1.")
    if _caused_by(error, TimeoutError):
        return Failure("transient", f"Timed out waiting for {server}.")
    if status != 429 and OVERFLOW.search(f"{detail} {text}"):
        return _overflow(f"{detail} {text}", detail)
    if broke_off := OLLAMA_BROKE_OFF.search(text):
        return Failure("transient", f"Ollama broke off: {_detail(broke_off[1])[:LONGEST_DETAIL]}")
    if status == 413 or TOO_LARGE.search(text):
        return Failure("too_large", f"The request is too large: {detail}")
    if status in (400, 422, 500) and (tool := _rejected_tool(text, request)):
        return Failure("bad_tool", f"The provider rejected the schema of {tool}: {detail}", tool=tool)
    if advice := _advice(status, text, request, route):
        return Failure("fatal", f"{advice} ({detail})")
    if status in (408, 409, 425, 429) or status >= 500:
        return Failure("transient", f"{_trouble(error, status, server)}: {detail}", _retry_after(error))
    return Failure("fatal", f"The request to {server} failed: {detail}")


def refuses_reasoning(failure: Failure) -> bool:
    return failure.kind != "overflow" and bool(STALE_REASONING.search(failure.message))


def is_unreachable(error: BaseException) -> bool:
    return _caused_by(error, ConnectionRefusedError, socket.gaierror)


def _caused_by(error: BaseException, *kinds: type[BaseException]) -> bool:
    return any(isinstance(cause, kinds) for cause in _causes(error))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen: list[BaseException] = []
    while error is not None and not any(error is earlier for earlier in seen):
        yield error
        seen.append(error)
        error = getattr(error, "original_exception", None) or error.__cause__ or error.__context__


def _status(error: BaseException) -> int:
    """Returns the HTTP status that the server sent, else the one that litellm guessed, else zero."""
    causes = list(_causes(error))
    answered = (getattr(getattr(cause, "response", None), "status_code", 0) for cause in reversed(causes))
    guessed = (getattr(cause, "status_code", 0) for cause in causes)
    return next((s for s in (*answered, *guessed) if isinstance(s, int) and s >= 300), 0)


def _server(route: Route) -> str:
    """Returns the server's name for a message: its URL without a password or a query."""
    return re.sub(r"(?<=//)[^/]*@|\?.*", "", route.url or route.provider or route.model)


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


def _rejected_tool(text: str, request: Request) -> str | None:
    if not SCHEMA.search(text):
        return None
    index = _number(TOOL_INDEX, text)
    if index is not None and index < len(request.tools):
        return request.tools[index].name
    words = set(re.findall(r"[\w-]+", text))
    return next((tool.name for tool in request.tools if tool.name in words), None)


def _advice(status: int, text: str, request: Request, route: Route) -> str | None:
    model = request.settings.model
    if "Provider NOT provided" in text:
        return f"The model {model!r} has no known provider. Name it as provider/model, such as openai/NAME."
    if status == 402 or NO_CREDIT.search(text):
        return f"The account at {_server(route)} is out of credit."
    if status in (401, 403) or NO_KEY.search(text):
        variable = key_variables(route.provider or "provider")[0]
        if request.settings.api_key:
            return f"{_server(route)} refused the key. Check api_key."
        problem = "refused the key" if route.key else "needs a key"
        return f"{_server(route)} {problem}. Set {variable}, or api_key in the configuration."
    if status in (404, 405) or 300 <= status < 400:
        if route.url and "model" not in _detail(text).lower():
            return f"No model API answers at {_server(route)}. Check base_url, which often ends in /v1."
        return f"{_server(route)} does not have the model {model!r}. Check its name."
    return None


def _trouble(error: BaseException, status: int, server: str) -> str:
    if any(type(cause).__module__.startswith("aiohttp") for cause in _causes(error)):
        return f"The connection to {server} broke"
    return "Rate limited" if status == 429 else f"Error {status} from {server}"


def _retry_after(error: BaseException) -> float | None:
    for cause in _causes(error):
        headers = getattr(cause, "litellm_response_headers", None) or getattr(cause, "headers", None) or {}
        if value := headers.get("retry-after"):
            return _seconds_from_now(value)
    return None


def _seconds_from_now(value: str) -> float | None:
    date = email.utils.parsedate_tz(value)
    try:
        seconds = email.utils.mktime_tz(date) - time.time() if date else float(value)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
