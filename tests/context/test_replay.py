import gzip
import json
from datetime import UTC, datetime

import pytest

from swifty_tui.config.schema import CompactionSettings
from tests.benchmarks import replay
from tests.support.conversations import prose


def says(role, text):
    return {"role": role, "content": [{"type": "text", "text": text}]}


def round_of(name, arguments, output, thinking=""):
    call = {"type": "toolCall", "id": "call", "name": name, "arguments": arguments}
    yield {"role": "assistant", "content": [{"type": "thinking", "thinking": thinking}, call]}
    if output:
        yield says("toolResult", output) | {"toolCallId": "call"}


def record(path, timed_messages):
    lines = [{"type": "session"}] + [
        {
            "type": "message",
            "timestamp": datetime.fromtimestamp(1e9 + at, UTC).isoformat(),
            "message": message,
        }
        for at, message in timed_messages
    ]
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))
    return path


def figures_of(path, capsys, *options):
    replay.main([str(path), *options])
    return json.loads(capsys.readouterr().out.splitlines()[-1])


def test_the_bill_is_the_one_worked_out_by_hand(tmp_path, capsys):
    """Three requests, of 2,008, 14,064 and 14,076 tokens, at 0, 10 and 410 seconds."""
    messages = [
        says("user", "a b c"),  # 3 tokens and a frame of 5, after 2,000 of system prompt
        *round_of("bash", {"command": "ls"}, " a" * 12_000, " hmm" * 10),  # 1 + 10 + 35, then 12,000 + 10
        says("assistant", "done"),  # 6, as are the next two
        says("user", "again"),
        says("assistant", "ok"),
    ]
    path = record(tmp_path / "1.jsonl.gz", zip([0, 5, 10, 15, 410, 415], messages, strict=True))
    output = 5 * (46 + 6 + 6)
    five_minutes = output + 1.25 * (14_064 + 14_076) + 0.1 * 2_008
    one_hour = output + 2 * 14_076 + 0.1 * (2_008 + 14_064)
    last_refreshes = CompactionSettings().keep_warm_minutes * 60 // 285
    kept_warm = output + 1.25 * 14_076 + 0.1 * (2_008 + 14_064 + 14_064 + last_refreshes * 14_076)

    assert replay.play(replay.read_recording(path), 200_000, "never", "5m")["bill"] == pytest.approx(
        five_minutes
    )
    counts = {"lookups": 0, "replies": 3, "rereads": 0, "edits": 0}
    assert figures_of(path, capsys) == {
        "bill_baseline": round(one_hour),
        "bill_auto": round(kept_warm),
        **counts,
    }
    (tmp_path / "2.jsonl.gz").write_bytes(path.read_bytes())
    assert figures_of(tmp_path, capsys)["bill_baseline"] == round(2 * one_hour)


def test_what_has_left_the_context_is_paid_for_again(tmp_path, capsys):
    """Forty rounds of output between a read and an edit, among the oddities of real recordings."""
    names = " ".join(f"name_{number}" for number in range(100))  # more than a marker lists
    messages = [
        says("user", "Fix it."),
        *round_of("read", {"path": "a.ts"}, f"the old line\n{prose(900)}"),
        *round_of("edit", {}, None),
        {"role": "bashExecution", "command": "ls", "output": "a.ts"},
        {"role": "user", "content": [{"type": "image", "data": ""}, {"type": "text", "text": "Go on."}]},
        *round_of("bash", {"command": "env"}, f"{prose(900)}\n{names}\n{prose(900)}"),
        *(part for n in range(40) for part in round_of("bash", {"command": f"make {n}"}, prose(3_000, n))),
        *round_of("edit", {"path": "a.ts", "oldText": "the old line", "newText": "new"}, "Done."),
        says("assistant", "It was name_99."),
    ]
    figures = figures_of(record(tmp_path / "1.jsonl.gz", enumerate(messages)), capsys)
    assert figures.pop("bill_auto") < figures.pop("bill_baseline")
    assert figures == {"lookups": 2, "replies": 45, "rereads": 1, "edits": 2}


def test_something_that_is_no_recording_is_named(tmp_path):
    (tmp_path / "notes.jsonl").write_text("Hello.")
    with pytest.raises(SystemExit, match="is not a recording"):
        replay.main([str(tmp_path)])
