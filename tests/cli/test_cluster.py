"""`oa batch --queue` and `oa worker`, while no process fails."""
import re
import signal
import threading
import zlib

import cluster_support
import stored
from cluster_support import CALL_COST, TWO_STEPS, NatsServer
from servers import Collector, failure
from support import FILE, PATIENCE_S, wait_until
from workbooks import cells_of, sheet, workbook


class Batches(cluster_support.ClusterTest):
    def test_workers_share_the_rows_and_the_batch_writes_them_in_order(self):
        self.rows(30)
        held = [self.hold(f"first {n}") for n in range(1, 31)]
        workers = [self.worker("--concurrency", 2) for _ in range(3)]
        batch = self.batch()
        wait_until(lambda: len(self.model.requests) >= 6)
        batch.wait_for("0/30 rows")
        self.assertEqual(sum(self.calls.values()), 6)
        for call in held:
            call.release()
        self.assertIn("30 rows: 30 completed. Spent 0.6", self.ends(batch))
        self.assert_all_done(30)
        self.assertEqual(set(self.calls.values()), {1})
        for worker in workers:
            worker.wait_for("Rows done here")
        self.assertEqual(sum(int(re.search(r"here: (\d+)", w.log)[1]) for w in workers), 30)

    def test_a_finished_output_is_kept_until_a_run_changes(self):
        self.rows(2)
        self.worker()
        self.ends(self.batch())
        output = self.folder / cluster_support.OUTPUT
        inode = output.stat().st_ino
        self.assertIn("2 rows: 2 completed", self.ends(self.batch()))
        self.assertEqual(output.stat().st_ino, inode)
        self.oa("erase", "--run", self.results()[0]["run_id"], "--store", self.store)
        self.assertIn("1 completed, 1 failed", self.ends(self.batch(), 1))

    def test_the_tables_stay_with_the_command(self):
        (self.folder / "rows.xlsx").write_bytes(workbook(sheet(["n"], [1], [2])))
        self.worker()
        self.ends(self.daemon("batch", FILE, "rows.xlsx", "--output", "out.xlsx", "--explode",
                              "log", "--queue", self.nats.url, "--store", self.store))
        self.assertEqual([(row["A"], row["B"]) for row in cells_of(self.folder / "out.xlsx")[1:]],
                         [(n, text) for n in (1, 2) for text in cluster_support.expected_log(n)])

    def test_a_row_that_must_start_again_adds_to_what_its_old_run_cost(self):
        self.rows(2)
        self.replies["second 2"] = failure(400)
        worker = self.worker()
        self.assertIn("Spent 0.03", self.ends(self.batch(), 1))
        worker.send_signal(signal.SIGTERM)
        self.ends(worker, 143)
        self.replies.clear()
        self.pipeline(TWO_STEPS.replace("keep", "renamed"))
        self.worker()
        self.assertIn("Spent 0.05", self.ends(self.batch("--retry-failed", "--allow-changes")))
        self.assertEqual(self.calls["first 2"], 2)
        self.oa("erase", "--run", self.results()[0]["run_id"], "--store", self.store)
        self.assertIn("Spent 0.05", self.ends(self.batch(), 1))

    def test_workers_run_the_rows_again_from_a_node(self):
        self.rows(3)
        worker = self.worker()
        self.ends(self.batch())
        worker.send_signal(signal.SIGTERM)
        self.ends(worker, 143)
        self.pipeline(TWO_STEPS.replace('"second {{', '"later {{'))
        self.worker()
        self.ends(self.batch("--rerun-from", "second"))
        self.assertEqual([row["state"]["log"] for row in self.results()],
                         [[f"FIRST {n}", f"LATER {n}"] for n in (1, 2, 3)])
        self.assertEqual((len(self.calls), set(self.calls.values())), (9, {1}))

    def test_workers_cache_record_into_one_file_and_replay(self):
        self.rows(6)
        workers = [self.worker("--cache", "--record", "calls.jsonl") for _ in range(2)]
        for output in ("first.jsonl", "second.jsonl"):
            self.ends(self.batch(output=output))
            self.assert_all_done(6, output)
        for worker in workers:
            worker.send_signal(signal.SIGTERM)
            self.ends(worker, 143)
        self.assertEqual(len((self.folder / "calls.jsonl").read_text().splitlines()), 12)
        self.worker("--replay", "calls.jsonl")
        self.ends(self.batch())
        self.assert_all_done(6)
        self.assertEqual(set(self.calls.values()), {1})

    def test_workers_run_an_evaluation_with_its_cache_and_repeats(self):
        self.rows(3)
        self.pipeline(TWO_STEPS, "checks: {last: log | last == 'SECOND ' ~ case.n}")
        self.worker()
        for name in ("paid", "cached"):
            self.assertRegex(self.ends(self.daemon(
                "eval", FILE, "rows.csv", "--name", name, "--repeat", 2, "--queue", self.nats.url,
                "--store", self.store)), r"last +1.000")
            self.assertEqual(set(self.calls.values()), {2})

    def test_nothing_is_left_in_the_queue_and_no_password_in_the_store(self):
        self.rows(2)
        self.worker()
        self.assertIn("--queue URL", self.ends(self.batch("--limit", 1), 3))
        self.ends(self.batch())
        self.assert_all_done(2)
        self.assertEqual(self.nats.streams(), [])
        kept = self.query("SELECT collection, key FROM oa_documents") + "".join(
            stored.postgres_texts(self.query, "SELECT data FROM oa_documents UNION ALL "
                                              "SELECT data FROM oa_records UNION ALL "
                                              "SELECT summary FROM oa_invocations"))
        self.assertIn("SECOND 2", kept)
        for text in ("oa.batch_announcements", "/queue/", *self.secrets):
            self.assertNotIn(text, kept)

    def test_only_harmless_overrides_reach_the_workers(self):
        self.rows(2)
        self.worker()
        for override in ("models.m.headers.X-Key=PRIVATE", "tools={t: {command: [PRIVATE]}}",
                         "models.m.api_key_env=OTHER", "models.m.config.store=true",
                         "telemetry.otel.disable_provider_payload=false",
                         "models.m.model=${OTHER:-x}", "nodes.first.llm.user=[a, b]",
                         "nodes.first.llm.user={% if false %}include{% endif %}"):
            self.assertIn("cannot go to workers", self.ends(self.batch("--override", override), 2))
        self.ends(self.batch("--override", "nodes.first.llm.user=changed {{ n }}",
                             "--override", "models.m.model=other",
                             "--override", "models.m.config.temperature=0"))
        self.assertEqual([self.calls[f"{word} 2"] for word in ("first", "changed")], [0, 1])

    def test_a_worker_refuses_an_override_that_was_written_into_the_store(self):
        self.rows(1)
        self.batch("--override", "models.m.model=other").wait_for("Columns of")
        announced = "FROM oa_documents WHERE collection = 'oa.batch_announcements'"
        wait_until(lambda: self.query(f"SELECT key {announced}").strip())
        key = self.query(f"SELECT key {announced}").strip().encode()
        text, = stored.postgres_texts(self.query, f"SELECT data {announced}")
        text = text.replace("models.m.model=other", "models.m.api_key_env=OTHER").encode()
        frame = (b"\x28\xb5\x2f\xfd\xa0" + len(text).to_bytes(4, "little")  # Zstandard, raw
                 + (len(text) << 3 | 1).to_bytes(3, "little") + text)
        self.query(f"UPDATE oa_documents SET data = '\\x{frame.hex()}', "
                   f"checksum = {zlib.crc32(key + text.strip())} "
                   "WHERE collection = 'oa.batch_announcements'")
        self.worker().wait_for("models.m.api_key_env cannot go to workers")
        self.assertEqual(sum(self.calls.values()), 0)

    def test_progress_counts_what_workers_have_done(self):
        self.rows(3)
        self.replies["second 2"] = failure(400, "PRIVATE")
        last = self.hold("first 3")
        worker = self.worker("--concurrency", 1)
        batch = self.batch()
        last.wait()
        batch.wait_for("2/3 rows")
        batch.wait_for("1 failed, 0.03")
        self.assertIn("on a worker: row 2", batch.log)
        last.release()
        self.assertNotIn("PRIVATE", self.ends(batch, 1))
        self.assertIn("PRIVATE", worker.log)
        self.assertEqual(self.statuses(), ["completed", "failed", "completed"])

        self.replies.clear()
        self.ends(self.batch("--retry-failed"))
        self.assert_all_done(3)
        self.assertEqual((self.calls["first 2"], self.calls["second 2"]), (1, 2))

    def test_a_batch_waits_for_its_first_worker(self):
        self.rows(2)
        batch = self.batch()
        batch.wait_for("Waiting for an `oa worker`")
        self.assertEqual(self.calls, {})
        self.worker()
        self.ends(batch)
        self.assert_all_done(2)

    def test_one_worker_serves_two_batches(self):
        self.rows(3)
        batches = {name: self.batch(output=name) for name in ("a.jsonl", "b.jsonl")}
        self.worker()
        for name, batch in batches.items():
            self.ends(batch)
            self.assert_all_done(3, name)

    def test_a_batch_moves_between_one_machine_and_the_cluster(self):
        self.rows(3)
        here = ("batch", FILE, "rows.csv", "--output", "out.jsonl", "--store", self.store)
        self.oa(*here, "--limit", 1, status=3)
        self.worker()
        self.ends(self.batch("--limit", 1), 3)
        self.oa(*here)
        self.assert_all_done(3)
        self.assertEqual(set(self.calls.values()), {1})

    def test_a_row_may_be_larger_than_a_message(self):
        self.write("rows.csv", f"n,text\n1,{'x' * 2_000_000}\n2,y\n")
        self.pipeline(TWO_STEPS.replace("first {{ n }}", "first {{ text | length }}"))
        self.worker()
        self.ends(self.batch())
        self.assertEqual([result["state"]["log"][0] for result in self.results()],
                         ["FIRST 2000000", "FIRST 1"])

    def test_a_suspended_row_is_answered_in_the_shared_store(self):
        self.rows(1)
        self.pipeline("state: {n: int}\nentry: a\nnodes: {a: {suspend: {accept: [n]}}}")
        self.worker()
        self.ends(self.batch(), 3)
        self.oa("resume", FILE, self.results()[0]["run_id"], "--signal", '{"n": 7}',
                "--store", self.store)
        self.ends(self.batch())
        self.assertEqual(self.results()[0]["state"], {"n": 7})

    def test_workers_use_the_batchs_version_of_a_prompt(self):
        self.rows(1)
        self.pipeline(TWO_STEPS.replace('user: "first {{ n }}"',
                                        'prompt: {name: ask, variables: {n: "{{ n }}"}}'),
                      "prompts: [{dir: prompts}]")
        self.write("prompts/production/ask.j2", "first {{ n }}")
        batch = self.batch()
        wait_until(self.consumer)
        self.write("prompts/production/ask.j2", "edited {{ n }}")
        self.worker()
        self.ends(batch)
        self.assert_all_done(1)

    def test_workers_on_one_machine_may_share_a_sqlite_file(self):
        self.store = "shared.db"
        self.rows(20)
        self.worker()
        self.worker()
        self.ends(self.batch("--budget", 1))
        self.assert_all_done(20)

    def test_a_worker_exports_each_row_under_its_tenant(self):
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel())
        self.rows(3)
        worker = self.worker()
        self.ends(self.batch("--meta-column", "tenant"))
        worker.terminate()
        self.ends(worker, 143)
        self.assertEqual(
            {(span["trace_id"], span["attributes"]["openarmature.user.tenant"])
             for span in collector.spans},
            {(result["trace_id"], f"t{result['row']}") for result in self.results()})
        for text in ("SECOND 1", *self.secrets):
            self.assertNotIn(text.encode(), collector.bytes)


class Refusals(cluster_support.ClusterTest):
    def test_a_worker_with_another_pipeline_runs_no_row_until_its_file_is_put_right(self):
        self.rows(2)
        self.write("mine.yaml", TWO_STEPS.replace("second {{", "other {{"))
        worker = self.worker(file="mine.yaml")
        batch = self.batch()
        worker.wait_for("is different from the worker's mine.yaml")
        batch.wait_for("a worker refuses: the batch's pipeline")
        self.assertEqual(self.consumer()["delivered"]["consumer_seq"], 0)
        self.write("new.yaml", TWO_STEPS + "    # a comment is no difference\n").rename(
            self.folder / "mine.yaml")
        self.ends(batch)
        self.assert_all_done(2)

    def test_a_worker_on_another_nats_server_says_so(self):
        self.rows(1)
        other = self.enterContext(NatsServer())
        worker = self.worker(queue=other.url)
        self.batch()
        worker.wait_for("does not have the batch's stream")


class Pauses(cluster_support.ClusterTest):
    def test_the_budget_holds_across_workers_and_counts_calls_in_flight(self):
        self.rows(40)
        gate = threading.Event()
        self.addCleanup(gate.set)
        self.model.replies = [lambda body: gate.wait() and self.answer(body)]
        workers = [self.worker() for _ in range(3)]
        batch = self.batch("--budget", 20.5 * CALL_COST)
        wait_until(lambda: len(self.model.requests) >= 20)  # more than two workers can make
        gate.set()
        self.assertIn("Paused: the budget has run out", self.ends(batch, 3))
        self.assertEqual(len(self.model.requests), 20)
        self.assertNotIn("failed", self.statuses())

        self.ends(self.batch("--budget", 80.5 * CALL_COST))
        self.assert_all_done(40)
        self.assertEqual(len(self.model.requests), 80)
        self.assertEqual([worker.poll() for worker in workers], [None] * 3)

    def test_a_worker_of_a_killed_command_can_spend_nothing_once_it_is_repeated(self):
        self.rows(1)
        self.pipeline(TWO_STEPS.replace("price:", "retry: {backoff_s: 0}, price:"))
        late = self.hold("first 1")
        with self.brief_leases():
            frozen = self.worker()
        batch = self.batch("--budget", 3.5 * CALL_COST)
        late.wait()
        frozen.send_signal(signal.SIGSTOP)
        batch.kill()
        batch.wait()
        self.query("CREATE TABLE kept AS SELECT * FROM oa_documents "
                   "WHERE collection = 'oa.batch_announcements'")
        other = self.worker()
        self.ends(self.batch("--lease", 2))
        other.terminate()
        self.query("INSERT INTO oa_documents SELECT * FROM kept")  # so that it never notices
        late.release(failure(500))
        frozen.send_signal(signal.SIGCONT)
        frozen.wait_for("Left batch")
        self.assertEqual(self.calls, {"first 1": 2, "second 1": 1})

    def test_refused_credentials_pause_every_worker_and_running_rows_finish(self):
        self.rows(20)
        slow = self.hold("second 1")
        good = self.worker("--concurrency", 1)
        batch = self.batch("--lease", PATIENCE_S)
        slow.wait()
        self.replies["first 2"] = failure(401)
        bad = self.worker("--concurrency", 1)
        bad.wait_for("Left batch")
        self.assertIsNone(batch.poll())
        slow.release()
        self.assertIn("Paused: the credentials were refused", self.ends(batch, 3))
        self.assertEqual(self.statuses()[:2], ["completed", "pending"])
        self.assertNotIn("failed", self.statuses())
        self.assertIsNone(good.poll())

    def test_interrupting_the_batch_stops_its_rows_on_the_workers(self):
        self.rows(3)
        held = self.hold("second 1")
        worker = self.worker("--concurrency", 1)
        batch = self.batch()
        held.wait()
        batch.send_signal(signal.SIGINT)
        self.ends(batch, 130)
        worker.wait_for("Left batch")
        self.assertEqual(self.statuses(), ["pending"] * 3)
        self.assertEqual(self.nats.streams(), [])
        self.ends(self.batch())
        self.assert_all_done(3)
        self.assertEqual(self.calls["first 1"], 1)
