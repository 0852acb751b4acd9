import os

import pytest

from swifty_tui.extensions.loader import load_extensions
from swifty_tui.protocol.values import SlashCommand
from tests.support.files import write
from tests.support.home import scratch_home

SKILL = "---\nname: {name}\ndescription: {description}\nlicense: MIT\n---\n\nStep one.\nStep two.\n"


def add_skill(folder, name, description="Does it"):
    return write(folder / "skills" / name / "SKILL.md", SKILL.format(name=name, description=description))


def test_instructions_come_from_home_then_from_the_root_down(project, home):
    write(project.parent / "AGENTS.md", "outside the repository")
    write(home / ".swifty/SWIFTY.md", "mine")
    write(project / "AGENTS.md", "\ufeffroot\r\nrules\r\n")
    write(project / "SWIFTY.md", " \n")
    write(project / "größe/AGENTS.md", "inner")
    (project / "größe/SWIFTY.md").symlink_to("AGENTS.md")
    found = load_extensions(project / "größe", scratch_home())
    assert [(each.path, each.text) for each in found.instructions] == [
        ("~/.swifty/SWIFTY.md", "mine"),
        ("../AGENTS.md", "root\nrules"),
        ("AGENTS.md", "inner"),
    ]
    assert not found.problems


def test_skills_and_commands_are_found_in_every_usual_place(project, home):
    add_skill(home / ".claude", "a")
    add_skill(project / ".agents", "b")
    add_skill(project / ".swifty", "c")
    write(project / ".swifty/commands/fix.md", "---\nargument-hint: [file] [line]\n---\n# Fix it\n$ARGUMENTS")
    write(project / ".swifty/skills/README.md", "not a skill")
    found = load_extensions(project, scratch_home())
    assert [each.name for each in found.slash_commands()] == ["a", "b", "c", "fix"]
    assert found.slash_commands()[-1] == SlashCommand("fix", "Fix it", "[file] [line]")
    assert found.project_contents == (
        "command /fix (.swifty/commands/fix.md)",
        "skill c (.swifty/skills/c/SKILL.md)",
        "skill b (.agents/skills/b/SKILL.md)",
    )
    assert not found.problems


def test_the_users_own_wins_a_name_of_either_kind(project, home):
    add_skill(home / ".claude", "a", "mine")
    add_skill(project / ".swifty", "a", "theirs")
    write(project / ".swifty/commands/a.md", "theirs")
    write(home / ".swifty/commands/b.md", "mine")
    add_skill(project / ".swifty", "b", "theirs")
    found = load_extensions(project, scratch_home())
    assert [each.description for each in found.slash_commands()] == ["mine", "mine"]
    assert (list(found.skills), list(found.commands)) == (["a"], ["b"])


def test_a_command_takes_its_arguments_as_text(project):
    write(project / ".swifty/commands/a.md", "Fix $ARGUMENTS, then test $ARGUMENTS for $3.")
    write(project / ".swifty/commands/b.md", "Review.")
    commands = load_extensions(project, scratch_home()).commands
    assert commands["a"].expand(r"\1 $ARGUMENTS") == r"Fix \1 $ARGUMENTS, then test \1 $ARGUMENTS for $3."
    assert (commands["b"].expand("cart.py"), commands["b"].expand("")) == ("Review.\n\ncart.py", "Review.")


@pytest.mark.parametrize(
    "description", ["Use when: a #1 fails", '"Use when: a #1 fails"', ">\n  Use when: a\n  #1 fails"]
)
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff\n" + text.replace("\n", "\r\n")])
def test_a_skill_means_the_same_however_it_is_written(project, description, save):
    write(project / ".claude/skills/a/SKILL.md", save(SKILL.format(name="", description=description)))
    skill = load_extensions(project, scratch_home()).skills["a"]
    assert (skill.description, skill.body) == ("Use when: a #1 fails", "Step one.\nStep two.")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("---\nname: a\n---\n", ":1: the skill has no text"),
        ("---\ndescription: x\n", ":1: the front matter is never closed"),
        ("---\ndescription: x\nname: a\nname: b\n---", ":4: 'name' is already set on line 3"),
        ("---\ndescription: x\nuser-invocable: maybe\n---", ":3: user-invocable must be true or false"),
        ("---\ndescription: Café au lait\n---".encode("cp1252"), ":2: is not UTF-8"),
        ("x" * 2_000_000, ": is larger than the limit of 1MB"),
    ],
    ids=range(6),
)
def test_a_broken_skill_is_named_and_the_rest_load(project, content, message):
    add_skill(project / ".swifty", "good")
    write(project / ".swifty/skills/bad/SKILL.md", content)
    found = load_extensions(project, scratch_home())
    assert list(found.skills) == ["good"]
    assert f"bad/SKILL.md{message}" in found.problems[0]


def test_a_projects_links_do_not_lead_out_of_it_or_to_its_secrets(project, tmp_path):
    outside = add_skill(tmp_path / "outside", "a")
    write(project / ".env", "TOKEN=dummy")
    (project / "AGENTS.md").symlink_to(outside)
    (project / "SWIFTY.md").symlink_to(".env")
    (project / ".claude").symlink_to(tmp_path / "outside")
    (project / ".swifty/skills").mkdir(parents=True)
    (project / ".swifty/skills/a").symlink_to(outside.parent)
    (project / ".swifty/commands").symlink_to(outside.parent)
    found = load_extensions(project, scratch_home())
    assert not (found.instructions or found.skills or found.commands)
    assert len(found.problems) == 5


def test_the_users_own_links_are_followed(project, home, tmp_path):
    add_skill(tmp_path / "dotfiles", "a")
    (home / ".agents").symlink_to(tmp_path / "dotfiles")
    for found in (load_extensions(project, scratch_home()), load_extensions(home, scratch_home())):
        assert (list(found.skills), found.problems) == (["a"], ())


def test_a_pipe_or_a_loop_is_a_problem_and_no_hang(project):
    os.mkfifo(project / "AGENTS.md")
    (project / "SWIFTY.md").symlink_to("SWIFTY.md")
    assert len(load_extensions(project, scratch_home()).problems) == 2
