"""A question from the model, with options to choose from."""

from swifty_tui.protocol.commands import AnswerChoice
from swifty_tui.protocol.events import ChoiceRequested
from swifty_tui.ui.document import GAP, Document, labelled, prose
from swifty_tui.ui.questions.box import Option, QuestionBox
from swifty_tui.ui.text import OFF, ON, one_line

OTHER = Option("other", "0", "Something else…")
SEND = Option("send", "", "Send these")
SHORT_OPTION_CHARS = 64  # if an option is longer, all are also written out under the question


class Choice(QuestionBox):
    PLACEHOLDER = "Your own answer; leave it empty to skip the question"

    def __init__(self, request: ChoiceRequested) -> None:
        self._request = request
        self._ticked: set[int] = set()
        text = [prose(request.question, "bold")]
        if any(len(option) > SHORT_OPTION_CHARS for option in request.options):
            text.append(GAP)
            text += [labelled(str(n), option, label_width=3) for n, option in enumerate(request.options, 1)]
        title = "Choose any that apply" if request.multiple else "Choose one"
        super().__init__(
            request.question_id,
            title if request.options else "The model asks",
            Document(*text),
            self._options(),
        )
        self.show_field(not request.options)

    def _options(self) -> list[Option]:
        options = []
        for index, label in enumerate(self._request.options):
            tick = f"{ON if index in self._ticked else OFF} " if self._request.multiple else ""
            options.append(Option(str(index), str(index + 1) if index < 9 else "", tick + one_line(label)))
        return [*options, OTHER, SEND] if self._request.multiple else [*options, OTHER]

    def key_space(self) -> None:
        if self._request.multiple:
            self.menu.action_choose()

    def chosen(self, option: Option) -> None:
        if option is OTHER:
            self.show_field()
        elif option is SEND:
            self.typed("")
        elif self._request.multiple:
            self._ticked ^= {int(option.name)}
            self.menu.set_rows(self._options())
        else:
            self.answer(AnswerChoice(self.question_id, (self._request.options[int(option.name)],)))

    def typed(self, text: str) -> None:
        ticked = [self._request.options[index] for index in sorted(self._ticked)]
        self.answer(AnswerChoice(self.question_id, (*ticked, text) if text else tuple(ticked)))
