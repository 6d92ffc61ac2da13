"""Python's functions as tools."""

import sys
import types
import typing
from collections.abc import Callable
from typing import Any

from ._annotations import object_schema, revive, schema_of
from ._callbacks import Callback, Caller, extern, failure, name_of
from ._errors import obtain
from ._native import ffi, lib
from ._process import own
from ._values import Arguments, Pointer, from_value, switch, to_value


class Tool:
    """A function that a model or a `tool` node may call, with its arguments by name.

    The description is its docstring, and the schema comes from its annotations. With `approval`,
    each call suspends the run until a person has answered.
    """

    def __init__(self, function: Callable[..., Any], *, name: str | None = None,
                 description: str | None = None, parameters: dict[str, Any] | None = None,
                 approval: bool = False) -> None:
        import inspect  # which is slow to import

        self.function = function
        self.name = name or name_of(function)
        self.description = description or inspect.getdoc(getattr(function, "func", function))
        self.approval = approval
        self._hints: dict[str, Any] = {}
        if parameters is None:
            try:
                self._hints, required = _parameters_of(function)
                parameters = object_schema({name: schema_of(each)
                                            for name, each in self._hints.items()}, required)
            except (TypeError, NameError) as problem:
                raise TypeError(f"{name_of(function)}: {problem}; or give its schema in "
                                "`parameters`") from None
        self.parameters = parameters

    def _call(self, arguments: dict[str, Any]) -> Any:
        return self.function(**{name: revive(self._hints.get(name, Any), value)
                                for name, value in arguments.items()})

    def _bind(self, kept: Arguments, caller: Caller | None) -> Pointer:
        callback = kept.keep(Callback(self._call, self.name, caller))
        options = ffi.new("oa_tool_options *", {
            "name": kept.text(self.name), "description": kept.text(self.description),
            "parameters": kept.value(self.parameters), "data": callback.handle,
            "approval": switch(self.approval)})
        tool = obtain("oa_tool", lib.oa_tool_new, lib.python_tool, options)
        return kept.keep(own(tool, lib.oa_tool_free))


def _parameters_of(function: Callable[..., Any]) -> tuple[dict[str, Any], list[str]]:
    """Their annotations, and the names of those that have no default."""
    import inspect

    fixed = getattr(function, "keywords", {})  # by functools.partial, and so not for a model to set
    given = [each for each in inspect.signature(function).parameters.values()
             if each.name not in fixed]
    if odd := [each.name for each in given
               if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]:
        raise TypeError(f"a tool's arguments come by name, unlike {odd[0]}")
    # Only these are evaluated, since the result's may name what a type checker alone imports.
    holder = types.SimpleNamespace(__annotations__={
        each.name: Any if each.annotation is each.empty else each.annotation for each in given})
    written = inspect.unwrap(getattr(function, "func", function))
    names = getattr(written, "__globals__", None) or vars(sys.modules[written.__module__])
    return (typing.get_type_hints(holder, names, include_extras=True),
            [each.name for each in given if each.default is each.empty])


@extern
def python_tool(request: Pointer, out: Pointer, err: Pointer) -> Any:
    tool = ffi.from_handle(request.data)
    try:
        out[0] = to_value(tool(from_value(request.arguments)))
        return 0
    except BaseException as exception:
        return failure(err, tool.name, exception)
