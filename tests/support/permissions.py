"""Builds permissions and asks them about calls that never run."""

from swifty_tui.config.schema import PermissionRule
from swifty_tui.permissions import Permissions
from swifty_tui.tools.interface import Action
from tests.support.home import scratch_home

KINDS = {"ReadFile": "read", "Grep": "read", "WriteFile": "write", "EditFile": "write", "Bash": "shell"}


def permissions(project, mode="default", **rules):
    listed = [PermissionRule(rule, effect) for effect, texts in rules.items() for rule in texts]
    return Permissions(project, scratch_home(), listed, mode)


def verdict(judge, subject, tool="Bash", kind=None):
    return judge.judge(Action(tool, kind or KINDS.get(tool, "external"), str(subject), run=None))


def effect(judge, subject, tool="Bash", kind=None):
    return verdict(judge, subject, tool, kind).effect
