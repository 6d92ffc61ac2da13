"""`--limit` on a table that has more rows than it checks, which it does in thousands."""
import servers
from batches import OUT, ROWS, BatchTest, text_of

COUNT = 2500


class Unchecked(BatchTest):
    def setUp(self):
        super().setUp()
        self.serve()
        self.rows = [f"t{number},r{number}" for number in range(1, COUNT + 1)]

    def limit(self, *words, count=1, status=3, **files):
        self.write(ROWS, "\n".join(["tenant,text", *self.rows, ""]))
        return self.batch("--meta-column", "tenant", "--limit", count, *words, status=status,
                          **files)

    def test_they_are_written_like_any_pending_row(self):
        self.assertIn("2500 rows: 1 completed, 2499 pending", self.limit("--meta", "job=a").err)
        lines = self.lines()
        self.assertEqual([line["row"] for line in lines], list(range(1, COUNT + 1)))
        self.assertEqual(lines[-1], lines[1] | {"row": COUNT,
                                                "metadata": {"job": "a", "tenant": "t2500"}})
        self.limit(output="out.csv")
        table = self.table("out.csv")
        self.assertEqual(table[1], ["t1", "r1", "R1", "completed", ""])
        self.assertEqual(table[2:], [[*row.split(","), "", "pending", ""] for row in self.rows[1:]])

    def test_they_may_change_and_the_others_may_not(self):
        self.limit()
        self.rows[1000:] = ["t,new"]
        self.assertIn("1001 rows: 2 completed", self.limit().err)
        self.rows[1000] = "t,newer"
        self.assertIn("first in row 1001", self.limit(status=2).err)
        self.assertEqual(self.asked(), ["r1", "r2"])

    def test_a_row_that_moves_among_them_keeps_its_result(self):
        self.limit()
        self.rows.append(self.rows.pop(0))
        self.limit("--allow-changes")
        self.assertEqual((self.asked(), self.replies()[-1]), (["r1", "r2"], "R1"))

    def test_rows_that_cannot_run_do_not_use_up_the_limit(self):
        self.rows[:1000] = ["t,"] * 1000
        self.rows[-1] = "t,"
        self.assertIn("2 completed, 1000 failed, 1498 pending", self.limit(count=2).err)
        self.assertEqual(self.asked(), ["r1001", "r1002"])
        self.assertIn("1001 cannot", self.limit("--dry-run", status=0).err)

    def test_where_finds_one(self):
        self.limit("--where", "tenant=t2400")
        self.assertEqual(self.asked(), ["r2400"])

    def test_a_broken_one_loses_nothing(self):
        self.rows[-2] = 't,"open'
        self.assertIn("line 2500 opens a quote", self.limit(status=1).err)
        self.assertFalse((self.folder / OUT).exists())
        self.rows[-2] = "t,closed"
        self.limit()
        self.assertEqual((self.asked(), self.replies()[:3]), (["r1", "r2"], ["R1", "R2", None]))

    def test_without_the_limit_every_row_is_checked(self):
        self.rows[-1] = "t,"
        self.limit()
        self.answer(lambda body: servers.failure(401) if text_of(body) != "r2" else "R2")
        result = self.batch("--meta-column", "tenant", "--concurrency", 1, status=3)
        self.assertIn("2 completed, 1 failed, 2497 pending", result.err)
