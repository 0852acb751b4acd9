"""Earlier prompts of this project, one JSON string a line, with secrets masked."""

import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from swifty_tui.base.masking import Masker, mask_likely_secrets
from swifty_tui.base.paths import make_private_folder, write_private

KEPT_PROMPTS = 1000
LONGEST_PROMPT = 100_000  # longer ones are in the conversation's log only


class PromptHistory:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "prompts.jsonl"
        self.masker = Masker()  # for the keys that are known; others are recognised by their shape
        self._steps_back = 0
        self._draft = ""

    @cached_property
    def prompts(self) -> list[str]:
        """The saved prompts, oldest first."""
        prompts: list[str] = []
        with suppress(OSError):
            lines = self._path.read_bytes().strip().splitlines()
            if len(lines) > 2 * KEPT_PROMPTS:
                write_private(self._path, b"\n".join(lines[-KEPT_PROMPTS:]))
            for line in lines[-KEPT_PROMPTS:]:
                with suppress(ValueError):  # a torn line
                    prompts.append(str(json.loads(line)))
        return prompts

    def add(self, prompt: str) -> None:
        self._steps_back = 0
        if not prompt.strip() or self.prompts[-1:] == [prompt]:
            return
        self.prompts.append(prompt)
        if len(prompt) <= LONGEST_PROMPT:
            # A full disk must not keep the prompt from being sent.
            with suppress(OSError):
                make_private_folder(self._path.parent)
                with open(self._path, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    os.fchmod(file.fileno(), 0o600)
                    file.write(f"\n{json.dumps(mask_likely_secrets(self.masker(prompt)))}")

    def step(self, back: int, shown: str) -> str | None:
        """Returns the prompt before (1) or after (-1) the one shown. After the newest comes the draft."""
        if self._steps_back and shown != self.prompts[-self._steps_back]:
            self._steps_back = 0  # once edited, it is the draft
        steps = self._steps_back + back
        if not 0 <= steps <= len(self.prompts):
            return None
        if self._steps_back == 0:
            self._draft = shown
        self._steps_back = steps
        return self.prompts[-steps] if steps else self._draft
