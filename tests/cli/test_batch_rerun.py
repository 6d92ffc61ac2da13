"""`oa batch --rerun-from`: every row again from a node, each forked once."""
import json
import signal

import servers
import support
from batches import PRICE, BatchTest, shout, text_of
from support import FILE

THREE = """
    state:
      text: string
      a: {type: string, default: ""}
      b: {type: string, default: ""}
      reply: {type: string, default: ""}
    output: [reply]
    models:
      m: {base_url: "${URL}", model: fake, retry: {max_attempts: 1}, MORE}
    entry: first
    nodes:
      first:
        llm: {model: m, user: "{{ text }}", into: a}
        next: [{if: text == "skip", to: END}, {to: second}]
      second: {llm: {model: m, user: "b {{ a }}", into: b}, next: third}
      third: {llm: {model: m, user: "c {{ b }}", into: reply}}
"""


class Rerun(BatchTest):
    def begin(self, *texts, status=0):
        self.serve(lambda body: servers.failure(400) if text_of(body) in ("bad", "c B LATE")
                   else shout(body), PRICE, THREE)
        self.texts(*texts)
        result = self.batch(status=status)
        self.asked()
        return result

    def edit(self, old, new):
        self.write(FILE, (self.folder / FILE).read_text().replace(old, new))

    def rerun(self, node, *words, status=0):
        return self.batch("--rerun-from", node, *words, status=status)

    def approve(self, line, status=0):
        signal_ = {"signal_id": line["signal"]["signal_id"], "decision": "approve"}
        return self.oa("resume", FILE, line["run_id"], "--signal", json.dumps(signal_),
                       status=status)

    def test_each_row_pays_for_what_follows_and_the_rest_stay_as_they_are(self):
        first = self.begin("x", "skip", "bad", "late", status=1)
        self.assertIn("first  failed", self.follow(first, "show").out)
        before = self.lines()
        self.edit('"c {{', '"d {{')
        self.assertIn("--rerun-from NODE", self.batch(status=2).err)
        self.assertIn("2 would run", self.rerun("third", "--dry-run").err)
        result = self.rerun("third", status=1)
        self.assertEqual(self.asked(), ["d B LATE", "d B X"])
        self.assertEqual(self.replies(), ["D B X", "", "", "D B LATE"])
        self.assertEqual(self.lines()[1:3], before[1:3])
        self.assertIn("never came to third, and stay as they are: 2.", result.err)
        self.assertIn("Spent 8.00", result.err)
        fork = self.oa("show", self.lines()[0]["run_id"], "--json").json
        self.assertEqual(fork["forked_from"], {"run_id": before[0]["run_id"], "node": "third"})

    def test_a_kill_and_a_repeat_fork_no_row_twice(self):
        self.begin("x", "y", "z")
        self.edit('"c {{', '"d {{')
        self.answer(lambda body: servers.HANG if text_of(body) == "d B Y" else shout(body))
        process = self.start(*self.command("--rerun-from", "third", "--concurrency", 1))
        support.wait_until(lambda: len(self.server.bodies) == 2)
        process.kill()
        self.finish(process, -signal.SIGKILL)
        self.assertEqual(self.statuses(), ["pending"] * 3)
        self.asked()
        self.answer(shout)
        self.rerun("third")
        self.assertEqual(self.asked(), ["d B Y", "d B Z"])
        self.assertIn("nothing has changed since", self.rerun("third").err)
        self.assertEqual((self.asked(), self.replies()), ([], ["D B X", "D B Y", "D B Z"]))
        self.assertEqual(len(self.oa("runs", "--json").lines), 6)
        self.batch()
        self.rerun("third")
        self.assertEqual(len(self.asked()), 3)

    def test_edits_build_on_one_another_in_any_order(self):
        self.begin("x", "y")
        self.edit('"c {{', '"d {{')
        self.rerun("third", "--limit", 1, status=3)
        self.assertEqual(self.asked(), ["d B X"])
        self.edit('"b {{', '"e {{')
        self.rerun("second", "--limit", 1, status=3)
        self.assertEqual(self.asked(), ["d E X", "e X"])
        self.edit('"d {{', '"f {{')
        self.rerun("third", "--limit", 1, status=3)
        self.assertEqual(self.asked(), ["f E X"])
        self.batch()
        self.assertEqual((self.asked(), self.replies()), (["e Y", "f E Y"], ["F E X", "F E Y"]))

    def test_where_chooses_rows_and_an_erased_one_stays_erased(self):
        self.serve(pipeline=THREE)
        self.write("rows.csv", "text,tenant\nx,acme\ny,globex\nz,initech\n")
        tenants = ("--meta-column", "tenant")
        self.batch(*tenants)
        self.asked()
        self.edit('"c {{', '"d {{')
        self.rerun("third", *tenants, "--where", "tenant=globex")
        self.assertEqual(self.replies(), ["C B X", "D B Y", "C B Z"])
        self.rerun("third", *tenants, "--limit", 1, status=3)
        self.oa("erase", "--where", "tenant=initech")
        self.rerun("second", *tenants, "--where", "tenant=initech", status=1)
        self.batch(*tenants, status=1)
        self.assertEqual(self.asked(), ["d B X", "d B Y"])

    def test_a_waiting_run_that_is_replaced_cannot_be_approved(self):
        self.serve(pipeline=THREE.replace("into: reply}}", """into: reply}, next: pay}
      pay: {tool: {name: pay}}
    tools: {pay: {command: [sh, -c, "echo paid >> paid"], approval: true}}"""))
        self.write("rows.csv", "text,tenant\nx,acme\ny,acme\nz,globex\n")
        tenants = ("--meta-column", "tenant")
        self.batch(*tenants, status=3)
        old = self.lines()
        self.rerun("third", *tenants, "--where", "tenant=acme", "--limit", 1, status=3)
        for line in old[:2]:
            self.assertIn("cancelled", self.approve(line, status=2).err)
        self.batch(*tenants, status=3)
        self.assertEqual(len(self.oa("runs", "--status", "suspended", "--json").lines), 3)
        self.assertEqual(self.lines()[2], old[2])
        for line in self.lines():
            self.approve(line)
        self.assertEqual((self.folder / "paid").read_text(), "paid\n" * 3)

    def test_mistakes_are_refused_before_any_result_is_withdrawn(self):
        self.begin("x")
        self.assertIn('did you mean "third"?', self.rerun("thrid", status=2).err)
        elsewhere = self.batch("--rerun-from", "third", output="other.jsonl", status=2)
        self.assertIn("needs a batch that has run", elsewhere.err)
        self.edit('b: {type: string, default: ""}', "b: {type: int, default: 0}")
        self.edit("into: b", "into: a")
        self.assertRegex(self.rerun("third", status=2).err, 'row 1: .*field "b"')
        self.assertEqual((self.asked(), self.replies()), ([], ["C B X"]))
