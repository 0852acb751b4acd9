"""The values that commands and events carry."""

from typing import Literal

from swifty_tui.base.record import Record

PermissionMode = Literal["default", "acceptEdits", "auto", "plan", "bypassPermissions"]
# "note" is news from the engine, and "shell" a command that the user ran, with its output.
Origin = Literal["user", "synthetic", "continuation", "note", "shell"]
ItemState = Literal["live", "spilled", "snipped", "dropped", "summarised"]
Trigger = Literal["auto", "manual", "overflow"]
Outcome = Literal["finished", "interrupted", "failed", "stopped"]
SteerAction = Literal["pin", "unpin", "drop", "restore", "snip", "edit_summary", "uncompact"]
ServerState = Literal["off", "connecting", "ready", "sign-in needed", "failed"]
CallKind = Literal[
    "read", "edit", "search", "execute", "fetch", "task", "todo", "skill", "question", "plan", "other"
]


class CallLabel(Record):
    """A tool call as its tool describes it, so that front ends need not know tools by name."""

    kind: CallKind = "other"
    subject: str = ""  # what the call is about, in a few words
    path: str = ""  # the file or folder that it names, relative if it is in the project


class Attachment(Record):
    """Content that a front end sends along with a prompt: a text, or the bytes of an image."""

    name: str
    content: str | bytes
    path: str = ""  # of the file that it comes from


class Spill(Record):
    """Content that was too large to enter the context whole."""

    path: str
    original_bytes: int
    kept_bytes: int


class Todo(Record):
    text: str
    status: Literal["pending", "in_progress", "done"] = "pending"


class Protection(Record):
    """Whether the sandbox, or checkpoints, work here."""

    state: Literal["starting", "on", "off"] = "starting"
    detail: str = ""  # the back end, or why it is off and what to do about it


class Source(Record):
    """A file of settings, instructions, skills, commands, agents or servers that was found."""

    kind: str
    path: str
    unused: str = ""  # what of it was not used, and why


class Status(Record):
    project: str
    branch: str
    conversation_id: str
    log_path: str
    mode: PermissionMode
    model: str
    base_url: str | None = None
    window: int = 0
    window_source: str = ""
    named_models: tuple[str, ...] = ()
    instruction_files: tuple[str, ...] = ()
    scripted: bool = False
    name: str = ""  # of the conversation, from /name
    effort: str | None = None
    efforts: tuple[str, ...] = ()  # the levels that /effort offers
    modes: tuple[PermissionMode, ...] = ("default", "acceptEdits", "plan")  # those that shift+tab reaches
    confined: bool = False  # whether commands run in the sandbox in this mode
    sandbox: Protection = Protection()
    checkpoints: Protection = Protection()
    added_folders: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    model_name: str = ""  # as it was given to /model


class Gauge(Record):
    """`system + tools + chat + results == pressure`."""

    pressure: int
    estimated: bool
    system: int
    tools: int
    chat: int
    results: int
    window: int
    snip_line: int
    summary_line: int
    force_line: int
    history: tuple[int, ...] = ()  # pressure over the conversation, thinned to at most 64 points
    cache_hit_rate: float | None = None
    cache_warm_until: float | None = None  # Unix time; None before the first request
    last_cache_miss: str = ""
    cold_cost: float | None = None  # of the next request, if the cache is cold
    cost: float | None = None  # dollars; None when the model has no known price
    saved_by_snips: float | None = None  # an estimate in dollars; negative if snipping has cost money
    keeps_warm_until: float | None = None  # Unix time until which Swifty refreshes the cache in a pause
    refresh_cost: float | None = None  # the part of `cost` that went on such refreshes


class ItemMark(Record):
    """What has become of a message or result in the model's context."""

    item_id: int
    state: ItemState
    pinned: bool
    chars: int  # of the original


class ContextItem(Record):
    """One row of the inspector. Parts that are not log entries have negative ids."""

    item_id: int
    kind: Literal["system", "instructions", "tools", "summary", "user", "note", "reply", "result"]
    title: str
    tokens: int  # in the next request
    age_rounds: int
    state: ItemState = "live"
    pinned: bool = False
    reason: str = ""  # why it is kept, or was taken out


class Match(Record):
    """A place in the conversation, or in one of its saved outputs, where /find found its text."""

    item_id: int
    title: str
    excerpt: str  # the text around the match, on one line
    line: int  # within the item's original, from 1


class ConversationRow(Record):
    conversation_id: str
    title: str
    modified: float
    size_bytes: int
    name: str = ""
    forked_from: str = ""  # a conversation's id
    excerpt: str = ""  # where the search matched its content
    project: str = ""  # set if it was held in another folder


class RewindPoint(Record):
    item_id: int
    text: str
    at: float
    files_changed_since: int


class PastRewind(Record):
    """A rewind that can be undone."""

    rewind_id: int
    text: str  # the start of the message that it went back to
    at: float
    messages: int  # how many it set aside
    files: int  # how many it changed


class ChangedFile(Record):
    path: str  # relative to the project
    status: Literal["added", "modified", "deleted"]
    added: int = 0  # lines
    removed: int = 0
    diff: str = ""  # unified; only /diff fills it in


class Grant(Record):
    """A rule that the user allowed in answer to a question."""

    rule: str
    scope: Literal["conversation", "project"]


class FileRestore(Record):
    path: str
    diff: str
    deletes: bool
    edited_by_user: bool


class ServerRow(Record):
    name: str
    state: ServerState
    reason: str = ""
    tools_loaded: int = 0
    tools_total: int = 0
    tokens: int = 0


class ServerTool(Record):
    name: str  # as the model knows it
    description: str
    enabled: bool
    loaded: bool
    tokens: int


class Named(Record):
    name: str
    description: str = ""


class SlashCommand(Record):
    """A skill, a custom command or an MCP prompt."""

    name: str  # without the slash
    description: str
    argument_hint: str = ""


class Job(Record):
    """A command that runs in the background."""

    job_id: int
    command: str
    started: float
    exit_status: int | None = None


class FoundModel(Record):
    """A model that the first run can offer."""

    model: str
    source: str
    base_url: str | None = None
