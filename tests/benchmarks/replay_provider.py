"""A provider that bills the requests of a replay, and knows which lines and names each one holds.

The bill is in units of one uncached input token.
"""

import functools
import json
import re
from collections import Counter

from swifty_tui.llm import tokens
from swifty_tui.llm.interface import Completion, ModelInfo, Usage

FIXED_TOKENS = 2_000  # the system prompt and the tools
SUMMARY_TOKENS, SUMMARY_NAMES = 3_000, 150
MESSAGE_FRAME, CALL_FRAME, RESULT_FRAME = 5, 30, 10
LOOKBACK_MESSAGES = 10
WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]{4,}")
LINE_NUMBER = re.compile(r"^\d+\t", re.MULTILINE)
# An input price of one makes Swifty's own dollars comparable with the bill.
PRICES = {
    "5m": ModelInfo(input_price=1.0, cache_refreshable=True),
    "1h": ModelInfo(input_price=1.0, cache_refreshable=True, cache_seconds=3_600, cache_write_price=2.0),
    "openai": ModelInfo(
        input_price=1.0,
        cache_refreshable=True,
        cache_write_price=1.0,
        output_price=8,
        long_prices=((272_000, 2.0),),
    ),
}

count_tokens = functools.cache(tokens.count_tokens)


@functools.cache
def lines_of(text):
    return frozenset(line for line in map(str.strip, LINE_NUMBER.sub("", text).split("\n")) if len(line) > 8)


@functools.cache
def names_of(text):
    """Identifiers of five characters or more, with `_` or an inner capital."""
    words = set(WORD.findall(text))
    return frozenset(word for word in words if "_" in word or not (word.isupper() or word[1:].islower()))


@functools.cache
def text_of(call):
    return "\n".join(map(str, json.loads(call.arguments).values()))


def texts_of(message):
    return [message.text, *map(text_of, message.calls)]


def size_of(message):
    frames = (RESULT_FRAME if message.role == "tool" else MESSAGE_FRAME) + CALL_FRAME * len(message.calls)
    return frames + sum(
        map(count_tokens, [*texts_of(message), *(block["thinking"] for block in message.thinking)])
    )


class Provider:
    """Caches a prefix where a request placed a breakpoint, as Anthropic does, or anywhere, as OpenAI does."""

    def __init__(self, prices):
        self.info, self._caches_anywhere = PRICES[prices], prices == "openai"
        self.now = 0.0
        self.figures = Counter()
        self.lines, self.names = Counter(), Counter()  # of the last request, apart from its reasoning
        self._messages = []
        self._prefixes = [(0, FIXED_TOKENS)]  # the key and the size of each prefix of the last request
        self._expiry = {}

    def receive(self, request):
        """Bills a request's input, and returns its usage."""
        self._follow(request.messages)
        prefixes = self._prefixes
        marks = (
            range(len(prefixes)) if self._caches_anywhere else [0, *(at + 1 for at in request.breakpoints)]
        )
        reach = 0 if self._caches_anywhere else LOOKBACK_MESSAGES
        near = [prefix for mark in marks for prefix in prefixes[max(mark - reach, 0) : mark + 1]]
        cached = max((size for key, size in near if self._expiry.get(key, 0) > self.now), default=0)
        self._expiry.update((prefixes[mark][0], self.now + self.info.cache_seconds) for mark in marks)
        size = prefixes[-1][1]
        self._bill("refreshes" if request.refresh_only else "reads", self.info.cache_read_price * cached)
        self._bill("writes", self.info.cache_write_price * (size - cached))
        return Usage(size, 0, cached)

    def bill_output(self, count):
        self._bill("output", self.info.output_price * count)

    async def complete(self, request, on_delta):
        """Answers a refresh or a request for a summary. The recording has every other reply."""
        usage = self.receive(request)
        if request.refresh_only:
            return Completion("", usage=usage)
        self.figures["summaries"] += 1
        self.bill_output(SUMMARY_TOKENS)
        commonest = sorted(+self.names, key=lambda name: (-self.names[name], name))[:SUMMARY_NAMES]
        names = " ".join(commonest)
        return Completion(
            f"<summary>{names}{' note' * (SUMMARY_TOKENS - count_tokens(names))}</summary>", usage=usage
        )

    def _bill(self, part, count):
        amount = self.info.dollars(count, self._prefixes[-1][1])
        self.figures.update({"bill": amount, part: amount})

    def _follow(self, messages):
        pairs = enumerate(zip(self._messages, messages, strict=False))
        shorter = min(len(messages), len(self._messages))
        same = next((index for index, (old, new) in pairs if old is not new and old != new), shorter)
        before = Counter(text for message in self._messages[same:] for text in texts_of(message))
        after = Counter(text for message in messages[same:] for text in texts_of(message))
        for text in (before - after).elements():
            self.lines.subtract(lines_of(text)), self.names.subtract(names_of(text))
        for text in (after - before).elements():
            self.lines.update(lines_of(text)), self.names.update(names_of(text))
        del self._prefixes[same + 1 :]
        for message in messages[same:]:
            key, size = self._prefixes[-1]
            key = hash((key, message.role, message.text, message.calls, bool(message.thinking)))
            self._prefixes.append((key, size + size_of(message)))
        self._messages = messages
