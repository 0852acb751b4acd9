"""The engine's side of MCP: shows the servers' state, and passes on what they ask of user and model."""

import asyncio
from collections.abc import Callable

from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import Expense
from swifty_tui.engine.workspace import Workspace
from swifty_tui.llm.interface import Message, Request
from swifty_tui.mcp.hub import McpHub
from swifty_tui.protocol.commands import AnswerApproval, AnswerForm, DescribeServer, ServerCommand
from swifty_tui.protocol.events import (
    ApprovalRequested,
    Event,
    FormRequested,
    Notice,
    ServersChanged,
    SlashCommandsChanged,
)

HEADLESS_WAIT_SECONDS = 30
COALESCE_SECONDS = 0.05


class Servers:
    def __init__(
        self, workspace: Workspace, context: Callable[[], Context], on_change: Callable[[], None]
    ) -> None:
        self._workspace = workspace
        self._context = context
        self._on_change = on_change
        self._pending: asyncio.TimerHandle | None = None
        self._shown: dict[type[Event], Event] = {}
        self._watched: str | None = None
        self._commands_known = workspace.launch.interactive
        self.hub = McpHub(workspace.config.mcp_servers, workspace.project, workspace.launch.environment, self)

    async def handle(self, command: ServerCommand) -> None:
        if isinstance(command, DescribeServer):
            self._workspace.emit(self.hub.describe(command.server, self._context().view.discovered))
            self._watched = command.server
        else:
            await self.hub.handle(command)

    async def start(self) -> None:
        """Waits only in headless mode, whose one prompt may name a server's prompt or resource."""
        self.hub.start()
        if self._workspace.launch.interactive:
            return
        await self.hub.wait_ready(HEADLESS_WAIT_SECONDS)
        for row in self.hub.rows(()):
            if row.state not in ("ready", "off"):
                self._workspace.warn(f"MCP server {row.name}: {row.state}. {row.reason}".strip())
        self._commands_known = True
        self.show()

    def show(self) -> None:
        if self._pending:
            self._pending.cancel()
        self._pending = None
        loaded = self._context().view.discovered
        commands = (*self._workspace.extensions.slash_commands(), *self.hub.slash_commands())
        described = [self.hub.describe(self._watched, loaded)] if self._watched else []
        listed = [SlashCommandsChanged(commands)] if self._commands_known else []
        for event in (ServersChanged(self.hub.rows(loaded)), *listed, *described):
            if self._shown.get(type(event)) != event:
                self._shown[type(event)] = event
                self._workspace.emit(event)
        self._on_change()

    async def close(self) -> None:
        await self.hub.close()
        if self._pending:
            self._pending.cancel()

    # What the hub asks of its host

    def changed(self) -> None:
        self._pending = self._pending or asyncio.get_running_loop().call_later(COALESCE_SECONDS, self.show)

    def notify(self, text: str) -> None:
        self._workspace.emit(Notice(self._workspace.clean(text)))

    async def ask_form(
        self, server: str, message: str, schema: dict[str, object], url: str = ""
    ) -> AnswerForm:
        if not self._workspace.launch.interactive:
            self._workspace.warn(f"Declined a question from the MCP server {server}: {message}")
            return AnswerForm(0, "decline")
        shown = server, message, schema, url
        return await self._workspace.questions.ask(lambda number: FormRequested(number, *shown), AnswerForm)

    async def sample(
        self, server: str, system: str, messages: tuple[Message, ...], max_tokens: int
    ) -> tuple[str, str] | None:
        workspace, context = self._workspace, self._context()
        if not workspace.launch.interactive:
            workspace.warn(f"Refused the MCP server {server} a model call: it needs approval.")
            return None
        text = workspace.clean("\n\n".join(filter(None, [system, *(message.text for message in messages)])))
        shown = (
            "Sampling",
            text,
            f"The MCP server {server} wants to use your model, for up to {max_tokens} tokens.",
        )
        answer = await workspace.questions.ask(
            lambda number: ApprovalRequested(number, *shown), AnswerApproval
        )
        if answer.choice == "no":
            return None
        settings, limit = (
            context.model.settings,
            min(max_tokens, context.model.info.max_output_tokens or max_tokens),
        )
        request = Request(settings, context.budget.window, system, (), messages, max_output_tokens=limit)
        completion = await workspace.model.complete(request, lambda _: None)
        if completion.cost:  # by now another conversation may be open
            self._context().conversation.append(Expense("sampling", completion.cost))
        return completion.text, settings.model
