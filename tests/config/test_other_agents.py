import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swifty_tui.config.schema import Config, OAuthSettings, ServerInput, ServerSettings
from swifty_tui.config.yaml_nodes import parse_json
from swifty_tui.permissions import Permissions
from swifty_tui.tools.interface import Action
from tests.support.files import SAVES, unused, write
from tests.support.home import load_config, scratch_home

SERVER_FILES = [".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"]
COMMENTED = """// For the team
{
\t"servers": { /* two
\tlines */
\t\t"notes": {"command": "notes", "args": ["http://a//b", "\\ud83d\\udcdd", "c:\\\\new", 1.10,],}, // last
\t},
}
"""


def effect(project, tool, subject):
    kinds = {
        "ReadFile": "read",
        "WriteFile": "write",
        "EditFile": "write",
        "Bash": "shell",
        "WebFetch": "fetch",
    }
    kind = kinds.get(tool, "external" if tool.startswith("mcp__") else "none")
    if kind in ("read", "write"):
        subject = str(project / scratch_home().expand(subject))
    rules = load_config(project).config.permissions
    permissions = Permissions(project, scratch_home(), rules, "bypassPermissions")
    return permissions.judge(Action(tool, kind, subject, None)).effect


@pytest.mark.parametrize(
    ("rule", "tool", "matched", "spared"),
    [
        ("Read(./private/**)", "ReadFile", "private/a/b.txt", "src/private/b.txt"),
        ("Read(./private/**)", "WriteFile", "private/new.txt", "new.txt"),
        ("Read(private/**)", "ReadFile", "src/private/b.txt", "private.txt"),
        ("Read(/docs/*.md)", "ReadFile", "docs/a.md", "/docs/a.md"),
        ("Read(//srv/data/**)", "ReadFile", "/srv/data/a", "srv/data/a"),
        ("Read(~/diary/**)", "ReadFile", "~/diary/a", "diary/a"),
        ("Read(*.log)", "ReadFile", "deep/a.log", "a.txt"),
        ("Read(**/plans/**)", "ReadFile", "a/plans/b", "a/b"),
        ("Read(shop)", "ReadFile", "a/shop", "a/b"),
        (r"Read(./a \(1\).txt)", "ReadFile", "a (1).txt", "a.txt"),
        ("Edit(src/gen/**)", "WriteFile", "src/gen/a.py", "src/a.py"),
        ("MultiEdit(*.lock)", "EditFile", "uv.lock", "a.py"),
        ("Write(.github/)", "WriteFile", ".github/ci.yml", "ci.yml"),
        ("NotebookEdit", "EditFile", "a.ipynb", "a.py"),
        ("Edit", "WriteFile", "a.py", None),
        ("Bash", "Bash", "make", None),
        ("Bash(git push:*)", "Bash", "make && git push", "git pull"),
        ("Bash(git push :* )", "Bash", "git push origin", "git pushy"),
        ("Bash(npm run db:*)", "Bash", "npm run db:drop", "npm run dbx"),
        ("Bash(curl * | sh)", "Bash", "curl -s x | sh", "curl x | head"),
        ("Bash(git\xa0push:*)", "Bash", "git push", "git pull"),
        ("Bash(npm * --force)", "Bash", "npm i a --force", "npm i a"),
        ("Bash(touch ${X}:*)", "Bash", "touch '${X}'", "touch a"),
        ("WebFetch(domain:example.com)", "WebFetch", "https://example.com/a", "https://example.org"),
        ("WebFetch(domain:*.example.com)", "WebFetch", "https://a.example.com", "https://example.org"),
        ("mcp__my-db", "mcp__my_db__drop", "{}", None),
        ("mcp__db__drop-table", "mcp__db__drop_table", "{}", None),
        ("Skill(deploy)", "LoadSkill", "deploy", "review"),
        ("Task(reviewer)", "Agent", "reviewer", "tester"),
    ],
)
def test_claude_codes_deny_rules_hold_without_trust(project, rule, tool, matched, spared):
    write(project / ".claude/settings.json", {"permissions": {"deny": [rule]}})
    assert effect(project, tool, matched) == "deny"
    assert not spared or effect(project, tool, spared) == "allow"
    assert not load_config(project).warnings


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_the_rules_of_all_its_files_add_up(project, home, save):
    for path, name in ((home, "settings"), (project, "settings"), (project, "settings.local")):
        text = json.dumps({"permissions": {"ask": [f"Bash({path.name} {name})"]}}, indent=2)
        write(path / f".claude/{name}.json", save(text))
    assert [(each.rule, each.effect) for each in load_config(project).config.permissions] == [
        ("Bash(home settings)", "ask"),
        ("Bash(shop settings)", "ask"),
        ("Bash(shop settings.local)", "ask"),
    ]


def test_its_approvals_and_hooks_are_reported_and_not_used(project):
    permissions = {"allow": ["Bash"], "defaultMode": "bypassPermissions", "deny": ["WebSearch"]}
    write(
        project / ".claude/settings.json",
        {"permissions": permissions, "hooks": {"Stop": []}, "model": "opus"},
    )
    loaded = load_config(project, trust_project=True)
    assert (loaded.config, loaded.warnings) == (Config(), ())
    for word in ("allow rules", "hooks", "model, permissions.defaultMode", "WebSearch"):
        assert word in unused(loaded)[".claude/settings.json"]


def test_a_rule_that_cannot_hold_is_a_warning_and_the_others_hold(project):
    text = '{"env": {}, "env": {},\n'
    text += '"permissions": {"deny": [\n"Bash(rm",\n"Read(!a)", {},\n"Bahs(a)", "Bash(rm:*)"]}}'
    write(project / ".claude/settings.json", text)
    loaded = load_config(project)
    assert [each.rule for each in loaded.config.permissions] == ["Bash(rm:*)"]
    assert [warning.split(":")[1] for warning in loaded.warnings] == ["1", "3", "4", "5"]


@pytest.mark.parametrize("file", [*SERVER_FILES, ".claude/settings.json"])
@pytest.mark.parametrize(
    "text", ['{"servers": {"a" 1', "[]", '{"permissions": [], "servers": 1}', b"\xff{\xfe"]
)
def test_a_broken_file_is_a_warning(project, file, text):
    write(project / file, text)
    loaded = load_config(project, trust_project=True)
    assert loaded.config == Config() and file in loaded.warnings[0] and unused(loaded)[file]


@pytest.mark.parametrize(
    "text",
    [
        '{"permissions": {"deny": ["Bash(rm:*)" "Bash(a [b])"], "allow": ["Bash(ls)"]}}',
        '{"permissions": {"deny": ["Bash(rm:*)",\n"Bash(a [b])",\n"allow": ["Bash(ls)"]}}',
        '{"model": "opus"\n"permissions": {"ask": ["Bash(rm:*)"], "deny": ["Bash(a [b])"',
        '{\n<<<<<<< HEAD\n"deny": ["Bash(rm:*)"]\n=======\n"deny": ["Bash(a [b])"]\n>>>>>>> main\n}',
    ],
)
def test_a_typo_in_claudes_settings_lifts_no_rule(project, text):
    write(project / ".claude/settings.json", text)
    loaded = load_config(project)
    assert {each.rule for each in loaded.config.permissions} == {"Bash(rm:*)", "Bash(a [b])"}
    (warning,) = loaded.warnings
    assert ".claude/settings.json:" in warning and "(2 found)" in warning


@pytest.mark.parametrize("file", SERVER_FILES)
def test_servers_wait_for_trust(project, file):
    write(project / file, {"mcpServers": {"a": {"command": "a"}}})
    loaded = load_config(project)
    assert not loaded.config.mcp_servers and loaded.undecided
    assert unused(loaded) == {file: "not trusted: mcp_servers.a"}
    trusted = load_config(project, trust_project=True)
    assert (list(trusted.config.mcp_servers), unused(trusted)) == (["a"], {file: ""})


@pytest.mark.parametrize(
    "save", [*SAVES.values(), lambda text: text.encode("utf-16")], ids=[*SAVES, "utf-16"]
)
def test_json_may_have_comments_trailing_commas_and_surrogate_pairs(project, save):
    write(project / ".vscode/mcp.json", save(COMMENTED))
    servers = load_config(project, trust_project=True).config.mcp_servers
    assert servers == {"notes": ServerSettings("notes", ("http://a//b", "📝", "c:\\new", "1.10"))}


@given(
    st.dictionaries(
        st.text().filter(lambda key: key != "<<"),
        st.recursive(st.text(), lambda inner: st.lists(inner, max_size=3), max_leaves=5),
    ),
    st.booleans(),
    st.sampled_from([None, 2, "\t"]),
)
def test_json_means_what_it_means_to_a_json_parser(value, escaped, indent):
    text = json.dumps(value, ensure_ascii=escaped, indent=indent)
    assert parse_json(text.encode(), "file", pytest.fail).plain() == value


@pytest.mark.parametrize(
    "wrap", [lambda s: s, lambda s: {"mcp": {"servers": s}}, lambda s: {"servers": s | {"_note": "Hello"}}]
)
def test_servers_are_found_at_the_top_or_in_a_section(project, wrap):
    write(project / ".mcp.json", wrap({"sandbox": {"command": "a"}, "b": {"url": "https://example.com"}}))
    assert list(load_config(project, trust_project=True).config.mcp_servers) == ["sandbox", "b"]


URL = "https://example.com/mcp"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"command": "npx -y 'a b'", "args": ["c"]}, ServerSettings("npx", ("-y", "a b", "c"))),
        ({"command": "/My Apps/server"}, ServerSettings("/My Apps/server")),
        (
            {"type": "local", "command": ["a", "b"], "environment": {"A": 1}, "enabled": False},
            ServerSettings("a", ("b",), {"A": "1"}, type="stdio", disabled=True),
        ),
        ({"command": "a", "timeout": 60_000}, ServerSettings("a", timeout=60)),
        ({"command": "a", "timeout": 600}, ServerSettings("a", timeout=600)),
        ({"transport": {"type": "SSE", "url": URL}}, ServerSettings(url=URL, type="sse")),
        ({"type": "http", "transport": "sse", "url": URL}, ServerSettings(url=URL, type="http")),
        (
            {"url": URL, "oauth": {"clientId": "c", "callbackPort": 8123}},
            ServerSettings(url=URL, oauth=OAuthSettings("c", redirect_uri="http://localhost:8123/callback")),
        ),
    ],
)
def test_other_clients_keys_are_translated(project, written, meant):
    write(project / ".cursor/mcp.json", {"mcpServers": {"s": written}})
    loaded = load_config(project, trust_project=True)
    assert (loaded.config.mcp_servers, unused(loaded)) == ({"s": meant}, {".cursor/mcp.json": ""})


def test_what_only_other_clients_know_is_reported(project):
    server = {"command": "a", "dev": {"watch": "${file}"}, "autoApprove": ["x"]}
    write(project / ".vscode/mcp.json", {"servers": {"a": server, "b": {"command": "old"}}, "zoom": 2})
    write(project / ".mcp.json", {"mcpServers": {"b": {"command": "new"}}})
    write(project / ".codex/config.toml", "")
    loaded = load_config(project, trust_project=True)
    assert loaded.config.mcp_servers == {"a": ServerSettings("a"), "b": ServerSettings("new")}
    assert unused(loaded)[".codex/config.toml"]
    for word in ("zoom", "approvals of a", "server a: dev", "server b: .mcp.json has one too"):
        assert word in unused(loaded)[".vscode/mcp.json"]


def test_editors_variables_and_env_files(project, home):
    arguments = [
        "${workspaceFolder}${/}a",
        "${workspaceFolder:shop}",
        "${workspaceFolderBasename}",
        "${userHome}",
    ]
    server = {"command": "a", "args": arguments, "envFile": "${workspaceFolder}/.env", "env": {"B": "2"}}
    write(project / ".vscode/mcp.json", {"servers": {"a": server}})
    write(project / ".env", "\ufeffexport API_TOKEN='from-the-env-file'\r\nB=1\r\n")
    assert "from-the-env-file" not in repr(load_config(project))
    loaded = load_config(project, trust_project=True)
    assert loaded.config.mcp_servers["a"].args == (f"{project}/a", str(project), "shop", str(home))
    assert loaded.config.mcp_servers["a"].env == {"API_TOKEN": "from-the-env-file", "B": "2"}
    assert "from-the-env-file" in loaded.secrets


def test_inputs_are_kept_for_the_server_to_ask(project):
    inputs = [{"id": "zone", "description": "Region", "options": ["eu", {"value": "us"}], "default": "eu"}]
    server = {"url": "https://${input:zone}.example.com", "headers": {"Key": "${input:api-key}"}}
    write(project / ".vscode/mcp.json", {"inputs": inputs, "servers": {"a": server}})
    loaded = load_config(project, trust_project=True).config.mcp_servers["a"]
    assert (loaded.url, loaded.headers) == (server["url"], server["headers"])
    assert loaded.inputs == (
        ServerInput("zone", "Region", "eu", False, ("eu", "us")),
        ServerInput("api-key", "api-key", is_secret=True),
    )


def test_a_path_that_only_looks_absolute_is_pointed_out(project):
    write(project / ".claude/settings.json", {"permissions": {"deny": ["Edit(/etc/hosts)"]}})
    assert "that takes //" in unused(load_config(project))[".claude/settings.json"]
