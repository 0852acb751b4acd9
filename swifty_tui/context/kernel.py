"""The one writer of changes to the context. Strategies propose plans; it checks and commits them."""

from collections.abc import Iterator

from msgspec.structs import replace

from swifty_tui.base.errors import UserError
from swifty_tui.base.text import format_tokens
from swifty_tui.context.budget import Budget
from swifty_tui.conversation import entries
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.item import Item, as_text
from swifty_tui.conversation.log import StorageError
from swifty_tui.conversation.narration import mark_of
from swifty_tui.conversation.view import View
from swifty_tui.protocol import Emit
from swifty_tui.protocol.events import ItemsMarked


class RefusedError(UserError):
    """A plan was not committed, and nothing has changed. The message is for the user."""


class Kernel:
    def __init__(self, conversation: Conversation, emit: Emit) -> None:
        self._conversation = conversation
        self._emit = emit

    def preview(self, plan: entries.Plan, budget: Budget) -> View:
        """Returns the view as the plan would leave it, or raises `RefusedError`."""
        before = self._conversation.view
        after = before.copy()
        try:
            after.apply(self._conversation.next_id, plan)
        except (LookupError, ValueError, AssertionError) as error:
            raise RefusedError("It names something that is not in the context.") from error
        if fault := next(self._faults(plan, before, after, budget), None):
            raise RefusedError(fault)
        return after

    def commit(self, plan: entries.Plan, budget: Budget) -> None:
        before, after = self._conversation.view, self.preview(plan, budget)
        leaving = _leaving(plan, before, after)
        if isinstance(plan, entries.Rewrite | entries.Summary):
            plan = replace(
                plan, effect=entries.Effect(after.epoch, len(leaving), before.pressure, after.pressure)
            )
        marks = tuple(mark_of(item) for item in _with_new_marks(plan, before, after))
        try:
            self._keep_originals(plan, leaving)
        except OSError as error:
            raise StorageError(f"The originals could not be saved: {error.strerror}.") from error
        self._conversation.append(plan, sync=True)
        if marks:
            self._emit(ItemsMarked(marks))

    def _keep_originals(self, plan: entries.Plan, leaving: list[Item]) -> None:
        outputs = self._conversation.outputs
        if isinstance(plan, entries.Summary):
            outputs.keep_transcript(self._conversation.next_id, leaving)
        elif isinstance(plan, entries.Rewrite):
            for item in leaving:
                outputs.keep_original(item)

    def _faults(self, plan: entries.Plan, before: View, after: View, budget: Budget) -> Iterator[str]:
        match plan:
            case entries.Rewrite():
                live = {item.id for item in before.live}
                for change in plan.replacements:
                    if change.item_id not in live:
                        yield "It has already been summarised. Undo the compaction first."
                    yield from self._replacement_faults(plan, change, before)
            case entries.Summary():
                yield from self._summary_faults(plan, before, after)
            case entries.SummaryEdit() | entries.SummaryUndo() if (
                not before.summary or before.summary.id != plan.item_id
            ):
                yield "Only the latest summary can be changed."
            case entries.Rewind() if plan.to not in before.items or not before.items[plan.to].is_prompt:
                yield "Only one of your own messages can be rewound to."
        yield from _size_faults(plan, before, after, budget)
        if not before.open_calls and not _pairs_whole(after):
            yield "It would part a call from its result."

    def _replacement_faults(
        self, plan: entries.Rewrite, change: entries.Replacement, view: View
    ) -> Iterator[str]:
        item = view.items[change.item_id]
        if item.is_marker:
            yield f"It has already been {item.state}."
        if plan.trigger == "entry" and not view.is_unanswered(item):
            yield "It has been sent already."
        # Only the last resort may touch these, and it leaves a preview.
        if change.state != "spilled" or plan.trigger not in ("entry", "overflow"):
            if item.id == view.first_prompt_id:
                yield "The first message always stays."
            if view.is_unanswered(item):
                yield "The model has not seen it yet."
            if item.pinned:
                yield "It is pinned. Unpin it first."
        new_thinking = change.message.thinking and change.message.thinking != item.message.thinking
        if change.message.role != item.message.role or new_thinking:
            yield "It would change who spoke, or the model's reasoning."
        path = self._conversation.outputs.shown_path(item)
        if path not in as_text(change.message):
            yield "Its marker does not say where the original is."

    def _summary_faults(self, plan: entries.Summary, before: View, after: View) -> Iterator[str]:
        leaving = _leaving(plan, before, after)
        if any(before.is_unanswered(item) and item.message.role == "tool" for item in leaving):
            yield "The model has not seen the latest results yet."
        if before.summary and before.summary not in leaving:
            yield "It would leave two summaries."
        outputs = self._conversation.outputs
        if outputs.home.shorten(outputs.transcript_path(self._conversation.next_id)) not in plan.text:
            yield "It does not say where the transcript is."


def _size_faults(plan: entries.Plan, before: View, after: View, budget: Budget) -> Iterator[str]:
    grows = sum(after.tally) - sum(before.tally)
    if isinstance(plan, entries.Rewrite | entries.Summary):
        if grows >= 0:
            yield "It would not make the context smaller."
        return
    # A new model or new instructions cannot be declined; the compactor makes room for them.
    forced = (
        isinstance(plan, entries.Setup)
        and replace(plan, tools=before.setup.tools, at=before.setup.at) != before.setup
    )
    if grows > 0 and not forced and after.pressure > budget.force_line:
        size, line = format_tokens(after.pressure), format_tokens(budget.force_line)
        yield f"The context would hold {size} tokens, and only {line} fit."
    if (pinned := pinned_tokens(after)) > max(budget.pin_tokens, pinned_tokens(before)):
        size, limit = format_tokens(pinned), format_tokens(budget.pin_tokens)
        yield f"Pins would hold {size} tokens, and their budget is {limit}."


def pinned_tokens(view: View) -> int:
    return sum(item.tokens for item in view.items.values() if item.pinned)


def _leaving(plan: entries.Plan, before: View, after: View) -> list[Item]:
    if isinstance(plan, entries.Rewrite):
        return [before.items[change.item_id] for change in plan.replacements]
    staying = {item.id for item in after.live}
    return [item for item in before.live if item.id not in staying]


def _with_new_marks(plan: entries.Plan, before: View, after: View) -> Iterator[Item]:
    ids = plan.item_ids if isinstance(plan, entries.Pin) else [item.id for item in after.live]
    for item_id in ids:
        old, new = before.items.get(item_id), after.items[item_id]
        if old and (old.state, old.pinned) != (new.state, new.pinned):
            yield new


def _pairs_whole(view: View) -> bool:
    waiting: set[str] = set()
    for item in view.live:
        if item.message.role == "tool":
            if item.message.call_id not in waiting:
                return False
            waiting.remove(item.message.call_id)
        elif waiting:
            return False
        else:
            waiting = {call.id for call in item.message.calls}
    return not waiting
