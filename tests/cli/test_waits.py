"""Waits inside fan-outs and branches: answering them, expiry, crashes and migrations."""
import json

from agents import AgentTest, pay
from support import FILE

REVIEW = """
    state:
      amounts: {type: list, default: [1, 2, 3]}
      verdicts: {type: list, default: []}
    tools: {pay: {command: [./pay.sh]}}
    graphs:
      review:
        state: {amount: {type: int, default: 0}, ok: {type: any, default: null}}
        entry: pay
        nodes:
          pay: {tool: {name: pay, arguments: {amount: "{{ amount }}"}}, next: ask}
          ask: {suspend: {accept: [ok]}}
    entry: each
    nodes:
      each:
        fan_out: {graph: review, items_field: amounts, item_field: amount, collect_field: ok,
                  target_field: verdicts, concurrency: 1}
"""


def ids(result):
    return [each["signal_id"] for each in result.json["signals"]]


class Waits(AgentTest):
    def review(self):
        self.agent()
        self.pipeline(REVIEW)

    def resume(self, *words, status=0):
        return self.oa("resume", FILE, "r", *words, status=status)

    def test_waits_are_answered_one_by_one_or_together(self):
        self.review()
        paused = self.run_file({}, "--id", "r", status=3)
        self.assertEqual(ids(paused), ["ask@0", "ask@1", "ask@2"])
        self.assertEqual(paused.json["signal"], paused.json["signals"][0])
        self.assertIn("waits for ask@0 and 2 more", self.oa("runs").out)
        self.refused("say which one", "resume", FILE, "r", "--signal", "{}")
        left = self.resume("--signal-id", "ask@1", "--signal", '{"ok": 0}', "--by", "ann", status=3)
        self.assertEqual(ids(left), ["ask@0", "ask@2"])
        self.assertIn("signal ask@1 from ann", self.oa("show", "r").out)
        done = self.resume("--all", "--signal", '{"ok": 1}')
        self.assertEqual((done.json["state"]["verdicts"], self.paid()), ([1, 0, 1], [1, 2, 3]))

    def test_a_crash_keeps_the_waits_and_the_finished_calls(self):
        self.review()
        self.run_file({"amounts": [1, 99, 3]}, "--id", "r", status=-9)
        answers = {each: {"ok": each} for each in ids(self.resume(status=3))}
        done = self.resume("--signals", json.dumps(answers))
        self.assertEqual(done.json["state"]["verdicts"], list(answers))
        self.assertEqual(self.paid(), [1, 99, 99, 3])

    def test_a_migration_reaches_the_instances_that_wait(self):
        self.review()
        self.run_file({}, "--id", "r", status=3)
        self.pipeline(REVIEW.replace("ask", "decide").replace("field: ok", "field: amount"), """
            version: 2
            migrations:
              - from: 1
                to: 2
                graphs: {review: {set: {amount: "{{ amount * 10 }}"}, rename_nodes: {ask: decide}}}
        """)
        self.assertEqual(self.resume("--all", "--signal", "{}").json["state"]["verdicts"],
                         [10, 20, 30])

    def test_a_repeated_batch_continues_the_rows_whose_wait_has_expired(self):
        self.review()
        self.edit_file("accept: [ok]", "accept: [ok], expires_s: 0.001, on_expiry: {ok: late}")
        self.write("rows.jsonl", '{"amounts": [1, 2]}\n')
        words = ("batch", FILE, "rows.jsonl", "--output", "out.jsonl")
        self.oa(*words, status=3)
        self.oa(*words)
        row = json.loads((self.folder / "out.jsonl").read_text())
        self.assertEqual((row["state"]["verdicts"], self.paid()), (["late", "late"], [1, 2]))

    def test_parallel_calls_wait_for_approval_side_by_side(self):
        self.agent(pay(1, 200, 300), "Done",
                   tool="approval: amount > 100\n                parallel: true")
        first, second = self.run_file({}, "--id", "r", status=3).json["signals"]
        self.assertEqual(self.paid(), [1])
        self.answer(second, status=3)
        self.answer(first, "deny")
        self.assertEqual(self.paid(), [1, 300])
        self.assertIn("denied", self.told()[1])

    def test_an_expired_approval_counts_as_denied(self):
        self.agent(pay(5), "Done", tool="approval: true\n                expires_s: 0.001")
        self.assertIn("has expired", self.answer(self.pause(), status=2).err)
        self.assertEqual((self.resume().json["state"]["answer"], self.paid()), ("Done", []))
        self.assertTrue(json.loads(self.told()[0])["denied"])
