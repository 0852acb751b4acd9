"""An editor on the SDK's own client, around the real `swifty-tui acp`."""

import asyncio
import contextlib
import os
import sys
from collections import defaultdict

import acp
from acp import schema

COMMAND = [sys.executable, "-m", "swifty_tui", "acp"]
EVERYTHING = {"fs": {"readTextFile": True}, "session": {"notices": {}}, "elicitation": {"form": {}}}


class Editor:
    def __init__(self):
        self.updates = defaultdict(list)  # by session, as they are on the wire
        self.asked = []
        self.choices = []  # the start of an option's name for each coming question; "" never answers
        self.form = {}  # None never answers
        self.buffers = {}

    async def session_update(self, session_id, update, **_):
        self.updates[session_id].append(update.model_dump(mode="json", by_alias=True, exclude_none=True))

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        if not (choice := self.choices.pop(0)):
            await asyncio.Event().wait()
        chosen = next((option.option_id for option in options if option.name.startswith(choice)), choice)
        return acp.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def create_elicitation(self, message, mode, **_):
        self.asked.append((message, mode))
        if self.form is None:
            await asyncio.Event().wait()
        return schema.AcceptElicitationResponse(content=self.form)

    async def read_text_file(self, session_id, path, **_):
        if path not in self.buffers:
            raise acp.RequestError.resource_not_found(path)
        return acp.ReadTextFileResponse(content=self.buffers[path])

    async def new(self, project, **more):
        return (await self.agent.new_session(cwd=str(project), **{"mcp_servers": []} | more)).session_id

    async def say(self, session, *blocks):
        prompt = [{"type": "text", "text": each} if isinstance(each, str) else each for each in blocks]
        return (await self.agent.prompt(session_id=session, prompt=prompt)).stop_reason

    def sent(self, session, kind):
        return [update for update in self.updates[session] if update["sessionUpdate"] == kind]

    def text(self, session, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.sent(session, kind))

    def notices(self, session):
        return "\n".join(notice["title"] for notice in self.sent(session, "notice"))

    def calls(self, session):
        """Each call as the editor shows it in the end."""
        calls = {}
        for update in self.updates[session]:
            if update["sessionUpdate"] == "tool_call":
                assert calls.setdefault(update["toolCallId"], dict(update)) == update
            elif update["sessionUpdate"] == "tool_call_update":
                calls[update["toolCallId"]] |= update
        return list(calls.values())


@contextlib.asynccontextmanager
async def open_editor(home, capabilities=EVERYTHING):
    editor = Editor()
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LANG") if name in os.environ}
    async with acp.spawn_agent_process(
        editor,
        *COMMAND,
        env=environment | {"HOME": str(home)},
        transport_kwargs={"stderr": None, "shutdown_timeout": 30},
        use_unstable_protocol=True,
    ) as (editor.agent, editor.process):
        editor.initialised = await editor.agent.initialize(
            protocol_version=1, client_capabilities=schema.ClientCapabilities.model_validate(capabilities)
        )
        yield editor
