"""A subfolder and a worktree get the repository's settings."""

import subprocess

import pytest

from swifty_tui.config.trust import store_answer
from swifty_tui.extensions.loader import load_extensions
from swifty_tui.permissions import Permissions
from tests.support.files import add_worktree, write
from tests.support.home import load_config, scratch_home

RULES = {
    ".swifty.yaml": "permissions: [{rule: ReadFile(./private/**), effect: deny}]",
    ".claude/settings.local.json": '{"permissions": {"deny": ["Read(/private/**)"]}}',
}


def is_denied(project, path):
    permissions = Permissions(project, scratch_home(), load_config(project).config.permissions, "default")
    return permissions.read(str(path)).effect == "deny"


@pytest.mark.parametrize("file", RULES)
def test_a_rule_stays_anchored_where_it_was_written(project, file):
    write(project / file, RULES[file])
    (project / "web").mkdir()
    assert is_denied(project / "web", project / "private/a")
    assert not is_denied(project / "web", project / "web/private/a")


@pytest.mark.parametrize("file", RULES)
@pytest.mark.parametrize("in_the_worktree", [None, "{}"])
def test_a_worktree_cannot_drop_the_main_checkouts_rules(project, file, in_the_worktree):
    worktree = add_worktree(project)
    write(project / file, RULES[file])
    if in_the_worktree:
        write(worktree / file, in_the_worktree)
    assert is_denied(worktree, worktree / "private/a") and is_denied(worktree, project / "private/a")


@pytest.mark.parametrize("file", RULES)
def test_an_added_folder_keeps_its_files_back_and_changes_nothing_else(project, tmp_path, file):
    added = tmp_path / "library"
    write(added / file, RULES[file])
    write(added / ".claude/settings.json", '{"permissions": {"deny": ["Bash(ls)", "Edit"]}}')
    write(added / ".mcp.json", '{"mcpServers": {"s": {"command": "x"}}}')
    config = load_config(project, added_folders=[added], trust_project=True).config
    permissions = Permissions(project, scratch_home(), config.permissions, "default", [added])
    paths = (added / "private/a", added / "public/a", project / "private/a")
    assert [permissions.read(str(path)).effect for path in paths] == ["deny", "allow", "allow"]
    assert all("private" in each.rule for each in config.permissions) and not config.mcp_servers


def test_commands_from_above_run_where_they_were_written(project):
    write(
        project / ".swifty.yaml",
        "verify: pwd\nhooks: {stop: [{command: pwd}]}\nsandbox: {write: [../out, ~/x]}",
    )
    write(project / ".mcp.json", {"mcpServers": {"a": {"command": "./a", "args": ["${workspaceFolder}"]}}})
    (inner := project / "a b/c").mkdir(parents=True)
    config = load_config(inner, trust_project=True).config
    for command in (config.verify, config.hooks.stop[0].command):
        assert subprocess.check_output(command, shell=True, cwd=inner, text=True) == f"{project}\n"
    assert (config.mcp_servers["a"].cwd, config.mcp_servers["a"].args) == (str(project), (str(project),))
    assert config.sandbox.write == (str(project.parent / "out"), "~/x")


def test_trust_holds_below_and_in_worktrees_for_the_same_settings(project):
    write(project / ".swifty.yaml", "verify: make")
    write(project / "web/.swifty.yaml", "verify: npm test")
    worktree = add_worktree(project)
    assert load_config(worktree).undecided
    store_answer(project, scratch_home(), load_config(project).digest, True)
    assert load_config(worktree).config.verify == "make"
    inner = load_config(project / "web")
    assert (inner.config.verify, inner.undecided, len(inner.withheld)) == ("cd .. && make", True, 1)
    write(worktree / ".swifty.yaml", "verify: other")
    assert load_config(worktree).config.verify is None


def test_skills_hold_too_and_the_nearest_wins(project):
    for name in ("tracked", "both"):
        write(project / f".claude/skills/{name}/SKILL.md", "root")
    write(project / "web/.claude/skills/both/SKILL.md", "web")
    write(project / "AGENTS.md", "main")
    worktree = add_worktree(project)
    write(project / ".claude/skills/untracked/SKILL.md", "main")
    write(worktree / ".claude/skills/tracked/SKILL.md", "worktree")
    write(worktree / "AGENTS.md", "worktree")
    found = load_extensions(worktree / "web", scratch_home())
    bodies = {name: skill.body for name, skill in found.skills.items()}
    assert bodies == {"both": "web", "tracked": "worktree", "untracked": "main"}
    assert [each.text for each in found.instructions] == ["worktree"]
