"""Asks the model for a summary, or builds a digest with no model."""

import re
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from swifty_tui.base.errors import UserError
from swifty_tui.base.text import first_line
from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import Expense, Reply, Summary
from swifty_tui.conversation.item import Item, as_text
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import Completion, Delta, Message, Model, ModelError, Request
from swifty_tui.llm.retry import with_retries
from swifty_tui.llm.tokens import clip, count_tokens
from swifty_tui.prompts import prompt
from swifty_tui.protocol.events import Retrying

ATTEMPTS = 3
CHUNK_SYSTEM = "You condense the transcript of a conversation between a user and a coding agent."
DIGEST_HEADING = "No summary could be written. These were your latest steps:"
SUMMARY_TAGS = re.compile(r"<summary>(.*)</summary>", re.DOTALL)


class SummaryError(UserError):
    """The model's answer cannot be used."""


class SummaryWriter:
    """Writes one summary of the first `count` live items, as they are when the writer is made."""

    def __init__(
        self,
        context: Context,
        model: Model,
        count: int,
        on_progress: Callable[[int], None],
        on_retry: Callable[[Retrying], None],
    ) -> None:
        self._context = context
        self._model = model
        self._on_progress = on_progress
        self._on_retry = on_retry
        self._streamed_chars = 0
        accepted, view = context.accepted, context.view
        # After a turn has ended, the summary must know of its last reply, though that stays in the context.
        ended = count == len(view.live) - 1 and view.live[-1].id == view.last_reply_id and not view.open_calls
        self._covered = view.live[: count + ended]
        if accepted and len(accepted.request.messages) == count and not (ended and view.epoch_cause):
            last = view.live[count : count + ended]
            self._prefix = replace(
                accepted.request, messages=(*accepted.request.messages, *(item.message for item in last))
            )
            self._estimate = accepted.sent.estimate + sum(item.tokens for item in last)
        else:
            messages = tuple(item.message for item in self._covered)
            self._prefix = replace(
                context.next_request().request, messages=messages, breakpoints=(count - 1,)
            )
            self._estimate = sum(view.tally) - sum(item.tokens for item in view.live[len(messages) :])

    async def run(self, focus: str) -> str:
        budget = self._context.budget
        instruction = prompt(
            "summarise",
            words=budget.summary_words,
            focus=f" Give most room to this: {clip(focus, budget.summary_reserve // 4)}" if focus else "",
        )
        estimate = self._estimate + count_tokens(instruction)
        room = budget.window - self._context.view.meter.read(estimate)
        if room >= budget.summary_reserve // 2:
            messages = (*self._prefix.messages, Message("user", instruction))
            try:
                return await self._ask(replace(self._prefix, messages=messages), room)
            except ModelError as error:
                if error.failure.kind == "overflow" and error.failure.limit:
                    self._context.learn_window(error.failure, estimate)
                elif error.failure.kind not in ("overflow", "too_large"):
                    raise
        return await self._in_chunks(instruction)

    async def _in_chunks(self, instruction: str) -> str:
        """Summarises a history that is too long for one request. Each carries the summary so far."""
        budget, summary = self._context.budget, ""
        chunk_tokens = int(budget.window / 2 / max(self._context.view.meter.ratio, 1))
        for chunk in _chunks(self._covered, chunk_tokens):
            so_far = f"## what came before\n{clip(summary, budget.summary_reserve)}\n\n" if summary else ""
            message = Message("user", f"<transcript>\n{so_far}{chunk}</transcript>\n\n{instruction}")
            request = Request(self._prefix.settings, budget.window, CHUNK_SYSTEM, (), (message,))
            summary = await self._ask(request, budget.summary_reserve)
        return summary

    async def _ask(self, request: Request, room: int) -> str:
        limits = (room, self._context.budget.summary_reserve, self._context.model.info.max_output_tokens)
        request = replace(request, max_output_tokens=min(filter(None, limits)))
        for _ in range(2):  # an empty answer gets one more try
            completion = await with_retries(
                lambda: self._model.complete(request, self._progress), self._on_retry, ATTEMPTS
            )
            if completion.cost:
                self._context.conversation.append(Expense("summary", completion.cost))
            if completion.text.strip() or completion.calls or completion.finish != "stop":
                break
        return _summary_in(completion)

    def _progress(self, delta: Delta) -> None:
        self._streamed_chars += len(delta.text)
        self._on_progress(self._streamed_chars // 4)


def digest(view: View, covered: int, limit: int) -> str:
    """Stands in for a summary: the last real one, if any, and as many of the latest steps as fit."""
    written, steps = "", []
    for item in view.items.values():
        if isinstance(item.entry, Summary) and item.entry.method == "summary":
            written = clip(item.entry.summary, limit // 2)
        elif isinstance(item.entry, Reply) and item.state != "dropped" and item.id < view.live[covered].id:
            said = [first_line(item.entry.text, 200)] if item.entry.text.strip() else []
            steps += said + [first_line(f"{call.name} {call.arguments}", 160) for call in item.entry.calls]
    room = limit - count_tokens(written + DIGEST_HEADING)
    kept = []
    for step in reversed(steps):
        room -= count_tokens(step) + 2
        if room < 0:
            break
        kept.append(f"- {step}")
    return "\n".join([written, "", DIGEST_HEADING, *reversed(kept)]).strip()


def _summary_in(completion: Completion) -> str:
    if completion.calls:
        raise SummaryError("The model called a tool instead of writing a summary.")
    if completion.finish != "stop":
        raise SummaryError(
            "The summary was cut off." if completion.finish == "length" else "The model refused."
        )
    # A model may draft first, and its draft may mention the summary's tags.
    found = SUMMARY_TAGS.search(completion.text.partition("</analysis>")[2]) or SUMMARY_TAGS.search(
        completion.text
    )
    if not found or not found[1].strip():
        raise SummaryError("The model's answer held no summary.")
    return found[1].strip()


def _chunks(items: Sequence[Item], limit: int) -> Iterator[str]:
    chunk, size = "", 0
    step = limit // 4  # in characters, none of which takes more than four tokens
    for item in items:
        text = f"## {item.speaker}\n{as_text(item.message)}\n\n"
        for piece in (text[at : at + step] for at in range(0, len(text), step)):
            tokens = count_tokens(piece)
            if size + tokens > limit:
                yield chunk
                chunk, size = "", 0
            chunk, size = chunk + piece, size + tokens
    yield chunk
