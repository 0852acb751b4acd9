import errno
import os
import time

import pytest

from swifty_tui.cli.main import main
from swifty_tui.conversation.archive import list_conversations
from swifty_tui.conversation.log import Log
from swifty_tui.protocol import commands, events
from tests.support.home import scratch_home
from tests.support.model_server import call, say


def only_log():
    (log,) = scratch_home().sessions.glob("*.jsonl")
    return log


@pytest.fixture
def earlier(start, server):
    server.script(say("Looking.", "Hmm.", [call("Bash", command="echo héllo")]), "It says héllo.")
    server.respond = lambda _: "Later."
    engine = start("anthropic")
    engine.finish("What does it say?")
    return engine


def test_a_resumed_conversation_shows_and_sends_the_same(earlier, start, server):
    earlier.close()
    engine = start("anthropic", continue_latest=True)
    shown = earlier.all(events.MessageAdded | events.ReplyFinished | events.ToolFinished)
    assert list(engine.last(events.ConversationOpened).history) == shown
    engine.finish()
    assert server.requests[2].extends(server.requests[1])
    assert server.requests[2].messages[1].thinking


def test_a_log_cut_at_any_line_or_inside_it_resumes_and_appends(earlier, start):
    earlier.close()
    log = only_log()
    lines = log.read_bytes().splitlines(keepends=True)
    first_prompt = next(number for number, line in enumerate(lines, 1) if b"What does it say?" in line)
    for whole in range(first_prompt, len(lines)):
        log.write_bytes(b"".join(lines[:whole]) + lines[whole][:25])
        for _ in range(2):
            engine = start("anthropic", continue_latest=True)
            engine.finish()
            engine.close()
        assert log.read_bytes().startswith(b"".join(lines[:whole]))


def test_a_second_swifty_goes_on_in_a_copy(earlier, start, server):
    original = only_log()
    second = start("anthropic", continue_latest=True)
    assert "copy" in second.last(events.Notice).text
    second.finish("From the second.")
    earlier.finish("From the first.")
    assert "héllo" in server.requests[-2].text
    assert b"From the second" not in original.read_bytes()
    assert len(list(scratch_home().sessions.iterdir())) == 2


def test_a_log_of_a_later_format_asks_for_an_upgrade_and_is_left_alone(earlier, start):
    earlier.close()
    only_log().write_bytes(data := only_log().read_bytes().replace(b'"format":2', b'"format":99', 1))
    conversation_id = earlier.last(events.ConversationOpened).conversation_id
    assert "upgrade Swifty" in start(resume_id=conversation_id, wait=False).wait(events.EngineStopped).message
    assert only_log().read_bytes() == data


def test_the_picker_lists_this_projects_conversations_and_no_empty_ones(earlier, project, tmp_path):
    first = earlier.last(events.ConversationOpened).conversation_id
    earlier.ask(commands.NewConversation(), events.ConversationOpened)
    (row,) = earlier.ask(commands.ListConversations(), events.ConversationsListed).conversations
    assert (row.conversation_id, row.title) == (first, "What does it say?")
    assert not list(list_conversations(tmp_path, scratch_home()))
    assert len(earlier.ask(commands.ResumeConversation(first), events.ConversationOpened).history) == 4


def test_a_full_disk_stops_the_turn_clearly_and_loses_no_prompt(earlier, monkeypatch):
    def write_half(log, data, sync):
        log._file.write(data[: len(data) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = only_log().read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Log, "_write", write_half)
        assert "No space left" in earlier.turn("Precious words.").reason
    assert earlier.last(events.PromptReturned).text == "Precious words."
    assert only_log().read_bytes() == before
    earlier.finish()


def test_prune_deletes_only_old_outputs_and_only_when_told(home, capsys):
    old, new = (home / ".swifty/tool_results" / name for name in ("old", "new"))
    for folder in (old, new):
        folder.mkdir(parents=True)
        (folder / "output").write_text("x")
    os.utime(old, (0, time.time() - 40 * 86_400))
    main(["prune"])
    assert "tool_results/old" in capsys.readouterr().out
    assert old.exists()
    main(["prune", "--yes"])
    assert (old.exists(), new.exists()) == (False, True)


def test_prune_spares_the_outputs_that_a_copy_still_uses(earlier, start, server, home):
    server.script(call("Bash", command="seq 50000"))
    earlier.finish()
    original, (folder,) = only_log(), (home / ".swifty/tool_results").iterdir()
    start(continue_latest=True).finish()
    for path in (original, folder):
        os.utime(path, (0, 0))
    main(["prune", "--yes"])
    assert folder.exists()
