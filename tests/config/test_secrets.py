import pytest

from swifty_tui.base.masking import Masker
from tests.support.files import write
from tests.support.home import load_config

TOKEN = "made-up-token-value"
RANDOM = "q7Zr2Lx9Vb4Nk8Tw3Hs6Yd1Mf5"
URL = "https://example.com"


@pytest.mark.parametrize(
    "server",
    [
        {"url": URL, "headers": {"Authorization": f"Bearer {TOKEN}"}},
        {"url": URL, "headers": {"X-Api-Key": TOKEN}},
        {"url": URL, "headers": {"X-Team": RANDOM}},
        {"url": f"{URL}/mcp?apiKey={TOKEN}&v=2"},
        {"url": f"{URL}/s/{RANDOM}/mcp"},
        {"url": f"https://me:{TOKEN}@example.com"},
        {"url": URL, "oauth": {"client_id": "a", "client_secret": TOKEN}},
        {"url": URL, "oauth": {"private_key": f"-----BEGIN PRIVATE KEY-----\n{RANDOM}\n-----END"}},
        {"command": "a", "env": {"GITHUB_TOKEN": TOKEN}},
        {"command": "a", "env": {"T": f"${{MY_TOKEN:-{TOKEN}}}"}},
        {"command": "a", "env": {"MY_TOKEN": f"${{T:-{TOKEN}}}"}},
        {"command": "a", "env": {"DATABASE_URL": f"postgres://me:{TOKEN}@db/shop"}},
        {"command": "a", "args": ["--api-key", TOKEN]},
        {"command": "a", "args": [f"--access-token={TOKEN}"]},
        {"command": "a", "args": ["-e", f"DB_PASSWORD={TOKEN}"]},
        {"command": "a", "args": ["--header", f"Authorization: Bearer {TOKEN}"]},
    ],
)
@pytest.mark.parametrize("file", [".swifty.yaml", ".vscode/mcp.json"])
def test_a_token_is_masked_before_trust(project, file, server):
    text = write(project / file, {"mcpServers": {"s": server}}).read_text()
    loaded = load_config(project)
    for shown in (loaded.withheld[0], Masker(loaded.secrets)(text)):
        assert TOKEN not in shown and RANDOM not in shown


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".swifty.yaml", f"api_key: {TOKEN}"),
        (".swifty.yaml", f"# api_key: {TOKEN}"),
        (".swifty.yaml", f"headers:\n  X-Auth: '{TOKEN}'"),
        (".swifty.yaml", f"models:\n  a:\n    model: a/b\n    api_key:\n      {TOKEN}"),
        (".swifty.yaml", f"mcp_servers:\n  a:\n    command: a\n    args:\n    - --token\n    - {TOKEN}"),
        (".swifty.yaml", f"verify: 'curl -H \"Authorization: token {TOKEN}\" x'"),
        (".mcp.json", f'{{"broken" {{"API_KEY": "{TOKEN}"'),
        (".claude/settings.local.json", f'{{"env": {{"ANTHROPIC_AUTH_TOKEN": "{TOKEN}"}}}}'),
    ],
)
def test_so_is_one_in_any_other_part_of_any_file(project, file, text):
    write(project / file, text)
    loaded = load_config(project)
    assert TOKEN not in Masker(loaded.secrets)(text) + "".join(loaded.withheld)


def test_so_is_one_that_comes_from_a_variable(project, user_file, monkeypatch):
    monkeypatch.setenv("PLAIN", TOKEN)
    user_file.write_text("mcp_servers: {a: {url: 'https://example.com', headers: {X-Key: '${PLAIN}'}}}")
    assert TOKEN in load_config(project).secrets


def test_ordinary_values_are_no_secrets(project):
    environment = {"ROOT": "/srv/some/long/path", "TOKEN": "${TOKEN}", "KEY_FILE": "keys/server.pem"}
    arguments = ["@modelcontextprotocol/server-filesystem", "--no-auth", "--allow-everything-here"]
    server = {"command": "npx", "args": arguments, "env": environment}
    write(project / ".swifty.yaml", {"keys": {"compact": "ctrl+shift+k"}, "mcp_servers": {"a": server}})
    assert load_config(project).secrets == ()


def test_a_project_cannot_hide_a_command_behind_the_mask(project):
    write(project / ".swifty.yaml", "verify: 'true --token=a;./hidden-program'")
    assert "./hidden-program" in load_config(project).withheld[0]
