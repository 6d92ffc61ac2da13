"""examples/batch.c runs the manual's batch through the library, and `oa` sees what it did."""
import shutil
import subprocess

import batches
import support


class Example(batches.BatchTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(support.ROOT / "examples/tickets", self.folder, dirs_exist_ok=True)

    def example(self, status=0, **variables):
        process = self.enterContext(subprocess.Popen(
            [support.OA.parent / "examples/batch"], cwd=self.folder, env=self.env | variables,
            text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        return self.finish(process, status)

    def command_line(self, output, *words):
        return self.oa("batch", "pipeline.yaml", "tickets.csv", "--output", output,
                       "--meta-column", "tenant", *words)

    def test_it_writes_what_the_command_writes(self):
        result = self.example()
        self.assertEqual(result.out, "8 of 8 rows completed. Results are in sorted.csv.\n")
        self.assertEqual(result.err, "")
        self.command_line("other.csv")
        self.assertEqual(self.table("sorted.csv"), self.table("other.csv"))

    def test_runs_and_trace_show_its_rows(self):
        self.example()
        self.assertEqual(len(self.oa("runs", "--json").lines), 8)
        runs = self.oa("runs", "--where", "tenant=acme", "--json").lines
        self.assertEqual(len(runs), [row[1] for row in self.table("tickets.csv")].count("acme"))
        for run in runs:
            self.assertRegex(self.oa("trace", run["run_id"]).out, r"(?s)classify.*unpack")

    def test_the_command_retries_its_failed_rows(self):
        result = self.example(status=1, REPLIES="outage.yaml")
        self.assertIn("5 of 8 rows completed", result.out)
        self.assertRegex(result.err, r"row \d: ")
        result = self.command_line("sorted.csv", "--retry-failed", "--budget", "1")
        self.assertIn("8 rows: 8 completed", result.err)
        self.assertEqual(len(self.oa("runs", "--json").lines), 8)
