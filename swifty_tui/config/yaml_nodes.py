"""Parses YAML into a tree of limited size, in which every value is text and knows its line."""

import contextlib
import json
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import yaml
from msgspec.structs import replace

from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.base.text import format_bytes, valid_unicode
from swifty_tui.config.schema import ConfigError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
# Both are counted with every alias written out.
MAX_VALUES = 50_000
MAX_CHARS = 2 * MAX_BYTES

NULLS = ("", "~", "null", "Null", "NULL")
NOT_A_COMMENT = "'//' starts no comment here; remove the comment, or put the value in quotes"
NO_BREAK_SPACE = "a no-break space, as web pages have them; retype it as a space"
COLOUR = re.compile(rb": +#([0-9a-fA-F]{3}|[0-9a-fA-F]{6}|[0-9a-fA-F]{8}) *$")
Value: TypeAlias = "str | list[Node] | dict[str, Node] | None"


class Node(Record):
    value: Value
    file: str
    line: int | None  # of its key, if it has one; None for what was not read from a file

    def error(self, cause: str) -> ConfigError:
        return ConfigError(f"{self.file}:{self.line}: {cause}" if self.line else f"{self.file}: {cause}")

    def entries(self, name: str) -> "dict[str, Node]":
        if isinstance(self.value, str | list):
            raise self.error(f"{name} must hold 'key: value' pairs")
        return self.value or {}

    def items(self, name: str) -> "list[Node]":
        if isinstance(self.value, str | dict):
            raise self.error(f"{name} must be a list: write [a, b], or start each item with '- '")
        return [item for item in self.value or [] if item.value is not None]

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value


def read_small_file(path: Path, home: Home) -> bytes:
    """Reads a regular file up to the size limit. A pipe or a device could block for ever."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ConfigError(f"{home.shorten(path)}: is not a regular file")
        if status.st_size > MAX_BYTES:
            raise ConfigError(f"{home.shorten(path)}: is larger than the limit of {format_bytes(MAX_BYTES)}")
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{home.shorten(path)}: cannot be read: {error.strerror}") from error


def read_text(path: Path, home: Home) -> str:
    try:
        return re.sub(r"\r\n?", "\n", read_small_file(path, home).decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{home.shorten(path)}:{line}: is not UTF-8 text; save it as UTF-8") from error


def read_nodes(path: Path, home: Home) -> Node:
    return parse_nodes(read_small_file(path, home), home.shorten(path))


def parse_json(data: bytes, file: str, warn: Callable[[str], None]) -> Node:
    """Parses JSON as editors accept it: with comments, trailing commas and repeated keys."""
    from pygments.lexers.data import JsonLexer
    from pygments.token import Comment, Whitespace

    try:
        text = re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise ConfigError(f"{file}: is not UTF-8 text; save it as UTF-8") from error
    if not text.lstrip().startswith(("{", "/")):
        return parse_nodes(text.encode(), file)
    # Without its comments and surrogate pairs, JSON is YAML, and every value keeps its line.
    pieces = []
    lexer: Any = JsonLexer()
    for start, kind, piece in lexer.get_tokens_unprocessed(text + "\n"):
        if kind in Whitespace or (kind in Comment and not text.endswith(("http:", "https:"), 0, start)):
            piece = re.sub(".", " ", piece)
        elif piece.startswith('"'):
            with contextlib.suppress(ValueError):  # the parser then names the mistake
                escaped = valid_unicode(json.loads(piece)).encode("unicode_escape").decode()
                piece = '"' + escaped.replace('"', '\\"') + '"'
        pieces.append(piece)
    return parse_nodes("".join(pieces).encode(), file, warn)


def parse_nodes(data: bytes, file: str, on_repeated_key: Callable[[str], None] | None = None) -> Node:
    """Parses YAML. A repeated key is a mistake, or with `on_repeated_key` only reported."""
    try:
        return _Builder(data, file, on_repeated_key).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data, file) from error
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise ConfigError(f"{file}:{line}: {error.reason}; save the file as plain UTF-8 text") from error


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes, file: str) -> ConfigError:
    assert error.problem_mark
    lines = data.decode(errors="replace").removesuffix("\n").split("\n")
    start = (error.context_mark or error.problem_mark).line
    # The parser notices these mistakes only further down, so report where they start.
    left_open = error.context in ("while scanning a simple key", "while scanning a quoted scalar")
    row = min(start if left_open else error.problem_mark.line, len(lines) - 1)
    rest = lines[row][error.problem_mark.column :]
    if "tab" in str(error.problem) or rest.startswith("\t"):
        cause = "a tab, where YAML allows only spaces"
    elif pasted := [at for at in (row - 1, row) if at >= 0 and "\xa0" in lines[at]]:
        row, cause = pasted[0], NO_BREAK_SPACE
    elif commented := [at for at in range(start, row + 1) if re.search(r"(?:^|[,{\[])\s*//", lines[at])]:
        row, cause = commented[0], NOT_A_COMMENT
    elif rest.startswith("```"):
        cause = "a Markdown fence; remove the line"
    elif rest.startswith(","):
        cause = "a stray comma; remove it"
    elif rest.startswith("{") and "${" in lines[row]:
        cause = "inside brackets, a value with ${...} needs quotes around it"
    elif error.problem == "mapping values are not allowed in this context":
        cause = "an unexpected ': '; check the indentation and the line above, or put the value in quotes"
    else:
        begun = f" that starts on line {start + 1}" if start != row else ""
        cause = f"{error.problem} {error.context or ''}".strip() + begun
    return ConfigError(f"{file}:{row + 1}: {cause}")


class _Builder:
    """Builds the tree from the parser's events, so that it can stop as soon as a limit is passed."""

    def __init__(self, data: bytes, file: str, on_repeated_key: Callable[[str], None] | None) -> None:
        self.on_repeated_key = on_repeated_key
        self.events: Iterator[Any] = yaml.parse(data, yaml.CSafeLoader)
        self.colour_lines = {at for at, line in enumerate(data.splitlines(), 1) if COLOUR.search(line)}
        self.file = file
        self.anchors: dict[str, Node] = {}
        self.values = self.chars = 0

    def document(self) -> Node:
        starts = (event for event in self.events if isinstance(event, yaml.NodeEvent))
        documents = (node for event in starts if (node := self.node(event, 0)).value is not None)
        root = next(documents, Node(None, self.file, 1))
        if second := next(documents, None):
            raise second.error("a second document starts here; remove the '---' above it")
        return root

    def node(self, event: Any, depth: int) -> Node:
        node = Node(None, self.file, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise node.error("no anchor has this name; a value that starts with '*' needs quotes")
            self.count(self.anchors[event.anchor], depth, node)
            return self.anchors[event.anchor]
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise node.error("tags are not supported; a value that starts with '!' needs quotes")
        if isinstance(event, yaml.ScalarEvent):
            node = replace(node, value=event.value if event.style else self.unquoted(event.value, node))
        self.count(node, depth, node)
        if isinstance(event, yaml.SequenceStartEvent):
            node = replace(node, value=list(self.children(depth)))
        elif isinstance(event, yaml.MappingStartEvent):
            node = replace(node, value=self.mapping(depth))
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def unquoted(self, text: str, place: Node) -> str | None:
        """Returns an unquoted value. Refuses the slips that YAML would silently read as something else."""
        if text.endswith(","):
            raise place.error("a stray comma; remove it, or put the value in quotes if it belongs there")
        if text.startswith("//"):
            raise place.error(NOT_A_COMMENT)
        if not text and place.line in self.colour_lines:
            raise place.error("a value that starts with '#' needs quotes, or it is a comment")
        return None if text in NULLS else text

    def children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield self.node(event, depth + 1)

    def mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        children = self.children(depth)
        for key in children:
            if not isinstance(key.value, str):
                raise key.error("a key must be a name")
            if key.value in entries:
                repeated = key.error(f"{key.value!r} is already set on line {entries[key.value].line}")
                if not self.on_repeated_key:
                    raise repeated
                self.on_repeated_key(f"{repeated}; the last one counts")
            entries[key.value] = replace(next(children), line=key.line)
        if merged := entries.pop("<<", None):
            for base in merged.value if isinstance(merged.value, list) else [merged]:
                entries = base.entries("<<") | entries
        return entries

    def count(self, node: Node, depth: int, place: Node) -> None:
        self.values += 1
        if depth > MAX_DEPTH:
            raise place.error(f"is nested deeper than the limit of {MAX_DEPTH} levels")
        if self.values > MAX_VALUES or self.chars > MAX_CHARS:
            raise place.error(
                f"passes the limit of {MAX_VALUES:,} values or {format_bytes(MAX_CHARS)}, aliases included"
            )
        if isinstance(node.value, str):
            self.chars += len(node.value)
        elif isinstance(node.value, dict):
            self.chars += sum(map(len, node.value))
            for child in node.value.values():
                self.count(child, depth + 1, place)
        else:
            for child in node.value or []:
                self.count(child, depth + 1, place)
