"""What a front end can ask of the engine."""

import re
from typing import Any, Literal

from swifty_tui.base.record import Record
from swifty_tui.protocol.values import Attachment, Grant, PermissionMode, SteerAction


class Command(Record):
    pass


# Talking


class Prompt(Command):
    """Starts a turn, or joins the running one at its next round. The engine attaches `@` mentions."""

    text: str
    attachments: tuple[Attachment, ...] = ()
    shown: str = ""  # what the transcript shows in place of a text that Swifty wrote
    pinned: bool = False


class RunShell(Command):
    """The user's own `!command`. The model sees it and its output with the next prompt."""

    command: str
    hidden: bool = False  # `!!command`, of which the model sees nothing


class RunSlashCommand(Command):
    name: str
    arguments: str = ""
    attachments: tuple[Attachment, ...] = ()


def split_slash_command(text: str) -> tuple[str, str] | None:
    """Returns the name and the arguments of `/name arguments`, or None for any other text."""
    found = re.fullmatch(r"/(\S+)\s*(.*)", text, re.DOTALL)
    return (found[1], found[2]) if found else None


class Retry(Command):
    """Takes up a turn that failed or was interrupted, with no new message."""


class TakeBack(Command):
    """Withdraws the newest queued prompt; answered by `PromptReturned`."""


class Interrupt(Command):
    pass


class Sync(Command):
    """Answered by `Synced` once the commands before it have been carried out."""


class CompleteMention(Command):
    query: str


# Answers to the engine's questions


class Answer(Command):
    question_id: int


class AnswerApproval(Answer):
    """The choices "conversation" and "always" grant the question's rules; "auto" switches to that mode."""

    choice: Literal["once", "conversation", "always", "auto", "no"]
    reason: str = ""


class AnswerChoice(Answer):
    """The options that the user chose, or their own words. Empty if they dismissed the question."""

    chosen: tuple[str, ...] = ()


class AnswerPlan(Answer):
    """Approves a plan if `mode` is set. Otherwise it goes back to the model with the feedback."""

    mode: PermissionMode | None = None
    plan: str = ""  # the user's edit of it, if any
    feedback: str = ""
    clean_context: bool = False  # go on in a new conversation that holds only the plan


class AnswerForm(Answer):
    action: Literal["accept", "decline", "cancel"]
    values: dict[str, Any] | None = None


class AnswerTrust(Answer):
    trusted: bool | None  # None leaves it open, to be asked again at the next `Reload`


class AnswerSetup(Answer):
    """The engine tries the model, then saves it, or asks again with the reason."""

    model: str
    base_url: str | None = None
    api_key: str | None = None


# The session


class SetPermissionMode(Command):
    mode: PermissionMode


class SwitchModel(Command):
    name: str


class ListModels(Command):
    pass


class SetEffort(Command):
    level: str  # empty for the model's default


class ListGrants(Command):
    pass


class RevokeGrant(Command):
    """Answered by `GrantsListed`."""

    grant: Grant


class Reload(Command):
    """Reads the configuration, instructions, skills, commands and agents again."""


class DraftInstructions(Command):
    """/init: starts a turn in which the model drafts an AGENTS.md."""


class NameConversation(Command):
    name: str


class Fork(Command):
    """Goes on in a copy: from now, or from just before a message, which comes back as `PromptReturned`."""

    item_id: int | None = None


class NewConversation(Command):
    pass


class ListConversations(Command):
    query: str = ""  # searched for in names and content


class ResumeConversation(Command):
    conversation_id: str


class Export(Command):
    path: str = ""


class ListRewindPoints(Command):
    pass


class PreviewRewind(Command):
    item_id: int


class Rewind(Command):
    """Goes back to just before a user message, which comes back as `PromptReturned`."""

    item_id: int
    conversation: bool
    files: bool
    overwrite_user_edits: bool = False


class UndoRewind(Command):
    """Reopens the branch that a rewind left, and puts its files back."""

    rewind_id: int


class ShowDiff(Command):
    scope: Literal["turn", "conversation"] = "turn"


class StopJob(Command):
    job_id: int


# The context


class Compact(Command):
    focus: str = ""


class Find(Command):
    query: str


class AskAside(Command):
    """/btw: a question that is answered from the context and leaves nothing in it. `Interrupt` ends it."""

    question: str


class ListContext(Command):
    pass


class ReadItem(Command):
    item_id: int


class Steer(Command):
    """With `preview`, answered by `SteerPreviewed` and nothing changes."""

    action: SteerAction
    item_ids: tuple[int, ...] = ()
    text: str = ""  # the new summary
    preview: bool = False


# MCP servers


class ServerCommand(Command):
    server: str


class ToggleServer(ServerCommand):
    enabled: bool


class ToggleServerTool(ServerCommand):
    tool: str
    enabled: bool


class ReconnectServer(ServerCommand):
    """Also starts the browser sign-in of a server that needs one."""


class DescribeServer(ServerCommand):
    pass
