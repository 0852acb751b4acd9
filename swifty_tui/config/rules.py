"""The syntax of a permission rule: `Tool(pattern)`, or `Tool` for every call."""

import re

from swifty_tui.base.record import Record

_RULE = re.compile(r"([^()]*)(?:\((.*)\))?", re.DOTALL)
_NAME = re.compile(r"[\w*.-]+")
# A deny rule under another agent's name for a tool would protect nothing, and nobody would notice.
_MEANT = {
    **{name.lower(): name for name in ("ReadFile", "WriteFile", "EditFile", "Bash", "Glob", "Grep")},
    "read": "ReadFile",
    "write": "WriteFile",
    "edit": "EditFile",
    "shell": "Bash",
    "webfetch": "WebFetch",
}


class Rule(Record):
    tool: str
    pattern: str


def parse_rule(text: str) -> Rule:
    """Splits a rule into its tool and its pattern. Raises `ValueError` with the cause."""
    match = _RULE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"rule {text!r} must have the form Tool(pattern) and end at its closing bracket")
    tool, pattern = match[1], "*" if match[2] is None else match[2].strip()
    if not _NAME.fullmatch(tool):
        raise ValueError(f"rule {text!r} must start with a tool's name, as in Bash(git push *)")
    if (meant := _MEANT.get(tool.lower(), tool)) != tool:
        raise ValueError(f"rule {text!r} names no tool; did you mean {meant}?")
    if not pattern:
        raise ValueError(f"rule {text!r} has an empty pattern; {tool}(*) matches every call")
    if tool == "WebFetch" and ("/" in pattern or pattern.startswith("domain:")):
        raise ValueError(f"rule {text!r} must name only a host, as in WebFetch(example.com)")
    if tool.startswith("mcp__") and tool.count("__") == 1 and "*" not in tool:
        tool += "__*"
    return Rule(re.sub(r"[^A-Za-z0-9_*]", "_", tool), pattern)


def exact_rule(tool: str, subject: str) -> str:
    """Returns the rule that matches this subject and no other."""
    return f"{tool}({escape(subject)})"


def escape(text: str) -> str:
    return text.replace("*", r"\*")
