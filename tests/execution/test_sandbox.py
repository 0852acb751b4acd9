import asyncio
import os
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import chdir, nullcontext

import pytest

from swifty_tui.base.masking import MASK, Masker
from swifty_tui.config.schema import Config, SandboxSettings
from swifty_tui.execution.sandbox import scan
from swifty_tui.execution.sandbox.probe import probe_sandbox
from tests.support.permissions import effect, git, permissions, write_files
from tests.support.sandbox import require_sandbox, run, runner
from tests.support.tools import until
from tests.support.trees import read_tree

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap does this")
PYTHON = shlex.quote(sys.executable)
WITH_PYTHON = {"VIRTUAL_ENV": sys.prefix, "CONDA_PREFIX": sys.base_prefix}


@pytest.fixture(autouse=True)
def _sandbox():
    require_sandbox()


async def succeeding(commands, lines):
    """Tries the lines in one sandbox, and returns those that worked."""
    script = "\n".join(f"({line}) >/dev/null 2>&1 && echo {shlex.quote(line)}" for line in lines)
    status, output = await run(commands, f"{script}\ntrue")
    assert status == 0, output
    return output.splitlines()


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


async def test_everyday_work_in_the_project_succeeds(project):
    write_files(project, "a.txt", "src/b.txt", ".env.example", "node_modules/tls/test.pem")
    lines = [
        "sed -i.bak s/x/y/ a.txt && rm a.txt.bak",
        "mv src lib && mkdir -p deep/er && ln -s ../a.txt lib/link && echo z >> lib/link",
        "cat .env.example node_modules/tls/test.pem && rm -r node_modules",
        'echo a | tee /dev/stderr > "$TMPDIR/a" && cat <(echo b) && git init "$TMPDIR/repository"',
        'mkdir "$XDG_CACHE_HOME/tool" && git status',
    ]
    assert await succeeding(runner(project), lines) == lines
    assert (project / "a.txt").read_text() == "y\nz\n"


async def test_the_temporary_folder_lasts_for_the_conversation(project, home):
    await run(runner(project), 'echo kept > "$TMPDIR/note"')
    assert await run(runner(project), 'cat "$TMPDIR/note"') == (0, "kept\n")
    assert (home / ".swifty/tool_results/conversation/tmp/note").exists()


async def test_nothing_outside_or_protected_can_be_written(project, home):
    write_files(project, ".swifty.yaml", ".claude/settings.json", "vendor/.git/config", ".env", "db/a.sql")
    (project / "out").symlink_to(project.parent)
    before = tree(project)
    lines = [
        *("touch ../x", "touch out/x", "touch ~/x", "touch /x", "touch /usr/x", "touch /etc/x"),
        *("echo >> .git/config", "touch .git/hooks/pre-commit", "mv .git g", "rm -rf .git", "chmod 0 .git"),
        *("echo >> .swifty.yaml", "rm .swifty.yaml", "touch .claude/new", "echo >> vendor/.git/config"),
        *("echo >> .env", "rm .env", "ln .swifty.yaml alias", "echo >> db/a.sql", "touch db/new.sql"),
    ]
    assert (
        await succeeding(runner(project, permissions(project, "auto", deny=["EditFile(db/*.sql)"])), lines)
        == []
    )
    assert tree(project) == before
    assert not (project.parent / "x").exists() and not (home / "x").exists()


async def test_the_home_folder_secrets_and_denied_paths_cannot_be_read(project, home):
    write_files(home, "diary", ".ssh/id_rsa", ".cargo/credentials.toml", ".cargo/bin/cargo", ".nvm/.npmrc")
    write_files(project, ".env", "a/b/c/tls.key", "build/.env~", "conf/real", "data/people/x", "asked.txt")
    write_files(project.parent, "neighbour/notes")
    (project / ".env.local").symlink_to("conf/real")
    judge = permissions(project, "auto", deny=["ReadFile(data/people)"], ask=["ReadFile(asked.txt)"])
    lines = [
        *("ls ~", "cat ~/diary", "cat ~/.ssh/id_rsa", "cat ~/.cargo/credentials.toml", "cat ~/.nvm/.npmrc"),
        *("cat .env", "cat a/b/c/tls.key", "cat build/.env~", "cat .env.local", "cat conf/real", "mv .env e"),
        *(
            "cat data/people/x",
            "ls data/people | grep x",
            "cat asked.txt",
            "cat ../neighbour/notes",
            "cat /etc/shadow",
        ),
        *(["mv data elsewhere"] if sys.platform == "linux" else []),
        "cat ~/.cargo/bin/cargo",
    ]
    assert await succeeding(runner(project, judge), lines) == ["cat ~/.cargo/bin/cargo"]


@linux_only
async def test_tools_can_walk_a_project_with_hidden_paths(project):
    write_files(project, "a.txt", "private/b.txt", ".env")
    commands = runner(project, permissions(project, "auto", deny=["ReadFile(./private/**)"]))
    assert await run(commands, "find . -name '*.txt' && ls private") == (0, "./a.txt\n")


async def test_a_secret_is_hidden_from_the_next_command_unless_a_rule_names_it(project, monkeypatch):
    monkeypatch.setattr(scan, "FINE_TICK_NS", 20_000_000)
    write_files(project, "deep/er/a.txt", "test.pem")
    commands = runner(project, permissions(project, "auto", allow=["ReadFile(test.pem)", "ReadFile(**)"]))
    await run(commands, "sleep 0.03")
    await run(commands, "true")
    write_files(project, "deep/er/.env")
    assert await succeeding(commands, ["cat deep/er/.env", "cat test.pem"]) == ["cat test.pem"]


async def test_the_hosts_listeners_and_processes_are_out_of_reach(project):
    connect = f"{PYTHON} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"s\")'"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        with chdir(project):
            unix.bind("s")
        unix.listen()
        lines = [f": <> /dev/tcp/127.0.0.1/{tcp.getsockname()[1]}", connect, f"kill -0 {os.getpid()}"]
        commands = runner(project, variables=WITH_PYTHON)
        assert await succeeding(commands, [*lines, f"{PYTHON} -V"]) == [f"{PYTHON} -V"]
        for line in lines:
            assert (await run(commands, line, confined=False))[0] == 0
        networked = runner(project, config=Config(sandbox=SandboxSettings(network=True)))
        assert await succeeding(networked, lines[:1]) == lines[:1]


@linux_only
async def test_a_command_has_a_loopback_of_its_own(project):
    code = "import socket as s; l = s.create_server(('127.0.0.1', 0)); s.create_connection(l.getsockname())"
    assert await run(runner(project, variables=WITH_PYTHON), f'{PYTHON} -c "{code}"') == (0, "")


async def test_a_protected_path_that_does_not_exist_cannot_be_made(project):
    write_files(project, "a.txt", "src/b.txt")
    before = tree(project)
    lines = [
        *("echo x > .swifty.yaml", "mkdir .claude", "cp a.txt .mcp.json", "mv src .swifty", "git init src"),
        *("ln -s a.txt .swifty.yaml", "ln a.txt .swifty.yaml", "mkfifo .mcp.json", "cd src; touch ../.envrc"),
        'ln -s "$PWD/.swifty.yaml" "$TMPDIR/link"; echo x > "$TMPDIR/link"',
        'ln -s "$PWD" "$TMPDIR/folder"; mkdir "$TMPDIR/folder/.vscode/"',
        *(
            "touch /proc/self/cwd/.swifty.yaml",
            "exec 3< .; touch /dev/fd/3/.swifty.yaml",
            "touch .SWIFTY.yaml",
        ),
    ]
    assert await succeeding(runner(project), lines) == []
    assert tree(project) == before


async def test_a_job_leaves_no_placeholder_and_the_users_own_new_settings_alone(project):
    loop = "while [ ! -e stop ]; do echo job 2>/dev/null > .swifty.yaml; touch tried; sleep 0.01; done"
    job = asyncio.create_task(run(runner(project), loop))
    await until((project / "tried").exists)
    assert {path.name for path in project.iterdir()} == {".git", "tried"}
    if sys.platform == "linux":
        (project / ".swifty.yaml").write_text("mine")
        for _ in range(2):
            (project / "tried").unlink()
            await until((project / "tried").exists)
        assert (project / ".swifty.yaml").read_text() == "mine"
    (project / "stop").touch()
    await job


@linux_only
async def test_killing_swifty_ends_the_command_and_leaves_nothing(project):
    program = """
import asyncio, pathlib, sys
from tests.support.sandbox import run, runner
from tests.support.trees import read_tree
loop = "exec 9> lock; flock 9; trap '' TERM; while :; do touch .swifty.yaml tried; sleep 0.01; done"
asyncio.run(run(runner(pathlib.Path(sys.argv[1])), f"setsid bash -c {loop!r} & wait"))
"""
    with subprocess.Popen([sys.executable, "-c", program, project]) as app:
        try:
            await until((project / "tried").exists)
        finally:
            app.send_signal(signal.SIGKILL)
    subprocess.run(["flock", "-w", "30", project / "lock", "true"], check=True)
    assert {path.name for path in project.iterdir()} == {".git", "lock", "tried"}


async def test_in_plan_mode_the_project_is_read_only(project):
    write_files(project, "a.txt", ".env")
    commands = runner(project, permissions(project, "plan"))
    free = ["awk 1 a.txt", 'touch "$TMPDIR/x"']
    assert await succeeding(commands, [*free, "touch b", "rm a.txt", "cat .env"]) == free
    assert "plan mode" in commands.failure_note(*await run(commands, "touch b"))


async def test_a_hook_in_plan_mode_may_change_anything_but_the_project(project, home):
    prefix = await runner(project).read_only_prefix()
    subprocess.run([*prefix, "sh", "-c", "touch a ~/b"], cwd=project, capture_output=True)
    assert not (project / "a").exists() and (home / "b").exists()


async def test_added_and_configured_folders_are_reachable_except_for_their_secrets(project, home):
    write_files(home, "sdk/a", "sdk/deep/.env", "library/.env", "library/.git/config", "build/a")
    config = Config(sandbox=SandboxSettings(read=("~/sdk",), write=("../home/build", ".git")))
    commands = runner(project, permissions(project, "auto", added=[home / "library"]), config)
    free = ["cat ~/sdk/a", "touch ~/library/b", "touch ~/build/b", "touch b && git add b"]
    refused = ["touch ~/sdk/b", "cat ~/sdk/deep/.env", "cat ~/library/.env", "touch ~/library/.git/x"]
    assert await succeeding(commands, free + refused) == free


async def test_a_planted_link_does_not_pass_for_a_toolchain(project, home):
    write_files(home, "documents/bin/python", "documents/diary")
    write_files(project, ".venv/pyvenv.cfg")
    (project / ".venv/bin").symlink_to(home / "documents/bin")
    (project / "tools").symlink_to(home / "documents")
    commands = runner(
        project, variables={"PATH": f"{project}/tools:{project}/.venv/bin:{os.environ['PATH']}"}
    )
    assert await succeeding(commands, ["cat ~/documents/diary"]) == []


async def test_the_python_behind_a_virtual_environment_is_found(project, home):
    write_files(home, "pythons/3.13/bin/python3", "pythons/3.13/lib/python3.13/os.py")
    write_files(project, ".venv/pyvenv.cfg", ".venv/bin/activate")
    (home / "pythons/latest").symlink_to("3.13")
    (project / ".venv/bin/python3").symlink_to(home / "pythons/latest/bin/python3")
    (project / ".venv/bin/python").symlink_to("python3")
    assert await run(runner(project), "cat .venv/bin/python") == (0, "x\n")


@linux_only
@pytest.mark.parametrize("place", ["root", "subfolder", "worktree"])
async def test_git_reads_work_although_a_tracked_secret_is_hidden(project, home, place):
    write_files(project, "src/a.txt", "src/.npmrc", "b.txt")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    git(project, "worktree", "add", home / "other")
    folder = {"root": project, "subfolder": project / "src", "worktree": home / "other"}[place]
    status, output = await run(
        runner(folder), "echo y > $(git ls-files '*a.txt'); git status --porcelain && git diff && git log"
    )
    assert status == 0, output
    assert output.startswith(" M src/a.txt\ndiff") and "+y" in output and "Start" in output
    assert (
        await succeeding(
            runner(folder), ["git grep x -- '*.npmrc'", "git add .", "git branch new", "rm -r .git"]
        )
        == []
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("git commit --allow-empty -m x", "read-only"),
        ("touch ~/x 2>&1 | tail -1", "only the project"),
        (": <> /dev/tcp/127.0.0.1/1", "network" if sys.platform == "linux" else "sandbox"),
        ('echo "${GITHUB_TOKEN:?}"', "GITHUB_TOKEN"),
    ],
)
async def test_a_failure_that_the_sandbox_may_have_caused_says_so(project, line, cause):
    commands = runner(project, variables={"GITHUB_TOKEN": "dummy"})
    note = commands.failure_note(*await run(commands, line))
    assert cause in note and "outside_sandbox" in note
    assert commands.failure_note(1, "AssertionError: 1 != 2") == ""


async def test_there_is_no_sandbox_for_the_home_folder_or_a_huge_tree(project, home, monkeypatch):
    at_home = runner(home)
    assert not await at_home.ready() and "home folder" in at_home.protection.detail
    monkeypatch.setattr(scan, "MAX_ENTRIES", 3)
    huge = runner(project)
    assert not await huge.ready() and "too many" in huge.protection.detail


async def test_a_back_end_that_confines_nothing_fails_the_probe():
    class Pretender:
        name = "pretender"

        def prefix(self, policy, cwd):
            return []

        def spawner(self, policy):
            return nullcontext(subprocess.Popen)

    protection = await probe_sandbox(os.environ, Pretender())
    assert protection.state == "off" and "did not stop a write outside" in protection.detail


async def test_a_time_out_leaves_no_descriptor_open(project):
    commands = runner(project)
    await run(commands, "true")
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    assert await commands.run("sleep 100", confined=True, timeout=0.1, on_output=print) is None
    await until(lambda: len(os.listdir("/dev/fd")) <= before)  # noqa: PTH208


async def test_a_recursive_grep_passes_over_secrets_unless_it_names_one(project):
    write_files(project, "a.txt", "b.py", ".env", "deep/it's[1].key")
    commands = runner(project)
    assert await run(commands, "set -u; grep -rn --include=*.txt -- x . && grep -q x a.txt") == (
        0,
        "./a.txt:1:x\n",
    )
    assert await run(commands, "grep -R nothing --exclude-dir=.git") == (1, "")
    assert [(await run(commands, line))[0] for line in ("grep x .env", "grep -r x ./.env")] == [2, 2]


@linux_only
async def test_a_command_that_fails_in_silence_is_told_what_was_refused(project):
    commands = runner(project)
    status, output = await run(commands, "touch .git/index.lock 2>/dev/null")
    assert "index.lock" in output and "outside_sandbox" in commands.failure_note(status, output)


@pytest.mark.parametrize(
    ("name", "value"), [("DB_PW", "dummy-0001"), ("STRIPE", "sk_live_dummy00000000000001")]
)
async def test_a_secret_variable_is_known_by_its_name_or_its_shape(project, name, value):
    mask = Masker()
    commands = runner(project, variables={name: value}, mask=mask)
    assert await run(commands, f"printenv {name}") == (1, "") and mask(value) == MASK


@linux_only
@pytest.mark.parametrize("place", ["root", "worktree"])
async def test_a_script_cannot_print_a_hidden_file_from_gits_history(project, home, place):
    for version in ("first", "second"):
        write_files(project, ".env", "customers/list", "old.key", text=f"private {version}\n")
        write_files(project, "a.txt", text=f"public {version}\n")
        write_files(project, "LICENSE", "customers/LICENSE", text="Free.\n")
        git(project, "add", ".")
        git(project, "commit", "-m", version)
    git(project, "worktree", "add", home / "other")
    folder = project if place == "root" else home / "other"
    git(folder, "rm", "--cached", "old.key")
    write_files(folder, ".env", text="private third\n")
    git(folder, "stash")
    judge = permissions(folder, "auto", deny=["ReadFile(customers/**)"])
    commands, before = runner(folder, judge), read_tree(project / ".git")
    lines = (
        "git show HEAD~:.env; git log --all -p; git grep i HEAD; git archive HEAD | tar xO; git stash show -p"
    )
    status, output = await run(commands, f"env -i PATH=$PATH bash -ec '{lines}'")
    assert status == 0 and "public first" in output and "Hidden by" in output and "private" not in output
    assert read_tree(project / ".git") == before

    assert await run(commands, "git clone -q . /tmp/a && cat /tmp/a/a.txt") == (0, "public second\n")
    assert await run(commands, "git show HEAD:LICENSE") == (0, "Free.\n")
    git(folder, "stash", "drop")
    assert await run(commands, "git stash list; git log --all --format=%s") == (0, "second\nfirst\n")
    # The user is asked about this line, and a yes lets it print.
    assert effect(judge, "git show HEAD:.env", sandbox=True) == "ask"
    assert await run(commands, "git show HEAD:.env") == (0, "private second\n")


async def test_a_password_inside_a_variable_or_a_remotes_address_is_masked(project):
    values = ["jdbc:x://h/db?user=a&password=dummy-01", "-Ddb.password=dummy-02", "a=b;AccountKey=dummy-03=="]
    variables = {f"SETTING{at}": value for at, value in enumerate([*values, '{"auth": "dummy-04"}'])}
    git(project, "remote", "add", "origin", "https://example.invalid/a?private_token=dummy-05")
    mask = Masker()
    commands = runner(
        project, variables=variables | {"PLAIN": "-Dtoken=/etc/a1.pem -DHASH_KEY=0x9e3779b9"}, mask=mask
    )
    _, output = await run(commands, "env")
    assert "SETTING" not in output and "PLAIN" in output
    _, output = await run(commands, "env | grep SETTING; git remote -v", confined=False)
    assert output.count("dummy-0") == 6 and "dummy-0" not in mask(output)
