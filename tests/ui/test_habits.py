"""What people's hands do without thinking, through a real pseudo-terminal."""

import os
import re
import shlex
import signal
import sys
import termios
from pathlib import Path

import pytest

from tests.support.pty_app import CHILD, PtyApp

LEGACY = {
    "alt+enter": "\x1b\r", "shift+enter": "\n", "alt+left": "\x1b[1;3D", "alt+right": "\x1b[1;3C",
    "alt+backspace": "\x1b\x7f", "ctrl+_": "\x1f",
}  # fmt: skip
CODES = {"enter": 13, "backspace": 127}


def encode(protocol, key):
    modifier, name = key.split("+")
    if name in ("left", "right") or (protocol == "legacy" and key in LEGACY):
        return LEGACY[key]
    if protocol == "legacy":
        return f"\x1b{name}" if modifier == "alt" else chr(ord(name) & 31)
    code, bits = CODES.get(name) or ord(name), {"shift": 2, "alt": 3, "ctrl": 5}[modifier]
    return f"\x1b[{code};{bits}u" if protocol == "kitty" else f"\x1b[27;{bits};{code}~"


EDITS = {
    "a<alt+enter>b<shift+enter>c": "a\nb\nc",
    "one two<alt+left>X<alt+b><alt+b>Y<alt+f>Z<alt+right>!": "YoneZ Xtwo!",
    "ac<ctrl+b>b<ctrl+a><ctrl+d><ctrl+e>d": "bcd",
    "one two three<ctrl+a><alt+d><alt+d><ctrl+e><ctrl+y>": " threeone two",
    "see src/a.py<alt+backspace>md b/c<ctrl+w>end": "see src/a.md end",
    "old<ctrl+u>new <ctrl+y><alt+b><ctrl+k>x<ctrl+y>": "new xold",
    "first<ctrl+u>second<ctrl+u><ctrl+y><alt+y>": "first",
    "a<shift+enter>b<ctrl+a><ctrl+b><ctrl+k>": "ab",
    "kept<ctrl+u><ctrl+_>": "kept",
    "cleared<ctrl+c>fresh": "fresh",
}


@pytest.fixture
def app(home):
    with PtyApp(home) as app:
        app.see("my-model")
        yield app


@pytest.mark.parametrize("protocol", ["legacy", "modifyOtherKeys", "kitty"])
def test_the_prompt_is_edited_as_in_readline_and_ctrl_d_quits(app, protocol):
    for keys, expected in EDITS.items():
        assert app.send(re.sub("<(.*?)>", lambda key: encode(protocol, key[1]), keys)) == expected
    app.type(encode(protocol, "ctrl+d"))
    assert app.exit_status() == 0
    assert app.is_restored
    assert app.output.rindex(b"\x1b[>4m") > app.output.rindex(b"\x1b[>4;2m")


def test_an_input_method_another_layout_and_thousands_of_keys(app):
    sentence = "请把这个函数改成异步的"
    assert app.send(f"\x1b[0;;{':'.join(str(ord(letter)) for letter in sentence)}u") == sentence
    assert app.send("привет\x1b[1089;5uмир") == "мир"
    burst = "".join(f"word{n} " for n in range(600)) + "end"
    assert app.send(burst) == burst


def test_ctrl_z_suspends_the_whole_job_and_fg_redraws(home):
    with PtyApp(home, ("bash", "--norc", "-i"), PS1="ready$ ") as shell:
        # Behind a wrapper, as with `uv run`.
        shell.type(
            shlex.join(["sh", "-c", '"$@"; echo "status $?"', "sh", sys.executable, "-c", CHILD]) + "\r"
        )
        shell.see("my-model")
        for protocol, back in (("legacy", "fg"), ("kitty", "bg; wait; fg")):
            since = len(shell.output)
            shell.type("draft " + encode(protocol, "ctrl+z"))
            shell.see("Stopped", since)
            assert b"\x1b[?1049l" in shell.output[since:]
            since = len(shell.output)
            shell.type(f"{back}\r")
            shell.see("my-model", since)
        assert shell.send("end") == "draft draft end"
        shell.type("\x04")
        shell.see("status 0")


def test_ctrl_z_with_no_shell_to_return_to_carries_on(app):
    since = len(app.output)
    app.type("a\x1a")
    app.see("my-model", since)
    assert app.send("b") == "ab"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_sigstop_and_sigcont_change_nothing(app):
    process = Path(f"/proc/{app.process.pid}")
    assert app.send("first") == "first"
    threads = len(list(process.glob("task/*")))
    for letter in "abc":
        app.process.send_signal(signal.SIGSTOP)
        os.waitpid(app.process.pid, os.WUNTRACED)
        app.type(letter * 3)
        termios.tcsetattr(app.device, termios.TCSANOW, app.modes_before)  # as a shell does
        since = len(app.output)
        app.process.send_signal(signal.SIGCONT)
        app.see("my-model", since)
    assert app.send("0123456789" * 20) == "aaabbbccc" + "0123456789" * 20
    assert len(list(process.glob("task/*"))) == threads
    app.type("\x04")
    assert app.exit_status() == 0
    assert app.is_restored


def test_ctrl_g_with_no_room_keeps_the_draft(home):
    no_room = CHILD.replace("main()", "import tempfile; tempfile.tempdir = '/dev/full/tmp'; main()")
    with PtyApp(home, (sys.executable, "-c", no_room)) as app:
        app.see("my-model")
        app.type("draft\x07")
        app.see("Could not edit the draft")
        assert app.send("") == "draft"


def desktop(home, **scripts):
    """Puts stand-ins for the clipboard's programs on the PATH, and nothing else."""
    (home / "bin").mkdir()
    for name, script in scripts.items():
        path = home / "bin" / name.replace("_", "-")
        path.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
        path.chmod(0o755)
    return str(home / "bin")


@pytest.mark.parametrize(
    ("program", "variable"), [("wl_copy", "WAYLAND_DISPLAY"), ("xclip", "DISPLAY"), ("xsel", "DISPLAY")]
)
def test_copying_reaches_the_desktop(home, program, variable):
    path = desktop(home, **{program: 'cat >"$HOME/part"; mv "$HOME/part" "$HOME/copied"'})
    with PtyApp(home, PATH=path, **{variable: "stand-in"}) as app:
        app.see("my-model")
        app.type("né\r")
        app.see("NÉ")
        app.type("/copy\r")
        app.until((home / "copied").exists)
    assert (home / "copied").read_text() == "NÉ"


def test_ctrl_v_pastes_an_image_or_text_or_says_why_not(home):
    path = desktop(
        home, wl_paste='case "$*" in *image/png*) cat "$HOME/image" ;; *) cat "$HOME/text" ;; esac'
    )
    with PtyApp(home, PATH=path, WAYLAND_DISPLAY="stand-in") as app:
        app.see("my-model")
        app.type("\x16")
        app.see("Nothing could be pasted")
        (home / "text").write_text("two\r\nlines")
        assert app.send("\x16!") == "two\nlines!"
        (home / "image").write_bytes(image := b"\x89PNG\r\n\x1a\n and pixels")
        saved = home / re.fullmatch(r"see @~/(\S+\.png) here", app.send("see\x16here"))[1]
    assert (saved.read_bytes(), saved.stat().st_mode & 0o777) == (image, 0o600)


def test_ctrl_c_does_not_wait_for_a_clipboard_that_hangs(home):
    path = desktop(home, xclip='touch "$HOME/asked"; while [ ! -e "$HOME/done" ]; do sleep 0.1; done')
    patient = CHILD.replace("main()", "import swifty_tui.ui.clipboard as c; c.TIMEOUT_SECONDS = 100; main()")
    with PtyApp(home, (sys.executable, "-c", patient), PATH=path, DISPLAY="stand-in") as app:
        app.see("my-model")
        app.type("old\x16")
        try:
            app.until((home / "asked").exists)
            assert app.send("\x03new") == "new"
        finally:
            (home / "done").touch()


def test_a_link_longer_than_a_row_is_one_hyperlink(app):
    address = "https://example.test/" + "part/" * 50 + "end"
    app.type(f"\x1b[200~(see {address}).\x1b[201~\r")
    app.see("END).")
    links = re.findall(r"\x1b\]8;id=(\w+);(https.*?)\x1b\\(.*?)(?=\x1b)", app.output.decode())
    assert len(links) > 2
    assert len({link[:2] for link in links}) == 1
    assert links[0][1] == address
    assert address in "".join(text for *_, text in links)
