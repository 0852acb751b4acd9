"""The part of a model that needs no litellm: its key, its limits and its list of models."""

import abc
import asyncio
import contextlib
from collections.abc import Callable, Mapping

import msgspec
from msgspec.structs import replace

from swifty_tui.config.schema import ModelSettings
from swifty_tui.llm.interface import Completion, Delta, ModelError, ModelInfo, Request
from swifty_tui.llm.keys import run_key_command
from swifty_tui.llm.model_info import gather_info
from swifty_tui.llm.price_table import PriceTable
from swifty_tui.llm.route import Route, route_for
from swifty_tui.llm.servers import served_models

SecretListener = Callable[[list[str]], None]


class BaseModel(abc.ABC):
    """`on_secret` is told each key that an `api_key_command` prints, so that it can be masked."""

    def __init__(self, environment: Mapping[str, str], on_secret: SecretListener | None) -> None:
        self._environment = environment
        self._on_secret = on_secret
        self._infos: dict[bytes, ModelInfo] = {}  # kept, so that requests use the figures that the engine has
        self._command_keys: dict[str, str] = {}
        self._key_command_lock = asyncio.Lock()

    @abc.abstractmethod
    async def send(self, request: Request, info: ModelInfo, on_delta: Callable[[Delta], None]) -> Completion:
        """Makes one call through litellm. Any `api_key_command` has already been run."""

    async def describe(self, settings: ModelSettings) -> ModelInfo:
        info = await gather_info(settings, await self._route(settings))
        self._infos[msgspec.json.encode(settings)] = info
        return info

    async def list_models(self, settings: ModelSettings) -> tuple[str, ...]:
        route = await self._route(settings)
        names = await served_models(route)
        if not names and route.is_providers_own:
            names = PriceTable().models_of(route.provider)
        return tuple(f"{route.provider}/{name}" for name in sorted(set(names)))

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> Completion:
        settings = await self._with_key(request.settings)
        info = self._infos.get(msgspec.json.encode(request.settings)) or await self.describe(request.settings)
        try:
            return await self.send(replace(request, settings=settings), info, on_delta)
        except ModelError as error:
            if not (error.failure.key_refused and settings.api_key_command):
                raise
            renewed = await self._with_key(request.settings, refused=settings.api_key)
            if renewed == settings:
                raise
        return await self.send(replace(request, settings=renewed), info, on_delta)

    async def _route(self, settings: ModelSettings) -> Route:
        with contextlib.suppress(ModelError):  # the first request will report a command that fails
            settings = await self._with_key(settings)
        return route_for(settings, self._environment)

    async def _with_key(self, settings: ModelSettings, refused: str | None = None) -> ModelSettings:
        """Fills in `api_key` from `api_key_command`, which runs once, and again when its key is refused."""
        command = settings.api_key_command
        if not command:
            return settings
        async with self._key_command_lock:
            if self._command_keys.get(command) in (None, refused):
                self._command_keys[command] = await run_key_command(command, self._environment)
                if self._on_secret:
                    self._on_secret([self._command_keys[command]])
        return replace(settings, api_key=self._command_keys[command])
