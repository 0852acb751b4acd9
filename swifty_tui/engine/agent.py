"""The turn loop, and the streaming of each reply in it."""

import asyncio
from collections.abc import Awaitable, Callable

from swifty_tui.context.compactor import Compactor
from swifty_tui.context.context import Context, Outgoing
from swifty_tui.conversation.entries import Reply, UserMessage
from swifty_tui.engine.calls import CallRunner
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.hooks import Hooks
from swifty_tui.engine.limits import Continuations, RepeatWatch, TurnLimits
from swifty_tui.engine.prompt_builder import PromptBuilder, reminder
from swifty_tui.llm.interface import Completion, Delta, Failure, Model, ModelError
from swifty_tui.llm.retry import with_retries
from swifty_tui.protocol import Emit, events
from swifty_tui.tools.registry import ToolRegistry

ATTEMPTS = 8
# Tokenizers differ, but none counts this much less than the estimate.
TRUNCATED_BELOW = 0.6
SMALLEST_WINDOW = 1_000  # a count below any window only means that the cached part was left out
TRUNCATED = (
    "Ollama took in only {counted} of about {sent} tokens. Raise its window with `context_window` "
    "and an ollama_chat/ model, or start it with OLLAMA_CONTEXT_LENGTH."
)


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
        self.compactor = Compactor(context, model, emit, hooks.before_compaction, explain)
        self.answer = ""  # the latest reply, after any cut-off ones that it completes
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
            await self.compactor.make_room(continuing)
            self.prompts.admit_tools()
            outgoing = self.context.next_request()
            try:
                completion = await ReplyStream(self._model, self.context, outgoing, self._emit).complete()
                return self.context.add_reply(outgoing, completion), completion
            except ModelError as error:
                failure = error.failure
                if failure.kind in ("overflow", "too_large"):
                    await self.compactor.recover(failure, outgoing)
                elif failure.kind != "bad_tool" or not self.prompts.withdraw_tools(failure):
                    raise

    async def _go_on_with(self, message: UserMessage, limits: TurnLimits) -> None:
        limits.check()
        await self.compactor.make_room(continuing=True)
        self.context.add_message(message)


class ReplyStream:
    """Gets one reply from the model, and shows it as it streams."""

    def __init__(self, model: Model, context: Context, outgoing: Outgoing, emit: Emit) -> None:
        self._model = model
        self._context = context
        self._outgoing = outgoing
        self._emit = emit
        self._text: list[str] = []
        self._call_chars = 0

    async def complete(self) -> Completion:
        return await with_retries(self._attempt, self._emit, ATTEMPTS)

    async def _attempt(self) -> Completion:
        self._text, self._call_chars = [], 0
        self._emit(events.ReplyStarted())
        try:
            completion = await self._model.complete(self._outgoing.request, self._show)
            self._check_all_was_read(completion)
        except ModelError:
            self._emit(events.ReplyDiscarded())
            raise
        except asyncio.CancelledError:
            self._keep_what_was_said()
            raise
        return completion

    def _show(self, delta: Delta) -> None:
        if delta.kind == "text":
            self._text.append(delta.text)
            self._emit(events.TextStreamed(delta.text))
        elif delta.kind == "reasoning":
            self._emit(events.ReasoningStreamed(delta.text))
        else:
            self._call_chars += len(delta.text)
            self._emit(events.CallStreamed(delta.tool, self._call_chars))

    def _keep_what_was_said(self) -> None:
        if (text := "".join(self._text)).strip():
            self._context.add_reply(self._outgoing, Completion(text), interrupted=True)
        else:
            self._emit(events.ReplyDiscarded())

    def _check_all_was_read(self, completion: Completion) -> None:
        if self._context.model.info.truncates_silently and completion.usage:
            counted, sent = completion.usage.prompt_tokens, self._outgoing.pressure
            if SMALLEST_WINDOW <= counted < sent * TRUNCATED_BELOW:
                raise ModelError(
                    Failure("overflow", TRUNCATED.format(counted=counted, sent=sent), limit=counted)
                )
