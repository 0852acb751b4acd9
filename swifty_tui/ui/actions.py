"""The one table behind the keys, the slash commands, the palette, the footer and help."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from textual.keys import Keys

from swifty_tui.protocol import commands


class Action(NamedTuple):
    """Something the user can do. `name` names its slash command, its `keys:` entry and its `do_` method."""

    name: str
    description: str
    keys: str = ""
    argument: str = ""  # in square brackets if it may be left out
    footer: str = ""
    alias: str = ""
    sends: Callable[..., commands.Command] | None = None  # replaces a `do_` method that would only send it


ACTIONS = (
    Action("help", "Show the keys and commands", "f1", footer="help"),
    Action("context", "See what the model is sent; pin, drop, restore", "f2", footer="context"),
    Action("mcp", "Switch and inspect MCP servers", "f3", footer="servers"),
    Action(
        "compact", "Summarise the conversation now", "f4", "[focus]", footer="compact", sends=commands.Compact
    ),
    Action("find", "Search the whole conversation", "ctrl+f", "[text]"),
    Action("btw", "Ask a side question that leaves nothing in the context", argument="question"),
    Action("snip", "Snip all stale tool output now"),
    Action("uncompact", "Undo the last compaction"),
    Action("retry", "Send a failed request again", sends=commands.Retry),
    Action("new", "Start a new conversation", alias="clear", sends=commands.NewConversation),
    Action("resume", "Resume an earlier conversation", argument="[name]"),
    Action("name", "Name this conversation", argument="name", sends=commands.NameConversation),
    Action("fork", "Go on in a copy, from now or an earlier message", argument="[now]"),
    Action("rewind", "Go back to an earlier message (also esc twice)"),
    Action("export", "Save the conversation as Markdown", argument="[path]", sends=commands.Export),
    Action("copy", "Copy the last reply"),
    Action("model", "Switch the model", argument="[name]"),
    Action("effort", "Set how hard the model reasons", argument="[level]"),
    Action("mode", "Go to the next permission mode, or name one", "shift+tab", "[mode]"),
    Action("permissions", "See and revoke what you have allowed"),
    Action("init", "Have the model draft an AGENTS.md", sends=commands.DraftInstructions),
    Action("reload", "Read the configuration and extensions again", sends=commands.Reload),
    Action("theme", "Preview and choose a theme", argument="[name]"),
    Action("status", "Show the model, sandbox, cost and loaded files"),
    Action("panels", "Show or hide the side panels", "f5", footer="panels"),
    Action("diff", "Show what the last turn or the conversation changed", "f6", "[all]", footer="diff"),
    Action("activity", "Open tool results and stop background jobs", "ctrl+t"),
    Action("output", "Expand or fold tool output", "ctrl+o"),
    Action("pageup", "Scroll the chat up", "pageup"),
    Action("pagedown", "Scroll the chat down", "pagedown"),
    Action("history", "Search earlier prompts", "ctrl+r"),
    Action("editor", "Edit the prompt in $EDITOR", "ctrl+g"),
    Action("newline", "Start a new line in the prompt", "ctrl+j,shift+enter,alt+enter"),
    Action("palette", "Search all commands", "ctrl+p", footer="palette"),
    Action("interrupt", "Stop the model or a command", "escape"),
    Action("cancel", "Interrupt, or clear the prompt; twice quits", "ctrl+c"),
    Action("suspend", "Suspend; fg comes back", "ctrl+z"),
    Action("exit", "Quit", "ctrl+q", alias="quit"),
)
BY_NAME = {name: action for action in ACTIONS for name in (action.name, action.alias) if name}
OWN_PREFIX = "my:"  # goes before the name of a user's command that is also the name of an action

_KEY = re.compile(r"((?:(?:alt|ctrl|shift|super)\+)*)(\w+)")
_NAMED_KEYS = {key.value for key in Keys}
_NEEDED_BY_THE_PROMPT = {"enter", "tab", "space", "backspace", "delete", "up", "down", "left", "right"}


def did_you_mean(word: str, choices: list[str], prefix: str = "") -> str:
    from difflib import get_close_matches

    return "".join(f" Did you mean {prefix}{close}?" for close in get_close_matches(word, choices, n=1))


def _parse_key(written: str) -> str:
    match = _KEY.fullmatch(written.strip().lower())
    modifiers, key = match.groups() if match else ("", "")
    key = "escape" if key == "esc" else key
    if (len(key) == 1 and modifiers in ("", "shift+")) or (not modifiers and key in _NEEDED_BY_THE_PROMPT):
        raise ValueError(f"{written.strip()!r} is needed for typing.")
    if len(key) != 1 and key not in _NAMED_KEYS:
        raise ValueError(f"{written.strip()!r} is not a key. Write keys like f8, ctrl+b or alt+s.")
    return "+".join([*sorted(modifiers.split("+")[:-1]), key])


class Keymap:
    """Maps keys to actions: the defaults, changed by the user's `keys:`. Bad entries go to `mistakes`."""

    def __init__(self, rebound: Mapping[str, str]) -> None:
        self.action_of = {key: action.name for action in ACTIONS for key in action.keys.split(",") if key}
        self.mistakes: list[str] = []
        claimed: dict[str, str] = {}
        for name, written in rebound.items():
            try:
                claimed |= self._rebind(name, written, claimed)
            except ValueError as mistake:
                self.mistakes.append(f"In the configuration, keys.{name}: {mistake}")

    def _rebind(self, name: str, written: str, claimed: dict[str, str]) -> dict[str, str]:
        if name not in BY_NAME:
            raise ValueError(f"there is no such action.{did_you_mean(name, list(BY_NAME))}")
        name = BY_NAME[name].name
        keys = {_parse_key(key): name for key in written.split(",") if key.strip()}
        if clash := keys.keys() & claimed.keys():
            raise ValueError(f"{min(clash)} is already given to {claimed[min(clash)]}.")
        self.action_of = {key: action for key, action in self.action_of.items() if action != name} | keys
        return keys

    def keys_of(self, name: str) -> list[str]:
        return [key for key, action in self.action_of.items() if action == name]
