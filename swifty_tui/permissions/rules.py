"""Verdicts, and how a rule matches a tool's name, a text and a path."""

import fnmatch
import functools
import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.config.rules import parse_rule
from swifty_tui.project.tree import escape_glob, glob_regex

# The names under which rules know the tools.
READ, WRITE, EDIT, BASH = "ReadFile", "WriteFile", "EditFile", "Bash"
WRITERS = (WRITE, EDIT)
_WILDCARD = re.compile(r"(?<!\\)\*")
Effect = Literal["allow", "ask", "deny"]


class Verdict(Record):
    effect: Effect
    reason: str = ""
    # What "always" would remember. Empty if a rule of the user's asks, since no allow rule beats that.
    always_rules: tuple[str, ...] = ()


ALLOW = Verdict("allow")


def question(reason: str, rule: str) -> Verdict:
    return Verdict("ask", reason, (rule,))


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """Deny beats ask beats allow. One question stands for all the parts that ask."""
    questions = []
    for verdict in verdicts:
        if verdict.effect == "deny":
            return verdict
        if verdict.effect == "ask":
            questions.append(verdict)
    if not questions:
        return ALLOW
    reason = "; ".join(list(dict.fromkeys(each.reason for each in questions))[:4])
    if not all(each.always_rules for each in questions):
        return Verdict("ask", reason)
    return Verdict(
        "ask", reason, tuple(dict.fromkeys(rule for each in questions for rule in each.always_rules))
    )


class RuleMatcher:
    """One rule. Deny and ask rules match generously, allow rules strictly."""

    def __init__(self, text: str, effect: Effect, project: Path, home: Home) -> None:
        rule = parse_rule(text)
        self.text, self.effect, self.pattern = text, effect, rule.pattern
        self.restricts = effect != "allow"
        self._project = project
        self._home = home
        name = re.sub("_+", "_+", rule.tool) if self.restricts else rule.tool
        self._name = re.compile(name.replace("*", ".*"))
        self._literals = [piece.replace(r"\*", "*") for piece in _WILDCARD.split(rule.pattern)]
        self.is_exact = len(self._literals) == 1
        self.matches_all = not any(self._literals)

    @property
    def verdict(self) -> Verdict:
        verb = {"allow": "allows", "ask": "asks about", "deny": "denies"}[self.effect]
        return Verdict(self.effect, f"the rule {self.text} {verb} this")

    def names(self, *tools: str) -> bool:
        return any(map(self._name.fullmatch, tools))

    @functools.cached_property
    def _text_regex(self) -> re.Pattern[str]:
        pattern = "*".join(map(glob.escape, self._literals))
        # `git push *` covers `git push` too, and so does `git push:*`, which other agents write.
        bare = [pattern[:-2], f"{pattern[:-2]} *"] if pattern.endswith((" *", ":*")) else []
        return re.compile("|".join(map(fnmatch.translate, [pattern, *bare])))

    def matches_text(self, text: str) -> bool:
        if self.is_exact:
            return text == self._literals[0]
        return bool(self._text_regex.match(text))

    def could_match(self, start: str) -> bool:
        """Whether a text that begins like this might match, whatever follows."""
        fixed = self._literals[0]
        return fixed.startswith(start) or (not self.is_exact and start.startswith(fixed))

    @functools.cached_property
    def _path_regex(self) -> re.Pattern[str]:
        pattern = self.pattern.rstrip("/") or "/"
        if "/" not in pattern and pattern not in ("~", ".", ".."):
            root = Path("/") if self.restricts else self._project
            patterns = {f"{escape_glob(str(root).rstrip('/'))}/**/{pattern}"}
        else:
            patterns = _anchored(pattern, self._project, self._home)
        body = "|".join(glob_regex(each.removesuffix("/**").rstrip("/")) for each in patterns)
        # A rule on a folder covers what is in it. On macOS another case names the same file.
        return re.compile(rf"(?s)(?:{body})(?:/.*)?", re.IGNORECASE if self.restricts else 0)

    def matches_path(self, path: str) -> bool:
        return self.matches_all or bool(self._path_regex.fullmatch(path))


def _anchored(pattern: str, project: Path, home: Home) -> set[str]:
    """The absolute pattern, as written and with the links in its fixed part resolved."""
    fixed = re.split(r"[*?\[\\]", pattern)[0]
    if fixed != pattern:
        fixed = fixed[: fixed.rfind("/") + 1]
    base = project / home.expand(fixed)
    rest = pattern[len(fixed) :]
    return {f"{escape_glob(form(base)).rstrip('/')}/{rest}" for form in (os.path.normpath, os.path.realpath)}


def strictest_rule(rules: Iterable[RuleMatcher]) -> Verdict | None:
    """The verdict of the deny rule among these, or else of the ask rule."""
    rule = min(rules, key=lambda each: each.effect != "deny", default=None)
    return rule.verdict if rule else None
