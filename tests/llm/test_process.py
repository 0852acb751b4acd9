import asyncio
import os
import signal
import subprocess
import sys
import threading

from swifty_tui.llm.process import ChildProcessModel
from swifty_tui.llm.tokens import encoding
from tests.support.model_calls import ask, failure_of, until, user
from tests.support.model_server import fail, say


def is_running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    return bool(state) and not state.startswith("Z")


async def test_the_life_of_a_child(server, tmp_path, monkeypatch, capfd):
    """One test, because each start of a child costs seconds."""
    for name in ("litellm", "msgspec", "asyncio"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported from the project')")
    monkeypatch.chdir(tmp_path)
    encoding()  # which the scripted server uses, and which sets a variable of its own
    environment = dict(os.environ)
    model = ChildProcessModel(os.environ)

    doomed = asyncio.create_task(failure_of(model, server.settings()))
    await until(lambda: model.pid)
    first_pid = model.pid
    os.kill(first_pid, signal.SIGKILL)
    assert (await doomed).kind == "transient"

    await model.warm_up()
    assert model.pid != first_pid
    assert os.getsid(model.pid) != os.getsid(0)

    deltas = []
    server.script(say("Held", hold=threading.Event()), say("Quick 好"), fail(429, "Wait", 3))
    held = asyncio.create_task(ask(model, server.settings(), on_delta=deltas.append))
    await until(lambda: deltas)
    assert (await ask(model, server.settings("anthropic"), user("word " * 100_000))).text == "Quick 好"
    assert (await failure_of(model, server.settings())).retry_after == 3
    held.cancel()
    await until(server.requests[0].abandoned.is_set)
    assert [delta.text for delta in deltas] == ["Held"]

    server.script(say("Late", gate=threading.Event()))
    pending, pid = asyncio.create_task(failure_of(model, server.settings())), model.pid
    await until(lambda: len(server.requests) == 4)
    await model.close()
    assert (await pending).kind == "transient"
    assert not is_running(pid)
    assert capfd.readouterr() == ("", "")
    assert dict(os.environ) == environment


async def test_the_child_ends_when_its_parent_is_killed():
    script = """
import asyncio, os
from swifty_tui.llm.process import ChildProcessModel
async def main():
    model = ChildProcessModel(os.environ)
    warming = asyncio.create_task(model.warm_up())
    await asyncio.sleep(0.2)
    print(model.pid, flush=True)
    await asyncio.sleep(100)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        was_running = is_running(child)
        parent.kill()
    assert was_running
    await until(lambda: not is_running(child))
