"""A long run whose telemetry backends never answer. OA_TEST_STEPS sets its length:

    OA_TEST_STEPS=1000000 OA_BUILD=../../build python3 -m unittest test_hanging_backend
"""
import json
import os
import re
import sys
import time

import support
from servers import HANG, Collector
from support import FILE

STEPS = int(os.environ.get("OA_TEST_STEPS", 10000))
MIB = 1 << 20
QUEUE_BYTES = 32 * MIB
DEADLINE_S = 10
FULL_SIZE = "OA_TEST_STEPS" in os.environ
COUNTER = """
    state: {n: {type: int, default: 0}, steps: int}
    entry: add
    nodes:
      add: {set: {n: "{{ n + 1 }}"}, next: [{if: n < steps, to: add}, {to: END}]}
"""


class HangingBackend(support.CliTest):
    def measure(self):
        """Gives the peak memory, the seconds from the result to the exit, and standard error."""
        padding = "x" * (6 * QUEUE_BYTES // STEPS)  # so that the spans would fill many queues
        began = time.monotonic()
        process = self.start("run", FILE, "--input", json.dumps({"steps": STEPS}), "--store",
                             "none", "--max-steps", STEPS, "--meta", f"padding={padding}")
        result = json.loads(process.stdout.readline())
        finished = time.monotonic()
        err = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        exit_s = time.monotonic() - finished
        self.assertEqual((status, result["state"]["n"]), (0, STEPS), err)
        print(f"{STEPS} steps in {finished - began:.1f} s, exit {exit_s:.1f} s later, "
              f"peak {usage.ru_maxrss >> 10} MiB\n{err}", end="", file=sys.stderr)
        return usage.ru_maxrss << 10, exit_s, err

    def test_the_run_finishes_in_bounded_memory_and_reports_its_losses(self):
        self.pipeline(COUNTER)
        alone, _, _ = self.measure()
        self.env.update(self.enterContext(Collector(HANG)).as_otel())
        self.env.update(self.enterContext(Collector(HANG)).as_langfuse())
        peak, exit_s, err = self.measure()
        undelivered = sum(map(int, re.findall(r"(\d+) events were lost", err)))
        for backend in ("OpenTelemetry", "Langfuse"):
            lost = int(re.search(rf"(\d+) spans lost on the way to {backend}", err)[1])
            self.assertLessEqual(lost, STEPS + 1)
            self.assertGreaterEqual(lost + undelivered, STEPS + 1)
        # A loaded machine may be slow to run the exit, so only a run at full size is held to it.
        self.assertLess(exit_s, DEADLINE_S if FULL_SIZE else 3 * DEADLINE_S)
        if not re.search(b"__[at]san_init", support.OA.read_bytes()):
            # Two queues and, in a long run, the events that pile up until the queues are full.
            self.assertLess(peak - alone, (7 if FULL_SIZE else 3) * QUEUE_BYTES)
