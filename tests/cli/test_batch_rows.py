"""Row files as people save them."""
import capped
from batches import OUT, ROWS, BatchTest
from capped import MIB

ORDERS = """
    state:
      customer_name: string
      quantity: int
      price: {type: float, default: 0}
      paid: {type: bool, default: false}
    entry: a
    nodes: {a: {set: {}}}
"""
CLEAN = 'customer_name,quantity,price,paid\nZoë,1200,1234.5,true\n"Lee, ""Al""\nJr",-4,0.125,\n'
STATES = [{"customer_name": "Zoë", "quantity": 1200, "price": 1234.5, "paid": True},
          {"customer_name": 'Lee, "Al"\nJr', "quantity": -4, "price": 0.125, "paid": False}]
SEMICOLONS = ('Customer Name;QUANTITY;Price;Paid\nZoë;1.200;1.234,50;Yes\n'
              '"Lee, ""Al""\nJr";−4;0,125;0\n')
JSON_LINES = ('{"Customer-Name": "Zoë", "quantity": 1200.0, "price": "1234.5", "paid": true}\n\n'
              '{"Customer-Name": "Lee, \\"Al\\"\\nJr", "quantity": -4, "price": 0.125,'
              ' "paid": null}')


class RowsTest(BatchTest):
    def setUp(self):
        super().setUp()
        self.pipeline(ORDERS)

    def save(self, content, name=ROWS):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, content, *words, name=ROWS, status=0):
        """Each row's state, or its error's message."""
        (self.folder / OUT).unlink(missing_ok=True)
        self.save(content, name)
        self.err = self.batch("--store", "none", *words, rows=name, status=status).err
        return [line["error"]["message"] if "error" in line else line["state"]
                for line in self.lines()]

    def will_not_read(self, content, message, name=ROWS):
        self.save(content, name)
        self.refused(message, *self.command(rows=name))


class Forms(RowsTest):
    def test_the_same_table(self):
        header = CLEAN.partition("\n")[0]
        forms = {
            "clean": CLEAN,
            "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
            "old mac": CLEAN.replace("\n", "\r"),
            "no last newline": CLEAN.rstrip("\n"),
            "semicolons": SEMICOLONS,
            "tabs": SEMICOLONS.replace(";", "\t"),
            "declared": "sep=:\n" + SEMICOLONS.replace(";", ":"),
            "title": 'Orders, March\n"Printed by Ann",,,\n,,,\n' + CLEAN,
            "empty rows": CLEAN.replace("true\n", "true\n\n,,,\n  \n") + ",,,\n\n",
            "joined files": CLEAN.replace("true\n", f"true\n{header}\n"),
            "joined, each with a mark": "\ufeff" + CLEAN.replace("true\n",
                                                                 f"true\n\ufeff{header}\n"),
            "short and long rows": CLEAN.replace("true\n", "true,,\n").replace("125,", "125"),
            "padded": 'customer_name, quantity, price, paid\nZoë, 1200, 1234.5, true\n'
                      '"Lee, ""Al""\nJr", -4, 0.125, false\n',
            "fenced": f"```csv\n{CLEAN}```\n",
            "fenced, from a chat": f"Here is the table:\n\n```\n{CLEAN}\n```\n\nAnything else?",
            "facts above": "Report,March,,\nBy,Ann,for,Bo\n\n" + CLEAN.replace("paid", "paid,x"),
            "thousands": CLEAN.replace("1200,1234.5", '"1,200","1,234.50"'),
        }
        for form, content in forms.items():
            with self.subTest(form):
                self.assertEqual(self.read(content), STATES)
        for name in ("rows.jsonl", "rows"):
            self.assertEqual(self.read("\ufeff" + JSON_LINES, name=name), STATES)
        self.assertEqual(self.read(f"```json\n{JSON_LINES}\n```", name="rows"), STATES)
        self.assertEqual(self.read(f"\ufeff{JSON_LINES}\n" * 2, name="rows.jsonl"), STATES * 2)

    def test_json_lines_that_spell_a_key_in_two_ways(self):
        mixed = ('{"customer_name": "Al", "quantity": 1, "tenant": "acme"}\n'
                 '{"Customer Name": "Bo", "quantity": 2, "Tenant": "zeta"}\n')
        rows = self.read(mixed, "--meta-column", "tenant", name="rows.jsonl")
        self.assertEqual([row["customer_name"] for row in rows], ["Al", "Bo"])
        self.assertEqual([line["metadata"]["tenant"] for line in self.lines()], ["acme", "zeta"])
        self.setUp()
        self.will_not_read(mixed + '{"customer_name": "Cy", "quantity": 3, "Quantity": 4}',
                           'more than one column fills the field "quantity"', name="rows.jsonl")

    def test_json_lines_keep_every_digit_of_a_long_integer(self):
        digits = "123456789012345678901234"
        rows = self.read(f'{{"customer_name": {digits}, "quantity": 1, "tenant": -{digits}}}\n',
                         "--meta-column", "tenant", name="rows.jsonl")
        self.assertEqual(rows[0]["customer_name"], digits)
        self.assertEqual(self.lines()[0]["metadata"]["tenant"], "-" + digits)

    def test_encodings(self):
        for python, iconv in (("cp1252", "windows-1252"), ("utf-16", "UTF-16")):
            self.assertEqual(self.read(CLEAN.encode(python), "--encoding", iconv), STATES)
        self.setUp()
        self.will_not_read(CLEAN.encode("cp1252"), "line 2 is not valid UTF-8")
        for python in ("cp1252", "utf-16-be", "utf-16-le"):
            self.will_not_read(CLEAN.encode(python), "--encoding")

    def test_a_byte_order_mark_states_the_encoding(self):
        for python in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-8"):
            content = ("\ufeff" + SEMICOLONS.replace(";", "\t")).encode(python)
            self.assertEqual(self.read(content, name="rows.txt"), STATES)
            self.assertEqual(self.read(content, "--encoding", "windows-1252"), STATES)

    def test_a_binary_file_is_called_that(self):
        for content in (b"%PDF-1.7\n%\xe2\xe3\n", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
                        b"SQLite format 3\0"):
            self.save(content)
            result = self.refused("it is a binary file", *self.command())
            self.assertNotIn("--encoding", result.err)

    def test_a_markdown_table(self):
        rows = self.read("| Customer name | Quantity |\n|---|--:|\n| Al B | 2 |\n| Cy | 3 |\n")
        self.assertEqual([(row["customer_name"], row["quantity"]) for row in rows],
                         [("Al B", 2), ("Cy", 3)])
        rows = self.read("| Customer name | Quantity |\n|---|---|\n| Al \\| Bo | 2 |\n")
        self.assertEqual((rows[0]["customer_name"], rows[0]["quantity"]), ("Al | Bo", 2))

    def test_characters_that_straddle_a_read(self):
        name = "€" * 40_000
        self.assertEqual(self.read(f"customer_name,quantity\n{name},1")[0]["customer_name"], name)

    def test_a_title_is_never_skipped_in_silence(self):
        self.read("Orders\n\n" + CLEAN)
        self.assertIn("Columns of rows.csv, from line 3:", self.err)

    def test_a_row_is_not_taken_for_the_header(self):
        self.pipeline("state: {text: string, email: {type: string, default: ''}}",
                      "output: [text]", "entry: a", "nodes: {a: {set: {}}}")
        self.assertEqual(self.read("text,via,then\nhello,text,email\n"), [{"text": "hello"}])
        self.assertEqual(self.read('text\n5" disk\ncall, text, email\n'),
                         [{"text": '5" disk'}, {"text": "call, text, email"}])

    def test_columns_of_other_names(self):
        self.will_not_read("who,quantity\nAl,1\n", 'no column fills the field "customer_name"')
        self.will_not_read("customer_name,Quantity,quantity\nAl,1,2\n", "more than one column")
        rows = self.read("a=b,Quantity,quantity\nAl,1,2\n", "--column", "a=b=customer_name",
                         "--column", "Quantity=quantity")
        self.assertEqual((rows[0]["customer_name"], rows[0]["quantity"]), ("Al", 1))

    def test_no_rows(self):
        self.assertEqual(self.read("customer_name,quantity\n"), [])

    def test_files_that_are_not_tables(self):
        self.will_not_read(" \n", "it is empty")
        self.will_not_read('{\n"quantity": 1\n}', "not JSON Lines", name="rows.json")
        for empty in ("{}\n{}\n", "[{}]"):
            self.will_not_read(empty, "objects are all empty", name="rows.json")
        self.will_not_read('customer_name,quantity\n"Al,1\nBo,2\n', "line 2 opens a quote")
        self.refused("missing.csv: No such file", *self.command(rows="missing.csv"))

    def test_names_cannot_drive_the_terminal(self):
        self.read("customer_name,quantity,\x1b[2J\nAl,1,x\n")
        self.assertIn(r'ignored: "\x1b[2J"', self.err)


class Texts(RowsTest):
    def setUp(self):
        super().setUp()
        self.pipeline("state: {text: string, n: {type: any, default: null}}", "entry: a",
                      "nodes: {a: {set: {}}}")

    def read_texts(self, content, **options):
        return [row["text"] if isinstance(row, dict) else row
                for row in self.read(content, **options)]

    def test_a_row_that_holds_a_fields_name_is_no_header(self):
        rows = [f"m{i},mail\n" for i in range(60)]
        for content in ("message,channel\n" + "".join(rows) + "m60,text\nm61,mail\n",
                        "message,channel\n" + "".join(rows) + "\nm60,text\nm61,mail\n",
                        "message,channel\nm0,text\nm1,mail\n",
                        "message,channel\nm0,\nm1,text\nm2,mail\n",
                        "message,channel\n" + "".join(rows) + "n,text\n1,mail\n",
                        "message,channel\nm0,mail\ncall;text;write,mail\nhi;bye,mail\n",
                        "message\tchannel\nm0\tmail\ncall,text,write\tmail\nhi, you\tmail\n",
                        "message\nhello\ncall, text, write\nhi, you\nbye\n",
                        "message\nhello\ntext\nbye\n",
                        "message\nhello\ncall, text, write\nbye\n"):
            with self.subTest(content[-30:]):
                self.will_not_read(content, 'no column fills the field "text": its columns are "me')
        self.assertEqual(self.read_texts("Orders, March\ntext,channel\na,b\n"), ["a"])

    def test_rows_as_wide_as_the_table_are_not_dropped_as_a_title(self):
        for content in ("message,channel\nm0,mail\n\nm1,text\nm2,mail\n",
                        "message,channel\nm0,mail\nm1,mail\nn,text\n1,mail\n",
                        "message\tchannel\nm0\tmail\n\ncall,text,write\tmail\nhi,you\tmail\n",
                        "message\nhello\n\ntext\nbye\n"):
            with self.subTest(content):
                self.will_not_read(content, "its header could be line 1 or line 4: if it is")

    def test_plain_quotes_in_a_tsv_are_text(self):
        for cells in (['"so it begins', 'a nail of 5"'], ['"Hi" he said', '"ok"'],
                      ['"never closed', "next"]):
            for header, row in (("n\ttext", "1\t{}"), ("text\tn", "{}\t1"), ("text", "{}")):
                with self.subTest(cells=cells, header=header):
                    content = "\n".join([header, *map(row.format, cells), ""])
                    self.assertEqual(self.read_texts(content, name="rows.tsv"), cells)

    def test_a_spreadsheets_quotes_in_a_tsv_are_not(self):
        self.assertEqual(self.read_texts('n\ttext\n1\t"two\nlines"\n2\t"5"" disk"\n'),
                         ["two\nlines", '5" disk'])

    def test_lines_of_a_csv_are_not_joined_in_silence(self):
        self.assertEqual(self.read_texts('n,text\n1,"so\n2,5"\n'), ["so\n2,5"])
        self.assertEqual(self.err.count("lines 2 to 3 each look like a row"), 1)
        self.read_texts('text\tn\tx\n"so\t1\n5"\t2\n', name="rows.tsv")
        self.assertIn("lines 2 to 3 each look like a row", self.err)

    def test_a_fence_is_no_row_but_may_be_in_a_cell(self):
        for content in ("```\ntext\na\n```\n", "~~~\ntext\na\n~~~\n", "text\na\n```\n",
                        'Sure!\n\nHere is the "clean" table.\n```csv\ntext,n\na,1\n```\nEnjoy!\n'):
            self.assertEqual(self.read_texts(content), ["a"])
        self.assertEqual(self.read_texts('text\n"see:\n```\nx\n```\n"\n'), ["see:\n```\nx\n```\n"])

    def test_a_last_row_that_is_cut_off(self):
        self.assertEqual(self.read_texts("text,x,n\na,1,2\nb,1", status=1),
                         ["a", "line 3: it is cut off: the file ends after 2 of its 3 cells"])
        self.assertEqual(self.read_texts("text,x,n\na,1,2\nb,1\n"), ["a", "b"])
        self.assertEqual(self.read_texts("text,x,n\na,1\nb,1"), ["a", "b"])

    def test_a_last_row_of_totals(self):
        for content in ("text,x,n\na,,1000\nb,,234\nTotal,,1234\n",
                        'text,x,n\na,,"$1,000.50"\nb,,-$0.25\nGrand total:,,"$1,000.25"\n,,\n',
                        "text;x;n\na;;1.000,5\nb;;2\nSumme;;1.002,5"):
            first, second, total = self.read_texts(content, status=1)
            self.assertEqual((first, second), ("a", "b"))
            self.assertIn('line 4: it is the total of the column "n"', total)
        self.assertEqual(self.read_texts("text,n\na,1\nb,2\nTotal loss,4\n")[2], "Total loss")
        for text in ("Summer sale", "Totally broken", "Total outage in Berlin"):
            self.assertEqual(self.read_texts(f"text,n\na,1\nb,2\n{text},3\n")[2], text)
        self.assertEqual(self.read_texts("text,n\na,1\nTotal,1\nc,2\n"), ["a", "Total", "c"])

    def test_a_total_above_footnotes(self):
        rows = self.read_texts("text,n\na,3\nb,\nTotal,3\n\n* estimated,\nBy Ann, Sales", status=1)
        self.assertEqual(rows[:2], ["a", "b"])
        self.assertIn('line 4: it is the total of the column "n"', rows[2])
        self.assertIn("line 6: it is a note under the total", rows[3])
        self.assertIn("line 7: it is a note under the total", rows[4])

    def test_a_json_number_keeps_its_digits_as_text(self):
        numbers = ["1.10", "1e3", "12345678901234567890123", "7"]
        content = "".join(f'{{"text": {number}, "n": {number}}}\n' for number in numbers)
        rows = self.read(content, "--meta-column", "n", name="rows.jsonl")
        self.assertEqual([row["text"] for row in rows], numbers)
        self.assertEqual([line["metadata"]["n"] for line in self.lines()], numbers)
        self.assertEqual(rows[0]["n"], 1.1)

    def test_our_csv_reads_back_as_it_was(self):
        texts = ["=1+1", "- item", "'=quoted", "'tis", "-5", "Köln"]
        self.save("\n".join(["text", *texts]))
        self.batch(output="first.csv")
        written = (self.folder / "first.csv").read_bytes()
        self.assertTrue(written.startswith(b"\xef\xbb\xbf"))
        self.assertEqual(self.read_texts(written), texts)
        self.assertEqual(self.read_texts("text\n'=not ours\n"), ["'=not ours"])
        self.batch("--no-bom", output="bare.csv")
        self.assertTrue((self.folder / "bare.csv").read_bytes().startswith(b'"input.text"'))

    def test_a_whole_number_with_a_point_is_an_int(self):
        self.pipeline("state: {n: int, more: {type: 'list<{k: int}>', default: []}}", "entry: a",
                      "nodes: {a: {set: {}}}")
        self.assertIn('{"n":1200,"more":[{"k":2}]}',
                      self.run_file({"n": 1200.0, "more": [{"k": 2.0}]}).out.replace(" ", ""))
        for number in (1200.5, 1e17):
            self.assertIn("expected int", self.run_file({"n": number}, status=2).err)


class Cells(RowsTest):
    def numbers(self, field, *cells, status=0):
        self.pipeline(f"state: {{n: {field}}}", "entry: a", "nodes: {a: {set: {}}}")
        rows = self.read("".join(f"{cell}\n" for cell in ("n", *cells)), status=status)
        return [row["n"] if isinstance(row, dict) else "?" if "could mark" in row else None
                for row in rows]

    def test_a_bad_cell_fails_its_row_alone(self):
        rows = self.read('customer_name,quantity,paid\nAl,many,\n,1,\nAl,1,maybe\nAl,1,no,extra\n'
                         '"Al"x,1,no\nAl,1,no\n', status=1)
        for row, words in zip(rows, ('line 2: column "quantity": expected a whole number',
                                     'line 3: column "customer_name": it is empty',
                                     'line 4: column "paid": expected true or false',
                                     "line 5: it has 4 cells", "line 6: text follows a closing")):
            self.assertIn(words, row)
        self.assertEqual(self.statuses(), ["failed"] * 5 + ["completed"])
        self.assertIn("5 invalid_row, first in row 1", self.err)

    def test_a_bad_line_fails_its_row_alone(self):
        rows = self.read(JSON_LINES + '\n{"quantity": \n[1]\n', name="rows.jsonl", status=1)
        self.assertEqual(rows[:2], STATES)
        self.assertIn("line 4: it cannot be read as JSON at character 14: unexpected end", rows[2])
        self.assertIn("line 5: it is not a JSON object", rows[3])

    def test_a_corrected_row_runs(self):
        self.save("customer_name,quantity\nAl,1\nBo,two\n")
        self.batch(status=1)
        first = self.lines()[0]
        self.save("customer_name,quantity\nAl,1\nBo,2\n")
        self.batch("--allow-changes")
        self.assertEqual(self.lines()[0], first)

    def test_whole_numbers(self):
        self.assertEqual(self.numbers("int", "9007199254740993", " +07 ", "1 234 567", "1’234"),
                         [9007199254740993, 7, 1234567, 1234])
        self.assertEqual(self.numbers("int", "3.0", "1,000", "1.5", "1e3", "9" * 19, status=1),
                         [3, 1000, None, None, None])
        self.assertEqual(self.numbers("int", "1,000", "1.000", "2", status=1), ["?", "?", 2])

    def test_the_other_numbers_say_what_a_mark_means(self):
        self.assertEqual(self.numbers("float", "1,234", "1.234", "0.5"), [1234, 1.234, 0.5])
        self.assertEqual(self.numbers("float", "1,234", "1.234", "0,5"), [1.234, 1234, 0.5])
        self.assertEqual(self.numbers("float", "1,234", "1.234", "1E-3", status=1),
                         ["?", 1.234, 0.001])
        self.assertEqual(self.numbers("float", "1.234", "0,5", "0.5", status=1), ["?", 0.5, 0.5])
        self.assertEqual(self.numbers("float", "nan", "0x10", "5 kg", "1,2,3", "-", status=1),
                         [None] * 5)

    def test_lists_are_json(self):
        self.assertEqual(self.numbers("list<int>", "[1, 2]", "1 and 2", "[true]", status=1),
                         [[1, 2], None, None])


class Limits(RowsTest, capped.CappedTest):
    """Ten times each."""

    def test_a_line(self):
        self.sparse(ROWS, 160 * MIB, "customer_name,quantity\n")
        self.refused("line 2 is longer than 16 MiB", *self.command())

    def test_a_row_of_many_lines(self):
        self.will_not_read('customer_name,quantity\n"' + ("x" * 1023 + "\n") * 160 * 1024,
                           "longer than 16 MiB")

    def test_columns(self):
        self.will_not_read("customer_name,quantity" + ",x" * 163_840, "more than 16384 columns")
        self.will_not_read("".join(f'{{"k{i}": 0}}\n' for i in range(163_840)),
                           "more than 16384 keys", name="rows.jsonl")

    def test_titles(self):
        self.will_not_read("title\n" * 1000 + CLEAN, "no column fills")
