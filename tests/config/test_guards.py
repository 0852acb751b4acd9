import pytest

from swifty_tui.config.guards import idle_guards
from tests.support.files import write
from tests.support.home import load_config

TOOLS = ("ReadFile", "WriteFile", "EditFile", "Bash", "StartJob")
SERVER = "mcp_servers: {git-hub: {command: a}}\n"


def warnings(project, text):
    write(project / ".swifty.yaml", SERVER + text)
    return idle_guards(load_config(project, trust_project=True).config, TOOLS)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("Bahs(rm *)", "no such tool; did you mean Bash?"),
        ("MultiEdit", "did you mean EditFile?"),
        ("Web*", "no such tool."),
        ("mcp__github__*", "no such MCP server; did you mean git_hub?"),
        ("StartJob(rm *)", "judged by the rules for Bash."),
    ],
)
def test_a_rule_that_can_match_nothing_is_reported(project, rule, message):
    (warning,) = warnings(project, f"permissions: [{{rule: '{rule}', effect: deny}}]")
    assert rule in warning and warning.endswith(message)


def test_a_rule_for_every_server_needs_none(project):
    write(project / ".swifty.yaml", "permissions: [{rule: 'mcp__*__delete__*', effect: deny}]")
    assert idle_guards(load_config(project).config, TOOLS) == []


def test_each_such_name_of_a_hook_is_reported(project):
    found = warnings(project, "hooks: {before_tool: [{command: a, tools: Edit|Write|Bash|mcp__git-hub__*}]}")
    assert [each.split()[-1] for each in found] == ["EditFile?", "WriteFile?", "characters."]


@pytest.mark.parametrize("name", ["Bash", "*", "*File", "mcp*", "mcp__*__delete", "mcp__git_hub__push"])
def test_a_guard_that_can_match_is_not(project, name):
    write(project / ".claude/settings.json", {"permissions": {"deny": ["mcp__only_there", "WebSearch"]}})
    rule, hook = f"{{rule: '{name}', effect: ask}}", f"{{command: a, tools: '{name}'}}"
    assert not warnings(project, f"permissions: [{rule}]\nhooks: {{after_tool: [{hook}]}}")
