"""Shows a plan to the user, and starts the work once they approve it."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from swifty_tui.base.errors import ToolError
from swifty_tui.conversation.entries import Reply
from swifty_tui.conversation.item import Item
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.permissions import Permissions
from swifty_tui.protocol import commands
from swifty_tui.protocol.events import PlanProposed
from swifty_tui.protocol.values import PermissionMode
from swifty_tui.tools.arguments import shown_call
from swifty_tui.tools.builtin import traits_of

# A reply is taken for a plan if it lists steps, or calls itself one.
LOOKS_LIKE_A_PLAN = re.compile(r"(?im)^ {0,3}(?:1[.)]|[-*]) |\bplan\b(?! mode)")
APPROVED = "I approve this plan. Carry it out.\n\n{plan}"


class PlanApproval:
    """Acts on an answer by sending the commands that the user could have sent."""

    def __init__(
        self,
        front_end: FrontEnd,
        permissions: Permissions,
        modes: Callable[[], tuple[PermissionMode, ...]],
        send: Callable[..., Awaitable[None]],
    ) -> None:
        self._front_end = front_end
        self._permissions = permissions
        self._modes = modes
        self._send = send
        self._asked_this_turn = False
        self._offer: asyncio.Task[None] | None = None

    async def propose(self, call_id: str, plan: str) -> str:
        """Asks about a plan that the model has put in a call, and returns the call's result."""
        if self._permissions.mode != "plan":
            raise ToolError("Plan mode is off, so a plan needs no approval. Carry it out.")
        if not self._front_end.interactive:
            raise ToolError("Nobody is here to approve a plan. Give it as your final answer.")
        self._asked_this_turn = True
        answer = await self._ask(plan, call_id)
        if answer.mode:
            return "The user approved the plan."
        return (
            _changes_wanted(answer)
            or "The user has not approved the plan. Stop, and wait for their next message."
        )

    def offer(self, reply: str) -> None:
        """Asks about a plan with which a turn has ended. The user may ignore the question and type on."""
        if not self._asked_this_turn and LOOKS_LIKE_A_PLAN.search(reply):
            self._ask_between_turns(reply)

    def offer_last(self, items: Sequence[Item]) -> None:
        """Asks about the plan with which the conversation now ends, as after a resume or a rewind."""
        self.withdraw()
        said = (item.entry for item in reversed(items) if item.is_prompt or isinstance(item.entry, Reply))
        if self._permissions.mode != "plan" or not isinstance(reply := next(said, None), Reply):
            return
        for name, arguments in map(shown_call, reply.calls):
            if traits_of(name).kind == "plan" and isinstance(plan := arguments.get("plan"), str):
                self._ask_between_turns(plan)
                return
        if not reply.calls and not reply.interrupted:
            self.offer(reply.text)

    def _ask_between_turns(self, plan: str) -> None:
        async def ask() -> None:
            answer = await self._ask(plan, "")
            if not answer.mode and (changes := _changes_wanted(answer)):
                await self._send(commands.Prompt(changes, shown=answer.feedback))

        if self._front_end.interactive:
            self._offer = asyncio.create_task(ask())

    def withdraw(self) -> None:
        self._asked_this_turn = False
        if self._offer:
            self._offer.cancel()

    async def _ask(self, plan: str, call_id: str) -> commands.AnswerPlan:
        modes = tuple(mode for mode in reversed(self._modes()) if mode not in ("plan", "bypassPermissions"))
        question = partial(PlanProposed, plan=self._front_end.clean(plan), modes=modes, call_id=call_id)
        answer = await self._front_end.questions.ask(question, commands.AnswerPlan)
        if answer.mode:
            text = "\n\n".join(filter(None, [APPROVED.format(plan=answer.plan or plan), answer.feedback]))
            unchanged = not (answer.clean_context or answer.plan or answer.feedback)
            go_ahead = commands.Prompt(text, shown="Carry out the plan." if unchanged else "", pinned=True)
            fresh_start = [commands.NewConversation()] if answer.clean_context else []
            await self._send(*fresh_start, commands.SetPermissionMode(answer.mode), go_ahead)
        return answer


def _changes_wanted(answer: commands.AnswerPlan) -> str:
    edited = answer.plan and f"The user's edit of it:\n{answer.plan}"
    if not (answer.feedback or edited):
        return ""
    return "\n".join(filter(None, ["The user wants the plan changed.", answer.feedback, edited]))
