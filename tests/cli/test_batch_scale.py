"""A large table against a model that fails 5 % of calls, with three kills on the way.

`make test` uses 1,000 rows. For the figures in docs/batches.md, from this folder:

    OA_TEST_ROWS=100000 python3 -m unittest test_batch_scale
"""
import json
import os
import random
import signal
import sqlite3
import sys
import time
from contextlib import closing

import capped
import servers
from batches import ASKING, OUT, ROWS, BatchTest, text_of

COUNT = int(os.environ.get("OA_TEST_ROWS", 1000))
CONCURRENCY = 32
PIPELINE = ASKING.replace("max_attempts: 1", "max_attempts: 3, backoff_s: 0.01")


class Scale(BatchTest):
    # A child's peak starts at its parent's, so the measure is taken by a small one.
    launcher = ("/usr/bin/time", "--quiet", "--format=%M", "--append", "--output=peaks")

    def reply(self, body):
        self.server.requests.clear()
        row = int(text_of(body).split()[1])
        if self.dice.random() < 0.05:
            return servers.failure(500)
        self.paid.append(row)
        return f"answer {row}"

    def execute(self, *words, kill_at=None):
        process = self.start(*self.command("--concurrency", CONCURRENCY, "--meta-column", "tenant",
                                           *words))
        while kill_at and len(self.paid) < kill_at and process.poll() is None:
            time.sleep(0.005)
        if kill_at:
            with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
                os.kill(int(children.read()), signal.SIGKILL)
        err = process.communicate()[1]
        self.assertIn(process.returncode, [128 + signal.SIGKILL] if kill_at else [0, 1], err)
        self.assertNotIn("Sanitizer", err)
        return process.returncode

    def finished_rows(self):
        with closing(sqlite3.connect(self.folder / ".oa/store.db")) as store:
            return {int(run.rpartition("-")[2]) for run, in store.execute(
                "SELECT run_id FROM oa_invocations WHERE status = 'completed'")}

    def scenario(self, count):
        """Gives the peak memory in KiB."""
        self.setUp()
        self.dice, self.paid = random.Random(count), []
        self.serve(self.reply, pipeline=PIPELINE)
        with (self.folder / ROWS).open("w") as rows:
            rows.write("tenant,text\n")
            for row in range(1, count + 1):
                rows.write(f't{row % 50},"ticket {row} {"says, at some length, " * 8}"\n')
        started, finished = time.monotonic(), []
        for fifths in (1, 2, 3):
            self.execute(kill_at=count * fifths // 5)
            finished.append((self.finished_rows(), len(self.paid)))
        status = self.execute()
        while status:
            status = self.execute("--retry-failed")
        seconds = time.monotonic() - started

        with (self.folder / OUT).open() as lines:
            for row, line in zip(range(1, count + 1), map(json.loads, lines), strict=True):
                self.assertEqual((line["row"], line["state"]["reply"]), (row, f"answer {row}"))
        for rows, calls in finished:
            self.assertTrue(rows)
            self.assertEqual(rows.intersection(self.paid[calls:]), set())
        repeats = len(self.paid) - count
        self.assertLessEqual(repeats, 3 * CONCURRENCY)
        peak = max(map(int, (self.folder / "peaks").read_text().split()))
        print(f"{count} rows: {seconds:.0f} s, peak {peak / 1024:.1f} MiB, {repeats} calls in "
              f"flight repeated, store {(self.folder / '.oa/store.db').stat().st_size >> 20} MiB",
              file=sys.stderr)
        return peak

    def test_every_row_once_and_in_order(self):
        peak = self.scenario(COUNT)
        if not capped.SANITIZED:
            self.assertLess(peak, 100 * 1024)
        # Below this, the store's cache has yet to fill.
        if COUNT >= 100_000:
            self.assertLess(peak, 1.2 * self.scenario(COUNT // 10))
