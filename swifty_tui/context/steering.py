"""The user's own changes to the context, as plans for the kernel."""

from swifty_tui.context.context import Context
from swifty_tui.context.kernel import RefusedError
from swifty_tui.context.snip import markers
from swifty_tui.conversation import entries
from swifty_tui.conversation.item import Item, first_state
from swifty_tui.protocol.commands import Steer
from swifty_tui.protocol.events import SteerPreviewed


def preview(context: Context, steer: Steer) -> SteerPreviewed:
    try:
        plan = plan_for(context, steer)
        before, after = context.view, context.kernel.preview(plan, context.budget)
    except RefusedError as refusal:
        return SteerPreviewed(steer, refusal=str(refusal))
    info = context.model.info
    rebilled = context.cache.tokens_rebilled(after)
    return SteerPreviewed(
        steer,
        items=_count_items(plan),
        tokens_freed=before.pressure - after.pressure,
        tokens_rebilled=rebilled,
        cost=info.dollars(rebilled * context.cache.premium, after.pressure),
    )


def plan_for(context: Context, steer: Steer) -> entries.Plan:
    match steer.action:
        case "pin" | "unpin":
            return _pin(context, steer)
        case "drop":
            items = [
                item
                for item in _items(context, steer)
                if context.view.is_live(item.id) and not item.is_marker
            ]
            _require(items, "It has already left the context.")
            return entries.Rewrite("manual", tuple(markers.dropped(item, context.outputs) for item in items))
        case "restore":
            items = [item for item in _items(context, steer) if _is_gone(item, context)]
            _require(items, "It is in the context already.")
            return entries.Restore(tuple(item.id for item in items))
        case "snip":
            plan = context.snipper.plan_stale(context.budget, "manual")
            if not plan:
                raise RefusedError("Nothing is stale now.")
            return plan
        case "edit_summary":
            _require(steer.text.strip(), "A summary cannot be empty.")
            return entries.SummaryEdit(_summary_id(context, steer), steer.text.strip())
        case "uncompact":
            return entries.SummaryUndo(_summary_id(context, steer))


def _count_items(plan: entries.Plan) -> int:
    return len(plan.item_ids) if isinstance(plan, entries.Rewrite | entries.Pin | entries.Restore) else 1


def _is_gone(item: Item, context: Context) -> bool:
    if context.view.is_live(item.id):
        return item.state != first_state(item.entry)
    return not item.pinned  # a summary repeats what is pinned


def _pin(context: Context, steer: Steer) -> entries.Pin | entries.Restore:
    """Pinning what has left the context restores it."""
    if steer.action == "unpin":
        items = [item for item in _items(context, steer) if item.pinned]
        _require(items, "It is not pinned.")
    else:
        items = [item for item in _items(context, steer) if not item.pinned]
        _require(items, "It is pinned already.")
        if any(item.is_marker or not context.view.is_live(item.id) for item in items):
            return entries.Restore(tuple(item.id for item in items))
    return entries.Pin(tuple(item.id for item in items), steer.action == "pin")


def _items(context: Context, steer: Steer) -> list[Item]:
    items = [
        context.view.items[item_id]
        for item_id in dict.fromkeys(steer.item_ids)
        if item_id in context.view.items
    ]
    _require(items, "Only messages and results can be steered.")
    _require(
        not any(isinstance(item.entry, entries.Summary) for item in items),
        "A summary can be edited or undone.",
    )
    notes = [item for item in items if item.is_announcement]
    _require(not notes, "This note tells the model which tools it has, and stays.")
    return items


def _summary_id(context: Context, steer: Steer) -> int:
    if not context.view.summary:
        raise RefusedError("There is no summary.")
    return steer.item_ids[0] if steer.item_ids else context.view.summary.id


def _require(condition: object, refusal: str) -> None:
    if not condition:
        raise RefusedError(refusal)
