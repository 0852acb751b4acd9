"""What a tool is. A call is first prepared, then judged by the permissions, then run."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, Protocol

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.execution.runner import CommandRunner
from swifty_tui.extensions.prompts import Skill
from swifty_tui.llm.interface import Image, ToolSpec
from swifty_tui.project import files
from swifty_tui.protocol.values import CallKind, Todo


class FileRead(Record, omit_defaults=True):
    path: str  # absolute, links resolved
    version: str
    first_line: int
    last_line: int
    whole: bool
    last_page: bool = False


class FileChange(Record):
    path: str  # absolute, links resolved
    version: str
    previous_version: str | None  # None for a new file
    backup: str | None  # a file with the previous bytes
    diff: str


class FileUpdate(Record):
    """A command or a hook changed a file that the model had read, and the model was shown the diff."""

    path: str  # absolute, links resolved
    version: str
    previous_version: str


class ResultFacts(Record, omit_defaults=True):
    """What a result means to the engine, apart from its text. Stored in the log."""

    read: FileRead | None = None
    changed: FileChange | None = None
    exit_status: int | None = None
    document: bool = False  # something to work from, so never snipped only to save money
    discovered: tuple[ToolSpec, ...] = ()
    skill: str | None = None
    todos: tuple[Todo, ...] | None = None
    updated: tuple[FileUpdate, ...] = ()  # these follow `changed`


@dataclass(frozen=True)
class ToolOutput:
    """A call's result. If `saved` is set, that file has the whole output, and `text` its start and end."""

    text: str
    failed: bool = False
    facts: ResultFacts = ResultFacts()  # noqa: RUF009
    images: tuple[Image, ...] = ()
    saved: Path | None = None
    waited: bool = False  # the call waited for something that still runs, so repeating it is no loop


class Jobs(Protocol):
    """A session's background commands. Each method returns what the job has printed since the last look."""

    async def start(self, command: str, confined: bool, context: "ToolContext") -> ToolOutput: ...

    async def read(self, job_id: int, wait: float, context: "ToolContext") -> ToolOutput: ...

    async def stop(self, job_id: int) -> None: ...

    def command_of(self, job_id: int) -> str:
        """Raises `ToolError` if there is no such job."""


async def _no_editor(path: Path) -> None:
    return None


async def _no_user(*_: object) -> NoReturn:
    raise ToolError("Nobody is here to answer. Decide for yourself, or end your turn and say what you need.")


@dataclass(frozen=True)
class ToolContext:
    """What one call may use."""

    call_id: str
    project: Path
    home: Home
    environment: Mapping[str, str]  # as it was at launch
    mask: Masker
    max_chars: int  # a result above either limit is spilled
    max_tokens: int
    sees_images: bool
    # The version of a file that the model has in its context, from a read or from its own write.
    known_version: Callable[[Path], str | None]
    # Whether reading a file needs no question, for searches that pass through many.
    may_read: Callable[[Path], bool]
    # Creates an empty private file with this suffix among the conversation's saved outputs.
    new_file: Callable[[str], Path]
    # Shows the latest lines of a running call.
    progress: Callable[[str], None]
    # Like `may_read`, for the files of a folder outside the project whose search was approved.
    may_read_outside: Callable[[Path], bool]
    commands: CommandRunner
    jobs: Jobs
    skills: Mapping[str, Skill]
    # Runs a task in a fresh context, and returns its report. A named kind of task comes as `kind=`.
    delegate: Callable[..., Awaitable[str]]
    # Whether the model has seen this text of a file through a command or a search.
    has_seen_text: Callable[[Path, str], bool] = lambda path, text: False
    # Whether the model has all of this version of a file, and not only some pages.
    has_seen_all: Callable[[Path, str], bool] = lambda path, version: True
    # Asks a question with choices, of which the user may or may not pick several. Empty if it was dismissed.
    ask_user: Callable[[str, tuple[str, ...], bool], Awaitable[tuple[str, ...]]] = _no_user
    # Shows a plan for approval, and returns what to tell the model.
    propose_plan: Callable[[str], Awaitable[str]] = _no_user
    # The text that the user's editor holds for a file, saved or not.
    unsaved_text: Callable[[Path], Awaitable[str | None]] = _no_editor

    def locate(self, name: str) -> Path:
        files.require_project(self.project)
        return files.locate(name, self.project, self.home)

    def display_name(self, path: Path) -> str:
        return files.display_name(path, self.project, self.home)


@dataclass(frozen=True)
class Action:
    """A prepared call: what it would do, and the means to do it."""

    tool: str  # the name that rules see
    # "shell" has a command line as its subject; "external" is an MCP call; "none" touches only Swifty.
    kind: Literal["read", "write", "shell", "external", "fetch", "none"]
    subject: str  # an absolute path, a command line, a URL or arguments as JSON
    run: Callable[[], Awaitable[ToolOutput]]
    diff: str = ""
    # Runs a command in the sandbox. None if the call asks to run outside it, or is no command.
    run_confined: Callable[[], Awaitable[ToolOutput]] | None = None


@dataclass(frozen=True)
class Traits:
    """What the rest of Swifty needs to know about a tool, so that nothing else goes by its name."""

    kind: CallKind = "other"
    read_only: bool = False  # neighbouring calls of such tools run side by side
    always_loaded: bool = False  # its definition is in every request
    usage: str = ""  # for any other tool, the few words by which CallTool's description offers it
    needs: Literal["skills", "user"] | None = None  # a delegated task has no user
    subject: Callable[[Mapping[str, Any]], object] = lambda _: None  # puts arguments of any shape into words
    path: str = ""  # the argument that names a file or folder
    written: str = ""  # the argument that may hold a long text, which a snip can take out
    replaces_file: bool = False  # that argument is the file's whole content


def argument(name: str) -> Callable[[Mapping[str, Any]], object]:
    return lambda arguments: arguments.get(name)


def clean(name: str) -> str:
    """Returns a tool's name with only the characters that every provider accepts."""
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    @property
    def traits(self) -> Traits: ...

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        """Works out what a call with checked arguments would do, and changes nothing. Raises `ToolError`."""


Schema = dict[str, Any]


def field(kind: str, description: str = "", **constraints: Any) -> Schema:
    return {"type": kind, **({"description": description} if description else {}), **constraints}


def tool_spec(name: str, description: str, required: Schema, optional: Schema | None = None) -> ToolSpec:
    properties = required | (optional or {})
    return ToolSpec(name, description, field("object", properties=properties, required=list(required)))
