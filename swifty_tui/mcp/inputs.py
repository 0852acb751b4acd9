"""Asks the user for the `${input:NAME}` values in a server's settings."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from swifty_tui.base.masking import is_secret_name
from swifty_tui.config.other_clients import INPUT
from swifty_tui.config.schema import ServerInput, ServerSettings
from swifty_tui.mcp.interface import Host, ServerError


class Inputs:
    """The user's answers, which the servers share. They are kept only in memory."""

    def __init__(self, host: Host, on_secrets: Callable[[Iterable[str]], None]) -> None:
        self._host = host
        self._on_secrets = on_secrets
        self._answers: dict[ServerInput, str] = {}
        self._one_form_at_a_time = asyncio.Lock()

    def forget(self, settings: ServerSettings) -> None:
        for each in settings.inputs:
            self._answers.pop(each, None)

    def secrets(self, settings: ServerSettings) -> list[str]:
        secret = (each for each in settings.inputs if each.is_secret or is_secret_name(each.name))
        return [self._answers[each] for each in secret if each in self._answers]

    async def fill(self, server: str, settings: ServerSettings) -> ServerSettings:
        """Returns the settings with their inputs filled in. Raises `ServerError` if the user gives none."""
        async with self._one_form_at_a_time:
            if missing := [each for each in settings.inputs if each not in self._answers]:
                await self._ask(server, missing)
        self._on_secrets(self.secrets(settings))
        values = {each.name: self._answers[each] for each in settings.inputs}
        return msgspec.convert(_filled(msgspec.to_builtins(settings), values), ServerSettings)

    async def _ask(self, server: str, inputs: list[ServerInput]) -> None:
        schema = {"type": "object", "properties": {each.name: _field(each) for each in inputs}}
        answer = await self._host.ask_form(server, "It needs these values to start.", schema)
        if answer.action != "accept":
            names = ", ".join(each.name for each in inputs)
            raise ServerError(f"it needs a value for {names}; reconnect it in /mcp to be asked")
        self._answers |= {each: str((answer.values or {}).get(each.name) or each.default) for each in inputs}


def _field(wanted: ServerInput) -> dict[str, Any]:
    field = {
        "type": "string",
        "title": wanted.description,
        "default": wanted.default,
        "enum": list(wanted.options),
        "format": "password" if wanted.is_secret else "",
    }
    return {key: value for key, value in field.items() if value}


def _filled(value: Any, values: dict[str, str]) -> Any:
    match value:
        case dict():
            return {key: _filled(entry, values) for key, entry in value.items()}
        case list() | tuple():
            return [_filled(item, values) for item in value]
        case str():
            return INPUT.sub(lambda match: values.get(match[1], match[0]), value)
    return value
