"""Judges a command line, part by part."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from swifty_tui.config.rules import escape, exact_rule
from swifty_tui.execution.shell_syntax import Script, SimpleCommand, Word, parse
from swifty_tui.permissions import programs, read_only, wrappers
from swifty_tui.permissions.policy import PLAN_REFUSAL, Policy
from swifty_tui.permissions.rules import ALLOW, BASH, RuleMatcher, Verdict, question, strictest
from swifty_tui.permissions.shell_files import FileJudge, is_too_long

MAX_SUGGESTED_RULES = 20
UNCHECKABLE = Verdict("ask", "what this runs cannot be told, so it cannot be checked against your rules")
TOO_LONG = "the line is too long to check"


def judge_line(line: str, policy: Policy) -> Verdict:
    return _LineJudge(line.strip(), policy).judge()


def judge_confined_line(line: str, policy: Policy) -> Verdict:
    """Judges a line that can run in the sandbox. The verdict says whether it is to."""
    return _LineJudge(line.strip(), policy).judge_confined()


class _LineJudge:
    def __init__(self, line: str, policy: Policy) -> None:
        self._line, self._policy = line, policy
        self._restrictions = policy.restricting(BASH)
        self._allow_rules = policy.allowing(BASH)
        self._allows_all = any(rule.matches_all for rule in self._allow_rules)
        self._line_rule = exact_rule(BASH, line)
        self._script = _with_git_folders(parse(line))
        self._nested = wrappers.with_nested_commands(self._script)
        self._files = FileJudge(self._nested, policy, self._line_rule, self._allows_all)

    def judge(self) -> Verdict:
        verdicts = list(self._by_restrictions(self._nested))
        if not self._nested.understood and self._files.has_path_rules:
            verdicts.append(UNCHECKABLE)
        if is_too_long(self._nested):
            return self._combined([*verdicts, self._unchecked()])
        if not self._policy.bypasses:
            verdicts += self._by_commands(self._script)
        if self._files.has_path_rules or not self._policy.bypasses:
            verdicts += self._files.verdicts()
        return self._combined(verdicts)

    def judge_confined(self) -> Verdict:
        if is_too_long(self._nested):
            # The sandbox itself keeps to the rules on paths.
            by_files = [question(TOO_LONG, self._line_rule)] * self._files.may_go_beyond_the_sandbox()
        elif strictest(by_files := list(self._files.rulings())).effect == "ask":
            # The sandbox would withhold the file even after a yes.
            return self.judge()
        else:
            by_files += (history := self._files.by_git_history()), *self._files.by_losses(self._is_allowed)
            if history.effect == "ask":
                self._policy.history_lines.add(self._line)
        return replace(self._combined([*self._by_restrictions(self._nested), *by_files]), confined=True)

    def _unchecked(self) -> Verdict:
        if self._policy.mode == "plan":
            return PLAN_REFUSAL
        if self._files.has_path_rules:
            return Verdict("ask", f"{TOO_LONG} against your rules")
        return ALLOW if self._allows_all else self._policy.ask(TOO_LONG, self._line_rule)

    def _combined(self, verdicts: list[Verdict]) -> Verdict:
        if any(rule.is_exact and rule.matches_text(self._line) for rule in self._allow_rules):
            # The user has allowed this very line, which answers every default question about it.
            verdicts = [verdict for verdict in verdicts if not verdict.always_rules]
        verdict = strictest(verdicts)
        if self._line_rule in verdict.always_rules or len(verdict.always_rules) > MAX_SUGGESTED_RULES:
            return question(verdict.reason, self._line_rule)
        return verdict

    def _by_restrictions(self, nested: Script) -> Iterator[Verdict]:
        if not self._restrictions:
            return
        forms, starts = {self._line, *(command.source for command in nested.commands)}, set()
        for command in nested.commands:
            # Only the first words differ between the forms, and the rest may be very many.
            head, tail = (
                command.words[: wrappers.MAX_LEADING_WORDS],
                command.words[wrappers.MAX_LEADING_WORDS :],
            )
            tail_text, unknown = wrappers.rule_text(tail), any(word.kind != "plain" for word in tail)
            for words in wrappers.without_leading_options(head):
                forms.add(f"{wrappers.rule_text(words)} {tail_text}".rstrip())
                starts.add(_known_start((*words, *tail) if unknown else words))
        forms.discard("")
        starts.discard("")
        for rule in self._restrictions:
            if any(map(rule.matches_text, forms)) or (not nested.is_whole and rule.occurs_in(self._line)):
                yield rule.verdict
            elif any(map(rule.could_match, starts)):
                yield Verdict("ask", f"once expanded, this may match the rule {rule.text}")
        if not nested.understood:
            yield UNCHECKABLE

    def _by_commands(self, script: Script) -> Iterator[Verdict]:
        if not script.understood and self._policy.mode == "plan":
            yield PLAN_REFUSAL
        elif not script.understood and not self._allows_all:
            yield question("the command could not be parsed", self._line_rule)
        for command in script.commands:
            yield self._by_command(command)

    def _by_command(self, written: SimpleCommand) -> Verdict:
        command = wrappers.unwrapped(written)
        reading = read_only.as_read_only(command)
        if reading and not self._files.is_harmless(command):
            reading = None
        if not reading and self._policy.mode == "plan":
            return PLAN_REFUSAL
        if self._is_allowed(written) or (command is not written and self._is_allowed(command)):
            return ALLOW
        if not reading:
            return question(f"runs {_title(command)}", self._suggestion(written, command))
        return self._files.stays_inside(command, reading)

    def _is_allowed(self, command: SimpleCommand) -> bool:
        if self._allows_all or not self._allow_rules:
            return self._allows_all
        forms = {command.source, _with_assignments(command)} - {""}
        launching = programs.launching_options(command)
        return any(
            any(map(rule.matches_text, forms)) and all(option in rule.pattern for option in launching)
            for rule in self._allow_rules
            if not rule.granted or _grant_holds(rule, command)
        )

    def _suggestion(self, written: SimpleCommand, command: SimpleCommand) -> str:
        if not command.words or command.words[0].kind != "plain" or programs.launching_options(command):
            return self._line_rule
        if programs.may_do_harm(command) or not (length := programs.task_length(command)):
            # A rule is stripped of all that Python takes for a space, which is more than bash does.
            if (
                programs.runs_its_input(command)
                or "<<" in self._line
                or written.source != written.source.strip()
            ):
                return self._line_rule
            # With its quotes, or `rm '*'` would allow `rm *`.
            return exact_rule(BASH, written.source)
        return f"{BASH}({escape(_with_assignments(replace(command, words=command.words[:length])))} *)"


def _grant_holds(grant: RuleMatcher, command: SimpleCommand) -> bool:
    """Whether a grant that matches covers the command. It covers no more harm than the user was shown."""
    return not programs.runs_its_input(command) and (grant.is_exact or not programs.may_do_harm(command))


def _with_git_folders(script: Script) -> Script:
    """Splits a read-only `git -C folder ...` into `cd folder` and `git ...`, keeping its source for rules."""
    commands: list[SimpleCommand] = []
    for command in script.commands:
        if command.words[:2] == (Word("git"), Word("-C")) and read_only.as_read_only(
            rest := replace(command, words=(command.words[0], *command.words[3:]))
        ):
            commands += SimpleCommand(command.source, (Word("cd"), command.words[2])), rest
        else:
            commands.append(command)
    return replace(script, commands=tuple(commands))


def _with_assignments(command: SimpleCommand) -> str:
    return " ".join([*command.assignments, wrappers.rule_text(command.words)]).strip()


def _title(command: SimpleCommand) -> str:
    return wrappers.rule_text(command.words[: programs.task_length(command) or 1]) or command.source[:40]


def _known_start(words: Sequence[Word]) -> str:
    """Returns the text up to the first variable or glob among the arguments, if there is one."""
    unknown = next((at for at, word in enumerate(words) if word.kind != "plain"), 0)
    if not unknown:
        return ""
    known = re.split(r"""[$`*?\[{"'\\]|^\.\.\.$""", words[unknown].text)[0]
    return f"{wrappers.rule_text(words[:unknown])} {known}"
