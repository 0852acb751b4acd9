"""A server's prompts as slash commands."""

import re

from swifty_tui.base.errors import ToolError
from swifty_tui.mcp.interface import ListedPrompt
from swifty_tui.mcp.names import short_names
from swifty_tui.mcp.server import Server

# Quotes count only around a whole value, so that an apostrophe in a sentence is just an apostrophe.
WORD = re.compile(
    r"""\s*(?:(?P<key>[\w.-]+)=)?(?:"(?P<double>[^"]*)"(?!\S)|'(?P<single>[^']*)'(?!\S)|(?P<bare>\S+))"""
)


def prompts_by_command(server: Server) -> dict[str, ListedPrompt]:
    prompts = {prompt.name: prompt for prompt in server.contents.prompts}
    return {command: prompts[name] for name, command in short_names(server.slug, prompts).items()}


def argument_hint(prompt: ListedPrompt) -> str:
    return " ".join(f"<{name}>" if name in prompt.required else f"[{name}]" for name in prompt.arguments)


def bind_arguments(command: str, prompt: ListedPrompt, typed: str) -> dict[str, str]:
    """Takes `name=value` or values in order. The last argument gets all the text that is left."""
    usage = f"Usage: /{command} {argument_hint(prompt)}".rstrip()
    values: dict[str, str] = {}
    unnamed: list[re.Match[str]] = []
    for word in WORD.finditer(typed.rstrip()):
        if word["key"] in prompt.arguments:
            values[word["key"]] = _value(word)
        else:
            unnamed.append(word)
    unfilled = [name for name in prompt.arguments if name not in values]
    if unnamed and not unfilled:
        raise ToolError(f"Too many arguments. {usage}")
    values |= {
        name: word[0].lstrip() if word["key"] else _value(word)
        for name, word in zip(unfilled, unnamed, strict=False)
    }
    if len(unnamed) > len(unfilled):
        rest = unnamed[len(unfilled) - 1 :]
        values[unfilled[-1]] = "".join(word[0] for word in rest).lstrip()
    if missing := [name for name in prompt.required if name not in values]:
        raise ToolError(f"Missing {', '.join(missing)}. {usage}")
    return values


def _value(word: re.Match[str]) -> str:
    return word["double"] or word["single"] or word["bare"] or ""
