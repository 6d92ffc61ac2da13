"""Batches and evaluations: their rows, their options and what they report."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypedDict, cast

from ._callbacks import Callback, Caller, extern, extern_void, failure, name_of
from ._errors import call, obtain, to_error
from ._native import ffi, lib
from ._process import Work, log
from ._run import Result
from ._values import (Arguments, Path, Pointer, as_plain, from_message, from_value, take_value,
                      to_text, to_value)

Rows = Iterable[Mapping[str, Any]] | Path
Check = Callable[..., Any]


class TableOptions(TypedDict, total=False):
    """As in oa_batch_options. `progress` hears `{total, done, failed, spent, ...}` now and then."""

    columns: Mapping[str, str]
    metadata_columns: Mapping[str, str]
    metadata: Mapping[str, Any]
    encoding: str
    sheet: str
    concurrency: int
    limit: int
    max_failures: int
    budget: float
    retry_failed: bool
    progress: Callable[[dict[str, Any]], object]


class BatchOptions(TableOptions, total=False):
    where: Mapping[str, str]
    allow_changes: bool
    rerun_from: str
    keep: list[str]
    explode: str
    flatten: bool
    provider_batch: bool
    no_wait: bool


class EvalOptions(TableOptions, total=False):
    """With those of oa_eval_options."""

    name: str
    repeat: int
    by: str
    approved_tools: list[str]
    minimums: Mapping[str, float]
    against: Mapping[str, Any]


class Batch(NamedTuple):
    """A result for each row, in their order, and the summary of oa_batch_run()."""

    results: list[Result]
    summary: dict[str, Any]

    @property
    def outputs(self) -> list[dict[str, Any]]:
        """Each row's output fields. A row that has not completed has none."""
        return [each.state if each.status == "completed" else {} for each in self.results]


def _cell(given: Any) -> Any:
    """NaN is empty. A number that JSON lacks is text, which fails only a row that needs it."""
    if given is None or isinstance(given, str):
        return given
    if isinstance(given, float):
        return given if math.isfinite(given) else None if math.isnan(given) else str(given)
    if isinstance(given, int):
        return given if given.bit_length() < 64 else str(given)
    if isinstance(given, (list, tuple)):
        return [_cell(each) for each in given]
    if isinstance(given, dict):
        return {key: _cell(each) for key, each in given.items()}
    return _cell(as_plain(given))


def _checked_cell(given: Any) -> Any:
    """One that no run can be given, such as bytes, fails only a row that needs it."""
    try:
        cell = _cell(given)
        lib.oa_value_free(to_value(cell))
        return cell
    except TypeError as problem:
        return {"$error": str(problem)}
    except ValueError as problem:  # whose own words may quote the cell
        return {"$error": f"its value cannot be given to a run ({type(problem).__name__})"}


def _row_value(row: Any) -> Pointer:
    try:
        return to_value(_cell(row))
    except (TypeError, ValueError):
        cells = row if isinstance(row, dict) else as_plain(row)
        if not isinstance(cells, dict):
            raise
        return to_value({name: _checked_cell(cell) for name, cell in cells.items()})


def _rows_of(rows: Any) -> Iterable[Any]:
    if not hasattr(rows, "itertuples"):
        return cast(Iterable[Any], rows)
    if not rows.columns.is_unique:
        raise ValueError("the data frame has more than one column "
                         f"{rows.columns[rows.columns.duplicated()][0]!r}")
    # One empty cell turns a column of integers into floats, and the id 1042 would be "1042.0".
    whole = {name: "Int64" for name, column in rows.items() if column.dtype.kind == "f"
             and all(float(cell).is_integer() and abs(cell) <= 2**53 for cell in column.dropna())}
    return cast(Iterable[Any], rows.astype(whole).to_dict("records"))


class Job:
    """One batch or evaluation. It runs on whichever thread calls it, until `work` is cancelled."""

    def __init__(self, work: Work, caller: Caller, rows: Rows) -> None:
        self.work = work
        self.caller = caller
        caller.cancel = work.token
        self.kept = Arguments()
        self.results: list[Result] = []
        self.progress: Callback | None = None
        self.options = ffi.new("oa_batch_options *", {
            "cancel": work.token, "on_event": lib.python_batch_event,
            "data": self.kept.handle(self)})
        self.path = rows if isinstance(rows, (str, os.PathLike)) else None
        if self.path is None:
            self.rows = enumerate(_rows_of(rows), 1)
            self.options.next_row = lib.python_next_row

    def configure(self, given: Mapping[str, Any], known: type, *structs: Pointer) -> None:
        """Sets each option in the struct that has a field of its name."""
        for name, value in given.items():
            if name not in known.__annotations__:
                raise TypeError(f"{name!r} is no option here: those are "
                                + ", ".join(known.__annotations__))
            if name != "progress":
                struct = next(each for each in (self.options, *structs) if hasattr(each, name))
                self.kept.set(struct, name, value)
            elif value:
                self.progress = Callback(value, name, self.caller)
        if given.get("budget") is not None:
            self.options.has_budget = lib.OA_ON

    def batch(self, file: Path, output: Path | None, given: BatchOptions) -> Batch:
        self.configure(given, BatchOptions)
        batch, summary = ffi.new("oa_batch **"), ffi.new("oa_value **")
        try:
            call(lib.oa_batch_open, to_text(file), to_text(self.path), to_text(output),
                 self.options, batch)
            call(lib.oa_batch_run, batch[0], summary)
            call(lib.oa_batch_list_results, batch[0], lib.python_result, self.options.data)
            return Batch(self.results, from_value(summary[0]))
        finally:
            lib.oa_value_free(summary[0])
            lib.oa_batch_free(batch[0])

    def evaluate(self, file: Path, checks: Mapping[str, Check],
                 given: EvalOptions) -> dict[str, Any]:
        table = ffi.new("oa_eval_check[]", [
            (self.kept.text(name), lib.python_check,
             self.kept.keep(_Check(function, name, self.caller)).handle)
            for name, function in checks.items()])
        options = ffi.new("oa_eval_options *", {"batch": self.options, "checks": table,
                                                "check_count": len(checks)})
        self.configure(given, EvalOptions, options)
        return dict(take_value(obtain("oa_value", lib.oa_eval_run, to_text(file),
                                      to_text(self.path), options)))


class _Check(Callback):
    """Takes whichever of the subject's parts it names as parameters."""

    PARTS = ("state", "case", "run", "meta")

    def __init__(self, function: Check, name: str, caller: Caller) -> None:
        import inspect

        given = inspect.signature(function).parameters
        if odd := [each for each in given.values()
                   if each.name not in self.PARTS and each.default is each.empty]:
            raise TypeError(f"{name_of(function)}: a check's parameters are among "
                            f"{', '.join(self.PARTS)}, unlike {odd[0].name}")
        parts = [part for part in self.PARTS if part in given]
        super().__init__(lambda subject: function(**{part: subject[part] for part in parts}), name,
                         caller)
        self.has_raised = False


def diff(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """Compares two evaluations, as `oa diff --json` does."""
    kept = Arguments()
    return dict(take_value(obtain("oa_value", lib.oa_eval_diff, kept.value(before),
                                  kept.value(after))))


@extern
def python_next_row(data: Pointer, out: Pointer, err: Pointer) -> Any:
    try:
        for number, row in ffi.from_handle(data).rows:
            try:
                out[0] = _row_value(row)
            except (TypeError, ValueError) as problem:
                problem.add_note(f"in row {number}")
                raise
            break
        return 0
    except BaseException as exception:
        return failure(err, "the iterator", exception)


@extern
def python_result(result: Pointer, data: Pointer, err: Pointer) -> Any:
    ffi.from_handle(data).results.append(Result(from_value(result)))
    return 0


@extern
def python_check(subject: Pointer, data: Pointer, out: Pointer, err: Pointer) -> Any:
    check = ffi.from_handle(data)
    try:
        out[0] = to_value(check(from_value(subject)))
        return 0
    except BaseException as exception:
        if not check.has_raised:
            check.has_raised = True
            log(lib.OA_LOG_WARNING, f"the check {check.name} raised an exception", exception)
        return failure(err, check.name, exception)


@extern_void
def python_batch_event(event: int, facts: Pointer, error: Pointer, data: Pointer) -> None:
    job = ffi.from_handle(data)
    try:
        if event == lib.OA_BATCH_PROGRESS and job.progress:
            job.progress(from_value(facts))
        elif event == lib.OA_BATCH_NOTICE:
            log(lib.OA_LOG_INFO, from_message(lib.oa_value_string(
                lib.oa_value_get(facts, b"text"))))
        elif event == lib.OA_BATCH_FAILURE and error:
            failed = to_error(error)
            log(lib.OA_LOG_WARNING, f"a row failed: {failed}", failed.__cause__)
    except BaseException:
        job.work.cancel()
        raise  # from the batch's caller, once the rows have stopped
