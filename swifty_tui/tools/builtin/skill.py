"""LoadSkill, the list of skills that the model is given, and the text of a loaded one."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home
from swifty_tui.base.text import first_line, valid_unicode
from swifty_tui.extensions.documents import MAX_DESCRIPTION_CHARS
from swifty_tui.extensions.prompts import Skill
from swifty_tui.llm.tokens import count_tokens
from swifty_tui.tools.interface import (
    Action,
    ResultFacts,
    ToolContext,
    ToolOutput,
    Traits,
    argument,
    field,
    tool_spec,
)

HEADING = "Skills. When one fits the task, first read it with LoadSkill(name):"
DESCRIPTION_LENGTHS = (MAX_DESCRIPTION_CHARS, 400, 250, 160, 100, 60)


class LoadSkill:
    traits = Traits(
        "skill", read_only=True, needs="skills", subject=argument("name"), usage="LoadSkill(name)"
    )
    spec = tool_spec(
        "LoadSkill",
        "Load a skill's instructions. With an unknown name, lists every skill.",
        {"name": field("string")},
    )

    async def prepare(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        offered = _offered(context.skills)
        skill = offered.get(arguments["name"].removeprefix("/"))
        if skill is None:
            names = ", ".join(offered) or "none"
            raise ToolError(f"There is no skill named {arguments['name']!r}. The skills are: {names}.")
        text = skill_text(replace(skill, body=skill.expand()), context.home)
        output = ToolOutput(text, facts=ResultFacts(skill=skill.name, document=True))

        async def run() -> ToolOutput:
            return output

        return Action(self.spec.name, "none", skill.name, run)


def skill_text(skill: Skill, home: Home) -> str:
    folder = valid_unicode(home.shorten(skill.folder))
    return f'<skill name="{skill.name}">\nIts relative paths start from {folder}\n\n{skill.body}\n</skill>'


def skills_listing(skills: Mapping[str, Skill], budget_tokens: int) -> str:
    descriptions = {name: skill.description for name, skill in _offered(skills).items()}
    return listing(HEADING, descriptions, budget_tokens)


def listing(heading: str, descriptions: Mapping[str, str], budget_tokens: int) -> str:
    """Returns the fullest list of names and descriptions that fits, or "" if there is no name or no room."""
    texts = (f"{heading}\n{body}" for body in _ever_shorter(descriptions))
    return next((text for text in texts if count_tokens(text) <= budget_tokens), "")


def _ever_shorter(descriptions: Mapping[str, str]) -> Iterator[str]:
    if not descriptions:
        return
    for length in DESCRIPTION_LENGTHS:
        yield "\n".join(f"- {name}: {first_line(text, length)}" for name, text in descriptions.items())
    names = list(descriptions)
    yield ", ".join(names)
    while names := names[: len(names) * 3 // 4]:
        yield f"{', '.join(names)} and {len(descriptions) - len(names)} more"


def _offered(skills: Mapping[str, Skill]) -> dict[str, Skill]:
    return {name: skill for name, skill in skills.items() if not skill.user_only}
