"""`oa chat`, from a pipe and at a terminal."""
import fcntl
import json
import os
import select
import signal
import subprocess
import termios

import support
from agents import AgentTest, calls, pay
from servers import HANG, Response, failure
from support import FILE

GUARDED = "approval: true"
QUESTION = "[l]ater: "
HOSTILE = "a\x1b[2J\x1b]0;title\x07\x9b\u202e\x08\rb\0c"


def pieces(*texts):
    """A streamed reply."""
    choices = [{"delta": {"content": text}} for text in texts]
    choices.append({"delta": {}, "finish_reason": "stop"})
    events = "".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices)
    return Response(200, events.encode(), "text/event-stream")


class ChatTest(AgentTest):
    def agent(self, *replies, **options):
        super().agent(*replies, **options)
        self.edit_file('user: "{{ task }}", ', "")

    def said(self):
        """The user's messages in the model's latest request."""
        return [each["content"] for each in self.model.bodies[-1]["messages"]
                if each["role"] == "user"]


class FromAPipe(ChatTest):
    def test_each_line_is_a_turn_and_the_session_goes_on(self):
        self.agent(pieces("Hel", "lo\n", "\tthere"), pay(1), "Paid", "Paid")
        result = self.oa("chat", FILE, stdin="\ufeffHi\r\n\n  \nPay é")
        self.assertEqual(result.out, "Hello\n\tthere\nPaid\n")
        self.assertIn('  -> pay {"amount":1}\n  <- pay "paid\\n"\n', result.err)
        self.assertTrue(all(body["stream"] for body in self.model.bodies))
        again = self.oa("chat", FILE, "--session", result.err.split()[-1], stdin="Again\n")
        self.assertEqual((again.out, again.err), ("Paid\n", ""))
        self.assertEqual(self.said(), ["Hi", "Pay é", "Again"])

    def test_replies_that_are_not_streamed_and_no_store(self):
        self.agent("One", "Two", keys="stream: false")
        self.assertEqual(self.oa("chat", FILE, "--store", "none", stdin="a\nb\n").out, "One\nTwo\n")
        self.assertEqual(self.said(), ["a", "b"])
        self.assertFalse((self.folder / ".oa").exists())

    def test_the_text_can_go_to_a_field(self):
        AgentTest.agent(self, "Hello")
        self.oa("chat", FILE, "--field", "task", stdin="a\n")
        self.assertEqual(self.said(), ["a"])
        self.edit_file("{type: string, default: Pay them}", "string")
        self.oa("chat", FILE, stdin="b\nc\n")
        self.assertEqual(self.said(), ["b", "c"])
        self.refused("tusk", "chat", FILE, "--field", "tusk", stdin="")
        self.edit_file(", reducer: append", "")
        self.refused("reducer: append", "chat", FILE, stdin="")

    def test_a_failed_turn_is_told_and_the_chat_goes_on(self):
        self.agent(failure(400, "no way"), "Fine")
        result = self.oa("chat", FILE, stdin="a\nb\n", status=1)
        self.assertEqual((result.out, self.said()), ("Fine\n", ["b"]))
        self.assertIn("no way", result.err)

    def test_a_pipe_approves_nothing(self):
        self.agent(pay(1), "Done", tool=GUARDED)
        for _ in range(2):
            result = self.oa("chat", FILE, "--session", "s", stdin="Pay\nyes\n", status=3)
            self.assertIn("oa resume", result.err)
        self.assertIn("not sent", result.err)
        self.assertEqual((self.paid(), len(self.model.bodies)), ([], 1))

    def test_an_interrupt_ends_it(self):
        self.agent(HANG)
        process = self.start("chat", FILE)
        process.stdin.write("a\nb\n")
        process.stdin.flush()
        support.wait_until(lambda: self.model.requests)
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        self.assertEqual(len(self.model.requests), 1)


class AtATerminal(ChatTest):
    def sit_down(self, *words):
        self.terminal, self.line = os.openpty()
        self.addCleanup(os.close, self.terminal)
        self.addCleanup(os.close, self.line)
        self.process = self.enterContext(subprocess.Popen(
            [support.OA, "chat", FILE, "--session", "s", *words], cwd=self.folder,
            env={**self.env, "TERM": "vt100"}, stdin=self.line, stdout=self.line, stderr=self.line,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)))
        self.addCleanup(self.process.kill)

    def wait_for(self, text):
        """Gives what was shown up to the text, once `oa` waits."""
        shown = b""
        while not shown.endswith(text.encode()):
            self.assertTrue(select.select([self.terminal], [], [], support.PATIENCE_S)[0], shown)
            shown += os.read(self.terminal, 1)
        support.wait_until(lambda: support.process_state(self.process.pid) == "S")
        return shown.decode()

    def is_editing(self):
        return not termios.tcgetattr(self.line)[3] & termios.ICANON

    def say(self, keys):
        shown = self.wait_for("\n> ")
        support.wait_until(self.is_editing)
        os.write(self.terminal, keys.encode())
        return shown

    def decide(self, keys):
        shown = self.wait_for(QUESTION)
        os.write(self.terminal, keys.encode())
        return shown

    def leave(self, status=0):
        shown = self.say("\x04")
        self.assertEqual(self.process.wait(support.PATIENCE_S), status)
        self.assertFalse(self.is_editing())
        return shown

    def test_lines_can_be_edited_recalled_and_continued(self):
        self.agent("Hello")
        self.sit_down()
        self.say("wörlx\x7fd\x01hi \r")
        self.assertIn("Hello", self.say("\x1b[A!\r"))
        self.say("one\\\rtwo\r")
        self.leave()
        self.assertEqual(self.said(), ["hi wörld", "hi wörld!", "one\ntwo"])

    def test_an_interrupt_ends_only_the_line_or_the_turn(self):
        self.agent("Hello", HANG, "Back")
        self.sit_down()
        self.say("first\r")
        self.say("never")
        self.wait_for("never")
        os.write(self.terminal, b"\x03")
        self.say("slow\r")
        support.wait_until(lambda: len(self.model.requests) == 2)
        os.write(self.terminal, b"\x03")
        self.assertIn("stopped", self.say("last\r"))
        self.assertIn("Back", self.leave())
        self.assertEqual(self.said(), ["first", "last"])

    def test_approvals_are_asked_in_place(self):
        self.agent(pay(1, 2), "Done", pay(3), "Fine", tool=GUARDED)
        self.sit_down()
        self.say("Pay\r")
        self.assertIn('"amount": 1', self.decide("y\n"))
        self.assertIn('"amount": 2', self.decide("y\n"))
        self.assertEqual(self.say("More\r").count("Done"), 1)
        self.decide("\x03")
        self.say("Leave it\r")
        self.assertIn("Fine", self.leave())
        self.assertEqual(self.paid(), [1, 2])

    def test_several_waits_are_asked_in_turn(self):
        self.agent(pay(1, 2, 3, 4), "Done", "Welcome", tool=GUARDED)
        self.edit_file(GUARDED, GUARDED + "\n    parallel: true")
        self.sit_down()
        self.say("Pay\r")
        for amount, keys in ((1, "y\n"), (2, "s\n"), (3, "e\n")):
            self.assertIn(f'"amount": {amount}', self.decide(keys))
        self.wait_for("one line: ")
        os.write(self.terminal, b'{"amount": 30}\n')
        self.assertIn('"amount": 4', self.decide("n\n"))
        self.wait_for("if any: ")
        os.write(self.terminal, b"\n")
        self.say("Thanks\r")
        self.assertEqual(self.paid(), [30, 1])
        self.assertIn('"amount": 2', self.decide("y\n"))
        self.assertRegex(self.leave(), "Done\r\nWelcome")
        self.assertEqual((self.paid(), self.said()), ([30, 1, 2], ["Pay", "Thanks"]))
        self.assertIn("denied", self.told()[3])

    def test_one_that_was_left_for_later_is_asked_before_the_next_message(self):
        self.agent(pay(1), "Done", "Welcome", tool=GUARDED)
        self.sit_down()
        self.say("Pay\r")
        self.decide("l\n")
        self.leave(3)
        self.sit_down()
        self.say("Thanks\r")
        self.decide("y\n")
        self.assertRegex(self.leave(), "Done\r\nWelcome")
        self.assertEqual((self.paid(), self.said()), ([1], ["Pay", "Thanks"]))

    def test_a_model_cannot_drive_the_terminal(self):
        self.agent(calls((HOSTILE[:-2], {"note": HOSTILE}), ("pay", {"amount": 1, "n": HOSTILE})),
                   pieces(*HOSTILE), failure(400, HOSTILE))
        self.sit_down()
        self.say("a\r")
        shown = self.say("b\r") + self.leave(1)
        self.assertIn(r"a\x1b[2J\x1b]0;title\x07\xc2\x9b\xe2\x80\xae\x08b\x00c", shown)
        self.assertTrue(shown.replace("\r\n", "").isprintable(), shown)

    def test_termination_at_the_prompt_restores_the_terminal(self):
        self.agent("Hello")
        self.sit_down()
        self.say("half")
        self.wait_for("half")
        self.process.terminate()
        self.assertEqual(self.process.wait(support.PATIENCE_S), 143)
        self.assertFalse(self.is_editing())
