import random
from functools import partial
from io import BytesIO

from swifty_tui.ui.chat import paged_text
from swifty_tui.ui.chat.paged_text import PagedText


def pages_of(text):
    return PagedText(partial(BytesIO, text.encode()))


def test_the_pages_together_are_the_whole_text(monkeypatch):
    monkeypatch.setattr(paged_text, "PAGE", 16)
    generator = random.Random(5)
    for _ in range(200):
        text = "".join(generator.choices(["a", "漢", "🎉", " ", "\n", "x" * 40], k=generator.randint(0, 60)))
        paged = pages_of(text)
        rows = [row for index in range(len(paged)) for row in paged.rows(index, 12)]
        assert "".join(row.text + "\n" * (not row.wraps) for row in rows) == text


def test_tabs_line_up_also_around_a_match():
    paged = pages_of("9\ta\n10\tb")
    paged.mark("0", None)
    assert [row.text for row in paged.rows(0, 20)] == ["9   a", "10  b"]


def test_search_finds_each_match_across_chunks_and_goes_round(monkeypatch):
    monkeypatch.setattr(paged_text, "SEARCH_CHUNK", 4)
    paged = pages_of("..Needle....needle..")
    assert [paged.find("NEEDLE", at, False, bool) for at in (0, 2, 3, 13)] == [2, 2, 12, 2]
    assert [paged.find("needle", at, True, bool) for at in (12, 13, 2)] == [2, 12, 12]
    assert paged.find("thread", 5, False, bool) is None
