"""The front end in a real pseudo-terminal, over a backend that a prompt can tell what to do."""

import fcntl
import json
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHILD = "import gc; gc.disable(); from tests.support.puppet import main; main()"


class PtyApp:
    def __init__(self, folder, command=(sys.executable, "-c", CHILD), cwd=ROOT, **environment):
        self.terminal, self.device = os.openpty()
        self._set_size(120, 40)
        self.modes_before = termios.tcgetattr(self.device)
        self.output = b""
        self._sent = Path(folder, "sent")
        kept = {name: value for name, value in os.environ.items() if name == "PATH" or name[:6] == "PYTHON"}
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=kept | {"HOME": str(folder), "TERM": "xterm-256color", "LANG": "C.UTF-8"} | environment,
            stdin=self.device,
            stdout=self.device,
            stderr=self.device,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.device)
        if self.terminal is not None:
            os.close(self.terminal)

    def _set_size(self, columns, rows):
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def resize(self, columns, rows):
        self._set_size(columns, rows)
        self.process.send_signal(signal.SIGWINCH)

    def type(self, text):
        data = text.encode()
        while data:
            readable, writable, _ = select.select([self.terminal], [self.terminal], [], 60)
            assert readable or writable
            self.read(0)
            data = data[os.write(self.terminal, data[:512]) :] if writable else data

    def send(self, keys):
        """Types keys and enter, and returns the prompt that the puppet got."""
        self._sent.write_text("")
        self.type(f"{keys}\r")
        self.until(lambda: self._sent.read_text().endswith("\n"))
        return json.loads(self._sent.read_text())

    def read(self, seconds):
        if select.select([self.terminal], [], [], seconds)[0]:
            self.output += os.read(self.terminal, 1 << 16)

    def see(self, text, since=0):
        self.until(lambda: text.encode() in self.output[since:])

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline and self.process.poll() is None, self.output[-400:]
            self.read(0.02)

    def hang_up(self):
        os.close(self.terminal)
        self.terminal = None

    def exit_status(self):
        deadline = time.monotonic() + 60
        while self.terminal and self.process.poll() is None and time.monotonic() < deadline:
            self.read(0.05)
        status = self.process.wait(20)
        if self.terminal:
            self.read(0)
        return status

    @property
    def is_restored(self):
        return b"\x1b[?1049l" in self.output and termios.tcgetattr(self.device) == self.modes_before
