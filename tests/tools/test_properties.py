"""Globs, diffs and edits against slow models of what they should do."""

import functools
import re

import pytest
from hypothesis import strategies as st

from swifty_tui.base.errors import ToolError
from swifty_tui.project.diffs import unified_diff
from swifty_tui.project.globs import compile_globs, escape_glob
from swifty_tui.tools.edits import Edit, apply_edits
from swifty_tui.tools.terminal_text import final_text
from tests.support.fuzzing import fuzz, lengths


def joined(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@functools.cache
def matches(pattern, path, name_start=True):
    """Tries every way in which a glob could match."""
    rests = [path[at:] for at in range(len(path) + 1)]
    if name_start and (folders := re.match(r"\*{2,}/", pattern)):
        below = [path, *(rest[1:] for rest in rests if rest.startswith("/"))]
        return any(matches(pattern[folders.end() :], rest) for rest in below)
    if pattern.startswith("*"):
        within = rests if pattern.startswith("**") else rests[: len(path.partition("/")[0]) + 1]
        return any(matches(pattern.lstrip("*"), rest, False) for rest in within)
    if not (pattern and path):
        return pattern == path
    fits = path[0] != "/" if pattern[0] == "?" else path[0] == pattern[0]
    return fits and matches(pattern[1:], path[1:], pattern[0] == "/")


@pytest.mark.parametrize("examples", lengths(400, 20_000))
def test_a_glob_matches_what_a_full_search_would(examples):
    @fuzz(
        examples,
        joined("a", "b", "/", "*", "**", "**/", "?", most=7),
        st.lists(joined("a", "b", "/", most=7), min_size=5),
    )
    def check(pattern, paths):
        for path in [*paths, re.sub(r"\*+|\?", "a", pattern), re.sub(r"\*+", "ab/", pattern)]:
            assert bool(compile_globs([pattern]).fullmatch(path)) == matches(pattern, path)


@pytest.mark.parametrize("examples", lengths(100, 20_000))
def test_any_text_is_a_glob_and_matches_itself_when_escaped(examples):
    @fuzz(examples, joined(*"[]!^-\\*?/az.&~|\n"))
    def check(text):
        compile_globs([text], ignore_case=True, with_contents=True)
        assert compile_globs([escape_glob(text)]).fullmatch(text)


def test_no_glob_backtracks_far():
    for pattern in ("*0" * 200 + "x", "**/0/" * 200 + "x", "**0*0" * 200 + "x", "**/" * 200 + "x"):
        for path in ("0" * 4_000, "0/" * 2_000):
            assert not compile_globs([pattern], with_contents=True).fullmatch(path)


@pytest.mark.parametrize("examples", lengths(100, 20_000))
def test_a_diff_turns_one_text_into_the_other(examples):
    @fuzz(examples, joined("a", "b", "\n", "\n", "é"), joined("a", "b", "\n", "\n", "é"))
    def check(before, after):
        diff = unified_diff(before.encode(), after.encode(), "f").replace(
            "\n\\ No newline at end of file\n", "\0"
        )
        old, new, done = before.splitlines(keepends=True), [], 0
        for start, count, body in re.findall(r"@@ -(\d+),(\d+) \S+ @@\n([^@]*)", diff):
            rows = [row.rstrip("\0") for row in re.findall(r"[^\n\0]+[\n\0]", body)]
            at = int(start) - (count != "0")
            assert old[at : at + int(count)] == [row[1:] for row in rows if row[0] != "+"]
            new += old[done:at] + [row[1:] for row in rows if row[0] != "-"]
            done = at + int(count)
        assert "".join(new + old[done:]) == after


@pytest.mark.parametrize("examples", lengths(300, 20_000))
def test_an_edit_replaces_its_one_match_or_is_refused(examples):
    @fuzz(
        examples,
        joined("a", "b", "\n"),
        joined("a", "b", "\n", most=3),
        joined("c", "\n", "\\1", most=3),
        st.booleans(),
    )
    def check(text, old, new, crlf):
        def saved(plain):
            return ("top\n" + plain).replace("\n", "\r\n" if crlf else "\n").encode()

        whole = "top\n" + text
        count = sum(whole.startswith(old, at) for at in range(len(whole)))
        try:
            after, _ = apply_edits(saved(text), [Edit(old, new)])
        except ToolError:
            assert count != 1 or old == new
        else:
            assert count == 1
            assert after == whole.replace(old, new).replace("\n", "\r\n" if crlf else "\n").encode()


@pytest.mark.parametrize("examples", lengths(100, 20_000))
def test_cleaned_output_has_no_codes(examples):
    @fuzz(examples, joined("a", "\n", "\r", "\b", "\x1b[31m", "\x1b[2A", "\x1b[G", "\x1b[K"))
    def check(printed):
        assert not re.search("[\x1b\b]|\r[^\n]", final_text(printed))


@pytest.mark.parametrize("examples", lengths(100, 20_000))
def test_an_edit_takes_either_line_end_and_keeps_all_around_it(examples):
    texts = joined("a", "b", "\n", "\r\n")

    @fuzz(examples, texts, texts, texts, st.booleans())
    def check(before, old, after, as_hunk):
        before, old = f"{before}\r\n", f"<{old}>\n"
        edit = Edit(old.replace("\r", ""), "", below=() if as_hunk else None)
        assert apply_edits((before + old + after).encode(), [edit])[0] == (before + after).encode()


@pytest.mark.parametrize("below", [None, ()])
def test_a_text_that_nearly_matches_everywhere_is_found_in_one_pass(below):
    """A regular expression would hold the GIL for minutes."""
    start = b"\r\n" + b"0\n" * 900_000
    edit = Edit("0\n" * 100_000 + "end\n", "", below=below)
    assert apply_edits(start + edit.old_string.encode(), [edit])[0] == start


def test_changes_far_apart_in_one_long_line_are_all_shown_and_little_else():
    line = " ".join(f"w{n}" for n in range(100_000)).encode()
    changed = line.replace(b" w7 ", b" seven ").replace(b" w50000 ", b" ").replace(b" w99990 ", b" last ")
    diff = unified_diff(line, changed, "f")
    assert all(words in diff for words in ("w6 seven w8", "w49999 w50001", "w50000", "w99989 last w99991"))
    assert len(diff) < 6_000
