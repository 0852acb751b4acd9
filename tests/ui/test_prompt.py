import stat

import pytest
from textual import events as terminal

from swifty_tui.protocol import commands, events
from swifty_tui.protocol.values import SlashCommand
from swifty_tui.ui import link
from swifty_tui.ui.prompt.editor import PASTE_LIMIT
from swifty_tui.ui.prompt.history import KEPT_PROMPTS, PromptHistory
from tests.support.scenes import READY
from tests.support.ui import drive, whole_app


def prompts(ui):
    return [command.text for command in ui.backend.sent(commands.Prompt)]


async def test_a_burst_of_keys_is_applied_in_order():
    async with drive(whole_app()) as ui:
        await ui.type("helo", "backspace", "lo 世界 🙂", "ctrl+j", "b", "left", "a", "enter", "next")
        assert prompts(ui) == ["hello 世界 🙂\nab"]
        assert ui.draft == "next"


async def test_what_is_submitted_goes_to_the_right_place():
    review = events.SlashCommandsChanged((SlashCommand("review", "Review a change", "<branch>"),))
    async with drive(whole_app(READY, review)) as ui:
        for text in (
            "/usr/bin is odd",
            "/tmp is full",
            "!ls -l",
            "/review main",
            "/compact the API",
            "/clear",
        ):
            await ui.type(text, "enter")
        assert ui.backend.commands == [
            commands.Prompt("/usr/bin is odd"),
            commands.Prompt("/tmp is full"),
            commands.RunShell("ls -l"),
            commands.RunSlashCommand("review", "main"),
            commands.Compact("the API"),
            commands.NewConversation(),
        ]
        await ui.type("/compcat now", "enter")
        await ui.see("Did you mean /compact?")
        assert ui.draft == "/compcat now"


async def test_commands_and_their_arguments_are_completed():
    async with drive(whole_app(READY)) as ui:
        await ui.type("/mode")
        await ui.see("Switch the model")
        await ui.type("l", "tab", "down", "enter")
        assert ui.backend.commands == [commands.SwitchModel("fast")]
        await ui.type("/mode", "enter")
        assert ui.backend.commands[-1] == commands.SetPermissionMode("acceptEdits")


async def test_mentions_are_completed_and_quoted_and_late_answers_ignored():
    async with drive(whole_app(READY)) as ui:
        await ui.type("see @no")
        assert ui.backend.commands[-1] == commands.CompleteMention("no")
        await ui.emit(
            events.MentionsCompleted("no", ("my notes/", "now.py")),
            events.MentionsCompleted("n", ("late.py",)),
        )
        await ui.type("tab")
        await ui.emit(events.MentionsCompleted("my notes/", ("my notes/a [b].md",)))
        await ui.type("enter", "and me@example.com", "enter")
        assert prompts(ui) == ['see @"my notes/a [b].md" and me@example.com']


@pytest.mark.parametrize(
    ("pasted", "shown"),
    [
        ("one\r\ntwo\rthree", "three"),
        ("a line of some length\n" * 50_000 + "end", "[paste 1: 50,001 lines, 1MB]"),
        ("\x1b[31mred", "[paste 1: 1 line, 8B]"),
    ],
    ids=["short", "1 MB", "escape codes"],
)
async def test_a_paste_is_one_draft_and_is_sent_whole(pasted, shown):
    async with drive(whole_app()) as ui:
        ui.app.post_message(terminal.Paste(pasted))
        await ui.see(shown)
        assert prompts(ui) == []
        await ui.type("enter")
        assert prompts(ui) == [pasted.replace("\r\n", "\n").replace("\r", "\n")]


async def test_a_folded_paste_is_deleted_whole_and_one_past_the_limit_is_refused():
    async with drive(whole_app()) as ui:
        await ui.type("kept ")
        ui.app.post_message(terminal.Paste("x" * 5000))
        await ui.type("backspace")
        ui.app.post_message(terminal.Paste("x" * (PASTE_LIMIT + 1)))
        await ui.see("the limit is 10MB")
        assert ui.draft == "kept "


async def test_a_word_motion_deletes_a_folded_paste_whole_and_yank_brings_it_back():
    async with drive(whole_app()) as ui:
        ui.app.post_message(terminal.Paste("x" * 5000))
        await ui.type("ctrl+w")
        assert ui.draft == ""
        await ui.type("ctrl+y")
        assert ui.draft == "x" * 5000


async def test_a_burst_of_keys_is_one_edit_and_is_folded_once_the_draft_is_large(monkeypatch):
    monkeypatch.setattr("swifty_tui.ui.prompt.editor.SLOW_DRAFT_CHARS", 1500)
    async with drive(whole_app()) as ui:
        editor, edits = ui.app.main.prompt.editor, []
        editor.edit = lambda edit, apply=editor.edit: edits.append(edit) or apply(edit)
        await ui.type("word " * 200)
        assert (ui.draft, len(edits)) == ("word " * 200, 1)
        await ui.type("word " * 200)
        assert (ui.draft, editor.text[1000:]) == ("word " * 400, "[paste 1: 1 line, 1000B]")


async def test_a_queued_prompt_is_taken_back_without_harm_to_the_draft():
    async with drive(whole_app(READY, events.QueueChanged(("first", "use [b]tabs[/x]")))) as ui:
        await ui.type("up")
        await ui.click_on("use [b]tabs[/x]")
        assert ui.backend.commands == [commands.TakeBack()] * 2
        await ui.type("typed since")
        await ui.emit(events.QueueChanged(()), events.PromptReturned("use tabs"))
        assert ui.draft == "use tabs\ntyped since"
        assert "queued" not in ui.text()


async def test_history_outlives_the_app_is_private_and_can_be_searched(home):
    async with drive(whole_app()) as ui:
        await ui.type("fix the cart", "enter", "run the tests", "enter")
    (file,) = home.rglob("prompts.jsonl")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    async with drive(whole_app()) as ui:
        await ui.type("draft", "up", "up")
        assert ui.draft == "fix the cart"
        await ui.type("down", "down")
        assert ui.draft == "draft"
        await ui.type("up", " again", "up", "down")
        assert ui.draft == "run the tests again"
        await ui.press("ctrl+r")
        await ui.type("CART", "enter")
        await ui.until(lambda: ui.draft == "fix the cart")


def test_history_keeps_secrets_off_the_disk(home):
    (file := home / "prompts.jsonl").touch(0o644)
    history, prompt = PromptHistory(home), f"try plainlookingsecret1 or ghp_{'a1B2' * 9}"
    history.masker.add(["plainlookingsecret1"])
    history.add(prompt)
    assert history.step(1, "") == prompt
    assert PromptHistory(home).prompts == ["try [masked key] or [masked key]"]
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_history_is_trimmed_and_survives_a_torn_line(home):
    history = PromptHistory(home)
    for number in range(2 * KEPT_PROMPTS + 1):
        history.add(f"prompt {number}")
    (file,) = home.rglob("prompts.jsonl")
    file.write_bytes(file.read_bytes() + b'\n"torn')
    PromptHistory(home).add("after")
    assert PromptHistory(home).prompts[-2:] == [f"prompt {2 * KEPT_PROMPTS}", "after"]
    assert len(file.read_bytes().splitlines()) == KEPT_PROMPTS + 1


async def test_letters_typed_in_a_panel_reach_the_prompt():
    async with drive(whole_app(READY)) as ui:
        await ui.press("f3")
        await ui.type("hello there, and more")
        await ui.until(lambda: ui.draft == "hello there, and more")


async def test_a_new_theme_recolours_the_cursor():
    async with drive(whole_app()) as ui:
        await ui.type("draft")
        before = ui.app.screen.get_style_at(*ui.app.cursor_position).bgcolor
        ui.app.theme = "textual-light"
        await ui.until(lambda: ui.app.screen.get_style_at(*ui.app.cursor_position).bgcolor != before)


async def test_the_cursor_stays_in_view_when_text_is_added_to_a_draft_that_scrolls():
    async with drive(whole_app(READY), (80, 24)) as ui:
        for word in ("FIRST", "SECOND"):
            ui.app.post_message(terminal.Paste(f"{'word ' * 300}{word}"))
            await ui.see(word)


async def test_events_wait_after_a_costly_frame_and_keys_do_not(monkeypatch):
    async with drive(whole_app(READY)) as ui:
        with monkeypatch.context() as costly:
            costly.setattr(type(ui.app), "is_headless", False)
            costly.setattr(link, "thread_time", lambda: 1e9)
            costly.setattr(link, "LONGEST_GAP_SECONDS", 1000)
            await ui.emit(events.Notice("First"), events.Notice("Second"))
            await ui.type("typed")
            assert "typed" in ui.text() and "First" not in ui.text()
        ui.app.post_message(link.EventsWaiting())
        await ui.see("Second")
        assert ui.text().index("First") < ui.text().index("Second")
