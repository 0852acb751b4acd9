"""Judges a command line, part by part."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from swifty_tui.config.rules import escape, exact_rule
from swifty_tui.execution.shell_syntax import Script, SimpleCommand, Word, parse
from swifty_tui.permissions import programs, read_only, wrappers
from swifty_tui.permissions.policy import PLAN_REFUSAL, Policy
from swifty_tui.permissions.rules import ALLOW, BASH, RuleMatcher, Verdict, question, strictest
from swifty_tui.permissions.shell_files import FileJudge

UNCHECKABLE = Verdict("ask", "what this runs cannot be told, so it cannot be checked against your rules")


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
        if not self._policy.bypasses:
            verdicts += self._by_commands(self._script)
        if self._files.has_path_rules or not self._policy.bypasses:
            verdicts += self._files.verdicts()
        return self._combined(verdicts)

    def judge_confined(self) -> Verdict:
        rulings = list(self._files.rulings())
        if strictest(rulings).effect == "ask":
            # The sandbox would withhold the file even after a yes.
            return self.judge()
        beyond = self._files.beyond_the_sandbox(self._is_allowed)
        return replace(
            self._combined([*self._by_restrictions(self._nested), *rulings, *beyond]), confined=True
        )

    def _combined(self, verdicts: list[Verdict]) -> Verdict:
        if any(rule.is_exact and rule.matches_text(self._line) for rule in self._allow_rules):
            # The user has allowed this very line, which answers every default question about it.
            verdicts = [verdict for verdict in verdicts if not verdict.always_rules]
        verdict = strictest(verdicts)
        if self._line_rule in verdict.always_rules:
            return question(verdict.reason, self._line_rule)
        return verdict

    def _by_restrictions(self, nested: Script) -> Iterator[Verdict]:
        for rule in self._restrictions:
            if rule.matches_text(self._line) or any(_matches(rule, part) for part in nested.commands):
                yield rule.verdict
            elif any(_might_match(rule, part) for part in nested.commands):
                yield Verdict("ask", f"once expanded, this may match the rule {rule.text}")
        if not nested.understood and self._restrictions:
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
        if self._is_allowed(written) or self._is_allowed(command):
            return ALLOW
        if not reading:
            return question(f"runs {_title(command)}", self._suggestion(written, command))
        return self._files.stays_inside(command, reading)

    def _is_allowed(self, command: SimpleCommand) -> bool:
        forms = {command.source, _with_assignments(command)} - {""}
        launching = programs.launching_options(command)
        return self._allows_all or any(
            any(map(rule.matches_text, forms)) and all(option in rule.pattern for option in launching)
            for rule in self._allow_rules
            if not rule.granted or _grant_holds(rule, command)
        )

    def _suggestion(self, written: SimpleCommand, command: SimpleCommand) -> str:
        if not command.words or command.words[0].kind != "plain" or programs.launching_options(command):
            return self._line_rule
        if programs.may_do_harm(command) or not (length := programs.task_length(command)):
            if programs.runs_its_input(command) or "<<" in self._line:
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
        rest = replace(command, words=(*command.words[:1], *command.words[3:]))
        if command.texts[:2] == ["git", "-C"] and read_only.as_read_only(rest):
            commands += SimpleCommand(command.source, (Word("cd"), command.words[2])), rest
        else:
            commands.append(command)
    return replace(script, commands=tuple(commands))


def _with_assignments(command: SimpleCommand) -> str:
    return " ".join([*command.assignments, wrappers.rule_text(command.words)]).strip()


def _title(command: SimpleCommand) -> str:
    return wrappers.rule_text(command.words[: programs.task_length(command) or 1]) or command.source[:40]


def _matches(rule: RuleMatcher, command: SimpleCommand) -> bool:
    forms = [command.source, *map(wrappers.rule_text, wrappers.without_leading_options(command))]
    return any(form and rule.matches_text(form) for form in forms)


def _might_match(rule: RuleMatcher, command: SimpleCommand) -> bool:
    """Whether a variable or a glob among the arguments could turn the command into one that matches."""
    for words in wrappers.without_leading_options(command):
        unknown = next((at for at, word in enumerate(words) if word.kind != "plain"), 0)
        if unknown:
            known = re.split(r"""[$`*?\[{"'\\]|^\.\.\.$""", words[unknown].text)[0]
            if rule.could_match(f"{wrappers.rule_text(words[:unknown])} {known}"):
                return True
    return False
