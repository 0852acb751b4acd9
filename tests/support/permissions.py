"""Builds permissions and asks them about calls that never run."""

import subprocess

from swifty_tui.config.schema import PermissionRule
from swifty_tui.permissions import Permissions
from swifty_tui.tools.interface import Action
from tests.support.home import scratch_home

KINDS = {"WriteFile": "write", "EditFile": "write", "Bash": "shell"}
KINDS |= dict.fromkeys(("ReadFile", "Grep", "Glob"), "read")


def permissions(project, mode="default", added=(), covers=lambda _: False, **rules):
    listed = [PermissionRule(rule, effect) for effect, texts in rules.items() for rule in texts]
    return Permissions(project, scratch_home(), listed, mode, added, covers)


def verdict(judge, subject, tool="Bash", kind=None, sandbox=False):
    action = Action(tool, kind or KINDS.get(tool, "external"), str(subject), run=None, run_confined=object())
    return judge.judge(action, sandbox=sandbox)


def effect(judge, subject, tool="Bash", kind=None, sandbox=False):
    return verdict(judge, subject, tool, kind, sandbox).effect


def lines_without(expected, judge, lines, sandbox=False):
    """Returns each line whose effect is not the expected one, with its effect."""
    return {line: found for line in lines if (found := effect(judge, line, sandbox=sandbox)) != expected}


def write_files(folder, *names, text="x\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()
