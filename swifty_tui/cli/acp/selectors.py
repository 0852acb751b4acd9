"""The mode, the model and the effort, as the selectors that an editor shows."""

from typing import Any, cast

from acp import schema

from swifty_tui.cli.acp.prompts import invalid
from swifty_tui.protocol import commands
from swifty_tui.protocol.values import PermissionMode, Status

MODES: dict[str, tuple[str, str]] = {
    "default": ("Ask", "Asks before it edits a file or runs a command"),
    "acceptEdits": ("Accept edits", "Edits the project freely, and asks about commands"),
    "auto": ("Auto", "Edits the project freely, and runs commands in the sandbox"),
    "plan": ("Plan", "Changes nothing, and proposes a plan"),
    "bypassPermissions": ("Bypass permissions", "Asks only where one of your rules says so"),
}
DEFAULT_EFFORT = "default"
CATEGORIES = {"mode": "mode", "model": "model", "effort": "thought_level"}


class Selectors:
    def __init__(self, status: Status) -> None:
        self.listed_models: tuple[str, ...] = ()
        self._used_models: dict[str, None] = {}
        self.set_status(status)

    def set_status(self, status: Status) -> None:
        self.status = status
        self._used_models[status.model_name or status.model] = None

    def state(self) -> dict[str, Any]:
        """Returns the selectors, and the modes again in the form that older editors know."""
        choices = self._choices()
        modes = [
            {"id": mode, "name": MODES[mode][0], "description": MODES[mode][1]} for mode in choices["mode"][1]
        ]
        options = [
            schema.SessionConfigOptionSelect(
                id=selector,
                name=selector.title(),
                category=CATEGORIES[selector],
                current_value=current,
                options=[_option(selector, value) for value in values],
            )
            for selector, (current, values) in choices.items()
        ]
        older = schema.SessionModeState.model_validate(
            {"currentModeId": self.status.mode, "availableModes": modes}
        )
        return {"config_options": options, "modes": older}

    def command(self, selector: str, value: str) -> commands.Command:
        if value not in self._choices().get(selector, ("", []))[1]:
            raise invalid(f"{value!r} is not on offer as the {selector}.")
        if selector == "mode":
            return commands.SetPermissionMode(cast(PermissionMode, value))
        if selector == "model":
            return commands.SwitchModel(value)
        return commands.SetEffort("" if value == DEFAULT_EFFORT else value)

    def _choices(self) -> dict[str, tuple[str, list[str]]]:
        """Returns each selector's current value and all its values."""
        status = self.status
        offered: dict[str, tuple[str, tuple[str, ...]]] = {
            "mode": (status.mode, status.modes),
            "model": (
                status.model_name or status.model,
                (*self._used_models, *status.named_models, *self.listed_models),
            ),
        }
        if status.efforts:
            offered["effort"] = (status.effort or DEFAULT_EFFORT, (DEFAULT_EFFORT, *status.efforts))
        return {name: (now, list(dict.fromkeys([*values, now]))) for name, (now, values) in offered.items()}


def _option(selector: str, value: str) -> schema.SessionConfigSelectOption:
    name, description = MODES[value] if selector == "mode" else (value, None)
    return schema.SessionConfigSelectOption(value=value, name=name, description=description)
