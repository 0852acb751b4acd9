"""The rules and the mode, and what they say about reading and writing a path."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.permissions.rules import (
    ALLOW,
    READ,
    WRITE,
    WRITERS,
    RuleMatcher,
    Verdict,
    question,
    strictest,
    strictest_rule,
)
from swifty_tui.permissions.sensitive import is_protected, is_secret
from swifty_tui.project.files import display_name
from swifty_tui.project.tree import escape_glob
from swifty_tui.protocol.values import PermissionMode

PLAN_REFUSAL = Verdict("deny", "plan mode changes nothing: only reading and plainly read-only commands run")


@dataclass
class Policy:
    project: Path
    home: Home
    mode: PermissionMode
    rules: list[RuleMatcher] = field(default_factory=list)
    readable: tuple[Path, ...] = ()  # files and folders outside the project that are free to read

    @property
    def bypasses(self) -> bool:
        return self.mode == "bypassPermissions"

    def restricting(self, *tools: str) -> list[RuleMatcher]:
        return [rule for rule in self.rules if rule.restricts and rule.names(*tools)]

    def allowing(self, *tools: str) -> list[RuleMatcher]:
        return [rule for rule in self.rules if not rule.restricts and rule.names(*tools)]

    def ask(self, reason: str, rule: str) -> Verdict:
        """Returns a question that no rule of the user's demands, and that bypass mode therefore skips."""
        return ALLOW if self.bypasses else question(reason, rule)

    def read(
        self, path: str, tool: str = READ, *, anywhere: bool = False, names_only: bool = False
    ) -> Verdict:
        """Judges a read. `anywhere` also allows paths outside the project, and `names_only` secrets."""
        real = os.path.realpath(path)
        names = {real, os.path.normpath(path)}
        if ruled := _by_path_rules(self.restricting(tool, READ), names):
            return ruled
        allowed = [rule for rule in self.allowing(tool, READ) if rule.matches_path(real)]
        if not names_only and self._is_sensitive(names, is_secret):
            if not any(self._names_explicitly(rule, real, is_secret) for rule in allowed):
                return self.ask(f"{self._shown(path)} may hold secrets", self._rule_for(READ, real))
        elif not (
            anywhere
            or allowed
            or _inside(real, [self.project])
            or _inside(real, map(os.path.realpath, self.readable))
        ):
            return self.ask(f"{self._shown(real)} is outside the project", self._rule_around(READ, real))
        return ALLOW

    def read_all(self, real_paths: Iterable[str]) -> Verdict:
        """Like `read` with `anywhere`, but quick for many paths that have no links in them."""
        rules, root = self.restricting(READ), f"{self.project}/"
        return strictest(
            self.read(path, anywhere=True)
            for path in real_paths
            if is_secret(path.removeprefix(root)) or (rules and _by_path_rules(rules, {path}))
        )

    def write(self, path: str, tool: str = WRITE, *, anywhere: bool = False) -> Verdict:
        """Judges a write. With `anywhere`, only a rule or a protected file can stop it."""
        real = os.path.realpath(path)
        names = {real, os.path.normpath(path)}
        if self.mode == "plan":
            return PLAN_REFUSAL
        # A rule on a path holds for both tools; one on a whole tool holds for that tool.
        restrictions = [r for r in self.restricting(*WRITERS) if r.names(tool) or not r.matches_all]
        if ruled := _by_path_rules(restrictions, names):
            return ruled
        allowed = [
            r
            for r in self.allowing(*WRITERS)
            if r.matches_path(real) and (r.names(tool) or not r.matches_all)
        ]
        if self._is_sensitive(names, is_protected):
            if any(self._names_explicitly(rule, real, is_protected) for rule in allowed):
                return ALLOW
            reason = f"{self._shown(path)} holds secrets or settings that can run programs"
            return self.ask(reason, self._rule_for(tool, real))
        if anywhere or allowed:
            return ALLOW
        if not _inside(real, [self.project]):
            return self.ask(f"{self._shown(real)} is outside the project", self._rule_for(tool, real))
        return (
            ALLOW if self.mode == "acceptEdits" else self.ask(f"changes {self._shown(real)}", f"{tool}(./**)")
        )

    def _is_sensitive(self, names: Iterable[str], test: Callable[[str], bool]) -> bool:
        """Applies the test to each name, ignoring the folders above the project."""
        return any(test(name.removeprefix(f"{self.project}/")) for name in names if name != str(self.project))

    def _names_explicitly(self, rule: RuleMatcher, path: str, test: Callable[[str], bool]) -> bool:
        """Whether an allow rule names this sensitive file or its kind. A wider rule does not open it."""
        return test(rule.pattern) or (rule.is_exact and not rule.matches_path(str(Path(path).parent)))

    def _shown(self, path: str) -> str:
        return display_name(Path(path), self.project, self.home)

    def _rule_for(self, tool: str, path: str) -> str:
        name = self._shown(path)
        return f"{tool}({'' if name.startswith(('/', '~/')) else './'}{escape_glob(name)})"

    def _rule_around(self, tool: str, path: str) -> str:
        """Returns a rule for the file's folder, or for the file alone if that is as wide as `~`."""
        folder = Path(path) if os.path.isdir(path) else Path(path).parent  # noqa: PTH112
        return self._rule_for(tool, path if self.home.folder.is_relative_to(folder) else str(folder))


def _by_path_rules(rules: list[RuleMatcher], names: set[str]) -> Verdict | None:
    return strictest_rule(rule for rule in rules if any(map(rule.matches_path, names)))


def _inside(path: str, folders: Iterable[str | Path]) -> bool:
    return any(f"{path}/".startswith(f"{str(folder).rstrip('/')}/") for folder in folders)
