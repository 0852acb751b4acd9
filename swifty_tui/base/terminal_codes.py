"""What a terminal would act on instead of showing it."""

import re

# Controls other than tab and newline, lone surrogates, and the marks that reorder or break a line.
CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)"
    r"|\x1b[ -/]*[0-~]"
    rf"|[{CONTROLS}]"
)


def without_codes(text: str) -> str:
    """Strips escape sequences and control codes. Tabs and line ends stay."""
    return _CODES.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
