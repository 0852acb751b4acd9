"""The CPU that it takes to judge a huge command, beside one of a tenth of its size."""

import asyncio
import itertools
import os
import subprocess
import tempfile
import time
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.config.schema import PermissionRule
from swifty_tui.execution.shell_syntax import parse
from swifty_tui.permissions import Permissions
from swifty_tui.project.checkpoints import Checkpoints
from swifty_tui.tools.interface import Action

SIZE = 127_000
# The start, what is repeated with a number for {n}, and the end.
SHAPES = {
    "one word again": ("touch", " a", ""),
    "words": ("touch", " f{n}", ""),
    "words of cat": ("cat", " f{n}", ""),
    "words of rm": ("rm", " f{n}", ""),
    "files of rm": ("rm", " src/{m}.py", ""),
    "words of cp": ("cp", " f{n}", " src"),
    "words of mv": ("mv", " f{n}", " src"),
    "words of git": ("git diff", " f{n}", ""),
    "words of head": ("head", " f{n}", ""),
    "words of sudo": ("sudo touch", " f{n}", ""),
    "options": ("ls", " -l", ""),
    "find -exec": ("find .", " -exec true ;", ""),
    "one word": ("echo ", "a", ""),
    "one path": ("cat ", "a/", ""),
    "quoted pieces": ("echo ", "'a'b", ""),
    "brackets": ("echo ", "[", ""),
    "variables": ("echo", " $a{n}", ""),
    "braces": ("cat {", "f{n},", "a}"),
    "globs": ("cat", " src/*{n}*", ""),
    "commands with ;": ("", "touch f{n}; ", "true"),
    "short commands": ("", "a;", "true"),
    "lines": ("", "cat f{n}\n", ""),
    "commands with &&": ("", "rm f{n} && ", "true"),
    "commands with |": ("", "grep f{n} | ", "cat"),
    "moves": ("", "mv f{n} g{n}; ", "true"),
    "cds": ("", "cd src && rm f{n} && ", "true"),
    "assignments": ("", "a{n}=f; rm $a{n}; ", "true"),
    "gits": ("", "git diff f{n}; ", "true"),
    "searches": ("", "grep -r f{n} .; ", "true"),
    "finds": ("", "find . -name f{n} -delete; ", "true"),
    "shells": ("", "sh -c 'rm f{n}'; ", "true"),
    "redirections": ("echo a", " >f{n}", ""),
    "appends": ("", "echo a >> f{n}\n", ""),
    "a here-document": ("cat > f <<'EOF'\n", "line {n}\n", "EOF"),
    "an expanded here-document": ("cat > f <<EOF\n", "line $a{n}\n", "EOF"),
    "here-documents": ("", "cat > f{n} <<'EOF'\n" + "line\n" * 900 + "EOF\n", ""),
    "short here-documents": ("", "cat > f{n} <<'EOF'\nline\nEOF\n", ""),
    "a script with <<": ("python -c '", "a = b << c\n", "'"),
    "substitutions": ("echo", " $(cat f{n})", ""),
    "nesting": ("", "echo $(", ""),
    "subshells": ("", "( ", ""),
    "evals": ("", "eval ", "true"),
}
RULES = {
    "no rules": [],
    "rules": [
        PermissionRule("Bash(git push *)", "deny"),
        PermissionRule("Bash(curl *)", "ask"),
        PermissionRule("ReadFile(customers/**)", "deny"),
        PermissionRule("EditFile(*.lock)", "ask"),
        PermissionRule("Bash(pytest *)", "allow"),
        PermissionRule("EditFile(src/**)", "allow"),
    ],
}
MODES = ("default", "acceptEdits", "auto", "plan", "bypassPermissions")


def command(shape, size):
    start, repeated, end = SHAPES[shape]
    parts, length, closes = [], len(start) + len(end) + len("true"), repeated.rstrip().endswith("(")
    for number in itertools.count():
        part = repeated.format(n=number, m=number % 500)
        if (length := length + len(part) + closes) > size:
            break
        parts.append(part)
    return start + "".join(parts) + ("true" + ")" * len(parts) if closes else end)


def seconds(permissions, line):
    """Includes the programs that judging starts."""
    parse.cache_clear()
    began = time.process_time() + sum(os.times()[2:4])
    action = Action("Bash", "shell", line, run=None, run_confined=object())
    permissions.judge(action, sandbox=permissions.mode in ("auto", "plan"))
    return time.process_time() + sum(os.times()[2:4]) - began


def judges(folder):
    project, home = folder / "shop", Home(folder / "home")
    (project / "src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    for number in range(500):
        (project / f"src/{number}.py").write_text("pass\n")
    checkpoints = Checkpoints(project, home, os.environ)
    asyncio.run(checkpoints.snapshot())
    return {
        f"{mode}, {name}": Permissions(project, home, rules, mode, covers=checkpoints.covers)
        for mode in MODES
        for name, rules in RULES.items()
    }


def run() -> dict[str, float | str]:
    figures: dict[str, float | str] = {}
    with tempfile.TemporaryDirectory() as folder:
        every = judges(Path(folder).resolve())
        for shape in SHAPES:
            worst, setting = max((seconds(every[name], command(shape, SIZE)), name) for name in every)
            tenth = seconds(every[setting], command(shape, SIZE // 10))
            figures[f"127 KB, {shape}, CPU s"] = f"{worst:.3f} ({setting}; {worst / tenth:.1f} times a tenth)"
    return figures
