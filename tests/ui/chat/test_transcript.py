import subprocess
import sys

import pytest
from rich.cells import cell_len
from textual import events

from swifty_tui.protocol import commands
from swifty_tui.protocol import events as ev
from swifty_tui.protocol.values import ChangedFile, ItemMark
from swifty_tui.ui.chat.transcript import Transcript
from tests.support.chat import call, conversation, engine, summary
from tests.support.ui import Driver, Host, RecordingBackend, drive, whole_app

PARSERS = {"markdown_it", "pygments.lexer"}


@pytest.fixture
def transcript():
    return Transcript()


def hosted(transcript, size=(60, 16)):
    return drive(Host(transcript, backend=RecordingBackend(respond=engine)), size)


def messages(count):
    return ev.ConversationOpened("c", tuple(ev.MessageAdded(n, f"message {n}.") for n in range(count)))


def test_importing_it_loads_no_parser():
    check = f"import sys, {Transcript.__module__}; assert not {PARSERS} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


async def test_it_follows_a_stream_only_at_the_bottom(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(messages(30), ev.TextStreamed("first\n"))
        await ui.see("first")
        transcript.page(-1)
        await ui.see("↓ latest")
        before = [line[:-1] for line in ui.text().splitlines()]
        await ui.emit(ev.TextStreamed("more\n" * 40 + "last"), ev.Notice("news"))
        assert [line[:-1] for line in ui.text().splitlines()] == before
        await ui.click_on("↓ latest")
        await ui.emit(ev.Notice("newest"))
        await ui.see("newest")


async def test_only_what_is_on_screen_is_ever_drawn(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(messages(50_000))
        await ui.see("message 49999.")
        await ui.pilot.resize_terminal(50, 16)
        await ui.press("pageup", "home")
        await ui.see("message 0.")
        assert sum(block._cached is not None for block in transcript.blocks) < 40


async def test_the_thumb_jumps_through_the_history(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(messages(1000))
        await ui.pilot.click(offset=(59, 6))
        await ui.see("message 400.")


async def test_no_timer_runs_while_idle(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(ev.TurnStarted())
        await ui.see("◓")
        await ui.emit(ev.TurnFinished("finished"))
        await ui.until(lambda: transcript._frame is None and "esc interrupts" not in ui.text())


async def test_a_warning_from_start_up_survives_the_first_conversation(transcript):
    async with hosted(transcript) as ui:
        transcript.add_notice("bad theme", "warning")
        await ui.emit(messages(1))
        await ui.see("bad theme")
        await ui.emit(messages(2))
        assert "bad theme" not in ui.text()


async def test_outside_text_stays_text_and_rows_stay_aligned(transcript):
    text = "[/x] [b]漢字🎉\x1b[2J\x1b]0;t\x07\tz"
    async with hosted(transcript, (41, 30)) as ui:
        await ui.emit(
            ev.MessageAdded(1, text * 4, attachments=(text,)),
            ev.ReplyFinished(2, text, text),
            call(3, text, text, {text: text}, failed=True),
            ev.Notice(text),
        )
        assert ui.text().count("[/x] [b]漢字🎉") >= 7
        assert not set(ui.text()) & set("\x1b\x07\t")
        assert {cell_len(line) for line in ui.text().splitlines()} == {41}


async def test_selecting_copies_the_text_without_gutters_or_wraps(transcript):
    sentence = "漢字 and a sentence that is long enough to be wrapped on a narrow screen"
    async with hosted(transcript, (40, 16)) as ui:
        await ui.emit(ev.MessageAdded(1, sentence), ev.ReplyFinished(2, "```\nif a:\n    b\n```"))
        await ui.pilot.mouse_down(offset=(5, 1))
        await ui.pilot.hover(offset=(30, 12))
        await ui.pilot.mouse_up(offset=(30, 12))
        assert ui.app.clipboard == sentence[1:] + "\n\nif a:\n    b"


async def test_scrolling_goes_on_from_a_block_that_was_folded_under_the_view(transcript):
    later = [ev.MessageAdded(n, "later") for n in range(41, 60)]
    async with hosted(transcript) as ui:
        await ui.emit(messages(30), call(40, "Grep", "row\n" * 200), *later)
        transcript.toggle_output()
        await ui.press(*["pageup"] * 4)
        transcript.toggle_output()
        await ui.see("✓ Grep")
        await ui.press("pageup")
        await ui.see("message 29.")


async def test_a_block_opened_at_the_bottom_comes_into_view(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(messages(30), summary(40))
        await ui.click_on("show")
        await ui.see("Fix the checkout tests.")


async def test_a_copied_reply_has_no_escape_codes(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(ev.ReplyFinished(1, "**a**\x1b[201~\tb\n"))
        assert transcript.last_reply() == "**a**\tb\n"


async def test_the_wheel_scrolls(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(messages(30))
        transcript.post_message(events.MouseScrollUp(transcript, 5, 5, 0, 0, 0, False, False, False))
        await ui.until(lambda: "message 29." not in ui.text())


async def test_the_cursor_opens_and_steers_by_key(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(call(1, "Bash", "the output"), call(2, "Grep"))
        await ui.press("up", "up", "enter")
        await ui.see("the output")
        await ui.press("d")
        await ui.click_on("enter drop")
        await ui.emit(ev.ItemsMarked((ItemMark(1, "dropped", False, 900),)))
        await ui.press("r")
        await ui.click_on("enter restore")
        made = [steer for steer in ui.backend.sent(commands.Steer) if not steer.preview]
        assert made == [commands.Steer("drop", (1,)), commands.Steer("restore", (1,))]


async def test_the_cursor_reads_through_a_tall_block_in_both_directions(transcript):
    tall = "\n".join(f"row {n}." for n in range(30))
    async with hosted(transcript) as ui:
        await ui.emit(ev.MessageAdded(1, "above"), ev.ReplyFinished(2, tall), ev.MessageAdded(3, "below"))
        for key, goal in (("up", "▎▌ above"), ("down", "▎▌ below")):
            seen = ""
            for _ in range(12):
                await ui.press(key)
                seen += ui.text()
            assert goal in ui.text()
            assert all(row in seen for row in tall.splitlines())


async def test_the_mouse_reaches_markers_the_footer_and_the_divider(transcript):
    async with hosted(transcript, (80, 24)) as ui:
        ui.app.set_focus(None)
        await ui.emit(call(4, "Bash"), ev.ItemsMarked((ItemMark(4, "snipped", False, 900),)), summary())
        await ui.click_on("snipped 900")
        await ui.see("original of 4")
        await ui.press("escape")
        await ui.click_on("restore")
        await ui.see("Restore 1 item")
        await ui.press("escape")
        await ui.click_on("show")
        await ui.emit(ev.SummaryEdited(20, "A better one"))
        await ui.see("│ A better one")
        await ui.click_on("undo")
        await ui.click_on("enter undo")
        assert ui.backend.commands[-1] == commands.Steer("uncompact", (20,))


async def test_a_new_theme_recolours_what_was_drawn(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(messages(3))
        before = ui.app.screen.get_style_at(4, 1)
        ui.app.theme = "textual-light"
        await ui.until(lambda: ui.app.screen.get_style_at(4, 1).color != before.color)


async def test_it_survives_a_tiny_terminal(transcript):
    async with hosted(transcript) as ui:
        await ui.emit(ev.ConversationOpened("c", conversation()))
        transcript.toggle_output()
        for size in ((4, 1), (2, 5), (9, 200), (60, 16)):
            await ui.pilot.resize_terminal(*size)
            await ui.press("up", "end")
        await ui.see("Discounts are still applied")


@pytest.mark.parametrize("look", ["swifty-dark", "swifty-light", "no-color"])
def test_snapshot(snap_compare, monkeypatch, look):
    if look == "no-color":
        monkeypatch.setenv("NO_COLOR", "1")

    async def show(pilot):
        pilot.app.receive(ev.ConversationOpened("c", conversation()))
        await Driver(pilot).see("Discounts")

    host = Host(Transcript(), theme=look.replace("no-color", "swifty-dark"))
    assert snap_compare(host, terminal_size=(80, 48), run_before=show)


async def test_a_match_is_shown_inside_a_folded_block_and_across_a_wrap(transcript):
    output = "row\n" * 100 + "x" * 49 + " a Needle here\n" + "row\n" * 100
    async with hosted(transcript) as ui:
        await ui.emit(call(90, "Grep", output), *messages(30).history)
        assert transcript.show_item(90, "a needle")
        await ui.see("Needle here")
        assert transcript.selected.text(transcript.viewport) == "a Needle"
        assert not transcript.show_item(90, "spilled away")
        assert not transcript.show_item(91)
        assert transcript.show_item(3)
        await ui.see("▎▌ message 3.")


async def test_the_line_of_changed_files_opens_the_diff():
    async with drive(whole_app()) as ui:
        await ui.emit(ev.TurnFinished("finished", changed=(ChangedFile("cart.py", "modified", 2, 1),)))
        await ui.click_on("/diff")
        await ui.until(lambda: ui.backend.sent(commands.ShowDiff))
