"""Keeps the library in step with the interpreter: Ctrl-C, fork(), warnings and the exit."""

import _thread
import atexit
import os
import signal
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from ._errors import Error, forget_exceptions
from ._native import ffi, lib
from ._values import NULL, Pointer, from_message, made

STOP_PATIENCE_S = 5  # for a Python function that does not notice a cancellation

_used = False
_refusal: str | None = None  # why the library can be used no more
_works: set["Work"] = set()
_finalizers: set["weakref.finalize"] = set()


def use() -> None:
    """Comes before anything that may start a thread or take a lock in the library."""
    global _used
    if _refusal:
        raise Error(_refusal)
    _used = True


def is_usable() -> bool:
    return _refusal is None


def _let_go(function: Callable[..., None], *arguments: Any,
            is_logging: Callable[[], bool] = lib.bridge_is_logging) -> None:
    """The garbage collector may run while an exporter logs, and that cannot wait for itself."""
    if not is_logging():
        function(*arguments)
    elif is_usable():
        _thread.start_new_thread(_work_on, (Work(blocks=False), function, arguments))


def _work_on(work: "Work", function: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    try:
        function(*arguments)
    finally:
        work.end()


def own(pointer: Pointer, free: Callable[[Pointer], None]) -> Pointer:
    """Frees it with its last reference, except in a fork's child, where it is the parent's."""
    maker = os.getpid()
    # The defaults outlast this module's names at the exit.
    return ffi.gc(made(pointer), lambda owned, getpid=os.getpid, let_go=_let_go:
                  getpid() == maker and let_go(free, owned))


def finalize(owner: object, function: Callable[..., None], *arguments: Any) -> Callable[[], Any]:
    """Has the function called once: when asked, when the owner is gone, or at the exit."""
    def run() -> None:
        _finalizers.discard(finalizer)
        _let_go(function, *arguments)

    finalizer = weakref.finalize(owner, run)
    finalizer.atexit = False
    _finalizers.add(finalizer)
    return finalizer


def new_token(parent: Pointer) -> Pointer:
    return ffi.gc(made(lib.oa_cancel_new(parent, lib.OA_UNLIMITED)), lib.oa_cancel_free)


def _interrupt_token() -> Pointer:
    """A program with a SIGINT handler of its own decides for itself what Ctrl-C means."""
    if (threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        return lib.bridge_interrupt_token()
    return NULL


class Work:
    """Something that runs in the library, with its cancel token. The exit cancels it and waits.

    Work that blocks its caller also ends with the step that it is part of, or on Ctrl-C.
    """

    def __init__(self, blocks: bool) -> None:
        use()
        parent = NULL
        if blocks:
            parent = lib.oa_step_cancel(lib.oa_step_current()) or _interrupt_token()
        self.token = new_token(parent)
        _works.add(self)

    def cancel(self) -> None:
        lib.oa_cancel_request(self.token)

    def is_running(self) -> bool:
        return self in _works

    def end(self) -> None:
        _works.discard(self)
        if not _works:
            forget_exceptions()


def log(level: int, text: str, exception: BaseException | None = None) -> None:
    """`level` is the library's."""
    import logging  # which is slow to import, and seldom needed

    levels = {lib.OA_LOG_DEBUG: logging.DEBUG, lib.OA_LOG_INFO: logging.INFO,
              lib.OA_LOG_ERROR: logging.ERROR}
    logging.getLogger("oa_native").log(levels.get(level, logging.WARNING), "%s", text,
                                       exc_info=exception)


def _python_log(level: int, text: Pointer) -> None:
    log(level, from_message(text))


def _after_fork() -> None:
    global _refusal
    if not _used:
        return
    _refusal = ("oa_native cannot be used after fork(), since the parent has used it: load "
                'pipelines only in the children, or start them with the method "spawn"')
    lib.bridge_forget_interrupts()
    _works.clear()
    while _finalizers:
        _finalizers.pop().detach()


def _at_exit() -> None:
    """The library's threads must have left Python before it is torn down."""
    global _refusal
    _refusal = _refusal or "the interpreter is exiting"
    for work in list(_works):
        work.cancel()
    deadline = time.monotonic() + STOP_PATIENCE_S
    while any(work.is_running() for work in list(_works)) and time.monotonic() < deadline:
        time.sleep(0.005)
    for finalizer in list(_finalizers):
        try:
            finalizer()
        except Error as problem:
            log(lib.OA_LOG_ERROR, str(problem))
    lib.oa_set_log_handler(NULL, NULL)


ffi.def_extern("python_log")(_python_log)
lib.oa_set_log_handler(ffi.addressof(lib, "bridge_log"), NULL)
os.register_at_fork(after_in_child=_after_fork)
atexit.register(_at_exit)
