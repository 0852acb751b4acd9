"""Names, forks, branches, searches and pruning, with no engine."""

import os
import resource
import subprocess

import pytest

from swifty_tui.cli.main import main
from swifty_tui.context.summary.restore import plan_summary
from swifty_tui.conversation import archive, entries, search
from swifty_tui.conversation.export import export
from swifty_tui.conversation.log import StorageError
from tests.support.conversations import add_turn, open_context, prose
from tests.support.home import scratch_home


@pytest.fixture
def context(project):
    context = open_context(project)
    yield context
    context.conversation.log.close()


def listed(project, query=""):
    return list(archive.list_conversations(project, scratch_home(), query))


def prompts(conversation):
    return [item.entry.text for item in conversation.view.live if item.is_prompt]


def test_settings_alone_leave_no_file_and_outlive_a_rewind(context):
    context.conversation.append(entries.Settings("default", "m"))
    assert not context.conversation.log.path.exists()
    first = add_turn(context, "One.")
    context.conversation.append(entries.Settings("plan", "m"))
    context.commit(entries.Rewind(first))
    assert context.conversation.ledger.settings.mode == "plan"


def test_a_conversation_is_found_by_its_name_and_by_its_content(context, project):
    add_turn(context, "One.", output='It says "Grüße" twice.')
    context.conversation.append(entries.Named("Tax rules"))
    assert archive.resolve_id(project, scratch_home(), "tax rules") == context.conversation.id
    assert [row.name for row in listed(project, "TAX")] == ["Tax rules"]
    assert [row.excerpt for row in listed(project, '"GRÜßE"')] == ['It says "Grüße" twice.']
    assert not listed(project, "call_id")


def test_a_fork_goes_its_own_way_from_now_or_from_a_message(context, project):
    add_turn(context, "One.")
    second = add_turn(context, "Two.")
    context.conversation.append(entries.Named("Tax"))
    whole, earlier = (archive.fork_conversation(context.conversation, at) for at in (None, second))
    add_turn(open_context(project, conversation=earlier), "Another.")
    assert (prompts(whole), prompts(earlier)) == (["One.", "Two."], ["One.", "Another."])
    assert archive.resolve_id(project, scratch_home(), "Tax") == context.conversation.id
    assert context.outputs.folder in earlier.output_folders
    assert sorted(row.forked_from for row in listed(project)) == ["", *[context.conversation.id] * 2]
    whole.log.close(), earlier.log.close()


def test_a_repository_is_known_from_a_subfolder_a_worktree_and_under_a_new_name(project, tmp_path):
    git = ["git", "-C", project, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    for command in ("init -q", "commit -qm first --allow-empty", f"worktree add -q {tmp_path / 'tree'}"):
        subprocess.run([*git, *command.split()], check=True)
    (project / "web").mkdir()
    add_turn(context := open_context(project), "One.")
    context.conversation.log.close()
    assert [row.project for row in listed(project)] == [""]
    assert [row.project for row in listed(project / "web") + listed(tmp_path / "tree")] == [str(project)] * 2
    renamed = project.rename(tmp_path / "renamed")
    assert [row.project for row in listed(renamed)] == [str(project)]
    assert not listed(tmp_path) and len(listed(None)) == 1


def test_a_branch_that_a_rewind_left_is_found_exported_and_reopened(context, project):
    conversation = context.conversation
    add_turn(context, "One.")
    context.commit(entries.Rewind(add_turn(context, "A kestrel.")))
    add_turn(context, "A heron.")
    assert [match.title for match in search.find(conversation, "KESTREL").matches] == ["user (rewound)"]
    assert "A kestrel." in export(conversation, project, scratch_home(), "", str).read_text()
    for expected in ("A kestrel.", "A heron."):
        (branch,) = conversation.left_branches()
        context.commit(entries.RewindUndo(branch.rewind_id))
        assert prompts(conversation) == ["One.", expected]
    conversation.log.close()
    resumed = archive.resume_conversation(project, scratch_home(), conversation.id)
    resumed.log.close()
    assert resumed.view.live == conversation.view.live


def test_find_reaches_into_saved_outputs_and_behind_a_summary(context, monkeypatch):
    monkeypatch.setattr(search, "BLOCK_CHARS", 1_001)
    add_turn(context, "One.", output="\n".join(f"line {number};" for number in range(1, 20_001)))
    add_turn(context, "Two.", output=prose(3_000))
    context.commit(plan_summary(context, "Short.", len(context.view.live) - 1, "manual", "summary"))
    for number in range(9_000, 9_100):
        (match,) = search.find(context.conversation, f"Line {number};").matches
        assert (match.title, match.line, match.excerpt) == ("Bash true", number, f"line {number};")


def test_an_export_is_private_masked_and_plain(context, project):
    codes = "\x1b(B\x1b[m \x1b]0;title\a\x1bc\x9b\x1bP1$r\x1b\\\u202e"
    add_turn(context, "My key is hunter2hunter2.", output=f"\x1b[31mred{codes}``\x1b[m` end")
    path = export(
        context.conversation, project, scratch_home(), "out.md", lambda text: text.replace("hunter2", "*")
    )
    text = path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    assert "\n````\nred ``` end\n````\n" in text and "hunter2" not in text


def test_an_export_or_a_fork_that_finds_no_room_says_so_and_leaves_no_file(context, project):
    add_turn(context, "One.")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(StorageError, match="Cannot export"):
            export(context.conversation, project, scratch_home(), "out.md", str)
        with pytest.raises(StorageError, match="Cannot write a copy"):
            archive.fork_conversation(context.conversation)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not (project / "out.md").exists() and len(list(scratch_home().sessions.iterdir())) == 1


def test_forks_of_forks_are_numbered(context):
    add_turn(context, "One.")
    (conversation := context.conversation).append(entries.Named("Tax"))
    for name in ("Tax (fork)", "Tax (fork 2)", "Tax (fork 3)"):
        (conversation := archive.fork_conversation(conversation)).log.close()
        assert conversation.ledger.name == name


@pytest.mark.parametrize(
    "entry",
    [
        entries.Result("no such call", "Bash", ""),
        entries.Pin((99,), True),
        entries.Expense("task", float("nan")),
    ],
)
def test_an_entry_that_would_not_load_is_not_written(context, entry):
    add_turn(context, "One.")
    before = context.conversation.log.path.read_bytes()
    with pytest.raises(StorageError):
        context.conversation.append(entry)
    assert context.conversation.log.path.read_bytes() == before


def test_prune_keeps_the_users_words_the_logs_of_tasks_and_all_of_an_open_conversation(
    context, project, home
):
    add_turn(context, paste := prose(20_000), output=prose(20_000, 1))
    task = open_context(
        project, conversation=archive.start_conversation(project, scratch_home(), context.conversation)
    )
    add_turn(task, "A task.", output=prose(20_000, 2))
    task.conversation.log.close()

    def left_by_prune():
        for path in (home / ".swifty").rglob("*"):
            os.utime(path, (0, 0))
        main(["prune", "--yes"])
        return {path.read_text() for path in context.outputs.folder.rglob("*") if path.is_file()}

    assert len(left_by_prune()) == 4
    context.conversation.log.close()
    assert left_by_prune() == {paste, task.conversation.log.path.read_text()}
