"""Property tests of the stream merger and the assembly. The long versions run under `-m slow`."""

import json
from itertools import pairwise
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.child.assembly import Assembly
from swifty_tui.llm.child.sse import join_deltas
from swifty_tui.llm.interface import Completion, Delta
from swifty_tui.llm.route import route_for
from tests.support.model_calls import shown

TRICKY = ['"', "\\", "\n\n", "好", "🙂", '"content": "x"', 'data: {"delta"', "\0", '"sequence_number":1', "a"]
texts = st.lists(st.sampled_from(TRICKY) | st.text(max_size=3), max_size=3).map("".join)
indexes = st.integers(0, 1)
sizes = pytest.mark.parametrize("examples", [60, pytest.param(1_000, marks=pytest.mark.slow)])


def chat(delta, **rest):
    return {"choices": [{"index": 0, "delta": delta, **rest}]}


def claude(index, **delta):
    return {"type": "content_block_delta", "index": index, "delta": delta}


events = st.one_of(
    st.builds(lambda name, text: chat({name: text}), st.sampled_from(["content", "reasoning"]), texts),
    st.builds(lambda text, other: chat({"content": text, "reasoning": other}), texts, texts),
    st.builds(lambda text: chat({"content": text}, finish_reason="stop"), texts),
    st.builds(
        lambda at, text: chat({"tool_calls": [{"index": at, "function": {"arguments": text}}]}),
        indexes,
        texts,
    ),
    st.builds(lambda text: chat({"tool_calls": [{"function": {"name": "Read", "arguments": text}}]}), texts),
    st.builds(lambda at, text: claude(at, type="text_delta", text=text), indexes, texts),
    st.builds(lambda at, text: claude(at, type="signature_delta", signature=text), indexes, texts),
    st.builds(
        lambda at, text: {"type": "response.output_text.delta", "output_index": at, "delta": text},
        indexes,
        texts,
    ),
    st.builds(
        lambda text: {"candidates": [{"content": {"parts": [{"functionCall": {"args": {"delta": text}}}]}}]},
        texts,
    ),
    st.builds(lambda text: {"type": "response.output_item.done", "item": {"delta": 1, "text": text}}, texts),
)
STREAMED = {"content", "reasoning", "arguments", "text", "delta"}


def meaning(stream):
    """Returns each streamed character with the rest of its event, and every other event whole."""
    flat = []
    for line in stream.replace(b"\r", b"").split(b"\n"):
        if line:
            event = json.loads(line.removeprefix(b"data: "))
            whole = json.dumps(event)
            pieces = take_texts(event)
            is_delta = len(pieces) == 1 and not any(
                word in json.dumps(event) for word in ('"name"', "candidates", "item.done")
            )
            flat += [(json.dumps(event), character) for character in pieces[0]] if is_delta else [whole]
    return flat


def take_texts(tree):
    if isinstance(tree, list):
        return [text for child in tree for text in take_texts(child)]
    if not isinstance(tree, dict):
        return []
    own = [
        tree.pop(key) for key in list(tree) if key in STREAMED and isinstance(tree[key], str) and tree[key]
    ]
    return own + take_texts(list(tree.values()))


@sizes
def test_joining_keeps_a_streams_meaning_wherever_it_is_cut(examples):
    @settings(max_examples=examples)
    @given(
        st.lists(st.tuples(events, st.integers(1, 3)), max_size=8), st.booleans(), st.booleans(), st.data()
    )
    def check(runs, ascii_only, crlf, data):
        ending = "\r\n\r\n" if crlf else "\n\n"
        lines = (
            f"data: {json.dumps(event, ensure_ascii=ascii_only)}{ending}" * count for event, count in runs
        )
        stream = "".join(lines).encode()
        cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(stream)), max_size=4))), len(stream)]
        joined = b"".join(join_deltas(stream[start:end]) for start, end in pairwise(cuts))
        assert meaning(joined) == meaning(stream)

    check()


def chunk(content=None, reasoning_content=None, call=None):
    delta = SimpleNamespace(content=content, reasoning_content=reasoning_content, tool_calls=call and [call])
    return SimpleNamespace(choices=[SimpleNamespace(delta=delta, finish_reason=None)])


def call_piece(index, name, arguments):
    return SimpleNamespace(index=index, id=None, function=SimpleNamespace(name=name, arguments=arguments))


def assemble(chunks):
    assembly = Assembly(route_for(ModelSettings("openai/m"), {}))
    deltas = [delta for each in chunks for delta in assembly.add(each)]
    deltas += assembly.end()
    return assembly.completion(), deltas


def halves(text):
    """Splits text as JavaScript does, so that an emoji becomes two pieces."""
    data = text.encode("utf-16-le")
    return [data[at : at + 2].decode("utf-16-le", "surrogatepass") for at in range(0, len(data), 2)]


@sizes
def test_interleaved_pieces_are_assembled_whole(examples):
    @settings(max_examples=examples)
    @given(texts, texts, st.lists(texts, max_size=3), st.randoms(use_true_random=False))
    def check(text, reasoning, values, rng):
        arguments = [json.dumps({"value": value}, ensure_ascii=False) for value in values]
        streams = [[chunk(content=piece) for piece in halves(text)]]
        streams.append([chunk(reasoning_content=piece) for piece in halves(reasoning)])
        streams += [
            [chunk(call=call_piece(at, None, p)) for p in halves(a)] for at, a in enumerate(arguments)
        ]
        chunks = [chunk(call=call_piece(at, f"Tool{at}", "")) for at in range(len(values))]
        while streams := [stream for stream in streams if stream]:
            chunks.append(rng.choice(streams).pop(0))
        completion, deltas = assemble(chunks)
        assert (completion.reasoning, completion.text) == (reasoning, text) == shown(deltas)
        assert [call.arguments for call in completion.calls] == arguments

    check()


@sizes
def test_any_pieces_give_a_completion_that_can_be_stored(examples):
    pieces = st.none() | st.sampled_from(["<think>", "</think>", "\ud83d", "\ude42", "{}", "{", "a", "", " "])
    calls = st.none() | st.builds(call_piece, st.none() | indexes, pieces, pieces)

    @settings(max_examples=examples)
    @given(st.lists(st.builds(chunk, pieces, pieces, calls)))
    def check(chunks):
        completion, deltas = assemble(chunks)
        assert msgspec.json.decode(msgspec.json.encode(completion), type=Completion).text == completion.text
        assert shown(msgspec.json.decode(msgspec.json.encode(deltas), type=list[Delta]))[1].count(
            "a"
        ) == completion.text.count("a")

    check()
