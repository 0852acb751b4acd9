"""One open conversation, with the agent that works on it."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.base.text import first_line
from swifty_tui.context import steering
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.context.inspection import Inspection
from swifty_tui.context.kernel import RefusedError
from swifty_tui.conversation import entries
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.log import StorageError
from swifty_tui.engine import rewind
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.approval import Approver
from swifty_tui.engine.calls import CallRunner
from swifty_tui.engine.delegation import run_task
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.hooks import Hooks
from swifty_tui.engine.input import Input, InputReader
from swifty_tui.engine.mcp_host import ServerUser
from swifty_tui.engine.model_choice import Fallback, change_of_server, checked_effort
from swifty_tui.engine.plans import PlanApproval
from swifty_tui.engine.presenter import Presenter
from swifty_tui.engine.prompt_builder import PromptBuilder, reminder
from swifty_tui.engine.runtime import ModelChoice, Runtime
from swifty_tui.engine.turns import Turns
from swifty_tui.permissions import Permissions
from swifty_tui.project.files import display_name
from swifty_tui.protocol import commands, events
from swifty_tui.protocol.values import PermissionMode
from swifty_tui.tools.builtin import built_in_tools
from swifty_tui.tools.builtin.jobs import BackgroundJobs
from swifty_tui.tools.interface import ToolContext
from swifty_tui.tools.registry import ToolRegistry

NAME_CHARS = 80


class Session:
    """A conversation's log, context, mode, grants, queued input and jobs. A runtime can hold several."""

    def __init__(
        self,
        runtime: Runtime,
        conversation: Conversation,
        choice: ModelChoice,
        model: ChosenModel,
        mode: PermissionMode,
        front_end: FrontEnd,
        jobs: BackgroundJobs,
        send: Callable[..., Awaitable[None]],
    ) -> None:
        """`send` carries out commands as if the user had sent them."""
        project, home, config = runtime.project, runtime.home, runtime.config
        self._runtime = runtime
        self._front_end = front_end
        self.conversation = conversation
        self.choice = choice
        self.jobs = jobs
        self.context = Context(conversation, model, config.compaction, front_end.emit)
        self.permissions = Permissions(project, home, config.permissions, mode)
        skill_folders = [skill.folder for skill in runtime.extensions.skills.values()]
        self.permissions.readable = (*conversation.output_folders, conversation.log.path, *skill_folders)
        self._approver = Approver(self.permissions, front_end, project)
        self._hooks = Hooks(config.hooks, project, runtime.environment, conversation, front_end.warn)
        self._agent = agent = self._make_agent(self.context, front_end, ["user"])
        reader = InputReader(runtime, self.context, agent.calls, front_end)
        self.turns = Turns(runtime, agent, reader, self._hooks, self.permissions, front_end)
        self.presenter = Presenter(runtime, self.context, agent.prompts, self.permissions, front_end)
        self.turns.on_finished = self._finish_turn
        self._plans = PlanApproval(front_end, lambda: ("default", "acceptEdits"), send)
        self._server_user = ServerUser(front_end, self.context, self.presenter.show_servers)

    def open(self) -> None:
        self._runtime.servers.attach(self._server_user)
        moved = change_of_server(self.conversation, self.context.model.settings)
        self._show_all()
        conversation, front_end = self.conversation, self._front_end
        if conversation.just_copied and not conversation.damage:
            front_end.tell("Another Swifty has this conversation open, so you are in a copy.")
        for warning in filter(None, [conversation.damage, moved]):
            front_end.warn(warning)
        conversation.just_copied, conversation.damage = False, ""

    def take_over(self, earlier: "Session") -> None:
        """Keeps what the user has granted, when the same conversation is opened with new settings."""

    async def close(self) -> None:
        """Ends the running turn. The log and the jobs stay open, for the next session to take over."""
        self._plans.withdraw()
        await self.turns.interrupt()
        self._runtime.servers.detach(self._server_user)

    def submit(self, entry: Input) -> None:
        self._plans.withdraw()
        self._remember_settings()
        self.turns.submit(entry)

    def rename(self, name: str) -> None:
        self.conversation.append(entries.Named(first_line(self._front_end.clean(name), NAME_CHARS)))
        self.presenter.show_status()

    def set_mode(self, mode: PermissionMode) -> None:
        self.permissions.mode = mode
        self._remember_settings()
        self.presenter.show_status()
        self.presenter.show_gauge()

    async def switch_model(self, name: str) -> None:
        await self._choose(ModelChoice(self.choice.flags, name))

    async def set_effort(self, level: str) -> None:
        model = await self._runtime.choose_model(self.choice)
        await self._choose(replace(self.choice, effort=checked_effort(model, level)))

    def compact(self, focus: str) -> None:
        self.turns.between_rounds(lambda: self._agent.compactor.summarise_for_user(focus))

    def steer(self, steer: commands.Steer) -> None:
        def commit() -> None:
            plan = steering.plan_for(self.context, steer)
            self.context.kernel.preview(plan, self.context.budget)
            self._agent.compactor.cancel_summary("The context was changed under it.")
            self.context.commit(plan)

        if isinstance(plan := steering.plan_for(self.context, steer), entries.Pin):
            self.context.commit(plan)  # it changes no byte of a request
        else:
            self.turns.between_rounds(commit)

    async def rewind(self, command: commands.Rewind) -> None:
        await self.turns.interrupt()
        item, front_end = self.context.view.items.get(command.item_id), self._front_end
        if not item:
            raise RefusedError("That message is no longer part of the conversation.")
        plan = entries.Rewind(item.id)
        if command.conversation:
            self.context.kernel.preview(plan, self.context.budget)
        restored = left = ""
        if command.files:
            name = partial(display_name, project=self._runtime.project, home=self._runtime.home)
            files = rewind.restore_files(self.context, item.id, command.overwrite_user_edits)
            restored, left = (", ".join(map(name, paths)) for paths in files)
        if command.conversation:
            self.context.commit(plan)
            self._show_all()
            front_end.emit(events.PromptReturned(rewind.typed_text(item)))
        elif restored:
            self.context.add_message(reminder(f"The user undid your changes to: {restored}"))
        if restored:
            front_end.tell(f"Put back {restored}.")
        if left:
            front_end.warn(f"Left alone, because you have edited them since: {left}.")

    def inspect(self) -> Inspection:
        prompts, registry = self._agent.prompts, self._agent.registry
        return Inspection(self.context, prompts.upcoming(), registry.server_of, prompts.instructions)

    async def _choose(self, choice: ModelChoice) -> None:
        model = await self._runtime.choose_model(choice)
        self.choice = choice

        def switch() -> None:
            self._agent.compactor.cancel_summary("The model was switched.")
            self.context.model = model
            self._agent.prompts.set_up()
            self._remember_settings()
            self.presenter.show_status()
            self.presenter.show_gauge()

        self.turns.between_rounds(switch)

    def _remember_settings(self) -> None:
        """Logs the mode and the model, for a resume to go on with."""
        model, stored = self.context.model.settings, self.conversation.ledger.settings
        now = entries.Settings(
            self.permissions.mode, model.model, model.base_url, self.choice.effort, self.choice.flags
        )
        if not stored or replace(stored, at=0.0) != now:
            with suppress(StorageError):  # the next turn says what is wrong with the disk
                self.conversation.append(now)

    def _finish_turn(self, end: events.TurnFinished) -> None:
        self.presenter.show_status()  # the turn may have changed the branch, or left the fallback model
        self._front_end.emit(end)
        if self.permissions.mode == "plan" and end.outcome == "finished" and not self.turns.inbox:
            self._plans.offer(end.text)

    async def _ask_user(
        self, call_id: str, question: str, options: Sequence[str], multiple: bool
    ) -> tuple[str, ...]:
        front_end = self._front_end
        if not front_end.interactive:
            raise ToolError("Nobody is here to answer. Decide yourself, and say what you assumed.")
        shown = front_end.clean(question), tuple(map(front_end.clean, options)), multiple, call_id
        return (
            await front_end.questions.ask(
                lambda number: events.ChoiceRequested(number, *shown), commands.AnswerChoice
            )
        ).chosen

    async def _propose_plan(self, call_id: str, plan: str) -> str:
        if self.permissions.mode != "plan":
            raise ToolError("Plan mode is off, so a plan needs no approval. Carry it out.")
        return await self._plans.propose(plan, call_id)

    def _show_all(self) -> None:
        self.conversation.on_append = None
        # On a full disk the conversation can still be read, and the next turn says what is wrong.
        with suppress(StorageError):
            self.context.close_lost_calls()
            self._agent.prompts.set_up()
        self.conversation.on_append = self.presenter.show_entry
        self.presenter.show_all()

    def _make_agent(self, context: Context, front_end: FrontEnd, available: Collection[str] = ()) -> Agent:
        """Makes the session's own agent, or one for a delegated task under the same permissions."""
        runtime, skills = self._runtime, self._runtime.extensions.skills
        tools = built_in_tools([*available, "skills"] if skills else available)
        registry = ToolRegistry(tools, runtime.servers.hub)
        prompts = PromptBuilder(context, registry, runtime.extensions, self.permissions, front_end.clean)
        calls = CallRunner(context, registry, self._hooks, self._approver, front_end, self._tool_context)
        fallback = Fallback(runtime, context, front_end)
        return Agent(context, runtime.model, registry, prompts, calls, self._hooks, fallback, front_end)

    def _tool_context(self, call_id: str) -> partial[ToolContext]:
        """Fills in what a call takes from the session. The agent that makes the call adds the rest."""
        runtime = self._runtime
        runtime.servers.attach(self._server_user)  # a server that this call reaches may have a question
        return partial(
            ToolContext,
            call_id=call_id,
            project=runtime.project,
            home=runtime.home,
            environment=runtime.environment,
            mask=self._front_end.mask,
            may_read=self.permissions.may_read,
            may_read_outside=self.permissions.may_read_outside,
            jobs=self.jobs,
            skills=runtime.extensions.skills,
            ask_user=partial(self._ask_user, call_id),
            propose_plan=partial(self._propose_plan, call_id),
            unsaved_text=runtime.options.unsaved_text,
            delegate=lambda task: run_task(
                task, call_id, self.context, self.turns.limits, self._make_agent, self._front_end
            ),
        )
