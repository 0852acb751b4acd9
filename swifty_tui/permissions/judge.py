"""The permissions of one project."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from swifty_tui.base.paths import Home, write_private
from swifty_tui.config.rules import exact_rule
from swifty_tui.config.schema import ConfigError, PermissionRule
from swifty_tui.permissions.policy import PLAN_REFUSAL, Policy
from swifty_tui.permissions.rules import ALLOW, RuleMatcher, Verdict, strictest_rule
from swifty_tui.permissions.shell import judge_line
from swifty_tui.project.files import real_path
from swifty_tui.protocol.values import PermissionMode
from swifty_tui.tools.interface import Action


class Permissions(Policy):
    """Judges every kind of action, and remembers what the user has allowed."""

    def __init__(
        self, project: Path, home: Home, rules: Sequence[PermissionRule], mode: PermissionMode
    ) -> None:
        super().__init__(real_path(project), home, mode)
        self._store = home.project_state(project) / "permissions.json"
        self.rules += (RuleMatcher(each.rule, each.effect, self.project, home) for each in rules)
        try:
            self._allow(self._stored())
        except (OSError, ValueError) as error:
            raise ConfigError(f"{home.shorten(self._store)}: {error}. Mend or delete the file.") from error

    def judge(self, action: Action) -> Verdict:
        match action.kind:
            case "read":
                return self.read(action.subject, action.tool)
            case "write":
                return self.write(action.subject, action.tool)
            case "shell":
                return judge_line(action.subject, self)
            case "fetch":
                return self._judge_fetch(action)
            case "external" if self.mode == "plan":
                return PLAN_REFUSAL
            case "external":
                asking = self.ask("calls a tool of an MCP server", f"{action.tool}(*)")
                return self._by_rules(action.tool, [action.subject], asking)
            case "none":
                return self._by_rules(action.tool, [action.subject], ALLOW)

    def may_read(self, path: Path) -> bool:
        return self.read(str(path)).effect == "allow"

    def may_read_outside(self, path: Path) -> bool:
        """Like `may_read`, within a folder outside the project whose search was approved."""
        return self.read(str(path), anywhere=True).effect == "allow"

    def remember(self, rules: Iterable[str]) -> None:
        """Allows these in this project from now on. They hold for this run even if `OSError` is raised."""
        new = list(rules)
        self._allow(new)
        # Another copy of Swifty may have added its own since this one started.
        merged = list(dict.fromkeys([*self._stored(), *new]))
        write_private(self._store, msgspec.json.format(msgspec.json.encode(merged)) + b"\n")

    def _allow(self, rules: Iterable[str]) -> None:
        self.rules += (RuleMatcher(rule, "allow", self.project, self.home) for rule in rules)

    def _stored(self) -> list[str]:
        if not self._store.exists():
            return []
        return msgspec.json.decode(self._store.read_text("utf-8-sig").strip() or "[]", type=list[str])

    def _by_rules(self, tool: str, subjects: list[str], default: Verdict) -> Verdict:
        rules = [r for r in self.rules if r.names(tool) and any(map(r.matches_text, subjects))]
        return strictest_rule(rule for rule in rules if rule.restricts) or (ALLOW if rules else default)

    def _judge_fetch(self, action: Action) -> Verdict:
        try:
            address = urlsplit(action.subject)
            host, port = (address.hostname or "").rstrip("."), address.port
        except ValueError:
            host, port = "", None
        if not host:
            return Verdict("deny", "the address names no valid host")
        hosts = [host, f"{host}:{port}"] if port else [host]
        asking = self.ask(f"contacts {hosts[-1]}", exact_rule(action.tool, hosts[-1]))
        return self._by_rules(action.tool, hosts, asking)
