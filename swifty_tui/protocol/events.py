"""What the engine tells a front end. An `item_id` is the number of an entry in the log."""

from typing import Any, Literal

from swifty_tui.base.record import Tagged
from swifty_tui.protocol.commands import Steer
from swifty_tui.protocol.values import (
    CallLabel,
    ChangedFile,
    ContextItem,
    ConversationRow,
    FileRestore,
    FoundModel,
    Gauge,
    Grant,
    ItemMark,
    Job,
    Match,
    Named,
    Origin,
    Outcome,
    PastRewind,
    PermissionMode,
    RewindPoint,
    ServerRow,
    ServerTool,
    SlashCommand,
    Spill,
    Status,
    Todo,
    Trigger,
)


class Event(Tagged):
    pass


# The session


class StatusChanged(Event, tag="status_changed"):
    status: Status


class ConversationOpened(Event, tag="conversation_opened"):
    """Replaces the transcript: at the start, and after a new conversation, a resume or a rewind."""

    conversation_id: str
    history: tuple[Event, ...] = ()


class Notice(Event, tag="notice"):
    text: str
    level: Literal["info", "warning", "error"] = "info"


class EngineStopped(Event, tag="engine_stopped"):
    """The engine cannot go on, and the front end should exit with this message."""

    message: str
    exit_status: int = 1


class SlashCommandsChanged(Event, tag="slash_commands_changed"):
    commands: tuple[SlashCommand, ...]


class TodosChanged(Event, tag="todos_changed"):
    todos: tuple[Todo, ...]


class JobsChanged(Event, tag="jobs_changed"):
    jobs: tuple[Job, ...]


class JobEnded(Event, tag="job_ended"):
    """A background job has ended by itself."""

    job: Job
    tail: str  # its last lines


class FilesChanged(Event, tag="files_changed"):
    """All the files that the conversation has changed so far."""

    files: tuple[ChangedFile, ...]


class ServersChanged(Event, tag="servers_changed"):
    servers: tuple[ServerRow, ...]


# A turn


class TurnStarted(Event, tag="turn_started"):
    pass


class TurnFinished(Event, tag="turn_finished"):
    outcome: Outcome
    reason: str = ""
    text: str = ""  # the last reply
    rounds: int = 0
    cost: float | None = None
    changed: tuple[ChangedFile, ...] = ()
    refused: tuple[str, ...] = ()  # each call that was refused, and why
    declined: bool = False  # it stopped because the provider declined to answer
    cut_off: bool = False  # it stopped because the output limit kept cutting the reply off


class QueueChanged(Event, tag="queue_changed"):
    prompts: tuple[str, ...]


class PromptReturned(Event, tag="prompt_returned"):
    """Text that goes back into the prompt box."""

    text: str


class MessageAdded(Event, tag="message_added"):
    item_id: int
    text: str
    origin: Origin = "user"
    attachments: tuple[str, ...] = ()
    spill: Spill | None = None
    command: str = ""  # for the origin "shell"; `text` is then this command and its output
    exit_status: int | None = None


class ReplyStarted(Event, tag="reply_started"):
    """A request has gone out."""


class TextStreamed(Event, tag="text_streamed"):
    text: str


class ReasoningStreamed(Event, tag="reasoning_streamed"):
    text: str


class CallStreamed(Event, tag="call_streamed"):
    """The model is writing a tool call, of `chars` so far."""

    name: str
    chars: int


class ReplyDiscarded(Event, tag="reply_discarded"):
    """What was streamed since `ReplyStarted` is void."""


class ReplyLost(Event, tag="reply_lost"):
    """What was streamed could not be logged, so the model will never see it."""


class ReplyFinished(Event, tag="reply_finished"):
    """Has the whole of what was streamed. In a history it stands alone."""

    item_id: int
    text: str
    reasoning: str = ""
    interrupted: bool = False


class Retrying(Event, tag="retrying"):
    attempt: int
    max_attempts: int
    seconds: float
    reason: str


class ToolStarted(Event, tag="tool_started"):
    call_id: str
    name: str
    arguments: dict[str, Any]
    parent_call_id: str | None = None  # set for the steps of a delegated task
    label: CallLabel = CallLabel()


class CommandStarted(Event, tag="command_started"):
    """A call's command has been allowed, and runs now."""

    call_id: str
    confined: bool


class ToolProgressed(Event, tag="tool_progressed"):
    call_id: str
    tail: str  # the latest lines, replacing those sent before


class ToolFinished(Event, tag="tool_finished"):
    """In a history, and for a call that never started, it stands alone."""

    item_id: int
    call_id: str
    name: str
    arguments: dict[str, Any]
    output: str
    failed: bool = False
    seconds: float = 0.0
    diff: str = ""  # unified; a command's may cover several files
    exit_status: int | None = None
    spill: Spill | None = None
    parent_call_id: str | None = None
    label: CallLabel = CallLabel()
    confined: bool | None = None  # whether its command ran in the sandbox; None if it ran none


# The context


class GaugeChanged(Event, tag="gauge_changed"):
    gauge: Gauge


class ItemsMarked(Event, tag="items_marked"):
    marks: tuple[ItemMark, ...]


class CompactionStarted(Event, tag="compaction_started"):
    """Comes only before a summary, and is ended by `CompactionFailed` or a `Compacted` that is no snip."""

    trigger: Trigger


class CompactionProgressed(Event, tag="compaction_progressed"):
    tokens: int


class Compacted(Event, tag="compacted"):
    trigger: Trigger
    method: Literal["snip", "summary", "digest", "spill"]
    committed: bool
    epoch: int
    messages_removed: int
    tokens_before: int
    tokens_after: int
    reason: str = ""  # why nothing was committed
    summary: str = ""
    item_id: int | None = None


class CompactionFailed(Event, tag="compaction_failed"):
    reason: str
    breaker_open: bool = False


class SummaryEdited(Event, tag="summary_edited"):
    item_id: int
    summary: str


class CompactionUndone(Event, tag="compaction_undone"):
    item_id: int


# Questions, each settled by an `Answer` with its id


class Question(Event):
    question_id: int


class ApprovalRequested(Question, tag="approval_requested"):
    tool: str
    subject: str  # the whole command, the path, the URL or the arguments
    reason: str
    diff: str = ""
    always_rules: tuple[str, ...] = ()  # what "always" would remember; empty if it is not on offer
    conversation_rules: tuple[str, ...] = ()  # the same for "conversation"
    call_id: str = ""
    offers_auto: bool = False
    outside_sandbox: bool = False  # the command asks to leave the sandbox


class ChoiceRequested(Question, tag="choice_requested"):
    """The model asks the user to choose. The user may also answer in their own words."""

    question: str
    options: tuple[str, ...]
    multiple: bool = False
    call_id: str = ""


class PlanProposed(Question, tag="plan_proposed"):
    plan: str  # Markdown
    modes: tuple[PermissionMode, ...]  # those in which it can be carried out, the recommended one first
    call_id: str = ""


class FormRequested(Question, tag="form_requested"):
    """An MCP server wants values for a flat JSON schema, or wants the user to open `url`."""

    server: str
    message: str
    schema: dict[str, Any]
    url: str = ""


class TrustRequested(Question, tag="trust_requested"):
    project: str
    settings: tuple[str, ...]  # exactly what would run or change
    contents: tuple[str, ...]  # the project's instructions, skills and commands


class SetupRequested(Question, tag="setup_requested"):
    found: tuple[FoundModel, ...]
    error: str = ""


class QuestionAnswered(Event, tag="question_answered"):
    question_id: int


class QuestionWithdrawn(Event, tag="question_withdrawn"):
    question_id: int


# Replies to a front end's own questions


class Synced(Event, tag="synced"):
    pass


class MentionsCompleted(Event, tag="mentions_completed"):
    query: str
    mentions: tuple[str, ...]  # without the "@"


class ConversationsListed(Event, tag="conversations_listed"):
    conversations: tuple[ConversationRow, ...]
    query: str = ""


class ModelsListed(Event, tag="models_listed"):
    """What the server or provider offers, as names that `SwitchModel` takes."""

    models: tuple[str, ...]
    error: str = ""  # why the list could not be had


class GrantsListed(Event, tag="grants_listed"):
    grants: tuple[Grant, ...]
    rules: tuple[Named, ...] = ()  # those of the configuration, each described by its effect


class DiffShown(Event, tag="diff_shown"):
    scope: Literal["turn", "conversation"]
    files: tuple[ChangedFile, ...]


class Found(Event, tag="found"):
    query: str
    matches: tuple[Match, ...]  # newest first
    more: bool = False  # whether the search stopped at its limit


class AsideStreamed(Event, tag="aside_streamed"):
    text: str


class AsideAnswered(Event, tag="aside_answered"):
    """Ends every `AskAside`, with the whole answer or with why there is none."""

    question: str
    text: str
    failed: bool = False


class RewindPointsListed(Event, tag="rewind_points_listed"):
    points: tuple[RewindPoint, ...]
    past: tuple[PastRewind, ...] = ()  # newest first


class RewindPreviewed(Event, tag="rewind_previewed"):
    item_id: int
    messages_removed: int
    files: tuple[FileRestore, ...]


class ContextListed(Event, tag="context_listed"):
    items: tuple[ContextItem, ...]
    pinned_tokens: int
    pin_budget: int


class ItemRead(Event, tag="item_read"):
    """The whole original: `text`, or the file at `path` if it was spilled. A summary gives its own text."""

    item_id: int
    title: str
    text: str = ""
    path: str | None = None


class SteerPreviewed(Event, tag="steer_previewed"):
    steer: Steer
    refusal: str = ""
    items: int = 0
    tokens_freed: int = 0  # negative if the context grows
    tokens_rebilled: int = 0  # cached now, and billed afresh after the change
    cost: float | None = None


class ServerDescribed(Event, tag="server_described"):
    """Sent again whenever the server last asked about changes."""

    server: ServerRow
    tools: tuple[ServerTool, ...]
    resources: tuple[Named, ...]
    prompts: tuple[Named, ...]
    log: str
