"""Hostile plans, put straight to the kernel, over random conversations."""

import random

import pytest
from msgspec.structs import replace

from swifty_tui.config.schema import CompactionSettings, ModelSettings
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.context.kernel import RefusedError
from swifty_tui.context.snip import markers
from swifty_tui.context.summary.restore import plan_summary
from swifty_tui.conversation import entries
from swifty_tui.conversation.archive import resume_conversation, start_conversation
from swifty_tui.llm.interface import Completion, ModelInfo, ToolCall
from tests.support.conversations import hostile_plan, prose, saved_file
from tests.support.home import scratch_home


@pytest.fixture
def context(project):
    """A prompt, twelve answered rounds, and a thirteenth that the model has not seen."""
    conversation = start_conversation(project, scratch_home())
    model = ChosenModel(ModelSettings("m"), ModelInfo(32_000))
    context = Context(conversation, model, CompactionSettings(), lambda event: None)
    context.commit(entries.Setup("m", "The system prompt.", ()))
    context.add_message(entries.UserMessage(prose(300)))
    for number in range(13):
        calls = tuple(ToolCall(f"call{number}{letter}", "Bash", "{}") for letter in "ab")
        context.add_reply(
            context.next_request(), Completion("", calls=calls, thinking=({"thinking": "Hm."},))
        )
        for made in calls:
            context.add_result(entries.Result(made.id, "Bash", prose(600, made.id)))
    yield context
    conversation.log.close()


def snip(context, index, **changes):
    change = markers.dropped(context.view.live[index], context.outputs)
    return entries.Rewrite("auto", (replace(change, message=replace(change.message, **changes)),))


def summary(context, cut):
    return replace(plan_summary(context, "Short.", 30, "auto", "summary"), cut=context.view.live[cut].id)


@pytest.mark.parametrize(
    ("plan", "reason"),
    [
        (lambda context: snip(context, 0), "first message"),
        (lambda context: snip(context, 2, call_id="other"), "part a call from its result"),
        (lambda context: summary(context, 29), "part a call from its result"),
        (lambda context: snip(context, -1), "not seen it"),
        (lambda context: summary(context, -1), "not seen the latest"),
        (lambda context: snip(context, 2, text=f"{snip(context, 2)} {prose(700)}"), "smaller"),
        (lambda context: snip(context, 2, text="Gone."), "where the original is"),
        (lambda context: replace(summary(context, 28), opening=""), "where the transcript is"),
        (lambda context: entries.Pin((999,), True), "not in the context"),
    ],
)
def test_a_plan_that_breaks_an_invariant_is_refused_and_changes_nothing(context, plan, reason):
    before = context.next_request().request, context.conversation.log.path.read_bytes()
    with pytest.raises(RefusedError, match=reason):
        context.commit(plan(context))
    assert (context.next_request().request, context.conversation.log.path.read_bytes()) == before


def test_a_commit_is_on_disk_before_it_is_announced_and_starts_an_epoch(context):
    on_disk, epoch = [], context.view.epoch
    context.conversation.on_append = lambda *_: on_disk.append(context.conversation.log.path.read_text())
    context.commit(snip(context, 2))
    assert "Dropped by the user" in on_disk[0]
    assert context.view.epoch == epoch + 1
    assert [index for index, item in enumerate(context.view.live) if item.message.thinking] == [1]


@pytest.mark.parametrize("seed", range(10))
def test_whatever_is_committed_nothing_is_lost_and_a_resume_agrees(context, project, seed):
    chance, originals = random.Random(seed), list(context.view.live)
    committed = 0
    for _ in range(60):
        try:
            context.commit(hostile_plan(context, chance))
            committed += 1
        except RefusedError:
            pass
    assert 0 < committed < 60
    live = {item.id: item for item in context.view.live}
    transcripts = "".join(path.read_text() for path in context.outputs.folder.glob("*"))
    assert [live[item.id].message for item in (originals[0], *originals[-2:])] == [
        item.message for item in (originals[0], *originals[-2:])
    ]
    for item in originals:
        if item.id not in live:
            assert item.original in transcripts
        elif live[item.id].message.text != item.message.text:
            text = live[item.id].message.text
            assert item.original in (text if "<restored" in text else saved_file(text).read_text())

    resumed = resume_conversation(project, scratch_home(), context.conversation.id)
    resumed.log.close()
    assert resumed.view.live == context.view.live
