import pytest
from hypothesis import given
from hypothesis import strategies as st

from swifty_tui.llm.child.think_tags import ThinkTagSplitter
from tests.support.model_calls import ask, assistant, both_apis, shown, user
from tests.support.model_server import say

MENTIONS = [
    "Strip the `</think>` tag.",
    "Strip the </think> tag.",
    'Split at "</think>" first.',
    "```\n</think>\n```",
    "Models write <think>this</think>first.",
    "a < b </thin",
    " \n",
    "<thin",
]


def split(pieces):
    splitter = ThinkTagSplitter()
    deltas = [delta for piece in pieces for delta in splitter.add(piece)]
    return shown([*deltas, *splitter.add("", is_last=True)])


@pytest.mark.parametrize(
    ("content", "reasoning", "text"),
    [
        ("<think>Hm.</think>\n\nYes.", "Hm.", "Yes."),
        ("\n<think>\n\n</think>\nYes.", "\n\n", "Yes."),
        ("Hm, `x`.\n</think>\n\nYes.", "Hm, `x`.\n", "Yes."),
        ("Hm.</think>Yes, </think> too.", "Hm.", "Yes, </think> too."),
        ("Hm.</think>", "Hm.", ""),
        ("</think>Yes.", "", "Yes."),
        ("<thinking>Hm.</thinking>Yes.", "Hm.", "Yes."),
        ("[THINK]a[0][/THINK]Yes.", "a[0]", "Yes."),
        ("<think>Cut off <", "Cut off <", ""),
        *((text, "", text) for text in MENTIONS),
    ],
)
def test_reasoning_is_told_from_the_answer(content, reasoning, text):
    assert split([content]) == split(content) == (reasoning, text)


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "<", "/", "think>", "a", " ", "\n", "`", '"'])),
    st.data(),
)
def test_the_result_does_not_depend_on_where_the_stream_is_cut(words, data):
    content = "".join(words)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(content)))))
    pieces = [content[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    reasoning, text = split(pieces)
    assert (reasoning, text) == split([content])
    assert (reasoning + text).count("a") == content.count("a")


@both_apis
@pytest.mark.parametrize("opening", ["<think>", ""])
async def test_tagged_reasoning_is_streamed_as_such_and_not_sent_back(model, server, api, opening):
    server.script(say(f"{opening}Let me see.</think>\n\nFour.", chunk=3, pause=0.002), "Fine.")
    deltas = []
    reply = await ask(model, server.settings(api), on_delta=deltas.append)
    assert (reply.reasoning, reply.text) == shown(deltas) == ("Let me see.", "Four.")
    await ask(model, server.settings(api), user("Go"), assistant(reply), user("More"))
    assert "Let me" not in str(server.requests[1].body)


async def test_a_model_with_a_field_for_reasoning_may_write_the_tag(model, server):
    server.script(say("It ends at\n</think>\nand so on.", "Hm."))
    assert (await ask(model, server.settings())).text == "It ends at\n</think>\nand so on."
