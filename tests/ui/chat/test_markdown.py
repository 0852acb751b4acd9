import random

import pytest
from rich.cells import cell_len

from swifty_tui.ui.chat import inline
from swifty_tui.ui.chat.lines import Span, wrap
from swifty_tui.ui.chat.markdown import LONG_LINE, Markdown
from swifty_tui.ui.text import plain
from tests.support.chat import REPLY, shown


def drawn(text, width=40):
    return shown(Markdown(text).rows(width))


def roles(text):
    return {span.text.strip(): span.role.strip() for row in Markdown(text).rows(80) for span in row.spans}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("# Title\n\n\n\ntext\n\n", ["Title", "", "text"]),
        ("1. one\n   - two\n- [ ] three", ["1. one", "   ◦ two", "☐ three"]),
        ("- " + "word " * 9, ["• word word word word word word word", "  word word"]),
        ("> a\n> > b", ["│ a", "│ │ b"]),
        ("[docs](https://a.b) <https://c.d>", ["docs (https://a.b) https://c.d"]),
        ("list[int] [/x] <b>a</b> snake_case_name", ["list[int] [/x] <b>a</b> snake_case_name"]),
        ("a&#27;[2J&#10;b \x1b[31mc", ["a�[2J b c"]),
        ("````\n```\n# not a heading\n````\nafter", ["  ```", "  # not a heading", "after"]),
        ("1. run\n   ```sh\n   ls\n     -l\n   ```", ["1. run", "     ls", "       -l"]),
        ("> ```\n> a\nb", ["│   a", "b"]),
        ("```\n> a\n```", ["  > a"]),
        ("a | b\n--|--:\n`x\\|y` | 10", ["a   │  b", "────┼───", "x|y │ 10"]),
        ("Title\n=====\na\n\n---", ["Title", "a", "", "─" * 40]),
        ("- a **b\n  c** `d\n  e`\nf", ["• a b c d e", "f"]),
        ("2 * 3\n4 * 5\n- *a\n- b*", ["2 * 3", "4 * 5", "• *a", "• b*"]),
        ("a | b\nc | d", ["a | b", "c | d"]),
        ("a\r\n```\r\nb\r\n```\r\n", ["a", "  b"]),
    ],
)
def test_blocks(text, rows):
    assert drawn(text) == rows


def test_emphasis_and_code_are_styled():
    assert (
        roles("**a** *b* `c` ~~d~~").items()
        >= {"a": "bold", "b": "italic", "c": "code", "d": "strike"}.items()
    )


def test_a_closed_fence_is_highlighted_as_a_whole():
    markdown = Markdown()
    for line in ("```python", '"""', "return", '"""', "```"):
        markdown.feed(line + "\n")
        markdown.rows(40)
    assert markdown.rows(40)[1].spans == (Span("return", "string"),)


def test_an_unknown_language_is_left_plain():
    assert roles("```nonesuch\nreturn 1\n```") == {"return 1": ""}


def test_open_marks_are_not_shown_while_streaming():
    markdown = Markdown()
    markdown.feed("a **bold wo")
    assert shown(markdown.rows(40)) == ["a bold wo"]


def test_a_wide_table_wraps_its_cells_and_loses_nothing():
    rows = drawn("| k | v |\n|-|-|\n| 鍵 | " + "long words " * 9 + "|", 30)
    assert " ".join(rows).count("long") == 9
    assert {cell_len(row.split("│")[0]) for row in rows if "│" in row} == {3}


def test_any_way_of_streaming_draws_the_same_rows():
    generator = random.Random(7)
    scraps = [
        *REPLY.splitlines(),
        "```",
        "> ```",
        "---",
        "|",
        "|-|",
        "| a |",
        "- ",
        "**a** `b` " * 200,
        "字" * 1500,
    ]
    for _ in range(25):
        text = "\n".join(generator.choices(scraps, k=14))
        markdown, start = Markdown(), 0
        while start < len(text):
            markdown.feed(text[start : (start := start + generator.randint(1, 150))])
            markdown.rows(generator.choice((50, 50, 50, 9)))
        markdown.finish()
        assert list(markdown.rows(50)) == list(Markdown(text).rows(50))


def test_a_growing_paragraph_is_not_parsed_from_its_start(monkeypatch):
    markdown, parsed, parse = Markdown(), [], inline.inline
    markdown.feed("".join(f"**word** {n} " for n in range(3000)))
    assert "*" not in "".join(shown(markdown.rows(80)))
    monkeypatch.setattr(inline, "inline", lambda text, role: parsed.append(text) or parse(text, role))
    markdown.feed("more")
    assert shown(markdown.rows(80))[-1].endswith("more")
    assert 0 < len("".join(parsed)) <= 3 * inline.PIECE


@pytest.mark.parametrize("start", ["", "- ", "```json\n"])
def test_a_very_long_line_is_read_once_and_copied_whole(start, monkeypatch):
    line, cleaned = "".join(f"w{n} " for n in range(30_000)).strip(), []
    monkeypatch.setattr(
        "swifty_tui.ui.chat.markdown.plain", lambda text: cleaned.append(len(text)) or plain(text)
    )
    markdown = Markdown()
    markdown.feed(start)
    for at in range(0, len(line), 5000):
        markdown.feed(line[at : at + 5000])
        markdown.rows(80)
    markdown.finish()
    assert max(cleaned) <= LONG_LINE
    assert "".join(row.text + "\n" * (not row.wraps) for row in markdown.rows(80)).lstrip("• ") == f"{line}\n"


@pytest.mark.parametrize(
    ("text", "links"),
    [
        (
            "[the docs](https://a.test/é) now",
            {"the docs": "https://a.test/%C3%A9", "https://a.test/%C3%A9": "https://a.test/%C3%A9"},
        ),
        ("(at https://a.test/b_(c)?d=1.)", {"https://a.test/b_(c)?d=1": "https://a.test/b_(c)?d=1"}),
        ("[run](file:///etc/passwd) [x](ssh://host)", {}),
    ],
)
def test_only_web_addresses_become_hyperlinks(text, links):
    assert {
        span.text: span.link for row in Markdown(text).rows(80) for span in row.spans if span.link
    } == links


def test_wrapping_fits_the_width_and_keeps_every_character():
    generator = random.Random(3)
    words = ["a", "word", " ", "  ", "漢字", "🎉", "👩‍💻", "e\u0301", "x" * 30]
    for _ in range(300):
        spans = tuple(Span(generator.choice(words), generator.choice(("", "bold"))) for _ in range(25))
        width = generator.randint(2, 40)
        rows = wrap(spans, width)
        assert "".join(row.text for row in rows) == "".join(span.text for span in spans)
        assert all(cell_len(row.text.removesuffix(" ")) <= width for row in rows)
