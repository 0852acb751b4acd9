"""The engine's line to the user: events, warnings and questions."""

import asyncio
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from swifty_tui.base.crash import report_crash
from swifty_tui.base.errors import UserError
from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import Home
from swifty_tui.base.text import valid_unicode
from swifty_tui.protocol import Emit
from swifty_tui.protocol.commands import Answer
from swifty_tui.protocol.events import Notice, Question, QuestionAnswered, QuestionWithdrawn

A = TypeVar("A", bound=Answer)


class Questions:
    """Sends a question as an event, and waits for the command that answers it."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._ids = itertools.count(1)
        self._open: dict[int, asyncio.Future[Answer]] = {}

    async def ask(self, question: Callable[[int], Question], expected: type[A]) -> A:
        question_id = next(self._ids)
        self._open[question_id] = asyncio.get_running_loop().create_future()
        self._emit(question(question_id))
        try:
            answer = await self._open[question_id]
        except asyncio.CancelledError:
            self._emit(QuestionWithdrawn(question_id))
            raise
        finally:
            del self._open[question_id]
        self._emit(QuestionAnswered(question_id))
        assert isinstance(answer, expected)
        return answer

    def answer(self, answer: Answer) -> None:
        """Settles a question. An answer to one that has just been withdrawn is ignored."""
        if (future := self._open.get(answer.question_id)) and not future.done():
            future.set_result(answer)


@dataclass(frozen=True)
class FrontEnd:
    emit: Emit
    questions: Questions
    interactive: bool  # whether anybody can answer a question
    mask: Masker
    home: Home

    def clean(self, text: str) -> str:
        """Makes outside text fit for the log and the screen."""
        return self.mask(valid_unicode(text))

    def tell(self, text: str) -> None:
        self.emit(Notice(self.clean(text)))

    def warn(self, text: str) -> None:
        self.emit(Notice(self.clean(text), "warning"))

    def explain(self, error: BaseException) -> str:
        """Returns an error's message for the user. For a bug in Swifty, it also saves a report."""
        # A UnicodeEncodeError means a path or a command that the user's locale cannot express.
        if isinstance(error, UserError | OSError | UnicodeEncodeError):
            return self.clean(str(error))
        return report_crash(error, self.mask, self.home)
