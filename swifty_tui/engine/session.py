"""One open conversation, with the agent that works on it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from swifty_tui.base.text import first_line
from swifty_tui.context import steering
from swifty_tui.context.aside import ask_aside
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.context.inspection import Inspection
from swifty_tui.conversation import entries
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.log import StorageError
from swifty_tui.engine.agent_factory import AgentFactory
from swifty_tui.engine.approval import Approver
from swifty_tui.engine.changes import Changes
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.hooks import Hooks
from swifty_tui.engine.input import Input, InputReader
from swifty_tui.engine.mcp_host import ServerUser
from swifty_tui.engine.model_choice import change_of_server, checked_effort
from swifty_tui.engine.plans import PlanApproval
from swifty_tui.engine.presenter import Presenter
from swifty_tui.engine.rewind import Rewinder
from swifty_tui.engine.runtime import ModelChoice, Runtime
from swifty_tui.engine.turns import Inbox, Turns
from swifty_tui.execution.runner import CommandRunner
from swifty_tui.permissions import Permissions
from swifty_tui.protocol import commands, events
from swifty_tui.protocol.values import PermissionMode
from swifty_tui.tools.builtin.jobs import BackgroundJobs

NAME_CHARS = 80
PASTED = "pasted"  # the folder of images from the clipboard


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
        self.permissions = permissions = Permissions(
            project, home, config.permissions, mode, runtime.options.added_folders, runtime.checkpoints.covers
        )
        skill_folders = [skill.folder for skill in runtime.extensions.skills.values()]
        permissions.readable = (
            *conversation.output_folders,
            conversation.log.path,
            *skill_folders,
            home.outputs / PASTED,
        )
        permissions.temporary = temporary = conversation.outputs.folder / "tmp"
        self._commands = runner = CommandRunner(
            project,
            home,
            runtime.environment,
            config,
            rules=permissions,
            mask=front_end.mask,
            temporary=temporary,
            model_keys=lambda: runtime.model_keys(self.context.model.settings),
        )
        self.changes = changes = Changes(
            runtime.checkpoints,
            conversation,
            front_end,
            may_read=permissions.may_read_outside,
            jobs_running=lambda: jobs.running,
            on_protection=lambda: self.presenter.show_status(),
        )
        self.rewinder = Rewinder(self.context, changes, front_end, self._show_all)
        self._approver = approver = Approver(
            permissions, front_end, project, runner, lambda: runtime.checkpoints.protection, self.set_mode
        )
        self._plans = PlanApproval(front_end, permissions, lambda: self.presenter.modes, send)
        hooks = Hooks(config.hooks, conversation, runner, permissions, changes.step, front_end.warn)
        factory = AgentFactory(
            runtime,
            permissions,
            approver,
            runner,
            hooks,
            changes,
            jobs,
            self._plans.propose,
            self._claim_servers,
        )
        self._agent = agent = factory.make(self.context, front_end)
        reader = InputReader(runtime, agent, permissions, front_end)
        self.turns = Turns(runtime, agent, reader, hooks, changes, permissions, front_end)
        self.turns.on_finished = self._finish_turn
        self.presenter = Presenter(
            runtime, self.context, agent.prompts, permissions, approver, runner, front_end
        )
        self._server_user = ServerUser(front_end, self.context, self.presenter.show_servers)
        self._probing: asyncio.Task[None] | None = None
        self._aside: asyncio.Task[None] | None = None

    def open(self) -> None:
        self._claim_servers()
        moved = change_of_server(self.conversation, self.context.model.settings)
        self._show_all()
        self.changes.open()
        if self._front_end.interactive:
            self._probing = asyncio.create_task(self._probe_sandbox())
        conversation, front_end = self.conversation, self._front_end
        if conversation.just_copied and not conversation.damage:
            front_end.tell("Another Swifty has this conversation open, so you are in a copy.")
        for warning in filter(None, [conversation.damage, moved]):
            front_end.warn(warning)
        conversation.just_copied, conversation.damage = False, ""

    async def close(self) -> None:
        """Ends the running turn. The log and the jobs stay open, for the next session to take over."""
        self._plans.withdraw()
        if self._probing:
            self._probing.cancel()
        await self._end_aside()
        await self.turns.interrupt()
        self._agent.compactor.warmer.stop()
        await self.changes.close()
        self._runtime.servers.detach(self._server_user)

    def take_over(self, inbox: Inbox) -> None:
        """Starts on what the user sent before the session was ready, such as the command line's message."""
        self.turns.inbox = inbox
        if inbox:
            self._plans.withdraw()
            self._remember_settings()
            self.turns.wake()

    def submit(self, entry: Input) -> None:
        if not isinstance(entry, commands.RunShell):  # the user may look around before they approve
            self._plans.withdraw()
        self._remember_settings()
        self.turns.submit(entry)

    async def interrupt(self) -> None:
        """Ends the side question if one is being answered, and otherwise the turn."""
        if not await self._end_aside():
            await self.turns.interrupt()

    async def ask_aside(self, question: str) -> None:
        await self._end_aside()
        front_end = self._front_end
        self._aside = asyncio.create_task(
            ask_aside(self.context, self._runtime.model, front_end.clean(question), front_end.emit)
        )
        await asyncio.sleep(0)  # once it has begun, even a cancelled one is answered

    def rename(self, name: str) -> None:
        self.conversation.append(entries.Named(first_line(self._front_end.clean(name), NAME_CHARS)))
        self.presenter.show_status()

    def set_mode(self, mode: PermissionMode) -> None:
        self.permissions.mode = mode
        self._approver.mode_changed()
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
        self._front_end.emit(replace(end, refused=self._approver.end_turn()))
        if self.permissions.mode == "plan" and end.outcome == "finished" and not self.turns.inbox:
            self._plans.offer(end.text)

    async def _end_aside(self) -> bool:
        if not (self._aside and self._aside.cancel()):
            return False
        await asyncio.wait([self._aside])
        return True

    def _claim_servers(self) -> None:
        """Makes this the session that gets the servers' questions."""
        self._runtime.servers.attach(self._server_user)

    async def _probe_sandbox(self) -> None:
        await self._commands.ready()
        self.presenter.show_status()

    def _show_all(self) -> None:
        self.conversation.on_append = None
        # On a full disk the conversation can still be read, and the next turn says what is wrong.
        with suppress(StorageError):
            self.context.close_lost_calls()
            self._agent.prompts.set_up()
        self.conversation.on_append = self.presenter.show_entry
        self.presenter.show_all()
        self._plans.offer_last(self.context.view.live)
