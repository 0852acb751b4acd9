import random
import time

from msgspec.structs import replace

from swifty_tui.protocol import commands, events, values
from swifty_tui.ui.panels.gauge import TICK, bar, sparkline
from swifty_tui.ui.screens.viewer import Viewer
from swifty_tui.ui.text import RAN
from tests.support.scenes import CHANGED, GAUGE, READY, SERVERS, WORKDAY, finished, gauge, status
from tests.support.ui import drive, whole_app


def test_the_bar_always_has_its_width_and_three_ticks():
    rng = random.Random(1)
    for _ in range(300):
        parts = {name: rng.randrange(90_000) for name in ("system", "tools", "chat", "results")}
        history = tuple(rng.randrange(10**6) for _ in range(rng.randrange(65)))
        shown, width = (
            replace(GAUGE, pressure=sum(parts.values()), history=history, **parts),
            rng.randint(8, 60),
        )
        assert bar(shown, width).cell_length == width
        assert bar(shown, width).plain.count(TICK) == 3
        assert sparkline(shown, width).cell_length == min(width, len(history))


async def test_the_cache_goes_cold_by_itself_and_the_gauge_gives_the_price():
    async with drive(whole_app(gauge(estimated=True, last_cache_miss="a snip"))) as ui:
        for text in ("~118.4k / 200k", "cache warm, 96% hit", "last miss: a snip", "summary in 48.6k"):
            await ui.see(text)
        await ui.emit(gauge(cache_warm_until=time.time() + 0.2))
        await ui.see("resends 118.4k for $0.44")
        assert "cache cold" in ui.text()


async def test_keys_and_gauge_updates_cost_no_layout_pass():
    async with drive(whole_app(*WORKDAY)) as ui:
        await ui.type("a")
        await ui.pilot.wait_for_scheduled_animations()
        await ui.see("› a")
        passes = []
        ui.app.main.screen_layout_refresh_signal.subscribe(ui.app.main, passes.append, immediate=True)
        await ui.type("bcd")
        await ui.emit(gauge(pressure=120_000), finished(9))
        await ui.see("120k / 200k")
        await ui.pilot.wait_for_scheduled_animations()
        assert passes == []


async def test_narrow_terminals_fold_the_panels_and_open_them_on_their_keys():
    async with drive(whole_app(*WORKDAY), (80, 24)) as ui:
        await ui.see("59% 118.4k / 200k")
        assert "MCP servers" not in ui.text()
        await ui.click_on("F3 servers")
        await ui.see("sign-in needed")
        await ui.press("escape")
        await ui.until(lambda: "MCP servers" not in ui.text())
        assert ui.backend.commands == []
        await ui.pilot.resize_terminal(120, 30)
        await ui.see("MCP servers")


async def test_the_gauge_is_drawn_when_its_panel_opens_just_as_an_event_arrives():
    async with drive(whole_app(*WORKDAY), (80, 24)) as ui:
        await ui.see("118.4k")
        ui.app.main._compositor.update_widgets({ui.app.main.servers.menu})
        ui.app.main.toggle_panels()
        assert ui.app.main.servers.size  # makes Textual forget that the panels are new on the screen
        await ui.see("results")


async def test_a_failed_server_is_announced_once_while_folded_and_explained_in_full():
    failed = events.ServersChanged((values.ServerRow("db", "failed", "it exited; " * 3 + "unlicensed"),))
    async with drive(whole_app(READY, failed, failed), size=(99, 24)) as ui:
        await ui.see("unlicensed")
        assert ui.text().count("MCP server db: failed") == 1
        await ui.press("f3")
        await ui.until(lambda: ui.text().count("unlicensed") == 2)


async def test_servers_are_switched_by_space_or_click_also_among_seventy():
    many = tuple(values.ServerRow(f"server-{number}", "ready") for number in range(66))
    async with drive(whole_app(READY)) as ui:
        await ui.see("swifty-tui mcp add")
        await ui.emit(events.ServersChanged(SERVERS + many))
        await ui.click_on("postgres")
        await ui.type(*["pagedown"] * 15)
        await ui.press("space")
        await ui.see("server-65")
        assert ui.backend.commands == [
            commands.ToggleServer("postgres", enabled=True),
            commands.ToggleServer("server-65", enabled=False),
        ]


async def test_a_server_opens_with_its_tools_resources_prompts_and_log():
    tool = values.ServerTool("mcp__github__get_issue", "Gets [/x] one", True, False, 90)
    details = events.ServerDescribed(
        SERVERS[0], (tool,), (values.Named("repo://shop"),), (values.Named("triage"),), "\x1b[1mstarted"
    )
    async with drive(whole_app(*WORKDAY)) as ui:
        await ui.press("f3")
        await ui.click_on("enter open")
        await ui.until(lambda: ui.backend.commands)
        await ui.emit(details)
        await ui.see("Gets [/x] one")
        await ui.press("space", "r")
        for text in ("repo://shop", "triage", "│ started"):
            await ui.press("right")
            await ui.see(text)
        assert ui.backend.commands == [
            commands.DescribeServer("github"),
            commands.ToggleServerTool("github", tool.name, enabled=False),
            commands.ReconnectServer("github"),
        ]


async def test_activity_shows_progress_and_steps_and_stops_jobs():
    def panel():
        return "\n".join(line[-26:] for line in ui.text().splitlines())

    async with drive(whole_app(status(scripted=True))) as ui:
        await ui.see("scripted model")
        await ui.emit(
            events.ToolStarted("a", "Agent", {}, label=values.CallLabel("task", "survey")),
            events.ToolProgressed("a", "old\nreading files\n"),
            finished(-1, "Grep", {"pattern": "price"}, parent_call_id="a"),
            events.JobsChanged((values.Job(7, "npm run dev", 0), values.Job(8, "ended", 0, 1))),
        )
        await ui.until(
            lambda: all(text in panel() for text in ("Agent survey", "reading files", "  ✓ Grep price"))
        )
        assert "ended" not in panel()
        await ui.press("ctrl+t", "down", "down", "down", "enter")
        await ui.click_on("job npm")
        assert ui.backend.commands == []
        await ui.click_on("[stop]")
        assert ui.backend.commands == [commands.StopJob(7)]


async def test_a_marker_from_a_resumed_conversation_opens_the_original():
    history = (finished(3), events.ItemsMarked((values.ItemMark(3, "snipped", False, 8_120),)))
    async with drive(whole_app(READY, events.ConversationOpened("id", history))) as ui:
        await ui.press("ctrl+t", "down", "enter")
        await ui.until(lambda: isinstance(ui.app.screen, Viewer))
        await ui.until(lambda: ui.backend.commands == [commands.ReadItem(3)])


async def test_code_of_88_columns_does_not_wrap_beside_the_panels():
    line = "total = " + "1 + " * 19 + "last"
    diff = f"@@ -1000 +1000 @@\n-old\n+{line.replace('last', 'edit')}\n"
    shown = (events.ReplyFinished(8, f"```python\n{line}\n```"), finished(9, "EditFile", diff=diff))
    async with drive(whole_app(*WORKDAY, *shown), (120, 40)) as ui:
        for text in ("Context", "Changed files", "Tool activity", "MCP servers", line, line[:-4] + "edit"):
            await ui.see(text)
        assert len(line) == 88


async def test_changed_files_are_listed_or_counted_until_another_conversation_opens():
    async with drive(whole_app(*WORKDAY), (120, 24)) as ui:
        await ui.click_on("D old_cart.py")
        await ui.until(lambda: ui.backend.commands == [commands.ShowDiff("conversation")])
        await ui.emit(events.DiffShown("conversation", CHANGED))
        await ui.see("total = 0")
        await ui.press("escape")
        await ui.emit(events.ConversationOpened(READY.status.conversation_id))  # a rewind
        assert "D old_cart.py" in ui.text()
        await ui.pilot.resize_terminal(80, 24)
        await ui.see("3 files +2 −2")
        await ui.emit(events.ConversationOpened("next"))
        await ui.until(lambda: "3 files" not in ui.text())


async def test_a_narrow_terminal_still_says_that_the_cache_is_kept_warm():
    async with drive(whole_app(gauge(keeps_warm_until=4e9)), (80, 24)) as ui:
        await ui.see("cache kept warm")


async def test_a_pipeline_gets_no_tick_in_the_activity_panel():
    async with drive(whole_app(READY, finished(2, arguments={"command": "pytest | tail"}))) as ui:
        await ui.press("ctrl+t")
        await ui.until(lambda: ui.text().count(f"{RAN} Bash") == 2)


async def test_activity_adds_up_the_calls_and_lists_them_only_when_asked():
    history = [finished(n, "Grep", {"pattern": f"word{n}"}, failed=n < 2, seconds=0.1) for n in range(700)]
    async with drive(whole_app(READY, events.ConversationOpened("id", tuple(history)))) as ui:
        await ui.see("700 Grep")
        assert ui.line_with("700 Grep").endswith("×2 1m 10s ") and ui.text().count("word699") == 1
        await ui.click_on("700 Grep")
        await ui.until(lambda: ui.text().count("word699") == 2)
        await ui.press("escape")
        await ui.see("700 Grep")


async def test_the_prompt_says_whether_commands_are_confined():
    on, off = values.Protection("on"), values.Protection("off")
    async with drive(whole_app(status(mode="auto"))) as ui:
        await ui.see("auto · sandbox starting")
        await ui.emit(status(mode="auto", confined=True, sandbox=on, checkpoints=on, effort="high"))
        await ui.see("auto · sandboxed · openai/my-model · high")
        await ui.emit(status(mode="auto", sandbox=off, checkpoints=on))
        await ui.see("auto · not sandboxed")


async def test_an_unknown_cache_rate_is_left_out_and_missing_checkpoints_are_not():
    off = status(checkpoints=values.Protection("off", "The project has too many files."))
    async with drive(whole_app(off, gauge(cache_hit_rate=None))) as ui:
        await ui.see("cache warm")
        assert "hit" not in ui.line_with("cache warm")
        await ui.click_on("checkpoints off")
        await ui.see("off: The project has too many files.")
        assert "not known" in ui.line_with("Cache hits")
