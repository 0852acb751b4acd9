"""Reports a bug in Swifty itself."""

import platform
import time
import traceback

from swifty_tui import __version__
from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import Home, write_private
from swifty_tui.base.text import first_line, valid_unicode


def report_crash(error: BaseException, mask: Masker, home: Home) -> str:
    """Saves the traceback, without keys or local variables, and returns a line for the user."""
    path = home.swifty / "logs" / f"crash-{time.strftime('%Y%m%d-%H%M%S')}.log"
    heading = f"swifty-tui {__version__}, Python {platform.python_version()}, {platform.system()}\n"
    what = valid_unicode(
        f"Swifty hit a bug of its own ({type(error).__name__}: {first_line(mask(str(error)), 200)})."
    )
    try:
        write_private(
            path, valid_unicode(mask(heading + "".join(traceback.format_exception(error)))).encode()
        )
    except OSError:
        return what
    return f"{what} The details are in {home.shorten(path)}."
