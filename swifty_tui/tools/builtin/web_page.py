"""The readable part of an HTML page, as Markdown.

WebFetch runs this as a program, since a page can take minutes to convert and a thread cannot be stopped.
"""

import contextlib
import re
import sys
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

UNREAD = ("title", "script", "style", "noscript", "template", "svg", "iframe")


def as_markdown(html: bytes, encoding: str | None, url: str) -> str:
    page = BeautifulSoup(html, "html.parser", from_encoding=encoding)
    title = page.title.get_text().strip() if page.title else ""
    content = page.find("main") or page.body or page
    for tag in content.find_all(True):
        if tag.name in UNREAD:
            tag.clear()
        for key in tag.attrs.keys() & {"href", "src"}:
            tag[key] = _absolute(str(tag[key]), url)
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        text: str = converter.convert_soup(content)
    except RecursionError:  # old pages leave their tags open by the hundred
        text = content.get_text("\n")
    text = re.sub(r"\n{3,}", "\n\n", text).strip()
    return text if title in text[:200] or not text else f"# {title}\n\n{text}"


def _absolute(link: str, url: str) -> str:
    """Returns the absolute URL of a link, or "" for a broken link, a script or inline data."""
    with contextlib.suppress(ValueError):
        if not link.startswith(("data:", "javascript:")):
            return urljoin(url, link)
    return ""


if __name__ == "__main__":
    markdown = as_markdown(sys.stdin.buffer.read(), sys.argv[1] or None, sys.argv[2])
    sys.stdout.buffer.write(markdown.encode(errors="replace"))
