import os
import subprocess
import sys

import pytest

from tests.support.engine import write_config
from tests.support.model_server import call

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, or any bytes in a name")
IN_LATIN_1 = "mkdir $'caf\\xe9'; cd $'caf\\xe9'"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("swifty <&-", 2, "needs a terminal"),
        ("swifty -p <&- >&-", 2, "needs a prompt"),
        ("swifty -p 2>&-", 2, ""),
        ("echo 'exit(9)' | tee argparse.py > pathlib.py; swifty -p <&-", 2, "needs a prompt"),
        ("swifty -p Hi. 0>/dev/null", 1, "Bad file descriptor"),
        ("mkdir a; cd a; rmdir ../a; swifty -p Hi.", 2, "folder has been deleted"),
        ("mkdir a; cd a; rmdir ../a; swifty mcp list", 2, "folder has been deleted"),
        ("swifty -p Hi. -m $'openai/\\xe9' --context-window 10", 1, "too many for a window of 10"),
        pytest.param("swifty -p Hi. --output-format stream-json >/dev/full", 1, "No space", marks=linux_only),
        pytest.param(f"{IN_LATIN_1}; swifty -p Hi.", 2, "caf? is not UTF-8", marks=linux_only),
        pytest.param(f"{IN_LATIN_1}; HOME=$PWD; cd ..; swifty -p Hi.", 2, "not UTF-8", marks=linux_only),
    ],
)
def test_a_careless_start_is_told_the_cause(project, server, home, line, status, message):
    write_config(server.settings())
    done = subprocess.run(
        ["bash", "-c", f'swifty() {{ "$PYTHON" -m swifty_tui "$@"; }}; {line}'],
        cwd=project,
        env=os.environ | {"PYTHON": sys.executable},
        input="",
        text=True,
        capture_output=True,
        timeout=100,
    )
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert "Error" not in done.stderr
    assert not list(home.glob(".swifty/logs/*"))


@linux_only
def test_a_link_to_a_name_that_is_not_utf8_fails_the_call_and_not_the_turn(swifty, server, project):
    (project / "caf\udce9").write_text("Menu")
    (project / "old").symlink_to("caf\udce9")
    (project / "new").symlink_to("th\udce9")
    server.script(call("ReadFile", file_path="old"), call("WriteFile", file_path="new", content="a"), "Done.")
    assert swifty("-p", "Look.", "--permission-mode", "acceptEdits").stdout == "Done.\n"
    assert server.requests[-1].text.count("is not UTF-8. Use Bash") == 2
