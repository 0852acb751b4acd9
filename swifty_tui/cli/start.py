"""Joins a front end to the engine, as the command line asks."""

import select
import sys
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path

from swifty_tui.base.errors import UserError
from swifty_tui.base.paths import Home
from swifty_tui.base.text import valid_unicode
from swifty_tui.config.load import current_project, load_config
from swifty_tui.config.models import configured_keys
from swifty_tui.config.schema import Config
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.thread import EngineThread
from swifty_tui.protocol import Backend

SETTINGS = ("model", "base_url", "context_window", "reasoning_effort", "permission_mode")
MAX_PIPED_BYTES = 100 << 20
SILENT_INPUT_SECONDS = 3


def start(arguments: Namespace, home: Home, environment: Mapping[str, str]) -> int:
    try:
        _require_unicode(home.folder)
        if arguments.demo:
            from swifty_tui.demo.stage import staged

            with staged(environment, interactive=arguments.prompt is None) as (options, backend):
                return _run(arguments, options, backend)
        _require_unicode(project := current_project())
        added_folders = tuple(_added_folder(name, project, home) for name in arguments.add_dir)
        if arguments.worktree is not None:
            from swifty_tui.project.worktrees import open_worktree

            if arguments.prompt is None:
                _require_terminal()
            project = open_worktree(project, arguments.worktree, environment)
            environment = {**environment, "PWD": str(project)}
            print(f"swifty: working in {home.shorten(project)}", file=sys.stderr)
        options = EngineOptions(
            project=project,
            home=home,
            environment=environment,
            flags=_settings_from(arguments),
            interactive=arguments.prompt is None,
            trust_project=arguments.trust_project,
            continue_latest=arguments.latest,
            resume_id=arguments.resume or None,
            fork=arguments.fork,
            added_folders=added_folders,
            max_rounds=arguments.max_rounds,
            max_cost=arguments.max_cost,
        )
        return _run(arguments, options, EngineThread(options))
    except UserError as error:
        print(f"swifty: {error}", file=sys.stderr)
        return 2


def _settings_from(arguments: Namespace) -> dict[str, object]:
    given = {name: value for name in SETTINGS if (value := getattr(arguments, name)) is not None}
    return {name: valid_unicode(value) if isinstance(value, str) else value for name, value in given.items()}


def _added_folder(name: str, project: Path, home: Home) -> Path:
    folder = (project / home.expand(name)).resolve()
    if not folder.is_dir():
        raise UserError(f"--add-dir needs a folder, and {valid_unicode(name)} is not one.")
    _require_unicode(folder)
    return folder


def _require_unicode(folder: Path) -> None:
    """Refuses a folder whose path cannot be written in JSON, as the log and the model need it."""
    if (shown := valid_unicode(str(folder))) != str(folder):
        raise UserError(f"The path {shown} is not UTF-8. Rename the folder to use Swifty with it.")


def _require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError("The full-screen app needs a terminal. In a script or a pipe, use -p.")


def _read_config(options: EngineOptions) -> Config:
    project, home, environment = options.project, options.home, options.environment
    return load_config(
        project, home, environment, options.flags, options.trust_project, own_files_only=True
    ).config


def _run(arguments: Namespace, options: EngineOptions, backend: Backend) -> int:
    config = _read_config(options)
    try:
        return _run_front_end(arguments, options, backend, config)
    except (UserError, OSError):
        raise
    except Exception as error:
        from swifty_tui.base.crash import report_crash
        from swifty_tui.llm.keys import provider_keys

        options.mask.add([*provider_keys(options.environment), *configured_keys(config)])
        print(f"swifty: {report_crash(error, options.mask, options.home)}", file=sys.stderr)
        return 1


def _run_front_end(arguments: Namespace, options: EngineOptions, backend: Backend, config: Config) -> int:
    message = valid_unicode(" ".join(filter(None, [arguments.prompt, *arguments.message])))
    if not options.interactive:
        from swifty_tui.cli.headless import run_headless

        return run_headless(backend, _whole_prompt(message), arguments.output_format or "text")
    _require_terminal()
    from swifty_tui.ui.run import run_tui

    return run_tui(
        backend,
        config,
        options.project,
        options.home,
        options.environment,
        arguments.resume == "",
        message,
        lambda: _read_config(options),
    )


def _whole_prompt(argument: str) -> str:
    piped = b""
    if not sys.stdin.isatty():
        if not select.select([sys.stdin], [], [], SILENT_INPUT_SECONDS)[0]:
            print("swifty: waiting for standard input. If there is none, add </dev/null.", file=sys.stderr)
        piped = sys.stdin.buffer.read(MAX_PIPED_BYTES + 1)
    if len(piped) > MAX_PIPED_BYTES:
        raise UserError(
            f"The piped input is over {MAX_PIPED_BYTES >> 20} MB. Name the file in the prompt instead."
        )
    prompt = f"{argument}\n\n{piped.decode('utf-8-sig', 'replace')}".strip()
    if not prompt:
        raise UserError("-p needs a prompt, as its argument or on standard input.")
    return prompt
