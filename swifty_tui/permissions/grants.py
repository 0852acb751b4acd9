"""What the user has allowed for good in a repository, kept outside it."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from swifty_tui.base.paths import Home, main_checkout, repository_root, write_private
from swifty_tui.config.rules import parse_rule
from swifty_tui.config.schema import ConfigError


class GrantStore:
    """A repository's subfolders and worktrees share one store, whose paths count from the checkout's root."""

    def __init__(self, project: Path, home: Home) -> None:
        self._home = home
        root = repository_root(project) or project
        # A repository of dotfiles must not join all the projects in the home folder.
        is_shared = not home.folder.resolve().is_relative_to(root)
        self.root = root if is_shared else project
        state = home.project_state(main_checkout(project) if is_shared else project)
        self._shared, self._auto = state / "permissions.json", state / "auto-mode"
        # Earlier versions kept a file for each folder in which Swifty was started.
        self._files = {home.project_state(project) / "permissions.json": project, self._shared: self.root}

    def load(self) -> list[tuple[str, Path]]:
        """Returns each rule with the folder from which its paths count. Raises `ConfigError`."""
        return [(rule, root) for file, root in self._files.items() for rule in self._read(file)]

    def add(self, rules: Iterable[str]) -> None:
        # Read afresh, since another Swifty may have added its own.
        self._write(self._shared, [*self._read(self._shared), *rules])

    def remove(self, rule: str) -> None:
        for file in self._files:
            if rule in (stored := self._read(file)):
                self._write(file, [each for each in stored if each != rule])

    @property
    def prefers_auto(self) -> bool:
        return self._auto.is_file()

    def set_prefers_auto(self, prefers: bool) -> None:
        if prefers:
            write_private(self._auto, b"")
        else:
            self._auto.unlink(missing_ok=True)

    def _read(self, file: Path) -> list[str]:
        try:
            text = file.read_text("utf-8-sig").strip() if file.exists() else ""
            rules = msgspec.json.decode(text or "[]", type=list[str])
            for rule in rules:
                parse_rule(rule)
        except (OSError, ValueError) as error:
            raise ConfigError(f"{self._home.shorten(file)}: {error}. Mend or delete the file.") from error
        return rules

    def _write(self, file: Path, rules: list[str]) -> None:
        write_private(file, msgspec.json.format(msgspec.json.encode(list(dict.fromkeys(rules)))) + b"\n")
