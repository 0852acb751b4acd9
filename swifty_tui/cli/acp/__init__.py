"""`swifty-tui acp`: the front end for editors, over the Agent Client Protocol. It alone imports that SDK."""

import argparse
import asyncio
import os
import signal
import stat
import sys
from collections.abc import Mapping

from swifty_tui.base.paths import Home
from swifty_tui.cli.main import MODES
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.thread import running_model

SETTINGS = ("model", "base_url", "permission_mode")
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(argv: list[str], home: Home, environment: Mapping[str, str]) -> int:
    parser = argparse.ArgumentParser(
        prog="swifty-tui acp", description="Serve an editor on stdin and stdout."
    )
    parser.add_argument("-m", "--model", metavar="NAME", help="a litellm name, or one of your named models")
    parser.add_argument("--base-url", metavar="URL", help="where the model is served")
    parser.add_argument("--permission-mode", choices=MODES, help="the mode in which conversations start")
    parser.add_argument("--trust-project", action="store_true", help="use all of each project's settings")
    arguments = parser.parse_args(argv)
    if not all(map(_is_stream, (sys.stdin.fileno(), sys.stdout.fileno()))):
        parser.error("stdin and stdout must be pipes; an editor starts this command")
    flags = {name: value for name in SETTINGS if (value := getattr(arguments, name)) is not None}
    # Each conversation replaces the project with its own folder.
    asyncio.run(
        _serve(EngineOptions(home.folder, home, environment, flags, trust_project=arguments.trust_project))
    )
    return 0


def _is_stream(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor)


async def _serve(options: EngineOptions) -> None:
    stop = asyncio.Event()
    for number in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with running_model(options) as model:
        from swifty_tui.cli.acp.agent import serve_editor

        await serve_editor(options, model, stop)
