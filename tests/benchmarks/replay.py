"""Plays recordings in pi's format through Swifty's context code, and prices every request.

It measures cost and what is at hand, not the quality of the work: the recorded model says the same things
whatever is left in its context. docs/context.md states the accounting.
"""

import argparse
import asyncio
import gzip
import json
import sys
import tempfile
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path
from unittest import mock

from msgspec.structs import replace

from swifty_tui.base.paths import Home
from swifty_tui.config.schema import CompactionSettings, ModelSettings
from swifty_tui.context.budget import SPILL_CHARS
from swifty_tui.context.compactor import Compactor
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import FORMAT, Header, Result, Setup, UserMessage
from swifty_tui.conversation.log import Log
from swifty_tui.conversation.outputs import Outputs
from swifty_tui.llm import tokens
from swifty_tui.llm.interface import Completion, Message, ToolCall
from swifty_tui.tools.builtin.bash import only_prints_files
from swifty_tui.tools.builtin.read import DEFAULT_LINES, numbered
from swifty_tui.tools.interface import FileChange, FileRead, ResultFacts
from tests.benchmarks import replay_provider as provider
from tests.benchmarks.replay_provider import Provider, count_tokens, lines_of, names_of, texts_of

TOOLS = {"read": "ReadFile", "edit": "EditFile", "write": "WriteFile", "bash": "Bash"}
ARGUMENTS = {"path": "file_path", "oldText": "old_string", "newText": "new_string"}
LOOKUP_OUTPUT_TOKENS = 60
NAME_LOOKUP_TOKENS = 600
UNKNOWN_READ_TOKENS = 1_500
QUOTED_AT_HAND = 0.8


class Files:
    """What the recording shows of each file. A read that contradicts an earlier one is a new version."""

    def __init__(self):
        self._versions = Counter()
        self._lines = defaultdict(dict)
        self.reads = defaultdict(list)

    def read(self, arguments, text):
        """Returns the page as ReadFile gives it, and its facts."""
        path, offset = arguments.get("file_path", ""), arguments.get("offset")
        first = max(offset, 1) if isinstance(offset, int) else 1
        lines = dict(enumerate(text.split("\n"), first))
        if any(self._lines[path].get(number, line) != line for number, line in lines.items()):
            self.change(path)
        self._lines[path].update(lines)
        whole = first == 1 and not arguments.get("limit") and len(lines) < DEFAULT_LINES
        read = FileRead(path, str(self._versions[path]), first, max(lines), whole)
        return numbered(text.encode().split(b"\n"), first), ResultFacts(read=read, document=True)

    def change(self, path):
        self._versions[path] += 1
        self._lines[path].clear()
        return ResultFacts(
            changed=FileChange(path, str(self._versions[path]), str(self._versions[path] - 1), None, "")
        )


class Replay:
    def __init__(self, folder, project, window, snip, prices):
        self.provider, self._files = Provider(prices), Files()
        self.figures = self.provider.figures
        self._seen_lines, self._seen_names = set(), set()
        home = Home(folder)
        log, outputs = Log(folder / "log", home), Outputs(home.outputs / "0a1b2c3d", home)
        conversation = Conversation(project, log, outputs, lambda: self.provider.now)
        conversation.append(Header(FORMAT, "replay", str(project)))
        model = ChosenModel(ModelSettings("recorded"), replace(self.provider.info, window=window))
        self.context = Context(conversation, model, CompactionSettings(snip), lambda _: None)
        self.context.commit(Setup("recorded", " rule" * (provider.FIXED_TOKENS - tokens.FRAME_TOKENS), ()))
        self._compactor = Compactor(
            self.context, self.provider, lambda _: None, lambda _: asyncio.sleep(0, ""), _raise
        )

    async def play(self, messages):
        self._compactor.begin_turn()
        calls = {}
        self.provider.now = messages[0][0] if messages else 0
        for at, message in messages:
            text = _joined(message, "text")
            if message["role"] == "assistant" and message["content"]:
                calls = await self._play_reply(message)
                continue
            # The next request leaves as soon as the last message before it is there.
            await self._wait_until(at)
            if message["role"] == "user":
                self._see(text)
                self.context.add_message(UserMessage(text))
            elif message["role"] == "toolResult" and (call := calls.pop(message["toolCallId"], None)):
                self._add_result(call, text, message.get("isError", False), message.get("document", False))
        await self._wait_until(float("inf"))  # nobody comes back
        self._compactor.cancel_summary("The recording has ended.")
        self.context.conversation.log.close()
        self.figures["saved_by_snips"] = self.context.conversation.ledger.saved_by_snips
        return self.figures

    async def _wait_until(self, moment):
        warmer = self._compactor.warmer
        while (due := warmer.next_refresh) is not None and due < moment:
            self.provider.now = due
            await warmer.refresh()
        self.provider.now = max(self.provider.now, moment)

    async def _play_reply(self, message):
        """Returns the calls by their recorded ids."""
        reasoning = _joined(message, "thinking")
        calls = tuple(_call(block) for block in message["content"] if block["type"] == "toolCall")
        said = Message(
            "assistant",
            _joined(message, "text"),
            calls=calls,
            thinking=({"thinking": reasoning},) if reasoning else (),
        )
        outgoing, usage = await self._send()
        if lookups := self._lookups_for(said):
            self.figures["lookups"] += 1
            self.provider.bill_output(LOOKUP_OUTPUT_TOKENS)
            asked = self.context.add_reply(
                outgoing, Completion("", calls=tuple(call for call, _ in lookups), usage=usage)
            )
            for call, (_, text) in zip(asked.calls, lookups, strict=True):
                self._add_result(call, text, looked_up=True)
            outgoing, usage = await self._send()
        self.figures["replies"] += 1
        self.provider.bill_output(provider.size_of(said))
        reply = self.context.add_reply(
            outgoing, Completion(said.text, thinking=said.thinking, calls=calls, usage=usage)
        )
        for text in texts_of(said):
            self._see(text)
        return {call.id: kept for call, kept in zip(calls, reply.calls, strict=True)}

    async def _send(self):
        self.context.close_lost_calls()
        await self._compactor.make_room()
        for _ in range(3):
            await asyncio.sleep(0)  # a summary in the background gets its turn
        outgoing = self.context.next_request()
        return outgoing, self.provider.receive(outgoing.request)

    def _lookups_for(self, said):
        """Returns the calls, with their results, that fetch what a reply uses and its request lacks."""
        lookups = {}
        for edit in (json.loads(call.arguments) for call in said.calls if call.name == "EditFile"):
            self.figures["edits"] += 1
            quoted = lines_of(str(edit.get("old_string", ""))) & self._seen_lines
            fetched = set().union(*map(lines_of, lookups.values()))
            if sum(
                self.provider.lines[line] > 0 or line in fetched for line in quoted
            ) < QUOTED_AT_HAND * len(quoted):
                self.figures["rereads"] += 1
                path = edit.get("file_path", "")
                sources = [read for read in self._files.reads[path] if lines_of(read[1]) & quoted]
                unknown = (
                    {"file_path": path, "limit": 120},
                    _padded("\n".join(sorted(quoted)), UNKNOWN_READ_TOKENS),
                )
                arguments, text = sources[-1] if sources else unknown
                lookups[ToolCall(f"{self.figures['rereads']}", "ReadFile", json.dumps(arguments))] = text
        used = set().union(*map(names_of, texts_of(said))) & self._seen_names
        fetched = set().union(*map(names_of, lookups.values()))
        if gone := sorted(name for name in used - fetched if self.provider.names[name] <= 0):
            search = ToolCall(
                f"names{self.figures['replies']}", "Bash", json.dumps({"command": f"grep -r {gone[0]}"})
            )
            lookups[search] = _padded(" ".join(gone), NAME_LOOKUP_TOKENS)
        return list(lookups.items())

    def _add_result(self, call, text, failed=False, document=False, looked_up=False):
        arguments, facts = json.loads(call.arguments), ResultFacts(document=document)
        if call.name == "ReadFile" and not failed:
            if not looked_up:
                self._files.reads[arguments.get("file_path", "")].append((arguments, text))
            text, facts = self._files.read(arguments, text)
        elif call.name == "Bash":
            document = not failed and only_prints_files(str(arguments.get("command", "")))
            facts = ResultFacts(exit_status=int(failed), document=document)
        elif call.name in ("EditFile", "WriteFile") and not failed:
            facts = self._files.change(arguments.get("file_path", ""))
        result = Result(call.id, call.name, text, failed, facts=facts)
        if facts.read and (looked_up or len(text) > SPILL_CHARS):
            self.context.conversation.append(result)  # whole, as ReadFile gives it in pages
        else:
            self.context.add_result(result)
        self._see(self.context.view.live[-1].message.text)

    def _see(self, text):
        self._seen_lines.update(lines_of(text))
        self._seen_names.update(names_of(text))


def _raise(error):
    raise error


def _padded(text, size):
    return f"{text}\n{' line' * (size - count_tokens(text) - 1)}"


def _joined(message, kind):
    content = message.get("content", "")
    if isinstance(content, str):
        return content if kind == "text" else ""
    return "\n".join(block[kind] for block in content if block["type"] == kind)


def _call(block):
    arguments = {ARGUMENTS.get(name, name): value for name, value in block["arguments"].items()}
    return ToolCall(
        block["id"], TOOLS.get(block["name"], block["name"]), json.dumps(arguments, ensure_ascii=False)
    )


def read_recording(path):
    """Returns the project's folder, and each message with its time."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        entries = [json.loads(line) for line in file if line.strip()]
    project = Path(next((entry["cwd"] for entry in entries if "cwd" in entry), "/project"))
    messages = [entry for entry in entries if entry.get("type") == "message"]
    return project, [
        (datetime.fromisoformat(entry["timestamp"]).timestamp(), entry["message"]) for entry in messages
    ]


def play(recording, window, snip, prices):
    """Returns the figures of one recording under one setting."""
    # Each text is counted once, however often it is replayed.
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(tokens, "count_tokens", count_tokens):
        return asyncio.run(Replay(Path(folder), recording[0], window, snip, prices).play(recording[1]))


def compare(recordings, window, openai=False):
    """Prints a line for each recording, and returns the pooled figures."""

    def run(snip, prices):
        return [play(recording, window, snip, prices) for recording in recordings.values()]

    baselines = {prices: run("never", prices) for prices in (["openai"] if openai else ["5m", "1h"])}
    cache = min(baselines, key=lambda prices: sum(figures["bill"] for figures in baselines[prices]))
    baseline, auto = baselines[cache], run("auto", "openai" if openai else "5m")
    rows = dict(zip(recordings, zip(baseline, auto, strict=True), strict=True))
    worst = min(rows, key=lambda name: _ratio(*rows[name]))
    rows["all"] = pooled_baseline, pooled = _pool(baseline), _pool(auto)
    for name, (before, after) in rows.items():
        bills = (
            f"baseline {before['bill']:12,.0f}  auto {after['bill']:12,.0f}  {_ratio(before, after):5.2f}x"
        )
        print(f"{name:14} {bills}  look-ups {before['lookups']} and {after['lookups']} in {after['replies']}")
    print(f"Baseline: `snip: never`, {cache} cache. Worst: {worst}: {_ratio(*rows[worst]):.2f}x.")
    bills = {"bill_baseline": round(pooled_baseline["bill"]), "bill_auto": round(pooled["bill"])}
    return bills | {name: pooled[name] for name in ("lookups", "replies", "rereads", "edits")}


def _pool(runs):
    pooled = Counter()
    for figures in runs:
        pooled.update(figures)
    return pooled


def _ratio(baseline, auto):
    return baseline["bill"] / auto["bill"] if auto["bill"] else 1.0


def main(argv=None):
    parser = argparse.ArgumentParser(prog="make replay", description=__doc__)
    parser.add_argument("recording", type=Path, help="a .jsonl or .jsonl.gz file, or a folder of them")
    parser.add_argument("--window", type=int, default=200_000)
    parser.add_argument(
        "--openai", action="store_true", help="use OpenAI's prices and cache, not Anthropic's"
    )
    options = parser.parse_args(argv)
    given, recordings = options.recording, {}
    for path in sorted([*given.glob("*.jsonl"), *given.glob("*.jsonl.gz")]) if given.is_dir() else [given]:
        try:
            recordings[path.name] = read_recording(path)
        except (OSError, ValueError, KeyError, AttributeError, EOFError) as error:
            sys.exit(f"{path} is not a recording in pi's format: {error!r}")
    if not any(messages for _, messages in recordings.values()):
        sys.exit(f"{given} holds no recorded messages.")
    print(json.dumps(compare(recordings, options.window, options.openai)))


if __name__ == "__main__":
    main()
