import os
import shutil
import subprocess

import pytest
from hypothesis import strategies as st

from swifty_tui.execution.processes import SHELL
from tests.support.fuzzing import fuzz, lengths
from tests.support.permissions import effect, git, lines_without, permissions, verdict


@pytest.fixture
def shop(project):
    (project / "src").mkdir()
    for name in ("a.txt", "src/b.py", "src/my notes.md", ".env", ".env.example"):
        (project / name).write_text("x\n")
    (project / "src/out").symlink_to(project.parent)
    return project


FREE = [
    "ls -la",
    "ls -l .env",
    "cat a.txt 'src/my notes.md' src/*.py | head -n 5",
    "cat .env.example 2>/dev/null || echo '--- none' >&2; echo \"status $?\"",
    "cd src && wc -l b.py # count",
    "sed -n '1,20p' a.txt",
    "grep -n '/etc/.env' a.txt",
    "grep -rn x src",
    "grep -rn --include=*.py x .",
    "rg x",
    "find . -name '*.py' -not -path './.git/*'",
    "git status --short && git --no-pager log --oneline -5 && git diff HEAD~1 -- src",
    "timeout 5 cat \\\n  a.txt",
    "cat <<'END'\n$(touch x)\nEND",
    "wc -l < a.txt",
    "cd src && cat ../a.txt",
    "cd src; cd ..\nls src/..",
    "cat {a.txt,src/b.py} && grep -rn x . --include=*.{py,md}",
    "grep -rn x . --exclude .env",
    "sed -n '/^def [a-z]/,+9p' a.txt",
    "[ -f a.txt ] && test -d src && printf '%s\\n' yes",
    "git -C src log -S x && git remote -v && git stash list && git status -uall",
]
ASKED = [
    "cat { ]]#<(touch x)",
    "A=$ touch x",
    *(f"ls {joint} touch x" for joint in (";", "&&", "||", "|", "&", "\n", "|&")),
    *("ls $(touch x)", "ls `touch x`", 'echo "$(touch x)"', "cat <(touch x)", "(touch x)", "{ touch x; }"),
    *("ls > x", "ls >> x", "ls &> x", "ls >& x", "> x", "cat <<END > x\na\nEND", "ls > /dev/null -Z"),
    *("cat <<END\n`touch x`\nEND", "cat <<END | sh\nls\nEND", "echo ${x:-`touch x`}", "ls\n\\touch x"),
    *("ls 'unclosed", "l\\\ns", "ls\rpwd", "$CMD", "PATH=. ls", "PATH=.; ls", "for PATH in .; do ls; done"),
    *("ls() { pwd; }; ls", "./ls", "env ls", "xargs cat", "sudo ls", "sh -c ls", "echo $HOME", "env"),
    *("cat .env", "cat .e''nv", "cat .en?", "cat .e*", "cat .{e,x}nv", "cat $F", "cat < .env", "cat $'.env'"),
    *("cd src; cat ../.env", "grep -r x .", "grep -e x .env", "time cat .env", "git show HEAD:.env"),
    *("cat ../x", "cat ~/x", "cat ~root/x", "cat src/out/x", "ls /", "cd /; ls", "cd; ls", "cd -; ls"),
    *("find . -delete", "find . -exec ls {} +", "sort -o x a.txt", "uniq a.txt x", "rg --pre sh x"),
    *("sed -i s/a/b/ a.txt", "sed -n 'w x' a.txt", "sed -n '1e ls' a.txt", "tail -f a.txt", "git branch x"),
    *("git -c core.pager=x log", "git diff --output=x", "git log --ext-diff", "git diff a.txt /etc/hosts"),
    *("cat <<< $HOME", 'cat <<< "${HOME}"', "cat <<E\n$HOME\nE", "case $HOME in /*) ls;; esac"),
    *("cd nowhere; cat ../a.txt", "cd src && ls & cat ../a.txt", "ls || cd src; cat ../a.txt"),
    *("cat {a.txt,.env}", "head a.txt -n .env", "printf %n PATH", "test -v a", "[ -f ../x ]"),
    *("sed -n '/a/w x' a.txt", "sed -n '/[/]/p' a.txt", "git -C .. status", "git -C src add ."),
    *("git tag v1", "git stash", "git remote add a b", "grep -r x . --exclude=.env --include=.*"),
]


def test_plainly_read_only_commands_are_free(shop):
    assert lines_without("allow", permissions(shop), FREE) == {}


def test_everything_else_asks_except_in_bypass_mode(shop):
    assert lines_without("ask", permissions(shop), ASKED) == {}
    assert lines_without("allow", permissions(shop, "bypassPermissions"), ASKED) == {}


def test_after_always_the_same_line_runs_and_little_else(shop):
    for number, line in enumerate([*ASKED, "rm &\x1f rm", "rm a\xa0; rm b"]):
        folder = shop.with_name(f"copy{number}")
        folder.symlink_to(shop)
        judge = permissions(folder)
        judge.remember(verdict(judge, line).always_rules)
        assert effect(permissions(folder), line) == "allow", line
        assert effect(judge, "rm -rf src") == "ask", line


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("pytest -q tests | tail -3", ("Bash(pytest *)",)),
        ("git add . && git commit -m 'a b'", ("Bash(git add *)", "Bash(git commit *)")),
        ("python -m pytest -x", ("Bash(python -m pytest *)",)),
        ("python x.py", ("Bash(python x.py)",)),
        ("rm src/*.py", (r"Bash(rm src/\*.py)",)),
        ("rm 'a;b'", ("Bash(rm 'a;b')",)),
        ("npx tsc --noEmit && gh pr view 1", ("Bash(npx tsc *)", "Bash(gh pr view *)")),
        ("uv run pytest -q; uv run python x.py", ("Bash(uv run pytest *)", "Bash(uv run python x.py)")),
        ("git config a.b c; docker run x", ("Bash(git config a.b c)", "Bash(docker run x)")),
        ("echo $HOME", ("Bash(echo $HOME)",)),
    ],
)
def test_always_offers_a_narrow_pattern(shop, line, rules):
    assert verdict(permissions(shop), line).always_rules == rules


def test_an_allowed_command_carries_nothing_else(shop):
    judge = permissions(shop, allow=["Bash(npm test *)", "Bash(cat *)", "Bash(find *)", "Bash(cp *)"])
    allowed = ["npm test", "npm 'test' -- -u", "timeout 60 npm test | cat", "cat /etc/hosts", "cp a.txt b"]
    assert lines_without("allow", judge, allowed) == {}
    asked = [
        *(
            "npm testing",
            "npm test; touch x",
            "npm test $(touch x)",
            "npm test > x",
            "NODE_OPTIONS=x npm test",
        ),
        *("cat .env", "cat $(cat a.txt)", "npm test --file=.env", "find . -exec touch x +"),
        *("cp a.txt .git/hooks/pre-commit", "cp .env b"),
    ]
    assert lines_without("ask", judge, asked) == {}


def test_a_redirection_is_judged_as_a_write(shop):
    judge = permissions(shop, "acceptEdits")
    assert effect(judge, "cat > src/new.py <<'END'\nprint(1)\nEND") == "allow"
    assert (
        lines_without("ask", judge, ["ls > ../x", "ls > .swifty.yaml", "cd .git; ls > config", "ls > $F"])
        == {}
    )


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_a_deny_rule_sees_through_disguises(shop, mode):
    judge = permissions(shop, mode, allow=["Bash"], deny=["Bash(git push *)", "Bash(rm *)"])
    denied = [
        *("git push", "ls && git  'push' -f", "/usr/bin/git -C src push", "A=1 \\rm x", "r''m x"),
        *("env -i A=1 rm x", "sudo -u me rm x", "ls | xargs -n1 rm", "time nice rm x", "command rm x"),
        *(
            "cat <<E\n`rm x`\nE",
            "sh -c 'ls; rm x'",
            "sudo bash -lc \"sh -c 'rm x'\"",
            "eval rm x",
            "env -S 'rm x'",
        ),
        *(
            "find . -exec rm {} +",
            "echo $(rm x)",
            "if true; then rm x; fi",
            "f() { rm x; }",
            "trap 'rm x' EXIT",
        ),
    ]
    assert lines_without("deny", judge, denied) == {}
    unclear = [
        "cat ${a:-<(rm x)}",
        *("r\\\nm x", "$X x", "sudo $X x", "git $VERB", "git pu{sh,}", "/bin/r? x", "echo push | xargs git"),
        *(
            "echo x | sh",
            'sh -c "$X"',
            'eval "$X"',
            "cat <<E\n${a:-`rm x`}\nE",
            "echo `echo \\`rm x\\``",
            "ls 'a",
        ),
    ]
    assert lines_without("ask", judge, unclear) == {}
    harmless = [
        "git commit -m 'rm x'",
        "git log $X",
        "echo rm x",
        "bash run.sh",
        "find . -name rm",
        "rmdir x",
    ]
    assert lines_without("allow", judge, harmless) == {}


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_rules_on_paths_hold_for_commands(shop, mode):
    judge = permissions(shop, mode, deny=["ReadFile(src/*.py)", "EditFile(a.txt)"])
    denied = [
        "cat src/b.py",
        "cd src && head b.*",
        "grep -r x src",
        "sh -c 'wc < src/b.py'",
        "ls > a.txt",
        "rm a.txt",
    ]
    assert lines_without("deny", judge, denied) == {}
    assert (effect(judge, "cat $F"), effect(judge, "cat a.txt")) == ("ask", "allow")


def test_git_is_asked_about_when_it_would_print_a_secret(shop):
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Start")
    (shop / "a.txt").write_text("changed\n")
    judge = permissions(shop)
    assert (
        lines_without("allow", judge, ["git diff", "git show --stat", "git log", "git show HEAD:a.txt"]) == {}
    )
    (shop / ".env").write_text("changed\n")
    assert (
        lines_without("ask", judge, ["git diff", "git show", "git log -p --oneline", "cd src; git diff"])
        == {}
    )
    assert effect(judge, "git diff a.txt") == "allow"


@pytest.mark.parametrize("key", ["core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean"])
def test_git_is_asked_about_when_the_repository_names_a_program(shop, key):
    git(shop, "add", "a.txt")
    git(shop, "config", key, "touch ran")
    assert lines_without("ask", permissions(shop), ["git status", "git diff"]) == {}
    assert not (shop / "ran").exists()


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
def test_ripgrep_is_asked_about_only_when_it_would_reach_a_secret(shop):
    (shop / "src/tls.key").touch()
    (shop / "link").symlink_to("src")
    judge = permissions(shop)
    assert lines_without("ask", judge, ["rg x", "rg --color never a.txt", "rg x -g 'link/*' link/"]) == {}
    (shop / ".gitignore").write_text("*.key\n")
    assert lines_without("allow", judge, ["rg x", "rg -ng '*.py' x src", "rg --hidden x src"]) == {}
    assert lines_without("ask", judge, ["rg -ng '*' x", "rg --hidden x", "rg -u x src"]) == {}


def test_grep_is_not_asked_about_for_what_it_leaves_out(shop):
    for name in ("src/venv/cacert.pem", "src/fixtures/tls.key"):
        (shop / name).parent.mkdir()
        (shop / name).touch()
    judge = permissions(shop)
    assert effect(judge, "grep -r x src --exclude-dir={fixtures,dist}") == "allow"
    assert verdict(judge, "grep -r x src").always_rules == ("ReadFile(./src/fixtures/tls.key)",)


def test_a_file_named_like_an_option_spoils_a_glob(shop):
    assert effect(permissions(shop), "sort *.txt") == "allow"
    (shop / "-oa.txt").touch()
    assert effect(permissions(shop), "sort *.txt") == "ask"


@pytest.mark.parametrize("mode", ["default", "bypassPermissions"])
def test_here_documents_are_parsed(shop, mode):
    judge = permissions(shop, mode, allow=["Bash(python3 *)", "Bash(git commit *)"], deny=["Bash(rm *)"])
    free = [
        *(
            "python3 - <<'EOF'\nprint(1 << 2)\nEOF",
            "git commit -F - <<'EOF'\nrm `x`\r\nEOF\n",
            "cat <<'E'\nE",
        ),
        *("cat <<\\EOF\n$x\nEOF", 'cat <<"THE END"\nx\nTHE END', "cat <<-E\n\tx\n\tE", "cat <<E; ls\nx\nE"),
        *("cat <<'E'\nEX\n  E\nE", "cat <<A && cat <<B\nrm x\nA\nrm y\nB", "cat <<E\n\\$(rm x) $(pwd)\nE"),
        "cd src && python3 - a <<PY 2>&1 | tail -3\nprint('é' & 1)\nPY\ncat ../a.txt",
        'git commit -m "\\`a\\`" -m "$(cat <<\'EOF\'\nIt\'s (a) `rm`\nEOF\n)"',
    ]
    assert lines_without("allow", judge, free) == {}
    denied = ["cat <<E\nx\nE\nrm x", "cat <<E\n$(rm x)\nE", "cat <<E\nE\\\n\nrm x\nE", "echo '<<E '\nrm x\nE"]
    assert lines_without("deny", judge, denied) == {}
    assert effect(judge, "echo $(cat <<E\nE)\nrm x\nE\n)") != "allow"


@pytest.mark.parametrize(
    "shown", ["git diff --cached", "git show BLOB", "git cat-file -p BLOB", "git show HEAD:.env"]
)
@pytest.mark.parametrize("sandbox", [False, True])
def test_git_is_asked_about_when_it_would_print_a_secret_under_another_name(shop, shown, sandbox):
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Start")
    git(shop, "mv", ".env", "notes")
    line = shown.replace("BLOB", git(shop, "rev-parse", "HEAD:.env"))
    assert effect(permissions(shop, "auto"), line, sandbox=sandbox) == "ask"


def test_the_sandbox_does_not_open_gits_copies_of_a_secret(shop):
    git(shop, "add", ".")
    git(shop, "commit", "-m", "Start")
    judge = permissions(shop, "auto")
    asked = ["git grep x HEAD", "git grep --cached x", "git blame HEAD -- .env", "git archive HEAD | tar -xO"]
    asked += ["git -c a.b=c log -p --minimal", "git format-patch --stdout --root"]
    assert lines_without("ask", judge, asked, sandbox=True) == {}
    free = [
        "git grep -n x",
        "git grep x HEAD -- src",
        "git blame -L1,1 a.txt",
        "git check-ignore .env",
        "git",
    ]
    assert lines_without("allow", judge, free, sandbox=True) == {}


PIECES = [
    *(
        "mark",
        " mark",
        " mark ",
        "echo ",
        "ls ",
        "cat ",
        " ",
        "a",
        ";",
        "\n",
        "\n",
        "|",
        "&&",
        "#",
        "\\",
        "'",
    ),
    *('"', "`", "$(", ")", "(", "{", "}", "${a:-", "$", "\\\n", "<", "=", "\t", "!", " - "),
    *("<<E", "<<'E'", "<<-E", "<<\\E", " <<E\n", "\nE", "\nE\n", "$(mark)", "\nmark\n"),
]


@pytest.mark.parametrize("examples", lengths(1000, 30_000))
def test_bash_never_runs_a_program_in_a_line_that_was_let_through(shop, tmp_path, examples):
    """Random lines are judged, and those that pass are given to the real shell."""
    (tmp_path / "mark").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    (tmp_path / "mark").chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    default, denying = permissions(shop), permissions(shop, "auto", deny=["Bash(mark *)"])
    passed = []

    @fuzz(
        examples,
        st.sampled_from(["echo ", "ls", "cat "]),
        *[st.lists(st.sampled_from(PIECES), max_size=5)] * 2,
    )
    def check(program, before, after):
        line = "".join([program, *before, "mark", *after])
        if "allow" in (effect(default, line), effect(denying, line, sandbox=True)):
            passed.append(line)
            subprocess.run([SHELL, "-c", line], cwd=shop, env=environment, input=b"", capture_output=True)
            assert not (tmp_path / "ran").exists()

    assert len(passed) > 50


WORDS = [
    *("rm", "mv", "cp", "git", "clean", "show", "find", "xargs", "sed", "dd", "cd", "for f in", "do", "done"),
    *(
        "-exec",
        "-delete",
        "-i",
        "-t",
        "-C",
        "--",
        "{}",
        "+",
        "of=",
        ".",
        "..",
        "/",
        "~",
        "*",
        "[",
        "$f",
        "f=",
    ),
    *("src", "a.txt", ".env", ">", "|", ";", "''", "x" * 300, "\udcff", "é"),
]


@pytest.mark.parametrize("examples", lengths(100, 10_000))
def test_any_line_gets_a_verdict_whose_rules_answer_it(shop, examples):
    @fuzz(
        examples, st.lists(st.sampled_from(WORDS) | st.text(max_size=3), min_size=1, max_size=7).map(" ".join)
    )
    def check(line):
        for mode, sandbox in [("default", False), ("auto", True)]:
            judge = permissions(shop, mode)
            if line.strip() and (rules := verdict(judge, line, sandbox=sandbox).conversation_rules):
                judge.conversation_grants = rules
                assert effect(judge, line, sandbox=sandbox) == "allow"


def test_no_character_crashes_the_parser(shop):
    for code in range(0x80, 0x110000, 0x401):
        assert effect(permissions(shop), f"rm {{{chr(code)}") == "ask"
