import tracemalloc

import pytest

from swifty_tui.protocol import events as ev
from swifty_tui.protocol.values import ChangedFile, ItemMark, Job, Spill
from swifty_tui.tools.builtin.read import numbered
from swifty_tui.ui.chat import progress
from swifty_tui.ui.chat.block_list import BlockList
from tests.support.chat import EDIT, call, diff_of, shown, summary


def history_of(*events):
    history = BlockList()
    for event in events:
        history.apply(event)
    return history


def text_of(history):
    return "\n".join(row for index in range(len(history)) for row in shown(history.rows(index, 70))).strip()


def after(*events):
    return text_of(history_of(*events))


@pytest.mark.parametrize(
    ("name", "arguments", "subject"),
    [
        ("ReadFile", {"file_path": "/shop/a/b.py", "offset": 40}, "a/b.py:40"),
        ("EditFile", {"file_path": "/shopping/b.py"}, "/shopping/b.py"),
        ("Bash", {"command": "cd a &&\n  \x1b[2Jmake"}, "cd a && make"),
        ("Grep", {"pattern": "x", "path": "/shop", "include": "*.py"}, "x in *.py"),
        ("TodoWrite", {"todos": [{"status": "done"}, 7]}, "1 of 2 done"),
        ("StopJob", {"job_id": 2}, "job 2"),
        ("Bash", {"command": ["ls"]}, 'command: ["ls"]'),
        ("mcp__a__b", {"": "日本", "n": None}, ": 日本, n: null"),
    ],
)
def test_a_call_is_described_in_one_line(name, arguments, subject):
    assert after(call(1, name, "", arguments)).split("  ", 1)[1] == subject


def test_the_welcome_stays_until_the_conversation_begins():
    assert "mention a file" in after(ev.Notice("A server failed"))
    assert after(ev.MessageAdded(1, "Hello")) == "▌ Hello"


def test_a_huge_message_is_folded():
    text = after(ev.MessageAdded(1, "line\n" * 200_000))
    assert len(text.splitlines()) == 13
    assert "1,000,000 chars in all" in text


def test_a_discarded_reply_is_not_doubled_by_its_retry():
    events = (
        ev.TextStreamed("Hel"),
        ev.ReplyDiscarded(),
        ev.TextStreamed("Hello"),
        ev.ReplyFinished(2, "Hello"),
    )
    assert after(*events) == "Hello"


def test_the_last_reply_is_the_last_with_text():
    history = history_of(ev.ReplyFinished(1, "**Done**"), ev.ReplyFinished(2, "", "hmm"))
    assert history.last_reply() == "**Done**"


def test_a_call_is_one_line_until_it_is_opened():
    history = history_of(call(1, "Grep", "the output", {"pattern": "x"}))
    assert text_of(history) == "✓ Grep  x"
    history.toggle_output()
    assert text_of(history) == "✓ Grep  x\n  │ the output"


def test_a_pipeline_shows_its_last_lines_and_no_tick():
    output = "dots\n" * 7 + "\nFAILED test_total " + "=" * 200 + "\n\n1 failed, 9 passed\n"
    assert after(call(1, "Bash", output, {"command": "pytest | tail"}, exit_status=0)).splitlines() == [
        "• Bash  pytest | tail" + "11 lines".rjust(49),
        "  │ dots",
        "  │ FAILED test_total " + "=" * 47 + "…",
        "  │ 1 failed, 9 passed",
    ]


def test_a_failed_command_shows_the_end_of_its_output():
    text = after(call(1, "Bash", "\n".join(f"row {n}" for n in range(100)), failed=True, exit_status=2))
    assert all(part in text for part in ("exit 2", "100 lines in all", "row 99"))
    assert "row 90" not in text


def test_live_output_is_replaced():
    events = [
        ev.ToolStarted("call1", "Bash", {}),
        ev.ToolProgressed("call1", "a"),
        ev.ToolProgressed("call1", "b"),
    ]
    assert after(*events) == "◐ Bash\n  │ b"
    assert after(*events, call(1, "Bash")) == "✓ Bash\n  │ ok"


def test_the_users_own_command_is_shown_once():
    ran = call(-1, "Bash", "hi", {"command": "echo hi"})
    assert after(ran, ev.MessageAdded(1, "$ echo hi\nhi", "shell")) == "▌ $ echo hi\n│ hi"


def test_an_edit_shows_counts_and_a_numbered_diff():
    rows = after(call(1, "EditFile", arguments={"file_path": "/shop/cart.py"}, diff=EDIT)).splitlines()
    assert rows[0] == "✓ EditFile  cart.py  +2 −1"
    assert rows[2:4] == [
        "    41 -     total += item.price",
        "    41 +     total += item.price * item.quantity",
    ]


def test_a_long_diff_is_folded_and_opens_whole():
    history = history_of(
        call(1, "WriteFile", arguments={"file_path": "cart.py"}, diff=diff_of("", "x\n" * 5000))
    )
    assert "4,992 more lines" in text_of(history)
    history.toggle_output()
    assert text_of(history).endswith("5000 + x")


def test_the_steps_of_a_delegated_task_are_nested_and_cannot_be_steered():
    step = call(-1, "Grep", arguments={"pattern": "total"}, parent_call_id="call1")
    history = history_of(ev.ToolStarted("call1", "Agent", {"description": "Look"}), step)
    assert text_of(history).splitlines()[1] == "  │ ✓ Grep  total"
    verify = history_of(call(-1, "Bash"))[1]
    assert [action.name for action in verify.actions()] == ["toggle"]


def test_what_the_model_lost_is_marked_and_still_shown():
    spilled = call(1, "Bash", "kept", spill=Spill("/out", 319_488, 2048))
    assert "⤓ spilled 312KB → 2KB" in after(spilled)
    history = history_of(spilled, ev.ItemsMarked((ItemMark(1, "snipped", False, 8120),)))
    history.toggle_output()
    assert "✂ snipped 8,120 chars\n  │ kept" in text_of(history)


def test_the_compacting_row_outlives_a_snip_and_becomes_a_divider():
    begun = (ev.CompactionStarted("manual"), ev.CompactionProgressed(1200))
    assert "compacting… 1.2k tokens" in after(*begun, ev.Compacted("auto", "snip", True, 1, 0, 9000, 4000))
    assert after(*begun, summary()).startswith(
        "── compacted 167k → 21k · 142 messages · show · edit · undo ─"
    )
    assert not history_of(*begun, summary()).busy


def test_only_the_summary_in_force_can_be_undone():
    first, second = after(summary(5), summary(9)).split("\n\n")
    assert ("undo" in first, "undo" in second) == (False, True)
    first, second = after(summary(5), summary(9), ev.CompactionUndone(9)).split("\n\n")
    assert ("edit · undo" in first, "undone · show ─" in second) == (True, True)


@pytest.mark.parametrize(
    ("event", "words"),
    [
        (ev.Compacted("manual", "summary", False, 0, 0, 9, 9, "Too short."), "Not compacted: Too short."),
        (ev.CompactionFailed("It was empty.", breaker_open=True), "Automatic summaries are paused"),
        (ev.TurnFinished("failed", "Check [api_key]."), "× Check [api_key]."),
        (ev.TurnFinished("interrupted"), "Interrupted."),
        (ev.MessageAdded(1, "Go on.", "continuation"), "↻ Go on."),
        (ev.ReplyFinished(1, "Half", interrupted=True), "cut short"),
    ],
)
def test_reasons_are_given(event, words):
    assert words in after(event)


def test_a_retry_counts_down(monkeypatch):
    monkeypatch.setattr(progress, "monotonic", lambda: 100)
    history = history_of(ev.TurnStarted(), ev.Retrying(2, 5, 8, "Overloaded"))
    monkeypatch.setattr(progress, "monotonic", lambda: 103)
    assert "Overloaded · retry 2 of 5 in 5s · esc interrupts" in text_of(history)


def test_nothing_is_left_running_after_a_turn():
    assert not history_of(
        ev.TurnStarted(), ev.ToolStarted("a", "Bash", {}), ev.TurnFinished("interrupted")
    ).busy


@pytest.mark.parametrize("line", ["\ufeff", "\u200b", "\u0301", "\u200d\ufe0f" * 200])
def test_a_line_of_no_width_is_a_blank_row(line):
    text = f"above\n{line}\nbelow"
    for event in (ev.MessageAdded(1, text), ev.ReplyFinished(1, text), call(1, "Bash", text, failed=True)):
        assert "below" in after(event)
        assert "plain text" not in after(event)


def test_a_block_that_cannot_be_drawn_is_shown_as_plain_text(monkeypatch):
    monkeypatch.setattr("swifty_tui.ui.chat.lines.chars_that_fit", lambda *_: 1 / 0)
    text = "**café**\x1b[2J"
    for event in (ev.MessageAdded(1, text), ev.ReplyFinished(1, text), call(1, "Bash", text, failed=True)):
        assert after(event).endswith("**café**\n(shown as plain text: ZeroDivisionError)")


def test_the_users_long_command_shows_its_end_its_status_and_that_it_is_hidden():
    text = "$ make\n" + "".join(f"step {n}\n" for n in range(50))
    rows = after(ev.MessageAdded(-1, text, "shell", command="make", exit_status=2)).splitlines()
    assert rows[:3] == ["▌ $ make", "│ … 50 lines in all · open", "│ step 38"]
    assert rows[-2:] == ["│ step 49", "│ exit 2 · hidden from the model"]


def test_a_command_says_whether_it_is_sandboxed():
    started = ev.ToolStarted("call1", "Bash", {})
    assert after(started, ev.CommandStarted("call1", True)).endswith("  sandboxed")
    spilled = call(1, "Bash", "", confined=False, exit_status=1, spill=Spill("/out", 319_488, 2048))
    assert after(spilled).endswith("exit 1 · not sandboxed · ⤓ spilled 312KB → 2KB")


def test_a_command_shows_its_output_and_the_files_that_it_changed():
    gone = "--- a/old.txt\n+++ /dev/null\n@@ -1,20 +0,0 @@\n" + "-x\n" * 20
    history = history_of(call(1, "Bash", "formatted", {"command": "fmt"}, diff=EDIT + gone))
    assert text_of(history).splitlines() == [
        "✓ Bash  fmt  +2 −21",
        "  │ formatted",
        "    cart.py +2 −1",
        "    old.txt −20",
        "    … changes to 2 files · open",
    ]
    history.toggle_output()
    assert "formatted\n    cart.py +2 −1\n    40   for item" in text_of(history)
    assert "    old.txt −20\n     1 - x" in text_of(history)


def test_a_turn_ends_with_one_line_of_changed_files():
    files = (ChangedFile("cart.py", "modified", 2, 1), ChangedFile("test_cart.py", "added", 9))
    line = after(ev.TurnFinished("finished", changed=files))
    assert line.split("  ")[:2] == ["± 2 files changed +11 −1", "cart.py, test_cart.py (new)"]
    assert line.endswith("/diff")


def test_a_jobs_end_is_shown_with_its_last_lines():
    rows = after(ev.JobEnded(Job(3, "npm test", 0, 1), "starting\nport in use\n")).splitlines()
    assert rows[0].split() == ["×", "Job", "3", "failed", "npm", "test", "exit", "1"]
    assert rows[-1] == "  │ port in use"


def test_an_aside_stands_apart_from_a_reply_that_is_streaming():
    history = history_of(ev.TextStreamed("Re"), ev.AsideStreamed("**Be"), ev.TextStreamed("ply"))
    assert text_of(history).startswith("Reply\n\n┆ btw\n┆ Be\n┆ answering…")
    history.apply(ev.AsideAnswered("Why?", "**Because**"))
    assert text_of(history) == "Reply\n\n┆ btw  Why?\n┆ Because\n┆ not added to the conversation"
    assert history.last_reply() == "Reply"
    assert after(ev.AsideAnswered("Why?", "Interrupted.", failed=True)).endswith("┆ × Interrupted.")


def test_a_reply_that_could_not_be_logged_stays_and_is_marked_as_lost():
    text = after(
        ev.TextStreamed("The answer"), ev.ReplyLost(), ev.TurnFinished("failed", "The disk is full.")
    )
    assert text.startswith("The answer\n× Lost: ")


def test_arguments_that_are_nested_too_deeply_are_named():
    nested = []
    for _ in range(100_000):
        nested = [nested]
    history = history_of(ev.ToolStarted("a", "mcp__a__b", {"tree": nested}))
    history.toggle_output()
    assert "tree: (nested too deeply to show)" in text_of(history)


def test_a_short_message_has_its_marker_on_the_same_row():
    pinned = ev.ItemsMarked((ItemMark(1, "live", True, 9),))
    assert after(ev.MessageAdded(1, "Go ahead."), pinned) == "▌ Go ahead." + "◆ pinned".rjust(59)


def test_a_question_shows_its_answer_and_a_plan_is_drawn_as_markdown():
    assert after(call(1, "AskUser", "Red", {"question": "Which colour?"})).endswith("Which colour?\n  │ Red")
    plan = after(call(1, "ProposePlan", "Approved.", {"plan": "Fix it\n- **add** a test"}))
    assert plan.endswith("  │ • add a test\n  │ Approved.")


def test_an_opened_file_keeps_its_lines_aligned():
    page = numbered([b"def f():\n", b"\n", b"    return 1\n", b"    # end\n", b"f()\n"], 98)
    history = history_of(call(1, "ReadFile", page, {"file_path": "a.py"}))
    history.toggle_output()
    assert text_of(history).splitlines()[1:] == [
        "  │  98 def f():",
        "  │",
        "  │ 100     return 1",
        "  │         # end",
        "  │ 102 f()",
    ]


@pytest.mark.parametrize("streamed", [ev.TextStreamed, ev.ReasoningStreamed, ev.AsideStreamed])
@pytest.mark.parametrize("start", ["", "```\n"])
def test_a_frame_of_a_long_stream_does_not_copy_the_rows_so_far(streamed, start):
    blocks = BlockList()
    blocks.apply(streamed(start + "line\n" * 5_000))
    blocks[1].opened = True
    assert len(blocks.rows(1, 80)) > 5_000
    tracemalloc.start()
    try:
        blocks.apply(streamed("more"))
        assert "more" in [row.text for row in blocks.rows(1, 80)[-2:]]
        assert tracemalloc.get_traced_memory()[1] < 20_000
    finally:
        tracemalloc.stop()


def test_a_reply_that_a_failed_turn_leaves_out_of_the_log_is_marked_as_lost():
    blocks = BlockList()
    blocks.apply(ev.TextStreamed("Half of it"))
    blocks.apply(ev.TurnFinished("failed", "Cannot write the log."))
    assert "Lost: this reply is not in the log" in " ".join(shown(blocks.rows(1, 80)))
