"""Plays a recording in pi's format through Swifty's context code, and prices every request.

It measures cost only: the recorded model says the same things whatever is left in its context.
"""

import argparse
import asyncio
import collections
import gzip
import json
import os
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from unittest import mock

from swifty_tui.config.schema import CompactionSettings, ModelSettings
from swifty_tui.context.compactor import Compactor
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import FORMAT, Header, Result, Setup, UserMessage
from swifty_tui.conversation.log import Log
from swifty_tui.conversation.narration import as_object
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.conversation.reads import known_version
from swifty_tui.llm.interface import Completion, ModelInfo, ToolCall, Usage
from swifty_tui.llm.tokens import FRAME_TOKENS, count_message
from swifty_tui.tools.builtin.bash import only_prints_files
from swifty_tui.tools.interface import FileChange, FileRead, ResultFacts
from tests.support.home import scratch_home

TIMINGS = ("never", "always", "pressure", "auto")
READ_PRICE, WRITE_PRICE, OUTPUT_PRICE = 0.1, 1.25, 5
CACHE_SECONDS = 300
LOOKBACK_MESSAGES = 10
FIXED_TOKENS, SUMMARY_TOKENS = 2_000, 3_000
TOOLS = {"read": "ReadFile", "edit": "EditFile", "write": "WriteFile", "bash": "Bash"}
ARGUMENTS = {"path": "file_path", "oldText": "old_string", "newText": "new_string"}
PI_PAGE_LINES = 2_000


class Provider:
    """Bills as Anthropic does: a prefix is cached only where a request placed a breakpoint."""

    def __init__(self):
        self.now = 0.0
        self.bill = 0.0
        self.summaries = 0
        self._expiry = {}
        self._sizes = {}

    def charge(self, request):
        prefixes = [(hash(request.system), FIXED_TOKENS)]
        for message in request.messages:
            if (key := hash(message)) not in self._sizes:
                self._sizes[key] = count_message(message)
            prefixes.append((hash((prefixes[-1][0], key)), prefixes[-1][1] + self._sizes[key]))
        marks = [0, *(index + 1 for index in request.breakpoints)]
        near = [prefix for mark in marks for prefix in prefixes[max(mark - LOOKBACK_MESSAGES, 0) : mark + 1]]
        cached = max((size for key, size in near if self._expiry.get(key, 0) > self.now), default=0)
        self._expiry.update((prefixes[mark][0], self.now + CACHE_SECONDS) for mark in marks)
        self.bill += READ_PRICE * cached + WRITE_PRICE * (prefixes[-1][1] - cached)
        return Usage(prefixes[-1][1], 0, cached)

    async def complete(self, request, on_delta):
        """Only summaries are asked for; the recording has every other reply."""
        self.summaries += 1
        self.bill += OUTPUT_PRICE * SUMMARY_TOKENS
        return Completion(f"<summary>{' note' * SUMMARY_TOKENS}</summary>", usage=self.charge(request))


class Files:
    """What the recording shows of each file. A read that contradicts an earlier one is a new version."""

    def __init__(self):
        self._versions = collections.Counter()
        self._lines = collections.defaultdict(dict)
        self.reads = collections.defaultdict(list)

    def read(self, arguments, text):
        path, first = arguments["file_path"], int(arguments.get("offset") or 1)
        lines = dict(enumerate(text.split("\n"), first))
        if any(self._lines[path].get(number, line) != line for number, line in lines.items()):
            self._bump(path)
        self._lines[path].update(lines)
        self.reads[path].append((arguments, text))
        whole = first == 1 and "limit" not in arguments and len(lines) < PI_PAGE_LINES
        return ResultFacts(
            read=FileRead(path, str(self._versions[path]), first, max(lines), whole), document=True
        )

    def change(self, arguments):
        path = arguments["file_path"]
        if "content" in arguments:
            self.reads[path].append(({"file_path": path}, arguments["content"]))
        return ResultFacts(
            changed=FileChange(path, self._bump(path), str(self._versions[path] - 1), None, "")
        )

    def facts_of_reread(self, arguments, text):
        path, first = arguments["file_path"], int(arguments.get("offset") or 1)
        whole = first == 1 and "limit" not in arguments
        read = FileRead(path, str(self._versions[path]), first, first + text.count("\n"), whole)
        return ResultFacts(read=read, document=True)

    def _bump(self, path):
        self._versions[path] += 1
        self._lines[path].clear()
        return str(self._versions[path])


class Replay:
    def __init__(self, folder, window, timing):
        self.provider, self.files = Provider(), Files()
        self.edits = self.rereads = 0
        self._seen = set()
        outputs = Outputs(scratch_home().outputs / "0a1b2c3d", scratch_home())
        conversation = Conversation(
            folder, Log(folder / "log", scratch_home()), outputs, lambda: self.provider.now
        )
        conversation.append(Header(FORMAT, "replay", "replay"))
        model = ChosenModel(ModelSettings("recorded"), ModelInfo(window))
        self.context = Context(conversation, model, CompactionSettings(timing), lambda _: None)
        self.context.commit(Setup("recorded", " rule" * (FIXED_TOKENS - FRAME_TOKENS), ()))
        self.compactor = Compactor(
            self.context, self.provider, lambda _: None, lambda _: asyncio.sleep(0, ""), _raise
        )

    async def play(self, lines):
        self.compactor.begin_turn()
        calls = {}
        for at, message in lines:
            text = _text(message)
            if message["role"] == "assistant":
                recorded = [_call(block) for block in message["content"] if block["type"] == "toolCall"]
                await self._reread_for(recorded)
                calls = await self._reply(text, recorded)
            elif message["role"] == "user":
                self._close_open_calls()
                self.context.add_message(UserMessage(text))
            elif message["role"] == "toolResult" and message["toolCallId"] in calls:
                self._result(calls.pop(message["toolCallId"]), text, message.get("isError", False))
            self._seen.update(text.split("\n"))
            # A request goes out as soon as the message before it is there.
            self.provider.now = at
        self.context.conversation.log.close()

    async def _reply(self, text, calls):
        self._close_open_calls()
        await self.compactor.make_room()
        outgoing = self.context.next_request()
        usage = self.provider.charge(outgoing.request)
        reply = self.context.add_reply(outgoing, Completion(text, calls=tuple(calls), usage=usage))
        self._seen.update(line for call in calls for line in _argument_lines(call))
        await asyncio.sleep(0.001)  # a summary in the background gets its turn
        return {call.id: kept for call, kept in zip(calls, reply.calls, strict=True)}

    def _result(self, call, text, failed):
        arguments, facts = as_object(call.arguments), ResultFacts()
        if call.name == "Bash":
            document = not failed and only_prints_files(arguments.get("command", ""))
            facts = ResultFacts(exit_status=int(failed), document=document)
        elif call.name in TOOLS.values() and not failed:
            facts = (
                self.files.read(arguments, text) if call.name == "ReadFile" else self.files.change(arguments)
            )
        self.context.add_result(Result(call.id, call.name, text, failed, facts=facts))

    def _close_open_calls(self):
        for call in self.context.view.open_calls:
            self.context.add_result(Result(call.id, call.name, "Interrupted.", failed=True))

    async def _reread_for(self, calls):
        """Charges a round if a line that an edit quotes has left, or EditFile would want a fresh read."""
        for edit in (as_object(call.arguments) for call in calls if call.name == "EditFile"):
            self.edits += 1
            path, quoted = edit.get("file_path"), set(edit.get("old_string", "").split("\n")) & self._seen
            gone = quoted - self._lines_in_context()
            if not self.files.reads[path] or (not gone and known_version(self.context.view, path)):
                continue
            self.rereads += 1
            reads = reversed(self.files.reads[path])
            arguments, text = max(reads, key=lambda read: len(quoted.intersection(read[1].split("\n"))))
            text = "\n".join([text, *sorted(quoted.difference(text.split("\n")))])
            call = ToolCall(f"reread_{self.rereads}", "ReadFile", json.dumps(arguments))
            await self._reply("", [call])
            facts = self.files.facts_of_reread(arguments, text)
            self.context.conversation.append(Result(call.id, call.name, text, facts=facts))

    def _lines_in_context(self):
        lines = set()
        for item in self.context.view.live:
            lines.update(item.message.text.split("\n"))
            lines.update(line for call in item.message.calls for line in _argument_lines(call))
        return lines


def _raise(error):
    raise error


def _argument_lines(call):
    return [line for value in as_object(call.arguments).values() for line in str(value).split("\n")]


def _text(message):
    content = message.get("content", "")
    return (
        content if isinstance(content, str) else "\n".join(b["text"] for b in content if b["type"] == "text")
    )


def _call(block):
    arguments = {ARGUMENTS.get(name, name): value for name, value in block["arguments"].items()}
    return ToolCall(
        block["id"], TOOLS.get(block["name"], block["name"]), json.dumps(arguments, ensure_ascii=False)
    )


def read_recording(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        entries = [json.loads(line) for line in file if line.strip()]
    messages = [entry for entry in entries if entry.get("type") == "message"]
    # One file may be named by a relative path and by an absolute one, which the real tools resolve.
    project = next((entry["cwd"] + "/" for entry in entries if "cwd" in entry), "")
    for entry in messages:
        for block in entry["message"]["content"] if entry["message"]["role"] == "assistant" else ():
            if named := block.get("arguments", {}).get("path"):
                block["arguments"]["path"] = os.path.normpath(str(named).removeprefix(project))
    return [(datetime.fromisoformat(entry["timestamp"]).timestamp(), entry["message"]) for entry in messages]


def replay(lines, window):
    figures = {}
    for timing in TIMINGS:
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, HOME=folder):
            run = Replay(Path(folder), window, timing)
            asyncio.run(run.play(lines))
        bill, summaries = round(run.provider.bill), run.provider.summaries
        figures |= {f"bill_{timing}": bill, f"summaries_{timing}": summaries}
        print(f"{timing:9}{bill:14,}  summaries {summaries}, re-reads {run.rereads}")
    return figures | {"rereads": run.rereads, "edits": run.edits}


def main():
    parser = argparse.ArgumentParser(prog="make replay", description=__doc__)
    parser.add_argument("recording", type=Path, help=".jsonl or .jsonl.gz")
    parser.add_argument("--window", type=int, default=200_000)
    options = parser.parse_args()
    try:
        lines = read_recording(options.recording)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"{options.recording} is not a recording in pi's format: {error!r}")
    print(json.dumps(replay(lines, options.window)))


if __name__ == "__main__":
    main()
