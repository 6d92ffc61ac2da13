"""Converts between Python's objects and the library's values. Lists and dicts travel as JSON."""

import enum
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ._native import ffi, lib

Pointer = Any  # cffi's objects have no static types
Path = str | os.PathLike[str]
NULL = ffi.NULL

_STRING, _INT = lib.OA_KIND_STRING, lib.OA_KIND_INT
_INT64 = range(-2**63, 2**63)
_FLAGS = ("against|allow-changes|approve|by|column|encoding|explode|flatten|keep|min|name|no-wait|"
          "output|provider-batch|rerun-from|retry-failed|sheet|store|where")
_OPTIONS = {"approve": "approved_tools", "column": "columns", "min": "minimums"}


def as_plain(given: Any) -> Any:
    """What stands for an object that JSON lacks."""
    if isinstance(given, Mapping):
        return dict(given)
    if isinstance(given, enum.Enum):
        return given.value
    if type(given).__name__ in ("NAType", "NaTType"):  # pandas' two, beside NaN
        return None
    if type(given).__name__ == "datetime64":  # whose tolist() may count nanoseconds
        return given.astype("datetime64[us]").tolist()
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    if hasattr(given, "__dataclass_fields__"):
        return {name: getattr(given, name) for name in given.__dataclass_fields__}
    if type(given).__module__ in ("decimal", "uuid"):  # which are slow to import
        return str(given)
    if type(given).__name__ in ("Period", "Interval"):  # of pandas
        return str(given)
    for method in ("isoformat", "tolist", "model_dump"):  # dates, NumPy and Pydantic
        if hasattr(given, method):
            return getattr(given, method)()
    raise TypeError(f"a value of the type {type(given).__name__} cannot be given to a run")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=as_plain).encode


def made(pointer: Pointer) -> Pointer:
    if not pointer:
        raise MemoryError
    return pointer


def to_value(given: Any) -> Pointer:
    """Gives a new value, which the caller must free or hand over."""
    if type(given) is int and given in _INT64:
        return lib.oa_value_new_int(given) or made(NULL)
    if type(given) is str:
        text = given.encode()
        return lib.oa_value_new_text(text, len(text)) or made(NULL)
    text = _encode(given).encode()
    out, err = ffi.new("oa_value **"), ffi.new("oa_error **")
    if lib.oa_value_parse_json(text, len(text), out, err):
        error = ffi.gc(err[0], lib.oa_error_free)
        raise ValueError(from_text(lib.oa_error_summary(error)))
    return out[0]


def _string(value: Pointer) -> str:
    text: bytes = ffi.unpack(lib.oa_value_string(value), lib.oa_value_count(value))
    return text.decode(errors="replace")


def from_value(value: Pointer) -> Any:
    """Copies a value that is borrowed. NULL is None."""
    kind = lib.oa_value_kind(value)
    if kind == _INT:
        return lib.oa_value_int(value)
    if kind == _STRING:
        return _string(value)
    if kind == lib.OA_KIND_NULL:
        return None
    if kind == lib.OA_KIND_BOOL:
        return lib.oa_value_bool(value)
    if kind == lib.OA_KIND_FLOAT:
        return lib.oa_value_float(value)
    out = ffi.new("oa_value **")
    if lib.oa_value_to_json(value, 0, out, NULL):
        raise MemoryError
    return json.loads(take_value(out[0]))


def take_value(value: Pointer) -> Any:
    try:
        return from_value(value)
    finally:
        lib.oa_value_free(value)


def to_text(given: Path | None) -> Any:
    """For an argument that is a C string. None is NULL."""
    if given is None:
        return NULL
    text = os.fsencode(given)
    if b"\0" in text:
        raise ValueError("embedded null byte")
    return text


def from_text(text: Pointer) -> str | None:
    return str(ffi.string(text).decode(errors="replace")) if text else None


def from_message(text: Pointer) -> str:
    """The library names the options of batches and evaluations by their flags in `oa`."""
    message = re.sub("--column COLUMN=(?!FIELD)", "`columns`, under the key ",
                     from_text(text) or "")
    return re.sub(rf"(?<![\w/\"-])--({_FLAGS})(?![\w-])( NODE| TOOL| COLUMN=FIELD)?",
                  lambda flag: f"`{_OPTIONS.get(flag[1], flag[1].replace('-', '_'))}`", message)


def switch(on: bool | None) -> Any:
    return lib.OA_DEFAULT if on is None else lib.OA_ON if on else lib.OA_OFF


class Arguments:
    """Makes what a C struct points at, and keeps it for as long as this object lasts."""

    def __init__(self) -> None:
        self._kept: list[Any] = []

    def keep(self, pointer: Pointer) -> Pointer:
        self._kept.append(pointer)
        return pointer

    def text(self, given: Path | None) -> Pointer:
        return NULL if given is None else self.keep(ffi.new("char[]", to_text(given)))

    def value(self, given: Any) -> Pointer:
        return NULL if given is None else self.keep(ffi.gc(to_value(given), lib.oa_value_free))

    def handle(self, target: object) -> Pointer:
        return self.keep(ffi.new_handle(target))

    def set(self, struct: Pointer, field: str, given: Any) -> None:
        """Converts an option by its type in C. None leaves the default."""
        if given is None:
            return
        kind = dict(ffi.typeof(struct).item.fields)[field].type.cname
        converters: Any = {"char *": self.text, "oa_value *": self.value, "oa_switch": switch}
        try:
            setattr(struct, field, converters[kind](given) if kind in converters else given)
        except (TypeError, OverflowError) as problem:
            raise type(problem)(f"{field}: {problem}") from None


class State(Mapping[str, Any]):
    """A graph's state, read-only. A field is copied each time that it is read, and only then."""

    __slots__ = ("_map",)

    def __init__(self, taken: Pointer) -> None:
        # A __del__ would swallow a KeyboardInterrupt that was raised in it.
        self._map = ffi.gc(taken, lib.oa_value_free)

    def __getitem__(self, field: str) -> Any:
        value = lib.oa_value_get(self._map, field.encode()) if isinstance(field, str) else NULL
        if not value:
            raise KeyError(field)
        return from_value(value)

    def __iter__(self) -> Iterator[str]:
        return (_string(lib.oa_value_key_at(self._map, i)) for i in range(len(self)))

    def __len__(self) -> int:
        return int(lib.oa_value_count(self._map))

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain dict, so that it shares no pointer."""
        return dict, (dict(self),)
