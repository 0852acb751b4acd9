"""What the permissions answer."""

from collections.abc import Iterable
from typing import Literal

from swifty_tui.base.record import Record

Effect = Literal["allow", "ask", "deny"]


class Verdict(Record):
    effect: Effect
    reason: str = ""
    # What "always" would remember. Empty if a rule of the user's asks, since no allow rule beats that.
    always_rules: tuple[str, ...] = ()


ALLOW = Verdict("allow")


def question(reason: str, rule: str) -> Verdict:
    return Verdict("ask", reason, (rule,))


def strictest(verdicts: Iterable[Verdict]) -> Verdict:
    """Deny beats ask beats allow. One question stands for all the parts that ask."""
    questions = []
    for verdict in verdicts:
        if verdict.effect == "deny":
            return verdict
        if verdict.effect == "ask":
            questions.append(verdict)
    if not questions:
        return ALLOW
    reason = "; ".join(list(dict.fromkeys(each.reason for each in questions))[:4])
    if not all(each.always_rules for each in questions):
        return Verdict("ask", reason)
    return Verdict(
        "ask", reason, tuple(dict.fromkeys(rule for each in questions for rule in each.always_rules))
    )
