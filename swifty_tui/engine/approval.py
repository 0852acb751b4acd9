"""Lets an action through, asks the user about it, or refuses it."""

import asyncio
import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from swifty_tui.base.errors import ToolError
from swifty_tui.base.text import first_line
from swifty_tui.config.schema import ConfigError
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.execution.runner import CommandRunner
from swifty_tui.permissions import Permissions, Verdict
from swifty_tui.project.files import display_name
from swifty_tui.protocol.commands import AnswerApproval
from swifty_tui.protocol.events import ApprovalRequested
from swifty_tui.protocol.values import PermissionMode, Protection
from swifty_tui.tools.interface import Action

NOBODY_TO_ASK = "Refused: this needs the user's approval, and nobody is here to give it."
MAX_REMEDY_CHARS = 1_000
OFFER_WAIT_SECONDS = 2  # how long a question waits to learn whether it can offer auto mode


class UserRefusedError(ToolError):
    """A refusal whose message holds the user's own words."""


class Approver:
    def __init__(
        self,
        permissions: Permissions,
        front_end: FrontEnd,
        project: Path,
        commands: CommandRunner,
        checkpoints: Callable[[], Protection],
        set_mode: Callable[[PermissionMode], None],
    ) -> None:
        self._permissions, self._front_end, self._project = permissions, front_end, project
        self._commands, self._checkpoints, self._set_mode = commands, checkpoints, set_mode
        self._refused: list[str] = []
        self._warnings: set[str] = set()
        self._mode_watchers: set[asyncio.Future[None]] = set()

    @property
    def auto_works(self) -> bool:
        """Whether both the sandbox and checkpoints are on."""
        return self._commands.protection.state == self._checkpoints().state == "on"

    @property
    def confines(self) -> bool:
        """Whether commands run in the sandbox in the present mode."""
        mode = self._permissions.mode
        return (
            self._commands.protection.state == "on" if mode == "plan" else mode == "auto" and self.auto_works
        )

    async def confines_verify(self) -> bool:
        """Like `confines`, but it waits for the sandbox's probe, and warns once if auto mode cannot work."""
        if self._permissions.mode in ("auto", "plan"):
            await self._commands.ready()
        if self._permissions.mode == "auto" and not self.auto_works:
            if self._commands.protection.state != "on":
                self._warn_once(
                    f"Commands are asked about, since there is no sandbox: {self._commands.protection.detail}"
                )
            else:
                self._warn_once(
                    f"Commands are asked about, since checkpoints are off: {self._checkpoints().detail}"
                )
        return self.confines

    def mode_changed(self) -> None:
        """Has every call that waits for an answer judged again."""
        for watcher in self._mode_watchers:
            if not watcher.done():
                watcher.set_result(None)

    def end_turn(self) -> tuple[str, ...]:
        """Ends a turn, and returns each call that was refused in it, with the cause."""
        self._permissions.own_files.clear()
        refused, self._refused = self._refused, []
        return tuple(refused)

    async def authorise(self, action: Action, call_id: str = "") -> Verdict:
        """Returns how the action is to run, or raises `ToolError` if it may not."""
        while (verdict := await self._judge(action)).effect == "ask":
            if not self._front_end.interactive:
                rules = " and ".join(verdict.always_rules)
                remedy = f" To allow it, add the rule {rules}." if 0 < len(rules) <= MAX_REMEDY_CHARS else ""
                self._note_refusal(action, f"it needs approval ({verdict.reason}).{remedy}")
                raise ToolError(f"{NOBODY_TO_ASK} {verdict.reason}")
            if answer := await self._ask(action, verdict, call_id):
                self._apply(answer, action, verdict)
                # The mode may have changed since. A yes to a confined command is no yes to an unconfined one.
                latest = await self._judge(action)
                if latest.confined or not verdict.confined:
                    return latest
        return verdict

    async def _judge(self, action: Action) -> Verdict:
        """Returns the verdict under the mode that holds when it is ready. Raises `ToolError` for a denial."""
        mode = None
        while mode != self._permissions.mode:
            mode = self._permissions.mode
            sandbox = bool(action.run_confined) and await self.confines_verify()
            # Judging a command may look at many files or ask git, and esc must not wait for that.
            verdict = await asyncio.to_thread(self._permissions.judge, action, sandbox=sandbox)
        if verdict.effect == "deny":
            self._note_refusal(action, f"{verdict.reason}.")
            raise ToolError(f"Refused: {verdict.reason}")
        return verdict

    async def _ask(self, action: Action, verdict: Verdict, call_id: str) -> AnswerApproval | None:
        """Returns the user's answer, or None if the question was withdrawn because the mode changed."""
        clean, changed = self._front_end.clean, asyncio.get_running_loop().create_future()
        self._mode_watchers.add(changed)
        try:
            question = partial(
                ApprovalRequested,
                tool=action.tool,
                subject=clean(self._subject(action)),
                reason=clean(verdict.reason),
                diff=clean(action.diff),
                always_rules=tuple(map(clean, verdict.always_rules)),
                conversation_rules=tuple(map(clean, verdict.conversation_rules)),
                call_id=call_id,
                offers_auto=await self._auto_would_allow(action),
                outside_sandbox=action.kind == "shell" and self.confines and not verdict.confined,
            )
            asking = asyncio.create_task(self._front_end.questions.ask(question, AnswerApproval))
            try:
                await asyncio.wait([asking, changed], return_when="FIRST_COMPLETED")
            finally:
                asking.cancel()
                await asyncio.wait([asking])
            return None if asking.cancelled() else asking.result()
        finally:
            self._mode_watchers.discard(changed)

    async def _auto_would_allow(self, action: Action) -> bool:
        if self._permissions.mode not in ("default", "acceptEdits"):
            return False
        with suppress(TimeoutError):
            await asyncio.wait_for(self._commands.ready(), OFFER_WAIT_SECONDS)
        if not self.auto_works:
            return False
        in_auto = copy.copy(self._permissions)
        in_auto.mode = "auto"
        return (await asyncio.to_thread(in_auto.judge, action, sandbox=True)).effect == "allow"

    def _apply(self, answer: AnswerApproval, action: Action, verdict: Verdict) -> None:
        """Grants what the answer grants, or raises `ToolError` for a no."""
        permissions = self._permissions
        if answer.choice == "no":
            self._note_refusal(action, "you refused it.")
            if answer.reason:
                raise UserRefusedError(f"The user refused {self._title(action)}, saying: {answer.reason}")
            raise ToolError("The user refused this call.")
        try:
            if answer.choice == "conversation":
                permissions.conversation_grants += list(verdict.conversation_rules)
            elif answer.choice == "always":
                permissions.remember(verdict.always_rules)
            elif answer.choice == "auto" and self.auto_works:
                self._set_mode("auto")
                permissions.remember_auto()
        except (OSError, ConfigError) as error:
            if answer.choice == "always":
                permissions.conversation_grants += list(verdict.always_rules)
            self._front_end.warn(
                f"Your answer holds for this conversation only, as it was not saved: {error}"
            )

    def _subject(self, action: Action) -> str:
        if action.kind in ("read", "write"):
            return display_name(Path(action.subject), self._project, self._front_end.home)
        return action.subject

    def _title(self, action: Action) -> str:
        return f"{action.tool} {first_line(self._front_end.clean(self._subject(action)), 200)}"

    def _note_refusal(self, action: Action, cause: str) -> None:
        self._refused.append(f"{self._title(action)}: {self._front_end.clean(cause)}")
        if not self._front_end.interactive:
            self._front_end.warn(f"Refused {self._refused[-1]}")

    def _warn_once(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self._front_end.warn(text.removesuffix(".") + ".")
