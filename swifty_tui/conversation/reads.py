"""Which files the model has in its context, and in which version."""

from swifty_tui.conversation.entries import Reply, Result
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.view import View
from swifty_tui.tools.builtin import traits_of
from swifty_tui.tools.interface import FileRead


def known_version(view: View, path: str) -> str | None:
    """The version reached by a live read or whole write, and the model's own edits since."""
    newest: str | None = None
    based_on: str | None = None
    write_call = ""
    for item in reversed(view.live):
        read, change = item.facts.read, item.facts.changed
        if change and change.path == path and based_on in (None, change.version):
            newest, based_on = newest or change.version, change.previous_version or change.version
            if is_whole_write(item):
                write_call = write_call or item.message.call_id
        elif item.state != "live":
            continue
        elif read and read.path == path and based_on in (None, read.version):
            return newest or read.version
        elif isinstance(item.entry, Reply) and any(call.id == write_call for call in item.entry.calls):
            return newest
    return None


def is_whole_write(item: Item) -> bool:
    return (
        isinstance(item.entry, Result) and traits_of(item.entry.name).replaces_file and not item.entry.failed
    )


def covers(outer: FileRead, inner: FileRead) -> bool:
    """A piece of one enormous line claims no lines, so only a whole read covers it."""
    return outer.whole or 0 < outer.first_line <= inner.first_line <= inner.last_line <= outer.last_line


def identical_read(view: View, read: FileRead) -> Item | None:
    """A live result that already shows these lines of this version."""
    for item in reversed(view.live):
        earlier = item.facts.read
        same_file = earlier and (earlier.path, earlier.version) == (read.path, read.version)
        if earlier and same_file and covers(earlier, read) and item.state == "live" and item.message.call_id:
            return item
    return None
