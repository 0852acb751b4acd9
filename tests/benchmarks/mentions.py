"""`@` completion in a project of 100,000 files."""

import asyncio
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from swifty_tui.project.file_index import FileIndex

WORDS = ["api", "cart", "checkout", "components", "core", "model", "service", "shared", "test", "view"]
QUERIES = ["checkout_view", "cmpsrvcart", "core/model/test", "nothing_like_this", "cecececececececez"]


def fill(project):
    dice = random.Random(1)
    for number in range(5_000):
        folder = project.joinpath(*dice.choices(WORDS, k=dice.randint(2, 5)), f"part{number}")
        folder.mkdir(parents=True)
        for count in range(20):
            os.close(os.open(folder / f"{'_'.join(dice.sample(WORDS, 2))}{count}.py", os.O_CREAT))


async def measure(project):
    index = FileIndex(project, os.environ)
    started = time.perf_counter()
    listing, stall = asyncio.create_task(index.complete("")), 0
    while not listing.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        stall = max(stall, time.perf_counter() - before)
    first = time.perf_counter() - started
    keys = []
    for query in QUERIES:
        for length in range(1, len(query) + 1):
            started = time.process_time()
            await index.complete(query[:length])
            keys.append(time.process_time() - started)
    return {
        "first list of 100,000 files, s": round(first, 2),
        "longest stall of the loop meanwhile, ms": round(stall * 1000, 1),
        "a key, median CPU ms": round(statistics.median(keys) * 1000, 1),
        "a key, worst CPU ms": round(max(keys) * 1000, 1),
    }


def run() -> dict[str, float | str]:
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder))
        return asyncio.run(measure(Path(folder)))
