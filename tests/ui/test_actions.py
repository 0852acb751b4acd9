from pathlib import Path

import pytest

from swifty_tui.config.schema import Config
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


@pytest.mark.parametrize(
    ("mode", "more", "following"),
    [
        ("acceptEdits", (), "plan"),
        ("acceptEdits", ("auto",), "auto"),
        ("auto", ("auto",), "plan"),
        ("plan", ("auto",), "default"),
        ("plan", ("bypassPermissions",), "bypassPermissions"),
        ("bypassPermissions", (), "default"),
    ],
)
async def test_shift_tab_goes_through_the_modes_that_the_engine_offers(mode, more, following):
    async with drive(whole_app(status(mode=mode, modes=READY.status.modes + more))) as ui:
        await ui.press("shift+tab")
        assert ui.backend.commands == [commands.SetPermissionMode(following)]


async def test_quick_presses_of_shift_tab_all_count():
    async with drive(whole_app(READY)) as ui:
        await ui.type("shift+tab", "shift+tab")
        assert [command.mode for command in ui.backend.commands] == ["acceptEdits", "plan"]


async def test_a_configured_key_that_is_typed_stays_out_of_the_history(home):
    async with drive(whole_app(READY, api_key="plain-words-as-a-key")) as ui:
        await ui.type("Is plain-words-as-a-key right?", "enter")
    (saved,) = [path.read_text() for path in home.rglob("prompts.jsonl")]
    assert "right?" in saved
    assert "plain-words" not in saved


async def test_what_each_line_sends():
    lines = {
        "/model x high": [commands.SwitchModel("x"), commands.SetEffort("high")],
        "/model my model": [commands.SwitchModel("my model")],
        "/effort default": [commands.SetEffort("")],
        "/name the cart": [commands.NameConversation("the cart")],
        "/fork now": [commands.Fork()],
        "/init": [commands.DraftInstructions()],
        "/my:init a": [commands.RunSlashCommand("init", "a")],
        "/reload": [commands.Reload()],
        "/btw why?": [commands.AskAside("why?")],
        "!ls": [commands.RunShell("ls")],
        "!! ls": [commands.RunShell("ls", hidden=True)],
        "!!": [commands.Prompt("!!")],
        "/usr/bin is odd": [commands.Prompt("/usr/bin is odd")],
        "/name": [],
    }
    own = events.SlashCommandsChanged((values.SlashCommand("init", "My own"),))
    async with drive(whole_app(status(named_models=("my model",)), own)) as ui:
        for line, expected in lines.items():
            ui.backend.commands.clear()
            ui.app.controls.submit(line)
            assert ui.backend.commands == expected
        assert ui.draft == "/name "


async def test_leaving_a_running_turn_is_shown():
    async with drive(whole_app(*WORKDAY, events.TurnStarted())) as ui:
        await ui.emit(events.TurnFinished("interrupted"), events.ConversationOpened("next"))
        await ui.see("that you left was interrupted")
        await ui.emit(events.ConversationOpened("third"))
        await ui.until(lambda: "interrupted" not in ui.text())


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


async def test_a_reload_takes_up_the_new_theme_and_keys():
    changed = Config(theme="swifty-light", keys={"compact": "f8", "exit": "f9"})
    async with drive(whole_app(READY, read_config=lambda: changed)) as ui:
        await ui.emit(events.ConversationOpened("same"))
        await ui.see("F8 compact")
        await ui.press("f4", "ctrl+q", "f8")
        assert ui.backend.commands == [commands.Compact()]
        assert (ui.app.theme, ui.app.is_running) == ("swifty-light", True)


async def test_words_after_a_command_that_takes_none_are_not_dropped():
    async with drive(whole_app(READY)) as ui:
        await ui.type("/init only the tests", "enter")
        await ui.see("/init takes nothing")
        assert (ui.draft, ui.backend.commands) == ("/init only the tests", [])
