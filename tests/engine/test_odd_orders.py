"""Commands and faults that arrive at an awkward moment."""

import contextlib
import errno
import os
import threading

import pytest

from swifty_tui.context.context import Context
from swifty_tui.conversation import entries
from swifty_tui.conversation.log import Log
from swifty_tui.protocol import commands, events
from tests.support.conversations import play, printing, prose
from tests.support.engine import SUMMARY, asks_for_summary
from tests.support.model_server import call, say

LOOK = call("Glob", pattern="*")


@pytest.fixture
def full_disk(monkeypatch):
    """No log can be written from its first entry of this kind on."""

    @contextlib.contextmanager
    def fill(kind=entries.Entry):
        append, write, full = Log.append, Log._write, []

        def watch(log, entry, sync=False):
            full.extend([entry] if isinstance(entry, kind) else [])
            append(log, entry, sync)

        def refuse(log, data, sync):
            if full:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            write(log, data, sync)

        with monkeypatch.context() as patch:
            patch.setattr(Log, "append", watch)
            patch.setattr(Log, "_write", refuse)
            yield

    return fill


def prompt_ids(engine):
    return [event.item_id for event in engine.all(events.MessageAdded)]


def test_a_conversation_opens_on_a_full_disk_and_goes_on_once_there_is_room(
    start, server, project, full_disk
):
    play(server, [LOOK])
    engine = start()
    with full_disk(entries.Result):
        engine.turn("Precious words.")
        engine.close()
        (project / "AGENTS.md").write_text("A new rule.")
        engine = start(continue_latest=True)
        assert engine.last(events.ConversationOpened).history[0].text == "Precious words."
        assert "No space left" in engine.turn().reason
    engine.finish()
    assert engine.all(events.ReplyFinished)
    assert "A new rule." in server.requests[-1].system


def test_a_note_never_comes_between_a_call_and_its_lost_result(start, server, full_disk):
    play(server, [call("WriteFile", file_path="a", content="x"), "Written.", LOOK])
    engine = start()
    engine.finish()
    with full_disk(entries.Result):
        engine.turn()
    engine.ask(commands.Rewind(prompt_ids(engine)[0], conversation=False, files=True), events.Notice)
    engine.finish()


def test_a_snip_that_cannot_save_its_originals_says_so(start, server, project, home):
    play(server, [printing(project, 1_100, seed) for seed in range(13)])
    engine = start(config={"compaction": {"snip": "always"}})
    (home / ".swifty/tool_results").touch()
    engine.finish()
    assert "could not be saved" in engine.last(events.CompactionFailed).reason


def test_esc_ends_the_turn_even_if_a_task_fails_as_it_stops(start, server, monkeypatch):
    def fail_once(context, *_):
        monkeypatch.setattr(Context, "add_result", add_result)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    play(server, [call("Agent", prompt="Wait."), call("Bash", command="echo .; sleep 60")])
    engine, add_result = start(), Context.add_result
    engine.ask(commands.Prompt("Go."), events.ToolProgressed)
    monkeypatch.setattr(Context, "add_result", fail_once)
    assert engine.ask(commands.Interrupt(), events.TurnFinished).outcome == "interrupted"


def test_f4_is_not_forgotten_for_a_change_that_waits_for_the_same_round(start, server, project):
    gate = threading.Event()
    play(server, [*(printing(project, 3_000, seed) for seed in range(9)), "Read.", say("More.", gate=gate)])
    engine = start()
    engine.finish()
    engine.ask(commands.Prompt("Go."), events.ReplyStarted)
    engine.ask(commands.Steer("drop", (engine.last(events.ToolFinished).item_id,)), events.Notice)
    engine.ask(commands.Compact(), events.Notice)
    gate.set()
    assert engine.wait(events.Compacted).committed


def test_esc_takes_back_an_f4_that_waits_for_its_round(start, server):
    play(server, [prose(9_000, 1), prose(9_000, 2), say("More.", gate=threading.Event())])
    engine = start()
    engine.finish()
    engine.finish()
    engine.ask(commands.Prompt("Go."), events.ReplyStarted)
    engine.ask(commands.Compact(), events.Notice)
    engine.ask(commands.Interrupt(), events.CompactionFailed)
    assert not engine.all(events.Compacted)


def test_a_summary_after_a_rewind_is_not_of_what_was_taken_back(start, server):
    play(server, [prose(9_000, seed) for seed in range(5)])
    engine = start()
    for number in range(5):
        engine.finish(f"Message {number}.")
    assert engine.compact().committed
    engine.finish("Taken back.")
    sent = len([item for item in engine.listing() if item.item_id > 0 and item.state != "summarised"]) - 1
    # The point at which as many messages had been sent as in that last request.
    engine.ask(commands.Rewind(prompt_ids(engine)[sent // 2], True, False), events.PromptReturned)
    engine.compact()
    assert asks_for_summary(server.requests[-1])
    assert "Taken back." not in server.requests[-1].text


@pytest.mark.parametrize("mistake", [commands.RunSlashCommand("gone"), commands.Retry()])
def test_a_queued_mistake_does_not_end_the_work(start, server, mistake):
    gate = threading.Event()
    server.script(say("Half.", gate=gate), "The rest.")
    engine = start()
    engine.ask(commands.Prompt("Go."), events.ReplyStarted)
    engine.send(mistake)
    engine.ask(commands.Prompt("And this."), events.QueueChanged, lambda queue: len(queue.prompts) == 2)
    gate.set()
    assert engine.wait(events.TurnFinished).text == "The rest."
    assert engine.last(events.Notice).level == "warning"


def test_a_needless_retry_is_no_failure_to_be_retried(start, server):
    engine = start()
    assert engine.ask(commands.Retry(), events.TurnFinished).outcome == "finished"
    assert (engine.last(events.Notice).text, server.requests) == ("There is nothing to retry.", [])


def test_a_reply_cut_short_by_esc_can_be_taken_up_again(start, server):
    server.script(say("So far", hold=threading.Event()), "The rest.")
    engine = start()
    engine.ask(commands.Prompt("Go."), events.TextStreamed)
    engine.ask(commands.Interrupt(), events.TurnFinished)
    assert engine.ask(commands.Retry(), events.TurnFinished).text == "The rest."


def test_no_call_of_a_reply_that_the_provider_stopped_runs(start, server, project):
    play(server, [say("I will", calls=[call("Bash", command="touch ran")], finish="refusal")])
    assert start().turn().outcome == "stopped"
    assert not (project / "ran").exists()


def test_a_full_conversation_outlives_an_upgrade_that_changes_the_tools(start, server, home):
    server.window = 16_000
    play(server, [prose(13_000)], SUMMARY)
    engine = start()
    engine.finish()
    engine.close()
    (log,) = (home / ".swifty/sessions").iterdir()
    log.write_text(log.read_text().replace('"description":"', '"description":"","old":"', 1))
    start(continue_latest=True).finish()
    assert server.requests[-1].definitions == server.requests[0].definitions


def test_a_reply_that_could_not_be_logged_is_marked_as_lost(start, server, full_disk):
    server.script("Never stored.")
    engine = start()
    with full_disk(entries.Reply):
        assert engine.turn().outcome == "failed"
    assert engine.all(events.ReplyLost)
