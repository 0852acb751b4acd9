"""A model whose calls run in this process."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from swifty_tui.llm.base_model import BaseModel, SecretListener
from swifty_tui.llm.child.patches import load_litellm
from swifty_tui.llm.interface import Completion, Delta, Failure, ModelError, ModelInfo, Request

if TYPE_CHECKING:
    from swifty_tui.llm.child.gateway import Gateway


class LiteLLMModel(BaseModel):
    """Calls models through litellm. `silence` overrides how many seconds a stream may say nothing."""

    def __init__(
        self,
        environment: Mapping[str, str],
        on_secret: SecretListener | None = None,
        silence: float | None = None,
    ) -> None:
        super().__init__(environment, on_secret)
        self._silence = silence
        self._gateway: Gateway | None = None
        self._used = False

    async def warm_up(self) -> None:
        with contextlib.suppress(ModelError):  # the first request will report it
            await self._open()
            if not self._used:
                from swifty_tui.llm.child.gateway import make_dummy_call

                self._used = True
                await make_dummy_call()

    async def send(self, request: Request, info: ModelInfo, on_delta: Callable[[Delta], None]) -> Completion:
        self._used = True
        return await (await self._open()).complete(request, info, on_delta)

    async def close(self) -> None:
        gateway, self._gateway = self._gateway, None
        if gateway:
            await gateway.close()

    async def _open(self) -> "Gateway":
        if self._gateway is None:
            try:
                await asyncio.to_thread(load_litellm)
            except Exception as error:
                raise ModelError(Failure("fatal", f"litellm cannot be loaded: {error!r}")) from error
        from swifty_tui.llm.child.gateway import Gateway

        self._gateway = self._gateway or Gateway(self._environment, self._silence)
        return self._gateway
