"""Copies through a local program as well, for terminals that ignore OSC 52."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress


def copy_locally(text: str, environment: Mapping[str, str]) -> None:
    programs = []
    if "TMUX" in environment:  # by default tmux ignores OSC 52 from programs; -w sends it on to the terminal
        programs.append(["tmux", "load-buffer", "-w", "-"])
    if sys.platform == "darwin" and "SSH_CONNECTION" not in environment:
        programs.append(["pbcopy"])
    for program in programs:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(
                program, input=text.encode(), env=environment, capture_output=True, timeout=2, check=False
            )
