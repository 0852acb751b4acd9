"""The one writer of changes to the context. Strategies propose plans; it checks and commits them."""

from collections.abc import Iterator

from msgspec.structs import replace

from swifty_tui.base.errors import UserError
from swifty_tui.base.text import format_tokens
from swifty_tui.context.budget import Budget
from swifty_tui.conversation import entries
from swifty_tui.conversation.conversation import MISFIT, Conversation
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
        before, plan = self._conversation.view, _keeping_reasoning(plan)
        try:
            after = self._conversation.view_after(plan)
        except MISFIT as error:
            raise RefusedError("It names something that is not in the context.") from error
        if fault := next(self._faults(plan, before, after, budget), None):
            raise RefusedError(fault)
        return after

    def commit(self, plan: entries.Plan, budget: Budget) -> None:
        plan = _keeping_reasoning(plan)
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
        outputs, items = self._conversation.outputs, self._conversation.view.items
        if isinstance(plan, entries.Summary):
            folded = {item.id for item in leaving if item.fold == item.id}
            hidden = [item for item in items.values() if item.fold in folded and item.fold != item.id]
            covered = sorted({item.id: item for item in (*leaving, *hidden)}.items())
            outputs.keep_transcript(
                outputs.transcript_path(self._conversation.next_id), dict(covered).values()
            )
        elif isinstance(plan, entries.Rewrite):
            for change in plan.replacements:
                outputs.keep_original(items[change.item_id])
            for fold in plan.folds:
                path = outputs.fold_path(fold.item_ids[0], fold.item_ids[-1])
                outputs.keep_transcript(path, (items[item_id] for item_id in fold.item_ids))

    def _faults(self, plan: entries.Plan, before: View, after: View, budget: Budget) -> Iterator[str]:
        match plan:
            case entries.Rewrite():
                if not all(map(before.is_live, plan.item_ids)):
                    yield "It has already left the context."
                for change in plan.replacements:
                    yield from self._replacement_faults(plan, change, before)
                for fold in plan.folds:
                    yield from self._fold_faults(fold, before)
            case entries.Summary():
                yield from self._summary_faults(plan, before, after)
            case entries.SummaryEdit() | entries.SummaryUndo() if (
                not before.summary or before.summary.id != plan.item_id
            ):
                yield "Only the latest summary can be changed."
            case entries.Rewind() if plan.to not in before.items or not before.items[plan.to].is_prompt:
                yield "Only one of your own messages can be rewound to."
        yield from _size_faults(plan, before, after, budget)
        if not after.pairs_are_whole:
            yield "It would part a call from its result."

    def _replacement_faults(
        self, plan: entries.Rewrite, change: entries.Replacement, view: View
    ) -> Iterator[str]:
        item = view.items[change.item_id]
        if item.is_marker and plan.trigger != "refused":
            yield f"It has already been {item.state}."
        if plan.trigger == "entry" and not view.is_unanswered(item):
            yield "It has been sent already."
        # Protected items go only if no request with them can succeed: as a preview, or because of a refusal.
        previewed = change.state == "spilled" and plan.trigger in ("entry", "overflow")
        if not previewed and plan.trigger != "refused":
            yield from _protections(item, view)
        new_thinking = change.message.thinking and change.message.thinking != item.message.thinking
        if change.message.role != item.message.role or new_thinking:
            yield "It would change who spoke, or the model's reasoning."
        path = self._conversation.outputs.shown_path(item)
        if path not in as_text(change.message):
            yield "Its marker does not say where the original is."

    def _fold_faults(self, fold: entries.Fold, view: View) -> Iterator[str]:
        for item in (view.items[item_id] for item_id in fold.item_ids):
            yield from _protections(item, view)
            if not isinstance(item.entry, entries.Reply | entries.Result) or item.fold is not None:
                yield "Only the model's own steps can be folded, and only once."
        outputs = self._conversation.outputs
        if outputs.home.shorten(outputs.fold_path(fold.item_ids[0], fold.item_ids[-1])) not in fold.text:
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


def _keeping_reasoning(plan: entries.Plan) -> entries.Plan:
    return (
        replace(plan, keeps_reasoning=True) if isinstance(plan, entries.Rewrite | entries.Restore) else plan
    )


def _protections(item: Item, view: View) -> Iterator[str]:
    if item.id == view.first_prompt_id:
        yield "The first message always stays."
    if view.is_unanswered(item):
        yield "The model has not seen it yet."
    if item.pinned:
        yield "It is pinned. Unpin it first."


def _size_faults(plan: entries.Plan, before: View, after: View, budget: Budget) -> Iterator[str]:
    if isinstance(plan, entries.Rewind | entries.RewindUndo):
        return  # it returns to a context that was sent before, and the compactor makes room as it did then
    if isinstance(plan, entries.Rewrite) and plan.trigger == "refused":
        return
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
        return [before.items[item_id] for item_id in plan.item_ids]
    staying = {item.id for item in after.live}
    return [item for item in before.live if item.id not in staying]


def _with_new_marks(plan: entries.Plan, before: View, after: View) -> Iterator[Item]:
    if isinstance(plan, entries.Rewind | entries.RewindUndo):
        return
    ids = (
        plan.item_ids if isinstance(plan, entries.Pin | entries.Rewrite) else [item.id for item in after.live]
    )
    for item_id in ids:
        old, new = before.items.get(item_id), after.items[item_id]
        if old and (old.state, old.pinned) != (new.state, new.pinned):
            yield new
