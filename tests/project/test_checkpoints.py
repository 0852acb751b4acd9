import asyncio
import os
import shutil
import stat

import pytest

from swifty_tui.base.paths import Home
from swifty_tui.project.checkpoints import Checkpoints, prune_checkpoints, scanner
from swifty_tui.project.checkpoints.restore import restore
from swifty_tui.project.checkpoints.store import UNSAVED
from tests.support.trees import git, read_tree, shell


@pytest.fixture
async def make(project, home):
    made = []

    def make(folder=project, **variables):
        made.append(Checkpoints(folder, Home(home), {**os.environ, **variables}))
        return made[-1]

    yield make
    for each in made:
        await each.close()


async def saved(checkpoints):
    """The names of the files that a new snapshot has a copy of."""
    found = checkpoints.store.compare("", await checkpoints.snapshot(), checkpoints.project)
    files = (each.path for each in found if each.after != UNSAVED and not each.after.is_folder)
    return {str(path.relative_to(checkpoints.project)) for path in files}


@pytest.mark.parametrize("in_repository", [True, False])
async def test_every_kind_of_file_comes_back_byte_for_byte(make, project, in_repository):
    if not in_repository:
        shutil.rmtree(project / ".git")
    shell(
        project,
        r"""
        printf '* text eol=lf ident\n' > .gitattributes; printf 'a\r\n$Id: x $\r\n' > crlf
        printf '\0\377\n' > binary; : > empty; echo s > private; chmod 600 private
        echo x > tool; chmod 4751 tool
        mkdir -p hollow deep/er; chmod 750 deep; ln -s /nowhere dangling; ln -s deep folder-link
        for name in ':(top)x' '-n' '*' ' a b ' $'new\nline' $'\xff\xfe' 'git~1' '"q"'
        do echo 1 > "deep/$name"; done
        git init -q nested; echo n > nested/file
        """,
    )
    checkpoints, original = make(), read_tree(project)
    before = await checkpoints.snapshot()
    shell(project, "rm -r crlf binary empty private tool hollow deep dangling folder-link nested/file")
    after = await checkpoints.snapshot()
    assert not restore(checkpoints.store, list(checkpoints.store.compare(after, before, project)))
    assert read_tree(project) == original
    assert await checkpoints.snapshot() == before
    assert git(checkpoints.store.folder, "show", f"{before}:crlf") == b"a\r\n$Id: x $\r\n"


async def test_a_change_within_one_tick_of_the_clock_is_seen(make, project):
    checkpoints, seen = make(), set()
    for number in range(100, 130):
        (project / "a").write_text(str(number))
        seen.add(await checkpoints.snapshot())
    assert len(seen) == 30


async def test_a_change_that_keeps_the_size_and_the_time_is_seen(make, project, monkeypatch):
    shell(project, "echo 1 > a; touch -d 2020-01-01 a")
    monkeypatch.setattr(scanner.Scanner, "_is_recent", lambda *_: False)
    checkpoints, first = make(), (project / "a").stat().st_ctime_ns
    before = await checkpoints.snapshot()
    while (project / "a").stat().st_ctime_ns == first:
        shell(project, "echo 2 > a; touch -d 2020-01-01 a")
    assert await checkpoints.snapshot() != before


async def test_it_covers_what_git_would_not_ignore(make, project, home):
    (home / ".gitconfig").write_text("[core]\nexcludesFile = ~/ignore\n")
    (home / "ignore").write_text("global\n")
    shell(
        project,
        r"""
        printf '\xef\xbb\xbf*.log\r\nbuild/\r\n' > .gitignore; echo local >> .git/info/exclude
        mkdir -p build/sub; git init -q nested; echo own > nested/.gitignore
        touch a.log kept.log global local build/out build/sub/kept nested/{own,b.log}; mkfifo pipe
        git add -f kept.log build/sub/kept
        """,
    )
    checkpoints = make()
    covered = {".gitignore", "kept.log", "build/sub/kept", "nested/.gitignore", "nested/b.log"}
    assert await saved(checkpoints) == covered
    git(project, "add", "-f", "a.log")
    assert await saved(checkpoints) == covered | {"a.log"}
    (project / ".gitignore").write_text("")
    assert await saved(checkpoints) == covered | {"a.log", "build/out"}


async def test_a_subfolder_and_a_worktree_follow_their_repository(make, project, tmp_path):
    shell(
        project,
        "echo '*.log' > .gitignore; mkdir sub; touch sub/{a,b.log,c.log}; git add -f sub/c.log .gitignore",
    )
    git(project, "commit", "-m", "x")
    git(project, "worktree", "add", str(tmp_path / "tree"))
    assert await saved(make(project / "sub")) == {"a", "c.log"}
    assert await saved(make(tmp_path / "tree")) == {".gitignore", "sub/c.log"}
    (project / ".gitignore").write_text("*\n")
    assert await saved(make(project / "sub")) >= {"c.log"}
    shell(project, "mkdir other; touch other/a")
    assert await saved(make(project / "other")) == {"a"}


async def test_nothing_of_the_users_repository_runs_or_changes(make, project, tmp_path):
    shell(
        project, "echo '*.log' > .gitignore; echo '* filter=x' > .gitattributes; touch a b.log; git add -f ."
    )
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "core.pager"):
        git(project, "config", key, f"touch {tmp_path}/ran; cat")
    before = read_tree(project / ".git")
    assert "b.log" in await saved(make(GIT_INDEX_FILE="/nowhere", GIT_DIR="/nowhere"))
    assert read_tree(project / ".git") == before
    assert not (tmp_path / "ran").exists()


async def test_a_broken_repository_is_like_none(make, project):
    shell(project, "echo junk > .git/HEAD; echo b > .gitignore; touch a b")
    assert await saved(make()) == {".gitignore", "a"}


async def test_covers_looks_at_the_disk_as_it_is_now(make, project, tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_FILE_BYTES", 100)
    checkpoints = make()
    assert not checkpoints.covers(project / "src")
    await checkpoints.snapshot()
    shell(
        project,
        """
        echo '*.db' > .gitignore; mkdir -p src/a mixed/a; touch src/a/x mixed/a/y.db; git init -q nested
        head -c 101 /dev/zero > large; ln -s .. up
        """,
    )
    for name in ("src", "src/a/x", "absent", "absent.db", "up", "mixed/../src"):
        assert checkpoints.covers(project / name), name
    for name in ("mixed", "mixed/a/y.db", "large", "nested", ".git", ".git/HEAD", ".", "..", "up/home"):
        assert not checkpoints.covers(project / name), name


@pytest.mark.parametrize(
    ("limit", "reason"), [("MAX_FILES", "more than 3 files"), ("MAX_BYTES", "more than 3B")]
)
async def test_past_a_limit_nothing_is_copied(make, project, monkeypatch, limit, reason):
    monkeypatch.setattr(scanner, limit, 3)
    shell(project, "mkdir a b; for name in {a,b}/{1,2}; do echo $name > $name; done")
    checkpoints = make()
    assert await checkpoints.snapshot() is None
    assert (checkpoints.protection.state, reason in checkpoints.protection.detail) == ("off", True)
    assert not list(checkpoints.store.folder.glob("objects/*"))


async def test_in_a_home_folder_they_are_off_at_once(make, home):
    for folder in (home, home.parent):
        assert make(folder).protection.state == "off"


async def test_without_git_they_are_off(make, project):
    (project / "a").touch()
    checkpoints = make(PATH="/nowhere")
    assert await checkpoints.snapshot() is None
    assert checkpoints.protection.detail == "git is not installed"


async def test_a_deleted_store_is_made_again(make, project, home):
    (project / "a").write_text("1")
    checkpoints = make()
    first = await checkpoints.snapshot()
    shutil.rmtree(home / ".swifty")
    assert await checkpoints.snapshot() is None
    assert await checkpoints.snapshot(retry=True) == first
    assert checkpoints.store.read(checkpoints.store.read_tree(first)[b"a"].id) == b"1"


async def test_several_share_a_store_that_only_its_owner_can_read(make, project, home):
    shell(project, "for n in $(seq 50); do echo $n > $n; done")
    assert len(set(await asyncio.gather(*(make().snapshot() for _ in range(4)))) - {None}) == 1
    assert not any(mode & (stat.S_IRWXG | stat.S_IRWXO) for mode, _ in read_tree(home).values())


async def test_prune_keeps_what_is_needed_and_skips_an_open_store(make, project, home, monkeypatch):
    monkeypatch.setattr(scanner, "SAVE_STAMPS_AFTER_READS", 1)
    monkeypatch.setattr(scanner.Scanner, "_is_recent", lambda *_: False)
    shell(project, "mkdir d; echo old > d/a")
    checkpoints = make()
    kept = await checkpoints.snapshot()
    shell(project, "echo newer > d/a")
    dropped = await checkpoints.snapshot()
    assert not list(prune_checkpoints(Home(home), set(), delete=True))
    await checkpoints.close()

    listed = list(prune_checkpoints(Home(home), {kept}, delete=False))
    assert listed == list(prune_checkpoints(Home(home), {kept}, delete=True)) != []
    assert git(checkpoints.store.folder, "show", f"{kept}:d/a") == b"old\n"
    assert not list(prune_checkpoints(Home(home), {kept}, delete=False))
    assert await make().snapshot() == dropped
    assert git(checkpoints.store.folder, "show", f"{dropped}:d/a") == b"newer\n"


async def test_a_restore_never_writes_through_a_link_or_over_a_newer_file(make, project, tmp_path):
    shell(project, "mkdir d; echo 1 > d/a; echo 1 > b")
    checkpoints = make()
    before = await checkpoints.snapshot()
    shell(project, "rm d/a; echo 2 > b")
    changes = list(checkpoints.store.compare(await checkpoints.snapshot(), before, project))
    shell(project, f"rmdir d; ln -s {tmp_path} d; echo mine > b")
    assert restore(checkpoints.store, changes).keys() == {project / "d/a", project / "b"}
    assert not (tmp_path / "a").exists()
    assert (project / "b").read_text() == "mine\n"
