"""`make screenshots`: plays a short story on the demo's stage, and saves what the real app shows.

Every picture is taken while the engine is idle, so none depends on timing.
"""

import asyncio
import os
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from swifty_tui.config.schema import Config
from swifty_tui.demo.script import DISCOUNT_PLAN, FIX, NOTE_CHANGE, RUN_TESTS, Step, call, read, todos
from swifty_tui.demo.shop import REGIONS
from swifty_tui.demo.stage import staged
from swifty_tui.ui.app import SwiftyApp
from tests.support.ui import Driver

FOLDER = Path(__file__).parents[2] / "screenshots"
STORY = (
    Step("", (todos(1),)),
    *(Step("", (read(f"prices/{region}.csv"),)) for region in REGIONS),
    Step("", (call("Bash", command="cat orders.log"),)),
    Step("The prices are sound, but the log shows every order charged for **one piece**."),
    Step("", (read("cart.py"),)),
    Step("", (FIX, call("Bash", command=NOTE_CHANGE), call("Bash", command=RUN_TESTS), todos(3))),
    Step("Fixed: `total` ignored `quantity`. Both tests pass."),
    Step("", (call("ProposePlan", plan=DISCOUNT_PLAN),)),
)


@asynccontextmanager
async def played(theme, size):
    with staged(os.environ, pace=0, steps=STORY) as (options, backend):
        app = SwiftyApp(backend, Config(theme=theme), options.project, options.home, options.environment)
        try:
            async with app.run_test(size=size) as pilot:
                screen = Driver(pilot)
                await settle(screen, "The prices are sound")
                await screen.press("f4")
                await settle(screen, "── compacted")
                await screen.type("Then look at the cart.", "enter")
                await settle(screen, "Both tests pass")
                yield screen
        finally:
            backend.close()


async def settle(screen, text):
    state = screen.app.state
    await screen.see(text)
    await screen.until(lambda: not state.busy and [row.state for row in state.servers] == ["ready"])
    await screen.pilot.pause()


async def save(screen, name, text):
    await screen.see(text)
    svg = screen.app.export_screenshot(title="swifty-tui", simplify=True)
    for private in (tempfile.gettempdir(), "swifty-demo-", str(FOLDER.parent)):
        assert private not in screen.text(), f"{name} shows a path of this machine"
    # Without this, renderers other than browsers drop the spaces that align the text.
    (FOLDER / f"{name}.svg").write_text(svg.replace("<svg ", '<svg xml:space="preserve" ', 1), "utf-8")


async def main():
    os.environ.pop("NO_COLOR", None)
    async with played("swifty-dark", (120, 48)) as screen:
        await save(screen, "chat", "Changed files")
        await screen.press("f2")
        await screen.see("System prompt")
        await screen.press(*["down"] * 6)
        await save(screen, "inspector", "Kept: ")
        await screen.press("escape", "f3", "enter")
        await save(screen, "server", "list_tickets")
    async with played("swifty-light", (80, 24)) as screen:
        await save(screen, "small-light", "Both tests pass")
    async with played("swifty-dark", (120, 32)) as screen:
        await screen.press("f6")
        await screen.see("1 of 2")
        await screen.press("down")
        await save(screen, "diff", "2 of 2")
        await screen.press("escape")
        await screen.type("/mode plan", "enter")
        await screen.see("plan · ")
        await screen.type("Plan a discount for large orders.", "enter")
        await save(screen, "plan", "enter chooses")


if __name__ == "__main__":
    asyncio.run(main())
