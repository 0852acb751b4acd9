"""Search quality and what many servers cost, with one real process for each server.

    python -m tests.benchmarks.tool_search TOOLS.json.gz SEARCHES.jsonl

The first file has MCP tools by server; each line of the second has a `query` and the right `tools`.
Without them the servers are made up, and only their cost is measured.
"""

import asyncio
import gzip
import importlib
import json
import math
import os
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

from swifty_tui.llm.tokens import count_tokens
from swifty_tui.mcp.names import short_names
from swifty_tui.tools.deferred.announcement import describe_catalogue
from swifty_tui.tools.deferred.portable import portable_spec
from swifty_tui.tools.deferred.tool_search import DEFAULT_RESULTS, DeferredTools
from tests.support.mcp_harness import Session, plain_server


def plain_bm25(documents, query):
    """The baseline: lower-case words, k1 = 1.5 and b = 0.75."""
    counts = [Counter(re.findall(r"[^\W_]+", document.lower())) for document in documents]
    mean = sum(count.total() for count in counts) / len(counts)
    scores = [0.0] * len(counts)
    for word in re.findall(r"[^\W_]+", query.lower()):
        holders = sum(word in count for count in counts)
        rarity = math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))
        for number, count in enumerate(counts):
            scores[number] += (
                rarity * count[word] / (count[word] + 1.5 * (0.25 + 0.75 * count.total() / mean))
            )
    return sorted(range(len(counts)), key=lambda number: -scores[number])


def quality(hub, shelf, servers, searches):
    originals = {
        short: name
        for server, tools in servers.items()
        for name, short in short_names(hub.servers[server].slug, [tool["name"] for tool in tools]).items()
    }
    listed = [(server, tool) for server, tools in servers.items() for tool in tools]
    documents = [f"{server} {tool['name']} {tool.get('description') or ''}" for server, tool in listed]
    methods = {
        "ToolSearch": lambda query: [originals[name] for name in shelf.search(query)],
        "plain BM25": lambda query: [listed[number][1]["name"] for number in plain_bm25(documents, query)],
    }
    figures = {}
    for label, search in methods.items():
        ranked = [(search(row["query"]), set(row["tools"])) for row in searches]
        for depth in (1, DEFAULT_RESULTS):
            hits = sum(bool(right.intersection(names[:depth])) for names, right in ranked)
            figures[f"{label}: a right tool in the first {depth}"] = f"{hits} of {len(searches)}"
    return figures


def cpu_ms(work):
    started = time.process_time()
    work()
    return round((time.process_time() - started) * 1000, 2)


async def measure(folder, servers, searches):
    settings = {}
    for number, (name, tools) in enumerate(servers.items()):
        (path := folder / f"{number}.json").write_text(json.dumps(tools))
        settings[name] = plain_server(tools_file=str(path))
    importlib.import_module("swifty_tui.mcp.connection")
    started = time.process_time()
    async with Session(folder, settings) as session:
        connected = time.process_time()
        await asyncio.sleep(1)
        idle = time.process_time() - connected
        hub, shelf = session.hub, DeferredTools(session.hub.tools())
        return {
            "servers ready": f"{sum(row.state == 'ready' for row in hub.rows(()))} of {len(servers)}",
            "tools with distinct names": f"{len(shelf.tools)} of {sum(map(len, servers.values()))}",
            "tools that may join a request": sum(
                bool(portable_spec(tool.spec)) for tool in shelf.tools.values()
            ),
            "announcement, tokens": count_tokens(describe_catalogue({}, session.registry.catalogue())),
            "connecting all, CPU s": round(connected - started, 2),
            "idle for 1 s, CPU ms": round(idle * 1000, 2),
            "panel rows, CPU ms": cpu_ms(lambda: hub.rows(())),
            "catalogue before a request, CPU ms": cpu_ms(session.registry.catalogue),
            "first search, CPU ms": cpu_ms(lambda: shelf.search("read a file")),
            "later search, CPU ms": cpu_ms(lambda: shelf.search("list the open orders")),
        } | (quality(hub, shelf, servers, searches) if searches else {})


def run(tools_path=None, searches_path=None) -> dict[str, float | str]:
    made_up = [{"name": f"get_record_{n}", "description": f"Read a record of kind {n}."} for n in range(8)]
    servers = {f"server{n}": made_up for n in range(70)}
    if tools_path:
        servers = json.loads(gzip.decompress(Path(tools_path).read_bytes()))
    searches = list(map(json.loads, Path(searches_path).read_bytes().splitlines())) if searches_path else []
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, HOME=folder):
        return asyncio.run(measure(Path(folder), servers, searches))


if __name__ == "__main__":
    for label, figure in run(*sys.argv[1:]).items():
        print(f"{label}: {figure}")
