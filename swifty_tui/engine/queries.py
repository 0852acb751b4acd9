"""Answers the commands that only ask something, and leave the session as it is."""

import asyncio

from swifty_tui.base.masking import Masker
from swifty_tui.context import steering
from swifty_tui.conversation.archive import list_conversations
from swifty_tui.conversation.export import export
from swifty_tui.conversation.search import find
from swifty_tui.engine.runtime import Runtime
from swifty_tui.engine.session import Session
from swifty_tui.llm.interface import ModelError
from swifty_tui.protocol import commands, events
from swifty_tui.protocol.values import Named

# These may wait for git, the disk or a server, so later commands do not wait for them.
SlowQuery = (
    commands.CompleteMention
    | commands.ListConversations
    | commands.ListModels
    | commands.Find
    | commands.ShowDiff
)


async def answer(  # noqa: C901 (a flat table)
    command: commands.Command, runtime: Runtime, session: Session, mask: Masker
) -> events.Event | None:
    """Returns None for a command that is no query."""
    project, home = runtime.project, runtime.home
    match command:
        case commands.Sync():
            return events.Synced()
        case commands.CompleteMention(query=query):
            found = await runtime.files.complete(query, runtime.servers.hub.mentions())
            return events.MentionsCompleted(query, found)
        case commands.ListConversations(query=query):
            rows = await asyncio.to_thread(lambda: tuple(list_conversations(project, home, query)))
            return events.ConversationsListed(rows, query)
        case commands.ListModels():
            try:
                return events.ModelsListed(await runtime.model.list_models(session.context.model.settings))
            except ModelError as error:
                return events.ModelsListed((), error.failure.message)
        case commands.Find(query=query):
            return await asyncio.to_thread(find, session.conversation, query)
        case commands.ListGrants():
            rules = tuple(Named(each.rule, each.effect) for each in runtime.config.permissions)
            return events.GrantsListed(session.permissions.grants(), rules)
        case commands.ListContext():
            return session.inspect().listing()
        case commands.ReadItem():
            return session.inspect().read(command.item_id)
        case commands.Steer(preview=True):
            return steering.preview(session.context, command)
        case commands.ListRewindPoints():
            return await session.rewinder.list_points()
        case commands.PreviewRewind():
            return await session.rewinder.preview(command.item_id)
        case commands.ShowDiff():
            return await session.changes.show_diff(command.scope)
        case commands.Export():
            path = await asyncio.to_thread(export, session.conversation, project, home, command.path, mask)
            return events.Notice(f"Exported to {home.shorten(path)}")
    return None
