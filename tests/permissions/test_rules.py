import pytest

from swifty_tui.config.rules import parse_rule
from swifty_tui.config.schema import ConfigError
from swifty_tui.mcp.names import full_name, server_slugs
from tests.support.home import scratch_home
from tests.support.permissions import effect, permissions, verdict


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("Bash(ls", "closing bracket"),
        ("Bash(ls),", "closing bracket"),
        ("(ls)", "tool's name"),
        ("git push", "tool's name"),
        ("Bash()", "empty pattern"),
        ("Read(.env)", "did you mean ReadFile"),
        ("WebFetch(https://example.com/a)", "only a host"),
    ],
)
def test_a_malformed_rule_is_an_error(rule, cause):
    with pytest.raises(ValueError, match=cause):
        parse_rule(rule)


def test_reading_the_project_is_free_secrets_aside(project):
    judge = permissions(project)
    (project / "notes").symlink_to(".env")
    (project / "out").symlink_to(project.parent)
    for name in ("a.py", ".env.example", "id_rsa.pub", "src/env.py", "."):
        assert effect(judge, project / name, "ReadFile") == "allow", name
    for name in (".env", "a/.ENV.local", "id_ed25519", "tls.pem", "notes", "out/x", "../x", "../shop2/x"):
        assert effect(judge, project / name, "ReadFile") == "ask", name
        assert not judge.may_read(project / name)


def test_only_this_conversations_outputs_are_free(project, home):
    judge, outputs = permissions(project), home / ".swifty/tool_results"
    judge.readable = (outputs / "one",)
    assert judge.may_read(outputs / "one/call") and not judge.may_read(outputs / "one2/call")


def test_only_a_rule_that_names_a_secret_opens_it(project):
    assert not permissions(project, allow=["ReadFile(*)", "ReadFile(./**)"]).may_read(project / ".env")
    assert permissions(project, allow=["ReadFile(.env)"]).may_read(project / ".env")


@pytest.mark.parametrize(
    "name", ["../x", "out/x", ".swifty.yaml", ".git/hooks/pre-commit", ".mcp.json", ".env"]
)
def test_accepting_edits_stops_at_the_border_and_at_settings(project, name):
    (project / "out").symlink_to(project.parent)
    judge = permissions(project, "acceptEdits", allow=["EditFile(./**)"])
    assert effect(judge, project / name, "EditFile") == "ask"
    assert effect(judge, project / ".github/ci.yml", "WriteFile") == "allow"
    assert effect(permissions(project), project / "a.py", "EditFile") == "ask"


@pytest.mark.parametrize("mode", ["default", "acceptEdits", "bypassPermissions"])
def test_deny_beats_ask_beats_allow_in_every_mode(project, mode):
    judge = permissions(project, mode, allow=["*"], ask=["EditFile(db/**)"], deny=["*File(db/*.sql)"])
    found = [effect(judge, project / name, "WriteFile") for name in ("a.py", "db/a.py", "db/a.sql")]
    assert found == ["allow", "ask", "deny"]
    assert verdict(judge, project / "db/a.py", "EditFile").always_rules == ()
    assert effect(judge, project / "db/a.sql", "Grep") == "deny"


def test_plan_mode_cannot_write_whatever_is_allowed(project):
    judge = permissions(project, allow=["*"])
    judge.mode = "plan"
    assert effect(judge, project / "a.py", "WriteFile") == "deny"
    assert effect(judge, "{}", "mcp__github__create_issue") == "deny"
    for line in ("touch a", "ls > a", "ls; rm a", "ls 'unclosed", "sort -o a b", "ls $(touch a)"):
        assert effect(judge, line) == "deny", line
    assert effect(judge, "git status && cat a | head -3") == "allow"


def test_rules_on_mcp_names(project):
    judge = permissions(
        project,
        allow=["mcp__github__*(*)", "mcp__my-db"],
        deny=["mcp__*__delete__*(*)", "mcp__my_db__*(*DROP*)"],
    )
    assert effect(judge, "{}", "mcp__github__get_file") == "allow"
    assert effect(judge, "{}", "mcp__github__delete_file") == "deny"
    assert effect(judge, '{"q": "SELECT"}', "mcp__my_db__run") == "allow"
    assert effect(judge, '{"q": "DROP"}', "mcp__my_db__run") == "deny"
    slugs = server_slugs(["github", "github__x", "github_", "github2"])
    found = [effect(judge, "{}", full_name(slug, "x__get")) for slug in slugs.values()]
    assert found == ["allow", "ask", "ask", "ask"]


def test_each_new_host_is_asked_about(project):
    judge = permissions(project, deny=["WebFetch(*.bad.example)"])
    judge.remember(verdict(judge, "https://Docs.example/a", "WebFetch", "fetch").always_rules)
    for url, expected in [
        ("https://docs.example/b", "allow"),
        ("https://docs.example.other.example/", "ask"),
        ("https://docs.example@other.example/", "ask"),
        ("https://www.bad.example.:8443/", "deny"),
        ("http://[broken", "deny"),
    ]:
        assert effect(judge, url, "WebFetch", "fetch") == expected, url


def test_what_touches_only_swifty_is_free_unless_a_rule_says_otherwise(project):
    judge = permissions(project, "plan", deny=["Agent"])
    assert [effect(judge, "x", tool, "none") for tool in ("TodoWrite", "Agent")] == ["allow", "deny"]


@pytest.mark.parametrize("tool", ["ReadFile", "EditFile"])
@pytest.mark.parametrize("name", [".env", "a[1] *.pem", "../other/a.txt", ".git/config", "../home/x"])
def test_always_is_remembered_for_this_project_only(project, tool, name):
    first, second = permissions(project), permissions(project)
    first.remember(verdict(first, project / name, tool).always_rules)
    second.remember(["Bash(make *)"])
    assert effect(permissions(project), project / name, tool) == "allow"
    assert effect(permissions(project), project / ".env.local", tool) == "ask"
    assert effect(permissions(project.with_name("elsewhere")), project / name, tool) == "ask"


def test_a_damaged_store_is_named(project):
    permissions(project).remember(["Bash(make *)"])
    (scratch_home().project_state(project) / "permissions.json").write_text("[oops")
    with pytest.raises(ConfigError, match=r"permissions\.json"):
        permissions(project)


def test_copies_and_other_tools_secrets_are_secrets(project):
    judge = permissions(project)
    secrets = [".env~", "#.env#", ".tls.key.swp", "prod.env.bak", "terraform.tfvars", "a.auto.tfvars.json"]
    secrets += [
        "terraform.tfstate.backup",
        "secrets.yaml",
        "k8s/db-secret.yml",
        "secrets.prod.json",
        ".htpasswd",
    ]
    ordinary = [
        "secrets.py",
        "a.py~",
        "main.tf",
        "terraform.tfvars.example",
        "secrets.example.yaml",
        "notes.bak",
    ]
    assert [name for name in secrets + ordinary if judge.may_read(project / name)] == ordinary


def test_no_rule_takes_long_to_match(project):
    """With backtracking, each of these would take years."""
    stars = "*0" * 30
    judge = permissions(
        project, deny=[f"ReadFile(**/{stars}.json)", f"{stars}x", f"Bash({stars}x)", "_" * 40 + "x"]
    )
    assert judge.may_read(project / ("0" * 200))
    assert (
        effect(judge, "0" * 200) == effect(judge, "{}", "0" * 200) == effect(judge, "{}", "_" * 200) == "ask"
    )


def test_a_deny_rule_may_list_choices_in_braces(project):
    judge = permissions(project, deny=["ReadFile(./{data,logs}/*.{csv,txt})"])
    assert [judge.may_read(project / name) for name in ("data/a.csv", "logs/b.txt", "data/a.py")] == [
        False,
        False,
        True,
    ]
