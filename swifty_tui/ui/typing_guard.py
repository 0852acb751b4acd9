"""Keeps keys that were meant for the prompt from answering a question that has just appeared."""

from time import monotonic

from textual import events

REACTION_SECONDS = 0.4
TYPING_PAUSE_SECONDS = 1.0
DELIBERATE_KEYS = {"tab", "up", "down"}


class TypingGuard:
    """Catches keys from when a question appears until typing pauses, so a held enter approves nothing."""

    def __init__(self) -> None:
        self._unseen_until = 0.0  # nobody can have read the question yet
        self._typing_until = 0.0

    @property
    def is_up(self) -> bool:
        return monotonic() < max(self._unseen_until, self._typing_until)

    def raise_now(self) -> None:
        self._unseen_until = monotonic() + REACTION_SECONDS

    def catches(self, event: events.Key | events.Paste) -> bool:
        """Says whether a key goes to the prompt, by the time at which it was read from the terminal."""
        if isinstance(event, events.Key) and event.key in DELIBERATE_KEYS:
            self._typing_until = 0.0
            return event.time < self._unseen_until
        if event.time >= max(self._unseen_until, self._typing_until):
            return False
        is_letter = isinstance(event, events.Key) and event.is_printable
        self._typing_until = event.time + (TYPING_PAUSE_SECONDS if is_letter else REACTION_SECONDS)
        return True
