"""The rules and the mode, and what they say about reading and writing a path."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.execution.sandbox.own_files import OwnFiles
from swifty_tui.execution.sandbox.policy import Access, is_inside
from swifty_tui.permissions.rules import (
    ALLOW,
    GLOB,
    GREP,
    READ,
    WRITE,
    WRITERS,
    RuleMatcher,
    Verdict,
    question,
    strictest,
    strictest_rule,
)
from swifty_tui.permissions.sensitive import (
    PROTECTED_NAMES,
    has_unmasked_keys,
    is_protected,
    is_published,
    is_secret,
)
from swifty_tui.project.files import display_name
from swifty_tui.project.globs import escape_glob
from swifty_tui.protocol.values import PermissionMode

PLAN_REFUSAL = Verdict("deny", "plan mode changes nothing: only reading and plainly read-only commands run")


@dataclass
class Policy:
    project: Path
    home: Home
    mode: PermissionMode
    grant_root: Path  # from which the paths of new grants count
    added_folders: tuple[Path, ...]  # treated like the project
    covers: Callable[[Path], bool]  # whether a checkpoint could bring this path back
    rules: list[RuleMatcher] = field(default_factory=list)
    readable: tuple[Path, ...] = ()  # files and folders outside the project that are free to read
    temporary: Path | None = None  # the conversation's own temporary folder
    own_logs: set[str] = field(default_factory=set)  # files that a command's output was sent to
    own_files: OwnFiles = field(default_factory=OwnFiles)  # what this turn's commands have made
    # Lines that would print a hidden file from git's history, and so run only if the user says yes.
    history_lines: set[str] = field(default_factory=set)
    protected_names: tuple[str, ...] = PROTECTED_NAMES

    @property
    def work_folders(self) -> tuple[Path, ...]:
        return self.project, *self.added_folders

    @property
    def scratch_folders(self) -> list[str]:
        return [os.path.realpath(self.temporary)] if self.temporary else []

    @property
    def bypasses(self) -> bool:
        return self.mode == "bypassPermissions"

    def restricting(self, *tools: str) -> list[RuleMatcher]:
        return [rule for rule in self.rules if rule.restricts and rule.names(*tools)]

    def allowing(self, *tools: str) -> list[RuleMatcher]:
        return [rule for rule in self.rules if not rule.restricts and rule.names(*tools)]

    def ask(self, reason: str, rule: str, conversation_rule: str = "") -> Verdict:
        """Returns a question that no rule of the user's demands, and that bypass mode therefore skips."""
        return ALLOW if self.bypasses else question(reason, rule, conversation_rule)

    def read(
        self, path: str, tool: str = READ, *, anywhere: bool = False, names_only: bool = False
    ) -> Verdict:
        """Judges a read. `anywhere` also allows paths outside the project, and `names_only` secrets."""
        real = os.path.realpath(path)
        names = {real, os.path.normpath(path)}
        if ruled := _by_path_rules(self.restricting(tool, READ), names):
            return ruled
        allowed = [rule for rule in self.allowing(tool, READ) if rule.matches_path(real)]
        if not names_only and tool != GLOB:
            # Earlier versions granted ReadFile on the whole home folder for `ls ~`. That allows only listing.
            allowed = [rule for rule in allowed if not self._grants_home(rule)]
        if not names_only and (self._is_sensitive(names, is_secret) or self._has_unmasked_keys(real)):
            if not any(self._names_explicitly(rule, real, is_secret) for rule in allowed):
                return self.ask(f"{self.shown(path)} may hold secrets", self._rule_for(READ, real))
        elif not (anywhere or allowed or self._is_free_to_read(real)):
            return self.ask(f"{self.shown(real)} is outside the project", self._rule_around(tool, real))
        return ALLOW

    def read_all(self, real_paths: Iterable[str]) -> Verdict:
        """Like `read` with `anywhere`, but quick for many paths that have no links in them."""
        rules, root = self.restricting(READ), f"{self.project}/"
        return strictest(
            self.read(path, anywhere=True)
            for path in real_paths
            if is_secret(path.removeprefix(root))
            or self._has_unmasked_keys(path)
            or (rules and _by_path_rules(rules, {path}))
        )

    def write(self, path: str, tool: str = WRITE, *, anywhere: bool = False) -> Verdict:
        """Judges a write. With `anywhere`, only a rule or a protected file can stop it."""
        real = os.path.realpath(path)
        names = {real, os.path.normpath(path)}
        if self.mode == "plan":
            return PLAN_REFUSAL
        if ruled := _by_path_rules(self._write_restrictions(tool), names):
            return ruled
        allowed = [
            r
            for r in self.allowing(*WRITERS)
            if r.matches_path(real) and (r.names(tool) or not r.matches_all)
        ]
        if self._is_sensitive(names, is_protected):
            if any(self._names_explicitly(rule, real, is_protected) for rule in allowed):
                return ALLOW
            reason = f"{self.shown(path)} holds secrets or settings that can run programs"
            return self.ask(reason, self._rule_for(tool, real))
        if anywhere or allowed:
            return ALLOW
        if is_inside(real, self.scratch_folders):
            return ALLOW
        folder = next((each for each in self.work_folders if is_inside(real, [each])), None)
        if not folder:
            return self.ask(f"{self.shown(real)} is outside the project", self._rule_for(tool, real))
        if self.mode in ("acceptEdits", "auto"):
            return ALLOW
        all_edits = f"{tool}({self._pattern_for(str(folder))}/**)"
        return self.ask(f"changes {self.shown(real)}", self._rule_for(tool, real), all_edits)

    def access(self, path: str) -> Access:
        """What a confined command may do with a path, which it cannot stop to ask about."""
        if any(rule.matches_path(path) for rule in self._sandbox_rules[0]):
            return "none"
        name = self.relative(path)
        if self._has_unmasked_keys(path) and not is_published(name):
            return "none"
        if is_protected(name) and not is_published(name):
            return "none" if is_secret(name) else "read"
        return "read" if any(rule.matches_path(path) for rule in self._sandbox_rules[1]) else "write"

    def restricted_folders(self) -> list[str]:
        return [start for rules in self._sandbox_rules for rule in rules for start, _ in rule.anchors]

    @functools.cached_property
    def _sandbox_rules(self) -> tuple[list[RuleMatcher], list[RuleMatcher]]:
        """The rules against reading and against writing. No answer changes them."""
        return self.restricting(READ), self._write_restrictions(WRITE)

    def _write_restrictions(self, tool: str) -> list[RuleMatcher]:
        """A rule on a path holds for both tools that write, and one on a whole tool for that tool."""
        return [rule for rule in self.restricting(*WRITERS) if rule.names(tool) or not rule.matches_all]

    def _is_free_to_read(self, path: str) -> bool:
        return is_inside(path, self.work_folders) or is_inside(path, map(os.path.realpath, self.readable))

    def _grants_home(self, rule: RuleMatcher) -> bool:
        return rule.granted and rule.names(READ) and rule.matches_path(os.path.realpath(self.home.folder))

    def relative(self, path: str) -> str:
        """Returns the path without the project's own, whose folders say nothing about the files in it."""
        for folder in (self.project, *self.added_folders, self.temporary):
            if folder and f"{path}/".startswith(f"{folder}/"):
                return path[len(str(folder)) + 1 :]
        return path

    def _is_sensitive(self, names: Iterable[str], test: Callable[[str], bool]) -> bool:
        return any(map(test, map(self.relative, names)))

    def _has_unmasked_keys(self, path: str) -> bool:
        return has_unmasked_keys(path, (self.project, self.grant_root))

    def _names_explicitly(self, rule: RuleMatcher, path: str, test: Callable[[str], bool]) -> bool:
        """Whether an allow rule names this sensitive file or its kind. A wider rule does not open it."""
        return test(rule.pattern) or (rule.is_exact and not rule.matches_path(str(Path(path).parent)))

    def shown(self, path: str) -> str:
        return display_name(Path(path), self.project, self.home)

    def _rule_for(self, tool: str, path: str) -> str:
        return f"{tool}({self._pattern_for(path)})"

    def _pattern_for(self, path: str) -> str:
        name = display_name(Path(path), self.grant_root, self.home)
        return escape_glob(name if name == "." or name.startswith(("/", "~/")) else f"./{name}")

    def _rule_around(self, tool: str, path: str) -> str:
        """Returns a rule for the file's folder, or for the file alone if that is as wide as `~`."""
        folder = Path(path) if os.path.isdir(path) else Path(path).parent  # noqa: PTH112
        if not self.home.folder.resolve().is_relative_to(folder):
            return self._rule_for(GLOB if tool == GLOB else READ, str(folder))
        return self._rule_for(tool if tool in (GLOB, GREP) else READ, path)


def _by_path_rules(rules: list[RuleMatcher], names: set[str]) -> Verdict | None:
    return strictest_rule(rule for rule in rules if any(map(rule.matches_path, names)))
