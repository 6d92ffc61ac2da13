"""Approval of tool calls: from another process, and at a terminal."""
import fcntl
import json
import os
import select
import shlex
import signal
import subprocess
import termios

import support
from agents import PAY, AgentTest, calls, pay
from servers import Collector
from support import FILE

GUARDED = "approval: true"
QUESTION = "[l]ater: "


class Later(AgentTest):
    def test_the_printed_command_approves(self):
        self.agent(pay(5), "Done", tool=GUARDED)
        paused = self.run_file(status=3)
        self.assertEqual(paused.json["signal"]["metadata"],
                         {"tool": "pay", "arguments": {"amount": 5}})
        self.assertEqual(self.paid(), [])
        done = self.oa(*shlex.split(paused.err.splitlines()[-1])[1:])
        self.assertEqual((done.json["state"]["answer"], self.paid()), ("Done", [5]))

    def test_the_model_hears_of_an_edit_and_of_a_denial(self):
        self.agent(pay(5, 6), "Done", tool=GUARDED)
        second = self.answer(self.pause(), arguments={"amount": 3}, status=3).json["signal"]
        self.answer(second, "deny", reason="too much")
        self.assertEqual(self.paid(), [3])
        self.assertIn('changed its arguments to {"amount":3}', self.told()[0])
        self.assertEqual(json.loads(self.told()[1]), {"denied": True, "reason": "too much"})

    def test_a_stale_or_malformed_answer_leaves_the_run_paused(self):
        self.agent(pay(5, 5), "Done", tool=GUARDED)
        first = self.pause()
        second = self.answer(first, status=3).json["signal"]
        self.answer(first, status=2)
        self.answer(second, "maybe", status=2)
        for more in ({"arguments": {"amount": 0}}, {"arguments": []}, {"task": "x"}, {"reason": 1}):
            self.answer(second, status=2, **more)
        self.oa("resume", FILE, "r", "--signal", '{"decision": "approve"}', status=2)
        self.assertEqual(self.oa("resume", FILE, "r", status=3).json["signal"], second)
        self.assertEqual(self.paid(), [5])
        self.answer(second, arguments=None, reason=None)
        self.answer(second, status=2)
        self.assertEqual(self.paid(), [5, 5])

    def test_a_saved_call_is_not_repeated_after_a_crash(self):
        self.agent(pay(5, 99), "Done", tool=GUARDED)
        second = self.answer(self.pause(), status=3).json["signal"]
        self.answer(second, status=-signal.SIGKILL)
        self.oa("resume", FILE, "r")
        self.assertEqual((self.paid(), len(self.model.requests)), ([5, 99, 99], 2))
        first, crashed, repeated = (call_id for call_id, _ in self.logged())
        self.assertEqual(crashed, repeated)
        self.assertNotEqual(first, crashed)

    def test_nobody_is_asked_about_a_call_that_does_not_fit(self):
        self.agent(pay(0), "Sorry", tool=GUARDED)
        self.assertEqual(self.state()["answer"], "Sorry")

    def test_a_denial_holds_after_the_tool_stops_needing_approval(self):
        self.agent(pay(5), "Done", tool=GUARDED)
        asked = self.pause()
        self.edit_file(GUARDED, "")
        self.answer(asked, "deny")
        self.assertEqual(self.paid(), [])

    def test_no_argument_or_reason_is_exported_by_default(self):
        self.agent(calls(("pay", {"amount": 5, "note": "MARKER"}), ("pay", {"amount": 6})), "Done",
                   tool=GUARDED)
        collector = self.enterContext(Collector())
        self.env.update(collector.as_otel(), **collector.as_langfuse())
        second = self.answer(self.pause(), status=3).json["signal"]
        self.answer(second, "deny", reason="MARKER")
        self.assertIn(second["signal_id"].encode(), collector.bytes)
        self.assertNotIn(b"MARKER", collector.bytes)

    def tool_node(self):
        self.write("pay.sh", PAY)
        self.pipeline("""
            state: {out: {type: any, default: null}}
            tools: {pay: {command: [./pay.sh], approval: true}}
            entry: a
            nodes: {a: {tool: {name: pay, arguments: {amount: 5}, into: out}}}
        """)

    def test_a_denial_is_the_result_of_a_tool_node(self):
        self.tool_node()
        self.assertEqual(self.answer(self.pause(), "deny").json["state"], {"out": {"denied": True}})

    def test_an_approval_is_for_the_arguments_that_were_shown(self):
        self.tool_node()
        asked = self.pause()
        self.edit_file("amount: 5", "amount: 500")
        again = self.answer(asked, status=3).json["signal"]
        self.assertEqual((again["metadata"]["arguments"], self.paid()), ({"amount": 500}, []))
        self.assertEqual(self.answer(again).json["state"], {"out": "paid\n"})


class AtATerminal(AgentTest):
    def sit_down(self, *words):
        self.terminal, line = os.openpty()
        self.addCleanup(os.close, self.terminal)
        self.addCleanup(os.close, line)
        self.process = self.enterContext(subprocess.Popen(
            [support.OA, *words], cwd=self.folder, env=self.env, stdin=line, stderr=line,
            stdout=subprocess.PIPE, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)))
        self.addCleanup(self.process.kill)

    def reply(self, question, keys):
        """Waits for the question, types, and gives what was shown before."""
        shown = b""
        while not shown.endswith(question.encode()):
            self.assertTrue(select.select([self.terminal], [], [], support.PATIENCE_S)[0], shown)
            shown += os.read(self.terminal, 65536)
        # ThreadSanitizer can lose a signal that comes just as a thread first enters poll().
        support.wait_until(lambda: support.process_state(self.process.pid) == "S")
        os.write(self.terminal, keys.encode())
        return shown.decode()

    def result(self, status):
        out, _ = self.process.communicate(timeout=support.PATIENCE_S)
        self.assertEqual(self.process.returncode, status)
        return json.loads(out)

    def test_yes_no_and_edit(self):
        self.agent(pay(1, 2, 3), "Done", tool=GUARDED)
        self.sit_down("run", FILE, "--id", "r")
        self.assertIn('"amount": 1', self.reply(QUESTION, "\n"))
        self.reply(QUESTION, "Y\ny\n")  # the second was typed before its question
        self.assertIn('"amount": 2', self.reply(QUESTION, "no\n"))
        self.reply("if any: ", "not today\n")
        for edit in ("{", '{"amount": 0}', '{"amount": 7}'):
            self.reply(QUESTION, "e\n")
            self.reply("one line: ", edit + "\n")
        self.assertEqual(self.result(0)["state"]["answer"], "Done")
        self.assertEqual(self.paid(), [1, 7])
        self.assertIn("not today", self.told()[1])

    def test_arguments_are_shown_whole_and_cannot_drive_the_terminal(self):
        note = "\x1b[2J\r\n\x9b\u202e" + "x" * 10000 + "END"
        self.agent(calls(("pay", {"amount": 1, "note": note})), "Done", tool=GUARDED)
        self.sit_down("run", FILE)
        shown = self.reply(QUESTION, "l\n")
        self.assertIn("x" * 10000 + "END", shown)
        self.assertTrue(shown.replace("\r\n", "").isprintable())
        self.assertEqual(self.result(3)["status"], "suspended")

    def test_walking_away_leaves_the_question_for_resume(self):
        self.agent(pay(1), "Done", tool=GUARDED)
        self.pause()
        for keys, status in (("\x04", 3), ("\x03", 130), ("yes\n", 0)):
            self.assertEqual(self.paid(), [])
            self.sit_down("resume", FILE, "r")
            self.reply(QUESTION, keys)
            self.result(status)
        self.assertEqual(self.paid(), [1])
