"""Workbooks that openpyxl and LibreOffice wrote, and ours as they read them."""
import csv
import datetime
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import openpyxl
from openpyxl.utils.datetime import CALENDAR_MAC_1904

PIPELINE = """
state: {text: string, more: {type: any, default: null}}
output: [more]
entry: a
nodes: {a: {set: {}}}
"""
# What a cell is given, its format, and the text that a run gets.
CELLS = [
    (' Köln, "東京" 😀\n<&> ', None, ' Köln, "東京" 😀\n<&> '),
    ("007", None, "007"),
    (123456789012345, "0.00E+00", "123456789012345"),
    (1e20, None, "1" + "0" * 20),
    (-1234.5, '#,##0.00 "days"', "-1234.5"),
    (0.15, "0%", "0.15"),
    (1067, "00000", "01067"),
    (True, None, "true"),
    (datetime.date(2024, 2, 29), "dd.mm.yyyy", "2024-02-29"),
    (datetime.datetime(1999, 12, 31, 23, 59, 58), None, "1999-12-31T23:59:58"),
    (datetime.time(10, 30), None, "10:30:00"),
    (datetime.timedelta(hours=36), None, "36:00:00")]
TEXTS = ["=1+1", "+1", "-1", "@SUM(A1)", "007", "1/2", " a\n\tb ", "<&>\"'😀", "TRUE"]


class Workbooks(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "p.yaml").write_text(PIPELINE)

    def batch(self, rows, output="-"):
        command = [Path(os.environ["OA_BUILD"]) / "oa", "batch", "p.yaml", rows, "--output", output,
                   "--store", "none", "--keep", "text"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True)

    def texts(self, rows):
        lines = map(json.loads, self.batch(rows).stdout.splitlines())
        return [line["error"]["message"] if "error" in line else line["columns"]["text"]
                for line in lines]

    def convert(self, name, form):
        """Has LibreOffice open the file and save it."""
        subprocess.run(["soffice", f"-env:UserInstallation={self.folder.as_uri()}/profile",
                        "--headless", "--convert-to", form, "--outdir", "saved", name],
                       cwd=self.folder, capture_output=True, check=True)
        return f"saved/{Path(name).stem}.{form.partition(':')[0]}"

    def save_report(self, name, epoch=None):
        book = openpyxl.Workbook()
        book.epoch = epoch or book.epoch
        sheet = book.active
        sheet.append(["A report"])
        sheet.merge_cells("A1:B1")
        sheet.append([])
        sheet.append(["Text", "More"])
        for row, (value, form, _) in enumerate([*CELLS, ("=0.1+0.2", None, None)], 4):
            cell = sheet.cell(row, 1, value)
            cell.number_format = form or cell.number_format
        sheet.append(["merged", 1])
        sheet.append([None, 2])
        sheet.merge_cells(f"A{sheet.max_row - 1}:A{sheet.max_row}")
        book.save(self.folder / name)

    def test_reading(self):
        expected = [text for _, _, text in CELLS] + ["0.3", "merged", "merged"]
        for epoch in (None, CALENDAR_MAC_1904):
            self.save_report("rows.xlsx", epoch)
            self.assertEqual(self.texts(self.convert("rows.xlsx", "xlsx")), expected)
            found = self.texts("rows.xlsx")
            self.assertIn("never computed", found[-3])
            self.assertEqual(found[:-3] + found[-2:], expected[:-3] + expected[-2:])

    def test_other_formats_are_named(self):
        self.save_report("rows.xlsx")
        for form in ("xls", "ods"):
            result = self.batch(self.convert("rows.xlsx", form))
            self.assertRegex(result.stderr, rf"it is .* \.{form}")

    def test_writing(self):
        long = "é" * 40_000
        values = [1.5, 12, True, 1234567890123456789, [1, "a"], long, None, None, None]
        rows = [{"text": text, "more": more} for text, more in zip(TEXTS, values)]
        (self.folder / "rows.json").write_text(json.dumps(rows))
        self.assertEqual(self.batch("rows.json", "out.xlsx").returncode, 0)
        for name in ("out.xlsx", self.convert("out.xlsx", "xlsx")):
            book = openpyxl.load_workbook(self.folder / name, data_only=True)
            self.assertEqual([(cell.value, cell.data_type) for cell in book["Results"]["A"][1:]],
                             [(text, "s") for text in TEXTS])
            self.assertEqual([cell.value for cell in book["Results"]["B"][1:6]],
                             [1.5, 12, True, "1234567890123456789", '[1,"a"]'])
            self.assertEqual("".join(cell.value for cell in book["Long texts"][2]),
                             "ResultsB7" + long)

    def test_dates_and_control_codes_come_through(self):
        book = openpyxl.Workbook()
        moments = [datetime.date(2024, 2, 29), datetime.datetime(1999, 12, 31, 23, 59, 58),
                   datetime.time(10, 30)]
        for value in ("text", *moments, "_x001B_ _x005F_x0041_"):
            book.active.append([value])
        book.save(self.folder / "rows.xlsx")
        self.batch("rows.xlsx", "out.xlsx")
        column = openpyxl.load_workbook(self.folder / "out.xlsx").active["A"]
        self.assertEqual([cell.value for cell in column[2:4]], moments[1:])
        shown = self.convert("out.xlsx", "csv:Text - txt - csv (StarCalc):44,34,76")
        with (self.folder / shown).open(encoding="utf-8", newline="") as file:
            self.assertEqual([row[0] for row in csv.reader(file)][1:],
                             ["2024-02-29", "1999-12-31 23:59:58", "10:30:00", "\x1b _x0041_"])
