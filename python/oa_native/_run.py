"""What one run needs, its options, and its result."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, TypedDict, cast

from ._errors import obtain, to_exception
from ._native import ffi, lib
from ._values import NULL, Arguments, Pointer, take_value

Input = Mapping[str, Any] | None
Status = Literal["completed", "suspended", "failed", "pending"]


class Opened(NamedTuple):
    """A graph's objects in C. Each run holds them, so closing the graph cannot pull them away."""

    graph: Pointer
    telemetry: Pointer
    kept: Arguments  # the functions that it calls
    pipeline: Pointer = NULL
    store: Pointer = NULL
    recording: Pointer = NULL


class RunOptions(TypedDict, total=False):
    """As in oa_invoke_options, where `run_id` is called `invocation_id`."""

    metadata: Mapping[str, Any] | None
    run_id: str | None
    correlation_id: str | None
    session_id: str | None
    traceparent: str | None
    max_steps: int
    allow_file_paths: bool
    resume: str | None
    signal_id: str | None
    signals: Mapping[str, Mapping[str, Any]] | None
    answered_by: str | None
    fork: str | None
    fork_from: str | None


class Result(dict[str, Any]):
    """The object that `oa run` prints, with its main keys also as attributes."""

    @property
    def status(self) -> Status:
        return cast(Status, self["status"])

    @property
    def run_id(self) -> str:
        return cast(str, self["run_id"])

    @property
    def state(self) -> dict[str, Any]:
        return cast(dict[str, Any], self["state"])

    @property
    def usage(self) -> dict[str, Any]:
        return cast(dict[str, Any], self["usage"])

    @property
    def signal(self) -> dict[str, Any] | None:
        """The `signal_id` and the `metadata` of what a suspended run waits for."""
        return self.get("signal")

    @property
    def signals(self) -> list[dict[str, Any]]:
        """All that it waits for, of which `signal` is the first."""
        return cast(list[dict[str, Any]], self.get("signals", []))


def invoke_options(opened: Opened, kept: Arguments, given: Input,
                   options: RunOptions) -> tuple[Pointer, Pointer]:
    """Gives the input and the options. For a run that is resumed, what is given is its signal."""
    struct = ffi.new("oa_invoke_options *")
    if given is not None and hasattr(given, "keys"):  # which a data frame's row has too
        given = dict(given)
    for name, value in cast(dict[str, Any], options).items():
        if name not in RunOptions.__annotations__:
            raise TypeError(f"{name!r} is no option of a run: those are "
                            + ", ".join(RunOptions.__annotations__))
        kept.set(struct, "invocation_id" if name == "run_id" else name, value)
    if "resume" in options and not struct.resume:  # which would start a new run, and pay for it
        raise ValueError("the id of the run to resume is None")
    if struct.resume:
        struct.signal = kept.value(given)
        return NULL, struct
    if opened.pipeline:
        struct.labels = lib.oa_value_get(lib.oa_pipeline_describe(opened.pipeline), b"labels")
    if struct.session_id and not opened.store:  # which would forget each turn
        raise ValueError("a session needs a graph that has a `store`")
    return kept.value(given), struct


def conclude(opened: Opened, status: int, outcome: Pointer, error: Pointer) -> Result:
    """Takes the outcome and the error, and raises unless the run completed or is suspended."""
    result = None
    try:
        if outcome:
            made = obtain("oa_value", lib.oa_pipeline_result, opened.pipeline, outcome)
            result = Result(take_value(made))
    finally:
        lib.oa_outcome_free(outcome)
    if result is None or status not in (lib.OA_OK, lib.OA_ERR_SUSPENDED):
        raise to_exception(error, result)
    lib.oa_error_free(error)
    return result
