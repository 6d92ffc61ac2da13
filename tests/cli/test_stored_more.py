"""What else a release stored from format 2 on, every later one can use: calls and history, waits in
a fan-out, files, an index, an evaluation, a request's key, and a wave. See releases.py."""
import json
import sys
from pathlib import Path

import indexes
import releases
import servers
import serving
import vendors
from batches import OUT, ROWS

PROJECTS = [release / "more" for release in releases.STORES[1:]]
ACME = "--meta", "tenant=acme"
INDEX = "index", "index.yaml", "docs", "docs", "--json"
EVALUATE = "eval", "ask.yaml", "cases.csv", "--json"
WAVE = "batch", "wave.yaml", ROWS, "--output", OUT, "--provider-batch", "--budget", 100000
WAVES_AT_THE_VENDOR = "vendor.json"


class Using(releases.Project):
    kept = (OUT, WAVES_AT_THE_VENDOR)

    def serve(self):
        super().serve()
        self.vendor = self.enterContext(vendors.Anthropic())
        self.vendor.url = "http://vendor.test"
        self.hosts |= {"vendor.test": self.vendor,
                       "embeddings.test": self.enterContext(servers.ModelServer(indexes.embed))}

    def ask(self, *words):
        return self.oa("run", "ask.yaml", "--input", '{"text": " hello "}', "--cache", *words).json

    def post_with_a_key(self):
        served = serving.Served(self, self.start("serve", "ask.yaml", "--port", 0))
        reply = served.post("/runs", {"input": {"text": "once"}}, {"Idempotency-Key": "order-1"})
        served.stop()
        return reply.json

    def leave_half_done(self, project):
        self.begin(project)
        self.ask("--id", "asked")
        waits = self.oa("run", "waits.yaml", "--id", "waits", "--input",
                        '{"document": "data:,mine"}', status=3).json["signals"]
        self.oa("resume", "waits.yaml", "waits", "--signal-id", waits[0]["signal_id"],
                "--signal", '{"verdict": "first"}', "--by", "reviewer", status=3)
        self.oa(*INDEX)
        self.oa("run", "index.yaml", "--input", '{"fact": "My car is red."}', *ACME)
        self.oa(*EVALUATE)
        self.post_with_a_key()
        self.vendor.is_slow = True
        self.oa(*WAVE, "--no-wait", status=3)
        self.write(WAVES_AT_THE_VENDOR, json.dumps(self.vendor.batches))

    def use_the_calls(self):
        steps = self.oa("show", "asked").out
        self.assertRegex(steps, r"(?s)trim.*ask.*hello.*HELLO")
        self.assertEqual((self.ask()["state"]["reply"], self.asked()), ("HELLO", []))
        fork = self.oa("fork", "ask.yaml", "asked", "--from", "ask").json
        self.assertEqual((fork["state"]["reply"], self.asked()), ("HELLO", ["hello"]))

    def answer_the_other_wait(self):
        done = self.oa("resume", "waits.yaml", "waits", "--signal", '{"verdict": "second"}')
        self.assertEqual(done.json["state"]["notes"], ["first", "second", "mine"])
        self.assertIn("reviewer", self.oa("show", "waits").out)

    def use_the_index(self):
        def found(*words):
            results = self.oa("search", "index.yaml", "docs", "automobile", "--json", *words).lines
            return [result["text"] for result in results[:2]]

        self.assertEqual(self.oa(*INDEX).json["unchanged"], 2)
        self.assertCountEqual(found(*ACME), ["My car is red.", "Parking a car is free."])
        self.assertEqual(found(), ["Parking a car is free.", "A refund takes five days."])
        self.assertEqual(self.oa("erase", "--where", "tenant=acme", "--json").json["memories"], 1)
        self.assertEqual(found(*ACME), found())

    def repeat_the_evaluation(self):
        listed, = self.oa("evals", "--json").lines
        self.assertEqual(listed["checks"]["right"]["mean"], 0.5)
        self.assertEqual((self.oa(*EVALUATE).json["checks"], self.asked()), (listed["checks"], []))

    def repeat_the_request(self):
        self.assertEqual((self.post_with_a_key()["state"], self.asked()), ({"reply": "ONCE"}, []))

    def collect_the_wave(self):
        self.vendor.batches = json.loads((self.folder / WAVES_AT_THE_VENDOR).read_text())
        self.assertIn("Spent 1.00 of", self.oa(*WAVE[:-2]).err)
        self.assertEqual((self.replies(), self.vendor.waves, self.vendor.batches),
                         (["A", "B"], [], {}))

    def test_what_each_release_left(self):
        self.assertTrue(PROJECTS)
        for project in PROJECTS:
            with self.subTest(project.parent.name):
                self.load(project)
                self.use_the_calls()
                self.answer_the_other_wait()
                self.use_the_index()
                self.repeat_the_evaluation()
                self.repeat_the_request()
                self.collect_the_wave()


class OnPostgres(releases.OnPostgres, Using):
    pass


if __name__ == "__main__":
    releases.write_stores(Path(sys.argv[1]), Using(), OnPostgres())
