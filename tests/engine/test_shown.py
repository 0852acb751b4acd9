"""What the chat draws from the events of the real engine."""

from swifty_tui.conversation.log import Log, StorageError
from swifty_tui.protocol import events
from swifty_tui.ui.chat.block_list import BlockList
from tests.support.chat import shown
from tests.support.model_server import call


def chat_of(engine):
    blocks = BlockList()
    for event in list(engine.events):
        blocks.apply(event)
    return [row for index in range(len(blocks)) for row in shown(blocks.rows(index, 80))]


def test_a_command_shows_its_own_last_lines_and_no_notes_for_the_model(start, server):
    lines = ["true", "echo no; exit 3", r"printf '\033[31mred\033[0m\n'", "seq 90000"]
    server.script(*(call("Bash", command=line) for line in lines), "Done.")
    engine = start()
    engine.finish()
    below = [row.removeprefix("  │ ") for row in chat_of(engine) if row.startswith("  │")]
    assert below == ["no", "red", "89998", "89999", "90000"]


def test_a_reply_that_could_not_be_logged_is_marked(start, server, monkeypatch):
    def fill_the_disk(_):
        def refuse(*_):
            raise StorageError("No space left on the disk.")

        monkeypatch.setattr(Log, "append", refuse)
        return "An answer."

    server.respond = fill_the_disk
    engine = start()
    assert engine.turn().outcome == "failed"
    text = "\n".join(chat_of(engine))
    assert "An answer." in text and "Lost: this reply is not in the log" in text


def test_auto_mode_is_on_offer_while_the_sandbox_is_still_starting(start):
    status = start().all(events.StatusChanged)[0].status
    assert status.sandbox.state == "starting" and "auto" in status.modes
