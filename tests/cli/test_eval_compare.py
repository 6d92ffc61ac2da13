"""`oa diff`, the gate, --vary, and cases that were made from runs."""
import json
import time
from xml.etree import ElementTree

from evaluations import JUDGE, RIGHT, SHOUT, EvalTest
from support import FILE

BAD = ("--override", "models.main.model=bad")
IDS = [f"c{n}" for n in range(8)]


class Diff(EvalTest):
    def test_it_lists_what_moved_and_gives_a_verdict(self):
        self.eval("--name", "good")
        self.eval("--name", "bad", *BAD)
        check = self.oa("diff", "good", "bad", "--json").json["checks"]["right"]
        self.assertEqual([check[key] for key in ("before", "after", "better", "worse")],
                         [1, 0, [], IDS])
        self.assertAlmostEqual(check["p"], 2 / 256)
        out = self.oa("diff", "good", "bad").out
        self.assertIn("WORSE, by more than chance", out)
        self.assertRegex(out, r'c0  \(runs .*\n +before: reply = "T0"\n +after:  reply = "t0"')
        self.assertIn("better, by more than chance", self.oa("diff", "bad", "good").out)
        self.assertIn("the same in every case", self.oa("diff", "bad", "bad").out)

    def test_it_says_when_it_cannot_tell_and_what_differs(self):
        self.eval("--name", "one")
        self.cases(9, first=3)
        self.pipeline(SHOUT, RIGHT + " and true\n  new: true")
        out = self.eval("--name", "two", "--against", "one", *BAD).out
        for words in ("too few cases", "The cases differ. Left out, as only in one: c0, c1, c2",
                      "only in two: c8", "The checks differ. Left out, as only in two: new",
                      "edited between the two, and are compared all the same: right"):
            self.assertIn(words, out)


class Gate(EvalTest):
    def test_minimums_and_regressions_fail_it(self):
        self.eval("--name", "main", "--min", "right=1")
        self.assertIn("below its minimum of 0.5",
                      self.eval("--min", "right=0.5", *BAD, status=1).err)
        self.assertIn("right is worse than in main",
                      self.eval("--against", "main", *BAD, status=1).err)
        self.eval("--against", "main")
        self.cases(20, first=10)
        self.assertIn("no case in common", self.eval("--against", "main", status=1).err)

    def test_ci_needs_only_files(self):
        self.pipeline(SHOUT, RIGHT + "\n" + JUDGE)
        self.eval("--repeat", 2)
        base = self.eval("--repeat", 2, "--record", "calls.jsonl", "--output", "base.json",
                         "--json")
        self.assertEqual(base.json, json.loads((self.folder / "base.json").read_text()))
        made = len(self.model.requests)
        del self.env["URL"]
        words = ("--repeat", 2, "--store", "none", "--replay", "calls.jsonl",
                 "--against", "base.json")
        self.assertEqual(self.figures(*words)["checks"], base.json["checks"])
        self.pipeline(SHOUT.replace("{{ text }}", "Now: {{ text }}"), RIGHT)
        self.assertIn("is worse", self.eval(*words, status=1).err)
        self.assertEqual(len(self.model.requests), made)
        self.write("other.json", "{}")
        self.refused("not a finished evaluation", "diff", "base.json", "other.json")

    def test_junit_fails_only_what_fails_the_gate(self):
        self.pipeline(SHOUT, RIGHT + "\n  not_1: reply != 'T1'\n  not_2: reply != 'T2'")
        for least, expected in ((0.8, {"c1": "system-out", "c2": "system-out"}),
                                (0.9, {"gate: not_1": "failure", "c1": "failure",
                                       "c2": "system-out"})):
            self.eval("--junit", "out.xml", "--min", f"not_1={least}", status=int(least == 0.9))
            suite, = ElementTree.parse(self.folder / "out.xml").getroot()
            self.assertEqual({test.get("name"): test[0].tag for test in suite if len(test)},
                             expected)
            self.assertEqual(int(suite.get("failures")), list(expected.values()).count("failure"))
            self.assertIn("not_2: 0", suite.find("testcase[@name='c2']/system-out").text)

    def test_junit_keeps_text_as_text(self):
        hostile = '</failure>"&]]><x y=\'\n\x00\x1b\ufffe'
        self.write("cases.jsonl", "\n".join(json.dumps(case) for case in (
            {"id": hostile, "text": hostile, "wanted": "no"}, {"id": 2, "text": "a", "wanted": "A"},
            {"id": 3, "text": "b"})))
        self.eval("--junit", "out.xml", "--name", "<a>", cases="cases.jsonl", status=1)
        suite, = ElementTree.parse(self.folder / "out.xml").getroot()
        self.assertEqual(suite.attrib,
                         {"name": "<a>", "tests": "4", "failures": "2", "errors": "1"})
        self.assertEqual([(test.get("name"), [child.tag for child in test]) for test in suite],
                         [("gate: right", ["failure"]), (hostile[:-3] + "\ufffd" * 3, ["failure"]),
                          ("2", []), ("3", ["error"])])


class Vary(EvalTest):
    def test_a_cached_variant_is_neither_free_nor_instant(self):
        def answer(body):
            time.sleep(body["model"] == "small")
            return body["messages"][-1]["content"].upper() if body["model"] == "small" else "no"
        self.answer = answer
        self.eval()  # so that the good one is cached, and must still count as slow and as paid for
        lines = self.eval("--vary", "models.main.model=small,quick,slow", "--name", "v", "--json",
                          "--vary", "description='a,b'").lines
        self.assertEqual([line["name"] for line in lines], ["v-1", "v-2", "v-3"])
        self.assertEqual(lines[1]["variant"], ["models.main.model=quick", "description='a,b'"])
        self.assertGreaterEqual(lines[0]["seconds"]["median"], 1)
        self.assertEqual([round(line["uncached_usage"]["cost"], 2) for line in lines], [0.08] * 3)
        self.assertEqual(self.calls(), 8)
        self.assertIsNone(lines[0]["beaten_by"])

    def test_the_table_names_each_value(self):
        out = self.eval("--vary", "models.main.model=small,bad").out
        self.assertRegex(out, r"models.main.model +right +failed +cost +median +p95\n"
                              r"shout-1 +small +1.000 .*0.08.*\nshout-2 +bad +0.000")


class FromRuns(EvalTest):
    TOOLS = """
        state:
          text: string
          amount: {type: int, default: 5}
          reply: {type: string, default: ""}
          paid: {type: any, default: null}
        output: [reply, paid]
        models: {main: {base_url: "${URL}", model: small}}
        tools:
          look: {command: [sh, -c, "echo look >> log; wc -l < log"]}
          pay: {command: [sh, -c, "echo pay >> log; cat"], approval: true}
        entry: ask
        nodes:
          ask: {llm: {model: main, user: "{{ text }}", into: reply}, next: look}
          look: {tool: {name: look, arguments: {a: "{{ text }}"}}, next: pay}
          pay: {tool: {name: pay, arguments: {amount: "{{ amount }}"}, into: paid}}
    """

    def setUp(self):
        super().setUp()
        self.pipeline(self.TOOLS)
        for name, tenant in (("a", "acme"), ("b", "acme"), ("c", "globex")):
            paused = self.run_file({"text": name}, "--id", name, "--meta", f"tenant={tenant}",
                                   status=3)
            self.oa("resume", FILE, name, "--signal", json.dumps(
                {"signal_id": paused.json["signal"]["signal_id"], "decision": "approve"}))
        (self.folder / "log").write_text("")
        self.write("past.jsonl", self.oa("runs", "--where", "tenant=acme", "--cases").out)

    def log(self):
        return (self.folder / "log").read_text().split()

    def test_an_unchanged_pipeline_calls_nothing(self):
        self.assertEqual(self.oa("runs", "--cases").lines[0], {"id": "a", "text": "a", "recorded": {
            "run_id": "a", "metadata": {"tenant": "acme"}, "status": "completed",
            "output": {"reply": "A", "paid": {"amount": 5}}}})
        found = self.figures(cases="past.jsonl")
        self.assertEqual((found["changed"], found["runs"]["completed"]), ([], 2))
        self.assertEqual((self.calls(), self.log()), (3, []))
        self.assertEqual(len(self.oa("runs", "--cases").lines), 3)

    def test_an_edit_pays_for_its_own_calls_and_shows_what_changed(self):
        self.pipeline(self.TOOLS.replace("text }}\", into",
                                         "text | replace('b', 'z') }}\", into"))
        out = self.eval(cases="past.jsonl").out
        self.assertRegex(out, r'1 output changed.*\n  b .*\n'
                              r' +before: reply = "B"\n +after:  reply = "Z"\n')
        self.assertEqual((self.calls(), self.log()), (4, []))

    def test_a_tool_that_needs_approval_runs_only_if_the_user_says_so(self):
        self.pipeline(self.TOOLS.replace("default: 5", "default: 6"))
        self.assertIn('waits for approval to call pay {"amount":6}',
                      self.eval(cases="past.jsonl").out)
        self.eval("--approve", "look", cases="past.jsonl")
        self.assertEqual(self.log(), [])
        self.assertEqual(self.figures("--approve", "pay", cases="past.jsonl")["changed"],
                         ["a", "b"])
        self.assertEqual(self.log(), ["pay", "pay"])

    def test_nobody_can_approve_an_evaluations_run(self):
        real = self.run_file({"text": "d"}, "--id", "d", status=3).json
        self.write("past.jsonl", self.oa("runs", "--cases").out)
        copy = self.figures(cases="past.jsonl")["results"][-1]
        self.assertEqual(copy["status"], "suspended")
        self.assertEqual(self.oa("runs", "--status", "suspended", "--json").lines, [real])
        self.refused("is an evaluation's", "resume", FILE, copy["run_id"], "--signal", json.dumps(
            {"signal_id": copy["signal"]["signal_id"], "decision": "approve"}))
        self.assertEqual(self.log(), ["look"])
        self.oa("prune", "--older-than", "0s")
        self.assertEqual(self.oa("runs", "--json").lines, [real])

    def test_erasing_a_run_or_a_session_erases_its_copies(self):
        self.pipeline(SHOUT)
        self.run_file({"text": "alone"}, "--id", "d")
        self.run_file({"text": "turn"}, "--id", "e", "--session", "s")
        self.write("past.jsonl", self.oa("runs", "--pipeline", "shout", "--cases").out)
        self.eval("--name", "x", "--repeat", 2, cases="past.jsonl")
        for words, left in ((("--run", "d"), 1), (("--session", "s"), 0)):
            self.assertIn("2 runs of the evaluation x", self.oa("erase", *words).out)
            self.assertEqual(self.oa("diff", "x", "x", "--json").json["cases"], left)
        self.assertEqual(self.oa("runs", "--pipeline", "shout", "--json").out, "")
