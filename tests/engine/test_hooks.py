import json
from contextlib import nullcontext

import pytest

from swifty_tui.config.schema import Hook, HookSettings
from swifty_tui.conversation.archive import start_conversation
from swifty_tui.engine.hooks import MAX_OUTPUT_BYTES, Hooks
from swifty_tui.engine.limits import Continuation
from tests.support.home import scratch_home
from tests.support.permissions import permissions
from tests.support.sandbox import runner


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def hooks(project, warnings):
    def hooks(**events):
        settings = {
            event: tuple(Hook(hook) if isinstance(hook, str) else hook for hook in listed)
            for event, listed in events.items()
        }
        conversation = start_conversation(project, scratch_home())
        return Hooks(
            HookSettings(**settings),
            conversation,
            runner(project),
            permissions(project),
            nullcontext,
            warnings.append,
        )

    return hooks


async def test_a_hook_gets_the_facts_as_data(hooks, project):
    runner = hooks(before_tool=["cat > seen.json"])
    arguments = {"command": "$(touch made) 中 \udc80"}
    assert await runner.before_tool("Bash", arguments) is None
    assert json.loads((project / "seen.json").read_text()) == {
        "event": "before_tool",
        "project": str(project),
        "conversation_id": runner.conversation.id,
        "log_path": str(runner.conversation.log.path),
        "permission_mode": "default",
        "tool": "Bash",
        "arguments": arguments,
    }
    assert not (project / "made").exists()


async def test_the_first_refusal_ends_the_asking(hooks, project):
    refusal = await hooks(before_tool=["true", "echo not on $((2+3)) >&2; exit 2", "touch late"]).before_tool(
        "Bash", {}
    )
    assert refusal.endswith("not on 5")
    assert not (project / "late").exists()


@pytest.mark.parametrize(
    ("hook", "reason"),
    [
        (Hook("./missing"), "status 127"),
        (Hook("kill $$"), "exited"),
        (Hook("sleep 60", timeout=0.1), "timed out"),
    ],
)
async def test_a_guard_that_breaks_refuses(hooks, hook, reason):
    assert reason in await hooks(before_tool=[hook]).before_tool("Bash", {})


async def test_a_guard_that_cannot_start_refuses(hooks, project):
    project.rename(project.with_name("moved"))
    assert "could not start" in await hooks(before_tool=["true"]).before_tool("Bash", {})


@pytest.mark.parametrize(("tool", "runs"), [("EditFile", True), ("mcp__db__drop", True), ("Bash", False)])
async def test_a_hook_runs_for_the_tools_it_names(hooks, tool, runs):
    refusal = await hooks(before_tool=[Hook("false", tools="EditFile | mcp__db__*")]).before_tool(tool, {})
    assert bool(refusal) == runs


async def test_what_follows_a_tool_reaches_the_model(hooks):
    runner = hooks(after_tool=["true", "echo formatted; echo noise >&2", "echo E501 >&2; exit 1"])
    added = await runner.after_tool("EditFile", {}, "x" * 1_000_000, False)
    assert added.count("<hook-output>") == 2
    assert "formatted" in added and "status 1.\nE501" in added and "noise" not in added


async def test_output_is_bounded(hooks):
    added = await hooks(after_tool=["head -c 20000000 /dev/zero"]).after_tool("Bash", {}, "", False)
    assert len(added) < MAX_OUTPUT_BYTES + 100
    assert "19MB more left out" in added


async def test_hooks_give_a_summary_its_focus_and_a_broken_one_only_warns(hooks, warnings):
    runner = hooks(before_compaction=["grep -o manual", "echo broken; exit 1", "echo the schema"])
    assert await runner.before_compaction("manual") == "manual\nthe schema"
    assert warnings == ["The before_compaction hook `echo broken; exit 1` exited with status 1. broken"]


async def test_the_first_offer_wins(hooks, project, warnings):
    offer = """echo '{"text": "Go on", "kind": "verify", "visible": false}'"""
    assert await hooks(stop=["echo done", offer, "touch late"]).on_stop("Done.", 0) == Continuation(
        "Go on", "verify", False
    )
    assert not (project / "late").exists() and not warnings


@pytest.mark.parametrize("command", ["exit 2", "echo '{broken'", """echo '{"text": " "}'"""])
async def test_a_broken_stop_hook_warns_and_offers_nothing(hooks, warnings, command):
    assert await hooks(stop=[command]).on_stop("Done.", 0) is None
    assert len(warnings) == 1
