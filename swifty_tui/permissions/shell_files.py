"""Judges the files that a command line names, redirects to or would print."""

import os
import re
from collections.abc import Callable, Iterator

from swifty_tui.execution.sandbox.policy import is_inside
from swifty_tui.execution.shell_syntax import DEVICES, Redirect, Script, SimpleCommand, Word
from swifty_tui.permissions import programs, read_only
from swifty_tui.permissions.expansion import PathExpander, UnknownFilesError
from swifty_tui.permissions.losses import Losses, may_destroy
from swifty_tui.permissions.policy import PLAN_REFUSAL, Policy
from swifty_tui.permissions.printed_files import (
    dumped_by_git,
    git_may_run_programs,
    printed_by_git,
    searched_files,
    searches_folders,
)
from swifty_tui.permissions.read_only import ReadOnlyCommand
from swifty_tui.permissions.rules import ALLOW, READ, WRITERS, Verdict, question, strictest

# A command or a word counts as one part. Some take much longer to check.
MAX_PARTS, GLOB_PARTS, QUERY_PARTS = 2_000, 10, 40
_GIT_QUERIES = frozenset({"diff", "show", "log", "cat-file", "blame", "grep", "clean"})


def is_too_long(script: Script) -> bool:
    """Whether checking each of the line's files would keep the user waiting."""
    parts = len(script.commands) + 2 * len(script.redirects)
    # One with no source is the end of another, as a wrapper might run it.
    for command in (each for each in script.commands if each.source):
        words = () if command.program in read_only.TAKE_NO_FILES else command.words[1:]
        if (parts := parts + len(words)) > MAX_PARTS:
            return True
        asks_git = command.program == "git" and not _GIT_QUERIES.isdisjoint(command.texts[:4])
        parts += QUERY_PARTS * (asks_git or command.program == "find" or searches_folders(command))
        parts += GLOB_PARTS * (sum(word.kind == "glob" for word in command.words) + (command.program == "cd"))
    return parts > MAX_PARTS or not script.is_whole


class FileJudge:
    def __init__(self, script: Script, policy: Policy, line_rule: str, allows_all: bool) -> None:
        self._script, self._policy, self._line_rule, self._allows_all = script, policy, line_rule, allows_all
        self.has_path_rules = bool(policy.restricting(READ, *WRITERS))
        self._expander = PathExpander(policy.project, policy.home)
        self._losses = Losses(script, self._expander, policy)
        self._judged: set[tuple[str, bool, bool, bool]] = set()
        self._git_runs_programs: bool | None = None
        for at, command in enumerate(script.commands[:MAX_PARTS]):
            if command.program in ("cd", "pushd"):
                self._expander.enter(list(command.words[1:]), for_good=at < script.leading_cds)

    def _unknown(self, part: str) -> Verdict:
        reason = f"which files {part} reaches cannot be told"
        if self.has_path_rules:
            return Verdict("ask", f"{reason}, so they cannot be checked against your rules")
        return ALLOW if self._allows_all else self._policy.ask(reason, self._line_rule)

    def is_harmless(self, command: SimpleCommand) -> bool:
        """Checks that no glob expands to an option, and that the repository makes git run no program."""
        try:
            for word in command.words:
                if word.kind == "glob" and word.text[0] in "*?[":
                    depth = word.text.count("/") + 1
                    if any(path.split("/")[-depth].startswith("-") for path in self._expander.paths(word)):
                        return False
            if command.program == "git" and self._git_runs_programs is None:
                self._git_runs_programs = any(map(git_may_run_programs, self._expander.existing_folders()))
        except UnknownFilesError:
            return False
        return not (command.program == "git" and self._git_runs_programs)

    def stays_inside(self, command: SimpleCommand, reading: ReadOnlyCommand) -> Verdict:
        try:
            if command.program == "cd":
                self._expander.paths(Word("."))
                paths = self._expander.folders
            else:
                words = [word for word in command.words[1:] if word.text in reading.files]
                paths = [path for word in words for path in self._expander.paths(word)]
        except UnknownFilesError:
            return self._unknown(command.program)
        names_only = command.program in programs.SHOW_NO_CONTENT
        verdict = strictest(
            self._policy.read(path, names_only=names_only) for path in paths if path not in DEVICES
        )
        # A rule on the folder would open every file in it, which is more than a listing or one search shows.
        if verdict.always_rules and (names_only or any(map(os.path.isdir, paths))):
            return question(verdict.reason, self._line_rule)
        return verdict

    def verdicts(self) -> Iterator[Verdict]:
        """Judges the line's files by the rules on paths, which hold even for a command that is allowed."""
        for redirect in self._script.redirects:
            yield self._by_redirect(redirect)
            if not self._allows_all and not self._policy.bypasses:
                yield self._by_overwriting(redirect)
        for command in self._script.commands:
            try:
                yield from self._by_named_files(command)
            except UnknownFilesError:
                yield self._unknown(command.program)

    def rulings(self) -> Iterator[Verdict]:
        """Yields what the user's deny and ask rules say of the files that the line names."""
        policy = self._policy
        named = [(each.target, each.writes, not each.writes) for each in self._script.redirects]
        for command in self._script.commands:
            reading = read_only.as_read_only(command)
            changes = command.program in programs.CHANGE_FILES and not reading
            named += ((word, changes, True) for word in _file_words(command, reading))
        for word, writes, reads in dict.fromkeys(named) if self.has_path_rules else ():
            for path in self._named_paths(word, must_know=False):
                found = [policy.write(path, anywhere=True)] if writes and policy.mode != "plan" else []
                found += [policy.read(path, anywhere=True)] if reads and os.path.lexists(path) else []
                yield from (verdict for verdict in found if not verdict.always_rules)

    def may_go_beyond_the_sandbox(self) -> bool:
        """Whether `by_losses` or `by_git_history` might find anything, told without a look at any file."""
        script = self._script
        if not script.is_whole or any(command.program == "git" for command in script.commands):
            return True
        replaces = any(each.replaces for each in script.redirects) or any(map(may_destroy, script.commands))
        return replaces and self._policy.mode != "plan" and not self._allows_all

    def by_losses(self, is_allowed: Callable[[SimpleCommand], bool]) -> Iterator[Verdict]:
        """Judges the loss of a file that no checkpoint holds."""
        for at, command in enumerate(self._script.commands):
            is_harmless = self._policy.mode == "plan" or is_allowed(command)
            if not is_harmless and (lost := self._losses.by_command(at)):
                yield self._loss_question(lost)
        if self._policy.mode != "plan" and not self._allows_all:
            yield from (self._by_overwriting(redirect, confined=True) for redirect in self._script.redirects)

    def by_git_history(self) -> Verdict:
        gits = (command for command in self._script.commands if command.program == "git")
        return strictest(verdict for git in gits for verdict in self._by_git_history(git))

    def _by_git_history(self, command: SimpleCommand) -> Iterator[Verdict]:
        """The sandbox hides a secret's file, but not the copies of it that git holds."""
        for word in command.words:
            if ":" in word.text and " " not in word.text:
                yield from (
                    self._policy.read(path, anywhere=True)
                    for path in self._named_paths(word, must_know=False)[-1:]
                )
        git = SimpleCommand("", (command.words[0], *_from_subcommand(command)))
        try:
            if any(re.match(r"--batch(?:-command)?(?:=|$)", text) for text in git.texts):
                raise UnknownFilesError  # `cat-file` prints whatever its input names
            if known := read_only.known_part_of_git(git):
                if not self.is_harmless(known) and known.texts[1] != "diff":
                    raise UnknownFilesError
                yield from self._by_printed_files(known)
            elif len(git.words) > 1:
                for folder in self._expander.existing_folders():
                    yield self._policy.read_all(dumped_by_git(git.texts[1:], folder))
        except UnknownFilesError:
            yield self._unknown("git")

    def _by_printed_files(self, git: SimpleCommand) -> Iterator[Verdict]:
        for folder in self._expander.existing_folders() if self.is_harmless(git) else ():
            yield self._policy.read_all(printed_by_git(read_only.without_no_pager(git.texts)[1:], folder))

    def _by_overwriting(self, redirect: Redirect, *, confined: bool = False) -> Verdict:
        lost = self._losses.by_redirect(redirect.target) if redirect.replaces else None
        if not lost or (confined and not is_inside(lost, self._policy.work_folders)):
            return ALLOW
        is_allowed = any(
            not rule.granted and rule.matches_path(lost) for rule in self._policy.allowing(*WRITERS)
        )
        return ALLOW if is_allowed else self._loss_question(lost)

    def _loss_question(self, path: str) -> Verdict:
        return question(f"may destroy {self._policy.shown(path)}, which no checkpoint holds", self._line_rule)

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

    def _by_named_files(self, command: SimpleCommand) -> Iterator[Verdict]:
        program, reading = command.program, read_only.as_read_only(command)
        if program in read_only.TAKE_NO_FILES:
            return
        changes = program in programs.CHANGE_FILES and not reading
        names_only = program in programs.SHOW_NO_CONTENT
        is_about_files = changes or (program in read_only.USAGES and not names_only)
        words = _file_words(command, reading)
        # Plain words first: they must be judged even if a later one turns out to be unknowable.
        for word in sorted(words, key=lambda word: word.kind != "plain"):
            for path in self._named_paths(word, must_know=is_about_files):
                if (use := (path, changes, names_only, program == "git")) in self._judged:
                    continue
                self._judged.add(use)
                if changes:
                    yield self._policy.write(path, anywhere=True)
                if os.path.lexists(path) or program == "git":
                    yield self._policy.read(path, anywhere=True, names_only=names_only)
        if searches_folders(command):
            yield self._policy.read_all(self._searched(command, words, reading))
        elif program == "git" and reading:
            yield from self._by_printed_files(command)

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
        self, command: SimpleCommand, words: list[Word], reading: ReadOnlyCommand | None
    ) -> Iterator[str]:
        """Yields the files that a search reads without naming them."""
        named = [path for word in words for path in self._expander.paths(word) if os.path.lexists(path)]
        here = command.program != "diff" and not (reading.files if reading else named)
        for start in self._expander.existing_folders():
            for target in filter(os.path.isdir, [start] if here else named):
                yield from searched_files(command.program, reading, target, start)


def _from_subcommand(git: SimpleCommand) -> tuple[Word, ...]:
    """Returns the words after git's own options."""
    at = 1
    while at < len(git.words) and git.words[at].text.startswith("-"):
        at += 2 if git.words[at].text in ("-c", "-C") else 1
    return git.words[at:]


def _file_words(command: SimpleCommand, reading: ReadOnlyCommand | None) -> list[Word]:
    """Returns the arguments that may name files."""
    if command.program in read_only.TAKE_NO_FILES:
        return []
    return [word for word in command.words[1:] if not reading or word.text in reading.files]
