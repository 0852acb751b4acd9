import re

import pytest
from textual.color import Color

from swifty_tui.base.paths import Home
from swifty_tui.ui.themes import chosen_theme, load_theme, remember_theme, theme_files
from tests.support.scenes import WORKDAY
from tests.support.ui import drive, whole_app


@pytest.fixture
def own_theme(home):
    folder = home / ".swifty/themes"
    folder.mkdir(parents=True)
    return folder / "mine.yaml"


def luminance(colour):
    linear = [
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in Color.parse(colour).normalized
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05


def test_the_shipped_themes_have_readable_contrast(home):
    names = theme_files(Home(home))
    assert len(names) == 4
    for theme in (load_theme(name, Home(home)) for name in names):
        colours = [getattr(theme, name) for name in ("foreground", "primary", "success", "warning", "error")]
        for colour in (*colours, theme.secondary, theme.variables["text-muted"]):
            dim, bright = sorted(map(luminance, (colour, theme.background)))
            assert bright / dim >= 4.5, (theme.name, colour)


async def test_a_theme_is_previewed_then_dropped_or_remembered():
    async with drive(whole_app()) as ui:
        await ui.type("/theme", "enter")
        await ui.see("in use")
        await ui.press("down")
        await ui.until(lambda: ui.app.theme == "swifty-contrast")
        await ui.press("escape")
        assert ui.app.theme == "swifty-dark"
        await ui.type("/theme lig", "enter")
    assert whole_app().theme == "swifty-light"


def test_the_later_of_the_choice_and_the_configuration_wins(home):
    remember_theme("chosen", "configured", Home(home))
    assert chosen_theme("configured", Home(home)) == "chosen"
    assert chosen_theme("edited since", Home(home)) == "edited since"


async def test_a_minimal_theme_with_a_bom_and_crlf_works(own_theme):
    text = 'primary: "#ff8800"\r\ndark: false\r\nerror: ansi_red\r\nvariables: {text-muted: auto 50%}\r\n'
    own_theme.write_bytes(text.encode("utf-8-sig"))
    async with drive(whole_app(*WORKDAY, theme="mine")) as ui:
        await ui.see("quantities")
        assert ui.app.current_theme.primary == "#ff8800"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("primary: red\nbackgruond: blue", "background"),
        ("primary: rde", "'rde'"),
        ("primary: red\nvariables: {text-muted: nonsense}", "'nonsense'"),
    ],
)
async def test_a_broken_theme_is_a_notice(own_theme, text, cause):
    own_theme.write_text(text)
    async with drive(whole_app(theme="mine"), (200, 30)) as ui:
        await ui.see("mine.yaml:")
        assert re.search(r"mine.yaml:\d+: ", ui.text())
        assert cause in ui.text()
        assert ui.app.theme == "swifty-dark"
