"""Lets an action through, asks the user about it, or refuses it."""

import asyncio
from functools import partial
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.text import first_line
from swifty_tui.engine.workspace import Workspace
from swifty_tui.permissions import Verdict
from swifty_tui.project.files import display_name
from swifty_tui.protocol.commands import AnswerApproval
from swifty_tui.protocol.events import ApprovalRequested
from swifty_tui.tools.interface import Action

NOBODY_TO_ASK = "Refused: this needs the user's approval, and nobody is here to give it."


class UserRefusedError(ToolError):
    """Its message holds the user's own words."""


async def authorise(workspace: Workspace, action: Action) -> None:
    verdict = await _judge(workspace, action)
    if verdict.effect == "allow":
        return
    is_path = action.kind in ("read", "write")
    subject = display_name(Path(action.subject), workspace.project) if is_path else action.subject
    call = workspace.clean(f"{action.tool} {first_line(subject, 200)}")
    if not workspace.launch.interactive:
        rules = " and ".join(verdict.always_rules)
        remedy = f" To allow it, add the rule {rules}." if rules else ""
        workspace.warn(f"Refused {call}: it needs approval.{remedy}")
        raise ToolError(f"{NOBODY_TO_ASK} {verdict.reason}")
    question = partial(
        ApprovalRequested,
        tool=action.tool,
        subject=workspace.clean(subject),
        reason=workspace.clean(verdict.reason),
        diff=workspace.clean(action.diff),
        always_rules=verdict.always_rules,
    )
    answer = await workspace.questions.ask(question, AnswerApproval)
    if answer.choice == "no" and answer.reason:
        raise UserRefusedError(f"The user refused {call}, saying: {answer.reason}")
    if answer.choice == "no":
        raise ToolError("The user refused this call.")
    if answer.choice == "always":
        workspace.permissions.remember(verdict.always_rules)
    await _judge(workspace, action)  # the user may have switched to plan mode while the question was open


async def _judge(workspace: Workspace, action: Action) -> Verdict:
    # Judging a command may look at many files or ask git, and esc must not wait for that.
    verdict = await asyncio.to_thread(workspace.permissions.judge, action)
    if verdict.effect == "deny":
        raise ToolError(f"Refused: {verdict.reason}")
    return verdict
