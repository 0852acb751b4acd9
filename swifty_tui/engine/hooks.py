"""The user's own commands, run at four points of a turn with the facts as JSON on stdin."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from swifty_tui.base.record import Record
from swifty_tui.base.text import first_line, format_bytes, last_line
from swifty_tui.config.schema import Hook, HookSettings
from swifty_tui.execution.processes import run_command

MAX_OUTPUT_BYTES = 16 << 10


class Offer(Record, forbid_unknown_fields=True):
    """A message with which the turn would go on."""

    text: Annotated[str, msgspec.Meta(pattern=r"\S")]
    kind: Literal["generic", "verify", "truncation"] = "generic"
    visible: bool = True


@dataclass(frozen=True)
class _Answer:
    output: str
    errors: str
    failure: str  # empty if it exited with 0

    @property
    def report(self) -> str:
        return "\n".join(filter(None, (self.failure, self.output, self.errors)))


class Hooks:
    def __init__(
        self,
        settings: HookSettings,
        project: Path,
        environment: Mapping[str, str],
        warn: Callable[[str], None],
    ) -> None:
        self.settings = settings
        self.project = project
        self.environment = environment
        self.warn = warn
        self.conversation = ("", "")  # its id and the path of its log

    async def before_tool(self, name: str, arguments: Mapping[str, Any]) -> str | None:
        """The refusal, if any. A guard that breaks has not said yes."""
        for hook in _for_tool(self.settings.before_tool, name):
            answer = await self._run(hook, "before_tool", tool=name, arguments=arguments)
            if answer.failure:
                return f"The call was refused. {answer.report}"
        return None

    async def after_tool(self, name: str, arguments: Mapping[str, Any], output: str, failed: bool) -> str:
        """Text for the end of the result. A failing linter is news for the model too."""
        notes = []
        for hook in _for_tool(self.settings.after_tool, name):
            answer = await self._run(
                hook, "after_tool", tool=name, arguments=arguments, output=output, failed=failed
            )
            if note := answer.report if answer.failure else answer.output:
                notes.append(f"<hook-output>\n{note}\n</hook-output>")
        return "\n".join(notes)

    async def before_compaction(self, trigger: str) -> str:
        """What the summary should dwell on."""
        hooks = self.settings.before_compaction
        outputs = [await self._ask(hook, "before_compaction", trigger=trigger) for hook in hooks]
        return "\n".join(filter(None, outputs))

    async def on_stop(self, last_reply: str, continuations: int) -> Offer | None:
        """Only JSON makes an offer, so that a chatty or broken hook cannot keep a paid model running."""
        for hook in self.settings.stop:
            output = await self._ask(hook, "stop", last_reply=last_reply, continuations=continuations)
            if output.startswith("{"):
                try:
                    return msgspec.json.decode(output, type=Offer)
                except msgspec.DecodeError as error:
                    self.warn(f"{_label(hook, 'stop')} printed an offer that is not valid: {error}")
        return None

    async def _ask(self, hook: Hook, event: str, **facts: Any) -> str:
        answer = await self._run(hook, event, **facts)
        if answer.failure:
            self.warn(f"{answer.failure} {last_line(answer.errors or answer.output, 200)}".strip())
            return ""
        return answer.output

    async def _run(self, hook: Hook, event: str, **facts: Any) -> _Answer:
        conversation_id, log_path = self.conversation
        where = {"project": str(self.project), "conversation_id": conversation_id, "log_path": log_path}
        output, errors = _Start(), _Start()
        try:
            status = await run_command(
                hook.command,
                cwd=self.project,
                environment=self.environment,
                timeout=hook.timeout,
                on_output=output.add,
                on_errors=errors.add,
                stdin=json.dumps({"event": event, **where, **facts}).encode() + b"\n",
            )
        except (OSError, ValueError) as error:
            return _Answer("", "", f"{_label(hook, event)} could not start: {error}.")
        ending = f"timed out after {hook.timeout:g} s" if status is None else f"exited with status {status}"
        return _Answer(
            output.text(), errors.text(), "" if status == 0 else f"{_label(hook, event)} {ending}."
        )


class _Start:
    """The start of a stream of any length."""

    def __init__(self) -> None:
        self.kept = b""
        self.dropped = 0

    def add(self, data: bytes) -> None:
        room = MAX_OUTPUT_BYTES - len(self.kept)
        self.kept += data[:room]
        self.dropped += max(0, len(data) - room)

    def text(self) -> str:
        text = self.kept.decode(errors="replace").strip()
        return f"{text}\n[{format_bytes(self.dropped)} more left out]" if self.dropped else text


def _for_tool(hooks: tuple[Hook, ...], name: str) -> Iterator[Hook]:
    for hook in hooks:
        if any(fnmatchcase(name, pattern.strip()) for pattern in (hook.tools or "*").split("|")):
            yield hook


def _label(hook: Hook, event: str) -> str:
    return f"The {event} hook `{first_line(hook.command, 60)}`"
