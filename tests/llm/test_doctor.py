import os
import sys

import pytest
import yaml

from swifty_tui.base.paths import Home
from swifty_tui.cli import doctor
from swifty_tui.llm.child.client import LiteLLMModel
from tests.support.model_server import KEY, call, fail, raw_call, say


@pytest.fixture
def examine(server, project, home, monkeypatch, capsys):
    """Runs the doctor on the scripted model with more settings, and returns its status and its report."""
    monkeypatch.chdir(project)
    monkeypatch.setattr(doctor, "ChildProcessModel", LiteLLMModel)
    monkeypatch.setattr("swifty_tui.engine.first_run.DEFAULT_LOCAL_SERVERS", ())
    server.respond = lambda received: received.messages[-1].text

    def examine(**settings):
        usual = {"model": "openai/scripted", "base_url": f"{server.url}/v1", "api_key": KEY}
        Home(home).swifty.mkdir(exist_ok=True)
        Home(home).config.write_text(yaml.safe_dump(usual | settings))
        return doctor.main([], Home(home), dict(os.environ)), capsys.readouterr().out

    return examine


def test_a_working_set_up_passes(examine, server):
    server.script(raw_call("GetCode", '{"name": "door"}', id=""))
    status, report = examine(model="openai/gpt-4o", reasoning_effort="high")
    topics = [line[6:19].strip() for line in report.splitlines()[:-2]]
    assert topics == [
        "configuration",
        "git",
        "sandbox",
        "MCP servers",
        "model",
        "window",
        "effort",
        "round trip",
    ]
    assert (status, "FAIL" in report, server.requests[1].messages[-1].role) == (0, False, "tool")


@pytest.mark.parametrize(
    ("replies", "words"),
    [
        ([fail(401, f"Wrong key {KEY}\x1b[2J")], "Check api_key"),
        ([fail(503, "Busy")], "try again later"),
        (["I have no tools."], "--jinja"),
        ([say("Well", finish="length")], "max_output_tokens"),
        ([call("GetCode", name="door"), "It is 1."], "did not use its result"),
    ],
)
def test_a_model_that_fails_gets_advice(examine, server, replies, words):
    server.script(*replies)
    status, report = examine()
    assert (status, words in report) == (1, True)
    assert KEY not in report
    assert "\x1b" not in report


def test_a_call_written_as_text_passes_with_a_note_and_the_fallback_is_tried_too(examine, server):
    server.script('{"name": "GetCode", "arguments": {"name": "door"}}')
    echo = server.respond
    server.respond = lambda sent: fail(404, "No such model.") if sent.body["model"] == "deeep" else echo(sent)
    status, report = examine(fallback_model="deeep")
    assert "wrote its call as text" in report and "used its result" in report
    assert status == 1 and "does not have the model 'deeep'" in report


def test_a_mistake_in_the_configuration_is_named_with_its_line(examine):
    status, report = examine(context_window="big")
    assert (status, "config.yaml:3" in report) == (2, True)


def test_each_missing_part_is_reported(examine, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GROQ_API_KEY", "dummy")
    status, report = examine(
        model="", mcp_servers={"broken": {"command": sys.executable, "args": ["-c", ""]}}
    )
    failed = [line[6:19].strip() for line in report.splitlines() if line.startswith("FAIL")]
    assert (status, failed) == (1, ["git", "MCP servers", "model"])
    assert "doctor -m groq/" in report
