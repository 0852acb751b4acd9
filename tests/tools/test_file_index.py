import asyncio
import os
import random
import shutil
import subprocess

import pytest

from swifty_tui.project import file_index
from swifty_tui.project.file_index import FileIndex, best_paths, index_paths

FILES = [
    "README.md",
    "src/cart.py",
    "src/cart_total.py",
    "src/shop/checkout.py",
    "tests/test_cart.py",
    "docs/Größe 表.md",
    "build/cart.o",
    "two\nlines",
]


@pytest.fixture
def index(project):
    for name in FILES:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    (project / ".gitignore").write_text("build/\n")
    return FileIndex(project, os.environ)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("cart", ("src/cart.py", "src/cart_total.py", "tests/test_cart.py")),
        ("chkout", ("src/shop/checkout.py",)),
        ("./src/", ("src/", "src/shop/", "src/cart.py", "src/cart_total.py", "src/shop/checkout.py")),
        ("GRÖSSE 表", ("docs/Größe 表.md",)),
        ("[^.*\\", ()),
        ("lines", ()),
    ],
)
async def test_the_best_matches_come_first(index, query, expected):
    assert await index.complete(query) == expected


async def test_an_empty_query_offers_the_top_of_the_project(index):
    top = await index.complete("", extra=["db:orders"], limit=5)
    assert set(top) == {"src/", "docs/", "tests/", "README.md", ".gitignore"}


async def test_resources_are_ranked_with_the_files(index):
    assert (await index.complete("cart", extra=["db:schema://cart", "db:orders"]))[:2] == (
        "db:schema://cart",
        "src/cart.py",
    )


async def test_ignored_files_stay_out_without_a_repository(index, project):
    shutil.rmtree(project / ".git")
    assert await index.complete("cart.") == ("src/cart.py", "tests/test_cart.py", "src/cart_total.py")


async def test_a_projects_git_configuration_runs_nothing(index, project):
    subprocess.run(["git", "add", "."], cwd=project, check=True)
    subprocess.run(["git", "config", "core.fsmonitor", "touch ran #"], cwd=project, check=True)
    assert await index.complete("readme") == ("README.md",)
    assert not (project / "ran").exists()


@pytest.mark.parametrize("quick_seconds", [60, 1e-9], ids=["small project", "large project"])
async def test_the_list_follows_the_disk(index, project, monkeypatch, quick_seconds):
    monkeypatch.setattr(file_index, "QUICK_SECONDS", quick_seconds)
    monkeypatch.setattr(file_index, "FRESH_SECONDS", 0)
    assert await index.complete(".md") == ("README.md", "docs/Größe 表.md")
    (project / "README.md").rename(project / "NEW.md")
    async with asyncio.timeout(30):
        while await index.complete(".md") != ("NEW.md", "docs/Größe 表.md"):
            await asyncio.sleep(0.01)


async def test_a_cancelled_query_does_not_spoil_the_next(index):
    first = asyncio.create_task(index.complete("r"))
    await asyncio.sleep(0)
    first.cancel()
    assert await index.complete("readme") == ("README.md",)


async def test_without_git_resources_still_complete(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    assert await FileIndex(project, os.environ).complete("db", extra=["db:orders"]) == ("db:orders",)


def test_exactly_the_paths_that_hold_the_letters_in_order_match(monkeypatch):
    monkeypatch.setattr(file_index, "BLOCK_PATHS", 7)
    dice = random.Random(1)

    def word(longest):
        return "".join(dice.choices("abAß/.^]\\-", k=dice.randint(1, longest)))

    def holds(path, query):
        letters = iter(path.casefold())
        return all(letter in letters for letter in query.casefold().removeprefix("./"))

    paths = {word(9) for _ in range(100)}
    blocks = index_paths(paths)
    for query in (word(4) for _ in range(200)):
        assert sorted(best_paths(blocks, query, 100)) == sorted(path for path in paths if holds(path, query))
