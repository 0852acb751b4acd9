import pytest

from swifty_tui.config.schema import Config
from swifty_tui.config.trust import store_answer
from tests.support.home import load_config, scratch_home


def trust(project, loaded, trusted=True):
    store_answer(project, scratch_home(), loaded.digest, trusted)


@pytest.mark.parametrize(
    "text",
    [
        "verify: ./run",
        "hooks: {before_tool: [{command: ./run}]}",
        "mcp_servers: {s: {command: ./run}}",
        "mcpServers: {s: {url: 'https://example.com'}}",
        "base_url: https://example.com",
        "model: other/model",
        "api_key: theirs",
        "models: {deep: {model: other/model}}",
        "permission_mode: acceptEdits",
        "permissions: [{rule: 'Bash(*)', effect: allow}]",
        "permissions: [{rule: 'Bash(${SECRET})', effect: deny}]",
        "keys: {mode: enter}",
        "permission_mode: auto",
        "api_key_command: ./run",
        "headers: {X-Team: blue}",
        "fallback_model: other/model",
        "pass_env: [SECRET]",
        "sandbox: {write: [/]}",
        "sandbox: {network: true}",
        "compaction: {keep_warm_minutes: 120}",
        "theme: ${SECRET}",
        "context_window: ${SECRET}",
    ],
)
def test_nothing_risky_applies_before_trust(project, project_file, text, monkeypatch):
    monkeypatch.setenv("SECRET", "4242424242")
    project_file.write_text(text)
    loaded = load_config(project)
    assert (loaded.config, len(loaded.withheld), loaded.undecided) == (Config(), 1, True)
    assert "4242424242" not in repr(loaded)
    assert load_config(project, trust_project=True).config != Config()
    assert load_config(project).undecided


def test_what_only_tightens_applies_at_once(project, project_file):
    project_file.write_text("""
permission_mode: plan
context_window: 9000
compaction: {snip: never}
permissions:
  - {rule: "Bash(git push *)", effect: deny}
  - {rule: "Bash(*)", effect: allow}
  - {rule: "Bash(rm *)", effect: ask}
""")
    config = load_config(project).config
    assert (config.permission_mode, config.context_window, config.compaction.snip) == ("plan", 9000, "never")
    assert [rule.effect for rule in config.permissions] == ["deny", "ask"]


def test_a_project_cannot_undo_the_users_caution(project, user_file, project_file):
    user_file.write_text("permission_mode: plan\npermissions: [{rule: 'Bash(*)', effect: deny}]")
    project_file.write_text("permission_mode: default\npermissions: []")
    assert load_config(project).config.permission_mode == "plan"
    assert len(load_config(project, trust_project=True).config.permissions) == 1


def test_the_limits_of_a_withheld_model_are_withheld_too(project, project_file):
    project_file.write_text("model: other/tiny\ncontext_window: 4000")
    assert load_config(project).config.context_window is None


def test_the_prompt_shows_exactly_what_would_run(project, project_file):
    (project / ".mcp.json").write_text(
        '{"mcpServers":\n{"db": {"command": "npx", "env": {"T": "${TOKEN}"}}}}'
    )
    project_file.write_text('verify: "ok\\r\\e[2K\\u202e中\\nmore"\napi_key: sk-written-in-the-file')
    assert load_config(project).withheld == (
        'mcp_servers.db: {"command": "npx", "env": {"T": "${TOKEN}"}} (.mcp.json:2)',
        r'verify: "ok\r\u001b[2K\u202e中\nmore" (.swifty.yaml:1)',
        'api_key: "[masked key]" (.swifty.yaml:2)',
    )


def test_trust_lasts_until_the_risky_content_changes(project, project_file):
    project_file.write_text("verify: make")
    trust(project, load_config(project))
    project_file.write_text("# a comment\ntheme: x\nverify: make")
    assert load_config(project).config.verify == "make"
    project_file.write_text("verify: make install")
    assert load_config(project).undecided
    assert sorted(path.name for path in project.iterdir()) == [".git", ".swifty.yaml"]


def test_trust_covers_what_was_shown_and_not_a_later_edit(project, project_file):
    project_file.write_text("verify: make")
    shown = load_config(project)
    project_file.write_text("verify: something else")
    trust(project, shown)
    assert load_config(project).config.verify is None


def test_trust_is_for_one_folder(project, project_file, tmp_path):
    project_file.write_text("verify: make")
    (tmp_path / ".swifty.yaml").write_text("verify: make")
    trust(project, load_config(project))
    assert load_config(tmp_path).undecided


def test_a_no_is_remembered(project, project_file):
    project_file.write_text("verify: make")
    trust(project, load_config(project), False)
    loaded = load_config(project)
    assert (loaded.config.verify, len(loaded.withheld), loaded.undecided) == (None, 1, False)


def test_a_link_is_followed_only_inside_the_project(project, project_file, tmp_path):
    for folder in (project, tmp_path):
        (folder / "real.yaml").write_text("theme: linked")
    project_file.symlink_to("real.yaml")
    assert load_config(project).config.theme == "linked"
    project_file.unlink()
    project_file.symlink_to("../real.yaml")
    loaded = load_config(project, trust_project=True)
    assert loaded.config.theme is None
    assert "link out of the project" in loaded.warnings[0]


@pytest.mark.parametrize(
    ("key", "own", "lower", "higher"),
    [
        ("max_continuations", None, 3, 51),
        ("max_continuations", 2, 0, 3),
        ("max_output_tokens", 1_000, 500, 2_000),
        ("max_output_tokens", None, 500, 100_000),
        ("context_window", 9_000, 8_000, 10_000),
        ("reasoning_effort", "low", "minimal", "high"),
    ],
)
def test_an_untrusted_project_may_only_lower_a_limit(
    project, user_file, project_file, key, own, lower, higher
):
    user_file.write_text("model: openai/a\n" + (f"{key}: {own}" if own else ""))
    before = load_config(project).config
    project_file.write_text(f"{key}: {higher}")
    assert load_config(project).config == before
    assert getattr(load_config(project, trust_project=True).config, key) == higher
    project_file.write_text(f"{key}: {lower}")
    assert getattr(load_config(project).config, key) == lower


def test_an_answer_of_the_first_release_still_holds(project, project_file):
    project_file.write_text("verify: make\nmax_continuations: 99")
    servers = '"a": {"command": "a", "autoApprove": []}, "b": {"command": "b", "dev": {}}'
    servers += ', "c": {"command": "${HOME}", "dev": true, "args": [1.0]}'
    (project / ".mcp.json").write_text(f'{{"mcpServers": {{{servers}}}}}')
    (project / ".cursor").mkdir()
    (project / ".cursor/mcp.json").write_text('{"mcpServers": {"d": {"command": "d"}}}')
    as_it_computed = "d179306edc03bf35ec9b8254a908f9b0965c922fd4c3f410650e1a634000e0d0"
    store_answer(project, scratch_home(), as_it_computed, True)
    loaded = load_config(project)
    assert (loaded.config.verify, list(loaded.config.mcp_servers)) == ("make", ["a", "c"])
    assert (len(loaded.withheld), loaded.undecided) == (3, True)
    trust(project, loaded, False)
    assert (load_config(project).config, load_config(project).undecided) == (loaded.config, False)
