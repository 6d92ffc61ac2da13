"""Python's functions as tools."""

from collections.abc import Callable
from typing import Any

from ._annotations import object_schema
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
        self.description = description or inspect.getdoc(function)
        self.parameters = _parameters_of(function) if parameters is None else parameters
        self.approval = approval

    def _bind(self, kept: Arguments, caller: Caller | None) -> Pointer:
        callback = kept.keep(Callback(lambda given: self.function(**given), self.name, caller))
        options = ffi.new("oa_tool_options *", {
            "name": kept.text(self.name), "description": kept.text(self.description),
            "parameters": kept.value(self.parameters), "data": callback.handle,
            "approval": switch(self.approval)})
        tool = obtain("oa_tool", lib.oa_tool_new, lib.python_tool, options)
        return kept.keep(own(tool, lib.oa_tool_free))


def _parameters_of(function: Callable[..., Any]) -> dict[str, Any]:
    import inspect

    given = inspect.signature(function, eval_str=True).parameters.values()
    if odd := [each.name for each in given
               if each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]:
        raise TypeError(f"{name_of(function)}: a tool's arguments come by name, unlike {odd[0]}; "
                        "give its schema in `parameters`")
    annotations = {each.name: Any if each.annotation is each.empty else each.annotation
                   for each in given}
    try:
        return object_schema(annotations, [each.name for each in given
                                           if each.default is each.empty])
    except TypeError as problem:
        raise TypeError(f"{name_of(function)}: {problem}") from None


@extern
def python_tool(request: Pointer, out: Pointer, err: Pointer) -> Any:
    tool = ffi.from_handle(request.data)
    try:
        out[0] = to_value(tool(from_value(request.arguments)))
        return 0
    except BaseException as exception:
        return failure(err, tool.name, exception)
