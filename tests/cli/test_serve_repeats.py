"""Requests that come again: with an Idempotency-Key, and as the official clients' retries."""
import json

import servers
import serving
import support
from serving import COMPLETIONS, ECHO, EVENTS, user
from test_serve_inbox import APPROVE, LOOPING, PAYING, PayingTest, at_once, paying
from test_serve_tenants import bearer, tenant


def key(text, **more):
    return {"Idempotency-Key": text, **more}


def attempt(number, **more):
    return {"X-Stainless-Retry-Count": number, **more}


def saying(text, **more):
    return {"messages": [user(text)], **more}


def after_paying(reply):
    """As a model: pays, and then gives `reply`."""
    def answer(body):
        if body["messages"][-1]["role"] == "user":
            return paying(body)
        return reply(body) if callable(reply) else reply
    return answer


class RepeatTest(PayingTest):
    def runs(self):
        return self.oa("runs", "--json").lines


class Keys(RepeatTest):
    def test_a_repeat_gets_the_first_run_in_any_form_and_after_a_restart(self):
        server = self.serve_paying()
        body = {"input": saying("1"), "metadata": {"n": 1}}
        first = server.post("/runs", body, key("k"))
        self.assertNotIn("Idempotent-Replayed", first.headers)
        server.kill()
        server = self.serve_paying(model=None)
        again = server.post("/runs", json.dumps(dict(reversed(body.items())), indent=1), key("k"))
        self.assertEqual((again.status, again.json), (200, first.json))
        self.assertEqual((again.headers["Idempotent-Replayed"], again.headers["X-Run-Id"]),
                         ("true", first.json["run_id"]))
        soon = server.post("/runs?wait=false", body, key("k"))
        self.assertEqual((soon.status, soon.json), (202, first.json))
        events = server.post("/runs", body, key("k", **EVENTS)).events
        self.assertEqual((events[0][0], events[1:]), ("accepted", [("result", first.json)]))
        self.assertEqual(self.paid(), [1])
        self.assertEqual(server.post("/runs", body, key("other")).status, 200)
        self.assertEqual(self.paid(), [1, 1])

    def test_another_request_under_the_same_key_is_refused(self):
        server = self.serve_paying()
        body = {"input": saying("1"), "run_id": "r"}
        for _ in range(2):
            self.assertRegex(server.post("/runs", body, key("k")).json["run_id"], "^r~")
        for path, other, headers in (("/runs", {**body, "run_id": "s"}, {}),
                                     ("/runs", {"input": saying("2")}, {}),
                                     ("/runs", body, {"X-Session-Id": "s"}),
                                     (COMPLETIONS, saying("1"), {})):
            self.assert_error(server.post(path, other, key("k", **headers)), 422,
                              "idempotency_key_reused")
        self.assertEqual(self.paid(), [1])

    def test_a_key_is_its_tenants_and_goes_with_its_run(self):
        server = self.serve_for(ECHO, tenant("a"), tenant("b"),
                                tenant("a2", metadata={"tenant": "a"}))

        def post(name, x):
            return server.post("/runs", {"input": {"x": x}}, bearer(name, **key("k")))

        a, b = post("a", 1).json, post("b", 2).json
        self.assertEqual((b["state"], post("a2", 1).json), ({"y": 2}, a))
        self.oa("erase", "--run", a["run_id"])
        self.assertEqual((post("a", 3).json["state"], post("b", 3).status), ({"y": 3}, 422))
        self.oa("prune", "--older-than", "0s")
        self.assertEqual(post("b", 4).json["state"], {"y": 4})

    def test_a_call_of_the_mcp_tool(self):
        server = self.serve_paying()
        first, again, other = (
            server.post("/mcp", {"jsonrpc": "2.0", "id": id, "method": "tools/call",
                                 "params": {"name": "paying", "arguments": saying(text)}}, key("k"))
            for id, text in enumerate("112"))
        self.assertEqual(again.json, {**first.json, "id": 1})
        self.assertEqual((other.status, self.paid()), (422, [1]))

    def test_a_key_that_cannot_be_kept_is_refused_and_a_refusal_uses_none_up(self):
        server = self.serve_text(ECHO)
        for text in ("k" * 256, "clé"):
            self.assert_error(server.post("/runs", {}, key(text)), 400, "invalid_request", "ASCII")
        self.assertEqual([server.post("/runs", body, key("k")).status for body in ({"x": 1}, {})],
                         [400, 200])
        self.assert_error(self.serve_text(ECHO, "--store", "none").post("/runs", {}, key("k")), 400,
                          "invalid_request", "needs a store")

    def test_requests_at_the_same_instant_on_two_servers(self):
        both = [self.serve_paying(), self.serve_paying(model=None)]

        def race(path, body, headers):
            replies = at_once(*((both[n % 2].post, path, body, headers) for n in range(4)))
            self.assertEqual([reply.status for reply in replies], [200] * 4, replies[0].body)
            self.assertEqual(len({reply.headers["X-Run-Id"] for reply in replies}), 1)
            return replies

        race("/runs", {"input": saying("1")}, key("run"))
        for n, stream in ((2, False), (3, True)):
            replies = race(COMPLETIONS, saying(str(n), stream=stream),
                           key(f"chat-{n}", **{"X-Session-Id": "s"}))
            self.assertEqual({reply.text for reply in replies}, {"Paid."})
        path, [wait] = self.waiting(both[0], "101")
        race(f"{path}/signals", {wait: APPROVE}, bearer("ann", **key("yes")))
        self.assertEqual((self.paid(), len(self.runs())), ([1, 2, 3, 101], 4))

    def test_a_repeated_signal_does_not_answer_the_next_wait(self):
        model = self.model("more")
        server = self.serve_text(LOOPING)
        path = f"/runs/{server.post('/runs').json['run_id']}/signal"
        for headers, n in ((key("1"), 1), (key("2"), 2), (key("1"), 1), (attempt(0), 3)):
            reply = server.post(path, {"answers": [n]}, headers)
        self.assert_error(server.post(path, {"answers": [3]}, attempt(1)), 409, "retry_refused")
        self.assertEqual((reply.status, reply.json["state"]["answers"], len(model.requests)),
                         (202, [3], 3))
        self.assertEqual(server.post(path, {"answers": [9]}, key("1")).status, 422)

    def test_a_failure_is_repeated_and_so_is_a_resume(self):
        model = self.model(servers.failure(503), servers.failure(503), "Paid.")
        server = self.serve_paying(model=None)
        first, again = (server.post(COMPLETIONS, saying("1"), key("k")) for _ in range(2))
        self.assertEqual((first.status, first.headers["X-Should-Retry"]), (503, "false"))
        self.assert_error(again, 422, "provider_unavailable")
        path = f"/runs/{again.headers['X-Run-Id']}/resume"
        self.assertEqual([server.post(path, {}, key(text)).status for text in "aabb"],
                         [503, 422, 200, 200])
        self.assertEqual(server.post(COMPLETIONS, saying("1"), key("k")).text, "Paid.")
        self.assertEqual(len(model.requests), 3)

    def test_a_chat_turn_with_a_key_outlives_its_client_and_its_server(self):
        gate = serving.Gate("Paid.")
        model = self.model(after_paying(gate))
        server = self.serve_paying(model=None)
        body = saying("1", stream=True)
        connection = server.send("POST", COMPLETIONS, body, key("k"))
        support.wait_until(lambda: len(model.requests) == 2)
        connection.close()
        support.wait_until(lambda: COMPLETIONS in server.log)
        server.kill()
        # The repeat needs no place among the runs.
        server = self.serve_paying(model=None, words=("--max-runs", 1))
        left, again = (server.send("POST", COMPLETIONS, body, key("k")) for _ in range(2))
        support.wait_until(lambda: len(model.requests) == 3)
        left.close()
        gate.open()
        self.assertEqual((serving.Reply(again.getresponse()).text, self.paid()), ("Paid.", [1]))


class Retries(RepeatTest):
    def test_a_retry_is_invited_only_while_no_tool_was_called(self):
        self.model(servers.failure(503), after_paying(servers.failure(503)))
        server = self.serve_paying(model=None)
        replies = [server.post(COMPLETIONS, saying("1"), attempt(n)) for n in range(3)]
        self.assertEqual([(reply.status, reply.headers["X-Should-Retry"]) for reply in replies],
                         [(503, None), (503, "false"), (409, "false")])
        self.assert_error(replies[2], 409, "retry_refused", replies[1].headers["X-Run-Id"])
        self.assertEqual(self.paid(), [1])
        self.assertEqual(server.post("/runs", {"input": saying("2")}).headers["X-Should-Retry"],
                         "false")

    def test_without_a_record_any_tool_may_have_been_called(self):
        self.model(servers.failure(503))
        for text, words in ((PAYING + "    record: false", ()),
                            (PAYING.replace("approval: amount > 100", ""), ("--store", "none"))):
            server = self.serve_paying(text, None, words)
            replies = [server.post(COMPLETIONS, saying("1"), attempt(n)) for n in range(2)]
            self.assertEqual([(reply.status, reply.headers["X-Should-Retry"]) for reply in replies],
                             [(503, "false"), (409, "false")])

    def test_a_retry_never_gets_the_reply_of_an_equal_request_that_called_a_tool(self):
        server = self.serve_paying()
        replies = [server.post(COMPLETIONS, saying("1"), headers) for headers in (
            attempt(0), attempt(1), attempt(0), bearer("b", **attempt(1)))]
        self.assertEqual([reply.status for reply in replies], [200, 409, 200, 200])
        self.assert_error(replies[1], 409, "retry_refused", "Idempotency-Key")
        self.assertEqual(self.paid(), [1, 1, 1])

    def test_a_later_equal_request_does_not_hide_the_one_that_called_a_tool(self):
        self.model(paying, "Paid.", servers.failure(503), after_paying("Paid."))
        server = self.serve_paying(model=None)
        self.assertEqual([server.post(COMPLETIONS, saying("1"), attempt(n)).status
                          for n in (0, 0, 1)], [200, 503, 409])
        self.assertEqual(self.paid(), [1])

    def test_a_retry_is_refused_while_an_equal_request_may_still_call_a_tool(self):
        gate = serving.Gate(paying)
        model = self.model(gate)
        server = self.serve_paying(model=None)
        first = server.send("POST", COMPLETIONS, saying("101"), attempt(0))
        support.wait_until(lambda: model.requests)
        self.assertEqual(server.post(COMPLETIONS, saying("101"), attempt(1)).status, 409)
        gate.open()
        self.assertEqual(serving.Reply(first.getresponse()).json["oa"]["status"], "suspended")
        self.assertEqual(server.post(COMPLETIONS, saying("101"), attempt(2)).status, 409)
        self.assertEqual(len(self.runs()), 1)

    def test_without_tools_a_retry_gets_a_reply_of_its_own_unless_it_would_repeat_a_turn(self):
        self.model("one", "two", servers.failure(503), "three")
        server = self.serve_text(serving.ASKING)
        self.assertEqual([server.post("/runs", {}, attempt(n)).json["state"]["answer"]
                          for n in range(2)], ["one", "two"])
        replies = [server.post("/runs", {"session_id": "s"}, attempt(n)) for n in range(3)]
        self.assertEqual([reply.status for reply in replies], [503, 200, 409])
        self.assert_error(replies[2], 409, "retry_refused", replies[1].json["run_id"])

    def test_a_try_that_timed_out_while_it_waited_for_its_session_never_runs(self):
        gate = serving.Gate("Paid.")
        model = self.model(after_paying(gate))
        server = self.serve_paying(model=None)
        server.headers["X-Session-Id"] = "s"
        server.send("POST", COMPLETIONS, saying("1"))
        support.wait_until(lambda: len(model.requests) == 2)
        queued = server.send("POST", COMPLETIONS, saying("2"), attempt(0))
        support.wait_until(
            lambda: b"oa_runs_in_flight 2" in server.get("/metrics", bearer("watch")).body)
        queued.close()
        support.wait_until(lambda: " 499 " in server.log)
        gate.open()
        self.assertEqual(server.post(COMPLETIONS, saying("2"), attempt(1)).text, "Paid.")
        self.assertEqual(self.paid(), [1, 2])

    def test_a_server_that_is_stopped_or_killed_during_a_tool(self):
        server = self.serve_paying(words=("--shutdown-timeout", 0))
        self.write("pay.sh", "#!/bin/sh\ncat >> calls; echo >> calls; exec sleep 600")
        sent = server.send("POST", COMPLETIONS, saying("1"), attempt(0))
        support.wait_until(lambda: (self.folder / "calls").exists())
        server.stop()
        reply = sent.getresponse()
        self.assertEqual((reply.status, reply.headers["X-Should-Retry"]), (503, "false"))
        (self.folder / "calls").unlink()
        server = self.serve_paying(model=None)  # with the tool that kills it
        self.assertRaises(ConnectionError, server.post, COMPLETIONS, saying("99"), attempt(0))
        server.wait(-9)
        self.assert_error(self.serve_paying(model=None).post(COMPLETIONS, saying("99"), attempt(1)),
                          409, "retry_refused")
        self.assertEqual(self.paid(), [99])
