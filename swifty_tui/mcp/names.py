"""Turns the names that servers choose into names that providers accept."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable

from swifty_tui.tools.interface import clean

MAX_NAME = 64
SHORT_SERVER = 20


def digest(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:8]


def server_slugs(servers: Iterable[str]) -> dict[str, str]:
    """Returns the part of each server's tool names that stands for the server.

    No slug holds `__` or ends in `_`, so `mcp__slug__` starts the tools of one server only.
    On a clash the earlier server keeps the plain slug: a project cannot take over the user's rules.
    """
    owners: dict[str, str] = {}
    for server in servers:
        slug = re.sub("_+", "_", clean(server)).strip("_")
        while not slug or slug in owners:
            slug = f"{slug or 'server'}_{digest(server)}"
        owners[slug] = server
    return {server: slug for slug, server in owners.items()}


def full_name(slug: str, name: str) -> str:
    """Returns the name that permission rules match. It is never shortened."""
    return f"mcp__{slug}__{clean(name)}"


def short_names(slug: str, names: Collection[str]) -> dict[str, str]:
    """Returns the names that the model sees: distinct, short enough, and independent of their order."""
    spellings = Counter(map(clean, names))

    def shorten(name: str) -> str:
        full = full_name(slug, name)
        if len(full) <= MAX_NAME and (name == clean(name) or spellings[clean(name)] == 1):
            return full
        ending = f"_{digest(slug, name)}"
        if len(full + ending) > MAX_NAME:
            full = full_name(slug[:SHORT_SERVER].rstrip("_"), name)
        return full[: MAX_NAME - len(ending)] + ending

    return {name: shorten(name) for name in names}
