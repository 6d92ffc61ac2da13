"""Pipeline files with Python's functions and tools, their streams, batches and evaluations."""
import asyncio
import contextvars
import decimal
import os
import threading
from typing import Annotated, Literal

from support import EXAMPLES, PATIENCE_S, Case, count, oa, one_node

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
        with self.assertRaises(TypeError) as caught:
            pipeline.batch([*rows, {"n": object()}])
        self.assertEqual(caught.exception.__notes__, ["in row 3"])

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
