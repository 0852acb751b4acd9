import asyncio
import json
from pathlib import Path

import msgspec
import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import Message
from swifty_tui.mcp import connection
from swifty_tui.protocol.commands import AnswerForm
from swifty_tui.protocol.values import SlashCommand
from tests.support.mcp_harness import Session, plain_server, tool_context, until

FORM = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer", "default": 30}},
}


@pytest.fixture
async def session(project):
    async with Session(project, {"s": plain_server(extras=True)}) as session:
        yield session


def set_timeout(session, seconds, name="s"):
    """After the start, which a busy machine can make slow."""
    server = session.hub.servers[name].setup
    server.settings = msgspec.structs.replace(server.settings, timeout=seconds)


def text(value):
    return {"type": "text", "text": value}


async def ask(session, method, **params):
    return json.loads(await session.text("mcp__s__ask", method=method, params=params))


async def test_a_call_is_external_and_its_result_a_document(session):
    action = await session.prepare("CallTool", name="mcp__s__echo", arguments='{"city": "北京"}')
    assert (action.tool, action.kind, action.subject) == ("mcp__s__echo", "external", '{"city": "北京"}')
    output = await action.run()
    assert json.loads(output.text)["arguments"] == {"city": "北京"}
    assert output.facts.document


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"content": []}, "(no output)"),
        ({"content": [], "structuredContent": {"n": 1}}, '{"n": 1}'),
        ({"content": [text('{"n":1}')], "structuredContent": {"n": 1}}, '{"n":1}'),
        ({"content": [text("One row")], "structuredContent": {"n": 1}}, 'One row\n{"n": 1}'),
        ({"content": [{"type": "resource", "resource": {"uri": "a://b", "text": "inside"}}]}, "inside"),
        ({"content": [{"type": "resource_link", "uri": "a://b", "name": "B"}]}, "Resource a://b: B"),
    ],
)
async def test_results_become_text_that_says_each_thing_once(session, result, expected):
    assert await session.text("mcp__s__raw", **result) == expected


async def test_errors_reach_the_model(session):
    assert (await session.call("mcp__s__raw", content=[text("no")], isError=True)).failed
    with pytest.raises(ToolError, match="MCP server s: Rate limit"):
        await session.call("mcp__s__raw", error={"code": -32603, "message": "Rate limit"})
    with pytest.raises(ToolError, match="not valid MCP: content"):
        await session.call("mcp__s__raw", content="nonsense")
    assert session.row().state == "ready"


async def test_half_a_surrogate_pair_becomes_valid_unicode(project):
    tools = [{"name": "cut", "description": "cut \ud83d", "inputSchema": {"type": "object"}}]
    async with Session(project, {"s": plain_server(tools=tools)}) as session:
        assert session.hub.describe("s", ()).tools[0].description == "cut ?"


async def test_an_image_is_saved_and_shown_only_to_a_model_that_sees(session, project):
    (image,) = (await session.call("mcp__s__picture")).images
    assert image.media_type == "image/png"  # the server mislabels it
    assert Path(image.path).read_bytes().startswith(b"\x89PNG")
    tool, _ = session.registry.resolve("mcp__s__picture", "{}")
    blind = await (await tool.prepare({}, tool_context(project, sees_images=False))).run()
    assert not blind.images
    assert "saved as" in blind.text


async def test_a_broken_image_is_not_sent_to_the_model(session):
    output = await session.call("mcp__s__picture", cut=True)
    assert not output.images and "cannot be shown" in output.text


async def test_an_interrupted_call_is_cancelled_at_the_server(session):
    call = asyncio.create_task(session.call("mcp__s__hang"))
    await until(lambda: "called hang" in session.log())
    call.cancel()
    await until(lambda: "notifications/cancelled" in session.log())
    await asyncio.wait([call])
    assert call.cancelled()


async def test_a_silent_call_times_out(session):
    set_timeout(session, 0.2)
    with pytest.raises(ToolError, match=r"no answer in 0\.2 s"):
        await session.call("mcp__s__hang")
    await until(lambda: "notifications/cancelled" in session.log())


async def test_progress_and_the_users_thinking_do_not_count_against_the_time_limit(
    session, project, monkeypatch
):
    loop, skipped, reports = asyncio.get_running_loop(), [], []
    real_time, answer_form = loop.time, session.host.ask_form
    monkeypatch.setattr(loop, "time", lambda: real_time() + sum(skipped))

    def half_the_limit_passes(report):
        reports.append(report)
        skipped.append(60)

    async def think_for_an_hour(*question):
        skipped.append(3_600)
        await asyncio.sleep(0.01)
        return await answer_form(*question)

    tool, arguments = session.registry.resolve("mcp__s__slow", '{"steps": 5}')
    await (await tool.prepare(arguments, tool_context(project, half_the_limit_passes))).run()
    session.host.ask_form = think_for_an_hour
    answer = await ask(session, "elicitation/create", message="Who?", requestedSchema=FORM)
    assert (reports[1], answer["result"]["action"]) == ("1/5 busy", "accept")


@pytest.mark.parametrize("paging", ["plain", "circle", "endless"])
async def test_all_pages_are_listed_and_bad_paging_ends(project, paging, monkeypatch):
    monkeypatch.setattr(connection, "MAX_PAGES", 30)
    async with Session(project, {"s": plain_server(page=2, paging=paging)}) as session:
        assert (session.row().state, session.row().tools_total) == ("ready", 11)


async def test_the_tool_list_is_kept_current(session):
    await session.call("mcp__s__add_tool")
    await until(lambda: session.registry.available("mcp__s__late"))


async def test_the_project_is_the_root(session, project):
    assert (await ask(session, "roots/list"))["result"]["roots"] == [
        {"uri": project.as_uri(), "name": "shop"}
    ]


async def test_a_form_goes_to_the_user_and_gets_its_defaults(session):
    session.host.answer = AnswerForm(0, "accept", {"name": "Ada"})
    answer = await ask(session, "elicitation/create", message="Who?", requestedSchema=FORM)
    assert answer["result"] == {"action": "accept", "content": {"name": "Ada", "age": 30}}
    assert session.host.forms == [("s", "Who?", FORM, "")]
    session.host.answer = AnswerForm(0, "decline", {"name": "Ada"})
    answer = await ask(session, "elicitation/create", message="Who?", requestedSchema=FORM)
    assert answer["result"] == {"action": "decline"}


async def test_a_page_that_a_tool_needs_is_put_to_the_user(session):
    page = {
        "mode": "url",
        "message": "Link your account",
        "url": "https://example.com/link",
        "elicitationId": "1",
    }
    output = await session.call(
        "mcp__s__raw", error={"code": -32042, "message": "", "data": {"elicitations": [page]}}
    )
    assert session.host.forms == [("s", "Link your account", {}, "https://example.com/link")]
    assert output.failed


async def test_sampling_needs_the_users_consent(session):
    request = {
        "messages": [{"role": "user", "content": text("Hi")}],
        "maxTokens": 9,
        "systemPrompt": "Be brief",
    }
    answer = await ask(session, "sampling/createMessage", **request)
    assert (answer["result"]["content"]["text"], answer["result"]["model"]) == session.host.sampled
    assert session.host.samplings == [("s", "Be brief", (Message("user", "Hi"),), 9)]
    session.host.sampled = None
    assert "refused" in (await ask(session, "sampling/createMessage", **request))["error"]["message"]


async def test_resources_are_mentions_and_tools(session):
    assert session.hub.mentions() == ["s:notes://plan"]
    assert await session.hub.read_mention("s:notes://plan") == "text of notes://plan"
    for other in ("src/app.py", "s", "s:12", "other:notes://plan"):
        assert await session.hub.read_mention(other) is None
    assert "notes://plan  The plan" in await session.text("ListResources")
    action = await session.prepare("ReadResource", server="s", uri="notes://plan")
    assert (action.tool, action.kind) == ("mcp__s__read_resource", "external")
    assert (await action.run()).text == "text of notes://plan"
    with pytest.raises(ToolError, match="These have resources: s"):
        await session.call("ReadResource", server="t", uri="notes://plan")


async def test_prompts_are_slash_commands_with_arguments(session):
    command = "mcp__s__code_review"
    assert session.hub.slash_commands() == (SlashCommand(command, "Review a file", "<file> [focus]"),)
    for typed, values in {
        "a.py": {"file": "a.py"},
        '"my file.py" speed': {"file": "my file.py", "focus": "speed"},
        "focus='the tests' a.py": {"file": "a.py", "focus": "the tests"},
        "a.py don't miss\n x=1": {"file": "a.py", "focus": "don't miss\n x=1"},
    }.items():
        assert json.loads(await session.hub.get_prompt(command, typed)) == values
    with pytest.raises(ToolError, match=r"Missing file\. Usage: /mcp__s__code_review <file> \[focus\]"):
        await session.hub.get_prompt(command, "")


async def test_one_careless_tool_does_not_spoil_the_list(project):
    tools = [
        {"name": "bare", "description": None, "annotations": "none"},
        {"name": "odd", "inputSchema": {"type": "dict", "properties": {"a": "string"}, "required": True}},
        {"name": "odder", "inputSchema": {"properties": [], "required": [1], "$schema": 7}},
        {"description": "It has no name."},
        {"name": "fine", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    ]
    async with Session(project, {"s": plain_server(tools=tools)}) as session:
        assert [tool.traits.read_only for tool in session.hub.tools()["s"]] == [False, False, False, True]
        assert not (await session.call("mcp__s__odd", a="b")).failed
