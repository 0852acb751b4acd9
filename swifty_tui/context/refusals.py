"""Takes out what a provider or a model refuses, so that one item cannot block a conversation."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import Expense, Replacement, Reply, Rewrite
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import Failure, Message, Model, ModelError, Request
from swifty_tui.llm.retry import with_retries

PROBE_ATTEMPTS = 3
PROBE_TOKENS = 16
CONFIRMATIONS = 6  # so that a server which fails at random does not get an item blamed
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
    is_server_error = failure.kind == "transient"

    async def is_accepted(kept: int) -> bool:
        """Tries the request with all but the first `kept` suspects blanked."""
        blanked = set(suspects[kept:])
        messages = [
            _blank(item.message, "[Left out]") if index in blanked else item.message
            for index, item in enumerate(live)
        ]
        probe = replace(request, messages=tuple(messages), breakpoints=(), max_output_tokens=PROBE_TOKENS)
        attempts = 1 if is_server_error else PROBE_ATTEMPTS
        try:
            completion = await with_retries(
                lambda: model.complete(probe, lambda _: None), lambda _: None, attempts
            )
        except ModelError as error:
            again = error.failure
            if again.kind == "rejected" or (again.kind == failure.kind and again.may_be_content):
                return False
            raise
        if completion.cost:
            context.conversation.append(Expense("finding a rejected item", completion.cost))
        return True

    named = [suspects.index(index) for index in suspects if index == failure.message_index]
    with suppress(ModelError):  # another fault has got in the way, so nothing can be concluded
        found = await _bisect(is_accepted, len(suspects), named, CONFIRMATIONS if is_server_error else 0)
        return None if found is None else live[suspects[found]]
    return None


async def _bisect(
    is_accepted: Callable[[int], Awaitable[bool]], count: int, named: list[int], confirmations: int
) -> int | None:
    """Returns the position of the first suspect with which the request is rejected, or None."""
    if not count or not await is_accepted(0):
        return None
    # Probes differ from the request in small ways, so even one with every suspect may be accepted.
    accepted, rejected = 0, count + 1
    # The likeliest are the item that the error names, and the last one.
    guesses = [*named, *(position + 1 for position in named), count - 1]
    while rejected - accepted > 1:
        kept = next((guess for guess in guesses if accepted < guess < rejected), (accepted + rejected) // 2)
        accepted, rejected = (kept, rejected) if await is_accepted(kept) else (accepted, kept)
    if accepted == count:
        return None
    for _ in range(confirmations):
        if not await is_accepted(accepted) or await is_accepted(rejected):
            return None
    return accepted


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
