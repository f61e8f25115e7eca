"""Write files as other programs do, for the readers' tests and the fuzzer."""

import io
import struct
import zipfile
import zlib
from xml.sax.saxutils import escape

import tifffile
from PIL import Image

SHEET = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml"
CONTENT_TYPES = (
    '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
    f'<Override PartName="/xl/workbook.xml" ContentType="{EXCEL}.sheet.main+xml"/>'
    f'<Override PartName="/xl/sharedStrings.xml" ContentType="{EXCEL}.sharedStrings+xml"/></Types>'
)
DATE, SEVEN_DIGITS = 1, 2  # cell styles
STYLES = (
    f'<styleSheet xmlns="{SHEET}"><numFmts><numFmt numFmtId="164" formatCode="0000000"/></numFmts>'
    '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styleSheet>'
)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook_members(sheets, extra_rows="", after=""):
    """`sheets` are lists of rows, by name. A cell is text, a number, or a number and its style."""

    strings = {}

    def cell(value, name):
        if isinstance(value, str):
            return f'<c r="{name}" t="s"><v>{strings.setdefault(value, len(strings))}</v></c>'
        number, style = value if isinstance(value, tuple) else (value, 0)
        return f'<c r="{name}" s="{style}"><v>{number}</v></c>'

    members, listed, relations = {"xl/styles.xml": STYLES}, "", ""
    for index, (name, rows) in enumerate(sheets.items(), 1):
        data = "".join(
            f'<row r="{y}">'
            + "".join(cell(v, f"{chr(65 + x)}{y}") for x, v in enumerate(row) if v is not None)
            + "</row>"
            for y, row in enumerate(rows, 1)
        )
        members[f"xl/worksheets/sheet{index}.xml"] = (
            f'<worksheet xmlns="{SHEET}"><sheetData>{data}{extra_rows}</sheetData>{after}'
            "</worksheet>"
        )
        listed += f'<sheet name="{name}" sheetId="{index}" r:id="r{index}"/>'
        relations += (
            f'<Relationship Id="r{index}" Type="{OFFICE}/worksheet" '
            f'Target="worksheets/sheet{index}.xml"/>'
        )
    shared = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings)
    return members | {
        "xl/sharedStrings.xml": f'<sst xmlns="{SHEET}" uniqueCount="{len(strings)}">{shared}</sst>',
        "[Content_Types].xml": CONTENT_TYPES,
        "_rels/.rels": f'<Relationships xmlns="{PACKAGE}"><Relationship Id="r" '
        f'Type="{OFFICE}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns="{SHEET}" xmlns:r="{OFFICE}">'
        f"<sheets>{listed}</sheets></workbook>",
        "xl/_rels/workbook.xml.rels": f'<Relationships xmlns="{PACKAGE}">{relations}'
        "</Relationships>",
    }


def darwin_core_members(rows, folder=""):
    """`rows` are an id, a catalogue number and a locality. As the standard allows, no header."""
    terms = "http://rs.tdwg.org/dwc/terms"
    return {
        f"{folder}meta.xml": '<archive xmlns="http://rs.tdwg.org/dwc/text/">'
        f'<core rowType="{terms}/Occurrence" fieldsTerminatedBy="\\t" fieldsEnclosedBy="" '
        'ignoreHeaderLines="0"><files><location>records.txt</location></files><id index="0"/>'
        f'<field index="1" term="{terms}/catalogNumber"/><field index="2" term="{terms}/locality"/>'
        f'<field default="FR" term="{terms}/countryCode"/></core></archive>',
        f"{folder}records.txt": "".join("\t".join(row) + "\n" for row in rows),
        f"{folder}citations.txt": "A herbarium",
    }


def archive_members(*tables):
    """The core and then its extensions, each as its kind, its ids and its columns by term."""
    members, described = {}, ""
    for index, (kind, ids, columns) in enumerate(tables):
        tag, key = ("extension", "coreid") if index else ("core", "id")
        fields = "".join(f'<field index="{i}" term="t/{x}"/>' for i, x in enumerate(columns, 1))
        described += (
            f'<{tag} rowType="t/{kind}"><files><location>{kind}.csv</location></files>'
            f'<{key} index="0"/>{fields}</{tag}>'
        )
        members[f"{kind}.csv"] = "\n".join(map(",".join, zip(ids, *columns.values(), strict=True)))
    return members | {"meta.xml": f"<archive>{described}</archive>"}


def encoded(pixels, kind, **options):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, **options)
    return content.getvalue()


def tiff(pixels, descriptions=(), tags=(), **options):
    """`descriptions` name the bands, as GDAL does. `tags` are tifffile's `extratags`."""
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{band}" role="description">{text}</Item>'
        for band, text in enumerate(descriptions)
    )
    if items:
        tags = [*tags, (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")]
    options.setdefault("photometric", "rgb" if pixels.ndim == 3 else "minisblack")
    content = io.BytesIO()
    tifffile.imwrite(content, pixels, extratags=tags, metadata=None, **options)
    return content.getvalue()


def tiff_with_preview(pixels, layout, tags=()):
    """The preview comes first: as a `tagged` or `untagged` page, or with the scan a `sub-IFD`."""
    content = io.BytesIO()
    with tifffile.TiffWriter(content) as file:
        first = {"subfiletype": int(layout != "untagged"), "subifds": int(layout == "sub-IFD")}
        file.write(pixels[::4, ::4], photometric="rgb", metadata=None, **first)
        file.write(pixels, photometric="rgb", metadata=None, extratags=tags)
    return content.getvalue()


def with_chunk(png, kind, data, damaged=False, last=False):
    checksum = zlib.crc32(kind + data) ^ damaged
    chunk = struct.pack(">I", len(data)) + kind + data + struct.pack(">I", checksum)
    place = -12 if last else 33  # before IEND, or after IHDR
    return png[:place] + chunk + png[place:]


def with_segment(jpeg, marker, data):
    return jpeg[:2] + struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data + jpeg[2:]
