"""Tells the front end what a session looks like: its transcript, status, gauge and servers."""

from swifty_tui.base.paths import current_branch
from swifty_tui.context.context import Context
from swifty_tui.context.inspection import read_gauge
from swifty_tui.conversation import entries
from swifty_tui.conversation.narration import Narrator
from swifty_tui.engine.approval import Approver
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.model_choice import efforts_of
from swifty_tui.engine.prompt_builder import PromptBuilder
from swifty_tui.engine.runtime import Runtime
from swifty_tui.execution.runner import CommandRunner
from swifty_tui.permissions import Permissions
from swifty_tui.protocol import events
from swifty_tui.protocol.values import PermissionMode, Status


class Presenter:
    def __init__(
        self,
        runtime: Runtime,
        context: Context,
        prompts: PromptBuilder,
        permissions: Permissions,
        approver: Approver,
        commands: CommandRunner,
        front_end: FrontEnd,
    ) -> None:
        self._runtime = runtime
        self._context = context
        self._prompts = prompts
        self._permissions = permissions
        self._approver = approver
        self._commands = commands
        self._emit, self._clean = front_end.emit, front_end.clean
        self._narrator = Narrator(runtime.project)
        self._shown: dict[type[events.Event], events.Event] = {}
        self._described_server = ""

    @property
    def modes(self) -> tuple[PermissionMode, ...]:
        """The modes on offer. Bypassing is among them only if Swifty was set up to start in it."""
        # What is still starting counts as working, or the offer would depend on how soon it is made.
        protections = (self._commands.protection, self._runtime.checkpoints.protection)
        offered: dict[PermissionMode, bool] = {
            "default": True,
            "acceptEdits": True,
            "auto": all(each.state != "off" for each in protections),
            "plan": True,
            "bypassPermissions": self._runtime.config.permission_mode == "bypassPermissions",
        }
        return tuple(mode for mode, is_offered in offered.items() if is_offered)

    def show_all(self) -> None:
        conversation = self._context.conversation
        self._emit(events.ConversationOpened(conversation.id, self._narrator.history(conversation)))
        self._emit(events.TodosChanged(conversation.view.todos))
        self.show_status()
        self.show_servers()

    def show_entry(self, entry_id: int, entry: entries.Entry) -> None:
        for event in self._narrator.tell(entry_id, entry):
            self._emit(event)
        match entry:
            case entries.Result() if entry.facts.todos is not None:
                self._emit(events.TodosChanged(entry.facts.todos))
            case entries.Result() if entry.facts.discovered:
                self._runtime.servers.changed()
            case entries.Rejection() | entries.Setup():
                self.show_status()
        self.show_gauge()

    def show_gauge(self) -> None:
        self._emit(events.GaugeChanged(read_gauge(self._context, self._prompts.upcoming())))

    def show_status(self) -> None:
        runtime, conversation = self._runtime, self._context.conversation
        (settings, info, model_name), window = self._context.model, self._context.budget.window
        status = Status(
            project=self._clean(str(runtime.project)),
            branch=current_branch(runtime.project),
            conversation_id=conversation.id,
            log_path=self._clean(conversation.log.shown_path),
            mode=self._permissions.mode,
            model=settings.model,
            model_name=model_name or "",
            base_url=settings.base_url and self._clean(settings.base_url),
            window=window,
            window_source="learned from a rejection" if window < info.window else info.window_source,
            named_models=tuple(runtime.config.models),
            instruction_files=tuple(file.path for file in runtime.extensions.instructions),
            name=conversation.ledger.name,
            modes=self.modes,
            confined=self._approver.confines,
            sandbox=self._commands.protection,
            sources=(*runtime.sources, *runtime.extensions.sources),
            effort=settings.reasoning_effort,
            efforts=efforts_of(self._context.model),
            added_folders=tuple(map(runtime.home.shorten, runtime.options.added_folders)),
            checkpoints=runtime.checkpoints.protection,
            scripted=runtime.options.scripted,
        )
        self._emit(events.StatusChanged(status))

    def describe_server(self, name: str) -> None:
        """Shows a server's details now, and again whenever they change."""
        self._emit(
            self._runtime.servers.hub.describe(
                name, self._context.view.discovered, self._context.budget.listing_tokens
            )
        )
        self._described_server = name

    def show_servers(self) -> None:
        """Shows what has changed of the servers, and with them of the slash commands and the gauge."""
        hub, loaded = self._runtime.servers.hub, self._context.view.discovered
        budget = self._context.budget.listing_tokens
        self._show_if_changed(events.ServersChanged(hub.rows(loaded, budget)))
        if self._runtime.servers.commands_known:
            commands = (*self._runtime.extensions.slash_commands(), *hub.slash_commands())
            self._show_if_changed(events.SlashCommandsChanged(commands))
        if self._described_server in hub.servers:
            self._show_if_changed(hub.describe(self._described_server, loaded, budget))
        self.show_gauge()

    def _show_if_changed(self, event: events.Event) -> None:
        if self._shown.get(type(event)) != event:
            self._shown[type(event)] = event
            self._emit(event)
