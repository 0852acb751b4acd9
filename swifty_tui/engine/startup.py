"""What must be settled before the first prompt: the conversation, trust and a model."""

from contextlib import closing
from functools import partial

from msgspec.structs import replace

from swifty_tui.config.edit import save_model
from swifty_tui.config.guards import idle_guards
from swifty_tui.config.load import LoadedConfig, load_config
from swifty_tui.config.models import configured_keys
from swifty_tui.config.schema import ConfigError, ModelSettings
from swifty_tui.config.trust import store_answer
from swifty_tui.conversation.archive import (
    fork_conversation,
    list_conversations,
    resume_conversation,
    start_conversation,
)
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.log import StorageError
from swifty_tui.engine import first_run
from swifty_tui.engine.front_end import FrontEnd
from swifty_tui.engine.options import EngineOptions
from swifty_tui.extensions.loader import Extensions, load_extensions
from swifty_tui.llm.interface import Model
from swifty_tui.mcp.resources import ListResources, ReadResource
from swifty_tui.permissions import Permissions
from swifty_tui.protocol.commands import AnswerSetup, AnswerTrust
from swifty_tui.protocol.events import SetupRequested, TrustRequested
from swifty_tui.tools.builtin import TOOLS
from swifty_tui.tools.deferred.tool_search import ToolSearch

TOOL_NAMES = [kind().spec.name for kind in TOOLS] + [
    ToolSearch.spec.name,
    ListResources.spec.name,
    ReadResource.spec.name,
]


def first_conversation(options: EngineOptions, front_end: FrontEnd) -> Conversation:
    project, home = options.project, options.home
    if not (wanted := _latest(options, front_end) if options.continue_latest else options.resume_id):
        return start_conversation(project, home)
    conversation = resume_conversation(project, home, wanted)
    if options.fork and not conversation.just_copied:
        with closing(conversation.log):
            return fork_conversation(conversation)
    return conversation


def _latest(options: EngineOptions, front_end: FrontEnd) -> str:
    """Prefers this folder's own conversations to those of the rest of its repository."""
    elsewhere = None
    for row in list_conversations(options.project, options.home):
        if not row.project:
            return row.conversation_id
        elsewhere = elsewhere or row
    if not elsewhere:
        raise StorageError("This project has no conversation to continue.")
    front_end.tell(
        f"Going on with the conversation {elsewhere.conversation_id}, which was held in {elsewhere.project}."
    )
    return elsewhere.conversation_id


async def settle_configuration(
    options: EngineOptions, model: Model, front_end: FrontEnd
) -> tuple[LoadedConfig, Extensions]:
    """Loads the settings, and asks the user for trust and for a model if either is missing."""
    project, home = options.project, options.home
    loaded, extensions = _load(options, front_end)
    postponed = False
    if loaded.undecided and front_end.interactive:
        shown = (
            home.shorten(project),
            tuple(map(front_end.clean, loaded.withheld)),
            extensions.project_contents,
        )
        answer = await front_end.questions.ask(lambda number: TrustRequested(number, *shown), AnswerTrust)
        if answer.trusted is None:
            postponed = True
        else:
            store_answer(project, home, loaded.digest, answer.trusted)
            loaded, extensions = _load(options, front_end)
    config = replace(loaded.config, mcp_servers={**loaded.config.mcp_servers, **options.added_servers})
    if not config.model:
        chosen = await _choose_first_model(options, model, front_end)
        config = replace(config, model=chosen.model, base_url=chosen.base_url, api_key=chosen.api_key)
    if loaded.withheld and not postponed:
        left_out = "\n".join(f"  {line}" for line in loaded.withheld)
        front_end.warn(
            f"This project is not trusted, so these are left out (see --trust-project):\n{left_out}"
        )
    for problem in (*loaded.warnings, *idle_guards(config, TOOL_NAMES), *extensions.problems):
        front_end.warn(problem)
    return replace(loaded, config=config), extensions


def _load(options: EngineOptions, front_end: FrontEnd) -> tuple[LoadedConfig, Extensions]:
    project, home = options.project, options.home
    loaded = load_config(
        project,
        home,
        options.environment,
        options.flags,
        options.trust_project,
        added_folders=options.added_folders,
    )
    front_end.mask.add([*loaded.secrets, *configured_keys(loaded.config)])
    may_read = Permissions(project, home, loaded.config.permissions, "default").may_read_outside
    return loaded, load_extensions(project, home, loaded.config, may_read)


async def _choose_first_model(options: EngineOptions, model: Model, front_end: FrontEnd) -> ModelSettings:
    found = await first_run.find_models(options.environment, first_run.DEFAULT_LOCAL_SERVERS)
    if not front_end.interactive:
        if not found:
            raise ConfigError(
                "No model is set. Pass --model, or run swifty-tui once without -p to choose one."
            )
        front_end.tell(f"No model is set; using {found[0].model} ({found[0].source}).")
        return ModelSettings(found[0].model, found[0].base_url)
    error = ""
    while True:
        answer = await front_end.questions.ask(partial(SetupRequested, found=found, error=error), AnswerSetup)
        chosen = ModelSettings(answer.model, answer.base_url or None, answer.api_key or None)
        front_end.mask.add([chosen.api_key])
        error = front_end.mask(await first_run.try_model(model, chosen) or "")
        if not error:
            save_model(chosen, options.home, options.environment)
            return chosen
