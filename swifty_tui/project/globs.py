"""The one matcher for glob patterns, whether a model, a rule or a file wrote them.

A regular expression holds the GIL while it runs, so these are built never to backtrack far. Each wildcard but
the last takes the first place where the text after it fits, and keeps it. A later place never matches more.
"""

import re
from collections.abc import Iterable

from swifty_tui.base.errors import ToolError

MAX_ALTERNATIVES = 256
BRACES = re.compile(r"\{([^{},]*+,[^{}]*+)\}")
TOKEN = re.compile(
    r"(?P<folders>(?<![^/])(?:\*{2,}+/)+)|\*++|\[(?P<negated>[!^])?(?P<members>[^]/]{1,256}+)]|\\.|.",
    re.DOTALL,
)
SET_MEMBER = re.compile(r"(.)(?:-(.))?", re.DOTALL)


def compile_globs(
    patterns: Iterable[str], *, ignore_case: bool = False, with_contents: bool = False
) -> re.Pattern[str]:
    """Returns an expression whose `fullmatch` takes the paths that match any of the patterns.

    `*`, `?` and `[...]` stay within one name, and `**` crosses folders. `with_contents` also takes all that
    is inside a matching folder.
    """
    body = "|".join(map(_translate, patterns))
    flags = re.DOTALL | (re.IGNORECASE if ignore_case else re.NOFLAG)
    return re.compile(f"(?:{body})(?:/.*)?" if with_contents else body, flags)


def escape_glob(text: str) -> str:
    return re.sub(r"[*?\[\\]", r"\\\g<0>", text)


def expand_braces(pattern: str) -> list[str]:
    """Returns a pattern for each choice in `{a,b}`."""
    finished, waiting = [], [pattern]
    while waiting:
        text = waiting.pop()
        if match := BRACES.search(text):
            before, after = text[: match.start()], text[match.end() :]
            waiting += (before + choice + after for choice in match[1].split(","))
        else:
            finished.append(text)
        if len(finished) + len(waiting) > MAX_ALTERNATIVES:
            raise ToolError(f"The pattern has more than {MAX_ALTERNATIVES} alternatives.")
    return finished


def _translate(pattern: str) -> str:
    # The pattern is cut into sections at each `**`, and a section into pieces at each `*`.
    sections = [("", [""])]
    for token in TOKEN.finditer(pattern):
        if token["folders"]:
            sections.append(("(?:[^/]*+/)*?", [""]))
        elif token[0].startswith("**"):
            sections.append((".*?", [""]))
        elif token[0] == "*":
            sections[-1][1].append("")
        else:
            sections[-1][1][-1] += _one_character(token)
    *earlier, (skip, pieces) = sections
    last = _first_fit(pieces[:-1]) + f"[^/]*{pieces[-1]}" if len(pieces) > 1 else pieces[0]
    return "".join(f"(?>{skip}{_first_fit(pieces)})" for skip, pieces in earlier) + skip + last


def _first_fit(pieces: list[str]) -> str:
    return pieces[0] + "".join(f"(?>[^/]*?{piece})" for piece in pieces[1:])


def _one_character(token: re.Match[str]) -> str:
    if not token["members"]:
        return "[^/]" if token[0] == "?" else re.escape(token[0][-1])
    # A range that runs backwards is empty, as in a shell.
    ranges = [(low, high or low) for low, high in SET_MEMBER.findall(token["members"])]
    members = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in ranges if low <= high)
    if token["negated"]:
        return f"[^/{members}]"
    return f"(?!/)[{members}]" if members else "(?!)"
