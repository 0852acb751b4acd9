"""Turns what the user sent into messages: commands expanded, and mentioned files attached."""

import asyncio
import itertools
import os
import re
import secrets
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from msgspec.structs import astuple, replace

from swifty_tui.base.errors import ToolError
from swifty_tui.context.budget import SPILL_CHARS
from swifty_tui.context.kernel import RefusedError
from swifty_tui.context.spill import spill_if_large
from swifty_tui.conversation.entries import Pin, Reply, UserMessage
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.prompt_builder import reminder
from swifty_tui.engine.runtime import Runtime
from swifty_tui.permissions import Permissions
from swifty_tui.project.files import as_text
from swifty_tui.protocol.commands import Prompt, Retry, RunShell, RunSlashCommand
from swifty_tui.protocol.events import MessageAdded
from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.builtin.search import Glob
from swifty_tui.tools.builtin.skill import skill_text
from swifty_tui.tools.interface import ResultFacts, ToolOutput

MAX_SPILLED_FILE_BYTES = 10 << 20  # of a larger file, the model gets the first page
MAX_MENTIONS = 50
IMAGE = r"\.(?i:png|jpe?g|gif|webp)"
# A file dropped on a terminal arrives in quotes, or with its spaces escaped.
# Only ASCII white space ends a name: macOS puts a narrow space before the "AM" of a screenshot.
MENTION = re.compile(
    rf"""(?<![^\s(])(?:
        @"([^"\n]{{1,1024}})"
      | @((?:\\.|[^\s\\]){{1,1024}})
      | "([^"\n]{{1,1024}}{IMAGE})"
      | '((?:[^'\n]|'\\''){{1,1024}}{IMAGE})'
      | ((?:\\.|[^\s(\\]){{1,1024}}{IMAGE})\b
    )""",
    re.VERBOSE | re.ASCII,
)
# Some terminals drop a path as it is, spaces and all.
UNQUOTED_IMAGE = re.compile(rf"(?<!\S)~?/[^\n\\'\"]{{1,1024}}?{IMAGE}\b")

Input = Prompt | Retry | RunShell | RunSlashCommand


def as_typed(entry: Input) -> str:
    match entry:
        case Retry():
            return "/retry"
        case RunShell():
            return f"{'!!' if entry.hidden else '!'}{entry.command}"
        case RunSlashCommand():
            return f"/{entry.name} {entry.arguments}".strip()
    return entry.text if entry.pinned else entry.shown or entry.text


def find_mentions(text: str) -> list[str]:
    """Finds what a prompt refers to: `@name`, `@"a name"`, and images by their path alone."""
    found: dict[str, None] = {}
    for match in MENTION.finditer(text):
        if quoted := match[1] or match[3] or match[4]:
            name = quoted.replace("'\\''", "'")
        else:
            name = re.sub(r"\\(.)|[.,;:!?)]+$", r"\1", match[2] or match[5])
        found[unquote(name.removeprefix("file://")) if name.startswith("file://") else name] = None
        if len(found) == MAX_MENTIONS:
            break
    found |= dict.fromkeys(
        match[0] for match in itertools.islice(UNQUOTED_IMAGE.finditer(text), MAX_MENTIONS)
    )
    return [mention for mention in found if mention]


def _attached(name: str, output: ToolOutput) -> UserMessage:
    text = f'<attached name="{name}">\n{output.text}\n</attached>'
    return UserMessage(text, "note", images=output.images, facts=output.facts)


class InputReader:
    def __init__(self, runtime: Runtime, agent: Agent, permissions: Permissions, front_end: FrontEnd) -> None:
        self._runtime = runtime
        self._permissions = permissions
        self._hub = runtime.servers.hub
        self._context, self._calls, self._folders = agent.context, agent.calls, agent.folders
        self._front_end = front_end
        self.recorded = False  # whether the latest input has reached the log

    async def add(self, entry: Input) -> bool:
        """Adds one input to the conversation, and returns whether the model is now expected to answer."""
        self.recorded = False
        match entry:
            case RunShell():
                await self._run_shell(entry)
                return False
            case RunSlashCommand():
                await self._run_slash_command(entry)
            case Retry():
                return self._retry()
            case Prompt(pinned=True):
                self._add_pinned(UserMessage(entry.text, shown=entry.shown or None))
            case Prompt():
                await self._say(
                    UserMessage(entry.text, shown=entry.shown or None),
                    await self._sent_along(entry),
                    entry.text,
                )
        return True

    def _retry(self) -> bool:
        live = self._context.view.live
        self.recorded = True
        if live and isinstance(live[-1].entry, Reply) and live[-1].entry.interrupted:
            self._add(reminder("Your reply was interrupted. Go on where it stopped."))
        elif not live or isinstance(live[-1].entry, Reply):
            self._front_end.warn("There is nothing to retry.")
            return False
        return True

    async def _run_slash_command(self, command: RunSlashCommand) -> None:
        extensions, typed, arguments = self._runtime.extensions, as_typed(command), command.arguments
        sent_along = await self._sent_along(command)
        if skill := extensions.skills.get(command.name):
            body = skill.expand(arguments, await self._outputs_of(skill.shell_commands(arguments)))
            text = skill_text(replace(skill, body=body), self._runtime.home)
            loaded = UserMessage(text, "note", facts=ResultFacts(skill=skill.name))
            await self._say(UserMessage(typed), {f"skill {skill.name}": loaded, **sent_along}, typed)
        elif custom := extensions.commands.get(command.name):
            text = custom.expand(arguments, await self._outputs_of(custom.shell_commands(arguments)))
            # What a command printed may mention anything, so only the text around it is searched.
            await self._say(UserMessage(text, shown=typed), sent_along, custom.expand(arguments))
        else:
            # A server wrote this text, so nothing that it mentions is attached.
            text = await self._hub.get_prompt(command.name, command.arguments)
            await self._say(UserMessage(text, shown=typed), sent_along, "")

    async def _outputs_of(self, lines: Iterable[str]) -> dict[str, str]:
        """Runs the commands in a skill or a custom command, each judged like a call of the model's."""
        outputs = {}
        for line in lines:
            try:
                outputs[line] = (
                    await self._calls.run_judged(f"shell_{secrets.token_hex(4)}", line)
                ).text.strip()
            except ToolError as error:
                outputs[line] = f"(`{line}` did not run. {error})"
        return outputs

    async def _say(self, message: UserMessage, attached: dict[str, UserMessage], mentioning: str) -> None:
        missing = []
        for mention in find_mentions(mentioning):
            try:
                if attachment := await self._attachment(mention):
                    attached[mention] = attachment
                elif UNQUOTED_IMAGE.fullmatch(mention):
                    missing.append(mention)
            except ToolError as error:
                self._front_end.warn(f"{mention} was not attached: {error}")
        if missing and not attached:
            self._front_end.warn(f"{missing[0]} was not attached: there is no such file.")
        for each in (replace(message, attachments=tuple(attached)), *attached.values()):
            self._add(each)
        self._folders.enter(attached)

    async def _attachment(self, mention: str) -> UserMessage | None:
        path = self._runtime.project / self._runtime.home.expand(mention)
        if os.path.exists(path):  # noqa: PTH110 (Path's raises on a name that is too long)
            output = await self._read(path)
        elif (text := await self._hub.read_mention(mention)) is not None:
            output = ToolOutput(text, facts=ResultFacts(document=True))
        else:
            return None
        return _attached(mention, output)

    async def _sent_along(self, prompt: Prompt | RunSlashCommand) -> dict[str, UserMessage]:
        attached, facts = {}, ResultFacts(document=True)
        for name, content, path in map(astuple, prompt.attachments):
            try:
                # The user chose the file, so it may be anywhere. Their rules and secrets still count.
                if path and not self._permissions.may_read_outside(Path(path)):
                    await self._calls.authorise_read(path)
                images = () if isinstance(content, str) else (await self._calls.attach_image(name, content),)
                attached[name] = _attached(
                    name, ToolOutput("" if images else content, facts=facts, images=images)
                )
            except ToolError as error:
                self._front_end.warn(f"{name} was not attached: {error}")
        return attached

    async def _read(self, path: Path) -> ToolOutput:
        """Lists a folder or reads a file. A file of several pages is taken whole, to be spilled."""
        if path.is_dir():
            return await self._calls.read_for_user(Glob(), {"pattern": "*", "path": str(path)})
        page = await self._calls.read_for_user(ReadFile(), {"file_path": str(path), "limit": SPILL_CHARS})
        read = page.facts.read
        if not read or read.whole or Path(read.path).stat().st_size > MAX_SPILLED_FILE_BYTES:
            return page
        text = await self._runtime.options.unsaved_text(path) or as_text(Path(read.path).read_bytes())
        return ToolOutput(text, facts=ResultFacts(document=True))

    async def _run_shell(self, entry: RunShell) -> None:
        name = f"shell_{secrets.token_hex(4)}"
        try:
            output = await self._calls.run_for_user(name, entry.command)
        except asyncio.CancelledError:
            self._add_shell_output(entry, name, ToolOutput("Interrupted."))
            raise
        self._add_shell_output(entry, name, output)

    def _add_shell_output(self, entry: RunShell, name: str, output: ToolOutput) -> None:
        context, command, status = (
            self._context,
            self._front_end.clean(entry.command),
            output.facts.exit_status,
        )
        text, spill = spill_if_large(output.text, name, context.outputs, context.budget, output.saved)
        shown = f"$ {command}\n{text}"
        if entry.hidden:
            self._front_end.emit(MessageAdded(-1, shown, "shell", command=command, exit_status=status))
            self.recorded = True
        else:
            told = f"I ran this myself:\n{shown}"
            self._add(UserMessage(told, "shell", shown, spill=spill, command=command, exit_status=status))

    def _add_pinned(self, message: UserMessage) -> None:
        self._add(message)
        try:
            self._context.commit(Pin((self._context.view.live[-1].id,), pinned=True))
        except RefusedError as refusal:
            self._front_end.warn(f"The message is not pinned. {refusal}")

    def _add(self, message: UserMessage) -> None:
        clean = self._front_end.clean
        shown = message.shown and clean(message.shown)
        self._context.add_message(replace(message, text=clean(message.text), shown=shown))
        self.recorded = True
