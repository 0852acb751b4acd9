"""Small operations on outside text."""

import re


def valid_unicode(text: str) -> str:
    """JSON cannot hold the lone surrogates that stand for foreign bytes in arguments and file names."""
    return text.encode(errors="replace").decode()


def first_line(text: str, limit: int) -> str:
    line = text[: limit * 4].strip().partition("\n")[0]
    return line if len(line) <= limit else line[: limit - 1] + "…"


def last_line(text: str, limit: int) -> str:
    return text[-limit * 4 :].strip().rpartition("\n")[2][-limit:]


def fenced(text: str, language: str = "") -> str:
    """Puts text in a Markdown code block that it cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def format_tokens(count: int) -> str:
    for unit, name in ((1_000_000, "M"), (1_000, "k")):
        if count >= unit * 0.99995:
            return f"{count / unit:.1f}".removesuffix(".0") + name
    return str(count)


def format_bytes(count: int) -> str:
    for unit, name in ((1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "KB")):
        if count >= unit:
            return f"{count / unit:.{int(count < 10 * unit)}f}".removesuffix(".0") + name
    return f"{count}B"
