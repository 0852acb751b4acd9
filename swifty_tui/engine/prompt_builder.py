"""Builds the system prompt and the tool list. Later news is appended as a note, which keeps the cache."""

import platform
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.base.text import first_line
from swifty_tui.context.budget import CHEAP_REWRITE_TOKENS
from swifty_tui.context.context import Context
from swifty_tui.context.kernel import RefusedError
from swifty_tui.conversation.conversation import Conversation
from swifty_tui.conversation.entries import Announced, Setup, UserMessage
from swifty_tui.conversation.view import View
from swifty_tui.extensions.loader import Extensions
from swifty_tui.llm.interface import Failure, ToolSpec
from swifty_tui.llm.tokens import count_tool
from swifty_tui.permissions import Permissions
from swifty_tui.prompts import prompt
from swifty_tui.tools.builtin.agent import Agent, kinds_listing
from swifty_tui.tools.builtin.skill import LoadSkill, skills_listing
from swifty_tui.tools.deferred.announcement import describe_catalogue
from swifty_tui.tools.registry import ToolRegistry

PLAN_MODE = {
    True: "Plan mode is on: investigate, and change nothing. "
    "When your plan is ready, call ProposePlan(plan) through CallTool, for the user to approve.",
    False: "Plan mode is off: you may make changes.",
}
SANDBOX = (
    "Commands run in a sandbox that can write only to the project, and not to .git. For git commit or the "
    "network, pass outside_sandbox. Scratch files go in {temporary}, which commands see as /tmp."
)


def reminder(text: str, announced: Announced | None = None) -> UserMessage:
    tagged = f"<system-reminder>\n{text}\n</system-reminder>"
    return UserMessage(tagged, "note", shown=first_line(text, 120), announced=announced)


class PromptBuilder:
    def __init__(
        self,
        context: Context,
        registry: ToolRegistry,
        extensions: Extensions,
        permissions: Permissions,
        is_confined: Callable[[], bool],
        clean: Callable[[str], str],
        role: str = "",
    ) -> None:
        """`role` is the prompt of a named kind of task."""
        self._permissions = permissions
        self._is_confined = is_confined
        self._context = context
        self._registry = registry
        self.instructions = {
            file.path: clean(f"\n\n# Instructions from {file.path}\n\n{file.text}")
            for file in extensions.instructions
        }
        opening = _system_prompt(context.conversation, permissions.added_folders)
        self._system = clean(f"{opening}\n\n{role}".strip()) + "".join(self.instructions.values())
        budget = context.budget.listing_tokens
        kinds = {name: kind.description for name, kind in extensions.agents.items()}
        listings = [
            skills_listing(extensions.skills, budget) if registry.available(LoadSkill.spec.name) else "",
            kinds_listing(kinds, budget) if registry.available(Agent.spec.name) else "",
        ]
        self._skills = "\n".join(filter(None, listings))
        self._rejected_tools: set[str] = set()

    def refresh(self) -> None:
        """Commits a new model or new instructions, and appends any other news."""
        self.set_up()
        if news := self._news():
            self._context.conversation.append(news)

    def set_up(self) -> None:
        """Logs the model and the system prompt, if they differ from those in the view."""
        setup = self._context.view.setup
        if self._setup(setup.tools) != replace(setup, at=0.0):
            self._context.commit(self._setup(self._tools(keep_listed=True)))

    def admit_tools(self) -> None:
        """Moves tools that the model has loaded into the request's list, if that is due."""
        if change := self._tool_change():
            with suppress(RefusedError):  # they do not fit, and CallTool still reaches them
                self._context.commit(change)

    def withdraw_tools(self, failure: Failure) -> bool:
        """Takes the tools that the provider rejected out of the list, and returns whether there were any."""
        view = self._context.view
        listed = [spec.name for spec in view.setup.tools if spec.name in view.discovered]
        suspects = [name for name in listed if name == failure.tool] or listed
        self._rejected_tools.update(suspects)
        if suspects:
            self._context.commit(
                self._setup(tuple(spec for spec in view.setup.tools if spec.name not in suspects))
            )
        return bool(suspects)

    def upcoming(self) -> View:
        """Returns the view as the next request will find it, so that the gauge shows a change at once."""
        view = self._context.view
        for entry in (self._news(), self._tool_change()):
            if entry:
                view = view.copy()
                view.apply(self._context.conversation.next_id, entry)
        return view

    def _setup(self, tools: tuple[ToolSpec, ...]) -> Setup:
        chosen = self._context.model
        return Setup(chosen.settings.model, self._system, tools, chosen.name)

    def _tool_change(self) -> Setup | None:
        """Returns a new tool list if one is due. Loaded tools join it only when that costs little cache."""
        context, view, core = self._context, self._context.view, self._registry.always_loaded
        core_changed = view.setup.tools[: len(core)] != core
        cheap = view.pressure < CHEAP_REWRITE_TOKENS or context.cache.is_cold or view.epoch_cause
        # Claude loads a tool where the search for it stands, so its list need not change at all.
        listable = view.discovered and not context.model.info.takes_tool_references
        if not (core_changed or (cheap and listable)):
            return None
        tools = self._tools(keep_listed=bool(self._registry.connecting()))
        return self._setup(tools) if tools != view.setup.tools else None

    def _tools(self, keep_listed: bool) -> tuple[ToolSpec, ...]:
        """Lists the core tools and the latest loaded ones that fit.

        With `keep_listed`, a tool that is in the list already stays there while its server is away.
        """
        view, core = self._context.view, self._registry.always_loaded
        room = self._context.budget.discovered_tool_tokens
        admitted = []
        for name, spec in reversed(list(view.discovered.items())):
            usable = self._registry.available(name) or (keep_listed and spec in view.setup.tools)
            wanted = usable and spec not in core and name not in self._rejected_tools
            if wanted and (size := count_tool(spec)) <= room:
                admitted.append(spec)
                room -= size
        return (*core, *reversed(admitted))

    def _news(self) -> UserMessage | None:
        told = self._context.view.announced
        # A server that is still starting after a resume has not gone away.
        starting = self._registry.connecting()
        catalogue = {name: tools for name, tools in told.deferred_tools.items() if name in starting}
        mode, temporary, sandbox = self._permissions.mode, self._permissions.temporary, ""
        if mode == "auto" and temporary and self._is_confined():
            sandbox = SANDBOX.format(temporary=self._context.outputs.home.shorten(temporary))
        now = Announced(catalogue | self._registry.catalogue(), self._skills, mode == "plan", sandbox=sandbox)
        if not (news := self._difference(told, now)):
            return None
        return reminder(news, replace(now, in_full=self._difference(Announced(), now)))

    def _difference(self, before: Announced, after: Announced) -> str:
        budget = self._context.budget.listing_tokens
        news = []
        if before.deferred_tools != after.deferred_tools:
            news.append(describe_catalogue(before.deferred_tools, after.deferred_tools, budget_tokens=budget))
        if before.skills != after.skills:
            news.append(after.skills or "No skills are available any more.")
        if before.plan_mode != after.plan_mode:
            news.append(PLAN_MODE[after.plan_mode])
        if before.sandbox != after.sandbox and not after.plan_mode:
            news.append(after.sandbox or "Commands no longer run in a sandbox.")
        return "\n".join(news)


def _system_prompt(conversation: Conversation, added_folders: Sequence[Path]) -> str:
    # It names the day on which the conversation began, so that a resume tomorrow sends the same bytes.
    began = time.strftime("%F", time.localtime(conversation.ledger.headers[0].at))
    text = prompt("system", project=conversation.project, platform=platform.system(), date=began)
    return (
        f"{text}\nAlso part of the project: {', '.join(map(str, added_folders))}" if added_folders else text
    )
