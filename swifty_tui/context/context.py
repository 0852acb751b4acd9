"""A conversation as one model sees it: what enters it, and the requests made from it."""

from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from swifty_tui.config.schema import CompactionSettings, ModelSettings
from swifty_tui.context.budget import ECONOMY_FLOOR_TOKENS, MARKER_WORTH_CHARS, Budget
from swifty_tui.context.cache import Cache
from swifty_tui.context.kernel import Kernel
from swifty_tui.context.snip.snipper import Snipper
from swifty_tui.context.spill import spill_if_large
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import (
    NO_FACTS,
    Plan,
    Rejection,
    Reply,
    Result,
    Rewind,
    RewindUndo,
    Rewrite,
    Sent,
    UserMessage,
)
from swifty_tui.conversation.ledger import SMALLEST_WINDOW
from swifty_tui.conversation.log import StorageError
from swifty_tui.conversation.reads import identical_read
from swifty_tui.conversation.view import View
from swifty_tui.llm.interface import Completion, Failure, LoadedTool, ModelInfo, Request, Usage
from swifty_tui.protocol import Emit

POINTER = (
    "[Unchanged since call {call_id}, whose result above shows these lines. If that has gone, read again.]"
)
LOST = "Swifty stopped before this call's result was recorded. It may or may not have run."


class ChosenModel(NamedTuple):
    settings: ModelSettings
    info: ModelInfo
    name: str | None = None  # as given to /model


class Outgoing(NamedTuple):
    request: Request
    sent: Sent
    pressure: int


class Context:
    def __init__(
        self, conversation: Conversation, model: ChosenModel, settings: CompactionSettings, emit: Emit
    ) -> None:
        self.conversation = conversation
        self.outputs = conversation.outputs
        self.model = model
        self.settings = settings
        self.kernel = Kernel(conversation, emit)
        self.snipper = Snipper(conversation, by_use=settings.snip == "auto")
        # The last request that the provider took, while a summary may still be made from it.
        self.accepted: Outgoing | None = None

    @property
    def view(self) -> View:
        return self.conversation.view

    @property
    def budget(self) -> Budget:
        settings, info, _ = self.model
        window = self.conversation.ledger.window(settings.model, info.window, 2 * self.view.fixed_tokens)
        return Budget(window, self.settings.threshold)

    @property
    def model_for_task(self) -> ChosenModel:
        """The model with the window that was learned for it, for a delegated task."""
        return self.model._replace(info=replace(self.model.info, window=self.budget.window))

    @property
    def cache(self) -> Cache:
        return Cache(self.view, self.model.info, self.conversation.clock())

    def commit(self, plan: Plan) -> None:
        self.kernel.commit(plan, self.budget)
        still_true = isinstance(plan, Rewrite) and plan.trigger not in ("manual", "refused")
        if isinstance(plan, Rewind | RewindUndo) or (self.view.epoch_cause and not still_true):
            self.accepted = None

    def add_message(self, message: UserMessage) -> None:
        self.close_lost_calls()
        if not message.facts.read:  # a file comes in pages that fit already
            text, spill = spill_if_large(message.text, "message", self.outputs, self.budget)
            if text != message.text and not spill:
                folder = self.outputs.home.shorten(self.outputs.folder)
                raise StorageError(
                    f"The message is too large to send whole, and could not be saved in {folder}."
                )
            message = replace(message, text=text, spill=spill or message.spill)
        self.conversation.append(message)

    def close_lost_calls(self) -> None:
        """Gives a result to each call that a crash, or a log that could not be written, left without."""
        for call in self.view.open_calls:
            self.add_result(Result(call.id, call.name, LOST, failed=True))

    def add_result(self, result: Result, saved: Path | None = None) -> None:
        read = result.facts.read
        if read and len(result.text) >= MARKER_WORTH_CHARS and (earlier := identical_read(self.view, read)):
            text = POINTER.format(call_id=earlier.message.call_id[:40])
            result = replace(result, text=text, facts=NO_FACTS, points_to=earlier.id)
        else:
            text, spill = spill_if_large(result.text, result.call_id, self.outputs, self.budget, saved)
            result = replace(result, text=text, spill=spill)
        self.conversation.append(result)

    def next_request(self) -> Outgoing:
        view = self.view
        snips_soon = (
            self.settings.snip != "never"
            and view.pressure > min(ECONOMY_FLOOR_TOKENS, self.budget.snip_line) * 3 // 4
        )
        cache = self.cache
        breakpoints = cache.breakpoints(self.snipper.next_starts(self.budget, cache) if snips_soon else ())
        request = Request(
            settings=self.model.settings,
            window=self.budget.window,
            system=view.setup.system,
            tools=view.setup.tools,
            messages=tuple([item.message for item in view.live]),
            breakpoints=breakpoints,
            loaded_tools=self._loaded_tools(),
            conversation=self.conversation.ledger.headers[0].conversation_id,  # a fork shares its cache
        )
        sent = Sent(
            self.conversation.clock(),
            sum(view.tally),
            tuple(view.live[i].id for i in breakpoints),
            request.window,
        )
        return Outgoing(request, sent, view.pressure)

    def add_reply(self, outgoing: Outgoing, completion: Completion, interrupted: bool = False) -> Reply:
        # The calls of a reply that was cut off or stopped may be incomplete, and its reasoning unsigned.
        whole = completion.finish == "stop"
        cache = Cache(self.view, self.model.info, outgoing.sent.at)
        reply = Reply(
            text=completion.text,
            sent=outgoing.sent,
            reasoning=completion.reasoning,
            thinking=completion.thinking if whole else (),
            calls=self.conversation.ledger.with_unique_ids(completion.calls) if whole else (),
            usage=completion.usage,
            cost=completion.cost,
            cache_miss=cache.why_missed(completion.usage),
            saved=self._saved_by_snips(cache, outgoing, completion.usage),
            interrupted=interrupted,
            refused=completion.finish == "refusal",
        )
        self.conversation.append(reply)
        self.accepted = outgoing
        return reply

    def learn_window(self, failure: Failure, estimate: int) -> None:
        """Records the window that an overflow shows: below the rejected size, unless that is tiny."""
        rejected = min(failure.counted or self.view.meter.read(estimate), self.budget.window + 1)
        stated = failure.limit if failure.limit and failure.limit < max(rejected, failure.counted or 0) else 0
        accepted = self.view.meter.reported
        guess = max(accepted if accepted < rejected else 0, rejected * 3 // 4, SMALLEST_WINDOW)
        window = min(stated or guess, self.budget.window)
        settings, info, _ = self.model
        lasts = bool(stated) and self.fits_past_requests(stated)
        self.conversation.append(
            Rejection(settings.model, window, estimate, failure.counted, info.window, lasts)
        )

    def fits_past_requests(self, window: int) -> bool:
        """Says whether a window that an error names could have held the last request that was answered."""
        return self.view.meter.reported <= window

    def _saved_by_snips(self, cache: Cache, outgoing: Outgoing, usage: Usage | None) -> float:
        """Estimates in dollars how much more this request would have cost if nothing had been snipped."""
        view, info, size = self.view, self.model.info, outgoing.pressure
        if not view.snipped_tokens:
            return 0.0
        # A context that outgrew the summary line would have been summarised, and started small again.
        small = self.budget.summary_line // 6
        unsnipped = size + view.snipped_tokens
        if unsnipped > small:
            unsnipped = small + (unsnipped - small) % (self.budget.summary_line - small)
        price = info.cache_write_price if cache.is_cold else info.cache_read_price
        rebilled = 0
        if view.epoch_cause and not cache.is_cold and usage and usage.cached_tokens is not None:
            new = sum(item.tokens for item in takewhile(view.is_unanswered, reversed(view.live)))
            rebilled = max(usage.prompt_tokens - usage.cached_tokens - new, 0)
        without = info.dollars(unsnipped * price, unsnipped) or 0.0
        return without - (info.dollars(size * price + rebilled * cache.premium, size) or 0.0)

    def _loaded_tools(self) -> tuple[LoadedTool, ...]:
        """The tools that are not in the request's list, and whose search result is still in the context."""
        view, loaded = self.view, {}
        listed = {spec.name for spec in view.setup.tools}
        for item in (view.items[item_id] for item_id in view.tool_searches if view.is_live(item_id)):
            for spec in item.facts.discovered if item.message.call_id and not item.is_marker else ():
                if spec.name not in listed and spec.name not in loaded:
                    loaded[spec.name] = LoadedTool(item.message.call_id, spec)
        return tuple(loaded.values())
