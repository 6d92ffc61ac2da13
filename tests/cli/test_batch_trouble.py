"""Trouble outside a row is not the row's fault, and a row's own does not stop the others."""
import signal
import threading

import servers
import support
from batches import BatchTest, shout, text_of

TOOL = """
    state: {text: string}
    tools: {t: {description: t, command: [./tool.sh]}}
    entry: a
    nodes: {a: {tool: {name: t, arguments: {text: "{{ text }}"}}}}
"""


class Failures(BatchTest):
    def fail_rows(self, count, is_bad, answer):
        self.serve(lambda body: answer if is_bad(int(text_of(body))) else shout(body))
        self.texts(*range(count))

    def failed(self):
        return [i for i, status in enumerate(self.statuses()) if status == "failed"]

    def test_one_forbidden_row_fails_alone(self):
        self.fail_rows(5, lambda n: n == 0, servers.failure(403))
        self.batch("--concurrency", 1, status=1)
        self.assertEqual(self.statuses(), ["failed"] + ["completed"] * 4)

    def test_what_every_row_meets_pauses_the_batch(self):
        for answer in (servers.failure(404, code="model_not_found"), servers.failure(403)):
            self.setUp()
            self.fail_rows(60, lambda n: True, answer)
            result = self.batch("--concurrency", 4, status=3)
            self.assertIn("row after row failed", result.err)
            self.assertIn(len(self.asked()), range(20, 24))
            self.assertEqual(set(self.statuses()), {"pending"})
        self.answer(shout)
        self.follow(result, "batch")

    def test_a_small_batch_that_is_all_forbidden_pauses_once(self):
        self.fail_rows(3, lambda n: True, servers.failure(403))
        self.assertIn("credentials were refused", self.batch(status=3).err)
        self.assertEqual(set(self.statuses()), {"pending"})
        self.batch(status=1)

    def test_a_small_batch_with_a_wrong_model_or_no_server_pauses(self):
        for answer in (servers.failure(404, code="model_not_found"), servers.failure(503)):
            self.setUp()
            self.fail_rows(3, lambda n: True, answer)
            result = self.batch(status=3)
            self.assertIn(f"HTTP {answer.status}", result.err)
            self.assertEqual(set(self.statuses()), {"pending"})
            self.answer(shout)
            self.follow(result, "batch")

    def test_bad_rows_that_stand_together_cannot_block_it(self):
        self.fail_rows(30, lambda n: n < 25, servers.failure(400))
        self.batch("--concurrency", 1, status=3)
        self.batch("--concurrency", 1, status=1)
        self.assertEqual(self.failed(), list(range(25)))
        self.asked()
        self.batch("--retry-failed", status=1)
        self.assertEqual(len(self.asked()), 25)

    def test_a_slow_success_outweighs_quick_failures(self):
        first_began, twenty_failed = threading.Event(), threading.Event()

        def reply(body):
            n = int(text_of(body))
            if n == 0:
                first_began.set()
                twenty_failed.wait(support.PATIENCE_S)
            first_began.wait(support.PATIENCE_S)
            if n == 20:
                twenty_failed.set()
            return servers.failure(400) if 0 < n <= 20 else "ok"
        self.serve(reply)
        self.texts(*range(25))
        self.batch("--concurrency", 2, status=1)
        self.assertEqual(self.failed(), list(range(1, 21)))

    def test_max_failures(self):
        self.fail_rows(30, lambda n: n % 2 or n > 6, servers.failure(400))
        result = self.batch("--max-failures", 3, "--concurrency", 1, status=3)
        self.assertIn("3 completed, 3 failed, 24 pending", result.err)
        self.batch("--max-failures", 100, status=1)
        self.assertEqual(len(self.failed()), 26)

    def test_a_row_that_kills_the_process_fails_and_its_neighbours_do_not(self):
        self.write("tool.sh", "#!/bin/sh\nif grep -q bad; then kill -9 $PPID; fi\nsleep 0.2\n")
        self.pipeline(TOOL)
        self.texts("a", "b", "bad", "c", "d")
        for _ in range(5):
            self.batch(status=-signal.SIGKILL)
        self.assertIn("1 run_crashed, first in row 3", self.batch(status=1).err)
        self.assertEqual(self.failed(), [2])


class Shortages(BatchTest):
    def test_few_open_files(self):
        self.serve()
        self.texts(*range(60))
        self.launcher = ("prlimit", "--nofile=32")
        self.assertIn("going on with 4 rows at once", self.batch("--concurrency", 60).err)

    def test_rows_leave_the_output_its_open_files(self):
        self.serve()
        self.texts(1, 2)
        endings = set()
        for limit in range(16, 25):
            self.launcher = ("prlimit", f"--nofile={limit}")
            process = self.start(*self.command(output=f"{limit}.jsonl"))
            self.assertIn("Results are in", process.communicate(timeout=support.PATIENCE_S)[1])
            endings.add((process.returncode, len(self.lines(f"{limit}.jsonl"))))
        self.assertEqual({status for status, _ in endings}, {0, 3})
        self.assertEqual({lines for status, lines in endings if status == 0}, {2})

    def test_no_limit_on_open_files_lets_a_library_end_the_process(self):
        self.serve()
        ended = []
        for limit in range(5, 14):
            self.launcher = ("prlimit", f"--nofile={limit}")
            process = self.start("run", support.FILE, "--store", "none", "--input", '{"text": "a"}')
            ended.append(process.communicate(timeout=support.PATIENCE_S)[1])
        self.assertIn("cannot start the HTTP thread: Too many open files", "".join(ended))
        self.assertNotIn("[err]", "".join(ended))

    def test_few_open_files_for_tools(self):
        self.write("tool.sh", "#!/bin/sh\nsleep 0.3\n")
        self.pipeline(TOOL)
        self.texts(*range(12))
        self.launcher = ("prlimit", "--nofile=48")
        self.assertIn("at once", self.batch("--concurrency", 12).err)

    def test_no_room_for_even_one_row_is_a_pause(self):
        # The tool leaves `oa` no file to open, as another thread of a host might.
        self.write("tool.sh", """
            #!/bin/sh
            if [ ! -e cured ]; then prlimit --pid $PPID --nofile=$(ls /proc/$PPID/fd | wc -l):; fi
        """)
        self.pipeline(TOOL)
        self.texts(*range(10))
        result = self.batch("--concurrency", 1, status=3)
        self.assertIn("too few threads or open files for even one row", result.err)
        self.assertEqual(set(self.statuses()), {"completed", "pending"})
        self.write("cured", "")
        self.follow(result, "batch")
