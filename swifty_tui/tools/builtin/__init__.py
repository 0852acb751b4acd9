"""The tools that every request carries."""

from swifty_tui.tools.builtin.bash import Bash
from swifty_tui.tools.builtin.read import ReadFile
from swifty_tui.tools.builtin.search import Glob, Grep
from swifty_tui.tools.builtin.write import EditFile, WriteFile
from swifty_tui.tools.interface import Tool


def core_tools() -> tuple[Tool, ...]:
    return ReadFile(), WriteFile(), EditFile(), Bash(), Glob(), Grep()
