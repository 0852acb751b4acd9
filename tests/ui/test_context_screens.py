from contextlib import asynccontextmanager

import pytest

from swifty_tui.protocol import events as ev
from swifty_tui.protocol.commands import ListContext, PreviewRewind, Rewind, Steer
from swifty_tui.protocol.values import ContextItem, Protection
from swifty_tui.ui.screens.inspector import Inspector
from swifty_tui.ui.screens.rewind import RewindScreen
from swifty_tui.ui.screens.steer import steer
from swifty_tui.ui.screens.viewer import Viewer
from tests.support.chat import engine
from tests.support.ui import Host, RecordingBackend, drive


@asynccontextmanager
async def showing(screen=None, respond=engine):
    async with drive(Host(backend=RecordingBackend(respond=respond)), (80, 24)) as ui:
        if screen:
            await ui.app.push_screen(screen)
        await ui.pilot.pause()
        yield ui


def made(ui):
    return [command for command in ui.backend.sent(Steer) if not command.preview]


async def test_steering_shows_gain_and_cost_and_waits_for_a_yes():
    async with showing() as ui:
        for key, expected in (("escape", []), ("enter", [Steer("snip")])):
            steer(ui.app.screen, Steer("snip"))
            await ui.see("frees 9k tokens")
            assert "42k cached tokens are billed again, about $0.16" in ui.text()
            await ui.press(key)
            assert made(ui) == expected


async def test_a_change_that_is_refused_or_not_yet_previewed_cannot_be_made():
    async with showing(respond=None) as ui:
        steer(ui.app.screen, Steer("uncompact"))
        await ui.see("Working it out")
        await ui.press("enter")
        await ui.emit(ev.SteerPreviewed(Steer("uncompact", preview=True), refusal="It would not [fit]."))
        await ui.see("It would not [fit].")
        await ui.press("enter")
        assert made(ui) == []


async def test_the_viewer_searches_a_large_file(tmp_path):
    path = tmp_path / "output"
    path.write_bytes(b"first needle\n" + b"\xff filler\n" * 400_000 + "last 針 Needle\n".encode())
    async with showing(Viewer(3), lambda command: [ev.ItemRead(3, "Bash [/x]", path=str(path))]) as ui:
        await ui.see("first needle")
        await ui.press("slash", *"nee", "enter")
        await ui.see("match at 0%")
        await ui.press("n")
        await ui.see("last 針 Needle")
        await ui.press("N")
        await ui.see("first needle")
        await ui.press("slash", "q")
        await ui.see("no match")


async def test_the_viewer_says_when_the_saved_output_is_gone(tmp_path):
    async with showing(
        Viewer(3), lambda command: [ev.ItemRead(3, "Bash", "preview", str(tmp_path / "x"))]
    ) as ui:
        await ui.see("Cannot read")
        assert "preview" in ui.text()


async def test_the_inspector_drops_a_selection_and_lists_again():
    async with showing(Inspector()) as ui:
        await ui.see("pinned 12 of 20k")
        await ui.press("slash", *"result", "enter", "s", "space", "space", "d")
        await ui.click_on("enter drop")
        assert made(ui) == [Steer("drop", (3, 5))]
        await ui.emit(ev.ItemsMarked(()))
        assert len(ui.backend.sent(ListContext)) == 2


async def test_the_inspector_unpins_what_is_pinned_and_leaves_the_system_prompt_alone():
    async with showing(Inspector()) as ui:
        await ui.see("System prompt")
        await ui.press("d", "down", "down", "p")
        await ui.click_on("enter unpin")
        assert ui.backend.sent(Steer) == [Steer("unpin", (1,), preview=True), Steer("unpin", (1,))]


async def test_the_inspector_reads_the_last_of_thousands_of_items():
    async with showing(Inspector()) as ui:
        await ui.emit(
            ev.ContextListed(tuple(ContextItem(n, "result", f"item {n}", n, 0) for n in range(5000)), 0, 9)
        )
        await ui.press("end", "enter")
        await ui.see("original of 4999")


async def test_an_edited_summary_is_not_lost_by_one_key():
    async with showing(Inspector()) as ui:
        await ui.see("Summary of")
        await ui.press("e")
        await ui.see("original of 20")
        await ui.press("A", "escape")
        await ui.see("esc again discards")
        await ui.press("ctrl+s", "escape", "ctrl+s")
        await ui.click_on("enter replace")
        assert made(ui) == [Steer("edit_summary", (20,), "Aoriginal of 20")]
        await ui.see("Summary of")


@pytest.mark.parametrize(
    ("keys", "command"),
    [
        (["c"], Rewind(1, True, False)),
        (["f", "k"], Rewind(1, False, True)),
        (["enter", "o"], Rewind(1, True, True, overwrite_user_edits=True)),
        (["enter", "enter", "enter", "escape"], None),
    ],
)
async def test_rewind_overwrites_the_users_edits_only_when_told_to(keys, command):
    async with showing(RewindScreen(Protection("on"))) as ui:
        await ui.see("Now add [/b] discounts")
        await ui.press("up", "enter")
        await ui.see("edited by you")
        for key in keys:
            await ui.press(key)
        assert ui.backend.sent(Rewind) == ([command] if command else [])
        assert len(ui.app.screen_stack) == (1 if command else 3)


async def test_the_conversation_can_be_rewound_when_the_files_cannot():
    def respond(command):
        return [ev.Notice("It has been pruned.")] if isinstance(command, PreviewRewind) else engine(command)

    async with showing(RewindScreen(Protection("on")), respond) as ui:
        await ui.see("discounts")
        await ui.press("enter")
        await ui.see("It has been pruned.")
        await ui.press("enter", "c")
        assert ui.backend.sent(Rewind) == [Rewind(9, True, False)]
