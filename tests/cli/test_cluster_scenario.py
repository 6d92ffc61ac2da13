"""Four workers finish a batch although one is killed, one is frozen past its lease and continued,
and both servers crash. OA_CLUSTER_ROWS sets the number of rows."""
import os
import signal
import threading
import time

import cluster_support
from support import wait_until

ROWS = int(os.environ.get("OA_CLUSTER_ROWS", 400))
CONCURRENCY = 8
LEASE_S = 3


class Scenario(cluster_support.ClusterTest):
    def setUp(self):
        super().setUp()
        self.allowance = threading.Semaphore(0)
        self.addCleanup(self.allowance.release, 4 * ROWS)
        self.model.replies = [lambda body: self.allowance.acquire() and self.answer(body)]
        self.allowed = 0

    def advance(self):
        """Lets the model answer another sixth of the calls, and returns amid the last of them. So
        each fault meets running rows, however fast or slow the machine is."""
        self.allowed += ROWS // 3
        self.allowance.release(ROWS // 3)
        while len(self.model.requests) < self.allowed:
            seen = len(self.model.requests)
            wait_until(lambda: len(self.model.requests) > seen)

    def test_each_row_has_exactly_one_result(self):
        self.rows(ROWS)
        workers = [self.worker("--concurrency", CONCURRENCY) for _ in range(4)]
        killed, frozen, *_ = workers
        batch = self.batch("--lease", LEASE_S)
        wait_until(lambda: len(self.model.requests) >= 4 * CONCURRENCY)

        self.advance()
        killed.kill()
        self.advance()
        frozen.send_signal(signal.SIGSTOP)
        time.sleep(LEASE_S + 1)
        self.advance()
        frozen.send_signal(signal.SIGCONT)
        self.advance()
        self.nats.restart()
        self.advance()
        self.postgres.restart()
        self.advance()
        self.allowance.release(4 * ROWS)

        self.ends(batch)
        self.assert_all_done(ROWS)
        self.assertEqual(self.query("SELECT count(*), count(DISTINCT run_id) FROM oa_invocations "
                                    "WHERE status = 'completed'"), f"{ROWS}|{ROWS}\n")
        self.assertEqual([worker.poll() for worker in workers[1:]], [None] * 3)
        # A call is repeated only by a worker that takes a row over, and then only one.
        taken_over = int(self.query("SELECT sum(epoch - 1) FROM oa_runs"))
        repeated = len(self.model.requests) - 2 * ROWS
        print(f"{ROWS} rows, {taken_over} taken over, {repeated} calls repeated")
        self.assertGreater(taken_over, 0)
        self.assertLessEqual(repeated, taken_over)
