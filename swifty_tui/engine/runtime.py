"""What all the sessions of a project share."""

from msgspec import field
from msgspec.structs import replace

from swifty_tui.base.record import Record
from swifty_tui.config.models import choose_model, override
from swifty_tui.config.schema import Config
from swifty_tui.context.context import ChosenModel
from swifty_tui.engine.mcp_host import McpHost
from swifty_tui.engine.options import EngineOptions
from swifty_tui.extensions.loader import Extensions
from swifty_tui.llm.interface import Model
from swifty_tui.project.file_index import FileIndex


class ModelChoice(Record):
    """How the user chose a conversation's model. Whatever it leaves open comes from the configuration."""

    flags: dict[str, str | int] = field(default_factory=dict)  # --model, --base-url and --context-window
    name: str | None = None  # from /model
    effort: str | None = None  # from --effort or /effort; empty for the model's default


class Runtime:
    """The configuration, the model process and the MCP servers. It holds nothing of any conversation."""

    def __init__(self, options: EngineOptions, config: Config, extensions: Extensions, model: Model) -> None:
        self.options = options
        self.project, self.home, self.environment = options.project, options.home, options.environment
        self.config = config
        self.extensions = extensions
        self.model = model
        self.files = FileIndex(self.project, self.environment)
        self.servers = McpHost(config.mcp_servers, options, model)

    async def reconfigure(self, config: Config, extensions: Extensions) -> None:
        """Takes new settings, for the sessions that are opened from now on."""
        self.config, self.extensions = config, extensions

    async def choose_model(self, choice: ModelChoice) -> ChosenModel:
        known = [choose_model(self.config), *self.config.overridden_models]
        for changes in filter(None, [choice.flags, {"model": choice.name} if choice.name else {}]):
            known.insert(0, override(known, changes, self.config.models))
        settings = known[0]
        if choice.effort is not None:
            settings = replace(settings, reasoning_effort=choice.effort or None)
        return ChosenModel(settings, await self.model.describe(settings), choice.name)
