import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.color import ColorSystem
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from swifty_tui.ui.terminal_output import Painter
from tests.support.fuzzing import LENGTHS

WIDTH, HEIGHT = 24, 8
STYLES = [Style.parse(style) for style in ("none", "red", "on blue", "bold green on blue", "reverse red")]
CODES = re.compile(r"\x1b\[([\d;]*)([A-Za-z])|(.)")


class Terminal:
    """Keeps the cells that a terminal would show."""

    def __init__(self):
        self.rows = [[None] * WIDTH for _ in range(HEIGHT)]
        self.pen, self.x, self.y, self.bottom = {}, 0, 0, HEIGHT

    def write(self, sequences):
        for parameters, command, character in CODES.findall(sequences):
            numbers = [int(number) for number in parameters.split(";") if number]
            if character:
                self.put(character)
            elif command == "H":
                self.y, self.x = (number - 1 for number in [*numbers, 1][:2])
            elif command == "X":
                self.rows[self.y][self.x : self.x + numbers[0]] = [None] * numbers[0]
            elif command == "r":
                self.bottom = numbers[1] if numbers else HEIGHT
            elif command == "m":
                for code in numbers:
                    self.pen = self.pen | {code if code < 30 else code // 10 * 10: code} if code else {}
            else:
                region, blank = self.rows[self.y : self.bottom], [[None] * WIDTH for _ in range(numbers[0])]
                moved = {"M": (region + blank)[numbers[0] :], "L": (blank + region)[: len(region)]}
                self.rows[self.y : self.bottom] = moved[command]

    def put(self, character):
        look = set(self.pen.values()) - {39, 49}
        if character == " " and 7 not in look:
            look &= set(range(40, 49))
        for _ in range(cell_len(character)):
            self.rows[self.y][self.x] = (character, look)
            self.x += 1


def strip(words, width):
    return Strip(Segment(text, STYLES[style]) for text, style in words).adjust_cell_length(width, STYLES[0])


WORDS = st.lists(
    st.tuples(st.sampled_from(["a", "bc", "   ", "漢", "long word"]), st.integers(0, 4)), max_size=6
)
FRAME = st.tuples(st.integers(0, 9), st.sampled_from([10, 16]), st.integers(0, HEIGHT - 1))


@pytest.mark.parametrize("examples", LENGTHS)
def test_any_series_of_updates_leaves_what_a_whole_repaint_would(examples):
    @settings(max_examples=examples)
    @given(st.lists(WORDS, min_size=18, max_size=18), st.lists(FRAME, min_size=2, max_size=8))
    def check(lines, frames):
        painter, terminal, screen = Painter(ColorSystem.STANDARD), Terminal(), {}
        for top, edge, first_row in [(0, 16, 0), *frames]:
            # A list that scrolls, beside a panel that stays. Only a new edge repaints the panel.
            strips = []
            for y in range(first_row, HEIGHT):
                row = [
                    (y, 0, strip([(str(top + y), 1), *lines[top + y]], edge)),
                    (y, edge, strip(lines[y], WIDTH - edge)),
                ]
                strips += row[:1] if y in screen and screen[y][1][1] == edge else row
                screen[y] = row
            terminal.write(painter.paint(strips))
            fresh = Terminal()
            for y, row in screen.items():
                for _, x, part in row:
                    fresh.write(f"\x1b[{y + 1};{x + 1}H")
                    fresh.write(
                        "".join(
                            style.render(text, color_system=ColorSystem.STANDARD) for text, style, _ in part
                        )
                    )
            assert terminal.rows == fresh.rows

    check()


def page(top):
    return [(y, 0, strip([(f"line {top + y}", 1)], WIDTH)) for y in range(HEIGHT)]


@pytest.mark.parametrize(("top", "new"), [(5, []), (7, ["line 13", "line 14"]), (4, ["line 4"])])
def test_only_rows_that_are_new_are_sent(top, new):
    painter = Painter(ColorSystem.STANDARD)
    painter.paint(page(5))
    assert re.findall(r"line \d+", painter.paint(page(top))) == new
    assert painter.paint(page(top), whole=True).count("line") == HEIGHT


def test_what_a_narrower_strip_leaves_uncovered_is_remembered():
    painter, terminal = Painter(ColorSystem.STANDARD), Terminal()
    terminal.write(painter.paint(page(0)))
    for top in (1, 2):
        terminal.write(painter.paint([(y, 5, strip([(f"{top + y}", 1)], 3)) for y in range(HEIGHT)]))
    assert ["".join(cell[0] for cell in row).strip() for row in terminal.rows] == [
        f"line {2 + y}" for y in range(HEIGHT)
    ]


def test_what_follows_an_emoji_is_placed_anew():
    sent = Painter(ColorSystem.STANDARD).paint([(0, 0, strip([("❤️", 0), ("next", 1)], 6))])
    assert "\x1b[2X❤️\x1b[1;3H" in sent
