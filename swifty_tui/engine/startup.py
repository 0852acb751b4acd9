"""What must be settled before the first prompt: trust, a model, and the conversation."""

from functools import partial

from msgspec.structs import replace

from swifty_tui.base.masking import Masker
from swifty_tui.base.paths import with_tilde
from swifty_tui.config import trust
from swifty_tui.config.edit import save_model
from swifty_tui.config.load import load_config
from swifty_tui.config.models import configured_keys
from swifty_tui.config.schema import Config, ConfigError, ModelSettings
from swifty_tui.conversation.archive import list_conversations, resume_conversation, start_conversation
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.log import StorageError
from swifty_tui.engine import first_run
from swifty_tui.engine.options import EngineOptions
from swifty_tui.engine.questions import Questions
from swifty_tui.extensions.loader import Extensions, load_extensions
from swifty_tui.llm.interface import Model
from swifty_tui.protocol import Emit
from swifty_tui.protocol.commands import AnswerSetup, AnswerTrust
from swifty_tui.protocol.events import Notice, SetupRequested, TrustRequested


def first_conversation(launch: EngineOptions) -> Conversation:
    conversation_id = launch.resume_id
    if launch.continue_latest:
        latest = next(list_conversations(launch.project), None)
        if not latest:
            raise StorageError("This project has no conversation to continue.")
        conversation_id = latest.conversation_id
    if conversation_id:
        return resume_conversation(launch.project, conversation_id)
    return start_conversation(launch.project)


async def settle_configuration(
    launch: EngineOptions, model: Model, questions: Questions, mask: Masker, emit: Emit
) -> tuple[Config, Extensions]:
    load = partial(load_config, launch.project, launch.flags, launch.trust_project)
    loaded, extensions = load(), load_extensions(launch.project)
    if loaded.undecided and launch.interactive:
        shown = with_tilde(launch.project), loaded.withheld, extensions.project_contents
        answer = await questions.ask(lambda number: TrustRequested(number, *shown), AnswerTrust)
        (trust.trust if answer.trusted else trust.distrust)(launch.project, loaded)
        loaded = load()
    config = loaded.config
    mask.add(configured_keys(config))
    if not config.model:
        chosen = await _choose_first_model(launch, model, questions, mask, emit)
        config = replace(config, model=chosen.model, base_url=chosen.base_url, api_key=chosen.api_key)
    if loaded.withheld:
        left_out = "\n".join(f"  {line}" for line in loaded.withheld)
        emit(
            Notice(
                f"This project is not trusted, so these are left out (see --trust-project):\n{left_out}",
                "warning",
            )
        )
    for problem in (*loaded.warnings, *extensions.problems):
        emit(Notice(problem, "warning"))
    return config, extensions


async def _choose_first_model(
    launch: EngineOptions, model: Model, questions: Questions, mask: Masker, emit: Emit
) -> ModelSettings:
    found = await first_run.find_models(launch.environment, first_run.DEFAULT_LOCAL_SERVERS)
    if not launch.interactive:
        if not found:
            raise ConfigError(
                "No model is set. Pass --model, or run swifty-tui once without -p to choose one."
            )
        emit(Notice(f"No model is set; using {found[0].model} ({found[0].source})."))
        return ModelSettings(found[0].model, found[0].base_url)
    error = ""
    while True:
        answer = await questions.ask(partial(SetupRequested, found=found, error=error), AnswerSetup)
        chosen = ModelSettings(answer.model, answer.base_url or None, answer.api_key or None)
        mask.add([chosen.api_key])
        error = mask(await first_run.try_model(model, chosen) or "")
        if not error:
            save_model(chosen)
            return chosen
