import json

import pytest

from swifty_tui.config.schema import PermissionRule
from swifty_tui.permissions import Permissions
from swifty_tui.protocol.values import Grant
from tests.support.home import scratch_home
from tests.support.permissions import effect, git, lines_without, permissions, verdict, write_files


def after_always(project, subject, tool="Bash"):
    judge = permissions(project)
    judge.remember(verdict(judge, subject, tool).always_rules)
    return permissions(project)


def store_as_released(folder, *rules):
    write_files(scratch_home().project_state(folder), "permissions.json", text=json.dumps(rules))


@pytest.mark.parametrize(
    ("shown", "alike", "worse"),
    [
        (
            "git clean -n",
            "git clean -nd",
            ["git clean -fdx", "git clean -n --no-dry-run -f", "git clean -en -f"],
        ),
        (
            "git reset HEAD a",
            "git reset -- b",
            ["git reset --hard", "git reset --har HEAD~1", "git reset $X"],
        ),
        (
            "git push origin fix",
            "git push -u origin b",
            ["git push -f", "git push origin +a", "git push o :a"],
        ),
        (
            "git checkout -b fix",
            "git checkout -b b",
            ["git checkout .", "git checkout -- a", "git checkout -B a"],
        ),
        ("git switch main", "git switch -c b", ["git switch --discard-changes a", "git switch -C a"]),
        ("git restore --staged a", "git restore --staged a", ["git restore a", "git restore --staged -W ."]),
        (
            "git commit -m 'Delete it'",
            "git commit -am reset",
            ["git commit --amend", "git commit --no-verify"],
        ),
        ("git commit -m a", "git commit -F -", ["git commit -n -m a"]),
        ("git push --force origin a", "git push --force origin a", ["git push --force origin main"]),
        ("git merge fix", "git merge main", ["git merge --abort"]),
        ("terraform plan", "terraform plan -no-color", ["terraform destroy", "terraform plan -destroy"]),
        ("npm install", "npm install left-pad", ["npm install -g x", "npm publish"]),
        ("make test", "make test V=1", ["make test deploy"]),
        ("helm upgrade --dry-run a b", "helm upgrade --dry-run a b", ["helm upgrade a b"]),
        ("git push -n origin a", "git push -n origin a", ["git push origin a"]),
        ("make -n install", "make -n install", ["make install"]),
        ("kubectl get pods", "kubectl get jobs", ["kubectl get secrets", "kubectl get pods,secret/a"]),
        ("rclone ls a", "rclone ls b", ["rclone sync a b"]),
        ("terraform state list", "terraform state list a", ["terraform state push a"]),
        ("git worktree add ../a", "git worktree add -b b ../b", ["git worktree add -B main ../b"]),
        ("rails db:migrate", "rails routes", ["rails db:rollback"]),
        ("aws s3 ls", "aws s3 ls", ["aws s3 rb s3://a"]),
        ("fly status", "fly status --json", ["fly apps destroy shop", "fly --app shop destroy"]),
        ("pytest -q", "pytest -k delete tests/test_remove.py", ["pytest --basetemp=src"]),
        ("python3 - <<E\n1\nE", "python3 - <<E\n1\nE", ["python3 - <<E\n2\nE", "echo 2 | python3 -"]),
    ],
)
def test_a_grant_covers_no_more_harm_than_was_shown(project, shown, alike, worse):
    judge = after_always(project, shown)
    assert lines_without("allow", judge, [shown, alike]) == {}
    assert lines_without("ask", judge, [*worse, *(f"timeout 9 {line}" for line in worse)]) == {}


def test_the_wide_grants_of_earlier_versions_are_narrowed_but_configured_rules_are_not(project, home):
    store_as_released(project, "Bash(git clean *)", "Bash(git push *)", f"ReadFile({home})")
    judge = permissions(project)
    assert lines_without("allow", judge, ["git clean -n", "git push origin a", "ls ~"]) == {}
    assert lines_without("ask", judge, ["git clean -fdx", "git push --force", "cat ~/diary"]) == {}
    assert effect(permissions(project, allow=["Bash(git push *)"]), "git push --force") == "allow"


@pytest.mark.parametrize(
    ("subject", "tool"),
    [
        ("ls ~", "Bash"),
        ("du ~/papers", "Bash"),
        ("grep -r x ~", "Bash"),
        ("HOME", "Glob"),
        ("HOME/papers", "Glob"),
    ],
)
def test_allowing_a_listing_opens_no_file(project, home, subject, tool):
    write_files(home, "papers/diary")
    subject = subject.replace("HOME", str(home))
    judge = after_always(project, subject, tool)
    assert effect(judge, subject, tool) == "allow"
    assert effect(judge, home / "papers/diary", "ReadFile") == effect(judge, "cat ~/papers/diary") == "ask"


def test_always_for_an_edit_frees_that_file_and_the_conversation_frees_all(project):
    judge = after_always(project, project / "a.py", "EditFile")
    assert [effect(judge, project / name, "WriteFile") for name in ("a.py", "b.py")] == ["allow", "ask"]
    judge.conversation_grants += verdict(judge, project / "b.py", "EditFile").conversation_rules
    assert effect(judge, project / "c.py", "WriteFile") == "allow"
    assert effect(permissions(project), project / "c.py", "WriteFile") == "ask"


def test_grants_are_listed_and_revoked(project):
    judge = after_always(project, "make test")
    judge.conversation_grants = ["Bash(tox *)"]
    judge.remember_auto()
    assert judge.grants() == (
        Grant("Bash(tox *)", "conversation"),
        Grant("Bash(make test *)", "project"),
        Grant("auto mode", "project"),
    )
    for grant in judge.grants():
        judge.revoke(grant)
    assert lines_without("ask", judge, ["tox", "make test"]) == {}
    assert judge.grants() == permissions(project).grants() == ()


def test_a_repositorys_grants_hold_in_its_subfolders_and_worktrees(project, tmp_path):
    write_files(project, "src/a.py", "a.py")
    git(project, "add", ".")
    git(project, "commit", "-m", "Start")
    git(project, "worktree", "add", tmp_path / "other")
    after_always(project, "make test")
    after_always(project / "src", project / "src/a.py", "EditFile")
    for root, folder in [(project, "."), (project, "src"), (tmp_path / "other", ".")]:
        judge = permissions(root / folder)
        assert effect(judge, "make test") == effect(judge, root / "src/a.py", "EditFile") == "allow"
        assert effect(judge, root / "a.py", "EditFile") == "ask"


def test_what_an_earlier_version_stored_for_a_subfolder_still_holds(project):
    write_files(project, "src/a.py")
    store_as_released(project / "src", "EditFile(./a.py)")
    assert effect(permissions(project / "src"), project / "src/a.py", "EditFile") == "allow"


def test_a_rule_from_the_roots_file_counts_from_the_root(project):
    write_files(project, "src/private/a")
    rule = PermissionRule("ReadFile(src/private/**)", "deny", root=str(project))
    judge = Permissions(project / "src", scratch_home(), [rule], "default")
    assert effect(judge, "cat private/a") == "deny"
