"""What test_batch_changes.py and test_batch_trouble.py show on one machine holds with workers."""
import resource

import cluster_support
import servers
from cluster_support import OUTPUT, TWO_STEPS, NatsServer
from support import wait_until


class Trouble(cluster_support.ClusterTest):
    def fail_rows(self, numbers, status):
        self.replies = {f"first {n}": servers.failure(status) for n in numbers}

    def test_a_forbidden_row_fails_alone_but_failures_of_all_pause(self):
        self.rows(40)
        self.worker("--concurrency", 2)
        self.fail_rows(range(1, 41), 403)
        self.assertIn("row after row failed", self.ends(self.batch(), 3))
        self.assertEqual(set(self.statuses()), {"pending"})
        self.assertLess(len(self.calls), 24)
        self.fail_rows([2], 403)
        self.assertIn("39 completed, 1 failed", self.ends(self.batch(), 1))

    def test_max_failures_and_the_kept_budget_reach_the_workers(self):
        self.rows(12)
        self.worker("--concurrency", 1)
        self.fail_rows([1, 3], 400)
        log = self.ends(self.batch("--max-failures", 2, "--budget", 0.09), 3)
        self.assertIn("1 completed, 2 failed, 9 pending", log)
        self.assertIn("budget has run out", self.ends(self.batch(), 3))
        self.ends(self.batch("--budget", "none"), 1)

    def test_a_worker_on_canned_replies_refuses_a_real_batch(self):
        self.rows(1)
        self.pipeline(TWO_STEPS.replace('"${URL}"', '"${URL:-}", replies: [canned]'))
        url = self.env.pop("URL")
        self.worker()
        self.assertIn("1 row used canned replies", self.ends(self.batch()))
        self.env["URL"] = url
        self.assertIn("from canned replies to m", self.ends(self.batch(), 2))
        batch = self.batch("--allow-changes")
        batch.wait_for("from m over openai to canned replies")
        self.assertEqual(self.statuses(), ["pending"])
        self.worker()
        self.ends(batch)
        self.assert_all_done(1)

    def test_the_output_is_refreshed_and_a_second_command_is_refused(self):
        self.rows(2)
        self.hold("second 2")
        self.worker()
        self.batch()
        wait_until(lambda: (self.folder / OUTPUT).exists())
        self.assertEqual(self.statuses(), ["completed", "pending"])
        (self.folder / f".{OUTPUT}.lock").unlink()  # as another machine would not see it
        self.assertIn("another `oa batch` is running", self.ends(self.batch(), 2))

    def test_a_store_that_stays_away_pauses_the_batch(self):
        self.rows(1)
        call = self.hold("second 1")
        self.worker()
        batch = self.batch()
        call.wait()
        self.postgres.stop()
        try:
            self.assertIn("the store does not answer", self.ends(batch, 3))
            self.assertEqual(self.nats.streams(), [])
        finally:
            self.postgres.start()
        call.release()
        self.ends(self.batch("--lease", 2))
        self.assert_all_done(1)

    def test_a_worker_with_few_open_files_runs_fewer_rows_at_once(self):
        self.rows(40)
        worker = self.worker("--concurrency", 40)
        resource.prlimit(worker.pid, resource.RLIMIT_NOFILE, (32, 32))
        self.ends(self.batch())
        self.assertIn("going on with 4 rows at once", worker.log)

    def limited(self, limits):
        """The URL of an account with these limits."""
        config = self.write("nats.conf", "accounts {A {jetstream {%s}, "
                                         "users [{user: a, password: b}]}}" % limits)
        server = self.enterContext(NatsServer("--config", str(config)))
        return f"nats://a:b@{server.address}"

    def test_a_limit_of_the_nats_account_is_named(self):
        self.write("rows.csv", "n,text\n" + f"1,{'x' * 2000}\n" * 5)
        for limits, words in (("max_file: 4KB", "no room for the rows"),
                              ("max_bytes_required: true", "turn max_bytes_required off")):
            self.assertIn(words, self.ends(self.batch(queue=self.limited(limits)), 1))
        queue = self.limited("max_streams: 1, max_ack_pending: 100")
        first = self.batch(queue=queue)
        first.wait_for("Waiting for an `oa worker`")
        self.assertIn("no more streams", self.ends(self.batch(queue=queue, output="b.jsonl"), 1))
        self.worker(queue=queue)
        self.ends(first)
