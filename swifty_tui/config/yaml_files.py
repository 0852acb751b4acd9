"""Typed records from YAML files.

The type decides what a value means, not its spelling: `"8080"` is a number where one is wanted, and
`3.10` or `no` stay text where text is.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from swifty_tui.base.paths import Home
from swifty_tui.config.yaml_nodes import Node, read_nodes

T = TypeVar("T")

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
SCALARS: dict[Any, tuple[Callable[[str], Any], str]] = {
    int: (int, "a whole number"),
    float: (float, "a number"),
    bool: (lambda text: BOOLEANS[text.lower()], "true or false"),
}


def load_yaml(path: Path, type: type[T], home: Home) -> T:
    """Reads a file as a record. Raises `ConfigError` with the file, the line and the cause."""
    result: T = convert(read_nodes(path, home), type, "")
    return result


def convert(node: Node, kind: Any, name: str) -> Any:
    """Converts a node to a type. `name` is its dotted path, for error messages."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType) and len(arguments) == 2 and arguments[1] is NoneType:
        return None if node.value is None else convert(node, arguments[0], name)
    if isinstance(kind, msgspec.StructMeta):
        return _record(node, kind, name)
    if origin in (dict, Mapping):
        entries = node.entries(name or "the file").items()
        return {key: convert(entry, arguments[1], _join(name, key)) for key, entry in entries}
    if origin is list or (origin is tuple and arguments[-1] is ...):
        return origin(convert(item, arguments[0], name) for item in node.items(name or "the file"))
    return _single(node, kind, name)


@functools.cache
def writable_fields(kind: Any) -> dict[str, msgspec.structs.FieldInfo]:
    """Returns the fields of a record that a file may set, by their keys."""
    internal = getattr(kind, "set_by_swifty", ())
    return {field.encode_name: field for field in msgspec.structs.fields(kind) if field.name not in internal}


def record_fields(node: Node, kind: Any, name: str) -> Iterator[tuple[str, Node, Any]]:
    """Yields the name, node and type of each field that is set. An empty one keeps its default."""
    fields = writable_fields(kind)
    for key, entry in node.entries(name or "the file").items():
        if key not in fields:
            raise entry.error(f"unknown key {_join(name, key)!r}; {_suggest(key, fields)}")
        if entry.value is not None:
            yield fields[key].name, entry, fields[key].type


def _record(node: Node, kind: Any, name: str) -> Any:
    values = {
        key: convert(entry, field_type, _join(name, key))
        for key, entry, field_type in record_fields(node, kind, name)
    }
    for field in writable_fields(kind).values():
        if field.required and field.name not in values:
            raise node.error(f"{_join(name, field.encode_name)} is missing")
    try:
        return kind(**values)
    except ValueError as error:
        raise node.error(str(error)) from error


def _single(node: Node, kind: Any, name: str) -> Any:
    value = "" if node.value is None else node.plain()
    base = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    if not isinstance(value, str) and (base is str or base in SCALARS or get_origin(base) is Literal):
        raise node.error(f"{name} must be a single value; text that starts with a bracket needs quotes")
    if get_origin(base) is Literal and value not in (choices := [str(each) for each in get_args(base)]):
        raise node.error(f"{name} cannot be {value!r}; {_suggest(value, choices)}")
    if base in SCALARS:
        parse, wanted = SCALARS[base]
        try:
            value = parse(value)
        except (ValueError, KeyError):
            raise node.error(f"{name} must be {wanted}, not {value[:40]!r}") from None
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise node.error(f"{name}: {error}") from error


def _suggest(word: str, choices: Iterable[str]) -> str:
    from difflib import get_close_matches

    by_spelling = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_spelling, n=1):
        return f"did you mean {by_spelling[close[0]]!r}?"
    return f"the choices are {', '.join(by_spelling.values())}"


def _join(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key
