import pytest
from user_files import DATE, SEVEN_DIGITS, darwin_core_members, workbook_members, zipped

from plantseg.errors import UsageError
from plantseg.io.tables.user_table import read_user_table

TEXT = "barcode;locality\r\n0012345;Forêt de l’Étang\r\nNY0077;€5, Höhe\r\n"  # noqa: RUF001
ROWS = [line.split(";") for line in TEXT.splitlines()]
TABLE = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


@pytest.fixture
def read(tmp_path):
    def read(content):
        content = zipped(content) if isinstance(content, dict) else content
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_user_table(tmp_path / "table")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ";\t|")
def test_excels_encodings(read, encoding, delimiter):
    assert read(TEXT.replace(";", delimiter).encode(encoding)) == TABLE


def test_padding_and_no_break_spaces_are_dropped(read):
    assert read(TEXT.replace("NY0077", "NY0077\0\0").replace(" ", "\xa0")) == TABLE


def test_utf_8_is_never_taken_for_windows_1252(read):
    assert read("barcode;locality\r\nXH0000000;€5\r\n")[0]["locality"] == "€5"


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


@pytest.mark.parametrize("first", ["gbifID", "id"])
def test_unquoted_tabs(read, first):
    places = ['"Long Acre', "meadow", 'ditch of 12"', '"Old Mill"']
    text = f"{first}\tlocality\n" + "".join(f"{i}\t{place}\n" for i, place in enumerate(places))
    assert [row["locality"] for row in read(text)] == places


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


def test_a_zip_of_one_table(read):
    assert read({"0001.csv": TEXT, "__MACOSX/._0001.csv": "x"}) == TABLE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a.csv": "0" * 5_000_000}, "200 times"),
        (workbook_members({"A": ROWS}, after=" " * 5_000_000), "200 times"),
        (workbook_members({"A": ROWS}, after="<a>" * 100), "64 levels"),
        (workbook_members({"A": ROWS}, '<row><c r="XFD1048576"><v>1</v></c></row>'), "stray cell"),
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
