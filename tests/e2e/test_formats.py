"""What users have stored or parse. Never regenerate a fixture: it stands for a released version."""

import json
import shutil
import typing
from pathlib import Path

import msgspec
import pytest

from swifty_tui.cli.main import main
from swifty_tui.conversation import entries
from swifty_tui.protocol import commands, events

FIXTURES = Path(__file__).parent / "fixtures"
FORMAT_1 = FIXTURES / "format-1"
RELEASED_FIELDS = json.loads((FIXTURES / "released-fields.json").read_text())


def concrete_events(base=events.Event):
    return [leaf for kind in base.__subclasses__() for leaf in concrete_events(kind) or [kind]]


def field_paths(kind, path=""):
    """Every tag and field below a type, such as `result.facts.read.path`."""
    if isinstance(kind, msgspec.inspect.StructType):
        for field in kind.fields:
            yield (name := f"{path or kind.tag}.{field.encode_name}")
            yield from field_paths(field.type, name)
        yield path or kind.tag
    for inner in getattr(kind, "types", None) or filter(None, [getattr(kind, "item_type", None)]):
        yield from field_paths(inner, path)


@pytest.mark.parametrize(
    ("name", "kinds"), [("log", typing.get_args(entries.Entry)), ("stream-json", concrete_events())]
)
def test_no_released_tag_or_field_is_renamed(name, kinds):
    assert [kind for kind in kinds if kind.__struct_config__.tag == kind.__name__] == []
    today = {path for kind in kinds for path in field_paths(msgspec.inspect.type_info(kind))}
    assert set(RELEASED_FIELDS[name]) - today == set()


@pytest.fixture
def released_home(home, project):
    """A conversation with spill, snip, summary, a pin, a rewind, an image and a delegated task."""
    shutil.copytree(FORMAT_1 / "swifty", home / ".swifty")
    shutil.copytree(FORMAT_1 / "shop", project, dirs_exist_ok=True)
    for log in home.rglob("*.jsonl"):
        log.write_text(moved(log.read_text(), home, project))


def moved(text, home, project):
    return text.replace("/home/user/shop", str(project)).replace("/home/user", str(home))


def test_format_1_shows_and_sends_what_it_did(released_home, start, server, home, project):
    server.script("Welcome back.")
    # Another model, since the stored reasoning is signed against the folder in which it was written.
    engine = start("anthropic", {"model": "anthropic/another", "vision": True}, continue_latest=True)
    shown = json.loads(msgspec.json.encode(engine.last(events.ConversationOpened).history))
    released = moved((FORMAT_1 / "history.jsonl").read_text(), home, project).splitlines()
    for event, line in zip(shown, released, strict=True):
        assert json.loads(line).items() <= event.items()

    engine.finish()
    *sent, _ = server.requests[0].messages
    *expected, _ = json.loads(moved((FORMAT_1 / "messages.json").read_text(), home, project))
    assert [[message.role, message.text] for message in sent] == expected
    assert sum(message.images for message in sent) == 1


def test_format_1_gives_back_its_originals_and_files(released_home, start, project):
    engine = start("anthropic", continue_latest=True)
    spilled = next(item for item in engine.listing() if item.state == "spilled")
    original = engine.ask(commands.ReadItem(spilled.item_id), events.ItemRead)
    assert Path(original.path).read_text().startswith("part 9\n")

    first = engine.ask(commands.ListRewindPoints(), events.RewindPointsListed).points[0]
    engine.ask(commands.Rewind(first.item_id, conversation=True, files=True), events.PromptReturned)
    assert (project / "cart.py").read_text() == "total = 1\n"
    assert not (project / "notes.md").exists()


def test_prune_keeps_the_edits_that_a_rewind_overwrote(released_home, home):
    outputs = home / ".swifty/tool_results/77ef7c5e"
    (outputs / "rewind_cart.py.x1.backup").write_text("mine")
    assert main(["prune", "--older-than", "-1", "--yes"]) == 0
    left = {path.name for path in outputs.rglob("*") if path.is_file()}
    assert left == {"rewind.a5bhrprf.backup", "rewind_cart.py.x1.backup", "log.jsonl"}


def test_format_1_opens_with_every_kind_of_entry(start, server, home):
    (home / ".swifty/sessions").mkdir(parents=True)
    shutil.copy(FIXTURES / "2027-01-02-0f1a2b3c.jsonl", (home / ".swifty/sessions"))
    server.script("Welcome back.")
    engine = start(resume_id="0f1a2b3c", flags={"model": "openai/scripted"})
    history = engine.last(events.ConversationOpened).history
    assert [event.text for event in history if isinstance(event, events.MessageAdded)] == [
        "Fix the total.",
        "Never touch migrations.",
        "Carry on.",
    ]
    assert sum(isinstance(event, events.ToolFinished) for event in history) == 7
    assert engine.last(events.TodosChanged).todos[0].text == "Fix the total"
    engine.finish()
    assert "The user's edit." in server.requests[0].text
    assert "Never touch migrations." in server.requests[0].text
    assert "A wrong turn." not in server.requests[0].text
