"""Follows what the model does with each call's result, to know when it was last of use."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Literal

from swifty_tui.context.snip.outline import names_in
from swifty_tui.conversation.entries import Reply, Result
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.reads import covers, is_whole_write
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import Message, ToolCall
from swifty_tui.llm.tokens import FRAME_TOKENS, count_tokens
from swifty_tui.tools.arguments import as_object
from swifty_tui.tools.builtin import traits_of

PROSE_FILE = re.compile(r"\.(?:md|mdx|markdown|txt|rst|adoc|org|tex|feature)\b|[ /][A-Z_]{4,}$")
# Such a file is a specification too, if the user names it.
DATA_FILE = re.compile(r"\.(?:json|ya?ml|html|xml|proto|graphql|csv|sql)\b")
FILE_NAME = re.compile(r"\b[\w-]{1,100}(?:\.\w{1,10}){1,3}")

Kind = Literal["prose", "edit", "file", "output"]


@dataclass
class Step:
    """One call and its result."""

    call: ToolCall
    result_id: int
    kind: Kind
    call_tokens: int
    used: int  # the last round in which the model used it
    turn: int  # the last turn in which it was asked for
    failed: bool = False  # it is a command that failed
    edited: bool = False  # its file was changed, by it or since
    replaced: bool = False  # a later read, write or run shows the same


class UseTracker:
    """The steps in a context. Touching a step's file uses it, as does writing a name that only it holds."""

    def __init__(self, view: View, project: Path) -> None:
        self._project = project
        self.view = view
        self.summary_id = view.summary.id if view.summary else None
        self.steps: dict[int, list[Step]] = defaultdict(list)  # by the id of their reply
        self.holders: dict[str, set[int]] = defaultdict(set)  # for each name, the live items that hold it
        self.mentions: Counter[str] = Counter()  # how many items have held each name
        self.written: set[str] = set()  # the names that the model has used
        self.latest_failure: Step | None = None
        self._indexed: dict[int, tuple[Message, frozenset[str]]] = {}
        self._by_item: dict[int, list[Step]] = defaultdict(list)
        self._by_path: dict[str, list[Step]] = defaultdict(list)
        self._by_arguments: dict[tuple[str, str], Step] = {}
        self._named_by_user: set[str] = set()
        self._authored: set[str] = set()  # the files that the model has written whole
        self._reply: Item | None = None
        self._last_id, self._epoch = -1, view.epoch

    def catch_up(self) -> None:
        """Takes in the new items, and after a new epoch also what has changed of the others."""
        view = self.view
        if self._epoch != view.epoch or self._last_id < 0:
            self._epoch = view.epoch
            for item_id in [item_id for item_id in self._indexed if not view.is_live(item_id)]:
                self._forget(item_id)
            fresh = list(view.live)
        else:
            fresh = list(takewhile(lambda item: item.id > self._last_id, reversed(view.live)))[::-1]
        seen_until = self._last_id
        for item in fresh:
            self._index(item)
            if item.id > seen_until:
                self._take_in(item)
                self._last_id = max(self._last_id, item.id)

    def _index(self, item: Item) -> None:
        if known := self._indexed.get(item.id):
            if (known[0].text, known[0].calls) == (item.message.text, item.message.calls):
                return
            self._forget(item.id)
        names = frozenset(
            names_in("\n".join([item.message.text, *map(arguments_as_text, item.message.calls)]))
        )
        self._indexed[item.id] = item.message, names
        for name in names:
            self.holders[name].add(item.id)

    def _forget(self, item_id: int) -> None:
        for name in self._indexed.pop(item_id)[1]:
            self.holders[name].discard(item_id)

    def _take_in(self, item: Item) -> None:
        names = self._indexed[item.id][1]
        self.mentions.update(names)
        if item.is_prompt:
            self._named_by_user.update(FILE_NAME.findall(item.message.text))
        elif item.message.role == "assistant":
            self._reply = item
            self.written.update(names)
            for holders in (self.holders[name] for name in names):
                for holder in holders if len(holders) <= 2 else ():  # the reply, and one other item
                    for step in self._by_item[holder]:
                        step.used = item.round
        elif item.message.role == "tool" and isinstance(item.entry, Result) and self._reply:
            self._add_step(self._reply, item, item.entry)

    def _add_step(self, reply: Item, item: Item, result: Result) -> None:
        assert isinstance(reply.entry, Reply)
        call = next(call for call in reply.entry.calls if call.id == result.call_id)
        tokens = count_tokens(call.name + call.arguments) + FRAME_TOKENS
        step = Step(call, item.id, self._kind(call, item), tokens, item.round, item.turn)
        self.steps[reply.id].append(step)
        self._by_item[reply.id].append(step)
        self._by_item[item.id].append(step)
        if result.points_to is not None:
            for first_read in self._by_item[result.points_to]:
                first_read.used, first_read.turn = item.round, item.turn
        elif touched := item.facts.read or item.facts.changed:
            earlier = [other for other in self._by_path[touched.path] if self.view.is_live(other.result_id)]
            if is_whole_write(item):
                self._authored.add(touched.path)
            for other in earlier:
                other.replaced = _replaces(item, self.view.items[other.result_id])
            for other in (*earlier, step):
                other.used, other.edited = item.round, other.edited or bool(item.facts.changed)
            self._by_path[touched.path] = [*(other for other in earlier if not other.replaced), step]
        elif traits_of(result.name).kind == "execute":
            if last_run := self._by_arguments.get((call.name, call.arguments)):
                last_run.replaced = True
            self._by_arguments[call.name, call.arguments] = step
            if result.failed:
                step.failed, self.latest_failure = True, step

    def _kind(self, call: ToolCall, item: Item) -> Kind:
        facts, traits = item.facts, traits_of(call.name)
        if traits.kind == "edit":
            return "file" if traits.replaces_file else "edit"
        if not facts.document:
            return "prose" if facts.discovered else "output"
        if item.message.images:
            return "file"
        if not facts.read and facts.exit_status is None:  # a web page, a task's report or an MCP result
            return "prose"
        source = facts.read.path if facts.read else arguments_as_text(call)
        if not self._named_by_user.isdisjoint(FILE_NAME.findall(source)):
            return "prose" if PROSE_FILE.search(source) or DATA_FILE.search(source) else "file"
        # Nobody gave the model what it wrote itself, or the logs and saved outputs outside the project.
        is_log = (
            facts.read
            and source.endswith(".txt")
            and not (self._project / source).is_relative_to(self._project)
        )
        return (
            "prose" if PROSE_FILE.search(source) and not is_log and source not in self._authored else "file"
        )


def arguments_as_text(call: ToolCall) -> str:
    return "\n".join(map(str, as_object(call.arguments).values()))


def _replaces(item: Item, earlier: Item) -> bool:
    """Whether a read or a write shows all that an earlier read or change of the same file showed."""
    read, before = item.facts.read, earlier.facts.read
    if is_whole_write(item):
        return True
    return bool(read and item.state == "live" and (covers(read, before) if before else read.whole))
