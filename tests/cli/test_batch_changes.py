"""A batch notices when its results would no longer come from the same model or prompts."""
import signal
import threading

import servers
import stored
import support
from batches import ASKING, OUT, PRICE, ROWS, BatchTest, shout, text_of

VARIABLE = ASKING.replace('"${URL}", model: fake', '"${URL:-}", model: "${MODEL:-fake}"')
PROMPTED = ASKING.replace('user: "{{ text }}"', "prompt: {name: 'NAME', variables: "
                          "{text: '{{ text }}'}}") + "    prompts: [{dir: ./d}]"


class FinishedOutput(BatchTest):
    def test_it_is_written_again_only_if_it_would_differ(self):
        self.serve(lambda body: servers.failure(400) if text_of(body) == "b" else shout(body))
        self.write("rows.csv", "text,x,y\na,1,2\nb,3,4\n,5,6\nc,7,8\n")
        path = self.folder / "out.csv"

        def repeat(*words):
            return self.batch(*words, output=path.name, status=1).err

        def column(name):
            header, *rows = self.table(path.name)
            return [row[header.index(name)] for row in rows]

        repeat()
        inode = path.stat().st_ino
        kept = repeat()
        self.assertEqual(path.stat().st_ino, inode)
        self.assertIn("2 completed, 2 failed", kept)
        path.unlink()
        self.assertEqual(repeat(), kept)
        self.assertEqual(column("reply"), ["A", "", "", "C"])

        self.write("rows.csv", "text,x,y\na,9,2\nb,3,4\n,5,6\nc,7,8\n")
        repeat()
        self.assertEqual(column("x"), ["9", "3", "5", "7"])
        for one, other in ("xy", "yx"):
            repeat("--keep", one, "--keep", other)
            self.assertEqual(self.table(path.name)[0][:2], [one, other])
        repeat()
        self.answer(shout)
        run_id = self.oa("runs", "--status", "failed").out.splitlines()[-1].split()[0]
        self.oa("resume", support.FILE, run_id)
        repeat()
        self.assertEqual(column("reply"), ["A", "B", "", "C"])

    def test_a_repeat_says_the_same_of_rows_that_it_does_not_read(self):
        self.serve(lambda body: servers.failure(400) if "bad" in text_of(body) else shout(body),
                   PRICE)
        self.write("rows.csv", "text,x\na,1\nbad,2\n,3\nb,4\n,5\nbad too,6\n,7\n")
        first = self.batch(status=1).err
        inode = (self.folder / OUT).stat().st_ino
        again = self.batch(status=1).err
        self.assertEqual((self.folder / OUT).stat().st_ino, inode)
        self.assertEqual(again[again.index("7 rows:"):], first[first.index("7 rows:"):])
        self.assertRegex(again, r"Spent 2.00.*\n +2 provider_invalid_request, first in row 2.*\n"
                                r" +3 invalid_row, first in row 3")
        self.answer(shout)
        self.assertIn("4 completed", self.batch("--retry-failed", status=1).err)

    def test_it_loses_an_erased_row(self):
        self.serve()
        self.texts("a", "b")
        self.batch()
        self.oa("erase", "--run", self.lines()[0]["run_id"])
        for _ in range(2):
            self.assertIn("was erased", self.batch(status=1).err)
            self.assertEqual(self.replies(), [None, "B"])

    def test_it_follows_the_layout_and_the_name(self):
        self.serve()
        self.texts("a")
        self.batch(output="out.csv")
        self.batch("--no-bom", output="out.csv")
        self.assertTrue((self.folder / "out.csv").read_text().startswith('"text","reply"'))
        (self.folder / "out.csv").rename(self.folder / "out.tsv")
        self.batch("--no-bom", output="out.tsv")
        self.assertTrue((self.folder / "out.tsv").read_text().startswith("text\treply"))

    def test_it_follows_what_is_wrong_with_a_rows_file(self):
        self.pipeline("state: {text: file}", "entry: a", "nodes: {a: {set: {}}}")
        self.texts("letter")
        self.batch(status=1)
        missing, = self.lines()
        (self.folder / "letter").mkdir()
        result = self.batch(status=1)
        folder, = self.lines()
        self.assertNotEqual(folder["error"], missing["error"])
        self.assertIn(folder["error"]["message"], result.err)

    def test_a_row_runs_once_the_file_that_went_during_the_batch_is_back(self):
        self.serve(lambda body: (self.folder / "second").unlink() or "A",
                   pipeline=ASKING.replace("text: string", "text: string, letter: file"))
        self.write(ROWS, "text,letter\na,first\nb,second\n")
        self.write("first", "1")
        self.write("second", "2")
        self.assertIn("1 invalid_row", self.batch("--concurrency", 1, status=1).err)
        self.write("second", "2")
        self.answer(shout)
        self.batch()
        self.assertEqual(self.replies(), ["A", "B"])


class Changes(BatchTest):
    def begin(self, **serving):
        self.serve(**serving)
        self.texts("a", "b")
        self.batch("--limit", 1, status=3)

    def test_another_model(self):
        self.begin(pipeline=VARIABLE)
        self.env["MODEL"] = "big"
        self.refused('the model "m" (from fake over openai to big over openai)', *self.command())
        self.batch("--allow-changes")
        self.assertEqual([body["model"] for body in self.server.bodies], ["fake", "big"])
        self.assertIn('1 row completed before these changed: the model "m"', self.batch().err)

    def test_another_server_but_not_another_password(self):
        self.serve()
        self.texts("a", "b")
        self.env["URL"] = self.server.url.replace("//", "//me:first-secret@") + "/path-secret"
        self.batch("--limit", 1, status=3)
        self.env["URL"] = self.env["URL"].replace("first", "second") + "/"
        self.batch("--dry-run")
        self.env["URL"] += "v2"
        result = self.refused('the server of the model "m"', *self.command())
        documents = stored.texts(self.folder / ".oa/store.db", "SELECT data FROM oa_documents")
        self.assertIn("the server of the model", "".join(documents))
        self.assertNotIn("secret", result.err + "".join(documents))

    def test_an_edited_prompt_file(self):
        for name in ("p", '{{ "p" }}'):
            with self.subTest(name):
                self.setUp()
                self.write("d/p.j2", "old {{ text }}")
                self.begin(pipeline=PROMPTED.replace("NAME", name))
                self.write("d/unused.j2", "no change")
                self.batch("--dry-run")
                self.write("d/p.j2", "new {{ text }}")
                self.refused('have changed: the prompt "p"', *self.command())
                self.batch("--allow-changes")
                self.assertEqual(self.replies(), ["OLD A", "NEW B"])
                self.batch()

    def test_a_change_that_no_row_ran_under_is_not_forgotten(self):
        self.begin(pipeline=VARIABLE)
        self.batch()
        self.env["MODEL"] = "big"
        self.assertIn("every result is from before", self.batch("--allow-changes").err)
        self.refused('the model "m"', *self.command())
        del self.env["MODEL"]
        self.assertNotIn("changed", self.batch().err)

    def test_a_row_that_someone_is_running_is_not_dropped(self):
        self.serve(lambda body: servers.failure(400))
        self.texts("a", "b")
        self.batch(status=1)
        text = (self.folder / support.FILE).read_text()
        self.write("old.yaml", text)
        self.pipeline(text.replace("entry: ask", "entry: new").replace("ask: {", "new: {"))
        asked, passed = threading.Event(), threading.Event()

        def reply(body):
            (asked if text_of(body) == "a" else passed).set()
            passed.wait()
            return shout(body)
        self.answer(reply)
        resumed = self.start("resume", "old.yaml", self.lines()[0]["run_id"])
        asked.wait()
        batch = self.start(*self.command("--allow-changes", "--retry-failed", "--concurrency", 1))
        self.assertEqual(self.finish(resumed).json["state"]["reply"], "A")
        batch.communicate()

    def test_canned_results_give_way_to_a_servers(self):
        self.serve(more="replies: [canned]", pipeline=VARIABLE)
        url = self.env.pop("URL")
        self.texts("a", "b")
        self.assertIn("2 rows used canned replies", self.batch().err)
        self.assertEqual([line["scripted"] for line in self.lines()], [True, True])
        self.env["URL"] = url
        self.refused("from canned replies to fake", *self.command())
        self.batch("--allow-changes", "--limit", 1, status=3)
        self.assertEqual(self.statuses(), ["completed", "pending"])
        self.assertNotIn("note", self.batch().err)
        self.assertEqual(self.replies(), ["A", "B"])
        self.assertNotIn("scripted", (self.folder / OUT).read_text())

    def test_canned_results_are_marked_in_a_table(self):
        self.serve(more="replies: [canned]", pipeline=VARIABLE)
        url = self.env.pop("URL")
        self.texts("a", "b")
        self.batch("--limit", 1, output="out.csv", status=3)
        self.assertEqual([row[-1] for row in self.table("out.csv")], ["scripted", "true", ""])
        self.env["URL"] = url
        self.batch("--allow-changes", output="out.csv")
        self.assertEqual(self.table("out.csv")[:2], [["text", "reply", "status", "error"],
                                                     ["a", "A", "completed", ""]])


class Refreshing(BatchTest):
    def kill_once(self, condition, *words):
        process = self.start(*self.command("--concurrency", 1, *words))
        support.wait_until(lambda: (self.folder / OUT).exists() and condition())
        process.kill()
        self.finish(process, -signal.SIGKILL)

    def test_a_kill_leaves_what_was_done(self):
        self.serve(lambda body: servers.HANG if text_of(body) == "c" else shout(body))
        self.texts(*"abcd")
        self.kill_once(lambda: self.statuses() == ["completed"] * 2 + ["pending"] * 2)
        self.answer(shout)
        self.batch()
        self.assertEqual(self.replies(), list("ABCD"))
        self.assertEqual(list(self.folder.glob(f".{OUT}*")), [])

    def test_a_replaced_result_is_gone_before_its_row_runs(self):
        self.serve()
        self.texts("a", "b")
        self.batch()
        self.answer(servers.HANG)
        self.texts("a", "new")
        self.kill_once(lambda: len(self.server.requests) == 3, "--allow-changes")
        self.assertEqual(self.replies(), ["A", None])
