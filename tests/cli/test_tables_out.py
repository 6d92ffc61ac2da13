"""The formats of a batch's output, and the options that lay it out."""
import gzip
import json

import support
from batches import ROWS, BatchTest
from workbooks import cells_of, sheet, styled, workbook

INVOICES = """
    state: {invoice: dict, tags: {type: "list<string>", default: []}}
    output: [invoice, tags]
    entry: a
    nodes: {a: {set: {}}}
"""
LINES = [{"sku": "x", "n": 1}, {"sku": "y", "size": {"cm": 2.5}}]
INPUTS = [{"Id": 7, "invoice": {"to": None, "lines": LINES}, "tags": ["p", "q"]},
          {"invoice": {"to": {"city": "Köln"}, "lines": [], "paid": True}},
          {"Id": 9, "invoice": 5}]


class Formats(BatchTest):
    def test_renaming_the_output_gives_another_format_and_runs_nothing(self):
        self.serve()
        self.write(ROWS, 'text,n\n=a,-1\n"b\t""c""\nd",\n')
        self.batch()
        lines, self.last = self.lines(), self.folder / "out.jsonl"
        self.asked()

        def written(name, *words):
            self.last = self.last.rename(self.folder / name)
            self.batch(*words, output=name)
            first = self.last.read_bytes()
            self.batch(*words, output=name)
            self.assertEqual(self.last.read_bytes(), first)
            return gzip.decompress(first) if name.endswith(".gz") else first

        self.assertEqual(json.loads(written("out.json")), lines)
        self.assertEqual(json.loads(written("out.JSON.gz")), lines)
        self.assertEqual(list(map(json.loads, written("out.gz").splitlines())), lines)
        self.assertEqual(written("out.csv.gz"), written("out.csv"))
        self.assertEqual(written("out.tsv", "--no-bom").decode(),
                         "text\tn\treply\tstatus\terror\n'=a\t-1\t'=A\tcompleted\t\n"
                         '"b\t""c""\nd"\t\t"B\t""C""\nD"\tcompleted\t\n')
        written("out.xlsx")
        self.assertEqual(cells_of(self.last)[1],
                         {"A": "=a", "B": "-1", "C": "=A", "D": "completed"})
        self.assertEqual(self.asked(), [])

    def test_each_format_feeds_the_next_batch(self):
        texts = ["=1+1", "'=x", ' a\t"b" ', "\x00\x1b_x0041_<&>\uffff😀", "007", "a\nb"]
        self.pipeline("state: {text: string}", "entry: a", "nodes: {a: {set: {}}}")
        self.write("first.json", json.dumps([{"text": text} for text in texts]))
        chain = ["first.json", "a.xlsx", "b.tsv.gz", "c.csv", "out.jsonl"]
        for rows, output in zip(chain, chain[1:]):
            self.batch("--store", "none", rows=rows, output=output)
        self.assertEqual([line["state"]["text"] for line in self.lines()], texts)

    def test_a_name_that_promises_another_format_is_refused(self):
        self.serve()
        self.texts("a")
        for name in ("out.parquet", "out.XLS", "out.ods", "out.xlsx.gz", "out.csv.zst"):
            self.refused("cannot be written", *self.command(output=name))
        self.assertEqual(self.asked(), [])

    def test_an_empty_table_is_an_empty_list(self):
        self.serve()
        self.texts()
        self.batch(output="out.json")
        self.assertEqual(json.loads((self.folder / "out.json").read_text()), [])


class StandardOutput(BatchTest):
    def printed(self, *words, rows=ROWS, **options):
        result = self.oa(*self.command(*words, rows=rows, output="-"), **options)
        return [json.loads(line)["state"].get("reply") for line in result.out.splitlines()]

    def test_the_batch_is_known_by_its_pipeline_and_rows(self):
        self.serve()
        self.texts("a", "b")
        self.write("other.csv", "text\nc\n")
        self.assertEqual(self.printed("--limit", "1", status=3), ["A", None])
        self.assertEqual(self.printed(rows="other.csv"), ["C"])
        self.assertEqual(self.printed(rows=f"./{ROWS}"), ["A", "B"])
        self.assertEqual(self.asked(), ["a", "b", "c"])
        self.assertFalse((self.folder / "-").exists())

    def test_piped_rows_are_known_by_their_content(self):
        self.serve()
        for text in "aba":
            self.assertEqual(self.printed(rows="-", stdin=f"text\n{text}\n"), [text.upper()])
        self.assertEqual(self.asked(), ["a", "b"])


class Workbooks(BatchTest):
    def test_cells_keep_their_kinds(self):
        self.pipeline("state: {id: int, x: {type: any, default: 0.1},",
                      "  y: {type: bool, default: false}}",
                      "entry: a", "nodes: {a: {set: {}}}")
        (self.folder / "rows.xlsx").write_bytes(workbook(sheet(
            ["id", "day", "code", "sum"],
            [999999999999999, styled(1, 45352.5), styled(2, 7), "<c><f>A1</f></c>"],
            [1234567890123456789, '<c t="b"><v>1</v></c>', -2.5]), formats=[22, "000"]))
        self.batch(rows="rows.xlsx", output="out.xlsx")
        self.assertEqual([list(row.values()) for row in cells_of(self.folder / "out.xlsx")], [
            ["input.id", "day", "code", "sum", "id", "x", "y", "status", "error"],
            [999999999999999, 45352.5, "007", "=A1", 999999999999999, 0.1, False, "completed"],
            ["1234567890123456789", True, -2.5, "1234567890123456789", 0.1, False, "completed"]])

    def test_a_long_text_is_marked_and_kept_whole(self):
        self.pipeline("state: {text: string, n: {type: int, default: 0}}", "output: [n]",
                      "entry: a", "nodes: {a: {set: {}}}")
        fitting, long = "é" * 32767, "😀" * 16384
        self.texts(fitting, long)
        self.assertIn('whole in the sheet "Long texts": 1', self.batch(output="out.xlsx").err)
        rows = cells_of(self.folder / "out.xlsx")
        self.assertEqual(rows[1]["A"], fitting)
        self.assertEqual(rows[2]["A"],
                         long[:16350] + ' [cut: all of it is in row 2 of the sheet "Long texts"]')
        self.assertEqual(cells_of(self.folder / "out.xlsx", 2)[1],
                         {"A": "Results", "B": "A3", "C": long[:-1], "D": "😀"})

    def test_too_many_columns_are_refused_before_a_row_runs(self):
        self.serve()
        self.write(ROWS, "text" + ",c" * 16383 + "\na" + ",1" * 16383 + "\n")
        self.refused("a sheet holds 16384", *self.command(output="out.xlsx"))
        self.assertEqual(self.asked(), [])
        self.batch("--keep", "text", output="out.xlsx")


class Layout(BatchTest):
    def setUp(self):
        super().setUp()
        self.pipeline(INVOICES)
        self.write("rows.json", json.dumps(INPUTS))

    def laid_out(self, *words, output="out.jsonl"):
        self.batch(*words, rows="rows.json", output=output, status=1)
        return self.lines() if output == "out.jsonl" else [row[:-1] for row in self.table(output)]

    def test_keep(self):
        self.assertNotIn("columns", self.laid_out()[0])
        self.assertEqual([line["columns"] for line in self.laid_out("--keep", "id")],
                         [{"id": 7}, {"id": None}, {"id": 9}])
        self.assertEqual(self.laid_out("--keep", "tags", "--keep", "id", output="out.csv")[0],
                         ["input.tags", "Id", "invoice", "tags", "status"])

    def test_explode(self):
        lines = self.laid_out("--explode", "tags")
        self.assertEqual([(line["row"], line["item"], line["state"].get("tags")) for line in lines],
                         [(1, 1, "p"), (1, 2, "q"), (2, None, None), (3, None, None)])

    def test_flatten(self):
        self.assertEqual(self.laid_out("--flatten")[1]["state"], {
            "invoice.to.city": "Köln", "invoice.lines": [], "invoice.paid": True, "tags": []})
        self.assertEqual(
            self.laid_out("--flatten", "--explode", "invoice.lines", "--keep", "id",
                          output="out.csv"),
            [["Id", "invoice.to.city", "invoice.lines.sku", "invoice.lines.n",
              "invoice.lines.size.cm", "invoice.paid", "tags", "status"],
             ["7", "", "x", "1", "", "", '["p","q"]', "completed"],
             ["7", "", "y", "", "2.5", "", '["p","q"]', "completed"],
             ["", "Köln", "", "", "", "true", "[]", "completed"],
             ["9", "", "", "", "", "", "", "failed"]])

    def test_flattening_loses_no_value(self):
        self.write("rows.json", json.dumps([
            {"Id": 1, "invoice": {"a": {"b": 1}, "a.b": 2}}, {"invoice": {"a": 3}}, INPUTS[2]]))
        self.assertEqual(self.laid_out("--flatten")[0]["state"]["invoice"],
                         {"a": {"b": 1}, "a.b": 2})
        rows = self.laid_out("--flatten", "--keep", "id", output="out.csv")
        self.assertEqual([row[1:4] for row in rows[:3]],
                         [["invoice.a", "invoice.a.b", "invoice.a.b"],
                          ["", "1", "2"], ["3", "", ""]])

    def test_mistakes(self):
        for words, message in ((("--keep", "who"), 'no column "who"'),
                               (("--explode", "tag"), '--explode: unknown output field "tag"'),
                               (("--explode", "invoice"), "name a list inside it"),
                               (("--explode", "tags.x"), "and not dict")):
            self.refused(message, "batch", support.FILE, "rows.json", "--output", "out", *words)
