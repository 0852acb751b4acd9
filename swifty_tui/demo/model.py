"""A `Model` that plays the demo's script."""

import asyncio
import itertools
import json
from collections.abc import Callable, Sequence

from swifty_tui.config.schema import ModelSettings
from swifty_tui.demo.script import ASIDE, REPEATED_STEPS, SUMMARY, Step
from swifty_tui.llm.interface import Completion, Delta, Message, ModelInfo, Request, ToolCall, Usage
from swifty_tui.llm.tokens import count_message, count_tokens, count_tool
from swifty_tui.protocol.commands import Command

WINDOW = 24_000
PAUSE_SECONDS = 0.8
CHARS_A_SECOND = 220
CHUNK_CHARS = 12
# Requests that are no step of the script, each known by words that only it has.
SIDE_ANSWERS = {"<summary>": SUMMARY, "has a side question": ASIDE}


class ScriptedModel:
    """Streams each step in turn, and reports tokens and a cache as a provider would. `pace` scales pauses."""

    def __init__(self, steps: Sequence[Step], send: Callable[[Command], None], pace: float) -> None:
        self._send = send
        self._pace = pace
        self._steps = itertools.chain(steps, itertools.cycle(REPEATED_STEPS))
        self._call_numbers = itertools.count(1)
        self._last_messages: tuple[Message, ...] = ()

    async def warm_up(self) -> None:
        pass

    async def close(self) -> None:
        pass

    async def describe(self, settings: ModelSettings) -> ModelInfo:
        return ModelInfo(settings.context_window or WINDOW, "the demo")

    async def list_models(self, settings: ModelSettings) -> tuple[str, ...]:
        return ()

    async def complete(self, request: Request, on_delta: Callable[[Delta], None]) -> Completion:
        await asyncio.sleep(PAUSE_SECONDS * self._pace)
        for sign, answer in SIDE_ANSWERS.items():
            if sign in request.messages[-1].text:
                await self._stream(answer, on_delta)
                return Completion(answer)
        step = next(self._steps)
        await self._stream(step.text, on_delta)
        if step.sends:
            self._send(step.sends)
        calls = [
            ToolCall(f"call_{next(self._call_numbers)}", name, json.dumps(values))
            for name, values in step.calls
        ]
        return Completion(step.text, calls=tuple(calls), usage=self._usage(request, step.text))

    async def _stream(self, text: str, on_delta: Callable[[Delta], None]) -> None:
        for at in range(0, len(text), CHUNK_CHARS):
            on_delta(Delta("text", text[at : at + CHUNK_CHARS]))
            await asyncio.sleep(CHUNK_CHARS / CHARS_A_SECOND * self._pace)

    def _usage(self, request: Request, text: str) -> Usage:
        fixed = count_tokens(request.system) + sum(map(count_tool, request.tools))
        pairs = zip(request.messages, self._last_messages, strict=False)
        shared = [message for message, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)]
        self._last_messages = request.messages
        cached = fixed + sum(map(count_message, shared)) if shared else 0
        return Usage(fixed + sum(map(count_message, request.messages)), count_tokens(text), cached)
