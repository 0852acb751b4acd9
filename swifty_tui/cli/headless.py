"""The front end of `swifty-tui -p`: one turn, for scripts."""

import queue
import re
import signal
import sys
from typing import Literal

import msgspec

from swifty_tui.protocol import Backend, events
from swifty_tui.protocol.commands import (
    Command,
    DraftInstructions,
    Interrupt,
    Prompt,
    RunSlashCommand,
    split_slash_command,
)

OutputFormat = Literal["text", "json", "stream-json"]
EXIT_STATUS = {"finished": 0, "failed": 1, "stopped": 1, "interrupted": 130}
CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_headless(backend: Backend, prompt: str, output_format: OutputFormat) -> int:
    inbox: queue.SimpleQueue[events.Event | None] = queue.SimpleQueue()
    previous = [signal.signal(number, lambda *_: inbox.put(None)) for number in STOP_SIGNALS]
    backend.start(inbox.put)
    try:
        return _Run(backend, prompt, output_format).follow(inbox)
    finally:
        backend.close()
        for number, handler in zip(STOP_SIGNALS, previous, strict=True):
            signal.signal(number, handler)


class _Run:
    def __init__(self, backend: Backend, prompt: str, output_format: OutputFormat) -> None:
        self._backend = backend
        self._prompt: str | None = prompt
        self._format = output_format
        self._conversation_id = ""

    def follow(self, inbox: queue.SimpleQueue[events.Event | None]) -> int:
        """None in the inbox is a signal to stop."""
        while True:
            event = inbox.get()
            if event is None and self._prompt is None:
                self._backend.send(Interrupt())
                continue
            event = event or events.TurnFinished("interrupted")
            if self._format == "stream-json":
                _write(msgspec.json.encode(_without_history(event)).decode())
            match event:
                case events.EngineStopped():
                    _report(event.message)
                    return event.exit_status
                case events.TurnFinished():
                    self._conclude(event)
                    return EXIT_STATUS[event.outcome]
            self._note(event)

    def _note(self, event: events.Event) -> None:
        match event:
            # The engine lists its slash commands as it becomes ready.
            case events.SlashCommandsChanged() if self._prompt is not None:
                self._backend.send(_as_command(self._prompt, {command.name for command in event.commands}))
                self._prompt = None
            case events.ConversationOpened():
                self._conversation_id = event.conversation_id
            case events.Notice():
                _report(event.text)
            case events.Retrying():
                _report(
                    f"{event.reason} Attempt {event.attempt} of {event.max_attempts} in {event.seconds:.0f}s."
                )
            case events.CompactionFailed():
                _report(f"Compaction failed: {event.reason}")

    def _conclude(self, end: events.TurnFinished) -> None:
        if end.reason:
            _report(end.reason)
        if self._format == "json":
            fields = msgspec.structs.asdict(end) | {"conversation_id": self._conversation_id}
            _write(msgspec.json.encode(fields).decode())
        elif self._format == "text" and end.text:
            _write(CONTROL_CODES.sub("", end.text) if sys.stdout.isatty() else end.text)


def _as_command(prompt: str, slash_commands: set[str]) -> Command:
    found = split_slash_command(prompt)
    if found and found[0] in slash_commands:
        return RunSlashCommand(*found)
    return DraftInstructions() if prompt == "/init" else Prompt(prompt)


def _without_history(event: events.Event) -> events.Event:
    return (
        events.ConversationOpened(event.conversation_id)
        if isinstance(event, events.ConversationOpened)
        else event
    )


def _write(line: str) -> None:
    sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


def _report(text: str) -> None:
    print(f"swifty: {CONTROL_CODES.sub('', text)}", file=sys.stderr)
