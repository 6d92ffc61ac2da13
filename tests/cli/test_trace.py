"""`oa trace`, and the spans that the store keeps for it."""
import re

import stored
import support
from servers import HANG, ModelServer, failure
from support import FILE

MARKER = "marker-7f3a"
ASKING = """
    name: asking
    state: {text: string, out: {type: any, default: null}}
    models: {m: {base_url: "${URL}", model: small, price: {input: 100, output: 200}}}
    tools: {echo: {command: [cat]}}
    entry: use
    nodes:
      use: {tool: {name: echo, arguments: {text: "{{ text }}"}, into: out}, next: ask}
      ask: {llm: {model: m, user: "{{ text }}", into: out}}
"""
COUNTING = """
    name: counting
    state: {n: {type: int, default: 0}, steps: int}
    tools: {fail: {command: ["false"]}}
    graphs:
      ending: {state: {}, entry: fail, nodes: {fail: {tool: {name: fail}}}}
    entry: add
    nodes:
      add: {set: {n: "{{ n + 1 }}"}, next: [{if: n < steps, to: add}, {to: last}]}
      last: {subgraph: {graph: ending}}
"""


def tree(text):
    """Each line of a waterfall, without its bar and its time."""
    rows = re.findall(r"^(.*?) +[█·]+ +[\d.]+ m?s(.*)$", text, re.MULTILINE)
    return [name + notes for name, notes in rows]


class Trace(support.CliTest):
    def setUp(self):
        super().setUp()
        self.model = self.enterContext(ModelServer(f"reply {MARKER}"))
        self.env["URL"] = self.model.url
        self.pipeline(ASKING)

    def ask(self, *words, status=0):
        return self.run_file({"text": f"prompt {MARKER}"}, *words, status=status)

    def documents(self):
        return stored.texts(self.folder / ".oa/store.db",
                            "SELECT data FROM oa_documents WHERE collection = 'oa.spans'")

    def test_shows_later_what_the_run_showed(self):
        result = self.ask("--trace", "--meta", "tenant=acme")
        self.assertEqual(tree(result.err), [
            "invocation asking  10 in, 5 out  cost 0.002000",
            "├ use",
            "│ └ tool echo",
            "└ ask  10 in, 5 out  cost 0.002000",
            "  └ llm small  10 in, 5 out  cost 0.002000"])
        heading, waterfall = self.oa("trace", result.json["run_id"]).out.split("\n\n")
        self.assertEqual(waterfall, result.err)
        for fact in (result.json["trace_id"], "completed", '{"tenant":"acme"}'):
            self.assertIn(fact, heading)
        self.assertEqual(tree(self.ask("--trace", "--store", "none").err), tree(result.err))

    def test_takes_the_latest_run_and_keeps_runs_of_one_trace_apart(self):
        self.env["TRACEPARENT"] = f"00-{'ab' * 16}-{'cd' * 8}-00"
        for run_id in ("r", "r-2", "r-1"):
            self.ask("--id", run_id)
        self.assertRegex(self.oa("trace").out, "^run +r-1\n")
        self.assertEqual(len(tree(self.oa("trace", "r").out)), 5)

    def test_says_what_is_missing(self):
        self.refused("no store", "trace")
        self.ask()
        self.refused('there is no run "other"', "trace", "other")
        self.assertIn("cannot write no/page.html",
                      self.oa("trace", "--html", "no/page.html", status=1).err)

    def test_keeps_no_payload_or_error_text_whatever_a_backend_may_get(self):
        self.pipeline(ASKING, "telemetry: {otel: {disable_provider_payload: false}}")
        self.ask()
        self.model.replies = [failure(400, f"cannot read {MARKER}")]
        self.ask(status=1)
        self.oa("trace", "--html", "page.html")
        self.assertEqual(len(self.documents()), 2)
        page = (self.folder / "page.html").read_text()
        self.assertNotIn(MARKER, "".join(self.documents()) + page)
        shown = self.oa("trace").out
        self.assertIn("failed at ask: provider_invalid_request", shown)
        self.assertIn("  └ llm small  ERROR provider_invalid_request", tree(shown))

    def test_pruning_removes_the_spans(self):
        self.ask()
        self.assertTrue(self.documents())
        self.oa("prune", "--older-than", "0s")
        self.assertEqual(self.documents(), [])

    def test_shows_what_was_running_at_a_crash_and_the_invocation_after_it(self):
        self.model.replies = [HANG, "done"]
        process = self.start("run", FILE, "--input", '{"text": "a"}', "--id", "r")
        support.wait_until(lambda: self.model.requests and '"llm"' in "".join(self.documents()))
        process.kill()
        process.wait()
        crashed = ["invocation asking  unfinished", "├ use", "│ └ tool echo", "└ ask  unfinished",
                   "  └ llm small  unfinished"]
        self.assertEqual(tree(self.oa("trace").out), crashed)
        resumed = self.oa("resume", FILE, "r").json["invocation_id"]
        self.assertEqual([line.split("  10 in")[0] for line in tree(self.oa("trace", resumed).out)],
                         crashed + ["invocation asking", "└ ask", "  └ llm small"])

    def test_nests_detached_traces_and_marks_a_pause(self):
        self.pipeline("""
            name: outer
            state: {all: {type: list, default: []}}
            graphs:
              inner: {state: {n: {type: int, default: 0}}, entry: a, nodes: {a: {set: {n: 1}}}}
            entry: each
            nodes:
              each:
                fan_out: {graph: inner, count: 1, collect_field: n, target_field: all,
                          detached: true}
                next: wait
              wait: {suspend: {}}
        """)
        self.run_file(status=3)
        shown = self.oa("trace").out
        self.assertIn("suspended, waits for wait", shown)
        self.assertEqual([re.sub("[0-9a-f]{32}", "ID", line) for line in tree(shown)], [
            "invocation outer  suspended", "├ each", "│ └ invocation inner  detached trace ID",
            "│   └ each[0]", "│     └ a", "└ wait  suspended"])

    def test_a_long_run_keeps_its_start_and_its_failure_and_counts_the_rest(self):
        self.pipeline(COUNTING)
        shown = self.run_file({"steps": 20100}, "--max-steps", 30000, "--store", "none", "--trace",
                              status=1).err
        self.assertEqual(len(tree(shown)), 20003)
        self.assertEqual(tree(shown)[-4:], ["├ add"] + [
            f"{name}  ERROR command_failed" for name in ("└ last", "  └ fail", "    └ tool fail")])
        self.assertIn("and 101 more spans", shown)

    def test_keeps_a_thousand_failures_past_the_limit(self):
        self.pipeline("""
            state: {n: {type: int, default: 0}, out: {type: string, default: ""}}
            models: {m: {replies: [{error: {status: 400}}]}}
            entry: add
            nodes:
              add: {set: {n: "{{ n + 1 }}"}, next: [{if: n < 20000, to: add}, {to: ask}]}
              ask:
                llm: {model: m, user: a, into: out}
                on_failure: {set: {n: "{{ n + 1 }}"}}
                next: [{if: n < 21100, to: ask}, {to: END}]
        """)
        shown = self.run_file({}, "--max-steps", 30000, "--store", "none", "--trace").err
        failed = [line.split()[1] for line in tree(shown.replace("│", " ")) if "ERROR" in line]
        self.assertEqual(failed, ["ask", "llm"] * 1000)

    def test_names_cannot_control_the_terminal(self):
        self.pipeline(ASKING.replace("model: small", 'model: "a\\e[2J\\nb"'))
        self.ask("--meta", "note=\u009b2J")
        shown = self.oa("trace").out
        self.assertIn("llm a\\x1b[2J\\x0ab", shown)
        self.assertNotRegex(shown, "[\x1b\x9b]")
