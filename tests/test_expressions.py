import re
from pathlib import Path

import swifty_tui

POSSESSIVE_GROUP = re.compile(r"(?<![(\\])\)(?:[*+?]|\{[\d,]+\})\+")


def test_no_group_is_possessive():
    """Python before 3.11.5, such as Debian 12's, mismatches `(?:…)*+`. Write `(?>(?:…)*)` instead."""
    assert POSSESSIVE_GROUP.search("(?:a|b)*+")
    files = Path(swifty_tui.__file__).parent.rglob("*.py")
    assert [path.name for path in files if POSSESSIVE_GROUP.search(path.read_text())] == []
