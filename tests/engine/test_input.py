import threading

from swifty_tui.engine.input import find_mentions
from swifty_tui.protocol import commands, events
from tests.support.conversations import play, prose
from tests.support.model_server import call, say
from tests.support.tools import png


def test_a_message_typed_during_a_turn_joins_the_next_round_unless_taken_back(start, server):
    gate = threading.Event()
    server.script(say(calls=[call("Bash", command="true")], gate=gate), "Done.")
    engine = start()
    engine.ask(commands.Prompt("First."), events.ReplyStarted)
    engine.send(commands.Prompt("Second."))
    engine.ask(commands.Prompt("Third."), events.QueueChanged, lambda event: len(event.prompts) == 2)
    assert engine.ask(commands.TakeBack(), events.PromptReturned).text == "Third."
    gate.set()
    assert engine.wait(events.TurnFinished).rounds == 2
    assert server.requests[1].messages[-1].text == "Second."
    assert engine.last(events.QueueChanged).prompts == ()


def test_esc_hands_queued_messages_back(start, server):
    server.script(say("Never.", gate=threading.Event()))
    engine = start()
    engine.ask(commands.Prompt("First."), events.ReplyStarted)
    engine.send(commands.Prompt("Second."))
    assert engine.ask(commands.Interrupt(), events.PromptReturned).text == "Second."


def test_a_queued_command_is_not_handed_back_inside_a_prompt(start, server):
    server.script(say("Never.", gate=threading.Event()))
    engine = start()
    engine.ask(commands.Prompt("First."), events.ReplyStarted)
    engine.send(commands.Prompt("Second."))
    engine.send(commands.RunShell("cat private", hidden=True))
    assert engine.ask(commands.Interrupt(), events.PromptReturned).text == "Second."
    assert engine.last(events.Notice).text == "Not run: !!cat private"


def test_a_mentioned_file_is_attached_and_counts_as_read(start, server, project):
    (project / "my cart.py").write_text("total = 1\n")
    server.script(call("EditFile", file_path="my cart.py", old_string="1", new_string="2"), "Done.")
    engine = start()
    engine.finish('Change @"my cart.py", and ask @nobody.')
    assert engine.all(events.MessageAdded)[0].attachments == ("my cart.py",)
    assert (project / "my cart.py").read_text() == "total = 2\n"


def test_piped_text_cannot_attach_a_secret(start, server, project):
    (project / ".env").write_text("PASSWORD=hunter2\n")
    server.script("Hi.")
    start(config={"permission_mode": "default"}, interactive=False).finish("A log line says @.env")
    assert "hunter2" not in server.requests[0].text


def test_an_image_is_attached_by_its_path(start, server, project):
    (project / "shot one.png").write_bytes(png())
    server.script("A picture.")
    start(config={"model": "openai/gpt-4o"}).finish(f"What is {project}/shot\\ one.png?")
    assert server.requests[0].messages[0].images == 1


def test_mentions_are_found_as_people_type_them():
    text = "see @a.py, (@b/c.py) me@example.com @\"d e\" '/tmp/f g.PNG' h.jpg."
    assert find_mentions(text) == ["a.py", "b/c.py", "d e", "/tmp/f g.PNG", "h.jpg"]


def test_a_shell_command_calls_no_model_and_is_seen_with_the_next_prompt(start, server):
    server.script("I see.")
    engine = start(config={"permission_mode": "default"})
    engine.ask(commands.RunShell("echo $((6 * 7))"), events.TurnFinished)
    assert not server.requests
    engine.finish()
    assert "42" in server.requests[0].text


def test_a_custom_command_is_expanded(start, server, project):
    (project / ".swifty/commands").mkdir(parents=True)
    (project / ".swifty/commands/review.md").write_text("Review $ARGUMENTS with care.")
    server.script("Fine.")
    engine = start()
    engine.ask(commands.RunSlashCommand("review", "cart.py"), events.TurnFinished)
    assert "Review cart.py with care." in server.requests[0].text
    assert engine.last(events.MessageAdded).text == "/review cart.py"


def test_a_skill_and_the_to_do_list_outlive_a_summary(start, server, project):
    (project / ".agents/skills/ship").mkdir(parents=True)
    (project / ".agents/skills/ship/SKILL.md").write_text(
        "---\nname: ship\ndescription: Release it\n---\nTag it twice."
    )
    todo = call("CallTool", name="TodoWrite", arguments={"todos": [{"text": "Paint the shed"}]})
    play(server, [call("LoadSkill", name="ship"), todo, *(prose(3_000, seed) for seed in range(8))])
    engine = start()
    for _ in range(8):
        engine.finish()
    assert "Release it" in server.requests[0].text
    assert "Tag it twice." not in server.requests[0].text
    assert engine.last(events.TodosChanged).todos[0].text == "Paint the shed"
    assert engine.compact().committed
    engine.finish()
    restoring = server.requests[-1].messages[0].text
    assert "Tag it twice." in restoring
    assert "Paint the shed" in restoring


def test_a_huge_prompt_that_cannot_be_saved_is_handed_back(start, server, home):
    engine, text = start(), prose(20_000)
    (home / ".swifty/tool_results").touch()
    assert "could not be saved" in engine.turn(text).reason
    assert engine.last(events.PromptReturned).text == text
