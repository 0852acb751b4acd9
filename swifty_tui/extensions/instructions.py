"""AGENTS.md and its kin, with the files that they import."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from swifty_tui.base.errors import ToolError
from swifty_tui.base.paths import Home
from swifty_tui.base.record import Record
from swifty_tui.base.text import format_bytes
from swifty_tui.config.places import Finder, FoundFile, links_outside
from swifty_tui.config.schema import ConfigError
from swifty_tui.config.yaml_nodes import read_text
from swifty_tui.extensions.documents import read_document
from swifty_tui.extensions.files import PROSE_ENDINGS, markdown_below, read_prose
from swifty_tui.project.globs import compile_globs, expand_braces

MAX_IMPORT_DEPTH = 5
MAX_IMPORTED_BYTES = 200 << 10  # in all: instructions are sent with every request
CODE = re.compile(r"(?ms)^[ \t]*+(```|~~~).*?(?:^[ \t]*+\1|\Z)|`[^`\n]*+`|<!--.*?(?:-->|\Z)")
IMPORT = re.compile(r"(?<![^\s(*\[])@((?:\\ |[^\s@*)\]，。、）]){1,1024})")


class Instructions(Record):
    path: str  # for display
    text: str


class InstructionReader:
    """Gathers instructions in their order, and never the same text twice."""

    def __init__(
        self, finder: Finder, may_read: Callable[[Path], bool] | None, known: Iterable[Instructions] = ()
    ) -> None:
        self.instructions: list[Instructions] = []
        self.of_the_project: list[str] = []
        self.for_some_paths: list[tuple[FoundFile, re.Pattern[str]]] = []
        self._finder = finder
        self._may_read = may_read or (lambda path: os.path.realpath(path).lower().endswith(PROSE_ENDINGS))
        self._texts = {each.text: each.path for each in known}
        self._imported_bytes = 0

    def add_folder(self, places: Iterable[FoundFile]) -> None:
        has_own, fallbacks = False, []
        for found in (each for each in places if not each.replaced):
            match found.place.dialect:
                case "unused":
                    self._finder.note(found, "Swifty does not read this; import it with @ in AGENTS.md")
                case "claude rules":
                    for file in markdown_below(found, self._finder):
                        self._add_rule(file)
                case "fallback" if has_own:
                    fallbacks.append(found)
                case _:
                    has_own |= self._add_file(found) and found.path.name.lower() == "agents.md"
        imported = {each.path for each in self.instructions}
        for found in (each for each in fallbacks if self._finder.shown(each.path) not in imported):
            self._finder.note(found, "this folder has an AGENTS.md, which is read instead")

    def add_rules_for(self, path: Path, rules: Iterable[tuple[FoundFile, re.Pattern[str]]]) -> None:
        for found, globs in rules:
            if globs.fullmatch(os.path.relpath(path, found.folder)):
                self._add_rule(found, applies=True)

    def _add_file(self, found: FoundFile) -> bool:
        """Adds a file, and returns whether it has any text."""
        text = (read_prose(found, self._finder, read_text) or "").strip()
        self._add(found, text, 0)
        return bool(text)

    def _add_rule(self, found: FoundFile, applies: bool = False) -> None:
        text, globs = read_prose(found, self._finder, _read_rule) or ("", None)
        if globs and not applies:
            self.for_some_paths.append((found, globs))
        else:
            self._add(found, text, 0)

    def _add(self, found: FoundFile, text: str, depth: int) -> None:
        shown = self._finder.shown(found.path)
        if text in self._texts and self._texts[text] != shown:
            self._finder.note(found, f"it has the same text as {self._texts[text]}")
        if not text or text in self._texts:
            return
        self._texts[text] = shown
        self.instructions.append(Instructions(shown, text))
        if found.checkout:
            self.of_the_project.append(f"instructions {shown}")
        for name in dict.fromkeys(IMPORT.findall(CODE.sub("", text))):
            self._import(name.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?"), found, depth + 1)

    def _import(self, name: str, importer: FoundFile, depth: int) -> None:
        finder = self._finder
        bases = (importer.path.parent, importer.base) if importer.checkout else (importer.path.parent,)
        paths = [
            Path(os.path.normpath(base / finder.home.expand(name))) for base in bases if "\0" not in name
        ]
        files = (each for path in paths for each in (path, *finder.named(path)))
        if not (path := next(filter(os.path.isfile, files), None)):
            if name.lower().endswith(PROSE_ENDINGS):  # otherwise it is probably a person or a package
                finder.note(importer, f"@{name}: there is no such file")
            return
        try:
            self._check_import(path, importer, depth)
            text = read_text(path, finder.home).strip()
        except ConfigError as error:
            finder.warn(importer, f"{finder.home.shorten(importer.path)}: @{name} was not imported: {error}")
            return
        self._imported_bytes += 0 if text in self._texts else len(text.encode())
        finder.note(imported := replace(importer, path=path))
        self._add(imported, text, depth)

    def _check_import(self, path: Path, importer: FoundFile, depth: int) -> None:
        if importer.checkout and links_outside(path, importer.checkout):
            raise ConfigError("it is outside the project")
        if ".git" in path.resolve().parts or not self._may_read(path):
            raise ConfigError("it may hold secrets, or a rule keeps it from the model")
        if depth > MAX_IMPORT_DEPTH:
            raise ConfigError(f"imports go at most {MAX_IMPORT_DEPTH} files deep")
        if self._imported_bytes + path.stat().st_size > MAX_IMPORTED_BYTES:
            raise ConfigError(f"imports may add up to {format_bytes(MAX_IMPORTED_BYTES)}")


def _read_rule(path: Path, home: Home) -> tuple[str, re.Pattern[str] | None]:
    """Returns the text of a file in .claude/rules, and the paths that it is for if it names any."""
    document = read_document(path, home)
    written = [pattern.removeprefix("./") for pattern in document.words("paths") or ()]
    try:
        patterns = [each for pattern in written for each in expand_braces(pattern)]
    except ToolError as error:
        raise document.error(str(error)) from error
    return document.body, compile_globs(patterns, with_contents=True) if patterns else None
