"""What a front end can ask of the engine."""

import re
from typing import Any, Literal

from swifty_tui.base.record import Record
from swifty_tui.protocol.values import PermissionMode, SteerAction


class Command(Record):
    pass


# Talking


class Prompt(Command):
    """Starts a turn, or joins the running one at its next round. The engine attaches `@` mentions."""

    text: str


class RunShell(Command):
    """The user's own `!command`. The model sees it and its output with the next prompt."""

    command: str


class RunSlashCommand(Command):
    name: str
    arguments: str = ""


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


class CompleteMention(Command):
    query: str


# Answers to the engine's questions


class Answer(Command):
    question_id: int


class AnswerApproval(Answer):
    choice: Literal["once", "always", "no"]
    reason: str = ""


class AnswerForm(Answer):
    action: Literal["accept", "decline", "cancel"]
    values: dict[str, Any] | None = None


class AnswerTrust(Answer):
    trusted: bool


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


class NewConversation(Command):
    pass


class ListConversations(Command):
    pass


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


class StopJob(Command):
    job_id: int


# The context


class Compact(Command):
    focus: str = ""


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
