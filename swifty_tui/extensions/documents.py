"""Markdown files, with or without YAML front matter."""

import json
import re
from pathlib import Path
from typing import Any

from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.config.schema import ConfigError
from swifty_tui.config.yaml_files import convert
from swifty_tui.config.yaml_nodes import Node, parse_nodes, read_small_file

OPENING = re.compile(r"\s*---[ \t]*\n")
CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
# People write prose here, colons and brackets included, and other agents accept it though YAML does not.
PROSE_LINE = re.compile(r"^(description|argument-hint): +([^\s\"'|>#].*)$(?!\n+[ \t]+\S)", re.MULTILINE)


class Document(Record):
    header: Node
    body: str

    def field(self, key: str, default: str | bool) -> Any:
        """Fields that nobody asks for belong to other agents, and are no mistake."""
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
