"""Syntax highlighting."""

from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING

from swifty_tui.ui.chat.lines import Span, Spans

if TYPE_CHECKING:
    from pygments.lexer import Lexer

# Past these, code is left plain: a lexer may take far more than linear time.
MAX_LINE = 500
MAX_CHARS = 50_000

_ROLES = {
    "Comment": "muted italic",
    "Keyword": "keyword",
    "Operator.Word": "keyword",
    "Name.Tag": "keyword",
    "Name.Function": "name",
    "Name.Class": "name",
    "Name.Builtin": "name",
    "Name.Decorator": "name",
    "Name.Attribute": "name",
    "Literal.String": "string",
    "Literal.Number": "number",
    "Generic.Inserted": "success",
    "Generic.Deleted": "error",
    "Generic.Heading": "bold",
    "Generic.Subheading": "muted",
    "Generic.Prompt": "muted",
}


def language_of(path: str) -> str:
    name = PurePath(path)
    return name.suffix[1:] or name.name


def highlight(lines: list[str], language: str) -> list[Spans]:
    """Returns the spans of each line. `language` is a name or a file extension."""
    alias = _aliases().get(language.lower()) if language else None
    if alias is None:
        return [(Span(line),) for line in lines]
    rows: list[list[Span]] = [[]]
    code = "".join(f"{line}\n" if len(line) <= MAX_LINE else "\n" for line in lines)[:MAX_CHARS]
    for _, token, value in _lexer(alias).get_tokens_unprocessed(code):
        role = _role(token)
        for n, text in enumerate(value.split("\n")):
            if n:
                rows.append([])
            row = rows[-1]
            if row and (row[-1].role == role or not text.strip()):
                row[-1] = Span(row[-1].text + text, row[-1].role)
            elif text:
                row.append(Span(text, role))
    rows += [[]] * (len(lines) - len(rows))
    # A line that was left out, or that its lexer changed, is shown plain.
    return [
        tuple(row) if "".join([span.text for span in row]) == line else (Span(line),)
        for row, line in zip(rows, lines, strict=False)
    ]


@cache
def _role(token: tuple[str, ...]) -> str:
    return _ROLES.get(".".join(token[:2])) or _ROLES.get(".".join(token[:1]), "")


@cache
def _aliases() -> dict[str, str]:
    """Maps names and extensions to lexers. Pygments would search all packages for an unknown one."""
    from pygments.lexers import get_all_lexers

    lexers = [(names, patterns) for _, names, patterns, _ in get_all_lexers(plugins=False) if names]
    extensions = {
        pattern.removeprefix("*."): names[0] for names, patterns in lexers[::-1] for pattern in patterns
    }
    return extensions | {name: name for names, _ in lexers for name in names}


@cache
def _lexer(alias: str) -> "Lexer":
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(alias)
