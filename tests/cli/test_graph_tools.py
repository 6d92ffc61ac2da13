"""Graphs as tools: sub-agents."""
import re

from agents import PAY, AgentTest, calls, pay
from servers import Collector, ModelServer, failure
from support import FILE


def ask(*questions):
    return calls(*(("clerk", {"question": each}) for each in questions))


def clerk(body):
    """Pays the amount that it is asked for, and reports what the tool said."""
    last = body["messages"][-1]
    if last["content"] == "break":
        return failure(400)
    return pay(int(last["content"])) if last["role"] == "user" else "It said " + last["content"]


class GraphTest(AgentTest):
    def desk(self, *replies, tool="", pay_tool="", keys=""):
        self.model = self.enterContext(ModelServer(*replies))
        self.inner = self.enterContext(ModelServer(clerk))
        self.write("pay.sh", PAY)
        price = "price: {input: 1000, output: 2000}"
        self.pipeline(f"""
            state: {{answer: {{type: string, default: ""}}}}
            models:
              m: {{base_url: "{self.model.url}", model: x, {price}}}
              small: {{base_url: "{self.inner.url}", model: y, {price}}}
            tools:
              clerk: {{description: Asks the clerk., graph: office, {tool}}}
              pay: {{command: [./pay.sh], {pay_tool}}}
            graphs:
              office:
                state: {{question: string, report: {{type: string, default: ""}}}}
                entry: work
                nodes:
                  work:
                    agent: {{model: small, user: "{{{{ question }}}}", tools: [pay], into: report}}
            entry: help
            nodes:
              help: {{agent: {{model: m, user: Go, tools: [clerk], into: answer, {keys}}}}}
        """)


class Graphs(GraphTest):
    def test_required_fields_go_in_and_the_others_come_out(self):
        self.desk(ask("5", "6"), "Done")
        result = self.run_file({}, "--id", "r").json
        self.assertEqual((self.told(), self.paid()), (["It said paid\n"] * 2, [5, 6]))
        self.assertEqual(self.model.bodies[0]["tools"][0]["function"]["parameters"],
                         {"type": "object", "properties": {"question": {"type": "string"}},
                          "required": ["question"], "additionalProperties": False})
        self.assertEqual(result["usage"]["input_tokens"], 6 * 10)
        self.assertAlmostEqual(result["usage"]["cost"], 6 * 0.02)
        shown = self.oa("show", "r").out
        self.assertIn("help/tool:clerk/work/tool", shown)
        self.assertEqual(len(re.findall(r"end of help/tool:clerk .*\n  tool clerk", shown)), 2)
        self.assertIn('["office"]', self.oa("graph", FILE).out)

    def test_bind_output_and_the_limit_on_results(self):
        self.desk(calls(("clerk", {})), "Done", keys="max_result_bytes: 24",
                  tool="bind: {question: '{{ meta.n }}'}, output: [question, report]")
        self.state({}, "--meta", "n=7")
        self.assertRegex(self.told()[0], r'^{"question":"7","report"\n\[The result is cut')

    def test_a_file_can_be_bound(self):
        self.desk(calls(("clerk", {})), "Done", tool="bind: {question: '{{ doc }}'}")
        self.edit_file("state: {answer", "state: {doc: file, answer")
        self.edit_file("question: string", "question: file")
        self.edit_file("{{ question }}", "{{ question | text | trim }}")
        self.write("amount.txt", "8")
        self.state({"doc": "amount.txt"})
        self.assertEqual(self.paid(), [8])

    def test_failures_go_to_the_model(self):
        self.desk(calls(("clerk", {"question": "break"}),
                        ("clerk", {"question": "5", "report": "x"}),
                        ("clerk", {"question": "6"})), "Done")
        self.assertEqual(self.state()["answer"], "Done")
        broken, invalid, fine = self.told()
        self.assertIn("HTTP 400", broken)
        self.assertIn("do not fit", invalid)
        self.assertEqual((fine, self.paid()), ("It said paid\n", [6]))

    def test_a_spent_budget_and_a_failed_bind_stop_the_caller(self):
        self.desk(ask("5"), "Done")
        self.edit_file("model: y, price: {input: 1000,", "model: y, price: {input: 10000000,")
        self.write("rows.jsonl", '{"answer": ""}\n')
        result = self.oa("batch", FILE, "rows.jsonl", "--output", "out.jsonl", "--budget", "10",
                         status=3)
        self.assertIn("budget", result.err)
        self.assertEqual((len(self.model.bodies), len(self.inner.bodies)), (1, 0))
        self.desk(ask("5"), "Done", pay_tool="bind: {tenant: '{{ meta.tenant }}'}")
        self.assertIn("cannot bind", self.error()["message"])

    def test_spans_nest_under_the_call(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel())
        self.desk(ask("5"), "Done")
        self.state()
        spans = {each["span_id"]: each for each in collector.spans}
        names = {key: each["attributes"].get("openarmature.tool.name", each["name"])
                 for key, each in spans.items()}
        at, = (key for key, name in names.items() if name == "pay")
        above = []
        while (at := spans[at]["parent_span_id"]) in spans:
            above.append(names[at])
        self.assertEqual(above[:5], ["tool", "work", "tool:clerk", "clerk", "help"])

    def test_approvals_reach_the_caller(self):
        self.desk(ask("5"), "Done", tool="approval: true", pay_tool="approval: true")
        signal = self.pause()
        self.assertEqual(signal["metadata"]["tool"], "clerk")
        signal = self.answer(signal, arguments={"question": "4"}, status=3).json["signal"]
        self.assertEqual(signal["metadata"], {"tool": "pay", "arguments": {"amount": 4}})
        self.answer(signal)
        self.assertEqual((self.paid(), len(self.inner.bodies)), ([4], 2))
        self.assertRegex(self.told()[0], r'arguments to {"question":"4"}\n\nIt said paid')

    def test_parallel_graphs_wait_side_by_side(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel())
        self.desk(ask("5", "break", "6"), "Done", tool="parallel: true", pay_tool="approval: true")
        first, second = self.run_file({}, "--id", "r", status=3).json["signals"]
        self.answer(second, status=3)
        usage = self.answer(first, "deny").json["usage"]
        denied, broken, paid = self.told()
        self.assertEqual((denied, paid), ('It said {"denied":true}', "It said paid\n"))
        self.assertIn("HTTP 400", broken)
        self.assertEqual((self.paid(), len(self.inner.bodies), usage["input_tokens"]), ([6], 5, 60))
        failed = [each for each in collector.spans if "error.type" in each["attributes"]
                  and each["attributes"].get("openarmature.tool.name") == "clerk"]
        self.assertEqual(len(failed), 1)

    def test_a_crash_resumes_inside_the_graph(self):
        self.desk(ask("99"), "Done")
        self.run_file({}, "--id", "r", status=-9)
        self.oa("resume", FILE, "r")
        (first, _), (again, _) = self.logged()
        self.assertEqual((first, len(self.inner.bodies), self.told()),
                         (again, 2, ["It said paid\n"]))

    def test_a_replay_runs_the_graph_from_the_recording(self):
        self.desk(ask("5", "6"), "Done", tool="parallel: true")
        first = self.run_file({}, "--record", "calls.jsonl").json
        again = self.run_file({}, "--replay", "calls.jsonl")
        self.assertEqual((again.json["state"], sorted(self.paid())), (first["state"], [5, 6]))
        self.assertEqual((len(self.inner.bodies), again.err), (4, ""))

    def test_mistakes(self):
        for old, new, message in (("tools: [pay]", "tools: [clerk]", "would contain itself"),
                                  ("graph: office", "graph: ofice", 'did you mean "office"'),
                                  ("graph: office", "graph: office, output: [reprot]", '"report"'),
                                  ("graph: office", "graph: office, bind: {tenant: a}", '"tenant"'),
                                  ("agent: {model: m, user: Go, tools: [clerk]",
                                   "tool: {name: clerk",
                                   'use a "subgraph" node')):
            with self.subTest(new=new):
                self.desk("Done")
                self.edit_file(old, new)
                self.refused(message, "check", FILE)
