"""`swifty-tui logout chatgpt|github_copilot`: deletes a subscription's token from this machine."""

import argparse
from collections.abc import Mapping

from swifty_tui.base.paths import Home
from swifty_tui.llm.keys import subscription_file
from swifty_tui.llm.route import SUBSCRIPTIONS


def main(argv: list[str], home: Home, environment: Mapping[str, str]) -> int:
    parser = argparse.ArgumentParser(prog="swifty-tui logout", description="Sign out of a subscription.")
    parser.add_argument("provider", choices=SUBSCRIPTIONS)
    provider = parser.parse_args(argv).provider
    saved = subscription_file(provider, environment)
    try:
        saved.unlink()
    except FileNotFoundError:
        print(f"You were not signed in to {provider}.")
    else:
        print(f"Signed out of {provider}: deleted {home.shorten(saved)}.")
    return 0
