import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swifty_tui.extensions.loader import load_extensions
from swifty_tui.extensions.prompts import CustomCommand
from tests.support.files import SAVES, unused, write
from tests.support.home import scratch_home


def load(project):
    return load_extensions(project, scratch_home())


def test_commands_in_subfolders_have_a_long_name_and_a_short_one_if_it_is_free(project, home):
    for name in ("git/commit", "git/check", "web/ui/check", "fix it (now)"):
        write(project / f".claude/commands/{name}.md", name)
    write(home / ".claude/commands/mine.MD", "mine")
    write(project / ".claude/commands/mine.md", "theirs")
    write(project / ".claude/commands/other.toml", "")
    found = load(project)
    assert set(found.commands) == {"git:commit", "commit", "git:check", "web:ui:check", "fix-it-now", "mine"}
    assert {path for path, why in unused(found).items() if why} == {
        ".claude/commands/mine.md",
        ".claude/commands/other.toml",
    }


@pytest.mark.parametrize(
    ("body", "typed", "expected"),
    [
        ("Fix $1 at $2.", "'a b.py' don't", "Fix a b.py at don't."),
        ("$0 then $1", "a b", "a then b"),
        ("$ARGUMENTS[1] and ${ARGUMENTS}", "a b", "b and a b"),
        ("On ${1:-main}, ${2:-now}", "dev", "On dev, now"),
        ("It costs $5, $100 or $1.50 in $HOME.", "a", "It costs $5, $100 or $1.50 in $HOME.\n\na"),
        ("$1\nawk '{print $1}'\n\\$1", "a", "a\nawk '{print $1}'\n$1"),
        ("```\ngh pr view $1\n```", "7", "```\ngh pr view 7\n```"),
        ("---\narguments: [issue, branch]\n---\n$issue on $branch", "7 dev", "7 on dev"),
        ("Do $ARGUMENTS", "$1 !`id`", "Do $1 !`id`"),
    ],
)
def test_arguments_take_their_places(project, body, typed, expected):
    write(project / ".claude/commands/a.md", body)
    command = load(project).commands["a"]
    assert (command.expand(typed), command.shell_commands(typed)) == (expected, ())


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_shell_commands_are_handed_over_and_their_output_stays_text(project, save):
    body = "---\nallowed-tools: Bash(git:*)\n---\nState: !`git log $1`, not `!` or `x`\n```!\nls\n```\nEnd"
    write(project / ".claude/commands/a.md", save(body))
    found = load(project)
    assert found.commands["a"].shell_commands("dev") == ("git log dev", "ls")
    text = found.commands["a"].expand("dev", {"git log dev": "$1 !`id`", "ls": "a.py"})
    assert text.split() == ["State:", "$1", "!`id`,", "not", "`!`", "or", "`x`", "a.py", "End"]
    assert unused(found) == {".claude/commands/a.md": "the field allowed-tools"}


@given(st.text("a$`;'\"\\*()!&#", min_size=1, max_size=8).map("x{}x".format))
def test_an_argument_is_never_run_as_shell_code(word):
    body = "!`printf '%s\\n' $1 \"<$1>\" '<$ARGUMENTS>' ${ARGUMENTS:-'b'} \"$(printf %s $1)\"`"
    (command,) = CustomCommand("a", "", body).shell_commands(word)
    printed = subprocess.check_output(["bash", "-c", command], text=True)
    assert printed.split() == [word, f"<{word}>", f"<{word}>", word, word]


@pytest.mark.parametrize(
    "path",
    [
        ".codex/skills/a/SKILL.md",
        ".github/skills/a/skill.md",
        ".some-agent/skills/a/Skill.md",
        ".opencode/skill/a/SKILL.md",
        ".claude/skills/group/a/SKILL.md",
    ],
)
def test_skills_are_found_in_other_agents_folders(project, path):
    write(project / path, "<!-- generated -->\n# Cut a release\n\nSteps.")
    write((project / path).parent / "examples/b/SKILL.md", "An example")
    found = load(project)
    assert {name: skill.description for name, skill in found.skills.items()} == {"a": "Cut a release"}
    assert unused(found) == {path: ""}


def test_what_is_not_a_skill_is_listed(project):
    for path in ("skills/a/SKILL.md", ".claude/skills/loose.md", ".claude/skills/b/notes.md"):
        write(project / path, "Text")
    found = load(project)
    assert not (found.skills or found.problems)
    assert {path for path, why in unused(found).items() if why} == {
        "skills",
        ".claude/skills/loose.md",
        ".claude/skills/b",
    }


def test_a_skill_takes_arguments_but_keeps_its_sample_code(project):
    write(
        project / ".claude/skills/a/SKILL.md", "Run ${CLAUDE_SKILL_DIR}/x on $ARGUMENTS.\n```\nid = $1\n```"
    )
    skill = load(project).skills["a"]
    assert skill.expand("db") == f"Run {skill.folder}/x on db.\n```\nid = $1\n```"
    assert "$ARGUMENTS" not in skill.expand()


@pytest.mark.parametrize(
    ("header", "description"),
    [
        ('description: "Quoted" and: more', '"Quoted" and: more'),
        ("description:\n  On the next: line\n  and on", "On the next: line and on"),
        ("description: |-\n  Block\n# a comment\nglobs: *.ts, **/x\nglobs: {", "Block"),
        ("  Description: [Beta] indented\n  Name: ../up", "[Beta] indented"),
        ("description: One\nwhen_to_use: Two", "One Two"),
        ("description: 'It''s'\nmetadata: {a: {b: [1]}}", "It's"),
        ("", "Body"),
    ],
)
def test_front_matter_need_not_be_valid_yaml(project, header, description):
    write(project / ".claude/skills/a/SKILL.md", f"---\n{header}\n---\nBody")
    assert load(project).skills["a"].description == description


def test_a_skill_can_be_kept_from_the_menu(project):
    write(project / ".claude/skills/a/SKILL.md", "---\nuser-invocable: false # background\n---\nBody")
    found = load(project)
    assert (list(found.skills), found.slash_commands()) == (["a"], ())
