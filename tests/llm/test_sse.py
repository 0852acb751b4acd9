import json
import random
from itertools import pairwise

import pytest

from swifty_tui.llm.child.sse import join_deltas


def event(delta, **rest):
    return f"data: {json.dumps({'choices': [{'delta': delta}], **rest})}\n\n".encode()


def meaning(stream):
    """Each character with the field that it came in, and every other event as it is."""
    flat = []
    for line in filter(None, stream.split(b"\n")):
        delta = json.loads(line.removeprefix(b"data: "))["choices"][0]["delta"]
        [(field, value)] = delta.items()
        flat += [(field, character) for character in value] if isinstance(value, str) else [delta]
    return flat


def test_a_run_of_text_becomes_one_event():
    stream = b"".join(event({"content": piece}, obfuscation=noise) for piece, noise in ("ax", "by", "cz"))
    assert join_deltas(stream) == event({"content": "abc"}, obfuscation="x")


@pytest.mark.parametrize(
    "stream",
    [
        event({"content": "a"}) + event({"reasoning_content": "b"}),
        event({"content": "a"}) + event({"content": "b"}, usage={"total_tokens": 1}),
        event({"reasoning": "a", "reasoning_details": [{"text": "a"}]}) * 2,
        event({"tool_calls": [{"function": {"name": "Read", "arguments": "{}"}}]}) * 2,
        event({"content": "a"}) + event({"content": "b"})[:-1],
        b": keep-alive\n\n" * 2 + b"data: [DONE]\n\n",
    ],
)
def test_anything_else_passes_unchanged(stream):
    assert join_deltas(stream) == stream


@pytest.mark.parametrize("seed", range(5))
def test_the_meaning_is_kept_wherever_the_stream_is_cut(seed):
    rng = random.Random(seed)
    pieces = [
        "a",
        "",
        '"',
        "\\",
        "\n\n",
        "好",
        '"content": "x"',
        'data: {"delta"',
        "\0",
        '"sequence_number":1',
    ]
    deltas = [
        rng.choice([{"content": rng.choice(pieces)}] * 6 + [{"reasoning": rng.choice(pieces)}, {"usage": 1}])
        for _ in range(500)
    ]
    stream = b"".join(map(event, deltas))
    cuts = [0, *sorted(rng.sample(range(len(stream)), 60)), len(stream)]
    joined = b"".join(join_deltas(stream[start:end]) for start, end in pairwise(cuts))
    assert meaning(joined) == meaning(stream)
    assert len(joined) < len(stream)
