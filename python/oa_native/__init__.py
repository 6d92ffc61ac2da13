"""Python bindings for openarmature-c. docs/python.md is the manual.

    import oa_native as oa

    with oa.Pipeline("triage.yaml", store="runs.db") as triage:
        print(triage.run({"text": "Checkout is down"}).state)

Every rule is in the C library. These modules convert values, and keep Python's threads, signals and
exceptions in step with it.
"""

from ._annotations import Reducer
from ._batch import Batch, diff
from ._builder import END, Builder
from ._errors import Error
from ._graph import Graph
from ._native import ffi as _ffi, lib as _lib
from ._pipeline import Pipeline
from ._run import Result
from ._step import Step, check_cancelled, step, suspend
from ._stream import Event
from ._tool import Tool
from ._values import State

__version__: str = _ffi.string(_lib.oa_version()).decode()
__all__ = ["END", "Batch", "Builder", "Error", "Event", "Graph", "Pipeline", "Reducer", "Result",
           "State", "Step", "Tool", "check_cancelled", "diff", "step", "suspend"]
