"""Turns the library's errors into exceptions, and carries a callback's exception through C."""

import itertools
from collections import OrderedDict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._native import ffi, lib
from ._values import Arguments, Pointer, from_message, from_text, from_value, switch

if TYPE_CHECKING:
    from ._run import Result

# An error cannot hold a Python object, so it has the number of an entry here. A retry or an agent
# may absorb the error without our knowing, so the oldest entries give way.
_NUMBER = "python_exception"
_MOST_KEPT = 4096
_raised: OrderedDict[int, BaseException] = OrderedDict()
_numbers = itertools.count(1)


class Error(Exception):
    """A failure in the library. Raise one from a node or a tool to give yours a category.

    The text of one that the library made is safe to log. `message` is a provider's or a tool's own
    text, which may quote a prompt. `result` is there if a run began, and has its id and its state.
    """

    def __init__(self, text: str, *, category: str | None = None,
                 transient: bool | None = None) -> None:
        super().__init__(text)
        self.category = category
        self.transient = transient
        self.status = "failed"  # or such as "invalid", "not found", "conflict" or "cancelled"
        self.message: str | None = None
        self.result: Result | None = None
        self._error: Pointer = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, vars(self) | {"_error": None}


def _chain(error: Pointer) -> Iterator[Pointer]:
    while error:
        yield error
        error = lib.oa_error_cause(error)


def to_error(error: Pointer) -> Error:
    """Describes a borrowed error. If a callback's exception caused it, that is its `__cause__`."""
    made = Error(from_message(lib.oa_error_summary(error)),
                 category=from_text(lib.oa_error_derived_category(error)),
                 transient=lib.oa_error_is_transient(error))
    made.status = from_text(lib.oa_status_name(lib.oa_error_status(error))) or ""
    made.message = from_value(lib.oa_error_message(error))
    made._error = ffi.gc(lib.oa_error_ref(error), lib.oa_error_free)
    for link in _chain(error):
        number = from_value(lib.oa_value_get(lib.oa_error_fields(link), _NUMBER.encode()))
        if number in _raised:
            made.__cause__ = _raised.get(number)
            break
    return made


def to_exception(taken: Pointer, result: "Result | None" = None) -> BaseException:
    """What to raise for an error: a callback's own exception, or else an Error."""
    error = to_error(taken)
    lib.oa_error_free(taken)
    error.result = result
    own = error.__cause__
    if own is None or (isinstance(own, Error) and own._error):
        return error
    error.__cause__ = None
    vars(own)["oa_error"] = error
    if isinstance(own, Error):
        own.result = result
    if result:
        # Not add_note(), which a frozen dataclass refuses.
        vars(own).setdefault("__notes__", []).append(f"in run {result.run_id}: {error}")
    return own


def call(function: Any, *arguments: Any) -> None:
    """Calls a function that ends with `err`."""
    err = ffi.new("oa_error **")
    if function(*arguments, err):
        raise to_exception(err[0])


def obtain(kind: str, function: Any, *arguments: Any) -> Pointer:
    """Calls a function that ends with `out, err`, and gives what it made."""
    out = ffi.new(f"{kind} **")
    call(function, *arguments, out)
    return out[0]


def fail(err: Pointer, name: str, exception: BaseException) -> Any:
    """Makes the exception of the callback `name` an error, and gives its status.

    Its text may quote anything, so it goes into the message, which telemetry guards.
    """
    number = next(_numbers)
    _raised[number] = exception
    if len(_raised) > _MOST_KEPT:
        _raised.popitem(last=False)
    kept = Arguments()
    options = ffi.new("oa_error_options *", {"type": kept.text(type(exception).__name__),
                                             "fields": kept.value({_NUMBER: number})})
    status = lib.OA_ERR_FAILED if isinstance(exception, Exception) else lib.OA_ERR_CANCELLED
    summary = f"{name} raised {type(exception).__name__}"
    if isinstance(exception, Error):
        options.category = kept.text(exception.category)
        options.transient = switch(exception.transient)
    if isinstance(exception, Error) and exception._error:
        options.cause = exception._error
        status, summary = lib.oa_error_status(exception._error), str(exception)
    elif text := str(exception).encode(errors="replace"):
        options.message = kept.keep(ffi.new("char[]", text))
        options.message_length = len(text)
    return lib.bridge_fail(err, status, options, summary.encode())


def forget_exceptions() -> None:
    """For when no run is left that could want one."""
    _raised.clear()
