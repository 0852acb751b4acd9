"""Reads the arguments that a model wrote and holds them to a tool's schema."""

import contextlib
import functools
import json
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any, NoReturn

from swifty_tui.base.errors import ToolError
from swifty_tui.llm.interface import ToolCall, ToolSpec
from swifty_tui.tools.interface import field, tool_spec

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

KINDS = {
    str: {"string"},
    int: {"integer", "number"},
    float: {"number"},
    bool: {"boolean"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}
MAY_ADMIT_MORE = {"additionalProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "if", "$ref"}
MAX_DEPTH = 64
TOO_DEEP = f"nested more than {MAX_DEPTH} deep"
SHOWN_PROBLEMS = 5
PROBLEM_CHARS = 300
CACHED_VALIDATORS = 256


# CallTool has no class. Its calls are unwrapped, so that rules, hooks and the screen see the real tool.
CALL_TOOL = tool_spec(
    "CallTool",
    "Call a less common tool:",
    {"name": field("string"), "arguments": field("object", additionalProperties=True)},
)


def unwrap(name: str, written: object) -> tuple[str, object]:
    """Returns the name and the arguments of the tool that a call means, directly or through CallTool."""
    while name == CALL_TOOL.name:
        call = parse_arguments(written, CALL_TOOL)
        # Small models also put the tool's arguments beside its name.
        written = call.get("arguments", {key: value for key, value in call.items() if key != "name"})
        if "arguments" not in call:
            call = {key: call[key] for key in call.keys() & {"name"}}
        name = check_arguments(call | {"arguments": {}}, CALL_TOOL)["name"]
    return name, written


def shown_call(call: ToolCall) -> tuple[str, dict[str, Any]]:
    """Returns a call's real name and its arguments, as far as they can be read."""
    try:
        name, written = unwrap(call.name, call.arguments)
    except ToolError:
        return call.name, {}
    return name, as_object(written)


def as_object(written: object) -> dict[str, Any]:
    """Returns the JSON object that a model wrote, or an empty one if it wrote anything else."""
    try:
        return parse_arguments(written, CALL_TOOL)
    except ToolError:
        return {}


def parse_arguments(written: object, spec: ToolSpec) -> dict[str, Any]:
    """Returns the arguments, which may come as an object, as its JSON, or as that JSON encoded again."""
    try:
        for _ in range(2):
            if isinstance(written, str):
                written = decode_json(written) if written.strip() else {}
    except ValueError as error:
        _refuse(spec, f"are not valid JSON: {error}")
    if not isinstance(written, dict | None):
        _refuse(spec, "must be a JSON object")
    return written or {}


def check_arguments(arguments: dict[str, Any], spec: ToolSpec) -> dict[str, Any]:
    """Returns the arguments with harmless slips mended, or raises an error that shows the schema."""
    from referencing.exceptions import Unresolvable

    # A call whose schema is broken, circular or in another document is left for its server to judge.
    try:
        if not (validator := _validator(json.dumps(spec.parameters))):
            return arguments
        mended: dict[str, Any] = _mend(arguments, spec.parameters, spec.parameters)
        problems = _problems(mended, validator)
    except (Unresolvable, RecursionError):
        return arguments
    if unknown := _unknown_names(mended, spec.parameters):
        names = ", ".join(unknown)[:PROBLEM_CHARS]
        _refuse(spec, f"do not include {names}, so nothing ran. Call it again, with only those below")
    if problems:
        _refuse(spec, f"do not match its schema: {'; '.join(problems)}")
    return mended


def follow_reference(reference: str, root: Any) -> Any:
    """Returns the part of `root` that a `$ref` such as `#/$defs/item` means, or None."""
    if reference != "#" and not reference.startswith("#/"):
        return None
    try:
        for step in reference.split("/")[1:]:
            root = root[int(step) if isinstance(root, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return root


def _refuse(spec: ToolSpec, problem: str) -> NoReturn:
    schema = json.dumps(spec.parameters, ensure_ascii=False, separators=(",", ":"))
    raise ToolError(f"The arguments of {spec.name} {problem}.\nSchema: {schema}")


def decode_json(text: str) -> Any:
    """Reads JSON that a model wrote. Raises `ValueError` for what could not be logged or shown."""
    try:
        value = json.loads(text, strict=False)  # models leave line breaks inside strings
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    level, depth = [value], 0
    while level and depth < MAX_DEPTH:
        level, depth = [child for parent in level for child in _children(parent)], depth + 1
    if level:
        raise ValueError(TOO_DEEP)
    json.dumps(value, ensure_ascii=False, allow_nan=False).encode()  # no NaN, no half of a surrogate pair
    return value


def _children(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _unknown_names(arguments: dict[str, Any], schema: dict[str, Any]) -> list[str]:
    """Returns the arguments that a schema neither names nor admits, which a tool would silently ignore."""
    if "properties" not in schema or schema.keys() & MAY_ADMIT_MORE:
        return []
    known = {*schema["properties"], *schema.get("required", ())}
    return [name for name, value in arguments.items() if name not in known and value is not None]


def _alternatives(schema: Any, root: Any) -> list[dict[str, Any]]:
    if not isinstance(schema, dict):
        return [{}]
    if "$ref" in schema:
        return _alternatives(follow_reference(schema["$ref"], root), root)
    if (branches := schema.get("anyOf") or schema.get("oneOf")) and "type" not in schema:
        return [alternative for branch in branches for alternative in _alternatives(branch, root)]
    return [schema]


def _kinds(schema: dict[str, Any]) -> set[str]:
    named = schema.get("type") or set().union(*KINDS.values())
    return {named} if isinstance(named, str) else set(named)


def _fitting(value: Any, alternatives: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [schema for schema in alternatives if KINDS[type(value)] & _kinds(schema)]


def _other_readings(value: Any) -> list[Any]:
    readings: list[Any] = []
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            decoded = decode_json(value.lower() if value in ("True", "False") else value)
            readings += [decoded, *(_other_readings(decoded) if isinstance(decoded, float) else ())]
    elif isinstance(value, float) and value.is_integer():
        readings.append(int(value))
    elif type(value) is int:
        readings.append(str(value))
    return readings


def _mend(value: Any, schema: Any, root: Any) -> Any:
    """Converts values of the wrong type, such as "5" for 5 or a list as JSON text, and drops idle nulls."""
    alternatives = _alternatives(schema, root)
    if not _fitting(value, alternatives):
        value = next((other for other in _other_readings(value) if _fitting(other, alternatives)), value)
    fitting = _fitting(value, alternatives)
    if len(fitting) != 1:
        return value
    if isinstance(value, list):
        return [_mend(item, fitting[0].get("items"), root) for item in value]
    if not isinstance(value, dict):
        return value
    properties, required = fitting[0].get("properties", {}), fitting[0].get("required", ())
    return {
        key: _mend(item, properties.get(key), root)
        for key, item in value.items()
        if item is not None or key in required or _fitting(None, _alternatives(properties.get(key), root))
    }


def _problems(arguments: dict[str, Any], validator: "Validator") -> list[str]:
    return [
        f"{error.json_path.removeprefix('$.')}: {error.message[-PROBLEM_CHARS:]}".removeprefix("$: ")
        for error in islice(validator.iter_errors(arguments), SHOWN_PROBLEMS)
    ]


@functools.lru_cache(CACHED_VALIDATORS)
def _validator(schema_json: str) -> "Validator | None":
    """Returns the validator for a schema, or None if it cannot be used. Making one takes milliseconds."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = json.loads(schema_json)
    dialect = validators.validator_for(schema, default=Draft202012Validator)
    # jsonschema would run the patterns of patternProperties, even with that keyword switched off.
    if '"patternProperties"' in schema_json or not dialect(dialect.META_SCHEMA).is_valid(schema):
        return None
    # Patterns are left to the server: they are in another regex dialect, and one could run for ever.
    lenient = validators.extend(dialect, {"pattern": lambda *_: ()})  # type: ignore[no-untyped-call]
    # An empty registry, since the default one would fetch a remote $ref.
    validator: Validator = lenient(schema, registry=Registry())
    return validator
