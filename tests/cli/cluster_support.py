"""A cluster on loopback: PostgreSQL for each test file, and NATS and a model for each test."""
import functools
import json
import subprocess
import sys
import threading
import unittest
from collections import Counter
from unittest import mock

import support
from servers import ModelServer
from support import FILE, wait_until

sys.path.append(str(support.ROOT))
from tests.support.nats_server import NatsServer  # noqa: E402
from tests.support.postgres_server import PostgresServer  # noqa: E402

OUTPUT = "out.jsonl"
CALL_COST = 0.01
# Each step appends its answer, so one that took effect twice would show.
TWO_STEPS = """
    state:
      n: int
      text: {type: string, default: ""}
      answer: {type: string, default: ""}
      log: {type: list<string>, default: [], reducer: append}
    output: [log]
    models:
      m: {base_url: "${URL}", model: m, config: {max_tokens: 5}, price: {input: 1, output: 2000}}
    entry: first
    nodes:
      first: {llm: {model: m, user: "first {{ n }}", into: answer}, next: keep}
      keep: {set: {log: ["{{ answer }}"]}, next: second}
      second: {llm: {model: m, user: "second {{ n }}", into: answer}, next: keep_too}
      keep_too: {set: {log: ["{{ answer }}"]}}
"""


def is_built_with(option):
    return f"OA_WITH_{option}:BOOL=ON" in (support.OA.parent / "CMakeCache.txt").read_text()


@functools.cache
def shared_postgres():
    unittest.addModuleCleanup(shared_postgres.cache_clear)
    return unittest.enterModuleContext(PostgresServer())


def expected_log(n):
    return [f"FIRST {n}", f"SECOND {n}"]


class Held:
    """A call that the model does not answer until it is released."""

    def __init__(self):
        self.arrived, self.released = threading.Event(), threading.Event()
        self.reply = None

    def wait(self):
        wait_until(self.arrived.is_set)

    def release(self, reply=None):
        self.reply = reply
        self.released.set()


class Daemon(subprocess.Popen):
    """An `oa` whose standard error can be read while it runs."""

    def __init__(self, test, *words):
        self.log_path = test.folder / f"{len(test.daemons)}.log"
        with self.log_path.open("w") as log:
            super().__init__([support.OA, *map(str, words)], cwd=test.folder, env=test.env,
                             stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for(self, text):
        wait_until(lambda: self.poll() is not None or text in self.log)
        if text not in self.log:
            raise AssertionError(f"it ended without saying {text!r}:\n{self.log}")


@unittest.skipUnless(is_built_with("NATS") and is_built_with("POSTGRES"), "not in this build")
class ClusterTest(support.CliTest):
    """The model repeats its prompt in capitals, unless `replies` or hold() says otherwise."""

    def setUp(self):
        super().setUp()
        self.postgres = shared_postgres()
        self.store = self.postgres.new_database()
        self.nats = self.enterContext(NatsServer())
        self.secrets = [self.postgres.password, self.nats.password]
        self.replies, self.holds, self.daemons = {}, {}, []
        self.model = self.enterContext(ModelServer(self.answer))
        self.env["URL"] = self.model.url
        self.pipeline(TWO_STEPS)

    def tearDown(self):
        for daemon in self.daemons:
            if daemon.poll() is None:
                daemon.terminate()
        for daemon in self.daemons:
            daemon.wait(support.PATIENCE_S)
            for text in ("Sanitizer", "runtime error", *self.secrets):
                self.assertNotIn(text, daemon.log)

    def answer(self, body):
        prompt = body["messages"][-1]["content"]
        held = self.holds.pop(prompt, None)
        if held:
            held.arrived.set()
            held.released.wait()
        return held and held.reply or self.replies.get(prompt) or prompt.upper()

    def hold(self, prompt):
        """Holds the next call with this prompt."""
        held = self.holds[prompt] = Held()
        self.addCleanup(held.release)
        return held

    @property
    def calls(self):
        return Counter(body["messages"][-1]["content"] for body in self.model.bodies)

    def daemon(self, *words):
        daemon = self.enterContext(Daemon(self, *words))
        self.addCleanup(daemon.kill)
        self.daemons.append(daemon)
        return daemon

    def worker(self, *words, file=FILE, queue=None):
        worker = self.daemon("worker", file, "--queue", queue or self.nats.url,
                             "--store", self.store, *words)
        worker.wait_for("Waiting for batches")
        return worker

    def brief_leases(self):
        """What starts within it loses its leases in the store after 3 seconds of silence. Start a
        worker that is to keep its row outside it, since a busy machine may silence it too."""
        return mock.patch.dict(self.env, PGOPTIONS="-c idle_session_timeout=3s")

    def rows(self, count):
        self.write("rows.csv", "n,tenant\n" + "".join(f"{n},t{n}\n" for n in range(1, count + 1)))

    def batch(self, *words, output=OUTPUT, queue=None):
        return self.daemon("batch", FILE, "rows.csv", "--output", output,
                           "--queue", queue or self.nats.url, "--store", self.store, *words)

    def ends(self, daemon, status=0):
        self.assertEqual(daemon.wait(support.PATIENCE_S), status, daemon.log)
        return daemon.log

    def results(self, output=OUTPUT):
        return [json.loads(line) for line in (self.folder / output).read_text().splitlines()]

    def statuses(self):
        return [result["status"] for result in self.results()]

    def assert_all_done(self, count, output=OUTPUT):
        results = self.results(output)
        self.assertEqual(len(results), count)
        for n, result in enumerate(results, 1):
            self.assertEqual((result["row"], result["status"], result.get("state")),
                             (n, "completed", {"log": expected_log(n)}))

    def consumer(self):
        """The NATS server's account of the batch's deliveries, or {}."""
        return next((consumer for stream in self.nats.streams()
                     for consumer in stream.get("consumer_detail", [])), {})

    def query(self, statement):
        return self.postgres.query(self.store, statement)
