"""The routes under /runs, and who may use them."""
import json
from concurrent.futures import ThreadPoolExecutor

import servers
import serving
import support
from serving import ASKING, ECHO, EVENTS, PAUSING

SECRET = "marker-51c9"


class Runs(serving.ServeTest):
    def test_a_run_is_what_the_command_prints(self):
        server = self.serve_text(ECHO)
        reply = server.post("/runs", {"input": {"x": ["é\0", 9007199254740993]},
                                      "metadata": {"tenant": "acme"}})
        self.assertEqual((reply.status, reply.json["state"]),
                         (200, {"y": ["é\0", 9007199254740993]}))
        self.assertEqual(server.get(f"/runs/{reply.headers['X-Run-Id']}").json, reply.json)
        self.assertEqual(self.oa("runs", "--where", "tenant=acme", "--json").lines, [reply.json])

    def test_a_chosen_id_makes_a_request_safe_to_repeat(self):
        server = self.serve_text(ECHO)
        body = {"run_id": "order:7", "correlation_id": "c-1"}
        self.assertEqual(server.post("/runs", body).json["correlation_id"], "c-1")
        self.assert_error(server.post("/runs", body), 409, "conflict", "order:7")
        self.assertEqual(server.get("/runs/order%3A7").json["status"], "completed")

    def test_a_client_cannot_replace_the_servers_metadata(self):
        server = self.serve_text(ECHO, "--meta", "region=eu")
        run = server.post("/runs", {"metadata": {"region": "us", "tenant": "a"}}).json
        self.assertEqual(run["metadata"], {"region": "eu", "tenant": "a"})

    def test_without_waiting(self):
        gate = serving.Gate()
        self.model(gate)
        server = self.serve_text(ASKING)
        reply = server.post("/runs?wait=false")
        self.assertEqual((reply.status, reply.json["status"]), (202, "running"))
        self.assertEqual(server.get(reply.headers["Location"]).json["status"], "running")
        gate.open()
        self.assertEqual(server.ended(reply.json["run_id"])["state"]["answer"], "done")

    def test_the_turns_of_a_session_lose_nothing(self):
        self.model("done")
        server = self.serve_text(ASKING)
        with ThreadPoolExecutor(8) as pool:
            runs = pool.map(lambda _: server.post("/runs", {"session_id": "s"}).json, range(8))
        self.assertEqual(sorted(len(run["state"]["steps"]) for run in runs), list(range(1, 9)))
        self.assertEqual(server.post("/runs").json["state"]["steps"], ["first"])

    def test_failures_are_sorted_and_keep_the_providers_text_back(self):
        cases = ((400, 422, "provider_invalid_request", "user_correctable"),
                 (401, 422, "provider_authentication", "user_correctable"),
                 (500, 503, "provider_unavailable", "retryable_transient"))
        self.model(lambda body: servers.failure(int(body["messages"][0]["content"]), SECRET))
        server = self.serve_text(ASKING)
        for given, status, category, bucket in cases:
            with self.subTest(given):
                body = {"input": {"text": str(given)}}
                reply, stream = server.post("/runs", body), server.post("/runs", body, EVENTS)
                self.assert_error(reply, status, category)
                for run in (reply.json, stream.events[-1][1]):
                    self.assertEqual((run["status"], run["error"]["bucket"], run["error"]["node"]),
                                     ("failed", bucket, "ask"))
                stored = server.get(f"/runs/{reply.json['run_id']}")
                self.assertNotIn(SECRET.encode(), reply.body + stream.body + stored.body)
        server.stop()
        self.assertNotIn(SECRET, server.log)

    def test_the_providers_text_on_request(self):
        self.model(servers.failure(400, SECRET))
        server = self.serve(serving.CHAT, "--reveal-error-message")
        for reply in (server.chat("Hi"),
                      server.post("/runs", {"input": {"messages": [serving.user("Hi")]}})):
            self.assertIn(SECRET, reply.json["error"]["detail"])
            self.assertNotIn(SECRET, reply.json["error"]["message"])

    def test_a_session_that_cannot_be_loaded_is_over(self):
        self.model("done")
        server = self.serve_text(ASKING)
        server.post("/runs", {"session_id": "s"})
        server.stop()
        reply = self.serve_text(ASKING + "    version: 2").post("/runs", {"session_id": "s"})
        self.assert_error(reply, 500, "session_state_migration_missing")
        self.assertEqual(reply.json["error"]["bucket"], "session_terminating")

    def test_the_run_joins_the_callers_trace(self):
        model, collector = self.model("done"), self.enterContext(servers.Collector())
        self.env.update(collector.as_otel())
        server = self.serve_text(ASKING)
        run = server.post("/runs", {}, {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01",
                                        "tracestate": "x=1"}).json
        server.stop()
        self.assertEqual({span["trace_id"] for span in collector.spans}, {"a" * 32})
        self.assertIn("b" * 16, [span["parent_span_id"] for span in collector.spans])
        self.assertEqual(model.requests[0].headers["tracestate"], "x=1")
        self.assertIn("ask", self.oa("trace", run["run_id"]).out)

    def test_a_stream_has_events_and_tokens_but_no_state(self):
        self.model("done")
        reply = self.serve_text(ASKING).post("/runs", {"input": {"text": SECRET}}, EVENTS)
        self.assertEqual([(name, data.get("node")) for name, data in reply.events], [
            ("accepted", None), ("node_started", "first"), ("node_completed", "first"),
            ("node_started", "ask"), ("token", "ask"), ("node_completed", "ask"), ("result", None)])
        self.assertEqual(reply.events[4][1]["delta"], "done")
        self.assertNotIn(SECRET.encode(), reply.body)

    def test_cancelling_ends_the_run_and_answers_its_client(self):
        model = self.model(servers.HANG)
        server = self.serve_text(ASKING)
        waiting = server.send("POST", "/runs", {"run_id": "r"})
        support.wait_until(lambda: model.requests)
        for _ in range(2):
            reply = server.ask("DELETE", "/runs/r")
            self.assertEqual((reply.status, reply.json["error"]["category"]), (200, "cancelled"))
        self.assert_error(serving.Reply(waiting.getresponse()), 409, "cancelled")
        server.stop()
        self.assertNotIn("continuing", self.serve().log)

    def test_another_pipelines_run_is_unknown(self):
        self.serve_text(PAUSING).post("/runs", {"run_id": "r"})
        server = self.serve_text(ECHO)
        for method, path in (("GET", ""), ("DELETE", ""), ("POST", "/signal")):
            self.assertEqual(server.ask(method, f"/runs/r{path}", {}).status, 404)

    def test_without_a_store(self):
        server = self.serve_text(ECHO, "--store", "none")
        run = server.post("/runs").json
        self.assert_error(server.get(f"/runs/{run['run_id']}"), 404, "not_found", "none")
        self.assert_error(server.post("/runs?wait=false"), 400, "invalid_request", "a store")
        self.assert_error(server.post("/runs", {"session_id": "s"}), 400, "invalid_request",
                          "a store")
        self.assertFalse((self.folder / ".oa").exists())


class Signals(serving.ServeTest):
    def setUp(self):
        super().setUp()
        self.server = self.serve_text(PAUSING)
        reply = self.server.post("/runs", {"run_id": "r"})
        self.assertEqual((reply.status, reply.json["signal"]["signal_id"]), (202, "go"))

    def test_a_wrong_signal_leaves_the_run_paused(self):
        refusal = self.server.post("/runs/r/signal", {"steps": []})
        self.assert_error(refusal, 400, "suspension_resume_payload_invalid")
        self.assertIn("steps", refusal.json["error"]["detail"])
        self.assert_error(self.server.post("/runs/r/signal?signal_id=old"), 409,
                          "suspension_record_invalid", "stale")
        reply = self.server.post("/runs/r/signal?signal_id=go", {"ok": True}, EVENTS)
        self.assertEqual(reply.events[-1][1]["state"], {"ok": True, "steps": ["after"]})

    def test_of_many_signals_one_wins(self):
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda _: self.server.post("/runs/r/signal"), range(8))
        self.assertEqual(sorted(reply.status for reply in replies), [200] + [409] * 7)
        self.assertEqual(self.server.get("/runs/r").json["state"]["steps"], ["after"])
        self.assert_error(self.server.ask("DELETE", "/runs/r"), 409, "conflict", "completed")

    def test_a_cancelled_run_takes_no_signal(self):
        self.assertEqual(self.server.ask("DELETE", "/runs/r").status, 200)
        self.assertEqual(self.server.post("/runs/r/signal").status, 409)


class Approvals(serving.ServeTest):
    def test_an_agent_waits_for_the_right_answer(self):
        server = self.serve(support.ROOT / "examples/agent/pipeline.yaml")
        paused = server.post("/runs", {"run_id": "r",
                                       "input": {"request": "Order 1042 arrived broken"}}).json
        self.assertEqual(paused["signal"]["metadata"]["tool"], "refund")
        answer = {"signal_id": paused["signal"]["signal_id"], "decision": "approve"}
        for wrong, status in (({"signal_id": "approval-0"}, 409), ({"decision": "maybe"}, 400)):
            self.assertEqual(server.post("/runs/r/signal", {**answer, **wrong}).status, status)
        self.assertEqual(server.post("/runs/r/signal", answer).json["state"],
                         {"reply": "Your refund is on its way."})


class BadInput(serving.ServeTest):
    def test_each_mistake_is_named(self):
        server = self.serve_text(ECHO)
        for body, message in (
                (b"", "empty"), (b'{"input": {"x": 1,}}', "line 1, column 19"),
                (b"{'input': 1}", "double quotes"), (b'{"input": "\xe9"}', "UTF-8"),
                ("{}".encode("utf-16"), "UTF-16"), (b"]" * 300, "invalid JSON"),
                ([], "JSON object"), ({"x": 1}, "inside input"), ({"input": []}, '"input" must'),
                ({"metadata": {"openarmature.x": 1}}, "reserved"),
                ({"metadata": {"correlation_id": "x"}}, "reserved"),
                ({"metadata": {"a": {}}}, 'key "a"'), ({"session_id": ""}, "empty"),
                ({"session_id": "a\0b"}, "NUL"), ({"run_id": "a\r\nB: c"}, "letters")):
            with self.subTest(body):
                self.assert_error(server.post("/runs", body), 400, "invalid_request", message)
        self.assert_error(server.post("/runs", {"input": {"z": 1}}, EVENTS), 400,
                          "state_validation_error", '"z"')
        self.assert_error(server.post("/runs?wait=no"), 400, "invalid_request", "wait")
        self.assertEqual(self.oa("runs", "--json").lines, [])
        self.assertEqual(server.post("/runs", b"\xef\xbb\xbf{\r\n}\r\n").status, 200)

    def test_unknown_runs_and_routes(self):
        server = self.serve_text(ECHO)
        for path in ("/runs/none", "/runs/", "/runs/a%00b", "/runs/%ff", "/runs/" + "a" * 10240,
                     "/", "/runs/a/b"):
            self.assert_error(server.get(path), 404, "not_found")
        self.assert_error(server.post("/runs/none/signal"), 404,
                          "harness_signal_correlation_failed")
        self.assert_error(server.chat("Hi"), 404, "not_found", '"messages"')
        self.assertEqual(server.get("/v1/models").json["data"], [])

    def test_what_is_not_http(self):
        server = self.serve_text(ECHO)
        for text, answer in (
                (b"hello\r\n\r\n", b""),
                (b"POST /runs HTTP/1.1\r\nContent-Length: -1\r\n\r\n", b"HTTP/1.1 400"),
                (b"GET /healthz HTTP/1.1\r\nno colon\r\n\r\n", b"HTTP/1.1 400")):
            connection = server.socket()
            connection.sendall(text)
            self.assertEqual(connection.makefile("rb").read()[:12], answer)
        self.assertEqual(server.post("/runs").status, 200)

    def test_the_ways_that_clients_send(self):
        server = self.serve_text(ECHO)
        chunked = server.post("/runs", iter([b'{"input": ', b'{"x": 1}}']))
        self.assertEqual(chunked.json["state"], {"y": 1})
        self.assertEqual(server.ask("HEAD", "/healthz").status, 200)
        connection = server.socket()
        for x, more in ((1, "Expect: 100-continue"), (2, "A: b"), (3, "Connection: close")):
            body = json.dumps({"input": {"x": x}})
            connection.sendall(f"POST /runs HTTP/1.1\r\nHost: localhost\r\n{more}\r\n"
                               "Content-Type: application/json; charset=utf-8\r\n"
                               f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        answers = connection.makefile().read()
        self.assertRegex(answers, r'(?s)"y":1.*"y":2.*"y":3')


class Access(serving.ServeTest):
    def test_a_token_guards_every_route_but_one(self):
        self.env["OA_SERVE_TOKEN"] = SECRET
        server = self.serve(serving.CHAT)
        for method, path in (("POST", "/runs"), ("GET", "/runs/r"), ("DELETE", "/runs/r"),
                             ("POST", "/runs/r/signal"), ("POST", serving.COMPLETIONS),
                             ("GET", "/v1/models"), ("GET", "/other")):
            for given in ("", "Bearer", f"Bearer {SECRET[:-1]}", f"Bearer {SECRET}x", SECRET):
                reply = server.ask(method, path, {}, {"Authorization": given})
                self.assert_error(reply, 401, "unauthorized")
        self.assertEqual(server.get("/healthz").json, {"status": "ok"})
        server.headers = {"Authorization": f"bearer {SECRET}", "Host": "chat.example"}
        self.assertEqual(server.chat("Hi").status, 200)
        server.stop()
        self.assertNotIn(SECRET, server.log)

    def test_without_a_token_a_web_page_is_refused(self):
        server = self.serve_text(ECHO)
        for host in ("site.example", "localhost.example", "127.0.0.1.example:80", ""):
            self.assert_error(server.post("/runs", {}, {"Host": host}), 403, "forbidden")
        for kind in ("text/plain", "application/jsonx", "text/plain; application/json", ""):
            self.assert_error(server.post("/runs", {}, {"Content-Type": kind}), 415,
                              "unsupported_media_type")
        self.assertNotIn("Access-Control-Allow-Origin", server.ask("OPTIONS", "/runs").headers)
        self.assertEqual(self.oa("runs", "--json").lines, [])
        for host in ("LOCALHOST:1", "127.0.0.1", "[::1]:8080"):
            self.assertEqual(server.post("/runs", {}, {"Host": host}).status, 200)

    def test_mistakes_at_the_start(self):
        taken = self.serve_text(ECHO).port
        for message, *words in (("set OA_SERVE_TOKEN", "--host", "0.0.0.0", "--port", 0),
                                ("already in use", "--port", taken),
                                ("--port must be", "--port", 65536),
                                ("--max-runs must be", "--max-runs", 0),
                                ("reserved", "--port", 0, "--meta", "openarmature.x=1")):
            self.refused(message, "serve", support.FILE, *words)
        self.env["OA_SERVE_TOKEN"] = ""
        self.refused("OA_SERVE_TOKEN is empty", "serve", support.FILE, "--port", 0)
