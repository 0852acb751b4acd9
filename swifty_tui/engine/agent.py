"""The turn loop."""

from collections.abc import Awaitable, Callable

from swifty_tui.context.compactor import Compactor
from swifty_tui.context.context import Context
from swifty_tui.context.summary.background import BackgroundSummary
from swifty_tui.conversation.entries import Reply, UserMessage
from swifty_tui.engine.calls import CallRunner
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.hooks import Hooks
from swifty_tui.engine.limits import Continuations, RepeatWatch, TurnLimits
from swifty_tui.engine.prompt_builder import PromptBuilder, reminder
from swifty_tui.engine.replies import ReplyStream
from swifty_tui.llm.interface import Completion, Model, ModelError
from swifty_tui.tools.registry import ToolRegistry


class Agent:
    """A model at work on one conversation."""

    def __init__(
        self,
        context: Context,
        model: Model,
        registry: ToolRegistry,
        prompts: PromptBuilder,
        calls: CallRunner,
        hooks: Hooks,
        front_end: FrontEnd,
    ) -> None:
        emit, explain = front_end.emit, front_end.explain
        self.context = context
        self.registry = registry
        self.prompts = prompts
        self.calls = calls
        self.summaries = BackgroundSummary(context, model, emit, hooks.before_compaction, explain)
        self.answer = ""  # the latest reply, after any cut-off ones that it completes
        self._compactor = Compactor(context, self.summaries, emit, explain)
        self._model = model
        self._emit = emit

    async def run_turn(
        self, limits: TurnLimits, continuations: Continuations, take_input: Callable[[], Awaitable[bool]]
    ) -> None:
        """Asks the model and runs its calls, until it answers with no call and nothing makes it go on.

        `take_input` runs between rounds, and says whether it added something for the model to answer.
        """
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
            self.prompts.refresh()
            await self._compactor.make_room(continuing)
            self.prompts.admit_tools()
            outgoing = self.context.next_request()
            try:
                completion = await ReplyStream(self._model, self.context, outgoing, self._emit).complete()
                return self.context.add_reply(outgoing, completion), completion
            except ModelError as error:
                failure = error.failure
                if failure.kind in ("overflow", "too_large"):
                    await self._compactor.recover(failure, outgoing)
                elif failure.kind != "bad_tool" or not self.prompts.withdraw_tools(failure):
                    raise

    async def _go_on_with(self, message: UserMessage, limits: TurnLimits) -> None:
        limits.check()
        await self._compactor.make_room(continuing=True)
        self.context.add_message(message)
