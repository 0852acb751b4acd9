"""Seeded mixes of edits, commands, the user's own edits, restarts, rewinds and their undoing."""

import random
import shlex
from contextlib import suppress
from pathlib import PurePath

import pytest

from swifty_tui.protocol import commands, events
from tests.support.model_server import call
from tests.support.trees import git, read_tree, shell

NAMES = ("a", "b", "d", "d/a", "d/e", "d/e/a", "n/a", "odd 'name\n")
COMMANDS = (
    "echo {word} > {one}",
    "echo {word} >> {one}",
    r"printf '\0\377{word}\r\n' > {one}",
    "rm -f {one}",
    "rm -rf {one}",
    "mkdir -p {one}",
    "mv {one} {other}",
    "cp -a {one} {other}",
    "chmod {mode} {one}",
    "ln -sfn {other} {one}",
    "ln -f {one} {other}",
    "sed -i s/w/W/ {one}",
    "echo {word} >> kept.log",
    "rm -f kept.log",
)


class Run:
    def __init__(self, seed, start, server, project):
        self.random = random.Random(seed)
        self.start, self.server, self.project = start, server, project
        self.engine = start()
        self.words = (f"word{number}" for number in range(10**6))
        self.user_edits = []  # (path, what it became)
        # For each prompt and each rewind: the tree just before it, and how many user edits had been made.
        self.before = {}
        self.prompts_before = {}

    def tree(self):
        return read_tree(self.project)

    def listed(self):
        return self.engine.ask(commands.ListRewindPoints(), events.RewindPointsListed)

    def turn(self):
        moment = self.tree(), len(self.user_edits)
        for _ in range(self.random.randint(1, 3)):
            if self.random.random() < 0.3:
                name = self.random.choice((*NAMES, "ignored.log"))
                write = call("WriteFile", file_path=name, content=next(self.words))
                self.server.script(call("ReadFile", file_path=name), write)
            else:
                self.server.script(call("Bash", command="; ".join(self.command() for _ in range(3))))
        self.server.script("Done.")
        self.engine.finish(next(self.words))
        self.before[self.listed().points[-1].item_id] = moment

    def command(self):
        one, other = (shlex.quote(name) for name in self.random.sample(NAMES, 2))
        mode = self.random.choice(("700", "755", "770", "711"))
        return self.random.choice(COMMANDS).format(one=one, other=other, word=next(self.words), mode=mode)

    def user_edit(self):
        before, path = self.tree(), self.project / self.random.choice((*NAMES, "ignored.log"))
        with suppress(OSError):
            path.unlink() if self.random.random() < 0.2 else path.write_text(f"mine {next(self.words)}")
        after = self.tree()
        self.user_edits += [
            (name, after.get(name)) for name in before | after if before.get(name) != after.get(name)
        ]

    def restart(self):
        if self.before:
            self.engine.close()
            self.engine = self.start(continue_latest=True)

    def rewind(self):
        if points := self.listed().points:
            point, overwrite = self.random.choice(points).item_id, self.random.random() < 0.3
            command = commands.Rewind(point, self.random.random() < 0.7, True, overwrite)
            self.go_back(command, point, overwrite)

    def undo(self):
        if self.prompts_before:
            rewind_id = self.random.choice(sorted(self.prompts_before))
            self.go_back(commands.UndoRewind(rewind_id), rewind_id, overwrite=False)

    def go_back(self, command, to, overwrite):
        present, listed = self.tree(), self.listed()
        self.engine.send(command)
        past = self.listed().past
        assert not [notice for notice in self.engine.all(events.Notice) if notice.level == "error"]
        self.check(present, *self.before[to], overwrite)
        if isinstance(command, commands.UndoRewind):
            assert [point.text for point in self.listed().points] == self.prompts_before[to]
        if past == listed.past:
            assert self.tree() == present
            return
        self.before[past[0].rewind_id] = present, len(self.user_edits)
        if getattr(command, "conversation", True):
            self.prompts_before[past[0].rewind_id] = [point.text for point in listed.points]
        if overwrite or self.random.random() < 0.3:
            self.engine.send(commands.UndoRewind(past[0].rewind_id))
            assert [point.text for point in self.listed().points] == [point.text for point in listed.points]
            assert self.tree() == present

    def check(self, present, earlier, edits_then, overwrite):
        now, mine = self.tree(), dict(self.user_edits[edits_then:])
        for name in earlier | present | now:
            if not any(
                PurePath(name).is_relative_to(each) or PurePath(each).is_relative_to(name) for each in mine
            ):
                assert now.get(name) == earlier.get(name), name
            elif name not in present and any(each.startswith(f"{name}/") for each in now):
                # A command had removed the user's file, and the folder that stood there before is back.
                assert name in earlier and earlier[name][1] is None, name
            elif mine.get(name) and not overwrite:
                assert now.get(name) in (present.get(name), mine[name]), name


@pytest.mark.parametrize(
    "seed", [n if n in (0, 1, 47) else pytest.param(n, marks=pytest.mark.slow) for n in range(60)]
)
def test_a_rewind_gives_back_the_tree_and_keeps_the_users_edits(start, server, project, seed):
    shell(
        project,
        r"echo '*.log' > .gitignore; mkdir -p d/e; git init -q n; printf 'w\r\n' | tee a d/a n/a > kept.log",
    )
    git(project, "add", "-f", "a", "d", "kept.log")
    git(project, "commit", "-m", "First")
    repositories = [read_tree(project / name) for name in (".git", "n/.git")]
    run = Run(seed, start, server, project)
    actions = (run.turn, run.user_edit, run.rewind, run.undo, run.restart)
    for action in run.random.choices(actions, weights=(8, 4, 4, 2, 1), k=40):
        action()
    assert run.prompts_before
    assert [read_tree(project / name) for name in (".git", "n/.git")] == repositories
