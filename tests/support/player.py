"""A random user and a random model at work on the real engine. One seed always gives one conversation.

Nothing is left to timing: a summary ends during the round after its start, and a turn is interrupted only
where the script has stalled it. Generated names are all digits, so that they count as the same tokens.
"""

import asyncio
import dataclasses
import itertools
import random
import secrets
import tempfile
import threading

from swifty_tui.protocol import commands, events
from tests.support.auditor import Auditor
from tests.support.conversations import printing, prose
from tests.support.engine import SUMMARY, asks_for_summary
from tests.support.model_server import KEY, call, fail, say

PROMPT = "Keep these words: KESTREL."
WINDOWS = {"small": 12_000, "large": 40_000}
STALLED = "Stalled."
SUMMARY_ENDED = events.Compacted | events.CompactionFailed


def use_plain_names(monkeypatch):
    numbers = itertools.count(10**7)
    monkeypatch.setattr(secrets, "token_hex", lambda size=4: str(next(numbers)).zfill(2 * size)[-2 * size :])
    monkeypatch.setattr(
        tempfile, "_get_candidate_names", lambda: (secrets.token_hex() for _ in itertools.count())
    )


def running_summaries():
    return [task for task in asyncio.all_tasks() if task.get_name() == "summary"]


class Player:
    def __init__(self, start, server, project, seed, servers=None):
        self.project = project
        self.user, self.model, self.summariser = (random.Random(f"{role} {seed}") for role in "ums")
        self.auditor, self.rounds, self.engine = Auditor(PROMPT), 0, None
        self.trace = []  # the size of each request
        self.stall_after, self.stall = None, None
        urls = {"small": ("openai", f"{server.url}/v1"), "large": ("anthropic", server.url)}
        models = {
            name: {"model": f"{api}/{name}", "base_url": url, "api_key": KEY, "context_window": WINDOWS[name]}
            for name, (api, url) in urls.items()
        }
        config = {"models": models, "context_window": 24_000, "mcp_servers": servers or {}}
        self.start = lambda **options: start(config=config, make_model=self.make_model, **options)
        server.keep, server.respond = 1, self.respond

    def make_model(self, *arguments):
        model = self.auditor.model(*arguments)
        complete = model.complete

        async def in_order(request, on_delta):
            if not asks_for_summary(request) and (running := running_summaries()):
                await asyncio.wait(running)
            return await complete(request, on_delta)

        model.complete = in_order
        return model

    # The model

    def respond(self, request):
        self.trace.append(request.tokens)
        assert request.tokens <= WINDOWS.get(request.body["model"], 24_000)
        if asks_for_summary(request):
            return self.summariser.choice(
                [SUMMARY, SUMMARY, SUMMARY, "No.", fail(500, "Oops."), call("Glob", pattern="*")]
            )
        self.rounds += 1
        reply = self.stall if self.rounds == self.stall_after else self.random_reply()
        if not hasattr(reply, "calls"):
            return reply
        calls = (
            dataclasses.replace(each, id=f"call_{self.rounds}_{at}") for at, each in enumerate(reply.calls)
        )
        return dataclasses.replace(reply, calls=tuple(calls))

    def random_reply(self):
        chance = self.model
        sizes = chance.choices([20, 600, 1_400, 20_000], [3, 4, 4, 1], k=chance.choice([1, 1, 2, 6]))
        calls = [printing(self.project, size, chance.randrange(50), chance.random() < 0.5) for size in sizes]
        text = prose(chance.choice([10, 10, 900]), self.rounds)
        replies = {
            say(text, "Hmm.", calls): 10,
            say(text, "Hmm."): 3,
            say(calls=[call("WriteFile", file_path=f"written{self.rounds % 20}", content=text)]): 2,
            say(calls=[call("ToolSearch", query="echo")]): 1,
            say(calls=[call("mcp__notes__echo", round=self.rounds)]): 1,
            say(text, calls=calls, finish="length"): 1,
            say(text, cut=True): 1,
            fail(chance.choice([429, 500, 529]), "Try later."): 1,
        }
        return chance.choices(list(replies), list(replies.values()))[0]

    # The user

    def play(self, rounds, *actions):
        if not self.engine:
            self.engine = self.start()
            self.turn(PROMPT)
        while self.rounds < rounds:
            self.user.choice(
                [self.turn, self.turn, self.cancel, self.switch, self.compact, self.steer, *actions]
            )()
            # By this answer, all that was sent has been carried out.
            self.engine.ask(commands.ListGrants(), events.GrantsListed)
            self.check()
            self.engine.forget()

    def check(self):
        """Is called after each of the user's actions."""

    def turn(self, text="Go on."):
        end = self.engine.turn(text)
        assert end.outcome != "failed", end.reason

    def cancel(self):
        waiting = call("Bash", command=f"echo {STALLED}; sleep 100")
        stalls = [
            say(STALLED, hold=threading.Event()),
            say(calls=[waiting, printing(self.project, 600, 50)]),
            say(calls=[printing(self.project, 600, 50), waiting]),
        ]
        self.stall_after, self.stall = self.rounds + self.user.randint(1, 3), self.user.choice(stalls)
        meanwhile = self.user.choice([commands.Compact(), commands.SwitchModel("small"), commands.TakeBack()])
        moments = events.TextStreamed | events.ToolProgressed | events.TurnFinished
        end = self.engine.ask(
            commands.Prompt("Go on."),
            moments,
            lambda event: STALLED in str(event) or isinstance(event, events.TurnFinished),
        )
        if not isinstance(end, events.TurnFinished):
            self.engine.send_together(meanwhile, commands.Interrupt())
            end = self.engine.wait(events.TurnFinished)
        self.stall_after = None
        assert end.outcome != "failed", end.reason

    def switch(self):
        self.engine.send(commands.SwitchModel(self.user.choice(list(WINDOWS))))

    def compact(self):
        if self.user.random() < 0.5:
            self.engine.ask(commands.Compact(), SUMMARY_ENDED)
        else:
            self.engine.send_together(commands.Compact(), commands.Prompt("Go on."))
            assert self.engine.wait(events.TurnFinished).outcome != "failed"

    def steer(self):
        action = self.user.choice(["pin", "unpin", "drop", "restore", "snip", "uncompact", "edit_summary"])
        items = [item.item_id for item in self.user.sample(self.engine.listing(), 1)]
        self.engine.steer(action, *([] if action in ("uncompact", "edit_summary") else items), text="Edited.")

    def rewind(self):
        points = self.engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).points[1:]
        if points:
            self.engine.send(commands.Rewind(self.user.choice(points[-3:]).item_id, True, True))

    def restart(self):
        self.engine.close()
        self.engine = self.start(continue_latest=True)

    def toggle(self):
        self.engine.send(commands.ToggleServer("notes", self.user.random() < 0.6))
