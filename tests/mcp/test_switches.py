import asyncio
import random

import msgspec
import pytest

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import write_private
from swifty_tui.llm.tokens import count_tokens
from swifty_tui.protocol.commands import ReconnectServer, ToggleServer, ToggleServerTool
from swifty_tui.tools.deferred.announcement import describe_catalogue
from tests.support.home import scratch_home
from tests.support.mcp_harness import Session, is_running, plain_server, until


@pytest.mark.parametrize("command", [ToggleServer("s", False), ToggleServerTool("s", "mcp__s__hang", False)])
async def test_switching_off_refuses_running_approved_and_new_calls(project, command):
    async with Session(project, {"s": plain_server()}) as session:
        approved = await session.prepare("mcp__s__hang")
        running = asyncio.create_task(session.call("mcp__s__hang"))
        await until(lambda: "called hang" in session.log())
        await session.hub.handle(command)
        assert not session.registry.available("mcp__s__hang")
        for call in (running, approved.run(), session.call("CallTool", name="mcp__s__hang", arguments={})):
            with pytest.raises(ToolError, match="The user has switched off"):
                await call
        assert session.log().count("called hang") == 1


async def test_choices_are_remembered_and_override_the_configuration(project):
    servers = {"a": plain_server(), "b": msgspec.structs.replace(plain_server(), disabled=True)}
    async with Session(project, servers) as session:
        assert [row.state for row in session.hub.rows(())] == ["ready", "off"]
        for command in (
            ToggleServer("a", False),
            ToggleServer("b", True),
            ToggleServerTool("b", "mcp__b__echo", False),
        ):
            await session.hub.handle(command)
    async with Session(project, servers) as session:
        assert [row.state for row in session.hub.rows(())] == ["off", "ready"]
        assert [tool.name for tool in session.hub.describe("b", ()).tools if not tool.enabled] == [
            "mcp__b__echo"
        ]
        await session.hub.handle(ToggleServerTool("b", "mcp__b__echo", True))
        assert session.registry.available("mcp__b__echo")
    assert [path.name for path in project.iterdir()] == [".git"]


async def test_damaged_choices_are_reported_and_stop_nothing(project):
    write_private(scratch_home().project_state(project) / "mcp.json", b"{")
    async with Session(project, {"s": plain_server()}) as session:
        assert session.row().state == "ready"
        assert "mcp.json" in session.host.notices[0]


async def test_a_row_counts_what_the_server_costs(project):
    async with Session(project, {"s": plain_server()}) as session:
        deferred, loaded = session.row(), session.row(loaded={"mcp__s__echo"})
        echo = session.hub.describe("s", ()).tools[0]
        assert (deferred.tools_loaded, loaded.tools_loaded, loaded.tools_total) == (0, 1, 11)
        assert 0 < deferred.tokens == loaded.tokens - echo.tokens
        await session.hub.handle(ToggleServer("s", False))
        assert session.row(loaded={"mcp__s__echo"}).tokens == 0


async def test_any_run_of_switches_ends_in_the_last_one_with_nothing_left_over(project):
    chance = random.Random(4)
    plain = plain_server()
    args = ("-c", 'echo $$ >> pids; exec "$@"', "sh", plain.command, *plain.args)
    async with Session(project, {"s": msgspec.structs.replace(plain, command="sh", args=args)}) as session:
        for _ in range(60):
            await session.hub.handle(
                chance.choice([ToggleServer("s", False), ToggleServer("s", True), ReconnectServer("s")])
            )
            await asyncio.sleep(chance.choice([0, 0, 0.001, 0.01, 0.05]))
        await session.hub.handle(ToggleServer("s", True))
        await session.hub.wait_ready(90)
        assert "echo" in await session.text("mcp__s__echo")
        pids = (project / "pids").read_text().split()
        assert list(filter(is_running, pids)) == pids[-1:]
    assert not is_running(pids[-1])
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_server_can_be_switched_off_at_any_step_of_its_start(project):
    complaints = []
    asyncio.get_running_loop().set_exception_handler(lambda loop, context: complaints.append(context))
    async with Session(project, {"s": plain_server()}) as session:
        for steps in range(25):
            await session.hub.close()
            session.hub.start()
            for _ in range(steps):
                await asyncio.sleep(0)
    assert (session.row().state, complaints) == ("off", [])
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.parametrize("budget", [100, 5_000])
async def test_the_panel_counts_the_announcement_that_is_sent(project, budget):
    tools = [{"name": f"tool_{number}", "inputSchema": {"type": "object"}} for number in range(290)]
    async with Session(project, {"s": plain_server(tools=tools)}) as session:
        names = sorted(tool.spec.name for tool in session.hub.tools()["s"])
        sent = describe_catalogue({}, {"s": names}, budget)
        assert session.hub.rows((), budget)[0].tokens == count_tokens(sent)
