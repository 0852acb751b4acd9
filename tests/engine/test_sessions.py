import asyncio
import os

from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import Home
from swifty_tui.config.load import load_config
from swifty_tui.conversation.archive import start_conversation
from swifty_tui.engine.front_end import FrontEnd, Questions
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.runtime import ModelChoice, Runtime
from swifty_tui.engine.session import Session
from swifty_tui.extensions.loader import load_extensions
from swifty_tui.llm.child.client import LiteLLMModel
from swifty_tui.protocol import commands, events
from swifty_tui.tools.builtin.jobs import BackgroundJobs
from tests.support.model_server import call, say
from tests.support.tools import until


class Seat:
    """A session with a front end of its own."""

    def __init__(self, runtime, model, mode):
        self.events = []
        emit = self.events.append
        self.questions = Questions(emit)
        front_end = FrontEnd(emit, self.questions, True, Masker(), runtime.home)
        conversation = start_conversation(runtime.project, runtime.home)
        jobs = BackgroundJobs(lambda rows: emit(events.JobsChanged(rows)), lambda job, tail: None)
        self.session = Session(runtime, conversation, ModelChoice(), model, mode, front_end, jobs, send=None)
        self.session.open()

    def all(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


async def test_two_sessions_on_one_runtime_share_nothing(server, project, home, tmp_path):
    own_home = Home(tmp_path / "elsewhere")
    flags = {"model": "openai/scripted", "base_url": f"{server.url}/v1"}
    options = EngineOptions(project, own_home, dict(os.environ), flags)
    loaded = load_config(project, own_home, options.environment, flags)
    runtime = Runtime(
        options, loaded, load_extensions(project, own_home), LiteLLMModel(options.environment), False
    )
    model = await runtime.choose_model(ModelChoice())
    free, careful = Seat(runtime, model, "acceptEdits"), Seat(runtime, model, "default")

    def respond(request):
        name = "free" if "I am free." in request.text else "careful"
        other = (careful if name == "free" else free).session.conversation.log.path
        steps = [
            call("WriteFile", file_path=name, content=name),
            call("StartJob", command=f"cat {name}") if name == "free" else call("ReadJob", job_id=1),
            call("ReadFile", file_path=str(other)),
            say(f"Done, {name}."),
        ]
        return steps[sum(message.role == "tool" for message in request.messages)]

    server.respond = respond
    careful.session.turns.submit(commands.Prompt("I am careful."))
    free.session.turns.submit(commands.Prompt("I am free."))
    await until(lambda: careful.all(events.ApprovalRequested) and free.all(events.ApprovalRequested))
    assert [question.tool for question in free.all(events.ApprovalRequested)] == ["ReadFile"]
    assert [question.tool for question in careful.all(events.ApprovalRequested)] == ["WriteFile"]

    careful.questions.answer(commands.AnswerApproval(1, "no"))
    await until(lambda: len(careful.all(events.ApprovalRequested)) == 2)
    careful.questions.answer(commands.AnswerApproval(2, "no"))
    await until(lambda: careful.all(events.TurnFinished))
    assert not free.all(events.TurnFinished)
    free.questions.answer(commands.AnswerApproval(1, "no"))
    await until(lambda: free.all(events.TurnFinished))

    assert [path.name for path in project.glob("[cf]*")] == ["free"]
    assert "no job 1" in careful.all(events.ToolFinished)[1].output
    assert not careful.all(events.JobsChanged)
    for seat, own, other in ((free, "free", "careful"), (careful, "careful", "free")):
        assert seat.all(events.TurnFinished)[0].text == f"Done, {own}."
        assert f"I am {other}." not in seat.session.conversation.log.path.read_text() + str(seat.events)
        await asyncio.gather(seat.session.close(), seat.session.jobs.close())
    await runtime.model.close()
    assert not list(home.iterdir()), "the process's own home folder is not used"
