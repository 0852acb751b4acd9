import sys

from tests.support.engine import write_config
from tests.support.model_server import call
from tests.support.pty_app import PtyApp

SWIFTY = (sys.executable, "-m", "swifty_tui")
# Without the guard that takes a key just after a question for typing, a test need not wait to answer.
UNGUARDED = (
    sys.executable,
    "-c",
    "from swifty_tui.ui import typing_guard; typing_guard.REACTION_SECONDS = 0; import swifty_tui.__main__",
)


def test_it_draws_on_the_terminal_when_stderr_is_redirected(server, project, home):
    write_config(server.settings())
    with PtyApp(home, ("sh", "-c", 'exec "$@" 2>errors', "sh", *SWIFTY), project) as app:
        app.see("Context")
        app.type("/exit\r")
        assert app.exit_status() == 0
    assert (project / "errors").read_text() == ""


def test_a_person_asks_for_a_fix_approves_it_and_quits(server, project, home):
    (project / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    write_config(server.settings())
    edit = call("EditFile", file_path="calc.py", old_string="a - b", new_string="a + b")
    server.script(call("ReadFile", file_path="calc.py"), edit, "Mended.")
    with PtyApp(home, UNGUARDED, project) as app:
        app.see("Context")
        app.type("Fix add.\r")
        app.see("chooses")
        app.type("y")
        app.see("Mended.")
        app.type("\x15/exit\r")
        assert app.exit_status() == 0
        assert app.is_restored
