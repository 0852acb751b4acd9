"""The back end for macOS, where `sandbox-exec` applies a profile to the real file system.

It cannot give a command a loopback of its own, so there the command has no network at all.
"""

import contextlib
import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from swifty_tui.execution.processes import Spawn
from swifty_tui.execution.sandbox.policy import SandboxPolicy

BASE_PROFILE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (subpath "/dev/fd") (regex #"^/dev/(u?random|dtracehelper)$"))
(allow file-read* file-write-data file-ioctl (subpath "/dev/fd") (regex #"^/dev/(null|zero|ptmx)$"))"""
NETWORK_PROFILE = """(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))"""


class Seatbelt:
    name = "sandbox-exec"

    def __init__(self, program: str) -> None:
        self._program = program

    def prefix(self, policy: SandboxPolicy, cwd: Path) -> list[str]:
        return [self._program, "-p", profile(policy), "/usr/bin/env", f"TMPDIR={policy.temporary}"]

    def spawner(self, policy: SandboxPolicy) -> contextlib.AbstractContextManager[Spawn]:
        return contextlib.nullcontext(subprocess.Popen)

    def read_only_prefix(self, folders: Sequence[str]) -> list[str]:
        denials = "".join(f"(deny file-write* {_below(folder)})" for folder in folders)
        return [self._program, "-p", f"(version 1)(allow default){denials}"]


def profile(policy: SandboxPolicy) -> str:
    """Writes the policy in the sandbox's own language, in which the last rule that matches wins."""
    rules = dict.fromkeys(policy.readable, "(allow file-read* {0})(deny file-write* {0})")
    rules |= dict.fromkeys((*policy.writable, policy.temporary), "(allow file-read* file-write* {0})")
    rules |= dict.fromkeys(policy.hidden, "(deny file-read-data file-write* {0})")
    lines = [BASE_PROFILE, NETWORK_PROFILE] if policy.network else [BASE_PROFILE]
    for path in sorted(rules, key=len):
        lines.append(rules[path].format(_below(path)))
        if path in policy.guarded and policy.protected_names:
            start, names = re.escape(path), "|".join(map(_in_any_case, policy.protected_names))
            lines.append(f"(deny file-write* (regex {_quoted(f'^{start}/(.*/)?({names})(/|$)')}))")
    return "\n".join(lines)


def _in_any_case(name: str) -> str:
    return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", re.escape(name))


def _below(path: str) -> str:
    return f"(subpath {_quoted(path)})"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
