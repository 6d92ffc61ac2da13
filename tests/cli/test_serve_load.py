"""Many tenants at once, and many requests in a row. These are the short forms; the full ones are

    OA_TEST_CLIENTS=1000 OA_TEST_REQUESTS=100000 python3 -m unittest test_serve_load
"""
import collections
import http.client
import json
import multiprocessing
import os
import sys
import unittest

import capped
import servers
import serving
import support
from serving import CHAT, COMPLETIONS, EVENTS

CLIENTS = int(os.environ.get("OA_TEST_CLIENTS", 100))
REQUESTS = int(os.environ.get("OA_TEST_REQUESTS", 2000))
SENDERS, ROUNDS = 4, 10
AT_ONCE = max(CLIENTS // 20, 1)  # of each sender
GROWTH_KIB = 4096  # over the second half
SETTLING_REQUESTS = 100_000  # fewer do not bring each of glibc's arenas to its full size


def request_of(number):
    """The four ways to start a run, in turn. The tenant is also the message."""
    tenant = f"tenant-{number}"
    given, metadata = {"messages": [serving.user(tenant)]}, {"metadata": {"tenant": tenant}}
    if number % 4 < 2:
        return "/runs", {"input": given, **metadata}, EVENTS if number % 2 else {}
    return COMPLETIONS, {**given, **metadata, "stream": bool(number % 2)}, {"X-Session-Id": tenant}


def answer_of(number, reply):
    if number % 4 >= 2:
        return reply.text
    return (reply.events[-1][1] if number % 2 else reply.json)["state"]["messages"][-1]["content"]


def repeat(body):
    return body["messages"][-1]["content"]


def otel_tenant(span):
    return {span["attributes"]["openarmature.user.tenant"]}


def langfuse_tenant(span):
    keys = ("langfuse.observation.metadata", "langfuse.trace.metadata")
    return {json.loads(span["attributes"][key])["tenant"] for key in keys
            if key in span["attributes"]}


def ask_each(port, numbers):
    """Every tenth request is followed by a mistake, and a new connection."""
    connections = [http.client.HTTPConnection("127.0.0.1", port) for _ in range(AT_ONCE)]
    for first in range(0, len(numbers), AT_ONCE):
        asked = list(zip(connections, numbers[first:]))
        for connection, number in asked:
            path, body, headers = request_of(number)
            connection.request("POST", path, json.dumps(body), {**headers, **serving.JSON})
        for connection, number in asked:
            assert answer_of(number, serving.Reply(connection.getresponse())) == f"tenant-{number}"
            if number % 10 == 0:
                connection.request("POST", "/runs", "{", {"Connection": "close", **serving.JSON})
                assert serving.Reply(connection.getresponse()).status == 400
    for connection in connections:
        connection.close()


class Load(serving.ServeTest):
    def setUp(self):
        super().setUp()
        serving.allow_all_files()
        self.otel, self.langfuse = (self.enterContext(servers.Collector()) for _ in range(2))
        self.env.update(self.otel.as_otel(), **self.langfuse.as_langfuse())

    def test_no_tenant_is_on_anothers_span(self):
        gate = serving.Gate(repeat)
        model = self.model(gate)
        server = self.serve(CHAT)
        connections = []
        for number in range(CLIENTS):
            path, body, headers = request_of(number)
            headers = {**headers, "traceparent": f"00-{number + 1:032x}-{1:016x}-01"}
            connections.append(server.send("POST", path, body, headers))
        support.wait_until(lambda: len(model.requests) == CLIENTS)
        in_flight_kib = server.kib("VmRSS")
        gate.open()
        by_run = {}
        for number, connection in enumerate(connections):
            reply = serving.Reply(connection.getresponse())
            self.assertEqual(answer_of(number, reply), f"tenant-{number}")
            by_run[reply.headers["X-Run-Id"].replace("-", "")] = f"tenant-{number}"
        server.stop()

        by_trace = {f"{number + 1:032x}": f"tenant-{number}" for number in range(CLIENTS)}
        for request in model.requests:
            self.assertEqual(by_trace[request.headers["traceparent"].split("-")[1]],
                             repeat(json.loads(request.body)))
        for spans, owners, tenants_on in ((self.otel.spans, by_trace, otel_tenant),
                                          (self.langfuse.spans, by_run, langfuse_tenant)):
            for span in spans:
                self.assertEqual(tenants_on(span), {owners[span["trace_id"]]})
            self.assertEqual(collections.Counter(span["trace_id"] for span in spans),
                             dict.fromkeys(owners, 3))
        print(f"{CLIENTS} runs in flight: {in_flight_kib} KiB", file=sys.stderr)

    @unittest.skipIf(capped.SANITIZED, "a sanitizer holds on to freed memory")
    def test_memory_is_flat(self):
        for peer in (self.model(repeat), self.otel, self.langfuse):
            peer.requests = collections.deque(maxlen=0)
        if REQUESTS < SETTLING_REQUESTS:
            self.env["MALLOC_ARENA_MAX"] = "1"
        server = self.serve(CHAT)
        sizes, each = [], REQUESTS // ROUNDS
        with multiprocessing.get_context("spawn").Pool(SENDERS) as pool:
            for first in range(0, each * ROUNDS, each):
                pool.starmap(ask_each, [(server.port, range(first + i, first + each, SENDERS))
                                        for i in range(SENDERS)])
                sizes.append(server.kib("VmRSS"))
                print(f"after {first + each} requests: {sizes[-1]} KiB", file=sys.stderr)
        self.assertLess(sizes[-1] - sizes[ROUNDS // 2 - 1], GROWTH_KIB)
