"""Two servers on one PostgreSQL are killed at random, while 20 tenants start and approve runs and
repeat whatever gets no answer. Every run must end exactly once, a notice must tell of its pause and
of its end, and no tenant may see another's.

    OA_TEST_RUNS=2000 OA_TEST_KILLS=100 OA_TEST_SEED=2 python3 -m unittest test_serve_kills
"""
import collections
import http.client
import json
import os
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import indexes
import servers
import serving
import support
from test_serve_notify import SECRET
from test_serve_tenants import TokenTest, bearer, tenant

RUNS = int(os.environ.get("OA_TEST_RUNS", 40))
KILLS = int(os.environ.get("OA_TEST_KILLS", 4))
SEED = int(os.environ.get("OA_TEST_SEED", 1))
TENANTS = [f"t{n}" for n in range(20)]

PIPELINE = """
    name: killed
    state:
      messages: {type: list, default: [], reducer: append}
      ok: {type: bool, default: false}
      steps: {type: list, default: [], reducer: append}
    models: {m: {model: m, base_url: "${URL}"}}
    entry: first
    nodes:
      first: {set: {steps: [first]}, next: ask}
      ask: {llm: {model: m, messages: "{{ messages }}", messages_into: messages}, next: review}
      review: {suspend: {accept: [ok], metadata: {about: "{{ messages[0].content }}"}}, next: last}
      last: {set: {steps: [last]}}
"""


class Kills(indexes.OnPostgres, TokenTest):
    def ask(self, chance, name, method, path, body=None, headers={}):
        """Sends it to either server, until one answers."""
        deadline = time.monotonic() + support.PATIENCE_S
        while time.monotonic() < deadline:
            with self.restarting:  # once a server is killed, another test may get its port
                port = chance.choice(self.servers).port
                connection = http.client.HTTPConnection("127.0.0.1", port, support.PATIENCE_S)
                connection.connect()
            try:
                connection.request(method, path, None if body is None else json.dumps(body),
                                   bearer(name, **headers))
                reply = serving.Reply(connection.getresponse())
            except (ConnectionError, http.client.HTTPException):
                self.lost.append(path)
                continue
            finally:
                connection.close()
            self.assertLessEqual(set(re.findall(r"marker-(t\d+)", reply.body.decode())), {name})
            return reply
        self.fail("no server answered")

    def work(self, number):
        """Tenants use the same keys."""
        chance = random.Random(f"{SEED}/{number}")
        turn, index = divmod(number, len(TENANTS))
        name = TENANTS[index]
        said = {"messages": [serving.user(f"marker-{name} {turn}")]}
        path, body, more = chance.choice([
            ("/runs", {"input": said}, {}), ("/runs", {"input": said}, serving.EVENTS),
            (serving.COMPLETIONS, said, {"X-Session-Id": f"s{turn}"}),
            (serving.COMPLETIONS, {**said, "stream": True}, {})])
        replies = [self.ask(chance, name, "POST", path, body,
                            {"Idempotency-Key": f"start-{turn}", **more}) for _ in range(2)]
        self.assertLess(max(reply.status for reply in replies), 300, replies[0].body)
        [run] = {reply.headers["X-Run-Id"] for reply in replies}
        inbox = self.ask(chance, name, "GET", "/runs?status=suspended").json["runs"]
        self.assertIn(run, [each["run_id"] for each in inbox])
        other = TENANTS[index - 1]
        self.assertEqual(self.ask(chance, other, "GET", f"/runs/{run}").status, 404)
        for _ in range(2):
            reply = self.ask(chance, name, "POST", f"/runs/{run}/signal", {"ok": True},
                             {"Idempotency-Key": f"yes-{turn}"})
            self.assertEqual((reply.status, reply.json["state"]["steps"]), (200, ["first", "last"]))
        self.assertEqual([message["content"] for message in reply.json["state"]["messages"]],
                         [f"marker-{name} {turn}"] * 2)
        return run

    def test_every_run_ends_once_and_stays_its_tenants(self):
        model = self.model(lambda body: body["messages"][-1]["content"])
        receiver = self.enterContext(servers.Server(lambda _: servers.Response(204)))
        self.env["OA_NOTIFY_SECRET"] = SECRET
        words = ("--notify", receiver.url)
        self.servers = [self.serve_for(PIPELINE, *map(tenant, TENANTS), words=words)
                        for _ in range(2)]
        self.restarting, self.lost = threading.Lock(), []
        chance = random.Random(SEED)
        with ThreadPoolExecutor(8) as pool:
            futures = [pool.submit(self.work, number) for number in range(RUNS)]
            for calls in sorted(chance.sample(range(1, RUNS), KILLS)):
                support.wait_until(lambda: len(model.requests) >= calls or futures[-1].done())
                victim = chance.randrange(2)
                with self.restarting:
                    dead, self.servers[victim] = self.servers[victim], self.servers[1 - victim]
                    dead.kill()
                self.servers[victim] = self.serve(support.FILE, "--tokens", "tokens.yaml", *words)
            runs = [future.result() for future in futures]
        stored = self.oa("runs", "--json").lines
        self.assertCountEqual([(run["run_id"], run["status"]) for run in stored],
                              [(run, "completed") for run in runs])
        ends = indexes.shared_postgres().query(
            self.env["OA_STORE"], "SELECT run_id FROM oa_invocations WHERE status = 'completed'")
        self.assertEqual(collections.Counter(ends.split()), dict.fromkeys(runs, 1))
        support.wait_until(lambda: not indexes.shared_postgres().query(
            self.env["OA_STORE"], "SELECT 1 FROM oa_documents WHERE collection = 'oa.notices'"
        ).split())
        told = {each.headers["webhook-id"]: json.loads(each.body)["data"]
                for each in receiver.requests if each.body}
        self.assertCountEqual([(each["run_id"], each["status"]) for each in told.values()],
                              [(run, end) for run in runs for end in ("suspended", "completed")])
        if "OA_TEST_RUNS" in os.environ:
            print(f"{RUNS} runs, {KILLS} kills, {len(self.lost)} requests lost, "
                  f"{len(model.requests) - RUNS} model calls and "
                  f"{len(receiver.requests) - 2 * RUNS} notices repeated")
