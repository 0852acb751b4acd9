"""Takes a command line apart into the commands that it would run and the files that it would open.

tree-sitter's grammar and bash disagree in a few corners. Each is detected, and the line is then marked as
not understood.
"""

import functools
import glob
import itertools
import re
from collections.abc import Container
from typing import TYPE_CHECKING, Literal

from swifty_tui.base.record import Record
from swifty_tui.execution import here_documents

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_DEPTH = 100
MAX_NODES = 12_000  # of the syntax tree. A command of plain words counts as one
NODE_BYTES = 40  # so much of a command's text counts as a node, since nested commands repeat it
MAX_HERE_DOCUMENTS = 100
MAX_FALSE_STARTS = 3  # each `<<` that only looks like a here-document costs another parse
DEVICES = frozenset({"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"})
# The grammar's scanner looks characters up in a table of 256, and a higher one can crash the process. To bash
# each such byte is part of a word but not of a name, as a full stop is.
_ONLY_ASCII = bytes(range(128)) + b"." * 128
_PIECE = re.compile(r"""(?s)'(?P<single>[^']*)'|"(?P<double>(?:[^"\\]|\\.)*)"|\\(?P<escaped>.)|[^'"\\]+|.""")
_PLAIN_COMMAND = re.compile(r"[\w./-]++(?: [\w ./@%+:,=-]*+)?", re.ASCII)
_EXPANDS = re.compile(r"`|\$[\w{(\[@*#?$!-]")
_NOT_WORDS = frozenset({"variable_assignment", "file_redirect", "heredoc_redirect", "herestring_redirect"})
_UNBROKEN = frozenset({"simple_expansion", "concatenation", "variable_assignment", "translated_string"})
# These run no program themselves, but can test a variable or set one that changes what later commands do.
_STATEMENTS = frozenset(
    {"variable_assignment", "declaration_command", "unset_command", "function_definition", "test_command"}
    | {"for_statement", "c_style_for_statement", "case_statement", "arithmetic_expansion", "expansion"}
)
_LEADING_CD = re.compile(r"""cd +(?:[\w./~@+-]+|"[\w ./@+-]+"|'[\w ./@+-]+') *(?:&&|;|\n)\s*""")
_BACKGROUND = re.compile(r"(?<![&<>|])&(?![&>])")
_CHOICES = re.compile(r"([\w./*=@+-]*)\{([\w./*-]+(?:,[\w./*-]+)+)\}([\w./*-]*)")
_FILE_TEST = re.compile(r"\[ (-[defsx]) ([\w./-]+) \]")


class Word(Record):
    text: str  # without quotes, but as written if the word is dynamic
    kind: Literal["plain", "glob", "dynamic"] = "plain"
    pattern: str = ""  # of a glob, with its quoted parts escaped


class SimpleCommand(Record):
    source: str
    words: tuple[Word, ...]  # none for a statement of the shell's own, such as an assignment
    assignments: tuple[str, ...] = ()

    @property
    def program(self) -> str:
        return self.words[0].text if self.words else ""

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]


class Redirect(Record):
    target: Word
    writes: bool
    replaces: bool = False  # it writes, and does not append


class Script(Record):
    commands: tuple[SimpleCommand, ...]
    redirects: tuple[Redirect, ...]
    understood: bool
    leading_cds: int = 0  # how many `cd`s open the line and hold for all the rest of it
    is_chain: bool = False  # each command runs only if every `cd` before it has worked
    is_whole: bool = True  # if not, it was too long or too deeply nested, and some commands are missing


def _parser() -> "Parser":
    """Makes a new parser, since one cannot be shared between threads."""
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


@functools.lru_cache(maxsize=32)
def parse(line: str) -> Script:
    # A `<<` may be only part of a quoted text, a comment or a sum. The parse shows that, and is repeated.
    false_starts: set[int] = set()
    while True:
        gives_up = len(false_starts) > MAX_FALSE_STARTS
        changed, offsets = (line, {}) if gives_up else _without_here_documents(line, false_starts)
        source = changed.encode(errors="replace")
        root = _parser().parse(source.translate(_ONLY_ASCII)).root_node
        if not (false := [at for offset, at in offsets.items() if not _is_redirection(root, offset)]):
            break
        false_starts.add(false[0])
    reader = _Reader(source, offsets)
    reader.read(root)
    understood = reader.understood and reader.is_whole and not root.has_error
    return Script(
        tuple(reader.commands),
        tuple(reader.redirects),
        understood and not re.search(r"[\0\r\v\f]", changed),
        _leading_cds(changed),
        _is_chain(changed),
        reader.is_whole,
    )


def _without_here_documents(line: str, false_starts: set[int]) -> tuple[str, dict[int, int]]:
    """Turns each here-document into a redirection.

    Returns the new line, and the offset of each in bytes with that in characters.
    """
    offsets, at = {}, 0
    for _ in range(MAX_HERE_DOCUMENTS):
        if not (operator := here_documents.OPERATOR.search(line, at)):
            break
        start, at = operator.start(), operator.start() + len("<<")
        if start not in false_starts and (changed := here_documents.as_redirection(line, operator)):
            offsets[len(line[:start].encode(errors="replace"))] = start
            line = changed
    return line, offsets


def _is_redirection(root: "Node", offset: int) -> bool:
    token = root.descendant_for_byte_range(offset, offset + 1)
    return bool(token and token.type == "<" and token.parent and token.parent.type == "file_redirect")


def _leading_cds(line: str) -> int:
    """Counts the `cd`s that open the line. None counts in `cd a && b & c`, where c runs outside a."""
    count = at = 0
    while match := _LEADING_CD.match(line, at):
        count, at = count + 1, match.end()
    return 0 if _BACKGROUND.search(line) else count


def _is_chain(line: str) -> bool:
    """Whether only `&&` and pipes join the commands. What stands in `$(...)` must be one plain command."""
    bare = re.sub(r"\$\((?!cd|pushd)[\w ./-]*\)", "", line)
    return not re.search(
        r"[;\n(`!]|\|\||\|\s*(?:cd|pushd)\b|\b(?:cd|pushd) [^&]*\||\bpopd\b", bare
    ) and not _BACKGROUND.search(bare)


def _read_words(source: str) -> list[Word]:
    """The plainest form of `{a,b}` is expanded. Any other stays one dynamic word."""
    if match := _CHOICES.fullmatch(source):
        return [read_word(match[1] + choice + match[3]) for choice in match[2].split(",")]
    return [read_word(source)]


def read_word(source: str) -> Word:
    if source.startswith(("$", "`")):
        return Word(source, "dynamic")
    pieces = []  # each as text, as a pattern, and with what is quoted left out
    for piece in _PIECE.finditer(source):
        if piece["double"] is not None and _EXPANDS.search(re.sub(r"(?s)\\.", "", piece["double"])):
            return Word(source, "dynamic")
        if piece.lastgroup:
            value = piece[piece.lastgroup]
            if piece.lastgroup == "double":
                value = re.sub(r'\\([$`"\\])|\\\n', r"\1", value)
            pieces.append((value, glob.escape(value), "_"))
        else:
            pieces.append((piece[0],) * 3)
    text, pattern, bare = map("".join, zip(("", "", ""), *pieces, strict=True))
    if re.search(r"[$`(]|^~[^/]|=~", bare) or ("{" in bare and "}" in bare and re.search(r",|\.\.", bare)):
        return Word(source, "dynamic")
    if text.startswith("~") and not bare.startswith("~"):
        text, pattern = f"./{text}", f"./{pattern}"  # quoted, so not the home folder
    is_glob = "*" in bare or "?" in bare or "]" in bare.partition("[")[2]
    return Word(text, "glob", pattern) if is_glob else Word(text)


class _Reader:
    def __init__(self, source: bytes, here_documents_at: Container[int]) -> None:
        self._source = source
        self._here_documents_at = here_documents_at
        self.commands: list[SimpleCommand] = []
        self.redirects: list[Redirect] = []
        self.understood = self.is_whole = True

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _reject_if(self, reason: object) -> None:
        self.understood = self.understood and not reason

    def _check_gap(self, start: int, end: int) -> None:
        """Rejects text that the grammar skips and bash does not, such as a line break inside a word."""
        self._reject_if(self._source[start:end].replace(b" \\\n", b" ").strip(b" \t\n"))

    def read(self, root: "Node") -> None:
        self._check_gap(0, root.start_byte)
        self._check_gap(root.end_byte, len(self._source))
        # Each node comes with those above it, since tree-sitter searches from the root for a parent.
        waiting: list[tuple[Node, tuple[Node, ...]]] = [(root, ())]
        room = MAX_NODES
        while waiting:
            node, above = waiting.pop()
            kind = node.type
            if kind == "command" and _PLAIN_COMMAND.fullmatch(text := self._text(node)):
                self.commands.append(SimpleCommand(text, tuple(map(Word, text.split()))))
                continue
            if len(above) > MAX_DEPTH or room < (
                node.descendant_count if kind == "command" else node.child_count
            ):
                self.is_whole = False
                continue
            self._take(node, above)
            children = node.children
            room -= len(children) + (kind == "command") * (node.end_byte - node.start_byte) // NODE_BYTES
            if kind not in ("string", "heredoc_redirect"):
                for left, right in itertools.pairwise(children):
                    self._check_gap(left.end_byte, right.start_byte)
                    self._reject_if(kind in _UNBROKEN and left.end_byte != right.start_byte)
            above = above if kind == "list" else (*above, node)  # `a && b && c` is no nesting
            waiting += ((child, above) for child in reversed(children))

    def _take(self, node: "Node", above: tuple["Node", ...]) -> None:
        if node.type == "command":
            self._take_command(node)
        elif node.type == "file_redirect":
            self._take_redirect(node)
        elif node.type == "heredoc_redirect":
            self.understood = False
        elif node.type in ("word", "string_content", "regex", "extglob_pattern"):
            unescaped = re.sub(r"(?s)\\.", "", self._text(node))
            self._reject_if(re.search(r"`|\$\(", unescaped))
            self._reject_if(node.type != "string_content" and re.search(r"\n|[<>]\(", unescaped))
        elif node.type == "comment":
            self._reject_if(self._source[max(0, node.start_byte - 1) : node.start_byte].strip(b" \t\n;"))
        elif node.type == "command_substitution":
            self._reject_if(self._text(node).startswith("`") and "\\" in self._text(node))
        elif node.type in _STATEMENTS or (node.children and node.children[0].type == "(("):
            self._take_statement(node, above)
        elif node.type == "simple_expansion":
            self._take_variable(above)

    def _take_statement(self, node: "Node", above: tuple["Node", ...]) -> None:
        text, parent = self._text(node), above[-1].type
        if test := _FILE_TEST.fullmatch(text):
            self.commands.append(SimpleCommand(text, (Word("test"), Word(test[1]), Word(test[2]))))
        elif re.fullmatch(r"\$\{\w+}", text):
            self._take_variable(above)
        elif node.type != "variable_assignment" or parent not in ("command", "declaration_command"):
            self.commands.append(SimpleCommand(text, ()))

    def _take_variable(self, above: tuple["Node", ...]) -> None:
        """Records a variable in a here-string as a statement, since no command has it among its words."""
        user = next(
            (each for each in reversed(above) if each.type in ("command", "herestring_redirect")), None
        )
        if user and user.type != "command":
            self.commands.append(SimpleCommand(self._text(user), ()))

    def _take_command(self, node: "Node") -> None:
        self._check_one_line(node.children)
        assignments = [child for child in node.children if child.type == "variable_assignment"]
        words = [child for child in node.children if child.type not in _NOT_WORDS]
        self._reject_if(any(left.end_byte == right.start_byte for left, right in itertools.pairwise(words)))
        self.commands.append(
            SimpleCommand(
                self._text(node),
                tuple(each for word in words for each in _read_words(self._text(word))),
                tuple(map(self._text, assignments)),
            )
        )

    def _check_one_line(self, nodes: list["Node"]) -> None:
        for left, right in itertools.pairwise(nodes):
            self._reject_if(b"\n" in self._source[left.end_byte : right.start_byte].replace(b"\\\n", b""))

    def _take_redirect(self, node: "Node") -> None:
        self._check_one_line(node.children)
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = node.children_by_field_name("destination")
        # Words after the target are arguments of the command, which the grammar does not see.
        self._reject_if(len(targets) > (0 if operator.endswith("-") else 1))
        if any(child.start_byte in self._here_documents_at for child in node.children):
            self.commands += (
                SimpleCommand(variable, ()) for variable in re.findall(r"\$\{?\w+}?", self._text(node))
            )
            return
        for target in targets[:1]:
            word = read_word(self._text(target))
            is_descriptor = operator.endswith("&") and word.text.isdigit()
            if not is_descriptor and word.text not in DEVICES and target.type != "process_substitution":
                self.redirects.append(Redirect(word, ">" in operator, operator.count(">") == 1))
