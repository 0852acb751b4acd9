"""Themes are YAML files: those that ship with Swifty, and the user's own."""

import re
from pathlib import Path

from msgspec import field, structs
from textual.color import Color, ColorParseError
from textual.theme import Theme

from swifty_tui.base.paths import Home, write_private
from swifty_tui.base.record import Record
from swifty_tui.config.schema import ConfigError
from swifty_tui.config.yaml_files import load_yaml
from swifty_tui.config.yaml_nodes import read_nodes
from swifty_tui.ui.link import LinkedApp

DEFAULT_THEME = "swifty-dark"
_PACKAGE = Path(__file__).parent.parent
# A wheel has them inside the package, and a checkout beside it.
SHIPPED = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parent / "themes"

# Replaces those of Textual's defaults that are brighter than the rest of the screen.
_QUIET_VARIABLES = {
    "block-cursor-background": "{primary} 25%",
    "block-cursor-foreground": "{foreground}",
    "block-cursor-text-style": "bold",
    "block-cursor-blurred-background": "{primary} 15%",
    "scrollbar": "{foreground} 20%",
    "scrollbar-hover": "{foreground} 35%",
    "scrollbar-active": "{primary}",
    "scrollbar-background": "{background}",
    "scrollbar-background-hover": "{background}",
    "scrollbar-background-active": "{background}",
}


class ThemeFile(Record):
    primary: str
    name: str | None = None  # themes made for other Textual apps have one; the file's name is what counts
    dark: bool = True
    secondary: str | None = None
    accent: str | None = None
    foreground: str | None = None
    background: str | None = None
    surface: str | None = None
    panel: str | None = None
    boost: str | None = None
    success: str | None = None
    warning: str | None = None
    error: str | None = None
    variables: dict[str, str] = field(default_factory=dict)


def theme_files(home: Home) -> dict[str, Path]:
    folders = (SHIPPED, home.swifty / "themes")
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.y*ml"))}


def load_theme(name: str, home: Home) -> Theme:
    """Raises ConfigError if there is no such theme, or if it is broken."""
    files = theme_files(home)
    if name not in files:
        raise ConfigError(f"There is no theme named {name}. Choose from {', '.join(files)}.")
    return read_theme(files[name], home)


def read_theme(path: Path, home: Home) -> Theme:
    file = load_yaml(path, ThemeFile, home)
    fields = structs.asdict(file)
    colours = {key: value for key, value in fields.items() if key != "name" and isinstance(value, str)}
    for key, value in (colours | file.variables).items():
        if not _is_valid(key, value, is_variable=key not in colours):
            written = read_nodes(path, home).entries("the file")
            place = written[key] if key in colours else written["variables"].entries("variables")[key]
            raise place.error(f"{key}: {value!r} is not valid here.")
    fields["name"] = re.sub(r"[^A-Za-z0-9-]", "-", path.stem)  # Textual makes a CSS class of it
    theme = Theme(**fields)
    generated = theme.to_color_system().generate()
    quiet = {key: value.format_map(generated) for key, value in _QUIET_VARIABLES.items()}
    theme.variables = quiet | file.variables
    return theme


def apply_theme(app: LinkedApp, name: str) -> None:
    theme = load_theme(name, app.home)
    app.register_theme(theme)
    app.theme = theme.name


def _is_valid(key: str, value: str, is_variable: bool) -> bool:
    """Checks a colour or a text style. Textual would find a bad one only when it draws, and exit."""
    if key.endswith("-style"):
        return set(value.split()) <= {"none", "bold", "dim", "italic", "reverse", "strike", "underline"}
    colour, _, alpha = value.rpartition(" ")
    has_alpha = is_variable and alpha.endswith("%") and alpha[:-1].isdigit()
    try:
        Color.parse(colour.replace("auto", "white") if has_alpha else value)
    except ColorParseError:
        return False
    return True


def chosen_theme(configured: str | None, home: Home) -> str:
    """Returns the theme last chosen with /theme, unless the `theme` setting has changed since."""
    try:
        chosen, configured_then = (home.swifty / "theme").read_text("utf-8").split("\n")
    except (OSError, ValueError):
        return configured or DEFAULT_THEME
    return chosen if configured in (None, configured_then) else configured


def remember_theme(name: str, configured: str | None, home: Home) -> None:
    write_private(home.swifty / "theme", f"{name}\n{configured or ''}".encode())
