"""Runs a callback's coroutine on an event loop, while the library's thread waits for it.

The loop is that of whoever started the run. A blocking call has none, and uses a shared one on a
thread of its own.
"""

import contextvars
import threading
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from . import _step
from ._errors import to_exception
from ._native import ffi, lib
from ._process import STOP_PATIENCE_S, new_token
from ._values import Pointer

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

_LOOP_CHECK_S = 0.05

# A coroutine that makes a blocking call holds its loop up, so that call's coroutines use the next.
_shared_loops: list["AbstractEventLoop"] = []
_shared_loops_lock = threading.Lock()
_depth = contextvars.ContextVar("oa_native.depth", default=0)


def _shared_loop(depth: int) -> "AbstractEventLoop":
    import asyncio

    with _shared_loops_lock:
        while len(_shared_loops) <= depth:
            loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="oa_native", daemon=True).start()
            _shared_loops.append(loop)
        return _shared_loops[depth]


class _Call:
    """One coroutine as a task. Its methods run on the loop's thread."""

    def __init__(self, coroutine: Coroutine[Any, Any, Any], wake: Pointer) -> None:
        self.coroutine = coroutine
        self.wake = wake
        self.ended = threading.Event()
        self.task: Task[None] | None = None
        self.result: Any = None
        self.exception: BaseException | None = None

    def start(self, loop: "AbstractEventLoop") -> None:
        self.task = loop.create_task(self._run())
        self.task.add_done_callback(self._end)

    def cancel(self) -> None:
        if self.task:
            self.task.cancel()

    async def _run(self) -> None:
        try:
            self.result = await self.coroutine
        except BaseException as exception:  # or a SystemExit would stop the loop
            self.exception = exception

    def _end(self, task: "Task[None]") -> None:
        if task.cancelled():  # before it began
            import asyncio

            self.coroutine.close()
            self.exception = asyncio.CancelledError()
        self.ended.set()
        lib.oa_cancel_request(self.wake)


def run_coroutine(coroutine: Coroutine[Any, Any, Any], loop: "AbstractEventLoop | None",
                  cancel: Pointer) -> Any:
    """Gives its result. It is cancelled with the step or, outside any, with `cancel`."""
    step, context = lib.oa_step_current(), contextvars.copy_context()
    loan = _step.Loan(step)
    context.run(_step.loan.set, loan)
    if not loop:
        loop = _shared_loop(_depth.get())
        context.run(_depth.set, _depth.get() + 1)
    # One sleep ends on either: the step's token is this one's parent.
    call = _Call(coroutine, new_token(lib.oa_step_cancel(step) or cancel))
    err = ffi.new("oa_error **")
    loop.call_soon_threadsafe(call.start, loop, context=context)
    try:
        lib.oa_cancel_sleep(call.wake, lib.OA_UNLIMITED, err)
        if not call.ended.is_set():
            raise to_exception(err[0])
        lib.oa_error_free(err[0])
    finally:
        try:
            _stop(call, loop)
        finally:
            loan.recall()
    if call.exception is not None:
        raise call.exception
    return call.result


def _stop(call: _Call, loop: "AbstractEventLoop") -> None:
    """Lets the coroutine's `finally` blocks run before the step ends, or is tried again."""
    if call.ended.is_set() or loop.is_closed():
        return
    loop.call_soon_threadsafe(call.cancel)
    deadline = time.monotonic() + STOP_PATIENCE_S
    while not call.ended.wait(_LOOP_CHECK_S) and loop.is_running() and time.monotonic() < deadline:
        pass
