"""Tells the model which deferred tools there are, in few tokens."""

import functools
from collections.abc import Mapping, Sequence

from swifty_tui.llm.tokens import count_tokens

Catalogue = Mapping[str, Sequence[str]]  # the names of the deferred tools, by server
BUILT_IN = ""
BUDGET_TOKENS = 1_200
INTRODUCTION = (
    "Deferred tools; load them with ToolSearch before use. An MCP tool's name is its line's prefix + name."
)
FRAME_TOKENS = 50  # the introduction, and a closing line about what did not fit

_count = functools.lru_cache(maxsize=1024)(count_tokens)


def describe_catalogue(before: Catalogue, after: Catalogue, budget_tokens: int = BUDGET_TOKENS) -> str:
    """Tells the model which tools have come and gone. Returns "" if none has."""
    added, removed = _difference(after, before), _difference(before, after)
    parts = []
    if gone := [server for server in removed if server != BUILT_IN and not after.get(server)]:
        parts.append(f"No longer available: all tools of {', '.join(gone)}.")
    if some := {server: names for server, names in removed.items() if server not in (*gone, BUILT_IN)}:
        half = budget_tokens // 2
        parts += ["No longer available:", *_fit(some, half, _named_servers(some, half))]
    if added:
        # Chosen from the whole catalogue, so that servers which arrive one by one share one budget.
        named = _named_servers(after, budget_tokens)
        parts += [INTRODUCTION, *_fit(added, budget_tokens, named)]
    return "\n".join(parts)


def announcement_tokens(catalogue: Catalogue, budget_tokens: int = BUDGET_TOKENS) -> dict[str, int]:
    """Shares the tokens of the whole announcement among the servers, by the length of each one's line."""
    named = _named_servers(catalogue, budget_tokens)
    lines = {server: _cost(_line(server, names, server in named)) for server, names in catalogue.items()}
    total = _count(describe_catalogue({}, catalogue, budget_tokens))
    return {server: round(total * cost / sum(lines.values())) for server, cost in lines.items()}


def _difference(these: Catalogue, those: Catalogue) -> dict[str, list[str]]:
    extra = {}
    for server, names in these.items():
        known = set(those.get(server, ()))
        if fresh := [name for name in names if name not in known]:
            extra[server] = fresh
    return extra


def _named_servers(catalogue: Catalogue, budget: int) -> set[str]:
    """Chooses the servers whose tools are listed by name: the smallest first, while the budget lasts."""
    counted = {server: _cost(_line(server, names, server == BUILT_IN)) for server, names in catalogue.items()}
    extra = {
        server: _cost(_line(server, names, True)) - counted[server] for server, names in catalogue.items()
    }
    left = budget - FRAME_TOKENS - sum(counted.values())
    named = {BUILT_IN}
    for server in sorted(extra, key=extra.__getitem__):
        left -= max(extra[server], 0)
        if left >= 0:
            named.add(server)
    return named


def _fit(catalogue: Catalogue, budget: int, named: set[str]) -> list[str]:
    lines: list[str] = []
    left = budget - FRAME_TOKENS
    servers = sorted(catalogue, key=lambda server: server != BUILT_IN)
    for index, server in enumerate(servers):
        line = _line(server, catalogue[server], server in named)
        left -= _cost(line)
        if left < 0 and server != BUILT_IN:
            tools = sum(len(catalogue[other]) for other in servers[index:])
            return [*lines, f"and {tools} tools of {len(servers) - index} more servers"]
        lines.append(line)
    return lines


def _line(server: str, names: Sequence[str], named: bool) -> str:
    if server == BUILT_IN:
        return f"Built in: {' '.join(names)}"
    if not named:
        return f"{server} ({len(names)} tools)"
    by_prefix: dict[str, list[str]] = {}  # several, if long names had their server's part shortened
    for name in names:
        slug, _, tool = name.removeprefix("mcp__").partition("__")
        by_prefix.setdefault(slug, []).append(tool)
    return "\n".join(f"mcp__{slug}__ {' '.join(tools)}" for slug, tools in by_prefix.items())


def _cost(line: str) -> int:
    return _count(line) + 1
