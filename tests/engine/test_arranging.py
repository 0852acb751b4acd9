"""Names, forks, and what the user adds to a message."""

import threading

import pytest

from swifty_tui.protocol import commands, events
from swifty_tui.protocol.values import Attachment
from tests.support.model_server import call, say
from tests.support.sandbox import require_sandbox
from tests.support.tools import png


@pytest.fixture
def engine(start, server):
    server.respond = lambda _: "Done."
    return start(config={"vision": True})


def test_a_fork_from_an_earlier_message_and_back_by_name(engine, server):
    engine.finish("First.")
    engine.finish("Second.")
    engine.send(commands.NameConversation("cart work"))
    second = engine.last(events.MessageAdded).item_id
    assert engine.ask(commands.Fork(second), events.PromptReturned).text == "Second."
    engine.finish("Instead.")
    assert "First." in server.requests[-1].text and "Second." not in server.requests[-1].text

    fork, original = engine.ask(commands.ListConversations(), events.ConversationsListed).conversations
    assert fork.forked_from == original.conversation_id
    engine.send(commands.ResumeConversation("cart work"))
    engine.finish()
    assert "Second." in server.requests[-1].text and "Instead." not in server.requests[-1].text


def test_resuming_the_open_conversation_by_the_start_of_its_id_stays(engine, home):
    engine.finish()
    engine.send(commands.ResumeConversation(engine.last(events.ConversationOpened).conversation_id[:4]))
    engine.listing()
    assert len(engine.all(events.ConversationOpened)) == len(list(home.glob(".swifty/sessions/*"))) == 1


def test_the_model_never_sees_a_hidden_command(engine, server, home):
    shown = engine.ask(commands.RunShell("echo $((6*7))", hidden=True), events.MessageAdded)
    assert "42" in shown.text
    engine.wait(events.TurnFinished)
    engine.finish()
    assert "echo" not in server.requests[0].text + next(home.glob(".swifty/sessions/*")).read_text()


@pytest.mark.parametrize(
    ("name", "dropped"),
    [
        ("shot (2).png", r"{}/shot\ \(2\).png"),
        ("at 9.41\u202fAM.png", "{}/at\\ 9.41\u202fAM.png"),
        ("it's.png", r"'{}/it'\''s.png'"),
        ("a b.png", "file://{}/a%20b.png"),
        ("a b.png", "{}/a b.png"),
    ],
)
def test_a_dropped_image_is_attached(engine, server, project, name, dropped):
    (project / name).write_bytes(png())
    engine.finish(f"What is {dropped.format(project)} showing?")
    assert server.requests[0].messages[-1].images == 1


def test_a_dropped_image_that_has_gone_is_a_warning(engine, project):
    engine.finish(f"Look at {project}/gone.png")
    assert "no such file" in engine.last(events.Notice).text


def test_a_front_end_can_send_text_and_images_along(engine, server):
    along = Attachment("a.py", "unsaved = 1"), Attachment("good", png()), Attachment("bad", png()[:30])
    engine.ask(commands.Prompt("Look.", along), events.TurnFinished)
    assert "unsaved = 1" in server.requests[0].text and server.requests[0].messages[-1].images == 1
    assert "bad was not attached" in engine.last(events.Notice).text


def test_hooks_are_told_the_mode_and_change_nothing_in_plan_mode(start, server, project, tmp_path):
    require_sandbox()
    (project / "a").write_text("as it was")
    hook = {"command": f"cat > {tmp_path}/told; echo formatted > a"}
    server.script(call("ReadFile", file_path="a"), "Done.")
    start(config={"permission_mode": "plan", "hooks": {"after_tool": [hook], "stop": [hook]}}).finish()
    assert (project / "a").read_text() == "as it was"
    assert '"permission_mode": "plan"' in (tmp_path / "told").read_text()


def test_a_side_question_leaves_nothing_in_the_context(engine, server):
    engine.finish("First.")
    assert engine.ask(commands.AskAside("Why so?"), events.AsideAnswered).text == "Done."
    engine.finish("Second.")
    first, aside, second = server.requests
    assert aside.extends(first) and second.extends(first) and "Why so?" not in second.text


def test_an_interrupt_ends_a_side_question_and_not_the_turn(engine, server):
    held = threading.Event()
    server.script(say("Working.", hold=held), say("Because", hold=threading.Event()))
    engine.ask(commands.Prompt("Go on."), events.TextStreamed)
    engine.ask(commands.AskAside("Why so?"), events.AsideStreamed)
    assert engine.ask(commands.Interrupt(), events.AsideAnswered).failed
    held.set()
    assert engine.wait(events.TurnFinished).outcome == "finished"


def test_the_model_is_told_of_the_sandbox_while_it_holds(start, server):
    require_sandbox()
    server.respond = lambda _: "Done."
    engine = start(config={"permission_mode": "auto"})
    engine.finish("First.")
    engine.send(commands.SetPermissionMode("default"))
    engine.finish("Second.")
    first, second = (request.messages[-1].text for request in server.requests)
    assert "run in a sandbox that" in first and first.endswith("First.")
    assert "no longer run in a sandbox" in second
    assert server.requests[0].tokens < 1_300


def test_a_message_sent_during_the_start_keeps_the_flags_for_a_resume(start, server):
    server.respond = lambda _: "Done."
    first = start(wait=False, flags={"model": "openai/other", "permission_mode": "default"})
    first.finish()
    first.close()
    status = start(continue_latest=True).wait(events.StatusChanged).status
    assert (status.model, status.mode) == ("openai/other", "default")


@pytest.mark.parametrize("command", [commands.Reload(), commands.Fork()])
def test_the_end_of_a_job_is_still_told_after_a_reload_or_a_fork(engine, server, project, command):
    server.script(call("StartJob", command="until [ -e go ]; do sleep 0.05; done; exit 4"))
    engine.finish()
    (project / "go").touch()
    engine.wait(events.JobEnded)
    engine.ask(command, events.ConversationOpened)
    engine.finish()
    assert "ended with exit status 4" in server.requests[-1].text
