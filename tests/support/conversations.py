"""Material for long conversations, and checks on the requests that they make."""

import itertools
import json
import random
import re
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.config.schema import CompactionSettings, ModelSettings
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.context.snip import markers
from swifty_tui.context.summary.restore import plan_summary
from swifty_tui.conversation import entries
from swifty_tui.conversation.archive import start_conversation
from swifty_tui.conversation.log import decode_entry
from swifty_tui.llm.interface import Completion, ModelInfo, ToolCall
from tests.support.engine import SUMMARY, asks_for_summary
from tests.support.home import scratch_home
from tests.support.model_server import call, say

WORDS = ["cart", "price", "order", "total", "item", "stock", "tax", "user", "page", "list", "rule", "day"]
MARKED_PATH = re.compile(r"~/\.swifty/tool_results/[\w./-]*\w")


def prose(tokens, seed=0):
    """About so many tokens, in lines."""
    words = random.Random(seed).choices(WORDS, k=tokens * 12 // 13)
    return "\n".join(" ".join(words[at : at + 12]) for at in range(0, len(words), 12))


def printing(project, tokens, seed, document=False):
    """A command whose output has so many tokens."""
    (project / f"{seed}.txt").write_text(f"part {seed}\n{prose(tokens, seed)}\n")
    return call("Bash", command=f"{'cat' if document else 'grep .'} {seed}.txt")


def offering(text):
    """A stop hook that always asks for more."""
    return {"command": f"""echo '{{"text": "{text}"}}'"""}


def play(server, replies, summary=SUMMARY):
    """Gives the replies in order, and answers requests for a summary in between."""
    replies = itertools.chain(replies, itertools.repeat(say("Done.")))
    server.respond = lambda received: summary if asks_for_summary(received) else next(replies)


def working_requests(server):
    return [request for request in server.requests if not request.rejected and not asks_for_summary(request)]


def saved_file(marker):
    return Path(MARKED_PATH.search(marker)[0]).expanduser()


def logged_entries():
    (log,) = scratch_home().sessions.glob("*.jsonl")
    return [decode_entry(line) for line in log.read_bytes().splitlines()]


def hostile_plan(context, chance):
    """What a careless strategy might propose: any item, any cut, and markers that lose things."""
    view = context.view
    item = chance.choice(list(view.items.values()))
    change = replace(markers.dropped(item, context.outputs), state=chance.choice(["snipped", "dropped"]))
    damage = chance.choice([{}, {}, {}, {"text": ""}, {"calls": ()}, {"call_id": "x"}, {"role": "user"}])
    rewrite = entries.Rewrite("auto", (replace(change, message=replace(change.message, **damage)),))
    summary = plan_summary(context, "A hostile summary.", len(view.live) - 1, "auto", "digest")
    start = chance.randrange(len(view.live))
    run = [each.id for each in view.live[start : start + chance.randint(1, 6)]]
    path = context.outputs.home.shorten(context.outputs.fold_path(run[0], run[-1]))
    others = [
        entries.Rewrite("auto", (), folds=(entries.Fold(tuple(run), f"Folded: {path}"),)),
        replace(summary, cut=item.id),
        entries.Restore((item.id,)),
        entries.Pin((item.id,), chance.random() < 0.5),
        entries.SummaryUndo(view.summary.id if view.summary else item.id),
        entries.SummaryEdit(item.id, prose(chance.choice([10, 100_000]))),
    ]
    return chance.choice([rewrite, chance.choice(others)])


def open_context(project, window=32_000, conversation=None, **settings):
    """A context with no engine around it, for tests that put entries in by hand."""
    conversation = conversation or start_conversation(project, scratch_home())
    model = ChosenModel(ModelSettings("m"), ModelInfo(window, input_price=1e-6))
    context = Context(conversation, model, CompactionSettings(**settings), lambda event: None)
    if not conversation.view.setup.system:
        context.commit(entries.Setup("m", "The system prompt.", ()))
    return context


def add_round(context, output, name="Bash", facts=entries.NO_FACTS, **arguments):
    """Adds a reply with one call, and its result. Returns the result's id."""
    made = ToolCall(f"call{context.conversation.next_id}", name, json.dumps(arguments))
    context.add_reply(context.next_request(), Completion("", calls=(made,)))
    (made,) = context.view.open_calls  # an id that was taken has been replaced
    context.add_result(entries.Result(made.id, name, output, facts=facts))
    return context.view.live[-1].id


def add_turn(context, said, output="Some output."):
    """Adds a prompt, one round and an answer. Returns the prompt's id."""
    prompt_id = context.conversation.next_id
    context.add_message(entries.UserMessage(said))
    add_round(context, output, command="true")
    context.add_reply(context.next_request(), Completion("Answered."))
    return prompt_id
