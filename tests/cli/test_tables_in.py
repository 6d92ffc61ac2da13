"""Tables that are not plain CSV or JSON Lines: workbooks, JSON lists, gzip and folders."""
import gzip
import json
import os
import struct

import support
from batches import OUT, BatchTest
from workbooks import archive, sheet, styled, workbook

MIB = 1 << 20
TEXTS = "state: {text: string}", "entry: a", "nodes: {a: {set: {}}}"
ORDERS = ("state: {name: string, count: int, price: {type: float, default: 0}}", *TEXTS[1:])


class TableTest(BatchTest):
    def setUp(self):
        super().setUp()
        self.pipeline(*TEXTS)

    def save(self, content, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, content, *words, name="rows.xlsx", status=0):
        """The values of each row's state, or its error's message."""
        (self.folder / OUT).unlink(missing_ok=True)
        self.save(content, name)
        self.err = self.batch("--store", "none", *words, rows=name, status=status).err
        return [line["error"]["message"] if "error" in line else list(line["state"].values())
                for line in self.lines()]

    def will_not_read(self, content, message, *words, name="rows.xlsx"):
        (self.folder / OUT).unlink(missing_ok=True)
        self.save(content, name)
        return self.refused(message, *self.command(*words, rows=name))


class Workbooks(TableTest):
    def assert_cells(self, pairs, **options):
        rows = self.read(workbook(sheet(["text"], *([cell] for cell, _ in pairs)), **options))
        self.assertEqual(rows, [[text] for _, text in pairs])

    def test_texts(self):
        self.assert_cells([
            ('<c t="s"><v>1</v></c>', "Köln, \"Süd\"\nOst"),
            ('<c t="s"><v>0</v></c>', "half bold"),
            ('<c t="s"><v>2</v></c>', "東京"),
            ('<c t="inlineStr"><is><r><t>a</t></r>\n<r><t> b</t></r></is></c>', "a b"),
            ("_x005F_x0041_ _x0041_ _xD83D__xDE00_ _xD83D_ _x41_", "_x0041_ A 😀 \ufffd _x41_"),
            ('<c t="str"><f>A1&amp;"!"</f><v>text!</v></c>', "text!"),
            ('<c t="inlineStr"><v>1.0</v><is><t>1.</t></is></c>', "1."),
            ('<c t="b"><v>1</v></c>', "true"),
            ("```", "```")],
            strings=["<r><t>half </t></r><r><rPr><b/></rPr><t>bold</t></r>",
                     '<t>Köln, "Süd"_x000D_\nOst</t>', "<t>東京</t><rPh><t>トウキョウ</t></rPh>"])

    def test_numbers(self):
        self.assert_cells([
            ("1.1000000000000001", "1.1000000000000001"),
            (styled(0, "1.1000000000000001"), "1.1"),
            (styled(0, "1.2345678901234E+17"), "123456789012340000"),
            (styled(0, "1E+21"), "1" + "0" * 21),
            (styled(0, "12345678901234567891"), "12345678901234567891"),
            (styled(0, "-2.5E-7"), "-0.00000025"),
            (styled(0, "1E+300"), "1e+300"),
            (styled(0, "40.0"), "40"),
            ("<c><f>0.1+0.2</f><v>0.30000000000000004</v></c>", "0.3"),
            (styled(1, 1067), "01067"),
            (styled(2, 0.15), "0.15"),
            (styled(3, 1200), "1200"),
            (styled(4, 3), "3")],
            formats=["00000", 9, '[Red][$-407]#,##0.00\\ "days"', "0.00 USD"])

    def test_dates(self):
        formats = [14, 22, "[$-F800]dddd\\,\\ mmmm", "h:mm AM/PM", "[h]:mm", "mm:ss.0", "mmm"]
        self.assert_cells([
            (styled(1, 45352), "2024-03-01"),
            (styled(1, 45352.5), "2024-03-01T12:00:00"),
            (styled(2, 45352), "2024-03-01T00:00:00"),
            (styled(2, 45352.9999999999), "2024-03-02T00:00:00"),
            (styled(3, 1), "1900-01-01"),
            (styled(3, 61), "1900-03-01"),
            (styled(4, 0.4375), "10:30:00"),
            (styled(5, 1.5), "36:00:00"),
            (styled(6, 1.5 / 86400), "00:00:01.500"),
            (styled(7, 45352), "2024-03-01"),
            (styled(1, -5), "-5"),
            ('<c t="d"><v>2024-03-01</v></c>', "2024-03-01")], formats=formats)
        self.assert_cells([(styled(1, 43890), "2024-03-01"), (styled(1, 0), "1904-01-01"),
                           (styled(4, 0.5), "12:00:00")],
                          formats=formats, settings='<workbookPr date1904="1"/>')

    def test_a_number_keeps_its_point_among_texts_with_commas(self):
        self.pipeline(*ORDERS)
        rows = sheet(["name", "count", "price"], ["a", 1, 1.234], ["b", "1.200", "2,5"])
        self.assertEqual(self.read(workbook(rows)), [["a", 1, 1.234], ["b", 1200, 2.5]])

    def test_a_cell_with_no_value_fails_only_a_row_that_needs_it(self):
        error, formula = '<c t="e"><v>#N/A</v></c>', "<c><f>B2</f><v/></c>"
        rows = self.read(workbook(
            sheet(["text", "note"], [error], [formula], ["<c><f>B2</f><v>0</v></c>"], ["a", error],
                  ["b", formula]), settings='<calcPr fullCalcOnLoad="1"/>'), status=1)
        self.assertEqual(rows[0], 'line 2: column "text": the sheet shows the error #N/A there')
        self.assertIn("line 3: column \"text\": its formula was never computed", rows[1])
        self.assertIn("never computed", rows[2])
        self.assertEqual(rows[3:], [["a"], ["b"]])

    def test_a_report(self):
        self.pipeline(*ORDERS)
        report = sheet(
            [None, "Orders in March"], [],
            [None, "Name", "Order"], [None, None, "Count", "Price"],
            [None, "Al", 1, 2.5, None, "a note"], [None, None, 2, 3],
            '<row r="9" hidden="1"><c r="D9"><v>1</v></c><c r="C9"><v>4</v></c>'
            '<c r="B9" t="str"><v>Bo</v></c></row>', [],
            [None, "Name", "Count", "Price"], [None, "Total", 7, 6.5],
            merges=["B1:D2", "B3:B4", "C3:D3", "B9:B10", "C9:C10", "B5:B6"])
        rows = self.read(workbook(report), status=1)
        self.assertEqual(rows[:3], [["Al", 1, 2.5], ["Al", 2, 3], ["Bo", 4, 1]])
        self.assertEqual(len(rows), 4)
        self.assertIn('line 12: it is the total of the column "Count"', rows[3])
        self.assertIn('Columns of rows.xlsx, sheet "Data", from line 4:', self.err)
        self.assertIn("hides or filters out are read too: 1", self.err)
        self.pipeline("state: {name: string}", *TEXTS[1:])
        self.assertEqual(self.read(workbook(report), status=1)[:3], [["Al"], ["Al"], ["Bo"]])

    def test_sheets(self):
        book = workbook({"Old": sheet(["text"], ["old"]), "May": sheet(["text"], ["may"]),
                         "Notes": sheet(["Read me"]), "Blank": sheet()}, hidden=["Old"])
        self.assertEqual(self.read(book), [["may"]])
        self.assertIn('other sheets, for --sheet: "Notes", "Blank"', self.err)
        self.assertEqual(self.read(book, "--sheet", "old"), [["old"]])
        self.will_not_read(book, 'unknown sheet "Mai"', "--sheet", "Mai")
        self.will_not_read(book, 'sheet "Blank": it is empty', "--sheet", "Blank")
        self.will_not_read(workbook({"Notes": sheet(["Read me"]), "May": sheet(["text"])}),
                           'sheet "Notes" (--sheet can name "May"): no column fills')
        self.will_not_read("text\na\n", "leave out --sheet", "--sheet", "May", name="rows.csv")

    def test_other_formats_are_named(self):
        for content, message in (
                (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an .xls workbook, or one with a password"),
                (archive({"mimetype": "", "content.xml": ""}), "such as .ods"),
                (archive({"xl/workbook.bin": ""}), ".xlsb"),
                (b"PAR1\x15\x04", "Parquet"),
                (archive({"rows.csv": "text\na\n"}), "a zip archive, and not a workbook")):
            self.will_not_read(content, message, name="rows")

    def test_damage_is_named(self):
        whole = workbook(sheet(["text"], ["a"]))
        self.will_not_read(whole[:-30], "damaged or cut off")
        for xml, message in (
                (sheet(["text"])[:-5], "xl/sheet0.xml: unclosed token"),
                (sheet(['<c t="s"><v>0</v></c>']), "a text that the workbook lacks"),
                (sheet(['<c r="XFE1"><v>1</v></c>']), "a cell in no column"),
                (sheet('<row r="2"/><row r="1"/>'), "row 2 is followed by one that is out of"),
                ('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DOCTYPE"),
                ("<a>" * 10_000, "nested more than 1000 deep")):
            self.will_not_read(workbook(xml), message)

    def test_a_sheet_is_judged_by_its_stated_size_and_held_to_it(self):
        whole = workbook(sheet(["text"], ["a"]))
        place = whole.rindex(b"PK\1\2") + 24
        for size, message in ((1000 * MIB, "unpacks to more than 100 MiB"), (5, "damaged")):
            self.will_not_read(whole[:place] + struct.pack("<I", size) + whole[place + 4:], message)

    def test_cases_for_an_evaluation(self):
        self.pipeline(*TEXTS, "checks: {same: text == case.expected}")
        self.save(workbook({"A": sheet(["x"]), "B": sheet(["text", "expected"], [7, 7], ["a"])}),
                  "cases.xlsx")
        result = self.oa("eval", support.FILE, "cases.xlsx", "--sheet", "B", "--json")
        self.assertEqual(json.loads(result.out)["checks"]["same"]["mean"], 0.5)


class JsonLists(TableTest):
    def test_layouts(self):
        rows = [{"text": 'a "], {\\'}, {"Text": "b", "more": [{"c": [1, 2]}]}]
        for text in (json.dumps(rows), "\ufeff\r\n" + json.dumps(rows, indent=2) + "\n\n",
                     json.dumps(rows)[:-1] + ",]",
                     f"Here:\n```json\n{json.dumps(rows, indent=1)}\n```\n"):
            self.assertEqual(self.read(text, name="rows"), [['a "], {\\'], ["b"]])

    def test_a_bad_item_fails_alone(self):
        rows = self.read('[{"text": 1.10},\n 5,\n {\n"text": nope}, {"text": "z"}]',
                         name="rows.json", status=1)
        self.assertEqual((rows[0], rows[1], rows[3]),
                         (["1.10"], "line 2: it is not a JSON object", ["z"]))
        self.assertIn("line 4: it cannot be read as JSON", rows[2])

    def test_a_broken_list_is_refused(self):
        for text, message in (('[{"text": "a"},\n{"text": "b', "cut off, or the item on line 2"),
                              ('[{"text": "a"},', "does not end"),
                              ('[{"text": "a"}]\n[{"text": "b"}]', "more text follows"),
                              ("[]", "has no objects"), ('["a"]', "has no objects")):
            self.will_not_read(text, message, name="rows.json")

    def test_the_limit_is_on_an_item_and_not_on_the_line(self):
        item = '{"text": "a"}'
        self.assertEqual(self.read(f"[{item},{' ' * 17 * MIB}{item}]", name="rows"), [["a"]] * 2)
        self.will_not_read(f'[{{"text": "{"a" * 17 * MIB}"}}]', "longer than 16 MiB", name="rows")

    def test_a_header_in_brackets_is_no_list(self):
        self.assertEqual(self.read("[id],text\n1,a\n", name="rows"), [["a"]])


class Gzip(TableTest):
    def test_any_text(self):
        long = os.urandom(30_000).hex()
        for name, text in (("rows.csv.gz", f"text\n{long}\né\n".encode("utf-16")),
                           ("rows.tsv.GZ", f"{{n}}\ttext\n1\t{long}\n2\té\n".encode()),
                           ("rows", json.dumps([{"text": long}, {"text": "é"}]).encode())):
            joined = gzip.compress(text[:9]) + gzip.compress(text[9:])
            self.assertEqual(self.read(joined, name=name), [[long], ["é"]])

    def test_damage_is_never_a_shorter_table(self):
        whole = gzip.compress(b"text\n" + b"a\n" * 100)
        self.will_not_read(whole[:-3], "gzip data is cut off", name="rows.gz")
        self.will_not_read(whole[:-8] + bytes(8), "gzip data is damaged", name="rows.gz")

    def test_what_unpacks_without_end_is_refused(self):
        member = gzip.compress((b"a" * 9999 + b"\n") * 100)
        self.will_not_read(member * 1000, "unpacks to more than 100 MiB", name="rows.gz")


class Folders(TableTest):
    def setUp(self):
        super().setUp()
        self.serve()
        for name in ("b.txt", "d/e.txt", "Z, \"z\"\n.txt", ".hidden", "~$b.docx", ".git/x"):
            self.save("content", f"in/{name}")

    def run_folder(self, *words, rows="in", **options):
        return self.batch("--column", "name=text", *words, rows=rows, **options)

    def test_each_file_is_a_row(self):
        (self.folder / "in/d/loop").symlink_to("..")
        (self.folder / "in/gone").symlink_to("nowhere")
        os.mkfifo(self.folder / "in/pipe")
        for rows in ("./in//", "in"):
            self.run_folder(rows=rows, output="in/out.csv", status=1)
        table = self.table("in/out.csv")
        self.assertEqual([row[:2] for row in table], [
            ["file", "name"], ['in/Z, "z"\n.txt', 'Z, "z"\n.txt'], ["in/b.txt", "b.txt"],
            ["in/d/e.txt", "d/e.txt"], ["in/gone", "gone"]])
        self.assertIn("the file cannot be read: No such file", table[-1][-1])
        self.assertEqual(len(self.asked()), 3)

    def test_a_new_file_goes_on_and_a_changed_one_is_a_change(self):
        self.run_folder()
        self.asked()
        self.save("new", "in/a.txt")
        self.save("content", "in/d/e.txt")
        self.run_folder()
        self.assertEqual(self.asked(), ["a.txt"])
        self.save("CONTENT", "in/b.txt")
        self.assertIn("first in row 3", self.run_folder(status=2).err)
        self.run_folder("--allow-changes")
        self.assertEqual(self.asked(), ["b.txt"])
        self.assertEqual(self.replies()[1:], ["A.TXT", "B.TXT", "D/E.TXT"])

    def test_an_edited_file_makes_a_new_evaluation(self):
        self.pipeline("state: {file: file, text: {type: string, default: ''}}", "entry: a",
                      "nodes: {a: {set: {text: '{{ file | text }}'}}}",
                      "checks: {same: text == 'content'}")
        for content, mean in (("content", 1), ("other", 0)):
            self.save(content, "in/d/e.txt")
            result = self.oa("eval", support.FILE, "in/d", "--json")
            self.assertEqual(result.json["checks"]["same"]["mean"], mean)

    def test_an_empty_folder_is_refused(self):
        (self.folder / "none").mkdir()
        self.refused("none: the folder has no files", *self.command(rows="none"))
