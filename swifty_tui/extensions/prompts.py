"""Skills and custom commands: prompts that are kept in files and called by name."""

import json
import re
from pathlib import Path
from typing import Any

from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.config.schema import ConfigError
from swifty_tui.config.yaml_files import convert
from swifty_tui.config.yaml_nodes import Node, parse_nodes, read_small_file

NAME = re.compile(r"\w[\w.:-]{0,63}")
PLACEHOLDER = "$ARGUMENTS"
MAX_DESCRIPTION_CHARS = 1_024
OPENING = re.compile(r"\s*---[ \t]*\n")
CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
# People write prose here, colons and brackets included, and other agents accept it though YAML does not.
PROSE_LINE = re.compile(r"^(description|argument-hint): +([^\s\"'|>#].*)$(?!\n+[ \t]+\S)", re.MULTILINE)


class Document(Record):
    """A Markdown file, with or without YAML front matter."""

    header: Node
    body: str

    def field(self, key: str, default: str | bool) -> Any:
        """Returns a front matter field, converted to the type of its default."""
        node = self.header.entries("the front matter").get(key)
        return default if node is None or node.value is None else convert(node, type(default), key)

    def line(self, key: str) -> str:
        return " ".join(self.field(key, "").split())


def read_text(path: Path, home: Home) -> str:
    try:
        return re.sub(r"\r\n?", "\n", read_small_file(path, home).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{home.shorten(path)}:{line}: is not UTF-8 text; save it as UTF-8") from error


def read_document(path: Path, home: Home) -> Document:
    text, empty = read_text(path, home), Node(None, home.shorten(path), 1)
    if not (opening := OPENING.match(text)):
        return Document(empty, text.strip())
    if not (closing := CLOSING.search(text, opening.end())):
        raise empty.error("the front matter is never closed by a '---' line")
    header = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    quoted = PROSE_LINE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", header)
    return Document(parse_nodes(quoted.encode(), empty.file), text[closing.end() :].strip())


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
        """Fills in the arguments, or appends them if the text has no placeholder."""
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
    """Returns the name as it is typed after a slash, with dashes for spaces."""
    name = name.replace(" ", "-")
    if not NAME.fullmatch(name):
        raise document.header.error(f"the name {name[:80]!r} must be at most 64 letters, digits and dashes")
    return name
