"""The real program, in a subfolder of a repository that was set up for Claude Code."""

import pytest

from tests.support.engine import plain_mcp_server
from tests.support.files import write
from tests.support.model_server import call

TOKEN = "made-up-token-value"


@pytest.fixture
def project(project):
    server = plain_mcp_server() | {"env": {"API_TOKEN": TOKEN}}
    files = {
        "CLAUDE.md": "Root rules.\r\n@docs/style.md",
        "docs/style.md": "Imported style.",
        "private/plan.txt": "Kept back.",
        "web/ui/AGENTS.md": "Nested rules.",
        "web/ui/a.js": "let a",
        ".claude/settings.json": {"permissions": {"deny": ["Read(./private/**)"]}},
        ".claude/commands/git/look.md": "Look at $1 after !`echo ran-$2`",
        ".claude/agents/reader.md": "---\ndescription: Reads\ntools: Read\n---\nYou only read.",
        ".swifty.yaml": "permissions: [{rule: Bahs(rm *), effect: deny}]",
        "web/.vscode/mcp.json": {"servers": {"notes": server}},
    }
    for name, content in files.items():
        write(project / name, content)
    return project / "web"


def test_its_files_work_as_they_are(swifty, server):
    reads = [
        call("ReadFile", file_path=path) for path in ("../private/plan.txt", "ui/a.js", ".vscode/mcp.json")
    ]
    server.script(*reads, call("Agent", prompt="Read it.", kind="reader"), "Read.", "Done.")
    done = swifty("-p", "/git:look cart 7", "--permission-mode", "bypassPermissions")
    first, task, last = (server.requests[at].text for at in (0, -2, -1))
    assert all(text in first for text in ("Root rules.", "Imported style.", "Look at cart after ran-7"))
    assert "Nested rules." not in first and "Nested rules." in last
    assert "You only read." in task and "You only read." not in first
    assert "API_TOKEN" in last and "Kept back." not in last and TOKEN not in last + done.stderr
    assert "did you mean Bash?" in done.stderr and "mcp_servers.notes" in done.stderr
