"""If one of these fails after an upgrade of Textual, look at ui/textual_patches.py."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pytest
from textual.app import App
from textual.drivers import linux_driver
from textual.filter import ANSIToTruecolor
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from swifty_tui.protocol.events import Notice
from swifty_tui.ui import textual_patches
from swifty_tui.ui.link import listen
from swifty_tui.ui.textual_patches import BEGIN_FRAME, SequenceTable, bindings_of, paint_now
from tests.support.ui import Host, drive

PATCHES = Path(textual_patches.__file__)


async def test_no_other_file_uses_or_replaces_a_private_name():
    async with App().run_test() as pilot:
        await pilot.app.mount(text_area := TextArea())
        nodes = (pilot.app, ModalScreen(), text_area)
        textuals = {name for node in nodes for name in dir(node) if name[0] == "_" and name[1] != "_"}
    private = []
    for path in set(PATCHES.parent.rglob("*.py")) - {PATCHES}:
        tree = list(ast.walk(ast.parse(path.read_text())))
        used = {
            node.attr for node in tree if isinstance(node, ast.Attribute) and ast.unparse(node) != "os._exit"
        }
        classes = [node for node in tree if isinstance(node, ast.ClassDef)]
        methods = {getattr(node, "name", "") for owner in classes for node in owner.body}
        private += [(path.name, name) for name in (used | methods) & textuals]
    assert private == []


async def test_a_listeners_error_ends_the_app_and_prints_no_variables(capsys):
    app = Host()
    with pytest.raises(ZeroDivisionError):
        async with drive(app) as ui:
            listen(app.screen, lambda event: 1 / 0)
            await ui.emit(Notice("a secret"))
    assert isinstance(app.crash, ZeroDivisionError)
    assert "Traceback" not in "".join(capsys.readouterr())


async def test_an_app_that_was_asked_to_exit_has_not_crashed():
    async with drive(Host()) as ui:
        assert isinstance(ui.app.crash, OSError)
        ui.app.exit()
    assert ui.app.crash is None


def test_the_first_line_filter_is_the_one_for_truecolor():
    assert isinstance(Host().truecolor_filter, ANSIToTruecolor)


def test_a_widgets_bindings_can_be_read():
    assert bindings_of(TextArea()).key_to_bindings["backspace"][0].action == "delete_left"


async def test_paint_now_paints_without_a_frame():
    async with drive(Host(Static("before"))) as ui:
        painted = []
        ui.app.post_display_hook = lambda: painted.append(True)
        paint_now(ui.app.query_one(Static).refresh())
        assert painted


async def test_a_change_renders_no_other_widget():
    changed, other, rendered = Static("one"), Static("two"), []
    async with drive(Host(changed, other)):
        for widget in (changed, other):
            widget.render_lines = lambda crop, widget=widget: rendered.append(widget) or []
        paint_now(changed.refresh())
        assert rendered == [changed]


def test_the_driver_still_draws_on_stderr():
    assert "sys.__stderr__" in inspect.getsource(linux_driver.LinuxDriver)


def test_the_table_of_keys_can_be_read():
    keys = [key.key for sequence in ("\x1bOP", "\x1b[G", "/") for key in SequenceTable().keys_for(sequence)]
    assert keys == ["f1", "slash"]


async def test_whole_and_partial_updates_go_through_the_painter(monkeypatch):
    async with drive(Host(Static("before"))) as ui:
        written = []
        monkeypatch.setattr(type(ui.app), "is_headless", False)
        monkeypatch.setattr(ui.app._driver, "write", written.append)
        for text in ("whole", "partial"):
            ui.app.query_one(Static).update(text, layout=text == "whole")
            await ui.until(lambda text=text: text in "".join(written))
        monkeypatch.undo()
    assert all(frame.startswith(BEGIN_FRAME) for frame in written if "whole" in frame or "partial" in frame)


def test_the_app_is_imported_without_textuals_command_palette():
    check = "import sys, swifty_tui.ui.textual_patches, swifty_tui.ui.app; "
    check += "assert 'textual.widgets._tree' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
