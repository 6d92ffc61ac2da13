"""examples/support_desk, which has handoffs, bound arguments, approvals, parallel calls, a
sub-agent and a bounded history at once."""
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time

import support
from servers import Collector
from support import FILE

KILLS = int(os.environ.get("OA_TEST_KILLS", 6))
SEED = int(os.environ.get("OA_TEST_SEED", 1))
COMPLAINT = "Orders 1042 and 1043 arrived broken"
LOGGING_SHOP = """
    #!/bin/sh
    read -r arguments
    echo "$OA_CALL_ID $1 $arguments" >> calls
    printf %s "$arguments" | ./real_shop.sh "$1"
"""
COMMANDS = {"find_order": "find", "refund": "refund", "read_handbook": "handbook"}


class DeskTest(support.CliTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(support.ROOT / "examples/support_desk", self.folder, dirs_exist_ok=True)
        (self.folder / "pipeline.yaml").rename(self.folder / FILE)
        (self.folder / "shop.sh").rename(self.folder / "real_shop.sh")
        self.write("shop.sh", LOGGING_SHOP)
        self.write("calls", "")

    def edit_file(self, old, new, name=FILE):
        text = (self.folder / name).read_text()
        self.assertIn(old, text)
        (self.folder / name).write_text(text.replace(old, new))

    def shorten_history(self):
        self.edit_file("max_tokens: 50000", "max_tokens: 250")

    def logged(self):
        """Each start of a tool, as (call id, command and arguments)."""
        lines = (self.folder / "calls").read_text().splitlines()
        return [tuple(line.split(" ", 1)) for line in lines]

    def refunded(self):
        return sorted(json.loads(call.split(" ", 1)[1])["order"] for _, call in self.logged()
                      if call.startswith("refund"))

    def beginning(self, run="r", text=COMPLAINT):
        return ("run", FILE, "--id", run, "--session", "s", "--meta", "tenant=acme",
                "--input", json.dumps({"request": text}))

    def answering(self, wait, run="r", decision="approve"):
        answer = {"signal_id": wait["signal_id"], "decision": decision}
        return "resume", FILE, run, "--signal", json.dumps(answer)

    def kept(self):
        return self.oa("sessions", "s", "--json").json["state"]["messages"]

    def show(self, run="r"):
        """None if the run has not begun."""
        out, _ = self.start("show", run, "--json").communicate(timeout=support.PATIENCE_S)
        return json.loads(out) if out else None


def calls_of(run, kind):
    return [call for step in run["steps"] if step.get("status") == "completed"
            for call in step.get("calls", []) if call["kind"] == kind]


def comparable(state):
    """The model makes up the ids of its calls, so they are numbered in their order."""
    ids = {}
    return json.loads(re.sub(r"call_[0-9a-f]{24}", lambda id: f"{ids.setdefault(id[0], len(ids))}",
                             json.dumps(state)))


class Together(DeskTest):
    def test_a_refund_waits_and_the_next_turn_stays_with_billing(self):
        self.shorten_history()
        otel, langfuse = self.enterContext(Collector()), self.enterContext(Collector())
        self.env |= otel.as_otel() | langfuse.as_langfuse()
        wait, = self.oa(*self.beginning(), status=3).json["signals"]
        self.assertEqual(wait["metadata"]["arguments"],
                         {"order": 1043, "amount": 120, "tenant": "acme"})
        self.assertEqual(self.refunded(), [1042])
        done = self.oa(*self.answering(wait)).json
        self.assertEqual((done["state"]["reply"], self.refunded()),
                         ("I have refunded both orders.", [1042, 1043]))
        asked = calls_of(self.show(), "llm")
        self.assertEqual(done["usage"]["input_tokens"],
                         sum(call["input_tokens"] for call in asked))
        self.assertNotIn("tenant", json.dumps([call["request"].get("tools") for call in asked]))
        self.assertIn("In summary", json.dumps(asked[-1]["request"]))
        self.assertIn("your bill", self.oa(*self.beginning("next", "Hi")).json["state"]["reply"])
        for backend in (otel, langfuse):
            self.assertEqual({span["parent_span_id"] for span in backend.spans}
                             - {span["span_id"] for span in backend.spans}, {""})
            self.assertIn(b"read_handbook", backend.bytes)
            self.assertNotRegex(backend.bytes, b"broken|Teapot|refunded|damaged|amount")

    def test_the_session_has_each_result_once_and_in_the_order_of_the_calls(self):
        self.edit_file("amount > 50", "amount < 50")
        for decision in ("approve", "deny"):
            shutil.rmtree(self.folder / ".oa", ignore_errors=True)
            wait = self.oa(*self.beginning(), status=3).json["signal"]
            self.oa(*self.answering(wait, decision=decision))
            with self.subTest(decision):
                self.assertEqual(self.kept(), self.show()["state"]["messages"])

    def test_a_fork_asks_again_and_a_replay_calls_nothing(self):
        first = self.oa(*self.beginning(), status=3).json["signal"]
        forked = self.oa("fork", FILE, "r", "--from", "billing", "--id", "f", "--record", "tape",
                         status=3).json["signal"]
        self.refused("does not fit", *self.answering(first, "f"))
        self.assertIn("colleague", self.oa(*self.answering(forked, "f", "deny")).out)
        self.assertEqual(self.refunded(), [1042, 1042])
        shutil.rmtree(self.folder / ".oa")
        wait = self.oa(*self.beginning(), "--record", "whole", status=3).json["signal"]
        self.oa(*self.answering(wait), "--record", "whole")
        shutil.rmtree(self.folder / ".oa")
        before = self.logged()
        wait = self.oa(*self.beginning(), "--replay", "whole", status=3).json["signal"]
        self.assertIn("both orders", self.oa(*self.answering(wait), "--replay", "whole").out)
        self.assertEqual(self.logged(), before)

    def test_an_approval_is_not_one_for_an_equal_call(self):
        self.edit_file("order: 1042, amount: 39.5", "order: 1043, amount: 120", "replies.yaml")
        self.edit_file("contains: refunded in full", "role: tool", "replies.yaml")
        result, seen = self.oa(*self.beginning(), status=3).json, []
        for count in range(4):  # two turns of two calls
            self.assertEqual(len(self.refunded()), count)
            seen.append(result["signals"][-1])
            result = self.oa(*self.answering(seen[-1]), status=3).json
        self.refused("stale", *self.answering(seen[0]))
        self.assertEqual(len({wait["signal_id"] for wait in seen}), 4)
        self.assertEqual(len({id for id, call in self.logged() if call.startswith("refund")}), 4)


class Kills(DeskTest):
    def next_command(self, run):
        if not run:
            return self.beginning()
        return self.answering(run["signal"]) if run["signal"] else ("resume", FILE, "r")

    def saved(self, run):
        return {f"{COMMANDS[call['name']]} {json.dumps(call['request'], separators=(',', ':'))}"
                for call in calls_of(run, "tool") if call["name"] in COMMANDS} if run else set()

    def converse(self, patience):
        """Takes a new run to its end, and kills each command that outlasts `patience(status)`.
        Gives the run and the kills in mid-run. `self.seconds` has how long the last whole command
        from each status took, so it follows the machine's load."""
        shutil.rmtree(self.folder / ".oa", ignore_errors=True)
        self.write("calls", "")
        run, kills = None, 0
        while not run or run["status"] != "completed":
            status, saved, before = run and run["status"], self.saved(run), len(self.logged())
            began, process = time.monotonic(), self.start(*self.next_command(run))
            try:
                process.wait(patience(status))
                self.seconds[status] = time.monotonic() - began
            except subprocess.TimeoutExpired:
                process.kill()
            _, err = process.communicate(timeout=support.PATIENCE_S)
            self.assertIn(process.returncode, (0, 3, -signal.SIGKILL), err)
            self.assertFalse(saved & {call for _, call in self.logged()[before:]})
            run = self.show()
            kills += bool(run) and run["status"] == "running"
        return run, kills

    def test_the_end_is_the_same_and_no_saved_call_is_repeated(self):
        self.shorten_history()
        self.seconds = {}
        whole, _ = self.converse(lambda status: support.PATIENCE_S)
        calls = set(self.logged())
        self.assertEqual(whole["state"]["reply"], "I have refunded both orders.")
        self.assertEqual(self.saved(whole), {call for _, call in calls})
        self.assertEqual(len(calls), 6)
        chance, kills = random.Random(SEED), 0

        def patience(status):
            if chance.random() < 0.2:  # so that the run ends, however slow the machine has become
                return support.PATIENCE_S
            return chance.uniform(0, self.seconds.get(status, self.seconds[None]))

        while kills < KILLS:
            run, more = self.converse(patience)
            kills += more
            self.assertEqual(comparable(run["state"]), comparable(whole["state"]))
            self.assertEqual(self.kept(), run["state"]["messages"])
            self.assertEqual(set(self.logged()), calls)  # a repeat has the same call id
