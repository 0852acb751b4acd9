"""`snip: auto`, which judges by use. No engine is needed: rounds are put in by hand."""

import asyncio

import pytest

from swifty_tui.context import steering
from swifty_tui.context.compactor import Compactor
from swifty_tui.context.inspection import Inspection, read_gauge
from swifty_tui.context.summary.restore import plan_summary
from swifty_tui.conversation.archive import resume_conversation
from swifty_tui.conversation.entries import UserMessage
from swifty_tui.llm.interface import LoadedTool, ToolSpec
from swifty_tui.protocol.commands import Steer
from swifty_tui.tools.interface import FileRead, ResultFacts
from tests.support.conversations import add_round, open_context, prose, saved_file
from tests.support.home import scratch_home

SOURCE = f"def total_price(cart):\n    return apply_tax(cart)\n\nclass Basket:\n{prose(3_000)}"


@pytest.fixture
def context(project):
    context = open_context(project, 1_000_000)
    context.add_message(UserMessage("Implement api.yaml."))
    yield context
    context.conversation.log.close()


def read(context, name, text, lines=(1, 300)):
    path = str(context.conversation.project / name)
    facts = ResultFacts(read=FileRead(path, "1", *lines, whole=False), document=True)
    return add_round(context, text, "ReadFile", facts, file_path=path)


def work(context, rounds, command="make"):
    def fail(error):
        raise error

    compactor = Compactor(context, None, lambda event: None, None, fail)
    for number in range(rounds):
        asyncio.run(compactor.make_room())
        add_round(
            context, prose(1_500, number), facts=ResultFacts(exit_status=0), command=f"{command} {number}"
        )


def sent(context):
    return "\n".join(message.text for message in context.next_request().request.messages)


def row(context, item_id):
    rows = Inspection(context, context.view, lambda name: None, {}).listing().items
    return next(row for row in rows if row.item_id == item_id)


def test_an_unused_read_is_folded_into_a_line_that_says_what_it_held(context):
    item_id = read(context, "cart.py", SOURCE)
    work(context, 50)
    assert "- ReadFile cart.py; defines total_price Basket; mentions apply_tax\n" in sent(context)
    assert SOURCE not in sent(context) and SOURCE in saved_file(sent(context)).read_text()
    assert (row(context, item_id).state, row(context, item_id).tokens) == ("snipped", 0)
    assert read_gauge(context, context.view).saved_by_snips > 0


def test_a_read_stays_while_its_file_is_touched_or_a_name_that_only_it_holds_is_used(context):
    names = [f"rule_number_{number}" for number in range(16)]
    touched, quoted = (
        read(context, "cart.py", SOURCE),
        read(context, "rules.py", f"{names}\n{prose(3_000, 1)}"),
    )
    for number, name in enumerate(names):
        read(context, "cart.py", "pass", (400 + number, 400 + number))
        work(context, 2, f"grep {name}")
    assert context.view.snipped_tokens
    assert [row(context, item_id).state for item_id in (touched, quoted)] == ["live", "live"]
    assert row(context, touched).reason.startswith("Last used 2 rounds ago, and kept for")


def test_what_was_given_to_work_from_stays_through_any_number_of_turns(context):
    given = [read(context, name, prose(4_000, name)) for name in ("SPEC.md", "docs/DESIGN", "api.yaml")]
    given.append(add_round(context, prose(4_000), "WebFetch", ResultFacts(document=True), url="x"))
    for _ in range(15):
        context.add_message(UserMessage("Go on."))
        work(context, 4)
    assert context.view.snipped_tokens
    assert {row(context, item_id).reason for item_id in given} == {
        "Given to work from, so it goes only to make room"
    }


@pytest.mark.parametrize("offset", [0, -1], ids=["a result", "the reply that holds the fold"])
def test_a_folded_item_can_be_restored_and_a_resume_agrees(context, project, offset):
    item_id = read(context, "cart.py", SOURCE) + offset
    work(context, 30)
    context.commit(steering.plan_for(context, Steer("restore", (item_id,))))
    work(context, 20)
    assert context.view.items[item_id].original in sent(context) and "- Bash make 0" in sent(context)
    context.conversation.log.close()
    resumed = resume_conversation(project, scratch_home(), context.conversation.id)
    resumed.log.close()
    assert resumed.view.live == context.view.live


def test_a_summary_saves_what_was_folded_and_repeats_lasting_notes(context):
    context.add_message(UserMessage("Instructions from web/AGENTS.md: use tabs.", "note", lasting=True))
    read(context, "cart.py", SOURCE)
    work(context, 30)
    context.commit(plan_summary(context, "Short.", len(context.view.live) - 2, "manual", "summary"))
    assert "use tabs" in sent(context)
    assert prose(1_500, 0) in saved_file(sent(context)).read_text()


def test_a_loaded_tool_is_passed_on_while_its_search_is_in_the_context(context):
    spec = ToolSpec("mcp__shop__refund", "Refunds.", {})
    item_id = add_round(context, prose(300), "ToolSearch", ResultFacts(discovered=(spec,)), query="refund")
    work(context, 30)
    call_id = context.view.items[item_id].message.call_id
    assert context.next_request().request.loaded_tools == (LoadedTool(call_id, spec),)
    context.commit(steering.plan_for(context, Steer("drop", (item_id,))))
    assert not context.next_request().request.loaded_tools
