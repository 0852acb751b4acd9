"""The end of what a server has printed or logged."""

import re
from collections.abc import Callable

from swifty_tui.base.masking import Masker
from swifty_tui.config.schema import ServerSettings

KEPT_CHARS = 20_000
SECRET_NAME = re.compile("key|token|secret|password|auth", re.IGNORECASE)


class ServerLog:
    def __init__(self, settings: ServerSettings, changed: Callable[[], None]) -> None:
        given = settings.env | settings.headers
        self.mask = Masker(
            value.removeprefix("Bearer ") for name, value in given.items() if SECRET_NAME.search(name)
        )
        self._changed = changed
        self._text = ""

    def write(self, text: str) -> None:
        self._text = (self._text + text)[-KEPT_CHARS:]
        self._changed()

    def line(self, text: str) -> None:
        self.write(text + "\n")

    def __str__(self) -> str:
        return self.mask(self._text)
