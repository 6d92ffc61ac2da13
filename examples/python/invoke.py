"""Runs a pipeline file from Python, through ctypes alone.

    python3 invoke.py ../../build/libopenarmature.so ../triage/pipeline.yaml '{"text": "Down"}'
"""
import json
import sys
from contextlib import ExitStack
from ctypes import CDLL, byref, c_char_p, c_size_t, c_void_p
from typing import Any

oa = CDLL(sys.argv[1])
oa.oa_pipeline_graph.restype = oa.oa_outcome_state.restype = c_void_p
oa.oa_error_summary.restype = oa.oa_value_string.restype = c_char_p
DEFAULTS = (None, c_size_t(0))  # where a `_sized` function takes its options and their size


def make(owner: ExitStack, kind: str, function: Any, *arguments: Any) -> c_void_p:
    """Calls a function that ends with `out, err`. The owner frees what it gives."""
    out, error = c_void_p(), c_void_p()
    status = function(*arguments, byref(out), byref(error))
    owner.callback(getattr(oa, f"oa_{kind}_free"), out)
    owner.callback(oa.oa_error_free, error)
    if status != 0:
        raise RuntimeError(oa.oa_error_summary(error).decode())
    return out


def run(path: str, fields: dict[str, Any]) -> Any:
    text = json.dumps(fields).encode()
    with ExitStack() as owner:
        pipeline = make(owner, "pipeline", oa.oa_pipeline_load_sized, path.encode(), *DEFAULTS)
        graph = c_void_p(oa.oa_pipeline_graph(pipeline))
        given = make(owner, "value", oa.oa_value_parse_json, text, c_size_t(len(text)))
        outcome = make(owner, "outcome", oa.oa_graph_invoke_sized, graph, given, *DEFAULTS)
        state = c_void_p(oa.oa_outcome_state(outcome))
        return json.loads(oa.oa_value_string(make(owner, "value", oa.oa_value_to_json, state, 0)))


if __name__ == "__main__":
    print(run(sys.argv[2], json.loads(sys.argv[3])))
