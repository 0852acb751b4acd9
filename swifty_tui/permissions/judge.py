"""The permissions of one project."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from swifty_tui.base.paths import Home
from swifty_tui.config.rules import exact_rule
from swifty_tui.config.schema import PermissionRule
from swifty_tui.permissions.grants import GrantStore
from swifty_tui.permissions.policy import PLAN_REFUSAL, Policy
from swifty_tui.permissions.rules import ALLOW, RuleMatcher, Verdict, strictest_rule
from swifty_tui.permissions.shell import judge_confined_line, judge_line
from swifty_tui.project.files import real_path
from swifty_tui.protocol.values import Grant, PermissionMode
from swifty_tui.tools.interface import Action

AUTO_GRANT = Grant("auto mode", "project")


class Permissions(Policy):
    """Judges every kind of action, and remembers what the user has allowed."""

    def __init__(
        self,
        project: Path,
        home: Home,
        rules: Sequence[PermissionRule],
        mode: PermissionMode,
        added_folders: Iterable[Path] = (),
        covers: Callable[[Path], bool] = lambda _: False,
    ) -> None:
        project = real_path(project)
        self._store = GrantStore(project, home)
        super().__init__(project, home, mode, self._store.root, tuple(map(real_path, added_folders)), covers)
        self._configured = [
            RuleMatcher(each.rule, each.effect, Path(each.root or project), home) for each in rules
        ]
        self._stored = self._store.load()
        self.conversation_grants = []

    @property
    def conversation_grants(self) -> list[str]:
        return list(self._conversation_grants)

    @conversation_grants.setter
    def conversation_grants(self, rules: Iterable[str]) -> None:
        self._conversation_grants = dict.fromkeys(rules)
        self._gather_rules()

    @property
    def prefers_auto(self) -> bool:
        """Whether the user has chosen auto mode for this project."""
        return self._store.prefers_auto

    def judge(self, action: Action, *, sandbox: bool = False) -> Verdict:
        """With `sandbox`, a command that can be confined is judged as it would run there."""
        match action.kind:
            case "read":
                return self.read(action.subject, action.tool)
            case "write":
                return self.write(action.subject, action.tool)
            case "shell" if sandbox and action.run_confined:
                return judge_confined_line(action.subject, self)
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

    def remember(self, rules: Sequence[str]) -> None:
        """Allows these in this project from now on. Raises `OSError` or `ConfigError` if it cannot."""
        self._store.add(rules)
        self._stored = self._store.load()
        self._gather_rules()

    def remember_auto(self) -> None:
        self._store.set_prefers_auto(True)

    def grants(self) -> tuple[Grant, ...]:
        for_now = [Grant(rule, "conversation") for rule in self._conversation_grants]
        for_good = [Grant(rule, "project") for rule in dict.fromkeys(rule for rule, _ in self._stored)]
        return (*for_now, *for_good, AUTO_GRANT) if self.prefers_auto else (*for_now, *for_good)

    def revoke(self, grant: Grant) -> None:
        if grant == AUTO_GRANT:
            self._store.set_prefers_auto(False)
        elif grant.scope == "conversation":
            self._conversation_grants.pop(grant.rule, None)
        else:
            self._store.remove(grant.rule)
            self._stored = self._store.load()
        self._gather_rules()

    def _gather_rules(self) -> None:
        grants = [*self._stored, *((rule, self.grant_root) for rule in self._conversation_grants)]
        granted = [RuleMatcher(rule, "allow", root, self.home, granted=True) for rule, root in grants]
        self.rules = [*self._configured, *granted]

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
