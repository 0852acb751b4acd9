"""The pickers that resume another conversation, or fork this one."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from textual.content import Content

from swifty_tui.base.text import format_bytes
from swifty_tui.protocol.commands import Fork, ListConversations, ListRewindPoints, ResumeConversation
from swifty_tui.protocol.events import ConversationsListed, Event, RewindPointsListed
from swifty_tui.protocol.values import ConversationRow, RewindPoint
from swifty_tui.ui.link import app_of
from swifty_tui.ui.screens.picker import Picker, SearchPicker, excerpt_around, muted
from swifty_tui.ui.text import one_line
from swifty_tui.ui.widgets import ago, spread

MOST_INDENTS = 4


class ForkRow(NamedTuple):
    conversation: ConversationRow
    depth: int = 0  # how many of the conversations that it was forked from are listed above it


def as_tree(conversations: Sequence[ConversationRow]) -> list[ForkRow]:
    """Puts each fork under its origin. The family that was used last comes first."""
    by_id = {row.conversation_id: row for row in conversations}
    children: dict[str, list[ConversationRow]] = defaultdict(list)
    placed: set[str] = set()
    for row in sorted(conversations, key=lambda row: -row.modified):
        lineage: set[str] = set()
        while row.conversation_id not in placed:
            placed.add(row.conversation_id)
            lineage.add(row.conversation_id)
            origin = None if row.forked_from in lineage else by_id.get(row.forked_from)
            children[origin.conversation_id if origin else ""].append(row)
            row = origin or row
    tree, to_visit = [], [ForkRow(row) for row in reversed(children[""])]
    while to_visit:
        tree.append(branch := to_visit.pop())
        forks = children[branch.conversation.conversation_id]
        to_visit += [ForkRow(row, branch.depth + 1) for row in reversed(forks)]
    return tree


class ResumePicker(SearchPicker[ForkRow]):
    PLACEHOLDER = "Search names and everything that was said"

    def __init__(self, open_id: str, then: Callable[[], None] | None = None) -> None:
        self._open_id, self._then = open_id, then
        self._in_content: list[ConversationRow] = []
        self._all: list[ForkRow] = []
        super().__init__("Resume a conversation")

    def search(self, query: str) -> None:
        self.send(ListConversations(query))

    def follow(self, event: Event) -> None:
        if isinstance(event, ConversationsListed):
            others = [row for row in event.conversations if row.conversation_id != self._open_id]
            if event.query:
                self._in_content = others
            else:
                self._all = as_tree(others)
            self.found(event.query, self._all)
            if self._all and not self.typed:  # enter goes to the latest, even if that is a fork
                self.menu.index = self._all.index(
                    max(self._all, key=lambda branch: branch.conversation.modified)
                )

    def words_of(self, row: ForkRow) -> str:
        return f"{row.conversation.name} {row.conversation.title} {row.conversation.conversation_id}"

    def matches(self, typed: str) -> list[ForkRow]:
        """Lists a match of the name first, then those of the title, then those of the content."""
        query = typed.strip()
        if not query:
            return self._all
        rows = [branch.conversation for branch in super().matches(typed)]
        rows.sort(key=lambda row: (row.name.casefold() != query.casefold(), not row.name, -row.modified))
        listed = {row.conversation_id for row in rows}
        if query == self.answered:
            rows += [row for row in self._in_content if row.conversation_id not in listed]
        return [ForkRow(row) for row in rows]

    def draw(self, row: ForkRow, width: int) -> Content:
        conversation, depth = row
        facts = [
            one_line(app_of(self).home.shorten(Path(conversation.project)), 40)
            if conversation.project
            else "",
            "fork" if conversation.forked_from else "",
            f"{format_bytes(conversation.size_bytes):>6} {ago(conversation.modified):>8}",
        ]
        right = Content.styled("  ".join(filter(None, facts)), "$text-muted")
        left = Content.assemble(
            ("  " * (min(depth, MOST_INDENTS) - 1) + "└ " if depth else "", "$text-muted"),
            (f"{one_line(conversation.name)}  " if conversation.name else "", "bold"),
        )
        title = Content(one_line(conversation.title) or conversation.conversation_id)
        if conversation.excerpt:
            left = left or title.truncate(width // 4, ellipsis=True) + "  "
            room = width - left.cell_length - right.cell_length
            title = excerpt_around(self.typed, conversation.excerpt, room).stylize_before("$text-muted")
        return spread(left + title, right, width)

    def chosen(self, row: ForkRow) -> None:
        self.send(ResumeConversation(row.conversation.conversation_id))
        if self._then:
            self._then()


class ForkPicker(Picker[RewindPoint]):
    NOW = RewindPoint(-1, "From now, with everything so far", 0, 0)
    PLACEHOLDER = "This conversation stays as it is, and so do the files. Type to filter"

    def __init__(self) -> None:
        super().__init__("Go on in a copy", [self.NOW], asks=ListRewindPoints())

    def follow(self, event: Event) -> None:
        if isinstance(event, RewindPointsListed):
            self.set_rows([self.NOW, *reversed(event.points)])

    def words_of(self, row: RewindPoint) -> str:
        return row.text

    def draw(self, row: RewindPoint, width: int) -> Content:
        if row is self.NOW:
            return Content(row.text)
        return spread(Content.assemble(muted("Before"), " ", one_line(row.text)), muted(ago(row.at)), width)

    def chosen(self, row: RewindPoint) -> None:
        self.send(Fork(None if row is self.NOW else row.item_id))
