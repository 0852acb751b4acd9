"""Puts an agent together: the session's own, or one for a delegated task under the same permissions."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from swifty_tui.base.errors import ToolError
from swifty_tui.context.context import Context
from swifty_tui.engine.agent import Agent
from swifty_tui.engine.approval import Approver
from swifty_tui.engine.calls import CallRunner
from swifty_tui.engine.changes import Changes
from swifty_tui.engine.delegation import run_task
from swifty_tui.engine.folder_instructions import FolderInstructions
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.hooks import Hooks
from swifty_tui.engine.model_choice import Fallback
from swifty_tui.engine.prompt_builder import PromptBuilder
from swifty_tui.engine.runtime import ModelChoice, Runtime
from swifty_tui.execution.runner import CommandRunner
from swifty_tui.extensions.agents import AgentKind
from swifty_tui.permissions import Permissions
from swifty_tui.protocol.commands import AnswerChoice
from swifty_tui.protocol.events import ChoiceRequested
from swifty_tui.tools.builtin import built_in_tools
from swifty_tui.tools.builtin.jobs import BackgroundJobs
from swifty_tui.tools.interface import ToolContext
from swifty_tui.tools.registry import ToolRegistry

ANY_TASK = AgentKind(name="", description="", prompt="")
GENERAL_KINDS = ("", "general", "general-purpose", "explore", "plan")  # what other agents call a plain task


@dataclass(frozen=True)
class AgentFactory:
    runtime: Runtime
    permissions: Permissions
    approver: Approver
    commands: CommandRunner
    hooks: Hooks
    changes: Changes
    jobs: BackgroundJobs
    propose_plan: Callable[[str, str], Awaitable[str]]
    on_call: Callable[[], None]

    def make(self, context: Context, front_end: FrontEnd, task: AgentKind | None = None) -> Agent:
        runtime, extensions = self.runtime, self.runtime.extensions
        has = {"user": not task, "skills": extensions.skills, "sandbox": runtime.has_sandbox}
        tools = built_in_tools([need for need, there in has.items() if there])
        kind = task or ANY_TASK
        registry = ToolRegistry(tools, runtime.servers.hub, kind.allows)
        prompts = PromptBuilder(
            context, registry, extensions, self.permissions, self._can_confine, front_end.clean, kind.prompt
        )
        folders = FolderInstructions(context, extensions, front_end.clean)
        calls = CallRunner(
            context,
            registry,
            self.hooks,
            self.permissions,
            self.approver,
            self.changes,
            front_end,
            lambda call_id: self._tool_context(call_id, agent, front_end),
        )
        fallback = Fallback(runtime, context, front_end)
        agent = Agent(
            context, runtime.model, registry, prompts, folders, calls, self.hooks, fallback, front_end
        )
        return agent

    def _can_confine(self) -> bool:
        return self.runtime.has_sandbox and self.runtime.checkpoints.protection.state != "off"

    def _tool_context(self, call_id: str, agent: Agent, front_end: FrontEnd) -> partial[ToolContext]:
        """Fills in what a call takes from the session. The `CallRunner` adds what depends on the context."""
        runtime = self.runtime
        self.on_call()
        return partial(
            ToolContext,
            call_id=call_id,
            project=runtime.project,
            home=runtime.home,
            environment=runtime.environment,
            mask=front_end.mask,
            may_read=self.permissions.may_read,
            may_read_outside=self.permissions.may_read_outside,
            commands=self.commands,
            jobs=self.jobs,
            skills=runtime.extensions.skills,
            ask_user=partial(_ask_user, front_end, call_id),
            propose_plan=partial(self.propose_plan, call_id),
            unsaved_text=runtime.options.unsaved_text,
            delegate=partial(self._delegate, call_id, agent, front_end),
        )

    async def _delegate(
        self, call_id: str, parent: Agent, front_end: FrontEnd, task: str, kind: str = ""
    ) -> str:
        runtime, kinds = self.runtime, self.runtime.extensions.agents
        if kind not in kinds and kind.lower() not in GENERAL_KINDS:
            raise ToolError(
                f"There is no kind of task named {kind!r}. The kinds are: {', '.join(kinds) or 'none'}."
            )
        chosen, model = kinds.get(kind, ANY_TASK), parent.context.model_for_task
        if name := chosen.model_name(runtime.config, model.settings):
            model = await runtime.choose_model(ModelChoice(name=name))
        return await run_task(task, call_id, parent, model, partial(self.make, task=chosen), front_end)


async def _ask_user(
    front_end: FrontEnd, call_id: str, question: str, options: Sequence[str], multiple: bool
) -> tuple[str, ...]:
    if not front_end.interactive:
        raise ToolError("Nobody is here to answer. Decide yourself, and say what you assumed.")
    shown = front_end.clean(question), tuple(map(front_end.clean, options)), multiple, call_id
    answer = await front_end.questions.ask(lambda number: ChoiceRequested(number, *shown), AnswerChoice)
    return answer.chosen
