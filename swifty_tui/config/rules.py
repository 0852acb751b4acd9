"""The syntax of a permission rule: `Tool(pattern)`, or `Tool` for every call."""

import re

from swifty_tui.base.record import Record

_RULE = re.compile(r"([^()]*)(?:\((.*)\))?", re.DOTALL)
_NAME = re.compile(r"[\w*.-]+")
PATH_TOOLS = ("ReadFile", "WriteFile", "EditFile", "Glob", "Grep")
# What other agents' files call the tools, in lower case and without `_`.
_OTHER_NAMES = {
    "ReadFile": "read view notebookread",
    "WriteFile": "write create",
    "EditFile": "edit multiedit notebookedit searchreplace",
    "Bash": "shell runshellcommand runterminalcommand",
    "Glob": "ls listdir",
    "Grep": "",
    "WebFetch": "fetch",
    "TodoWrite": "todoread taskcreate taskupdate",
    "Agent": "task",
    "LoadSkill": "skill",
    "AskUser": "askuserquestion",
    "ProposePlan": "exitplanmode",
    "StartJob": "",
    "ReadJob": "bashoutput taskoutput",
    "StopJob": "killshell killbash taskstop",
    "ToolSearch": "",
    "ListResources": "listmcpresourcestool",
    "ReadResource": "readmcpresourcetool",
}
_OWN_NAMES = {name: own for own, others in _OTHER_NAMES.items() for name in (own.lower(), *others.split())}
# A deny rule under another agent's name for one of these would protect nothing, so it stops the start.
_GUARDED = ("read", "write", "edit", "shell", "bash", "webfetch", *map(str.lower, PATH_TOOLS))


class Rule(Record):
    tool: str
    pattern: str


def own_tool(name: str) -> str | None:
    """Returns Swifty's name for a built-in tool that a file calls by any agent's name."""
    return _OWN_NAMES.get(name.lower().replace("_", ""))


def split_rule(text: str) -> tuple[str, str]:
    """Returns a rule's tool and pattern as they are written. Raises `ValueError` with the cause."""
    match = _RULE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"rule {text!r} must have the form Tool(pattern) and end at its closing bracket")
    if not _NAME.fullmatch(match[1]):
        raise ValueError(f"rule {text!r} must start with a tool's name, as in Bash(git push *)")
    return match[1], "*" if match[2] is None else match[2].strip()


def parse_rule(text: str) -> Rule:
    """Checks a rule, and returns its tool and its pattern. Raises `ValueError` with the cause."""
    tool, pattern = split_rule(text)
    if tool.lower() in _GUARDED and own_tool(tool) != tool:
        raise ValueError(f"rule {text!r} names no tool; did you mean {own_tool(tool)}?")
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
