"""The child process of `PtyApp`."""

import json
import os
import sys
import threading
import time
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.config.schema import Config
from swifty_tui.protocol import commands, events
from swifty_tui.ui.run import run_tui
from tests.support.scenes import READY, gauge


class Puppet:
    def start(self, emit):
        self.emit = emit
        self._in_thread(lambda: [emit(READY), emit(gauge())])

    def send(self, command):
        match command:
            case commands.Prompt("stop"):
                self.emit(events.EngineStopped("The log cannot be written.", 2))
            case commands.Prompt("crash"):
                self.emit(events.ServersChanged(None))
            case commands.Prompt("stream"):
                self._in_thread(self._stream)
            case commands.Prompt(text):
                with (Path.home() / "sent").open("a") as sent:
                    print(json.dumps(text), file=sent)
                self.emit(events.MessageAdded(1, text))
                self.emit(events.ReplyFinished(2, text.upper()))

    def _stream(self):
        self.emit(events.TurnStarted())
        self.emit(events.ReplyStarted())
        for number in range(2000):
            self.emit(
                events.TextStreamed(f"some **text** {number:04}" + ("\n\n" if number % 20 == 0 else ", "))
            )
            time.sleep(0.01)

    def _in_thread(self, work):
        threading.Thread(target=work, daemon=True).start()

    def close(self):
        (Path.home() / "closed").touch()


def main():
    try:
        sys.exit(run_tui(Puppet(), Config(), Path("/shop"), Home(Path.home()), os.environ))
    except TypeError:
        sys.exit("raised to the caller")
