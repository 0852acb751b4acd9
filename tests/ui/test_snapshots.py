from typing import NamedTuple

import pytest

from swifty_tui.protocol import events, values
from tests.support.scenes import DIFF, NOON, PLAN, WORKDAY, approval, engine, gauge, status
from tests.support.ui import Driver, whole_app

AUTO = status(
    mode="auto", confined=True, name="cart", effort="high", efforts=("low", "medium", "high"),
    sandbox=values.Protection("on", "bubblewrap"), checkpoints=values.Protection("on"),
    sources=(
        values.Source("instructions", "/shop/CLAUDE.md"),
        values.Source("commands", "/shop/.claude/commands/review.md"),
        values.Source("settings", "/shop/.claude/settings.json", "its approvals and hooks are not used"),
    ),
)  # fmt: skip
EDIT = approval(
    tool="EditFile", subject="cart.py", diff=DIFF, reason="", rules=("EditFile(*)",), offers_auto=True
)
INSTALL = approval(subject="pip install stripe", rules=("Bash(pip install stripe)",), outside_sandbox=True)
CHOICE = events.ChoiceRequested(1, "How should totals be rounded?", ("For each line", "Once, at the end"))


class Scene(NamedTuple):
    """`steps` alternates what is typed with the text that then appears."""

    events: tuple = ()
    steps: tuple = ()
    size: tuple = (80, 24)
    theme: str = "swifty-dark"


def command(line, shows, *more, **scene):
    return Scene(
        (AUTO, gauge(saved_by_snips=0.31, refresh_cost=0.02)), ((line, "enter"), shows, *more), **scene
    )


SCENES = {
    "wide": Scene((AUTO,), ((), "npm run dev"), (120, 40)),
    "light": Scene((gauge(cache_warm_until=1), EDIT), ((), "enter chooses"), (120, 36), "swifty-light"),
    "narrow": Scene(
        (events.QueueChanged(("Add a test too",)),), ((), "Add a test too"), theme="swifty-contrast"
    ),
    "outside": Scene((AUTO, INSTALL), ((), "enter chooses")),
    "plan": Scene((status(mode="plan", confined=True), PLAN), ((), "enter chooses")),
    "choice": Scene((CHOICE,), ((), "enter chooses")),
    "diff": command("/diff all", "3 files +2 −2"),
    "find": command("/find quantities", "2 matches"),
    "resume": command("/resume", "with decimals"),
    "fork": command("/fork", "discounts"),
    "model": command("/model", "my-small-model"),
    "effort": command("/effort", "in use"),
    "permissions": command("/permissions", "allowed by you"),
    "status": command("/status", "Loaded", size=(80, 30)),
    "inspector": command("/context", "tokens        │", ("down",) * 5, "Snipped: unused"),
    "rewinds": command("/rewind", "Undo the rewind"),
    "rewind": command("/rewind", "Undo the rewind", ("enter",), "files only"),
}


@pytest.mark.parametrize("name", SCENES)
def test_screen(snap_compare, monkeypatch, name):
    monkeypatch.setattr("time.time", lambda: NOON + 600)
    monkeypatch.setattr("swifty_tui.ui.screens.info.__version__", "1.0")
    scene = SCENES[name]

    async def play(pilot):
        ui = Driver(pilot)
        await ui.see("quantities" if name != "plan" else "Count")
        for typed, shown in zip(scene.steps[::2], scene.steps[1::2], strict=True):
            await ui.type(*typed)
            await ui.see(shown)
        await pilot.wait_for_scheduled_animations()

    app = whole_app(*WORKDAY, *scene.events, respond=engine, theme=scene.theme)
    assert snap_compare(app, terminal_size=scene.size, run_before=play)
