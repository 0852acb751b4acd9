"""What a summary covers, and what the model has after it: a restoring message and the last messages."""

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from swifty_tui.base.text import first_line
from swifty_tui.context.budget import RECENT_TOKENS, TAIL_MESSAGES
from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import Reply, Result, Summary, UserMessage
from swifty_tui.conversation.item import Item, as_text
from swifty_tui.conversation.view import View
from swifty_tui.llm.tokens import clip, count_tokens
from swifty_tui.prompts import prompt
from swifty_tui.protocol.values import Trigger
from swifty_tui.tools.arguments import shown_call

FILES = 5
FILE_TOKENS = 5_000
SKILL_TOKENS = 5_000
ALL_SKILLS_TOKENS = 25_000
USER_TOKENS = 20_000
SHORT_MESSAGE_TOKENS = 200
SMALLEST_EXCERPT = 200
WRAPPER_TOKENS = 60
REREAD = "Files may have changed. Read a file again rather than guess at it, and before you edit it."


def answered_items(view: View) -> int:
    """Counts the live items that the last accepted request held."""
    return next((index for index, item in enumerate(view.live) if item.id == view.last_reply_id), 0)


def settled_items(view: View) -> int:
    """Counts the live items that can go: all but those that wait for an answer, and the calls behind them."""
    waiting = next((index for index, item in enumerate(view.live) if view.is_unanswered(item)), None)
    if waiting is None or isinstance(view.live[waiting].entry, Result):
        return answered_items(view)
    return waiting


def holds_history(view: View, covered: int) -> bool:
    """Whether the first `covered` live items hold anything that a summary would replace."""
    return any(item.id != view.first_prompt_id and not item.is_announcement for item in view.live[:covered])


def plan_summary(
    context: Context, summary: str, covered: int, trigger: Trigger, method: Literal["summary", "digest"]
) -> Summary:
    """Plans to put `summary` in place of the first `covered` live items. The later ones all stay."""
    view, budget = context.view, context.budget
    cap = int(budget.restore_tokens(view.fixed_tokens) / view.meter.ratio)
    transcript = context.outputs.transcript_path(context.conversation.next_id)
    opening = prompt("restore", transcript=context.outputs.home.shorten(transcript))
    summary = clip(summary, budget.summary_reserve)

    def gone(cut: int) -> list[Item]:
        kept = {view.first_prompt_id, *(item.id for item in view.live[cut:])}
        return [item for item in view.items.values() if item.id not in kept and item.state != "dropped"]

    def from_the_log(items: list[Item]) -> list[str]:
        return [
            _user_messages(items, min(USER_TOKENS, cap // 4)),
            _lasting_notes(items, cap // 4),
            _pins(items, budget.pin_tokens),
            _todos(view, cap // 8),
            _changes(view, cap // 16),
        ]

    # Skills get room first, then the last messages, and files get what is left.
    tools = _tools(view, budget.listing_tokens * 2)
    first_prompt = view.items[view.first_prompt_id].tokens if view.first_prompt_id else 0
    room = cap - first_prompt - _tokens(view.live[covered:]) - WRAPPER_TOKENS
    room -= count_tokens("".join([opening, summary, *from_the_log(gone(covered)), tools]))
    skill_room = min(room, ALL_SKILLS_TOKENS)
    room -= count_tokens(_skills(gone(covered), skill_room))
    cut = _tail_start(view, covered, room)
    # A summary asked for at low pressure should not bring back most of what it took out.
    room = min(room - _tokens(view.live[cut:covered]), _tokens(view.live[:cut]) // 4)
    items = gone(cut)
    parts = [
        *from_the_log(items),
        "---",
        _files(view, items, room),
        _skills(items, skill_room),
        tools,
        REREAD,
    ]
    return Summary(trigger, method, view.live[cut].id, opening, summary, "\n\n".join(filter(None, parts)))


def _tokens(items: Iterable[Item]) -> int:
    return sum(item.tokens for item in items)


def _tail_start(view: View, covered: int, room: int) -> int:
    live, cut = view.live, covered
    wanted = min(RECENT_TOKENS, _tokens(live) // 2)
    for index in reversed(range(covered)):
        item = live[index]
        room -= item.tokens
        enough = len(live) - cut >= TAIL_MESSAGES and _tokens(live[cut:]) >= wanted
        if enough or room < 0 or item.id == view.first_prompt_id or isinstance(item.entry, Summary):
            break
        if not isinstance(item.entry, Result):
            cut = index
    return cut


def _section(title: str, parts: Sequence[str], separator: str = "\n") -> str:
    return f"## {title}\n{separator.join(parts)}" if parts else ""


def _user_messages(items: list[Item], room: int) -> str:
    # Each wording once, so that a hundred times "go on" do not crowd out a rule.
    said = {item.message.text: item for item in items if _is_users_own(item) and not item.pinned}.values()
    kept = []
    # The latest may be the task at hand. After it, short ones: rules tend to be short and pastes long.
    newest_first = sorted(said, key=lambda item: -item.id)
    for item in [
        *newest_first[:1],
        *sorted(newest_first[1:], key=lambda item: item.tokens > SHORT_MESSAGE_TOKENS),
    ]:
        if item.tokens + 5 <= room:
            kept.append(item)
            room -= item.tokens + 5
    parts = [f"<user>\n{item.message.text}\n</user>" for item in sorted(kept, key=lambda item: item.id)]
    if left_out := len(said) - len(kept):
        parts.append(f'{left_out} more are in the transcripts, under "## user".')
    return _section("The user's other messages, oldest first", parts)


def _is_users_own(item: Item) -> bool:
    return item.is_prompt or (isinstance(item.entry, Result) and item.entry.from_user and not item.is_marker)


def _lasting_notes(items: list[Item], room: int) -> str:
    notes = [item for item in items if isinstance(item.entry, UserMessage) and item.entry.lasting]
    texts = dict.fromkeys(item.message.text for item in notes if not item.pinned)
    # The longest are cut first, and only if together they do not fit.
    kept = {}
    for index, text in enumerate(sorted(texts, key=len)):
        kept[text] = clip(text, room // (len(texts) - index))
        room -= count_tokens(kept[text])
    return _section("Instructions that still hold", [kept[text] for text in texts])


def _pins(items: list[Item], room: int) -> str:
    parts = []
    for item in items:
        if item.pinned:
            # Pins outgrow their budget only when the window has shrunk since.
            fits = item.tokens <= room
            room -= item.tokens if fits else 0
            text = (
                as_text(item.message) if fits else f"Too large to keep: see ({item.id}) in the transcripts."
            )
            parts.append(f'<pinned from="{item.speaker}">\n{text}\n</pinned>')
    return _section("Pinned by the user", parts)


def _todos(view: View, room: int) -> str:
    lines = [f"- [{todo.status}] {todo.text}" for todo in view.todos]
    return clip(_section("Your to-do list", lines), max(room, SMALLEST_EXCERPT))


def _changes(view: View, room: int) -> str:
    """Which files were changed, and which commands failed when they last ran."""
    files: dict[str, None] = {}
    failed: dict[str, int] = {}
    calls = {}
    for item in view.items.values():
        if isinstance(item.entry, Reply):
            calls = {call.id: call for call in item.entry.calls}
        elif item.facts.changed:
            files[item.facts.changed.path] = None
        elif isinstance(item.entry, Result) and item.facts.exit_status is not None:
            command = first_line(str(shown_call(calls[item.entry.call_id])[1].get("command", "")), 160)
            failed.pop(command, None)
            if item.facts.exit_status:
                failed[command] = item.facts.exit_status
    failures = [f"- {command} (exit status {status})" for command, status in failed.items()]
    sections = [
        _section("Files changed", [f"- {path}" for path in files]),
        _section("Commands that failed", failures[-10:]),
    ]
    return "\n\n".join(clip(section, max(room, SMALLEST_EXCERPT // 2)) for section in sections if section)


def _files(view: View, items: list[Item], room: int) -> str:
    last_read = {item.facts.read.path: item for item in view.items.values() if item.facts.read}
    last_changed = {item.facts.changed.path: item.id for item in view.items.values() if item.facts.changed}
    leaving = {item.id for item in items if not item.pinned}
    parts = []
    for path, item in sorted(last_read.items(), key=lambda pair: -pair[1].id)[:FILES]:
        if item.id in leaving and room >= SMALLEST_EXCERPT + WRAPPER_TOKENS:
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(item.entry.at))
            changed = ' changed-since="yes"' if last_changed.get(path, 0) > item.id else ""
            text = clip(item.entry.text, min(FILE_TOKENS, room - WRAPPER_TOKENS - count_tokens(path)))
            parts.append(f'<file path="{path}" read="{when}"{changed}>\n{text}\n</file>')
            room -= count_tokens(parts[-1])
    return _section("Files read last", parts)


def _skills(items: list[Item], room: int) -> str:
    latest = {item.facts.skill: item for item in items if item.facts.skill and not item.pinned}
    parts = []
    for name, item in reversed(latest.items()):
        text = clip(item.entry.text, min(SKILL_TOKENS, room)) if room >= SMALLEST_EXCERPT else ""
        parts.append(text or f"The skill {name} is active. Load it again when you need it.")
        room -= count_tokens(parts[-1])
    return _section("Active skills", parts, "\n\n")


def _tools(view: View, room: int) -> str:
    names = dict.fromkeys([*(spec.name for spec in view.setup.tools), *view.discovered])
    lines = [clip(", ".join(names), room // 2), clip(view.announced.in_full, room)]
    return _section("Tools at hand", list(filter(None, lines)))
