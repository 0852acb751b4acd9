"""Turns a patch in the `apply_patch` form, which OpenAI's models are trained on, into Swifty's calls."""

import posixpath
import re
import shlex
from typing import Any

from swifty_tui.tools.mending.text_calls import Call
from swifty_tui.tools.registry import PATCH_TOOL

BEGIN, END = "*** Begin Patch", "*** End Patch"
FILE_HEADER = re.compile(r"(?m)^\*\*\* (Add|Update|Delete) File: (.+)\n")
MOVE = re.compile(r"\*\*\* Move to: (.+)\n")
LINE_NUMBERS = re.compile(r"^ -\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*")
# shlex would take time with the square of a patch's length.
QUOTED_QUOTE = re.compile(r"""'(?:"'"|\\')'""")
QUOTED = re.compile(rf"apply_patch '(?P<patch>(?>(?:[^']++|{QUOTED_QUOTE.pattern})*))'\s*+")
HERE_DOCUMENT = re.compile(
    r"""\s*+(?:cd\ ++(?P<folder>[\w./-]++)\ *+&&\ *+)?
    apply_?patch\ *+<<\ *+(?P<quote>['"]?)(?P<end>\w++)(?P=quote)\ *+\n
    (?P<patch>.*)\n(?P=end)\s*+""",
    re.VERBOSE | re.DOTALL,
)


def calls_for_patch(call: Call) -> list[Call]:
    """Returns a call for each file. It is empty unless `call` is one well-formed patch and nothing more."""
    name, arguments = call
    values = [value for key, value in arguments.items() if key != "timeout"]
    if len(values) != 1 or not isinstance(text := values[0], str):
        return []
    try:
        if name == PATCH_TOOL:
            return _parse(text, "")
        if name == "Bash" and (document := HERE_DOCUMENT.fullmatch(text)):
            return _parse(document["patch"], document["folder"] or "")
        if name == "Bash" and (quoted := QUOTED.fullmatch(text)):
            return _parse(QUOTED_QUOTE.sub("'", quoted["patch"]), "")
    except ValueError:
        pass  # the call stays as it is, and its error names the right tool
    return []


def _parse(patch: str, folder: str) -> list[Call]:
    patch = patch.replace("\r\n", "\n").strip()
    before, *sections = FILE_HEADER.split(patch.removesuffix(END))
    if before.strip() != BEGIN or not patch.endswith(f"\n{END}"):
        raise ValueError("This is not one whole patch.")
    calls: list[Call] = []
    for verb, name, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        path = posixpath.join(folder, name.strip())
        if verb == "Add":
            calls.append(("WriteFile", {"file_path": path, "content": _added_text(body)}))
        elif verb == "Update":
            calls += _update(path, body, folder)
        elif body.strip():
            raise ValueError("A deletion has no lines.")
        else:
            calls.append(("Bash", {"command": shlex.join(["rm", "--", path])}))
    return calls


def _lines(body: str) -> list[str]:
    return body.rstrip("\n").split("\n") if body.strip("\n") else []


def _added_text(body: str) -> str:
    if any(line[:1] not in "+" for line in _lines(body)):
        raise ValueError("Every line of a new file starts with a plus.")
    return "".join(f"{line[1:]}\n" for line in _lines(body))


def _update(path: str, body: str, folder: str) -> list[Call]:
    move = MOVE.match(body)
    edits = _edits(_lines(body[move.end() :] if move else body))
    if not (edits or move):
        raise ValueError("The update changes nothing.")
    calls: list[Call] = [("EditFile", {"file_path": path, "edits": edits})] if edits else []
    if move:
        target = posixpath.join(folder, move[1].strip())
        # With -i and no input, an existing file is not overwritten, and mv says so.
        command = shlex.join(["mv", "-i", "--", path, target])
        if (parent := posixpath.dirname(target)) not in ("", posixpath.dirname(path)):
            command = f"{shlex.join(['mkdir', '-p', '--', parent])} && {command}"
        calls.append(("Bash", {"command": command}))
    return calls


def _edits(lines: list[str]) -> list[dict[str, Any]]:
    """Returns an edit for each hunk, with the text of its `@@` lines as `below`."""
    hunks: list[tuple[list[str], list[str]]] = [([], [])]
    for line in lines:
        if line.startswith("@@"):
            if hunks[-1][1]:
                hunks.append(([], []))
            hunks[-1][0].extend(filter(None, [LINE_NUMBERS.sub("", line[2:]).strip()]))
        elif line[:1] in " +-":
            hunks[-1][1].append(line or " ")
        elif line != "*** End of File":
            raise ValueError("A line of a hunk starts with a space, a plus or a minus.")
    return [
        {"old_string": _side(body, "+"), "new_string": _side(body, "-"), "below": headers}
        for headers, body in hunks
        if _side(body, "+") != _side(body, "-")
    ]


def _side(body: list[str], without: str) -> str:
    return "".join(f"{line[1:]}\n" for line in body if line[0] != without)
