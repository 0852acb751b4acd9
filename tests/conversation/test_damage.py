"""Logs that a crash, a disk or an editor has damaged."""

from pathlib import Path

import pytest
from hypothesis import strategies as st

from swifty_tui.context.snip import markers
from swifty_tui.conversation import archive, entries
from swifty_tui.conversation.narration import Narrator
from swifty_tui.conversation.repair import LOST_PROMPT
from tests.support.conversations import add_turn, open_context, prose
from tests.support.fuzzing import fuzz, lengths
from tests.support.home import scratch_home


@pytest.fixture
def log(project):
    """Five turns, with a drop, a pin, a summary and a rewind among them."""
    context = open_context(project)
    turns = [add_turn(context, f"Prompt {number}.", prose(1_500, number)) for number in range(3)]
    context.commit(entries.Rewrite("manual", (markers.dropped(context.view.live[2], context.outputs),)))
    context.commit(entries.Pin((turns[2],), True))
    context.conversation.append(entries.Summary("manual", "summary", turns[2], "Before:", "Short.", ""))
    context.commit(entries.Rewind(add_turn(context, "A wrong turn.")))
    add_turn(context, "The last prompt.")
    context.conversation.log.close()
    return context.conversation.log.path


def resume(log, project):
    return archive.resume_conversation(project, scratch_home(), archive.id_of(log))


@pytest.mark.parametrize("end", [b"\n", b"\0\0", b"\0\0" + b"\n", b"\r\n\n"])
def test_nothing_but_blanks_at_the_end_opens_in_place(log, project, end):
    log.write_bytes((data := log.read_bytes()) + end)
    (conversation := resume(log, project)).log.close()
    assert (conversation.log.path, conversation.damage, log.read_bytes()) == (log, "", data)


@pytest.mark.parametrize(
    ("line", "damage", "named"),
    [
        (-1, lambda line: b"\0\0\0" + line, "No entry was lost."),
        (5, lambda line: b"\n" + line, "No entry was lost."),
        (8, lambda line: line[:30] + b"\n", "Left out: line 9."),
        (7, lambda line: b"\0" * 9 + line[9:], "Left out: lines 8, 9."),
        (0, lambda line: b"?\n", "Left out: line 1."),
        (0, lambda line: b"\n" + line, "No entry was lost."),
        (-2, lambda line: line[:-1], "No entry was lost."),
        (4, lambda line: line[:200] + b"\xe9" + line[200:], "No entry was lost."),
    ],
)
def test_what_is_intact_opens_in_a_copy_and_the_rest_is_named(log, project, line, damage, named):
    lines = log.read_bytes().splitlines(keepends=True)
    lines[line] = damage(lines[line])
    log.write_bytes(data := b"".join(lines))
    (copy := resume(log, project)).log.close()
    assert copy.damage.endswith(named) and log.read_bytes() == data
    said = [item.entry.text for item in copy.view.items.values() if item.is_prompt]
    assert said == ["Prompt 0.", "Prompt 1.", "Prompt 2.", "The last prompt."]
    assert copy.view.summary


@pytest.mark.parametrize("end", [b"", b"\0\0\0"])
def test_a_last_entry_that_lacks_only_its_line_end_is_kept(log, project, end):
    log.write_bytes((data := log.read_bytes())[:-1] + end)
    conversation = resume(log, project)
    assert conversation.log.read() == data
    conversation.append(entries.Named("Tax"))
    conversation.log.close()
    assert log.read_bytes().startswith(data + b'{"type":"named"')


@pytest.mark.parametrize("start", [b"\n", b"x", b"\xef\xbb\xbf", b"junk\n"])
def test_a_log_whose_start_is_damaged_is_listed_in_its_own_project_only(log, project, start):
    log.write_bytes(start + log.read_bytes())
    assert [row.title for row in archive.list_conversations(project, scratch_home())] == ["Prompt 0."]
    for other in (project.with_name(project.name[:-1]), Path("/", project.name)):
        assert not list(archive.list_conversations(other, scratch_home()))


def test_a_name_is_listed_though_its_line_has_no_end(log, project):
    log.write_bytes(log.read_bytes() + b'{"type":"named","name":"Tax"}')
    assert [row.name for row in archive.list_conversations(project, scratch_home())] == ["Tax"]


def test_a_lost_first_message_has_a_stand_in_since_providers_want_one(log, project):
    log.write_bytes(log.read_bytes().replace(b'"Prompt 0."', b'"Prompt 0.'))
    (copy := resume(log, project)).log.close()
    assert copy.view.live[0].message.text == LOST_PROMPT and copy.view.summary


def test_a_log_that_is_damaged_while_another_swifty_has_it_opens_in_one_copy(log, project):
    other = resume(log, project)
    log.write_bytes(log.read_bytes().replace(b'"Prompt 1."', b'"Prompt 1.'))
    (copy := resume(log, project)).log.close()
    other.log.close()
    assert "Left out: line" in copy.damage and len(list(archive.all_logs(scratch_home()))) == 2


HARMS = st.lists(
    st.tuples(
        st.integers(0, 25),
        st.sampled_from(["lose", "double", "swap", "cut", "zero", "junk", "join", "flip"]),
        st.binary(max_size=9),
    ),
    min_size=1,
    max_size=4,
)


@pytest.mark.parametrize("examples", lengths(80, 3000))
def test_whatever_happens_to_its_lines_a_log_opens_and_goes_on(log, project, examples):
    original = log.read_bytes().splitlines(keepends=True)

    @fuzz(examples, HARMS)
    def check(harms):
        lines = list(original)
        for at, harm, junk in harms:
            line = lines[(at := at % (len(lines) - 1))]
            lines[at : at + 2] = {
                "lose": [lines[at + 1]],
                "double": [line, line, lines[at + 1]],
                "swap": [lines[at + 1], line],
                "cut": [line[: len(line) // 2], lines[at + 1]],
                "zero": [b"\0" * len(line), lines[at + 1]],
                "join": [line[:-1], lines[at + 1]],
                "flip": [line[:-40] + junk + line[-39:], lines[at + 1]],
                "junk": [junk + b"\n", line, lines[at + 1]],
            }[harm]
        log.write_bytes(b"".join(lines))
        conversation = resume(log, project)
        Narrator(project).history(conversation)
        add_turn(open_context(project, conversation=conversation), "Onward.")
        conversation.log.close()
        (again := resume(conversation.log.path, project)).log.close()
        assert again.view.pairs_are_whole and not again.damage
        assert again.view.live == conversation.view.live
        assert again.view.live[0].message.role == "user"


def test_a_log_of_format_1_says_format_2_once_something_is_appended(log, project):
    """An older Swifty then asks for an upgrade, and does not call the new entries damage."""
    current = log.read_bytes()
    log.write_bytes(old := current.replace(b'"format":2', b'"format":1'))
    conversation = resume(log, project)
    assert log.read_bytes() == old
    conversation.append(entries.Named("Tax"))
    conversation.log.close()
    assert log.read_bytes().startswith(current)
