"""What tools make again by themselves, with no network, so that losing it costs only time."""

import os
import re
from pathlib import Path

_CACHE = re.compile(
    r"""(?x) (?:^|/) (?: __pycache__ | \.(?:pytest|mypy|ruff)_cache | htmlcov | [^/]*\.egg-info | \.nyc_output
        | node_modules/\.(?:cache|vite) | \.turbo | \.parcel-cache | \.next ) (?:/|$)
    | (?: \.py[co] | \.o | \.class | \.tsbuildinfo | /\.coverage | /\.eslintcache | /\.DS_Store ) $"""
)


def is_cache(name: str) -> bool:
    """Takes a path that counts from the project."""
    return bool(_CACHE.search(f"/{name}"))


def is_tagged_as_cache(folder: Path) -> bool:
    """As cargo's target is. uv also puts the tag in a virtual environment."""
    return os.path.lexists(folder / "CACHEDIR.TAG") and not os.path.lexists(folder / "pyvenv.cfg")
