"""Turns what the user sent into messages: commands expanded, and mentioned files attached."""

import asyncio
import secrets
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.context.budget import SPILL_CHARS
from swifty_tui.context.spill import spill_if_large
from swifty_tui.conversation.entries import Reply, UserMessage
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.inbox import Input, as_typed
from swifty_tui.engine.mentions import existing_path, find_mentions
from swifty_tui.engine.prompt_builder import reminder
from swifty_tui.engine.workspace import Workspace
from swifty_tui.mcp.hub import McpHub
from swifty_tui.project.files import as_text
from swifty_tui.protocol.commands import Prompt, Retry, RunShell, RunSlashCommand
from swifty_tui.tools.builtin.skill import skill_text
from swifty_tui.tools.interface import ResultFacts, ToolOutput

MAX_SPILLED_FILE_BYTES = 10 << 20  # of a larger file, the model gets the first page


class Delivery:
    def __init__(self, workspace: Workspace, agent: Agent, hub: McpHub) -> None:
        self._workspace = workspace
        self._agent = agent
        self._hub = hub
        self.recorded = False  # whether the latest input has reached the log

    async def deliver(self, entry: Input) -> bool:
        """Returns whether the model is now expected to answer."""
        self.recorded = False
        match entry:
            case RunShell():
                await self._run_shell(entry)
                return False
            case RunSlashCommand():
                await self._run_slash_command(entry)
            case Retry():
                return self._retry()
            case Prompt():
                await self._say(UserMessage(entry.text, "synthetic" if entry.synthetic else "user"), {})
        return True

    def _retry(self) -> bool:
        live = self._agent.context.view.live
        self.recorded = True
        if live and isinstance(live[-1].entry, Reply) and live[-1].entry.interrupted:
            self._add(reminder("Your reply was interrupted. Go on where it stopped."))
        elif not live or isinstance(live[-1].entry, Reply):
            self._workspace.warn("There is nothing to retry.")
            return False
        return True

    async def _run_slash_command(self, command: RunSlashCommand) -> None:
        extensions, typed = self._workspace.extensions, as_typed(command)
        if skill := extensions.skills.get(command.name):
            loaded = UserMessage(skill_text(skill), "note", facts=ResultFacts(skill=skill.name))
            await self._say(UserMessage(typed), {f"skill {skill.name}": loaded})
        elif custom := extensions.commands.get(command.name):
            await self._say(UserMessage(custom.expand(command.arguments), shown=typed), {})
        else:
            # A server wrote this text, so nothing that it mentions is attached.
            self._add(UserMessage(await self._hub.get_prompt(command.name, command.arguments), shown=typed))

    async def _say(self, message: UserMessage, attached: dict[str, UserMessage]) -> None:
        for mention in find_mentions(message.text):
            try:
                if attachment := await self._attachment(mention):
                    attached[mention] = attachment
            except ToolError as error:
                self._workspace.warn(f"{mention} was not attached: {error}")
        for each in (replace(message, attachments=tuple(attached)), *attached.values()):
            self._add(each)

    async def _attachment(self, mention: str) -> UserMessage | None:
        if path := existing_path(mention, self._workspace.project):
            output = await self._read(path)
        elif (text := await self._hub.read_mention(mention)) is not None:
            output = ToolOutput(text, facts=ResultFacts(document=True))
        else:
            return None
        text = f'<attached name="{mention}">\n{output.text}\n</attached>'
        return UserMessage(text, "note", images=output.images, facts=output.facts)

    async def _read(self, path: str) -> ToolOutput:
        """A file that fills more than a page is taken whole, to be spilled like a paste."""
        if path.endswith("/"):
            return await self._agent.calls.read_for_user("Glob", {"pattern": "*", "path": path})
        page = await self._agent.calls.read_for_user("ReadFile", {"file_path": path, "limit": SPILL_CHARS})
        read = page.facts.read
        if not read or read.whole or Path(read.path).stat().st_size > MAX_SPILLED_FILE_BYTES:
            return page
        return ToolOutput(as_text(Path(read.path).read_bytes()), facts=ResultFacts(document=True))

    async def _run_shell(self, entry: RunShell) -> None:
        context, name = self._agent.context, f"shell_{secrets.token_hex(4)}"
        heading = f"I ran this myself:\n$ {entry.command}"
        try:
            output = await self._agent.calls.run_for_user(name, entry.command)
        except asyncio.CancelledError:
            self._add(
                UserMessage(
                    f"{heading}\nI interrupted it.", "shell", shown=f"$ {entry.command}\nInterrupted."
                )
            )
            raise
        text, spill = spill_if_large(output.text, name, context.outputs, context.budget, output.saved)
        self._add(UserMessage(f"{heading}\n{text}", "shell", shown=f"$ {entry.command}\n{text}", spill=spill))

    def _add(self, message: UserMessage) -> None:
        clean = self._workspace.clean
        shown = message.shown and clean(message.shown)
        self._agent.context.add_message(replace(message, text=clean(message.text), shown=shown))
        self.recorded = True
