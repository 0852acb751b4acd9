"""What the engine is started with."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import Home
from swifty_tui.config.schema import ServerSettings
from swifty_tui.llm.interface import Model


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
    added_servers: Mapping[str, ServerSettings] = field(default_factory=dict)  # an editor's MCP servers
    max_rounds: int | None = None
    max_cost: float | None = None
    mask: Masker = field(default_factory=Masker)  # learns each secret as it turns up
    make_model: Callable[[Mapping[str, str]], Model] | None = None  # in place of the model process
    # The text that the user's editor holds for a file, saved or not.
    unsaved_text: Callable[[Path], Awaitable[str | None]] = no_editor
    scripted: bool = False  # the model is the demo's

    def start_model(self) -> Model:
        from swifty_tui.llm.process import ChildProcessModel

        if self.make_model:
            return self.make_model(self.environment)
        return ChildProcessModel(self.environment, on_secret=self.mask.add)
