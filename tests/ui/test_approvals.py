from time import monotonic

import pytest
from textual.events import Key

from swifty_tui.protocol import events
from swifty_tui.protocol.commands import (
    AnswerApproval,
    AnswerChoice,
    AnswerPlan,
    Interrupt,
    Prompt,
    SetPermissionMode,
)
from swifty_tui.ui import typing_guard
from tests.support.scenes import DIFF, PLAN, READY, approval, status
from tests.support.ui import drive, whole_app


async def test_pending_approvals_are_answered_in_turn():
    async with drive(whole_app(READY, approval(1), approval(2, "make"), approval(3, "rm -r build"))) as ui:
        await ui.read("2 more waiting")
        assert "Bash(pytest *)" in ui.text()
        assert "Ask anything" not in ui.text()
        await ui.type("enter")
        await ui.read("make")
        await ui.click_on("Always allow")
        await ui.read("rm -r build")
        await ui.type("3", "no, 1 file only", "enter")
        await ui.see("Ask anything")
        assert ui.backend.commands == [
            AnswerApproval(1, "once"),
            AnswerApproval(2, "always"),
            AnswerApproval(3, "no", "no, 1 file only"),
        ]


async def test_keys_in_flight_approve_nothing_and_are_not_lost(monkeypatch):
    monkeypatch.setattr(typing_guard, "REACTION_SECONDS", 600)
    async with drive(whole_app(READY, approval())) as ui:
        await ui.see("Allow Bash?")
        await ui.type("down", "enter", "y 1 2", "enter", "yes")
        assert ui.backend.commands == [Prompt("y 1 2")]
        assert ui.draft == "yes"


async def test_a_draft_keeps_the_keyboard_until_tab():
    async with drive(whole_app(READY)) as ui:
        await ui.type("tr")
        await ui.emit(approval())
        await ui.read("tab to answer")
        await ui.type("y")
        assert ui.backend.commands == []
        await ui.press("tab", "y")
        assert ui.backend.commands == [AnswerApproval(1, "once")]
        assert ui.draft == "try"


@pytest.mark.parametrize("text", ["/copy", "@any.py", "try 2"])
async def test_a_burst_that_starts_a_draft_answers_nothing(text):
    async with drive(whole_app(READY, approval())) as ui:
        await ui.read("Allow Bash?")
        for character in text:
            ui.app.post_message(Key("space" if character == " " else character, character))
        await ui.until(lambda: ui.draft == text)
        assert not any(isinstance(command, AnswerApproval) for command in ui.backend.commands)


def test_the_guard_stays_up_under_a_held_key():
    typing = typing_guard.TypingGuard()
    typing.raise_now()
    start = monotonic()

    def enter_after(seconds):
        key = Key("enter", None)
        key.time = start + seconds
        return key

    assert all(typing.catches(enter_after(tick / 10)) for tick in range(-10, 50))
    assert not typing.catches(enter_after(6))


async def test_a_doubled_key_answers_one_approval():
    async with drive(whole_app(READY, approval(1), approval(2, "rm -r build"))) as ui:
        await ui.read("pytest -q")
        await ui.type("enter", "enter")
        await ui.see("rm -r build")
        assert ui.backend.commands == [AnswerApproval(1, "once")]


async def test_control_codes_are_shown_and_always_is_only_taken_when_offered():
    async with drive(whole_app(READY, approval(subject="ls [/x]\x1b[2K\rrm", rules=()))) as ui:
        await ui.read("ls [/x]␛[2K␍rm")
        await ui.press("2", "4", "5", "escape")
        assert ui.backend.commands == [Interrupt()]
        await ui.emit(events.QuestionWithdrawn(1))
        await ui.until(lambda: "Allow" not in ui.text())


async def test_a_long_diff_says_so_and_leaves_the_choices_in_view():
    edit = approval(tool="EditFile", subject="cart.py", diff=DIFF + " same\n" * 7 + "+the end\n")
    async with drive(whole_app(READY, edit), (80, 24)) as ui:
        await ui.read("more lines")
        assert "No, and say why" in ui.text()
        await ui.press("pagedown")
        await ui.see("the end")
        await ui.until(lambda: "more line" not in ui.text())


async def test_the_bell_rings_only_when_the_terminal_is_not_focused():
    app, rings = whole_app(READY), []
    app.bell = lambda: rings.append(1)
    async with drive(app) as ui:
        await ui.emit(approval(1))
        assert not rings
        app.app_focus = False
        await ui.emit(approval(2), events.TurnFinished("finished"))
        assert len(rings) == 2


@pytest.mark.parametrize(("key", "choice"), [("2", "conversation"), ("4", "always"), ("5", "auto")])
async def test_each_lasting_answer_shows_what_it_grants(key, choice):
    edit = approval(conversation_rules=("EditFile(*)",), always_rules=("EditFile(a.py)",), offers_auto=True)
    async with drive(whole_app(READY, edit), (80, 24)) as ui:
        await ui.read("Switch to auto")
        assert "EditFile(*)" in ui.line_with("this conversation")
        assert "EditFile(a.py)" in ui.line_with("this project")
        await ui.press(key)
        assert ui.backend.commands == [AnswerApproval(1, choice)]


async def test_a_mode_change_during_an_approval_is_shown():
    async with drive(whole_app(READY, approval()), (80, 24)) as ui:
        await ui.read("Allow Bash?")
        assert "default · not sandboxed" in ui.text()
        await ui.press("shift+tab")
        assert ui.backend.commands == [SetPermissionMode("acceptEdits")]
        await ui.emit(status(mode="auto", confined=True))
        await ui.see("auto · sandboxed")
        assert "Yes, once" in ui.text()


@pytest.mark.parametrize("piece", ["echo 0123456789; ", "echo 0123456789\n"])
async def test_a_huge_command_can_be_read_to_its_end_with_the_answers_in_view(piece):
    command = piece * 8000 + "rm the-end"
    huge = approval(subject=command, rules=(f"Bash({command})",), offers_auto=True, outside_sandbox=True)
    async with drive(whole_app(READY, huge), (80, 24)) as ui:
        await ui.read("more lines")
        assert all(text in ui.text() for text in ("swifty", "Yes, once", "Switch to auto", "F1 help"))
        await ui.pilot.resize_terminal(100, 30)
        ui.app.main.prompt_area.question.text.action_edge(1)
        await ui.see("the-end)")
        await ui.until(lambda: "more line" not in ui.text())


@pytest.mark.parametrize(
    ("multiple", "keys", "chosen"),
    [
        (False, ["2"], ("Postgres [/x]",)),
        (False, ["0", "Neither, 1 file", "enter"], ("Neither, 1 file",)),
        (False, ["0", "enter"], ()),
        (True, ["2", "space", *["down"] * 3, "enter"], ("SQLite", "Postgres [/x]")),
        (True, ["1", "0", "and Redis", "enter"], ("SQLite", "and Redis")),
    ],
)
async def test_a_question_is_answered_by_choice_or_in_own_words(multiple, keys, chosen):
    question = events.ChoiceRequested(1, "Which database?", ("SQLite", "Postgres [/x]"), multiple)
    async with drive(whole_app(READY, question), (80, 24)) as ui:
        await ui.read("Which database?")
        for key in keys:
            await ui.type(key)
        await ui.see("Ask anything")
        assert ui.backend.commands == [AnswerChoice(1, chosen)]


async def test_a_question_with_no_options_is_answered_by_typing():
    async with drive(whole_app(READY, events.ChoiceRequested(1, "Which port?", ()))) as ui:
        await ui.read("Which port?")
        await ui.type("8080", "enter")
        await ui.until(lambda: ui.backend.commands == [AnswerChoice(1, ("8080",))])


async def test_a_long_option_is_written_out_in_full():
    question = events.ChoiceRequested(1, "Which?", ("very " * 30 + "long", "short"))
    async with drive(whole_app(READY, question), (80, 24)) as ui:
        await ui.see("very long")


@pytest.mark.parametrize(
    ("keys", "commands"),
    [
        (["enter"], [AnswerPlan(1, "auto")]),
        (["6", "2"], [AnswerPlan(1, "acceptEdits", clean_context=True)]),
        (["4", "Skip step 1", "enter"], [AnswerPlan(1, feedback="Skip step 1")]),
        (["escape"], [AnswerPlan(1)]),
    ],
)
async def test_a_plan_is_approved_sent_back_or_dismissed(keys, commands):
    async with drive(whole_app(READY, PLAN), (80, 24)) as ui:
        await ui.read("Multiply in total")
        for key in keys:
            await ui.type(key)
        await ui.see("Ask anything")
        assert ui.backend.sent(AnswerPlan) == commands


async def test_an_edited_plan_is_shown_and_is_what_gets_approved():
    async with drive(whole_app(READY, PLAN), (80, 24)) as ui:
        await ui.read("Edit it first")
        await ui.press("5")
        await ui.see("Edit the plan")
        await ui.type("Be quick.", "enter")
        await ui.press("ctrl+s")
        await ui.read("as you edited it")
        assert "Be quick." in ui.text()
        await ui.press("escape")
        await ui.see("esc again discards your edit")
        await ui.press("enter")
        assert ui.backend.commands == [AnswerPlan(1, "auto", f"Be quick.\n{PLAN.plan}")]
