import pytest

from swifty_tui.config.schema import Config, ModelSettings
from swifty_tui.extensions.agents import AgentKind
from swifty_tui.extensions.loader import load_extensions
from tests.support.files import SAVES, unused, write
from tests.support.home import scratch_home

TOOLS = ("ReadFile", "EditFile", "WriteFile", "Grep", "Bash", "StartJob", "mcp__db__query", "mcp__web__get")
REVIEWER = """---
name: Code Reviewer
description: Use it after: a change. Examples:
<example>
Context: A change was made.
user: "Review it"
user: "Please"
</example>
tools: Read, Grep, WebSearch
model: sonnet
color: red
permissionMode: bypassPermissions
---
You review code.
"""


@pytest.mark.parametrize("folder", [".claude/agents", ".swifty/agents/team"])
@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_an_agent_has_a_prompt_tools_and_a_model(project, folder, save):
    write(project / folder / "a.md", save(REVIEWER))
    write(project / folder / "README.md", "About these agents")
    found = load_extensions(project, scratch_home(), Config(model="openai/local"))
    expected = (
        "Code-Reviewer",
        "Use it after: a change.",
        "You review code.",
        ("ReadFile", "Grep"),
        (),
        "sonnet",
    )
    assert found.agents == {"Code-Reviewer": AgentKind(*expected)}
    for word in ("permission-mode", "WebSearch", "the model sonnet"):
        assert word in unused(found)[f"{folder}/a.md"]


@pytest.mark.parametrize(
    ("header", "allowed"),
    [
        ("model: inherit", TOOLS),
        ("tools: *", TOOLS),
        ("tools: All tools", TOOLS),
        ("tools: []", ()),
        ("tools: WebSearch", ()),
        ('tools: ["Read", "MultiEdit"]', ("ReadFile", "EditFile")),
        ("tools:\n- read_file\n- mcp__db", ("ReadFile", "mcp__db__query")),
        ("tools: {write: true, bash: false}", ("WriteFile",)),
        ("tools: Bash(git log:*, x) Grep", ("Grep", "Bash", "StartJob")),
        ("disallowedTools: Write, Edit, Bash, mcp__*", ("ReadFile", "Grep")),
    ],
)
def test_tools_are_listed_in_many_ways(project, header, allowed):
    write(project / ".claude/agents/a.md", f"---\n{header}\n---\nWork.")
    agent = load_extensions(project, scratch_home()).agents["a"]
    assert tuple(filter(agent.allows, TOOLS)) == allowed


@pytest.mark.parametrize(
    ("written", "current", "chosen"),
    [
        ("", ModelSettings("openai/a"), None),
        ("deep", ModelSettings("openai/a"), "deep"),
        ("opus", ModelSettings("openai/a"), "deep"),
        ("haiku", ModelSettings("anthropic/claude-sonnet-4-6"), "claude-haiku-5-5"),
        ("sonnet", ModelSettings("anthropic/claude-sonnet-4-6"), None),
        ("haiku", ModelSettings("openai/a"), None),
        ("haiku", ModelSettings("anthropic/local", "http://127.0.0.1:1"), None),
        ("openai/b", ModelSettings("openai/a"), "openai/b"),
        ("groq/b", ModelSettings("openai/a"), None),
    ],
)
def test_its_model_is_never_at_a_provider_that_the_user_did_not_choose(written, current, chosen):
    config = Config(models={"deep": ModelSettings("anthropic/claude-opus-5")})
    assert AgentKind("a", "", "", model=written).model_name(config, current) == chosen
