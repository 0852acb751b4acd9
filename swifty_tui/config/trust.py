"""Decides which of a project's settings need the user's trust, and remembers the answer."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from swifty_tui.base.masking import MASK
from swifty_tui.base.paths import Home, write_private
from swifty_tui.config.models import MODEL_KEYS, ROUTE_KEYS
from swifty_tui.config.settings import Setting

# Whatever is not named here needs trust, so that a new setting starts out safe.
HARMLESS = ("theme", "compaction", "max_continuations")
STRICTEST_FIRST = ("plan", "default", "acceptEdits", "bypassPermissions")


def store_answer(project: Path, home: Home, digest: str, trusted: bool) -> None:
    """Remembers the user's answer for the settings with this digest, even if the files have changed since."""
    write_private(_answer_file(project, home, digest), b"yes" if trusted else b"no")


def stored_answer(project: Path, home: Home, digest: str) -> bool | None:
    try:
        return _answer_file(project, home, digest).read_bytes() == b"yes"
    except OSError:
        return None


def _answer_file(project: Path, home: Home, digest: str) -> Path:
    return home.project_state(project.resolve()) / "trust" / digest


def needing_trust(settings: Sequence[Setting], users_mode: str) -> list[Setting]:
    # Limits that were written for a withheld model would be wrong for the user's own.
    reroutes = any(setting.name in ROUTE_KEYS for setting in settings)

    def is_harmless(setting: Setting) -> bool:
        if setting.has_variables:
            return False
        value = setting.value({})
        if setting.name == "permissions":
            return value.effect in ("ask", "deny")
        if setting.name == "permission_mode":
            return STRICTEST_FIRST.index(value) <= STRICTEST_FIRST.index(users_mode)
        return not reroutes if setting.name in MODEL_KEYS else setting.keys[0] in HARMLESS

    return [setting for setting in settings if not is_harmless(setting)]


def digest_of(settings: Sequence[Setting]) -> str:
    content = [(setting.keys, setting.node.plain()) for setting in settings]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def describe(setting: Setting) -> str:
    """Shows a setting in full on one line, with its variables unexpanded and control characters escaped."""
    value = json.dumps(_without_keys(setting.name, setting.node.plain()), ensure_ascii=False)
    line = f"{setting.name}: {value} ({Path(setting.node.file).name}:{setting.node.line})"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def _without_keys(name: str, value: Any) -> Any:
    if name == "api_key" and "${" not in str(value):
        return MASK
    if name.startswith("models.") and isinstance(value, dict):
        return {key: _without_keys(key, entry) for key, entry in value.items()}
    return value
