"""Emphasis, code spans and links within one line of Markdown."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from swifty_tui.ui.chat.lines import Line, Span, Spans, link_to, wrap
from swifty_tui.ui.text import plain

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

PIECE = 600  # characters of a long line that are parsed and wrapped together
TRIED_CUTS = 40

_MARKUP = re.compile(r"[*_`\[<&~\\]")
_BREAK = re.compile(r"[ 。，]")
_ROLES = {"strong": "bold", "em": "italic", "s": "strike", "a": "accent underline"}


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough")


def inline(text: str, role: str = "") -> Spans:
    if not _MARKUP.search(text):
        return (Span(text, role),)
    spans: list[Span] = []
    roles, link = [role], ""
    for token in _parser().parseInline(text)[0].children or ():
        if token.nesting > 0:
            roles.append(_ROLES.get(token.tag, ""))
            link = str(token.attrGet("href") or link)
        elif token.nesting < 0:
            roles.pop()
            if token.tag == "a" and token.markup != "autolink" and spans and spans[-1].text != link:
                spans.append(Span(f" ({link})", "muted"))
        elif token.type == "image":
            spans += [
                Span(_without_controls(token.content), role),
                Span(f" ({token.attrGet('src')})", "muted"),
            ]
        elif token.content:
            code = ["code"] if token.type == "code_inline" else []
            target = link_to(link) if _ROLES["a"] in roles else ""
            spans.append(Span(_without_controls(token.content), " ".join(roles + code), link=target))
    return tuple(spans)


def markup_continues(line: str, following: str) -> bool:
    """Says whether markup that one line leaves open is closed in the next."""
    if len(line) + len(following) > 2 * PIECE or not (_MARKUP.search(following) or "]" in following):
        return False
    if not _leaves_markup_open(line):
        return False
    apart, joined = (*inline(line), Span(" "), *inline(following)), inline(f"{line} {following}")
    return len(Line(joined).text) < len(Line(apart).text)


def _leaves_markup_open(text: str) -> bool:
    return any(text.count(mark) % 2 for mark in ("`", "**", "*", "~~")) or text.count("[") != text.count("]")


def _without_controls(text: str) -> str:
    """Removes the control codes that entities such as `&#10;` were decoded to."""
    return plain(text).replace("\n", " ").replace("\t", " ")


def pieces(text: str, longest: int = 2 * PIECE) -> Iterator[str]:
    """Cuts a long line where no markup is open. The cuts stay where they are as the line grows."""
    start = 0
    while len(text) - start > longest:
        end = start + longest
        for gap in islice(_BREAK.finditer(text, max(end - PIECE, start), end), TRIED_CUTS):
            if not _leaves_markup_open(text[start : gap.end()]):
                end = gap.end()
                break
        yield text[start:end]
        start = end
    yield text[start:]


def wrap_markup(text: str, role: str, width: int, gutter: Spans, hang: Spans) -> list[Line]:
    """Wraps a line piece by piece, so that one which is still growing costs only its last piece."""
    rows = [Line((), gutter)]
    for piece in pieces(text):
        rows[-1:] = _extend(rows[-1], piece, role, width, hang)
    return rows


@lru_cache(maxsize=1024)
def _extend(row: Line, piece: str, role: str, width: int, hang: Spans) -> list[Line]:
    return wrap(row.spans + inline(piece, role), width, row.gutter, hang)
