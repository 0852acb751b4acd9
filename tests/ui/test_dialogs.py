from contextlib import asynccontextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from textual.events import Paste

from swifty_tui.protocol import commands, events, values
from swifty_tui.ui.screens.conversations import as_tree
from swifty_tui.ui.screens.text_editor import TextEditor
from swifty_tui.ui.screens.viewer import Viewer
from tests.support.scenes import CHANGED, READY, WORKDAY, conversation, engine, status
from tests.support.ui import drive, whole_app


@asynccontextmanager
async def after(line, *opening, respond=engine):
    async with drive(whole_app(*WORKDAY, *opening, respond=respond), (80, 24)) as ui:
        await ui.type(line, "enter")
        await ui.until(lambda: len(ui.app.screen_stack) == 2)
        await ui.pilot.pause()
        yield ui


@pytest.mark.parametrize(
    ("line", "shown", "sent", "screens"),
    [
        ("/rewind", "discounts", commands.PreviewRewind(9), 3),
        ("/context", "System prompt", commands.ReadItem(-1), 3),
        ("/resume", "decimals", commands.ResumeConversation("c"), 1),
        ("/fork", "discounts", commands.Fork(), 1),
        ("/model", "small", commands.SwitchModel("openai/my-model"), 1),
        ("/effort", "in use", commands.SetEffort(""), 1),
        ("/snip", "frees", commands.Steer("snip"), 1),
    ],
)
async def test_two_enters_at_once_act_once(line, shown, sent, screens):
    async with after(line) as ui:
        await ui.see(shown)
        ui.app.main.prompt.recall("a draft")
        ui.backend.commands.clear()
        await ui.type("enter", "enter")
        await ui.until(lambda: ui.backend.commands)
        await ui.pilot.pause()
        assert (ui.backend.commands, len(ui.app.screen_stack)) == ([sent], screens)


async def test_a_past_rewind_is_undone_once():
    async with after("/rewind") as ui:
        await ui.see("discounts")
        await ui.press("down", "enter")
        await ui.see("93 messages, 2 files.")
        await ui.type("enter", "enter")
        await ui.until(lambda: len(ui.app.screen_stack) == 1)
        assert ui.backend.commands[1:] == [commands.UndoRewind(30)]


async def test_resume_filters_a_thousand_conversations_but_not_the_open_one():
    rows = tuple(values.ConversationRow(f"id-{n}", f"Fix [/x] bug {n}", n, 900) for n in range(1000))
    this_one = values.ConversationRow(READY.status.conversation_id, "The open one", 2000, 900)

    def respond(command):
        if isinstance(command, commands.ListConversations):
            yield events.ConversationsListed(() if command.query else (*rows, this_one), command.query)

    async with after("/resume", respond=respond) as ui:
        await ui.see("› Fix [/x] bug 999")
        await ui.type("bug 421", "enter")
        await ui.until(lambda: ui.backend.commands[-1] == commands.ResumeConversation("id-421"))


async def test_enter_waits_for_the_search_of_content_and_searches_do_not_pile_up():
    async with after("/resume", respond=None) as ui:
        await ui.type("prices", "enter")
        assert ui.backend.commands == [commands.ListConversations()]
        await ui.emit(*engine(commands.ListConversations()))
        assert ui.backend.commands[1:] == [commands.ListConversations("prices")]
        await ui.emit(*engine(commands.ListConversations("prices")))
        await ui.until(lambda: ui.backend.commands[2:] == [commands.ResumeConversation("b")])


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 99)), max_size=8))
def test_the_tree_of_forks_lists_each_conversation_once_whatever_they_claim(links):
    rows = [conversation(str(n), "", age, forked_from=str(origin)) for n, (origin, age) in enumerate(links)]
    tree = as_tree(rows)
    assert sorted(branch.conversation.conversation_id for branch in tree) == [
        str(n) for n in range(len(rows))
    ]
    for index, (row, depth) in enumerate(tree):
        above = [branch.conversation for branch in tree[:index] if branch.depth == depth - 1]
        assert depth == 0 or above[-1].conversation_id == row.forked_from


async def test_the_first_message_is_sent_once_a_conversation_is_picked():
    async with drive(whole_app(READY, respond=engine)) as ui:
        ui.app.controls.begin("Go on", pick_conversation=True)
        await ui.click_on("price import")
        await ui.until(lambda: ui.backend.sent(commands.Prompt))
        assert ui.backend.commands[1:] == [commands.ResumeConversation("b"), commands.Prompt("Go on")]
        assert ui.draft == ""


async def test_a_field_moves_by_words_as_the_prompt_does():
    async with after("/find") as ui:
        await ui.type("one two")
        await ui.press("alt+b", "x")
        await ui.see("one xtwo")


async def test_a_fork_can_start_before_an_earlier_message():
    async with after("/fork") as ui:
        await ui.click_on("discounts")
        await ui.until(lambda: ui.backend.sent(commands.Fork) == [commands.Fork(9)])


async def test_any_model_can_be_typed_when_the_server_lists_none():
    async with after("/model", respond=None) as ui:
        await ui.emit(events.ModelsListed((), "The server answered 404."))
        await ui.see("The server answered 404.")
        await ui.type("groq/other", "enter")
        await ui.until(lambda: ui.backend.commands[-1] == commands.SwitchModel("groq/other"))


async def test_find_jumps_into_the_chat_or_to_the_line_of_a_saved_output():
    async with after("/find quantities") as ui:
        await ui.see("FAILED test_quantities")
        await ui.press("enter")
        await ui.until(lambda: ui.app.main.transcript.cursor is not None)
        assert len(ui.app.screen_stack) == 1
        await ui.press("ctrl+f")
        await ui.click_on("FAILED test_quantities")
        await ui.until(lambda: isinstance(ui.app.screen, Viewer))
        await ui.see("FAILED test_quantities")


async def test_diff_widens_when_the_turn_changed_nothing_and_reads_through_every_file():
    def respond(command):
        yield events.DiffShown(command.scope, CHANGED if command.scope == "conversation" else ())

    async with after("/diff", respond=respond) as ui:
        await ui.see("item.price * item.quantity")
        await ui.press("space")
        await ui.see("import cart")
        await ui.press("tab")
        await ui.see("No file changed in the last turn.")


async def test_diff_says_why_it_has_nothing_when_checkpoints_are_off():
    off = status(checkpoints=values.Protection("off", "git is not installed."))
    async with after("/diff", off, respond=lambda command: [events.DiffShown(command.scope, ())]) as ui:
        await ui.see("git is not installed.")


async def test_a_grant_can_be_revoked_and_a_rule_of_the_configuration_cannot():
    async with after("/permissions") as ui:
        await ui.see("private/**")
        await ui.press("down", "d", "down", "d")
        assert ui.backend.commands[1:] == [commands.RevokeGrant(values.Grant("Bash(pytest *)", "project"))]


async def test_a_password_is_hidden_also_in_what_is_said_about_it():
    schema = {"properties": {"token": {"type": "string", "format": "password", "minLength": 9}}}
    async with drive(whole_app(READY, events.FormRequested(1, "db", "Sign in", schema))) as ui:
        await ui.read("Sign in")
        await ui.type("hunter2")
        await ui.click_on("Send")
        await ui.see("too short")
        assert "hunter2" not in ui.text()
        await ui.press("ctrl+e", "2", "2", "enter", "enter")
        assert ui.backend.commands == [commands.AnswerForm(1, "accept", {"token": "hunter222"})]


async def test_a_servers_pattern_is_left_to_the_server_since_it_could_run_for_ever():
    schema = {"properties": {"name": {"type": "string", "pattern": "^(a+)+$", "default": "a" * 64 + "!"}}}
    async with drive(whole_app(READY, events.FormRequested(1, "db", "Name it", schema))) as ui:
        await ui.read("Name it")
        await ui.click_on("Send")
        assert ui.backend.commands == [commands.AnswerForm(1, "accept", {"name": "a" * 64 + "!"})]


async def test_a_plan_that_cannot_be_drawn_is_shown_as_plain_text(monkeypatch):
    monkeypatch.setattr("swifty_tui.ui.chat.markdown.Markdown.feed", lambda *_: [][0])
    async with drive(whole_app(READY, events.PlanProposed(1, "1. **Add** tax", ("default",)))) as ui:
        await ui.see("1. **Add** tax")


async def test_a_paste_into_a_field_keeps_all_its_lines_and_no_control_codes():
    pasted, edited = "one\r\ntwo \x1b[2Jthree\r", []
    async with drive(whole_app(READY, events.ChoiceRequested(1, "Why?", ()))) as ui:
        await ui.read("Why?")
        ui.app.post_message(Paste(pasted))
        await ui.press("enter")
        assert ui.backend.commands == [commands.AnswerChoice(1, ("one two three",))]
        await ui.app.push_screen(TextEditor("Edit", ""), edited.append)
        await ui.pilot.pause()
        ui.app.post_message(Paste(pasted))
        await ui.press("ctrl+s")
        await ui.until(lambda: edited == ["one\ntwo three\n"])
