"""Decides whether a tool call runs, is asked about or is refused."""

from swifty_tui.permissions.judge import Permissions
from swifty_tui.permissions.rules import Verdict

__all__ = ["Permissions", "Verdict"]
