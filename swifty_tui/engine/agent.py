"""The turn loop."""

from collections.abc import Awaitable, Callable

from swifty_tui.context.compactor import Compactor
from swifty_tui.context.context import Context
from swifty_tui.context.summary.background import BackgroundSummary
from swifty_tui.conversation.entries import Reply, UserMessage
from swifty_tui.engine.calls import CallRunner
from swifty_tui.engine.continuations import Continuations
from swifty_tui.engine.limits import RepeatWatch, TurnLimits
from swifty_tui.engine.prompt_builder import PromptBuilder, reminder
from swifty_tui.engine.replies import ReplyStream
from swifty_tui.engine.workspace import Workspace
from swifty_tui.llm.interface import Completion, ModelError
from swifty_tui.protocol import Emit
from swifty_tui.tools.registry import ToolRegistry


class Agent:
    """A model at work on one conversation."""

    def __init__(self, workspace: Workspace, context: Context, registry: ToolRegistry, emit: Emit) -> None:
        self.context = context
        self.prompt_builder = PromptBuilder(workspace, context, registry)
        self.calls = CallRunner(workspace, context, registry, emit)
        self.summaries = BackgroundSummary(
            context, workspace.model, emit, workspace.hooks.before_compaction, workspace.explain
        )
        self._compactor = Compactor(context, self.summaries, emit, workspace.explain)
        self.answer = ""  # the latest reply, after any cut-off ones that it completes
        self._model = workspace.model
        self._emit = emit

    async def run_turn(
        self, limits: TurnLimits, continuations: Continuations, take_input: Callable[[], Awaitable[bool]]
    ) -> None:
        """`take_input` runs between rounds, and says whether it added something for the model to answer."""
        repeats = RepeatWatch()
        continuing, cut_off = False, ""
        while True:
            limits.check()
            reply, completion = await self._next_reply(continuing)
            limits.spend(reply)
            self.answer = cut_off + reply.text
            cut_off = self.answer if completion.finish == "length" else ""
            if reply.calls and (nudge := repeats.nudge(await self.calls.run_all(reply.calls))):
                self.context.add_message(reminder(nudge))
            continuing = False
            if await take_input() or reply.calls:
                continue
            if follow_up := await continuations.after(completion):
                await self._go_on_with(follow_up, limits)
                continuing = True
            elif not await take_input():
                return

    async def _next_reply(self, continuing: bool) -> tuple[Reply, Completion]:
        while True:
            self.prompt_builder.refresh()
            await self._compactor.make_room(continuing)
            self.prompt_builder.admit_tools()
            outgoing = self.context.next_request()
            try:
                completion = await ReplyStream(self._model, self.context, outgoing, self._emit).complete()
                return self.context.add_reply(outgoing, completion), completion
            except ModelError as error:
                failure = error.failure
                if failure.kind in ("overflow", "too_large"):
                    await self._compactor.recover(failure, outgoing)
                elif failure.kind != "bad_tool" or not self.prompt_builder.withdraw_tools(failure):
                    raise

    async def _go_on_with(self, message: UserMessage, limits: TurnLimits) -> None:
        limits.check()
        await self._compactor.make_room(continuing=True)
        self.context.add_message(message)
