from time import monotonic

from textual.events import Key

from swifty_tui.protocol import events
from swifty_tui.protocol.commands import AnswerApproval, Interrupt, Prompt
from swifty_tui.ui import typing_guard
from tests.support.scenes import DIFF, READY, approval
from tests.support.ui import drive, whole_app


async def test_pending_approvals_are_answered_in_turn():
    async with drive(whole_app(READY, approval(1), approval(2, "make"), approval(3, "rm -r build"))) as ui:
        await ui.read("2 more waiting")
        assert "Bash(pytest *)" in ui.text()
        assert "Ask anything" not in ui.text()
        await ui.type("enter")
        await ui.read("make")
        await ui.click_on("Yes, and always")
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
    async with drive(whole_app(READY, approval(subject="ls [/x]\x1b[2K\rrm", always_rules=()))) as ui:
        await ui.read("ls [/x]␛[2K␍rm")
        await ui.press("2", "escape")
        assert ui.backend.commands == [Interrupt()]
        await ui.emit(events.QuestionWithdrawn(1))
        await ui.until(lambda: "Allow" not in ui.text())


async def test_a_long_diff_says_so_and_leaves_the_choices_in_view():
    edit = approval(tool="EditFile", subject="cart.py", diff=DIFF + " same\n" * 10 + "+the end\n")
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
