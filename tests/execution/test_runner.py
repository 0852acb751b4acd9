import shutil

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.base.masking import MASK, Masker, mask_likely_secrets, secret_values
from swifty_tui.config.schema import Config
from swifty_tui.execution.processes import find_program
from swifty_tui.execution.sandbox.policy import SandboxPolicy
from swifty_tui.execution.sandbox.seatbelt import profile
from tests.support.permissions import git, write_files
from tests.support.sandbox import require_sandbox, run, runner

MODEL_KEY = "dummy-model-key-0001"
SECRETS = {
    "GITHUB_TOKEN": "dummy-github-0002",
    "PGPASSWORD": "hunter2",
    "DB_PASSWORD": "swordfish",
    "DATABASE_URL": "postgres://shop:dummy-pass-0003@db/shop",
    "AWS_SECRET_ACCESS_KEY": "dummy/aws+0004",
    "npm_config__authToken": "dummy-npm-0005",
}
ORDINARY = {
    "MAX_TOKENS": "100000000000",
    "TOKENIZERS_PARALLELISM": "false",
    "GIT_AUTHOR_NAME": "Somebody Ordinary",
    "KEYBOARD_LAYOUT": "colemak-dh-2024",
    "TOKEN_FILE": "/run/some/token",
    "API_URL": "https://example.com:8443/a@b",
}


@pytest.mark.parametrize("confined", [False, True])
async def test_who_gets_which_variable(project, confined):
    if confined:
        require_sandbox()
    variables = {**SECRETS, **ORDINARY, "MY_LLM": MODEL_KEY, "NAMED_TOKEN": "dummy-named-0006"}
    commands = runner(
        project, config=Config(pass_env=("NAMED_TOKEN",)), variables=variables, model_keys=lambda: [MODEL_KEY]
    )
    _, output = await run(commands, "env; cat /proc/1/environ" if confined else "env", confined)
    got = {name for name in variables if f"{name}=" in output}
    assert got == {*ORDINARY, "NAMED_TOKEN", *([] if confined else SECRETS)}


async def test_secret_values_are_masked_and_ordinary_text_is_not(project):
    mask = Masker()
    _, output = await run(runner(project, variables=SECRETS | ORDINARY, mask=mask), "env", confined=False)
    masked = mask(output)
    assert not any(secret in masked for secret in ("dummy", "hunter2", "swordfish"))
    assert all(f"{name}={value}" in masked for name, value in ORDINARY.items())
    weak = Masker(secret_values({"DB_PASSWORD": "postgres", "USE_AUTH": "true", "SSH_KEY": "/home/me/a_key"}))
    text = "import postgres; x = true; ls /home/me/a_key"
    assert weak(text) == text


@pytest.mark.parametrize("login", ["me:dummy-token-0007", "dummy0token0as0a0user0name"])
async def test_a_token_in_a_remote_is_masked(project, login):
    mask = Masker()
    commands = runner(project, mask=mask)
    git(project, "remote", "add", "origin", f"https://{login}@example.com/shop.git")
    _, output = await run(commands, "git remote -v", confined=False)
    assert "dummy" not in mask(output) and f"{MASK}@example.com/shop.git" in mask(output)


def test_text_that_is_only_kept_is_masked_by_shape():
    for secret in ("sk-" + "a1" * 12, "ghp_" + "A1" * 18, "password: dummy0008", "https://me:dummy0009@host"):
        assert MASK in mask_likely_secrets(f"use {secret} now")
    ordinary = (
        "token = next_token2(text); ask-for-the-task-list-of-2024; ssh://git@host; sk-learn; key: value"
    )
    assert mask_likely_secrets(ordinary) == ordinary


@pytest.mark.parametrize("shell", ["bash", "zsh"])
async def test_the_users_own_shell_knows_their_aliases(project, home, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    write_files(home, f".{shell}rc", text="alias greet='echo hello'\n")
    commands = runner(project, variables={"SHELL": shutil.which(shell)})
    line = "greet \"it's\"; echo 'a  b' >&2; (exit 3)"
    assert await run(commands, line, confined=False, own_shell=True) == (3, "hello it's\na  b\n")


async def test_without_a_sandbox_a_confined_command_does_not_run(project, monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    commands = runner(project, variables={"PATH": str(project)})
    assert commands.protection.state == "off"
    with pytest.raises(ToolError, match="install"):
        await run(commands, ": > ran")
    assert not (project / "ran").exists()


def test_a_program_planted_in_the_project_is_not_run_for_swifty(project):
    write_files(project, ".venv/bin/sh")
    (project / ".venv/bin/sh").chmod(0o755)
    assert find_program("sh", {"PATH": f"{project}/.venv/bin:/bin"}, project) == "/bin/sh"


def test_the_macos_profile_puts_longer_paths_last_and_quotes_them():
    policy = SandboxPolicy(
        readable=('/Users/me/a"b/.git',), writable=('/Users/me/a"b',), hidden=("/Users/me",), temporary="/t"
    )
    *_, home, project, protected = profile(policy).splitlines()
    assert home == '(deny file-read-data file-write* (subpath "/Users/me"))'
    assert project == r'(allow file-read* file-write* (subpath "/Users/me/a\"b"))'
    assert r'(deny file-write* (subpath "/Users/me/a\"b/.git"))' in protected
    assert "network" not in profile(policy)
