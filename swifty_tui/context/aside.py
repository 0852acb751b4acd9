"""/btw: answers a side question from the context, and leaves nothing in it."""

from msgspec.structs import replace

from swifty_tui.base.errors import UserError
from swifty_tui.context.context import Context
from swifty_tui.conversation.entries import Expense
from swifty_tui.llm.interface import Delta, Message, Model, Request
from swifty_tui.llm.retry import with_retries
from swifty_tui.protocol import Emit
from swifty_tui.protocol.events import AsideAnswered, AsideStreamed

ATTEMPTS = 3
INSTRUCTION = (
    "<system-reminder>\nThe user has a side question. Answer it briefly from what you know already. "
    "Call no tool, and do not go on with the work.\n</system-reminder>"
)
RUNNING = "[No result yet.]"


async def ask_aside(context: Context, model: Model, question: str, emit: Emit) -> None:
    """Streams the answer, and always ends with `AsideAnswered`. It may run during a turn."""
    request = _request(context, question)

    def show(delta: Delta) -> None:
        if delta.kind == "text":
            emit(AsideStreamed(delta.text))

    answer = AsideAnswered(question, "Interrupted.", failed=True)
    try:
        completion = await with_retries(lambda: model.complete(request, show), lambda _: None, ATTEMPTS)
        answer = AsideAnswered(question, completion.text)
        if not completion.text.strip():
            text = "The model gave no answer without tools. Ask it in an ordinary message."
            answer = AsideAnswered(question, text, failed=True)
        if completion.cost:
            context.conversation.append(Expense("side question", completion.cost))
    except UserError as error:
        answer = AsideAnswered(question, str(error), failed=True)
    finally:
        emit(answer)


def _request(context: Context, question: str) -> Request:
    """Extends the next request, with its tools too, so that the cache serves it."""
    request = context.next_request().request
    waiting = [Message("tool", RUNNING, call_id=call.id) for call in context.view.open_calls]
    return replace(
        request, messages=(*request.messages, *waiting, Message("user", f"{INSTRUCTION}\n{question}"))
    )
