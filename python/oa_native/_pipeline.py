"""A pipeline file, with the functions and tools that Python gives it."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, Unpack

from ._batch import Batch, BatchOptions, Check, EvalOptions, Job, Rows
from ._builder import Node
from ._callbacks import Blocking, Callback, Caller, name_of
from ._errors import obtain
from ._graph import Graph, open_store, start_telemetry
from ._native import ffi, lib
from ._process import own
from ._run import Opened
from ._tool import Tool
from ._values import NULL, Arguments, Path, Pointer, from_value, switch, to_text

T = TypeVar("T")
Named = Mapping[str, T] | Iterable[T]


def _by_name(functions: Named[T]) -> dict[str, T]:
    if isinstance(functions, Mapping):
        return dict(functions)
    named: dict[str, T] = {}
    for function in functions:
        if named.setdefault(name_of(function), function) is not function:
            raise ValueError(f"two functions are called {name_of(function)}: give a dict of them")
    return named


def _open_recording(record: Path | None, replay: Path | None) -> Pointer:
    if record and replay:
        raise ValueError("give `record` or `replay`, not both")
    if not record and not replay:
        return NULL
    return own(obtain("oa_recording", lib.oa_recording_open, to_text(record or replay),
                      lib.OA_RECORDING_RECORD if record else lib.OA_RECORDING_REPLAY),
               lib.oa_recording_free)


class Pipeline(Graph):
    """Loads a file, and starts the telemetry that it and the environment ask for.

    `store` is a SQLite file, a PostgreSQL URL or ":memory:". `functions` are for its `call` nodes.
    `overrides`, `cache`, `record` and `replay` are as the command's flags of those names.
    """

    def __init__(self, path: Path, *, store: Path | None = None, functions: Named[Node] = (),
                 tools: Iterable[Tool | Callable[..., Any]] = (), overrides: Iterable[str] = (),
                 cache: bool | None = None, record: Path | None = None,
                 replay: Path | None = None) -> None:
        opened = Opened(NULL, NULL, Arguments(), store=open_store(store),
                        recording=_open_recording(record, replay))
        self._functions = _by_name(functions)
        self._tools = [tool if isinstance(tool, Tool) else Tool(tool) for tool in tools]
        self._overrides = list(overrides)
        self._cache = cache
        pipeline = own(obtain("oa_pipeline", lib.oa_pipeline_load, to_text(path),
                              self._loading(opened, opened.kept, None)), lib.oa_pipeline_free)
        facts = lib.oa_pipeline_describe(pipeline)
        self._file: str = from_value(lib.oa_value_get(facts, b"file"))
        super().__init__(opened._replace(graph=lib.oa_pipeline_graph(pipeline), pipeline=pipeline,
                                         telemetry=start_telemetry(pipeline, NULL)),
                         from_value(lib.oa_value_get(facts, b"telemetry")))

    def _loading(self, opened: Opened, kept: Arguments, caller: Caller | None) -> Pointer:
        functions = [(kept.text(name), ffi.addressof(lib, "bridge_node"),
                      kept.keep(Callback(function, name, caller)).handle)
                     for name, function in self._functions.items()]
        tools = [tool._bind(kept, caller) for tool in self._tools]
        return kept.keep(ffi.new("oa_pipeline_options *", {
            "store": opened.store, "recording": opened.recording, "cache": switch(self._cache),
            "functions": kept.keep(ffi.new("oa_pipeline_function[]", functions)),
            "function_count": len(functions),
            "tools": kept.keep(ffi.new("oa_tool *[]", tools)), "tool_count": len(tools),
            "overrides": kept.value(self._overrides)}))

    def _do(self, work: Blocking, caller: Caller, rows: Rows, action: Callable[[Job], T]) -> T:
        with work:
            opened, job = self._opened(), Job(work, caller, rows)
            job.options.pipeline = self._loading(opened, job.kept, caller)
            try:
                return action(job)
            finally:
                if caller.interruption:
                    raise caller.interruption

    async def _do_on_thread(self, rows: Rows, action: Callable[[Job], T]) -> T:
        """Not on the loop's executor, whose threads the exit waits for before it cancels."""
        import asyncio
        import concurrent.futures

        work, caller = Blocking(blocks_its_maker=False), Caller(asyncio.get_running_loop())
        future: concurrent.futures.Future[T] = concurrent.futures.Future()

        def run() -> None:
            try:
                future.set_result(self._do(work, caller, rows, action))
            except StopIteration as exception:  # which no future of asyncio's can hold
                future.set_exception(RuntimeError(f"a function raised {exception!r}"))
            except BaseException as exception:
                future.set_exception(exception)

        threading.Thread(target=caller.context.copy().run, args=[run], daemon=True).start()
        outcome = asyncio.wrap_future(future)
        try:
            return await asyncio.shield(outcome)
        except asyncio.CancelledError:
            work.cancel()
            await asyncio.gather(outcome, return_exceptions=True)
            raise

    def batch(self, rows: Rows, output: Path | None = None,
              **options: Unpack[BatchOptions]) -> Batch:
        """Runs the file for each row of dicts, a data frame or a table's file, as `oa batch` does.

        A row's failure is in its result. With an `output` and a store, calling this again continues
        the batch.
        """
        return self._do(Blocking(), Caller(), rows,
                        lambda job: job.batch(self._file, output, options))

    async def abatch(self, rows: Rows, output: Path | None = None,
                     **options: Unpack[BatchOptions]) -> Batch:
        return await self._do_on_thread(rows, lambda job: job.batch(self._file, output, options))

    def evaluate(self, cases: Rows, checks: Named[Check] = (),
                 **options: Unpack[EvalOptions]) -> dict[str, Any]:
        """Scores the file over the cases by its checks and yours, as `oa eval --json` does.

        A check names what it needs of `state`, `case`, `run` and `meta` as its parameters, and
        returns a bool, a score from 0 to 1, or `{"score": ..., "reason": ...}`.
        """
        return self._do(Blocking(), Caller(), cases,
                        lambda job: job.evaluate(self._file, _by_name(checks), options))

    async def aevaluate(self, cases: Rows, checks: Named[Check] = (),
                        **options: Unpack[EvalOptions]) -> dict[str, Any]:
        return await self._do_on_thread(
            cases, lambda job: job.evaluate(self._file, _by_name(checks), options))
