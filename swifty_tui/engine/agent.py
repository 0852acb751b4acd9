"""The turn loop, and the streaming of each reply in it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from swifty_tui.context.compactor import Compactor
from swifty_tui.context.context import Context, Outgoing
from swifty_tui.conversation.entries import Expense, UserMessage
from swifty_tui.conversation.log import StorageError
from swifty_tui.engine.calls import CallRunner
from swifty_tui.engine.folder_instructions import FolderInstructions
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.hooks import Hooks
from swifty_tui.engine.limits import Continuations, RepeatWatch, StoppedError, TurnLimits
from swifty_tui.engine.model_choice import Fallback
from swifty_tui.engine.prompt_builder import PromptBuilder, reminder
from swifty_tui.llm.interface import Completion, Delta, Failure, Model, ModelError, ToolCall
from swifty_tui.llm.retry import USUAL_ATTEMPTS, with_retries
from swifty_tui.protocol import Emit, events
from swifty_tui.tools.interface import ToolOutput
from swifty_tui.tools.mending.replies import empty_reply_note, mend_reply, unrun_call_note
from swifty_tui.tools.mending.text_calls import is_quotation
from swifty_tui.tools.registry import ToolRegistry

# A count below this share of the estimate means that the server has cut the prompt short.
TRUNCATED_BELOW = 0.6
CACHED_BELOW = 1_000  # no window is this small, so such a count only leaves out the cached part
TRUNCATED = (
    "Ollama took in only {counted} of about {sent} tokens. Raise its window with `context_window` "
    "and an ollama_chat/ model, or start it with OLLAMA_CONTEXT_LENGTH."
)
SERVER_ERRORS_BEFORE_SEARCH = 5  # then Swifty checks whether one item of the context causes them


class _ItemRemovedError(Exception):
    """Ends the retries of a request, because the item that made it fail has left the context."""


class Agent:
    """A model at work on one conversation."""

    limits: TurnLimits  # of the latest turn

    def __init__(
        self,
        context: Context,
        model: Model,
        registry: ToolRegistry,
        prompts: PromptBuilder,
        folders: FolderInstructions,
        calls: CallRunner,
        hooks: Hooks,
        fallback: Fallback,
        front_end: FrontEnd,
    ) -> None:
        emit, explain = front_end.emit, front_end.explain
        self.context = context
        self.registry = registry
        self.prompts = prompts
        self.folders = folders
        self.calls = calls
        self.fallback = fallback
        self.compactor = Compactor(context, model, emit, hooks.before_compaction, explain)
        self.answer = ""  # the latest reply, after any cut-off ones that it completes
        self._model = model
        self._front_end = front_end
        self._emit = emit

    async def run_turn(
        self, limits: TurnLimits, continuations: Continuations, take_input: Callable[[], Awaitable[bool]]
    ) -> None:
        """Asks the model and runs its calls, until it answers with no call and nothing makes it go on.

        `take_input` runs between rounds, and says whether it added something for the model to answer.
        """
        self.limits, repeats = limits, RepeatWatch()
        continuing = False  # the next request follows a continuation, and not the user's input or a result
        sent_back = False  # the model has just been told that a call in its text did not run
        cut_off = ""  # the start of a reply that hit the output limit
        while True:
            reply = await self._next_reply(continuing, completes_reply=bool(cut_off))
            self.answer = cut_off + reply.text
            cut_off = self.answer if reply.finish == "length" else ""
            continuing = False
            if calls := self.context.view.open_calls:
                await self._run_calls(calls, repeats)
                sent_back = False
            elif not sent_back and (note := unrun_call_note(reply, self.registry)):
                self.context.add_message(reminder(note))
                sent_back = True
                continue
            if await take_input() or calls:
                continue
            if follow_up := await continuations.after(reply):
                await self._go_on_with(follow_up)
                continuing = True
            elif not await take_input():
                return

    async def _run_calls(self, calls: Sequence[ToolCall], repeats: RepeatWatch) -> None:
        outputs = await self.calls.run_all(calls)
        self.folders.after_calls(calls)
        waited = any(output.waited for output in outputs)
        if nudge := repeats.nudge(map(_fingerprint, calls, outputs), waited):
            self.context.add_message(reminder(nudge))

    async def _next_reply(self, continuing: bool, completes_reply: bool) -> Completion:
        """Gets a reply and logs it. An empty one is paid for but not logged, and is asked for once more."""
        for is_retry in (False, True):
            self.limits.check()
            outgoing, completion = await self._request(continuing)
            self.limits.spend(completion.cost)
            if completion.text.strip() or completion.calls or completion.finish != "stop":
                return self._log_reply(outgoing, completion, completes_reply)
            self._emit(events.ReplyDiscarded())
            if completion.cost:
                self.context.conversation.append(Expense("empty reply", completion.cost))
            if not is_retry:
                self.context.add_message(reminder(empty_reply_note(self.registry)))
        if not self.context.view.rounds:  # the model has never answered, so nothing has been done
            raise StoppedError("The model sent an empty reply twice.")
        self._front_end.warn("The model sent an empty reply twice, so the turn has ended.")
        return completion

    async def _request(self, continuing: bool) -> tuple[Outgoing, Completion]:
        """Makes room, and asks the model. After a refusal it mends what it can, and asks again."""
        while True:
            self.prompts.refresh()
            await self.compactor.make_room(continuing)
            self.prompts.admit_tools()
            outgoing = self.context.next_request()
            stream = ReplyStream(self._model, self.context, outgoing, self._emit)
            attempts = USUAL_ATTEMPTS if self.fallback.available else None
            try:
                return outgoing, await with_retries(partial(self._attempt, stream), self._emit, attempts)
            except _ItemRemovedError:
                continue
            except ModelError as error:
                await self._recover(error.failure, outgoing)

    async def _attempt(self, stream: "ReplyStream") -> Completion:
        """Makes one try. A server error that keeps coming may be no outage, but the answer to one item."""
        try:
            return await stream.attempt()
        except ModelError as error:
            failure = error.failure
            if failure.kind == "transient" and failure.may_be_content:
                stream.server_errors += 1
                is_due = stream.server_errors == SERVER_ERRORS_BEFORE_SEARCH
                if is_due and await self.compactor.remove_rejected(failure, stream.outgoing):
                    raise _ItemRemovedError from error
            raise

    async def _recover(self, failure: Failure, outgoing: Outgoing) -> None:
        """Changes the tools, the context or else the model, for another try. Raises if none can help."""
        if failure.kind == "bad_tool" and self.prompts.withdraw_tools(failure):
            return
        try:
            await self.compactor.recover(failure, outgoing)
        except ModelError:
            if not self.fallback.available:
                raise
            self.compactor.cancel_summary("The model was switched.")
            await self.fallback.take_over(failure)

    def _log_reply(self, outgoing: Outgoing, written: Completion, completes_reply: bool) -> Completion:
        """Logs a reply with its calls mended, so that hooks and rules see the tools' real names."""
        read = (message.text for message in outgoing.request.messages if message.role != "assistant")
        completion = mend_reply(
            written, self.registry, may_be_quoted=lambda text: completes_reply or is_quotation(text, read)
        )
        if completion.text != written.text:  # what was streamed as text has turned out to be a call
            self._emit(events.ReplyDiscarded())
            self._emit(events.ReplyStarted())
        try:
            self.context.add_reply(outgoing, completion)
        except StorageError:
            self._emit(events.ReplyLost())
            raise
        self.compactor.warmer.start()
        return completion

    async def _go_on_with(self, message: UserMessage) -> None:
        self.limits.check()
        await self.compactor.make_room(continuing=True)
        self.context.add_message(message)


def _fingerprint(call: ToolCall, output: ToolOutput) -> int:
    images = (Path(image.path).read_bytes() for image in output.images)
    return hash((call.name, call.arguments, output.text, *images))


class ReplyStream:
    """Gets one reply from the model, and shows it as it streams."""

    def __init__(self, model: Model, context: Context, outgoing: Outgoing, emit: Emit) -> None:
        self._model = model
        self._context = context
        self.outgoing = outgoing
        self.server_errors = 0
        self._emit = emit
        self._text: list[str] = []
        self._call_chars = 0

    async def attempt(self) -> Completion:
        self._text, self._call_chars = [], 0
        self._emit(events.ReplyStarted())
        try:
            completion = await self._model.complete(self.outgoing.request, self._show)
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
        elif delta.kind == "retract":  # what looked like the answer was reasoning, and comes again as such
            self._text = []
            self._emit(events.ReplyDiscarded())
            self._emit(events.ReplyStarted())
        elif delta.kind == "reasoning":
            self._emit(events.ReasoningStreamed(delta.text))
        else:
            self._call_chars += len(delta.text)
            self._emit(events.CallStreamed(delta.tool, self._call_chars))

    def _keep_what_was_said(self) -> None:
        if (text := "".join(self._text)).strip():
            self._context.add_reply(self.outgoing, Completion(text), interrupted=True)
        else:
            self._emit(events.ReplyDiscarded())

    def _check_all_was_read(self, completion: Completion) -> None:
        if self._context.model.info.truncates_silently and completion.usage:
            counted, sent = completion.usage.prompt_tokens, self.outgoing.pressure
            if CACHED_BELOW <= counted < sent * TRUNCATED_BELOW:
                raise ModelError(
                    Failure("overflow", TRUNCATED.format(counted=counted, sent=sent), limit=counted)
                )
