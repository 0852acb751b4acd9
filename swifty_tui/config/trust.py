"""Which of a project's settings wait for the user's word, and the memory of that word."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from swifty_tui.base.masking import MASK
from swifty_tui.base.paths import project_folder, write_private
from swifty_tui.config.models import MODEL_KEYS, ROUTE_KEYS
from swifty_tui.config.settings import Setting

if TYPE_CHECKING:
    from swifty_tui.config.load import Loaded

# Whatever is not named here needs trust, so that a new setting starts out safe.
HARMLESS = ("theme", "compaction", "max_continuations")
STRICTEST_FIRST = ("plan", "default", "acceptEdits", "bypassPermissions")


def trust(project: Path, loaded: "Loaded") -> None:
    """Holds for the settings in `loaded`, even if the files have changed since. Load again to get them."""
    write_private(_answer_file(project, loaded.digest), b"yes")


def distrust(project: Path, loaded: "Loaded") -> None:
    write_private(_answer_file(project, loaded.digest), b"no")


def stored_answer(project: Path, digest: str) -> bool | None:
    try:
        return _answer_file(project, digest).read_bytes() == b"yes"
    except OSError:
        return None


def _answer_file(project: Path, digest: str) -> Path:
    return project_folder(project.resolve()) / "trust" / digest


def needing_trust(settings: Sequence[Setting], users_mode: str) -> list[Setting]:
    # Limits that were written for a withheld model would be wrong for the user's own.
    reroutes = any(setting.name in ROUTE_KEYS for setting in settings)

    def is_harmless(setting: Setting) -> bool:
        if setting.has_variables:
            return False
        value = setting.value()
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
    """One line, unexpanded and unabridged, in which no character can hide or reorder another."""
    value = json.dumps(_without_keys(setting.name, setting.node.plain()), ensure_ascii=False)
    line = f"{setting.name}: {value} ({Path(setting.node.file).name}:{setting.node.line})"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)


def _without_keys(name: str, value: Any) -> Any:
    if name == "api_key" and "${" not in str(value):
        return MASK
    if name.startswith("models.") and isinstance(value, dict):
        return {key: _without_keys(key, entry) for key, entry in value.items()}
    return value
