"""Swifty's own snapshots of a project, kept apart from the user's repository."""

from swifty_tui.project.checkpoints.checkpoints import Checkpoints
from swifty_tui.project.checkpoints.store import prune_checkpoints

__all__ = ["Checkpoints", "prune_checkpoints"]
