import os
import sys

# `python -m` searches the working folder first, so a project's secrets.py would run in place of Python's.
if os.path.isdir(sys.path[0]) and os.path.samefile(sys.path[0], "."):  # noqa: PTH112, PTH121
    del sys.path[0]

from swifty_tui.cli.main import main

sys.exit(main())
