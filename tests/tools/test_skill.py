from pathlib import Path

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.extensions.prompts import Skill
from swifty_tui.llm.tokens import count_tokens
from swifty_tui.tools.builtin.skill import LoadSkill, skills_listing
from swifty_tui.tools.interface import ResultFacts
from tests.support.tools import tool_context

SKILLS = {
    "review": Skill("review", "Reviews a change", Path("/skills/review"), "Read the diff twice."),
    "deploy": Skill("deploy", "Ships it", Path("/skills/deploy"), "Push.", user_only=True),
}


async def test_loading_gives_the_body_and_where_its_files_are():
    action = await LoadSkill().prepare({"name": "review"}, tool_context(Path(), skills=SKILLS))
    output = await action.run()
    assert (action.kind, output.facts) == ("none", ResultFacts(skill="review", document=True))
    assert "Read the diff twice." in output.text
    assert "/skills/review" in output.text


@pytest.mark.parametrize("name", ["reveiw", "deploy"])
async def test_a_name_the_model_may_not_load_gets_the_list(name):
    with pytest.raises(ToolError, match=r"The skills are: review\.$"):
        await LoadSkill().prepare({"name": name}, tool_context(Path(), skills=SKILLS))


def test_the_listing_has_only_names_and_descriptions():
    assert skills_listing(SKILLS, 1_000).splitlines()[1:] == ["- review: Reviews a change"]
    assert skills_listing({}, 1_000) == ""


@pytest.mark.parametrize(
    ("budget", "ending"), [(9_000, "word end"), (2_000, "…"), (300, "task-49"), (60, "more")]
)
def test_descriptions_shrink_before_names_go(budget, ending):
    skills = {f"task-{n}": Skill(f"task-{n}", "word " * 100 + "end", Path(), "") for n in range(50)}
    listing = skills_listing(skills, budget)
    assert count_tokens(listing) <= budget
    assert listing.endswith(ending)
