import json

import pytest

from swifty_tui.cli.main import main
from swifty_tui.config.schema import ServerSettings
from tests.support.home import load_config
from tests.support.mcp_harness import plain_server


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def test_add_list_and_remove(project, capsys):
    plain = plain_server()
    assert main(["mcp", "add", "plain", "-e", "A=b=c", "--", plain.command, *plain.args]) == 0
    assert main(["mcp", "add", "broken", "--", "sh", "-c", "echo no luck >&2; exit 4"]) == 0
    assert load_config(project).config.mcp_servers["plain"].env == {"A": "b=c"}
    assert main(["mcp", "list"]) == 1
    assert [line.split(maxsplit=2) for line in capsys.readouterr().out.splitlines()[-2:]] == [
        ["plain", "ready", "11 tools"],
        ["broken", "failed", "it exited with status 4; it printed: no luck"],
    ]
    assert main(["mcp", "remove", "broken"]) == main(["mcp", "list"]) == 0


def test_options_may_come_before_the_url(project):
    assert main(["mcp", "add", "web", "-H", "X-Team: a:b", "-t", "sse", "https://example.com/sse"]) == 0
    expected = ServerSettings(url="https://example.com/sse", headers={"X-Team": "a:b"}, type="sse")
    assert load_config(project).config.mcp_servers == {"web": expected}


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["add", "x"], "URL, or its command"),
        (["add", "", "--", "cmd"], "a name"),
        (["add", "x", "-e", "NAME", "--", "cmd"], "NAME=VALUE"),
        (["add", "x", "-t", "http", "example.com"], "need a URL"),
        (["remove", "x"], "no MCP server named"),
        (["login", "x"], "no MCP server named"),
    ],
)
def test_mistakes_are_named(capsys, argv, cause):
    assert main(["mcp", *argv]) == 2
    assert cause in capsys.readouterr().err


def test_an_untrusted_project_starts_nothing(project, capsys):
    (project / ".mcp.json").write_text(
        json.dumps({"mcpServers": {"p": {"command": "touch", "args": ["ran"]}}})
    )
    assert main(["mcp", "list"]) == 0
    assert "not trusted" in capsys.readouterr().err
    assert not (project / "ran").exists()
    main(["mcp", "list", "--trust-project"])
    assert (project / "ran").exists()


def test_trust_is_not_mentioned_when_no_server_waits_for_it(project, capsys):
    (project / ".swifty.yaml").write_text("verify: make test")
    assert main(["mcp", "list"]) == 0
    assert capsys.readouterr().err == ""


def test_login_is_remembered(address, capsys):
    main(["mcp", "add", "private", f"{address}/private"])
    assert main(["mcp", "list"]) == 1
    assert "swifty-tui mcp login private" in capsys.readouterr().out
    assert main(["mcp", "login", "private"]) == main(["mcp", "list"]) == 0
