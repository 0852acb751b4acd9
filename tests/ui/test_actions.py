from pathlib import Path

import pytest

from swifty_tui.protocol import commands, events, values
from swifty_tui.ui.actions import ACTIONS, Keymap
from swifty_tui.ui.controls import Controls
from swifty_tui.ui.screens.rewind import RewindScreen
from tests.support.scenes import READY, WORKDAY, status
from tests.support.ui import drive, whole_app


def test_the_table_the_controls_and_the_manual_agree():
    manual = (Path(__file__).parents[2] / "docs/keys.md").read_text()
    assert {f"do_{action.name}" for action in ACTIONS if not action.sends} == {
        name for name in vars(Controls) if name[:3] == "do_"
    }
    assert [action.name for action in ACTIONS if f"`/{action.name}" not in manual] == []


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"compcat": "f8"}, "Did you mean compact?"),
        ({"compact": "control-k"}, "'control-k' is not a key"),
        ({"compact": "c"}, "needed for typing"),
        ({"snip": "f8", "compact": "F8"}, "already given to snip"),
    ],
)
def test_a_mistaken_key_is_explained_and_the_default_stays(keys, cause):
    keymap = Keymap(keys)
    (mistake,) = keymap.mistakes
    assert cause in mistake
    assert keymap.keys_of("compact") == ["f4"]


async def test_a_rebound_key_replaces_the_default_everywhere():
    async with drive(whole_app(READY, keys={"compact": "Ctrl+K", "hlep": "f9"})) as ui:
        await ui.press("f4", "ctrl+k")
        assert ui.backend.commands == [commands.Compact()]
        await ui.see("^k compact")
        await ui.see("keys.hlep")


@pytest.mark.parametrize(("start", "after_plan"), [("default", "default"), ("bypassPermissions",) * 2])
async def test_bypass_is_in_the_cycle_only_if_the_session_began_in_it(start, after_plan):
    async with drive(whole_app(status(mode=start), status(mode="plan"))) as ui:
        await ui.press("shift+tab")
        assert ui.backend.commands == [commands.SetPermissionMode(after_plan)]


async def test_esc_interrupts_a_turn_and_twice_when_idle_rewinds():
    async with drive(whole_app(READY, events.TurnStarted())) as ui:
        await ui.type("escape", "escape")
        assert ui.backend.commands == [commands.Interrupt()] * 2
        await ui.emit(events.TurnFinished("interrupted"))
        await ui.type("escape", "escape")
        await ui.until(lambda: isinstance(ui.app.screen, RewindScreen))


async def test_ctrl_c_interrupts_then_clears_and_twice_quits():
    async with drive(whole_app(READY, events.TurnStarted())) as ui:
        await ui.type("draft", "ctrl+c", "!")
        assert (ui.backend.commands, ui.draft) == ([commands.Interrupt()], "draft!")
        await ui.emit(events.TurnFinished("interrupted"))
        await ui.type("ctrl+c")
        assert (ui.draft, ui.app.return_code) == ("", None)
        await ui.type("up")
        assert ui.draft == "draft!"
        await ui.type("ctrl+c", "ctrl+c")
        assert ui.app.return_code == 0


async def test_the_palette_runs_an_action_and_help_and_status_open():
    async with drive(whole_app(*WORKDAY)) as ui:
        await ui.press("ctrl+p")
        await ui.type("copy", "enter")
        await ui.until(lambda: ui.app.clipboard.startswith("The total ignored **quantities**"))
        await ui.press("f1")
        await ui.see("/uncompact")
        await ui.press("escape")
        await ui.type("/status", "enter")
        await ui.see("200,000 tokens (configuration)")


async def test_the_pickers_filter_a_thousand_conversations_and_take_any_model():
    rows = tuple(values.ConversationRow(f"id-{n}", f"Fix [/x] bug {n}", n, 900) for n in range(1000))
    async with drive(whole_app(READY)) as ui:
        await ui.type("/resume", "enter")
        await ui.until(lambda: ui.backend.commands == [commands.ListConversations()])
        this_one = values.ConversationRow(READY.status.conversation_id, "The open one", 2000, 900)
        await ui.emit(events.ConversationsListed((*rows, this_one)))
        await ui.see("› Fix [/x] bug 999")
        await ui.type("bug 421", "enter")
        await ui.until(lambda: ui.backend.commands[-1] == commands.ResumeConversation("id-421"))
        await ui.click_on("openai/my-model")
        await ui.see("in use")
        await ui.type("groq/other", "enter")
        await ui.until(lambda: ui.backend.commands[-1] == commands.SwitchModel("groq/other"))
