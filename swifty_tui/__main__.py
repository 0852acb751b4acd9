import sys

from swifty_tui.cli.main import main

sys.exit(main())
