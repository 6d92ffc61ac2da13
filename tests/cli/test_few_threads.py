"""Fan-outs, branches, observers and batches under a low `ulimit -u`."""
import os
import shutil
import unittest

import support
from batches import BatchTest
from capped import SANITIZED
from servers import Collector, ModelServer

WIDE = """
    state: {answers: {type: list, default: [], reducer: append}, a: {type: any, default: null}}
    models: {m: {base_url: "${URL}", model: small}}
    graphs:
      ask:
        state: {answer: {type: string, default: ""}}
        entry: ask
        nodes: {ask: {llm: {model: m, user: hi, into: answer}}}
    entry: each
    nodes:
      each:
        fan_out: {graph: ask, count: 40, concurrency: null, collect_field: answer,
                  target_field: answers}
        next: both
      both: {branches: {one: {graph: ask}, two: {graph: ask, outputs: {a: answer}}}}
"""
OFFLINE = WIDE.replace("llm: {model: m, user: hi, into: answer}", "set: {answer: done}")


@unittest.skipIf(SANITIZED, "a sanitizer needs threads of its own")
@unittest.skipIf(os.getuid(), "the limit counts all of a user's threads, so it takes a spare user")
class FewThreads(BatchTest):
    def setUp(self):
        super().setUp()
        self.folder.chmod(0o777)
        self.env["URL"] = self.enterContext(ModelServer("done")).url
        self.oa_copy = shutil.copy(support.OA, self.folder)  # where that user can reach it

    def allow(self, threads):
        self.launcher = ("prlimit", f"--nproc={threads}", "setpriv", "--clear-groups",
                         f"--reuid={(1 << 30) + os.getpid()}", "--regid=65534",
                         "sh", "-c", 'shift; exec "$0" "$@"', self.oa_copy)

    def run_with(self, threads, *words, status=0):
        self.allow(threads)
        return self.run_file({}, *words, status=status)

    def test_a_wide_fan_out_goes_on_with_fewer_and_loses_no_span(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel())
        self.pipeline(WIDE)
        result = self.run_with(10)
        self.assertEqual(result.json["state"], {"answers": ["done"] * 40, "a": "done"})
        self.assertEqual(len(collector.spans), 3 + 42 * 3)

    def test_commands_wait_for_the_room_that_the_fan_outs_threads_took(self):
        self.pipeline(OFFLINE.replace("set: {answer: done}", "tool: {name: say, into: answer}"),
                      "tools: {say: {command: [printf, done]}}")
        self.assertEqual(self.run_with(10).json["state"]["answers"], ["done"] * 40)

    def test_with_no_thread_to_spare_the_run_and_its_observers_take_turns(self):
        self.pipeline(OFFLINE)
        result = self.run_with(2, "--id", "r")
        self.assertEqual(result.json["state"], {"answers": ["done"] * 40, "a": "done"})
        self.assertEqual(result.err.count("no more threads"), 1)
        self.launcher = ()
        self.assertEqual(self.oa("trace", "r").out.count(" ask "), 42)

    def test_what_cannot_go_on_names_the_limit(self):
        self.pipeline(WIDE)
        error = self.run_with(1, "--store", "none", status=1).json["error"]
        self.assertIn("ulimit -u", error["message"])

    def test_a_batch_runs_fewer_rows_at_once(self):
        self.serve()
        self.texts(*range(60))
        self.allow(16)
        self.assertIn("rows at once", self.batch("--concurrency", 60).err)
