"""A run on the library's handle that does not block, and the events that it gives."""

import select
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from ._callbacks import Caller
from ._errors import Error, call, to_error
from ._native import ffi, lib
from ._process import Work, is_usable, use
from ._run import Opened, Result, conclude
from ._values import Arguments, Pointer, State, from_text, from_value

_KINDS = {lib.OA_EVENT_RUN_ACCEPTED: "accepted", lib.OA_EVENT_NODE_STARTED: "node_started",
          lib.OA_EVENT_NODE_COMPLETED: "node_completed",
          lib.OA_EVENT_NODE_SUSPENDED: "node_suspended", lib.OA_EVENT_LLM_TOKEN: "token",
          lib.OA_EVENT_SCOPE_OPENED: "tool_started", lib.OA_EVENT_TOOL_CALL: "tool_completed",
          lib.OA_EVENT_TOOL_CALL_FAILED: "tool_completed"}
EVERY_KIND = sum(1 << kind for kind in _KINDS)


class Event(NamedTuple):
    """Something that happened in a run. docs/python.md lists the kinds and their fields."""

    kind: str
    fields: dict[str, Any]
    node: str | None = None
    instance: int | None = None  # of the innermost fan-out
    state: State | None = None  # after a node has completed
    error: Error | None = None
    result: Result | None = None  # of the last event

    @property
    def text(self) -> str:
        """What a token adds to the reply. It is empty for any other event."""
        return str(self.fields["delta"]) if self.fields.get("delta_kind") == "content" else ""


def _to_event(event: Pointer) -> Event | None:
    kind = _KINDS.get(lib.oa_event_get_kind(event))
    scope = lib.oa_event_scope(event)
    if not kind or (kind == "tool_started" and lib.oa_scope_get_kind(scope) != lib.OA_SCOPE_TOOL):
        return None
    fields = from_value(lib.oa_event_fields(event)) or {}
    if kind == "tool_started":
        fields["tool_name"] = from_text(lib.oa_scope_name(scope))
    state, error = lib.oa_event_post_state(event), lib.oa_event_error(event)
    instance = lib.oa_event_fan_out_index(event)
    return Event(kind, fields, from_text(lib.oa_event_node_name(event)),
                 instance if instance >= 0 else None,
                 State(lib.oa_value_ref(state)) if state else None,
                 to_error(error) if error else None)


class Started(Work):
    """A run that was started. Its owner reads it and ends with release(), whatever happens."""

    def __init__(self, opened: Opened, caller: Caller) -> None:
        super().__init__(blocks=False)
        self.opened = opened
        self.caller = caller
        self.kept = Arguments()
        # C writes the handle here, so that no KeyboardInterrupt can come between start and store.
        self._out = ffi.new("oa_async **")

    @property
    def handle(self) -> Pointer:
        return self._out[0]

    def start(self, given: Pointer, options: Pointer, kinds: int) -> None:
        options.cancel = self.token
        self.caller.follow(options)
        call(lib.oa_graph_start, self.opened.graph, given, options,
             ffi.new("oa_async_options *", {"events": kinds}), self._out)

    def is_running(self) -> bool:
        return bool(self.handle) and not lib.oa_async_ended(self.handle)

    def cancel(self) -> None:
        super().cancel()
        if self.handle:
            lib.oa_async_unwatch(self.handle)

    def wait(self, timeout_s: float | None = None) -> None:
        """Until there is an event or the run has ended. Python's signal handlers run meanwhile."""
        poll = select.poll()
        poll.register(lib.oa_async_fd(self.handle), select.POLLIN)
        poll.poll(None if timeout_s is None else timeout_s * 1000)

    async def ready(self, timeout_s: float | None = None) -> None:
        """The same, on the event loop."""
        import asyncio

        loop = asyncio.get_running_loop()
        fd, readable = lib.oa_async_fd(self.handle), asyncio.Event()
        loop.add_reader(fd, readable.set)
        try:
            async with asyncio.timeout(timeout_s):
                await readable.wait()
        except TimeoutError:
            pass
        finally:
            loop.remove_reader(fd)

    def events(self) -> Iterator[Event]:
        """Those that are waiting."""
        while event := lib.oa_async_next(self.handle):
            if converted := _to_event(event):
                yield converted
                use()

    def finish(self) -> Event:
        out, err = ffi.new("oa_outcome **"), ffi.new("oa_error **")
        status = lib.oa_async_finish(self.handle, out, err)
        return Event("result", {}, result=conclude(self.opened, status, out[0], err[0]))

    def stop(self) -> bool:
        """Cancels a run that has not ended, and says whether to wait for it.

        The garbage collector may close a stream inside one of that run's own functions.
        """
        if not is_usable() or not self.is_running():
            return False
        self.cancel()
        step = lib.oa_step_current()
        return not step or bool(lib.oa_step_invocation_id(step) != self.caller.invocation)

    def release(self) -> None:
        """Never blocks. A run that is slow to stop is left to a thread."""
        if not is_usable():
            return
        if self.is_running():
            threading.Thread(target=self._free_when_ended, daemon=True).start()
        else:
            self._free()

    def _free_when_ended(self) -> None:
        self.wait()
        if is_usable():
            self._free()

    def _free(self) -> None:
        handle, self._out[0] = self.handle, ffi.NULL
        lib.oa_async_free(handle)
        self.caller.leave()
        self.end()
