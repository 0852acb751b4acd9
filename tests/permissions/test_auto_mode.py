"""What is judged of a command that the sandbox will confine, with real checkpoints."""

import os

import pytest

from swifty_tui.project.checkpoints import Checkpoints
from tests.support.home import scratch_home
from tests.support.permissions import effect, git, lines_without, permissions, verdict, write_files


@pytest.fixture
async def judge(project, home):
    """Makes permissions for a project with ignored files, and an added folder."""
    write_files(project, ".gitignore", text="data/\n*.db\n*.log\n__pycache__/\ntarget/\n")
    write_files(project, "a.txt", "src/b.py", "src/__pycache__/b.pyc", "data/rows.csv", "app.db", "old.log")
    write_files(project, "seed/rows.csv", "target/CACHEDIR.TAG", "target/debug/app")
    write_files(home, "library/c.txt")
    (project / "link").symlink_to("app.db")
    checkpoints = Checkpoints(project, scratch_home(), os.environ)
    await checkpoints.snapshot()
    yield lambda mode="auto", **rules: permissions(
        project, mode, [home / "library"], checkpoints.covers, **rules
    )
    await checkpoints.close()


def test_what_can_be_undone_or_what_the_sandbox_stops_needs_no_question(judge):
    lines = [
        *(
            "pytest -q",
            "python x.py",
            "npm test 2>&1 | tail",
            "ls 'unclosed",
            "$CMD",
            "cat ~/diary",
            "cat $F",
        ),
        *(
            "rm a.txt",
            "rm -rf src",
            "rm link",
            "mv a.txt data/",
            "mv app.db b.db",
            "cp a.txt data/new",
            "rm ~/x",
        ),
        *("sed -i s/x/y/ src/*.py", "grep -rl x src | xargs sed -i s/x/y/", "cat > a.txt", "echo >> app.db"),
        *("rm -rf src/__pycache__ .pytest_cache target", "find . -name '*.pyc' -delete", "git clean -fd"),
        *(
            "find . -name __pycache__ -type d -exec rm -rf {} +",
            "find src -name '*.pyc' -print0 | xargs -0 rm",
        ),
        *(
            'd=$(mktemp -d); rm -rf "$d"',
            'rm "$TMPDIR/x"',
            "for f in src/*.py; do rm $f; done",
            "git clean -nx",
        ),
        *(
            "git status && git diff && git log -p",
            "cp -n a.txt app.db",
            "touch ~/library/new",
            f"cp a.txt {'x' * 300} > {'y' * 300}",
        ),
        *("cd $(mktemp -d) && rm -rf *", 'd=$(mktemp -d) && cd "$d" && rm app.db', 'rm "$PWD/a.txt"'),
        *(
            "mkdir /tmp/new && cd /tmp/new && rm -rf *",
            "ls *.txt | xargs rm",
            "git ls-files -z src | xargs -0 rm",
        ),
        *('find src -name "*.py" | while read -r f; do rm "$f"; done', "rm $(find . -name '*.txt')"),
        *("mv a.txt x && rm x", "mv app.db b.db && pytest > out.txt", "tar czf new.tgz src"),
    ]
    assert lines_without("allow", judge(), lines, sandbox=True) == {}
    assert all(verdict(judge(), line, sandbox=True).confined for line in lines)


def test_destroying_what_no_checkpoint_holds_is_asked_about(judge):
    lines = [
        *(
            "rm app.db",
            "rm -rf data",
            "rm -rf .",
            "rm *.db",
            "cd data && rm rows.csv",
            "sudo /bin/rm -- app.db",
        ),
        *("> app.db", "echo > link", "ls > old.log", "ls | tee app.db", "truncate -s0 app.db", "rm $UNKNOWN"),
        *("sed -i d app.db", "dd if=a.txt of=app.db", "sort -o app.db a.txt", "sh -c 'rm app.db'"),
        *(
            "mv a.txt app.db",
            "cp seed/rows.csv data",
            "cp -r seed/. data",
            "ln -sf a.txt app.db",
            "mv data /tmp",
        ),
        *("cp -t data seed/rows.csv", "rsync -a --delete src/ data/", "git clean -fdx", "git clean -qfX"),
        *("find . -name '*.db' -delete", "find data -type f -exec rm {} \\;", "ls | xargs rm"),
        *("for f in *.db; do : > $f; done", "F=app.db; rm $F", "rm ~/library/c.txt", "ls > ~/library/c.txt"),
        *("mv app.db x && rm x", "mv -n data d; rm -r d", "mv app.db x; echo > x", "mv app.db x && rm x*"),
        *("mv app.db src && git clean -fd", "mv app.db x && mv x /tmp", "mv app.db x && cp a.txt x"),
        *(
            "cd /tmp/new; rm app.db",
            "(cd /tmp) && rm app.db",
            "sh -c 'cd /tmp' && rm app.db",
            "rm app.db && cd /tmp",
        ),
        *(
            "cd /tmp | true && rm app.db",
            "cd /tmp && cd - && rm app.db",
            'rm "$PWD/app.db"',
            "tar czf app.db src",
        ),
        *("ls *.db | xargs rm", "git ls-files -o | xargs rm", "ls *.txt | sed s/a.txt/app.db/ | xargs rm"),
        *(
            'find data -type f | while read f; do rm "$f"; done',
            "rm $(find . -name '*.db')",
            "ls src; echo app.db | xargs rm",
        ),
    ]
    assert lines_without("ask", judge(), lines, sandbox=True) == {}
    asked = verdict(judge(), "rm -r data", sandbox=True)
    assert asked.confined and "data/rows.csv" in asked.reason and asked.always_rules == ("Bash(rm -r data)",)
    assert effect(judge(allow=["Bash(rm *)"]), "rm app.db", sandbox=True) == "allow"


def test_a_log_that_a_command_made_may_be_written_again(judge, project):
    auto = judge()
    assert effect(auto, "pytest > run.log", sandbox=True) == "allow"
    write_files(project, "run.log")
    assert effect(auto, "pytest > run.log; rm run.log", sandbox=True) == "allow"


def test_accepting_edits_does_not_cover_overwriting_what_no_checkpoint_holds(judge):
    assert [effect(judge("acceptEdits"), f"cat > {name}") for name in ("a.txt", "app.db")] == ["allow", "ask"]
    assert effect(judge("bypassPermissions"), "cat > app.db") == "allow"


@pytest.mark.parametrize("mode", ["auto", "plan"])
def test_deny_and_ask_rules_hold_in_the_sandbox(judge, mode):
    ruled = judge(mode, deny=["Bash(curl *)", "ReadFile(data)"], ask=["Bash(make *)", "ReadFile(a.txt)"])
    denied = ["env curl x", "cat data/rows.csv", "wc < data/rows.csv"]
    assert lines_without("deny", ruled, denied, sandbox=True) == {}
    assert lines_without("ask", ruled, ["make", "$CMD", "cat a.txt"], sandbox=True) == {}
    assert lines_without("allow", ruled, ["grep -r x .", "cat $F", "jq . x > /tmp/y"], sandbox=True) == {}
    # The sandbox hides a file under an ask rule, so a yes must let the command out.
    assert [verdict(ruled, line, sandbox=True).confined for line in ("make", "cat a.txt")] == [True, False]


def test_outside_the_sandbox_a_command_is_judged_as_in_default_mode(judge):
    assert lines_without("ask", judge(), ["pytest", "rm a.txt", "cat ~/diary"]) == {}
    assert not verdict(judge(), "ls").confined
    assert effect(judge("plan"), "jq . a.txt") == "deny"


def test_edits_are_free_in_the_project_and_added_folders(judge, project, home):
    for path, expected in [
        (project / "a.txt", "allow"),
        (home / "library/c.txt", "allow"),
        (home / "library/.git/config", "ask"),
        (project / ".swifty.yaml", "ask"),
        (home / "diary", "ask"),
    ]:
        assert effect(judge(), path, "EditFile") == expected, path
    assert effect(judge("default"), home / "library/c.txt", "ReadFile") == "allow"
    assert effect(judge("default"), home / "library/c.txt", "EditFile") == "ask"


def test_another_folders_settings_are_secret_if_they_hold_a_key(judge, project):
    write_files(project, "api/.swifty.yaml", ".swifty.yaml", text="api_key: dummy-key-0000001\n")
    write_files(project, "web/.mcp.json", text='{"env": {"TOKEN": "${TOKEN}"}}')
    auto, paths = judge(), [project / "api/.swifty.yaml", project / ".swifty.yaml", project / "web/.mcp.json"]
    assert [effect(auto, path, "ReadFile") for path in paths] == ["ask", "allow", "allow"]
    assert [auto.access(str(path)) for path in paths] == ["none", "read", "read"]
    assert effect(judge("default"), "grep -r key api") == "ask"


def test_git_may_not_print_objects_that_its_input_names(judge):
    assert effect(judge(), "git cat-file --batch-all-objects --batch", sandbox=True) == "ask"


def test_a_copy_of_a_secret_or_of_settings_with_a_key_is_secret(judge, project):
    secrets = [
        ".env copy",
        *("secret.txt", "token.json.bak", "env.local~"),
        "secrets (1).yaml",
        "tls.key.1",
        "a.pem.bak.old",
        ".mcp.json.bak",
        "a/.cursor/mcp.json",
    ]
    others = ["tokens.json", "notes copy.txt", "app.log.1", "keys (2).py"]
    write_files(project, *secrets, *others, text='{"API_KEY": "dummy-key-0000001"}')
    auto = judge()
    assert [name for name in secrets + others if effect(auto, project / name, "ReadFile") == "ask"] == secrets
    assert [name for name in secrets + others if auto.access(str(project / name)) == "none"] == secrets


def test_git_may_not_dump_a_secret_that_has_since_been_deleted(judge, project):
    write_files(project, ".env")
    git(project, "add", ".")
    git(project, "commit", "-m", "Oops")
    git(project, "rm", ".env")
    git(project, "commit", "-m", "Remove it")
    lines = [
        "git grep x HEAD~",
        "git blame HEAD~ -- .env",
        "git archive HEAD~ | tar xO",
        "git clone . /tmp/a",
    ]
    assert lines_without("ask", judge(), lines, sandbox=True) == {}
    assert lines_without("allow", judge(), ["git grep x", "git blame a.txt"], sandbox=True) == {}
