"""What a transport knows about a failure, which the SDK's own errors leave out."""

import asyncio
from collections.abc import Iterator

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, PreRegistrationRequiredError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from swifty_tui.mcp.interface import ConnectionLost, ServerError, SignInNeeded

QUOTED_CHARS = 300


class TransportState:
    def __init__(self) -> None:
        self.lost = asyncio.Event()
        self.reason = ""
        self.last_output = ""  # the latest line that the process printed, apart from messages
        self.http_status = 0  # of the latest response

    def lose(self, reason: str) -> None:
        if not self.lost.is_set():
            self.reason = reason
            self.lost.set()

    def with_last_output(self, reason: str) -> str:
        return f"{reason}; it printed: {self.last_output[:QUOTED_CHARS]}" if self.last_output else reason

    def explain(self, error: BaseException) -> ServerError:
        """Converts an exception of the SDK, however deeply wrapped, to a `ServerError`."""
        causes = list(_causes(error))
        for cause in causes:
            if explained := self._explain_cause(cause):
                return explained
        if self.lost.is_set() or any(
            isinstance(c, ConnectionClosedError | httpx2.RequestError) for c in causes
        ):
            return ConnectionLost(self.reason or f"the connection closed ({_describe(causes[-1])})")
        status = f"HTTP {self.http_status}: " if self.http_status >= 400 else ""
        return ServerError(status + _describe(causes[0]))

    def _explain_cause(self, cause: BaseException) -> ServerError | None:
        match cause:
            case ServerError():
                return cause
            case AuthorizationRequiredError():
                return SignInNeeded(cause.challenge)
            case PreRegistrationRequiredError():
                return ServerError(
                    f"{cause.issuer} does not let clients register themselves: register one, "
                    "then set oauth.client_id and oauth.redirect_uri"
                )
            case OAuthError():
                return ServerError(f"the sign-in failed: {cause} {cause.description or ''}".rstrip())
            case SessionNotFoundError():
                return ConnectionLost("it no longer knows this session", may_have_run=False)
            case httpx2.ConnectError() | httpx2.ConnectTimeout():
                return ConnectionLost(f"cannot connect: {_describe(cause)}", may_have_run=False)
        return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        for member in error.exceptions:
            yield from _causes(member)
        return
    yield error
    if error.__cause__:
        yield from _causes(error.__cause__)


def _describe(error: BaseException) -> str:
    match error:
        case MCPError():
            return error.message
        case httpx2.HTTPStatusError():  # its own text quotes the URL, which may hold a key
            return error.response.reason_phrase
        case ValidationError():
            first = error.errors()[0]
            return f"its answer is not valid MCP: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    return str(error) or type(error).__name__
