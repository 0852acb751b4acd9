"""Keeps model keys out of the conversation, the screen and the logs."""

from collections.abc import Iterable

MASK = "[masked key]"
# Local servers take placeholders such as "dummy", and masking those would garble ordinary text.
SHORTEST_KEY = 12


class Masker:
    def __init__(self, keys: Iterable[str | None] = ()) -> None:
        self.keys: tuple[str, ...] = ()
        self.add(keys)

    def add(self, keys: Iterable[str | None]) -> None:
        real = {key for key in keys if key and len(key) >= SHORTEST_KEY}
        self.keys = tuple(sorted(real.union(self.keys), key=len, reverse=True))

    def __call__(self, text: str) -> str:
        for key in self.keys:
            text = text.replace(key, MASK)
        return text
