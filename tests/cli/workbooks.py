"""Makes small workbooks from their XML, and reads back the cells of those that `oa` writes."""
import io
import re
import zipfile
from xml.etree import ElementTree
from xml.sax.saxutils import escape

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(value):
    """A value, or a cell's own XML."""
    if value is None:
        return "<c/>"
    if isinstance(value, (int, float)):
        return f"<c><v>{value}</v></c>"
    if value.startswith("<c"):
        return value
    return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'


def styled(style, number):
    return f'<c s="{style}"><v>{number}</v></c>'


def sheet(*rows, merges=()):
    """Each row is a list of cells, or its own XML."""
    xml = "".join(row if isinstance(row, str) else f"<row>{''.join(map(cell, row))}</row>"
                  for row in rows)
    merged = "".join(f'<mergeCell ref="{place}"/>' for place in merges)
    return (f'<worksheet xmlns="{MAIN}"><sheetData>{xml}</sheetData>'
            f"<mergeCells>{merged}</mergeCells></worksheet>")


def links(*targets):
    return "<Relationships>" + "".join(
        f'<Relationship Id="r{i}" Type="{LINKS}/{kind}" Target="{target}"/>'
        for i, (kind, target) in enumerate(targets)) + "</Relationships>"


def archive(parts, compression=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as file:
        for name, text in parts.items():
            file.writestr(name, text)
    return content.getvalue()


def workbook(sheets, strings=(), formats=(), settings="", hidden=()):
    """`sheets` is one's XML, or maps names to that. Style N has the Nth of `formats`, counted from
    1, which is a built-in format's number or a format's code."""
    sheets = sheets if isinstance(sheets, dict) else {"Data": sheets}
    names = "".join(f'<sheet name="{name}" r:id="r{i}"' + ' state="hidden"' * (name in hidden)
                    + "/>" for i, name in enumerate(sheets))
    codes = "".join(f'<numFmt numFmtId="{200 + i}" formatCode=\'{code}\'/>'
                    for i, code in enumerate(formats) if isinstance(code, str))
    styles = "".join(f'<xf numFmtId="{200 + i if isinstance(code, str) else code}"/>'
                     for i, code in enumerate(formats))
    return archive({
        "_rels/.rels": links(("officeDocument", "xl/workbook.xml")),
        "xl/workbook.xml":
            f'<workbook xmlns:r="{LINKS}">{settings}<sheets>{names}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": links(
            *(("worksheet", f"sheet{i}.xml") for i in range(len(sheets))),
            ("sharedStrings", "/xl/strings.xml"), ("styles", "styles.xml")),
        "xl/strings.xml": "<sst>" + "".join(f"<si>{text}</si>" for text in strings) + "</sst>",
        "xl/styles.xml": f"<styleSheet><numFmts>{codes}</numFmts><cellStyleXfs><xf/></cellStyleXfs>"
                         f"<cellXfs><xf/>{styles}</cellXfs></styleSheet>",
        **{f"xl/sheet{i}.xml": xml for i, xml in enumerate(sheets.values())}})


def value_of(element):
    assert element.find(f"{{{MAIN}}}f") is None, "a formula"
    text = "".join(element.itertext())
    return {"n": float, "b": lambda text: text == "1", "inlineStr": str}[element.get("t")](text)


def cells_of(path, number=1):
    """A sheet's rows, each as a map from its columns' letters."""
    with zipfile.ZipFile(path) as file:
        root = ElementTree.fromstring(file.read(f"xl/worksheets/sheet{number}.xml"))
    return [{re.sub(r"\d", "", element.get("r")): value_of(element) for element in row}
            for row in root.iter(f"{{{MAIN}}}row")]
