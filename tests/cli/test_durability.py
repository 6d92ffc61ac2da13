"""`suspend`, sessions, versions, and `oa resume`, `runs`, `prune` and `check --store`."""
import os
import support
from support import FILE

REFUND = """
    name: refund
    state:
      amount: {type: int, default: 5}
      approved: {type: bool, default: false}
      visits: {type: int, default: 0, session: true}
    output: [approved, visits]
    entry: count
    nodes:
      count:
        set: {visits: "{{ visits + 1 + 0 // amount }}"}
        next: [{if: amount > 9, to: ask}, {to: END}]
      ask:
        suspend:
          signal_id: "refund-{{ amount }}"
          metadata: {sum: "{{ amount }}"}
          accept: [approved]
"""
RENAMED = REFUND.replace("ask", "review").replace("visits", "calls").replace("amount", "total")
MIGRATION = """
    version: 2
    migrations:
      - from: 1
        to: 2
        set: {calls: "{{ visits * 10 }}", total: "{{ amount }}"}
        drop: [visits, amount]
        rename_nodes: {ask: review}
"""
APPROVE = ("--signal", '{"approved": true}')


class Durability(support.CliTest):
    def setUp(self):
        super().setUp()
        self.pipeline(REFUND)

    def pause(self, *words):
        return self.run_file({"amount": 20}, "--id", "paused", *words, status=3)

    def ids(self, *words):
        return [run["run_id"] for run in self.oa("runs", "--json", *words).lines]

    def test_a_run_pauses_and_resumes_once(self):
        paused = self.pause("--meta", "tenant=acme")
        self.assertEqual(paused.json["signal"], {"signal_id": "refund-20", "metadata": {"sum": 20}})
        self.assertIn(f"oa resume {FILE} paused --signal", paused.err)
        self.assertEqual(self.oa("resume", FILE, "paused", status=3).json, paused.json)
        done = self.oa("resume", FILE, "paused", *APPROVE, "--signal-id", "refund-20").json
        self.assertEqual((done["run_id"], done["state"], done["metadata"]),
                         ("paused", {"approved": True, "visits": 1}, {"tenant": "acme"}))
        self.assertEqual(self.oa("resume", FILE, "paused").json, done)
        self.refused("not waiting", "resume", FILE, "paused", *APPROVE)

    def test_a_signal_that_does_not_fit_leaves_the_run_paused(self):
        self.pause()
        self.refused("amount", "resume", FILE, "paused", "--signal", '{"amount": 1}')
        self.refused("bool", "resume", FILE, "paused", "--signal", '{"approved": "yes"}')
        self.refused("stale", "resume", FILE, "paused", *APPROVE, "--signal-id", "refund-1")
        self.assertEqual(self.ids("--status", "suspended"), ["paused"])

    def test_a_pause_without_a_store_fails_even_under_on_failure(self):
        self.pipeline("entry: a\nnodes: {a: {suspend: {}, on_failure: {}}}")
        self.assertRegex(self.error({}, "--store", "none")["category"], "^suspension_")

    def test_a_run_that_crashed_after_its_signal_goes_on_with_it(self):
        self.write("once.sh", "#!/bin/sh\nmkdir crashed && kill -9 $PPID\necho 1")
        self.pipeline(REFUND.rstrip() + """
        next: pay
      pay: {tool: {name: once}}
    tools: {once: {command: [./once.sh]}}""")
        self.pause()
        self.oa("resume", FILE, "paused", *APPROVE, status=-9)
        self.refused("resume it without one", "resume", FILE, "paused", *APPROVE)
        self.assertTrue(self.oa("resume", FILE, "paused").json["state"]["approved"])

    def test_resuming_in_another_pipeline_is_pointed_out(self):
        self.pause()
        self.pipeline(REFUND.replace("name: refund", "name: other"))
        self.assertIn('saved by "refund", and goes on in "other"',
                      self.oa("resume", FILE, "paused", *APPROVE).err)

    def test_the_deepest_state_is_saved_even_inside_a_fan_out(self):
        self.pipeline("""
            state: {x: any, out: {type: list, default: []}, last: {type: any, default: null}}
            graphs:
              g:
                state: {x: any, n: {type: int, default: 0}}
                entry: a
                nodes: {a: {set: {n: 1}, next: b}, b: {set: {n: 2}}}
            entry: each
            nodes:
              each:
                fan_out: {graph: g, count: 2, inputs: {x: x}, extra_outputs: {last: x},
                          collect_field: n, target_field: out}
                next: ask
              ask: {suspend: {}}
        """)
        deepest = "[" * 500 + "]" * 500
        self.oa("run", FILE, "--id", "deep", "--input", f'{{"x": {deepest}}}', status=3)
        self.assertIn(f'"last":{deepest}', self.oa("resume", FILE, "deep", "--signal", "{}").out)
        self.refused("more than 500 deep", "run", FILE, "--input", f'{{"x": [{deepest}]}}')

    def test_a_full_quota_is_an_error_and_the_run_resumes(self):
        self.pipeline("""
            state: {text: string, all: {type: list, default: [], reducer: append}}
            output: [all]
            entry: a
            nodes:
              a:
                set: {all: ["{{ all | length }}{{ text }}"]}
                next: [{if: all | length < 30, to: a}, {to: END}]
        """)
        self.launcher = ["prlimit", "--fsize=30000"]
        self.refused("store.db", "run", FILE, "--input", '{"text": ""}')
        self.launcher = ["prlimit", "--fsize=500000"]
        text = os.urandom(70_000).hex()
        error = self.error({"text": text}, "--id", "r")
        self.assertEqual(error["category"], "checkpoint_save_failed")
        self.launcher = []
        written = self.oa("resume", FILE, "r").json["state"]["all"]
        self.assertEqual([item.removesuffix(text) for item in written], [str(i) for i in range(30)])

    def test_resuming_needs_a_stored_run(self):
        self.refused('no run "x"', "resume", FILE, "x")
        self.refused("needs a store", "resume", FILE, "x", "--store", "none")
        self.pause()
        self.refused('no run "x"', "resume", FILE, "x")

    def test_a_session_keeps_only_its_fields(self):
        self.state({"approved": True}, "--session", "a")
        self.assertEqual(self.state({}, "--session", "a"), {"approved": False, "visits": 2})
        self.assertEqual(self.state({}, "--session", "b")["visits"], 1)

    def test_a_new_field_with_a_default_needs_no_migration(self):
        self.pause()
        self.pipeline(REFUND.replace("state:", "state:\n      new: {type: int, default: 1}"))
        self.oa("resume", FILE, "paused", *APPROVE)

    def test_migrations_carry_runs_and_sessions_forward(self):
        self.pause("--session", "a")
        check = ("check", FILE, "--store", ".oa/store.db")
        for edited in ([RENAMED], [RENAMED, "version: 2"]):
            self.pipeline(*edited)
            self.assertIn("paused could not resume", self.oa(*check, status=1).out)
            self.oa("resume", FILE, "paused", *APPROVE, status=2)
        self.pipeline(RENAMED, MIGRATION)
        self.assertIn("1 of 1 paused runs can resume", self.oa(*check).out)
        self.assertEqual(self.state({}, "--session", "a")["calls"], 11)
        self.assertEqual(self.oa("resume", FILE, "paused", *APPROVE).json["state"],
                         {"approved": True, "calls": 10})

    def test_check_finds_a_session_that_the_file_cannot_open(self):
        self.state({}, "--session", "a")
        check = ("check", FILE, "--store", ".oa/store.db")
        # The last reads `amount`, which a run has and a session lacks.
        for more in ("", "version: 2", MIGRATION.replace("visits * 10", "amount * 10")):
            self.pipeline(RENAMED, more)
            self.assertRegex(self.oa(*check, status=1).out,
                             "session a could not be opened: .*\n.*\n0 of 1 sessions")
        self.pipeline(RENAMED, MIGRATION)
        self.assertIn("1 of 1 sessions can be opened", self.oa(*check).out)
        other = RENAMED.replace("name: refund", "name: other")
        self.pipeline(other)
        self.assertNotIn("session", self.oa(*check).out)
        self.pipeline(other, "sessions: refund")
        self.assertIn("0 of 1 sessions", self.oa(*check, status=1).out)

    def test_runs_lists_the_results_and_selects_among_them(self):
        self.assertEqual(self.ids(), [])
        results = [self.pause("--meta", "tenant=a").json,
                   self.run_file({}, "--id", "done", "--meta=tenant=a", "--meta=x=\x1b\x9b").json,
                   self.run_file({"amount": 0}, "--id", "bad", "--meta", "tenant=b", status=1).json]
        self.assertEqual(self.oa("runs", "--json").lines, results)
        self.assertEqual(self.ids("--where", "tenant=a"), ["paused", "done"])
        self.assertEqual(self.ids("--where", "tenant=a", "--status", "completed"), ["done"])
        self.assertEqual(self.ids("--status", "failed"), ["bad"])
        table = self.oa("runs").out
        self.assertRegex(table, r'\npaused +suspended +refund +20.*"a".*waits for refund-20')
        self.assertNotRegex(table, "[\x1b\x9b]")
        self.refused("--status must be", "runs", "--status", "done")
        self.refused("no.db", "runs", "--store", "no.db")

    def test_prune_spares_paused_runs_and_sessions_unless_told(self):
        self.pause()
        self.run_file({}, "--id", "done", "--session", "a")
        self.assertEqual(self.oa("prune", "--older-than", "1.5d").out,
                         "Removed 0 runs and 0 sessions.\n")
        self.oa("prune", "--older-than", "0s")
        self.assertEqual(self.ids(), ["paused"])
        self.assertEqual(self.state({}, "--session", "a")["visits"], 2)
        self.assertEqual(
            self.oa("prune", "--older-than=0", "--include-suspended", "--include-sessions").out,
            "Removed 2 runs and 1 session.\n")
        for age in ("30", "-1d", "1y", "d", "1e9d"):
            self.refused("such as 30d", "prune", "--older-than", age)
        self.refused("--older-than AGE is missing", "prune")
