"""Translates Claude Code's settings. Only its deny and ask rules are taken, so they need no trust."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from msgspec.structs import replace

from swifty_tui.base.text import valid_unicode
from swifty_tui.config.rules import PATH_TOOLS, own_tool, parse_rule, split_rule
from swifty_tui.config.schema import ConfigError
from swifty_tui.config.yaml_nodes import MAX_VALUES, Node, parse_json

EFFECTS = ("deny", "ask")
# Claude Code's other tools have names such as WebSearch. Any other unknown name is probably a slip.
ITS_OWN_TOOL = re.compile(r"(?:[A-Z][a-z]+){2,}|LSP|Monitor|Artifact|Workflow")
LOOKS_ABSOLUTE = re.compile(r"\(/(?:etc|home|Users|root|var|tmp|usr|opt)/")
STRING = r'"(?>(?:[^"\\\n]|\\.)*)"'
# A list ends at its bracket, or at the next key if that bracket is what is missing.
RULE_LIST = re.compile(rf'"(deny|ask)"[\s:]*+\[((?:{STRING}(?!\s*+:)|[^"\]])*)')


def parse_settings(data: bytes, file: str, warn: Callable[[str], None]) -> Node:
    """Parses the file. If it is broken, its rules are picked out, so that a typo exposes nothing."""
    try:
        return parse_json(data, file, warn)
    except ConfigError as error:
        rules: dict[str, list[Node]] = {}
        for effect, listed in RULE_LIST.findall(data.decode(errors="replace")):
            for string in re.findall(STRING, listed):
                with suppress(ValueError):
                    rules.setdefault(effect, []).append(Node(valid_unicode(json.loads(string)), file, None))
        if not 0 < (count := sum(map(len, rules.values()))) <= MAX_VALUES:
            raise
        warn(f"{error}. Its deny and ask rules hold as far as they could be read ({count} found).")
        permissions = {effect: Node(listed, file, None) for effect, listed in rules.items()}
        return Node({"permissions": Node(permissions, file, None)}, file, None)


def translate_settings(
    root: Node, slash_means: str, note: Callable[[str], None], warn: Callable[[str], None]
) -> Node:
    """Returns the rules as Swifty's `permissions`. A path with one leading slash starts at `slash_means`."""
    entries = root.entries("the file")
    permissions = entries["permissions"].entries("permissions") if "permissions" in entries else {}
    if "allow" in permissions and permissions["allow"].value:
        note("its allow rules: only Swifty's own rules approve a call")
    if "hooks" in entries and entries["hooks"].value:
        note("its hooks: they are written for Claude Code")
    others = [key for key in entries if key not in ("permissions", "hooks", "$schema")]
    others += [f"permissions.{key}" for key in permissions if key not in ("allow", *EFFECTS)]
    if others:
        note(f"Claude Code's own settings: {', '.join(others)}")

    rules = []
    for effect in (effect for effect in EFFECTS if effect in permissions):
        listed = permissions[effect]
        for item in listed.value if isinstance(listed.value, list) else [listed]:
            try:
                translated = translate_rule(str(item.plain()), effect, slash_means) if item.value else []
            except ValueError as error:
                warn(str(item.error(f"{error}. This {effect} rule does not hold.")))
                continue
            if item.value and not translated:
                note(f"the {effect} rule {item.value}: Swifty has no such tool")
            elif LOOKS_ABSOLUTE.search(str(item.value)):
                note(f"{item.value} does not start at the root of the disk: in Claude Code that takes //")
            for rule in translated:
                fields = {"rule": replace(item, value=rule), "effect": replace(item, value=effect)}
                rules.append(replace(item, value=fields))
    return replace(root, value={"permissions": replace(root, value=rules)})


def translate_rule(text: str, effect: str, slash_means: str) -> list[str]:
    """Returns Swifty's rules for one of Claude Code's. Raises `ValueError` if it cannot be understood."""
    name, pattern = split_rule(text.replace("\xa0", " "))  # as pasted from a web page
    pattern = re.sub(r"\\([()])", r"\1", pattern) or "*"
    if not (tool := name if name.startswith("mcp__") or "*" in name else own_tool(name)):
        if ITS_OWN_TOOL.fullmatch(name):
            return []
        raise ValueError(f"rule {text!r} names no tool")
    tools = [tool]
    if name.startswith("Notebook") and pattern == "*":
        pattern = "*.ipynb"
    if name == "Edit" and pattern == "*":  # there it stands for every tool that writes
        tools.append("WriteFile")
    elif name == "Read" and effect == "deny" and pattern != "*":
        tools.append("EditFile")
    rules = [f"{tool}({_pattern_for(tool, pattern, slash_means)})" for tool in tools]
    for rule in rules:
        parse_rule(rule)
    return rules


def _pattern_for(tool: str, pattern: str, slash_means: str) -> str:
    if tool in PATH_TOOLS and pattern != "*":
        return _path_pattern(re.sub(r":\*$", "*", pattern), slash_means)
    if tool == "WebFetch":
        host = pattern.removeprefix("domain:").strip()
        return urlsplit(host if "://" in host else f"//{host}").netloc.lower()
    return re.sub(r" :\*$", ":*", pattern)


def _path_pattern(pattern: str, slash_means: str) -> str:
    """Converts a path, which follows .gitignore's syntax and has `//` for the root of the disk."""
    if pattern.startswith("!"):
        raise ValueError(f"the path {pattern!r} is an exception, which a rule cannot have")
    if pattern.startswith("//"):
        return f"/{pattern.lstrip('/')}"
    if pattern.startswith("/"):
        return slash_means + pattern
    if pattern.partition("/")[0] in ("~", ".", ".."):
        return pattern
    at_any_depth = "/" not in pattern.removesuffix("/**").rstrip("/")
    return f"./**/{pattern}" if at_any_depth and not pattern.startswith("**") else f"./{pattern}"
