"""The open conversation, with the agent that works on it and all that outlives it."""

import asyncio
from contextlib import suppress

from swifty_tui.config.models import MODEL_KEYS, choose_model
from swifty_tui.context import steering
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.context.gauge import read_gauge
from swifty_tui.context.inspection import Inspection
from swifty_tui.context.kernel import RefusedError
from swifty_tui.conversation import entries
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.log import StorageError
from swifty_tui.conversation.narration import Narrator
from swifty_tui.engine import rewind
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.delegation import AgentTool
from swifty_tui.engine.inbox import Inbox
from swifty_tui.engine.mcp_host import Servers
from swifty_tui.engine.prompt_builder import reminder
from swifty_tui.engine.status import read_status
from swifty_tui.engine.turns import Turns
from swifty_tui.engine.workspace import Workspace
from swifty_tui.project.file_index import FileIndex
from swifty_tui.project.files import display_name
from swifty_tui.protocol import commands, events
from swifty_tui.tools.builtin import core_tools
from swifty_tui.tools.builtin.jobs import Jobs
from swifty_tui.tools.builtin.skill import LoadSkill
from swifty_tui.tools.builtin.todo import TodoWrite
from swifty_tui.tools.builtin.web_fetch import WebFetch
from swifty_tui.tools.interface import Tool
from swifty_tui.tools.registry import ToolRegistry


class Session:
    agent: Agent
    turns: Turns

    def __init__(self, workspace: Workspace, inbox: Inbox) -> None:
        self.workspace = workspace
        self.inbox = inbox
        self.files = FileIndex(workspace.project)
        self.jobs = Jobs(lambda jobs: workspace.emit(events.JobsChanged(jobs)))
        self.servers = Servers(workspace, lambda: self.context, self.show_gauge)
        self._narrator = Narrator()
        self._is_open = False

        core, skills = core_tools(), workspace.extensions.skills
        seldom: list[Tool] = [WebFetch(), *self.jobs.tools(), *([LoadSkill(skills)] if skills else [])]
        for_tasks = ToolRegistry(core, seldom, self.servers.hub)
        delegate = AgentTool(workspace, for_tasks, lambda: (self.context, self.turns.limits))
        self.registry = ToolRegistry(core, [TodoWrite(), delegate, *seldom], self.servers.hub)

    @property
    def context(self) -> Context:
        return self.agent.context

    @property
    def conversation(self) -> Conversation:
        return self.context.conversation

    async def start(self, conversation: Conversation) -> None:
        await self.open(conversation)
        await self.servers.start()

    async def open(self, conversation: Conversation) -> None:
        """A resumed conversation goes on with the model that /model gave it, unless flags set one."""
        workspace = self.workspace
        remembered = None if workspace.launch.flags.keys() & MODEL_KEYS else conversation.view.setup.choice
        model = self.context.model if self._is_open and not remembered else await self._describe(remembered)
        await self._leave()
        self.agent = Agent(
            workspace,
            Context(conversation, model, workspace.config.compaction, workspace.emit),
            self.registry,
            workspace.emit,
        )
        self.turns, self._is_open = Turns(workspace, self.agent, self.inbox, self.servers.hub), True
        skill_folders = [skill.folder for skill in workspace.extensions.skills.values()]
        workspace.permissions.readable = (*conversation.output_folders, conversation.log.path, *skill_folders)
        workspace.hooks.conversation = conversation.id, str(conversation.log.path)
        self._show_all()
        if conversation.just_copied:
            workspace.emit(events.Notice("Another Swifty has this conversation open, so you are in a copy."))

    async def close(self) -> None:
        await self._leave()
        await asyncio.gather(self.jobs.close(), self.servers.close())

    async def switch_model(self, name: str) -> None:
        model = await self._describe(name)

        def switch() -> None:
            self.agent.summaries.cancel("The model was switched.")
            self.context.model = model
            self.agent.prompt_builder.set_up()
            self.show_status()
            self.show_gauge()

        self.turns.between_rounds(switch)

    def compact(self, focus: str) -> None:
        self.turns.between_rounds(lambda: self.agent.summaries.start_for_user(focus))

    def steer(self, steer: commands.Steer) -> None:
        def commit() -> None:
            plan = steering.plan_for(self.context, steer)
            self.context.kernel.preview(plan, self.context.budget)
            if steer.action in ("drop", "uncompact", "edit_summary"):
                self.agent.summaries.cancel("The context was changed under it.")
            self.context.commit(plan)

        if steer.action in ("pin", "unpin"):  # these change no byte of a request
            commit()
        else:
            self.turns.between_rounds(commit)

    async def rewind(self, command: commands.Rewind) -> None:
        await self.turns.interrupt()
        item, emit = self.context.view.items.get(command.item_id), self.workspace.emit
        if not item:
            raise RefusedError("That message is no longer part of the conversation.")
        plan = entries.Rewind(item.id)
        if command.conversation:
            self.context.kernel.preview(plan, self.context.budget)
        restored = left = ""
        if command.files:
            files = rewind.restore_files(self.context, item.id, command.overwrite_user_edits)
            project = self.workspace.project
            restored, left = (", ".join(display_name(path, project) for path in paths) for paths in files)
        if command.conversation:
            self.context.commit(plan)
            self._show_all()
            emit(events.PromptReturned(rewind.typed_text(item)))
        elif restored:
            self.context.add_message(reminder(f"The user undid your changes to: {restored}"))
        if restored:
            emit(events.Notice(f"Put back {restored}."))
        if left:
            emit(events.Notice(f"Left alone, because you have edited them since: {left}.", "warning"))

    def inspect(self) -> Inspection:
        return Inspection(self.context, self.agent.prompt_builder.upcoming(), self.registry.server_of)

    def show_status(self) -> None:
        self.workspace.emit(events.StatusChanged(read_status(self.workspace, self.context)))

    def show_gauge(self) -> None:
        self.workspace.emit(
            events.GaugeChanged(read_gauge(self.context, self.agent.prompt_builder.upcoming()))
        )

    async def _describe(self, name: str | None) -> ChosenModel:
        settings = choose_model(self.workspace.config, name)
        return ChosenModel(settings, await self.workspace.model.describe(settings), name)

    async def _leave(self) -> None:
        if self._is_open:
            await self.turns.interrupt()
            self.conversation.log.close()

    def _show_all(self) -> None:
        emit, conversation = self.workspace.emit, self.conversation
        conversation.on_append = None
        # On a full disk it can still be read, and the next turn says what is wrong.
        with suppress(StorageError):
            self.context.close_lost_calls()
            self.agent.prompt_builder.set_up()
        conversation.on_append = self._show_entry
        emit(events.ConversationOpened(conversation.id, self._narrator.history(conversation)))
        emit(events.TodosChanged(conversation.view.todos))
        self.show_status()
        self.servers.show()

    def _show_entry(self, entry_id: int, entry: entries.Entry) -> None:
        for event in self._narrator.tell(entry_id, entry):
            self.workspace.emit(event)
        match entry:
            case entries.Result() if entry.facts.todos is not None:
                self.workspace.emit(events.TodosChanged(entry.facts.todos))
            case entries.Result() if entry.facts.discovered:
                self.servers.changed()
            case entries.Rejection():
                self.show_status()
            case entries.Reply() if not entry.calls:
                self.show_status()  # the turn may have changed the branch
        self.show_gauge()
