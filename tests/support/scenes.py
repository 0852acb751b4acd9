"""Events that fill the screen as a session in mid-turn would."""

import time
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.protocol import commands, events, values
from swifty_tui.tools.builtin import label_call
from tests.support import chat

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
CHANGED = (
    values.ChangedFile("cart.py", "modified", 1, 1, DIFF),
    values.ChangedFile(
        "shop/checkout/tests/test_quantities.py", "added", 1, 0, "@@ -0,0 +1 @@\n+import cart\n"
    ),
    values.ChangedFile("old_cart.py", "deleted", 0, 1, "@@ -1 +0,0 @@\n-total = 0\n"),
)
PLAN = events.PlanProposed(
    1,
    "## Count quantities\n\n1. Add a failing test for three mugs\n2. Multiply in `total`\n3. Run the tests",
    ("auto", "acceptEdits", "default"),
)
NOON = time.mktime((2026, 6, 1, 12, 0, 0, 0, 0, -1))  # the same on screen in every time zone
READY = events.StatusChanged(STATUS)


def status(**changes):
    return events.StatusChanged(replace(STATUS, **changes))


def gauge(**changes):
    return events.GaugeChanged(replace(GAUGE, **changes))


def approval(question_id=1, subject="pytest -q", **more):
    rules = more.pop("rules", ("Bash(pytest *)",))
    more = {"always_rules": rules, "conversation_rules": rules, "reason": "It runs a command."} | more
    more.setdefault("tool", "Bash")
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
    events.FilesChanged(CHANGED),
    events.JobsChanged((values.Job(1, "npm run dev", 0),)),
)


def conversation(conversation_id, title, hours_ago, **more):
    return values.ConversationRow(conversation_id, title, time.time() - hours_ago * 3600, 48_000, **more)


def engine(command):
    """Answers what the dialogs ask."""
    match command:
        case commands.ListConversations(""):
            rows = (
                conversation("a", "Fix the failing checkout tests", 30, name="cart"),
                conversation("b", "Speed up the price import", 5),
                conversation("c", "Fix the failing checkout tests", 2, name="with decimals", forked_from="a"),
            )
            yield events.ConversationsListed(rows)
        case commands.ListConversations(query):
            found = conversation(
                "b", "Speed up the price import", 5, excerpt=f"the {query} were rounded twice"
            )
            yield events.ConversationsListed((found,), query)
        case commands.Find(query):
            matches = (
                values.Match(5, "Reply", f"The total ignored {query}. The tests pass now.", 1),
                values.Match(
                    2, "Bash pytest -q", f"{'=' * 90} FAILED test_{query} - assert 800 == 2400", 300
                ),
            )
            yield events.Found(query, matches)
        case commands.ReadItem(2):
            yield events.ItemRead(
                2, "Bash pytest -q", "quantities\n" + "ok\n" * 298 + "FAILED test_quantities"
            )
        case commands.ShowDiff(scope):
            yield events.DiffShown(scope, CHANGED if scope == "conversation" else CHANGED[:1])
        case commands.ListModels():
            yield events.ModelsListed(("openai/my-model", "openai/my-small-model"))
        case commands.ListGrants():
            grants = (values.Grant("EditFile(*)", "conversation"), values.Grant("Bash(pytest *)", "project"))
            yield events.GrantsListed(grants, (values.Named("ReadFile(private/**)", "deny"),))
        case commands.ListRewindPoints():
            points = [replace(point, at=NOON) for point in chat.POINTS]
            yield events.RewindPointsListed(
                tuple(points), (values.PastRewind(30, "Add coupons", NOON, 93, 2),)
            )
        case commands.ListContext():
            reasons = {
                4: "unused for 12 rounds, and cheap to read again",
                5: "the model still uses its names",
            }
            items = [replace(item, reason=reasons.get(item.item_id, "")) for item in chat.ITEMS]
            yield events.ContextListed(tuple(items), 12, 20_000)
        case _:
            yield from chat.engine(command)
