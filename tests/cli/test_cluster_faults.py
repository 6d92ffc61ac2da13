"""Leases, acknowledgements and redelivery, when one part of a cluster fails at a known point."""
import shutil
import signal
import time

import cluster_support
import stored
from support import FILE, wait_until

LONG_LEASE = ("--lease", 3600)


class Faults(cluster_support.ClusterTest):
    def hold_the_only_row(self, *words):
        """Gives a worker, its batch, and the second step's call, which is in flight."""
        self.rows(1)
        call = self.hold("second 1")
        worker = self.worker()
        batch = self.batch(*words)
        call.wait()
        return worker, batch, call

    def assert_unacknowledged(self):
        time.sleep(1)  # for an answer that should not come
        self.assertEqual(self.consumer()["num_ack_pending"], 1)

    def test_a_row_is_acknowledged_only_after_its_result_is_committed(self):
        _, batch, call = self.hold_the_only_row(*LONG_LEASE)
        self.postgres.stop()
        try:
            call.release()
            self.assert_unacknowledged()
        finally:
            self.postgres.start()
        self.ends(batch)
        self.assert_all_done(1)
        self.assertEqual(self.calls, {"first 1": 1, "second 1": 1})

    def test_a_row_keeps_its_lease_for_as_long_as_it_runs(self):
        _, batch, call = self.hold_the_only_row("--lease", 4)
        self.worker()

        def stays_for_two_leases():
            """A worker that stalls may miss one. Without renewals, it would miss every one."""
            deliveries = self.consumer()["delivered"]["consumer_seq"]
            time.sleep(9)
            return self.consumer()["delivered"]["consumer_seq"] == deliveries

        wait_until(stays_for_two_leases)
        call.release()
        self.ends(batch)
        self.assertEqual(self.calls, {"first 1": 1, "second 1": 1})

    def test_a_killed_workers_row_continues_from_its_checkpoint(self):
        worker, batch, _ = self.hold_the_only_row("--lease", 3)
        worker.kill()
        self.worker()
        self.ends(batch)
        self.assert_all_done(1)
        self.assertEqual(self.calls["first 1"], 1)

    def test_a_stopped_worker_passes_its_row_on_at_once(self):
        worker, batch, _ = self.hold_the_only_row(*LONG_LEASE)
        worker.terminate()
        self.ends(worker, 143)
        self.worker()
        self.ends(batch)
        self.assert_all_done(1)
        self.assertEqual(self.calls, {"first 1": 1, "second 1": 2})

    def test_a_frozen_worker_can_neither_save_nor_acknowledge_a_row_that_it_lost(self):
        with self.brief_leases():
            frozen, batch, stale = self.hold_the_only_row("--lease", 4)
        frozen.send_signal(signal.SIGSTOP)
        fresh = self.hold("second 1")
        self.worker()
        fresh.wait()
        stale.release("STALE")
        frozen.send_signal(signal.SIGCONT)
        self.assert_unacknowledged()
        fresh.release()
        self.ends(batch)
        self.assert_all_done(1)
        frozen.wait_for("Rows done here: 0.")
        history = stored.postgres_texts(self.query, "SELECT data FROM oa_records")
        self.assertNotIn("STALE", "".join(history))
        self.assertEqual(self.query("SELECT epoch FROM oa_runs"), "2\n")

    def test_a_row_that_keeps_killing_workers_fails_and_its_neighbours_do_not(self):
        self.write("tool.sh", """
            #!/bin/sh
            if grep -q 3 && [ ! -e cured ]; then echo >> deaths; kill -9 $PPID; fi
            sleep 0.2
        """)
        self.pipeline("""
            state: {n: int}
            tools: {t: {description: t, command: [./tool.sh]}}
            entry: a
            nodes: {a: {tool: {name: t, arguments: {n: "{{ n }}"}}}}
        """)
        self.rows(5)
        worker = self.worker()
        batch = self.batch("--lease", 1)

        def supervise():
            nonlocal worker
            if worker.poll() is not None:
                worker = self.daemon(*worker.args[1:])
            return batch.poll() is not None

        wait_until(supervise)
        self.assertIn("1 run_crashed, first in row 3", self.ends(batch, 1))
        self.assertEqual(self.statuses(), ["completed"] * 2 + ["failed"] + ["completed"] * 2)
        self.assertEqual(self.results()[2]["error"]["node"], "a")
        self.assertIn(len((self.folder / "deaths").read_text()), (3, 4, 5))
        self.write("cured", "")
        self.ends(self.batch("--retry-failed"))

    def test_a_row_that_cannot_be_saved_fails_rather_than_circle_for_ever(self):
        self.rows(2)
        self.worker()
        self.query("ALTER TABLE oa_invocations"
                   " ADD CHECK (run_id NOT LIKE '%-1' OR status <> 'completed')")
        self.assertIn("was not saved", self.ends(self.batch("--lease", 1), 1))
        self.assertEqual(self.statuses(), ["failed", "completed"])
        self.assertEqual(self.results()[0]["error"]["category"], "run_crashed")

    def test_trouble_that_would_only_come_again_stops_the_batch(self):
        self.write("rows.csv", f"n,text\n1,{'x' * 2_000_000}\n")
        batch = self.batch()
        wait_until(lambda: self.consumer().get("num_pending"))
        self.query("DELETE FROM oa_documents WHERE key LIKE '%/job/1'")
        self.worker()
        self.assertIn("a worker stopped the batch: the store no longer has", self.ends(batch, 1))
        self.ends(self.batch())
        self.assert_all_done(1)

    def test_workers_finish_a_batch_whose_command_was_killed(self):
        self.rows(5)
        batch = self.batch()
        wait_until(lambda: self.consumer().get("num_pending") == 5)
        batch.kill()
        batch.wait()
        self.worker().wait_for("Rows done here: 5.")
        wait_until(lambda: not self.nats.streams())
        self.ends(self.batch())
        self.assert_all_done(5)
        self.assertEqual(set(self.calls.values()), {1})

    def test_a_killed_commands_stream_goes_when_the_batch_ends_on_one_machine(self):
        _, batch, _ = self.hold_the_only_row(*LONG_LEASE)
        batch.kill()
        batch.wait()
        self.daemon("batch", FILE, "rows.csv", "--output", cluster_support.OUTPUT,
                    "--store", self.store)
        wait_until(lambda: not self.nats.streams())

    def test_a_frozen_command_finds_its_batch_done_and_its_stream_gone(self):
        with self.brief_leases():
            _, batch, call = self.hold_the_only_row(*LONG_LEASE)
        batch.send_signal(signal.SIGSTOP)
        call.release()
        wait_until(lambda: not self.nats.streams())
        batch.send_signal(signal.SIGCONT)
        self.ends(batch)
        self.assert_all_done(1)

    def test_a_row_that_ends_while_nats_is_away_is_not_run_again(self):
        worker, batch, call = self.hold_the_only_row("--lease", 3)
        self.nats.stop()
        call.release()
        wait_until(lambda: self.query("SELECT status FROM oa_invocations") == "completed\n")
        worker.kill()  # with its acknowledgement unsent
        self.nats.start()
        self.worker()
        self.assertIn("lost the NATS server", self.ends(batch))
        self.assert_all_done(1)
        self.assertEqual(self.calls, {"first 1": 1, "second 1": 1})

    def test_if_nats_loses_its_files_the_command_can_be_repeated(self):
        _, batch, _ = self.hold_the_only_row()
        self.nats.stop()
        shutil.rmtree(f"{self.nats.folder}/jetstream")
        self.nats.start()
        self.assertIn("does not have the batch's stream", self.ends(batch, 1))
        self.ends(self.batch())
        self.assert_all_done(1)
        self.assertEqual(self.calls["first 1"], 1)
