"""Runs Python's functions for the library, on whichever thread it calls from.

A coroutine runs on the event loop of whoever started the run, while the library's thread waits. A
run that has no loop uses one that is shared, on a thread of its own.
"""

import contextvars
import threading
from collections.abc import Awaitable, Callable
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from . import _step
from ._errors import fail, to_exception
from ._native import ffi, lib
from ._process import Work, new_token
from ._values import NULL, Pointer, State, to_text, to_value

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Caller:
    """Who started work that runs on other threads: their context variables, and any event loop."""

    def __init__(self, loop: "AbstractEventLoop | None" = None) -> None:
        self.context = contextvars.copy_context()
        self.loop = loop
        self.cancel: Pointer = NULL  # of that work


callers: dict[bytes, Caller] = {}  # by the id of the invocation
_shared_loop: "AbstractEventLoop | None" = None
_shared_loop_lock = threading.Lock()


def _start_shared_loop() -> "AbstractEventLoop":
    global _shared_loop
    import asyncio

    with _shared_loop_lock:
        if not _shared_loop:
            _shared_loop = asyncio.new_event_loop()
            threading.Thread(target=_shared_loop.run_forever, name="oa_native", daemon=True).start()
        return _shared_loop


def _await(awaitable: Awaitable[Any], loop: "AbstractEventLoop | None", cancel: Pointer) -> Any:
    """Waits for a coroutine, and cancels it with the step or, outside any, with `cancel`."""
    import asyncio

    step = lib.oa_step_current()
    loan = _step.Loan(step)

    async def run() -> Any:
        _step.loan.set(loan)
        return await awaitable

    # One sleep ends on either: the step's token is this one's parent.
    wake = new_token(lib.oa_step_cancel(step) or cancel)
    future = asyncio.run_coroutine_threadsafe(run(), loop or _start_shared_loop())
    try:
        future.add_done_callback(lambda done: lib.oa_cancel_request(wake))
        err = ffi.new("oa_error **")
        lib.oa_cancel_sleep(wake, lib.OA_UNLIMITED, err)
        if not future.done():
            raise to_exception(err[0])
        lib.oa_error_free(err[0])
        return future.result()
    finally:
        future.cancel()
        loan.recall()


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
        if callers and (step := lib.oa_step_current()):
            caller = callers.get(ffi.string(lib.oa_step_invocation_id(step)), caller)
        if caller:
            return caller.context.copy().run(self._call_for, caller, argument)
        result = self.function(argument)
        return _await(result, None, NULL) if type(result) is CoroutineType else result

    def _call_for(self, caller: Caller, argument: Any) -> Any:
        result = self.function(argument)
        if type(result) is CoroutineType:
            return _await(result, caller.loop, caller.cancel)
        return result


def name_of(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


_interrupted = threading.local()


def _note_interruption(kind: type, exception: BaseException, traceback: Any) -> None:
    """A signal's handler can raise between C and a callback's `try`. The callback then fails."""
    _interrupted.exception = exception


class Blocking(Work):
    """Work that the thread which enters it waits for, in C. What interrupts it there is raised."""

    def __init__(self, blocks_its_maker: bool = True) -> None:
        super().__init__(blocks_its_maker)

    def __enter__(self) -> Work:
        _interrupted.exception = None
        return self

    def __exit__(self, *raised: object) -> None:
        self.end()
        exception, _interrupted.exception = _interrupted.exception, None
        if exception:
            raise exception


def failure(err: Pointer, name: str, exception: BaseException) -> Any:
    """Nothing may absorb a KeyboardInterrupt or a SystemExit, so the caller raises them too."""
    if isinstance(exception, (KeyboardInterrupt, SystemExit)):
        _interrupted.exception = exception
    return fail(err, name, exception)


def extern(function: Callable[..., Any]) -> None:
    """Makes this the function of its name that C calls, and that gives a status."""
    ffi.def_extern(error=lib.OA_ERR_CANCELLED, onerror=_note_interruption)(function)


def extern_void(function: Callable[..., None]) -> None:
    ffi.def_extern(onerror=_note_interruption)(function)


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
            if status := lib.bridge_write(step, field.encode(), to_value(value), err):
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
