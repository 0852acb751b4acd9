"""Lets an action through, asks the user about it, or refuses it."""

import asyncio
from functools import partial
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.text import first_line
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.permissions import Permissions, Verdict
from swifty_tui.project.files import display_name
from swifty_tui.protocol.commands import AnswerApproval
from swifty_tui.protocol.events import ApprovalRequested
from swifty_tui.tools.interface import Action

NOBODY_TO_ASK = "Refused: this needs the user's approval, and nobody is here to give it."


class UserRefusedError(ToolError):
    """A refusal whose message holds the user's own words."""


class Approver:
    def __init__(self, permissions: Permissions, front_end: FrontEnd, project: Path) -> None:
        self._permissions = permissions
        self._front_end = front_end
        self._project = project

    async def authorise(self, action: Action) -> None:
        """Returns if the action may run, and raises `ToolError` if not."""
        front_end, clean = self._front_end, self._front_end.clean
        verdict = await self._judge(action)
        if verdict.effect == "allow":
            return
        is_path = action.kind in ("read", "write")
        subject = (
            display_name(Path(action.subject), self._project, front_end.home) if is_path else action.subject
        )
        call = clean(f"{action.tool} {first_line(subject, 200)}")
        if not front_end.interactive:
            rules = " and ".join(verdict.always_rules)
            remedy = f" To allow it, add the rule {rules}." if rules else ""
            front_end.warn(f"Refused {call}: it needs approval.{remedy}")
            raise ToolError(f"{NOBODY_TO_ASK} {verdict.reason}")
        question = partial(
            ApprovalRequested,
            tool=action.tool,
            subject=clean(subject),
            reason=clean(verdict.reason),
            diff=clean(action.diff),
            always_rules=verdict.always_rules,
        )
        answer = await front_end.questions.ask(question, AnswerApproval)
        if answer.choice == "no" and answer.reason:
            raise UserRefusedError(f"The user refused {call}, saying: {answer.reason}")
        if answer.choice == "no":
            raise ToolError("The user refused this call.")
        if answer.choice == "always":
            self._permissions.remember(verdict.always_rules)
        await self._judge(action)  # the user may have switched to plan mode while the question was open

    async def _judge(self, action: Action) -> Verdict:
        # Judging a command may look at many files or ask git, and esc must not wait for that.
        verdict = await asyncio.to_thread(self._permissions.judge, action)
        if verdict.effect == "deny":
            raise ToolError(f"Refused: {verdict.reason}")
        return verdict
