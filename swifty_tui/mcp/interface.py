"""MCP as plain data, so that the hub works before the SDK has loaded."""

from typing import Any, Protocol

from swifty_tui.base.errors import ToolError
from swifty_tui.base.record import Record
from swifty_tui.base.text import format_bytes
from swifty_tui.llm.interface import Message
from swifty_tui.protocol.commands import AnswerForm
from swifty_tui.protocol.values import Named

MAX_MESSAGE_BYTES = 64 << 20
TOO_LARGE = f"it sent a message above the limit of {format_bytes(MAX_MESSAGE_BYTES)}"


class Host(Protocol):
    """What servers need from the application around them."""

    def changed(self) -> None:
        """A state, a list or a log has changed. Called often."""

    def notify(self, text: str) -> None:
        """Shows the user a line."""

    async def ask_form(
        self, server: str, message: str, schema: dict[str, Any], url: str = ""
    ) -> AnswerForm: ...

    async def sample(
        self, server: str, system: str, messages: tuple[Message, ...], max_tokens: int
    ) -> tuple[str, str] | None:
        """Calls the model. Returns its text and its name, or None if the user refuses."""


class ListedTool(Record):
    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool = False


class ListedPrompt(Record):
    name: str
    description: str
    arguments: tuple[str, ...]
    required: tuple[str, ...]


class ServerContents(Record):
    """What a server offers. Resources and templates are named by their URIs."""

    tools: tuple[ListedTool, ...] = ()
    prompts: tuple[ListedPrompt, ...] = ()
    resources: tuple[Named, ...] = ()
    templates: tuple[Named, ...] = ()
    instructions: str = ""


class Blob(Record):
    data: bytes
    media_type: str

    def __str__(self) -> str:
        return f"{self.media_type}, {format_bytes(len(self.data))}"


class ServerReply(Record):
    parts: tuple[str | Blob, ...]
    failed: bool = False


class ServerError(ToolError):
    """A server's failure. The message is shown after the server's name and a colon."""


class ConnectionLost(ServerError):
    def __init__(self, reason: str, *, may_have_run: bool = True) -> None:
        super().__init__(reason)
        self.may_have_run = may_have_run


class SignInNeeded(ServerError):
    def __init__(self, challenge: Any = None) -> None:
        super().__init__("it needs the user to sign in")
        self.challenge = challenge  # the SDK's record of the scopes that the server asked for
