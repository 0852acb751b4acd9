"""The engine's own work, with a model that answers at once: by length of history, and on a resume."""

import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

from swifty_tui.config.schema import ModelSettings
from swifty_tui.conversation import entries
from swifty_tui.conversation.archive import start_conversation
from swifty_tui.llm.interface import Completion, ModelInfo, ToolCall
from swifty_tui.protocol import commands, events
from tests.support.conversations import prose
from tests.support.engine import Driver, write_config
from tests.support.home import scratch_home
from tests.support.pty_app import PtyApp

ROUNDS = 100
CONTINUE = (sys.executable, "-m", "swifty_tui", "--continue")
SETTINGS = ModelSettings("openai/instant", "http://127.0.0.1:9/v1", context_window=1_000_000)


class InstantModel:
    def __init__(self):
        self._numbers = itertools.count()

    async def warm_up(self):
        pass

    async def close(self):
        pass

    async def describe(self, settings):
        return ModelInfo(settings.context_window)

    async def complete(self, request, on_delta):
        number = next(self._numbers)
        arguments = f'{{"file_path": "notes", "offset": {number * 20 + 1}, "limit": 20}}'
        return Completion("Reading.", calls=(ToolCall(f"new{number}", "ReadFile", arguments),))


def record(project, messages, result_tokens, summary_every=None):
    """Writes a conversation, and returns its size in bytes."""
    conversation = start_conversation(project, scratch_home())
    conversation.append(entries.UserMessage("Begin."))
    texts = [prose(result_tokens, seed) for seed in range(50)]
    for number in range(messages // 2):
        call = ToolCall(f"call{number}", "Bash", f'{{"command": "cat part{number}"}}')
        reply = conversation.append(entries.Reply("Next.", entries.Sent(time.time(), 0), calls=(call,)))
        facts = entries.ResultFacts(exit_status=0, document=True)
        conversation.append(entries.Result(call.id, "Bash", texts[number % 50], facts=facts))
        if summary_every and number % summary_every == summary_every - 1:
            conversation.append(entries.Summary("auto", "summary", reply, "Earlier.", "Work went on.", ""))
    conversation.log.close()
    return conversation.log.path.stat().st_size


def round_ms(project, messages, summary_every=None):
    record(project, messages, 150, summary_every)
    engine = Driver(project, make_model=lambda _: InstantModel(), continue_latest=True, max_rounds=ROUNDS)
    engine.wait(events.GaugeChanged)
    engine.turn()
    started = time.process_time()
    engine.turn()
    spent = time.process_time() - started
    engine.close()
    return spent / ROUNDS * 1_000


def echo_seconds(app):
    time.sleep(0.02)
    app.read(0)
    since, sent = len(app.output), time.perf_counter()
    app.type("Ж")
    app.see("Ж", since)
    return time.perf_counter() - sent


def key_seconds(project, messages):
    record(project, messages, 150, summary_every=1_000)
    with PtyApp(Path.home(), CONTINUE, project) as app:
        app.see(f"part{messages // 2 - 1}")
        time.sleep(4)  # litellm has loaded
        return statistics.median(echo_seconds(app) for _ in range(60))


def resume(project):
    size = record(project, 24_000, 1_750, summary_every=80)
    started = time.perf_counter()
    with PtyApp(Path.home(), CONTINUE, project) as app:
        app.see("anything")
        app.type("Ж")
        app.see("Ж")
        typing, worst = time.perf_counter() - started, 0.0
        while b"part11999" not in app.output:
            worst = max(worst, echo_seconds(app))
        shown = time.perf_counter() - started
    return {
        f"resume of {size >> 20} MB: typing is drawn, s": typing,
        "resume: worst key echo while it loads, s": worst,
        "resume: the history is drawn, s": shown,
    }


def picker_seconds(project):
    for _ in range(1_000):
        record(project, 10, 150)
    engine = Driver(project, make_model=lambda _: InstantModel())
    engine.wait(events.GaugeChanged)
    started = time.perf_counter()
    engine.ask(commands.ListConversations(), events.ConversationsListed)
    seconds = time.perf_counter() - started
    engine.close()
    return seconds


def run():
    write_config(SETTINGS)
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder).resolve()
        (project / "notes").write_text(prose(60_000))
        short, key = round_ms(project, 100), key_seconds(project, 100)
        return {
            "a round after 100 messages, CPU ms": short,
            "after 2,000, all in the context, against 100": round_ms(project, 2_000) / short,
            "after 20,000, summarised every 2,000, against 100": round_ms(project, 20_100, 1_000) / short,
            "a key at 2,000 messages, against 100": key_seconds(project, 2_000) / key,
            "a key at 20,000 messages, against 100": key_seconds(project, 20_000) / key,
            **resume(project),
            "listing 1,000 conversations, s": picker_seconds(project),
        }
