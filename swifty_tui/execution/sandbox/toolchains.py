"""Finds the programs and libraries that a confined command may read: the system's, and the user's own."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from swifty_tui.base.paths import Home
from swifty_tui.execution.sandbox.policy import is_inside

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/var/cache/fontconfig"),
    *("/nix/store", "/run/current-system", "/gnu/store", "/snap", "/home/linuxbrew/.linuxbrew"),
    *("/System", "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Library/Apple"),
    *("/Applications/Xcode.app", "/private/var/db/timezone", "/private/var/select"),
)
# Where a tool keeps its credentials beside its programs, only the parts without them are listed.
IN_HOME = (
    *(".gitconfig", ".gitignore", ".gitignore_global", ".config/git/config", ".config/git/ignore"),
    *(".local/bin", ".local/lib", ".nix-profile", ".asdf", ".tool-versions", ".local/share/mise"),
    *(".pyenv", ".local/share/uv/python", ".local/share/uv/tools", ".local/share/pipx", ".local/pipx"),
    *(".virtualenvs", ".local/share/virtualenvs", ".local/share/hatch", ".cache/pypoetry/virtualenvs"),
    *("miniconda3", "anaconda3", "miniforge3", "mambaforge", "micromamba", ".conda/envs", ".pixi"),
    *(".nvm", ".volta", ".local/share/fnm", ".local/share/pnpm", ".bun", ".deno/bin", ".cache/node/corepack"),
    *(".cargo/bin", ".cargo/registry", ".cargo/git", ".cargo/config.toml", ".rustup"),
    *("go/bin", "go/pkg/mod", ".config/go/env", ".rbenv", ".rvm", ".gem/ruby", ".local/share/gem/ruby"),
    *(".sdkman", ".m2/repository", ".nuget/packages", ".ghcup", ".opam", ".cache/ms-playwright"),
)
# Variables that name a toolchain's folder, each with the parts of it that are needed.
VARIABLES = dict.fromkeys(
    (
        "VIRTUAL_ENV",
        "CONDA_PREFIX",
        "PYENV_ROOT",
        "NVM_DIR",
        "RUSTUP_HOME",
        "GOROOT",
        "GOMODCACHE",
        "JAVA_HOME",
    ),
    ("",),
) | {"CARGO_HOME": ("bin", "registry", "git", "config.toml"), "GOPATH": ("bin", "pkg/mod")}


def find_toolchains(
    project: Path, home: Home, environment: Mapping[str, str], writable: Iterable[str]
) -> list[str]:
    """Returns the paths, as programs name them. One in a writable folder could be a planted link."""
    named = [
        Path(environment[name], part) for name in VARIABLES.keys() & environment for part in VARIABLES[name]
    ]
    programs = [Path(folder) for folder in environment.get("PATH", "").split(":") if folder]
    installations = [_installation(folder, home) for folder in programs]
    candidates = [*(home.folder / name for name in IN_HOME), *named, *installations]
    writable = tuple(writable)
    found = [path for path in candidates if path.is_absolute() and not is_inside(str(path), writable)]
    for folder in {project / ".venv", project / "venv", project / "env", *named, *installations}:
        found += _base_pythons(folder)
    real_home = os.path.realpath(home.folder)
    return [
        name
        for name in dict.fromkeys(map(os.path.normpath, found))
        if os.access(name, os.R_OK) and not is_inside(real_home, [os.path.realpath(name)])
    ]


def _installation(programs: Path, home: Home) -> Path:
    """Returns the folder above a `bin` on the PATH if it holds the programs' libraries, or else the `bin`."""
    above = programs.parent
    has_libraries = any(os.access(above / name, os.R_OK) for name in ("lib", "libexec", "pkg/tool"))
    is_general = above in (home.folder, home.folder / ".local", Path("/"))
    return above if programs.name == "bin" and has_libraries and not is_general else programs


def _base_pythons(virtual_environment: Path) -> Iterator[Path]:
    """Yields the Python behind a virtual environment, as its link names it and as it really is."""
    link = virtual_environment / "bin/python"
    with suppress(OSError):  # its Python is a copy, not a link
        if (virtual_environment / "pyvenv.cfg").is_file() and link.exists():
            while not (target := link.readlink()).is_absolute() and link.parent / target != link.resolve():
                link = link.parent / target
            # A command could have rewritten the link, so it must lead to what is plainly a Python.
            for prefix in (target.parent.parent, link.resolve().parent.parent):
                if prefix.is_absolute() and any(prefix.glob("lib/py*/os.py")):
                    yield prefix
