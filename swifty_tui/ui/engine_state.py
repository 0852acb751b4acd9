"""The engine's latest status, gauge, servers and commands, kept for the actions that need them."""

from swifty_tui.protocol import events
from swifty_tui.protocol.values import Gauge, Protection, ServerRow, SlashCommand, Status


class EngineState:
    def __init__(self) -> None:
        self.status: Status | None = None
        self.gauge: Gauge | None = None
        self.servers: tuple[ServerRow, ...] = ()
        self.slash_commands: tuple[SlashCommand, ...] = ()
        self.stopped: events.EngineStopped | None = None
        self.conversation_id = ""
        self.has_messages = False
        self.turn_was_cut_short = False  # whether the last turn is unfinished or was interrupted
        self._in_turn = False
        self._compacting = False
        self._running_calls: set[str] = set()

    @property
    def busy(self) -> bool:
        return self._in_turn or self._compacting or bool(self._running_calls)

    @property
    def checkpoints(self) -> Protection:
        return self.status.checkpoints if self.status else Protection()

    def follow(self, event: events.Event) -> None:
        match event:
            case events.StatusChanged(status):
                self.status = status
            case events.GaugeChanged(gauge):
                self.gauge = gauge
            case events.ServersChanged(servers):
                self.servers = servers
            case events.SlashCommandsChanged(commands):
                self.slash_commands = commands
            case events.EngineStopped():
                self.stopped = event
            case events.ConversationOpened(conversation_id, history):
                self.conversation_id = conversation_id
                self.has_messages = bool(history)
                self.turn_was_cut_short = False
            case events.MessageAdded():
                self.has_messages = True
            case events.TurnStarted() | events.TurnFinished():
                self._in_turn = isinstance(event, events.TurnStarted)
                self.turn_was_cut_short = (
                    isinstance(event, events.TurnStarted) or event.outcome == "interrupted"
                )
                self._running_calls.clear()
            case events.ToolStarted(call_id):
                self._running_calls.add(call_id)
            case events.ToolFinished(call_id=call_id):
                self._running_calls.discard(call_id)
            case events.CompactionStarted():
                self._compacting = True
            case events.CompactionFailed() | events.Compacted(method="summary" | "digest" | "spill"):
                self._compacting = False
