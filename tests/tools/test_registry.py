import json
import re
from dataclasses import dataclass

import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import ToolSpec
from swifty_tui.llm.tokens import count_tool
from swifty_tui.tools.arguments import check_arguments
from swifty_tui.tools.builtin import built_in_tools
from swifty_tui.tools.interface import Traits
from swifty_tui.tools.registry import ToolRegistry
from tests.support.mcp_harness import Session, listening_socket, plain_server

SCHEMA = {
    "type": "object",
    "properties": {
        "path": {"type": "string"},
        "limit": {"type": "integer", "minimum": 1},
        "all": {"type": "boolean"},
        "owner": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
    },
    "required": ["path"],
    "additionalProperties": False,
    "$defs": {"row": {"type": "object", "properties": {"n": {"type": "number"}}}},
}


@dataclass
class Described:
    spec: ToolSpec
    traits: Traits


@pytest.fixture
def registry(project):
    core = Described(ToolSpec("Read", "", SCHEMA), Traits(always_loaded=True))
    deferred = Described(ToolSpec("Rare", "", SCHEMA), Traits())
    return Session(project, {}, [core, deferred]).registry


def test_nothing_is_said_of_servers_until_one_is_configured(project):
    without = Session(project, {}, built_in_tools(["user"])).registry
    assert "ToolSearch" not in str(without.always_loaded) and without.catalogue() == {}
    offered = without.always_loaded[-1].description
    assert all(f"{name}(" in offered for name in ("WebFetch", "TodoWrite", "StartJob", "Agent", "AskUser"))
    assert without.resolve("ToolSearch", '{"query": "job"}')[0].spec.name == "ToolSearch"

    configured = Session(project, {"s": plain_server()}, built_in_tools(["user"])).registry
    assert [spec.name for spec in configured.always_loaded[-2:]] == ["ToolSearch", "CallTool"]
    assert sum(map(count_tool, configured.always_loaded[-2:])) <= 250


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("Bash", {"command": "rm -r out", "workdir": "web"}),
        ("CallTool", {"name": "Bash", "arguments": {"command": "rm -r out"}, "workdir": "web"}),
        ("CallTool", {"name": "Bash", "command": "rm -r out", "workdir": "web"}),
    ],
)
def test_an_argument_that_the_tool_lacks_is_refused(project, name, written):
    with pytest.raises(ToolError, match="do not include workdir"):
        Session(project, {}, built_in_tools()).registry.resolve(name, json.dumps(written))


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("Rare", {"path": "a"}),
        ("Rare", '{"path": "a"}'),
        ("CallTool", {"name": "Rare", "arguments": {"path": "a"}}),
        ("CallTool", {"name": "Rare", "arguments": '{"path": "a"}'}),
        ("CallTool", {"name": "Rare", "path": "a"}),
        ("CallTool", {"name": "CallTool", "arguments": {"name": "Rare", "arguments": {"path": "a"}}}),
    ],
)
def test_every_way_of_calling_reaches_the_real_tool(registry, name, written):
    tool, arguments = registry.resolve(name, json.dumps(written))
    assert (tool.spec.name, arguments) == ("Rare", {"path": "a"})


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"limit": "5", "all": "True", "owner": "7"}, {"limit": 5, "all": True, "owner": 7}),
        ({"limit": 5.0}, {"limit": 5}),
        ({"limit": None, "owner": None}, {"owner": None}),
        ({"rows": '[{"n": "1.5"}]'}, {"rows": [{"n": 1.5}]}),
        ({"path": 404}, {"path": "404"}),
        ({"path": "[1]"}, {"path": "[1]"}),
    ],
)
def test_harmless_slips_are_mended(registry, written, meant):
    _, arguments = registry.resolve("Read", json.dumps({"path": "a"} | written))
    assert json.dumps(arguments) == json.dumps({"path": "a"} | meant)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("", "'path' is a required property"),
        ('{"path": null}', "path: None is not of type 'string'"),
        ('{"path": "a", "limit": true}', "limit: True is not of type 'integer'"),
        ('{"path": "a", "limit": 0}', "limit: 0 is less than the minimum of 1"),
        ('{"path": "a", "rows": [{"n": "x"}]}', "rows[0].n: 'x' is not of type 'number'"),
        ('{"path": "a", "pth": 1}', "'pth' was unexpected"),
        ('{"path": "a', "not valid JSON"),
        ('{"path": "\\ud83d"}', "not valid JSON"),
        ('{"path": "a", "limit": NaN}', "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        pytest.param('{"path": ' + "[" * 975 + "]" * 975 + "}", "nested more than", id="nearly too deep"),
        ("[]", "must be a JSON object"),
    ],
)
def test_bad_arguments_get_the_cause_and_the_schema(registry, written, cause):
    with pytest.raises(ToolError, match=re.escape(cause)) as refusal:
        registry.resolve("Read", written)
    assert json.loads(str(refusal.value).partition("Schema: ")[2]) == SCHEMA


def test_a_wrong_name_gets_a_suggestion(registry):
    with pytest.raises(ToolError, match="Did you mean Read"):
        registry.resolve("read", "{}")
    with pytest.raises(ToolError, match="'name' is a required property"):
        registry.resolve("CallTool", "{}")


def test_a_remote_reference_is_never_fetched():
    with listening_socket() as listener:
        reference = {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/schema"}
        assert check_arguments({"a": 1}, ToolSpec("T", "", {"properties": {"a": reference}})) == {"a": 1}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "part", [{"type": "str"}, {"pattern": "(a+)+$"}, {"$ref": "#/properties/a"}, {"enum": 1}, {"$ref": 1}]
)
def test_a_schema_that_cannot_be_checked_is_left_to_its_server(part):
    arguments = {"a": "a" * 100 + "!"}
    assert check_arguments(arguments, ToolSpec("T", "", {"properties": {"a": part}})) == arguments


async def test_a_registry_can_leave_out_tools_of_any_origin(project):
    async with Session(project, {"s": plain_server()}) as session:
        kept, left_out, *_ = session.registry.catalogue()["s"]
        registry = ToolRegistry(built_in_tools(), session.hub, allows={"Grep", kept}.__contains__)
        assert registry.catalogue() == {"s": (kept,)} and registry.available("Grep")
        assert not any(map(registry.available, ["Bash", "WebFetch", left_out]))
