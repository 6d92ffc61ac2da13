"""Graphs of Python's functions: values, wiring, durability, errors and telemetry."""
import contextvars
import copy
import dataclasses
import datetime
import gc
import http.server
import os
import pickle
import threading
import traceback
import weakref
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict
from unittest import mock

from support import PATIENCE_S, Case, Counter, count, oa, one_node


class Anything:
    given: Any = None
    seen: Any = None


class Values(Case):
    def echo(self, given):
        graph = one_node(lambda state: {"seen": state["given"]}, Anything)
        return graph.run({"given": given}).state["seen"]

    def test_each_kind_comes_back_as_it_went(self):
        for given in (None, True, 0, -2**63, 2**63 - 1, 1.0, 0.1, 1e300, "", "Köln\0\U0001F600",
                      [], {}, {"b": [1, 2.0, None], "a": {"": "\0"}}):
            self.assertEqual(repr(self.echo(given)), repr(given))

    def test_usual_objects_become_plain(self):
        point = dataclasses.make_dataclass("Point", ["x"])(1)
        self.assertEqual(self.echo([(1, 2), Path("a/b"), datetime.date(2020, 1, 2), point]),
                         [[1, 2], "a/b", "2020-01-02", {"x": 1}])

    def test_what_cannot_travel_is_refused(self):
        loop = []
        loop.append(loop)
        for given, kind in ((object(), TypeError), (b"x", TypeError), (float("nan"), ValueError),
                            (loop, ValueError), ("\ud800", UnicodeEncodeError)):
            with self.subTest(kind), self.assertRaises(kind):
                self.echo(given)

    def test_a_state_may_be_kept_and_copied(self):
        kept = []
        with one_node(kept.append) as graph:
            graph.run({"n": 7})
        self.assertEqual([kept[0], copy.copy(kept[0]), pickle.loads(pickle.dumps(kept[0]))],
                         [{"n": 7}] * 3)
        self.assertNotIn("m", kept[0])


class Wiring(Case):
    def test_a_loop_with_a_reducer(self):
        @dataclasses.dataclass
        class Log:
            limit: int
            log: Annotated[list[int], oa.Reducer("bounded_append", max_len=2)] = dataclasses.field(
                default_factory=list)
            n: int = 0

        graph = oa.Builder(Log).node(count, next="note").node(
            lambda state: {"log": [state["n"]]}, name="note",
            next=lambda state: "count" if state["n"] < state["limit"] else oa.END).compile()
        self.assertEqual(graph.run({"limit": 3}).state, {"limit": 3, "log": [2, 3], "n": 3})
        self.assertIn("count", graph.mermaid())
        with self.assertRaisesRegex(oa.Error, "limit"):
            graph.run()

    def test_annotations_are_checked_types(self):
        class Item(TypedDict):
            id: int
            note: NotRequired[str]

        class Order(TypedDict):
            items: list[Item]
            totals: dict[str, float] | None
            kind: Literal["a", "b"]

        graph = one_node(lambda state: None, Order)
        good = {"items": [{"id": 1}], "totals": None, "kind": "a"}
        self.assertEqual(graph.run(good).state, good)
        for wrong in ({"items": [{"id": "1"}]}, {"totals": {"a": "b"}}, {"kind": 1}):
            with self.subTest(wrong), self.assertRaises(oa.Error) as caught:
                graph.run(good | wrong)
            self.assertEqual(caught.exception.category, "state_validation_error")

    def test_mistakes_name_their_place(self):
        for annotation in (set[int], Annotated[list, oa.Reducer("apend")], Annotated[list, max]):
            with self.assertRaisesRegex(TypeError, "^State.field: "):
                oa.Builder(type("State", (), {"__annotations__": {"field": annotation}}))
        with self.assertRaisesRegex(oa.Error, "nowhere"):
            one_node(count, next="nowhere")
        with self.assertRaisesRegex(TypeError, "'meta' is no option"):
            one_node(count).run(meta={})
        with self.assertRaisesRegex(TypeError, "work must return a dict or None, not int"):
            one_node(lambda state: 5).run()
        with self.assertRaisesRegex(ValueError, "is None"):
            one_node(count).resume(None)
        with self.assertRaisesRegex(ValueError, "a session needs"):
            oa.Builder(Counter).node(count).compile().run(session_id="s")

    def test_instances_and_branches_overlap(self):
        class Many:
            items: list[int]
            results: list[int] = []
            n: int = 0
            left: str = ""
            right: str = ""

        together = threading.Barrier(2, timeout=PATIENCE_S)

        def meeting(function):
            return lambda state: (together.wait(), function(state))[1]

        builder = oa.Builder(Many)
        builder.fan_out("each", one_node(meeting(count)), items="items", item="n", collect="n",
                        into="results", next="both")
        builder.branches("both", {"l": meeting(lambda state: {"left": "l"}),
                                  "r": meeting(lambda state: {"right": "r"})}, next="inner")
        builder.subgraph("inner", one_node(count), inputs={"n": "n"})
        graph = builder.compile()
        del builder
        gc.collect()
        self.assertEqual(graph.run({"items": [1, 5], "n": 2}).state,
                         {"items": [1, 5], "results": [2, 6], "n": 3, "left": "l", "right": "r"})

    def test_each_instance_has_the_callers_context(self):
        class Many:
            items: list[int] = [0, 0]

        user, together = contextvars.ContextVar("user"), threading.Barrier(2, timeout=PATIENCE_S)
        user.set(5)
        each = one_node(lambda state: (together.wait(), {"n": user.get()})[1])
        graph = oa.Builder(Many).fan_out("each", each, items="items", item="n", collect="n",
                                         into="items").compile()
        self.assertEqual(graph.run().state, {"items": [5, 5]})

    def test_a_graph_that_is_dropped_lets_go_of_its_functions(self):
        def function(state):
            return None

        graph, alive = one_node(function), weakref.ref(function)
        list(graph.stream())
        del graph, function
        gc.collect()
        gc.collect()
        self.assertIsNone(alive())


class Durability(Case):
    def test_suspend_resume_and_fork(self):
        def ask(state):
            oa.suspend("number", {"why": oa.step().metadata["tenant"]})

        def build():
            builder = oa.Builder(Counter).node(ask, next="count").node(count)
            return builder.compile(store=self.folder / "runs.db")

        with build() as graph:
            paused = graph.run(run_id="r", metadata={"tenant": "acme"})
        self.assertEqual(os.listdir(self.folder).count("runs.db-wal"), 0)
        self.assertEqual((paused.status, paused.run_id, paused.signal["metadata"]),
                         ("suspended", "r", {"why": "acme"}))
        with self.assertRaisesRegex(oa.Error, "closed"):
            graph.run()
        with build() as graph:
            self.assertEqual(graph.resume("r", {"n": 4}).state, {"n": 5})
            self.assertEqual(graph.fork("r", "count", {"n": 10}).state, {"n": 11})
            self.assertEqual(graph.history("r")["steps"][-1]["writes"], {"n": 5})

    def test_instances_wait_side_by_side(self):
        class Many:
            items: list[int]

        def ask(state):
            oa.suspend(f"item-{state['n']}", expires_s=3600)

        graph = oa.Builder(Many).fan_out("each", one_node(ask), items="items", item="n",
                                         collect="n", into="items").compile(store=":memory:")
        paused = graph.run({"items": [1, 2, 3]})
        ids = [wait["signal_id"] for wait in paused.signals if wait["expires_at"]]
        self.assertEqual(len(ids), 3)
        self.assertEqual(len(graph.resume(paused.run_id, {"n": 20}, signal_id=ids[1]).signals), 2)
        *_, last = graph.stream(resume=paused.run_id, answered_by="Ada",
                                signals={ids[0]: {"n": 10}, ids[2]: {"n": 30}})
        self.assertEqual(last.result.state, {"items": [10, 20, 30]})
        self.assertIn("Ada", str(graph.history(paused.run_id)["steps"]))

    def test_a_session_goes_on(self):
        graph = one_node(count)
        self.assertEqual([graph.run(session_id=each).state["n"] for each in "aab"], [1, 2, 1])


class Errors(Case):
    def test_a_functions_exception_comes_back_and_its_run_can_be_resumed(self):
        prices = {}

        def look_up(state):
            return {"n": prices["tea"]}

        graph = one_node(look_up)
        try:
            graph.run()
        except KeyError as caught:
            error, frames = caught.oa_error, traceback.extract_tb(caught.__traceback__)
        self.assertEqual(frames[-1].name, "look_up")
        self.assertEqual((error.category, error.message), ("node_exception", "'tea'"))
        self.assertNotIn("tea", str(error))
        prices["tea"] = 3
        self.assertEqual(graph.resume(error.result.run_id).state, {"n": 3})

    def test_so_does_one_that_is_frozen(self):
        frozen = dataclasses.make_dataclass("Frozen", [], bases=(Exception,), frozen=True)

        def fails(state):
            raise frozen

        self.assertRaises(frozen, one_node(fails).run)

    def test_so_does_that_of_an_edge_and_of_an_instance(self):
        class Many:
            items: list[int] = [1, 2]

        with self.assertRaises(ZeroDivisionError):
            one_node(count, next=lambda state: 1 / 0).run()
        with self.assertRaises(ZeroDivisionError):
            oa.Builder(Many).fan_out("each", one_node(lambda state: 1 / 0), items="items", item="n",
                                     collect="n", into="items").compile().run()

    def test_only_a_transient_failure_is_retried(self):
        def flaky(state):
            if oa.step().attempt < 2:
                raise oa.Error("no answer", category="down", transient=bool(state["n"]))
            return {"n": oa.step().attempt}

        graph = one_node(flaky, attempts=3)
        self.assertEqual(graph.run({"n": 1}).state, {"n": 2})
        with self.assertRaisesRegex(oa.Error, "no answer") as caught:
            graph.run()
        self.assertEqual(caught.exception.result["error"]["category"], "down")

    def test_a_timeout_stops_a_loop_that_checks(self):
        def spin(state):
            while True:
                oa.check_cancelled()

        with self.assertRaises(oa.Error) as caught:
            one_node(spin, timeout_s=0.01).run()
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.category, error.transient), ("node_timeout", True))
        with self.assertRaisesRegex(oa.Error, "only a node or a tool"):
            oa.check_cancelled()


class Telemetry(Case):
    def exported(self, nest=None, **options):
        bodies = []

        class Collector(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *arguments):
                pass

        def fails(state):
            raise ValueError("the-private-text")

        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Collector))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        self.addCleanup(server.shutdown)
        with mock.patch.dict(os.environ, OTEL_EXPORTER_OTLP_COMPRESSION="none",
                             OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{server.server_port}"):
            builder = oa.Builder(Counter)
            if nest:
                builder.subgraph("inner", nest(fails))
            else:
                builder.node(fails)
            with builder.compile(**options) as graph:
                self.assertRaises(ValueError, graph.run, metadata={"tenant": "acme"})
        return b"".join(bodies)

    def test_a_graph_exports_under_its_settings(self):
        self.assertIn(b"the-private-text", self.exported())
        withheld = self.exported(telemetry={"otel": {"disable_exception_message": True}})
        self.assertIn(b"acme", withheld)
        self.assertIn(b"ValueError", withheld)
        self.assertNotIn(b"the-private-text", withheld)
        self.assertEqual(self.exported(telemetry=False), b"")

    def test_a_pipeline_inside_a_graph_is_exported_once_under_its_settings(self):
        def nest(settings):
            return lambda fails: self.pipeline(f"""
                state: {{n: {{type: int, default: 0}}}}
                telemetry: {settings}
                entry: work
                nodes: {{work: {{call: fails}}}}
            """, functions={"fails": fails})

        withheld = self.exported(nest("{otel: {disable_exception_message: true}}"))
        self.assertIn(b"ValueError", withheld)
        self.assertNotIn(b"the-private-text", withheld)
        self.assertEqual(self.exported(nest("false")), b"")
        self.assertEqual(self.exported(nest("{}"), telemetry=False), b"")
        builder = oa.Builder(Counter).subgraph("a", nest("false")(count), next="b")
        with self.assertRaisesRegex(ValueError, "different telemetry settings"):
            builder.subgraph("b", nest("{}")(count)).compile()
