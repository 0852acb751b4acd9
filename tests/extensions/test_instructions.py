import pytest

from swifty_tui.extensions.loader import load_extensions
from swifty_tui.permissions import Permissions
from tests.support.files import SAVES, unused, write
from tests.support.home import load_config, scratch_home


def load(project):
    config = load_config(project).config
    permissions = Permissions(project, scratch_home(), config.permissions, "default")
    return load_extensions(project, scratch_home(), config, permissions.may_read_outside)


def texts(instructions):
    return [each.text for each in instructions]


@pytest.mark.parametrize(
    "name", ["CLAUDE.md", "claude.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "Agents.MD"]
)
def test_other_names_are_read(project, name):
    write(project / name, "Use tabs.")
    found = load(project)
    assert (texts(found.instructions), unused(found)) == (["Use tabs."], {name: ""})


def test_claude_md_gives_way_to_agents_md_in_its_folder(project, home):
    files = {
        "AGENTS.md": "a",
        "CLAUDE.md": "b",
        "CLAUDE.local.md": "c",
        "web/AGENTS.md": " ",
        "web/CLAUDE.md": "d",
    }
    for name, text in files.items():
        write(project / name, text)
    write(home / ".claude/CLAUDE.md", "mine")
    write(project / ".cursorrules", "e")
    found = load(project / "web")
    assert texts(found.instructions) == ["mine", "a", "c", "d"]
    assert [path for path, why in unused(found).items() if why] == ["../.cursorrules", "../CLAUDE.md"]


def test_the_same_text_is_never_sent_twice(project, home):
    write(home / ".claude/CLAUDE.md", "same\ntext")
    write(project / "AGENTS.md", "\ufeffsame\r\ntext\r\n")
    write(project / "web/AGENTS.md", "same\ntext")
    found = load(project)
    assert (len(found.instructions), found.instructions_for(project / "web/a.js")) == (1, ())
    assert unused(found)["AGENTS.md"] == "it has the same text as ~/.claude/CLAUDE.md"


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_imports_are_followed_from_file_to_file(project, save):
    text = "@docs/a.md\nSee @package.json, (@my\\ notes.md) and me@x.md.\n"
    text += "`@no.md`\n```\n@no.md\n```\n@types/node"
    write(project / "CLAUDE.md", save(text))
    write(project / "docs/a.md", save("@./B.md#top\n@../CLAUDE.md @gone.md"))
    for name in ("docs/b.md", "package.json", "my notes.md", "no.md", "x.md"):
        write(project / name, name)
    found = load(project)
    paths = ["CLAUDE.md", "docs/a.md", "docs/b.md", "package.json", "my notes.md"]
    assert [each.path for each in found.instructions] == paths
    assert {path: why for path, why in unused(found).items() if why} == {
        "docs/a.md": "@gone.md: there is no such file"
    }


@pytest.mark.parametrize(
    "name", [".env", "link.md", "../outside.md", "~/own.md", "private/a.md", ".git/config", "big.md"]
)
def test_a_project_imports_no_secret_and_nothing_denied_outside_or_huge(project, home, name):
    write(project / ".claude/settings.json", {"permissions": {"deny": ["Read(./private/**)"]}})
    for path in (project / ".env", project / "../outside.md", home / "own.md", project / "private/a.md"):
        write(path, "kept back")
    write(project / "big.md", "x" * 300_000)
    (project / "link.md").symlink_to(".env")
    write(project / "AGENTS.md", f"@{name}")
    found = load(project)
    assert texts(found.instructions) == [f"@{name}"]
    assert f"@{name} was not imported" in found.problems[0]


def test_the_users_own_file_imports_from_home_but_no_secret(project, home):
    write(home / ".claude/CLAUDE.md", "@~/style.md @~/.netrc")
    write(home / "style.md", "style")
    write(home / ".netrc", "kept back")
    assert texts(load(project).instructions)[1:] == ["style"]


def test_nested_instructions_come_only_when_work_enters_their_folder(project):
    files = {
        "web/AGENTS.md": "web @a.md",
        "web/a.md": "a",
        "web/ui/CLAUDE.md": "ui",
        "node_modules/AGENTS.md": "x",
    }
    for name, text in files.items():
        write(project / name, text)
    write(project / "../AGENTS.md", "outside")
    found = load(project)
    assert not (found.instructions or found.sources)
    assert texts(found.instructions_for(project / "web/ui/new/file.js")) == ["web @a.md", "a", "ui"]
    assert texts(found.instructions_for(project / "web")) == ["web @a.md", "a"]
    for path in ("a.py", "node_modules/a.js", "web/../../a.py"):
        assert not found.instructions_for(project / path)
    assert list(unused(found)) == ["web/AGENTS.md", "web/a.md", "web/ui/CLAUDE.md"]


def test_claude_codes_rules_apply_always_or_to_their_paths(project):
    write(project / ".claude/rules/all.md", "always")
    write(project / ".claude/rules/web/ts.md", '---\npaths:\n  - "src/**/*.{ts,tsx}"\n---\ntyped')
    write(project / ".claude/rules/huge.md", f"---\npaths: {'x{a,b}' * 30}\n---\nnever")
    found = load(project)
    assert texts(found.instructions) == ["always"] and "huge.md:1: " in found.problems[0]
    matches = [texts(found.instructions_for(project / name)) for name in ("src/a.ts", "src/b/c.tsx", "a.ts")]
    assert matches == [["typed"], ["typed"], []]
