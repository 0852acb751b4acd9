"""One conversation in an editor: an engine, with the editor's requests as its commands."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from acp import RequestError, schema

from swifty_tui.cli.acp.calls import Calls
from swifty_tui.cli.acp.editor import Editor
from swifty_tui.cli.acp.prompts import as_command, invalid
from swifty_tui.cli.acp.questions import EditorQuestions
from swifty_tui.cli.acp.selectors import Selectors
from swifty_tui.cli.acp.updates import Updates
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.service import serve
from swifty_tui.llm.interface import Model
from swifty_tui.protocol import commands, events

NO_MODEL = "No model is set. Run `swifty-tui` once in a terminal in this project to choose one."
SERVERS_SECONDS = 30  # how long a new session waits for the editor's MCP servers
SANDBOX_SECONDS = 2  # and to learn whether the sandbox works here
INTERNAL_ERROR = -32603


class EditorSession:
    selectors: Selectors

    def __init__(self, options: EngineOptions, model: Model, editor: Editor) -> None:
        self.editor = editor
        self.conversation_id = ""  # differs from `id` if the engine had to open a copy
        calls, offers = Calls(options.project, options.home, editor.spelling), editor.capabilities.session
        self._updates = Updates(calls, has_notices=bool(offers and offers.notices))
        self._questions = EditorQuestions(editor, calls, self._warn, self.cancel)
        self._own_servers = set(options.added_servers)
        self._server_states: dict[str, str] = {}
        self._slash_commands: set[str] = set()
        self._history: tuple[events.Event, ...] | None = None
        self._ready = self._trust_waits = False
        self._failure = self._latest_error = ""
        self._syncs_sent = self._syncs_answered = self._cancellations = 0
        self._open_prompts: list[int] = []  # for each, how many cancellations came before it
        self._last_turn: events.TurnFinished | None = None
        self._work: set[object] = set()  # what a prompt's response waits for
        self._asking: dict[int, tuple[events.Question, asyncio.Task[None]]] = {}
        self._changed = asyncio.Event()
        self._commands: asyncio.Queue[commands.Command | None] = asyncio.Queue()
        self._send = self._commands.put_nowait
        self._engine = asyncio.create_task(serve(options, model, self._commands, self._receive))

    @property
    def id(self) -> str:
        return self.editor.session_id

    @property
    def _is_cancelled(self) -> bool:
        return any(each != self._cancellations for each in self._open_prompts)

    # What the editor asks for

    async def wait_until_ready(self) -> None:
        for name in self._own_servers:  # a server is also listed as "off" just before it starts
            self._send(commands.DescribeServer(name))
        await self._sync()
        self._send(commands.ListModels())
        for seconds, is_settled in (
            (SERVERS_SECONDS, self._servers_settled),
            (SANDBOX_SECONDS, self._sandbox_known),
        ):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._until(is_settled), seconds)
        self._ready = True
        self._selector_updates()  # the response carries this state, so only later changes are sent

    async def replay(self) -> None:
        self.editor.open(self._updates.history(self._history or ()))
        self._history = ()
        await self.editor.flush()

    async def prompt(self, prompt: commands.Prompt) -> schema.StopReason:
        """Returns when all that the prompt set off has ended. One sent in mid-turn joins that turn."""
        self._open_prompts.append(cancellations := self._cancellations)
        try:
            return await self._run_prompt(prompt, cancellations)
        except asyncio.CancelledError:
            self.cancel()
            raise
        finally:
            self._open_prompts.remove(cancellations)
            self._changed.set()

    async def _run_prompt(self, prompt: commands.Prompt, cancellations: int) -> schema.StopReason:
        try:
            # A cancelled turn ends, and its prompts get their responses, before the next begins.
            await self._until(lambda: min(self._open_prompts) == cancellations)
            await self._sync()
            self._last_turn = None
            if self._trust_waits and cancellations == self._cancellations:
                self._trust_waits = False
                await self._carry_out(commands.Reload())
            if cancellations == self._cancellations:
                await self._carry_out(*as_command(prompt, self._slash_commands))
        except RequestError:
            if cancellations == self._cancellations:
                raise
        await self.editor.flush()
        return "cancelled" if cancellations != self._cancellations else _stop_reason(self._last_turn)

    def cancel(self) -> None:
        self._cancellations += 1
        if events.AsideAnswered in self._work:  # the first interruption ends only the side question
            self._send(commands.Interrupt())
        self._send(commands.Interrupt())
        for question, task in self._asking.values():
            task.cancel()  # or its "cancelled" answer could end the next prompt too
            self._dismiss(question)

    async def select(self, selector: str, value: str) -> None:
        self._latest_error = ""
        self._send(self.selectors.command(selector, value))
        await self._sync()
        if self._latest_error:
            raise invalid(self._latest_error)

    async def close(self) -> None:
        self.cancel()
        self._send(None)
        await asyncio.wait([self._engine])
        for _, task in self._asking.values():
            task.cancel()
        self._stop("The session was closed.")
        self.editor.close()

    # Waiting for the engine

    async def _carry_out(self, command: commands.Command, reply: type[events.Event] | None = None) -> None:
        self._work.update([reply] if reply else [])
        self._send(command)
        await self._sync()
        # The end of one piece of work can start the next, as when a turn ends with a plan to approve.
        while self._work:
            await self._until(lambda: not self._work)
            await self._sync()

    async def _sync(self) -> None:
        """Waits until the engine has carried out the commands sent so far."""
        self._syncs_sent = number = self._syncs_sent + 1
        self._send(commands.Sync())
        await self._until(lambda: self._syncs_answered >= number)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not self._failure and not condition():
            self._changed.clear()
            await self._changed.wait()
        if self._failure:
            raise RequestError(INTERNAL_ERROR, self._failure)

    def _servers_settled(self) -> bool:
        return all(
            self._server_states.get(name) not in (None, "off", "connecting") for name in self._own_servers
        )

    def _sandbox_known(self) -> bool:
        """The first snapshot can take seconds, so it is not waited for. The modes follow its outcome."""
        return self.selectors.status.sandbox.state != "starting"

    # What the engine tells

    def _receive(self, event: events.Event) -> None:
        self._follow_state(event)
        self._follow_work(event)
        self.editor.post(self._updates.live(event))
        if self._ready and isinstance(event, events.StatusChanged | events.ModelsListed):
            self.editor.post(self._selector_updates())
        self._changed.set()

    def _follow_state(self, event: events.Event) -> None:
        match event:
            case events.ConversationOpened() if self._history is None:
                self.conversation_id = event.conversation_id
                self.editor.session_id = self.id or event.conversation_id
                self._history = event.history
            case events.StatusChanged() if hasattr(self, "selectors"):
                self.selectors.set_status(event.status)
            case events.StatusChanged():
                self.selectors = Selectors(event.status)
            case events.ModelsListed():
                self.selectors.listed_models = event.models
            case events.SlashCommandsChanged():
                self._slash_commands = {command.name for command in event.commands}
            case events.ServersChanged():
                for row in event.servers:
                    is_news = self._server_states.get(row.name) != row.state
                    if is_news and row.state in ("failed", "sign-in needed"):
                        self._warn(f"MCP server {row.name}: {row.state}. {row.reason}".strip())
                self._server_states = {row.name: row.state for row in event.servers}
            case events.ServerDescribed(server=row) if row.state == "off":
                self._own_servers.discard(row.name)
            case events.Synced():
                self._syncs_answered += 1
            case events.EngineStopped():
                self._stop(event.message)

    def _follow_work(self, event: events.Event) -> None:
        self._work.discard(type(event))
        match event:
            case events.TurnStarted():
                self._work.add(events.TurnFinished)
            case events.TurnFinished():
                self._last_turn = event
            case events.CompactionStarted(trigger="manual"):
                self._work.add(events.Compacted)
            case events.CompactionFailed():
                self._work.discard(events.Compacted)
            case events.Notice(level="error"):  # it stands in for the reply of a command that failed
                self._latest_error = event.text
                self._work -= {events.DiffShown, events.AsideAnswered}
            case events.SetupRequested():
                self._stop(NO_MODEL)
            case events.TrustRequested() if not self._ready:
                # An editor cannot be asked about a session that it does not know yet.
                self._trust_waits = True
                self._dismiss(event)
            case events.TrustRequested() | events.PlanProposed(call_id="") if (
                self._is_cancelled or not self._ready
            ):
                self._dismiss(event)
            case events.Question():
                self._asking[event.question_id] = (event, asyncio.create_task(self._ask(event)))
                self._work.update([event.question_id] if isinstance(event, events.PlanProposed) else [])
            case events.QuestionAnswered() | events.QuestionWithdrawn():
                self._work.discard(event.question_id)
                if event.question_id in self._asking:
                    _, task = self._asking.pop(event.question_id)
                    task.cancel()

    async def _ask(self, question: events.Question) -> None:
        self._send(await self._questions.ask(question))

    def _dismiss(self, question: events.Question) -> None:
        """Answers a question that can be open outside a call, where no interruption withdraws it."""
        match question:
            case events.PlanProposed(call_id=""):
                self._send(commands.AnswerPlan(question.question_id))
            case events.TrustRequested():
                self._send(commands.AnswerTrust(question.question_id, None))
            case events.FormRequested():
                self._send(commands.AnswerForm(question.question_id, "cancel"))
            case events.ApprovalRequested(call_id=""):
                self._send(commands.AnswerApproval(question.question_id, "no"))

    def _selector_updates(self) -> list[object]:
        mode = schema.CurrentModeUpdate(current_mode_id=self.selectors.status.mode)
        options = schema.ConfigOptionUpdate(config_options=self.selectors.state()["config_options"])
        return [*self._updates.if_changed(mode), *self._updates.if_changed(options)]

    def _warn(self, text: str) -> None:
        self.editor.post([self._updates.notice(text, "warning")])

    def _stop(self, message: str) -> None:
        self._failure = self._failure or message
        self._changed.set()


def _stop_reason(turn: events.TurnFinished | None) -> schema.StopReason:
    if not turn or turn.outcome == "finished":
        return "end_turn"
    if turn.outcome == "failed":
        raise RequestError(INTERNAL_ERROR, turn.reason)
    if turn.outcome == "interrupted":
        return "cancelled"
    return "refusal" if turn.declined else "max_tokens" if turn.cut_off else "max_turn_requests"
