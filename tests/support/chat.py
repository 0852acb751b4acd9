"""Sample conversations, and the text of what is drawn."""

from difflib import unified_diff
from pathlib import Path

from swifty_tui.protocol import commands
from swifty_tui.protocol import events as ev
from swifty_tui.protocol.values import ContextItem, FileRestore, ItemMark, RewindPoint, Spill
from swifty_tui.tools.builtin import label_call

REPLY = """\
## What was wrong

The total **ignored quantities**, so `checkout()` charged for *one* of each. See [the docs](https://example.com/cart).

- `total()` now multiplies, and a long item wraps under its own text rather than under the bullet
  - 数量も合計に入ります 🎉
- [x] tests pass

```python
def total(items: list[Item]) -> int:  # in cents
    return sum(item.price * item.quantity for item in items) or int("0")
```

| Test | Before | After |
|---|:-:|--:|
| `test_total` | failed | 12 ms |
| 日本語 | failed | 7 ms |

> Discounts are still applied per line.
"""


def shown(rows):
    return ["".join(span.text for span in (*row.gutter, *row.spans)).rstrip() for row in rows]


def diff_of(before, after):
    return "".join(
        unified_diff(before.splitlines(True), after.splitlines(True), "a/cart.py", "b/cart.py", n=1)
    )


EDIT = diff_of(
    "\n" * 39 + "for item in items:\n    total += item.price\nreturn total\n",
    "\n" * 39 + "for item in items:\n    total += item.price * item.quantity\n    count += 1\nreturn total\n",
)


def call(item_id, name, output="ok", arguments=None, **fields):
    label = label_call(name, arguments or {}, Path("/shop"))
    return ev.ToolFinished(item_id, f"call{item_id}", name, arguments or {}, output, label=label, **fields)


def summary(item_id=20, text="## Intent\nFix the **checkout** tests."):
    return ev.Compacted("auto", "summary", True, 1, 142, 167_000, 21_000, summary=text, item_id=item_id)


def conversation():
    failure = "F.\nE   assert 300 == 900\n1 failed, 1 passed in 0.21s"
    return (
        ev.MessageAdded(1, "Fix the failing checkout tests", attachments=("tests/test_cart.py",)),
        ev.ReplyFinished(
            2, "I will start with the tests.", reasoning="The user wants green tests. Run them first."
        ),
        call(3, "Bash", arguments={"command": "pytest -vv"}, spill=Spill("/out/3", 319_488, 2048)),
        call(4, "ReadFile", arguments={"file_path": "cart.py"}),
        call(5, "Bash", failure, {"command": "pytest -q"}, failed=True, exit_status=1, seconds=3.2),
        call(6, "mcp__github__get_issue", arguments={"repo": "shop", "number": 12}),
        call(7, "EditFile", arguments={"file_path": "cart.py"}, diff=EDIT),
        ev.ItemsMarked((ItemMark(4, "snipped", False, 8120), ItemMark(6, "live", True, 900))),
        ev.Compacted("auto", "snip", True, 1, 0, 141_000, 98_000),
        summary(),
        ev.ReplyFinished(21, REPLY),
    )


ITEMS = (
    ContextItem(-1, "system", "System prompt", 900, 0),
    ContextItem(-2, "tools", "github: 2 tools", 600, 0),
    ContextItem(1, "user", "Fix the failing checkout tests", 12, 9, pinned=True),
    ContextItem(20, "summary", "Summary of 142 messages", 2400, 4),
    ContextItem(3, "result", "Bash pytest -vv", 610, 3, "spilled"),
    ContextItem(4, "result", "ReadFile cart.py", 30, 2, "snipped"),
    ContextItem(5, "result", "Grep list[int] 日本語", 9100, 1),
    ContextItem(21, "reply", "The total ignored quantities.", 240, 0),
)
POINTS = (
    RewindPoint(1, "Fix the failing checkout tests", 0, 2),
    RewindPoint(9, "Now add [/b] discounts", 60, 0),
)
FILES = (
    FileRestore("cart.py", EDIT, False, True),
    FileRestore("new.py", diff_of("x = 1\n", ""), True, False),
)


def engine(command):
    """Answers the questions that the context screens ask."""
    match command:
        case commands.ListContext():
            yield ev.ContextListed(ITEMS, 12, 20_000)
        case commands.Steer(preview=True):
            yield ev.SteerPreviewed(command, "", 1, 9000, 42_000, 0.16)
        case commands.ReadItem():
            yield ev.ItemRead(command.item_id, "Item", f"original of {command.item_id}")
        case commands.ListRewindPoints():
            yield ev.RewindPointsListed(POINTS)
        case commands.PreviewRewind():
            yield ev.RewindPreviewed(command.item_id, 12, FILES)
