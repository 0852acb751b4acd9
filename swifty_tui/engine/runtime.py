"""What all the sessions of a project share."""

from swifty_tui.config.models import choose_model
from swifty_tui.config.schema import Config
from swifty_tui.context.context import ChosenModel
from swifty_tui.engine.mcp_host import McpHost
from swifty_tui.engine.options import EngineOptions
from swifty_tui.extensions.loader import Extensions
from swifty_tui.llm.interface import Model
from swifty_tui.project.file_index import FileIndex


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

    async def choose_model(self, name: str | None) -> ChosenModel:
        """Looks up the model that `/model NAME` means, or the default one."""
        settings = choose_model(self.config, name)
        return ChosenModel(settings, await self.model.describe(settings), name)
