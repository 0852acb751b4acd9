"""The CPU that it takes to show the approval of a huge command and to resize it, beside a short one's."""

import asyncio
import statistics
import time

from swifty_tui.protocol.events import QuestionWithdrawn
from tests.support.scenes import READY, approval
from tests.support.ui import drive, whole_app

SIZE = 127_000
ROUNDS = 5
BESIDE = 31  # the columns that the panels, the frame and the margins take
COMMANDS = {
    "one line": "echo 0123456789; " * (SIZE // 17),
    "many lines": "echo 0123456789\n" * (SIZE // 16),
    "Chinese": "echo 数量も合計に入ります; " * (SIZE // 37),
}


async def _cpu(ui, step):
    began = time.process_time()
    await step
    await ui.see("Yes, once")
    await ui.until(lambda: ui.app.main.prompt_area.question.text.viewport.width == ui.app.size.width - BESIDE)
    await ui.pilot.wait_for_scheduled_animations()
    return time.process_time() - began


async def _show_and_resize(command):
    shows, resizes = [], []
    async with drive(whole_app(READY), (120, 40)) as ui:
        for number in range(1, ROUNDS + 1):
            shows.append(await _cpu(ui, ui.emit(approval(number, command, rules=(f"Bash({command})",)))))
            resizes.append(await _cpu(ui, ui.pilot.resize_terminal(120 + number, 40)))
            await ui.emit(QuestionWithdrawn(number))
            await ui.see("Ask anything")
    return statistics.median(shows), statistics.median(resizes)


def run() -> dict[str, float | str]:
    figures: dict[str, float | str] = {}
    short = asyncio.run(_show_and_resize("pytest -q"))
    for name, command in COMMANDS.items():
        for step, seconds, base in zip(
            ("show", "resize"), asyncio.run(_show_and_resize(command)), short, strict=True
        ):
            figures[f"{step} 127 KB, {name}, CPU s"] = (
                f"{seconds:.3f} ({seconds / base:.1f} times a short command)"
            )
    return figures
