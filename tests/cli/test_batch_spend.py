"""What a batch may cost, and how fast it may call."""
import signal
import time

import servers
import support
from batches import ASKING, OUT, PRICE, ROWS, BatchTest, shout, text_of

PRICED = f"{PRICE}, config: {{max_tokens: 5}}"


class Budget(BatchTest):
    """A call costs 1. Until one has reported its usage, the estimate is somewhat off."""

    def setUp(self):
        super().setUp()
        self.serve(more=PRICED)
        self.texts(*(f"{i:040}" for i in range(60)))

    def assert_calls(self, fewest, most):
        self.assertIn(len(self.server.requests), range(fewest, most + 1))

    def test_a_row_that_is_resumed_by_itself_keeps_to_it(self):
        text = (self.folder / support.FILE).read_text()
        self.pipeline(text.replace("entry: ask", "entry: wait")
                      .replace("nodes:", "nodes:\n  wait: {suspend: {}, next: ask}"))
        self.texts(*(f"{i:040}" for i in range(2)))
        self.batch("--budget", 1.5, status=3)
        first, second = (("resume", support.FILE, line["run_id"], "--signal", "{}")
                         for line in self.lines())
        self.oa(*first)
        self.assertEqual(self.oa(*second, status=1).json["error"]["category"], "budget_exceeded")
        self.assertIn("Spent 2.00 of 5.00", self.batch("--retry-failed", "--budget", 5).err)
        self.assert_calls(2, 2)

    def test_it_is_the_total_across_executions(self):
        result = self.batch("--budget", 10.5, "--concurrency", 32, status=3)
        self.assertIn("the budget has run out", result.err)
        self.assert_calls(9, 11)
        spent = len(self.server.requests)
        self.assertIn(f"Spent {spent}.00 of 10.50", result.err)
        self.assertEqual(set(self.statuses()), {"completed", "pending"})
        self.batch("--budget", 10.5, status=3)
        self.assert_calls(spent, 11)
        self.batch("--budget", 30.5, "--concurrency", 32, status=3)
        self.assert_calls(29, 31)
        self.batch("--budget", 100)
        self.assert_calls(60, 60)
        self.assertAlmostEqual(sum(line["usage"]["cost"] for line in self.lines()), 60)

    def test_calls_in_flight_count_even_after_a_kill(self):
        self.answer(servers.HANG)
        process = self.start(*self.command("--budget", 10.5, "--concurrency", 32))
        support.wait_until(lambda: len(self.server.requests) >= 8)
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.answer(shout)
        self.batch("--budget", 10.5, status=3)
        self.assert_calls(8, 11)

    def test_what_was_spent_without_one_counts_even_if_the_rows_change(self):
        self.batch("--limit", 5, status=3)
        self.texts(*(f"{i:040}" for i in range(100, 160)))
        self.batch("--limit", 3, "--allow-changes", status=3)
        self.batch("--budget", 10.5, "--concurrency", 1, status=3)
        self.assert_calls(10, 10)

    def test_what_was_spent_without_one_counts_even_if_the_output_is_not_written(self):
        self.answer(lambda body: self.write(OUT, "edited\n") and "A")
        self.batch("--limit", 5, status=1)
        (self.folder / OUT).unlink()
        self.answer(shout)
        self.texts(*(f"{i:040}" for i in range(100, 160)))
        self.batch("--budget", 10.5, "--concurrency", 1, "--allow-changes", status=3)
        self.assert_calls(10, 10)

    def test_what_was_spent_without_one_counts_even_after_a_kill(self):
        self.answer(lambda body: servers.HANG if int(text_of(body)) == 5 else "A")
        process = self.start(*self.command("--concurrency", 1))
        support.wait_until(lambda: len(self.server.requests) == 6)
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.asked()
        self.texts(*(f"{i:040}" for i in (4, *range(100, 160))))
        self.batch("--budget", 10.5, "--concurrency", 1, "--allow-changes", status=3)
        self.assert_calls(5, 5)

    def test_without_one_a_rerun_that_is_killed_adds_to_the_old_runs(self):
        self.texts(*"abcde")
        self.batch()
        self.answer(lambda body: servers.HANG if text_of(body) == "d" else "A")
        process = self.start(*self.command("--rerun-from", "ask", "--concurrency", 1))
        support.wait_until(lambda: len(self.server.requests) == 9)
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.answer(shout)
        for _ in range(2):
            self.assertIn("Spent 10.00.", self.batch().err)

    def test_without_one_a_row_that_is_resumed_by_itself_adds_to_the_old_runs(self):
        self.texts("a", "b")
        self.batch()
        self.texts("a", "c")
        self.answer(servers.failure(400))
        self.batch("--allow-changes", status=1)
        self.answer(shout)
        self.oa("resume", support.FILE, self.lines()[1]["run_id"])
        self.assertIn("Spent 3.00.", self.batch().err)

    def fail_rows_and_rename_their_node(self):
        second = 'into: reply}, next: more}\n      more: {llm: {model: m, user: bad, into: reply}}'
        self.serve(lambda body: servers.failure(400) if text_of(body) == "bad" else "A", PRICED,
                   ASKING.replace("into: reply}}", second))
        self.texts("a", "b")
        self.assertIn("Spent 2.00.", self.batch(status=1).err)
        self.pipeline(ASKING.replace("MORE", PRICED).replace("ask", "renamed"))

    def test_a_row_that_must_start_again_adds_to_its_old_run(self):
        for budget, spent in ("none", "Spent 4.00."), (9, "Spent 4.00 of"):
            self.env["OA_STORE"] = f"{budget}.db"
            (self.folder / OUT).unlink(missing_ok=True)
            self.fail_rows_and_rename_their_node()
            for _ in range(2):
                result = self.batch("--retry-failed", "--allow-changes", "--budget", budget)
                self.assertIn(spent, result.err)

    def test_without_one_a_row_that_must_start_again_adds_to_its_old_run_after_a_kill(self):
        self.fail_rows_and_rename_their_node()
        self.asked()
        self.answer(lambda body: servers.HANG if text_of(body) == "b" else "A")
        process = self.start(*self.command("--retry-failed", "--allow-changes", "--concurrency", 1))
        support.wait_until(lambda: len(self.server.requests) == 2)
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.answer(shout)
        self.assertIn("Spent 4.00.", self.batch().err)

    def test_without_one_a_row_that_is_erased_while_it_runs_still_counts(self):
        self.texts("a", "b")
        self.batch("--limit", 1, status=3)
        run_id = self.lines()[0]["run_id"]
        self.answer(lambda body: self.oa("erase", "--run", run_id) and "B")
        self.assertIn("Spent 2.00.", self.batch(status=1).err)

    def test_without_one_an_erased_row_counts_beside_a_row_that_is_resumed_by_itself(self):
        for name, texts, status in ("kept", ["a", "b"], 1), ("removed", ["b"], 0):
            with self.subTest(name):
                self.env["OA_STORE"] = f"{name}.db"
                (self.folder / OUT).unlink(missing_ok=True)
                self.texts("a", "b")
                self.answer(lambda body: servers.failure(400) if text_of(body) == "b" else "A")
                self.assertIn("Spent 1.00.", self.batch(status=1).err)
                erased, failed = (line["run_id"] for line in self.lines())
                self.oa("erase", "--run", erased)
                self.answer(shout)
                self.oa("resume", support.FILE, failed)
                self.texts(*texts)
                for _ in range(2):
                    self.assertIn("Spent 2.00.", self.batch("--allow-changes", status=status).err)

    def test_it_is_kept_until_it_is_replaced_or_lifted(self):
        self.batch("--budget", 2.5, "--concurrency", 1, status=3)
        self.assertIn("Spent 2.00 of 2.50", self.batch(status=3).err)
        self.batch("--budget", 4.5, "--concurrency", 1, status=3)
        self.assertIn("Spent 4.00 of 4.50", self.batch(status=3).err)
        self.batch("--budget", "none", "--limit", 6, status=3)
        self.batch()
        self.assert_calls(60, 60)

    def test_none_at_all(self):
        self.batch("--budget", 0, status=3)
        self.assert_calls(0, 0)

    def test_it_needs_a_price(self):
        self.serve()
        self.refused("price", *self.command("--budget", 5))


class DryRun(BatchTest):
    def test_it_calls_nothing_and_writes_nothing(self):
        self.serve(more=PRICED)
        self.write(ROWS, "ID,Text\n1,a\n2,\n3,c\n")
        err = self.batch("--dry-run").err
        for words in ('"Text" -> field text', 'ignored: "ID"', 'Row 2 cannot run: line 3: column',
                      "3 rows: 2 would run, 1 cannot", "400 out, which cost 60"):
            self.assertIn(words, err)
        self.assertEqual(self.asked(), [])
        self.assertEqual({path.name for path in self.folder.iterdir()}, {ROWS, support.FILE})

    def test_after_a_trial_the_estimate_is_measured(self):
        self.serve(more=PRICED)
        self.texts(*"abcde")
        self.batch("--limit", 2, status=3)
        before = (self.folder / OUT).read_bytes()
        self.assertIn("Estimate: 3.00 more", self.batch("--dry-run").err)
        self.assertEqual(((self.folder / OUT).read_bytes(), self.asked()), (before, ["a", "b"]))


class Rates(BatchTest):
    def test_all_rows_share_the_limit(self):
        self.serve(more="limits: {requests_per_minute: 5}")
        self.texts(*(f"t{i}" for i in range(40)))
        process = self.start(*self.command("--concurrency", 16))
        support.wait_until(lambda: len(self.server.requests) >= 5)
        time.sleep(0.5)  # for any call that would break the limit
        process.terminate()
        self.finish(process, 143)
        self.assertEqual(len(self.server.requests), 5)
        self.assertNotIn("failed", self.statuses())

    def test_no_more_rows_run_than_asked_for(self):
        self.serve(servers.HANG)
        self.texts(*"abcdef")
        process = self.start(*self.command("--concurrency", 4))
        support.wait_until(lambda: len(self.server.requests) >= 4)
        process.terminate()
        self.finish(process, 143)
        self.assertEqual(sorted(map(text_of, self.server.bodies)), list("abcd"))
