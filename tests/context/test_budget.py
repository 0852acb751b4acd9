import pytest

from swifty_tui.context.budget import Budget
from swifty_tui.llm.tokens import clip, count_tokens
from tests.support.conversations import prose


@pytest.mark.parametrize(
    ("window", "lines"), [(200_000, (140_000, 167_000, 177_000)), (32_768, (22_937, 25_395, 27_648))]
)
def test_the_three_lines(window, lines):
    budget = Budget(window)
    assert (budget.snip_line, budget.summary_line, budget.force_line) == lines


@pytest.mark.parametrize(
    "text", [prose(5_000), "汉字" * 5_000, " " * 1_000_000, "<|endoftext|>" * 999], ids=len
)
@pytest.mark.parametrize("limit", [0, 30, 700])
def test_any_text_can_be_clipped_to_a_limit(text, limit):
    assert limit // 20 <= count_tokens(clip(text, limit)) <= limit
