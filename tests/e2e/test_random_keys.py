"""Somebody leans on the keyboard of the whole TUI, over the real engine and real litellm."""

import asyncio
import os
import random

import pytest
from textual.events import Paste
from textual.geometry import Offset

from swifty_tui.config.schema import Config
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.thread import EngineThread
from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.protocol.commands import Prompt, SwitchModel
from swifty_tui.protocol.events import SetupRequested
from swifty_tui.protocol.values import FoundModel
from swifty_tui.ui import typing_guard
from swifty_tui.ui.actions import ACTIONS
from swifty_tui.ui.app import SwiftyApp
from swifty_tui.ui.controls import Controls
from swifty_tui.ui.screens.setup import SetupScreen
from tests.support.engine import SUMMARY, asks_for_summary, plain_mcp_server, write_config
from tests.support.home import scratch_home
from tests.support.model_server import call, say
from tests.support.ui import Driver, drive, whole_app

LEAVING = ("exit", "suspend", "editor")
KEYS = [
    *(key for action in ACTIONS if action.name not in LEAVING for key in action.keys.split(",") if key),
    *["enter", "escape", "up", "down", "tab"] * 6,
    *["left", "right", "home", "end", "backspace", "ctrl+s"],
    *" /0123456acdefjknoprsuvxy",
]
LINES = [
    *["Fix the [/b] total 合計", "Look at @cart.py"] * 10,
    *(f"/{action.name}" for action in ACTIONS if action.name not in LEAVING),
    *["/find total", "/btw why?", "/name cart", "/resume cart", "/fork now", "/diff all", "/mode plan"],
    *["!echo one >> cart.py", "!!echo hidden"],
]
# Ways into the screens that single keys would seldom reach.
PATHS = [
    [("/rewind", "enter"), ("enter",), ("enter",)],
    [("/rewind", "enter"), ("pagedown",), ("enter",)],
    [("!echo mine | tee file?.py", "enter"), ("/rewind", "enter"), ("pageup",), ("enter",), ("f",)],
    [("f4",), ("f2",), ("e",), ("more",)],
    [("f2",), ("end",), ("enter",), ("/",), ("total",)],
    [("f3",), ("enter",)],
    [("/mode plan", "enter"), ("Plan it", "enter"), ("down", "down", "down", "down", "enter")],
    [("/mode default", "enter"), ("Ask the server", "enter")],
    [("!echo verify: echo $RANDOM >.swifty.yaml", "enter"), ("/reload", "enter")],
]
ODD = "\ufeff\n\u200b\n\u0301\x1b[2J\t[/b] 👩‍💻 合計"
FORM = {"name": {"type": "string", "title": ODD}, "sure": {"type": "boolean"}, "size": {"type": "integer"}}
LAST_QUESTION = "Are you still there?"


class KeepsItsModel(EngineThread):
    """Random letters in the model picker must not name a real provider."""

    def send(self, command):
        super().send(SwitchModel("other") if isinstance(command, SwitchModel) else command)


def random_reply(chance, received):
    if asks_for_summary(received):
        return SUMMARY
    if LAST_QUESTION in received.messages[-1].text:
        return "Still here."
    if "Plan it" in received.messages[-1].text:
        return call("ProposePlan", plan=chance.choice([ODD, "1. Fix the total\n" * 60]))
    if "Ask the server" in received.messages[-1].text:
        form = {"message": ODD, "requestedSchema": {"type": "object", "properties": FORM}}
        return call("mcp__notes__ask", method="elicitation/create", params=form)
    name = f"file{chance.randrange(4)}.py"
    return chance.choice(
        [
            say("## Plan\n\n1. Fix the **total**\n\n```python\ntotal = 1\n```"),
            say("Done.", reasoning="The total is right."),
            say(ODD, reasoning=ODD),
            call("WriteFile", file_path="\u200b[b]合計.py", content=ODD),
            call("AskUser", question=ODD, choices=["\u200b", ODD * 9], multiple=True),
            call("ReadFile", file_path="cart.py"),
            call("WriteFile", file_path=name, content="total = 0\n" * chance.randrange(40)),
            call(
                "Bash", command=f"seq {chance.choice([3, 30_000])} | tee {name}; exit {chance.randrange(2)}"
            ),
            call("TodoWrite", todos=[{"text": "Fix the total", "status": "in_progress"}]),
            call("AskUser", question="Which total?", choices=["Net", "Gross"]),
            call("ProposePlan", plan="1. Fix the total"),
        ]
    )


async def random_step(ui, chance):
    roll = chance.random()
    if roll < 0.06:
        await ui.pilot.resize_terminal(*chance.choice([(80, 24), (120, 40), (200, 60), (40, 12), (12, 5)]))
    elif roll < 0.14:
        width, height = ui.app.size
        await ui.pilot.click(
            offset=Offset(chance.randrange(width), chance.randrange(height)), times=chance.choice([1, 2])
        )
    elif roll < 0.16:
        ui.app.post_message(Paste(chance.choice([ODD, "\u200b", "total " * 500])))
    elif roll < 0.24 and len(ui.app.screen_stack) == 1:
        ui.app.main.prompt.clear()
        for keys in chance.choice(PATHS):
            ui.burst(*keys)
            await ui.pilot.pause(0.1)
    elif roll < 0.4 and len(ui.app.screen_stack) == 1:
        ui.app.main.prompt.clear()
        ui.burst(chance.choice(LINES), *["enter"] * chance.choice([1, 1, 2]))
    else:
        ui.burst(*[chance.choice(KEYS)] * chance.choice([1, 1, 2]))
    await ui.pilot.pause(chance.choice([0, 0.02]))


async def escape_from_everything(ui):
    """The letter keeps two presses of esc from opening /rewind."""
    async with asyncio.timeout(60):
        while len(ui.app.screen_stack) > 1 or ui.app.state.busy:
            await ui.press(*["x"] * (len(ui.app.screen_stack) == 1), "escape")


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("seed", "steps"),
    [
        (0, 60),
        *(pytest.param(seed, 1000, marks=pytest.mark.slow) for seed in range(1, 11)),
    ],
)
async def test_no_keys_crash_it_or_leave_it_stuck(seed, steps, project, server, home, monkeypatch):
    for name in LEAVING:
        monkeypatch.setattr(Controls, f"do_{name}", lambda self: None)
    for name in ("REACTION_SECONDS", "TYPING_PAUSE_SECONDS"):  # or no question would ever be answered
        monkeypatch.setattr(typing_guard, name, 0)
    (project / "cart.py").write_text("total = 0\n")
    settings = server.settings()
    write_config(
        settings,
        mcp_servers={"notes": plain_mcp_server(extras=True)},
        permissions=[{"rule": "mcp__*", "effect": "allow"}],
        models={
            "other": {
                "model": settings.model,
                "base_url": settings.base_url,
                "api_key": settings.api_key,
                "context_window": 100_000,
            }
        },
    )
    keys, replies = random.Random(seed), random.Random(seed)
    server.respond = lambda received: random_reply(replies, received)
    options = EngineOptions(project, scratch_home(), dict(os.environ), make_model=LiteLLMModel)
    engine = KeepsItsModel(options)
    app = SwiftyApp(engine, Config(), project, options.home, options.environment)
    try:
        async with app.run_test(size=(80, 24)) as pilot:
            ui = Driver(pilot)
            engine.send(Prompt("Begin."))
            await ui.until(lambda: server.count, seconds=90)
            reached = set()
            for _ in range(steps):
                await random_step(ui, keys)
                reached |= {
                    type(each).__name__ for each in (*app.screen_stack, app.main.prompt_area.question)
                }
            print("Reached:", *sorted(reached - {"NoneType"}))
            await pilot.resize_terminal(120, 40)
            await escape_from_everything(ui)
            app.controls.submit(LAST_QUESTION)
            await ui.see("Still here.")
    finally:
        engine.close()
    assert app.state.stopped is None
    assert not [log.read_text() for log in home.glob(".swifty/logs/crash-*")]


@pytest.mark.parametrize(
    "steps", [30, pytest.param(1000, marks=[pytest.mark.slow, pytest.mark.timeout(900)])]
)
async def test_no_keys_crash_the_first_run(steps, monkeypatch):
    """With no engine, which would try the random letters as a provider's name."""
    monkeypatch.setattr(SetupScreen, "action_close", lambda self: None)
    monkeypatch.setattr(typing_guard, "REACTION_SECONDS", 0)
    request, chance = SetupRequested(1, (FoundModel(ODD, ODD),), ODD), random.Random(steps)
    async with drive(whole_app(request, respond=lambda command: [request])) as ui:
        await ui.see("Welcome")
        for _ in range(steps):
            await random_step(ui, chance)
        assert isinstance(ui.app.screen, SetupScreen)
