import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from textual import events

from swifty_tui.ui.terminal_input import PASTE_END, PASTE_START, InputParser, join_bursts
from tests.support.fuzzing import LENGTHS


def read(*chunks):
    """The name of each key, the text of each paste, and the kind of any other event."""
    parser = InputParser()
    received = [event for chunk in chunks for event in parser.feed(chunk)] + parser.give_up()
    assert parser.wait is None
    return [describe(event) for event in received]


def describe(event):
    if isinstance(event, events.Key):
        return event.character if event.is_printable else f"<{event.key}>"
    return f"paste:{event.text}" if isinstance(event, events.Paste) else f"<{type(event).__name__}>"


SPELLINGS = {
    "<alt+enter>": ["\x1b\r", "\x1b[27;3;13~", "\x1b[13;3u"],
    "<shift+enter>": ["\x1b[27;2;13~", "\x1b[13;2u", "\x1b[13;130u"],
    "<enter>": ["\r", "\x1b[13u", "\x1b[57414u", "\x1bOM", "\x1b[27;5;109~"],
    "<escape>": ["\x1b", "\x1b[27u", "\x1b[91;5u", "\x1b[27;5;91~"],
    "<backspace>": ["\x7f", "\x08", "\x1b[127;2u", "\x1b[27;2;127~", "\x1b[27;5;104~"],
    "<alt+backspace>": ["\x1b\x7f", "\x1b[127;3u", "\x1b[27;3;127~", "\x1b[27;3;8~"],
    "<shift+tab>": ["\x1b[Z", "\x1b[9;2u", "\x1b[27;2;9~"],
    "<alt+left>": ["\x1b[1;3D", "\x1b\x1b[D", "\x1b[1;3:2D"],
    "<alt+b>": ["\x1bb", "\x1b[98;3u", "\x1b[27;3;98~"],
    "<alt+shift+b>": ["\x1bB", "\x1b[98:66;4u", "\x1b[27;4;66~"],
    "<ctrl+underscore>": ["\x1f", "\x1b[45:95;6u", "\x1b[27;6;95~"],
    "<ctrl+c>": ["\x03", "\x1b[99;5u", "\x1b[99;69u", "\x1b[1089;5u", "\x1b[968::99;5u", "\x1b[27;5;1089~"],
    "<ctrl+j>": ["\n", "\x1b[106::99;5u"],  # Dvorak goes by the letter, not by its place
    "<f3>": ["\x1bOR", "\x1b[13~", "\x1b[[C"],
    "<ctrl+delete>": ["\x1b[3;5~", "\x1b[3^"],
    "A": ["A", "\x1b[97;2;65u", "\x1b[97;2u", "\x1b[27;2;65~"],
    "?": ["\x1b[47:63;2u", "\x1b[27;2;63~"],
    " ": [" ", "\x1b[32u", "\x1b[32;2u", "\x1b[27;2;32~"],
    "å": ["\x1b[97;3;229u"],
    "7": ["\x1b[57406u", "\x1b[57406;129;55u"],
    "你好世界再见了": ["你好世界再见了", "\x1b[0;;20320:22909:19990:30028:20877:35265:20102u"],
    "<escape><escape>": ["\x1b\x1b"],
    "<escape>/x": ["\x1b/x"],
    "<escape><MouseMove>": ["\x1b\x1b[<35;4;5M"],
    "<MouseDown><MouseUp><AppBlur>": ["\x1b[<0;4;5M\x1b[<0;4;5m\x1b[O"],
    "paste:a\r\x1b[A<enter>": [f"{PASTE_START}a\r\x1b[A{PASTE_END}\r"],
    "paste:never ended": [f"{PASTE_START}never ended"],
    "": ["\x1b[97;1:3u", "\x1b[57441;2u", "\x1b[?62;22c", "\x1b[1;", "\x1b[M !!", "\x1b[0;;55296u"],
}  # fmt: skip


@pytest.mark.parametrize(("expected", "sent"), [(key, one) for key in SPELLINGS for one in SPELLINGS[key]])
def test_every_spelling_of_a_key_is_read_whole_or_a_character_at_a_time(expected, sent):
    assert "".join(read(sent)) == "".join(read(*sent)) == expected


SCRAPS = st.lists(
    st.sampled_from(["\x1b", "\x1b[", "\x1bO", "<", ";", ":", "u", "~", "M", "27", PASTE_START, PASTE_END])
    | st.integers(0, 2_000_000).map(str)
    | st.sampled_from([one for spellings in SPELLINGS.values() for one in spellings])
    | st.characters(codec="utf-8")
)


@pytest.mark.parametrize("examples", LENGTHS)
def test_any_input_is_read_the_same_however_it_is_cut(examples):
    @settings(max_examples=examples)
    @given(SCRAPS.map("".join), st.integers(1, 9))
    @example("\x1b[" + "9" * 5000 + "u", 9)
    def check(text, size):
        assert read(text) == read(*(text[start : start + size] for start in range(0, len(text), size)))

    check()


@pytest.mark.parametrize("examples", LENGTHS)
def test_any_paste_arrives_whole_and_presses_no_key(examples):
    @settings(max_examples=examples)
    @given(SCRAPS.map("".join).filter(lambda text: PASTE_END not in text and "\0" not in text))
    def check(text):
        assert read(*(PASTE_START + text + PASTE_END)) == [f"paste:{text}"]

    check()


def test_a_flood_of_letters_is_pasted_and_the_keys_around_it_stay_keys():
    received = join_bursts(InputParser().feed("no\r" + "word " * 300 + "\x7fy"))
    pastes = ["paste:" + "word " * 200, "paste:" + "word " * 100]
    assert list(map(describe, received)) == ["n", "o", "<enter>", *pastes, "<backspace>", "y"]
