"""Changes to the user's config.yaml. Each is spliced into the text, so every other byte stays."""

import codecs
import contextlib
import os
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import yaml

from swifty_tui.base.paths import Home, write_private
from swifty_tui.config.models import ROUTE_KEYS, provider_of
from swifty_tui.config.other_clients import SECTIONS
from swifty_tui.config.schema import ConfigError, ModelSettings, ServerSettings
from swifty_tui.config.settings import VariableError, expand, split_settings
from swifty_tui.config.yaml_nodes import Node, parse_nodes, read_small_file

UNWRAPPED = 1 << 30


def save_model(settings: ModelSettings, home: Home, environment: Mapping[str, str]) -> None:
    """Makes this the default model. Headers and a key command stay only if its address is the same."""
    with _editing(home) as draft:
        before = draft.root().entries("the file")
        kept = {"headers"} if settings.api_key else {"headers", "api_key_command"}
        if not _has_address_of(before, settings, environment):
            kept.clear()
        for key, value in msgspec.structs.asdict(settings).items():
            if value in (None, {}):
                if key not in kept and (key in ROUTE_KEYS or "model" in before):
                    draft.remove(key)
            elif key not in before or not _expands_to(before[key], value, environment):
                draft.put(key, value)


def add_server(name: str, settings: ServerSettings, home: Home, environment: Mapping[str, str]) -> None:
    """Adds an MCP server. Raises `ConfigError` if the name is taken or the settings would not load."""
    default = ServerSettings()
    values = {
        key: value for key, value in msgspec.to_builtins(settings).items() if value != getattr(default, key)
    }
    with _editing(home) as draft:
        sections = draft.sections()
        if any(name in servers for servers in sections.values()):
            raise ConfigError(
                f"There is a server named {name} already. Remove it first, or choose another name."
            )
        draft.put(name, values, next(iter(sections), SECTIONS[0]))
        for setting in split_settings(draft.root()):
            if setting.keys == (SECTIONS[0], name):
                with contextlib.suppress(VariableError):
                    setting.value(environment)


def remove_server(name: str, home: Home) -> None:
    """Removes an MCP server. Raises `ConfigError` if the user's file has none of that name."""
    with _editing(home) as draft:
        holders = [key for key, servers in draft.sections().items() if name in servers]
        if not holders:
            raise ConfigError(f"{draft.file}: has no MCP server named {name!r}")
        for section in holders:
            draft.remove(name, section)


def _has_address_of(before: dict[str, Node], settings: ModelSettings, environment: Mapping[str, str]) -> bool:
    if "base_url" in before or settings.base_url:
        return "base_url" in before and _expands_to(before["base_url"], settings.base_url, environment)
    return "model" not in before or provider_of(str(before["model"].value)) == provider_of(settings.model)


def _expands_to(node: Node, value: object, environment: Mapping[str, str]) -> bool:
    """Tells whether the file already gives this value, perhaps through a variable, which is then kept."""
    try:
        return node.value == value or expand(node, environment).plain() in (value, str(value))
    except VariableError:
        return False


@contextlib.contextmanager
def _editing(home: Home) -> Iterator["_Draft"]:
    path = home.config
    data = read_small_file(path, home) if path.exists() else b""
    try:
        draft = _Draft(data.decode("utf-8-sig").replace("\r\n", "\n"), home.shorten(path))
        yield draft
        text = draft.text.replace("\n", "\r\n") if b"\r\n" in data else draft.text
        encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        write_private(Path(os.path.realpath(path)), text.encode(encoding))
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"{home.shorten(path)}: cannot be changed: {error}") from error


class _Draft:
    def __init__(self, text: str, file: str) -> None:
        self.text = text if text.endswith("\n") or not text else text + "\n"
        self.file = file

    def root(self) -> Node:
        return parse_nodes(self.text.encode(), self.file)

    def sections(self) -> dict[str, dict[str, Node]]:
        entries = self.root().entries("the file")
        return {key: node.entries(key) for key, node in entries.items() if key in SECTIONS}

    def put(self, key: str, value: Any, section: str | None = None) -> None:
        with self._checked(key, value, section):
            self._put(self._mapping(section), key, value, section)

    def remove(self, key: str, section: str | None = None) -> None:
        with self._checked(key, None, section):
            mapping = self._mapping(section)
            if entry := _entry(mapping, key):
                self._splice(*self._span(mapping, entry), "")

    def _put(self, mapping: Any, key: str, value: Any, section: str | None) -> None:
        entry = _entry(mapping, key)
        if mapping is None and section:
            self._put(self._mapping(None), section, {key: value}, None)
        elif mapping is None:
            self.text += _block(key, value, 0)
        elif entry and entry[1].value and (mapping.flow_style or not isinstance(value, dict)):
            self._splice(self._offset(entry[1].start_mark), self._end(entry[1]), _flow(value))
        elif mapping.flow_style:
            inside = self._offset(mapping.start_mark) + 1
            start, end = self._span(mapping, entry) if entry else (inside, inside)
            self._splice(start, end, f"{_flow(key)}: {_flow(value)}" + (", " if mapping.value else ""))
        else:
            after = self._line_end(self._end(mapping))
            start, end = self._span(mapping, entry) if entry else (after, after)
            self._splice(start, end, _block(key, value, mapping.value[0][0].start_mark.column))

    @contextlib.contextmanager
    def _checked(self, key: str, value: Any, section: str | None) -> Iterator[None]:
        """Checks that an edit changed only this key. YAML anchors can tie it to other parts of the file."""

        def as_read(root: Node) -> dict[str, Any]:
            entries = root.entries("the file")
            data = {name: node.plain() for name, node in entries.items()}
            return data | {section: data.get(section) or {}} if section else data

        wanted = as_read(self.root())
        target = wanted[section] if section else wanted
        target.pop(key, None)
        if value is not None:
            target[key] = parse_nodes(_flow(value).encode(), self.file).plain()
        yield
        with contextlib.suppress(ConfigError):
            if as_read(self.root()) == wanted:
                return
        raise ConfigError(f"{self.file}: {key!r} cannot be changed without changing more; edit it by hand")

    def _mapping(self, section: str | None) -> Any:
        node = next(yaml.compose_all(self.text, yaml.CSafeLoader), None)
        if section and isinstance(node, yaml.MappingNode):
            node = (_entry(node, section) or (None, None))[1]
        return node if isinstance(node, yaml.MappingNode) else None

    def _span(self, mapping: Any, entry: tuple[Any, Any]) -> tuple[int, int]:
        """Returns where an entry starts and ends: its whole lines or, in brackets, up to the next entry."""
        start = self._offset(entry[0].start_mark)
        if not mapping.flow_style:
            return start - entry[0].start_mark.column, self._line_end(max(start + 1, self._end(entry[1])))
        later = mapping.value[mapping.value.index(entry) + 1 :]
        return start, self._offset(later[0][0].start_mark) if later else self._end(mapping) - 1

    def _end(self, node: Any) -> int:
        """Returns where a node's last value ends. A block's own end would include the comments after it."""
        while isinstance(node, yaml.CollectionNode) and not node.flow_style:
            node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        return self._offset(node.end_mark)

    def _line_end(self, offset: int) -> int:
        return self.text.index("\n", offset - 1) + 1

    def _offset(self, mark: Any) -> int:
        return sum(len(line) + 1 for line in self.text.split("\n")[: mark.line]) + int(mark.column)

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]


def _entry(mapping: Any, key: str) -> Any:
    return next((entry for entry in mapping.value if entry[0].value == key), None) if mapping else None


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        """Quotes text that ends in a comma, which Swifty would otherwise refuse as a stray one."""
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if data.endswith(",") else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def _dump(value: Any, flow: bool) -> str:
    return yaml.dump(
        value, Dumper=_Dumper, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=UNWRAPPED
    )


def _flow(value: Any) -> str:
    return _dump([value], flow=True).strip()[1:-1]


def _block(key: str, value: Any, indent: int) -> str:
    return textwrap.indent(_dump({key: value}, flow=False), " " * indent)
