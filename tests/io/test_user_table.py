from xml.sax.saxutils import quoteattr

import pytest
from user_files import (
    DATE,
    SEVEN_DIGITS,
    archive_members,
    darwin_core_members,
    workbook_members,
    zipped,
)

from plantseg.errors import UsageError
from plantseg.io.tables.user_table import read_user_table

TEXT = "barcode;locality\r\n0012345;Forêt de l’Étang\r\nNY0077;€5, Höhe\r\n"  # noqa: RUF001
ROWS = [line.split(";") for line in TEXT.splitlines()]
TABLE = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        content = zipped(content) if isinstance(content, dict) else content
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_user_table(tmp_path / "table", encoding=encoding)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("delimiter", ";\t|")
def test_excels_encodings(read, encoding, delimiter):
    assert read(TEXT.replace(";", delimiter).encode(encoding)) == TABLE


def test_padding_and_no_break_spaces_are_dropped(read):
    assert read(TEXT.replace("NY0077", "NY0077\0\0").replace(" ", "\xa0")) == TABLE


@pytest.mark.parametrize(
    ("place", "encoding"),
    [("Łódź", "cp1250"), ("Forêt", "cp1252"), ("東京", "cp932"), ("Muğla", "cp1254")],
)
def test_a_code_page_is_never_guessed(read, place, encoding):
    content = f"barcode;locality\r\nXH0000000;{place}\r\n".encode(encoding)
    with pytest.raises(UsageError, match=r"not text in UTF-8.*--encoding"):
        read(content)
    assert read(content, encoding)[0]["locality"] == place


def test_a_byte_order_mark_outranks_the_option(read):
    assert read(TEXT.encode("utf-8-sig"), "cp1252") == TABLE


@pytest.mark.parametrize("encoding", ["polish", "base64"])
def test_an_unknown_encoding_is_named(read, encoding):
    with pytest.raises(UsageError, match=f"'{encoding}' is not an encoding"):
        read(TEXT, encoding)


@pytest.mark.parametrize(
    "title",
    [
        "Herbarium catalogue\n",
        "Specimens, north wing, 2024;\n;\n",
        "Field book\nExported;2024-05-01\n\n",
        "# barcode list\n",
    ],
)
def test_a_title_above_the_header(read, title):
    assert read(title + TEXT) == TABLE


def test_a_header_is_not_mistaken_for_a_title(read):
    assert list(read("name,2023,2024\nviola,dry,wet\npiper,dry,dry\n")[0]) == [
        "name",
        "2023",
        "2024",
    ]
    assert read("barcode,species,\nNY0077,Piper,a note\nNY0078,Viola,b\n")[0]["species"] == "Piper"
    with pytest.raises(UsageError, match="line 2"):
        read("barcode,species\n" + "NY0077,Viola, L.\n" * 5)


def test_a_very_long_cell(read):
    assert read(f'barcode,outline\nNY0077,"{"1 2," * 100_000}"\n')[0]["outline"] == "1 2," * 100_000


def test_only_gbifs_tabs_are_unquoted(read):
    places = ['"Long Acre', "meadow", 'ditch of 12"', '"Old Mill"']
    rows = "".join(f"{i}\t{place}\n" for i, place in enumerate(places))
    assert [row["locality"] for row in read(f"gbifID\tlocality\n{rows}")] == places
    with pytest.raises(UsageError, match=r"line 2 .* stray quotation mark"):
        read(f"id\tlocality\n{rows}")


@pytest.mark.parametrize("place", ['the "Old Mill"', "two\nlines", "a\ttab"])
def test_quoted_tabs(read, place):
    assert read('id\tlocality\n1\t"{}"\n'.format(place.replace('"', '""')))[0]["locality"] == place


def test_a_workbook_keeps_values_as_typed(read):
    rows = [
        ["Catalogue"],
        [None, "barcode", "collected", "number", "species"],
        [None, "0012345", (45413, DATE), 123456789012, "Viola"],
        [None, (77, SEVEN_DIGITS), (45413.5, DATE), 0.1 + 0.2],
    ]
    merged = '<mergeCells><mergeCell ref="E3:E4"/></mergeCells>'
    table = read(workbook_members({"Notes": [["Read me"], ["first"]], "Data": rows}, after=merged))
    assert [list(row.values()) for row in table] == [
        ["0012345", "2024-05-01", "123456789012", "Viola"],
        ["0000077", "2024-05-01 12:00:00", "0.3", "Viola"],
    ]


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (499088, '"NY"00000000', "NY00499088"),
        (499088, r"\N\Y\-0000;@", "NY-499088"),
        (12345, "000-000", "012-345"),
        (7, '"P0"0', "P07"),
        (1.1, "0.00", "1.10"),
        (1.234, "0.00", "1.234"),
        (600, '0" dpi"', "600"),
        (1200, "#,##0", "1200"),
    ],
)
def test_a_number_format_that_is_part_of_a_label(read, value, form, text):
    members = workbook_members({"A": [["barcode"], [(value, SEVEN_DIGITS)]]})
    members["xl/styles.xml"] = members["xl/styles.xml"].replace('"0000000"', quoteattr(form))
    assert read(members) == [{"barcode": text}]


@pytest.mark.parametrize(
    ("cell", "text", "warns"),
    [
        ('t="e"><f>A9</f><v>#N/A</v>', "#N/A", False),
        ('t="str"><f>""</f><v></v>', "", False),
        ("><f>A1</f>", "", True),
    ],
)
def test_a_formula_with_no_result_is_not_passed_over(read, caplog, cell, text, warns):
    row = f'<row r="2"><c r="A2"><v>1</v></c><c r="B2" {cell}</c></row>'
    assert read(workbook_members({"A": [["plot", "variety"]]}, row))[0]["variety"] == text
    assert ("as in B2" in caplog.text) is warns


@pytest.mark.parametrize("folder", ["", "dwca/"])
def test_a_darwin_core_archive(read, folder):
    table = read(darwin_core_members([("1", "007", '"Long Acre'), ("2", "008", '12"')], folder))
    assert table[0] == {
        "id": "1",
        "catalogNumber": "007",
        "locality": '"Long Acre',
        "countryCode": "FR",
    }
    assert len(table) == 2


def test_an_archive_is_read_in_the_encoding_and_lines_that_it_states(read):
    members = darwin_core_members([("1", "007", "Třeboň\rpond")])
    members["meta.xml"] = members["meta.xml"].replace("<core ", '<core encoding="ISO-8859-2" ')
    members["records.txt"] = members["records.txt"].encode("iso-8859-2")
    assert [row["locality"] for row in read(members)] == ["Třeboň\rpond"]


def test_a_carriage_return_does_not_cut_a_record_of_an_archive_with_quotes(read):
    members = darwin_core_members([("1", "007", "Old\rpond")])
    members["meta.xml"] = members["meta.xml"].replace(' fieldsEnclosedBy=""', "")
    assert [row["locality"] for row in read(members)] == ["Old pond"]


def test_an_occurrence_takes_the_date_and_place_of_its_event(read):
    events = {"eventDate": ["2024-05-01", "2024-06-02"], "locality": ["Moor", "Heath"]}
    found = {"catalogNumber": ["007", "008", "009"], "locality": ["", "", "Ditch"]}
    members = archive_members(
        ("Event", ["e1", "e2"], events), ("Occurrence", ["e2", "e1", "e1"], found)
    )
    assert [[row[x] for x in ("catalogNumber", *events)] for row in read(members)] == [
        ["007", "2024-06-02", "Heath"],
        ["008", "2024-05-01", "Moor"],
        ["009", "2024-05-01", "Ditch"],
    ]


def test_a_zip_of_one_table(read):
    assert read({"0001.csv": TEXT, "__MACOSX/._0001.csv": "x"}) == TABLE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a.csv": "0" * 5_000_000}, "200 times"),
        (workbook_members({"A": ROWS}, after=" " * 5_000_000), "200 times"),
        (workbook_members({"A": ROWS}, after="<a>" * 100), "as a workbook: mismatched tag"),
        (
            workbook_members({"A": ROWS}, '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'),
            "stray cell",
        ),
        (workbook_members({"A": [["x" * 500_000] * 20] * 101}), "characters"),
        ("a," * 10_000 + "\n1,2" * 5001, "50,000,000 cells"),
        ({"content.xml": ""}, "save the table as .xlsx or CSV"),
        (b"\xd0\xcf\x11\xe0", r"\.xls workbook"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        ('a,b\n1,2\n3,"4\n5,6\n', "line 3 .* quotation mark"),
    ],
    ids=range(10),
)
def test_the_cause_is_named(read, content, message):
    with pytest.raises(UsageError, match=message):
        read(content)
