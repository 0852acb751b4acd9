"""What Swifty answers when a server does the asking: roots, forms and sampling."""

from typing import Any

from mcp import types

from swifty_tui.llm.interface import Message
from swifty_tui.mcp.content import from_block
from swifty_tui.mcp.interface import ServerReply
from swifty_tui.mcp.server import Server
from swifty_tui.mcp.time_limits import TimeLimits
from swifty_tui.mcp.tool import to_text

USER_REFUSED = -1  # the specification's code


class Answers:
    def __init__(self, server: Server, patience: TimeLimits) -> None:
        self._server = server
        self._host = server.around.host
        self._patience = patience

    async def roots(self, context: object) -> types.ListRootsResult:
        project = self._server.around.project
        root = types.Root.model_validate({"uri": project.as_uri(), "name": project.name})
        return types.ListRootsResult(roots=[root])

    async def elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        if isinstance(params, types.ElicitRequestURLParams):
            schema, url = {}, params.url
        else:
            schema, url = params.requested_schema, ""
        with self._patience.asking_the_user():
            answer = await self._host.ask_form(self._server.name, params.message, schema, url)
        if url or answer.action != "accept":
            return types.ElicitResult(action=answer.action)
        return types.ElicitResult(action="accept", content=_defaults(schema) | (answer.values or {}))

    async def sample(
        self, context: object, params: types.CreateMessageRequestParams
    ) -> types.CreateMessageResult | types.ErrorData:
        messages = tuple(
            Message(message.role, to_text(ServerReply(tuple(map(from_block, message.content_as_list)))))
            for message in params.messages
        )
        with self._patience.asking_the_user():
            sampled = await self._host.sample(
                self._server.name, params.system_prompt or "", messages, params.max_tokens
            )
        if sampled is None:
            return types.ErrorData(code=USER_REFUSED, message="The user refused the sampling request.")
        text, model = sampled
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text=text), model=model)

    async def log(self, params: types.LoggingMessageNotificationParams) -> None:
        self._server.log.line(f"[{params.level}] {params.data}")


def _defaults(schema: dict[str, Any]) -> dict[str, Any]:
    fields = schema.get("properties", {})
    return {name: field["default"] for name, field in fields.items() if field.get("default") is not None}
