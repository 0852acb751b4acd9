"""Puts the engine's questions to the editor. An answer that is missing or not understood is a no."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from acp import schema

from swifty_tui.base.masking import is_secret_name
from swifty_tui.cli.acp.calls import Calls, markdown, new_id, verbatim
from swifty_tui.cli.acp.editor import NO_ANSWER, Editor
from swifty_tui.cli.acp.selectors import MODES
from swifty_tui.protocol import events
from swifty_tui.protocol.commands import (
    Answer,
    AnswerApproval,
    AnswerChoice,
    AnswerForm,
    AnswerPlan,
    AnswerTrust,
)


class Option(NamedTuple):
    name: str
    kind: schema.PermissionOptionKind
    answer: Answer


class EditorQuestions:
    def __init__(
        self, editor: Editor, calls: Calls, warn: Callable[[str], None], cancel_turn: Callable[[], None]
    ) -> None:
        self._editor = editor
        self._calls = calls
        self._warn = warn
        self._cancel_turn = cancel_turn

    async def ask(self, question: events.Question) -> Answer:
        match question:
            case events.ApprovalRequested():
                return await self._approval(question)
            case events.PlanProposed():
                return await self._plan(question)
            case events.ChoiceRequested():
                return await self._choice(question)
            case events.TrustRequested():
                return await self._trust(question)
        assert isinstance(question, events.FormRequested)
        return await self._form(question)

    async def _approval(self, question: events.ApprovalRequested) -> Answer:
        number = question.question_id
        options = [Option("Allow once", "allow_once", AnswerApproval(number, "once"))]
        if rules := ", ".join(question.conversation_rules):
            name = f"Allow {rules} in this conversation"
            options.append(Option(name, "allow_always", AnswerApproval(number, "conversation")))
        if rules := ", ".join(question.always_rules):
            name = f"Always allow {rules} in this project"
            options.append(Option(name, "allow_always", AnswerApproval(number, "always")))
        if question.offers_auto:
            name = "Use auto mode in this project: edits, and commands in the sandbox"
            options.append(Option(name, "allow_always", AnswerApproval(number, "auto")))
        options.append(Option("Refuse", "reject_once", AnswerApproval(number, "no")))
        reason = (
            f"It runs outside the sandbox; {question.reason}" if question.outside_sandbox else question.reason
        )
        content = [verbatim(f"{question.subject}\n\n{reason}"), *self._calls.diffs(question.diff)[0]]
        return await self._choose(f"{question.tool} {question.subject}", content, options, question.call_id)

    async def _plan(self, question: events.PlanProposed) -> Answer:
        options = [
            Option(
                f"Carry it out in the mode {MODES[mode][0]}",
                "allow_once" if mode == "default" else "allow_always",
                AnswerPlan(question.question_id, mode),
            )
            for mode in question.modes
        ]
        options.append(Option("Keep planning", "reject_once", AnswerPlan(question.question_id)))
        return await self._choose("Approve the plan?", [markdown(question.plan)], options, question.call_id)

    async def _trust(self, question: events.TrustRequested) -> Answer:
        options = [
            Option("Trust these settings", "allow_always", AnswerTrust(question.question_id, True)),
            Option("Do not trust them", "reject_always", AnswerTrust(question.question_id, False)),
            Option("Not now", "reject_once", AnswerTrust(question.question_id, None)),
        ]
        content = [
            markdown("These settings of the project can run programs, or send your code elsewhere:"),
            verbatim("\n".join(question.settings)),
        ]
        return await self._choose(f"Trust {question.project}?", content, options)

    async def _choice(self, question: events.ChoiceRequested) -> Answer:
        number, offers = question.question_id, self._editor.capabilities.elicitation
        if not (offers and offers.form):
            options = [Option(each, "allow_once", AnswerChoice(number, (each,))) for each in question.options]
            options.append(Option("None of these", "reject_once", AnswerChoice(number)))
            return await self._choose(
                question.question, [markdown(question.question)], options, question.call_id
            )
        one = {"type": "string", "enum": list(question.options)}
        fields = {
            "choice": {"type": "array", "items": one} if question.multiple else one,
            "other": {"type": "string", "title": "Or in your own words"},
        }
        form = {"type": "object", "properties": fields}
        values = (await self._elicit(number, question.question, form)).values or {}
        picked = values.get("choice")
        chosen = [*(picked if isinstance(picked, list) else [picked]), values.get("other")]
        return AnswerChoice(number, tuple(str(each) for each in chosen if each))

    async def _form(self, question: events.FormRequested) -> Answer:
        offers, fields = self._editor.capabilities.elicitation, question.schema.get("properties", {})
        message = f"The MCP server {question.server} asks: {question.message}"
        if any(_asks_for_a_secret(name, field) for name, field in fields.items()):
            cause = "the protocol lets no form ask for a secret"
        elif not (offers and (offers.url if question.url else offers.form)):
            cause = "this editor cannot show it"
        else:
            return await self._elicit(question.question_id, message, question.schema, question.url)
        self._warn(f"{message} It was declined, since {cause}.")
        return AnswerForm(question.question_id, "decline")

    async def _elicit(self, number: int, message: str, form: dict[str, Any], url: str = "") -> AnswerForm:
        editor = self._editor
        await editor.flush()
        try:
            mode: Any = (
                schema.ElicitationUrlSessionMode.model_validate(
                    {"sessionId": editor.session_id, "elicitationId": new_id(), "url": url}
                )
                if url
                else schema.ElicitationFormSessionMode.model_validate(
                    {"sessionId": editor.session_id, "requestedSchema": form}
                )
            )
            response = await editor.client.create_elicitation(message=message, mode=mode)
        except NO_ANSWER:
            self._warn(f"The editor gave no answer to: {message}")
            return AnswerForm(number, "cancel")
        if isinstance(response, schema.AcceptElicitationResponse):
            return AnswerForm(number, "accept", response.content)
        return AnswerForm(number, "decline" if response.action == "decline" else "cancel")

    async def _choose(
        self, title: str, content: list[Any], options: Sequence[Option], call_id: str = ""
    ) -> Answer:
        """Asks for a permission. The last option is the no. A question about no call is shown as one."""
        editor, running = self._editor, self._calls.running(call_id)
        about = running or schema.ToolCallStart(tool_call_id=new_id(), title=title, kind="other")
        if not running:
            editor.post([about])
        # A client may approve by the kind, and guess it from the title if the request has none.
        call = schema.ToolCallUpdate(
            tool_call_id=about.tool_call_id,
            title=title,
            kind=about.kind,
            status="pending",
            content=content,
            locations=about.locations,
            raw_input=about.raw_input,
        )
        offered = {str(number): option for number, option in enumerate(options)}
        shown = [
            schema.PermissionOption(option_id=key, name=name, kind=kind)
            for key, (name, kind, _) in offered.items()
        ]
        chosen = options[-1]
        try:
            await editor.flush()
            response = await editor.client.request_permission(
                session_id=editor.session_id, tool_call=call, options=shown
            )
            if isinstance(response.outcome, schema.AllowedOutcome):
                chosen = offered.get(response.outcome.option_id, chosen)
            else:
                self._cancel_turn()
        except NO_ANSWER:
            self._warn(f"The editor gave no answer to: {title}")
        finally:
            allowed = chosen.kind.startswith("allow")
            if not running:
                status: schema.ToolCallStatus = "completed" if allowed else "failed"
                editor.post([schema.ToolCallProgress(tool_call_id=call.tool_call_id, status=status)])
            elif allowed:
                editor.post(self._calls.progress(call_id))
        return chosen.answer


def _asks_for_a_secret(name: str, field: Any) -> bool:
    is_free_text = isinstance(field, dict) and field.get("type") == "string" and "enum" not in field
    return is_free_text and (field.get("format") == "password" or is_secret_name(name))
