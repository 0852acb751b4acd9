"""A real full disk: a small tmpfs in a mount namespace, which holds the project, the home or both."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from swifty_tui.protocol import commands, events
from tests.support.engine import Driver, write_config
from tests.support.model_server import ModelServer, call
from tests.support.sandbox import require_sandbox
from tests.support.trees import read_tree, shell

SMALL = {"project": ["shop"], "home": ["home"], "both": ["shop", "home"]}
WORK = "sed -i s/old/new/ 1 2; rm 3 app.db"


def fill(filler):
    with suppress(OSError), filler.open("ab", buffering=0) as file:
        while file.write(bytes(1 << 16)):
            pass


def play(folder, small):
    """Runs inside the namespace."""
    filler = folder / "disk/filler"
    home, project = (folder / ("disk" if name in SMALL[small] else "") / name for name in ("home", "shop"))
    home.mkdir()
    project.mkdir()
    os.environ["HOME"] = str(home)
    shell(project, "echo '*.db' > .gitignore; for n in 1 2 3 app.db; do seq -f \"old $n %g\" 9999 > $n; done")
    (project / "clean.sh").write_text(WORK)
    before = read_tree(project)

    def listed():
        return engine.ask(commands.ListRewindPoints(), events.RewindPointsListed)

    def rewind():
        engine.send(commands.Rewind(listed().points[0].item_id, False, True, True))
        listed()

    def said(moment):
        news = [each.text for each in engine.all(events.Notice)]
        news += [each.output for each in engine.all(events.ToolFinished)]
        news += [each.reason for each in engine.all(events.TurnFinished)]
        engine.forget()
        print(moment, news)
        return " ".join(news)

    with ModelServer() as server:
        write_config(server.settings(), permission_mode="auto")
        calls = []
        server.respond = lambda request: calls.pop() if calls else "Done."
        engine = Driver(project)
        engine.wait(events.GaugeChanged)

        # The disk fills while a command runs, so the copy of an ignored file and the checkpoint fail.
        calls = [call("Bash", command="echo ready; until [ -e go ]; do sleep 0.01; done; bash clean.sh")]
        engine.ask(commands.Prompt("Go."), events.ToolProgressed)
        fill(filler)
        (project / "go").touch()
        engine.wait(events.TurnFinished)
        assert "No space left" in said("during a command:")
        filler.unlink()
        (project / "go").unlink()
        rewind()
        assert read_tree(project) == before

        # It is full when a rewind starts.
        calls = [call("Bash", command="bash clean.sh")]
        engine.finish()
        after = read_tree(project)
        assert "app.db" not in after
        said("with room:")
        fill(filler)
        rewind()
        assert "No space left" in said("in a rewind:")
        assert all(state in (before[name], after.get(name)) for name, state in read_tree(project).items())
        filler.unlink()
        engine.close()
        engine = Driver(project, continue_latest=True)
        rewind()
        assert read_tree(project) == before
        engine.close()
    assert not server.invalid and not list(home.glob(".swifty/logs/crash-*"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a mount namespace")
@pytest.mark.parametrize("small", [pytest.param(name, marks=pytest.mark.slow) for name in SMALL])
def test_a_full_disk_in_a_command_a_checkpoint_or_a_rewind_loses_no_file(tmp_path, small):
    require_sandbox()
    (folder := tmp_path / "small/disk").mkdir(parents=True)
    script = 'mount -t tmpfs -o size=8m small "$1/disk" && exec "$0" -m tests.e2e.test_full_disk "$@"'
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        sys.executable,
        folder.parent,
        small,
    ]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)


if __name__ == "__main__":
    play(Path(sys.argv[1]), sys.argv[2])
