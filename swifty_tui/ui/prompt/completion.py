"""Completions for slash commands, their arguments and `@` mentions."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from textual.content import Content

from swifty_tui.protocol.values import SlashCommand
from swifty_tui.ui.text import one_line

_MENTION = re.compile(r'(?:^|(?<=\s))@(?:"([^"]*)|([^\s"]*))$')
_COMMAND = re.compile(r"/([\w:.-]*)(?: +(\S*))?")


class Completion(NamedTuple):
    start: int  # the column from which `text` replaces what was typed
    text: str
    label: str
    detail: str = ""
    sends: bool = False  # whether enter also sends the prompt


def draw_completion(completion: Completion, width: int) -> Content:
    return Content.assemble(
        one_line(completion.label).ljust(21), " ", (one_line(completion.detail), "$text-muted")
    )


def _matching(typed: str, names: Iterable[str]) -> list[str]:
    typed = typed.casefold()
    found = [name for name in names if typed in name.casefold()]
    return sorted(found, key=lambda name: (name.casefold() != typed, not name.casefold().startswith(typed)))


def complete_command(
    draft: str, commands: Sequence[SlashCommand], arguments_of: Callable[[str], Sequence[str]]
) -> list[Completion]:
    match = _COMMAND.fullmatch(draft)
    if not match:
        return []
    name, argument = match.groups()
    if argument is not None:
        values = _matching(argument, arguments_of(name))
        return [Completion(match.start(2), value, value, sends=True) for value in values]
    by_name = {command.name: command for command in commands}
    return [_command_completion(by_name[found]) for found in _matching(name, by_name)]


def _command_completion(command: SlashCommand) -> Completion:
    name, hint = command.name, command.argument_hint
    needs_argument = bool(hint) and not hint.startswith("[")
    return Completion(0, f"/{name} ", f"/{name} {hint}", command.description, sends=not needs_argument)


def mention_at(before_cursor: str) -> tuple[int, str] | None:
    """Returns the column of the `@` that is being completed, and what follows it."""
    match = _MENTION.search(before_cursor)
    return (match.start(), match[1] or match[2] or "") if match else None


def complete_mention(start: int, mention: str) -> Completion:
    """Completes a mention. A folder gets no closing quote or space, so completion goes on inside it."""
    quote = '"' if " " in mention else ""
    ending = "" if mention.endswith("/") else f"{quote} "
    return Completion(start, f"@{quote}{mention}{ending}", mention)
