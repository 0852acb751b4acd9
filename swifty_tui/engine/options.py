"""What the engine is started with."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from swifty_tui.base.paths import Home
from swifty_tui.llm.interface import Model


def litellm_in_child_process(environment: Mapping[str, str]) -> Model:
    from swifty_tui.llm.process import ChildProcessModel

    return ChildProcessModel(environment)


async def no_editor(path: Path) -> None:
    return None


@dataclass(frozen=True)
class EngineOptions:
    project: Path
    home: Home
    environment: Mapping[str, str]
    flags: dict[str, Any] = field(default_factory=dict)  # settings from the command line
    interactive: bool = True  # whether anybody can answer a question
    trust_project: bool = False
    continue_latest: bool = False
    resume_id: str | None = None
    fork: bool = False
    added_folders: tuple[Path, ...] = ()
    max_rounds: int | None = None
    max_cost: float | None = None
    make_model: Callable[[Mapping[str, str]], Model] = litellm_in_child_process
    # The text that the user's editor holds for a file, saved or not.
    unsaved_text: Callable[[Path], Awaitable[str | None]] = no_editor
    scripted: bool = False  # the model is the demo's
