"""A `Player` in auto mode, whose commands change files, and whose user saves files, rewinds and forks."""

import collections

from swifty_tui.protocol import commands, events
from tests.support.model_server import call, say
from tests.support.player import Player
from tests.support.trees import git, read_tree, shell

CHANGES = (
    "echo {word} >> work/{one}",
    "echo {word} > work/{one}; chmod 75{one} work/{one}",
    "mkdir -p work/d{one}; cp work/{one} work/d{one}/{other}",
    "mv work/{one} work/{other}",
    "rm -rf work/{one} work/d{other}",
    "sed -i s/w/W/ work/{one}",
    "ln -sfn {one} work/link",
    "bash work/script {word}",
    "sleep 100 & echo {word} > /tmp/{one}; cp /tmp/{one} work/{one}",
)
USERS_FILES = ("notes", "local.db")


def fill_project(project):
    """With an ignored file, and a committed secret, for which the sandbox needs a copy of git's index."""
    shell(project, "echo '*.db' > .gitignore; mkdir work; echo w | tee work/{0,1,2} notes local.db > .env")
    (project / "work/script").write_text("echo $1 >> work/kept.db; sed -i 1d work/kept.db")
    (project / "work/kept.db").write_text("w\n")
    git(project, "add", ".")
    git(project, "commit", "-m", "First")


def random_change(chance, word):
    one, other = chance.sample(range(8), 2)
    return call("Bash", command=chance.choice(CHANGES).format(one=one, other=other, word=f"w{word}"))


class AutoPlayer(Player):
    def __init__(self, start, server, project, seed, servers=None):
        def start_in_auto(config, **options):
            rules = [{"rule": "mcp__notes__*", "effect": "allow"}]
            return start(config=config | {"permission_mode": "auto", "permissions": rules}, **options)

        super().__init__(start_in_auto, server, project, seed, servers)
        fill_project(project)
        self.saved = dict.fromkeys(USERS_FILES, "w\n")
        self.counts = collections.Counter()

    def random_reply(self):
        if self.model.random() < 0.3:
            return say(calls=[random_change(self.model, self.rounds)])
        return super().random_reply()

    def check(self):
        assert {name: (self.project / name).read_text() for name in USERS_FILES} == self.saved
        ran = [event for event in self.engine.all(events.ToolFinished) if event.confined is not None]
        assert all(event.confined for event in ran)
        self.counts.update(commands=len(ran), diffs=sum(bool(event.diff) for event in ran))

    def save(self):
        name = self.user.choice(USERS_FILES)
        self.saved[name] = f"mine {self.rounds}\n"
        (self.project / name).write_text(self.saved[name])

    def work_and_rewind(self):
        """The model's files go back to what they were, also across a fork, and an undo returns them."""
        before, prompt = read_tree(self.project / "work"), f"Try {self.rounds}."
        self.stall_after, self.stall = self.rounds + 1, say(calls=[random_change(self.user, self.rounds)])
        self.turn(prompt)
        self.user.choice([self.turn, self.cancel, self.save, self.fork])()
        after, item_id = read_tree(self.project / "work"), self._find(prompt)
        self.engine.send(commands.Rewind(item_id, self.user.random() < 0.5, True))
        past = self._listed().past
        assert read_tree(self.project / "work") == before
        self.counts.update(rewinds=before != after)
        if before != after and self.user.random() < 0.5:
            self.engine.send(commands.UndoRewind(past[0].rewind_id))
            self.engine.listing()
            assert read_tree(self.project / "work") == after
            self.counts.update(undos=1)

    def fork(self):
        """Each fork copies the log, so a long run has few of them."""
        if self.counts["forks"] ** 2 <= self.rounds // 5:
            self._fork(None)

    def fork_earlier(self):
        if self.counts["earlier forks"] ** 2 <= self.rounds // 5:
            self.turn(prompt := f"Try {self.rounds}.")
            self._fork(self._find(prompt))

    def _fork(self, item_id):
        before = read_tree(self.project)
        opened = self.engine.ask(commands.Fork(item_id), events.ConversationOpened)
        self.auditor.follow_fork(opened.conversation_id, item_id)
        assert read_tree(self.project) == before
        self.counts["forks" if item_id is None else "earlier forks"] += 1

    def _listed(self):
        return self.engine.ask(commands.ListRewindPoints(), events.RewindPointsListed)

    def _find(self, prompt):
        return next(point.item_id for point in reversed(self._listed().points) if point.text == prompt)
