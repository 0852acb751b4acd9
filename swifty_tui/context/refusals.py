"""Takes out what a provider or a model refuses, so that one item cannot block a conversation."""

from msgspec.structs import replace

from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import Expense, Replacement, Reply, Rewrite
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import Failure, Message, Model, ModelError, Request
from swifty_tui.llm.retry import with_retries

PROBE_ATTEMPTS = 3
PROBE_TOKENS = 16
REASON = "It was refused"


async def find_rejected(context: Context, model: Model, failure: Failure, request: Request) -> Item | None:
    """Finds the item that makes the provider reject a request. Returns None if no item is the cause.

    Unless the error points to one, it bisects, with requests in which some of the items are blanked.
    """
    live = list(context.view.live)
    suspects = [index for index, item in enumerate(live) if item.reason != REASON or not item.is_marker]
    with_images = [index for index in suspects if live[index].message.images]
    if failure.about_image and len(with_images) == 1:
        return live[with_images[0]]
    if failure.message_index in with_images:
        return live[failure.message_index or 0]

    async def is_accepted(kept: int) -> bool:
        """Tries the request with all but the first `kept` suspects blanked."""
        blanked = set(suspects[kept:])
        messages = [
            _blank(item.message, "[Left out]") if index in blanked else item.message
            for index, item in enumerate(live)
        ]
        probe = replace(request, messages=tuple(messages), breakpoints=(), max_output_tokens=PROBE_TOKENS)
        try:
            completion = await with_retries(
                lambda: model.complete(probe, lambda _: None), lambda _: None, PROBE_ATTEMPTS
            )
        except ModelError as error:
            if error.failure.kind == "rejected":
                return False
            raise
        if completion.cost:
            context.conversation.append(Expense("finding a rejected item", completion.cost))
        return True

    if not suspects or not await is_accepted(0):
        return None
    accepted, rejected = 0, len(suspects)
    # The likeliest are the item that the error names, and the last one.
    named = [suspects.index(index) for index in suspects if index == failure.message_index]
    guesses = [*named, *(position + 1 for position in named), rejected - 1]
    while rejected - accepted > 1:
        kept = next((guess for guess in guesses if accepted < guess < rejected), (accepted + rejected) // 2)
        accepted, rejected = (kept, rejected) if await is_accepted(kept) else (accepted, kept)
    return live[suspects[accepted]]


def plan_removal(context: Context, item: Item) -> Rewrite:
    """Plans to take out an item's images, or the whole of an item that has none."""
    if not item.message.images:
        return Rewrite("refused", (_removed(context, item),))
    note = f"[The provider rejected the image; see {context.outputs.shown_path(item)}]"
    message = replace(item.message, text=f"{item.message.text}\n{note}", images=())
    return Rewrite("refused", (Replacement(item.id, "spilled", message, REASON),))


def plan_after_refusal(context: Context) -> Rewrite | None:
    """Plans to take out a refusal and what it answered. Each further one in a row takes a whole turn more."""
    view = context.view
    if not view.refusals or not view.is_live(view.last_reply_id):
        return None
    refusal = view.items[view.last_reply_id]
    if refusal.is_marker or refusal.pinned:
        return None
    before = [item for item in view.live if item.id < refusal.id]
    if view.refusals == 1:
        start = max((item.id + 1 for item in before if isinstance(item.entry, Reply)), default=0)
    else:
        start = min([item.id for item in before if item.is_prompt][-view.refusals :], default=0)
    items = [item for item in before if item.id >= start and not item.is_announcement]
    changes = [_removed(context, item) for item in (*items, refusal) if item.state != "dropped"]
    return Rewrite("refused", tuple(changes))


def has_something_to_answer(view: View) -> bool:
    waiting = [item for item in view.live if view.is_unanswered(item) and not item.is_marker]
    return any(item.speaker != "note" for item in waiting)


def describe(plan: Rewrite, view: View) -> str:
    """Names what a plan takes out, for a notice."""
    if len(plan.replacements) > 1:
        return "its refusal and what led to it have"
    item = view.items[plan.replacements[0].item_id]
    names = {"user": "your message", "assistant": "a reply"}
    name = names.get(item.speaker, f"a {item.speaker}")
    return f"an image in {name} has" if plan.state == "spilled" else f"{name} has"


def _removed(context: Context, item: Item) -> Replacement:
    text = f"[Left out because it was refused. Do not read it again: {context.outputs.shown_path(item)}]"
    return Replacement(item.id, "dropped", _blank(item.message, text), REASON)


def _blank(message: Message, text: str) -> Message:
    """Keeps only what pairs calls with their results."""
    calls = tuple(replace(call, arguments="{}") for call in message.calls)
    return Message(message.role, text, calls=calls, call_id=message.call_id)
