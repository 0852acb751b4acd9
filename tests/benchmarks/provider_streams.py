"""Plays recorded replies of real providers through the model layer, and checks the request that follows.

    python -m tests.benchmarks.provider_streams ARCHIVE.tar.gz [-v]

In the archive, a `.chunks.txt` has one event a line, and a `.json` lists exchanges with what the real client
sent. Each stream is also read here, with no litellm, for what the model layer should have found in it.
"""

import asyncio
import json
import re
import sys
import tarfile
from dataclasses import dataclass, field

from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.llm.interface import ModelError
from tests.support.model_calls import ask, assistant, result, user
from tests.support.model_server import ModelServer

PROVIDERS = {
    "openrouter": "openrouter",
    "tool_use_failed|groq": "groq",
    "mistral": "mistral",
    "deepseek": "deepseek",
    "moonshot": "moonshot",
    "xai": "xai",
    "zai": "zai",
}
# The provider runs these tools itself or has a call format of its own for them. Swifty never offers them.
NOT_OFFERED = re.compile(r"apply-patch|custom-tool|code-execution|compaction")
BLOCK_KINDS = re.compile(
    r'"(?:thinking|redacted_thinking|tool_\w+|reasoning|function_call\w*|commentary|final_answer)"(?!:)'
    r'|"(?:functionCall|functionResponse|thoughtSignature|tool_calls|tool_call_id)":'
)
SEALED_KEYS = ("signature", "thoughtSignature", "encrypted_content", "data")


@dataclass
class Expected:
    text: str = ""
    reasoning: str = ""
    reasoning_field: str = ""
    calls: list[str] = field(default_factory=list)
    sealed: list[str] = field(default_factory=list)  # signatures and encrypted reasoning, which must go back
    phases: list[str] = field(default_factory=list)
    failed: bool = False


def recordings(archive):
    """Yields each stream's name and events, and the next request of the real client if there is one."""
    with tarfile.open(archive) as files:
        for member in sorted(files.getmembers(), key=lambda each: each.name):
            name = member.name.rpartition("/")[2]
            if name.endswith(".chunks.txt"):
                events = [json.loads(line) for line in files.extractfile(member) if line.strip()]
                starts = [
                    at for at, event in enumerate(events) if event.get("type") == "response.created"
                ] or [0]
                for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
                    yield f"{name}#{number}", events[start:end], None
            elif name.endswith(".json"):
                exchanges = json.load(files.extractfile(member))
                for number, (exchange, following) in enumerate(
                    zip(exchanges, [*exchanges[1:], {}], strict=True)
                ):
                    lines = re.findall(r"^data: ?(\{.*)", str(exchange["response"]), re.MULTILINE)
                    if lines:
                        yield f"{name}#{number}", list(map(json.loads, lines)), following.get("request")


def route_of(name, events):
    """Returns the model's name for Swifty, and the path that it is called at."""
    model = re.search(r'"model(?:Version)?": "([^"]+)', json.dumps(events))[1]
    if "candidates" in events[0]:
        return f"gemini/{model}", f"/v1/models/{model}:streamGenerateContent"
    if events[0].get("type") == "message_start":
        return f"anthropic/{model}", "/v1/messages"
    if events[0].get("type") == "response.created":
        return f"openai/responses/{model}", "/v1/responses"
    provider = next((provider for words, provider in PROVIDERS.items() if re.search(words, name)), "openai")
    return f"{provider}/{model}", "/v1/chat/completions"


def values_of(tree, *keys):
    if isinstance(tree, dict):
        yield from (tree[key] for key in keys if tree.get(key))
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from values_of(child, *keys)


def read_chat_delta(delta, expected):
    content = delta.get("content") or ""
    for part in content if isinstance(content, list) else [{"type": "text", "text": content}]:
        if part["type"] == "text":
            expected.text += part["text"]
        else:
            expected.reasoning += "".join(values_of(part, "text"))
    for name in ("reasoning", "reasoning_content"):
        if delta.get(name):
            expected.reasoning += delta[name]
            expected.reasoning_field = "" if "reasoning_details" in delta else name
    expected.calls += values_of(delta.get("tool_calls"), "name")
    expected.sealed += values_of(delta.get("reasoning_details"), *SEALED_KEYS)


def expected_of(events):
    expected = Expected()
    for event in events:
        kind = event.get("type", "")
        expected.failed |= bool(event.get("error"))
        for choice in event.get("choices", ()):
            read_chat_delta(choice.get("delta", {}), expected)
        if "candidates" in event or kind.startswith("content_block"):
            expected.text += "".join(values_of(event, "text"))
            expected.reasoning += "".join(values_of(event, "thinking"))
            expected.calls += values_of(event, "name")
            expected.sealed += values_of(event, *SEALED_KEYS)
        elif kind == "message_delta":
            expected.text += "".join(values_of(event, "explanation"))  # of a refusal
        elif kind == "response.output_text.delta":
            expected.text += event["delta"]
        elif kind == "response.reasoning_summary_text.delta":
            expected.reasoning += event["delta"]
        elif kind == "response.completed":
            output = event["response"]["output"]
            expected.calls += values_of(output, "name")
            expected.sealed += values_of(output, *SEALED_KEYS)
            expected.phases += values_of(output, "phase")
    return expected


def shape_of(request):
    """Returns the order of the kinds of block in a request's history, in any provider's API."""
    request = json.loads(request) if isinstance(request, str) else request
    history = request.get("messages") or request.get("input") or request.get("contents")
    # Gemini's API takes both spellings.
    text = json.dumps(history, sort_keys=True).replace('function_call":', 'functionCall":')
    return BLOCK_KINDS.findall(text.replace('function_response":', 'functionResponse":'))


def letters(text):
    return "".join(text.split())


async def play(model, server, name, events, real_next):
    """Returns what went wrong with one stream."""
    model_name, path = route_of(name, events)
    expected = expected_of(events)
    data = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    server.pages = {path: ("text/event-stream", data.encode())}
    settings = server.settings("anthropic" if "messages" in path else "openai", model=model_name)
    try:
        reply = await ask(model, settings, user("Go"))
    except ModelError as error:
        if "-v" in sys.argv:
            print(f"    {error.failure.kind}: {error.failure.message}")
        cause = next(values_of(events, "message"))[:20] if expected.failed else None
        return [] if cause and cause in error.failure.message else [f"failed: {error.failure.message}"]
    await ask(
        model,
        settings,
        user("Go"),
        assistant(reply),
        *([result(call.id) for call in reply.calls] or [user("More")]),
    )
    sent = server.visits[-1][2]
    if "-v" in sys.argv:
        print("   ", reply.finish, reply.usage, reply.cost, re.sub(r'[^"]{90,}', "…", json.dumps(sent)))
    checks = {
        "the error": not expected.failed or reply.finish == "length",
        "text": letters(reply.text) == letters(expected.text),
        "reasoning": letters(reply.reasoning) == letters(expected.reasoning),
        "calls": [call.name for call in reply.calls] == expected.calls,
        "usage": reply.usage or expected.failed,
        "signed reasoning sent back": set(expected.sealed) <= set(values_of(sent, *SEALED_KEYS)),
        "plain reasoning sent back": not expected.reasoning_field
        or expected.reasoning in values_of(sent, expected.reasoning_field),
        "phases sent back": not expected.phases or list(values_of(sent, "phase")) == expected.phases,
        "the real client's order": not (real_next and reply.calls)
        or shape_of(real_next)[-len(shape_of(sent)) :] == shape_of(sent),
    }
    return [f"lost {what}" for what, holds in checks.items() if not holds]


async def measure(archive):
    model, counts = LiteLLMModel({}), {"right": 0, "wrong": 0, "not offered": 0}
    with ModelServer() as server:
        for name, events, real_next in recordings(archive):
            faults = await play(model, server, name, events, real_next)
            verdict = "not offered" if NOT_OFFERED.search(name) else "wrong" if faults else "right"
            counts[verdict] += 1
            print(f"{verdict:<11} {name} {'; '.join(faults)}")
    await model.close()
    return counts


if __name__ == "__main__":
    totals = asyncio.run(measure(sys.argv[1]))
    print(json.dumps(totals))
    sys.exit(bool(totals["wrong"]))
