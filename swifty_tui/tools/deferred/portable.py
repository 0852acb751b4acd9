"""Which schemas are safe in a provider's tool list, where one bad schema fails the whole request."""

import re
from collections.abc import Iterator
from typing import Any

from swifty_tui.llm.interface import ToolSpec
from swifty_tui.tools.arguments import follow_reference

NOT_AT_THE_TOP = {"anyOf", "oneOf", "allOf", "enum", "const", "not", "$ref"}
PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
MAX_DEPTH = 20


def portable_spec(spec: ToolSpec) -> ToolSpec | None:
    """Returns the spec as providers want it, or None if one of the large ones would reject it."""
    from jsonschema import Draft202012Validator

    schema = {"type": "object", "properties": {}} | spec.parameters
    schema.pop("$schema", None)
    if schema["type"] != "object" or schema.keys() & NOT_AT_THE_TOP:
        return None
    try:
        if not Draft202012Validator(Draft202012Validator.META_SCHEMA).is_valid(schema):
            return None
        sound = all(map(PROPERTY_NAME.fullmatch, schema["properties"])) and _is_sound(
            schema, schema, 0, set()
        )
    except (RecursionError, TypeError, AttributeError):  # too deep, or a $ref to what is not a schema
        return None
    return ToolSpec(spec.name, spec.description, schema) if sound else None


def _is_sound(schema: Any, root: dict[str, Any], depth: int, sound_references: set[str]) -> bool:
    if not isinstance(schema, dict):
        return True
    if depth > MAX_DEPTH:  # also ends a schema that refers to itself
        return False
    if "array" in schema.get("type", ()) and "items" not in schema:
        return False
    if (reference := schema.get("$ref")) is not None and reference not in sound_references:
        target = follow_reference(reference, root)
        if target is None or not _is_sound(target, root, depth + 1, sound_references):
            return False
        sound_references.add(reference)
    return all(_is_sound(part, root, depth + 1, sound_references) for part in _parts(schema))


def _parts(schema: dict[str, Any]) -> Iterator[Any]:
    yield from schema.get("properties", {}).values()
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        yield from schema.get(keyword, ())
    for keyword in ("items", "additionalProperties", "not"):
        yield schema.get(keyword)
