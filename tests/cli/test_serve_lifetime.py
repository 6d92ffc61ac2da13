"""Clients that go away, and a server that stops or crashes."""
import socket

import servers
import serving
import support
from serving import ASKING, CHAT, COMPLETIONS, EVENTS

STREAMED_CHAT = {"messages": [serving.user("Hi")], "stream": True}


class VanishedClients(serving.ServeTest):
    def leave(self, file, path, body, headers, first_token):
        model = self.stalling_model(serving.token("tok") if first_token else b"")
        server = self.serve(file)
        connection = server.send("POST", path, body, headers)
        self.assertTrue(model.called.wait(support.PATIENCE_S))
        if first_token:
            next(line for line in connection.getresponse() if b'"tok"' in line)
        self.assertFalse(model.hung_up.is_set())
        connection.sock.shutdown(socket.SHUT_RDWR)
        self.assertTrue(model.hung_up.wait(support.PATIENCE_S))
        server.stop()
        self.assertEqual(self.oa("runs", "--json").json["error"]["category"], "cancelled")

    def test_a_stream_of_events_stops_its_model_call(self):
        self.leave(self.pipeline(ASKING), "/runs", {}, EVENTS, True)

    def test_a_chat_stream_stops_its_model_call(self):
        self.leave(CHAT, COMPLETIONS, STREAMED_CHAT, {}, True)

    def test_also_before_the_first_token(self):
        self.leave(CHAT, COMPLETIONS, STREAMED_CHAT, {}, False)

    def test_a_run_that_is_not_streamed_goes_on(self):
        gate = serving.Gate()
        model = self.model(gate)
        server = self.serve_text(ASKING)
        connection = server.send("POST", "/runs", {"run_id": "r"})
        support.wait_until(lambda: model.requests)
        connection.close()
        gate.open()
        self.assertEqual(server.ended("r")["status"], "completed")


class Stopping(serving.ServeTest):
    def test_runs_finish_and_spans_are_flushed(self):
        gate, collector = serving.Gate(), self.enterContext(servers.Collector())
        model = self.model(gate)
        self.env.update(collector.as_otel())
        server = self.serve_text(ASKING, "--shutdown-timeout", support.PATIENCE_S)
        idle = server.send("GET", "/healthz")
        idle.getresponse().read()
        waiting = server.send("POST", "/runs", {})
        support.wait_until(lambda: model.requests)
        server.process.terminate()
        support.wait_until(lambda: "stopping" in server.log)
        idle.request("GET", "/healthz")
        self.assert_error(serving.Reply(idle.getresponse()), 503, "unavailable", "stopping")
        gate.open()
        self.assertEqual(serving.Reply(waiting.getresponse()).json["status"], "completed")
        server.wait()
        self.assertIn("openarmature.invocation", [span["name"] for span in collector.spans])

    def assert_continued(self, server, run_id):
        run = server.ended(run_id)
        self.assertEqual((run["state"], run["metadata"]),
                         ({"answer": "done", "steps": ["first"]}, {"tenant": "acme"}))

    def test_slow_runs_are_saved_and_go_on_at_the_next_start(self):
        model = self.model(servers.HANG, servers.HANG, "done")
        server = self.serve_text(ASKING, "--shutdown-timeout", 0)
        body = {"metadata": {"tenant": "acme"}}
        whole, stream = (server.send("POST", "/runs", body, headers) for headers in ({}, EVENTS))
        support.wait_until(lambda: len(model.requests) == 2)
        server.stop()
        reply = serving.Reply(whole.getresponse())
        self.assertEqual(reply.status, 202)
        runs = reply.json, serving.Reply(stream.getresponse()).events[-1][1]
        server = self.serve()
        for run in runs:
            self.assertEqual(run["status"], "running")
            self.assert_continued(server, run["run_id"])

    def test_after_a_crash_only_served_runs_go_on(self):
        model = self.model(servers.HANG, servers.HANG, "done")
        server = self.serve_text(ASKING)
        server.post("/runs?wait=false", {"run_id": "r", "metadata": {"tenant": "acme"}})
        by_hand = self.start("run", support.FILE, "--id", "by-hand")
        support.wait_until(lambda: len(model.requests) == 2)
        server.kill()
        by_hand.kill()
        server = self.serve()
        self.assertIn("continuing 1 run that", server.log)
        self.assert_continued(server, "r")
        self.assertEqual(server.get("/runs/by-hand").json["status"], "running")

    def test_a_run_that_no_longer_fits_is_kept(self):
        model = self.model(servers.HANG, "done")
        server = self.serve_text(ASKING)
        server.post("/runs?wait=false", {"run_id": "r", "metadata": {"tenant": "acme"}})
        support.wait_until(lambda: model.requests)
        server.kill()
        server = self.serve_text(ASKING + "    version: 2")
        support.wait_until(lambda: "run r cannot be continued" in server.log)
        server.stop()
        self.assert_continued(self.serve_text(ASKING), "r")

    def test_a_chat_turn_that_is_cut_off_is_left_for_its_client_to_repeat(self):
        model = self.model(servers.HANG, "done")
        server = self.serve(CHAT, "--shutdown-timeout", 0)
        waiting = server.send("POST", COMPLETIONS, {"messages": [serving.user("Hi")]},
                              {"X-Session-Id": "s"})
        support.wait_until(lambda: model.requests)
        server.stop()
        self.assert_error(serving.Reply(waiting.getresponse()), 503, "cancelled")
        self.assertEqual(self.serve(CHAT).chat("Hi", session="s").text, "done")
        self.assertEqual(model.bodies, [model.bodies[0]] * 2)


class SharedStore(serving.ServeTest):
    def begin(self, *replies, words=()):
        self.calls = self.model(*replies).requests
        server = self.serve_text(ASKING, *words)
        waiting = server.send("POST", "/runs", {"run_id": "r"})
        support.wait_until(lambda: self.calls)
        return server, waiting

    def cancel_elsewhere(self, file, run_id):
        other = self.serve(file)
        self.assertEqual(other.ask("DELETE", f"/runs/{run_id}").status, 200)
        return other

    def test_a_live_run_is_left_to_its_server(self):
        gate = serving.Gate("done")
        _, waiting = self.begin(gate)
        other = self.serve()
        refused = self.oa("resume", support.FILE, "r", status=2)
        self.assertIn('run "r" is being continued by someone else', refused.err)
        self.assertIn("Removed 0 runs", self.oa("prune", "--older-than", 0).out)
        gate.open()
        self.assertEqual(serving.Reply(waiting.getresponse()).json["state"],
                         {"answer": "done", "steps": ["first"]})
        self.assertEqual(len(self.calls), 1)
        self.assertNotIn("continuing", other.log)

    def test_a_running_server_takes_over_from_one_that_dies(self):
        server, _ = self.begin(servers.HANG, "done")
        other = self.serve()
        server.kill()
        self.assertEqual(other.ended("r")["state"], {"answer": "done", "steps": ["first"]})
        self.assertEqual(len(self.calls), 2)

    def test_a_run_that_is_cancelled_elsewhere_invites_no_retry(self):
        gate = serving.Gate()
        _, waiting = self.begin(gate)
        self.cancel_elsewhere(support.FILE, "r")
        gate.open()
        self.assert_error(serving.Reply(waiting.getresponse()), 409, "cancelled")

    def test_nor_does_a_chat_turn(self):
        gate = serving.Gate()
        model = self.model(gate)
        waiting = self.serve(CHAT).send("POST", COMPLETIONS, {"messages": [serving.user("Hi")]})
        support.wait_until(lambda: model.requests)
        self.cancel_elsewhere(CHAT, self.oa("runs", "--json").json["run_id"])
        gate.open()
        self.assert_error(serving.Reply(waiting.getresponse()), 409, "conflict", "cancelled")

    def test_stopping_does_not_revive_a_run_that_was_cancelled_elsewhere(self):
        server, waiting = self.begin(servers.HANG, words=("--shutdown-timeout", 0))
        other = self.cancel_elsewhere(support.FILE, "r")
        server.stop()
        self.assertEqual(other.get("/runs/r").json["status"], "failed")
        self.assert_error(serving.Reply(waiting.getresponse()), 409, "cancelled")
