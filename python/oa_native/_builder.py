"""Builds a graph from Python's functions."""

import math
import typing
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Self

from ._annotations import field_type, hints_of, is_optional_key, reducer_of, schema_of
from ._callbacks import Callback, name_of
from ._errors import obtain
from ._graph import Graph, open_store, start_telemetry
from ._native import ffi, lib
from ._process import own, use
from ._run import Opened
from ._values import NULL, Arguments, Path, State, to_text, to_value

END = None
Update = Mapping[str, Any] | None
Node = Callable[[State], Update | Awaitable[Update]]
Next = str | Callable[[State], str | None] | None

_REQUIRED = object()
_EMPTY: dict[Any, Any] = {"array": [], "object": {}}


def _default_of(state: type, name: str) -> Any:
    if declared := getattr(state, "__dataclass_fields__", {}).get(name):
        from dataclasses import MISSING

        if declared.default_factory is not MISSING:
            return declared.default_factory()
        return _REQUIRED if declared.default is MISSING else declared.default
    if declared := getattr(state, "model_fields", {}).get(name):  # Pydantic's
        if declared.is_required():
            return _REQUIRED
        return declared.get_default(call_default_factory=True)
    if hasattr(state, "_field_defaults"):  # a NamedTuple
        return state._field_defaults.get(name, _REQUIRED)
    return _REQUIRED if typing.is_typeddict(state) else getattr(state, name, _REQUIRED)


class Builder:
    """Collects nodes. The first is the entry, and compile() reports any mistake in the wiring.

    `state` is a class whose annotations are the fields. One without a default is a required input.
    Each node's `next` is a node's name, END, or a function of the state that gives one of those.
    """

    def __init__(self, state: type, name: str | None = None) -> None:
        use()
        self._builder = own(lib.oa_builder_new(to_text(name or state.__name__)),
                            lib.oa_builder_free)
        self._kept = Arguments()
        self._has_entry = False
        self._inner_telemetry: list[Any] = []
        for field, annotation in hints_of(state).items():
            try:
                self._add_field(state, field, annotation)
            except TypeError as problem:
                raise TypeError(f"{state.__name__}.{field}: {problem}") from None

    def _add_field(self, state: type, name: str, annotation: Any) -> None:
        options = ffi.new("oa_field_options *")
        schema, default = schema_of(annotation, is_field=True), _default_of(state, name)
        reducer, is_nullable = reducer_of(annotation), False
        if typing.is_typeddict(state) and is_optional_key(state, name, annotation):
            # The state always has every field, and a reducer needs something to add to.
            default = _EMPTY.get(schema.get("type")) if reducer else None
            is_nullable = default is None
        if default is not _REQUIRED:
            options.default_value = self._kept.keep(ffi.gc(to_value(default), lib.oa_value_free))
        if reducer:
            options.reducer = lib.oa_reducer_find(to_text(reducer.name))
            if not options.reducer:
                raise TypeError(f"there is no reducer {reducer.name!r}")
            options.max_len, options.key = reducer.max_len, self._kept.text(reducer.key)
        lib.oa_builder_add_field(self._builder, to_text(name),
                                 to_text(field_type(schema, is_nullable)), options)

    def _handle(self, function: Callable[[State], Any], name: str) -> Any:
        return self._kept.keep(Callback(function, name)).handle

    def _inner(self, graph: Graph) -> Any:
        if graph._telemetry is not None and graph._telemetry not in self._inner_telemetry:
            self._inner_telemetry.append(graph._telemetry)
        self._kept.keep(graph)  # whose last reference would close it, and write its recording
        return self._kept.keep(graph._opened()).graph

    def _wire(self, name: str, next: Next) -> Self:
        if not self._has_entry:
            lib.oa_builder_set_entry(self._builder, to_text(name))
            self._has_entry = True
        if next is END:
            lib.oa_builder_add_end_edge(self._builder, to_text(name))
        elif isinstance(next, str):
            lib.oa_builder_add_edge(self._builder, to_text(name), to_text(next))
        else:
            lib.oa_builder_add_conditional_edge(
                self._builder, to_text(name), ffi.addressof(lib, "bridge_route"),
                self._handle(next, f"the edge from {name}"))
        return self

    def _wrap(self, name: str, middleware: Any) -> None:
        lib.oa_builder_add_middleware(self._builder, to_text(name), middleware)
        lib.oa_middleware_free(middleware)

    def node(self, function: Node, *, name: str | None = None, next: Next = END,
             attempts: int = 1, timeout_s: float | None = None) -> Self:
        """Adds a function that takes the state, and returns the fields that it changes.

        A transient failure is tried up to `attempts` times, each with `timeout_s` of its own.
        """
        name = name or name_of(function)
        lib.oa_builder_add_node(self._builder, to_text(name), ffi.addressof(lib, "bridge_node"),
                                self._handle(function, name))
        if attempts > 1:
            options = ffi.new("oa_retry_options *", {"max_attempts": attempts})
            self._wrap(name, lib.oa_middleware_new_retry(options))
        if timeout_s is not None:
            self._wrap(name, lib.oa_middleware_new_timeout(math.ceil(timeout_s * 1000)))
        return self._wire(name, next)

    def subgraph(self, name: str, graph: Graph, *, inputs: Mapping[str, str] | None = None,
                 outputs: Mapping[str, str] | None = None, next: Next = END) -> Self:
        """Adds a graph or a pipeline as a node. Each map is from a field that is set to its source.

        Without `outputs`, the fields of the same name come out.
        """
        kept = self._kept
        options = ffi.new("oa_subgraph_options *", {"inputs": kept.value(inputs),
                                                    "outputs": kept.value(outputs)})
        lib.oa_builder_add_subgraph(self._builder, to_text(name), self._inner(graph), options)
        return self._wire(name, next)

    def fan_out(self, name: str, graph: Graph, *, items: str, item: str, collect: str, into: str,
                inputs: Mapping[str, str] | None = None, concurrency: int = 0,
                errors: str | None = None, next: Next = END) -> Self:
        """Runs a graph for each of the list `items`, as its field `item`, on threads.

        The list of their fields `collect` is written to `into`. The first failure fails the node,
        unless `errors` names a list to collect them in.
        """
        kept = self._kept
        options = ffi.new("oa_fan_out_options *", {
            "items_field": kept.text(items), "item_field": kept.text(item),
            "collect_field": kept.text(collect), "target_field": kept.text(into),
            "inputs": kept.value(inputs), "concurrency": concurrency,
            "errors_field": kept.text(errors),
            "error_policy": lib.OA_COLLECT if errors else lib.OA_FAIL_FAST})
        lib.oa_builder_add_fan_out(self._builder, to_text(name), self._inner(graph), options)
        return self._wire(name, next)

    def branches(self, name: str, functions: Mapping[str, Node], *, errors: str | None = None,
                 next: Next = END) -> Self:
        """Runs several functions at once, and merges what they return in the order given."""
        options = ffi.new("oa_branches_options *", {
            "errors_field": self._kept.text(errors),
            "error_policy": lib.OA_COLLECT if errors else lib.OA_FAIL_FAST})
        lib.oa_builder_add_branches(self._builder, to_text(name), options)
        for branch, function in functions.items():
            options = ffi.new("oa_branch_options *", {"call": ffi.addressof(lib, "bridge_node"),
                                                      "data": self._handle(function, branch)})
            lib.oa_builder_add_branch(self._builder, to_text(name), to_text(branch), options)
        return self._wire(name, next)

    def compile(self, *, store: Path | None = None,
                telemetry: Mapping[str, Any] | bool | None = None) -> Graph:
        """`store` keeps the runs and sessions. `telemetry` is as in a pipeline file.

        It holds for the graphs inside this one too, so by default it is theirs.
        """
        if telemetry is None and self._inner_telemetry:
            telemetry, *others = self._inner_telemetry
            if others:
                raise ValueError("the graphs inside this one have different telemetry settings, "
                                 "and a run has only one set: give compile() `telemetry`")
        if opened := open_store(store):
            lib.oa_builder_set_checkpointer(self._builder, opened)
            lib.oa_builder_set_resume_mode(self._builder, lib.OA_RESUME_TREE)
            lib.oa_builder_set_session_store(self._builder, opened, NULL)
        graph = own(obtain("oa_graph", lib.oa_builder_compile, self._builder), lib.oa_graph_free)
        options = ffi.new("oa_telemetry_options *", {"graph": graph,
                                                     "settings": self._kept.value(telemetry)})
        return Graph(Opened(graph, start_telemetry(NULL, options), self._kept, store=opened),
                     telemetry)
