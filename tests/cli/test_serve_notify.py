"""`--notify`: what a notice says, its signature, a receiver that fails, and a server that dies."""
import base64
import hmac
import json
import sqlite3
import time
from contextlib import closing

import indexes
import servers
import serving
import stored
import support
from serving import ASKING, ECHO, PAUSING

KEY = bytes(range(32))
SECRET = "whsec_" + base64.b64encode(KEY).decode()


class NotifyTest(serving.ServeTest):
    def serve_notifying(self, text, *answers, words=()):
        """The receiver gives `answers` in turn, and the last for ever."""
        answers = list(answers or [servers.Response(204)])
        self.receiver = self.enterContext(
            servers.Server(lambda _: answers.pop(0) if len(answers) > 1 else answers[0]))
        self.env["OA_NOTIFY_SECRET"] = SECRET
        return self.serve_text(text, "--notify", f"{self.receiver.url}/hook?marker-of-url", *words)

    def notices(self):
        for request in self.receiver.requests:
            id, at = request.headers["webhook-id"], request.headers["webhook-timestamp"]
            mac = hmac.digest(KEY, f"{id}.{at}.".encode() + request.body, "sha256")
            self.assertEqual(request.headers["webhook-signature"],
                             "v1," + base64.b64encode(mac).decode())
            self.assertAlmostEqual(int(at), time.time(), delta=300)
            self.assertEqual(request.headers["Content-Type"], "application/json")
        return [json.loads(request.body) for request in self.receiver.requests]

    def told(self, count):
        """Waits for that many different notices, and gives the run and the status of each."""
        def by_id():
            return {each.headers["webhook-id"]: json.loads(each.body)["data"]
                    for each in list(self.receiver.requests)}
        support.wait_until(lambda: len(by_id()) >= count)
        return sorted((each["run_id"], each["status"]) for each in by_id().values())

    def pending(self):
        return stored.texts(self.folder / ".oa/store.db",
                            "SELECT data FROM oa_documents WHERE collection = 'oa.notices'")


class Notify(NotifyTest):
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
        support.wait_until(lambda: not self.pending())
        server.stop()
        notices = self.notices()
        self.assertCountEqual([(each["type"], each["data"]) for each in notices], expected)
        self.assertEqual({tuple(each) for each in notices}, {("type", "timestamp", "data")})
        self.assertEqual(len({each.headers["webhook-id"] for each in self.receiver.requests}), 6)

    def test_a_notice_is_sent_again_under_the_same_id(self):
        server = self.serve_notifying(ECHO, servers.Response(302, headers={"Location": "/other"}),
                                      servers.failure(500), servers.Response(200))
        server.post("/runs")
        support.wait_until(lambda: len(self.receiver.requests) == 3 and not self.pending())
        server.stop()
        self.assertEqual(len(self.notices()), 3)
        self.assertEqual(len({(each.path, each.headers["webhook-id"], each.body)
                              for each in self.receiver.requests}), 1)
        self.assertEqual(server.log.count("--notify"), 1)
        self.assertNotRegex(server.log, f"marker|{SECRET[6:16]}")

    def test_a_receiver_that_hangs_holds_up_neither_runs_nor_the_stop(self):
        for words, said in (((), "leaves 20 notices for the next server"),
                            (("--store", "none"), "could not deliver 20 notices")):
            server = self.serve_notifying(ECHO, servers.HANG, words=words)
            self.assertEqual({server.post("/runs").status for _ in range(20)}, {200})
            server.stop()
            self.assertIn(said, server.log)
        self.serve_notifying(ECHO)
        self.assertEqual(len(self.told(20)), 20)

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


class Kills(NotifyTest):
    def test_the_next_server_posts_what_a_killed_one_left(self):
        server = self.serve_notifying(PAUSING.replace("[after]", "['{{ 1 // (1 if ok else 0) }}']"),
                                      servers.failure(500))
        for run in "abcd":
            server.post("/runs", {"run_id": run})
        server.post("/runs/b/signal", {"ok": True})
        server.post("/runs/c/signal", {"ok": False})
        server.post("/runs/c/resume")
        server.ask("DELETE", "/runs/d")
        server.kill()
        tried = {each.headers["webhook-id"] for each in self.receiver.requests}
        self.serve_notifying(PAUSING)
        self.assertEqual(self.told(8), sorted(
            [(run, "suspended") for run in "abcd"]
            + [("b", "completed"), ("c", "failed"), ("c", "failed"), ("d", "failed")]))
        self.assertLessEqual(tried, {each.headers["webhook-id"] for each in self.receiver.requests})
        support.wait_until(lambda: not self.pending())
        self.assertEqual(len(self.notices()), 8)

    def test_a_run_that_a_kill_cut_off_is_told_of_once_it_ends(self):
        model = self.model(servers.HANG, "done")
        server = self.serve_notifying(ASKING)
        server.send("POST", "/runs", {"run_id": "a"})
        support.wait_until(lambda: model.requests)
        self.assertEqual(len(self.pending()), 1)
        server.kill()
        self.serve_notifying(ASKING)
        support.wait_until(lambda: not self.pending())
        self.assertEqual(self.told(1), [("a", "completed")])

    def test_a_kill_just_after_a_pause_was_saved(self):
        """The store is given back the promises as they were before the runs paused."""
        gate = serving.Gate("done")
        model = self.model(gate)
        text = ASKING.replace("true}}\n", "true}, next: wait}\n      wait: {suspend: {}}\n")
        server = self.serve_notifying(text, servers.failure(500))
        sent = [server.send("POST", "/runs", {"run_id": run}) for run in "ab"]
        support.wait_until(lambda: len(model.requests) == 2)
        with closing(sqlite3.connect(self.folder / ".oa/store.db", support.PATIENCE_S)) as store:
            promises = store.execute("SELECT checksum, data, key FROM oa_documents"
                                     " WHERE collection = 'oa.notices'").fetchall()
            gate.open()
            self.assertEqual([each.getresponse().status for each in sent], [202, 202])
            server.kill()
            store.executemany("UPDATE oa_documents SET checksum = ?, data = ? WHERE key = ?",
                              promises)
            store.commit()
        self.oa("resume", support.FILE, "b", "--signal", "{}")
        self.serve_notifying(text)
        support.wait_until(lambda: not self.pending())
        self.assertEqual(self.told(2), [("a", "suspended"), ("b", "suspended")])

    def test_notices_go_with_their_runs_and_none_is_kept_without_the_option(self):
        self.serve_text(ECHO).post("/runs")
        server = self.serve_notifying(ECHO, servers.failure(500))
        for run in "ab":
            server.post("/runs", {"run_id": run})
        self.assertEqual(sorted(json.loads(each)["run_id"] for each in self.pending()), ["a", "b"])
        server.stop()
        self.oa("erase", "--run", "a")
        self.assertEqual([json.loads(each)["run_id"] for each in self.pending()], ["b"])
        self.oa("prune", "--older-than", "0s")
        self.assertEqual(self.pending(), [])


class TwoServers(indexes.OnPostgres, NotifyTest):
    def test_a_running_server_posts_what_a_killed_one_left(self):
        self.serve_notifying(ECHO)
        working = self.receiver
        killed = self.serve_notifying(ECHO, servers.failure(500))
        killed.post("/runs", {"run_id": "a"})
        killed.kill()
        self.receiver = working
        self.assertEqual(self.told(1), [("a", "completed")])
