"""Annotations as programs really write them, here all as strings."""
from __future__ import annotations

import dataclasses
import datetime
import enum
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, ClassVar, NamedTuple, NotRequired, Required, TypedDict

from support import Case, oa, one_node

if TYPE_CHECKING:
    from decimal import Decimal

CALL = """
    state: {result: {type: any, default: null}}
    models: {m: {replies: [{when: {role: user}, tool_calls: [{name: f, arguments: %s}]},
                           {text: done}]}}
    entry: help
    nodes: {help: {agent: {model: m, user: hi, tools: [f], into: result}}}
"""


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@dataclasses.dataclass
class Line:
    size: Size
    count: int = 1


class Filter(TypedDict, total=False):
    since: Required[datetime.date]
    text: str


class Tree(TypedDict):
    children: list[Tree]


class Tools(Case):
    def call(self, function, arguments):
        self.pipeline(CALL % arguments, tools=[oa.Tool(function, name="f")]).run()

    def test_each_argument_arrives_as_its_type(self):
        heard = []

        def order(lines: Sequence[Line], where: Filter, size: Size | str | None = None) -> Decimal:
            heard.append((lines, where, size))

        self.call(order, "{lines: [{size: l, count: 2.0}, {size: s}], where: {since: '2020-01-02'},"
                         " size: s}")
        self.assertEqual(repr(heard), repr([([Line(Size.LARGE, 2), Line(Size.SMALL)],
                                             {"since": datetime.date(2020, 1, 2)}, Size.SMALL)]))
        properties = oa.Tool(order).parameters["properties"]
        self.assertEqual(properties["lines"]["items"], {
            "type": "object", "required": ["size"], "additionalProperties": False, "properties": {
                "size": {"type": "string", "enum": ["s", "l"]}, "count": {"type": "integer"}}})
        self.assertEqual(properties["where"]["required"], ["since"])

    def test_a_model_cannot_set_what_a_partial_has_fixed(self):
        heard = []

        def refund(order: int, tenant: str):
            """Pays back."""
            heard.append(tenant)

        fixed = functools.partial(refund, tenant="acme")
        tool = oa.Tool(fixed)
        self.assertEqual((tool.name, tool.description, list(tool.parameters["properties"])),
                         ("refund", "Pays back.", ["order"]))
        self.call(fixed, "{order: 1, tenant: other}")
        self.call(fixed, "{order: 1}")
        self.assertEqual(heard, ["acme"])

    def test_what_has_no_schema_is_named(self):
        def walk(tree: Tree): ...
        def pay(amount: Decimal): ...

        for function, text in ((walk, "^walk: .* contains itself"), (pay, "^pay: .*'Decimal'")):
            with self.assertRaisesRegex(TypeError, text):
                oa.Tool(function)


class States(Case):
    def test_each_kind_of_class_gives_its_defaults(self):
        @dataclasses.dataclass(slots=True)
        class Slots:
            version: ClassVar[int] = 2
            given: int
            n: int = 3

        class Tuple(NamedTuple):
            given: int
            n: int = 3

        for state in (Slots, Tuple):
            self.assertEqual(one_node(lambda state: None, state).run({"given": 1}).state,
                             {"given": 1, "n": 3})

    def test_a_key_that_is_not_required_keeps_its_reducer(self):
        class State(TypedDict):
            note: NotRequired[str]
            log: NotRequired[Annotated[list[str], oa.Reducer("append")]]

        graph = one_node(lambda state: {"log": ["b"]}, State)
        self.assertEqual(graph.run().state, {"note": None, "log": ["b"]})
        self.assertEqual(graph.run({"log": ["a"]}).state["log"], ["a", "b"])

    def test_a_field_is_of_a_type_that_it_is_read_as(self):
        class Typed:
            size: Size

        class Plain:
            size: str

        with self.assertRaisesRegex(TypeError, "^Typed.size: "):
            oa.Builder(Typed)
        self.assertEqual(one_node(lambda state: None, Plain).run({"size": Size.LARGE}).state,
                         {"size": "l"})
