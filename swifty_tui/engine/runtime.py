"""What all the sessions of a project share."""

from msgspec import field
from msgspec.structs import replace

from swifty_tui.base.record import Record
from swifty_tui.config.load import LoadedConfig
from swifty_tui.config.models import choose_model, configured_keys, override
from swifty_tui.config.schema import ModelSettings
from swifty_tui.context.context import ChosenModel
from swifty_tui.engine.mcp_host import McpHost
from swifty_tui.engine.options import EngineOptions
from swifty_tui.extensions.loader import Extensions
from swifty_tui.llm.interface import Model
from swifty_tui.llm.route import route_for
from swifty_tui.project.checkpoints import Checkpoints
from swifty_tui.project.file_index import FileIndex


class ModelChoice(Record):
    """How the user chose a conversation's model. Whatever it leaves open comes from the configuration."""

    flags: dict[str, str | int] = field(default_factory=dict)  # --model, --base-url and --context-window
    name: str | None = None  # from /model
    effort: str | None = None  # from --effort or /effort; empty for the model's default


class Runtime:
    """The configuration, the model process and the MCP servers. It holds nothing of any conversation."""

    def __init__(
        self,
        options: EngineOptions,
        loaded: LoadedConfig,
        extensions: Extensions,
        model: Model,
        has_sandbox: bool,
    ) -> None:
        self.options = options
        self.project, self.home, self.environment = options.project, options.home, options.environment
        self.config, self.sources, self.extensions = loaded.config, loaded.sources, extensions
        self.has_sandbox = has_sandbox
        self.model = model
        self.checkpoints = Checkpoints(self.project, self.home, self.environment)
        self.files = FileIndex(self.project, self.environment)
        self.servers = McpHost(self.config.mcp_servers, options, model)

    async def reconfigure(self, loaded: LoadedConfig, extensions: Extensions) -> None:
        """Takes new settings, for the sessions that are opened from now on."""
        self.config, self.sources, self.extensions = loaded.config, loaded.sources, extensions
        await self.servers.hub.update(self.config.mcp_servers)

    def model_keys(self, current: ModelSettings) -> list[str | None]:
        """Returns the keys of this model and of the configured ones, which no command may see."""
        models = (current, choose_model(self.config), *self.config.models.values())
        return [*configured_keys(self.config), *(route_for(each, self.environment).key for each in models)]

    async def choose_model(self, choice: ModelChoice) -> ChosenModel:
        known = [choose_model(self.config), *self.config.overridden_models]
        known.insert(0, override(known, choice.flags, self.config.models) if choice.flags else known[0])
        settings = override(known, {"model": choice.name}, self.config.models) if choice.name else known[0]
        if choice.effort is not None:
            settings = replace(settings, reasoning_effort=choice.effort or None)
        return ChosenModel(settings, await self.model.describe(settings), choice.name)
