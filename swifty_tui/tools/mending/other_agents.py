"""Translates the names that other agents give to tools and arguments, which models write from habit.

An argument is renamed only when it means the same here. Any other is left in, so that the call is refused.
"""

import posixpath
import re
import shlex
from typing import Any

from swifty_tui.tools.mending.text_calls import Call
from swifty_tui.tools.registry import PATCH_TOOL

# The other names are in lower case, without `_` and `-`.
TOOL_NAMES = {
    "ReadFile": "read view viewfile openfile cat",
    "WriteFile": "write create createfile writetofile",
    "EditFile": "edit multiedit replace strreplace searchreplace replacestringinfile",
    "Bash": "shell shellcommand runshellcommand runcommand execcommand executecommand executebash "
    "runterminalcmd runinterminal terminal exec",
    "Glob": "find findfiles filesearch ls listdir listdirectory listfiles",
    "Grep": "grepsearch searchfiles searchfilecontent rg",
    "WebFetch": "fetch fetchurl",
    "TodoWrite": "updateplan writetodos",
    "Agent": "task",
    "LoadSkill": "skill",
    "AskUser": "askuserquestion askfollowupquestion",
    "ProposePlan": "exitplanmode",
    "StartJob": "",
    "ReadJob": "",
    "StopJob": "",
    "ToolSearch": "",
    PATCH_TOOL: "",
}
FILE = "path file filename filepath absolutepath targetfile"
FOLDER = "dir directory dirpath folder filepath targetdirectory"
TEXTS = {"old_string": "old oldstr oldtext search", "new_string": "new newstr newtext replace replacement"}
ARGUMENT_NAMES = {
    "ReadFile": {"file_path": FILE, "offset": "startline linestart", "limit": ""},
    "WriteFile": {"file_path": FILE, "content": "contents text filetext"},
    "EditFile": {"file_path": FILE, "replace_all": "", **TEXTS},
    "Bash": {
        "command": "cmd script",
        "workdir": f"cwd workingdirectory {FOLDER}",
        "outside_sandbox": "dangerouslydisablesandbox withescalatedpermissions",
    },
    "StartJob": {"command": "cmd script"},
    "Glob": {"pattern": "glob globpattern query", "path": FOLDER},
    "Grep": {"pattern": "regex query", "path": FOLDER, "include": "glob includepattern filepattern"},
    "TodoWrite": {"todos": "plan"},
    "Agent": {"prompt": "task", "kind": "subagenttype"},
    "LoadSkill": {"name": "skill"},
    "AskUser": {"choices": "options", "multiple": "multiselect"},
}
# These tools do several things, and their `command` says which.
EDITORS = ("strreplaceeditor", "strreplacebasededittool", "texteditor")
# These arguments ask for what the tool does anyway.
ALREADY_SO: dict[str, dict[str, Any]] = {
    "Bash": {"workdir": ".", "run_in_background": False, "is_background": False},
    "Agent": {"kind": "general-purpose"},
    "Grep": {"-n": True, "output_mode": "content"},
}
# These arguments only tell the user why a call is made.
COMMENTS = ("description", "explanation", "justification")
SHELLS = ("bash", "sh", "/bin/bash", "/bin/sh")
SEPARATOR = re.compile(r"[;\n]|\|\||(?<![&>])&(?![&>])")


def own_name(name: str) -> str | None:
    """Returns the built-in tool that `name` means, such as ReadFile for `read_file` or `functions.Read`."""
    written = _spelling(name)
    return next((own for own, others in TOOL_NAMES.items() if _means(written, own, others)), None)


def translate(call: Call) -> Call:
    """Returns the call in Swifty's names, or as it is if it means no built-in tool."""
    written, arguments = _spelling(call[0]), dict(call[1])
    if written in EDITORS:
        written = _spelling(str(arguments.pop("command", "")))
    if not (name := own_name(written)):
        return call
    if name != "Agent":  # which shows its description
        arguments = {key: value for key, value in arguments.items() if key not in COMMENTS}
    arguments = _renamed(arguments, ARGUMENT_NAMES.get(name, {}))
    for key, value in ALREADY_SO.get(name, {}).items():
        if arguments.get(key) == value:
            del arguments[key]
    match name:
        case "ReadFile":
            _translate_line_range(arguments)
        case "EditFile" if _is_list_of(dict, arguments.get("edits")):
            arguments["edits"] = [_renamed(edit, TEXTS) for edit in arguments["edits"]]
        case "Bash":
            name = _translate_command(arguments)
        case "Glob" if written.startswith(("ls", "list")):
            arguments.setdefault("pattern", "*")
        case "Grep":
            _translate_ignore_case(arguments)
        case "TodoWrite" if _is_list_of(dict, arguments.get("todos")):
            arguments["todos"] = [_translate_todo(todo) for todo in arguments["todos"]]
    return name, arguments


def _spelling(name: str) -> str:
    """Returns a name in lower case, without a namespace or the channel that gpt-oss may append."""
    return re.sub(
        r"^(?:functions?|tools?|default_api|container)[.:]|<\|channel\|>.*|[_-]", "", name
    ).casefold()


def _means(written: str, name: str, others: str) -> bool:
    return written == _spelling(name) or written in others.split()


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _renamed(arguments: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for key, value in arguments.items():
        own = next((name for name, others in names.items() if _means(_spelling(key), name, others)), key)
        renamed[key if own in arguments or own in renamed else own] = value
    return renamed


def _translate_line_range(arguments: dict[str, Any]) -> None:
    match arguments:
        case {"limit": _}:
            pass
        case {"view_range": [int(first), int(last)]} if "offset" not in arguments:
            del arguments["view_range"]
            arguments |= {"offset": first} | ({"limit": last - first + 1} if last >= first else {})
        case {"end_line": int(last)} if (
            isinstance(first := arguments.get("offset", 1), int) and last >= first
        ):
            del arguments["end_line"]
            arguments["limit"] = last - max(first, 1) + 1


def _translate_command(arguments: dict[str, Any]) -> str:
    """Returns the tool that runs the command."""
    match arguments.get("command"):
        case [shell, "-c" | "-lc", str(script)] if shell in SHELLS:
            arguments["command"] = script
        case [*words] if _is_list_of(str, words):
            arguments["command"] = shlex.join(words)
    match arguments:
        # After `;`, `||` or `&` a command would run even if `cd` failed, in the wrong folder.
        case {"command": str(command), "workdir": str(folder)} if folder and not SEPARATOR.search(command):
            del arguments["workdir"]
            arguments["command"] = f"cd {shlex.quote(posixpath.join('.', folder))} && {command}"
    if type(arguments.get("timeout_ms")) is int and "timeout" not in arguments:
        arguments["timeout"] = min(arguments.pop("timeout_ms"), 10**9) / 1000
    for key in ("run_in_background", "is_background"):
        if arguments.get(key) is True:
            del arguments[key]
            return "StartJob"
    return "Bash"


def _translate_ignore_case(arguments: dict[str, Any]) -> None:
    for key in [key for key in arguments if _spelling(key) in ("i", "ignorecase", "caseinsensitive")]:
        if isinstance(arguments[key], bool) and isinstance(arguments.get("pattern"), str):
            arguments["pattern"] = ("(?i)" if arguments.pop(key) else "") + arguments["pattern"]


def _translate_todo(todo: dict[str, Any]) -> dict[str, Any]:
    todo = _renamed(todo, {"text": "content step"})
    todo = {key: value for key, value in todo.items() if key not in ("id", "activeForm")}
    return todo | {"status": "done"} if todo.get("status") == "completed" else todo
