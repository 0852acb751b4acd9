"""Changes to a request that a server's refusal shows to be needed."""

import re

from msgspec.structs import replace

from swifty_tui.base.record import Record
from swifty_tui.llm.interface import Message, Request
from swifty_tui.llm.route import Route

SMALLEST_USEFUL_OUTPUT = 1_000
MISTRAL = re.compile(r"^mistral/|stral(?![a-z])", re.IGNORECASE)


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


WANTS_ALTERNATION = any_of(
    r"must alternate|alternat\w+ (between|roles|user)", r"role .{1,2}user.{1,2} after .{0,10}tool"
)
WANTS_SHORT_IDS = any_of(r"tool.(calls?|use)(\W{1,2}\d+\W?)?.ids?\b.{0,120}(length|too long|pattern)")
WANTS_REASONING_FIELD = any_of(
    r"reasoning_content.{0,60}(must be passed|is missing)|missing .?reasoning_content"
)
STALE_REASONING = any_of(
    r"signature.{0,10} in .?thinking|thinking.{0,40}cannot be modified|invalid .data. in .redacted_thinking",
    r"thought.signature|encrypted.content|item (with id )?'rs_",
)
# Fields that make a request cheaper or a reply better, and that a gateway or an older server may refuse.
OPTIONAL_FIELDS = {
    "cache_control": any_of(r"cache_control(?! may be provided)"),
    "ttl": any_of(r"\bttl\b"),
    "eager_input_streaming": any_of(r"eager_input_streaming"),
    "tool_reference": any_of(r"defer_loading|tool_reference"),
    "prompt_cache_key": any_of(r"prompt_cache_key"),
    "phase": any_of(r"""['".]phase\b"""),
    "reasoning_text": any_of(r"""reasoning_content|['"`.]reasoning['"`:]"""),
    "reasoning_summary": any_of(r"reasoning.summar|thinking.{0,12}display|include_?thoughts"),
}
# OpenRouter's words for too little credit, and Anthropic's and Groq's for a model's own limit.
ALLOWED_OUTPUT = re.compile(
    r"(?:can only afford|max_\w*tokens: \d+ >|max_\w*tokens`? must be less than or equal to) `?(\d+)"
)
# Groq and OpenAI count the output limit against the tokens that an account may use in a minute.
OVER_MINUTE_LIMIT = re.compile(r"Request too large.{0,200}?Limit:? (\d+), Requested:? (\d+)", re.DOTALL)


class Workarounds(Record):
    alternate_roles: bool = False  # a user's message may not follow a tool's result
    short_call_ids: bool = False  # nine letters or digits
    reasoning_on_every_reply: bool = False
    left_out: frozenset[str] = frozenset()  # names from OPTIONAL_FIELDS
    stale_reasoning: frozenset[int] = frozenset()  # the hashes of reasoning that was refused
    output_limit: int | None = None

    def sends(self, optional_field: str) -> bool:
        assert optional_field in OPTIONAL_FIELDS
        return optional_field not in self.left_out

    def is_stale(self, message: Message) -> bool:
        return bool(self.stale_reasoning) and _reasoning_hash(message) in self.stale_reasoning


def known_workarounds(route: Route) -> Workarounds:
    """Returns the workarounds that a model's name already calls for."""
    is_mistral = bool(MISTRAL.search(route.model))
    return Workarounds(
        alternate_roles=is_mistral,
        short_call_ids=is_mistral,
        reasoning_on_every_reply=route.provider in ("deepseek", "moonshot", "zai"),
    )


def learn(
    used: Workarounds, status: int, refusal: str, request: Request, output_limit: int | None
) -> Workarounds:
    """Returns the workarounds for another try. They equal `used` if the refusal teaches nothing new."""
    if WANTS_ALTERNATION.search(refusal):
        return replace(used, alternate_roles=True)
    if WANTS_SHORT_IDS.search(refusal):
        return replace(used, short_call_ids=True)
    if WANTS_REASONING_FIELD.search(refusal):
        return replace(used, reasoning_on_every_reply=True)
    if STALE_REASONING.search(refusal):
        # Reasoning is signed for one account and one history, so a new key or a lost image makes it invalid.
        refused = {_reasoning_hash(message) for message in request.messages if message.thinking}
        return replace(used, stale_reasoning=used.stale_reasoning | refused)
    if (
        used.output_limit is None
        and (room := _room_for_output(refusal, output_limit)) >= SMALLEST_USEFUL_OUTPUT
    ):
        return replace(used, output_limit=room)
    if status not in (400, 422):  # a passing fault that quotes the request must not cost it its cache marks
        return used
    named = {name for name, pattern in OPTIONAL_FIELDS.items() if pattern.search(refusal)}
    if "ttl" in named:  # its path has cache_control in it too
        named.discard("cache_control")
    return replace(used, left_out=used.left_out | named)


def _room_for_output(refusal: str, output_limit: int | None) -> int:
    if allowed := ALLOWED_OUTPUT.search(refusal):
        return int(allowed[1])
    if output_limit and (over := OVER_MINUTE_LIMIT.search(refusal)):
        return output_limit - (int(over[2]) - int(over[1]))
    return 0


def _reasoning_hash(message: Message) -> int:
    return hash(repr(message.thinking))
