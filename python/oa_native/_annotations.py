"""Reads Python's annotations as the types of fields and the schemas of tools."""

import types
import typing
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

_SCALARS: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean",
                            type(None): "null", list: "array", dict: "object"}
_FIELD_TYPES = {"string": "string", "integer": "int", "number": "float", "boolean": "bool"}


class Reducer(NamedTuple):
    """How a write is merged into a field: `log: Annotated[list[str], Reducer("append")]`."""

    name: str
    max_len: int = 0  # for bounded_append
    key: str | None = None  # for dedupe_append and merge_by_key


def object_schema(annotations: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {"type": "object",
            "properties": {name: schema_of(each) for name, each in annotations.items()},
            "required": required, "additionalProperties": False}


def schema_of(annotation: Any) -> dict[str, Any]:
    """Only types that JSON has are accepted, so a value needs no conversion to be of its type."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if annotation is Any:
        return {}
    if origin in (Annotated, typing.Required, typing.NotRequired):
        notes = [{"description": note} for note in parts[1:] if isinstance(note, str)]
        return schema_of(parts[0]) | (notes[0] if notes else {})
    if origin is Literal:
        kinds = {type(part) for part in parts}
        return (schema_of(kinds.pop()) if len(kinds) == 1 else {}) | {"enum": list(parts)}
    if origin in (types.UnionType, typing.Union):
        return {"anyOf": [schema_of(part) for part in parts]}
    if origin is list and parts:
        return {"type": "array", "items": schema_of(parts[0])}
    if origin is dict and parts and parts[0] is str:
        return {"type": "object", "additionalProperties": schema_of(parts[1])}
    if typing.is_typeddict(annotation):
        entries = typing.get_type_hints(annotation, include_extras=True)
        return object_schema(entries, [name for name, each in entries.items()
                                       if name in annotation.__required_keys__
                                       and get_origin(each) is not typing.NotRequired])
    if annotation in _SCALARS:
        return {"type": _SCALARS[annotation]}
    raise TypeError(f"{annotation!r} is no type of JSON's: use str, int, float, bool, list, dict, "
                    "Literal, a TypedDict, a union of those, or Any")


def field_type(schema: dict[str, Any], optional: bool = False) -> str:
    """Spells a schema as the builder does. What that cannot say, such as a union, is `any`."""
    choices = schema.get("anyOf", [schema])
    present = [choice for choice in choices if choice.get("type") != "null"]
    kind = present[0].get("type") if len(present) == 1 else None
    if kind is None:
        return "any?" if optional else "any"
    schema = present[0]
    if "properties" in schema:
        entries = (f"{name}: {field_type(each, name not in schema['required'])}"
                   for name, each in schema["properties"].items())
        text = f"{{{', '.join(entries)}}}"
    elif kind == "array":
        text = f"list<{field_type(schema['items'])}>" if schema.get("items") else "list"
    elif kind == "object":
        values = schema.get("additionalProperties")
        text = f"dict<string,{field_type(values)}>" if values else "dict"
    else:
        text = _FIELD_TYPES[kind]
    return text + "?" * (optional or len(choices) > 1)


def reducer_of(annotation: Any) -> Reducer | None:
    notes = get_args(annotation)[1:] if get_origin(annotation) is Annotated else ()
    if any(callable(note) for note in notes):
        raise TypeError('a function cannot be a reducer: name one, as in Reducer("append")')
    return next((note for note in notes if isinstance(note, Reducer)), None)
