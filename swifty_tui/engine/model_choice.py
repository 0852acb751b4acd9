"""Which model and mode a conversation goes on with: after a resume, and when its model fails."""

from collections.abc import Mapping
from typing import Any

from swifty_tui.base.errors import UserError
from swifty_tui.config.schema import Config, ModelSettings
from swifty_tui.context.context import ChosenModel, Context
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.runtime import ModelChoice, Runtime
from swifty_tui.llm.interface import EFFORTS, Failure
from swifty_tui.permissions import Permissions
from swifty_tui.protocol.values import PermissionMode

MODEL_FLAGS = ("model", "base_url", "context_window")
STRICTEST_FIRST: tuple[PermissionMode, ...] = ("plan", "default", "acceptEdits", "auto", "bypassPermissions")


def efforts_of(model: ChosenModel) -> tuple[str, ...]:
    return EFFORTS if model.info.efforts is None else model.info.efforts


def checked_effort(model: ChosenModel, level: str) -> str:
    """Returns the level, or "" for the model's default. Raises if the model does not take it."""
    level = level.strip().lower()
    if level in ("", "default"):
        return ""
    if level not in efforts_of(model):
        choices = ", ".join(efforts_of(model))
        takes = f"takes the efforts {choices}, not {level!r}" if choices else "has no levels of effort"
        raise UserError(f"{model.settings.model} {takes}.")
    return level


def resumed_choice(conversation: Conversation, flags: Mapping[str, Any]) -> ModelChoice:
    """A conversation goes on with the model that the user chose for it, unless flags choose another."""
    given = {key: flags[key] for key in MODEL_FLAGS if key in flags}
    stored = conversation.ledger.settings
    name = None if given else conversation.view.setup.choice
    if not stored or given.keys() & {"model", "base_url"}:
        return ModelChoice(given, name, flags.get("reasoning_effort"))
    return ModelChoice(stored.flags | given, name, flags.get("reasoning_effort", stored.effort))


def resumed_mode(conversation: Conversation, mode: PermissionMode) -> PermissionMode:
    """Returns the conversation's own mode if that is the stricter one."""
    stored = conversation.ledger.settings
    if not stored:  # a log in format 1 records only whether plan mode was on
        return "plan" if conversation.view.announced.plan_mode else mode
    return next(each for each in STRICTEST_FIRST if each in (stored.mode, mode))


def first_mode(conversation: Conversation, config: Config, options: EngineOptions) -> PermissionMode:
    """A flag wins. Otherwise the project goes on in auto mode if the user once chose that for it."""
    mode = config.permission_mode
    if "permission_mode" in options.flags:
        return mode
    if (
        mode == "default"
        and options.interactive
        and Permissions(options.project, options.home, (), mode).prefers_auto
    ):
        mode = "auto"
    return resumed_mode(conversation, mode)


def change_of_server(conversation: Conversation, now: ModelSettings) -> str:
    """Says so if the history is about to go to another model or server than it last did."""
    stored, model = conversation.ledger.settings, conversation.view.setup.model
    before = ModelSettings(stored.model, stored.base_url) if stored else ModelSettings(model, now.base_url)
    if not conversation.view.rounds or _described(before) == _described(now):
        return ""
    last = _described(before) if stored else model
    return f"This conversation last used {last}. It now goes to {_described(now)}."


def _described(settings: ModelSettings) -> str:
    return f"{settings.model} at {settings.base_url}" if settings.base_url else settings.model


class Fallback:
    """Lets the `fallback_model` finish a turn that the conversation's own model cannot."""

    def __init__(self, runtime: Runtime, context: Context, front_end: FrontEnd) -> None:
        self._runtime = runtime
        self._context = context
        self._front_end = front_end
        self._own: ChosenModel | None = None  # both are set only while the fallback is in use
        self._stand_in: ChosenModel | None = None

    @property
    def available(self) -> bool:
        return bool(self._runtime.config.fallback_model) and self._context.model is not self._stand_in

    async def take_over(self, failure: Failure) -> None:
        own = self._context.model
        other = await self._runtime.choose_model(ModelChoice(name=self._runtime.config.fallback_model))
        # It keeps the own model's name, so that a resume after a crash goes back to that one.
        self._own, self._stand_in = own, other._replace(name=own.name)
        self._context.model = self._stand_in
        self._front_end.warn(
            f"{failure.message} This turn goes on with {other.settings.model} (fallback_model)."
        )

    def hand_back(self) -> None:
        """Returns to the conversation's own model, unless the user has chosen another meanwhile."""
        if self._own and self._context.model is self._stand_in:
            self._context.model = self._own
        self._own = self._stand_in = None
