"""Finds the tool calls that a model wrote as text, as happens when its server does not parse them."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from swifty_tui.tools.arguments import decode_json

Call = tuple[str, dict[str, Any]]  # a tool's name and its arguments

# What chat templates and Markdown put around calls. It says nothing by itself.
FRAME = re.compile(
    r"""(?:\s
      | </?(?:tool_calls?|function_calls?|tool_use|tools|minimax:tool_call|TOOLCALL)>
      | <\|(?:python_tag|/?tool_calls?|eom_id|eot_id)\|>
      | \[(?:TOOL_CALLS|TOOL_REQUEST|END_TOOL_REQUEST)]
      | ```(?:json|xml|tool_call|tool_code)?
    )*""",
    re.VERBOSE,
)
# A name, and then its arguments as JSON or as one tag each.
NAME = re.compile(
    r"""(?: <function=([\w.-]++)>
      | <(?:invoke|function)\ name="([\w.-]++)">
      | ([\w.-]++)(?:\[ARGS]|(?=\s*+<arg_key>))
    )\s*+""",
    re.VERBOSE,
)
ARGUMENT = re.compile(
    r"""\s*+(?: <parameter=([\w-]++)>
      | <parameter\ name="([\w-]++)">
      | <arg_key>([\w-]++)</arg_key>\s*+<arg_value>
    )\n?(?P<value>.*?)\n?</(?:parameter|arg_value)>""",
    re.VERBOSE | re.DOTALL,
)
END_OF_CALL = re.compile(r"\s*+</(?:function|invoke|tool_call)>")
TAG = re.compile(r"<tool_call>|<function[= ]|<invoke |\[TOOL_CALLS]")
POSSIBLE_START = re.compile(rf"(?m){TAG.pattern}|^[ \t]*+[\[{{]")
JSON_CALL_START = re.compile(r'\{\s*+"name":\s*+"([\w.-]++)",\s*+"(?:arguments|parameters)"')
# Calls in forms that are recognised but not read. Each has the tool's name in one group.
UNREAD_CALL = re.compile(
    r"""\[?(?:print\()?([\w.]++)\(\w++=.*[)\]][\s`]*+\Z   # as Python: Llama, Gemma
      | \{\s*+"(?:tool|tool_name|action)":\s*+"([\w.-]++)"     # with its arguments beside its name
      | (?>(?:<[|\uff5c][^<>]++>\s*+)+)(?:function<[^<>]++>|commentary\ to=)?([\w.-]++)  # in special tokens
    """,
    re.VERBOSE | re.DOTALL,
)
FRAME_OR_NO_LETTER = re.compile(r"```\w*|</?tool_calls?>|[\W\d_]")
MAX_STARTS = 20  # places in a reply at which a call is looked for
NAME_KEYS = ("name", "tool", "tool_name", "function")
ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")


@dataclass(frozen=True)
class TextCalls:
    calls: tuple[Call, ...]
    alone: bool  # the reply holds nothing else
    tagged: bool  # they are in a chat template's tags, and not in plain JSON


def find_text_calls(text: str) -> TextCalls | None:
    """Returns the calls with which `text` ends, or None if it ends with anything else."""
    if calls := _calls_to_end(text, 0):
        return TextCalls(calls, alone=True, tagged=bool(TAG.search(text)))
    for start in islice(POSSIBLE_START.finditer(text), MAX_STARTS):
        if calls := _calls_to_end(text, start.start()):
            return TextCalls(calls, alone=False, tagged=bool(TAG.match(text, start.start())))
    return None


def is_quotation(text: str, sources: Iterable[str]) -> bool:
    """Says whether `text` repeats a part of a source. Frames, layout and line numbers do not count."""
    letters = _letters(text)
    return any(letters in _letters(source) for source in sources)


def broken_call_name(text: str) -> str | None:
    """Returns the tool's name if `text` is a call in an unread form, or ends with one in invalid JSON."""
    if unread := UNREAD_CALL.match(text, _after_frame(text, 0)):
        return next(filter(None, unread.groups()))
    paragraph = text.rstrip().rpartition("\n\n")[2]
    if not (opening := JSON_CALL_START.match(paragraph, _after_frame(paragraph, 0))):
        return None
    try:
        _json_at(paragraph, opening.start())
    except ValueError:
        return opening[1]
    return None


def _letters(text: str) -> str:
    return FRAME_OR_NO_LETTER.sub("", text)


def _calls_to_end(text: str, at: int) -> tuple[Call, ...]:
    calls: list[Call] = []
    try:
        while (at := _after_frame(text, at)) < len(text):
            found, at = _tagged_call(text, at) or _json_calls(text, at)
            calls += found
    except ValueError:
        return ()
    return tuple(calls)


def _after_frame(text: str, at: int) -> int:
    frame = FRAME.match(text, at)
    return frame.end() if frame else at


def _tagged_call(text: str, at: int) -> tuple[list[Call], int] | None:
    if not (opening := NAME.match(text, at)):
        return None
    name, at = next(filter(None, opening.groups())), opening.end()
    if text.startswith("{", at):
        arguments, at = _json_at(text, at)
        closing = END_OF_CALL.match(text, at)
        return [(name, arguments)], closing.end() if closing else at
    arguments = {}
    while argument := ARGUMENT.match(text, at):
        arguments[next(filter(None, argument.groups()))] = argument["value"]
        at = argument.end()
    if not (closing := END_OF_CALL.match(text, at)):
        raise ValueError("The call may lack its last arguments.")
    return [(name, arguments)], closing.end()


def _json_calls(text: str, at: int) -> tuple[list[Call], int]:
    value, end = _json_at(text, at)
    if isinstance(value, dict) and value.keys() == {"tool_calls"}:
        value = value["tool_calls"]
    return [_as_call(each) for each in (value if isinstance(value, list) else [value])], end


def _json_at(text: str, at: int) -> tuple[Any, int]:
    try:
        _, end = json.JSONDecoder(strict=False).raw_decode(text, at)
    except RecursionError:
        raise ValueError("The JSON is nested too deeply.") from None
    return decode_json(text[at:end]), end


def _as_call(value: Any) -> Call:
    """Takes a name with arguments and nothing more, so that a tool's definition is not a call."""
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if isinstance(value, dict) and len(value.keys() - {"id", "type"}) == 2:
        name = next((value[key] for key in NAME_KEYS if key in value), None)
        arguments = next((value[key] for key in ARGUMENT_KEYS if key in value), None)
        if isinstance(arguments, str):
            arguments = decode_json(arguments)
        if isinstance(name, str) and isinstance(arguments, dict):
            return name, arguments
    raise ValueError("This JSON is not a call.")
