"""Judges the files that a command line names, redirects to or would print."""

import os
import re
from collections.abc import Iterator

from swifty_tui.execution.shell_syntax import DEVICES, Command, Redirect, Script, Word
from swifty_tui.permissions import programs, read_only
from swifty_tui.permissions.expansion import PathExpander, UnknownFilesError
from swifty_tui.permissions.policy import PLAN_REFUSAL, Policy
from swifty_tui.permissions.printed_files import (
    git_may_run_programs,
    printed_by_git,
    searched_files,
    searches_folders,
)
from swifty_tui.permissions.read_only import ReadOnlyCommand
from swifty_tui.permissions.rules import ALLOW, READ, WRITERS, Verdict, strictest


class FileJudge:
    def __init__(self, script: Script, policy: Policy, line_rule: str, allows_all: bool) -> None:
        self._script, self._policy, self._line_rule, self._allows_all = script, policy, line_rule, allows_all
        self.has_path_rules = bool(policy.restricting(READ, *WRITERS))
        self._expander = PathExpander(policy.project, policy.home)
        self._git_runs_programs: bool | None = None
        for at, command in enumerate(script.commands):
            if command.program in ("cd", "pushd"):
                self._expander.enter(list(command.words[1:]), for_good=at < script.leading_cds)

    def _unknown(self, part: str) -> Verdict:
        reason = f"which files {part} reaches cannot be told"
        if self.has_path_rules:
            return Verdict("ask", f"{reason}, so they cannot be checked against your rules")
        return ALLOW if self._allows_all else self._policy.ask(reason, self._line_rule)

    def is_harmless(self, command: Command) -> bool:
        """Checks that no glob expands to an option, and that the repository makes git run no program."""
        try:
            for word in command.words:
                if word.kind == "glob" and word.text[0] in "*?[":
                    depth = word.text.count("/") + 1
                    if any(path.split("/")[-depth].startswith("-") for path in self._expander.paths(word)):
                        return False
            if command.program == "git" and self._git_runs_programs is None:
                self._git_runs_programs = any(map(git_may_run_programs, self._existing_folders()))
        except UnknownFilesError:
            return False
        return not (command.program == "git" and self._git_runs_programs)

    def _existing_folders(self) -> list[str]:
        return list(filter(os.path.isdir, self._expander.folders))

    def stays_inside(self, command: Command, reading: ReadOnlyCommand) -> Verdict:
        try:
            if command.program == "cd":
                self._expander.paths(Word("."))
                paths = self._expander.folders
            else:
                words = [word for word in command.words[1:] if word.text in reading.files]
                paths = [path for word in words for path in self._expander.paths(word)]
        except UnknownFilesError:
            return self._unknown(command.program)
        if command.program in programs.SHOW_NO_CONTENT:
            return strictest(self._policy.read(path, names_only=True) for path in paths)
        return strictest(self._policy.read(path) for path in paths if path not in DEVICES)

    def verdicts(self) -> Iterator[Verdict]:
        """Judges the line's files by the rules on paths, which hold even for a command that is allowed."""
        for redirect in self._script.redirects:
            yield self._by_redirect(redirect)
        for command in self._script.commands:
            try:
                yield from self._by_named_files(command)
            except UnknownFilesError:
                yield self._unknown(command.program)

    def _by_redirect(self, redirect: Redirect) -> Verdict:
        if redirect.writes and self._policy.mode == "plan":
            return PLAN_REFUSAL
        judge = self._policy.write if redirect.writes else self._policy.read
        try:
            return strictest(
                judge(path, anywhere=self._allows_all) for path in self._expander.paths(redirect.target)
            )
        except UnknownFilesError:
            return self._unknown("the redirection")

    def _by_named_files(self, command: Command) -> Iterator[Verdict]:
        program, reading = command.program, read_only.as_read_only(command)
        if program in read_only.TAKE_NO_FILES:
            return
        changes = program in programs.CHANGE_FILES and not reading
        names_only = program in programs.SHOW_NO_CONTENT
        is_about_files = changes or (program in read_only.USAGES and not names_only)
        words = [word for word in command.words[1:] if not reading or word.text in reading.files]
        # Plain words first: they must be judged even if a later one turns out to be unknowable.
        for word in sorted(words, key=lambda word: word.kind != "plain"):
            for path in self._named_paths(word, must_know=is_about_files):
                if changes:
                    yield self._policy.write(path, anywhere=True)
                if os.path.lexists(path) or program == "git":
                    yield self._policy.read(path, anywhere=True, names_only=names_only)
        if searches_folders(command):
            yield self._policy.read_all(self._searched(command, words, reading))
        elif program == "git" and reading and self.is_harmless(command):
            for folder in self._existing_folders():
                arguments = read_only.without_no_pager(command.texts)[1:]
                yield self._policy.read_all(printed_by_git(arguments, folder))

    def _named_paths(self, word: Word, *, must_know: bool) -> list[str]:
        """Returns the paths that a word may name, including the x in `--file=x`, `@x` and `HEAD:x`."""
        try:
            paths = self._expander.paths(word)
            if word.kind == "plain" and (suffix := re.split(r"[=@:]", word.text)[-1]) not in ("", word.text):
                paths += self._expander.paths(Word(suffix))
        except UnknownFilesError:
            if must_know:
                raise
            return []
        return paths

    def _searched(
        self, command: Command, words: list[Word], reading: ReadOnlyCommand | None
    ) -> Iterator[str]:
        """Yields the files that a search reads without naming them."""
        named = [path for word in words for path in self._expander.paths(word) if os.path.lexists(path)]
        here = command.program != "diff" and not (reading.files if reading else named)
        for start in self._existing_folders():
            for target in filter(os.path.isdir, [start] if here else named):
                yield from searched_files(command.program, reading, target, start)
