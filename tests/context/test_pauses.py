"""What is sent while no turn runs: refreshes of the cache, and side questions."""

import asyncio

import pytest
from msgspec.structs import replace

from swifty_tui.context.aside import ask_aside
from swifty_tui.context.inspection import read_gauge
from swifty_tui.context.warmer import CacheWarmer
from swifty_tui.conversation.entries import UserMessage
from swifty_tui.llm.interface import Completion, Delta, Failure, ModelError, ToolCall, Usage
from swifty_tui.protocol import events
from tests.support.conversations import add_turn, open_context, prose

CACHED = Usage(12_000, 1, 12_000)


class Scripted:
    def __init__(self, answer):
        self.answer, self.requests = answer, []

    async def complete(self, request, on_delta):
        self.requests.append(request)
        if isinstance(self.answer, Failure):
            raise ModelError(self.answer)
        on_delta(Delta("text", self.answer.text))
        return self.answer


@pytest.fixture
def pause(project, monkeypatch):
    """Lets a pause of any length pass at once, and returns the context and the requests sent in it."""

    def run(answer, calls=(), **settings):
        context, model, now = open_context(project, 200_000, **settings), Scripted(answer), [1e9]
        context.model = context.model._replace(info=replace(context.model.info, cache_refreshable=True))
        context.conversation.clock = lambda: now[0]
        for _ in range(2):
            context.add_message(UserMessage(prose(6_000)))
        context.add_reply(context.next_request(), Completion("Done.", calls=calls, usage=CACHED))

        async def sleep(seconds):
            now[0] += seconds

        async def wait():
            CacheWarmer(context, model).start()
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

        monkeypatch.setattr(asyncio, "sleep", sleep)
        asyncio.run(wait())
        context.conversation.log.close()
        return context, model.requests

    return run


def test_the_cache_is_kept_warm_for_a_bounded_time_and_the_gauge_shows_it(pause):
    context, requests = pause(Completion("", usage=CACHED, cost=0.01), keep_warm_minutes=10)
    assert requests == [replace(context.accepted.request, refresh_only=True)] * 2
    gauge = read_gauge(context, context.view)
    assert (gauge.cost, gauge.refresh_cost) == (0.02, 0.02)
    assert (gauge.keeps_warm_until, gauge.cache_warm_until) == (1e9 + 600, 1e9 + 570 + 300)


def test_during_a_call_it_is_kept_warm_until_that_has_cost_as_much_as_a_cold_start(pause):
    assert len(pause(Completion("", usage=CACHED), calls=(ToolCall("a", "Bash", "{}"),))[1]) == 11


@pytest.mark.parametrize("settings", [{"keep_warm_minutes": 0}, {"snip": "never"}])
def test_it_can_be_switched_off(pause, settings):
    assert not pause(Completion("", usage=CACHED), calls=(ToolCall("a", "Bash", "{}"),), **settings)[1]


@pytest.mark.parametrize("answer", [Completion("", usage=Usage(12_000, 1, 0)), Failure("transient", "Busy.")])
def test_a_refresh_that_misses_or_fails_is_the_last(pause, answer):
    assert len(pause(answer)[1]) == 1


@pytest.mark.parametrize(
    ("answer", "text", "failed"),
    [(Completion("Blue.", cost=0.5), "Blue.", False), (Failure("fatal", "No."), "No.", True)],
)
def test_a_side_question_extends_the_request_and_leaves_nothing(project, answer, text, failed):
    context, model, shown = open_context(project), Scripted(answer), []
    add_turn(context, "One.")
    context.add_message(UserMessage("Two."))
    context.add_reply(context.next_request(), Completion("", calls=(ToolCall("running", "Bash", "{}"),)))
    before = context.next_request().request
    asyncio.run(ask_aside(context, model, "Which colour?", shown.append))
    context.conversation.log.close()
    *sent, result, question = model.requests[0].messages
    assert (tuple(sent), result.call_id) == (before.messages, "running") and "Which colour?" in question.text
    assert shown[-1] == events.AsideAnswered("Which colour?", text, failed)
    assert context.next_request().request == before
    assert context.conversation.ledger.cost == (None if failed else 0.5)
