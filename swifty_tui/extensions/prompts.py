"""Skills and custom commands: prompts that are kept in files and called by name."""

import re
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.extensions.documents import Document, read_document

NAME = re.compile(r"\w[\w.:-]{0,63}")
PLACEHOLDER = "$ARGUMENTS"
MAX_DESCRIPTION_CHARS = 1_024


class Skill(Record):
    name: str
    description: str
    folder: Path
    body: str
    argument_hint: str = ""
    user_only: bool = False  # the model is not told of it and cannot load it


class CustomCommand(Record):
    name: str
    description: str
    body: str
    argument_hint: str = ""

    def expand(self, arguments: str) -> str:
        """Arguments for which the text has no place go after it."""
        if PLACEHOLDER in self.body:
            return self.body.replace(PLACEHOLDER, arguments.strip())
        return f"{self.body}\n\n{arguments.strip()}".rstrip()


def read_skill(path: Path, home: Home) -> Skill:
    document = read_document(path, home)
    if not (description := document.line("description")):
        raise document.header.error("a skill needs a description, in front matter between two '---' lines")
    return Skill(
        name=_checked_name(document.line("name") or path.parent.name, document),
        description=description[:MAX_DESCRIPTION_CHARS],
        folder=path.parent,
        body=document.body,
        argument_hint=document.line("argument-hint"),
        user_only=document.field("disable-model-invocation", False),
    )


def read_command(path: Path, home: Home) -> CustomCommand:
    document = read_document(path, home)
    if not document.body:
        raise document.header.error("the command has no text")
    description = document.line("description") or document.body.partition("\n")[0].strip("# ")
    return CustomCommand(
        name=_checked_name(path.stem, document),
        description=description[:MAX_DESCRIPTION_CHARS],
        body=document.body,
        argument_hint=document.line("argument-hint"),
    )


def _checked_name(name: str, document: Document) -> str:
    """A name is typed after a slash, so its spaces become dashes."""
    name = name.replace(" ", "-")
    if not NAME.fullmatch(name):
        raise document.header.error(f"the name {name[:80]!r} must be at most 64 letters, digits and dashes")
    return name
