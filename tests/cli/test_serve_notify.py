"""`--notify`: what a notice says, its signature, and a receiver that fails or hangs."""
import base64
import hmac
import json
import time

import servers
import serving
import support
from serving import ECHO, PAUSING

KEY = bytes(range(32))
SECRET = "whsec_" + base64.b64encode(KEY).decode()


class Notify(serving.ServeTest):
    def serve_notifying(self, text, *answers):
        """The receiver gives `answers` in turn, and the last for ever."""
        answers = list(answers or [servers.Response(204)])
        self.receiver = self.enterContext(
            servers.Server(lambda _: answers.pop(0) if len(answers) > 1 else answers[0]))
        self.env["OA_NOTIFY_SECRET"] = SECRET
        return self.serve_text(text, "--notify", f"{self.receiver.url}/hook?marker-of-url")

    def notices(self):
        for request in self.receiver.requests:
            id, at = request.headers["webhook-id"], request.headers["webhook-timestamp"]
            mac = hmac.digest(KEY, f"{id}.{at}.".encode() + request.body, "sha256")
            self.assertEqual(request.headers["webhook-signature"],
                             "v1," + base64.b64encode(mac).decode())
            self.assertAlmostEqual(int(at), time.time(), delta=300)
            self.assertEqual(request.headers["Content-Type"], "application/json")
        return [json.loads(request.body) for request in self.receiver.requests]

    def test_each_pause_and_end_is_told_once_and_without_payload(self):
        server = self.serve_notifying(PAUSING.replace("[after]", "['{{ 1 // (1 if ok else 0) }}']"))
        body = {"input": {"steps": ["marker"]}, "metadata": {"note": "marker"}}
        expected = []
        for method, route, signal, status in (("POST", "/signal", {"ok": True}, "completed"),
                                              ("POST", "/signal", {"ok": False}, "failed"),
                                              ("DELETE", "", None, "failed")):
            for _ in range(2):
                run = server.post("/runs", body, {"Idempotency-Key": f"{signal}"}).json["run_id"]
            for _ in range(2):
                server.ask(method, f"/runs/{run}{route}", signal)
            expected += [(f"run.{each}", {"run_id": run, "pipeline": "pausing", "status": each})
                         for each in ("suspended", status)]
        server.stop()
        notices = self.notices()
        self.assertCountEqual([(each["type"], each["data"]) for each in notices], expected)
        self.assertEqual({tuple(each) for each in notices}, {("type", "timestamp", "data")})
        self.assertEqual(len({each.headers["webhook-id"] for each in self.receiver.requests}), 6)

    def test_a_notice_is_sent_again_under_the_same_id(self):
        server = self.serve_notifying(ECHO, servers.Response(302, headers={"Location": "/other"}),
                                      servers.failure(500), servers.Response(200))
        server.post("/runs")
        support.wait_until(lambda: len(self.receiver.requests) == 3)
        server.stop()
        self.assertEqual(len(self.notices()), 3)
        self.assertEqual(len({(each.path, each.headers["webhook-id"], each.body)
                              for each in self.receiver.requests}), 1)
        self.assertEqual(server.log.count("--notify"), 1)
        self.assertNotRegex(server.log, f"marker|{SECRET[6:16]}")

    def test_a_receiver_that_hangs_holds_up_neither_runs_nor_the_stop(self):
        server = self.serve_notifying(ECHO, servers.HANG)
        self.assertEqual({server.post("/runs").status for _ in range(20)}, {200})
        server.stop()
        self.assertIn("could not deliver 20 notices", server.log)
        self.assertLess(len(self.receiver.requests), 20)

    def test_mistakes(self):
        self.pipeline(ECHO)
        url = "http://127.0.0.1:1/"
        self.refused("OA_NOTIFY_SECRET", "serve", support.FILE, "--notify", url)
        for secret in ("", SECRET[6:], "whsec_AAAA", "whsec_" + "!" * 44, "whsec_" + "A" * 88,
                       "whsec_" + "A" * 400):
            self.env["OA_NOTIFY_SECRET"] = secret
            self.refused("24 to 64 bytes", "serve", support.FILE, "--notify", url)
        self.env["OA_NOTIFY_SECRET"] = SECRET
        for url in ("127.0.0.1:1", "ftp://127.0.0.1:1/"):
            self.refused("http or https", "serve", support.FILE, "--notify", url)
