import random

from swifty_tui.llm.tokens import count_tokens
from swifty_tui.tools.deferred.announcement import describe_catalogue

NOUNS = "order invoice buyer product refund coupon parcel payment zone review cart stock tax rate user log"
VERBS = ("create", "get", "list", "update", "archive")
EIGHTY = tuple(f"mcp__shop__{verb}_{noun}" for noun in NOUNS.split() for verb in VERBS)


def test_eighty_tools_are_all_named_in_few_tokens():
    text = describe_catalogue({}, {"": ("TodoWrite",), "shop": EIGHTY})
    assert {"TodoWrite", "mcp__shop__", *(name.removeprefix("mcp__shop__") for name in EIGHTY)} <= set(
        text.split()
    )
    assert count_tokens(text) <= 300


def test_any_catalogue_keeps_to_its_budget():
    chance = random.Random(2)
    for _ in range(40):
        catalogue = {"": ("TodoWrite", "WebFetch")} | {
            f"server{n}": tuple(
                name.replace("shop", f"server{n}") for name in EIGHTY[: chance.randint(1, 80)]
            )
            for n in range(chance.choice([1, 5, 70, 300]))
        }
        budget = chance.choice([250, 1200])
        text = describe_catalogue({}, catalogue, budget_tokens=budget)
        assert count_tokens(text) <= budget
        assert "WebFetch" in text
        assert "more servers" in text or all(server in text for server in catalogue)


def test_past_the_budget_large_servers_are_counted_and_small_ones_still_named():
    text = describe_catalogue({}, {"shop": EIGHTY, "clock": ("mcp__clock__now",)}, budget_tokens=100)
    assert text.splitlines()[1:] == ["shop (80 tools)", "mcp__clock__ now"]


def test_only_changes_are_told():
    before = {"a": ("mcp__a__x", "mcp__a__y"), "b": ("mcp__b__z",)}
    assert describe_catalogue(before, before) == ""
    lines = describe_catalogue(before, {"a": ("mcp__a__x", "mcp__a__new")}).splitlines()
    assert lines[:3] == ["No longer available: all tools of b.", "No longer available:", "mcp__a__ y"]
    assert lines[4:] == ["mcp__a__ new"]
