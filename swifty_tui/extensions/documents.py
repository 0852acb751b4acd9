"""Markdown files, with or without front matter."""

import re
import textwrap
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.config.schema import ConfigError
from swifty_tui.config.yaml_files import convert
from swifty_tui.config.yaml_nodes import Node, parse_nodes, read_text

MAX_DESCRIPTION_CHARS = 1_024
NAME = re.compile(r"\w[\w.:-]{0,63}")
OPENING = re.compile(r"\s*+(?>(?:<!--(?>.*?-->)\s*+)*)---[ \t]*\n", re.DOTALL)
CLOSING = re.compile(r"^(?:-{3,}|\.\.\.)[ \t]*$", re.MULTILINE)
# Descriptions often quote a dialogue, whose lines look like fields.
FIELD = re.compile(
    r"""(?m)^(?!(?:[Uu]ser|[Aa]ssistant|Context|Examples?|https?):)["']?([A-Za-z][\w-]*+)["']?[ \t]*:"""
)
# These fields only describe a file, so there is nothing to report about them.
LABELS = ("license", "version", "author", "metadata", "tags", "category", "color", "compatibility", "title")


class Document(Record):
    """Front matter is often not valid YAML, and other agents accept it, so each field is parsed alone."""

    file: str
    fields: dict[str, list[Node]]  # unparsed; more than one if the key is repeated
    body: str

    def error(self, cause: str) -> ConfigError:
        return Node(None, self.file, 1).error(cause)

    def line(self, key: str) -> str:
        """Returns a field as one line of text."""
        written = str(self._written(key).value or "").strip()
        # Anything else is prose, in which colons, brackets and # mean nothing special.
        is_yaml = (key != "description" and not written.startswith("[")) or written.startswith(tuple("\"'|>"))
        value = self._parsed(key).value if is_yaml else written
        return " ".join((value or "" if isinstance(value, str | None) else written).split())

    def flag(self, key: str, default: bool) -> bool:
        node = self._parsed(key)
        return default if node.value is None else bool(convert(node, bool, key))

    def words(self, key: str) -> tuple[str, ...] | None:
        """Returns a list, written as one or with commas or spaces between its items. None if it is unset."""
        match self._parsed(key).plain():
            case None:
                return None
            case dict(switches):
                return tuple(name for name, value in switches.items() if value != "false")
            case list(items):
                return tuple(str(item).strip() for item in items if item)
            case text:
                return tuple(re.findall(r"""(?:\([^()]*+\)|\{[^{}]*+\}|[^\s,\[\]"'])+""", text))

    def name(self, default: str) -> str:
        """Returns the name as it is typed after a slash: the field `name` if that will do, or the default."""
        written = self.line("name").replace(" ", "-")
        return written if NAME.fullmatch(written) else typeable(default, self)

    def description(self) -> str:
        """Returns the field `description`, or else the text's first line."""
        text = re.sub(r"(?s)\A(?:<!--(?>.*?-->)\s*+)+", "", self.body)
        return (self.line("description") or text.partition("\n")[0].strip("# "))[:MAX_DESCRIPTION_CHARS]

    def unused(self, used: Collection[str]) -> list[str]:
        """Returns a note on the fields that Swifty does not act on, if there are any."""
        keys = [key for key in self.fields if key not in (*used, *LABELS, "name", "description")]
        return [f"the field{'s' * (len(keys) > 1)} {', '.join(keys)}"] if keys else []

    def _written(self, key: str) -> Node:
        first, *others = self.fields.get(key, [Node(None, self.file, 1)])
        if others:
            raise others[0].error(f"{key!r} is already set on line {first.line}")
        return first

    def _parsed(self, key: str) -> Node:
        written = self._written(key)
        with suppress(ConfigError):
            root = parse_nodes(f"value: {written.value or ''}".encode(), self.file)
            return Node(root.entries(key)["value"].value, self.file, written.line)
        return Node(re.sub(r"\A[|>][+-]?\s", "", str(written.value).strip()), self.file, written.line)


def typeable(name: str, document: Document) -> str:
    """Returns a file's name with dashes for what cannot be typed after a slash."""
    name = re.sub(r"[^\w.:-]+", "-", name).strip(".:-")
    if not NAME.fullmatch(name):
        raise document.error(f"the name {name[:80]!r} must be at most 64 letters, digits and dashes")
    return name


def read_document(path: Path, home: Home) -> Document:
    text, file = read_text(path, home), home.shorten(path)
    if not (opening := OPENING.match(text)):
        return Document(file, {}, text.strip())
    if not (closing := CLOSING.search(text, opening.end())):
        raise ConfigError(f"{file}:1: the front matter is never closed by a '---' line")
    header = re.sub(r"(?m)^#.*", "", textwrap.dedent(text[opening.end() : closing.start()]))
    before, *pairs = FIELD.split(header)
    if not pairs and before.strip():  # the dashes were a rule across the page
        return Document(file, {}, text[opening.end() :].strip())
    fields: dict[str, list[Node]] = {}
    line = 1 + opening[0].count("\n") + before.count("\n")
    for key, value in zip(pairs[::2], pairs[1::2], strict=True):
        # disallowedTools, disallowed_tools and disallowed-tools are one key.
        key = re.sub(r"(?<=[a-z])(?=[A-Z])|_", "-", key).lower()
        fields.setdefault(key, []).append(Node(value, file, line))
        line += value.count("\n")
    return Document(file, fields, text[closing.end() :].strip())
