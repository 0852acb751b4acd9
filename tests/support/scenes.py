"""Events that fill the screen as a session in mid-turn would."""

from pathlib import Path

from msgspec.structs import replace

from swifty_tui.protocol import events, values
from swifty_tui.tools.builtin import label_call

STATUS = values.Status(
    "/shop", "main", "2f9c41d0", "/logs/2f9c41d0.jsonl", "default", "openai/my-model",
    window=200_000, window_source="configuration", named_models=("deep", "fast"),
)  # fmt: skip
GAUGE = values.Gauge(
    118_400, False, 1_900, 800, 21_300, 94_400, 200_000, 140_000, 167_000, 177_000,
    history=(3_000, 30_000, 70_000, 120_000, 167_000, 21_000, 50_000, 80_000, 118_400),
    cache_hit_rate=0.96, cache_warm_until=4e9, cold_cost=0.44, cost=0.84,
)  # fmt: skip
SERVERS = (
    values.ServerRow("github", "ready", tools_loaded=2, tools_total=41, tokens=600),
    values.ServerRow("postgres", "off"),
    values.ServerRow("sentry", "sign-in needed"),
    values.ServerRow("linear", "failed", "exited with status 1"),
)
DIFF = """--- a/cart.py
+++ b/cart.py
@@ -40,3 +40,3 @@
     for item in cart:
-        total += item.price
+        total += item.price * item.quantity
     return total
"""
READY = events.StatusChanged(STATUS)


def status(**changes):
    return events.StatusChanged(replace(STATUS, **changes))


def gauge(**changes):
    return events.GaugeChanged(replace(GAUGE, **changes))


def approval(question_id=1, subject="pytest -q", **more):
    more = {"always_rules": ("Bash(pytest *)",), "reason": "It runs a command.", "tool": "Bash"} | more
    return events.ApprovalRequested(question_id, subject=subject, **more)


def finished(item_id, name="Bash", arguments=None, **more):
    arguments = arguments or {"command": "pytest -q"}
    label = label_call(name, arguments, Path(STATUS.project))
    return events.ToolFinished(item_id, f"call-{item_id}", name, arguments, "ok", label=label, **more)


WORKDAY = (
    READY,
    events.ConversationOpened("2f9c41d0"),
    gauge(),
    events.ServersChanged(SERVERS),
    events.MessageAdded(1, "Fix the failing checkout tests"),
    finished(2, seconds=3.2, spill=values.Spill("/outputs/2", 319_000, 2_100)),
    finished(3, "ReadFile", {"file_path": "/shop/cart.py"}, seconds=0.002),
    events.ItemsMarked((values.ItemMark(3, "snipped", False, 8_120),)),
    finished(4, "EditFile", {"file_path": "/shop/cart.py"}, seconds=0.004, diff=DIFF),
    events.ReplyFinished(5, "The total ignored **quantities**. The tests pass now."),
    events.TodosChanged(
        (
            values.Todo("Find the cause", "done"),
            values.Todo("Fix the total", "in_progress"),
            values.Todo("Add a test"),
        )
    ),
    events.JobsChanged((values.Job(1, "npm run dev", 0),)),
)
