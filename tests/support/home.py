"""The scratch home folder and environment of the running test, as the values that Swifty takes."""

import os
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.config import load


def scratch_home():
    return Home(Path.home())


def load_config(project, flags=None, trust_project=False, **options):
    return load.load_config(project, scratch_home(), os.environ, flags, trust_project, **options)
