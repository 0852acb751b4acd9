"""Checks the context's invariants on every request, from nothing but the request and what is on disk.

It runs on the engine's thread as the request leaves, so the log is exactly as the request saw it.
The scripted server checks the rest: pairs, thinking signatures and the window.
"""

import itertools
from pathlib import Path

from swifty_tui.conversation import entries
from swifty_tui.conversation.archive import id_of
from swifty_tui.conversation.item import as_text, message_of, spill_of
from swifty_tui.conversation.log import decode_entry
from swifty_tui.llm.child.client import LiteLLMModel
from tests.support.conversations import MARKED_PATH
from tests.support.engine import asks_for_summary
from tests.support.home import scratch_home


class Auditor:
    def __init__(self, first_prompt):
        self.requests = 0
        self._first_prompt = first_prompt
        self._logs = []  # the conversation's, after those that it was forked from
        self._offsets = [0]  # of each entry, and of the next
        self._kept = []  # the names of the saved folds and transcripts
        self._last = None
        self._edited = False  # since the last request
        self._said = {}  # by id: each message that has not yet been found in a saved file
        self._unanswered = []
        self._written_after = {}  # for each piece of reasoning, the requests that it answered

    def model(self, environment):
        model = LiteLLMModel(environment)
        complete = model.complete

        async def audited(request, on_delta):
            if not asks_for_summary(request):
                self.check(request)
            return await complete(request, on_delta)

        model.complete = audited
        return model

    def follow_fork(self, conversation_id, before_item):
        """Goes on in a fork's log. Call it between turns."""
        self._read_log()
        self._logs += scratch_home().sessions.glob(f"*-{conversation_id}.jsonl")
        if before_item is not None:
            del self._offsets[before_item + 1 :]
            self._note(before_item, entries.Rewind(before_item))

    def check(self, request):
        self._read_log()
        last, messages = self._last or request, request.messages
        assert request.system == last.system and self._first_prompt in [each.text for each in messages[:2]]

        results = {message.call_id: message.text for message in messages}
        for result in self._unanswered:
            sent = results[result.call_id]
            assert sent == result.text or sent.startswith("<persisted-output>"), "taken before it was seen"

        self._check_reasoning(messages)
        if self._edited:
            self._check_nothing_is_lost(messages)
        else:
            before = last.settings, last.tools, last.messages
            now = request.settings, request.tools, messages[: len(last.messages)]
            assert now == before, "history changed with no commit on disk"
        self._last, self._edited, self.requests = request, False, self.requests + 1

    def _check_reasoning(self, messages):
        """Reasoning goes back only after the very messages that it was written after."""
        for index, message in enumerate(messages):
            if message.thinking:
                assert hash(repr(messages[:index])) in self._written_after[repr(message.thinking)]

    def _check_nothing_is_lost(self, messages):
        sent = {as_text(message) for message in messages}
        for path in MARKED_PATH.findall("\n".join(sent)):
            assert Path(path).expanduser().is_file() or path.endswith("/tmp")
        folders = [scratch_home().outputs / id_of(log) for log in reversed(self._logs)]
        for item_id in [item_id for item_id, text in self._said.items() if text not in sent]:
            text, names = self._said.pop(item_id), itertools.chain([str(item_id)], reversed(self._kept))
            places = (folder / name for name in names for folder in folders)
            assert any(path.exists() and text in path.read_text() for path in places), "lost"

    def _read_log(self):
        if not self._logs:
            (log,) = scratch_home().sessions.iterdir()
            self._logs.append(log)
        with self._logs[-1].open("rb") as file:
            file.seek(self._offsets[-1])
            for line in file:
                self._note(len(self._offsets) - 1, decode_entry(line))
                self._offsets.append(self._offsets[-1] + len(line))

    def _note(self, entry_id, entry):
        match entry:
            case entries.UserMessage() | entries.Reply() | entries.Result():
                self._note_content(entry_id, entry)
            case entries.Rewind():
                self._said = {item_id: text for item_id, text in self._said.items() if item_id < entry.to}
                self._edited, self._unanswered = True, []
            case entries.Rewrite():
                self._kept += [f"{fold.item_ids[0]}-{fold.item_ids[-1]}" for fold in entry.folds]
                self._edited = True
            case entries.Summary():
                self._kept.append(f"transcript.{entry_id}.md")
                self._edited = True
            case entries.Pin():
                pass
            case _ if isinstance(entry, entries.Plan):
                self._edited = True
        if isinstance(entry, entries.Rewrite | entries.Summary):
            assert entry.effect.tokens_after <= entry.effect.tokens_before

    def _note_content(self, entry_id, entry):
        if spill := spill_of(entry):
            assert Path(spill.path).stat().st_size == spill.original_bytes
        else:
            self._said[entry_id] = as_text(message_of(entry))
        if isinstance(entry, entries.Result):
            self._unanswered.append(entry)
        elif isinstance(entry, entries.Reply):
            self._unanswered = []
            if entry.thinking:
                self._written_after.setdefault(repr(entry.thinking), set()).add(
                    hash(repr(self._last.messages))
                )
