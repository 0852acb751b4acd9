"""The engine's side of MCP: passes a server's questions on to the user, and its model calls to the model."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from swifty_tui.config.schema import ServerSettings
from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import Expense
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.options import EngineOptions
from swifty_tui.llm.interface import Message, Model, Request
from swifty_tui.mcp.hub import McpHub
from swifty_tui.protocol.commands import AnswerApproval, AnswerForm
from swifty_tui.protocol.events import ApprovalRequested, FormRequested

HEADLESS_WAIT_SECONDS = 30
COALESCE_SECONDS = 0.05


@dataclass(frozen=True)
class ServerUser:
    """A session, as far as the servers need it."""

    front_end: FrontEnd
    context: Context
    show_servers: Callable[[], None]


class McpHost:
    def __init__(self, servers: Mapping[str, ServerSettings], options: EngineOptions, model: Model) -> None:
        self.hub = McpHub(
            servers, options.project, options.home, options.environment, self, on_secrets=options.mask.add
        )
        # Headless mode sends its one prompt when it gets the slash commands, so it must get them all.
        self.commands_known = options.interactive
        self._model = model
        self._users: list[ServerUser] = []
        self._pending: asyncio.TimerHandle | None = None

    def attach(self, user: ServerUser) -> None:
        """Adds a session, or moves it to the end. The last one gets the servers' questions."""
        self.detach(user)
        self._users.append(user)

    def detach(self, user: ServerUser) -> None:
        self._users = [other for other in self._users if other is not user]

    async def start(self) -> None:
        """Starts the servers. It waits for them only in headless mode."""
        self.hub.start()
        if self.commands_known:
            return
        await self.hub.wait_ready(HEADLESS_WAIT_SECONDS)
        for row in self.hub.rows(()):
            if row.state not in ("ready", "off"):
                self._users[-1].front_end.warn(f"MCP server {row.name}: {row.state}. {row.reason}".strip())
        self.commands_known = True
        self._show()

    async def close(self) -> None:
        await self.hub.close()
        if self._pending:
            self._pending.cancel()

    def _show(self) -> None:
        self._pending = None
        for user in self._users:
            user.show_servers()

    # What the hub asks of its host

    def changed(self) -> None:
        self._pending = self._pending or asyncio.get_running_loop().call_later(COALESCE_SECONDS, self._show)

    def notify(self, text: str) -> None:
        for user in self._users:
            user.front_end.tell(text)

    async def ask_form(
        self, server: str, message: str, schema: dict[str, object], url: str = ""
    ) -> AnswerForm:
        front_end = self._users[-1].front_end
        if not front_end.interactive:
            front_end.warn(f"Declined a question from the MCP server {server}: {message}")
            return AnswerForm(0, "decline")
        question = partial(FormRequested, server=server, message=message, schema=schema, url=url)
        return await front_end.questions.ask(question, AnswerForm)

    async def sample(
        self, server: str, system: str, messages: tuple[Message, ...], max_tokens: int
    ) -> tuple[str, str] | None:
        user = self._users[-1]
        front_end, (settings, info, _) = user.front_end, user.context.model
        if not front_end.interactive:
            front_end.warn(f"Refused the MCP server {server} a model call: it needs approval.")
            return None
        text = front_end.clean("\n\n".join(filter(None, [system, *(message.text for message in messages)])))
        reason = f"The MCP server {server} wants to use your model, for up to {max_tokens} tokens."
        question = partial(ApprovalRequested, tool="Sampling", subject=text, reason=reason)
        if (await front_end.questions.ask(question, AnswerApproval)).choice == "no":
            return None
        limit = min(max_tokens, info.max_output_tokens or max_tokens)
        request = Request(settings, user.context.budget.window, system, (), messages, max_output_tokens=limit)
        completion = await self._model.complete(request, lambda _: None)
        if completion.cost:
            payer = user if user in self._users else self._users[-1]  # its conversation may have been left
            payer.context.conversation.append(Expense("sampling", completion.cost))
        return completion.text, settings.model
