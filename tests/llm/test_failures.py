import email.utils
import importlib.util
import json
import time

import pytest

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.interface import Image, Message, ToolCall, ToolSpec
from swifty_tui.llm.keys import provider_keys
from tests.support.model_calls import READ, ask, both_apis, closed_port, failure_of, result, user
from tests.support.model_server import KEY, ModelServer, fail

OVERFLOWS = [
    ("Your input exceeds the context window of this model.", None, None),
    ("Input is too long for requested model.", None, None),
    ("Prompt exceeds max length", None, None),
    ("Range of input length should be [1, 8192]", 8192, None),
    (
        "This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens "
        "(8000 of text input, 1000 in the output).",
        7192,
        8000,
    ),
    ("Context size has been exceeded.", None, None),
    ("request (9001 tokens) exceeds the available context size (8192 tokens), try increasing it", 8192, 9001),
    ("The decoder prompt (length 9001) is longer than the maximum model length of 8192.", 8192, 9001),
    ("The input token count (9001) exceeds the maximum number of tokens allowed (8192).", 8192, 9001),
    ("This model's maximum prompt length is 8,192 but the request contains 9,001 tokens.", 8192, 9001),
    (
        "This endpoint's maximum context length is 8192 tokens. However, you requested about 9001 tokens",
        8192,
        9001,
    ),
    ("The input (9001 tokens) is longer than the model's context length (8192 tokens).", 8192, 9001),
    ("Prompt contains 9001 tokens, too large for model with 8192 maximum context length", 8192, 9001),
    ("prompt token count of 9001 exceeds the limit of 8192", 8192, 9001),
    ("Your request exceeded model token limit: 8192 (requested: 9001)", 8192, 9001),
    ("the model is loaded with context length of only 8192 tokens, which is not enough", 8192, None),
    ("input length and `max_tokens` exceed context limit: 8000 + 1000 > 8192", 7192, 8000),
    (
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens "
        "(8000 in the messages, 1000 in the completion).",
        7192,
        8000,
    ),
]


@both_apis
async def test_a_real_overflow_names_the_limit_and_the_count(model, server, api):
    server.window = 100
    failure = await failure_of(model, server.settings(api), user("word " * 200))
    assert (failure.kind, failure.limit, failure.counted) == ("overflow", 100, server.requests[0].tokens)


@pytest.mark.parametrize(("message", "limit", "counted"), OVERFLOWS)
async def test_other_wordings_of_overflow(model, server, message, limit, counted):
    server.script(fail(400, message))
    failure = await failure_of(model, server.settings())
    assert (failure.kind, failure.limit, failure.counted, failure.message) == (
        "overflow",
        limit,
        counted,
        message,
    )


@both_apis
@pytest.mark.parametrize(
    ("status", "message", "kind", "words"),
    [
        (429, "Too many tokens a minute: reduce the length of the messages", "transient", "Rate limited"),
        (500, "Oops", "transient", "Oops"),
        (503, "Loading model", "transient", "Loading model"),
        (529, "Overloaded", "transient", "Overloaded"),
        (413, "Too big", "too_large", "too large"),
        (401, "Who are you?", "fatal", "Check api_key"),
        (404, "The model `scripted` does not exist", "fatal", "Check its name"),
        (404, "Not Found", "fatal", "Check base_url"),
        (307, "Moved", "fatal", "Check base_url"),
        (429, "insufficient_quota", "fatal", "out of credit"),
        (400, "First line\nsecond line", "rejected", "First line second line"),
        (422, "Content blocked by our filter", "rejected", "blocked"),
        (403, "Your input was flagged for harassment", "rejected", "flagged"),
        (400, "Unsupported parameter: 'stream_options'", "fatal", "Unsupported parameter"),
        (400, "Invalid value for reasoning_effort", "fatal", "reasoning_effort"),
        (400, "registry.ollama.ai/library/x does not support tools", "fatal", "tools"),
        (402, "This request requires more credits. You can only afford 12.", "fatal", "out of credit"),
        (400, "exceed context limit: 10 + 9000 > 8192", "fatal", "Lower max_output_tokens"),
    ],
)
async def test_each_error_has_its_kind_and_is_tried_once(model, server, api, status, message, kind, words):
    server.script(fail(status, message))
    failure = await failure_of(model, server.settings(api))
    assert (failure.kind, len(server.requests)) == (kind, 1)
    assert words in failure.message
    assert "litellm" not in failure.message


@both_apis
async def test_retry_after_in_seconds_or_as_a_date(model, server, api):
    in_an_hour = email.utils.formatdate(time.time() + 3600, usegmt=True)
    server.script(fail(429, "Wait", 7), fail(503, "Wait", in_an_hour), fail(429, "Wait", "soon"))
    waits = [(await failure_of(model, server.settings(api))).retry_after for _ in range(3)]
    assert waits == [7, pytest.approx(3600, abs=200), None]


@pytest.mark.parametrize(
    "message",
    [
        "Invalid schema for function 'mcp__a__b': array schema missing items.",
        "tools.1.custom.input_schema: JSON schema is invalid",
        "GenerateContentRequest.tools[0].function_declarations[1].parameters: missing field",
    ],
)
async def test_a_rejected_schema_names_its_tool(model, server, message):
    server.script(fail(400, message))
    tools = (READ, ToolSpec("mcp__a__b", "Odd.", {"type": "object"}))
    failure = await failure_of(model, server.settings(), tools=tools)
    assert (failure.kind, failure.tool) == ("bad_tool", "mcp__a__b")


@both_apis
async def test_a_key_in_an_error_is_masked(model, server, api):
    server.script(fail(401, f"Incorrect API key provided: {KEY}"))
    assert KEY not in (await failure_of(model, server.settings(api))).message


@both_apis
async def test_a_url_where_nothing_listens_is_not_retried(model, api):
    holder, url = closed_port()
    with holder:
        failure = await failure_of(model, ModelSettings(f"{api}/m", url))
    assert (failure.kind, failure.message) == (
        "fatal",
        f"Cannot reach {url}. Start the server, or correct base_url.",
    )


async def test_a_server_that_has_gone_away_is_tried_a_few_more_times(model):
    with ModelServer() as server:
        server.script("Hi")
        await ask(model, server.settings())
    kinds = [(await failure_of(model, server.settings())).kind for _ in range(5)]
    assert kinds[:3] == ["transient"] * 3
    assert kinds[-1] == "fatal"


async def test_a_web_page_in_place_of_an_api_is_named(model, server):
    server.pages["/v1/chat/completions"] = ("text/html", b"<html>Welcome</html>")
    failure = await failure_of(model, server.settings())
    assert failure.kind == "fatal"
    assert "base_url" in failure.message


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (ModelSettings("nonesuch"), "provider/model"),
        (ModelSettings("antropic/claude"), "provider/model"),
        (ModelSettings("anthropic/claude-sonnet-4-6"), "ANTHROPIC_API_KEY"),
        (ModelSettings("openai/gpt-4o"), "OPENAI_API_KEY"),
        (ModelSettings("openai/m", "my-server/v1"), "http://"),
        (ModelSettings("openai/m", api_key="dummy\nkey"), "line break"),
    ],
)
async def test_a_mistake_in_the_settings_says_what_to_change_without_a_request(model, settings, words):
    failure = await failure_of(model, settings)
    assert failure.kind == "fatal"
    assert words in failure.message


def test_provider_keys_are_found_by_their_variables():
    environment = {"GROQ_API_KEY": "a\n", "ANTHROPIC_AUTH_TOKEN": "b", "XAI_API_KEY": "", "PATH": "/bin"}
    assert provider_keys(environment) == ["a", "b"]


@pytest.mark.parametrize(
    ("api", "message", "index", "about_image"),
    [
        ("anthropic", "messages.2.content.2.image.source.base64: Could not process image", 2, True),
        ("anthropic", "messages.1.content.0.text: refused", 1, False),
        ("anthropic", "messages.2.content.3.text: refused", None, False),  # that turn holds two of ours
        ("anthropic", "messages.99: refused", None, False),
        ("openai", "Invalid 'messages[1].content': refused", 0, False),
        ("openai", "Invalid 'messages[4].content[1].image_url': not a picture", 2, True),
        ("openai", "You uploaded an unsupported image.", None, True),
    ],
)
async def test_a_rejection_names_our_message(model, server, tmp_path, api, message, index, about_image):
    (tmp_path / "cut.png").write_bytes(b"\x89PNG")
    picture = Image(str(tmp_path / "cut.png"), "image/png", 4)
    calling = Message("assistant", "Looking.", calls=(ToolCall("a", "ReadFile", "{}"),))
    history = [user("Go"), calling, result("a", images=(picture,)), user("And?")]
    server.script(fail(400, message))
    failure = await failure_of(model, server.settings(api, vision=True), *history)
    assert (failure.kind, failure.message_index, failure.about_image) == ("rejected", index, about_image)


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        (500, "failed to process inputs: png: invalid format"),
        (404, "No endpoints found that support image input"),
        (400, "For this model, images are not supported"),
    ],
)
async def test_a_refused_image_is_a_rejection_whatever_its_status(model, server, tmp_path, status, message):
    (tmp_path / "cut.png").write_bytes(b"\x89PNG")
    server.script(fail(status, message))
    seeing = user("See", images=(Image(str(tmp_path / "cut.png"), "image/png", 4),))
    failure = await failure_of(model, server.settings(vision=True), seeing)
    assert (failure.kind, failure.about_image) == ("rejected", True)


@pytest.mark.parametrize(("status", "provider"), [(429, "openai"), (413, "groq")])
async def test_a_request_above_the_limit_for_a_minute_is_an_overflow(model, server, status, provider):
    server.script(
        fail(status, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 95000.")
    )
    failure = await failure_of(model, server.settings(model=f"{provider}/m"))
    assert (failure.kind, failure.limit, len(server.requests)) == ("overflow", 30_000, 1)


@pytest.mark.parametrize(
    ("quota", "limit", "kind", "words", "wait"),
    [
        ("GenerateRequestsPerMinutePerProjectPerModel", 5, "transient", "Rate limited", 17),
        ("GenerateRequestsPerDayPerProjectPerModel", 20, "fatal", "Today's quota", None),
        ("GenerateRequestsPerMinutePerProjectPerModel", 0, "fatal", "no quota", None),
    ],
)
async def test_only_some_of_geminis_quotas_are_final(model, server, quota, limit, kind, words, wait):
    message = f"You exceeded your current quota, please check your plan.\n* Quota exceeded, limit: {limit}"
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "17s"}]
    error = {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}
    body = json.dumps({"error": error}, indent=2).encode()
    server.pages["/v1/models/gemini-pro-latest:streamGenerateContent"] = (429, "application/json", body)
    failure = await failure_of(model, server.settings(model="gemini/gemini-pro-latest"))
    assert (failure.kind, failure.retry_after) == (kind, wait)
    assert words in failure.message


@pytest.mark.skipif(importlib.util.find_spec("google") is not None, reason="Google's library is installed")
async def test_vertex_says_what_to_install(model):
    failure = await failure_of(model, ModelSettings("vertex_ai/gemini-2.5-pro"))
    assert (failure.kind, "swifty-tui[vertex]" in failure.message) == ("fatal", True)
