"""npm's acpx, a real client. It needs Node 22, and installs acpx unless that is on the PATH."""

import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support.editor import COMMAND
from tests.support.engine import write_config
from tests.support.files import write
from tests.support.model_server import call

pytestmark = [pytest.mark.live, pytest.mark.timeout(400)]
BUGGY = "def total(prices):\n    return sum(prices[1:])\n"
CHECK = f"{sys.executable} -B -c 'import cart; print(\"total\", cart.total([1, 2]))'"


@pytest.fixture(scope="module")
def acpx(tmp_path_factory):
    if found := shutil.which("acpx"):
        return found
    folder = tmp_path_factory.mktemp("npm")
    subprocess.run(["npm", "install", "--prefix", folder, "acpx"], check=True)
    return folder / "node_modules/.bin/acpx"


@pytest.mark.parametrize("policy", ["--approve-all", "--deny-all"])
def test_acpx_gets_a_bug_fixed_only_if_it_approves(acpx, server, project, policy):
    write_config(server.settings())
    cart = write(project / "cart.py", BUGGY)
    server.script(
        call("ReadFile", file_path="cart.py"),
        call("EditFile", file_path="cart.py", old_string="prices[1:]", new_string="prices"),
        call("Bash", command=f"{CHECK} > result.txt"),
        "That is all.",
    )
    command = [acpx, policy, "--agent", shlex.join(COMMAND), "exec", "Fix the total."]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    print(done.stdout, done.stderr)
    assert "That is all." in done.stdout
    if policy == "--approve-all":
        assert (done.returncode, (project / "result.txt").read_text()) == (0, "total 3\n")
    else:
        assert (cart.read_text(), (project / "result.txt").exists()) == (BUGGY, False)
