"""Sets the demo up in a temporary home, so that it neither reads nor leaves anything of the user's."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from swifty_tui.base.paths import Home, write_private
from swifty_tui.demo.script import PROMPT, RUN_TESTS, STEPS, Step
from swifty_tui.demo.shop import build_shop
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.thread import EngineThread
from swifty_tui.llm.interface import Model
from swifty_tui.protocol.commands import Prompt

# The commands need their rules only where there is no sandbox.
ALLOWED = (f"Bash({RUN_TESTS})", "Bash(echo *)", "mcp__tracker__*(*)")
SETTINGS = {
    "model": "scripted demo",
    "permission_mode": "auto",
    "permissions": [{"rule": rule, "effect": "allow"} for rule in ALLOWED],
    "mcp_servers": {"tracker": {"command": sys.executable, "args": ["-m", "swifty_tui.demo.mcp_server"]}},
}


@contextmanager
def staged(
    environment: Mapping[str, str],
    interactive: bool = True,
    pace: float = 1.0,
    steps: Sequence[Step] = STEPS,
    prompt: str = PROMPT,
) -> Iterator[tuple[EngineOptions, EngineThread]]:
    def make_model(_: Mapping[str, str]) -> Model:
        from swifty_tui.demo.model import ScriptedModel

        return ScriptedModel(steps, engine.send, pace)

    with tempfile.TemporaryDirectory(prefix="swifty-demo-") as name:
        home = Home(Path(name).resolve())
        project, programs = home.folder / "shop", home.folder / "bin"
        build_shop(project)
        programs.mkdir()
        (programs / "python").symlink_to(Path(sys.executable).resolve())
        write_private(home.config, json.dumps(SETTINGS).encode())
        own = {"HOME": str(home.folder), "PATH": f"{programs}:{environment.get('PATH', os.defpath)}"}
        options = EngineOptions(
            project,
            home,
            {**environment, **own},
            interactive=interactive,
            make_model=make_model,
            scripted=True,
        )
        engine = EngineThread(options)
        if interactive and prompt:
            engine.send(Prompt(prompt))
        yield options, engine
