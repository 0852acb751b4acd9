"""Skills and custom commands: prompts that are kept in files and called by name."""

import re
import shlex
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from msgspec import field

from swifty_tui.base.record import Record
from swifty_tui.extensions.documents import MAX_DESCRIPTION_CHARS, Document, typeable

__all__ = ["MAX_DESCRIPTION_CHARS", "CustomCommand", "Skill", "make_command", "make_skill"]

COMMAND_FIELDS = ("argument-hint", "arguments", "disable-model-invocation")
SKILL_FIELDS = (*COMMAND_FIELDS, "user-invocable", "when-to-use")
SHELL_COMMAND = re.compile(
    r"(?m)^[ \t]*+```![ \t]*\n(?P<block>[^`]++)```|(?<![^\s(*])!`(?P<inline>[^`\n]++)`"
)
PLACEHOLDER = r""" \$ARGUMENTS\[(?P<index>[0-9]{1,3})\]
    | \$\{ (?P<braced>\w++) (?::-(?P<default>[^{}]*+))? \}
    | \$ (?P<bare> [A-Za-z_][A-Za-z0-9_]*+ | [0-9](?![0-9]|[.,][0-9]) ) """
IN_TEXT = re.compile(rf"(?x) \\\$(?=ARGUMENTS|\d) | {PLACEHOLDER}")
IN_COMMAND = re.compile(rf"""(?x) \\[^'] | ['"()] | \$\( | {PLACEHOLDER}""")
AWK = re.compile(r"\b[gm]?awk\b")  # beside it, $1 is a field and not an argument
WORD = re.compile(r""""([^"]*+)"(?!\S)|'([^']*+)'(?!\S)|(\S++)""")
FENCED = re.compile(r"(?ms)(^[ \t]*+```.*?(?:^[ \t]*+```|\Z))")


class _Expansion:
    """A prompt's text with what the user typed after its name."""

    def __init__(self, prompt: "Skill | CustomCommand", typed: str) -> None:
        self.body = prompt.body
        self.folders = prompt.folders
        self.words = ["".join(groups) for groups in WORD.findall(typed)]
        # Claude Code first counted from $1, and later from $0.
        first = 0 if re.search(r"(?m)^(?!.*awk).*\$0(?![0-9]|[.,][0-9])|\$ARGUMENTS\[", self.body) else 1
        self.values = {str(number): word for number, word in enumerate(self.words, first)}
        self.values |= dict.fromkeys(prompt.argument_names, "") | {"ARGUMENTS": typed.strip()}
        self.values |= zip(prompt.argument_names, self.words, strict=False)
        self.took_arguments = False

    def commands(self) -> tuple[str, ...]:
        written = (block or inline for block, inline in SHELL_COMMAND.findall(self.body))
        return tuple(dict.fromkeys(map(self._command, written)))

    def text(self, outputs: Mapping[str, str], numbers_in_code: bool) -> str:
        """Fills in the text in one pass, so that an argument or an output is never expanded itself."""
        result, start = [], 0
        for match in SHELL_COMMAND.finditer(self.body):
            command = self._command(match["block"] or match["inline"])
            result.append(self._prose(self.body[start : match.start()], numbers_in_code))
            result.append(outputs.get(command, f"(run `{command}` to see this)"))
            start = match.end()
        return "".join(result) + self._prose(self.body[start:], numbers_in_code)

    def _prose(self, text: str, numbers_in_code: bool) -> str:
        def fill(match: re.Match[str], numbers: bool) -> str:
            if match[0] == r"\$":
                return "$"
            # A number for which nothing was typed may well be a price.
            value = self._value(match, numbers and (not match["bare"] or match["bare"] in self.values))
            return match[0] if value is None else value or match["default"] or ""

        lines = []
        for index, part in enumerate(FENCED.split(text)):
            for line in part.splitlines(keepends=True):
                numbers = (numbers_in_code or index % 2 == 0) and not AWK.search(line)
                lines.append(IN_TEXT.sub(partial(fill, numbers=numbers), line))
        return "".join(lines)

    def _command(self, command: str) -> str:
        """Quotes each value as its place in the command needs, so that it is never run as shell code."""
        opened, has_awk = [""], bool(AWK.search(command))

        def fill(match: re.Match[str]) -> str:
            token, quote = match[0], opened[-1].strip("$(")
            if not match.lastgroup:
                _follow_quotes(opened, token)
                return token
            if (value := self._value(match, numbers=not (has_awk and quote == "'"))) is None:
                return token
            if not value:
                return match["default"] or ""
            if not quote and "ARGUMENTS" in (match["bare"], match["braced"]):
                return shlex.join(self.words)
            return value if shlex.quote(value) == value else quote + shlex.quote(value) + quote

        return IN_COMMAND.sub(fill, command.strip())

    def _value(self, placeholder: re.Match[str], numbers: bool) -> str | None:
        """Returns what a placeholder stands for, or None if it is none of ours."""
        name = placeholder["index"] or placeholder["braced"] or placeholder["bare"]
        if not (numbers if name.isdigit() else name in self.values):
            return self.folders.get(name)
        self.took_arguments = True
        return self.values.get(name, "")


def _follow_quotes(opened: list[str], token: str) -> None:
    """Keeps the list of the quotes and brackets that are open at a point of a shell command."""
    inside = opened[-1]
    if token == {"(": ")", "$(": ")"}.get(inside, inside):
        opened.pop()
    elif token in {"'": (), '"': ("$(",)}.get(inside, ("'", '"', "(", "$(")):
        opened.append(token)


class Skill(Record):
    name: str
    description: str
    folder: Path
    body: str
    argument_hint: str = ""
    user_only: bool = False  # the model is not told of it and cannot load it
    model_only: bool = False  # it is not offered as a slash command
    argument_names: tuple[str, ...] = ()
    folders: dict[str, str] = field(default_factory=dict)  # by the variables that stand for them

    def shell_commands(self, arguments: str = "") -> tuple[str, ...]:
        """Returns the commands whose output belongs in the text. The caller judges and runs them."""
        return _Expansion(self, arguments).commands()

    def expand(self, arguments: str = "", outputs: Mapping[str, str] | None = None) -> str:
        """Fills in the arguments, and the commands' outputs."""
        # A skill's sample code has a `$1` of its own, unless the skill is written to take arguments.
        return _Expansion(self, arguments).text(outputs or {}, numbers_in_code=bool(self.argument_hint))


class CustomCommand(Record):
    name: str
    description: str
    body: str
    argument_hint: str = ""
    argument_names: tuple[str, ...] = ()
    folders: dict[str, str] = field(default_factory=dict)

    def shell_commands(self, arguments: str = "") -> tuple[str, ...]:
        """Returns the commands whose output belongs in the text. The caller judges and runs them."""
        return _Expansion(self, arguments).commands()

    def expand(self, arguments: str = "", outputs: Mapping[str, str] | None = None) -> str:
        """Fills in the arguments and the commands' outputs. Arguments that have no place are appended."""
        expansion = _Expansion(self, arguments)
        text = expansion.text(outputs or {}, numbers_in_code=True)
        return text if expansion.took_arguments else f"{text}\n\n{arguments.strip()}".rstrip()


def make_skill(document: Document, folder: Path, project: Path) -> Skill:
    if not (description := document.description()):
        raise document.error("the skill has no text")
    user_only = document.flag("disable-model-invocation", False)
    return Skill(
        name=document.name(folder.name),
        description=f"{description} {document.line('when-to-use')}".strip()[:MAX_DESCRIPTION_CHARS],
        folder=folder,
        body=document.body,
        argument_hint=document.line("argument-hint"),
        user_only=user_only,
        model_only=not (user_only or document.flag("user-invocable", True)),
        argument_names=document.words("arguments") or (),
        folders={"CLAUDE_SKILL_DIR": str(folder), "CLAUDE_PROJECT_DIR": str(project)},
    )


def make_command(document: Document, name: str, project: Path) -> CustomCommand:
    if not (body := document.body or document.line("description")):
        raise document.error("the command has no text")
    return CustomCommand(
        name=typeable(name, document),
        description=document.description(),
        body=body,
        argument_hint=document.line("argument-hint"),
        argument_names=document.words("arguments") or (),
        folders={"CLAUDE_PROJECT_DIR": str(project)},
    )
