"""Content that is too large enters the context as a preview and a path."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.base.text import format_bytes
from swifty_tui.context.budget import ROUND_CHARS, SPILL_CHARS, Budget
from swifty_tui.context.snip.markers import stub_calls
from swifty_tui.conversation.entries import Replacement, Result, Rewrite
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.conversation.view import View
from swifty_tui.llm.tokens import count_message, count_tokens, exceeds
from swifty_tui.protocol.values import Spill

HEAD_CHARS = 2_000
END_CHARS = 500


def spill_if_large(
    text: str, name: str, outputs: Outputs, budget: Budget, saved: Path | None = None
) -> tuple[str, Spill | None]:
    """Returns the text, or its preview if it is too large. `saved` is a file that has all of it already."""
    if not saved and len(text) <= SPILL_CHARS and not exceeds(text, budget.spill_tokens):
        return text, None
    try:
        path = saved or outputs.save(name, text)
        size = path.stat().st_size
    except OSError as error:
        heading = f"Output too large, and it could not be saved: {error.strerror}."
        return _preview(heading, text, budget.spill_tokens // 2), None
    preview = _preview(_heading(size, outputs.home.shorten(path)), text, budget.spill_tokens // 2)
    return preview, Spill(str(path), size, len(preview.encode()))


def plan_round_spill(view: View, outputs: Outputs, budget: Budget) -> Rewrite | None:
    """Spills the largest of the latest round's results until together they are within bounds."""
    results = []
    for item in reversed(view.live):
        if not view.is_unanswered(item):
            break
        if isinstance(item.entry, Result):
            results.append(item)
    chars, tokens = sum(len(item.message.text) for item in results), sum(item.tokens for item in results)
    changes = []
    for item in _largest_first(item for item in results if item.state == "live"):
        if chars <= ROUND_CHARS and tokens <= budget.round_tokens:
            break
        change = _spilled(item, outputs, min(budget.spill_tokens // 2, budget.round_tokens // len(results)))
        if (freed := item.tokens - count_message(change.message)) > 0:
            changes.append(change)
            chars, tokens = chars - len(item.message.text) + len(change.message.text), tokens - freed
    return Rewrite("entry", tuple(changes)) if changes else None


def plan_last_resort(view: View, outputs: Outputs, budget: Budget) -> Rewrite | None:
    """Spills whatever is largest, protected or not: with previews if that is enough, else without."""
    changes: dict[int, Replacement] = {}
    sizes = {item.id: item.tokens for item in view.live}
    estimate = sum(view.tally)
    for preview_tokens in (budget.spill_tokens // 2, 0):
        larger = (item for item in view.live if not item.is_marker and item.tokens > preview_tokens)
        for item in _largest_first(larger):
            if view.meter.read(estimate) <= budget.summary_line:
                break
            change = _spilled(item, outputs, preview_tokens)
            if (size := count_message(change.message)) < sizes[item.id]:
                estimate -= sizes[item.id] - size
                changes[item.id], sizes[item.id] = change, size
    return Rewrite("overflow", tuple(changes.values())) if changes else None


def image_bytes(view: View) -> int:
    return sum(image.size_bytes for item in view.live for image in item.message.images)


def plan_image_spill(view: View, outputs: Outputs, target_bytes: int) -> Rewrite | None:
    """Takes images out, oldest first, and keeps the text beside them."""
    excess = image_bytes(view) - target_bytes
    changes = []
    for item in view.live:
        if excess > 0 and item.message.images:
            excess -= sum(image.size_bytes for image in item.message.images)
            note = f"[Images left out for size; see {outputs.shown_path(item)}]"
            message = replace(item.message, text=f"{item.message.text}\n{note}", images=())
            changes.append(Replacement(item.id, "spilled", message))
    return Rewrite("overflow", tuple(changes)) if changes else None


def _largest_first(items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=lambda item: -item.tokens)


def _spilled(item: Item, outputs: Outputs, preview_tokens: int) -> Replacement:
    path = outputs.shown_path(item)
    text = "" if item.spill else item.entry.text  # what is a preview already can only lose it
    preview = _preview(_heading(item.original_chars, path), text, preview_tokens)
    calls = stub_calls(item.message.calls, path)
    return Replacement(
        item.id, "spilled", replace(item.message, text=preview, images=(), calls=calls, thinking=())
    )


def _heading(size: int, path: str) -> str:
    return f"Output too large ({format_bytes(size)}). Full content saved to:\n{path}"


def _preview(heading: str, text: str, max_tokens: int) -> str:
    head, end = min(HEAD_CHARS, len(text) * 3 // 5), min(END_CHARS, len(text) // 5)
    while end >= 8:
        body = f"Preview (first {format_bytes(head)}):\n{text[:head]}\n...\n{text[-end:]}"
        preview = f"<persisted-output>\n{heading}\n\n{body}\n</persisted-output>"
        if count_tokens(preview) <= max_tokens:
            return preview
        head, end = head * 3 // 4, end * 3 // 4
    return f"<persisted-output>\n{heading}\n</persisted-output>"
