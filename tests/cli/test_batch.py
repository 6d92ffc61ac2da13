"""A batch from start to end: its output, its failures, and continuing it."""
import json
import os
import shutil
import signal
import threading

import servers
import support
from batches import ASKING, OUT, ROWS, BatchTest, shout, text_of

TENANTS = "tenant,text\nacme,a\n007,b\nacme,c\n007,d\n"


def unless(texts, answer):
    return lambda body: answer if text_of(body) in texts else shout(body)


class Output(BatchTest):
    def test_a_line_for_each_row_with_the_keys_of_run(self):
        self.serve()
        self.write(ROWS, TENANTS)
        result = self.batch("--meta", "job=nightly", "--meta-column", "tenant=tenantId")
        lines = self.lines()
        self.assertEqual([(line["row"], line["state"]["reply"]) for line in lines],
                         [(1, "A"), (2, "B"), (3, "C"), (4, "D")])
        self.assertEqual(list(lines[0]), ["row", *self.run_file({"text": "a"}).json])
        self.assertEqual(lines[1]["metadata"], {"job": "nightly", "tenantId": "007"})
        for key in ("run_id", "trace_id"):
            self.assertEqual(len({line[key] for line in lines}), 4)
        self.assertIn("4 rows: 4 completed. Results are in out.jsonl.", result.err)
        self.assertEqual(sorted(os.listdir(self.folder)), [".oa", OUT, support.FILE, ROWS])

    def test_order_is_that_of_the_input(self):
        last_asked = threading.Event()

        def first_answers_last(body):
            if text_of(body) == "a":
                last_asked.wait(support.PATIENCE_S)
            if text_of(body) == "d":
                last_asked.set()
            return shout(body)
        self.serve(first_answers_last)
        self.texts(*"abcd")
        self.batch("--concurrency", 2)
        self.assertEqual(self.replies(), list("ABCD"))

    def test_csv_keeps_formulas_as_text(self):
        self.serve(unless(["bad"], servers.failure(400)))
        self.write(ROWS, 'status,text,n\nnew,=a1,-5\n@me,"two\n""lines""",+1\nold,bad,-x\n')
        self.batch(output="out.CSV", status=1)
        header, first, second, third = self.table("out.CSV")
        self.assertEqual(header, ["input.status", "text", "n", "reply", "status", "error"])
        self.assertEqual(first, ["new", "'=a1", "-5", "'=A1", "completed", ""])
        self.assertEqual(second, ["'@me", 'two\n"lines"', "'+1", 'TWO\n"LINES"', "completed", ""])
        self.assertEqual(third[:5], ["old", "bad", "'-x", "", "failed"])
        self.assertRegex(third[5], "^provider_invalid_request: .*400")

    def test_a_control_character_does_not_hide_a_formula(self):
        replies = ["\0=1+1", "\x01 @a", "-1\0+a"]
        self.serve(lambda body: replies[int(text_of(body))])
        self.texts(*range(len(replies)))
        self.batch(output="out.csv")
        self.assertEqual([row[1] for row in self.table("out.csv")[1:]],
                         [f"'{reply}" for reply in replies])

    def test_a_file_of_the_users_is_never_replaced(self):
        self.serve()
        self.texts("a")
        self.write(OUT, "my notes\n")
        self.refused("knows no batch", *self.command("--allow-changes"))
        self.refused("holds the rows", *self.command("--allow-changes", output=f"./{ROWS}"))
        self.refused("holds the pipeline", *self.command(output=support.FILE))
        for output in (".", "new/"):
            self.refused("ordinary file", *self.command(output=output))
        self.refused("No such file", *self.command(output="missing/out.jsonl"))
        self.assertEqual((self.folder / OUT).read_text(), "my notes\n")
        self.assertEqual(self.asked(), [])

    def test_an_output_cannot_be_its_own_rows(self):
        self.serve()
        self.texts("a")
        self.batch(output="out.csv")
        self.refused("holds the rows",
                     *self.command("--allow-changes", rows="out.csv", output="out.csv"))
        self.assertEqual(self.asked(), ["a"])

    def test_an_edited_output_is_kept_and_a_lost_one_is_written_again(self):
        self.serve()
        self.texts("a")
        self.batch()
        written = self.lines()
        self.write(OUT, "edited\n")
        self.refused("has changed since this batch wrote it", *self.command())
        (self.folder / OUT).unlink()
        self.batch()
        self.assertEqual((self.lines(), self.asked()), (written, ["a"]))

    def test_an_output_that_is_edited_meanwhile_is_kept(self):
        self.serve(lambda body: self.write(OUT, "edited\n") and "A")
        self.texts("a")
        self.assertIn("changed while the batch ran", self.batch(status=1).err)
        self.assertEqual((self.folder / OUT).read_text(), "edited\n")

    def test_no_room_for_it_loses_nothing(self):
        self.serve()
        note = "x" + '"' * 700_000  # doubled in the output, which alone outgrows the limit
        self.write(ROWS, "text,note\n" + "".join(f"{text},{note}\n" for text in "ab"))
        self.batch("--limit", 1, output="out.csv", status=3)
        before = (self.folder / "out.csv").read_bytes()
        self.launcher = ("sh", "-c", 'trap "" XFSZ; exec prlimit --fsize=2000000 "$@"', "sh")
        err = self.batch(output="out.csv", status=1).err
        self.assertRegex(err, "stay in the store.*\n.*cannot write .*out.csv: File too large")
        self.assertEqual((self.folder / "out.csv").read_bytes(), before)
        self.assertEqual(list(self.folder.glob(".*.part")), [])
        self.launcher = ()
        self.assertIn("2 rows: 2 completed", self.batch(output="out.csv").err)
        self.assertEqual(self.asked(), ["a", "b"])

    def test_it_is_replaced_whole_and_keeps_its_mode(self):
        self.serve()
        self.texts("a", "b")
        self.batch("--limit", 1, status=3)
        (self.folder / OUT).chmod(0o600)
        with (self.folder / OUT).open() as old:
            self.batch()
            self.assertEqual([json.loads(line)["status"] for line in old], ["completed", "pending"])
        self.assertEqual((self.folder / OUT).stat().st_mode & 0o777, 0o600)

    def test_without_a_store(self):
        self.serve()
        self.oa(*self.command("--store", "none", rows="-"), stdin="text\na\nb\n")
        self.assertEqual(self.replies(), ["A", "B"])
        self.assertFalse((self.folder / ".oa").exists())


class Continuing(BatchTest):
    def stop_at_c(self, number):
        """Stops a batch of a to e that has done two rows, and waits for the third."""
        self.serve(unless("c", servers.HANG))
        self.texts(*"abcde")
        process = self.start(*self.command("--concurrency", 1))
        support.wait_until(lambda: len(self.server.requests) == 3)
        self.refused("another `oa batch` is writing", *self.command())
        process.send_signal(number)
        self.assertEqual(self.asked(), list("abc"))
        self.answer(shout)
        return self.finish(process, -number if number == signal.SIGKILL else 128 + number)

    def assert_finishes_from_c(self):
        self.batch()
        self.assertEqual((self.asked(), self.replies()), (list("cde"), list("ABCDE")))

    def test_limit_and_then_the_rest_and_then_nothing(self):
        self.serve()
        self.texts(*"abc")
        result = self.batch("--limit", 2, status=3)
        self.assertEqual(self.statuses(), ["completed", "completed", "pending"])
        self.assertEqual(list(self.lines()[2]), list(self.lines()[0]))
        self.assertEqual(self.asked(), ["a", "b"])
        self.follow(result, "batch")
        done = self.lines()
        self.batch()
        self.assertEqual((self.asked(), self.lines()), (["c"], done))

    def test_after_ctrl_c(self):
        self.assertIn("2 completed, 3 pending", self.stop_at_c(signal.SIGINT).err)
        self.assertEqual(self.statuses(), ["completed"] * 2 + ["pending"] * 3)
        self.assert_finishes_from_c()

    def test_after_sigterm(self):
        self.stop_at_c(signal.SIGTERM)
        self.assert_finishes_from_c()

    def test_after_a_kill_in_a_copy_of_the_folder(self):
        self.stop_at_c(signal.SIGKILL)
        original = self.folder
        super().setUp()
        self.env["URL"] = self.server.url
        shutil.copytree(original, self.folder, dirs_exist_ok=True)
        self.assert_finishes_from_c()

    def test_after_the_output_is_renamed(self):
        self.serve()
        self.texts("a", "b")
        self.batch("--limit", 1, status=3, output="first.jsonl")
        (self.folder / "first.jsonl").rename(self.folder / OUT)
        self.batch()
        self.assertEqual((self.asked(), self.replies()), (["a", "b"], ["A", "B"]))

    def test_another_output_is_another_batch(self):
        self.serve()
        self.texts("a")
        self.batch()
        self.batch(output="again.jsonl")
        self.assertEqual(self.asked(), ["a", "a"])

    def test_a_changed_pipeline_needs_consent(self):
        self.serve()
        self.texts("a", "b")
        self.batch("--limit", 1, status=3)
        text = (self.folder / support.FILE).read_text()
        self.pipeline("# A comment is no change.", text)
        self.batch("--dry-run")
        self.pipeline(text.replace("{{ text }}", "{{ text }}!"))
        self.refused("have changed: the pipeline file.", *self.command())
        self.batch("--allow-changes")
        self.assertEqual(self.replies(), ["A", "B!"])
        self.batch()

    def test_only_changed_rows_start_again_wherever_the_others_move(self):
        self.serve()
        self.texts("a", "b", "twin", "twin", "c")
        self.batch()
        self.asked()
        self.texts("a", "new", "twin", "c", "twin", "twin")
        self.refused("first in row 2: with --allow-changes, 2 of its 6 rows", *self.command())
        self.batch("--allow-changes")
        self.assertEqual(self.asked(), ["new", "twin"])
        self.assertEqual(self.replies(), ["A", "NEW", "TWIN", "C", "TWIN", "TWIN"])
        self.assertEqual(len({line["run_id"] for line in self.lines()}), 6)

    def test_added_rows_and_another_way_of_saving_are_no_change(self):
        self.serve()
        self.texts("a")
        self.batch()
        self.write(ROWS, "\ufeffid;Text\r\n1;a\r\n2;b\r\n")
        self.batch()
        self.assertEqual((self.asked(), self.replies()), (["a", "b"], ["A", "B"]))

    def test_a_suspended_row_leaves_the_others_alone(self):
        self.pipeline("""
            state: {text: string, reply: {type: string, default: auto}}
            entry: sort
            nodes:
              sort: {set: {}, next: [{if: text == 'b', to: ask}, {to: END}]}
              ask: {suspend: {signal_id: review, accept: [reply]}}
        """)
        self.texts(*"abc")
        result = self.batch(status=3)
        self.assertEqual(self.statuses(), ["completed", "suspended", "completed"])
        waiting = self.follow(result, "resume", status=3).json
        self.assertEqual(waiting["signal"], self.lines()[1]["signal"])
        self.oa("resume", support.FILE, waiting["run_id"], "--signal", '{"reply": "mine"}')
        self.batch()
        self.assertEqual(self.replies(), ["auto", "mine", "auto"])


class Failures(BatchTest):
    def test_one_tenants_failures_are_found_traced_and_retried(self):
        self.serve(unless("bcd", servers.failure(500)))
        self.write(ROWS, TENANTS)
        tenant = ("--meta-column", "tenant")
        result = self.batch(*tenant, status=1)
        self.assertIn("3 provider_unavailable, first in row 2", result.err)
        self.assertEqual(self.follow(result, "runs").out.count("failed"), 3)
        found = self.oa("runs", "--where", "tenant=007", "--status", "failed", "--json").lines
        self.assertCountEqual([run["run_id"] for run in found],
                              [line["run_id"] for line in self.lines()[1::2]])
        self.assertRegex(self.oa("trace", found[0]["run_id"]).out, "llm.*provider_unavailable")
        self.asked()
        self.answer(shout)
        self.batch(*tenant, status=1)
        self.assertEqual(self.asked(), [])
        self.assertIn("selects no row",
                      self.batch(*tenant, "--retry-failed", "--where", "tenant=7", status=1).err)
        result = self.batch(*tenant, "--retry-failed", "--where", "tenant=007", status=1)
        self.assertEqual(self.asked(), ["b", "d"])
        self.follow(result, "batch")
        self.assertEqual((self.asked(), self.replies()), (["c"], list("ABCD")))

    def test_a_retry_starts_from_the_checkpoint(self):
        self.serve(unless("A", servers.failure(500)), pipeline=ASKING.replace(
            "reply}}\n", "reply}, next: again}\n"
            "      again: {llm: {model: m, user: '{{ reply }}', into: reply}}"))
        self.texts("a")
        self.batch(status=1)
        failed, = self.lines()
        self.assertEqual((failed["error"]["node"], self.asked()), ("again", ["A", "a"]))
        self.answer("done")
        self.batch("--retry-failed")
        done, = self.lines()
        self.assertEqual((done["run_id"], self.asked()), (failed["run_id"], ["A"]))
        self.assertEqual(done["usage"]["input_tokens"], 20)

    def test_a_checkpoint_that_no_longer_fits_starts_again(self):
        self.serve(servers.failure(500))
        self.texts("a")
        self.batch(status=1)
        self.answer(shout)
        self.pipeline((self.folder / support.FILE).read_text().replace("ask", "tell"))
        self.batch("--retry-failed", "--allow-changes")
        self.assertEqual(self.replies(), ["A"])

    def test_credentials_and_quota_pause_it(self):
        for answer, words in ((servers.failure(401), "credentials were refused"),
                              (servers.failure(402), "quota has run out"),
                              (servers.failure(429, code="insufficient_quota"), "quota has run")):
            with self.subTest(answer.status):
                self.setUp()
                self.serve(answer)
                self.env["KEY"] = "sk-very-secret"
                self.texts(*(f"t{i}" for i in range(30)))
                result = self.batch("--concurrency", 3, status=3)
                self.assertIn(words, result.err)
                self.assertNotIn("very-secret", result.err)
                self.assertLessEqual(len(self.asked()), 3)
                self.assertEqual(set(self.statuses()), {"pending"})
                self.answer(shout)
                self.follow(result, "batch")

    def test_mistaken_options(self):
        self.serve()
        self.write(ROWS, TENANTS)
        for words, message in ((["--budget", "$5"], "--budget must be"),
                               (["--budget", "-1"], "--budget must be"),
                               (["--concurrency", "0"], "--concurrency"),
                               (["--concurrency", "40960"], "at most 4096"),
                               (["--meta-column", "client"], 'no column "client"'),
                               (["--meta-column", "tenant=gen_ai.x"], "reserved"),
                               (["--column", "tenant=txet"], 'no field "txet"'),
                               (["--encoding", "klingon"], "iconv")):
            with self.subTest(words):
                self.refused(message, *self.command(*words))
        self.assertEqual(self.asked(), [])
        self.assertFalse((self.folder / OUT).exists())


class Pruning(BatchTest):
    def runs_after_pruning(self, *words):
        self.oa("prune", "--older-than", "0s", *words)
        return len(self.oa("runs", "--json").lines)

    def setUp(self):
        super().setUp()
        self.serve()
        self.texts(*"abc")
        self.batch("--limit", 2, status=3)

    def test_an_unfinished_batch_is_spared(self):
        self.assertEqual(self.runs_after_pruning(), 2)
        self.batch()
        self.assertEqual(self.asked(), list("abc"))
        self.assertEqual(self.runs_after_pruning(), 0)

    def test_unless_told_otherwise(self):
        self.assertEqual(self.runs_after_pruning("--include-batches"), 0)
        self.refused("knows no batch", *self.command())


class Example(BatchTest):
    def test_tickets(self):
        example = support.ROOT / "examples/tickets"
        command = ("batch", example / "pipeline.yaml", example / "tickets.csv",
                   "--output", "sorted.csv", "--meta-column", "tenant", "--budget", 1)
        self.env["REPLIES"] = "outage.yaml"
        self.assertIn("5 completed, 3 failed", self.oa(*command, status=1).err)
        del self.env["REPLIES"]
        self.oa(*command, "--retry-failed")
        header, *rows = self.table("sorted.csv")
        self.assertEqual(header[4:], ["team", "urgent", "status", "error", "scripted"])
        self.assertEqual([row[0] for row in rows if row[5] == "true"], ["1001", "1007"])
        self.assertEqual([row[0] for row in rows if row[4] == "billing"], ["1002", "1006"])
