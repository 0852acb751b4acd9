"""Gives the model a folder's own AGENTS.md when its work first enters that folder."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import UserMessage
from swifty_tui.engine.prompt_builder import reminder
from swifty_tui.execution import shell_syntax
from swifty_tui.extensions.loader import Extensions
from swifty_tui.llm.interface import ToolCall
from swifty_tui.tools.arguments import shown_call
from swifty_tui.tools.builtin import traits_of

MOST_WORDS = 50  # of one command line


class FolderInstructions:
    def __init__(self, context: Context, extensions: Extensions, clean: Callable[[str], str]) -> None:
        self._context = context
        self._extensions = extensions
        self._clean = clean

    def after_calls(self, calls: Iterable[ToolCall]) -> None:
        self.enter(name for call in calls for name in _named_paths(call))

    def enter(self, names: Iterable[str]) -> None:
        """Appends the instructions for these paths that the conversation does not hold yet."""
        project = self._context.conversation.project
        paths = (Path(os.path.normpath(project / name)) for name in names)
        # Path.exists raises on a name that is too long.
        existing = [path for path in paths if path.is_relative_to(project) and os.path.exists(path)]  # noqa: PTH110
        if not (
            found := {
                file.path: file.text for path in existing for file in self._extensions.instructions_for(path)
            }
        ):
            return
        entries = (item.entry for item in self._context.view.items.values())
        held = {entry.shown for entry in entries if isinstance(entry, UserMessage) and entry.lasting}
        for path, text in found.items():
            if (heading := self._clean(f"Instructions from {path}")) not in held:
                note = reminder(f"{heading}, for work in its folder:\n\n{self._clean(text)}")
                self._context.add_message(replace(note, shown=heading, lasting=True))


def _named_paths(call: ToolCall) -> Iterator[str]:
    name, arguments = shown_call(call)
    traits = traits_of(name)
    if isinstance(path := arguments.get(traits.path), str):
        yield path
    if traits.kind == "execute" and isinstance(line := arguments.get("command"), str):
        yield from [word for command in shell_syntax.parse(line).commands for word in command.texts][
            :MOST_WORDS
        ]
