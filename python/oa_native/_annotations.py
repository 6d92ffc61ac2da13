"""Reads Python's annotations as the types of fields and the schemas of tools."""

import enum
import types
import typing
from collections import abc
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

_SCALARS: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean",
                            type(None): "null"}
_WRAPPERS = (Annotated, typing.Required, typing.NotRequired)
_UNIONS = (types.UnionType, typing.Union)
_LISTS = (list, abc.Sequence)
_MAPS = (dict, abc.Mapping)
# By name, since their modules are slow to import.
_FORMATS = {"datetime.date": "date", "datetime.datetime": "date-time", "datetime.time": "time",
            "uuid.UUID": "uuid"}
_FIELD_TYPES = {"string": "string", "integer": "int", "number": "float", "boolean": "bool"}


class Reducer(NamedTuple):
    """How a write is merged into a field: `log: Annotated[list[str], Reducer("append")]`."""

    name: str
    max_len: int = 0  # for bounded_append
    key: str | None = None  # for dedupe_append and merge_by_key


def hints_of(record: type) -> dict[str, Any]:
    """The annotations of a class's instances."""
    return {name: each for name, each in typing.get_type_hints(record, include_extras=True).items()
            if typing.ClassVar not in (each, get_origin(each))}


def is_optional_key(record: Any, name: str, annotation: Any) -> bool:
    """A TypedDict itself misses Required and NotRequired in annotations that are strings."""
    while get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    if get_origin(annotation) in (typing.Required, typing.NotRequired):
        return get_origin(annotation) is typing.NotRequired
    return name not in record.__required_keys__


def _members_of(record: Any) -> tuple[dict[str, Any], list[str]]:
    """The annotations of a TypedDict or a dataclass, and the names of those that must be given."""
    hints = hints_of(record)
    if typing.is_typeddict(record):
        return hints, [name for name in hints if not is_optional_key(record, name, hints[name])]
    from dataclasses import MISSING, fields

    given = [each for each in fields(record) if each.init]
    return ({each.name: hints[each.name] for each in given},
            [each.name for each in given if each.default is each.default_factory is MISSING])


def _format_of(annotation: Any) -> str | None:
    is_class = isinstance(annotation, type)
    return _FORMATS.get(f"{annotation.__module__}.{annotation.__name__}") if is_class else None


def object_schema(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required,
            "additionalProperties": False}


def schema_of(annotation: Any, is_field: bool = False,
              within: tuple[Any, ...] = ()) -> dict[str, Any]:
    """A field is read as plain JSON, so only a tool's parameter may be what revive() makes."""
    def inner(part: Any) -> dict[str, Any]:
        return schema_of(part, is_field, (*within, annotation))

    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if annotation in within:
        raise TypeError(f"{annotation!r} contains itself: use Any for the inner one")
    if annotation is Any:
        return {}
    if origin in _WRAPPERS:
        notes = [{"description": note} for note in parts[1:] if isinstance(note, str)]
        return inner(parts[0]) | (notes[0] if notes else {})
    if isinstance(annotation, typing.NewType):
        return inner(annotation.__supertype__)
    if origin is Literal:
        kinds = {type(part) for part in parts}
        return (inner(kinds.pop()) if len(kinds) == 1 else {}) | {"enum": list(parts)}
    if origin in _UNIONS:
        return {"anyOf": [inner(part) for part in parts]}
    if origin in _LISTS:
        return {"type": "array"} | ({"items": inner(parts[0])} if parts else {})
    if origin in _MAPS and parts[:1] in ((), (str,)):
        return {"type": "object"} | ({"additionalProperties": inner(parts[1])} if parts else {})
    if annotation in _SCALARS:
        return {"type": _SCALARS[annotation]}
    if typing.is_typeddict(annotation) or (_is_dataclass(annotation) and not is_field):
        hints, required = _members_of(annotation)
        return object_schema({name: inner(each) for name, each in hints.items()}, required)
    if isinstance(annotation, enum.EnumType) and not is_field:
        return inner(typing.cast(Any, Literal)[tuple(each.value for each in list[Any](annotation))])
    if _format_of(annotation) and not is_field:
        return {"type": "string", "format": _format_of(annotation)}
    more = "" if is_field else "an Enum, a dataclass, a date, a UUID, "
    raise TypeError(f"{annotation!r} is no type of JSON's: use str, int, float, bool, list, dict, "
                    f"Literal, a TypedDict, {more}a union of those, or Any")


def _is_dataclass(annotation: Any) -> bool:
    return isinstance(annotation, type) and hasattr(annotation, "__dataclass_fields__")


def revive(annotation: Any, value: Any) -> Any:
    """Makes a tool's argument what its annotation says. One that does not fit is a ValueError.

    The library has checked it against the schema, so that serves to choose within a union.
    """
    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if origin in _WRAPPERS:
        return revive(parts[0], value)
    if isinstance(annotation, typing.NewType):
        return revive(annotation.__supertype__, value)
    if origin in _UNIONS:
        for part in parts:
            try:
                return revive(part, value)
            except ValueError:
                pass
    elif annotation is Any:
        return value
    elif origin is Literal:
        return parts[parts.index(value)]
    elif isinstance(annotation, enum.EnumType):
        return annotation(value)
    elif origin in _LISTS and type(value) is list:
        return [revive(parts[0], each) for each in value] if parts else value
    elif origin in _MAPS and type(value) is dict:
        return {key: revive(parts[1], each) for key, each in value.items()} if parts else value
    elif (typing.is_typeddict(annotation) or _is_dataclass(annotation)) and type(value) is dict:
        hints, required = _members_of(annotation)
        if set(required) <= value.keys() <= hints.keys():
            return annotation(**{key: revive(hints[key], each) for key, each in value.items()})
    elif _format_of(annotation) and type(value) is str:
        return getattr(annotation, "fromisoformat", annotation)(value)
    elif type(value) is annotation or (annotation is float and type(value) is int):
        return value
    elif annotation is int and type(value) is float and value.is_integer():  # as JSON Schema allows
        return int(value)
    raise ValueError(f"a value of the type {type(value).__name__} is no {annotation!r}")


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
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin not in (*_WRAPPERS, *_UNIONS):
        return None
    notes, inner = (parts[1:], parts[:1]) if origin is Annotated else ((), parts)
    if any(callable(note) for note in notes):
        raise TypeError('a function cannot be a reducer: name one, as in Reducer("append")')
    return next((each for each in (*notes, *map(reducer_of, inner)) if isinstance(each, Reducer)),
                None)
