"""Files that were written for another agent, at work in whole turns."""

import pytest

from swifty_tui.protocol import commands, events
from tests.support.conversations import play, printing
from tests.support.model_server import call


@pytest.fixture
def write(project):
    def write(name, text):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)

    return write


@pytest.mark.parametrize(
    "entering", [call("ReadFile", file_path="web/app.js"), call("Bash", command="cd web && ls")]
)
def test_a_folders_instructions_come_once_and_outlast_a_summary(start, server, project, write, entering):
    write("web/AGENTS.md", "Use tabs here.")
    write("web/app.js", "let a;")
    play(server, [entering, entering, *(printing(project, 2_000, seed) for seed in range(8))])
    engine = start()
    engine.finish()
    assert [request.text.count("Use tabs here.") for request in server.requests[:3]] == [0, 1, 1]
    assert engine.compact().committed
    engine.finish()
    assert server.requests[-1].text.count("Use tabs here.") == 1


def test_a_command_inside_a_prompt_is_judged_and_what_it_prints_mentions_nothing(
    start, server, project, write
):
    write(".claude/commands/check.md", "Check $1.\nList: !`cat list`\nMade: !`touch made`")
    write("list", "@private")
    write("private", "not for the model")
    server.script("Done.")
    engine = start(config={"permission_mode": "default"})
    question = engine.ask(commands.RunSlashCommand("check", "cart.py"), events.ApprovalRequested)
    assert question.subject == "touch made"
    engine.ask(commands.AnswerApproval(question.question_id, "no"), events.TurnFinished)
    sent = server.requests[0].text
    assert "Check cart.py.\nList: @private\n" in sent and "did not run" in sent
    assert "not for the model" not in sent and not (project / "made").exists()


def test_a_skill_takes_its_arguments(start, server, write):
    write(".claude/skills/fix/SKILL.md", "---\ndescription: Fixes\n---\nFix $ARGUMENTS now.")
    server.script("Done.")
    start().ask(commands.RunSlashCommand("fix", "the cart"), events.TurnFinished)
    assert "Fix the cart now." in server.requests[0].text


def test_a_named_kind_of_task_has_its_own_prompt_and_tools(start, server, project, write):
    write(".claude/agents/reviewer.md", "---\ndescription: Reviews\ntools: Read, Grep\n---\nYou review code.")
    task = call("Agent", prompt="Look.", kind="reviewer")
    server.script(task, call("WriteFile", file_path="new", content="x"), "The report.", "Done.")
    start().finish()
    parent, child = (str(request.body) for request in server.requests[:2])
    assert "reviewer" in parent and "You review code." not in parent
    assert "You review code." in child
    assert not (project / "new").exists()


def test_status_lists_the_files_and_a_guard_that_matches_nothing_is_reported(start, server, write):
    write("CLAUDE.md", "Be brief.")
    write(".claude/settings.json", '{"permissions": {"deny": ["Read(./private/**)"], "allow": ["Bash"]}}')
    write("private/plan", "not for the model")
    server.script(call("ReadFile", file_path="private/plan"), "Done.")
    engine = start(config={"hooks": {"before_tool": [{"command": "false", "tools": "Bahs"}]}})
    assert "did you mean Bash" in engine.last(events.Notice).text
    assert "Read" in engine.finish().refused[0]
    assert "not for the model" not in server.requests[1].text
    sources = {source.path: source.unused for source in engine.last(events.StatusChanged).status.sources}
    assert not sources["CLAUDE.md"] and sources[".claude/settings.json"]


def test_init_asks_for_instructions_and_new_reads_them(start, server):
    server.script(call("WriteFile", file_path="AGENTS.md", content="Run make."), "Drafted.", "Done.")
    engine = start()
    engine.ask(commands.DraftInstructions(), events.TurnFinished)
    assert engine.last(events.MessageAdded).text == "/init"
    engine.send(commands.NewConversation())
    engine.finish()
    assert "Run make." in str(server.requests[-1].body) and len(server.requests[-1].messages) == 1
