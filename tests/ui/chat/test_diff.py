from swifty_tui.ui.chat.diff import Diff
from tests.support.chat import diff_of, shown


def drawn(text, width=40):
    diff = Diff(text, "a.py")
    return [row for index in range(len(diff)) for row in shown(diff.rows(index, width))]


def test_lines_that_look_like_headers_are_still_changes():
    assert drawn(diff_of("-- a\n", "++ b\n")) == ["1 - -- a", "1 + ++ b"]


def test_nothing_in_a_change_is_hidden():
    assert drawn(diff_of("", "a\x1b[8m\u202eb" + "c" * 20 + "\n"), 24) == [
        "1 + a␛[8m<U+202E>bcccccc",
        "    " + "c" * 14,
    ]


def test_the_numbers_give_way_only_if_that_saves_all_wrapping():
    assert drawn(diff_of("", "x" * 38 + "\n")) == ["+ " + "x" * 38]
    assert drawn(diff_of("", "x" * 39 + "\n")) == ["1 + " + "x" * 36, "    xxx"]


def test_text_that_is_no_diff_is_shown_as_it_is():
    assert drawn("Binary files differ\n") == ["    Binary files differ"]
