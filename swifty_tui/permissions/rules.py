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
from swifty_tui.project.globs import compile_globs, escape_glob, expand_braces

# The names under which rules know the tools.
READ, GLOB, GREP, WRITE, EDIT, BASH = "ReadFile", "Glob", "Grep", "WriteFile", "EditFile", "Bash"
WRITERS = (WRITE, EDIT)
_WILDCARD = re.compile(r"(?<!\\)\*")
Effect = Literal["allow", "ask", "deny"]


class Verdict(Record):
    effect: Effect
    reason: str = ""
    # What "always" would remember. Empty if a rule of the user's asks, since no allow rule beats that.
    always_rules: tuple[str, ...] = ()
    conversation_rules: tuple[str, ...] = ()  # what "for this conversation" would allow, which may be more
    confined: bool = False  # the command is to run in the sandbox


ALLOW = Verdict("allow")


def question(reason: str, rule: str, conversation_rule: str = "") -> Verdict:
    return Verdict("ask", reason, (rule,), (conversation_rule or rule,))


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
    always = dict.fromkeys(rule for each in questions for rule in each.always_rules)
    for_now = dict.fromkeys(rule for each in questions for rule in each.conversation_rules)
    return Verdict("ask", reason, tuple(always), tuple(for_now))


class RuleMatcher:
    """One rule. Deny and ask rules match generously, allow rules strictly."""

    def __init__(self, text: str, effect: Effect, root: Path, home: Home, *, granted: bool = False) -> None:
        """Relative paths count from `root`. A `granted` rule came from an answer, not from a file."""
        rule = parse_rule(text)
        self.granted = granted
        self.text, self.effect, self.pattern = text, effect, rule.pattern
        self.restricts = effect != "allow"
        self._root = root
        self._home = home
        self._name = re.compile(fnmatch.translate(self._comparable(rule.tool)))
        self._named: dict[str, bool] = {}
        self._literals = [piece.replace(r"\*", "*") for piece in _WILDCARD.split(rule.pattern)]
        self.is_exact = len(self._literals) == 1
        self.matches_all = not any(self._literals)

    @property
    def verdict(self) -> Verdict:
        verb = {"allow": "allows", "ask": "asks about", "deny": "denies"}[self.effect]
        return Verdict(self.effect, f"the rule {self.text} {verb} this")

    def names(self, *tools: str) -> bool:
        for tool in tools:
            if tool not in self._named:
                self._named[tool] = bool(self._name.match(self._comparable(tool)))
            if self._named[tool]:
                return True
        return False

    def _comparable(self, name: str) -> str:
        """For a deny or ask rule, a run of underscores equals any other."""
        return re.sub("_+", "_", name) if self.restricts else name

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

    def occurs_in(self, line: str) -> bool:
        """Whether a line that could not be taken apart has the rule's first words anywhere in it."""
        start = self._literals[0].rstrip(" :")
        return bool(start and re.search(rf"(?<![\w-]){re.escape(start)}(?![\w-])", line))

    def could_match(self, start: str) -> bool:
        """Whether a text that begins like this might match, whatever follows."""
        fixed = self._literals[0]
        return fixed.startswith(start) or (not self.is_exact and start.startswith(fixed))

    @functools.cached_property
    def anchors(self) -> list[tuple[str, str]]:
        """The fixed start of each form of a path pattern, with the rest of it."""
        patterns = {self.pattern, *expand_braces(self.pattern)} if self.restricts else {self.pattern}
        return [anchor for pattern in patterns for anchor in self._anchored(pattern.rstrip("/") or "/")]

    def _anchored(self, pattern: str) -> set[tuple[str, str]]:
        """Splits a pattern after its fixed start, which is given as written and with its links resolved."""
        if "/" not in pattern and pattern not in ("~", ".", ".."):
            return {("/" if self.restricts else str(self._root), f"**/{pattern}")}
        fixed = re.split(r"[*?\[\\]", pattern)[0]
        if fixed != pattern:
            fixed = fixed[: fixed.rfind("/") + 1]
        start = self._root / self._home.expand(fixed)
        return {(form(start), pattern[len(fixed) :]) for form in (os.path.normpath, os.path.realpath)}

    @functools.cached_property
    def _path_regex(self) -> re.Pattern[str]:
        patterns = (f"{escape_glob(start).rstrip('/')}/{rest}" for start, rest in self.anchors)
        folders = [pattern.removesuffix("/**").rstrip("/") for pattern in patterns]
        # On macOS another case names the same file.
        return compile_globs(folders, ignore_case=self.restricts, with_contents=True)

    def matches_path(self, path: str) -> bool:
        return self.matches_all or bool(self._path_regex.fullmatch(path))


def strictest_rule(rules: Iterable[RuleMatcher]) -> Verdict | None:
    """The verdict of the deny rule among these, or else of the ask rule."""
    rule = min(rules, key=lambda each: each.effect != "deny", default=None)
    return rule.verdict if rule else None
