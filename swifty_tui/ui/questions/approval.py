"""The question whether a tool call may run."""

from typing import Literal, cast

from textual.content import Content

from swifty_tui.protocol.commands import AnswerApproval
from swifty_tui.protocol.events import ApprovalRequested
from swifty_tui.protocol.values import Status
from swifty_tui.ui.bars import mode_line
from swifty_tui.ui.chat.diff import Diff
from swifty_tui.ui.chat.viewport import Blocks
from swifty_tui.ui.document import GAP, Document, Verbatim
from swifty_tui.ui.questions.box import Option, QuestionBox
from swifty_tui.ui.text import WARNING, one_line, visible

# An option keeps its number when another is not offered, so that a key always means the same.
ONCE = Option("once", "1y", "Yes, once")
CONVERSATION = Option("conversation", "2", "Yes, for this conversation")
NO = Option("no", "3n", "No, and say why")
ALWAYS = Option("always", "4", "Always allow in this project")
AUTO = Option("auto", "5", "Switch to auto", "edits and sandboxed commands run unasked")

LEAVES_SANDBOX = f"{WARNING} It would run outside the sandbox, with all your files and the network."
# Rules are shown beside their option, or in a note, or after the command: wherever they first fit whole.
REMARK_CHARS = 40
NOTE_CHARS = 120


def _options_by_rules(request: ApprovalRequested) -> dict[str, list[Option]]:
    """Groups the options that remember something by the rules that they would grant."""
    options: dict[str, list[Option]] = {}
    for option, rules in ((CONVERSATION, request.conversation_rules), (ALWAYS, request.always_rules)):
        if rules:
            options.setdefault(", ".join(rules), []).append(option)
    return options


class Approval(QuestionBox):
    DEFAULT_CSS = """
    Approval {
        border-title-color: $warning;
        &:focus-within { border: round $warning; }
    }
    """
    PLACEHOLDER = "What should it do instead? (optional)"

    def __init__(self, request: ApprovalRequested) -> None:
        self._outside_sandbox = request.outside_sandbox
        text: list[Blocks] = [Verbatim(request.subject, "bold"), Diff(request.diff, request.subject)]
        notes = [Content.styled(LEAVES_SANDBOX, "bold $warning")] if request.outside_sandbox else []
        if request.reason:
            notes.append(Content(one_line(request.reason)))
        options = [ONCE, NO]
        for rules, granting in _options_by_rules(request).items():
            label = " and ".join(option.keys for option in granting) + " would allow "
            remark = visible(rules).replace("\n", "␊")
            if len(remark) > NOTE_CHARS:
                text += [GAP, Verbatim(label + rules, "muted")]
                remark = "the rules at the end of the text"
            elif len(remark) > REMARK_CHARS:
                notes.append(Content.assemble(label, (remark, "$foreground")))
                remark = ""
            options += [option._replace(remark=remark) for option in granting]
        if request.offers_auto:
            options.append(AUTO)
        options.sort(key=lambda option: option.keys)
        where = " outside the sandbox" if request.outside_sandbox else ""
        title = f"Allow {one_line(request.tool)}{where}?"
        super().__init__(request.question_id, title, Document(*text), options, *notes)

    def describe_mode(self, status: Status) -> Content:
        """Does not say "sandboxed" under a command that would not be."""
        return mode_line(status.mode, None if self._outside_sandbox else status)

    def chosen(self, option: Option) -> None:
        if option is NO:
            self.show_field()
        else:
            choice = cast(Literal["once", "conversation", "always", "auto"], option.name)
            self.answer(AnswerApproval(self.question_id, choice))

    def typed(self, text: str) -> None:
        self.answer(AnswerApproval(self.question_id, "no", text))
