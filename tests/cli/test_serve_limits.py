"""Ten times each limit of `oa serve`, while other requests go on."""
import select
import unittest

import capped
import servers
import serving
import support
from capped import KIB, MIB
from serving import ASKING, ECHO

HEAD = b"POST /runs HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
PATIENT = ("--header-timeout", support.PATIENCE_S)


def is_answered(connection, wait_ms=0):
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(wait_ms))


class Limits(serving.ServeTest):
    def setUp(self):
        super().setUp()
        serving.allow_all_files()
        self.cap(512 * MIB)

    def cap(self, memory, *more):
        """A sanitizer needs more address space and time than the caps."""
        caps = () if capped.SANITIZED else (f"--as={memory}", f"--cpu={capped.CPU_SECONDS}")
        self.launcher = ("prlimit", "--core=0", *caps, *more)

    def assert_serves(self, server):
        self.assertEqual(server.post("/runs", {"input": {"x": 1}}).json["state"], {"y": 1})

    def test_body(self):
        server = self.serve_text(ECHO, *PATIENT)
        for body in (b" " * 80 * MIB, iter([b" " * MIB] * 80)):
            self.assert_error(server.post("/runs", body), 413, "body_too_large", "8388608")
        self.assertEqual(server.post("/runs", b"{}".ljust(8 * MIB)).status, 200)

    def test_a_body_is_refused_before_it_is_sent(self):
        server = self.serve_text(ECHO, *PATIENT)
        for more in (b"", b"Expect: 100-continue\r\n"):
            connection = server.socket()
            connection.sendall(HEAD + more + b"Content-Length: 83886080\r\n\r\n")
            self.assert_error(serving.reply_on(connection), 413, "body_too_large")

    def test_headers(self):
        server = self.serve_text(ECHO, *PATIENT)
        for headers in ({"A": "a" * 640 * KIB}, {f"A{i}": "a" * KIB for i in range(640)}):
            self.assertEqual(server.post("/runs", {}, headers).status, 431)
        self.assertEqual(server.post("/runs", {}, {"A": "a" * 62 * KIB}).status, 200)
        self.assert_serves(server)

    def test_nesting(self):
        server = self.serve_text(ECHO)
        for depth, status in ((2000, 400), (201, 400), (200, 200)):
            reply = server.post("/runs", b'{"input": {"x": %s"\\"[[" %s}}'
                                % (b"[" * (depth - 2), b"]" * (depth - 2)))
            self.assertEqual((reply.status, b"200 deep" in reply.body), (status, status == 400))

    def test_values(self):
        server = self.serve_text(ECHO)
        reply = server.post("/runs", b'{"input": {"x": [%s0]}}' % (b"{}," * 2_621_440))
        self.assert_error(reply, 413, "body_too_large", "262144 values")
        self.assertEqual(server.post("/runs", {"input": {"x": "{}," * 300_000}}).status, 200)

    def test_ids(self):
        server = self.serve_text(ECHO)
        for key in ("run_id", "session_id", "correlation_id"):
            reply = server.post("/runs", {key: "a" * 5120})
            self.assert_error(reply, 400, "invalid_request", "512")

    def test_runs_in_flight(self):
        gate = serving.Gate()
        model = self.model(gate)
        server = self.serve_text(ASKING, "--max-runs", 4)
        admitted = [server.send("POST", "/runs", {"run_id": str(i)}) for i in range(4)]
        support.wait_until(lambda: len(model.requests) == 4)
        for _ in range(36):
            self.assert_error(server.post("/runs"), 429, "overloaded", "--max-runs")
        self.assertEqual((server.get("/healthz").status, server.get("/runs/0").status), (200, 200))
        gate.open()
        self.assertEqual([connection.getresponse().status for connection in admitted], [200] * 4)
        self.assertEqual(server.post("/runs").status, 200)

    def test_telemetry_that_waits(self):
        collector = self.enterContext(servers.Collector())
        collector.answer = gate = serving.Gate(collector.answer)
        self.env.update(collector.as_otel(), OTEL_EXPORTER_OTLP_TIMEOUT="120000")
        server = self.serve_text(ECHO, "--store", "none")
        for admitted in range(320):
            reply = server.post("/runs", {"metadata": {"a": "a" * 256 * KIB}}, serving.EVENTS)
            if reply.status != 200:
                break
        self.assert_error(reply, 429, "overloaded", "telemetry")
        gate.open()
        support.wait_until(lambda: server.post("/runs").status == 200)
        server.stop()
        self.assertEqual(len(collector.spans), 2 * (admitted + 1))

    def test_connections(self):
        self.cap(512 * MIB, "--nofile=128")
        server = self.serve_text(ECHO, *PATIENT)
        admitted = [server.socket() for _ in range(64)]
        for _ in range(576):
            with server.socket() as connection:
                self.assert_error(serving.reply_on(connection), 429, "overloaded", "connections")
        admitted[0].sendall(HEAD + b"Content-Length: 2\r\n\r\n{}")
        self.assertEqual(serving.reply_on(admitted[0]).status, 200)

    @unittest.skipIf(capped.SANITIZED, "a sanitizer multiplies the memory that it takes")
    def test_bytes_of_all_requests(self):
        self.cap(1024 * MIB)
        server = self.serve_text(ECHO, *PATIENT)
        connections = [server.socket() for _ in range(640)]
        for connection in connections:
            connection.sendall(HEAD + b"Content-Length: 8388608\r\n\r\n")
        for connection in connections:
            for _ in range(63):
                if not is_answered(connection):
                    connection.sendall(b" " * 128 * KIB)
        support.wait_until(lambda: sum(map(is_answered, connections)) >= 640 - 66)
        self.assert_error(serving.reply_on(next(filter(is_answered, connections))), 429,
                          "overloaded", "large requests")
        self.assert_serves(server)

    def test_slow_clients_hold_nobody_up(self):
        server = self.serve_text(ECHO, "--max-runs", 1, *PATIENT)
        for _ in range(200):
            server.socket().sendall(HEAD + b"Content-Length: 2\r\n\r\n{")
        self.assert_serves(server)

    def test_header_time(self):
        server = self.serve_text(ECHO, "--header-timeout", 2)
        for start in (HEAD + b"A: ", HEAD + b"Content-Length: 9999\r\n\r\n"):
            connection = server.socket()
            connection.sendall(start)
            for _ in range(support.PATIENCE_S * 10):
                if is_answered(connection, 100):
                    break
                connection.sendall(b"a")
            else:
                self.fail("a trickle kept the request alive")
            self.assert_error(serving.reply_on(connection), 408, "request_timeout")
        self.assertEqual(server.socket().recv(1), b"")

    def test_a_stream_that_is_not_read(self):
        count = 160 if capped.SANITIZED else 640  # a sanitizer takes too long over 40 MiB
        model = self.stalling_model(serving.token("a" * 64 * KIB) * count)
        server = self.serve_text(ASKING)
        server.send("POST", "/runs", {"run_id": "r"}, serving.EVENTS)
        self.assertTrue(model.hung_up.wait(support.PATIENCE_S))
        self.assertEqual(server.ended("r")["error"]["category"], "cancelled")

    def test_a_request_that_is_sent_ahead_waits_for_the_streams_end(self):
        gate = serving.Gate()
        model = self.model(gate)
        connection = self.serve_text(ASKING).socket()
        connection.sendall(HEAD + b"Accept: text/event-stream\r\nContent-Length: 2\r\n\r\n{}")
        support.wait_until(lambda: model.requests)
        connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
        gate.open()
        self.assertRegex(connection.makefile().read(), '(?s)"status":"completed".*"status":"ok"')
