"""`swifty-tui doctor`: checks the set-up, tries the model with a tool, and says what to change."""

import argparse
import asyncio
import json
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import Home, repository_root
from swifty_tui.cli import mcp
from swifty_tui.config.load import LoadedConfig, current_project, load_config
from swifty_tui.config.models import choose_model, configured_keys
from swifty_tui.config.schema import ConfigError, ModelSettings
from swifty_tui.engine import first_run
from swifty_tui.execution.processes import run_program
from swifty_tui.execution.sandbox.probe import probe_sandbox
from swifty_tui.extensions.loader import load_extensions
from swifty_tui.llm.interface import (
    Completion,
    Message,
    Model,
    ModelError,
    ModelInfo,
    Request,
    ToolCall,
    ToolSpec,
)
from swifty_tui.llm.keys import provider_keys
from swifty_tui.llm.process import ChildProcessModel
from swifty_tui.llm.route import route_for, server_name
from swifty_tui.tools.mending.text_calls import find_text_calls

GIT_SECONDS = 10
ROUND_TRIP_SECONDS = 300  # a local server may have to load the model first
SMALL_WINDOW = 16_000
SYSTEM = "You are checking that tools work. Use the tool that you are given, and answer briefly."
QUESTION = "Call GetCode with the name `door`, then tell me the code."
GET_CODE = ToolSpec(
    "GetCode",
    "Returns the code that has this name.",
    {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
)
SERVER_FLAGS = "llama.cpp needs --jinja; vLLM needs --enable-auto-tool-choice and --tool-call-parser."
TEXT_CALL = "The model wrote its call as text. Swifty reads that, but real calls work better."
NO_CALL = (
    "The model answered without calling the tool, so it cannot work on files. Choose one that supports "
    f"tools. {SERVER_FLAGS}"
)


class Report:
    """Prints one line for each finding, with keys masked."""

    def __init__(self, mask: Masker) -> None:
        self.mask = mask
        self.problems = 0

    def add(self, verdict: Literal["ok", "note", "FAIL"], topic: str, text: str) -> None:
        self.problems += verdict == "FAIL"
        line = "".join(character if character.isprintable() else " " for character in self.mask(text))
        print(f"{verdict:<4}  {topic:<13}  {line}", flush=True)


def main(argv: list[str], home: Home, environment: Mapping[str, str]) -> int:
    options = _parser().parse_args(argv)
    report = Report(Masker(provider_keys(environment)))
    flags = {"model": options.model, "base_url": options.base_url}
    try:
        project = current_project()
        loaded = load_config(project, home, environment, flags, options.trust_project)
    except ConfigError as error:
        report.add("FAIL", "configuration", str(error))
        return 2
    report.mask.add(configured_keys(loaded.config))
    _check_configuration(report, loaded, project, home)
    asyncio.run(_check_machine(report, project, environment))
    if not loaded.config.mcp_servers:
        report.add("ok", "MCP servers", "None is configured.")
    elif mcp.main(["list", *["--trust-project"] * options.trust_project], home, environment):
        report.add("FAIL", "MCP servers", "Not all are ready. The list above says why.")
    else:
        report.add("ok", "MCP servers", "All that are switched on are ready.")
    asyncio.run(_check_model(report, "model", choose_model(loaded.config), environment))
    if name := loaded.config.fallback_model:
        asyncio.run(_check_model(report, "fallback", choose_model(loaded.config, name), environment))
    print("\nChange what is marked FAIL, and run this again." if report.problems else "\nSwifty is ready.")
    return int(report.problems > 0)


def _parser() -> argparse.ArgumentParser:
    description = "Check the set-up, then make one real tool round trip with the model (two small requests)."
    parser = argparse.ArgumentParser(prog="swifty-tui doctor", description=description)
    parser.add_argument("-m", "--model", metavar="NAME", help="check this model in place of the default")
    parser.add_argument("--base-url", metavar="URL", help="where the model is served")
    parser.add_argument("--trust-project", action="store_true", help="use all of the project's settings")
    return parser


def _check_configuration(report: Report, loaded: LoadedConfig, project: Path, home: Home) -> None:
    state = "has no mistakes" if home.config.exists() else "does not exist yet"
    report.add("ok", "configuration", f"{home.shorten(home.config)} {state}.")
    for warning in (*loaded.warnings, *load_extensions(project, home).problems):
        report.add("note", "configuration", warning)
    if loaded.withheld:
        text = "This project is not trusted, so some of its settings are left out. Add --trust-project."
        report.add("note", "configuration", text)


async def _check_machine(report: Report, project: Path, environment: Mapping[str, str]) -> None:
    version = bytearray()
    try:
        status = await run_program(
            ["git", "--version"],
            cwd=project,
            environment=environment,
            timeout=GIT_SECONDS,
            on_output=version.extend,
        )
    except OSError:
        status = None
    if status != 0:
        report.add("FAIL", "git", "git does not run. Install it: searches and checkpoints need it.")
    else:
        place = "is in a repository" if repository_root(project) else "is not in a repository, which is fine"
        report.add("ok", "git", f"{version.decode(errors='replace').strip()}. This folder {place}.")
    sandbox = await probe_sandbox(environment)
    report.add("ok" if sandbox.state == "on" else "note", "sandbox", f"{sandbox.state}: {sandbox.detail}")


async def _check_model(
    report: Report, topic: str, settings: ModelSettings, environment: Mapping[str, str]
) -> None:
    if not settings.model:
        found = await first_run.find_models(environment, first_run.DEFAULT_LOCAL_SERVERS)
        hint = (
            f"Try `swifty-tui doctor -m {found[0].model}`."
            if found
            else "Set a provider's key, or start Ollama."
        )
        report.add(
            "FAIL", "model", f"No model is configured. {hint} Starting swifty-tui lets you choose one."
        )
        return
    model = ChildProcessModel(environment, report.mask.add)
    try:
        await model.warm_up()
        info = await model.describe(settings)
        _describe_model(report, topic, settings, info, environment)
        async with asyncio.timeout(ROUND_TRIP_SECONDS):
            await _round_trip(report, model, settings, info)
    except ModelError as error:
        later = " This may pass; try again later." if error.failure.kind == "transient" else ""
        report.add("FAIL", "round trip", error.failure.message + later)
    except TimeoutError:
        report.add("FAIL", "round trip", f"The model did not finish in {ROUND_TRIP_SECONDS} seconds.")
    finally:
        await model.close()


def _describe_model(
    report: Report, topic: str, settings: ModelSettings, info: ModelInfo, environment: Mapping[str, str]
) -> None:
    route = route_for(settings, environment)
    key = f", with the key from {route.key_source}" if route.key_source else ""
    report.add("ok", topic, f"{settings.model} at {server_name(route)}{key}.")
    window = f"{info.window:,} tokens"
    if info.window_source == "default":
        report.add(
            "note", "window", f"Unknown, so {window} are assumed. Set context_window to the real size."
        )
    elif info.window < SMALL_WINDOW:
        report.add("note", "window", f"{window} ({info.window_source}). That is tight; raise it if you can.")
    else:
        report.add("ok", "window", f"{window} ({info.window_source}).")
    if (
        settings.reasoning_effort
        and info.efforts is not None
        and settings.reasoning_effort not in info.efforts
    ):
        levels = f"Choose from {', '.join(info.efforts)}." if info.efforts else "It has no such setting."
        report.add("note", "effort", f"This model does not take {settings.reasoning_effort!r}. {levels}")


async def _round_trip(report: Report, model: Model, settings: ModelSettings, info: ModelInfo) -> None:
    """Has the model call a tool and repeat its result, which it cannot guess."""
    code = str(100_000 + secrets.randbelow(900_000))
    request = Request(settings, info.window, SYSTEM, (GET_CODE,), (Message("user", QUESTION),))
    first = await model.complete(request, lambda _: None)
    if not first.calls and (written := find_text_calls(first.text)) and written.alone:
        report.add("note", "calls", f"{TEXT_CALL} {SERVER_FLAGS}")
        calls = tuple(ToolCall("", name, json.dumps(arguments)) for name, arguments in written.calls)
        first = replace(first, text="", calls=calls)
    if not first.calls:
        limit = "The reply hit its output limit. Raise max_output_tokens."
        report.add(
            "FAIL", "round trip", limit if first.finish == "length" else f"{NO_CALL} It said: {_gist(first)}"
        )
        return
    calls = tuple(replace(call, id=call.id or f"call_{number}") for number, call in enumerate(first.calls))
    results = (Message("tool", f"The code is {code}.", call_id=call.id) for call in calls)
    asked = Message("assistant", first.text, calls=calls, thinking=first.thinking)
    second = await model.complete(
        replace(request, messages=(*request.messages, asked, *results)), lambda _: None
    )
    if code not in second.text:
        report.add(
            "FAIL",
            "round trip",
            f"The model called the tool but did not use its result. It said: {_gist(second)}",
        )
        return
    cost = f", for ${first.cost + second.cost:.4f}" if first.cost and second.cost else ""
    report.add("ok", "round trip", f"The model called a tool and used its result{cost}.")
    if second.usage is None:
        report.add(
            "note", "usage", "The server reports no token counts, so Swifty will rely on its estimates."
        )


def _gist(completion: Completion) -> str:
    return repr(completion.text.strip()[:120])
