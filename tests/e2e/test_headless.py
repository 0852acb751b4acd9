import json
import signal
import subprocess
import sys
import threading

import pytest

from swifty_tui.cli.main import main
from tests.support.conversations import play, printing
from tests.support.engine import plain_mcp_server, write_config
from tests.support.model_server import call, say


def test_piped_input_joins_the_prompt_and_a_refusal_is_reported(swifty, server, project):
    server.script(call("Bash", command="touch a"), "It fails on line 3.")
    done = swifty("-p", "Why?", input="\ufeffTraceback: héllo\r\n")
    assert (done.returncode, done.stdout) == (0, "It fails on line 3.\n")
    assert "Why?\n\nTraceback: héllo" in server.requests[0].text
    assert "Refused Bash touch a" in done.stderr
    assert [path.name for path in project.iterdir()] == [".git"]


def test_stream_json_carries_compactions_and_a_limit_exits_1(swifty, server, project):
    server.window = 16_000
    write_config(server.settings(), mcp_servers={"notes": plain_mcp_server()}, compaction={"snip": "never"})
    play(server, [printing(project, 1_500, seed, document=True) for seed in range(20)])
    done = swifty("-p", "Read.", "--output-format", "stream-json", "--max-rounds", "14")
    told = [json.loads(line) for line in done.stdout.splitlines()]
    assert {"compaction_started", "compacted", "gauge_changed", "tool_finished"} <= {
        event["type"] for event in told
    }
    assert (done.returncode, told[-1]["outcome"]) == (1, "stopped")
    assert "mcp__notes__" in server.requests[0].text


def test_ctrl_c_exits_130_and_the_conversation_can_be_continued(swifty, server, project):
    server.script(say("Half", hold=threading.Event()), "Whole.")
    command = [sys.executable, "-m", "swifty_tui", "-p", "Talk.", "--output-format", "stream-json"]
    with subprocess.Popen(command, cwd=project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if b"text_streamed" in line)
        process.send_signal(signal.SIGINT)
        process.stdout.read()
    assert process.returncode == 130
    assert json.loads(swifty("-c", "-p", "More.", "--output-format", "json").stdout)["text"] == "Whole."
    assert server.requests[1].messages[1].text == "Half"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-p"], "needs a prompt"),
        (["-p", "Hi.", "-r", "nonesuch"], "No conversation has the id"),
        (["-p", "Hi.", "--max-cost", "-1"], "above 0"),
        ([], "needs a terminal"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(swifty, arguments, message):
    done = swifty(*arguments)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_a_mistake_in_the_configuration_exits_2_with_file_and_line(home, project, monkeypatch, capsys):
    (project / ".swifty.yaml").write_text("theme: swifty-dark\nverfy: make\n")
    monkeypatch.chdir(project)
    assert main(["-p", "Hi."]) == 2
    assert ".swifty.yaml:2" in capsys.readouterr().err


def test_help_imports_no_library():
    probe = (
        "import sys, swifty_tui.cli.main; print({'asyncio', 'msgspec', 'textual', 'yaml'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "set()\n"


def test_a_key_from_a_command_is_masked(swifty, server, home):
    write_config(server.settings(api_key=None), api_key_command="echo dummy-key-$((123456*2))")
    server.script(call("Bash", command="echo dummy-key-$((123456*2))"), "Done.")
    swifty("-p", "Go.", "--permission-mode", "bypassPermissions")
    assert "dummy-key-246912" in str(server.requests[1].headers)
    assert "dummy-key-246912" not in server.requests[1].text
