"""The lines of a log. An entry's id is its line number, counted from 0.

Users keep these files: a change to what is stored needs a new FORMAT, and older ones must still open.
"""

from typing import Literal

from msgspec import field

from swifty_tui.base.record import Record, Tagged
from swifty_tui.llm.interface import Image, Message, ToolCall, ToolSpec, Usage
from swifty_tui.protocol.values import Origin, Spill, Trigger
from swifty_tui.tools.interface import FileChange, ResultFacts

FORMAT = 2
NO_FACTS = ResultFacts()


class Announced(Record):
    """What notes have told the model so far about deferred tools, skills, plan mode and the sandbox."""

    deferred_tools: dict[str, tuple[str, ...]] = field(default_factory=dict)
    skills: str = ""
    plan_mode: bool = False
    in_full: str = ""  # all of it in words, for a summary to repeat
    sandbox: str = ""  # the last note about the sandbox


class Stamped(Tagged, kw_only=True, omit_defaults=True):
    at: float = 0.0


class Header(Stamped, tag="header"):
    """The first line of a log. A copy of a conversation adds its own after the lines that it copied."""

    format: int
    conversation_id: str
    project: str
    repository: str = ""  # the main checkout, which subfolders and worktrees share
    fingerprint: str = ""  # of that folder, to know it again after a rename


# What is said


class UserMessage(Stamped, tag="user_message"):
    text: str
    origin: Origin = "user"
    shown: str | None = None  # what the person sees, if that is not `text`
    images: tuple[Image, ...] = ()
    attachments: tuple[str, ...] = ()
    spill: Spill | None = None
    facts: ResultFacts = NO_FACTS
    announced: Announced | None = field(default=None, name="briefing")
    lasting: bool = False  # instructions, which a summary repeats word for word
    command: str = ""  # what the user ran, for the origin "shell"
    exit_status: int | None = None


class Sent(Record):
    """The request that a reply answers."""

    at: float
    estimate: int
    breakpoints: tuple[int, ...] = ()  # item ids
    window: int = 0


class Reply(Stamped, tag="reply"):
    text: str
    sent: Sent
    reasoning: str = ""
    thinking: tuple[dict[str, object], ...] = ()
    calls: tuple[ToolCall, ...] = ()
    usage: Usage | None = None
    cost: float | None = None
    cache_miss: str = ""
    interrupted: bool = False
    refused: bool = False
    saved: float = 0.0  # dollars that snips have saved on this request, as an estimate


class Result(Stamped, tag="result"):
    call_id: str
    name: str  # the real tool, also when it was reached through CallTool
    text: str
    failed: bool = False
    seconds: float = 0.0
    images: tuple[Image, ...] = ()
    spill: Spill | None = None
    facts: ResultFacts = NO_FACTS
    points_to: int | None = None  # an earlier read that stands for this one
    from_user: bool = False  # holds the user's own words, such as the reason for a refusal
    confined: bool | None = None  # whether its command ran in the sandbox
    diff: str = ""  # what its command changed, in any number of files


# Plans: changes to what the model is sent, which only the kernel commits


class Setup(Stamped, tag="setup"):
    model: str
    system: str
    tools: tuple[ToolSpec, ...]
    choice: str | None = None  # the name given to /model


class Effect(Record):
    epoch: int = 0
    messages_removed: int = 0
    tokens_before: int = 0
    tokens_after: int = 0


class Replacement(Record, omit_defaults=True):
    item_id: int
    state: Literal["snipped", "dropped", "spilled"]
    message: Message
    reason: str = ""


class Fold(Record):
    """Whole rounds in a row, and the one message that stands for them."""

    item_ids: tuple[int, ...]
    text: str


class Rewrite(Stamped, tag="rewrite"):
    """Puts markers in place of content.

    The trigger "entry" spills results before they are first sent. "refused" removes what a provider refuses.
    """

    trigger: Trigger | Literal["entry", "refused"]
    replacements: tuple[Replacement, ...]
    effect: Effect = Effect()
    folds: tuple[Fold, ...] = ()
    keeps_reasoning: bool = False  # that before the first change; format 1 took all of it out

    @property
    def state(self) -> str:
        return self.replacements[0].state if self.replacements else "snipped"

    @property
    def item_ids(self) -> list[int]:
        folded = [item_id for fold in self.folds for item_id in fold.item_ids]
        return [change.item_id for change in self.replacements] + folded


class Summary(Stamped, tag="summary"):
    """Stands for everything before the item `cut`, except the first prompt."""

    trigger: Trigger
    method: Literal["summary", "digest"]
    cut: int
    opening: str
    summary: str
    appendix: str
    effect: Effect = Effect()

    @property
    def text(self) -> str:
        return f"{self.opening}\n\n{self.summary}\n\n{self.appendix}"


class SummaryEdit(Stamped, tag="summary_edit"):
    item_id: int
    summary: str


class SummaryUndo(Stamped, tag="summary_undo"):
    item_id: int


class Pin(Stamped, tag="pin"):
    item_ids: tuple[int, ...]
    pinned: bool


class Restore(Stamped, tag="restore"):
    item_ids: tuple[int, ...]
    keeps_reasoning: bool = False  # as in `Rewrite`


class Rewind(Stamped, tag="rewind"):
    """Sets aside the entry `to` and all after it."""

    to: int


class RewindUndo(Stamped, tag="rewind_undo"):
    """Reopens the branch that the entry `rewind_id` left, and so leaves the current one."""

    rewind_id: int


# Bookkeeping


class Named(Stamped, tag="named"):
    name: str


class Settings(Stamped, tag="settings"):
    """What a resumed conversation goes on with. It never holds a key."""

    mode: str
    model: str
    base_url: str | None = None
    effort: str | None = None
    flags: dict[str, str | int] = field(default_factory=dict)  # the model flags that it was started with


class Refresh(Stamped, tag="refresh"):
    """The last request was sent again, to keep the provider's cache warm."""

    sent_at: float
    cost: float | None = None


class Damaged(Stamped, tag="damaged"):
    """Holds the place of a line that could not be read, so that later entries keep their ids."""


class Rejection(Stamped, tag="rejection"):
    """A request was too long, which shows the model's real window."""

    model: str
    window: int
    estimate: int
    counted: int | None = None
    assumed_window: int = 0  # `window` applies only while the configured window is still this one
    stated: bool = False  # the provider named the window; otherwise it is a guess


class Expense(Stamped, tag="expense"):
    purpose: str
    cost: float


class FileChanged(Stamped, tag="file_changed"):
    """A change made by a delegated task or a rewind, rather than by one of this conversation's calls."""

    change: FileChange


class RestoredFile(Record, array_like=True):
    path: bytes  # absolute
    before: tuple[int, str] | None  # the mode, and the content's id in the checkpoint store
    after: tuple[int, str] | None


class Checkpoint(Stamped, tag="checkpoint"):
    """The project's files as they were at this moment."""

    folder: str
    snapshot: str  # a tree in that folder's checkpoint store
    # Who made the changes since the checkpoint before. "shared": another conversation was at work too.
    # "user": a `!command`, or a time in which the user may have. None: they are no part of this conversation.
    by: Literal["agent", "shared", "user"] | None = None
    running: bool = False  # a step or a job is under way, so another checkpoint should follow
    by_user: tuple[bytes, ...] = ()  # paths that changed during a confined command, which did not write them
    kept: tuple[RestoredFile, ...] = ()  # what a confined command changed of files that no snapshot holds


class RewindStarted(Stamped, tag="rewind_started"):
    """Written before a rewind, or its undoing, changes anything."""

    text: str  # the start of the message that it goes back to
    conversation: bool  # whether a `Rewind` or a `RewindUndo` is to follow
    messages: int  # how many that sets aside
    files: tuple[RestoredFile, ...] = ()


Content = UserMessage | Reply | Result | Summary
Plan = Setup | Rewrite | Summary | SummaryEdit | SummaryUndo | Pin | Restore | Rewind | RewindUndo
FileEntry = FileChanged | Checkpoint | RewindStarted
Entry = Header | Content | Plan | FileEntry | Rejection | Expense | Named | Settings | Refresh | Damaged
