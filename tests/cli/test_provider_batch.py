"""`oa batch --provider-batch`, against each vendor's batch API on loopback."""
import json
import signal
import sqlite3
from contextlib import closing

import cluster_support
import indexes
import serving
import support
from servers import HANG, Collector, failure
from support import FILE, wait_until
from vendors import VENDORS, Anthropic, Gemini, OpenAI, Refusal, Tool

ONE_STEP = """
    state: {text: string, answer: {type: string, default: ""}}
    entry: ask
    nodes:
      ask: {llm: {model: main, user: "{{ text }}", into: answer, stream: true}}
"""
TWO_STEPS = """
    state: {text: string, answer: {type: string, default: ""}}
    entry: ask
    nodes:
      ask: {llm: {model: main, user: "{{ text }}", into: answer}, next: again}
      again: {llm: {model: main, user: "{{ answer }} again", into: answer}}
"""
FAN_OUT = """
    state:
      text: string
      words: {type: list, default: [x, y]}
      answer: {type: list, default: [], reducer: append}
    graphs:
      word:
        state: {word: {type: string, default: ""}, ok: {type: bool, default: false}}
        entry: ask
        nodes:
          ask: {llm: {model: main, user: "{{ word }}", into: word}, next: %s}
          again: {llm: {model: main, user: "{{ word }} again", into: word}}
          %s
    entry: each
    nodes:
      each:
        fan_out: {graph: word, items_field: words, item_field: word, collect_field: word,
                  target_field: answer, concurrency: 1}
"""
# The tool fails unless the model has said "good".
CHECKED = """
    state:
      text: string
      answer: {type: any, default: []}
      texts: {type: list, default: [a]}
    tools: {check: {command: [grep, -q, good]}}
    graphs:
      checked:
        state: {text: {type: string, default: ""}, answer: {type: any, default: ""}}
        entry: ask
        nodes:
          ask: {llm: {model: main, user: "{{ text }}", into: answer}, next: check}
          check: {tool: {name: check, arguments: {said: "{{ answer }}"}}}
    entry: outer
    nodes:
      outer: %s
"""
REASKING = """
    state:
      text: string
      words: {type: list, default: [y, x]}
      answer: {type: list, default: [], reducer: append}
    graphs:
      word:
        state: {word: {type: any, default: ""}}
        entry: ask
        nodes:
          ask:
            llm: {model: main, user: "{{ word }}", into: word, reask: {user: Again.},
                  schema: {type: object, properties: {n: {type: integer}}, required: [n]}}
    entry: each
    nodes:
      each:
        fan_out: {graph: word, items_field: words, item_field: word, collect_field: word,
                  target_field: answer, concurrency: 1}
"""
RETRY = "retry: {max_attempts: 2, backoff_s: 0}"
CALL_COST = 7.5  # 15 tokens at 1 each, halved


class Waves(serving.ServeTest):
    timeout_s = 600

    def prepare(self, vendor, graph=ONE_STEP, rows="abc", more="", price=""):
        """Begins a new batch, in a new store."""
        self.vendor = self.enterContext(vendor)
        self.count = getattr(self, "count", 0) + 1
        self.store, self.output = f"runs{self.count}.db", f"out{self.count}.jsonl"
        self.write("rows.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in rows))
        self.pipeline(f"""
            models:
              main: {{api: {vendor.api}, base_url: "{vendor.url}", model: m,
                     timeout_s: {self.timeout_s}, config: {{max_tokens: 5}},
                     price: {{input: 1000000, output: 1000000{price}}}}}
              {more}
        """, graph)
        return vendor

    def words(self, *more):
        return "batch", FILE, "rows.jsonl", "--output", self.output, "--store", self.store, *more

    def batch(self, *more, status=0):
        return self.oa(*self.words("--provider-batch", *more), status=status)

    def results(self):
        return [json.loads(line) for line in (self.folder / self.output).read_text().splitlines()]

    def answers(self):
        return [row["state"]["answer"] if row["status"] == "completed" else row["status"]
                for row in self.results()]

    def costs(self):
        return [row["usage"]["cost"] for row in self.results()]

    def stored_calls(self):
        with closing(sqlite3.connect(self.folder / self.store)) as store:
            return store.execute("SELECT count(*) FROM oa_documents "
                                 "WHERE collection = 'oa.vendor_calls'").fetchone()[0]

    def runs(self, *words):
        return self.oa("runs", "--json", "--store", self.store, *words).lines


class Steps(Waves):
    def test_each_step_is_a_wave_at_half_price(self):
        for kind in VENDORS:
            with self.subTest(kind.api):
                vendor = self.prepare(kind(), TWO_STEPS)
                self.assertIn("Spent 45.00", self.batch().err)
                self.assertEqual(self.answers(), ["A AGAIN", "B AGAIN", "C AGAIN"])
                self.assertEqual(self.costs(), [2 * CALL_COST] * 3)
                self.assertEqual((vendor.sizes, vendor.direct, vendor.kept), ([3, 3], [], []))
                self.assertEqual(self.stored_calls(), 0)

    def test_instances_share_a_wave_whatever_their_concurrency(self):
        vendor = self.prepare(OpenAI(), FAN_OUT % ("again", ""))
        self.batch()
        self.assertEqual(self.answers(), [["X AGAIN", "Y AGAIN"]] * 3)
        self.assertEqual((vendor.sizes, self.costs()), ([6, 6], [4 * CALL_COST] * 3))

    def test_an_agent_runs_each_tool_once(self):
        self.write("note.sh", "#!/bin/sh\necho ran >> notes\nprintf noted")
        for kind in VENDORS:
            with self.subTest(kind.api):
                notes = self.write("notes", "")
                vendor = self.prepare(
                    kind(lambda asked: "done" if "noted" in asked.text else Tool("note", {})), """
                    state: {text: string, answer: {type: string, default: ""}}
                    tools: {note: {description: Note it., command: [./note.sh]}}
                    entry: ask
                    nodes:
                      ask: {agent: {model: main, user: "{{ text }}", tools: [note], into: answer}}
                """)
                self.batch()
                self.assertEqual((self.answers(), vendor.sizes), (["done"] * 3, [3, 3]))
                self.assertEqual(notes.read_text(), "ran\n" * 3)

    def test_a_reask_is_counted_and_traced_once(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel())
        replies = iter(["{}", "[]", '{"n": 1}'])
        vendor = self.prepare(OpenAI(lambda asked: next(replies)), """
            state: {text: string, answer: {type: dict, default: {}}}
            entry: ask
            nodes:
              ask:
                llm: {model: main, user: "{{ text }}", into: answer, reask: {user: Again.},
                      schema: {type: object, properties: {n: {type: integer}}, required: [n]}}
        """, rows="a", price=", batch: 0.2")
        self.batch()
        self.assertEqual((self.answers(), vendor.sizes, self.costs()), ([{"n": 1}], [1, 1, 1], [9]))
        self.assertEqual(collector.bytes.count(b"openarmature.llm.complete"), 3)
        self.assertEqual(collector.bytes.count(b"openarmature.llm.batched"), 3)
        shown = self.oa("show", self.results()[0]["run_id"], "--store", self.store).out
        self.assertEqual(shown.count("30 in, 15 out  cost 9.000000  3 attempts  batched"), 1, shown)

    def test_each_summary_is_asked_for_once(self):
        turns = [{"role": role, "content": "word " * 100} for role in ["user", "assistant"] * 3]
        vendor = self.prepare(OpenAI(lambda asked: "short"), f"""
            state:
              text: string
              answer: {{type: string, default: ""}}
              turns: {{type: list, default: {json.dumps(turns)}}}
            entry: ask
            nodes:
              ask:
                llm: {{model: main, messages: "{{{{ turns }}}}", user: "{{{{ text }}}}",
                      into: answer, history: {{max_tokens: 300, summarize: main}}}}
        """, rows="a")
        self.batch()
        self.assertEqual((vendor.sizes, self.costs()), ([1, 1, 1], [3 * CALL_COST]))
        self.store, self.output = "direct.db", "direct.jsonl"
        self.oa(*self.words())
        self.assertEqual([asked for asked, in vendor.waves], vendor.direct)

    def test_a_request_that_never_settles_fails_its_row(self):
        vendor = self.prepare(OpenAI(), rows="a")
        for turn in range(3):
            self.batch("--no-wait", "--allow-changes", "--override", f"nodes.ask.llm.user=v{turn}",
                       status=3)
        result = self.batch("--allow-changes", "--override", "nodes.ask.llm.user=v3", status=1)
        self.assertIn("the request differs each time", result.err)
        self.assertEqual(vendor.sizes, [1, 1, 1])

    def test_cache_hits_are_not_submitted(self):
        vendor = self.prepare(OpenAI(), rows="ab")
        self.batch()
        self.output = "other.jsonl"
        self.write("rows.jsonl", '{"text": "a"}\n{"text": "z"}\n')
        self.batch("--cache")
        self.assertEqual((self.answers(), self.costs()), (["A", "Z"], [0, CALL_COST]))
        self.assertEqual(vendor.sizes, [2, 1])

    def test_equal_calls_are_sent_once_with_the_cache(self):
        vendor = self.prepare(OpenAI(), TWO_STEPS, rows="abaa")
        vendor.is_slow = True
        for _ in range(2):
            self.batch("--cache", "--no-wait", status=3)
        vendor.is_slow = False
        self.assertIn("Spent 30.00", self.batch("--cache").err)
        self.assertEqual(self.answers(), ["A AGAIN", "B AGAIN", "A AGAIN", "A AGAIN"])
        self.assertEqual((vendor.sizes, vendor.direct, self.stored_calls()), ([2, 2], [], 0))

    def test_equal_calls_go_together_once_the_first_has_failed(self):
        vendor = self.prepare(OpenAI(lambda asked: Refusal(400, "bad")), rows="aaaa")
        self.batch("--cache", status=1)
        self.assertEqual(vendor.sizes, [1, 3])

    def test_a_call_behind_another_is_sent_if_the_cache_is_then_off(self):
        vendor = self.prepare(OpenAI(), rows="aa")
        self.batch("--cache", "--no-wait", status=3)
        self.batch()
        self.assertEqual((self.answers(), vendor.sizes), (["A", "A"], [1, 1]))

    def test_tenants_do_not_share_equal_calls(self):
        vendor = self.prepare(OpenAI(), "    isolate_by: [tenant]" + ONE_STEP)
        self.write("rows.jsonl", "".join(
            json.dumps({"text": "a", "tenant": tenant}) + "\n" for tenant in "xyx"))
        self.batch("--cache", "--meta-column", "tenant")
        self.assertEqual((vendor.sizes, self.costs()), ([2], [CALL_COST, CALL_COST, 0]))

    def test_a_retry_further_out_asks_anew_and_counts_its_attempts(self):
        each = ("fan_out: {graph: checked, items_field: texts, item_field: text, "
                "collect_field: answer, target_field: answer, instance_middleware: {%s}}" % RETRY)
        for node, attempts in [(f"{{subgraph: {{graph: checked}}, {RETRY}}}", 2),
                               (f"{{{each}}}", 2), (f"{{{each}, {RETRY}}}", 4)]:
            with self.subTest(node):
                replies = iter(["bad"] * attempts + ["good"])
                vendor = self.prepare(OpenAI(lambda asked: next(replies)), CHECKED % node, rows="a")
                self.batch(status=1)
                self.assertEqual(vendor.sizes, [1] * attempts)
                self.batch("--retry-failed")
                self.assertIn(self.answers(), (["good"], [["good"]]))
                self.assertEqual((self.costs(), self.stored_calls()),
                                 ([(attempts + 1) * CALL_COST], 0))

    def test_a_search_runs_between_waves(self):
        self.server = self.model(indexes.embed)
        vendor = self.prepare(OpenAI(), """
            state:
              text: string
              answer: {type: string, default: ""}
              found: {type: list, default: []}
            indexes: {docs: {model: small}}
            entry: ask
            nodes:
              ask: {llm: {model: main, user: "{{ text }}", into: answer}, next: find}
              find: {search: {index: docs, query: "{{ answer }}", top_k: 1, into: found},
                     next: again}
              again: {llm: {model: main, user: "{{ found[0].text }}", into: answer}}
        """, rows=["cat", "dog"],
                              more='small: {base_url: "${URL}", model: small}')
        self.write("docs/a.txt", "A cat.")
        self.write("docs/b.txt", "A dog.")
        self.oa("index", FILE, "docs", "docs", "--store", self.store)
        self.batch()
        self.assertEqual((self.answers(), vendor.sizes), (["A CAT.", "A DOG."], [2, 2]))

    def test_langfuse_and_the_trace_say_that_a_call_was_batched(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_langfuse())
        self.prepare(OpenAI(), rows="a")
        self.batch()
        self.assertEqual(collector.bytes.count(b"openarmature_batched"), 1)
        trace = self.oa("trace", self.results()[0]["run_id"], "--store", self.store).out
        self.assertEqual(trace.count("batched"), 1, trace)

    def test_bytes_split_a_wave(self):
        vendor = self.prepare(Gemini(lambda asked: "read"), """
            state: {text: string, answer: {type: string, default: ""}}
            entry: ask
            nodes:
              ask:
                llm: {model: main, user: "{{ text }}{{ text }}{{ text }}{{ text }}", into: answer}
        """, rows=[letter * 1700000 for letter in "abc"])
        self.batch()
        self.assertEqual((self.answers(), vendor.sizes), (["read"] * 3, [2, 1]))

    def test_a_cloud_is_refused_and_canned_replies_answer_at_once(self):
        vendor = self.prepare(OpenAI())
        self.refused('the model "main" has no batch API, since it is served by a cloud',
                     *self.words("--provider-batch", "--override", "models.main.cloud=azure"))
        self.refused("--no-wait needs --provider-batch", *self.words("--no-wait"))
        self.pipeline("models: {main: {replies: [canned]}}", ONE_STEP)
        self.batch("--no-wait", "--limit", 1, status=3)
        self.assertEqual((self.answers(), vendor.requests), (["canned", "pending", "pending"], []))

    def test_a_dry_run_estimates_the_lower_price(self):
        vendor = self.prepare(OpenAI(), rows=["four"])
        self.assertIn("which cost 200.50", self.batch("--dry-run").err)
        self.assertEqual(vendor.requests, [])


class Waiting(Waves):
    def test_each_repeat_collects_and_submits(self):
        vendor = self.prepare(OpenAI(), TWO_STEPS)
        vendor.is_slow = True
        for _ in range(2):
            self.assertIn("With the vendor: 3 calls", self.batch("--no-wait", status=3).err)
        self.assertEqual((self.answers(), vendor.sizes), (["pending"] * 3, [3]))
        vendor.is_slow = False
        self.batch("--no-wait", status=3)
        self.batch("--no-wait")
        self.assertEqual((self.answers()[0], vendor.sizes), ("A AGAIN", [3, 3]))

    def test_no_person_is_asked_or_may_answer(self):
        self.prepare(OpenAI(), rows="a")
        self.batch("--no-wait", status=3)
        row, = self.results()
        self.assertNotIn("signal", row)
        self.assertEqual(self.runs("--status", "suspended"), [])
        inbox = self.serve(FILE, "--store", self.store).get("/runs?status=suspended")
        self.assertEqual(inbox.json["runs"], [])
        resume = "resume", FILE, row["run_id"], "--store", self.store
        self.refused("waits for a vendor's batch", *resume, "--signal", "{}")
        self.assertIn("waits for a vendor's batch", self.oa(*resume, status=3).err)
        self.batch()
        self.assertEqual((self.answers(), self.vendor.direct), (["A"], []))

    def test_resuming_a_failed_row_uses_the_answers_that_it_had_not_come_to(self):
        replies = {"x": [Refusal(400, "bad"), "X"], "y": ["Y"], "X again": ["1"], "Y again": ["2"]}
        vendor = self.prepare(OpenAI(lambda asked: replies[asked.text].pop(0)),
                              FAN_OUT % ("again", ""), rows="a")
        self.assertIn("Spent 7.50", self.batch(status=1).err)
        self.oa("resume", FILE, self.results()[0]["run_id"], "--store", self.store)
        self.assertCountEqual([asked.text for asked in vendor.direct], ["x", "X again", "Y again"])
        self.assertIn("Spent 52.50", self.batch().err)
        self.assertEqual((self.answers(), self.stored_calls()), ([["1", "2"]], 0))

    def test_a_row_that_is_resumed_by_itself_adds_to_the_runs_that_were_replaced(self):
        replies = {"a": ["A"], "b": ["B"], "z": [Refusal(400, "bad"), "Z"]}
        self.prepare(OpenAI(lambda asked: replies[asked.text].pop(0)), rows="ab")
        self.batch()
        self.write("rows.jsonl", '{"text": "a"}\n{"text": "z"}\n')
        self.assertIn("Spent 15.00.", self.batch("--allow-changes", status=1).err)
        self.oa("resume", FILE, self.results()[1]["run_id"], "--store", self.store)
        self.assertIn("Spent 30.00.", self.batch().err)

    def test_a_model_needs_no_price(self):
        replies = [Refusal(400, "bad"), "A"]
        vendor = self.prepare(OpenAI(lambda asked: replies.pop(0)), rows="a")
        self.pipeline(f"""
            models: {{main: {{base_url: "{vendor.url}", model: m}}}}
        """, ONE_STEP)
        self.batch(status=1)
        self.oa("resume", FILE, self.results()[0]["run_id"], "--store", self.store)
        self.assertNotIn("Spent", self.batch().err)
        self.assertEqual(self.answers(), ["A"])

    def test_a_direct_call_that_cannot_be_made_leaves_the_steps_answers(self):
        vendor = self.prepare(OpenAI(lambda asked: '{"n": 1}' if asked.text == "Again." else "{}"),
                              REASKING, rows="a")
        once = "--override", "models.main.retry.max_attempts=1"
        self.batch("--no-wait", *once, status=3)
        vendor.before = lambda request: request.path.endswith(vendor.path) and failure(401)
        self.oa(*self.words(*once), status=3)
        resume = "resume", FILE, self.results()[0]["run_id"], "--store", self.store, *once
        for status in 401, 402, 503:
            vendor.before = lambda request: failure(status)
            self.assertIn(f"HTTP {status}", self.oa(*resume, status=1).err)
        vendor.before = lambda request: None
        self.oa(*resume)
        self.assertEqual([asked.text for asked in vendor.direct], ["Again."] * 2)
        self.assertEqual((vendor.sizes, self.stored_calls()), ([2], 0))
        self.assertIn("Spent 45.00", self.oa(*self.words(*once)).err)
        self.assertEqual(self.costs(), [6 * CALL_COST])

    def test_a_failure_costs_no_answer_that_is_not_to_blame(self):
        for trouble, sizes in (([Refusal(400, "bad"), "{}"], [2, 2, 2, 1]),
                               ([None] * 3, [2, 2, 2, 1, 1])):
            replies = {"y": ["{}", "{}", '{"n": 1}'], "x": ["{}", *trouble, '{"n": 2}']}
            vendor = self.prepare(OpenAI(lambda asked: (replies[next(
                said["content"] for said in asked.body["messages"] if said["role"] == "user"
            )] or ['{"n": 0}']).pop(0)), REASKING, rows="a")
            self.batch(status=1)
            self.batch("--retry-failed")
            self.assertEqual((self.answers(), vendor.sizes), ([[{"n": 1}, {"n": 2}]], sizes))

    def test_resuming_a_crashed_row_pays_for_no_answer_again(self):
        self.write("crash.sh", "#!/bin/sh\n[ -e crashed ] || { touch crashed; kill -9 $PPID; }")
        graph = "    tools: {crash: {command: [./crash.sh]}}" + FAN_OUT % (
            "crash", "crash: {tool: {name: crash}, next: again}")
        vendor = self.prepare(OpenAI(), graph, rows="a")
        self.batch(status=-signal.SIGKILL)
        run, = self.runs()
        self.oa("resume", FILE, run["run_id"], "--store", self.store)
        self.assertEqual([asked.text for asked in vendor.direct], ["X again", "Y again"])
        self.assertEqual((vendor.sizes, self.stored_calls()), ([2], 0))

    def test_calls_that_were_not_sent_follow_their_model_to_a_new_server(self):
        self.prepare(OpenAI()).before = lambda request: failure(401)
        self.batch(status=3)
        other = self.enterContext(OpenAI())
        self.batch("--allow-changes", "--override", f"models.main.base_url={other.url}")
        self.assertEqual((self.answers(), other.sizes), (list("ABC"), [3]))

    def test_an_approval_beside_a_call_is_still_listed(self):
        edge = """[{if: "word == 'Y'", to: check}, {to: again}]"""
        self.prepare(OpenAI(), FAN_OUT % (edge, "check: {suspend: {accept: [ok]}}"), rows="a")
        for _ in range(2):
            self.batch("--no-wait", status=3)
        self.assertEqual([wait["node"] for wait in self.results()[0]["signals"]], ["check"])
        run, = self.runs("--status", "suspended")
        self.oa("resume", FILE, run["run_id"], "--store", self.store, "--signal", '{"ok": true}',
                status=3)
        self.batch()
        self.assertEqual((self.answers(), self.vendor.sizes), ([["X AGAIN", "Y"]], [2, 1]))

    def test_after_ctrl_c_a_plain_batch_collects_and_goes_on_directly(self):
        vendor = self.prepare(Anthropic(), TWO_STEPS)
        vendor.is_slow = True
        process = self.start(*self.words("--provider-batch"))
        wait_until(lambda: len(vendor.requests) > 1)
        process.send_signal(signal.SIGINT)
        self.assertIn("To collect them", self.finish(process, 130).err)
        self.oa(*self.words("--no-wait"), status=3)
        vendor.is_slow = False
        self.oa(*self.words())
        self.assertEqual(vendor.sizes, [3])
        self.assertCountEqual([asked.text for asked in vendor.direct],
                              ["A again", "B again", "C again"])
        self.assertEqual(self.costs(), [3 * CALL_COST] * 3)

    def test_the_budget_counts_what_is_submitted(self):
        vendor = self.prepare(OpenAI(), rows=["x" * 24] * 5)
        vendor.is_slow = True
        for _ in range(2):
            self.batch("--budget", 20, "--no-wait", status=3)
        self.assertEqual(vendor.sizes, [2])
        vendor.is_slow = False
        self.assertIn("Spent 15.00 of 20.00", self.batch(status=3).err)
        self.assertEqual(vendor.sizes, [2])
        self.assertIn("Spent 60.00", self.oa(*self.words("--budget", 100)).err)
        self.assertEqual((len(vendor.direct), self.stored_calls()), (3, 0))

    def test_erasing_a_row_removes_its_call(self):
        self.prepare(OpenAI(), rows="ab")
        self.batch("--no-wait", status=3)
        self.oa("erase", "--run", self.results()[0]["run_id"], "--store", self.store)
        self.assertEqual(self.stored_calls(), 1)
        self.assertIn("Spent 15.00", self.batch(status=1).err)
        self.assertEqual((self.answers(), self.stored_calls()), (["failed", "B"], 0))

    def test_a_wave_that_outlives_its_rows_is_still_collected(self):
        vendor = self.prepare(OpenAI(), rows="a")
        vendor.is_slow = True
        self.batch("--no-wait", status=3)
        self.oa("erase", "--run", self.results()[0]["run_id"], "--store", self.store)
        self.assertIn("To collect them", self.batch("--no-wait", status=3).err)
        self.oa("prune", "--older-than", "0s", "--store", self.store)
        vendor.is_slow = False
        self.assertIn("Spent 7.50", self.batch("--no-wait", status=1).err)
        self.assertEqual((vendor.kept, self.stored_calls()), ([], 0))

    def test_a_replaced_rows_reply_is_counted_and_pruned(self):
        for budget in [], ["--budget", 100]:
            self.prepare(Gemini(), rows="ab")
            self.batch("--no-wait", *budget, status=3)
            self.write("rows.jsonl", '{"text": "a"}\n{"text": "z"}\n')
            self.assertIn("Spent 22.50", self.batch("--allow-changes", *budget).err)
            self.assertEqual((self.answers(), self.stored_calls()), (["A", "Z"], 1))
            self.oa("prune", "--older-than", "0s", "--store", self.store)
            self.assertEqual(self.stored_calls(), 0)


class OnPostgres(indexes.OnPostgres, Waves):
    def test_waves_the_cache_and_erasing(self):
        vendor = self.prepare(Anthropic(), TWO_STEPS, rows="aabc")
        self.store = self.env["OA_STORE"]
        self.batch("--cache", "--budget", 100, "--no-wait", status=3)
        self.oa("erase", "--run", self.results()[3]["run_id"])
        self.assertIn("Spent 37.50", self.batch("--cache", status=1).err)
        self.assertEqual((self.answers(), vendor.sizes),
                         (["A AGAIN", "A AGAIN", "B AGAIN", "failed"], [3, 2]))
        self.assertEqual(indexes.shared_postgres().query(
            self.store, "SELECT count(*) FROM oa_documents WHERE collection = 'oa.vendor_calls'"
        ).strip(), "0")


class OnACluster(cluster_support.ClusterTest):
    def test_it_is_refused(self):
        self.write("rows.jsonl", '{"n": 1}\n')
        self.refused("runs on one machine", "batch", FILE, "rows.jsonl", "--output", "out.jsonl",
                     "--store", self.store, "--queue", self.nats.url, "--provider-batch")


class Trouble(Waves):
    def test_unanswered_calls_go_again_and_then_fail(self):
        for kind in VENDORS:
            with self.subTest(kind.api):
                replies = {"a": ["A"], "b": [None, Refusal(500, "oops"), "B"],
                           "c": [None, None, None, "C"], "d": [Refusal(400, "bad"), "D"]}
                vendor = self.prepare(kind(lambda asked: replies[asked.text].pop(0)), rows="abcd")
                self.batch(status=1)
                self.assertEqual([row.get("error", {}).get("category") for row in self.results()],
                                 [None, None, "provider_unavailable", "provider_invalid_request"])
                self.batch("--retry-failed")
                self.assertEqual((self.answers(), vendor.sizes), (list("ABCD"), [4, 2, 2, 2]))

    def test_a_refusal_is_remedied(self):
        vendor = self.prepare(OpenAI(lambda asked: Refusal(
            400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
            if "max_tokens" in asked.body else "fine"), TWO_STEPS)
        self.batch()
        self.assertEqual((vendor.sizes, self.costs()), ([3, 3, 3], [2 * CALL_COST] * 3))

    def test_a_fallback_leaves_other_rows_their_answers(self):
        vendor = OpenAI(lambda asked: None if (asked.text, asked.body["model"]) == ("a", "m")
                        else asked.body["model"])
        self.prepare(vendor, TWO_STEPS, more=f'spare: {{base_url: "{vendor.url}", model: spare}}')
        self.batch("--override", "models.main.fallback=spare", "--concurrency", 1)
        self.assertEqual(self.answers(), ["m"] * 3)
        self.assertEqual([asked.text for wave in vendor.waves for asked in wave
                          if asked.body["model"] == "spare"], ["a"])

    def test_one_bad_call_does_not_sink_its_wave(self):
        vendor = self.prepare(Gemini(), rows=["a", "bad", "c", "d"])
        vendor.before = lambda request: b'"bad"' in request.body and failure(400)
        self.batch(status=1)
        self.assertEqual(self.answers(), ["A", "failed", "C", "D"])
        vendor = self.prepare(OpenAI(), rows=["a", "bad", "c"])
        vendor.validate = lambda calls: [
            {"code": "invalid_request", "line": index + 1}
            for index, call in enumerate(calls) if "bad" in str(call[1])]
        self.batch(status=1)
        self.assertEqual((self.answers(), vendor.kept), (["A", "failed", "C"], []))

    def test_waves_shrink_to_the_vendors_queue(self):
        vendor = self.prepare(OpenAI(), rows="abcdefgh")
        vendor.validate = lambda calls: [{"code": "token_limit_exceeded"}] * (len(calls) > 2)
        self.batch()
        self.assertEqual((self.answers(), vendor.sizes), (list("ABCDEFGH"), [2] * 4))

    def test_a_refused_key_and_a_missing_api_leave_rows_pending(self):
        vendor = self.prepare(OpenAI())
        vendor.before = lambda request: failure(401)
        self.assertIn("Paused", self.batch(status=3).err)
        vendor.before = lambda request: failure(404)
        self.assertIn("has no batch API", self.batch(status=1).err)
        vendor.before = lambda request: None
        self.batch()
        self.assertEqual(vendor.sizes, [3])

    def test_a_batch_that_has_gone_is_not_paid_for_again_unasked(self):
        vendor = self.prepare(Anthropic())
        self.batch("--no-wait", status=3)
        vendor.batches.clear()
        self.assertIn("does not have batch_1", self.batch(status=1).err)
        self.batch("--allow-changes")
        self.assertEqual(vendor.sizes, [3, 3])

    def test_a_submission_whose_answer_is_lost_is_found_among_others(self):
        for kind in OpenAI, Anthropic, Gemini:
            with self.subTest(kind.api):
                vendor = self.prepare(kind())

                def bury(request):
                    if len(vendor.waves) != 1:
                        return None
                    for _ in range(3):
                        vendor.create([(name, {"text": "z"}) for name in "xyz"],
                                      label="other", metadata=None, input_file_id="other")
                    return failure(502)

                vendor.after = bury
                self.batch()
                self.assertEqual((self.answers(), len(vendor.waves)), (list("ABC"), 4))


class Kills(Waves):
    timeout_s = 0.1  # which is also how long a submission that never arrived is looked for

    def kill_at(self, kind, number, hook):
        """Kills `oa` before or after the vendor acts on a request. False if there was no such."""
        vendor = self.prepare(kind(), rows="ab")
        killed = []

        def kill(request):
            if len(vendor.requests) == number:
                killed.append(request)
                wait_until(lambda: processes)
                processes[0].kill()
                return HANG
            return None

        processes = []
        setattr(vendor, hook, kill)
        processes.append(self.start(*self.words("--provider-batch")))
        processes[0].communicate(timeout=support.PATIENCE_S)
        self.batch()
        self.assertEqual((self.answers(), self.costs()), (["A", "B"], [CALL_COST] * 2), killed)
        self.assertEqual((vendor.sizes, vendor.kept), ([2], []), killed)
        return bool(killed)

    def sweep(self, kind, requests):
        for hook in "before", "after":
            survived = [self.kill_at(kind, number, hook) for number in range(1, requests + 2)]
            self.assertEqual(survived, [True] * requests + [False])

    def collect_with(self, writes, budget):
        """Collects a wave that no row reads, in a store that from then on takes only so many
        writes, as if `oa` were killed after them. False if they were enough."""
        vendor = self.prepare(Gemini(), rows="a")
        self.batch("--no-wait", *budget, status=3)
        self.oa("erase", "--run", self.results()[0]["run_id"], "--store", self.store)
        with closing(sqlite3.connect(self.folder / self.store, isolation_level=None)) as store:
            store.execute("CREATE TABLE writes (key)")
            for change in "INSERT", "UPDATE":
                store.execute(f"""
                    CREATE TRIGGER on_{change} AFTER {change} ON oa_documents
                    WHEN NEW.key LIKE '%/waves/%' OR EXISTS (SELECT 1 FROM writes)
                    BEGIN
                        SELECT RAISE(ABORT, 'stopped') FROM writes LIMIT 1 OFFSET {writes - 1};
                        INSERT INTO writes VALUES (NEW.key);
                    END""")
            was_stopped = "stopped" in self.batch("--no-wait", status=1).err
            store.executescript("DROP TRIGGER on_INSERT; DROP TRIGGER on_UPDATE")
        self.assertIn("Spent 7.50", self.batch("--no-wait", status=1).err, writes)
        self.assertEqual((vendor.sizes, vendor.kept), ([1], []))
        return was_stopped

    def test_a_waves_cost_counts_once_whichever_write_is_the_last(self):
        for budget in [], ["--budget", 100]:
            writes = 1
            while self.collect_with(writes, budget):
                writes += 1
            self.assertGreater(writes, 1)

    def test_a_kill_loses_neither_direct_calls_nor_a_wave_that_no_row_has_read(self):
        vendor = self.prepare(Anthropic(), rows="ab")
        self.batch("--no-wait", "--limit", 1, status=3)
        self.oa("erase", "--run", self.results()[0]["run_id"], "--store", self.store)
        vendor.after = lambda request: request.path.startswith("DELETE") and HANG
        process = self.start(*self.words())
        wait_until(lambda: not vendor.kept)
        process.kill()
        process.communicate(timeout=support.PATIENCE_S)
        vendor.after = lambda request: None
        self.assertIn("Spent 22.50", self.oa(*self.words(), status=1).err)

    def test_a_kill_loses_no_direct_call_of_a_row_in_flight(self):
        self.write("crash.sh", "#!/bin/sh\n[ -e crashed ] || { touch crashed; kill -9 $PPID; }")
        graph = "    tools: {crash: {command: [./crash.sh]}}" + TWO_STEPS.replace(
            "next: again}", "next: crash}\n      crash: {tool: {name: crash}, next: again}")
        vendor = self.prepare(OpenAI(), graph, rows="a")
        crashed = self.write("crashed", "")
        self.assertIn("Spent 15.00.", self.batch().err)
        crashed.unlink()
        self.write("rows.jsonl", '{"text": "z"}\n')
        self.oa(*self.words("--allow-changes"), status=-signal.SIGKILL)
        self.assertIn("Spent 45.00.", self.oa(*self.words()).err)
        self.assertEqual((vendor.sizes, len(vendor.direct)), ([1, 1], 2))

    def test_openai(self):
        self.sweep(OpenAI, 9)

    def test_anthropic(self):
        self.sweep(Anthropic, 4)

    def test_gemini(self):
        self.sweep(Gemini, 3)
