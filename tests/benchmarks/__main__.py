"""`make bench`, or `make bench ARGS="engine tools"`: each benchmark in a process and a home of its own."""

import importlib
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

NAMES = (
    "checkpoints",
    "judging",
    "questions",
    "baseline",
    "features",
    "screens",
    "front_end",
    "transcript",
    "engine",
    "model_calls",
    "tools",
    "mentions",
    "tool_search",
)


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(NAMES)}.")
    for name in names or NAMES:
        with tempfile.TemporaryDirectory() as home:
            os.environ["HOME"] = home
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                figures = pool.submit(importlib.import_module(f"tests.benchmarks.{name}").run).result()
        print(f"\n{name}")
        for label, figure in figures.items():
            print(f"  {label:72}{figure:.3g}" if isinstance(figure, float) else f"  {label:72}{figure}")


if __name__ == "__main__":
    main(sys.argv[1:])
