"""Runs, sessions and batches that a release stored, every later one can finish. See releases.py."""
import json
import select
import shutil
import signal
import socket
import sys
from pathlib import Path

import releases
import servers
import support
from batches import OUT, ROWS, shout, text_of
from cluster_support import shared_postgres
from releases import STORES, Project

BATCH = ("batch", "batch.yaml", ROWS, "--output", OUT, "--meta-column", "tenant",
         "--concurrency", 1, "--budget", 100)
ECHO = {"content": None, "tool_calls": [
    {"id": "call-1", "type": "function", "function": {"name": "echo", "arguments": '{"n": 1}'}}]}


class Finishing(Project):
    knows_budget = True

    def kill_once_it_hangs(self, *words):
        self.asked()
        process = self.start(*words)
        support.wait_until(lambda: "hang" in map(text_of, self.server.bodies))
        process.kill()
        self.finish(process, -signal.SIGKILL)

    def leave_half_done(self, project):
        self.begin(project)
        odd = {"hang": servers.HANG, "fail": servers.failure(500), "act": ECHO}
        self.answer(lambda body: odd.get(text_of(body)) or shout(body))
        self.oa("run", "paused.yaml", "--id", "paused", "--input", '{"log": ["hello"]}',
                "--meta", "tenant=acme", status=3)
        self.oa("run", "agent.yaml", "--session", "chat", "--input", '{"text": "hello"}')
        self.oa("run", "agent.yaml", "--id", "approval", "--input", '{"text": "act"}', status=3)
        self.kill_once_it_hangs("run", "fan_out.yaml", "--id", "fan-out",
                                "--input", '{"texts": ["a", "b", "hang", "c"]}')
        self.oa(*BATCH, "--limit", 2, status=3)
        self.kill_once_it_hangs(*BATCH)

    def finish_the_paused_run(self):
        listing = self.oa("runs", "--where", "tenant=acme", "--status", "suspended")
        self.assertRegex(listing.out, "paused .* waits for verdict")
        self.assertIn("draft", self.oa("trace", "paused").out)
        done = self.oa("resume", "paused.yaml", "paused", "--signal", '{"verdict": "good"}')
        self.assertEqual(done.json["state"]["log"], ["hello", "draft", "hello+draft is good"])

    def continue_the_session(self):
        done = self.oa("run", "agent.yaml", "--session", "chat", "--input", '{"text": "again"}')
        self.assertEqual([message["content"] for message in done.json["state"]["messages"]],
                         ["hello", "HELLO", "again", "AGAIN"])
        self.assertEqual(self.asked(), ["again"])
        other = self.oa("run", "agent.yaml", "--session", "chat", "--meta", "tenant=globex",
                        "--input", '{"text": "mine"}')
        self.assertEqual((len(other.json["state"]["messages"]), self.asked()), (2, ["mine"]))
        self.oa("erase", "--where", "tenant=globex")
        receipt = self.oa("erase", "--session", "chat", "--json").json
        self.assertEqual((len(receipt["runs"]), len(receipt["sessions"])), (2, 1))

    def approve_the_call(self):
        waiting = self.oa("resume", "agent.yaml", "approval", status=3).json["signal"]
        answer = json.dumps({"signal_id": waiting["signal_id"], "decision": "approve"})
        done = self.oa("resume", "agent.yaml", "approval", "--signal", answer)
        self.assertEqual(json.loads(done.json["state"]["reply"]), {"N": 1})
        self.assertEqual(len(self.asked()), 1)

    def finish_the_fan_out(self):
        done = self.oa("resume", "fan_out.yaml", "fan-out")
        self.assertEqual(done.json["state"]["replies"], ["A", "B", "HANG", "C"])
        self.assertEqual(self.asked(), ["c", "hang"])

    def finish_the_batch(self):
        prompt = self.folder / "prompts/production/plain.j2"
        text = prompt.read_text()
        prompt.write_text("a later prompt")
        self.refused('these have changed: the prompt "plain".', *BATCH)
        prompt.write_text(text)
        pipeline = self.folder / "batch.yaml"
        text = pipeline.read_text()
        pipeline.write_text(text + "\ndescription: later\n")
        self.refused("these have changed: the pipeline file.", *BATCH)
        pipeline.write_text(text)
        result = self.oa(*(BATCH[:-2] if self.knows_budget else BATCH), "--retry-failed")
        self.assertIn(" of 100.00.", result.err)
        self.assertEqual(self.replies(), ["GRÖSSE", "FAIL", "B", "HANG", "C"])
        self.assertEqual(self.asked(), ["c", "fail", "hang"])
        # Five calls, and the one that was in flight.
        self.assertRegex(result.err, r"Spent (5\.[5-9]|6\.[0-4])")

    def finish_all(self):
        self.finish_the_paused_run()
        self.continue_the_session()
        self.approve_the_call()
        self.finish_the_fan_out()
        self.finish_the_batch()

    def test_what_each_release_left(self):
        self.assertTrue(STORES)
        for project in STORES:
            with self.subTest(project.name):
                self.load(project)
                # Only the oldest SQLite store does not remember it.
                self.knows_budget = project != STORES[0] or "OA_STORE" in self.env
                self.finish_all()

    def test_what_this_version_leaves(self):
        self.leave_half_done(STORES[-1])
        self.answer(shout)
        self.asked()
        self.finish_all()


class CannedReplies(Project):
    """1.0.0 ran the row "a" on canned replies and "b" on a server, and marked neither."""

    def load_batch(self):
        self.load(STORES[0] / "canned")
        shutil.copy(STORES[0] / "canned" / support.FILE, self.folder)

    def test_they_give_way_to_a_server(self):
        self.load_batch()
        self.refused("from canned replies to a server", *self.command())
        self.batch("--allow-changes")
        self.assertEqual((self.replies(), self.asked()), (["A", "B", "C"], ["a", "c"]))
        self.batch()

    def test_a_check_or_a_dry_run_does_not_upgrade_their_store(self):
        self.load_batch()
        before = self.dump()
        for words in (("check", support.FILE, "--store", ".oa/store.db"),
                      self.command("--dry-run"),
                      ("run", support.FILE, "--dry-run", "--session", "chat"),
                      ("fork", support.FILE, "a-run", "--from", "ask", "--dry-run")):
            self.assertIn("`oa runs` upgrades it", self.oa(*words, status=2).err)
        self.assertEqual(self.dump(), before)

    def test_they_are_marked_meanwhile(self):
        self.load_batch()
        del self.env["URL"]
        self.batch()
        self.assertEqual([line.get("scripted") for line in self.lines()], [True, None, True])


class OnPostgres(releases.OnPostgres, Finishing):
    def kill_after_requests(self, count):
        """Runs `oa runs` through a relay. Gives whether the last was the commit."""
        port = shared_postgres().port
        with socket.create_server(("127.0.0.1", 0)) as listener:
            relayed = self.url.replace(f":{port}/", f":{listener.getsockname()[1]}/")
            process = self.start("runs", "--store", f"{relayed}?sslmode=disable")
            with listener.accept()[0] as client, \
                    socket.create_connection(("127.0.0.1", port)) as server:
                committing = False
                while count > 0 and not committing:
                    source = select.select([client, server], [], [])[0][0]
                    data = source.recv(1 << 20)
                    self.assertTrue(data)
                    (server if source is client else client).sendall(data)
                    count -= source is client
                    committing = source is client and b"COMMIT" in data
                process.kill()
                self.finish(process, -signal.SIGKILL)
        return committing

    def test_a_kill_at_any_request_of_the_upgrade_leaves_one_format_whole(self):
        self.load(STORES[0])
        everything = "SELECT " + ", ".join(
            f"(SELECT md5(string_agg(t::text, '' ORDER BY t::text)) FROM oa_{table} t)"
            for table in ("format", "runs", "invocations", "records", "documents"))
        before, count = self.query(everything), 1
        while not self.kill_after_requests(count):
            self.assertEqual(self.query(everything), before)
            count += 1
        self.assertGreater(count, 50)
        support.wait_until(lambda: self.query("SELECT version FROM oa_format") == "2\n")
        self.finish_all()


if __name__ == "__main__":
    releases.write_stores(Path(sys.argv[1]), Finishing(), OnPostgres())
