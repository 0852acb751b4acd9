"""Decides which of a project's settings need the user's trust, and remembers the answer."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from swifty_tui.base.paths import Home, write_private
from swifty_tui.config.models import MODEL_KEYS, ROUTE_KEYS
from swifty_tui.config.schema import Config
from swifty_tui.config.secrets import without_secrets
from swifty_tui.config.settings import Setting

# Whatever is not named here needs trust, so that a new setting starts out safe.
HARMLESS = ("theme", "compaction", "max_continuations")
STRICTEST_FIRST = ("plan", "default", "acceptEdits", "auto", "bypassPermissions")
CHEAPEST_FIRST = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
# Limits on spending, which a project may only lower. Each has the value to assume if the user has set none.
LIMITS: Mapping[str, Any] = {
    "max_continuations": None,
    "compaction.keep_warm_minutes": None,
    "max_output_tokens": 16_384,
    "context_window": 128_000,
    "reasoning_effort": "medium",
}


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


def needing_trust(settings: Sequence[Setting], users: Config) -> list[Setting]:
    # Limits that were written for a withheld model would be wrong for the user's own.
    reroutes = _reroutes(settings)

    def is_harmless(setting: Setting) -> bool:
        if setting.has_variables or (reroutes and setting.keys[0] in MODEL_KEYS):
            return False
        if setting.name == "permissions":
            return setting.value({}).effect in ("ask", "deny")
        if setting.name == "permission_mode":
            return STRICTEST_FIRST.index(setting.value({})) <= STRICTEST_FIRST.index(users.permission_mode)
        if setting.name in LIMITS:
            return _lowers(setting, users)
        return setting.keys[0] in (*MODEL_KEYS, *HARMLESS)

    return [setting for setting in settings if not is_harmless(setting)]


def _reroutes(settings: Sequence[Setting]) -> bool:
    return any(setting.keys[0] in ROUTE_KEYS for setting in settings)


def _lowers(setting: Setting, users: Config) -> bool:
    own = getattr(users.compaction if setting.keys[0] == "compaction" else users, setting.keys[-1])
    wanted, ceiling = setting.value({}), LIMITS[setting.name] if own is None else own
    if setting.name == "reasoning_effort":
        return (
            wanted in CHEAPEST_FIRST[: CHEAPEST_FIRST.index(ceiling) + 1 if ceiling in CHEAPEST_FIRST else 0]
        )
    return bool(wanted <= ceiling)


def earlier_questions(risky: Sequence[Setting]) -> Iterator[list[Setting]]:
    """Yields the sets of one folder's settings that the user may have answered for already.

    The first release asked about fewer files and settings, and its answers still hold for those.
    """
    yield list(risky)
    rerouted = MODEL_KEYS if _reroutes(risky) else ()
    asked = [each for each in risky if each.name not in LIMITS or each.name in rerouted or each.has_variables]
    asked = [each for each in asked if Path(each.node.file).name in (".mcp.json", ".swifty.yaml")]
    yield asked
    yield [each for each in asked if each.has_variables or each.is_in_own_words]
    yield [each for each in asked if not each.shared]


def digest_of(settings: Sequence[Setting]) -> str:
    content = [(setting.keys, setting.node.plain()) for setting in settings]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def describe(setting: Setting, file: str) -> str:
    """Shows a setting on one line: variables unexpanded, tokens masked and control characters escaped."""
    line = without_secrets(f"{setting.name}: {json.dumps(setting.node.plain(), ensure_ascii=False)}")
    line += f" ({file}:{setting.node.line})"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
