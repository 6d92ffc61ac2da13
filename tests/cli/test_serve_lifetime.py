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

    def test_after_a_crash_only_the_servers_own_runs_go_on(self):
        model = self.model(servers.HANG, servers.HANG, "done")
        server = self.serve_text(ASKING)
        server.post("/runs?wait=false", {"run_id": "r", "metadata": {"tenant": "acme"}})
        by_hand = self.start("run", support.FILE, "--id", "by-hand")
        support.wait_until(lambda: len(model.requests) == 2)
        server.kill()
        by_hand.kill()
        self.assertNotIn("continuing", self.serve(support.FILE, "--name", "other").log)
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
