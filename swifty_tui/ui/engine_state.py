"""The engine's latest status, gauge, servers and commands, kept for the actions that need them."""

from swifty_tui.protocol import events
from swifty_tui.protocol.values import Gauge, ServerRow, SlashCommand, Status


class EngineState:
    def __init__(self) -> None:
        self.status: Status | None = None
        self.gauge: Gauge | None = None
        self.servers: tuple[ServerRow, ...] = ()
        self.slash_commands: tuple[SlashCommand, ...] = ()
        self.stopped: events.EngineStopped | None = None
        self.has_messages = False
        self.began_in_bypass = False
        self._in_turn = False
        self._compacting = False
        self._running_calls: set[str] = set()

    @property
    def busy(self) -> bool:
        return self._in_turn or self._compacting or bool(self._running_calls)

    def follow(self, event: events.Event) -> None:
        match event:
            case events.StatusChanged(status):
                self.began_in_bypass |= self.status is None and status.mode == "bypassPermissions"
                self.status = status
            case events.GaugeChanged(gauge):
                self.gauge = gauge
            case events.ServersChanged(servers):
                self.servers = servers
            case events.SlashCommandsChanged(commands):
                self.slash_commands = commands
            case events.EngineStopped():
                self.stopped = event
            case events.ConversationOpened(_, history):
                self.has_messages = bool(history)
            case events.MessageAdded():
                self.has_messages = True
            case events.TurnStarted() | events.TurnFinished():
                self._in_turn = isinstance(event, events.TurnStarted)
                self._running_calls.clear()
            case events.ToolStarted(call_id):
                self._running_calls.add(call_id)
            case events.ToolFinished(call_id=call_id):
                self._running_calls.discard(call_id)
            case events.CompactionStarted():
                self._compacting = True
            case events.CompactionFailed() | events.Compacted(method="summary" | "digest" | "spill"):
                self._compacting = False
