"""The `text` and `chunks` filters, on each format and on files that have no text to give."""
import json
import zipfile

import documents
import support
from documents import docx, paragraph, pdf, picture, words

READING = """
    state: {file: file, out: {type: any, default: null}}
    output: [out]
    entry: a
    nodes: {a: {set: {out: "%s"}}}
"""


class Text(support.CliTest):
    def read(self, files, template="{{ file | text }}", status=0):
        """Gives each file's result, or its error's message, from one batch."""
        self.pipeline(READING % template)
        for name, data in files.items():
            (self.folder / name).write_bytes(data)
        self.write("rows.csv", "\n".join(["file", *files]))
        self.oa("batch", support.FILE, "rows.csv", "--output", "out.jsonl", status=status)
        rows = map(json.loads, (self.folder / "out.jsonl").read_text().split("\n")[:-1])
        return [row["error"]["message"] if row.get("error") else row["state"]["out"]
                for row in rows]

    def test_plain_text_is_the_same_however_it_was_saved(self):
        text = "Grüße,\nAda\n"
        saved = {"a.txt": text.encode(), "b.md": text.replace("\n", "\r\n").encode("utf-8-sig"),
                 "c": text.encode("utf-16")}
        self.assertEqual(self.read(saved), [text] * 3)

    def test_a_pdf_is_known_by_its_bytes_and_its_chunks_know_their_page(self):
        self.assertEqual(
            self.read({"a.bin": pdf("One two three", "", "Four")},
                      "{{ [file.name, file.media_type, file | text, file | chunks(8)] }}"),
            [["a.bin", "application/pdf", "One two three\n\n\f\fFour\n\n\f",
              [{"text": "One two", "page": 1}, {"text": "three", "page": 1},
               {"text": "Four", "page": 3}]]])

    def test_a_scanned_page_among_others_is_left_out_only_on_request(self):
        scan, logo = documents.SCAN, documents.LOGO
        files = {"a.pdf": pdf(scan, "One", logo, scan), "b.pdf": pdf("One", logo, "")}
        failed, whole = self.read(files, status=1)
        self.assertIn("only a picture, such as a scan, on pages 1, 4:", failed)
        self.assertEqual(whole, "One\n\n\f\f\f")
        self.pipeline(READING % "{{ [file | text(skip_scans=true), "
                                "file | chunks(9, skip_scans=true)] }}")
        self.assertEqual(self.state({"file": "a.pdf"})["out"],
                         ["\fOne\n\n\f\f\f", [{"text": "One", "page": 2}]])

    def test_a_stamp_does_not_make_a_scan_text(self):
        scan = picture(*documents.SCAN)
        bates = [scan, words("ACME-000123", 480, 20)]
        pages = [bates, [picture(400, 700), words("Scanned with CamScanner", 420, 12, 14)],
                 [scan, words("- 3 -", 300, 40)],
                 [scan, words("01/02/2024 09:15 FAX 555 0100 ACME <&> SONS P.004/009", 30, 775, 9),
                  words("CONFIDENTIAL - SUBJECT TO PROTECTIVE ORDER", 30, 20, 9)],
                 [scan, words("Received 2 May", 20, 300, turn="0 1 -1 0")]]
        files = {"all.pdf": pdf(*pages), "mixed.pdf": pdf("One", *pages),
                 "wide.pdf": pdf([picture(792, 612), bates[1]], paper=(792, 612))}
        whole, mixed, wide = self.read(files, status=1)
        self.assertIn("it has no text, and may be a scan", whole)
        self.assertIn("only a picture, such as a scan, on pages 2, 3, 4, 5, 6:", mixed)
        self.assertIn("it has no text, and may be a scan", wide)
        self.pipeline(READING % "{{ file | text(skip_scans=true, layout=true) }}")
        self.assertEqual(self.state({"file": "mixed.pdf"})["out"], "One\n" + "\f" * 6)
        self.assertIn("it has no text",
                      self.oa("run", support.FILE, "--input", '{"file": "all.pdf"}', status=1).err)

    def test_a_slanted_watermark_does_not_make_a_scan_text(self):
        scan = picture(*documents.SCAN)
        rising = words("CONFIDENTIAL", 150, 250, 60, turn="0.707 0.707 -0.707 0.707")
        falling = words("DRAFT", 150, 550, 60, turn="0.866 -0.5 0.5 0.866")
        titled = [scan, falling, words("Text", 200, 200)]
        whole, mixed, kept, cover = self.read({
            "all.pdf": pdf([scan, rising]),
            "mixed.pdf": pdf("One", [scan, rising], titled, [scan, falling, words("A-1", 480, 20)]),
            "titled.pdf": pdf(titled),
            "cover.pdf": pdf([scan, rising, words("Annual report", 99, 99, 40)])}, status=1)
        self.assertIn("it has no text, and may be a scan", whole)
        self.assertIn("only a picture, such as a scan, on pages 2, 4:", mixed)
        self.assertIn("Text", kept)
        self.assertIn("Annual report", cover)

    def test_a_page_with_a_picture_and_few_words_of_its_own_is_text(self):
        cover, slide = picture(*documents.SCAN), (960, 540)
        files = {
            "title": pdf([cover, words("Text", 200, 400)]),
            "banner": pdf([cover, words("Text", 72, 730, 30)]),
            "figure": pdf([picture(500, 500), words("Text", 72, 520, 9), words("7", 300, 20)]),
            "letterhead": pdf([picture(612, 150), words("Text", 300, 20)]),
            "slide": pdf([picture(*slide), words("Text", 40, 20)], paper=slide),
            "ocr": pdf([cover, words("Text", 72, 750, hidden=True), words("ACME-1", 480, 20)]),
        }
        self.assertEqual([text.split()[0] for text in self.read(files)], ["Text"] * len(files))

    def test_a_word_document_keeps_its_tables_and_accepts_its_changes(self):
        cells = "".join(f"<w:tc>{inner}</w:tc>" for inner in [
            paragraph("a") + paragraph("b"), "<w:p/>", paragraph("c")])
        wide = f'<w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>{paragraph("d")}</w:tc>'
        body = ('<w:p><w:pPr><w:tabs><w:tab/></w:tabs><w:numPr><w:numId w:val="1"/></w:numPr>'
                "</w:pPr><w:r><w:t>Pay</w:t><w:tab/></w:r><w:del><w:r><w:delText>9</w:delText>"
                "</w:r></w:del><w:moveFrom><w:r><w:t>8</w:t></w:r></w:moveFrom>"
                "<w:ins><w:r><w:t>5 &amp; 6</w:t></w:r></w:ins></w:p>"
                f"<w:tbl><w:tr>{cells}</w:tr><w:tr>{wide}<w:tc>{paragraph('e')}</w:tc></w:tr>"
                f"</w:tbl>{paragraph('End')}")
        self.assertEqual(
            self.read({"a.docx": docx(body, footer=paragraph("Foot"), header=paragraph("Head"))}),
            ["Head\n\n- Pay\t5 & 6\n\na b\t\tc\nd\t\te\n\nEnd\n\nFoot"])

    def test_a_word_document_keeps_the_numbers_of_its_clauses(self):
        def tags(**values):
            return "".join(f'<w:{name} w:val="{value}"/>' for name, value in values.items())

        def listed(number, level=0):
            return f"<w:numPr>{tags(ilvl=level, numId=number)}</w:numPr>"

        levels = "".join(
            f'<w:lvl w:ilvl="{level}">{tags(start=1, numFmt=form, lvlText=text)}</w:lvl>'
            for level, (form, text) in enumerate([("upperRoman", "Part %1"), ("decimal", "%1.%2"),
                                                  ("lowerLetter", "(%3)"), ("bullet", "o")]))
        numbering = (f'<w:abstractNum w:abstractNumId="7">{levels}</w:abstractNum>'
                     f'<w:num w:numId="1">{tags(abstractNumId=7)}</w:num>'
                     f'<w:num w:numId="2">{tags(abstractNumId=7)}<w:lvlOverride w:ilvl="0">'
                     f"{tags(startOverride=9)}</w:lvlOverride></w:num>")
        styles = (f'<w:style w:styleId="Head"><w:pPr>{listed(1)}</w:pPr></w:style>'
                  f'<w:style w:styleId="Own">{tags(basedOn="Head")}</w:style>')
        expected = [(tags(pStyle="Head"), "Part I "), (listed(1, 1), "I.1 "),
                    (listed(1, 2), "(a) "), (listed(1, 3), "- "), (listed(1, 2), "(b) "),
                    (listed(1) + "<w:rPr><w:del/></w:rPr>", ""), (tags(pStyle="Own"), "Part II "),
                    (listed(1, 1), "II.1 "), (tags(pStyle="Head") + listed(0), ""),
                    (listed(2), "Part IX "), (listed(2), "Part X ")]
        body = "".join(f"<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>x</w:t></w:r></w:p>"
                       for properties, _ in expected)
        self.assertEqual(self.read({"a.docx": docx(body, numbering=numbering, styles=styles)}),
                         ["\n\n".join(marker + "x" for _, marker in expected)])

    def test_html_keeps_the_numbers_of_its_lists(self):
        page = (b"<ol start=3><li>p<ol type=a><li>q<li value=28>r</ol><li>s<ul><li>t</ul>"
                b"<li></li><li>u</ol><ol reversed start=4 type=I><li>v<li>w</ol>")
        self.assertEqual(self.read({"a.html": page})[0].replace("\n\n", "\n").split("\n"),
                         ["3. p", "a. q", "ab. r", "4. s", "- t", "6. u", "IV. v", "III. w"])

    def test_a_superscript_adds_no_digits_to_a_number(self):
        runs = [("10", 0), ("1", 1), ("2", 1), (" and 2", 0), ("nd", 1)]
        raised = '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'
        body = "".join(f"<w:r>{raised * up}<w:t>{text}</w:t></w:r>" for text, up in runs)
        page = b"<p>$100<sup><a>1</a></sup>, 10<sup>-3</sup>, <sup>4</sup>50, 2<sup>nd</sup>"
        self.assertEqual(self.read({"a.docx": docx(f"<w:p>{body}</w:p>"), "a.html": page}),
                         ["10^12 and 2nd", "$100^1, 10^-3, 4 50, 2nd"])

    def test_html_loses_its_markup_and_is_read_in_the_encoding_that_it_states(self):
        page = ("<!DOCTYPE html><meta charset=%s><style>p {}</style><script>a('</p>')</script>"
                "<h1>Caf&eacute;  “x”</h1><p>a <b>b</b>c<br>d<ul><li>e<li>f</ul>"
                "<table><tr><td>1<td><td><p>3</p><tr><td colspan=2>4<td>5</table>"
                "<pre> g\n  h</pre>")
        self.assertEqual(
            self.read({"a": (page % "utf-8").encode(),
                       "b.HTM": (page % "iso-8859-1").encode("cp1252")}),
            ["Café “x”\n\na bc\nd\n\n- e\n- f\n\n1\t\t3\n4\t\t5\n\n g\n  h"] * 2)

    def test_a_file_that_gives_no_text_fails_its_row_alone_and_says_why(self):
        locked = b"\xd0\xcf\x11\xe0\0\0" + "EncryptedPackage".encode("utf-16le")
        cases = {
            "scan.pdf": (pdf("", ""), "it has no text, and may be a scan"),
            "locked.pdf": (pdf("a", encrypted=True), "it is encrypted"),
            "cut.pdf": (pdf("a")[:60], "it is damaged, cut off or not a PDF"),
            "good.pdf": (pdf("Fine"), "Fine"),
            "error.pdf": (b"<html>Not found</html>", "not a PDF"),
            "cut.docx": (docx(paragraph("a"))[:99], "it is damaged or cut off"),
            "locked.docx": (locked, "it is encrypted"),
            "blank.docx": (docx("<w:p/>"), "it has no text"),
            "deep.html": (b"<div>" * 10000, "nested more than 1000 deep"),
            "latin.txt": (b"a\n\xe9t\xe9", "line 2 is not UTF-8"),
            "empty.txt": (b"", "it is empty"),
            "photo.png": (documents.PNG, "it is image/png, and text comes only from"),
        }
        results = self.read({name: data for name, (data, _) in cases.items()}, status=1)
        for (name, (_, expected)), result in zip(cases.items(), results, strict=True):
            self.assertIn(expected, result, name)

    def test_the_example_makes_a_workbook_of_a_folder(self):
        example = support.ROOT / "examples/invoices"
        self.oa("batch", example / "pipeline.yaml", example / "inbox", "--output", "out.xlsx",
                "--flatten")
        with zipfile.ZipFile(self.folder / "out.xlsx") as book:
            cells = b"".join(map(book.read, book.namelist())).decode()
        for text in ["invoice.total", "acme.pdf", "Acme Fasteners", ">186.5<", ">000871<", "GBP"]:
            self.assertIn(text, cells)

    def test_a_file_is_not_taken_for_text_nor_text_for_a_file(self):
        self.write("a.txt", "a")
        for template, message in [("Sum up {{ file }}", "a file is not text: write `| text`"),
                                  ("{{ file.name | text }}", "takes a value of the type file")]:
            self.pipeline(READING % template)
            self.assertIn(message, self.error({"file": "a.txt"})["message"])
