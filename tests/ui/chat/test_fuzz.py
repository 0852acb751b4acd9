"""Whatever text comes in, it is drawn without an error, within the width, and with nothing lost."""

from collections import defaultdict
from difflib import unified_diff
from itertools import groupby

import pytest
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.color import ColorSystem
from textual.color import Color
from textual.strip import Strip

from swifty_tui.protocol import events as ev
from swifty_tui.protocol.values import ChangedFile, Job
from swifty_tui.ui.chat import markdown
from swifty_tui.ui.chat.block_list import BlockList
from swifty_tui.ui.chat.diff import HEADING, Diff
from swifty_tui.ui.chat.lines import Span, text_lines, wrap
from swifty_tui.ui.chat.markdown import Markdown
from swifty_tui.ui.chat.styles import RoleStyles
from swifty_tui.ui.terminal_output import Painter
from swifty_tui.ui.text import plain, visible
from tests.support.chat import call
from tests.support.fuzzing import LENGTHS, fuzz

pytestmark = pytest.mark.parametrize("examples", LENGTHS)

ODD = [
    "\ufeff",
    "\u200b",
    "\u200d",
    "\u0301",
    "\ufe0f",
    "👩‍💻",
    "❤️",
    "🇯🇵",
    "漢",
    "\t",
    "\r",
    "\x1b[2J",
    "\x85",
    "\u2028",
]
MARKS = [
    "```",
    "```py",
    "~~~",
    "> ",
    "- ",
    "1. ",
    "- [x] ",
    "# ",
    "---",
    "===",
    "|",
    "|-|",
    "|:-:|-|",
    "**",
    "*",
    "`",
]
WORDS = [
    "word",
    " ",
    "    ",
    "\n",
    "\n",
    "\n\n",
    "[a](",
    ")",
    "![",
    "<",
    "&#27;",
    "&#10;",
    "\\",
    "https://a.test/b",
    "@@ -1 +1 @@",
    "--- ",
    "+++ ",
]
TEXTS = st.lists(st.sampled_from(ODD + MARKS + WORDS) | st.characters(), max_size=60).map("".join)
WIDTHS = st.integers(2, 90)


def drawn_text(rows):
    return "".join(span.text for row in rows for span in (*row.gutter, *row.spans))


def joined(rows):
    return "".join(row.text + ("" if row.wraps else "\n") for row in rows)


def test_wrapping_keeps_every_character_within_the_width(examples):
    @fuzz(examples, TEXTS, WIDTHS, st.booleans())
    def check(text, width, words):
        for line in text_lines(text):
            rows = wrap((Span(line[:7]), Span(line[7:], "bold")), width, words=words)
            assert joined(rows) == f"{line}\n"
            assert all(cell_len(row.text.removesuffix(" ")) <= width for row in rows)


def test_markdown_is_the_same_however_it_is_streamed(examples, monkeypatch):
    monkeypatch.setattr(markdown, "LONG_LINE", 40)

    @fuzz(examples, TEXTS, WIDTHS, st.integers(1, 20))
    def check(text, width, size):
        streamed = Markdown()
        for start in range(0, len(text), size):
            streamed.feed(text[start : start + size])
            assert plain(shown := drawn_text(streamed.rows(width))) == shown
        streamed.finish()
        assert list(streamed.rows(width)) == list(Markdown(text).rows(width))


def test_markdown_keeps_every_word(examples):
    scraps = st.lists(st.sampled_from([*MARKS, " ", "\n", "\n", " ж ", " ж\n"]), max_size=40)

    @fuzz(examples, scraps.map("".join), st.integers(30, 90))
    def check(text, width):
        outside_fence_marks = [line for line in text.split("\n") if "```" not in line and "~~~" not in line]
        assert drawn_text(Markdown(text).rows(width)).count("ж") >= "".join(outside_fence_marks).count("ж")


def test_a_diff_shows_each_change_under_its_file(examples):
    lines = st.lists(
        st.sampled_from(["a", "", "-- a/x", "++ b/x", "@@ -1 +1 @@", "\\ b", *ODD[:9], "w" * 70]), max_size=9
    )

    @fuzz(examples, st.lists(st.tuples(lines, lines), max_size=3), st.integers(12, 90))
    def check(files, width):
        diffs = [list(unified_diff(*file, f"a/{n}", f"b/{n}", lineterm="")) for n, file in enumerate(files)]
        diff = Diff("".join(f"{line}\n" for lines in diffs for line in lines))
        shown = [
            (line.file.path, line.sign + joined(diff.rows(index, width)))
            for index, line in enumerate(diff.lines)
            if line.sign not in ("", HEADING)
        ]
        assert shown == [
            (str(n), f"{visible(line)}\n")
            for n, lines in enumerate(diffs)
            for line in lines[2:]
            if line[0] != "@"
        ]
        assert [file.path for file in diff.files] == [path for path, _ in groupby(path for path, _ in shown)]


def test_every_block_draws_any_text(examples):
    styles = RoleStyles(defaultdict(lambda: "#808080"), Color(0, 0, 0))

    @fuzz(examples, TEXTS, st.integers(1, 90), st.booleans())
    def check(text, width, opened):
        blocks = BlockList()
        for event in (
            ev.MessageAdded(1, text, attachments=(text,)),
            ev.MessageAdded(2, text, "shell"),
            ev.ReplyFinished(3, text, text),
            call(4, "Bash", text, {"command": text}, diff=text),
            call(5, text, text, {text: text}, failed=True),
            call(6, "Agent", text, {"description": text}),
            ev.Compacted("auto", "summary", True, 1, 1, 9, 1, summary=text, item_id=7),
            ev.Notice(text),
            ev.JobEnded(Job(1, text, 0, 1), text),
            ev.AsideAnswered(text, text),
            ev.TurnFinished("failed", text, changed=(ChangedFile(text, "added"),)),
        ):
            blocks.apply(event)
        for block in list(blocks)[1:-1]:
            block.opened = opened
            rows = block.draw(width)  # `block.rows` would hide an error
            strips = [(y, 0, Strip(styles.paint(row, width))) for y, row in enumerate(rows)]
            assert "\x1b[2J" not in Painter(ColorSystem.TRUECOLOR).paint(strips)
            shown = drawn_text(rows)
            assert plain(shown) == shown
            assert "\n" not in shown and "\t" not in shown
