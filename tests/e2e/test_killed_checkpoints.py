"""A `kill -9` in the middle of a checkpoint, a command or a rewind."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from swifty_tui.protocol import commands, events
from tests.support.engine import kill_once_it_prints, write_config
from tests.support.model_server import call
from tests.support.trees import read_tree, shell

# Runs an engine that is killed when a module's third atomic write is about to take effect.
DOOMED = """
import importlib, os, pathlib, signal, sys
from swifty_tui.protocol import commands, events
from tests.support.engine import Driver

module, writes = importlib.import_module(f"swifty_tui.project.checkpoints.{sys.argv[2]}"), iter(range(2))
name = "_write_object" if sys.argv[2] == "store" else "write_atomically"
write = getattr(module, name)

def write_or_die(*arguments):
    if next(writes, None) is None:
        pathlib.Path.replace = os.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    write(*arguments)

setattr(module, name, write_or_die)
engine = Driver(pathlib.Path(sys.argv[1]), continue_latest=True)
point = engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).points[0]
engine.ask(commands.Rewind(point.item_id, True, sys.argv[2] == "restore"), events.Notice)
"""


def rewind_all(engine, overwrite=False):
    point = engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).points[0]
    engine.ask(commands.Rewind(point.item_id, True, True, overwrite), events.PromptReturned)


def files(project):
    """A killed write leaves its draft behind."""
    return {name: state for name, state in read_tree(project).items() if not name.startswith(".swifty-")}


@pytest.mark.parametrize("module", ["restore", "store"])
def test_after_a_kill_in_a_rewind_or_a_checkpoint_the_rewind_still_works(start, server, project, module):
    shell(project, "for n in 1 2 3 4 5; do echo old $n > $n; done")
    before = read_tree(project)
    server.script(call("Bash", command="sed -i s/old/new/ *; touch added"), "Done.")
    engine = start()
    engine.finish()
    engine.close()
    changed = read_tree(project)
    if module == "store":
        shell(project, "for n in 6 7 8 9; do echo mine $n > $n; done")
        before |= {name: state for name, state in read_tree(project).items() if name in "6789"}

    script = DOOMED if module == "restore" else DOOMED.partition("point =")[0] + "engine.wait(events.Notice)"
    doomed = subprocess.run([sys.executable, "-c", script, project, module], cwd=Path(__file__).parents[2])
    assert doomed.returncode == -signal.SIGKILL
    assert all(state in (before.get(name), changed.get(name)) for name, state in files(project).items())
    assert files(project) != before

    rewind_all(start(continue_latest=True))
    assert files(project) == before


def test_a_command_during_which_swifty_was_killed_can_be_undone(start, server, project):
    shell(project, "mkdir src; echo work > src/a")
    before = read_tree(project)
    write_config(server.settings(), permission_mode="bypassPermissions")
    server.script(call("Bash", command="rm -r src; echo $((6 * 7))-gone; sleep 60"))
    kill_once_it_prints(project, b"42-gone")
    rewind_all(start(continue_latest=True), overwrite=True)
    assert read_tree(project) == before
