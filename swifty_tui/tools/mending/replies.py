"""Mends a reply before it is logged, so that rules, hooks, the screen and the model see the real calls."""

import json
import secrets
from collections.abc import Callable

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import Completion, ToolCall
from swifty_tui.tools.arguments import CALL_TOOL, parse_arguments, unwrap
from swifty_tui.tools.mending.other_agents import own_name, translate
from swifty_tui.tools.mending.patches import BEGIN, calls_for_patch
from swifty_tui.tools.mending.text_calls import Call, TextCalls, broken_call_name, find_text_calls
from swifty_tui.tools.registry import PATCH_TOOL, ToolRegistry

LATER_PART = "call_part_"  # starts the id of a call that comes from the same patch as the call before it
NOT_RUN = (
    "The call in your reply was only text, so nothing ran. If you meant to make it, send it now with no "
    "other words. If you were quoting it, give your answer again."
)
NOT_READABLE = (
    "Nothing ran: no valid call arrived with your reply. If you meant to make one, send it now with no other "
    "words, as simple as it can be. If not, give your answer again."
)


def mend_reply(
    completion: Completion, registry: ToolRegistry, may_be_quoted: Callable[[str], bool] = lambda text: False
) -> Completion:
    """Turns calls written as text, calls in other agents' names and patches into calls of Swifty's tools."""
    if (found := _text_calls(completion, registry)) and found.alone and not may_be_quoted(completion.text):
        completion = replace(completion, text="", calls=tuple(map(_new_call, found.calls)))
    calls = [mended for call in completion.calls for mended in _mend_call(call, registry)]
    return replace(completion, calls=tuple(calls))


def unrun_call_note(completion: Completion, registry: ToolRegistry) -> str | None:
    """Returns what to tell a model whose reply ends with a call that did not run, or else None."""
    text = completion.text.rstrip()
    if completion.calls or completion.finish != "stop":
        return None
    if _text_calls(completion, registry):
        return NOT_RUN
    broken = broken_call_name(text)
    # A server may drop a call that it cannot parse, and leave only the words that announced it.
    if text.endswith(":") or (broken and (own_name(broken) or registry.available(broken))):
        return NOT_READABLE
    return None


def empty_reply_note(registry: ToolRegistry) -> str:
    """Returns what to tell a model whose reply was empty. Ollama drops calls of unlisted tools."""
    names = ", ".join(spec.name for spec in registry.always_loaded)
    return (
        f"Your reply was empty, perhaps because it called a tool that does not exist. The tools are {names}. "
        "For anything that the others cannot do, call Bash with a shell command. If the task is done, say so."
    )


def _text_calls(completion: Completion, registry: ToolRegistry) -> TextCalls | None:
    if completion.calls or completion.finish != "stop":
        return None
    if completion.text.lstrip().startswith(BEGIN):
        patch = PATCH_TOOL, {"input": completion.text}
        return TextCalls((patch,), alone=True, tagged=True) if calls_for_patch(patch) else None
    found = find_text_calls(completion.text)
    # Plain JSON that names no tool is an answer.
    if found and (found.tagged or all(own_name(name) or registry.available(name) for name, _ in found.calls)):
        return found
    return None


def _mend_call(call: ToolCall, registry: ToolRegistry) -> list[ToolCall]:
    try:
        name, text = unwrap(call.name, call.arguments)
        is_bare_patch = isinstance(text, str) and text.lstrip().startswith(BEGIN)
        written = name, {"input": text} if is_bare_patch else parse_arguments(text, CALL_TOOL)
    except ToolError:
        return [call]  # running it explains the error
    if not registry.available(name) and registry.on_a_server(name):
        return [call]  # it may mean the server's tool, which the error names
    meant = translate(written)
    first, *others = calls_for_patch(meant) or [meant]
    if first == written:
        return [call]
    return [replace(_new_call(first), id=call.id), *(_new_call(other, LATER_PART) for other in others)]


def _new_call(call: Call, prefix: str = "call_") -> ToolCall:
    name, arguments = call
    return ToolCall(f"{prefix}{secrets.token_hex(8)}", name, json.dumps(arguments, ensure_ascii=False))
