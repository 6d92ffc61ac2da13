"""What a batch shows while it runs: progress for people, and spans for backends."""
import os
import pty
import subprocess
import termios
import threading
import time

import servers
import support
from batches import PRICE, ROWS, BatchTest, shout, text_of


class Progress(BatchTest):
    def setUp(self):
        super().setUp()
        answers = {"b": servers.failure(500), "d": servers.HANG}
        self.serve(lambda body: answers.get(text_of(body)) or shout(body), PRICE)
        self.texts(*"abcd")

    def read_until(self, descriptor, words):
        text = ""
        while words not in text:
            chunk = os.read(descriptor, 4096)
            self.assertTrue(chunk, text)
            text += chunk.decode()
        return text

    def last_frame(self, columns):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        termios.tcsetwinsize(terminal, (24, columns))
        with subprocess.Popen([support.OA, *self.command("--store", "none")], cwd=self.folder,
                              env=self.env, stderr=terminal) as process:
            os.close(terminal)
            try:
                self.read_until(screen, "3/4 rows")
                frames = "".join(self.read_until(screen, "\x1b[K\r") for _ in range(2))
            finally:
                process.kill()
        return frames.split("\x1b[K\r")[-2].removeprefix("\r")

    def test_a_terminal_has_a_bar(self):
        self.assertRegex(self.last_frame(100), r"^\[#{15}-{5}\] 3/4 rows, [\d.]+/s, 1 failed, "
                                               r"2\.00 spent, 0:\d\d:\d\d left$")

    def test_a_narrow_terminal_does_not_wrap(self):
        self.assertEqual(len(self.last_frame(30)), 29)

    def test_elsewhere_there_are_plain_lines(self):
        process = self.start(*self.command())
        text = self.read_until(process.stderr.fileno(), "3/4 rows")
        self.assertNotRegex(text, "[\r\x1b]")
        self.assertIn("oa: row 2: ", text)


class Telemetry(BatchTest):
    def test_each_row_is_a_trace_with_its_metadata_and_none_of_its_text(self):
        self.serve()
        self.write(ROWS, "tenant,text\nacme,private words\n007,private words\n")
        otel, langfuse = (self.enterContext(servers.Collector()) for _ in range(2))
        self.env |= otel.as_otel() | langfuse.as_langfuse()
        self.batch("--meta-column", "tenant")
        tenants = {(span["trace_id"], span["attributes"]["openarmature.user.tenant"])
                   for span in otel.spans}
        self.assertEqual(tenants, {(line["trace_id"], line["metadata"]["tenant"])
                                   for line in self.lines()})
        self.assertEqual(len({span["trace_id"] for span in langfuse.spans}), 2)
        self.assertNotIn(b"private", (otel.bytes + langfuse.bytes).lower())

    def test_it_waits_for_a_slow_backend_and_loses_nothing(self):
        """Each row has 200 kB of spans, so together they are twice what an exporter may hold."""
        self.pipeline("state: {text: string}", "entry: a", "nodes: {a: {set: {}}}")
        self.texts(*range(330))
        collector = self.enterContext(servers.Collector())
        answer, ready = collector.answer, threading.Event()
        collector.answer = lambda request: ready.wait() and answer(request)
        self.addCleanup(ready.set)
        self.env |= collector.as_otel() | {"OTEL_EXPORTER_OTLP_TIMEOUT": "300000",
                                           "OTEL_BSP_EXPORT_TIMEOUT": "300000"}
        process = self.start(*self.command(
            "--concurrency", 1, *(f"--meta=k{i}={'x' * 10_000}" for i in range(10))))
        support.wait_until(lambda: collector.requests)
        counts = [-1, 0]
        while counts[-1] != counts[-2]:
            time.sleep(1)
            counts.append(self.oa("runs").out.count("\n"))
        self.assertLess(counts[-1], 330)
        ready.set()
        self.assertNotIn("lost", self.finish(process).err)
        self.assertEqual(len({span["span_id"] for span in collector.spans}), 660)

    def test_the_end_waits_for_a_backend_that_keeps_taking_spans(self):
        """It needs 12 seconds, and one that is down would be given 10."""
        self.pipeline("state: {text: string}", "entry: a", "nodes: {a: {set: {}}}")
        self.texts(*range(24))
        collector = self.enterContext(servers.Collector())
        answer = collector.answer
        collector.answer = lambda request: time.sleep(0.25) or answer(request)
        self.env |= collector.as_otel() | {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1"}
        self.assertNotIn("lost", self.batch("--store", "none").err)
        self.assertEqual(len(collector.spans), 48)

    def test_a_backend_that_is_down_stops_nothing(self):
        self.serve()
        self.texts(*range(100))
        collector = self.enterContext(servers.Collector(servers.Response(503)))
        self.env |= collector.as_otel() | {"OTEL_BSP_MAX_QUEUE_SIZE": "8"}
        self.assertIn("300 spans lost", self.batch("--store", "none").err)
