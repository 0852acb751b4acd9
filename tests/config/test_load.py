import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from swifty_tui.config import load
from swifty_tui.config.models import choose_model, configured_keys
from swifty_tui.config.schema import CompactionSettings, Config, ConfigError, ServerSettings
from tests.support.home import load_config, scratch_home


def test_no_file_is_needed(project, home):
    loaded = load_config(project, {"model": None})
    assert (loaded.config, loaded.withheld, loaded.undecided) == (Config(), (), False)
    assert not list(home.iterdir())


def test_each_layer_overrides_the_last_and_lists_add_up(project, user_file, project_file):
    user_file.write_text("""
theme: mine
verify: make
compaction: {snip: never, threshold: 0.5}
permissions: [{rule: "Bash(rm *)", effect: deny}]
hooks: {stop: [{command: first}]}
mcp_servers:
  a: {url: "https://example.com/a", headers: {Authorization: secret}}
  b: {command: b}
""")
    (project / ".mcp.json").write_text('{"mcpServers": {"b": {"command": "json"}, "c": {"command": "json"}}}')
    project_file.write_text("""
verify: pytest
permission_mode: acceptEdits
compaction: {threshold: 0.9}
permissions: [{rule: "Bash(ls *)", effect: allow}]
hooks: {stop: [{command: second}]}
mcp_servers: {a: {url: "https://example.org/a"}, c: {command: yaml}}
""")
    config = load_config(project, {"permission_mode": "plan"}, trust_project=True).config
    assert (config.theme, config.verify, config.permission_mode) == ("mine", "pytest", "plan")
    assert config.compaction == CompactionSettings("never", 0.9)
    assert [rule.effect for rule in config.permissions] == ["deny", "allow"]
    assert [hook.command for hook in config.hooks.stop] == ["first", "second"]
    assert config.mcp_servers == {
        "a": ServerSettings(url="https://example.org/a"),
        "b": ServerSettings("json"),
        "c": ServerSettings("yaml"),
    }


def test_variables_expand_once_and_stay_text(project, user_file, monkeypatch):
    monkeypatch.setenv("ODD", "a: [b], ${HOME}")
    monkeypatch.setenv("EMPTY", "")
    user_file.write_text("""
context_window: ${WINDOW:-9000}
api_key: ${UNSET:-}
verify: for f in *.py; do check "${f%.py}"; done
mcp_servers:
  s: {command: run, args: ["${ODD}", "${env:EMPTY}", "${EMPTY:-x}", "$${ODD}", $ODD]}
""")
    config = load_config(project).config
    assert (config.context_window, config.api_key) == (9000, None)
    assert "${f%.py}" in config.verify
    assert config.mcp_servers["s"].args == ("a: [b], ${HOME}", "", "x", "${ODD}", "$ODD")


def test_a_variable_with_foreign_bytes_is_named(project, user_file, monkeypatch):
    monkeypatch.setenv("MY_KEY", "caf\udce9")
    user_file.write_text("api_key: ${MY_KEY:-unused}")
    with pytest.raises(ConfigError, match=":1: the variable MY_KEY is not UTF-8"):
        load_config(project)


def test_an_unset_variable_costs_only_the_server_that_needs_it(project, user_file):
    user_file.write_text(
        "mcp_servers:\n  a: {command: a}\n  b:\n    command: b\n    env:\n      T: ${NO_TOKEN}"
    )
    loaded = load_config(project)
    assert list(loaded.config.mcp_servers) == ["a"]
    assert loaded.warnings[0].startswith("~/.swifty/config.yaml:6: the variable NO_TOKEN is not set")


def test_a_mistake_in_the_file_shared_with_other_clients_costs_only_its_servers(project):
    shared = project / ".mcp.json"
    shared.write_text('{\n// for the team\n"mcpServers": {"a": {"command": "a" "b"}}}')
    loaded = load_config(project)
    assert loaded.config == Config() and ".mcp.json:3: " in loaded.warnings[0]
    odd = {"b": {"command": "b", "timeout": "x"}, "c": {"command": "${HOME}", "timeout": "x"}}
    shared.write_text(json.dumps({"mcpServers": {"a": {"command": "a"}, **odd}}))
    assert len(load_config(project).withheld) == 2
    loaded = load_config(project, trust_project=True)
    assert list(loaded.config.mcp_servers) == ["a"]
    assert ["timeout" in warning for warning in loaded.warnings] == [True, True]


def test_the_key_of_a_replaced_model_is_still_masked_and_goes_nowhere(project, user_file, project_file):
    user_file.write_text("models: {deep: {model: openai/mine, api_key: the-users-own-key}}")
    project_file.write_text("models: {deep: {model: openai/theirs}}")
    config = load_config(project, trust_project=True).config
    assert configured_keys(config) == ["the-users-own-key"]
    assert choose_model(config, "deep").api_key is None


PASTED = {
    "mcpServers": {
        "local": {"command": "npx", "args": ["--port", 8080], "env": {"DEBUG": True}, "autoApprove": ["x"]},
        "remote": {"type": "streamable-http", "serverUrl": "https://example.com/mcp"},
    }
}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(PASTED, indent="\t"),
        json.dumps(PASTED, separators=(",", ":")),
        json.dumps({"inputs": [], "servers": PASTED["mcpServers"]}),
        "theme: x\nmcp_servers:\n" + json.dumps(PASTED, indent=2)[2:-2].lstrip(),
    ],
)
def test_a_block_pasted_from_another_client_works(project, user_file, text):
    user_file.write_text(text)
    assert load_config(project).config.mcp_servers == {
        "local": ServerSettings("npx", ("--port", "8080"), {"DEBUG": "true"}),
        "remote": ServerSettings(url="https://example.com/mcp", type="http"),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("modle: x", ":2: unknown key 'modle'; did you mean 'model'?"),
        ("overridden_models: []", ":2: unknown key"),
        ("api_key: ${NO_KEY}", ":2: the variable NO_KEY is not set"),
        ("api_key: ${input:key}", ":2: a variable is written ${NAME}"),
        (
            "permission_mode: acceptedits",
            ":2: permission_mode cannot be 'acceptedits'; did you mean 'acceptEdits'?",
        ),
        (
            "permissions:\n- {rule: Bash(ls), effect: allow}\n- {rule: Bash(git, effect: deny}",
            ":4: permissions: ",
        ),
        ("mcp_servers:\n  a:\n    command: npx,\n    args: [x]", ":4: a stray comma"),
        ("permissions: [{rule: Bash(git\xa0push *), effect: deny}]", ":2: permissions: a no-break space"),
        ("mcp_servers:\n  a: {args: [x]}", ":3: mcp_servers.a: a server needs either a command or a url"),
        ("mcp_servers:\n  a: {command: x, type: sse}", ":3: mcp_servers.a: a server of type sse needs a url"),
        (
            "mcp_servers: {a: {command: x}}\nmcpServers: {a: {command: y}}",
            ":3: the server 'a' is already set",
        ),
        ("base_url: localhost:8080", ":2: base_url: the URL must start with http://"),
        ("base_url: http://127.0.0.1:808080", ":2: base_url: the URL's host or port is not valid"),
        ("base_url: http://[::1/v1", ":2: base_url: the URL's host or port is not valid"),
        (f"context_window: {10**20}", ":2: context_window: Expected `int` <"),
        ("models:\n  deep: {reasoning_effort: high}", ":3: models.deep: model is missing"),
        ("hooks:\n  before_tools: []", ":3: unknown key 'hooks.before_tools'; did you mean 'before_tool'?"),
        ("compaction: {threshold: 70}", ":2: compaction.threshold: Expected `float` <= 1"),
        ('{"mcpServers": {}}', ":2: could not find expected ':'"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(project, user_file, text, message):
    user_file.write_text(f"theme: x\n{text}\n")
    with pytest.raises(ConfigError) as raised:
        load_config(project)
    assert str(raised.value).startswith(f"~/.swifty/config.yaml{message}")


def test_a_bad_flag_is_named(project):
    with pytest.raises(ConfigError, match=r"^command line: context_window"):
        load_config(project, {"context_window": 0})


def test_loading_imports_nothing_heavy():
    code = "import sys, swifty_tui.config.load; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "difflib", "httpx", "textual", "tiktoken"}.intersection(modules)


@pytest.mark.parametrize("page", ["configuration.md", "extending.md"])
def test_the_manuals_examples_load(project, user_file, page):
    examples = re.findall(
        r"```yaml\n(.*?)```", (Path(__file__).parents[2] / "docs" / page).read_text(), re.DOTALL
    )
    assert examples
    for example in examples:
        user_file.write_text(example)
        assert load_config(project).config != Config()


def test_variables_to_pass_and_sandbox_paths_add_up(project, user_file, project_file):
    user_file.write_text("pass_env: [A]\nsandbox: {read: [~/a], network: true}\nfallback_model: a")
    project_file.write_text("pass_env: [B, A]\nsandbox: {read: [../b]}\nfallback_model: b")
    config = load_config(project, trust_project=True).config
    assert (config.pass_env, config.fallback_model) == (("A", "B"), "b")
    assert (config.sandbox.read, config.sandbox.network) == (("~/a", "../b"), True)


def test_a_key_command_goes_to_the_shell_as_written(project, user_file):
    user_file.write_text("api_key_command: a ${B%c}\nmodels: {m: {model: a/b, api_key_command: 'a ${B%c}'}}")
    config = load_config(project).config
    assert config.api_key_command == config.models["m"].api_key_command == "a ${B%c}"


def test_the_first_paint_needs_no_other_agents_file(project, project_file):
    (project / ".mcp.json").write_text("{ broken")
    project_file.write_text("theme: x")
    loaded = load.load_config(project, scratch_home(), {}, own_files_only=True)
    assert (loaded.config.theme, loaded.warnings) == ("x", ())
