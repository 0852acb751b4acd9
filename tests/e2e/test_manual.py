"""The manual's examples load, its links lead somewhere, and it names every command, flag and setting."""

import importlib
import re
from pathlib import Path

import pytest

from swifty_tui.cli.main import main
from swifty_tui.config.load import load_config
from swifty_tui.config.schema import CompactionSettings, FileSettings, ServerSettings
from swifty_tui.config.yaml_files import writable_fields
from swifty_tui.extensions.loader import load_extensions
from swifty_tui.ui.actions import BY_NAME, Keymap
from swifty_tui.ui.themes import read_theme
from tests.support.files import write
from tests.support.home import scratch_home

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text("utf-8") for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))}
FENCE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")
VARIABLES = ("OPENAI_API_KEY", "GITHUB_TOKEN", "TRACKER_SECRET")
FILES = {"yaml": ".swifty.yaml", "jsonc": ".vscode/mcp.json"}
SETTINGS = [
    pytest.param(FILES[language], code, id=f"{path.name}-{number}")
    for path, text in sorted(PAGES.items())
    for number, (language, code) in enumerate(FENCE.findall(text))
    if language in FILES
]


@pytest.mark.parametrize(("file", "example"), SETTINGS)
def test_an_example_of_settings_loads(project, file, example):
    write(project / file, example)
    if "primary:" in example:
        assert read_theme(project / file, scratch_home()).primary in example
        return
    loaded = load_config(project, scratch_home(), dict.fromkeys(VARIABLES, "dummy"), trust_project=True)
    assert (loaded.warnings, Keymap(loaded.config.keys).mistakes) == ((), [])
    assert [source.unused for source in loaded.sources] == [""]


def test_the_examples_of_extensions_load(project):
    texts = [code for kind, code in FENCE.findall(PAGES[ROOT / "docs/extending.md"]) if kind == "markdown"]
    files = ("AGENTS.md", ".swifty/skills/s/SKILL.md", ".swifty/commands/review.md", ".swifty/agents/a.md")
    for file, text in zip((*files, "docs/style.md"), (*texts, "Be brief."), strict=True):
        write(project / file, text)
    found = load_extensions(project, scratch_home())
    assert [source.unused for source in found.sources] == [""] * 5
    assert found.commands["review"].shell_commands("cart.py") == ("git log -3 --oneline -- cart.py",)
    assert (list(found.skills), found.agents["a"].tools) == (["release"], ("ReadFile", "Grep", "Glob"))


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", PAGES[path]))
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    broken = []
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", text)):
            target = (page.parent / file).resolve() if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_every_command_flag_and_setting_is_described(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out)) - {"--help", "--version", "--demo"}
    expected = {
        "headless.md": flags,
        "keys.md": [f"`/{name}" for name in BY_NAME],
        "configuration.md": [f"`{key}" for key in writable_fields(FileSettings)]
        + [f"`compaction.{key}`" for key in writable_fields(CompactionSettings)],
        "mcp.md": [f"`{key}`" for key in writable_fields(ServerSettings)],
    }
    assert [
        word for page in expected for word in expected[page] if word not in PAGES[ROOT / "docs" / page]
    ] == []


def test_the_programs_that_take_its_figures_can_be_imported():
    for path in (ROOT / "tests/benchmarks").glob("[a-z]*.py"):
        assert importlib.import_module(f"tests.benchmarks.{path.stem}").__doc__
