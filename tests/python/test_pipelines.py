"""Pipeline files with Python's functions and tools, their streams, batches and evaluations."""
import asyncio
import contextvars
import decimal
import gc
import os
import sys
import threading
from typing import Annotated, Literal
from unittest import mock

import numpy
import pandas
from support import EXAMPLES, PATIENCE_S, ROOT, Case, Counter, count, oa, one_node

AGENT = """
    state: {reply: {type: string, default: ""}}
    models:
      m:
        replies:
          - {when: {role: user}, tool_calls: [{name: price, arguments: {item: tea}}]}
          - {when: {contains: out of stock}, text: There is none.}
          - {text: It costs three.}
    entry: help
    nodes: {help: {agent: {model: m, user: hi, tools: [price], into: reply, stream: true}}}
"""
DOUBLE = """
    state: {n: int, twice: {type: int, default: 0}}
    output: [twice]
    entry: work
    nodes: {work: {call: double}}
"""
ECHO = """
    state:
      id: {type: string, default: ""}
      day: {type: string, default: ""}
      rest: {type: any, default: null}
    entry: work
    nodes: {work: {call: nothing}}
"""


def price(item: str):
    return 3


def double(state):
    if state["n"] == 13:
        raise LookupError("unlucky")
    return {"twice": 2 * state["n"]}


class Tools(Case):
    def test_the_schema_comes_from_the_annotations(self):
        def search(query: Annotated[str, "What to find"], sort: Literal["new", "best"] = "new",
                   *, tags: "list[str] | None" = None):
            """Finds pages."""

        tool = oa.Tool(search)
        self.assertEqual((tool.name, tool.description), ("search", "Finds pages."))
        self.assertEqual(tool.parameters, {
            "type": "object", "required": ["query"], "additionalProperties": False, "properties": {
                "query": {"type": "string", "description": "What to find"},
                "sort": {"type": "string", "enum": ["new", "best"]},
                "tags": {"anyOf": [{"type": "array", "items": {"type": "string"}},
                                   {"type": "null"}]}}})
        with self.assertRaisesRegex(TypeError, "unlike rest"):
            oa.Tool(lambda *rest: None)

    def test_a_stream_shows_the_tool_and_the_tokens(self):
        events = list(self.pipeline(AGENT, tools=[price]).stream())
        self.assertEqual("".join(event.text for event in events), "It costs three.")
        self.assertEqual([(event.kind, event.fields["tool_name"]) for event in events
                          if event.kind.startswith("tool_")],
                         [("tool_started", "price"), ("tool_completed", "price")])
        self.assertEqual(events[0].fields["run_id"], events[-1].result.run_id)
        self.assertEqual(events[-1].result.state, {"reply": "It costs three."})

    def test_the_model_hears_of_an_exception(self):
        def price(item):
            raise LookupError("out of stock")

        self.assertEqual(self.pipeline(AGENT, tools=[price]).run().state["reply"], "There is none.")

    def test_approval(self):
        calls = []
        tool = oa.Tool(lambda item: calls.append(item), name="price", approval=True)
        agent = self.pipeline(AGENT, tools=[tool], store=":memory:")
        paused = agent.run()
        self.assertEqual((paused.status, calls), ("suspended", []))
        agent.resume(paused.run_id, {"signal_id": paused.signal["signal_id"],
                                     "decision": "approve"})
        self.assertEqual(calls, ["tea"])

    def test_a_recording_is_written_on_closing_and_replayed(self):
        path = self.folder / "calls.jsonl"
        with self.pipeline(AGENT, tools=[price], record=path) as agent:
            agent.run()
        replaying = self.pipeline(AGENT, tools=[oa.Tool(lambda item: self.fail(), name="price",
                                                        parameters=oa.Tool(price).parameters)],
                                  replay=path)
        self.assertEqual(replaying.run().state["reply"], "It costs three.")

    def nest(self, text, **options):
        (self.folder / "p.yaml").write_text(text)
        inner = oa.Pipeline(self.folder / "p.yaml", **options)
        return oa.Builder(Counter).node(count, next="inner").subgraph("inner", inner)

    def test_a_pipeline_inside_a_graph_records_and_replays(self):
        path, calls = self.folder / "calls.jsonl", []
        tools = [oa.Tool(lambda item: calls.append(item), name="price")]
        for mode in ("record", "replay"):
            with self.nest(AGENT, tools=tools, **{mode: path}).compile() as graph:
                graph.run()
            self.assertEqual(calls, ["tea"])

    def test_it_keeps_no_more_and_shares_no_more_there(self):
        graph = self.nest(AGENT + "    record: false\n    isolate_by: [team]\n",
                          tools=[price]).compile(store=":memory:")
        counts = [graph.run(session_id="s", metadata=metadata).state["n"] for metadata in (
            {"team": "a"}, {"team": "a"}, {"team": "b"}, {"team": "a", "tenant": "t"})]
        self.assertEqual(counts, [1, 2, 1, 1])
        recording = self.nest(AGENT, tools=[price]).compile(store=":memory:")
        self.assertEqual([any("calls" in step for step in each.history(each.run().run_id)["steps"])
                          for each in (recording, graph)], [True, False])

    def test_a_mistake_in_the_file_is_located(self):
        with self.assertRaisesRegex(oa.Error, r"p\.yaml:5:\d+: .*double") as caught:
            self.pipeline(DOUBLE)
        self.assertEqual(caught.exception.status, "invalid")


class Streams(Case):
    def test_leaving_a_stream_cancels_its_run(self):
        graph = one_node(count, next="work")
        stream = graph.stream(run_id="r")
        self.assertEqual(next(e for e in stream if e.kind == "node_completed").state, {"n": 1})
        stream.close()
        history = graph.history("r")
        self.assertEqual((history["status"], history["live"]), ("cancelled", False))
        self.assertLess(history["state"]["n"], 256)

    def test_a_failure_is_an_event_and_then_raised(self):
        events = []
        with self.assertRaises(ZeroDivisionError):
            events.extend(one_node(lambda state: 1 / 0).stream())
        self.assertEqual(events[-1].error.category, "node_exception")

    def test_a_stream_that_is_collected_by_its_own_node_does_not_wait_for_it(self):
        dropped, collected = threading.Event(), threading.Event()

        def collect(state):
            dropped.wait()
            gc.collect()
            collected.set()

        gc.disable()
        self.addCleanup(gc.enable)
        cycle = [one_node(collect).stream()]
        cycle.append(cycle)
        next(cycle[0])
        with mock.patch("oa_native._graph.STOP_PATIENCE_S", 2 * PATIENCE_S):
            del cycle
            dropped.set()
            self.assertTrue(collected.wait(PATIENCE_S))

    def test_no_descriptor_is_left(self):
        graph = oa.Builder(type("Empty", (), {})).node(lambda state: None).compile()
        before = len(os.listdir("/proc/self/fd"))
        for _ in range(20):
            list(graph.stream())
            next(graph.stream())
        self.assertLessEqual(len(os.listdir("/proc/self/fd")), before)


class Asyncio(Case):
    def test_coroutines_run_on_the_callers_loop_with_its_context(self):
        user = contextvars.ContextVar("user")

        async def main():
            together = asyncio.Barrier(20)

            async def meet(state):
                await together.wait()
                self.assertEqual(oa.step().run_id, f"r{user.get()}")
                self.assertIs(threading.current_thread(), threading.main_thread())
                return {"n": user.get()}

            async def serve(number):
                user.set(number)
                return (await graph.arun(run_id=f"r{number}")).state["n"]

            graph = one_node(meet)
            return await asyncio.gather(*map(serve, range(20)))

        self.assertEqual(asyncio.run(asyncio.wait_for(main(), PATIENCE_S)), list(range(20)))

    def test_runs_of_the_same_id_keep_their_own_contexts(self):
        user = contextvars.ContextVar("user")

        async def main():
            together = asyncio.Barrier(2)

            async def meet(state):
                await together.wait()

            async def serve(number):
                user.set(number)
                builder = oa.Builder(Counter).node(meet, next="tell")
                graph = builder.node(lambda state: {"n": user.get()}, name="tell").compile()
                return (await graph.arun(run_id="order-1")).state["n"]

            return await asyncio.gather(serve(1), serve(2))

        self.assertEqual(asyncio.run(asyncio.wait_for(main(), PATIENCE_S)), [1, 2])

    def test_a_coroutine_may_make_a_blocking_call_or_exit(self):
        async def inner(state):
            return {"n": 1}

        async def outer(state):
            return one_node(inner).run().state

        async def leave(state):
            sys.exit(3)

        self.assertRaises(SystemExit, one_node(leave).run)
        self.assertEqual(one_node(outer).run().state, {"n": 1})

    def test_a_coroutine_has_cleaned_up_when_its_cancelled_run_returns(self):
        log, begun = [], asyncio.Event()

        async def hang(state):
            begun.set()
            try:
                await asyncio.Event().wait()
            finally:
                await asyncio.sleep(0.01)
                log.append(oa.step().node)

        async def main():
            task = asyncio.create_task(one_node(hang).arun())
            await begun.wait()
            task.cancel()
            await asyncio.wait([task])
            self.assertEqual(log, ["work"])

        asyncio.run(main())

    def test_a_blocking_run_awaits_coroutines_too(self):
        async def ask(state):
            await asyncio.sleep(0)
            oa.suspend("number")

        async def main():
            paused = graph.run()
            self.assertEqual((await graph.aresume(paused.run_id, {"n": 2})).state, {"n": 2})
            self.assertEqual((await graph.afork(paused.run_id, "work")).status, "suspended")

        graph = one_node(ask)
        asyncio.run(main())

    def test_cancelling_the_task_cancels_the_run_and_its_coroutine(self):
        async def main():
            begun, ended = asyncio.Event(), asyncio.Event()

            async def hang(state):
                begun.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    ended.set()

            graph = one_node(hang)
            batch = self.pipeline(DOUBLE, functions={"double": hang})
            for work in (graph.arun(run_id="r"), batch.abatch([{"n": 1}])):
                task = asyncio.create_task(work)
                await begun.wait()
                task.cancel()
                with self.assertRaises(asyncio.CancelledError):
                    await task
                await ended.wait()
                begun.clear()
                ended.clear()
            self.assertEqual(graph.history("r")["status"], "cancelled")

        asyncio.run(asyncio.wait_for(main(), PATIENCE_S))

    def test_a_stream_and_an_evaluation(self):
        async def price(item):
            return 3

        async def cheap(state):
            return "three" in state["reply"]

        async def main():
            agent = self.pipeline(AGENT, tools=[price])
            self.assertEqual("".join([event.text async for event in agent.astream()]),
                             "It costs three.")
            scored = await agent.aevaluate([{"reply": "x"}], [cheap], columns={"reply": "reply"})
            self.assertEqual(scored["checks"]["cheap"]["mean"], 1)

        asyncio.run(main())


class Tables(Case):
    def test_each_row_has_a_result_in_its_place(self):
        rows = ({"N": n, "tenant": "acme"} for n in (1, 13, float("nan"), 4.0, "5"))
        heard = []
        with self.assertLogs("oa_native") as logs:
            batch = self.pipeline(DOUBLE, functions=[double]).batch(
                rows, metadata_columns={"tenant": "tenant"}, progress=heard.append)
        self.assertEqual(batch.outputs, [{"twice": 2}, {}, {}, {"twice": 8}, {"twice": 10}])
        self.assertEqual([result["error"]["category"] for result in batch.results[1:3]],
                         ["node_exception", "invalid_row"])
        self.assertEqual(batch.results[0]["metadata"]["tenant"], "acme")
        self.assertEqual((batch.summary["failed"], heard[-1]["ended"]), (2, True))
        self.assertIn('raise LookupError("unlucky")', "".join(logs.output))

    def test_a_batch_with_an_output_continues(self):
        seen = []
        pipeline = self.pipeline(DOUBLE, store=self.folder / "runs.db", functions={
            "double": lambda state: seen.append(state["n"]) or double(state)})
        rows, output = [{"n": 1}, {"n": 2}], self.folder / "out.jsonl"
        first = pipeline.batch(rows, output, limit=1)
        self.assertEqual([result.status for result in first.results], ["completed", "pending"])
        self.assertEqual(pipeline.batch(rows, output).outputs, [{"twice": 2}, {"twice": 4}])
        self.assertEqual(seen, [1, 2])
        with self.assertRaisesRegex(oa.Error, "with `allow_changes`, 1 of"):
            pipeline.batch([{"n": 3}], output)

    def test_messages_name_options_as_keywords(self):
        pipeline = self.pipeline(DOUBLE, functions={"double": double})
        with self.assertRaisesRegex(oa.Error, "choose one with `columns`, under the key n$"):
            pipeline.batch([{"other": 1}])
        with self.assertRaisesRegex(oa.Error, '^`columns`: the pipeline has no field "--keep"'):
            pipeline.batch([{"n": 1}], columns={"--keep": "n"})
        with self.assertRaisesRegex(oa.Error, "^`no_wait` needs `provider_batch`$"):
            pipeline.batch([{"n": 1}], no_wait=True)

    def test_a_batch_can_go_through_a_vendors_batch_api(self):
        with mock.patch.object(sys, "path", [*sys.path, str(ROOT / "tests/cli")]):
            from vendors import OpenAI
        vendor = self.enterContext(OpenAI())
        pipeline = self.pipeline(f"""
            state: {{text: string}}
            models: {{m: {{base_url: "{vendor.url}", model: m}}}}
            entry: ask
            nodes: {{ask: {{llm: {{model: m, user: "{{{{ text }}}}", into: text}}}}}}
        """, store=self.folder / "runs.db")
        given = [{"text": "a"}], self.folder / "out.jsonl"
        first = pipeline.batch(*given, provider_batch=True, no_wait=True)
        self.assertEqual([result.status for result in first.results], ["pending"])
        self.assertEqual(pipeline.batch(*given, provider_batch=True).outputs, [{"text": "A"}])
        self.assertEqual((vendor.sizes, vendor.direct), ([1], []))

    def test_the_exceptions_of_the_iterator_and_of_progress_come_back(self):
        pipeline = self.pipeline(DOUBLE, functions=[double])
        with self.assertRaises(ZeroDivisionError):
            pipeline.batch({"n": 1 // n} for n in (1, 0))
        with self.assertRaises(ZeroDivisionError):
            pipeline.batch([{"n": 1}], progress=lambda facts: 1 / 0)
        with self.assertRaisesRegex(TypeError, "'repeat' is no option"):
            pipeline.batch([{"n": 1}], repeat=2)
        with self.assertRaisesRegex(OverflowError, "^concurrency"):
            pipeline.batch([{"n": 1}], concurrency=-1)

    def test_an_odd_cell_fails_at_most_its_row(self):
        rows = [{"n": decimal.Decimal(2), "unused": float("inf")}, {"n": float("inf")}]
        pipeline = self.pipeline(DOUBLE, functions=[double])
        self.assertEqual(pipeline.batch(rows).outputs, [{"twice": 4}, {}])
        batch = pipeline.batch([{"n": 1, "photo": b"\xff", "name": "\ud800"}, {"n": b"2"},
                                {"n": [object()]}])
        self.assertEqual(batch.outputs, [{"twice": 2}, {}, {}])
        self.assertIn('column "n": a value of the type bytes', batch.results[1]["error"]["message"])
        with self.assertRaises(TypeError) as caught:
            pipeline.batch([*rows, object()])
        self.assertEqual(caught.exception.__notes__, ["in row 3"])

    def test_a_data_frame_with_gaps(self):
        pipeline = self.pipeline(ECHO, functions={"nothing": lambda state: None})
        frame = pandas.DataFrame({
            "id": [1042, None], "day": pandas.to_datetime(["2020-01-02", None]),
            "rest": [[1.5, numpy.nan], numpy.array([numpy.nan], dtype="float32")],
            "month": pandas.Period("2020-01"), "ratio": [numpy.inf, 1], 0: True})
        self.assertEqual(pipeline.batch(frame).outputs, [
            {"id": "1042", "day": "2020-01-02T00:00:00", "rest": [1.5, None]},
            {"id": "", "day": "", "rest": [None]}])
        rows = [{"id": 2**70, "day": numpy.datetime64("2020-01-02", "ns"), "rest": numpy.int8(3)}]
        self.assertEqual(pipeline.batch(rows).outputs,
                         [{"id": str(2**70), "day": "2020-01-02T00:00:00", "rest": 3}])
        self.assertEqual(pipeline.run(pandas.Series({"id": "a", "rest": pandas.NaT})).state,
                         {"id": "a", "day": "", "rest": None})
        with self.assertRaisesRegex(ValueError, "more than one column 'id'"):
            pipeline.batch(frame[["id", "id"]])

    def test_no_rows_give_no_results(self):
        pipeline = self.pipeline(DOUBLE, functions=[double])
        for name in (None, "out.csv", "out.json", "out.xlsx"):
            batch = pipeline.batch(pandas.DataFrame({"n": []}), name and self.folder / name,
                                   metadata_columns={"tenant": "tenant"})
            self.assertEqual((batch.outputs, batch.summary["rows"]), ([], 0))
        with self.assertRaisesRegex(oa.Error, "has no cases"):
            pipeline.evaluate([], [lambda state: True])

    def test_a_row_may_exit(self):
        with self.assertRaises(SystemExit):
            self.pipeline(DOUBLE, functions={"double": lambda state: sys.exit(4)}).batch([{"n": 1}])

    def test_a_file_of_rows(self):
        with oa.Pipeline(EXAMPLES / "tickets/pipeline.yaml") as tickets:
            batch = tickets.batch(EXAMPLES / "tickets/tickets.csv", budget=1)
        self.assertEqual((batch.summary["completed"], batch.summary["budget"]), (8, 1))

    def test_functions_are_checks(self):
        def right(state, case):
            return state["twice"] == case["expected"]

        def broken(run):
            return run["missing"]

        cases = [{"id": "a", "n": 1, "expected": 2}, {"id": "b", "n": 2, "expected": 5}]
        with self.assertLogs("oa_native") as logs:
            before = self.pipeline(DOUBLE, functions=[double]).evaluate(cases, [right, broken])
        self.assertEqual((before["checks"]["right"]["mean"], before["checks"]["broken"]["errors"]),
                         (0.5, 2))
        self.assertIn('run["missing"]', "".join(logs.output))
        after = self.pipeline(DOUBLE, functions={"double": lambda state: {"twice": 5}}).evaluate(
            cases, [right], minimums={"right": 0.9})
        self.assertTrue(after["failures"])
        difference = oa.diff(before, after)["checks"]["right"]
        self.assertEqual((difference["better"], difference["worse"]), (["b"], ["a"]))


class Files(Case):
    def test_a_path_is_read_only_if_that_is_allowed(self):
        given = {"file": str(EXAMPLES / "invoices/inbox/initech.txt")}
        with oa.Pipeline(EXAMPLES / "invoices/pipeline.yaml") as pipeline:
            with self.assertRaisesRegex(oa.Error, "and not as a path"):
                pipeline.run(given)
            result = pipeline.run(given, allow_file_paths=True)
        self.assertEqual(result.state["invoice"]["total"], 420)
