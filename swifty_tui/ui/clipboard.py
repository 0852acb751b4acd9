"""The desktop's clipboard, through whichever of its programs is installed."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

TIMEOUT_SECONDS = 3
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"


def copy_locally(text: str, environment: Mapping[str, str]) -> None:
    """Copies for terminals that ignore OSC 52, such as GNOME Terminal and Apple's."""
    if "TMUX" in environment:  # by default tmux ignores OSC 52 from programs; -w sends it on to the terminal
        _run(["tmux", "load-buffer", "-w", "-"], environment, text)
    for program in _programs(
        environment, ["pbcopy"], ["wl-copy"], ["xclip", "-selection", "clipboard"], ["xsel", "-bi"]
    ):
        if _run(program, environment, text) is not None:
            return


def paste_image(environment: Mapping[str, str]) -> bytes | None:
    """Returns the clipboard's image as a PNG, if it holds one."""
    apple = ["osascript", "-e", "the clipboard as «class PNGf»"]
    xclip = ["xclip", "-selection", "clipboard", "-o", "-t", "image/png"]
    for program in _programs(environment, apple, ["wl-paste", "-t", "image/png"], xclip):
        data = _run(program, environment) or b""
        if program is apple:
            data = bytes.fromhex(data.decode().strip().removeprefix("«data PNGf").removesuffix("»"))
        if data.startswith(PNG_SIGNATURE):
            return data
    return None


def paste_text(environment: Mapping[str, str]) -> str | None:
    """Returns the clipboard's text, or None if no program could read it."""
    wayland, xclip = ["wl-paste", "-n", "-t", "text"], ["xclip", "-selection", "clipboard", "-o"]
    for program in _programs(environment, ["pbpaste"], wayland, xclip, ["xsel", "-bo"]):
        if (data := _run(program, environment)) is not None:
            return data.decode(errors="replace")
    return None


def _programs(
    environment: Mapping[str, str], apple: list[str], wayland: list[str], *x11: list[str]
) -> list[list[str]]:
    """Chooses the programs that reach the desktop at which the user sits."""
    programs = [apple] if sys.platform == "darwin" and "SSH_CONNECTION" not in environment else []
    if environment.get("WAYLAND_DISPLAY"):
        programs.append(wayland)
    return [*programs, *x11] if environment.get("DISPLAY") else programs


def _run(program: list[str], environment: Mapping[str, str], text: str | None = None) -> bytes | None:
    """Returns what a program printed, or None if it is missing or failed."""
    # A program that copies leaves a child behind to serve the text, which would hold a pipe open.
    output = subprocess.PIPE if text is None else subprocess.DEVNULL
    with suppress(OSError, subprocess.SubprocessError):
        return (
            subprocess.run(
                program,
                input=(text or "").encode(),
                stdout=output,
                stderr=subprocess.DEVNULL,
                env=environment,
                timeout=TIMEOUT_SECONDS,
                start_new_session=True,
                check=True,
            ).stdout
            or b""
        )
    return None
