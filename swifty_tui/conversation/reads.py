"""Which files the model has in its context, and in which version."""

from swifty_tui.conversation.entries import Reply, Result, UserMessage
from swifty_tui.conversation.item import Item
from swifty_tui.conversation.view import View
from swifty_tui.tools.builtin import traits_of
from swifty_tui.tools.interface import FileRead


def known_version(view: View, path: str) -> str | None:
    """Returns the version of a file that the model knows: from a read or a write, and the changes since."""
    newest: str | None = None
    based_on: str | None = None
    write_call = ""
    for item in reversed(view.live):
        read, change = item.facts.read, item.facts.changed
        for update in reversed(item.facts.updated):
            if update.path == path and based_on in (None, update.version):
                newest, based_on = newest or update.version, update.previous_version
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
    """Says whether one read shows all that another does. Only a whole read covers a part of a line."""
    return outer.whole or 0 < outer.first_line <= inner.first_line <= inner.last_line <= outer.last_line


def identical_read(view: View, read: FileRead) -> Item | None:
    """Finds a live result that already shows these lines of this version."""
    for item in reversed(view.live):
        earlier = item.facts.read
        same_file = earlier and (earlier.path, earlier.version) == (read.path, read.version)
        if earlier and same_file and covers(earlier, read) and item.state == "live" and item.message.call_id:
            return item
    return None


def has_seen_text(view: View, path: str, text: str) -> bool:
    """Says whether a command or a search has shown `text` since the file was last read."""
    for item in reversed(view.live):
        if item.facts.read and item.facts.read.path == path:
            return False
        if _is_output(item) and text in item.message.text.replace("\r\n", "\n"):
            return True
    return False


def has_seen_all(view: View, path: str, version: str) -> bool:
    """Says whether the model has all of this version of a file, counting its own changes since it read it."""
    versions: set[str | None] = {version}
    reads = []
    for item in reversed(view.live):
        read, change = item.facts.read, item.facts.changed
        for update in reversed(item.facts.updated):
            if update.path == path and update.version in versions:
                versions.add(update.previous_version)
        if change and change.path == path and change.version in versions:
            if is_whole_write(item):
                return True
            versions.add(change.previous_version)
        elif read and read.path == path and read.version in versions and item.state == "live":
            # A refusal that shows the file has not been seen by the other calls of the same reply.
            refusal = isinstance(item.entry, Result) and item.entry.failed
            if not (refusal and view.is_unanswered(item)):
                reads.append(read)
    return _leave_no_gap(reads)


def _is_output(item: Item) -> bool:
    if isinstance(item.entry, UserMessage):
        return item.entry.origin == "shell"
    return isinstance(item.entry, Result) and not item.facts.read


def _leave_no_gap(reads: list[FileRead]) -> bool:
    reached = 0
    for read in sorted(reads, key=lambda read: read.first_line):
        if read.whole or (0 < read.first_line <= reached + 1 and read.last_page):
            return True
        if read.first_line <= reached + 1:
            reached = max(reached, read.last_line)
    return False
