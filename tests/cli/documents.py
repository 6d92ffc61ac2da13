"""Makes small documents, images and sounds for tests."""
import base64
import io
import zipfile

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(64))
WAV = b"RIFF\x24\0\0\0WAVEfmt " + bytes(range(64))
OGG = b"OggS\0\x02" + bytes(range(64))
SCAN, LOGO = (612, 792), (72, 72)
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def encoded(data):
    return base64.b64encode(data).decode()


def url(data, header="application/pdf"):
    return f"data:{header};base64,{encoded(data)}"


def words(text, x=72, y=720, size=12, turn="1 0 0 1", hidden=False):
    """Places a line on a page, in points from its lower left corner."""
    return f"BT /F1 {size} Tf {3 * hidden} Tr {turn} {x} {y} Tm ({text}) Tj ET"


def picture(width, height):
    return f"q {width} 0 0 {height} 0 0 cm BI /W 200 /H 100 /CS /G /BPC 1 ID {'x' * 2500} EI Q"


def pdf(*pages, encrypted=False, paper=SCAN):
    """A page for each text. An empty one has a drawing, a size in points has a picture, and a list
    has what `words` and `picture` give."""
    kids = " ".join(f"{4 + 2 * i} 0 R" for i in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
               "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"]
    for text in pages:
        stream = (picture(*text) if isinstance(text, tuple) else
                  "\n".join(text) if isinstance(text, list) else
                  words(text) if text else "0 0 99 99 re f")
        objects += [f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {paper[0]} {paper[1]}]"
                    f"/Resources<</Font<</F1 3 0 R>>>>/Contents {len(objects) + 2} 0 R>>",
                    f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream"]
    out, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(out):010} 00000 n \n"
        out += f"{number} 0 obj\n{body}\nendobj\n"
    lock = (f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"
            if encrypted else "")
    return (f"{out}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R{lock}>>\n"
            f"startxref\n{len(out)}\n%%EOF\n").encode()


def paragraph(text):
    return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, **parts):
    """`parts` are such as header="<w:p>...</w:p>"."""
    links = "".join(f'<Relationship Type="a/{name}" Target="{name}1.xml"/>' for name in parts)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/_rels/document.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, xml in {"document": body, **{f"{n}1": x for n, x in parts.items()}}.items():
            archive.writestr(f"word/{name}.xml", f'<w:root xmlns:w="{WORD}">{xml}</w:root>')
    return packed.getvalue()
