"""`swifty-tui login chatgpt|github_copilot`: signs in to a subscription."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Mapping

from swifty_tui.base.paths import Home, make_private_folder
from swifty_tui.engine.first_run import SUBSCRIPTION_MODELS
from swifty_tui.llm.keys import subscription_file
from swifty_tui.llm.route import SUBSCRIPTIONS


def main(argv: list[str], home: Home, environment: Mapping[str, str]) -> int:
    parser = argparse.ArgumentParser(prog="swifty-tui login", description="Sign in to a subscription.")
    parser.add_argument("provider", choices=SUBSCRIPTIONS)
    provider = parser.parse_args(argv).provider
    saved = subscription_file(provider, environment)
    make_private_folder(saved.parent)
    # In an empty folder litellm always signs in afresh, and an earlier sign-in outlives a failed attempt.
    with tempfile.TemporaryDirectory(dir=saved.parent) as folder:
        in_folder = {**environment, f"{provider.upper()}_TOKEN_DIR": folder}
        command = [sys.executable, "-P", "-m", "swifty_tui.llm.child.login", provider]
        if subprocess.run(command, env=in_folder, cwd="/", umask=0o077).returncode:
            print(f"swifty-tui: the sign-in to {provider} failed, and nothing was changed.", file=sys.stderr)
            return 1
        subscription_file(provider, in_folder).replace(saved)
    print(f"Signed in. The token is in {home.shorten(saved)}.")
    print(f"Try it with: swifty-tui -m {SUBSCRIPTION_MODELS[provider]}")
    return 0
