"""Routes each command to the part of the engine that carries it out."""

from swifty_tui.base.paths import with_tilde
from swifty_tui.context import steering
from swifty_tui.conversation.archive import list_conversations, resume_conversation, start_conversation
from swifty_tui.conversation.export import export
from swifty_tui.engine import rewind
from swifty_tui.engine.inbox import Input
from swifty_tui.engine.session import Session
from swifty_tui.protocol import commands, events


async def dispatch(session: Session, command: commands.Command) -> None:
    if reply := await _reply_to(session, command):
        session.workspace.emit(reply)
    elif isinstance(command, Input):
        session.inbox.put(command, waits=session.turns.busy)
        session.turns.wake()
    else:
        await _change(session, command)


async def _reply_to(session: Session, command: commands.Command) -> events.Event | None:
    """Commands that leave the session as it is."""
    project = session.workspace.project
    match command:
        case commands.CompleteMention(query=query):
            return events.MentionsCompleted(
                query, await session.files.complete(query, session.servers.hub.mentions())
            )
        case commands.ListConversations():
            return events.ConversationsListed(tuple(list_conversations(project)))
        case commands.ListContext():
            return session.inspect().listing()
        case commands.ReadItem():
            return session.inspect().read(command.item_id)
        case commands.Steer(preview=True):
            return steering.preview(session.context, command)
        case commands.ListRewindPoints():
            return rewind.list_points(session.conversation)
        case commands.PreviewRewind():
            return rewind.preview(session.conversation, command.item_id, project)
        case commands.Export():
            return events.Notice(
                f"Exported to {with_tilde(export(session.conversation, project, command.path))}"
            )
    return None


async def _change(session: Session, command: commands.Command) -> None:
    project = session.workspace.project
    match command:
        case commands.Interrupt():
            await session.turns.interrupt()
        case commands.TakeBack():
            session.inbox.take_back()
        case commands.SetPermissionMode():
            session.workspace.permissions.mode = command.mode
            session.show_status()
            session.show_gauge()
        case commands.SwitchModel():
            await session.switch_model(command.name)
        case commands.NewConversation():
            await session.open(start_conversation(project))
        case commands.ResumeConversation() if command.conversation_id != session.conversation.id:
            await session.open(resume_conversation(project, command.conversation_id))
        case commands.Rewind():
            await session.rewind(command)
        case commands.Compact():
            session.compact(command.focus)
        case commands.Steer():
            session.steer(command)
        case commands.StopJob():
            await session.jobs.stop(command.job_id)
        case commands.ServerCommand():
            await session.servers.handle(command)
