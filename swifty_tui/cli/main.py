"""The command line. The rest is imported only when needed, so that --help and the first paint are quick."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path

from swifty_tui import __version__
from swifty_tui.base.paths import Home

MODES = ("default", "acceptEdits", "auto", "plan", "bypassPermissions")
SUBCOMMANDS = ("acp", "doctor", "login", "logout", "mcp", "prune")
OBJECTS_BETWEEN_COLLECTIONS = 20_000
EPILOG = """\
other commands:
  swifty-tui doctor                      check the set-up, and try the model
  swifty-tui login|logout PROVIDER       use a chatgpt or github_copilot subscription
  swifty-tui mcp add|list|remove|login   manage MCP servers
  swifty-tui acp                         serve an editor over the Agent Client Protocol
  swifty-tui prune                       delete old saved outputs and checkpoints

exit status: 0 finished, 1 failed or unfinished, 2 bad usage or configuration, 130 interrupted"""


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    _stand_in_for_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot show is no reason to fail
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports and long conversations make many objects and next to no garbage.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or Python would go through them all once more as it exits
    try:
        return _run(argv)
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # the reader, such as `head`, has had enough
            print(f"swifty: {error}", file=sys.stderr)
        try:
            sys.stdout.flush()
        except OSError:  # Python would try again at exit, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _stand_in_for_closed_streams() -> None:
    """Opens /dev/null for a closed standard stream, or the log could take its descriptor."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))


def _run(argv: list[str]) -> int:
    home, environment = Home(Path.home()), dict(os.environ)
    if argv and argv[0] in SUBCOMMANDS:
        subcommand = importlib.import_module(f"swifty_tui.cli.{argv[0]}")
        return int(subcommand.main(argv[1:], home, environment))
    parser = _parser()
    options = parser.parse_intermixed_args(argv)
    if options.fork and not options.latest and not options.resume:
        parser.error("--fork goes with -c, or with -r and an id")
    if options.add_dir and (folders := [word for word in options.message if _is_folder_path(word)]):
        parser.error(f"--add-dir takes one folder; to add {folders[0]} too, repeat the flag")
    if options.prompt is None and options.output_format:
        parser.error("--output-format goes with -p")
    if options.prompt is not None and options.resume == "":
        parser.error("with -p, --resume needs an id")
    from swifty_tui.cli.start import start

    return start(options, home, environment)


def _is_folder_path(word: str) -> bool:
    return word.startswith(("/", "./", "../")) and os.path.isdir(word)  # noqa: PTH112 (it may be too long)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="swifty-tui",
        description="A terminal coding agent whose context you can see and steer.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("message", nargs="*", metavar="MESSAGE", help="the first message")
    add("-p", "--prompt", nargs="?", const="", help="run one turn with no screen; piped input is added")
    add("--output-format", choices=("text", "json", "stream-json"), help="with -p; default: text")
    start = parser.add_mutually_exclusive_group().add_argument
    start("-c", "--continue", dest="latest", action="store_true", help="go on with the latest conversation")
    start("-r", "--resume", nargs="?", const="", metavar="ID", help="go on with this id or name, or pick one")
    start("--demo", action="store_true", help="watch a scripted model at work; needs no key")
    add("--fork", action="store_true", help="with -c or -r: go on in a copy")
    add(
        "-w", "--worktree", nargs="?", const="", metavar="NAME", help="work in a git worktree beside this one"
    )
    add("--add-dir", action="append", default=[], metavar="DIR", help="treat this folder like the project")
    add("-m", "--model", metavar="NAME", help="a litellm name, or one of your named models")
    add("--base-url", metavar="URL", help="where the model is served")
    add("--context-window", type=_positive(int), metavar="N", help="the model's input window, in tokens")
    add("--effort", dest="reasoning_effort", metavar="LEVEL", help="how hard the model thinks, such as high")
    add("--permission-mode", choices=MODES)
    add("--trust-project", action="store_true", help="use all of the project's settings for this run")
    add("--max-rounds", type=_positive(int), metavar="N", help="stop a turn after this many model replies")
    add("--max-cost", type=_positive(float), metavar="USD", help="stop a turn once it has cost this much")
    add("--version", action="version", version=f"swifty-tui {__version__}")
    return parser


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not (value := kind(text)) > 0:
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return value

    return number
