"""The methods that an editor calls. Each conversation that it opens gets an engine of its own."""

import asyncio
import dataclasses
import itertools
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import acp
import msgspec
from acp import RequestError, schema
from acp.core import AgentSideConnection

from swifty_tui import __version__
from swifty_tui.base.text import valid_unicode
from swifty_tui.cli.acp.editor import Editor
from swifty_tui.cli.acp.prompts import invalid, read_prompt
from swifty_tui.cli.acp.session import EditorSession
from swifty_tui.cli.acp.transport import StdioTransport
from swifty_tui.config.schema import ServerSettings
from swifty_tui.config.secrets import secrets_in
from swifty_tui.conversation.archive import all_logs, id_of, list_conversations
from swifty_tui.engine.options import EngineOptions
from swifty_tui.llm.interface import Model

PAGE_SIZE = 100
CAPABILITIES = schema.AgentCapabilities.model_validate(
    {
        "loadSession": True,
        "promptCapabilities": {"image": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True, "sse": True},
        "sessionCapabilities": {"list": {}, "resume": {}, "close": {}, "additionalDirectories": {}},
    }
)


async def serve_editor(options: EngineOptions, model: Model, stop: asyncio.Event) -> None:
    """Serves until the editor goes away or `stop` is set, and then ends all work."""
    transport, agent = await StdioTransport.open(), SwiftyAgent(options, model)
    transport.on_result = agent.on_result
    connection = AgentSideConnection(cast(acp.Agent, agent), transport, listening=False)
    listening = asyncio.create_task(connection.listen())
    listening.add_done_callback(lambda _: stop.set())
    await stop.wait()
    await agent.close_all()
    await transport.finish()
    await connection.close()


class SwiftyAgent:
    _client: acp.Client

    def __init__(self, options: EngineOptions, model: Model) -> None:
        self._options = options
        self._model = model
        self._capabilities: schema.ClientCapabilities | None = None
        self._sessions: list[EditorSession] = []  # with those that are still starting
        self._closing = False

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    def on_result(self, result: Any) -> None:
        """Lets a new session's updates go out, now that the editor knows its id."""
        for session in self._sessions if isinstance(result, dict) else ():
            if session.id == result.get("sessionId"):
                session.editor.open()

    async def close_all(self) -> None:
        self._closing = True
        await asyncio.gather(*(session.close() for session in self._sessions))

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._capabilities = client_capabilities or schema.ClientCapabilities()
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_capabilities=CAPABILITIES,
            agent_info=schema.Implementation(name="swifty-tui", title="Swifty", version=__version__),
            auth_methods=[],
        )

    async def new_session(self, **request: Any) -> schema.NewSessionResponse:
        session = await self._start("", "", **request)
        return schema.NewSessionResponse(session_id=session.id, **session.selectors.state())

    async def load_session(self, session_id: str, **request: Any) -> schema.LoadSessionResponse:
        session = await self._reopen(session_id, request)
        await session.replay()
        return schema.LoadSessionResponse(**session.selectors.state())

    async def resume_session(self, session_id: str, **request: Any) -> schema.ResumeSessionResponse:
        session = await self._reopen(session_id, request)
        session.editor.open()
        return schema.ResumeSessionResponse(**session.selectors.state())

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        self._require_initialised()
        for session in [each for each in self._sessions if each.id == session_id]:
            await self._close(session)
        return schema.CloseSessionResponse()

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        self._require_initialised()
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise invalid("The cursor is not one that Swifty gave.")
        folder, start = str(_absolute(cwd)) if cwd else None, int(cursor or 0)
        found = (row for row in list_conversations(None, self._options.home) if folder in (None, row.project))
        rows = await asyncio.to_thread(lambda: list(itertools.islice(found, start, start + PAGE_SIZE + 1)))
        sessions = [
            schema.SessionInfo(
                session_id=row.conversation_id,
                cwd=cwd or row.project,
                title=row.name or row.title,
                updated_at=datetime.fromtimestamp(row.modified, UTC).isoformat(timespec="seconds"),
            )
            for row in rows[:PAGE_SIZE]
        ]
        more = len(rows) > PAGE_SIZE
        return schema.ListSessionsResponse(
            sessions=sessions, next_cursor=str(start + PAGE_SIZE) if more else None
        )

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> schema.PromptResponse:
        session = self._session(session_id)
        return schema.PromptResponse(stop_reason=await session.prompt(read_prompt(prompt)))

    async def cancel(self, session_id: str, **_: Any) -> None:
        for session in (each for each in self._sessions if each.id == session_id):
            session.cancel()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        await self._session(session_id).select("mode", mode_id)
        return schema.SetSessionModeResponse()

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._session(session_id)
        await session.select(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(
            config_options=session.selectors.state()["config_options"]
        )

    def _require_initialised(self) -> schema.ClientCapabilities:
        if not self._capabilities:
            raise RequestError(-32600, "The first request must be initialize.")
        return self._capabilities

    def _session(self, session_id: str) -> EditorSession:
        self._require_initialised()
        if not (session := next((each for each in self._sessions if each.id == session_id != ""), None)):
            raise RequestError.session_not_found(session_id)
        return session

    async def _reopen(self, session_id: str, request: dict[str, Any]) -> EditorSession:
        self._require_initialised()
        _folder(request["cwd"])
        if session_id not in map(id_of, all_logs(self._options.home)):
            raise RequestError.session_not_found(session_id)
        # Whatever has it open is closed first, or the engine would find it in use, and open a copy.
        conversation_id = session_id
        while holders := [each for each in self._sessions if session_id in (each.id, each.conversation_id)]:
            conversation_id = holders[0].conversation_id or conversation_id
            await self._close(holders[0])
        return await self._start(session_id, conversation_id, **request)

    async def _start(
        self,
        session_id: str,
        conversation_id: str,
        cwd: str,
        mcp_servers: Sequence[Any] | None = None,
        additional_directories: Sequence[str] | None = None,
        **_: Any,
    ) -> EditorSession:
        capabilities, added = self._require_initialised(), additional_directories or ()
        project, folders = _folder(cwd), {_folder(name): name for name in (cwd, *added)}
        editor = Editor(self._client, capabilities, session_id, folders)
        if self._closing:
            raise RequestError.request_cancelled()
        servers = {server.name: _server_settings(server) for server in mcp_servers or ()}
        self._options.mask.add(secrets_in(msgspec.json.encode(servers).decode()))
        options = dataclasses.replace(
            self._options,
            project=project,
            environment={**self._options.environment, "PWD": str(project)},
            resume_id=conversation_id or None,
            added_folders=tuple(map(_folder, added)),
            added_servers=servers,
            unsaved_text=editor.text_of,
        )
        self._sessions.append(session := EditorSession(options, self._model, editor))
        try:
            await session.wait_until_ready()
        except BaseException:
            await self._close(session)
            raise
        return session

    async def _close(self, session: EditorSession) -> None:
        await session.close()
        self._sessions = [each for each in self._sessions if each is not session]


def _absolute(name: str) -> Path:
    if not name.startswith("/") or "\0" in name or valid_unicode(name) != name:
        raise invalid(f"{name!r} is not an absolute path.")
    return Path(name).resolve()


def _folder(name: str) -> Path:
    if not (folder := _absolute(name)).is_dir():
        raise invalid(f"{name} is not a folder.")
    return folder


def _server_settings(server: Any) -> ServerSettings:
    if isinstance(server, schema.McpServerStdio):
        return ServerSettings(
            server.command, tuple(server.args), {each.name: each.value for each in server.env}
        )
    if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
        headers = {each.name: each.value for each in server.headers}
        return ServerSettings(url=server.url, headers=headers, type=server.type)
    raise invalid(f"The MCP server {server.name} must use stdio, http or sse.")
