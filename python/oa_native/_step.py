"""What a node or a tool can ask of its run. Coroutines may ask too, from their loop's thread."""

import contextvars
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

from ._errors import Error, call, to_exception
from ._native import ffi, lib
from ._process import use
from ._values import NULL, Arguments, Pointer, from_text, from_value, to_text


class Loan:
    """A step, lent to a coroutine. It may outlive the step if it ignores its cancellation."""

    def __init__(self, pointer: Pointer) -> None:
        self.pointer = pointer
        self.lock = threading.Lock()

    def recall(self) -> None:
        with self.lock:
            self.pointer = NULL


loan: contextvars.ContextVar[Loan | None] = contextvars.ContextVar("oa_native.loan", default=None)


@contextmanager
def _current() -> Iterator[Pointer]:
    use()
    held = Loan(lib.oa_step_current())
    if not held.pointer:
        held = loan.get() or held
    with held.lock:
        if not held.pointer:
            raise Error("only a node or a tool can ask this, while it runs")
        yield held.pointer


class Step(NamedTuple):
    """Where a node or a tool is running."""

    run_id: str
    session_id: str | None
    node: str
    attempt: int  # from 0
    metadata: dict[str, Any]
    idempotency_key: str  # the same when a retry or a crash makes the step repeat


def step() -> Step:
    with _current() as current:
        key = ffi.new("char[]", lib.OA_ID_SIZE)
        lib.oa_step_idempotency_key(current, key)
        return Step(from_text(lib.oa_step_run_id(current)) or "",
                    from_text(lib.oa_step_session_id(current)),
                    from_text(lib.oa_step_node_name(current)) or "",
                    lib.oa_step_attempt_index(current), from_value(lib.oa_step_metadata(current)),
                    from_text(key) or "")


def check_cancelled() -> None:
    """Raises Error if the step was cancelled or has timed out. Call it in a long loop."""
    with _current() as current:
        call(lib.oa_cancel_check, lib.oa_step_cancel(current))


def suspend(signal_id: str, metadata: Mapping[str, Any] | None = None, *,
            schema: Mapping[str, Any] | None = None, expires_s: float = 0,
            expired_signal: Mapping[str, Any] | None = None) -> NoReturn:
    """Pauses the run. The signal's entries replace the state's, and the node's edge is then taken.

    `metadata` says what is awaited, and is exported. `schema` is a JSON Schema for the signal.
    After `expires_s`, the next resume goes on with `expired_signal` in its place.
    """
    kept = Arguments()
    options = ffi.new("oa_suspend_options *", {
        "metadata": kept.value(metadata), "schema": kept.value(schema), "expires_s": expires_s,
        "expired_signal": kept.value(expired_signal)})
    err = ffi.new("oa_error **")
    with _current() as current:
        lib.oa_step_suspend(current, to_text(signal_id), options, err)
    raise to_exception(err[0])
