"""What all agents of a session share."""

from swifty_tui.base.crash import report_crash
from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import Masker
from swifty_tui.base.text import valid_unicode
from swifty_tui.config.schema import Config, ConfigError
from swifty_tui.context.compactor import CannotFitError
from swifty_tui.context.kernel import RefusedError
from swifty_tui.context.summary.writer import SummaryError
from swifty_tui.conversation.log import StorageError
from swifty_tui.engine.hooks import Hooks
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.questions import Questions
from swifty_tui.extensions.loader import Extensions
from swifty_tui.llm.interface import Model, ModelError
from swifty_tui.permissions import Permissions
from swifty_tui.protocol import Emit
from swifty_tui.protocol.events import Notice

# Their messages are written for the user. Anything else is a bug.
EXPECTED_ERRORS = (
    CannotFitError,
    ConfigError,
    ModelError,
    OSError,
    RefusedError,
    StorageError,
    SummaryError,
    ToolError,
    UnicodeEncodeError,  # a path or command that the user's locale cannot express
)


class Workspace:
    def __init__(
        self,
        launch: EngineOptions,
        config: Config,
        extensions: Extensions,
        model: Model,
        questions: Questions,
        mask: Masker,
        emit: Emit,
    ) -> None:
        self.launch = launch
        self.project = launch.project
        self.config = config
        self.extensions = extensions
        self.model = model
        self.questions = questions
        self.mask = mask
        self.emit = emit
        self.permissions = Permissions(launch.project, config.permissions, config.permission_mode)
        self.hooks = Hooks(config.hooks, launch.project, launch.environment, self.warn)

    def clean(self, text: str) -> str:
        """Outside text, made fit for the log and the screen."""
        return self.mask(valid_unicode(text))

    def warn(self, text: str) -> None:
        self.emit(Notice(self.clean(text), "warning"))

    def explain(self, error: BaseException) -> str:
        return (
            self.clean(str(error)) if isinstance(error, EXPECTED_ERRORS) else report_crash(error, self.mask)
        )
