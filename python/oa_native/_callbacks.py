"""Runs Python's functions for the library, on whichever thread it calls from."""

import contextvars
import threading
from collections.abc import Callable
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from ._coroutines import run_coroutine
from ._errors import fail
from ._native import ffi, lib
from ._process import Work
from ._values import NULL, Pointer, State, to_text, to_value

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_INTERRUPTIONS = (KeyboardInterrupt, SystemExit)  # which nothing may absorb


class Caller:
    """Who started work that runs on other threads: their context variables, and any event loop."""

    def __init__(self, loop: "AbstractEventLoop | None" = None) -> None:
        self.context = contextvars.copy_context()
        self.loop = loop
        self.cancel: Pointer = NULL  # of a batch
        self.interruption: BaseException | None = None  # that a batch's function raised
        self.invocation: Pointer = NULL
        self._handle: Pointer = None

    def follow(self, options: Pointer) -> None:
        """Has the functions of the run with these options called for this caller, until leave()."""
        self._handle = ffi.new_handle(self)
        options.on_accepted, options.data = lib.python_accepted, self._handle

    def leave(self) -> None:
        if _callers.get(self.invocation) is self:
            del _callers[self.invocation]
        self._handle = None


# By the address of the invocation's id, since two graphs may each have a run of the same id.
_callers: dict[Pointer, Caller] = {}


class _Thread(threading.local):
    is_in_run = False  # the thread called run(), so it has the caller's context already
    interruption: BaseException | None = None


this_thread = _Thread()


class Callback:
    """A function, as C holds it. `handle` lasts as long as this object."""

    def __init__(self, function: Callable[[Any], Any], name: str,
                 caller: Caller | None = None) -> None:
        if not callable(function):
            raise TypeError(f"{name} must be a function, and is a {type(function).__name__}")
        self.function = function
        self.name = name
        self.caller = caller
        self.handle = ffi.new_handle(self)

    def __call__(self, argument: Any) -> Any:
        caller = self.caller
        if not caller and not this_thread.is_in_run:
            caller = _callers.get(lib.oa_step_invocation_id(lib.oa_step_current()))
        if caller:
            return caller.context.copy().run(self._call_for, caller, argument)
        result = self.function(argument)
        return run_coroutine(result, None, NULL) if type(result) is CoroutineType else result

    def _call_for(self, caller: Caller, argument: Any) -> Any:
        try:
            result = self.function(argument)
            if type(result) is CoroutineType:
                return run_coroutine(result, caller.loop, caller.cancel)
            return result
        except _INTERRUPTIONS as exception:
            if caller.cancel:
                caller.interruption = exception
                lib.oa_cancel_request(caller.cancel)
            raise


def name_of(function: Any) -> str:
    if not hasattr(function, "__name__"):
        function = getattr(function, "func", function)  # of a functools.partial
    return str(getattr(function, "__name__", type(function).__name__))


def _note_interruption(kind: type, exception: BaseException, traceback: Any) -> None:
    """A signal's handler can raise between C and a callback's `try`. The callback then fails."""
    this_thread.interruption = exception


class Blocking(Work):
    """Work that the thread which enters it waits for, in C. What interrupts it there is raised."""

    def __init__(self, blocks_its_maker: bool = True) -> None:
        super().__init__(blocks_its_maker)

    def __enter__(self) -> Work:
        this_thread.interruption = None
        return self

    def __exit__(self, *raised: object) -> None:
        self.end()
        exception, this_thread.interruption = this_thread.interruption, None
        if exception:
            raise exception


def failure(err: Pointer, name: str, exception: BaseException) -> Any:
    """Nothing may absorb a KeyboardInterrupt or a SystemExit, so the caller raises them too."""
    if isinstance(exception, _INTERRUPTIONS):
        this_thread.interruption = exception
    return fail(err, name, exception)


def extern(function: Callable[..., Any]) -> None:
    """Makes this the function of its name that C calls, and that gives a status."""
    ffi.def_extern(error=lib.OA_ERR_CANCELLED, onerror=_note_interruption)(function)


def extern_void(function: Callable[..., None]) -> None:
    ffi.def_extern(onerror=_note_interruption)(function)


@extern_void
def python_accepted(run_id: Pointer, invocation_id: Pointer, data: Pointer) -> None:
    caller = ffi.from_handle(data)
    caller.invocation = invocation_id
    _callers[invocation_id] = caller


@extern
def python_node(data: Pointer, state: Pointer, step: Pointer, err: Pointer) -> Any:
    node = ffi.from_handle(data)
    try:
        update = node(State(state))
        if update is None:
            return 0
        if not hasattr(update, "items"):
            raise TypeError(f"{node.name} must return a dict or None, not {type(update).__name__}")
        for field, value in update.items():
            if status := lib.bridge_write(step, str.encode(field), to_value(value), err):
                return status
        return 0
    except BaseException as exception:
        return failure(err, node.name, exception)


@extern
def python_route(data: Pointer, state: Pointer, route: Pointer, err: Pointer) -> Any:
    edge = ffi.from_handle(data)
    try:
        target = edge(State(state))
        if target is None:
            return lib.oa_route_end(route)
        return lib.oa_route_to(route, to_text(target), err)
    except BaseException as exception:
        return failure(err, edge.name, exception)
