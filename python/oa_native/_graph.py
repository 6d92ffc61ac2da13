"""A compiled graph, and the ways to run it."""

from collections.abc import AsyncGenerator, Generator
from typing import Any, Self, Unpack

from ._callbacks import Blocking, Caller, this_thread
from ._errors import Error, call, obtain
from ._native import ffi, lib
from ._process import STOP_PATIENCE_S, finalize, own, use
from ._run import Input, Opened, Result, RunOptions, conclude, invoke_options
from ._stream import EVERY_KIND, Event, Started
from ._values import NULL, Arguments, Path, Pointer, take_value, to_text

_BACKLOG_POLL_S = 0.01


def open_store(location: Path | None) -> Pointer:
    use()
    if location is None:
        return NULL
    return own(obtain("oa_store", lib.oa_store_open, to_text(location), NULL), lib.oa_store_free)


def start_telemetry(pipeline: Pointer, options: Pointer) -> Pointer:
    return own(obtain("oa_telemetry", lib.oa_telemetry_start, pipeline, options),
               lib.oa_telemetry_free)


def _close(holder: list[Opened]) -> None:
    opened = holder.pop()
    lib.oa_telemetry_finish(opened.telemetry, NULL)  # which logs any loss
    if opened.recording:
        call(lib.oa_recording_save, opened.recording)


class Graph:
    """What Builder.compile() gives. Any number of threads and tasks may run it at once.

    A run that completes or is suspended gives a Result. One that fails raises.
    """

    def __init__(self, opened: Opened, telemetry: Any) -> None:
        self._telemetry = telemetry  # its settings, or None if nobody chose any
        self._holder = [opened]  # empty once it is closed
        self._close = finalize(self, _close, self._holder)

    def close(self) -> None:
        """Delivers the rest of the telemetry, writes any recording, and lets go of the store.

        So does the graph's last reference, and the interpreter's exit.
        """
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _opened(self) -> Opened:
        use()
        for opened in self._holder:
            return opened
        raise Error("this graph is closed")

    def run(self, input: Input = None, **options: Unpack[RunOptions]) -> Result:
        """Runs on this thread, without the GIL except while one of your functions runs."""
        opened, kept = self._opened(), Arguments()
        value, struct = invoke_options(opened, kept, input, options)
        out, err = ffi.new("oa_outcome **"), ffi.new("oa_error **")
        with Blocking() as work:
            struct.cancel = work.token
            call(lib.oa_telemetry_wait, opened.telemetry, work.token)
            caller, was_in_run = Caller(), this_thread.is_in_run
            caller.follow(struct)
            try:
                this_thread.is_in_run = True
                status = lib.oa_graph_invoke(opened.graph, value, struct, out, err)
            finally:
                this_thread.is_in_run = was_in_run
                caller.leave()
            return conclude(opened, status, out[0], err[0])

    def resume(self, id: str, signal: Input = None, /, **options: Unpack[RunOptions]) -> Result:
        """Continues a stored run: with a signal if it is suspended, or else from its last step."""
        options["resume"] = id
        return self.run(signal, **options)

    def stream(self, input: Input = None,
               **options: Unpack[RunOptions]) -> Generator[Event, None, None]:
        """Runs on another thread, and yields its events. The last has the result.

        The run waits for a reader who falls behind. Closing the generator cancels it.
        """
        started = Started(self._opened(), Caller())
        try:
            value, struct = invoke_options(started.opened, started.kept, input, options)
            call(lib.oa_telemetry_wait, started.opened.telemetry, started.token)
            started.start(value, struct, EVERY_KIND)
            while started.is_running():
                started.wait()
                yield from started.events()
            last = started.finish()
        finally:
            try:
                if started.stop():
                    started.wait(STOP_PATIENCE_S)
            finally:
                started.release()
        yield last

    async def _watch(self, input: Input, options: RunOptions,
                     kinds: int) -> AsyncGenerator[Event, None]:
        import asyncio

        started = Started(self._opened(), Caller(asyncio.get_running_loop()))
        try:
            value, struct = invoke_options(started.opened, started.kept, input, options)
            while lib.oa_telemetry_is_behind(started.opened.telemetry):
                await asyncio.sleep(_BACKLOG_POLL_S)
            started.start(value, struct, kinds)
            while started.is_running():
                await started.ready()
                for event in started.events():
                    yield event
            last = started.finish()
        finally:
            try:
                if started.stop():
                    await started.ready(STOP_PATIENCE_S)
            finally:
                started.release()
        yield last

    def astream(self, input: Input = None,
                **options: Unpack[RunOptions]) -> AsyncGenerator[Event, None]:
        """As stream(). Your coroutines run on this event loop, and other functions off it."""
        return self._watch(input, options, EVERY_KIND)

    async def arun(self, input: Input = None, **options: Unpack[RunOptions]) -> Result:
        """As run(), without blocking the event loop. Cancelling the task cancels the run."""
        [last] = [event async for event in self._watch(input, options, 0)]
        assert last.result
        return last.result

    async def aresume(self, id: str, signal: Input = None, /,
                      **options: Unpack[RunOptions]) -> Result:
        options["resume"] = id
        return await self.arun(signal, **options)

    def fork(self, id: str, node: str, changes: Input = None, /,
             **options: Unpack[RunOptions]) -> Result:
        """Begins a new run from just before a stored one last ran the node, with fields changed."""
        options["fork"], options["fork_from"] = id, node
        return self.run(changes, **options)

    async def afork(self, id: str, node: str, changes: Input = None, /,
                    **options: Unpack[RunOptions]) -> Result:
        options["fork"], options["fork_from"] = id, node
        return await self.arun(changes, **options)

    def history(self, id: str, /) -> dict[str, Any]:
        """A stored run's steps and calls, as `oa show --json` prints them."""
        store = self._opened().store
        if not store:
            raise Error("a run has a history only if its graph has a `store`")
        return dict(take_value(obtain("oa_value", lib.oa_history_load, store, to_text(id))))

    def mermaid(self) -> str:
        return str(take_value(obtain("oa_value", lib.oa_graph_to_mermaid, self._opened().graph)))
