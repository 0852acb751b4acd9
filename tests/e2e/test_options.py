"""--fork, --worktree, --add-dir and a message as an argument, through the real program."""

import json
import shutil
import subprocess

from tests.support.model_server import call

JSON = ("--output-format", "json")
EDITS = ("--permission-mode", "acceptEdits")


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


def test_a_fork_leaves_the_original_as_it_was(swifty, server, home):
    server.respond = lambda _: "Done."
    first = json.loads(swifty("-p", *JSON, "The", "start.").stdout)["conversation_id"]
    (log,) = home.glob(".swifty/sessions/*")
    before = log.read_bytes()
    second = json.loads(swifty("-c", "--fork", "-p", "A branch.", *JSON).stdout)["conversation_id"]
    assert first != second and log.read_bytes() == before
    assert "The start." in server.requests[1].text


def test_a_worktree_takes_the_work_and_is_found_again(swifty, server, project):
    git(project, "commit", "-qm", "Start", "--allow-empty")
    server.script(call("WriteFile", file_path="new", content="x"), "Done.", "Again.")
    assert swifty("--worktree", "fix/cart", *EDITS, "-p", "Write.").returncode == 0
    tree = project.with_name("shop-fix-cart")
    assert (tree / "new").exists() and not (project / "new").exists()
    assert git(tree, "branch", "--show-current") == "fix/cart\n"
    shutil.rmtree(tree)
    assert swifty("-w", "fix/cart", "-c", "-p", "More.").stdout == "Again.\n"
    assert "Write." in server.requests[-1].text


def test_an_added_folders_deny_rules_hold(swifty, server, tmp_path):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/.swifty.yaml").write_text('permissions: [{rule: "ReadFile(a.csv)", effect: deny}]')
    (tmp_path / "library/a.csv").write_text("denied text")
    server.script(call("ReadFile", file_path="../library/a.csv"), "Done.")
    run = swifty("--add-dir", "../library", *JSON, "-p", "Read.")
    assert json.loads(run.stdout)["refused"] and "denied text" not in server.requests[-1].text


def test_an_added_folder_is_like_the_project_and_refusals_are_reported(swifty, server, tmp_path):
    (tmp_path / "library").mkdir()
    writes = [call("WriteFile", file_path=f"../{name}", content="x") for name in ("library/a", "elsewhere")]
    server.script(*writes, "Done.")
    run = swifty("--add-dir", "../library", *EDITS, *JSON, "-p", "Write.")
    assert (tmp_path / "library/a").exists() and not (tmp_path / "elsewhere").exists()
    assert str(tmp_path / "library") in str(server.requests[0].body)
    (refused,) = json.loads(run.stdout)["refused"]
    assert "elsewhere" in refused and refused in run.stderr


def test_mistakes_are_named(swifty):
    for arguments, cause in [
        (["--add-dir", "nowhere"], "nowhere is not one"),
        (["--add-dir", ".", "../shop"], "repeat the flag"),
        (["--fork"], "--fork goes with"),
        (["--worktree", "fix the bug"], "cannot name a worktree"),
        (["--worktree"], "git could not make"),
    ]:
        run = swifty("-p", "Go.", *arguments)
        assert (run.returncode, cause in run.stderr) == (2, True), run.stderr


def test_a_start_that_has_no_terminal_makes_no_worktree(swifty, project):
    git(project, "commit", "-qm", "Start", "--allow-empty")
    assert "needs a terminal" in swifty("--worktree", "spare").stderr
    assert not project.with_name("shop-spare").exists()


def test_init_works_with_no_screen(swifty, server):
    server.script("Done.")
    assert swifty("-p", "/init").returncode == 0
    assert "AGENTS.md" in server.requests[0].messages[-1].text
