"""Sets the demo up in a temporary home, so that it neither reads nor leaves anything of the user's."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from swifty_tui.base.paths import swifty_home, write_private
from swifty_tui.demo.script import PROMPT, RUN_TESTS, STEPS, Step
from swifty_tui.demo.shop import build_shop
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.thread import EngineThread
from swifty_tui.llm.interface import Model
from swifty_tui.protocol.commands import Compact, Prompt

SETTINGS = {
    "model": "scripted demo",
    "permission_mode": "acceptEdits",
    "permissions": [
        {"rule": rule, "effect": "allow"} for rule in (f"Bash({RUN_TESTS})", "mcp__tracker__*(*)")
    ],
    "mcp_servers": {"tracker": {"command": sys.executable, "args": ["-m", "swifty_tui.demo.mcp_server"]}},
}


@contextmanager
def staged(
    interactive: bool = True, pace: float = 1.0, steps: Sequence[Step] = STEPS
) -> Iterator[tuple[EngineOptions, EngineThread]]:
    def make_model() -> Model:
        from swifty_tui.demo.model import ScriptedModel

        return ScriptedModel(steps, lambda: engine.send(Compact()), pace)

    real_home = str(Path.home())
    with tempfile.TemporaryDirectory(prefix="swifty-demo-") as folder:
        home = Path(folder).resolve()
        os.environ["HOME"] = str(home)
        try:
            build_shop(home / "shop")
            (home / "bin").mkdir()
            (home / "bin/python").symlink_to(Path(sys.executable).resolve())
            write_private(swifty_home() / "config.yaml", json.dumps(SETTINGS).encode())
            environment = {**os.environ, "PATH": f"{home / 'bin'}:{os.environ.get('PATH', os.defpath)}"}
            launch = EngineOptions(
                home / "shop", environment, interactive=interactive, make_model=make_model, scripted=True
            )
            engine = EngineThread(launch)
            if interactive:
                engine.send(Prompt(PROMPT))
            yield launch, engine
        finally:
            os.environ["HOME"] = real_home
